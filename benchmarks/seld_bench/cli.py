"""seld-bench."""

import platform
import tempfile
from collections.abc import Sequence
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import get_args

import click
import msgspec

from seld.backends.tensorrt.library import installed_package
from seld.board.report import REPORT_FORMAT, BoardReport
from seld.board.system import machine_name
from seld.cli.reporting import Command, notice, progress
from seld.files import replacing
from seld.model.file import starter_model
from seld.model.info import Precision, parse_header
from seld_bench.commands import time_commands
from seld_bench.comparing import compare
from seld_bench.measuring import Pending, pending_rival, pending_rows, time_together
from seld_bench.pages.sections import changes_section, sections
from seld_bench.pages.writing import html, markdown
from seld_bench.report import Report, Row, read_trained
from seld_bench.rivals import RIVALS
from seld_bench.subjects import Subject, head_subjects, paper_subjects, prepare

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def _versions() -> dict[str, str]:
    builder = packages_distributions().get(installed_package() or "", [])[:1]
    return {"Python": platform.python_version()} | {
        name: version(name) for name in ("seld-edge", "numpy", "onnxruntime", *builder)
    }


def _model_subjects(models: Sequence[Path]) -> list[Subject]:
    if not models:
        return [Subject("model", "starter", starter_model(precision)) for precision in get_args(Precision)]
    names = [path.name for path in models]
    return [Subject("model", path.name if names.count(path.name) == 1 else str(path), path) for path in models]


def _measure(
    subjects: list[Subject], rivals: Sequence[str], engines: Sequence[Path], data: Sequence[Path], seconds: float
) -> list[Row]:
    with progress("preparing", len(subjects)) as show:
        sizes = prepare(subjects, show)
    pending: list[Pending] = []
    with progress("measuring", len(subjects)) as show:
        for done, (subject, size) in enumerate(zip(subjects, sizes, strict=True)):
            show(done, subject.name)
            pending += pending_rows(subject, size, () if subject.untrained else engines, data)
    pending += [row for name in RIVALS if name in rivals for row in pending_rival(name)]
    notice(f"timing {len(pending)} rows; keep the machine idle")
    return time_together(pending, seconds)


@click.command(cls=Command)
@click.argument("models", metavar="[MODEL]...", nargs=-1, type=_FILE)
@click.option("--data", multiple=True, type=_FOLDER, help="A labelled folder to score each MODEL on.")
@click.option("--rival", "rivals", multiple=True, type=click.Choice([*RIVALS, "none"]), default=["seldnet"])
@click.option("--networks", is_flag=True, help="Add the papers' networks in every precision.")
@click.option("--heads", is_flag=True, help="Add shared and per-track heads, for 2 to 6 tracks.")
@click.option("--commands", is_flag=True, help="Add whole commands on small and large inputs.")
@click.option("--engine", "engines", multiple=True, type=_FILE, help="An engine of the one MODEL, from either route.")
@click.option("--board", "boards", multiple=True, type=_FILE, help="A report from seld-run --check, to include.")
@click.option("--seconds", type=click.FloatRange(0.01, 600), default=1.5, help="Of live updates, for each row.")
@click.option("--load", type=_FILE, help="Show this report.json, and measure nothing.")
@click.option("--against", type=_FILE, help="An earlier report.json. Less accuracy, or more size or layers, fails.")
@click.option(
    "--output", type=click.Path(file_okay=False, path_type=Path), help="A folder for report.json, .md and .html."
)
def main(
    models: tuple[Path, ...],
    data: tuple[Path, ...],
    rivals: tuple[str, ...],
    networks: bool,
    heads: bool,
    commands: bool,
    engines: tuple[Path, ...],
    boards: tuple[Path, ...],
    seconds: float,
    load: Path | None,
    against: Path | None,
    output: Path | None,
) -> int:
    """Report the size, speed and accuracy of each MODEL, by default the starter's, beside the papers' networks."""
    if engines and len(models) != 1:
        raise click.UsageError("--engine needs exactly one MODEL: the file that was exported with it")
    if load and (models or data or networks or heads or commands):
        raise click.UsageError("--load measures nothing; it goes with --against, --board and --output")
    if len({folder.resolve().name for folder in data}) < len(data):
        raise click.UsageError("each --data folder needs a name of its own")
    if output:
        if (output / "report.json").resolve() in (path.resolve() for path in (*boards, against) if path):
            raise click.UsageError("--output would replace an input; choose another folder")
        output.mkdir(parents=True, exist_ok=True)
    earlier = Report.read(against) if against else None
    reported = [parse_header(path.read_bytes(), BoardReport, REPORT_FORMAT, path) for path in boards]
    if load:
        report = Report.read(load)
    else:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            subjects = (
                _model_subjects(list(dict.fromkeys(models)))
                + (paper_subjects(folder) if networks else [])
                + (head_subjects(folder) if heads else [])
            )
            report = Report(
                machine=machine_name(),
                versions=_versions(),
                rows=_measure(subjects, rivals, engines, data, seconds),
                commands=time_commands(folder, notice) if commands else [],
                trained=read_trained() if networks or heads else [],
            )
    report = msgspec.structs.replace(report, boards=report.boards + reported)
    changes = compare(earlier, report) if earlier else []
    tables = [*sections(report), *([changes_section(changes)] if earlier else [])]
    summary = markdown(report, tables)
    if output:
        pages = {
            "json": msgspec.json.format(msgspec.json.encode(report).decode()),
            "md": summary,
            "html": html(report, tables),
        }
        for suffix, text in pages.items():
            with replacing(output / f"report.{suffix}") as scratch:
                scratch.write_text(text, encoding="utf-8")
    print(summary, end="")
    if regressed := [change for change in changes if change.regressed]:
        notice(f"error: {len(regressed)} figures regressed, first {regressed[0].figure} of {regressed[0].subject}")
    return 1 if regressed else 0
