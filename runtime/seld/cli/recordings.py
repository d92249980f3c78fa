"""seld-run on files, and on the demo scene."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

import seld
from seld.audio.files import STANDARD_INPUT, SUFFIXES, find_audio
from seld.cli.reporting import complain, progress
from seld.conventions import SAMPLE_RATE
from seld.errors import AudioError, SettingsError
from seld.files import replacing
from seld.outputs.dcase import write_dcase
from seld.outputs.events import WRITERS
from seld.tracking.results import Frame, events_in_order

Sink = Callable[[Path, Iterable[Frame]], None]
_FRAMES_PER_UPDATE = 600


class _NothingToSaveError(Exception):
    """Every input failed, so an earlier output file must stay."""


@contextmanager
def _text_output(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        yield sys.stdout
        return
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        yield file


@contextmanager
def _event_sink(style: str, output: Path | None, distance: bool) -> Iterator[Sink]:
    with _text_output(output) as file:
        writer = WRITERS[style](file, distance)

        def write(path: Path, frames: Iterable[Frame]) -> None:
            live = path == STANDARD_INPUT  # a long event must not hold back the others
            for event in (end for frame in frames for end in frame.ended) if live else events_in_order(frames):
                writer.write(str(path), event)
            writer.end_file(str(path))

        yield write


@contextmanager
def _dcase_sink(folder: Path | None) -> Iterator[Sink]:
    written: dict[str, Path] = {}

    def write(path: Path, frames: Iterable[Frame]) -> None:
        name = f"{'stdin' if path == STANDARD_INPUT else path.stem}.csv"
        if name in written:
            raise AudioError(f"{path}: skipped, since {name} already holds the result for {written[name]}")
        with _text_output(folder and folder / name) as file:
            write_dcase(frames, file)
        written[name] = path

    yield write


def find_inputs(inputs: Iterable[Path]) -> list[Path]:
    """A folder without audio stays in the list, to fail in its turn."""
    found = (find_audio(path) or [path] if path.is_dir() else [path] for path in inputs)
    return list(dict.fromkeys(path for paths in found for path in paths))


def check_output(style: str, output: Path | None, paths: list[Path], model: Path | None) -> None:
    if output is None:
        if style == "dcase" and len(paths) > 1:
            raise SettingsError("--format dcase writes a file for each input, and needs --output DIR")
    elif style == "dcase":
        if output.exists() and not output.is_dir():
            raise SettingsError(f"{output}: --format dcase needs a folder for --output")
    elif output.is_dir():
        raise SettingsError(f"{output}: is a folder; name a file, or use --format dcase")
    elif output.suffix.lower() in {*SUFFIXES, ".onnx"} or any(
        output.resolve() == each.resolve() for each in (*paths, model) if each
    ):
        raise SettingsError(f"{output}: --output would replace audio or a model with text")


def _process(detector: seld.Detector, paths: list[Path], sink: Sink, bar: bool) -> int:
    """Returns how many inputs failed."""
    failed = 0
    with progress("listening", len(paths), bar) as show:

        def watched(done: int, path: Path) -> Iterator[Frame]:
            for frame in detector.frames(path):
                if frame.index % _FRAMES_PER_UPDATE == 0:
                    show(done, f"{path.name} at {frame.time:.0f} s")
                yield frame

        for done, path in enumerate(paths):
            try:
                if path.is_dir():
                    raise AudioError(f"{path}: no audio files in this folder")
                sink(path, watched(done, path))
            except AudioError as error:
                complain(error)
                failed += 1
    return failed


def _demo(detector: seld.Detector, sink: Sink | None) -> None:
    from seld.demo.report import show_comparison
    from seld.demo.scene import render_demo

    audio, truths = render_demo()
    stream = detector.stream(SAMPLE_RATE)
    frames = stream.push(audio) + stream.flush()
    if sink:
        sink(Path("demo"), frames)
    else:
        show_comparison(truths, frames)


def run_inputs(detector: seld.Detector, paths: list[Path], style: str, output: Path | None) -> int:
    """Write each input's results, or with no inputs the demo's. Returns how many failed."""
    failed = 0
    bar = output is not None or not sys.stdout.isatty()  # rows on the terminal show the progress themselves
    sink = _dcase_sink(output) if style == "dcase" else _event_sink(style, output, detector.info.distance)
    with suppress(_NothingToSaveError), sink as write:
        if not paths:
            _demo(detector, None if style == "table" and output is None else write)
        elif (failed := _process(detector, paths, write, bar)) == len(paths):
            raise _NothingToSaveError
    return failed
