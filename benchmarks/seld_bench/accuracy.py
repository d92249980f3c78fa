"""Scoring a detector on labelled audio, by the `frame` rule."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from seld.arrays.catalogue import AMBIX
from seld.conventions import FRAMES_PER_SECOND, to_vectors
from seld.demo.scene import Truth, render_demo
from seld.detector import Detector
from seld.errors import SettingsError
from seld.scoring.labels import Labels
from seld.scoring.metrics import Scores, score
from seld.tracking.results import Frame
from seld_train.data.datasets import Dataset

DEMO = "demo scenes"
_DEMO_SEEDS = range(100, 108)
demo_scene = cache(render_demo)


def _by_name(frames: Iterable[Frame], detector: Detector, classes: Sequence[str]) -> Labels:
    """Numbered as in `classes`, without the detections of any other."""
    found = Labels.from_frames(frames)
    numbers = np.array([classes.index(name) if name in classes else -1 for name in detector.classes])[found.classes]
    kept = numbers >= 0
    return Labels(found.frames[kept], numbers[kept], found.sources[kept], found.directions[kept])


def on_folder(detector: Detector, folder: Path) -> Scores:
    """Without a classes.txt, the labels are taken to be in the model's order."""
    data = Dataset(folder)
    classes = data.classes or detector.classes
    if not set(classes) & set(detector.classes):
        raise SettingsError(f"{folder}: shares no class with a model that has {', '.join(detector.classes)}")
    pairs = (
        (data.read_labels(each, len(classes)), _by_name(detector.frames(each.audio), detector, classes))
        for each in data.recordings
    )
    return score(pairs, len(classes))


def _labels(truths: Sequence[Truth]) -> Labels:
    spans = [np.arange(round(each.start * FRAMES_PER_SECOND), round(each.end * FRAMES_PER_SECOND)) for each in truths]
    directions = [
        to_vectors(truth.azimuth_at((span + 0.5) / FRAMES_PER_SECOND), truth.elevation)
        for truth, span in zip(truths, spans, strict=True)
    ]
    classes = np.repeat(np.arange(len(spans)), list(map(len, spans)))
    return Labels(np.concatenate(spans), classes, classes, np.concatenate(directions))


def on_demo_scenes(detector: Detector) -> Scores | None:
    """No evidence of accuracy, but it needs no data, so every machine can catch a regression with it."""
    pairs = []
    for audio, truths in map(demo_scene, _DEMO_SEEDS):
        classes = [truth.label for truth in truths]
        if not set(classes) <= set(detector.classes):
            return None
        stream = detector.stream(array=AMBIX)
        pairs.append((_labels(truths), _by_name(stream.push(audio) + stream.flush(), detector, classes)))
    return score(pairs, len(classes))
