"""seld-run."""

import sys
from pathlib import Path
from typing import get_args

import click

import seld
from seld.backends.base import BackendName
from seld.cli.config import read_config
from seld.cli.recordings import check_output, find_inputs, run_inputs
from seld.cli.reporting import Command, notice
from seld.outputs.events import WRITERS

_PATH = click.Path(path_type=Path, allow_dash=True, readable=False)
_FORMATS = click.Choice([*WRITERS, "dcase"], case_sensitive=False)
_TYPED = click.core.ParameterSource.COMMANDLINE
_FORMAT_OF_SUFFIX = {".csv": "csv", ".txt": "table"}


def _usual_format(output: Path | None, demo: bool) -> str:
    if output:
        return _FORMAT_OF_SUFFIX.get(output.suffix.lower(), "jsonl")
    return "table" if demo or sys.stdout.isatty() else "jsonl"


@click.command(cls=Command)
@click.argument("inputs", metavar="[INPUT]...", nargs=-1, type=_PATH)
@click.option("--demo", is_flag=True, help="Run on a scene made in code, and show the truth beside the result.")
@click.option("--check", is_flag=True, help="Report on this board, time each precision, and save that as JSON.")
@click.option("--device", metavar="NAME", help="Listen to the microphone with this in its name.")
@click.option("--rate", type=click.IntRange(8_000, 384_000), help="The microphone's rate.  [default: its own]")
@click.option("--model", type=_PATH, help="A file from seld-export.  [default: the INT8 starter]")
@click.option("--engine", type=_PATH, help="The model's engine from seld-export.  [default: built and cached]")
@click.option("--backend", type=click.Choice(get_args(BackendName), case_sensitive=False), default="auto")
@click.option("--threads", default=1, help="For the CPU back end.")
@click.option("--hop", type=float, help="Seconds between runs of a windowed network.  [default: its window]")
@click.option("--format", type=_FORMATS, help="[default: table on a terminal, otherwise jsonl]")
@click.option("--output", type=_PATH, help="A file, or for dcase a folder.")
@click.option("--config", type=_PATH, callback=read_config, is_eager=True, expose_value=False, help="Options in TOML.")
@click.version_option(package_name="seld-edge")
def main(
    inputs: tuple[Path, ...],
    demo: bool,
    check: bool,
    device: str | None,
    rate: int | None,
    model: Path | None,
    engine: Path | None,
    backend: BackendName,
    threads: int,
    hop: float | None,
    format: str | None,
    output: Path | None,
) -> int:
    """Tell what sounds in 4-channel AmbiX audio, and where. INPUT is a file, a folder or - for standard input."""
    if inputs or demo or check:  # these are for this run, and a configuration is for the sensor
        source = click.get_current_context().get_parameter_source
        if source("device") == click.core.ParameterSource.DEFAULT_MAP:
            device = None
            output, format = (
                (output if source("output") == _TYPED else None),
                (format if source("format") == _TYPED else None),
            )
    if bool(inputs) + demo + check + bool(device) != 1:
        raise click.UsageError("give audio files or folders, or one of --demo, --device and --check; see --help")
    output = None if output == Path("-") else output
    paths, style = find_inputs(inputs), format or _usual_format(output, demo)
    check_output(style, output, paths, model)
    if check:
        from seld.cli.check import run_check

        return run_check(model, output or Path("seld-check.json"))
    if device and style not in ("table", "jsonl"):
        raise click.UsageError("--device writes jsonl or a table")
    with seld.load(model, backend, threads, hop, engine) as detector:
        if device:
            from seld.cli.listen import listen

            notice(f"running {detector.description}")
            listen(detector, device, rate, style == "table", output)
            return 0
        failed = run_inputs(detector, paths, style, output)
        if demo or failed < len(paths):
            notice(f"ran {detector.description}")
    return 1 if failed else 0
