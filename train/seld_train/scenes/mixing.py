"""A labelled scene from the sounds on a stage."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from seld.conventions import CHANNELS, FRAME_SAMPLES, FRAMES_PER_SECOND, Floats, channel_matrix
from seld_train.data.example import NO_CLASS, Example
from seld_train.data.rotation import draw_rotation
from seld_train.scenes.library import Library
from seld_train.scenes.settings import SceneSettings
from seld_train.scenes.stage import Stage, Stem


class Part(NamedTuple):
    """A stretch of one of a stage's sounds, which starts over at its end. Times are in frames."""

    sound: Floats
    first: int  # in the sound
    start: int  # in the scene
    length: int
    matrix: Floats  # from the sound's channels to the scene's


class Scene:
    """The labels, and the parts whose sum is the audio."""

    def __init__(self, rng: Generator, frames: int, tracks: int, library: Library, stage: Stage) -> None:
        self._rng, self._frames, self._stage = rng, frames, stage
        self.parts: list[Part] = []
        self.classes = np.full((frames, tracks), NO_CLASS)
        self.directions = np.zeros((frames, tracks, 3), np.float32)
        self.kinds = np.zeros((frames, len(library.classes) + len(library.interference)), np.float32)
        # Real microphones' dipoles are a little too loud or soft, and leak into each other.
        errors = np.r_[0, rng.uniform(-1.5, 3.5) + rng.normal(0, 0.5, 3)]
        self._microphone = np.diag(10 ** (errors / 20)) + rng.normal(0, 0.025, (CHANNELS, CHANNELS))

    def _new_side(self, decibels: float) -> tuple[Floats, Floats]:
        """The matrix for a sound's channels, and the rotation that it makes."""
        receiver, gain = self._stage.receiver, 10 ** (decibels / 20)
        if receiver and not receiver.encoded:
            return np.eye(len(self._stage.noise)) * gain, np.eye(3)
        # An array's errors are already in its sound, and belong to its own horizon.
        rotation = draw_rotation(self._rng, level=receiver is not None)
        matrix = channel_matrix(rotation) if receiver else self._microphone @ channel_matrix(rotation)
        return matrix * gain, rotation

    def add(self, stem: Stem, start: int, decibels: float, track: int | None = None) -> None:
        """Play a stem from a new direction. `start` is a frame, and may lie before the scene."""
        first, last = max(start, 0), min(start + len(stem.active), self._frames)
        if first >= last:
            return
        matrix, rotation = self._new_side(decibels)
        self.parts.append(Part(stem.audio, first - start, first, last - first, matrix))
        active = first + np.flatnonzero(stem.active[first - start : last - start])
        self.kinds[active, stem.kind] = 1
        if track is not None:
            self.classes[active, track] = stem.kind
            self.directions[active, track] = stem.directions[active - start] @ rotation.T

    def add_noise(self, decibels: float) -> None:
        loop, (matrix, _) = self._stage.noise, self._new_side(decibels)
        self.parts.append(Part(loop, int(self._rng.integers(loop.shape[1] // FRAME_SAMPLES)), 0, self._frames, matrix))

    def mixed(self) -> Example:
        audio = np.zeros((len(self._stage.noise), self._frames * FRAME_SAMPLES), np.float32)
        for sound, first, start, length, matrix in self.parts:
            span = audio[:, start * FRAME_SAMPLES : (start + length) * FRAME_SAMPLES]
            for shift in range(-first * FRAME_SAMPLES, span.shape[1], sound.shape[1]):
                piece = sound[:, max(-shift, 0) : span.shape[1] - shift]
                span[:, max(shift, 0) : shift + sound.shape[1]] += matrix.astype(np.float32) @ piece
        return Example(audio.T, self.classes, self.directions, self.kinds)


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


def draw_scene(rng: Generator, stage: Stage, library: Library, settings: SceneSettings, frames: int) -> Scene:
    scene = Scene(rng, frames, settings.overlap, library, stage)
    level = rng.uniform(*settings.level_db)
    quiet = rng.random() < settings.quiet
    stems, tracks = (stage.interference, 1) if quiet else _cast(rng, stage.events, settings)
    cast = rng.permutation(len(stems))
    played = 0
    for track in range(tracks):
        start = int(rng.integers(-10, min(25, frames // 2)))
        while stems and start < frames:
            stem = stems[cast[played % len(cast)]]
            scene.add(stem, start, level + rng.uniform(-7, 7), None if quiet else track)
            start += _length(stem) + int(rng.integers(3, 25))
            played += 1
    if stage.interference:
        for _ in range(rng.poisson(settings.interference_per_minute * frames / FRAMES_PER_SECOND / 60)):
            stem = stage.interference[rng.integers(len(stage.interference))]
            start = int(rng.integers(frames)) - _length(stem) // 2
            scene.add(stem, start, level + rng.uniform(-13, 5))
    if rng.random() < 0.97:  # the rest have digital silence between their sounds
        scene.add_noise(level - rng.uniform(*settings.snr_db))
    return scene
