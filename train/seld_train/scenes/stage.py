"""One room with sounds already played in it: the costly part of a scene."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from seld.conventions import CHANNELS, DIFFUSE_GAINS, FRAME_SAMPLES, SAMPLE_RATE, Floats, normalized, plane_wave_gains
from seld.scoring.activity import active_frames
from seld_train.scenes.library import Library
from seld_train.scenes.measured import MeasuredRoom
from seld_train.scenes.receivers import Receiver
from seld_train.scenes.rooms import Room
from seld_train.scenes.settings import SceneSettings
from seld_train.scenes.variations import colouring, excerpt, reshaped

_EVENT_SECONDS = (0.8, 5.0)
_NOISE_SAMPLES = 54 * FRAME_SAMPLES


@dataclass(frozen=True)
class Stem:
    """A sound as the microphone hears it, with unit power in W over its active frames."""

    kind: int  # a class, or past the classes a kind of interference
    audio: Floats  # (channel, whole frames of samples)
    directions: Floats  # (frame, 3)
    active: NDArray[np.bool_]


@dataclass(frozen=True)
class Stage:
    events: list[Stem]
    interference: list[Stem]
    noise: Floats  # (channel, whole frames of samples): loops without a seam, unit power in W
    receiver: Receiver | None  # the array that all of it was heard through

    @property
    def sounds(self) -> list[Floats]:
        return [*(stem.audio for stem in self.events + self.interference), self.noise]

    @classmethod
    def draw(cls, rng: Generator, library: Library, settings: SceneSettings, events: int, raw: bool = False) -> "Stage":
        measured = library.rooms and rng.random() < settings.measured
        room = library.rooms[rng.integers(len(library.rooms))] if measured else Room.draw(rng)
        receiver = None
        if library.arrays and rng.random() < settings.through_arrays:
            receiver = Receiver(rng, library.arrays[rng.integers(len(library.arrays))], encoded=not raw)
        weights = np.array([settings.weights.get(library.classes[index], 1.0) for index in library.available])
        kinds = rng.choice(library.available, events, p=weights / weights.sum() if settings.weights else None)
        for index in np.flatnonzero(rng.random(events - 1) < settings.same_class):
            kinds[index + 1] = kinds[index]
        if library.interference:
            others = rng.integers(len(library.interference), size=events // 2 + 1)
            kinds = np.r_[kinds, others + len(library.classes)]
        moving = 0 if raw else settings.moving  # only a sound field can be turned
        stems = [_play(rng, room, receiver, int(kind), _dry(rng, library, settings, kind), moving) for kind in kinds]
        noise = _noise(rng, library, settings)
        return cls(stems[:events], stems[events:], receiver.hear_field(noise) if receiver else noise, receiver)


def _dry(rng: Generator, library: Library, settings: SceneSettings, kind: int) -> Floats:
    seconds = rng.uniform(*_EVENT_SECONDS)
    formula, share = library.formulas.get(kind, (None, 0))
    if rng.random() < share and formula:
        return formula(rng, seconds).astype(np.float32)
    clips = (library.events + library.interference)[kind]
    return reshaped(rng, excerpt(rng, clips[rng.integers(len(clips))], seconds, settings.speed))


def _play(
    rng: Generator, room: Room | MeasuredRoom, receiver: Receiver | None, kind: int, dry: Floats, moving: float
) -> Stem:
    dry = np.pad(dry, (int(rng.integers(FRAME_SAMPLES)), 0))
    response, direction = room.place(rng)
    if receiver:
        response = receiver.hear_response(response, direction)
        direction = normalized(direction * [1, 1, not receiver.array.flat])
    frames = (len(dry) + response.shape[1]) // FRAME_SAMPLES + 1
    size = fft.next_fast_len(frames * FRAME_SAMPLES, real=True)
    spectrum = fft.rfft(dry, size) * colouring(rng, size, 3.0)
    audio = fft.irfft(spectrum * fft.rfft(response, size), size)[:, : frames * FRAME_SAMPLES]
    active = active_frames(dry)
    active = np.pad(active, (0, frames - len(active)))
    audio /= np.sqrt(np.square(audio[0]).sum() / (max(1, active.sum()) * FRAME_SAMPLES)) + 1e-12
    directions = np.tile(direction, (frames, 1))
    if rng.random() < moving:
        audio, directions = _circle(audio, directions, np.radians(rng.uniform(8, 45) * rng.choice([-1, 1])))
    return Stem(kind, audio, directions, active)


def _circle(audio: Floats, directions: Floats, radians_per_second: float) -> tuple[Floats, Floats]:
    """Turn the sound field about the vertical, so that the source and its reflections travel together."""
    angle = np.arange(audio.shape[1], dtype=np.float32) * np.float32(radians_per_second / SAMPLE_RATE)
    cos, sin = np.cos(angle), np.sin(angle)
    w, y, z, x = audio
    ground = (directions[:, 0] + 1j * directions[:, 1]) * np.exp(1j * angle[FRAME_SAMPLES // 2 :: FRAME_SAMPLES])
    turned = np.stack([w, sin * x + cos * y, z, cos * x - sin * y])
    return turned, np.stack([ground.real, ground.imag, directions[:, 2]], 1)


def _noise(rng: Generator, library: Library, settings: SceneSettings) -> Floats:
    """A diffuse field, of recorded background or coloured noise, often with one side louder."""
    white = rng.standard_normal(_NOISE_SAMPLES, dtype=np.float32)
    hz = fft.rfftfreq(_NOISE_SAMPLES, 1 / SAMPLE_RATE).astype(np.float32)
    spectrum = fft.rfft(white) * (hz + 40) ** -rng.uniform(0, 1.1)
    if library.background and rng.random() < 0.7:
        clip = excerpt(rng, library.background[rng.integers(len(library.background))], 5.0, settings.speed)
        recorded = fft.rfft(np.resize(clip, _NOISE_SAMPLES))
        spectrum = recorded + spectrum * np.float32(np.abs(recorded).std() / np.abs(spectrum).std() * 0.1)
    loop = fft.irfft(spectrum * colouring(rng, _NOISE_SAMPLES, 3.0))
    copies = np.stack([np.roll(loop, shift) for shift in rng.integers(_NOISE_SAMPLES, size=CHANNELS + 1)])
    source = plane_wave_gains(normalized(rng.standard_normal(3))) * rng.choice([0, rng.uniform(0, 1.5)])
    noise: Floats = np.float32(np.c_[np.diag(DIFFUSE_GAINS), source]) @ copies
    noise /= noise[0].std() + 1e-12
    if rng.random() < 0.2:  # air conditioning and handling: strong, and below hearing
        rumble = fft.irfft(fft.rfft(white) * ((hz > 2) & (hz < rng.uniform(10, 35))))
        noise += np.float32(rng.normal(0, 10 ** rng.uniform(0, 1.7), (CHANNELS, 1))) * (rumble / rumble.std())
    return noise
