"""Folders of clips, split so that one recording never serves both training and validation."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cachetools import LRUCache, cached

from seld.arrays.catalogue import Array, find_array
from seld.audio.files import AudioFile, find_audio
from seld.conventions import Floats
from seld.demo.sounds import GENERATORS, Formula
from seld.errors import AudioError, SettingsError
from seld_train.data.splitting import Split, select
from seld_train.scenes.measured import MeasuredRoom, find_rooms
from seld_train.scenes.settings import Folders, SceneSettings

_LONGEST_CLIP_SECONDS = 60
_CACHED_BYTES = 512 << 20


@cached(LRUCache(_CACHED_BYTES, getsizeof=lambda clip: clip[0].nbytes))
def read_clip(path: Path) -> tuple[Floats, int]:
    """The first minute of a clip's loudest channel without the silence around it, and its rate."""
    with AudioFile(path) as file:
        samples = next(file.blocks(_LONGEST_CLIP_SECONDS * file.sample_rate))
        mono = samples[:, np.square(samples).sum(0).argmax()]
        audible = np.flatnonzero(np.abs(mono) > np.abs(mono).max() / 100)
        if not len(audible):
            raise AudioError(f"{path}: holds only silence")
        return mono[audible[0] : audible[-1] + 1].copy(), file.sample_rate


def read_sources(root: Path) -> dict[Path, str]:
    """Which recording each clip was cut from, by a credits.csv in `root` or beside it."""
    for table in (root / "credits.csv", root.parent / "credits.csv"):
        if table.is_file():
            rows = csv.DictReader(table.read_text(encoding="utf-8-sig", errors="replace").splitlines())
            if not {"path", "source"} <= set(rows.fieldnames or ()):
                raise SettingsError(f"{table}: needs the comma-separated columns 'path' and 'source'")
            return {table.parent / row["path"]: row["source"] for row in rows}
    return {}


def _groups(folders: Folders, held_out: float, split: Split) -> dict[str, list[Path]]:
    """Each folder is split by itself, so that adding one moves no clip between training and validation."""
    groups: dict[str, list[Path]] = {}
    for folder in [folders] if isinstance(folders, str) else folders:
        for name, sources in _find_clips(folder).items():
            groups.setdefault(name, []).extend(select(sources, held_out, split))
    return groups


def _find_clips(folder: str) -> dict[str, dict[Path, str]]:
    """Clips and their sources, by the first folder under `folder`; loose clips are under the name ''."""
    root = Path(folder).resolve()
    if not root.is_dir():
        raise SettingsError(f"{folder}: no such folder")
    sources = read_sources(root)
    groups: dict[str, dict[Path, str]] = {}
    for clip in find_audio(root):
        AudioFile(clip).close()  # a bad file stops the run now, not hours in
        groups.setdefault("".join(clip.relative_to(root).parent.parts[:1]), {})[clip] = sources.get(clip, clip.name)
    return groups


@dataclass(frozen=True)
class Library:
    """Clips for each class, then for each kind of interference, then of background."""

    classes: list[str]
    events: list[list[Path]]
    interference: list[list[Path]]
    background: list[Path]
    rooms: list[MeasuredRoom]
    arrays: list[Array]
    formulas: dict[int, tuple[Formula, float]]  # by class, with the share of its sounds that they make

    @property
    def available(self) -> list[int]:
        """The classes that can be played."""
        return [index for index, clips in enumerate(self.events) if clips or self.formulas.get(index, (0, 0))[1] == 1]

    @classmethod
    def of_formulas(cls, formulas: Sequence[Formula]) -> "Library":
        always = {index: (formula, 1.0) for index, formula in enumerate(formulas)}
        return cls([""] * len(formulas), [[] for _ in formulas], [], [], [], [], always)

    @classmethod
    def scan(
        cls, settings: SceneSettings, classes: list[str] | None, split: Split, every_class: bool = True
    ) -> "Library":
        events, interference, background = (
            _groups(folder, settings.held_out, split)
            for folder in (settings.events, settings.interference, settings.background)
        )
        classes = classes or sorted(events.keys() - {""})
        if not classes:
            raise SettingsError(f"{settings.events}: needs a folder of audio files for each class")
        if unknown := settings.weights.keys() - set(classes):
            raise SettingsError(f"scenes.weights names '{min(unknown)}', which is not among the classes")
        missing = [name for name in classes if name not in events]
        if missing and (every_class or missing == classes):
            raise SettingsError(f"{settings.events}: no folder of audio files for the class '{missing[0]}'")
        library = cls(
            classes,
            [events.get(name, []) for name in classes],
            [clips for clips in interference.values() if clips],
            [clip for clips in background.values() for clip in clips],
            find_rooms(settings.responses, settings.held_out, split),
            [find_array(name) for name in settings.arrays],
            {
                index: (GENERATORS[name], settings.generated[name])
                for index, name in enumerate(classes)
                # Training has heard the formulas, so they validate only a class that has nothing else.
                if name in settings.generated and (split != "validation" or settings.generated[name] == 1)
            },
        )
        if not all(array.positions for array in library.arrays):
            raise SettingsError("only arrays of capsules can be simulated; scenes are AmbiX without one")
        if not any(library.events):
            raise SettingsError(f"{settings.events}: too few clips to hold some out for validation")
        return library
