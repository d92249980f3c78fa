"""Where live audio comes from."""

import os
import select
import sys
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import numpy as np

from seld.arrays.catalogue import AMBIX, Array
from seld.arrays.fitting import Setup
from seld.arrays.plausibility import refuse_implausible_file
from seld.audio.files import AudioFile
from seld.audio.samples import to_float32
from seld.conventions import CHANNELS, FRAME_SAMPLES, FRAMES_PER_SECOND, SAMPLE_RATE, Floats
from seld.errors import AudioError

PcmType = Literal["s16", "s24", "s32", "f32"]
STALL_SECONDS = 2.0
_MOST_SLEW = 1e-4  # seconds in each block: ten times the error of a poor sound card's clock


class Block(NamedTuple):
    samples: Floats  # (sample, channel)
    when: float  # the Unix time of its first sample
    lost: int = 0  # samples that an overrun took just before it


class Source(Protocol):
    name: str
    sample_rate: int
    array: Array

    def read(self) -> Block | None:
        """About 100 ms, or None at the end. Raises Interruption if the source may come back."""

    def close(self) -> None: ...


class Interruption(AudioError):  # noqa: N818
    """A microphone that is missing or has stalled."""


def _decoded(data: bytes, kind: PcmType) -> Floats:
    if kind == "s24":  # each sample as the top three bytes of an integer that overlaps the one before
        return to_float32(np.ndarray(len(data) // 3, "<i4", b"\0" + data, strides=(3,)) & -256)
    return to_float32(np.frombuffer(data, {"s16": "<i2", "s32": "<i4", "f32": "<f4"}[kind]))


class RawInput:
    """Little-endian PCM on standard input."""

    name = "-"

    def __init__(self, kind: PcmType, sample_rate: int, array: Array) -> None:
        self.sample_rate, self.array, self._kind = sample_rate, array, kind
        self._width = int(kind[1:]) // 8
        self._due, self._pending = 0.0, b""

    def read(self) -> Block | None:
        step = self._width * self.array.width
        size = self.sample_rate // FRAMES_PER_SECOND * step
        # Unbuffered, so that select tells the truth: a silent pipe must not keep the sensor from stopping.
        while len(self._pending) < size:
            if not select.select([sys.stdin], [], [], STALL_SECONDS)[0]:
                raise Interruption("standard input sends no audio")
            if not (more := os.read(sys.stdin.fileno(), size - len(self._pending))):
                break
            self._pending += more
        data, self._pending = self._pending, b""
        if len(data) < step:
            return None
        samples = _decoded(data[: len(data) // step * step], self._kind).reshape(-1, self.array.width)
        seconds = len(samples) / self.sample_rate
        # Follow the wall clock, but keep the audio's own pace when it arrives much faster than it was heard.
        when = max(time.time() - seconds, self._due - _MOST_SLEW)
        self._due = when + seconds
        return Block(samples, when)

    def close(self) -> None:
        """Standard input stays open."""


class _Recorded:
    """Blocks as if they were heard now, at their own speed if `paced`."""

    def __init__(self, blocks: Iterator[Floats], sample_rate: int, paced: bool) -> None:
        self.sample_rate, self._blocks, self._paced = sample_rate, blocks, paced
        self._due = time.time()

    def read(self) -> Block | None:
        samples = next(self._blocks, None)
        if samples is None:
            return None
        when, self._due = self._due, self._due + len(samples) / self.sample_rate
        if self._paced:
            time.sleep(min(1.0, max(0.0, self._due - time.time())))
        return Block(samples, when)

    def close(self) -> None:
        """There may be nothing to close."""


class DemoLoop(_Recorded):
    name, array = "demo", AMBIX

    def __init__(self) -> None:
        from seld.demo.scene import render_demo

        super().__init__(cycle(render_demo()[0].reshape(-1, FRAME_SAMPLES, CHANNELS)), SAMPLE_RATE, paced=True)


class Replay(_Recorded):
    def __init__(self, path: Path, setup: Setup, paced: bool) -> None:
        self._file = file = AudioFile(path)
        self.name, self.array = str(path), setup.fit_file(file)
        refuse_implausible_file(file, self.array)
        super().__init__(file.blocks(file.sample_rate // FRAMES_PER_SECOND), file.sample_rate, paced)

    def close(self) -> None:
        self._file.close()
