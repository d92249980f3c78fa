"""seld-train."""

import time
from pathlib import Path

import click

from seld.cli.reporting import Command, notice, progress
from seld.outputs.text import printable
from seld.scoring.metrics import Scores
from seld_train.fitting.run import train
from seld_train.recipe import bundled_recipes, read_recipe

_NOTICE_SECONDS = 60


@click.command(cls=Command, epilog=f"Bundled recipes: {', '.join(bundled_recipes())}.")
@click.argument("recipe")
@click.option(
    "--output", type=click.Path(path_type=Path, file_okay=False), help="The run's folder.  [default: runs/RECIPE]"
)
@click.option("--set", "overrides", metavar="TABLE.KEY=VALUE", multiple=True, help="Change one setting of the recipe.")
def main(recipe: str, output: Path | None, overrides: tuple[str, ...]) -> None:
    """Train by a TOML recipe: a file, or a bundled one's name. Run it again to resume."""
    settings = read_recipe(recipe, overrides)
    steps = settings.training.steps
    losses: list[float] = []
    noticed = time.monotonic()
    with progress("training", steps) as show:

        def report(step: int, loss: float, scores: Scores | None) -> None:
            nonlocal noticed
            losses.append(loss)
            status = f"step {step}/{steps}, loss {sum(losses) / len(losses):.3f}"
            show(step, status)
            if scores or time.monotonic() - noticed > _NOTICE_SECONDS:
                notice(f"{status}; validation {scores}" if scores else status)
                noticed = time.monotonic()
                losses.clear()

        checkpoint = train(settings, output or Path("runs") / Path(recipe).stem, report)
    if checkpoint:
        print(printable(str(checkpoint)))
