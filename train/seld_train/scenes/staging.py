"""People's own recordings, in any format and of any length, as short mono clips for scenes."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import av
import numpy as np
import soundfile

from seld.audio.files import SUFFIXES
from seld.conventions import FRAME_SAMPLES, SAMPLE_RATE, Floats
from seld.errors import AudioError, SettingsError
from seld.files import find_files
from seld.scoring.activity import frame_energies

_SUFFIXES = SUFFIXES | {".3gp", ".aac", ".amr", ".m4a", ".mka", ".mkv", ".mov", ".mp4", ".oga", ".webm", ".wma"}
_PIECE_SAMPLES = 10 * SAMPLE_RATE
_MOST_PIECES = 60  # of one file: its first 10 minutes
_ABOVE_HUM, _CLEAR_OF_HUM = 2, 30  # ratios of energy


def find_recordings(path: Path) -> list[Path]:
    found = find_files(path, _SUFFIXES) if path.is_dir() else [path]
    if not found:
        raise SettingsError(f"{path}: no audio files in this folder")
    return found


def _decode(path: Path) -> Iterator[Floats]:
    """The loudest channel of each piece. FFmpeg reads what phones record, which libsndfile does not."""
    with av.open(f"file:{path.resolve()}") as container:
        if not container.streams.audio:
            raise AudioError(f"{path}: holds no audio")
        resampler, waiting = av.AudioResampler("flt", rate=SAMPLE_RATE), av.AudioFifo()

        def loudest(piece: av.AudioFrame) -> Floats:
            channels = piece.to_ndarray().reshape(piece.samples, -1).astype(np.float32)
            mono: Floats = channels[:, np.abs(channels).sum(0).argmax()].copy()
            return mono

        for packet in container.decode(audio=0):
            for frame in resampler.resample(packet):
                frame.pts = None
                waiting.write(frame)
            yield from map(loudest, waiting.read_many(_PIECE_SAMPLES))
        if rest := waiting.read():
            yield loudest(rest)


def _without_hum(sound: Floats) -> Floats:
    """Silence the room's own noise around a sound that stands clear of it, so that it gets no label."""
    energy = frame_energies(sound)
    hum = np.quantile(energy, 0.1)
    if energy.max() < _CLEAR_OF_HUM * hum:
        return sound
    kept = energy > _ABOVE_HUM * hum
    edges = np.r_[kept, False] | np.r_[False, kept]  # fades lie in the frames on either side
    gains = np.interp(np.arange(len(sound)), np.arange(len(edges)) * FRAME_SAMPLES, edges)
    gated: Floats = sound * gains.astype(np.float32)
    return gated


def read_pieces(path: Path, steady: bool) -> list[Floats]:
    """Up to 10 s each. Unless the sound is `steady`, the pauses are silenced and pieces of them alone are dropped."""
    try:
        pieces = list(islice(_decode(path), _MOST_PIECES))
    except (av.FFmpegError, ValueError):
        raise AudioError(f"{path}: not an audio file, or a damaged one") from None
    if not all(np.isfinite(piece).all() for piece in pieces):
        raise AudioError(f"{path}: holds samples that are not finite numbers")
    peak = max((np.abs(piece).max() for piece in pieces), default=0)
    if not peak:
        raise AudioError(f"{path}: holds only silence")
    if steady:
        return [piece / peak for piece in pieces if piece.any()]
    loudness = [frame_energies(piece / peak).max() for piece in pieces]
    loud = (piece for piece, own in zip(pieces, loudness, strict=True) if own * _CLEAR_OF_HUM > max(loudness))
    return [_without_hum(piece / peak) for piece in loud]


def stage_clips(groups: Mapping[str, Sequence[Path]], sources: Mapping[Path, str], folder: Path, steady: bool) -> str:
    """Write a folder for each group. A file's pieces share a source, unless the sound is `steady`."""
    rows: list[tuple[str, str]] = []
    for name, paths in groups.items():
        (folder / name).mkdir(parents=True)
        for path in paths:
            for piece in read_pieces(path, steady):
                clip = f"{name}/{len(rows)}.wav"
                soundfile.write(bytes(folder / clip), piece, SAMPLE_RATE, "PCM_24")
                rows.append((clip, clip if steady else sources.get(path.resolve(), path.name)))
    with (folder / "credits.csv").open("w", encoding="utf-8", errors="replace", newline="") as table:
        csv.writer(table).writerows([("path", "source"), *rows])
    return str(folder)
