"""What a model file says about itself. docs/formats.md describes each field."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from seld.errors import ModelError, SettingsError

MODEL_FORMAT = 1
METADATA_KEY = "seld"
MOST_CLASSES = 1_000
AUDIO = "audio"  # the graph's input, shaped (frame, sample, channel)

Precision = Literal["fp32", "fp16", "int8"]
Fraction = Annotated[float, Meta(gt=0, le=1)]
ClassNames = Annotated[tuple[str, ...], Meta(min_length=1, max_length=MOST_CLASSES)]
Header = TypeVar("Header")


class Decoding(Struct, frozen=True):
    """How scores become detections; chosen on validation data."""

    thresholds: tuple[Fraction, ...]  # by class: the score that starts an event
    sustain: Fraction = 1.0  # an event goes on while it has this share of its threshold
    spread_scale: Annotated[float, Meta(gt=0)] | None = 1.0  # corrects the network's deviation; None: unknown
    merge_degrees: Annotated[float, Meta(ge=0, le=180)] = 30.0  # two tracks of one class this close are one source
    waking: tuple[Fraction, ...] | None = None  # by class: events start only soon after some class has reached this
    always_awake: tuple[int, ...] = ()  # classes whose threshold is enough at any time

    def check(self, classes: tuple[str, ...]) -> None:
        if len(self.thresholds) != len(classes) or len(self.waking or classes) != len(classes):
            raise ValueError("there must be one threshold for each class")

    def adjusted(
        self, classes: Sequence[str], thresholds: Mapping[str, float], only: Sequence[str] | None
    ) -> "Decoding":
        """With a user's class filter, and thresholds that hold at any time. Names may be in any letter case."""
        known = [name.casefold() for name in classes]
        for name in (*thresholds.keys() - {"*"}, *(only or ())):
            if name.casefold() not in known:
                raise SettingsError(f"the model has no class '{name}'; it has {', '.join(classes)}")
        if not all(0 < value <= 1 for value in thresholds.values()):
            raise SettingsError("a threshold must be above 0 and at most 1")
        chosen = {name.casefold(): value for name, value in thresholds.items()}
        wanted = {name.casefold() for name in only or classes}
        values = (
            chosen.get(name, chosen.get("*", own)) if name in wanted else math.inf
            for name, own in zip(known, self.thresholds, strict=True)
        )
        awake = (index for index, name in enumerate(known) if {name, "*"} & chosen.keys() or index in self.always_awake)
        return msgspec.structs.replace(self, thresholds=tuple(values), always_awake=tuple(awake))


class ModelInfo(Struct, frozen=True, kw_only=True):
    format: int = MODEL_FORMAT
    network: str
    precision: Precision
    classes: ClassNames
    sample_rate: Literal[24_000] = 24_000
    microphone: Literal["ambix"] = "ambix"
    tracks: Annotated[int, Meta(ge=1, le=3 * MOST_CLASSES)]
    look_ahead_frames: Annotated[int, Meta(ge=0, le=100)]
    window_frames: Annotated[int, Meta(ge=2, le=600)] | None = None  # set for a network that is not streaming
    distance: bool = False
    state: dict[str, tuple[int, ...]]  # input name -> shape; the output `next_<name>` is its next value
    decoding: Decoding
    float_layers: tuple[str, ...] = ()  # spared from INT8
    parameters: dict[Literal["trunk", "heads"], int] = {}
    origin: dict[str, Any] = {}

    def __post_init__(self) -> None:
        self.decoding.check(self.classes)

    @property
    def step_frames(self) -> int:
        """The frames in one live step."""
        return self.window_frames or 1

    @property
    def outputs(self) -> dict[str, tuple[int, ...]]:
        """The graph's results in order, and their shapes for one frame."""
        widths = {
            "scores": len(self.classes),
            "direction": 3,
            "variance": 1,
            **({"distance": 1} if self.distance else {}),
        }
        return {name: (self.tracks, width) for name, width in widths.items()}


def next_name(state: str) -> str:
    return f"next_{state}"


class _Versioned(Struct):
    format: int


def parse_header(text: str | bytes, kind: type[Header], newest: int, source: object) -> Header:
    """Decode the JSON in a model file or checkpoint, unless a later release wrote it."""
    try:
        version = msgspec.json.decode(text, type=_Versioned).format
        if version > newest:
            raise ModelError(f"{source}: has format {version}, newer than this release reads; upgrade seld-edge")
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ModelError(f"{source}: damaged metadata ({error})") from None
