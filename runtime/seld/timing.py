"""Timing the live path as a user calls it."""

import time
from collections.abc import Callable
from itertools import cycle

import numpy as np
from msgspec import Struct

from seld.arrays.catalogue import AMBIX
from seld.conventions import CHANNELS, FRAME_SAMPLES
from seld.demo.scene import render_demo
from seld.detector import Detector

_WARM_UP_CALLS = 3


class Latency(Struct, frozen=True):
    median_ms: float
    p99_ms: float

    @classmethod
    def of(cls, seconds: list[float]) -> "Latency":
        median, p99 = np.percentile(seconds, [50, 99]) * 1e3
        return cls(float(median), float(p99))


def time_calls(call: Callable[[], object], seconds: float, warm_up: int = _WARM_UP_CALLS) -> list[float]:
    """The duration of each call, made back to back for about `seconds`."""
    for _ in range(warm_up):
        call()
    durations: list[float] = []
    deadline = time.perf_counter() + seconds
    while (started := time.perf_counter()) < deadline or not durations:
        call()
        durations.append(time.perf_counter() - started)
    return durations


def live_update(detector: Detector) -> Callable[[], object]:
    """A call that pushes the next 100 ms of the demo scene, round and round."""
    stream, pieces = detector.stream(array=AMBIX), cycle(render_demo()[0].reshape(-1, FRAME_SAMPLES, CHANNELS))
    return lambda: stream.push(next(pieces))
