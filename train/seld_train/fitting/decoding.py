"""Choosing thresholds and the scale of `spread` from a network's outputs on held-out clips."""

from collections.abc import Sequence

import numpy as np

from seld.conventions import Floats
from seld.model.info import Decoding
from seld.scoring.labels import Labels
from seld.scoring.matching import match
from seld.scoring.metrics import summarize, tally
from seld.tracking.results import Frame
from seld.tracking.tracker import Tracker

Outputs = Sequence[Floats]  # of one clip

SUSTAIN = 0.8
_THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
_SUREST = 0.995
_FAINT_SHARE = 0.2


def decode(outputs: Outputs, decoding: Decoding) -> list[Frame]:
    return Tracker([""] * len(decoding.thresholds), decoding).update(outputs, [True] * len(outputs[0]))


def count_matches(references: Sequence[Labels], outputs: Sequence[Outputs], decoding: Decoding) -> Floats:
    found = (Labels.from_frames(decode(clip, decoding)) for clip in outputs)
    return tally(zip(references, found, strict=True), len(decoding.thresholds))


def best_thresholds(
    references: Sequence[Labels], outputs: Sequence[Outputs], scale: float = 1.0, slack: float = 0.0
) -> list[float]:
    """For each class, the lowest whose F is within `slack` of the best.

    A class has few held-out clips, so the F of all classes has as much say as its own.
    """
    classes = outputs[0][0].shape[-1]
    present = max(1, len({*np.concatenate([each.classes for each in references])}))
    merits = []
    for threshold in _THRESHOLDS:
        counts = count_matches(references, outputs, Decoding((threshold,) * classes, SUSTAIN, scale))
        own = np.array([summarize(counts[:, [index]]).F or 0 for index in range(classes)])
        merits.append(own + own.sum() / present)
    return [_THRESHOLDS[index] for index in (np.array(merits) >= np.max(merits, 0) - 2 * slack).argmax(0)]


def waking_scores(negatives: Sequence[Outputs], classes: Sequence[int], share: float) -> list[float]:
    """For each of `classes`, a score that only `share` of the clips without any class reach, all classes together.

    A class that is often mistaken gets a higher one, but by only half of its logit's lead: the clips are few.
    """
    peaks = np.array([clip[0][..., classes].max((0, 1)) for clip in negatives], np.float64).clip(1e-6, 1 - 1e-6)
    logits = np.log(peaks / (1 - peaks))
    leads = np.quantile(logits, 1 - share / len(classes), axis=0) / 2
    levels = leads + np.quantile((logits - leads).max(1), 1 - share)
    scores: list[float] = (1 / (1 + np.exp(-levels))).clip(1e-3, _SUREST).round(3).tolist()
    return scores


def usual_peak(references: Sequence[Labels], outputs: Sequence[Outputs], index: int) -> float:
    """The score that a class reaches in nearly all of the clips that hold it."""
    pairs = zip(references, outputs, strict=True)
    peaks = [clip[0][..., index].max() for reference, clip in pairs if index in reference.classes]
    return round(float(np.quantile(peaks or [1.0], _FAINT_SHARE)), 3)


def spread_scale(references: Sequence[Labels], outputs: Sequence[Outputs], decoding: Decoding) -> float:
    """The scale with which `spread` would hold 90% of the directions that `decoding` gets matched."""
    ratios: list[float] = []
    for reference, clip in zip(references, outputs, strict=True):
        frames = decode(clip, decoding)
        matches = match(reference, Labels.from_frames(frames))
        spreads = np.array([found.spread for frame in frames for found in frame.detections])
        ratios.extend(matches.angle / spreads[matches.prediction_row])
    return (decoding.spread_scale or 1.0) * (max(1e-3, float(np.quantile(ratios, 0.9))) if ratios else 1.0)
