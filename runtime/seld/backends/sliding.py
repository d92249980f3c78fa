"""A windowed network behind the streaming interface."""

from collections.abc import Sequence

import numpy as np

from seld.backends.base import BLOCK_FRAMES, Runner
from seld.conventions import CHANNELS, FRAME_SAMPLES, Floats
from seld.model.info import ModelInfo


class SlidingWindow:
    """Every `hop` frames, runs the latest window and keeps its last `hop` answers.

    Answers leave at a steady pace, so the look-ahead is `hop` - 1 frames. Before the first window is full,
    its start is silence.
    """

    block_frames = BLOCK_FRAMES

    def __init__(self, runner: Runner, info: ModelInfo, hop: int) -> None:
        self._runner, self._hop = runner, hop
        self._window = np.zeros((info.step_frames, FRAME_SAMPLES, CHANNELS), np.float32)
        self._missing = hop  # frames until the next run
        self._answers: list[Floats] = [np.zeros((hop - 1, *shape), np.float32) for shape in info.outputs.values()]

    def step(self, audio: Floats) -> Sequence[Floats]:
        count = len(audio)
        while len(audio):
            fill, audio = audio[: self._missing], audio[self._missing :]
            self._window[-self._missing :][: len(fill)] = fill
            self._missing -= len(fill)
            if not self._missing:
                outputs = zip(self._answers, self._runner.step(self._window), strict=True)
                self._answers = [np.concatenate([waiting, output[-self._hop :]]) for waiting, output in outputs]
                self._window[: -self._hop] = self._window[self._hop :]
                self._missing = self._hop
        due = [answers[:count] for answers in self._answers]
        self._answers = [answers[count:] for answers in self._answers]
        return due

    def release(self) -> None:
        self._runner.release()
