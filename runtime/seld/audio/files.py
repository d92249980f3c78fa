"""Finding audio files and reading them block by block."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from seld.audio.samples import check_rate, to_float32
from seld.conventions import Floats
from seld.errors import AudioError
from seld.files import find_files

STANDARD_INPUT = Path("-")
SUFFIXES = frozenset(
    {".aif", ".aiff", ".amb", ".au", ".bwf", ".caf", ".flac", ".mp3", ".ogg", ".opus", ".rf64", ".w64", ".wav"}
)
# libsndfile reads a cut file without complaint, and says so only in its log.
_SHORT_CHUNK = re.compile(r"^ *(?:data|SSND|riff|Riff size|Data Size) *: (\d+) \(should be (\d+)\)", re.MULTILINE)
_DATA_CHUNK = re.compile(r"^data : (\d+)", re.MULTILINE)
_CUT_OGG = "lacks an end-of-stream bit"
_PLACEHOLDER_SIZES = (range(0x7FFF_0000, 0x8000_1000), range(0xFFFF_0000, 0x1_0000_0000))  # written to pipes


def find_audio(folder: Path) -> list[Path]:
    return find_files(folder, SUFFIXES)


def _is_real_size(size: str) -> bool:
    return not any(int(size) in placeholders for placeholders in _PLACEHOLDER_SIZES)


class AudioFile:
    """An open file of any rate and bit depth. The path `-` is standard input."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path != STANDARD_INPUT:
            self._check_readable()
        try:
            source = sys.stdin.fileno() if path == STANDARD_INPUT else bytes(path)
            self._file = soundfile.SoundFile(source, closefd=False)
        except (soundfile.LibsndfileError, TypeError) as error:  # TypeError: a .raw file has no header
            reason = getattr(error, "error_string", "it has no header").rstrip(".")
            hint = "" if path.is_file() else "; a pipe must carry WAV, or PCM with --raw"
            raise AudioError(f"{path}: not an audio file, or a truncated one ({reason}){hint}") from None
        self.sample_rate: int = self._file.samplerate
        self.channels: int = self._file.channels
        self.samples: int = self._file.frames
        self.header: str = self._file.extra_info
        self.seekable: bool = self._file.seekable()
        try:
            self._check_header()
        except AudioError:
            self._file.close()
            raise

    def _check_header(self) -> None:
        sizes = _SHORT_CHUNK.findall(self.header)
        if _CUT_OGG in self.header or any(_is_real_size(due) and int(due) > int(held) for due, held in sizes):
            raise self._truncated()
        if not self.samples:
            raise AudioError(f"{self.path}: the file is empty: it has a header and no samples")
        try:
            check_rate(self.sample_rate)
        except AudioError as error:
            raise AudioError(f"{self.path}: {error}") from None

    def _check_readable(self) -> None:
        if self.path.is_dir():
            raise AudioError(f"{self.path}: no audio files in this folder")
        try:
            if self.path.stat().st_size == 0 and self.path.is_file():
                raise AudioError(f"{self.path}: the file is empty")
        except OSError as error:
            raise AudioError(f"{self.path}: {str(error.strerror).lower()}") from None

    def _truncated(self) -> AudioError:
        return AudioError(f"{self.path}: the audio is truncated or damaged")

    def seek(self, sample: int) -> None:
        try:
            self._file.seek(sample)
        except soundfile.LibsndfileError:
            raise self._truncated() from None

    def blocks(self, samples: int) -> Iterator[Floats]:
        """Float32 blocks shaped (sample, channel)."""
        done = 0
        stored = "int16" if self._file.subtype == "PCM_16" else "float32"  # numpy converts faster than libsndfile
        try:
            while len(block := self._file.read(samples, dtype=stored, always_2d=True)):
                if stored == "float32" and not np.isfinite(block).all():
                    raise AudioError(f"{self.path}: holds samples that are not finite numbers")
                done += len(block)
                yield to_float32(block)
        except soundfile.LibsndfileError:
            raise self._truncated() from None
        if not done:
            raise AudioError(f"{self.path}: the file is empty: it holds no samples")
        piped_size = None if self.seekable else _DATA_CHUNK.search(self.header)
        if piped_size and _is_real_size(piped_size[1]) and done < self.samples:
            raise self._truncated()

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> "AudioFile":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
