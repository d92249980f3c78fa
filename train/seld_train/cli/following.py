"""Training with its progress on standard error."""

import time
from pathlib import Path

from seld.cli.reporting import notice, progress
from seld.scoring.metrics import Scores
from seld_train.fitting.run import train
from seld_train.recipe import Recipe

_NOTICE_SECONDS = 60


def train_with_progress(recipe: Recipe, folder: Path) -> Path | None:
    budget = "" if recipe.training.minutes else f"/{recipe.training.most_steps}"
    losses: list[float] = []
    noticed = time.monotonic()
    with progress("training", 1) as show:

        def report(step: int, done: float, loss: float, scores: Scores | None) -> None:
            nonlocal noticed
            losses.append(loss)
            status = f"step {step}{budget}, loss {sum(losses) / len(losses):.3f}"
            show(done, status)
            if scores or time.monotonic() - noticed > _NOTICE_SECONDS:
                notice(f"{status}; validation {scores}" if scores else status)
                noticed = time.monotonic()
                losses.clear()

        return train(recipe, folder, report)
