"""Audio in pieces of any length to frames."""

import weakref
from collections import deque

import numpy as np
import soxr
from msgspec.structs import replace
from numpy.typing import ArrayLike

from seld.arrays.catalogue import Array
from seld.arrays.encoder import Encoder
from seld.audio.samples import check_rate, describe_channels, to_float32
from seld.backends.base import Runner
from seld.conventions import FRAME_SAMPLES, SAMPLE_RATE, Floats
from seld.errors import AudioError
from seld.model.info import ModelInfo
from seld.tracking.results import Frame
from seld.tracking.tracker import Tracker

_LOUDEST = 1e5  # far past full scale, and far from overflowing a float32 spectrum
_MOST_ENERGY = _LOUDEST**2
_RESAMPLED_AT_ONCE = 1 << 16


class Stream:
    """One source of audio. How it is split into pushes does not change the result.

    A frame is returned once the model's look-ahead past it has arrived. Use a stream from one thread at a time.
    """

    def __init__(
        self, runner: Runner, info: ModelInfo, look_ahead_frames: int, sample_rate: float, array: Array
    ) -> None:
        self._release = weakref.finalize(self, runner.release)
        check_rate(sample_rate)
        self._runner = runner
        self._tracker = Tracker(info.classes, info.decoding, array.flat)
        self._encoder, self._width = Encoder(array), array.width
        self._selection = list(array.used) if array.selects else None
        self._scores: Floats = np.zeros((1, 1, len(info.classes)))
        self._resampler = (
            None if sample_rate == SAMPLE_RATE else soxr.ResampleStream(sample_rate, SAMPLE_RATE, len(array.used))
        )
        self._look_ahead = self._to_skip = look_ahead_frames
        self._partial = np.zeros((FRAME_SAMPLES, len(array.used)), np.float32)
        self._held = 0
        self._audible: deque[bool] = deque()  # for each frame that the network has heard but not yet answered
        self._flushed = False

    @property
    def scores(self) -> list[float]:
        """Each class's best score in the latest frame, whatever the thresholds."""
        best: list[float] = self._scores[-1].max(0).tolist()
        return best

    def push(self, samples: ArrayLike) -> list[Frame]:
        """Take (samples, channels) and return the frames that they complete. NaN counts as silence."""
        if self._flushed:
            raise AudioError("this stream has been flushed; start another with detector.stream()")
        audio = to_float32(samples)
        if audio.shape[1] != self._width:
            if not audio.size:
                return []
            raise AudioError(
                f"the audio is {describe_channels(audio.shape[1])}, but this stream takes {self._width} channels"
            )
        if self._selection:
            audio = audio.take(self._selection, 1)
        if not np.vdot(audio, audio) < _MOST_ENERGY:
            audio = np.nan_to_num(audio, posinf=0, neginf=0).clip(-_LOUDEST, _LOUDEST)
        if self._resampler is None:
            return self._advance(audio)
        frames = []
        for start in range(0, len(audio), _RESAMPLED_AT_ONCE):
            frames += self._advance(self._resampler.resample_chunk(audio[start : start + _RESAMPLED_AT_ONCE]))
        return frames

    def flush(self) -> list[Frame]:
        """End the stream: the remaining frames, with every open event ended in the last.

        If no frame remains, one without detections carries those events.
        """
        if self._flushed:
            return []
        self._flushed = True
        frames = []
        if self._resampler is not None:
            frames += self._advance(self._resampler.resample_chunk(self._partial[:0], last=True))
        padding = -self._held % FRAME_SAMPLES + self._look_ahead * FRAME_SAMPLES
        frames += self._advance(np.zeros((padding, self._partial.shape[1]), np.float32))
        self._scores = self._scores.copy()  # the runner's buffers are about to serve another stream
        self._release()
        if ended := self._tracker.finish():
            last = frames.pop() if frames else Frame(self._tracker.index)
            frames.append(replace(last, ended=last.ended + ended))
        return frames

    def _advance(self, audio: Floats) -> list[Frame]:
        if len(audio) == FRAME_SAMPLES and not self._held:  # the usual live push
            return self._step(audio[None])
        frames = []
        if self._held:
            fill = audio[: FRAME_SAMPLES - self._held]
            self._partial[self._held : self._held + len(fill)] = fill
            self._held += len(fill)
            if self._held < FRAME_SAMPLES:
                return []
            frames = self._step(self._partial[None])
            audio = audio[len(fill) :]
        count, self._held = divmod(len(audio), FRAME_SAMPLES)
        whole = audio[: count * FRAME_SAMPLES].reshape(count, *self._partial.shape)
        block = self._runner.block_frames
        for start in range(0, count, block):
            frames += self._step(whole[start : start + block])
        if self._held:
            self._partial[: self._held] = audio[-self._held :]
        return frames

    def _step(self, audio: Floats) -> list[Frame]:
        outputs = self._runner.step(self._encoder.encode(audio))
        self._scores = outputs[0]
        # Digital silence has no direction, whatever a model makes of it. One sample nearly always settles it.
        self._audible.extend([audio.item(at, -1, 0) != 0 or bool(audio[at].any()) for at in range(len(audio))])
        if self._to_skip:
            skipped = min(self._to_skip, len(audio))
            self._to_skip -= skipped
            outputs = [output[skipped:] for output in outputs]
        return self._tracker.update(outputs, [self._audible.popleft() for _ in range(len(outputs[0]))])
