"""Working on the next files while one is written."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from queue import Empty, Queue

from seld.audio.files import STANDARD_INPUT
from seld.detector import Detector
from seld.tracking.results import Frame

Chunks = Callable[[Path], Generator[list[Frame], None, None]]

_CHUNK_FRAMES = 256
_MOST_CHUNKS = 400  # of one file's results, waiting: nearly three hours, in some 30 MB


def _chunks(detector: Detector, path: Path) -> Generator[list[Frame], None, None]:
    chunk: list[Frame] = []
    try:
        for frame in detector.frames(path):
            chunk.append(frame)
            if len(chunk) == _CHUNK_FRAMES:
                yield chunk
                chunk = []
    except Exception:
        yield chunk  # what came before the damage
        raise
    yield chunk


class _Job:
    def __init__(self, chunks: Chunks, path: Path) -> None:
        self._chunks, self._path = chunks, path
        self._results: Queue[list[Frame] | BaseException | None] = Queue(_MOST_CHUNKS)
        self._cancelled = threading.Event()

    def work(self) -> None:
        try:
            with closing(self._chunks(self._path)) as chunks:
                for chunk in chunks:
                    if self._cancelled.is_set():
                        return
                    self._results.put(chunk)
            self._results.put(None)
        except BaseException as error:  # raised again in its turn
            self._results.put(error)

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


def _in_order(
    chunks: Chunks, paths: Sequence[Path], ahead: int, start: Callable[[Callable[[], None]], object]
) -> Generator[Iterator[Frame], None, None]:
    upcoming = iter(paths)
    started: deque[_Job] = deque()
    try:
        for _ in paths:
            while len(started) < ahead and (path := next(upcoming, None)):
                started.append(_Job(chunks, path))
                start(started[-1].work)
            yield started[0].frames()
            started.popleft().cancel()
    finally:
        for job in started:
            job.cancel()


@contextmanager
def frames_of_each(detector: Detector, paths: Sequence[Path], jobs: int) -> Iterator[Iterator[Iterator[Frame]]]:
    """Each path's frames, in order, from up to `jobs` files at once. It may fork: start no thread before it."""
    jobs = min(jobs, len(paths))
    if jobs == 1 or any(path == STANDARD_INPUT or path.is_fifo() for path in paths):  # a pipe may be live
        yield map(detector.frames, paths)
        return
    from concurrent.futures import ThreadPoolExecutor  # a run on one file starts sooner without these

    from seld.cli.forking import forked

    chunks: Chunks = partial(_chunks, detector)
    with ThreadPoolExecutor(jobs) as pool, ExitStack() as stack:
        if detector.survives_fork:
            chunks = stack.enter_context(forked(chunks, jobs))
        yield stack.enter_context(closing(_in_order(chunks, paths, 2 * jobs, pool.submit)))
