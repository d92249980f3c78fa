"""Examples cut from labelled recordings. Only the cut is read, so memory does not grow with the data."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from seld.audio.cuts import frame_count, read_cut
from seld.conventions import FRAME_SAMPLES, Floats, channel_matrix
from seld.errors import SettingsError
from seld.scoring.labels import Labels
from seld_train.data.datasets import CLASS_FILE, Dataset, Recording
from seld_train.data.example import NO_CLASS, Example
from seld_train.data.rotation import draw_channel_swap, draw_rotation
from seld_train.data.splitting import Split
from seld_train.recipe import RecordingSettings

MOST_SOURCES = 6  # at once; STARSS has up to 5
_CACHED_LABEL_FILES = 32
_AUGMENTATIONS: dict[str, Callable[[Generator], Floats]] = {"rotate": draw_rotation, "swap": draw_channel_swap}


class RecordedScenes:
    def __init__(self, settings: RecordingSettings, classes: list[str] | None, split: Split) -> None:
        apart = settings.validation is not None
        folder = Path(settings.validation if settings.validation and split == "validation" else settings.folder)
        self._dataset = Dataset(folder, settings.dataset, settings.layout, settings.array)
        if not settings.dataset and not apart and len({each.fold for each in self._dataset.recordings} - {None}) > 1:
            raise SettingsError(f"{folder}: has DCASE folds, one of which is for testing; set recordings.dataset")
        self._recordings = self._dataset.split("all" if apart and not settings.dataset else split)
        if not self._recordings:
            raise SettingsError(f"{folder}: no recordings for the {split} split")
        own = self._dataset.classes or classes
        if not own:
            raise SettingsError(f"{folder}: list the class names in {CLASS_FILE} there, or as `classes` in the recipe")
        self.classes = classes or own
        self.kinds, self.sources = len(self.classes), MOST_SOURCES
        # A class that the recipe leaves out becomes interference.
        self._renumbering = np.array([self.classes.index(name) if name in self.classes else NO_CLASS for name in own])
        if (self._renumbering == NO_CLASS).all():
            raise SettingsError(f"{folder}: none of its classes ({', '.join(own)}) is among the recipe's")
        self._draw: Callable[[Generator], Floats] | None = (
            _AUGMENTATIONS.get(settings.augment) if split == "train" else None
        )
        if self._draw is draw_rotation and self._dataset.setup.fit().positions:
            self._draw = partial(draw_rotation, level=True)
        self._lengths = np.array([frame_count(each.audio, self._dataset.setup) for each in self._recordings])
        for recording in self._recordings:  # a bad file stops the run now, not hours in
            self._read_labels(recording)

    def _read_labels(self, recording: Recording) -> Labels:
        return self._dataset.read_labels(recording, len(self._renumbering))

    def examples(self, rng: Generator, frames: int) -> Iterator[Example]:
        labels_of = lru_cache(_CACHED_LABEL_FILES)(self._read_labels)
        ends = self._lengths.cumsum()
        while True:
            index = int(np.searchsorted(ends, rng.integers(ends[-1]), side="right"))
            recording, first = (self._recordings[index], int(rng.integers(max(0, self._lengths[index] - frames) + 1)))
            rotation = self._draw(rng) if self._draw else np.eye(3)
            mixing = channel_matrix(rotation).astype(np.float32)
            audio = read_cut(recording.audio, first, frames, self._dataset.setup) @ mixing.T
            yield self._label(audio, labels_of(recording), first, min(frames, self._lengths[index]), rotation)

    def _label(self, audio: Floats, labels: Labels, first: int, length: int, rotation: Floats) -> Example:
        frames = len(audio) // FRAME_SAMPLES
        classes = np.full((frames, MOST_SOURCES), NO_CLASS)
        directions = np.zeros((frames, MOST_SOURCES, 3), np.float32)
        kinds = np.zeros((frames, self.kinds), np.float32)
        renumbered = self._renumbering[labels.classes]
        rows = np.flatnonzero((labels.frames >= first) & (labels.frames < first + length) & (renumbered != NO_CLASS))
        columns: dict[tuple[int, int], int] = {}  # an event keeps its column while that is free
        for row in rows:
            frame, event = labels.frames[row] - first, (renumbered[row], labels.sources[row])
            free = np.flatnonzero(classes[frame] == NO_CLASS)
            if not len(free):
                continue
            column = columns.get(event, len(columns) % MOST_SOURCES)
            column = columns[event] = column if column in free else free[0]
            classes[frame, column], directions[frame, column] = (renumbered[row], rotation @ labels.directions[row])
            kinds[frame, renumbered[row]] = 1
        return Example(audio, classes, directions, kinds)
