"""Working on files in copies of this process, since threads wait for each other between an engine's steps."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue

import msgspec

from seld.errors import BackendError
from seld.tracking.results import Frame


def _serve(work: Callable[[Path], Iterable[list[Frame]]], pipe: Connection, parents_end: Connection) -> None:
    """Answer each path with its chunks, perhaps an error, and None, for as long as the parent lives."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parents_end.close()
    with suppress(EOFError, OSError):
        while path := pipe.recv():
            try:
                for chunk in work(path):
                    pipe.send(msgspec.msgpack.encode(chunk))  # many times as fast as pickling them
            except Exception as error:
                pipe.send(error)
            pipe.send(None)


def _answers(pipe: Connection, path: Path) -> Iterator[bytes | Exception]:
    try:
        pipe.send(path)
        yield from iter(pipe.recv, None)
    except (EOFError, OSError):
        raise BackendError(f"{path}: the process that worked on it was killed, or crashed") from None


@contextmanager
def forked(
    work: Callable[[Path], Iterable[list[Frame]]], count: int
) -> Iterator[Callable[[Path], Generator[list[Frame], None, None]]]:
    """`work`, done in whichever of `count` processes is idle."""
    idle: SimpleQueue[Connection] = SimpleQueue()

    def chunks(path: Path) -> Generator[list[Frame], None, None]:
        answers = _answers(pipe := idle.get(), path)
        try:
            for answer in answers:
                if isinstance(answer, Exception):
                    raise answer
                yield msgspec.msgpack.decode(answer, type=list[Frame])
        finally:
            with suppress(BackendError):
                deque(answers, 0)  # or the next file would get them
            idle.put(pipe)

    with ExitStack() as stack:
        for _ in range(count):
            ours, theirs = multiprocessing.Pipe()
            process = multiprocessing.get_context("fork").Process(target=_serve, args=(work, theirs, ours))
            process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
            theirs.close()
            idle.put(ours)
        yield chunks
