"""The long runs: the papers' networks and both kinds of heads, trained on the starter's scenes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import click
import msgspec
import torch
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
from seld_train.fitting.history import History
from seld_train.recipe import Recipe, TrainingSettings, read_recipe

_SEEDS = range(3)
_HEADS = TrainingSettings(steps=1_500, learning_rate=4e-3, masks=1, workers=0, validate_every=500, validation_clips=128)
# The starter's own steps and held-out scenes. On one CPU, a step of either takes about as long.
_SMALL = TrainingSettings(steps=28_450, validate_every=4_000, validation_clips=1_024)
# On a CPU these take 2 s for each example, and Muon would add 4 s to each step.
_LARGE = TrainingSettings(
    minutes=60,
    batch_size=2,
    optimizer="adamw",
    learning_rate=3e-4,
    masks=0,
    workers=0,
    validate_every=200,
    validation_clips=32,
    save_every=50,
)
if torch.cuda.is_available():
    _SMALL = replace(_SMALL, batch_size=96, workers=5, save_every=2_000)
    _LARGE = TrainingSettings(minutes=60, batch_size=32, learning_rate=1e-3, masks=0, workers=2, save_every=1_000)


def planned() -> Iterator[tuple[Literal["networks", "heads"], str, Recipe]]:
    starter = read_recipe("starter")
    for seed in _SEEDS:
        for name, shared in HEADS.items():
            training = replace(_HEADS, seed=seed)
            yield "heads", name, replace(starter, network=replace(starter.network, shared=shared), training=training)
    for name, (network, _) in PAPERS.items():
        if name == "seldnet":
            yield "networks", name, replace(starter, network=network, training=_SMALL)
        else:  # scenes hold three sources
            yield "networks", name, replace(starter, network=replace(network, tracks=3), training=_LARGE)


def _is_whole(curve: list[tuple[int, float, float | None]], settings: TrainingSettings) -> bool:
    steps, minutes, _ = curve[-1]
    return History(60 * minutes).done(steps, settings) == 1


def _score(checkpoint: Checkpoint, scenes: Path) -> Scores:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "model.onnx").write_bytes(export_model(checkpoint, "fp32").model.graph)
        return on_folder(seld.load(path, "cpu"), scenes)


def _by_key(results: Path) -> dict[tuple[str, int], Trained]:
    return {(run.name, run.seed): run for run in read_trained(results)}


@click.command(cls=Command)
@click.argument("scenes", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice([*HEADS, *PAPERS]), help="[default: all]")
@click.option("--minutes", type=click.FloatRange(0.01), help="A smaller budget for the networks, as a first look.")
@click.option("--runs", type=click.Path(file_okay=False, path_type=Path), default="study")
@click.option("--results", type=click.Path(dir_okay=False, path_type=Path), default=TRAINED_FILE, show_default=False)
def main(scenes: Path, only: tuple[str, ...], minutes: float | None, runs: Path, results: Path) -> None:
    """Train what has not had its budget, resuming where it stopped, and score it on the labelled folder SCENES."""
    for group, name, recipe in (each for each in planned() if each[1] in (only or [each[1]])):
        if minutes and group == "networks":
            recipe = replace(recipe, training=replace(recipe.training, minutes=minutes))
        settings, key = recipe.training, (name, recipe.training.seed)
        if (earlier := _by_key(results).get(key)) and _is_whole(earlier.curve, settings):
            continue
        notice(f"{name}, seed {settings.seed}")
        checkpoint = Checkpoint.load(train_with_progress(recipe, runs / f"{name}-{settings.seed}"))
        steps, curve = (checkpoint.info.origin[key] for key in ("steps", "curve"))
        machine = checkpoint.info.origin.get("trained_on") or machine_name()
        examples, scores = steps * settings.batch_size, _score(checkpoint, scenes)
        run = Trained(group, name, settings.seed, machine, steps, examples, curve, scores, scenes.resolve().name)
        with replacing(results) as scratch:
            lines = map(msgspec.json.encode, (_by_key(results) | {key: run}).values())
            scratch.write_bytes(b"[\n" + b",\n".join(lines) + b"\n]\n")


if __name__ == "__main__":
    main()
