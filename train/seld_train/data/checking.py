"""Finding what is wrong with a data set before training does."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import permutations, product

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from seld.arrays.fitting import Setup
from seld.audio.cuts import frame_count, read_cut
from seld.conventions import (
    AXIS_CHANNELS,
    CHANNELS,
    FRAME_SAMPLES,
    FRAMES_PER_SECOND,
    Floats,
    angle_between,
    normalized,
)
from seld.errors import SeldError
from seld.scoring.labels import Labels
from seld_train.data.datasets import Dataset, Recording

_BAND_HZ = (200, 4_000)
_BLOCK_FRAMES = 100
_FEWEST_FRAMES = 10  # with one source, to judge a file by
_MOST_DEGREES = 30.0
_BEST_SHARE = 0.1
_LEAST_COHERENCE = 0.4
_LEAST_RISE = 2  # in amplitude, over the frame before
_LONGEST_OVERHANG_FRAMES = 5


@dataclass
class Findings:
    files: int = 0
    frames: int = 0
    class_frames: Counter[int] = field(default_factory=Counter)
    overlap_frames: Counter[int] = field(default_factory=Counter)  # by the number of sources at once
    problems: list[str] = field(default_factory=list)
    agreement: Floats = field(default_factory=lambda: np.zeros((3, 3)))  # summed (label axis, heard axis) products

    @property
    def channel_order(self) -> str | None:
        """The order of the files' channels, if by their labels it is plainly not W, Y, Z, X."""
        orders = [
            np.eye(3)[list(axes)] * signs for axes in permutations(range(3)) for signs in product((1, -1), repeat=3)
        ]
        best = max(orders, key=lambda order: (order * self.agreement).sum())
        fit = (best * self.agreement).sum()
        if fit < _FEWEST_FRAMES or np.trace(self.agreement) > 0.7 * fit:
            return None
        names = ["W"] * CHANNELS
        for axis, heard in zip(*np.nonzero(best), strict=True):
            names[AXIS_CHANNELS[heard]] = "-" * int(best[axis, heard] < 0) + "XYZ"[axis]
        return ", ".join(names)


def _heard_directions(recording: Recording, setup: Setup) -> Floats:
    """(2, frame, axis): the intensity vector of all bins, and of those that have just risen.

    Its length is 1 for a plane wave, and near 0 for a diffuse field.
    """
    blocks, total = [], frame_count(recording.audio, setup)
    band = slice(*(hz // FRAMES_PER_SECOND for hz in _BAND_HZ))
    level = np.zeros((1, band.stop - band.start, 1), np.float32)
    for first in range(0, total, _BLOCK_FRAMES):
        frames = read_cut(recording.audio, first, min(_BLOCK_FRAMES, total - first), setup).reshape(
            -1, FRAME_SAMPLES, CHANNELS
        )
        spectrum = fft.rfft(frames * np.hanning(FRAME_SAMPLES).astype(np.float32)[:, None], axis=1)[:, band]
        energy = np.square(np.abs(spectrum)).sum(2, keepdims=True) + 1e-24
        intensity = (spectrum[..., AXIS_CHANNELS] * spectrum[..., :1].conj()).real
        level = np.concatenate([level[-1:], np.sqrt(energy)])  # the root, so that a few loud bins do not decide
        weights = np.stack([level[1:], level[1:] - _LEAST_RISE * level[:-1]]).clip(0)
        blocks.append(2 * (intensity / energy * weights).sum(2) / (weights.sum(2) + 1e-12))
    return np.concatenate(blocks, 1)


def _clear_pairs(labels: Labels, alone: NDArray[np.bool_], heard: Floats) -> tuple[Floats, Floats]:
    """The labelled and the heard directions, where one source is heard and not the room."""
    clear = alone & (np.linalg.norm(heard[labels.frames], axis=1) > _LEAST_COHERENCE)
    return labels.directions[clear], normalized(heard[labels.frames[clear]])


def _least_degrees(said: Floats, vectors: Floats) -> float:
    """Interference and echoes spoil many frames of a good file, but not its best ones."""
    return float(np.quantile(angle_between(said, vectors), _BEST_SHARE)) if len(said) else 180.0


def _check_recording(recording: Recording, labels: Labels, setup: Setup, findings: Findings) -> None:
    heard, onsets = _heard_directions(recording, setup)
    findings.frames += len(heard)
    if labels.frames.max(initial=0) >= len(heard) + _LONGEST_OVERHANG_FRAMES:
        ends = labels.frames.max() / FRAMES_PER_SECOND, len(heard) / FRAMES_PER_SECOND
        findings.problems.append(f"{recording.labels}: goes on to {ends[0]} s, but its audio ends at {ends[1]} s")
    labels = labels.before(len(heard))
    at_once = np.bincount(labels.frames, minlength=len(heard))
    findings.class_frames.update(labels.classes.tolist())
    findings.overlap_frames.update(at_once.tolist())
    alone = at_once[labels.frames] == 1
    whole, rising = _clear_pairs(labels, alone, heard), _clear_pairs(labels, alone, onsets)
    if len(whole[0]) < _FEWEST_FRAMES:
        return
    # In a room a steady tone's intensity may point anywhere, and only its onset tells.
    said, vectors = rising if _least_degrees(*rising) <= _MOST_DEGREES < _least_degrees(*whole) else whole
    findings.agreement += said.T @ vectors
    if (degrees := _least_degrees(said, vectors)) > _MOST_DEGREES:
        findings.problems.append(
            f"{recording.audio}: its labels are {degrees:.0f} degrees or more from its sound's direction"
        )


def check_dataset(dataset: Dataset, on_file: Callable[[int, str], None]) -> Findings:
    findings = Findings()
    for recording in dataset.recordings:
        on_file(findings.files, recording.audio.name)
        findings.files += 1
        try:
            _check_recording(
                recording, dataset.read_labels(recording, len(dataset.classes or ()) or None), dataset.setup, findings
            )
        except SeldError as error:
            findings.problems.append(str(error))
    findings.problems += [f"{path}: has no audio file of the same name" for path in dataset.unused_labels]
    if order := findings.channel_order:
        findings.problems.append(f"the labels fit channels in the order {order}, not AmbiX's W, Y, Z, X")
    return findings
