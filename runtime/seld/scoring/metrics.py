"""Error rate, F-score, localization error and localization recall, with their uncertainty."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np

from seld.conventions import Floats
from seld.scoring.counting import Count, Edition, count
from seld.scoring.labels import Labels

Average = Literal["macro", "micro"]
MICRO_ONLY: tuple[Edition, ...] = ("2020", "2021")
_UNMATCHED_DEGREES = 180.0


@dataclass(frozen=True)
class Scores:
    """None where there is nothing to measure, such as a direction error with no match."""

    ER: float | None
    F: float | None
    LE: float | None
    LR: float | None
    DE: float | None = None  # distance error in metres
    RDE: float | None = None  # relative to the true distance

    def __str__(self) -> str:
        shown = {"ER": (self.ER, ".2f"), "F": (self.F, ".1%"), "LE": (self.LE, ".1f"), "LR": (self.LR, ".1%")}
        return ", ".join(
            f"{name} {'-' if value is None else format(value, style)}" for name, (value, style) in shown.items()
        )


def _mean_ratio(top: Floats, bottom: Floats, undefined: float | None = None) -> float | None:
    """The mean over classes. One with nothing below counts as `undefined`, or is left out."""
    defined = bottom > 0
    ratios = top[defined] / bottom[defined]
    if undefined is not None:
        return float((ratios.sum() + undefined * (~defined).sum()) / len(defined))
    return float(ratios.mean()) if len(ratios) else None


def summarize(counts: Floats, edition: Edition = "frame", average: Average = "macro") -> Scores:
    pooled = counts.sum(1, keepdims=True)
    _, matched, hits, misses, extras, angle, _, ranged, metres, relative = counts if average == "macro" else pooled
    absent = None if edition == "frame" else 0.0  # what a class that occurs on neither side scores
    items = matched + (misses + extras) / 2
    if edition == "2021":
        items = items - (matched - hits) / 2
    recallable = items if edition == "2020" else np.maximum(matched + misses, items > 0)
    return Scores(
        ER=_mean_ratio(pooled[Count.ERRORS], pooled[Count.REFERENCES]),
        F=_mean_ratio(hits, items, absent),
        LE=_mean_ratio(angle, matched, None if edition in ("frame", "2024") else _UNMATCHED_DEGREES),
        LR=_mean_ratio(matched, recallable, absent),
        DE=_mean_ratio(metres, ranged),
        RDE=_mean_ratio(relative, ranged),
    )


def tally(files: Iterable[tuple[Labels, Labels]], classes: int) -> Floats:
    """The counts of (reference, prediction) pairs by the `frame` rule, summed."""
    total: Floats = np.sum([count(*pair, classes) for pair in files], axis=0)
    return total


def score(files: Iterable[tuple[Labels, Labels]], classes: int) -> Scores:
    """By the `frame` rule, averaged over classes."""
    return summarize(tally(files, classes))


def _student_95(freedom: int) -> float:
    """The two-sided 95% point of Student's t, whose density in atan(t / sqrt(freedom)) is a power of a cosine."""
    edges = np.linspace(0, np.pi / 2, 100_001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return float(freedom**0.5 * np.tan(np.interp(0.95 * mass[-1], mass, edges[1:])))


def jackknife(files: Sequence[Floats], edition: Edition, average: Average) -> dict[str, tuple[float, float]]:
    """95% intervals from leaving out one file's counts at a time, centred as the official code centres them."""
    if len(files) < 2:
        return {}
    total, freedom = np.sum(files, axis=0), len(files) - 1
    partial = [asdict(summarize(total - counts, edition, average)) for counts in files]
    reach = _student_95(freedom) * freedom**0.5
    intervals = {}
    for name, whole in asdict(summarize(total, edition, average)).items():
        values = [scores[name] for scores in partial]
        if whole is not None and None not in values:
            centre, width = whole - freedom * (float(np.mean(values)) - whole), reach * float(np.std(values))
            intervals[name] = (centre - width, centre + width)
    return intervals
