"""A training recipe, read from TOML. docs/training.md describes each key."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from seld.errors import SettingsError
from seld.model.info import ClassNames
from seld.scoring.layouts import LayoutName
from seld.settings import read_toml
from seld_train.data.datasets import DatasetName
from seld_train.networks.catalogue import NetworkSettings
from seld_train.networks.pldiset_edge import EdgeSettings
from seld_train.scenes.settings import SceneSettings, Share

Count = Annotated[int, Meta(ge=1)]
_USUAL_STEPS = 10_000

# Inside the package in a wheel, and beside it in a checkout.
_RECIPE_FOLDERS = (Path(__file__).with_name("recipes"), Path(__file__).parent.with_name("recipes"))


class RecordingSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A folder of 4-channel audio with a DCASE label file for each."""

    folder: str
    dataset: DatasetName | None = None  # brings its classes, folds and gains
    validation: str | None = None  # another such folder, in place of held-out files
    layout: LayoutName | None = None  # of the label files, where their content does not tell
    array: str | None = None  # what the channels hold, as for seld-run
    augment: Literal["rotate", "swap", "none"] = "rotate"
    weight: Annotated[float, Meta(gt=0)] = 1.0


class TrainingSettings(Struct, frozen=True, forbid_unknown_fields=True):
    start_from: str | None = None  # a checkpoint of the same network, or "starter"
    pretrained: str | None = None  # Whisper's weights, for the teacher network
    distil_from: str | None = None  # a checkpoint whose answers are learned as well as the labels
    frozen: tuple[str, ...] = ()  # layers that keep the weights they start with
    rehearse: bool = False  # keep the classes of `start_from` without their clips
    steps: Count | None = None
    minutes: Annotated[float, Meta(gt=0)] | None = None  # of training steps; the run ends by this or by `steps`
    batch_size: Annotated[int, Meta(ge=1, le=4096)] = 16  # on each device
    clip_frames: Annotated[int, Meta(ge=10, le=600)] = 60  # a windowed network trains on its window
    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: Annotated[float, Meta(gt=0)] = 3e-3
    rate_drops: tuple[tuple[Share, Share], ...] | None = None  # (share of steps, factor); unset: a ramp each way
    weight_decay: Annotated[float, Meta(ge=0)] = 0.1
    masks: Annotated[int, Meta(ge=0, le=16)] = 2  # SpecAugment stripes along each axis
    assignment_frames: Annotated[int, Meta(ge=1, le=600)] = 7  # 1 pairs each frame alone, as in the papers
    presence: Annotated[float, Meta(ge=0)] = 0.0  # weight of the loss on each class's highest score in a clip
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    # The rest may change when a run is resumed.
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"] = "auto"
    devices: Count = 1  # GPUs on each host or, with none, processes
    hosts: Count = 1
    workers: Annotated[int, Meta(ge=0, le=256)] = 1
    validate_every: Count | None = 1_000  # None: only at the end
    validation_clips: Annotated[int, Meta(ge=1, le=10_000)] = 256
    false_alarms: Share | None = None  # of held-out clips with no class, the share that may start an event
    save_every: Count = 200
    log: Literal["csv", "tensorboard"] = "csv"

    @property
    def most_steps(self) -> int | None:
        return self.steps or (None if self.minutes else _USUAL_STEPS)


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    classes: ClassNames | None = None
    network: NetworkSettings = EdgeSettings()
    scenes: SceneSettings | None = None
    recordings: RecordingSettings | tuple[RecordingSettings, ...] = ()
    training: TrainingSettings = TrainingSettings()

    def __post_init__(self) -> None:
        if not (self.scenes or self.recordings):
            raise ValueError("a recipe needs [scenes], [recordings] or both")
        if self.classes and len(set(self.classes)) < len(self.classes):
            raise ValueError("`classes` names a class twice")
        training = self.training
        if training.minutes and training.devices * training.hosts > 1:
            raise ValueError("training.minutes is for one device; several must agree on the number of steps")
        if training.rehearse and not (training.start_from and training.batch_size >= 3 and self.classes):
            raise ValueError("training.rehearse needs `classes`, training.start_from and a batch_size of 3 or more")
        if (training.rehearse or training.presence) and not isinstance(self.network, EdgeSettings):
            raise ValueError("training.rehearse and training.presence are for pldiset-edge")
        if training.false_alarms is not None and not (training.rehearse or (self.scenes and self.scenes.interference)):
            raise ValueError("training.false_alarms needs scenes.interference")
        if getattr(self.network, "distance", False):
            raise ValueError("network.distance is for imported checkpoints; training has no distance loss")

    @property
    def all_recordings(self) -> tuple[RecordingSettings, ...]:
        return self.recordings if isinstance(self.recordings, tuple) else (self.recordings,)


def bundled_recipes() -> dict[str, Path]:
    return {path.stem: path for folder in _RECIPE_FOLDERS for path in sorted(folder.glob("*.toml"))}


def read_recipe(name: str, overrides: tuple[str, ...] = ()) -> Recipe:
    """Read a file or a bundled recipe, with `table.key=value` overrides."""
    path = Path(name) if Path(name).is_file() else bundled_recipes().get(name)
    if path is None:
        raise SettingsError(f"{name}: no such file, nor a bundled recipe ({', '.join(bundled_recipes())})")
    try:
        tables = read_toml(path, dict[str, Any])
        for override in overrides:
            key, equals, text = override.partition("=")
            table, _, field = key.strip().rpartition(".")
            target = tables.setdefault(table, {}) if table else tables
            if not equals or not isinstance(target, dict):
                raise SettingsError(f"--set {override}: expected TABLE.KEY=VALUE")
            target[field] = _toml_value(text)
        if isinstance(tables.get("network"), dict):
            tables["network"].setdefault("name", EdgeSettings().name)
        return msgspec.convert(tables, Recipe)
    except (msgspec.DecodeError, RecursionError) as error:
        raise SettingsError(f"{name}: {error}") from None


def _toml_value(text: str) -> object:
    try:
        return msgspec.toml.decode(f"value = {text}")["value"]
    except msgspec.DecodeError:
        return text  # a bare word or path
