"""The cells of a CSV file as people and spreadsheets save it."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seld.conventions import Floats
from seld.errors import LabelError

_LARGEST_BYTES = 256 << 20  # days of labels
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")
_FEWEST_NUMBERS = 3  # in a row of data
_SAMPLED_LINES = 50


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str] | None  # the row above the data, if it is as wide
    rows: list[list[str]]
    lines: list[int]
    decimal_comma: bool

    def error(self, row: int, problem: str) -> LabelError:
        return LabelError(f"{self.path}, line {self.lines[row]}: {problem}")

    def numbers(self, column: int) -> Floats:
        cells = [row[column] for row in self.rows]
        if self.decimal_comma:
            cells = [cell.replace(",", ".") for cell in cells]
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            try:
                values[row] = float(cell)
            except ValueError:
                values[row] = np.nan
        self.require(np.isfinite(values), column, "is not a number")
        return values

    def require(self, valid: NDArray[np.bool_], column: int, problem: str) -> None:
        if not valid.all():
            row = int(valid.argmin())
            raise self.error(row, f"'{self.rows[row][column][:40]}' in column {column + 1} {problem}")


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells)


def read_table(path: Path) -> Table:
    """Any common separator; titles above the data, empty rows and empty edge columns are dropped."""
    if path.stat().st_size > _LARGEST_BYTES:
        raise LabelError(f"{path}: larger than the 256 MiB limit for a label file")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise LabelError(f"{path}: not UTF-8 text; save it as CSV (UTF-8)")
    numbered = [
        (number, line)
        for number, line in enumerate(text.replace("\u2212", "-").splitlines(), 1)
        if line.strip(' \t,;|"')
    ]
    lines = [line for _, line in numbered]
    try:
        sample = lines[:_SAMPLED_LINES]
        separator = max(
            ";\t|, ", key=lambda each: sum(_count_numbers(cells) >= _FEWEST_NUMBERS for cells in _split(sample, each))
        )
        rows = _split(lines, separator)
    except csv.Error as error:
        raise LabelError(f"{path}: not a CSV file ({error})") from None
    if len(rows) != len(lines):
        raise LabelError(f"{path}: a quotation mark is not closed on its line")
    first = next((index for index, cells in enumerate(rows) if _count_numbers(cells) >= _FEWEST_NUMBERS), len(rows))
    if first == len(rows) and rows and not re.search("class|azi", lines[-1], re.IGNORECASE):
        raise LabelError(f"{path}: no rows of labels, which are numbers such as frame,class,track,azimuth,elevation")
    for (number, _), cells in zip(numbered[:first], rows, strict=False):
        if _count_numbers(cells) >= 2 and _count_numbers(cells[:1]):
            raise LabelError(f"{path}, line {number}: has {_count_numbers(cells)} numbers, too few for a row of labels")
    data = rows[first:]
    filled = [
        column
        for column in range(max(map(len, data), default=0))
        if any(row[column].strip() for row in data if column < len(row))
    ]
    start, stop = (filled[0], filled[-1] + 1) if filled else (0, 0)
    above = [cell.strip() for cell in rows[first - 1][start:stop]] if first else []
    header = above if above and len(above) == stop - start and all(above[1:]) else None
    table = Table(
        path, header, [row[start:stop] for row in data], [number for number, _ in numbered[first:]], separator != ","
    )
    for index, row in enumerate(table.rows):
        if len(row) < stop - start:
            raise table.error(index, f"has {len(row)} columns where others have {stop - start}")
    return table
