"""What happens between training steps: timing, validating, saving and stopping."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer

from seld.errors import SettingsError
from seld.scoring.metrics import Scores
from seld_train.fitting.history import Stopwatch
from seld_train.fitting.task import Task
from seld_train.fitting.validation import Validation

MODEL_NAME = "model.safetensors"
RESUME_NAME = "resume.ckpt"

Report = Callable[[int, float, float, Scores | None], None]  # step, share done, loss, and scores after a validation


class Keeper(Callback):
    """Saves the resume point, and at each validation the model."""

    def __init__(self, task: Task, validation: Validation, folder: Path, report: Report) -> None:
        self._task, self._validation, self._folder, self._report = task, validation, folder, report
        self._watch = Stopwatch()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.should_stop = self._task.history.done(trainer.global_step, self._task.settings) == 1
        self._watch.lap()

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int) -> None:
        waited = self._watch.lap()
        self._task.history.waiting += waited
        self._task.history.seconds += waited

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        step, settings, loss = trainer.global_step, self._task.settings, float(outputs["loss"])
        if not math.isfinite(loss) and settings.precision != "16-mixed":  # whose scaler skips such steps
            raise SettingsError(f"training diverged at step {step}; lower training.learning_rate")
        self._task.history.seconds += self._watch.lap()
        done = self._task.history.done(step, settings)
        trainer.should_stop = done == 1
        validating = done == 1 or step % (settings.validate_every or math.inf) == 0
        # The model comes first, so that a run which is killed in between does not pass for finished.
        scores = self._validate(trainer) if validating and trainer.is_global_zero else None
        if validating or step % settings.save_every == 0:
            trainer.save_checkpoint(self._folder / RESUME_NAME)
        if trainer.is_global_zero:
            self._report(step, done, loss, scores)
        self._watch.lap()

    def _validate(self, trainer: Trainer) -> Scores:
        network = self._task.network.eval()
        scores, checkpoint = self._validation.run(network, trainer.global_step, self._task.history)
        checkpoint.save(self._folder / MODEL_NAME)
        network.train()
        for logger in trainer.loggers:
            logger.log_metrics(checkpoint.info.origin["validation"], trainer.global_step)
        return scores
