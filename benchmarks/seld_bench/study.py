"""The long runs: the papers' networks and both kinds of heads, trained on the starter's scenes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import click
import msgspec
from msgspec.structs import replace

import seld
from seld.board.system import machine_name
from seld.cli.reporting import Command, notice
from seld.files import replacing
from seld.scoring.metrics import Scores
from seld_bench.accuracy import on_folder
from seld_bench.report import TRAINED_FILE, Trained, read_trained
from seld_bench.subjects import HEADS, PAPERS
from seld_export.exporting import export_model
from seld_train.checkpoint import Checkpoint
from seld_train.cli.following import train_with_progress
from seld_train.recipe import Recipe, TrainingSettings, read_recipe

_SEEDS = range(3)
_HEAD_STEPS = 3_000
_UNTIL_TIME = 10_000_000
# SELDnet gets the time of both of the starter's runs. The large ones take seconds a step, so their batch is small.
_SMALL = TrainingSettings(steps=_UNTIL_TIME, minutes=200, validate_every=2_000)
_LARGE = TrainingSettings(
    steps=_UNTIL_TIME,
    minutes=60,
    batch_size=4,
    learning_rate=1e-3,
    workers=0,
    validate_every=100,
    validation_clips=64,
    save_every=20,
)


def planned() -> Iterator[tuple[Literal["networks", "heads"], str, Recipe]]:
    starter = read_recipe("starter")
    for seed in _SEEDS:
        for name, shared in HEADS.items():
            training = TrainingSettings(steps=_HEAD_STEPS, learning_rate=4e-3, masks=1, seed=seed, validate_every=500)
            yield "heads", name, replace(starter, network=replace(starter.network, shared=shared), training=training)
    for name, (network, _) in PAPERS.items():
        if name == "seldnet":
            yield "networks", name, replace(starter, network=network, training=_SMALL)
        else:  # scenes hold three sources
            yield "networks", name, replace(starter, network=replace(network, tracks=3), training=_LARGE)


def _score(checkpoint: Checkpoint, scenes: Path) -> Scores:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "model.onnx").write_bytes(export_model(checkpoint, "fp32").model.graph)
        return on_folder(seld.load(path, "cpu"), scenes)


@click.command(cls=Command)
@click.argument("scenes", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice([*HEADS, *PAPERS]), help="[default: all]")
@click.option("--runs", type=click.Path(file_okay=False, path_type=Path), default="study")
@click.option("--results", type=click.Path(dir_okay=False, path_type=Path), default=TRAINED_FILE, show_default=False)
def main(scenes: Path, only: tuple[str, ...], runs: Path, results: Path) -> None:
    """Train what has no result yet, resuming where it stopped, and score it on the labelled folder SCENES."""
    for group, name, recipe in planned():
        settings = recipe.training
        if name not in (only or [name]) or any(
            (run.name, run.seed) == (name, settings.seed) for run in read_trained(results)
        ):
            continue
        notice(f"{name}, seed {settings.seed}")
        checkpoint = Checkpoint.load(train_with_progress(recipe, runs / f"{name}-{settings.seed}"))
        steps, curve = (checkpoint.info.origin[key] for key in ("steps", "curve"))
        scores = _score(checkpoint, scenes)
        run = Trained(group, name, settings.seed, machine_name(), steps, steps * settings.batch_size, curve, scores)
        with replacing(results) as scratch:
            scratch.write_bytes(
                b"[\n" + b",\n".join(map(msgspec.json.encode, [*read_trained(results), run])) + b"\n]\n"
            )


if __name__ == "__main__":
    main()
