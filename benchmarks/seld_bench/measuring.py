"""Live updates timed side by side."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

import seld
from seld.timing import Latency, live_update, time_calls
from seld_bench.rivals import rival_updates

_ROUNDS = 5  # subjects take turns, so that a slow spell of the machine falls on all of them


class Row(Struct, frozen=True):
    name: str
    precision: str
    backend: str
    latency: Latency
    megabytes: float | None = None


@dataclass(frozen=True)
class Subject:
    name: str
    precision: str
    backend: str
    update: Callable[[], object]
    megabytes: float | None = None


def model_subjects(path: Path, engines: tuple[Path, ...]) -> list[Subject]:
    """A model on the CPU, on TensorRT where that works, and on each given engine."""
    detectors = {"cpu": seld.load(path, "cpu", hop=0.1)}
    best = seld.load(path, hop=0.1)
    detectors.setdefault(best.backend, best)
    detectors |= {f"tensorrt, {engine.name}": seld.load(path, hop=0.1, engine=engine) for engine in engines}
    return [
        Subject(path.name, detector.info.precision, backend, live_update(detector), path.stat().st_size / 1e6)
        for backend, detector in detectors.items()
    ]


def rival_subjects(name: str) -> list[Subject]:
    return [Subject(name, precision, "cpu", update) for precision, update in rival_updates(name).items()]


def time_together(subjects: list[Subject], seconds: float) -> list[Row]:
    durations: list[list[float]] = [[] for _ in subjects]
    for _ in range(_ROUNDS):
        for subject, own in zip(subjects, durations, strict=True):
            own += time_calls(subject.update, seconds / _ROUNDS)
    return [
        Row(subject.name, subject.precision, subject.backend, Latency.of(own), subject.megabytes)
        for subject, own in zip(subjects, durations, strict=True)
    ]
