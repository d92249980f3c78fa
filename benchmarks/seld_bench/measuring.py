"""Models timed side by side."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

import seld
from seld.arrays.catalogue import AMBIX
from seld.backends.base import BLOCK_FRAMES
from seld.conventions import CHANNELS, FRAME_SAMPLES, FRAMES_PER_SECOND
from seld.timing import Latency, live_update, time_calls
from seld_bench.accuracy import DEMO, demo_scene, on_demo_scenes, on_folder
from seld_bench.processes import live_megabytes
from seld_bench.report import Row, Size
from seld_bench.rivals import rival_updates
from seld_bench.subjects import Subject

_ROUNDS = 3  # rows take turns, so that a slow spell of the machine falls on all of them
_UNTIMED = Latency(0, 0)


@dataclass
class Pending:
    """A row that lacks only its times."""

    row: Row
    update: Callable[[], object]
    read_file: Callable[[], object] | None = None
    file_seconds: float = 0.0  # of audio in each `read_file`
    updates: list[float] = field(default_factory=list)
    reads: list[float] = field(default_factory=list)


def _ways_to_run(path: Path, engines: Sequence[Path]) -> Iterator[tuple[str, Path | None, seld.Detector]]:
    if (best := seld.load(path)).backend != "cpu":
        yield "cpu", None, seld.load(path, "cpu")
    yield best.backend, None, best
    for engine in engines:
        yield f"tensorrt, {engine.name}", engine, seld.load(path, engine=engine)


def pending_rows(subject: Subject, size: Size, engines: Sequence[Path], data: Sequence[Path]) -> Iterator[Pending]:
    """A model on the CPU, on TensorRT where that works, and on each given engine."""
    for backend, engine, detector in _ways_to_run(subject.path, engines):
        info, live = detector.info, detector.with_hop(1 / FRAMES_PER_SECOND)
        accuracy = {}
        if not subject.untrained:
            accuracy = {folder.resolve().name: on_folder(detector, folder) for folder in data}
            accuracy |= {DEMO: scores} if (scores := on_demo_scenes(detector)) else {}
        row = Row(
            subject.group,
            subject.name,
            info.precision,
            backend,
            detector.executed,
            _UNTIMED,
            size,
            tracks=info.tracks,
            look_ahead=detector.look_ahead,
            memory_megabytes=live_megabytes(subject.path, detector.backend, engine),
            accuracy=accuracy,
        )
        frames = info.window_frames or 3 * BLOCK_FRAMES
        block = np.resize(demo_scene()[0], (frames * FRAME_SAMPLES, CHANNELS))
        yield Pending(
            row, live_update(live), partial(detector.stream(array=AMBIX).push, block), frames / FRAMES_PER_SECOND
        )


def pending_rival(name: str) -> Iterator[Pending]:
    for precision, update in rival_updates(name).items():
        yield Pending(Row("alone", name, precision, "cpu", precision, _UNTIMED), update)


def time_together(rows: Sequence[Pending], seconds: float) -> list[Row]:
    for turn in range(_ROUNDS):
        for each in rows:
            each.updates += time_calls(each.update, seconds / _ROUNDS, warm_up=int(not turn))
            if each.read_file:
                each.reads += time_calls(each.read_file, seconds / _ROUNDS / 2, warm_up=0)
    return [
        replace(
            each.row,
            latency=Latency.of(each.updates),
            file_ms=statistics.median(each.reads) * 1e3 / each.file_seconds if each.reads else None,
        )
        for each in rows
    ]
