"""seld-bench."""

import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import get_args

import click
import msgspec

from seld.board.report import REPORT_FORMAT, BoardReport
from seld.board.system import machine_name
from seld.cli.reporting import Command, notice
from seld.files import replacing
from seld.model.file import starter_model
from seld.model.info import Precision, parse_header
from seld.outputs.text import printable
from seld_bench.measuring import Row, model_subjects, rival_subjects, time_together
from seld_bench.rivals import RIVALS

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", printable(text))


def _print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [" | ".join(map(_escaped, cells)) for cells in (headings, ["---"] * len(headings), *rows)]
    print(f"## {_escaped(title)}\n", *(f"| {line} |" for line in lines), "", sep="\n")


def _cells(row: Row, fastest: dict[str, float]) -> list[str]:
    """Ratios compare like with like: the rivals run on the CPU only."""
    ours = row.megabytes is not None
    ratios = [f"{ms / row.latency.median_ms:.1f}x" if ours and row.backend == "cpu" else "" for ms in fastest.values()]
    times = (f"{ms:.3f}" for ms in (row.latency.median_ms, row.latency.p99_ms))
    name, size = (row.name, f"{row.megabytes:.2f}") if ours else (f"{row.name}, network alone", "")
    return [name, row.precision, row.backend, size, *times, *ratios]


def _print_board(report: BoardReport) -> None:
    rows = [
        [
            each.precision,
            each.backend,
            *(f"{ms:.3f}" for ms in (each.latency.median_ms, each.latency.p99_ms)),
            "not measured" if each.watts is None else f"{each.watts:.1f}",
        ]
        for each in report.measurements
    ]
    _print_table(f"Reported by {report.machine}", ["precision", "back end", "median ms", "p99 ms", "watts"], rows)


@click.command(cls=Command)
@click.argument("models", metavar="[MODEL]...", nargs=-1, type=_FILE)
@click.option("--rival", "rivals", multiple=True, type=click.Choice([*RIVALS, "none"]), default=["seldnet"])
@click.option("--engine", "engines", multiple=True, type=_FILE, help="An engine of the one MODEL, from either route.")
@click.option("--board", "boards", multiple=True, type=_FILE, help="A report from seld-run --check, to include.")
@click.option("--seconds", type=click.FloatRange(0.01, 600), default=3.0, help="Of timing, for each row.")
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="Also save the figures as JSON.")
def main(
    models: tuple[Path, ...],
    rivals: tuple[str, ...],
    engines: tuple[Path, ...],
    boards: tuple[Path, ...],
    seconds: float,
    output: Path | None,
) -> None:
    """Time one 100 ms update of each MODEL, by default the starter's, beside the papers' networks."""
    if engines and len(models) != 1:
        raise click.UsageError("--engine needs exactly one MODEL: the file that was exported with it")
    if output and (output.suffix.lower() != ".json" or output.resolve() in map(Path.resolve, boards)):
        raise click.UsageError("--output must name a .json file that is not an input")
    reports = [parse_header(path.read_bytes(), BoardReport, REPORT_FORMAT, path) for path in boards]
    subjects = [
        each for path in models or map(starter_model, get_args(Precision)) for each in model_subjects(path, engines)
    ]
    names = [name for name in RIVALS if name in rivals]
    for name in names:
        notice(f"preparing {name}")
        subjects += rival_subjects(name)
    rows = time_together(subjects, seconds)
    fastest = {name: min(row.latency.median_ms for row in rows if row.name == name) for name in names}
    machine = f"{machine_name()}, one thread, ONNX Runtime {version('onnxruntime')}"
    headings = [
        "model",
        "precision",
        "back end",
        "MB",
        "median ms",
        "p99 ms",
        *(f"faster than {name}" for name in names),
    ]
    _print_table(f"One live update on {machine}", headings, [_cells(row, fastest) for row in rows])
    for report in reports:
        _print_board(report)
    if output:
        with replacing(output) as scratch:
            scratch.write_bytes(msgspec.json.encode({"machine": machine, "rows": rows, "boards": reports}))
