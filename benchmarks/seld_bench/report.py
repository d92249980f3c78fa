"""What seld-bench measures, in the form that it saves. docs/formats.md describes each field."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from seld.board.report import BoardReport
from seld.model.info import parse_header
from seld.scoring.metrics import Scores
from seld.timing import Latency

REPORT_FORMAT = 1
STARTER_MINUTES = 142  # of training steps in both of its runs, on one thread
STARTER_EXAMPLES = 455_200
TRAINED_FILE = Path(__file__).with_name("trained.json")

Group = Literal["model", "network", "heads", "alone"]


class Size(Struct, frozen=True, omit_defaults=True):
    """What a file's content settles, on any machine. None was not measured."""

    trunk_parameters: int | None = None
    head_parameters: int | None = None
    update_macs: int | None = None  # multiply-adds, front end included
    second_macs: int | None = None  # for a second of a file
    file_megabytes: float | None = None
    engine_megabytes: float | None = None
    fused_layers: int | None = None


class Row(Struct, frozen=True, omit_defaults=True):
    group: Group
    name: str
    precision: str
    backend: str
    executed: str  # the precision of the weighted layers' arithmetic
    latency: Latency
    size: Size = Size()
    tracks: int | None = None
    look_ahead: float | None = None  # seconds
    file_ms: float | None = None  # for a second of audio
    memory_megabytes: float | None = None
    accuracy: dict[str, Scores] = {}  # by data set

    @property
    def title(self) -> str:
        return self.name + {"heads": f", {self.tracks} tracks", "alone": ", network alone"}.get(self.group, "")


class Timed(Struct, frozen=True):
    """A whole command."""

    name: str
    seconds: float
    megabytes: float


class Trained(Struct, frozen=True):
    """One of the long runs."""

    group: Literal["networks", "heads"]
    name: str
    seed: int
    machine: str
    steps: int
    examples: int
    curve: list[tuple[int, float, float | None]]  # step, minutes, validation F
    scores: Scores
    data: str  # the name of the folder that it was scored on

    @property
    def minutes(self) -> float:
        return self.curve[-1][1]


def read_trained(path: Path = TRAINED_FILE) -> list[Trained]:
    return msgspec.json.decode(path.read_bytes(), type=list[Trained]) if path.exists() else []


class Report(Struct, frozen=True, kw_only=True):
    format: int = REPORT_FORMAT
    machine: str
    versions: dict[str, str]
    rows: list[Row]
    commands: list[Timed] = []
    trained: list[Trained] = []
    boards: list[BoardReport] = []

    @classmethod
    def read(cls, path: Path) -> "Report":
        return parse_header(path.read_bytes(), cls, REPORT_FORMAT, path)
