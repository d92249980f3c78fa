"""Which format goes where."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from seld.audio.files import STANDARD_INPUT, SUFFIXES
from seld.errors import SettingsError

Format = Literal["table", "jsonl", "csv", "audacity", "raven", "dcase", "picture"]
# These describe one input each, and in a folder get its stem and this ending.
PER_INPUT: dict[Format, str] = {"raven": ".selections.txt", "audacity": ".txt", "dcase": ".csv", "picture": ".png"}
_BY_ENDING: dict[str, Format] = {".selections.txt": "raven", ".txt": "audacity", ".csv": "csv", ".png": "picture"}


@dataclass(frozen=True)
class Destination:
    format: Format
    path: Path | None = None  # None is standard output

    @property
    def is_folder(self) -> bool:
        if self.path is None or self.format not in PER_INPUT:
            return False
        return self.format == "dcase" or self.path.is_dir() or not (self.path.suffix or self.path.exists())

    def path_for(self, source: Path) -> Path | None:
        if self.path and self.is_folder:
            return self.path / f"{'stdin' if source == STANDARD_INPUT else source.stem}{PER_INPUT[self.format]}"
        return self.path


def choose_destinations(outputs: Sequence[str], chosen: Format | None, on_screen: Format) -> list[Destination]:
    """`chosen` is the first output's format. Any other's is told by its name."""
    destinations = []
    for index, name in enumerate(dict.fromkeys(outputs or ["-"])):
        usual = next((style for ending, style in _BY_ENDING.items() if name.lower().endswith(ending)), None)
        style = (None if index else chosen) or usual or (on_screen if name == "-" else "jsonl")
        destinations.append(Destination(style, None if name == "-" else Path(name)))
    return destinations


def check_destinations(destinations: Iterable[Destination], inputs: Sequence[Path], model: str | None) -> None:
    kept = {Path(path).resolve() for path in (*inputs, model) if path}
    for each in destinations:
        if each.format in PER_INPUT and not each.is_folder and len(inputs) > 1:
            raise SettingsError(f"--format {each.format} writes a file for each input, and needs --output DIR")
        if each.format == "picture" and (each.path is None or STANDARD_INPUT in inputs):
            raise SettingsError("a picture needs an input that is a file, and --output")
        if each.path is None:
            continue
        if each.path.exists() and each.is_folder != each.path.is_dir():
            raise SettingsError(f"{each.path}: --format {each.format} needs a {'folder' if each.is_folder else 'file'}")
        if not each.is_folder and (
            each.path.suffix.lower() in {*SUFFIXES, ".onnx", ".toml"} or each.path.resolve() in kept
        ):
            raise SettingsError(f"{each.path}: --output would replace audio, a model or settings")
