"""Folders of labelled recordings: the DCASE sets as they unpack, and any folder laid out like them."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from seld.arrays.catalogue import find_array
from seld.arrays.fitting import Setup
from seld.audio.files import find_audio
from seld.conventions import normalized
from seld.errors import LabelError, SettingsError
from seld.model.info import MOST_CLASSES
from seld.scoring.labels import Labels
from seld.scoring.layouts import TAU_2019_CLASSES, LayoutName
from seld.scoring.reading import find_labels, read_labels
from seld_train.data.splitting import Split, select

DatasetName = Literal["tau2019", "tau2020", "tau2021", "starss22", "starss23"]
CLASS_FILE = "classes.txt"
_FOLD = re.compile(r"(?:fold|split)(\d+)_")
_HELD_OUT = 0.1


@dataclass(frozen=True)
class _Published:
    classes: tuple[str, ...]
    folds: dict[Split, tuple[int, ...]]
    array: str | None = None


# fmt: off
_TAU_2020 = (
    "alarm", "baby", "crash", "dog", "engine", "female_scream", "female_speech", "fire", "footsteps", "knock",
    "male_scream", "male_speech", "phone", "piano",
)
_STARSS = (
    "female_speech", "male_speech", "clapping", "telephone", "laughter", "domestic_sounds", "footsteps", "door",
    "music", "instrument", "water_tap", "bell", "knock",
)
# fmt: on
_TAU_2021 = tuple(name for name in _TAU_2020 if name not in ("engine", "fire"))
# STARSS names no validation fold. Its test fold must not choose thresholds, so training rooms are held out.
PUBLISHED: dict[DatasetName, _Published] = {
    "tau2019": _Published(TAU_2019_CLASSES, {"train": (3, 4), "validation": (2,), "test": (1,)}, "n3d"),
    "tau2020": _Published(_TAU_2020, {"train": (3, 4, 5, 6), "validation": (2,), "test": (1,)}),
    "tau2021": _Published(_TAU_2021, {"train": (1, 2, 3, 4), "validation": (5,), "test": (6,)}),
    "starss22": _Published(_STARSS, {"train": (1, 2, 3), "test": (4,)}),
    "starss23": _Published(_STARSS, {"train": (1, 2, 3), "test": (4,)}),
}


@dataclass(frozen=True)
class Recording:
    audio: Path
    labels: Path | None

    @property
    def fold(self) -> int | None:
        named = _FOLD.match(self.audio.name)
        return int(named[1]) if named else None

    @property
    def room(self) -> str:
        """Recordings of one room stay on one side of a split."""
        named = re.match(r"fold\d+_room\d+", self.audio.name)
        return named[0] if named else self.audio.name


class Dataset:
    """Audio files, each paired with the CSV file of the same name anywhere under the folder."""

    def __init__(
        self, folder: Path, name: DatasetName | None = None, layout: LayoutName | None = None, array: str | None = None
    ) -> None:
        if not folder.is_dir():
            raise SettingsError(f"{folder}: no such folder")
        self.folder, self._layout = folder, layout
        self._published = PUBLISHED[name] if name else None
        array = array or (self._published.array if self._published else None)
        self.setup = Setup(find_array(array) if array else None)
        other = "foa" if self.setup.fit().positions else "mic"  # DCASE sets hold each recording in both formats
        unwanted = {other, f"{other}_dev", f"{other}_eval"}
        audio = [path for path in find_audio(folder) if not unwanted & set(path.relative_to(folder).parts[:-1])]
        if not audio:
            raise SettingsError(f"{folder}: no audio files of this format in this folder")
        labels = find_labels(folder)
        self.recordings = [Recording(path, labels.get(path.stem)) for path in audio]
        self.unused_labels = [labels[stem] for stem in sorted(labels.keys() - {path.stem for path in audio})]
        listed = read_class_names(folder / CLASS_FILE) if (folder / CLASS_FILE).is_file() else None
        self.classes = list(self._published.classes) if self._published else listed

    def split(self, split: Split) -> list[Recording]:
        recordings = self.recordings
        if self._published and split != "all":
            folds = self._published.folds
            recordings = [each for each in recordings if each.fold in folds.get(split, folds["train"])]
            if "validation" in folds or split == "test":
                return recordings
        return select({each: each.room for each in recordings}, _HELD_OUT, split)

    def read_labels(self, recording: Recording, classes: int | None) -> Labels:
        if recording.labels is None:
            raise LabelError(
                f"{recording.audio}: has no label file {recording.audio.stem}.csv (an empty one means silence)"
            )
        labels = read_labels(recording.labels, self._layout, classes, "--layout or recordings.layout")
        return (
            replace(labels, directions=normalized(labels.directions * [1, 1, 0])) if self.setup.fit().flat else labels
        )


def read_class_names(path: Path) -> list[str]:
    names = [
        line.strip() for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines() if line.strip()
    ]
    if not 0 < len(set(names)) == len(names) <= MOST_CLASSES or not all(name.isprintable() for name in names):
        raise SettingsError(f"{path}: must be UTF-8 text with one class on each line, none twice")
    return names
