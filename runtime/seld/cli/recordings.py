"""seld-run on files, and on the demo scene."""

import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import seld
from seld.arrays.catalogue import AMBIX
from seld.audio.files import find_audio
from seld.cli.ahead import frames_of_each
from seld.cli.reporting import complain, progress
from seld.conventions import SAMPLE_RATE
from seld.errors import AudioError, SettingsError
from seld.outputs.destinations import Destination
from seld.outputs.writers import Writers
from seld.tracking.results import Frame

_FRAMES_PER_UPDATE = 600


class _NothingToSaveError(Exception):
    """Every input failed, so earlier output files must stay."""


def find_inputs(inputs: Iterable[Path]) -> list[Path]:
    """A folder without audio stays in the list, to fail in its turn."""
    found = (find_audio(path) or [path] if path.is_dir() else [path] for path in inputs)
    return list(dict.fromkeys(path for paths in found for path in paths))


def _process(detector: seld.Detector, paths: list[Path], writers: Writers, bar: bool, jobs: int) -> int:
    failed = 0
    with frames_of_each(detector, paths, jobs) as results, progress("listening", len(paths), bar) as show:

        def watched(done: int, path: Path, frames: Iterator[Frame]) -> Iterator[Frame]:
            for frame in frames:
                if frame.index % _FRAMES_PER_UPDATE == 0:
                    show(done, f"{path.name} at {frame.time:.0f} s")
                yield frame

        for done, (path, frames) in enumerate(zip(paths, results, strict=True)):
            try:
                writers.write(path, watched(done, path, frames))
            except AudioError as error:
                complain(error)
                failed += 1
    return failed


def _demo(detector: seld.Detector, writers: Writers | None) -> None:
    from seld.demo.report import show_comparison
    from seld.demo.scene import render_demo

    audio, truths = render_demo()
    stream = detector.stream(SAMPLE_RATE, AMBIX)
    frames = stream.push(audio) + stream.flush()
    if writers:
        writers.write(Path("demo"), frames)
    else:
        show_comparison(truths, frames)


def run_inputs(detector: seld.Detector, paths: list[Path], destinations: Sequence[Destination], jobs: int) -> int:
    """Write each input's results, or with no inputs the demo's. Returns how many failed."""
    if not paths and any(each.format == "picture" for each in destinations):
        raise SettingsError("a picture needs an input that is a file")
    failed = 0
    bar = all(each.path for each in destinations) or not sys.stdout.isatty()  # rows show the progress themselves
    with suppress(_NothingToSaveError), ExitStack() as run:
        # Leaving by an exception removes the unfinished files.
        run.callback(
            signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        )
        writers = Writers(destinations, detector.info, run)
        if not paths:
            _demo(detector, None if list(destinations) == [Destination("table")] else writers)
        elif (failed := _process(detector, paths, writers, bar, jobs)) == len(paths):
            raise _NothingToSaveError
    return failed
