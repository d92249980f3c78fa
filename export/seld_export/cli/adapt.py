"""seld-adapt."""

import tempfile
from pathlib import Path

import click

from seld.cli.reporting import Command, notice
from seld.errors import SettingsError
from seld.files import replacing
from seld.outputs.text import printable
from seld_export.cli.export import check_targets
from seld_export.exporting import export_model
from seld_train.adapting import adaptation
from seld_train.checkpoint import Checkpoint, CheckpointInfo
from seld_train.cli.following import train_with_progress
from seld_train.fitting.inheriting import STARTER

_RECORDINGS = click.Path(exists=True, path_type=Path)


def _print_results(info: CheckpointInfo) -> None:
    results, decoding = info.origin["by_class"], info.decoding
    width = max(map(len, ["class", *map(printable, results)]))
    print(f"{'class':<{width}}  {'F':>4}  {'LE':>5}  {'LR':>4}  threshold  waking")
    for name, threshold, waking in zip(
        info.classes, decoding.thresholds, decoding.waking or decoding.thresholds, strict=True
    ):
        if own := results.get(name):
            error = "-" if own["LE"] is None else f"{own['LE']:.1f}"
            scores = f"{own['F']:>4.0%}  {error:>5}  {own['LR']:>4.0%}"
            print(f"{printable(name):<{width}}  {scores}  {threshold:>9.2f}  {waking:>6.2f}")


@click.command(cls=Command)
@click.argument("sounds", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--background", type=_RECORDINGS, help="The site with nothing to detect: a file or a folder.")
@click.option("--ignore", type=_RECORDINGS, help="Other sounds that must raise no event: a file or a folder.")
@click.option("--alone", is_flag=True, help="Detect only the classes in SOUNDS.")
@click.option("--from", "start", metavar="CHECKPOINT", default=STARTER, help="The model to teach.")
@click.option("--minutes", type=click.FloatRange(0.01, 1_440), default=7.0, help="Of training.")
@click.option("--output", metavar="FILE.onnx", type=click.Path(path_type=Path), help="[default: SOUNDS.int8.onnx]")
def main(
    sounds: Path,
    background: Path | None,
    ignore: Path | None,
    alone: bool,
    start: str,
    minutes: float,
    output: Path | None,
) -> None:
    """Teach the starter your own sounds, and export it in INT8. SOUNDS holds a folder of clips for each class."""
    output = output or Path(f"{sounds.resolve().name}.int8.onnx")
    check_targets(None, output, None)
    saved = output.with_name(f"{output.stem.removesuffix('.int8')}.safetensors")
    if saved.resolve() == Path(start).resolve():
        raise SettingsError(f"{saved}: would be replaced by the new checkpoint; choose another --output")
    # The model file is begun first, so that a folder which cannot be written stops the run before it trains.
    with replacing(output) as model_file, tempfile.TemporaryDirectory() as scratch:
        model_file.touch()
        recipe = adaptation(start, sounds, background, ignore, alone, minutes, Path(scratch))
        notice(f"training for {minutes:g} minutes")
        checkpoint = Checkpoint.load(train_with_progress(recipe, Path(scratch) / "run"))
        checkpoint.save(saved)
        _print_results(checkpoint.info)
        print(f"wrote {printable(str(saved))}")
        model_file.write_bytes(export_model(checkpoint, "int8").model.graph)
    print(f"wrote {printable(str(output))}")
