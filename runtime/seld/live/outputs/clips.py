"""The audio around events, under a disk cap."""

from collections import deque
from pathlib import Path

import numpy as np
import soundfile

from seld.conventions import Floats
from seld.files import replacing
from seld.live.outputs.background import Output
from seld.live.update import Update
from seld.outputs.text import slug
from seld.tracking.results import Event

_BEFORE_SECONDS = 1.0
_LONGEST_SECONDS = 10.0  # of an event
_KEPT_SECONDS = _BEFORE_SECONDS + _LONGEST_SECONDS + 1
_OWN_FILES = "seld_????????T??????Z_*.wav"  # no other file is ever deleted
_HEADER_BYTES = 128


class Clips(Output):
    name = "clips"

    def __init__(self, folder: Path, megabytes: float) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self._cap = folder, megabytes * 1e6
        self._stored = deque((path, path.stat().st_size) for path in sorted(folder.glob(_OWN_FILES)))
        self._used = sum(size for _, size in self._stored)
        self._recent: deque[tuple[float, Floats]] = deque()  # each block, with the second of its end
        self._open: dict[int, Event] = {}

    def send(self, update: Update) -> None:
        if update.audio is not None:
            self._recent.append((update.seconds, update.audio))
        while self._recent and self._recent[0][0] < update.seconds - _KEPT_SECONDS:
            self._recent.popleft()
        self._open |= {event.track: event for event in update.started}
        ended = {event.track for event in update.ended}
        due = [
            track
            for track, event in self._open.items()
            if track in ended or update.seconds - event.start > _LONGEST_SECONDS
        ]
        clips = [(event, self._since(event.start - _BEFORE_SECONDS)) for event in map(self._open.pop, due)]
        if update.audio is None:  # the source has ended, and the next may have another rate
            self._recent.clear()
        for event, blocks in clips:
            if blocks:
                name = f"seld_{update.utc(event.start):%Y%m%dT%H%M%S}Z_{event.track}_{slug(event.label)}.wav"
                self._save(self._folder / name, np.concatenate(blocks), update.sample_rate)

    def _since(self, seconds: float) -> list[Floats]:
        return [block for end, block in self._recent if end > seconds + 1e-6]

    def _save(self, path: Path, audio: Floats, sample_rate: int) -> None:
        size = audio.size * 3 + _HEADER_BYTES
        if size > self._cap:
            raise ValueError("a clip is larger than the whole cap")
        while self._used + size > self._cap:
            oldest, freed = self._stored.popleft()
            oldest.unlink(missing_ok=True)
            self._used -= freed
        with replacing(path) as scratch:
            soundfile.write(scratch, np.nan_to_num(audio).clip(-1, 1), sample_rate, "PCM_24")
        self._stored.append((path, size))
        self._used += size
