"""Working on the next files while one is written. The engine and the decoder release the interpreter's lock."""

import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue

from seld.audio.files import STANDARD_INPUT
from seld.detector import Detector
from seld.tracking.results import Frame

_CHUNK_FRAMES = 256
_MOST_CHUNKS = 400  # of one file's results, waiting: nearly three hours, in some 30 MB


class _Job:
    def __init__(self, detector: Detector, path: Path) -> None:
        self._detector, self._path = detector, path
        self._results: Queue[list[Frame] | BaseException | None] = Queue(_MOST_CHUNKS)
        self._cancelled = threading.Event()

    def work(self) -> None:
        chunk: list[Frame] = []
        ending: BaseException | None = None
        try:
            for frame in self._detector.frames(self._path):
                if self._cancelled.is_set():
                    return
                chunk.append(frame)
                if len(chunk) == _CHUNK_FRAMES:
                    self._results.put(chunk)
                    chunk = []
        except BaseException as error:  # raised again in its turn
            ending = error
        self._results.put(chunk)
        self._results.put(ending)

    def frames(self) -> Iterator[Frame]:
        while (result := self._results.get()) is not None:
            if isinstance(result, BaseException):
                raise result
            yield from result

    def cancel(self) -> None:
        self._cancelled.set()
        with suppress(Empty):
            while True:  # so that no worker is left waiting for room
                self._results.get_nowait()


def frames_of_each(detector: Detector, paths: Sequence[Path], jobs: int) -> Generator[Iterator[Frame], None, None]:
    """Each path's frames, in order, from up to `jobs` files at once. Close it to stop the workers."""
    may_be_live = any(path == STANDARD_INPUT or path.is_fifo() for path in paths)
    if jobs == 1 or len(paths) == 1 or may_be_live:
        yield from map(detector.frames, paths)
        return
    from concurrent.futures import ThreadPoolExecutor  # a run on one file starts sooner without it

    upcoming = iter(paths)
    started: deque[_Job] = deque()
    with ThreadPoolExecutor(jobs) as pool:
        try:
            for _ in paths:
                while len(started) < 2 * jobs and (path := next(upcoming, None)):
                    started.append(_Job(detector, path))
                    pool.submit(started[-1].work)
                yield started[0].frames()
                started.popleft().cancel()
        finally:
            for job in started:
                job.cancel()
