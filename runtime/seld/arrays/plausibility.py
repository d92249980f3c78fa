"""Noticing audio that no sound field could have put into Ambisonic channels."""

from collections.abc import Iterable, Iterator

import numpy as np

from seld.arrays.catalogue import Array
from seld.arrays.encoder import TO_AMBIX
from seld.audio.files import AudioFile
from seld.conventions import CHANNELS, FRAMES_PER_SECOND, Floats
from seld.errors import AudioError

_BAND_HZ = (200, 4_000)
_SLICE_SECONDS = 0.02  # of each block that is heard
_BLOCKS_PER_VERDICT = 50
_JUDGED_BLOCKS = 200
_CUTS, _CUT_SECONDS = 10, 2
_MEMORY = 0.995  # for each block: about 20 s of live audio
# In AmbiX the dipoles' summed power equals W's, whatever the directions. Real gain errors give 0.9 to 2.2.
_USUAL_RATIO = (0.5, 2.4)
_ONE_SIDED_RATIO = 30
_ALIKE = 0.4  # the least correlation between the capsules of a small array


class Plausibility:
    """Judges by the channels' covariance, in which loud moments have only a little more say than quiet ones."""

    def __init__(self, array: Array, sample_rate: float) -> None:
        self._array = array
        size = round(_SLICE_SECONDS * sample_rate)
        self._window = np.hanning(size)
        self._band = slice(*(round(hz * _SLICE_SECONDS) for hz in _BAND_HZ))
        self._covariance = np.zeros((CHANNELS, CHANNELS))
        self._blocks = 0  # that held sound

    def hear(self, block: Floats) -> None:
        size = len(self._window)
        if self._array.positions or len(block) < size:
            return
        with np.errstate(all="ignore"):
            spectra = np.fft.rfft(block[:size].T.take(self._array.used, 0) * self._window)[:, self._band]
            covariance = (spectra @ spectra.conj().T).real
            power = covariance.trace()
        if 0 < power < size**2:  # false for NaN, and far past full scale
            self._covariance = _MEMORY * self._covariance + covariance / power**0.5
            self._blocks += 1

    @property
    def due(self) -> bool:
        """Whether a stream has brought enough new sound for another verdict."""
        return self._blocks > 0 and self._blocks % _BLOCKS_PER_VERDICT == 0

    def problem(self) -> str | None:
        if not self._blocks:
            return None
        if np.ptp(self._covariance) < 1e-3 * self._covariance.max():
            return "its channels are identical, so it is mono and holds no directions"
        matrix = TO_AMBIX.get(self._array.kind, np.eye(CHANNELS))
        covariance = matrix @ self._covariance @ matrix.T
        powers = covariance.diagonal()
        omni, dipoles = powers[0], powers[1:].sum()
        if dipoles * _ONE_SIDED_RATIO < omni:
            return "only its first channel holds sound, so it holds no directions"
        if omni * _ONE_SIDED_RATIO < dipoles:
            return "its first channel, W, is nearly silent; check the cables, the channel order and --array"
        alike = (covariance > _ALIKE * np.sqrt(np.outer(powers, powers))).all()
        if alike and not _USUAL_RATIO[0] * omni < dipoles < _USUAL_RATIO[1] * omni:
            return "its channels look like raw capsules, not Ambisonics; name the microphone with --array"
        return None


def refuse_implausible(pieces: Iterable[Floats], array: Array, sample_rate: float, name: object) -> None:
    judge, step = Plausibility(array, sample_rate), int(sample_rate) // FRAMES_PER_SECOND
    for piece in pieces:
        for start in range(0, len(piece), step * (1 + len(piece) // (step * _JUDGED_BLOCKS))):
            judge.hear(piece[start:])
    if problem := judge.problem():
        raise AudioError(f"{name}: {problem}")


def refuse_implausible_file(file: AudioFile, array: Array) -> None:
    """Judge a file by cuts spread over it, before any result is written."""
    if array.positions or not file.seekable:
        return
    size = _CUT_SECONDS * file.sample_rate

    def cuts() -> Iterator[Floats]:
        for start in range(0, file.samples, max(2 * size, file.samples // _CUTS)):
            file.seek(start)
            yield next(file.blocks(size))

    refuse_implausible(cuts(), array, file.sample_rate, file.path)
    file.seek(0)


def judged(blocks: Iterable[Floats], array: Array, sample_rate: float, name: object) -> Iterator[Floats]:
    """A pipe's blocks of 100 ms. It cannot be read ahead, so it is refused as soon as there is a verdict."""
    judge = Plausibility(array, sample_rate)
    for block in blocks:
        judge.hear(block)
        if judge.due and (problem := judge.problem()):
            raise AudioError(f"{name}: {problem}")
        yield block
