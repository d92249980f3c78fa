"""seld-import."""

from pathlib import Path

import click

from seld.cli.reporting import Command, notice
from seld.errors import SettingsError
from seld.outputs.text import printable
from seld_train.data.datasets import PUBLISHED, read_class_names
from seld_train.importing.official import import_official

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(cls=Command)
@click.argument("checkpoint", type=_FILE)
@click.option("--scaler", type=_FILE, help="The feature scaler that the checkpoint was trained with.")
@click.option(
    "--audio",
    "--fit-scaler",
    type=click.Path(exists=True, path_type=Path),
    help="Training audio: gives the INT8 ranges and, without --scaler, fits one.",
)
@click.option(
    "--classes", metavar="NAME|FILE", help=f"A file with a name on each line, or one of {', '.join(PUBLISHED)}."
)
@click.option(
    "--output", type=click.Path(dir_okay=False, path_type=Path), help="[default: CHECKPOINT's name, .safetensors]"
)
def main(checkpoint: Path, scaler: Path | None, audio: Path | None, classes: str | None, output: Path | None) -> None:
    """Convert a checkpoint of the official EINv2 or DCASE 2023/2024 baseline code. None of its code is run."""
    output = output or Path(f"{checkpoint.stem}.safetensors")
    if output.resolve() in {path.resolve() for path in (checkpoint, scaler) if path}:
        raise SettingsError(f"{output}: --output would replace an input")
    published = {str(name): dataset.classes for name, dataset in PUBLISHED.items()}
    names = (published.get(classes.lower()) or read_class_names(Path(classes))) if classes else None
    imported = import_official(checkpoint, scaler, audio, names)
    imported.save(output)
    notice(f"{imported.info.network.name} with the classes {', '.join(imported.info.classes)}")
    print(printable(str(output)))
