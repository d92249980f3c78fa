"""How closely two ways of running a network agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from seld.backends.base import BLOCK_FRAMES, Runner
from seld.conventions import CHANNELS, FRAME_SAMPLES, Floats, normalized
from seld.model.info import ModelInfo, Precision

# The most that `Agreement.scores` and `Agreement.degrees` may be.
TOLERANCES: dict[Precision, tuple[float, float]] = {"fp32": (0.001, 0.1), "fp16": (0.02, 1.0), "int8": (0.10, 3.0)}


@dataclass(frozen=True)
class Agreement:
    """Both figures weight a track by its score, so that they mean something even where nothing is detected."""

    scores: float  # summed differences, as a share of the summed scores
    degrees: float  # mean angle between directions

    def excess(self, precision: Precision) -> float:
        """The worse figure as a multiple of its tolerance."""
        ratios = np.divide((self.scores, self.degrees), TOLERANCES[precision])
        return float(np.nan_to_num(ratios, nan=np.inf).max())

    def within(self, precision: Precision) -> bool:
        return self.excess(precision) <= 1

    def __str__(self) -> str:
        return f"scores differ by {self.scores:.3%}, directions by {self.degrees:.3f} degrees"


def compare(reference: Sequence[Floats], other: Sequence[Floats]) -> Agreement:
    """Each argument is a model's outputs for the same frames."""
    if not all(np.isfinite(output).all() for output in (*reference, *other)):
        return Agreement(np.nan, np.nan)
    weights = np.maximum(reference[0], other[0]).max(-1)
    total = max(float(weights.sum()), 1e-12)
    chord = np.linalg.norm(normalized(reference[1]) - normalized(other[1]), axis=-1)
    angles = np.degrees(2 * np.arcsin(np.minimum(1, chord / 2)))
    differences = np.abs(reference[0] - other[0]).max(-1)
    return Agreement(float(differences.sum()) / total, float((angles * weights).sum()) / total)


def to_steps(audio: Floats, info: ModelInfo) -> Floats:
    """(sample, channel) as (frame, sample, channel), with silence up to a whole number of steps."""
    padding = -len(audio) % (info.step_frames * FRAME_SAMPLES)
    return np.pad(audio, ((0, padding), (0, 0))).reshape(-1, FRAME_SAMPLES, CHANNELS)


def run_steps(runner: Runner, info: ModelInfo, audio: Floats) -> list[Floats]:
    """A runner's outputs for a clip, from long and single-frame steps in turn. This releases the runner."""
    frames, steps = to_steps(audio, info), []
    sizes = cycle([info.window_frames] if info.window_frames else [BLOCK_FRAMES, *[1] * 15])
    while len(frames):
        block, frames = np.split(frames, [next(sizes)])
        steps.append([output.copy() for output in runner.step(block)])
    runner.release()
    return [np.concatenate(parts) for parts in zip(*steps, strict=True)]
