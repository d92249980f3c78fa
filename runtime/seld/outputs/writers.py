"""Writing the results of files. An output appears only once it is whole."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from seld.audio.files import STANDARD_INPUT
from seld.errors import AudioError
from seld.files import replacing
from seld.model.info import ModelInfo
from seld.outputs.dcase import write_dcase
from seld.outputs.destinations import PER_INPUT, Destination
from seld.outputs.events import TEXT_FORMATS, event_record
from seld.outputs.text import printable
from seld.tracking.results import Event, Frame, events_in_order


@contextmanager
def _text_output(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        yield sys.stdout
        return
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        yield file


class Writers:
    """All the destinations of one run. Files that hold every input are finished when `run` closes."""

    def __init__(self, destinations: Sequence[Destination], info: ModelInfo, run: ExitStack) -> None:
        self._destinations, self._classes = destinations, info.classes
        self._fields = event_record("", Event("", 0, 0, 0, 0, 0, 0, 0, 0 if info.distance else None))
        self._shared = {each: self._open(each, each.path, run) for each in destinations if each.format not in PER_INPUT}
        self._written: dict[Path, Path] = {}

    def _open(self, destination: Destination, path: Path | None, stack: ExitStack) -> TextIO:
        output = stack.enter_context(_text_output(path))
        if destination.format not in ("table", "dcase"):
            output.write(TEXT_FORMATS[destination.format].heading(self._fields))
        return output

    def write(self, source: Path, frames: Iterable[Frame]) -> None:
        paths = {each: each.path_for(source) for each in self._destinations if each not in self._shared}
        for path in paths.values():
            if path in self._written:
                raise AudioError(f"{source}: skipped, since {path} already holds the result for {self._written[path]}")
        with ExitStack() as stack:
            outputs = dict(self._shared)
            watchers: list[Callable[[Frame], object]] = []
            for each, path in paths.items():
                if each.format == "picture" and path:
                    from seld.outputs.picture import drawing

                    watchers.append(stack.enter_context(drawing(source, self._classes, path)))
                elif each.format == "dcase":
                    watchers.append(partial(write_dcase, self._open(each, path, stack)))
                else:
                    outputs[each] = self._open(each, path, stack)
            self._write_events(source, _watched(frames, watchers), outputs)
        self._written |= {path: source for path in paths.values() if path}

    def _write_events(self, source: Path, frames: Iterable[Frame], outputs: dict[Destination, TextIO]) -> None:
        tables = [output for each, output in outputs.items() if each.format == "table"]
        piped = source == STANDARD_INPUT  # which may be live: a long event must not hold back the others
        for event in (event for frame in frames for event in frame.ended) if piped else events_in_order(frames):
            record = event_record(str(source), event)
            while tables:
                tables.pop().write(f"{printable(str(source))}\n{TEXT_FORMATS['table'].heading(record)}")
            for each, output in outputs.items():
                print(TEXT_FORMATS[each.format].row(record), end="", file=output, flush=True)
        for output in tables:
            output.write(f"{printable(str(source))}: no events\n")


def _watched(frames: Iterable[Frame], watchers: list[Callable[[Frame], object]]) -> Iterator[Frame]:
    for frame in frames:
        for watch in watchers:
            watch(frame)
        yield frame
