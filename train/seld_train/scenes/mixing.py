"""A labelled scene from the sounds on a stage."""

import numpy as np
from numpy.random import Generator

from seld.conventions import CHANNELS, FRAME_SAMPLES, FRAMES_PER_SECOND, Floats, channel_matrix
from seld_train.data.example import NO_CLASS, Example
from seld_train.data.rotation import draw_rotation
from seld_train.scenes.library import Library
from seld_train.scenes.settings import SceneSettings
from seld_train.scenes.stage import Stage, Stem


class _Mix:
    def __init__(self, rng: Generator, frames: int, tracks: int, library: Library, stage: Stage) -> None:
        self.rng, self.frames, self.receiver = rng, frames, stage.receiver
        self.audio = np.zeros((len(stage.noise), frames * FRAME_SAMPLES), np.float32)
        self.classes = np.full((frames, tracks), NO_CLASS)
        self.directions = np.zeros((frames, tracks, 3), np.float32)
        self.kinds = np.zeros((frames, len(library.classes) + len(library.interference)), np.float32)
        # Real microphones' dipoles are a little too loud or soft, and leak into each other.
        errors = np.r_[0, rng.uniform(-1.5, 3.5) + rng.normal(0, 0.5, 3)]
        self.microphone = np.diag(10 ** (errors / 20)) + rng.normal(0, 0.025, (CHANNELS, CHANNELS))

    def _heard(self, audio: Floats, decibels: float) -> tuple[Floats, Floats]:
        """The audio from a new side, and the rotation that took it there."""
        if self.receiver and not self.receiver.encoded:
            return audio * np.float32(10 ** (decibels / 20)), np.eye(3)
        # An array's errors are already in its sound, and belong to its own horizon.
        rotation = draw_rotation(self.rng, level=self.receiver is not None)
        matrix = channel_matrix(rotation) if self.receiver else self.microphone @ channel_matrix(rotation)
        return (matrix * 10 ** (decibels / 20)).astype(np.float32) @ audio, rotation

    def add(self, stem: Stem, start: int, decibels: float, track: int | None = None) -> None:
        """Play a stem from a new direction. `start` is a frame, and may lie before the scene."""
        first, last = max(start, 0), min(start + len(stem.active), self.frames)
        if first >= last:
            return
        audio = stem.audio[:, (first - start) * FRAME_SAMPLES : (last - start) * FRAME_SAMPLES]
        heard, rotation = self._heard(audio, decibels)
        self.audio[:, first * FRAME_SAMPLES : last * FRAME_SAMPLES] += heard
        active = first + np.flatnonzero(stem.active[first - start : last - start])
        self.kinds[active, stem.kind] = 1
        if track is not None:
            self.classes[active, track] = stem.kind
            self.directions[active, track] = stem.directions[active - start] @ rotation.T

    def add_noise(self, loop: Floats, decibels: float) -> None:
        turned, _ = self._heard(loop, decibels)
        for start in range(-int(self.rng.integers(loop.shape[1])), self.audio.shape[1], loop.shape[1]):
            span = self.audio[:, max(start, 0) : start + loop.shape[1]]
            span += turned[:, max(-start, 0) :][:, : span.shape[1]]


def _length(stem: Stem) -> int:
    return len(stem.active) - int(stem.active[::-1].argmax())


def _cast(rng: Generator, stems: list[Stem], settings: SceneSettings) -> tuple[list[Stem], int]:
    """The stems that a scene plays, and how many at once."""
    kinds = [stem.kind for stem in stems]
    repeated = [kind for kind in kinds if kinds.count(kind) > 1]
    if repeated and settings.one_class and rng.random() < settings.one_class:
        kind = rng.choice(repeated)
        return [stem for stem in stems if stem.kind == kind], min(2, settings.overlap)
    return stems, int(rng.integers(settings.overlap)) + 1


def mix_scene(rng: Generator, stage: Stage, library: Library, settings: SceneSettings, frames: int) -> Example:
    mix = _Mix(rng, frames, settings.overlap, library, stage)
    level = rng.uniform(*settings.level_db)
    quiet = rng.random() < settings.quiet
    stems, tracks = (stage.interference, 1) if quiet else _cast(rng, stage.events, settings)
    cast = rng.permutation(len(stems))
    played = 0
    for track in range(tracks):
        start = int(rng.integers(-10, min(25, frames // 2)))
        while stems and start < frames:
            stem = stems[cast[played % len(cast)]]
            mix.add(stem, start, level + rng.uniform(-7, 7), None if quiet else track)
            start += _length(stem) + int(rng.integers(3, 25))
            played += 1
    if stage.interference:
        for _ in range(rng.poisson(settings.interference_per_minute * frames / FRAMES_PER_SECOND / 60)):
            stem = stage.interference[rng.integers(len(stage.interference))]
            start = int(rng.integers(frames)) - _length(stem) // 2
            mix.add(stem, start, level + rng.uniform(-13, 5))
    if rng.random() < 0.97:  # the rest have digital silence between their sounds
        mix.add_noise(stage.noise, level - rng.uniform(*settings.snr_db))
    return Example(mix.audio.T, mix.classes, mix.directions, mix.kinds)
