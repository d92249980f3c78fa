"""The recipe that teaches a checkpoint new sounds in minutes."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from seld.errors import SettingsError
from seld.model.info import MOST_CLASSES
from seld_train.fitting.inheriting import load_start
from seld_train.networks.pldiset_edge import EdgeSettings
from seld_train.recipe import Recipe, TrainingSettings
from seld_train.scenes.library import read_sources
from seld_train.scenes.settings import SceneSettings
from seld_train.scenes.staging import find_recordings, stage_clips

FEWEST_CLIPS = 10
_HELD_OUT = 0.2
_VALIDATION_CLIPS = 160


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def find_classes(sounds: Path, known: Sequence[str], sources: Mapping[Path, str]) -> dict[str, list[Path]]:
    """The clips in each folder under `sounds`. `Baby cry` names a known `baby_cry`."""
    names = {_key(name): name for name in known}
    classes: dict[str, list[Path]] = {}
    for clip in find_recordings(sounds):
        folder, *inside = clip.relative_to(sounds).parts
        if not inside:
            raise SettingsError(f"{clip}: is in no class's folder; {sounds} must hold a folder of clips for each class")
        classes.setdefault(names.setdefault(_key(folder), folder), []).append(clip)
    for name, clips in classes.items():
        if len(clips) < FEWEST_CLIPS:
            raise SettingsError(f"{sounds}: '{name}' has {len(clips)} clips, and a class needs {FEWEST_CLIPS} or more")
        if len({sources.get(clip.resolve(), clip.name) for clip in clips}) < 2:
            raise SettingsError(f"{sounds}: the clips of '{name}' all have one source, so none can be held out")
    if len(names) > MOST_CLASSES:
        raise SettingsError(f"{sounds}: a model holds at most {MOST_CLASSES} classes")
    return classes


def adaptation(
    start: str, sounds: Path, background: Path | None, ignore: Path | None, alone: bool, minutes: float, scratch: Path
) -> Recipe:
    """Copies the recordings into `scratch`. With `alone`, the checkpoint's other classes are dropped."""
    before = load_start(start).info
    if not isinstance(before.network, EdgeSettings):
        raise SettingsError(f"{start}: is {before.network.name}, and only pldiset-edge can be adapted")
    sources = read_sources(sounds.resolve())
    classes = find_classes(sounds, before.classes, sources)

    def staged(name: str, path: Path | None, steady: bool) -> tuple[str, ...]:
        return (stage_clips({name: find_recordings(path)}, {}, scratch / name, steady),) if path else ()

    noise = staged("background", background, steady=True)
    scenes = SceneSettings(
        events=stage_clips(classes, sources, scratch / "events", steady=False),
        interference=noise + staged("ignore", ignore, steady=False),
        background=noise,
        held_out=_HELD_OUT,
        overlap=2,
        quiet=0.1 if background or ignore else 0.03,
        interference_per_minute=6,
    )
    training = TrainingSettings(
        start_from=start,
        frozen=("detail", "convolutions"),
        rehearse=True,
        minutes=minutes,
        batch_size=15,
        clip_frames=50,
        learning_rate=1e-3,
        weight_decay=0,
        masks=1,
        presence=0.15,
        validate_every=None,
        validation_clips=_VALIDATION_CLIPS,
        false_alarms=0.05,
    )
    names = dict.fromkeys([*(() if alone else before.classes), *classes])
    return Recipe(tuple(names), before.network, scenes, training=training)
