"""How far a run has come, kept across resumes."""

import math
import time
from dataclasses import dataclass, field

from seld_train.recipe import TrainingSettings


@dataclass
class History:
    seconds: float = 0.0  # in training steps
    waiting: float = 0.0  # of those, for data
    curve: list[tuple[int, float, float | None]] = field(default_factory=list)  # step, minutes and F by validation

    def done(self, step: int, settings: TrainingSettings) -> float:
        """The share of the budget that is spent."""
        return min(
            1.0, max(step / (settings.most_steps or math.inf), self.seconds / 60 / (settings.minutes or math.inf))
        )


class Stopwatch:
    def __init__(self) -> None:
        self._last = time.monotonic()

    def lap(self) -> float:
        before, self._last = self._last, time.monotonic()
        return self._last - before
