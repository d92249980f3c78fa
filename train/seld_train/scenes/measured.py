"""Measured rooms: Ambisonic impulse responses from audio files or SOFA files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import soxr
from numpy.random import Generator

from seld.arrays.fitting import Setup
from seld.audio.files import AudioFile, find_audio
from seld.conventions import AXIS_CHANNELS, CHANNELS, SAMPLE_RATE, Floats
from seld.errors import AudioError, SettingsError
from seld.files import find_files
from seld_train.data.splitting import Split, select
from seld_train.scenes.rooms import RESPONSE_SAMPLES

_LONGEST_SECONDS = 4
_DIRECT_SAMPLES = 24  # on each side of the first arrival
_N3D_ABOVE = 1.35  # a plane wave's dipoles have W's gain in SN3D, and 1.73 times it in N3D


@contextmanager
def _sofa(path: Path) -> Iterator[tuple[h5py.Dataset, float]]:
    """The (measurement, receiver, sample) responses and their rate."""
    try:
        with h5py.File(path, "r") as file:
            responses, rate = file["Data.IR"], float(np.ravel(file["Data.SamplingRate"])[0])
            if responses.ndim != 3 or responses.shape[1] not in (4, 9, 16, 25, 36, 49, 64) or not len(responses):
                raise AudioError(f"{path}: its responses are shaped {responses.shape}, which is not Ambisonics")
            yield responses, rate
    except (OSError, KeyError) as error:
        raise AudioError(f"{path}: not a SOFA file of impulse responses ({error})") from None


def _read(path: Path, measurement: int | None) -> Floats:
    if measurement is None:
        with AudioFile(path) as file:
            Setup().fit_file(file)
            samples, rate = (
                next(file.blocks(_LONGEST_SECONDS * file.sample_rate))[:, :CHANNELS],
                float(file.sample_rate),
            )
    else:
        with _sofa(path) as (responses, rate):
            samples = responses[measurement, :CHANNELS, : int(_LONGEST_SECONDS * rate)].T
    response: Floats = soxr.resample(np.ascontiguousarray(samples, np.float32), rate, SAMPLE_RATE).T
    return response


@dataclass(frozen=True)
class MeasuredRoom:
    positions: tuple[tuple[Path, int | None], ...]  # a file, and in SOFA a measurement

    def place(self, rng: Generator) -> tuple[Floats, Floats]:
        """A response from its first arrival on. That arrival gives the direction, whatever the file says."""
        path, measurement = self.positions[rng.integers(len(self.positions))]
        response = _read(path, measurement)
        arrival = int(np.argmax(np.abs(response[0]) >= 0.5 * np.abs(response[0]).max()))
        response = response[:, max(0, arrival - _DIRECT_SAMPLES) :][:, :RESPONSE_SAMPLES]
        direct = response[:, : 2 * _DIRECT_SAMPLES]
        gains = direct[AXIS_CHANNELS] @ direct[0] / (direct[0] @ direct[0] + 1e-30)
        length = float(np.linalg.norm(gains))
        if not length > 0.2:
            raise AudioError(f"{path}: its direct sound has no direction; responses must be Ambisonics (W, Y, Z, X)")
        if length > _N3D_ABOVE:
            response[1:] *= 3**-0.5
        return response, gains / length


def find_rooms(folder: str | None, held_out: float, split: Split) -> list[MeasuredRoom]:
    """Each SOFA file is a room, and so is each folder of audio files."""
    if folder is None:
        return []
    root = Path(folder).resolve()
    rooms: dict[Path, list[tuple[Path, int | None]]] = {}
    for path in find_audio(root):
        rooms.setdefault(path.parent, []).append((path, None))
    for path in find_files(root, {".sofa"}):
        with _sofa(path) as (responses, _):
            rooms[path] = [(path, measurement) for measurement in range(len(responses))]
    if not rooms:
        raise SettingsError(f"{folder}: no impulse responses (audio or SOFA files) in this folder")
    return [MeasuredRoom(tuple(rooms[room])) for room in select({room: room.name for room in rooms}, held_out, split)]
