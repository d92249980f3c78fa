"""seld-train."""

from pathlib import Path

import click

from seld.cli.reporting import Command
from seld.outputs.text import printable
from seld_train.cli.following import train_with_progress
from seld_train.recipe import bundled_recipes, read_recipe


@click.command(cls=Command, epilog=f"Bundled recipes: {', '.join(bundled_recipes())}.")
@click.argument("recipe")
@click.option(
    "--output", type=click.Path(path_type=Path, file_okay=False), help="The run's folder.  [default: runs/RECIPE]"
)
@click.option("--set", "overrides", metavar="TABLE.KEY=VALUE", multiple=True, help="Change one setting of the recipe.")
def main(recipe: str, output: Path | None, overrides: tuple[str, ...]) -> None:
    """Train by a TOML recipe: a file, or a bundled one's name. Run it again to resume."""
    checkpoint = train_with_progress(read_recipe(recipe, overrides), output or Path("runs") / Path(recipe).stem)
    if checkpoint:
        print(printable(str(checkpoint)))
