"""A training run in a folder: fit, validate, save, and resume."""

import ctypes
import logging
import platform
import warnings
from collections.abc import Callable
from dataclasses import asdict
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer, seed_everything
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from lightning.pytorch.plugins.io import TorchCheckpointIO

from seld.errors import AudioError, SettingsError
from seld.files import replacing
from seld.scoring.metrics import Scores
from seld_train.calibration import measure_ranges
from seld_train.checkpoint import Checkpoint, CheckpointInfo
from seld_train.data.sources import open_source
from seld_train.fitting.task import Task
from seld_train.fitting.validation import Validation, features_of
from seld_train.recipe import Recipe

MODEL_NAME = "model.safetensors"
_RESUME_NAME = "resume.ckpt"
_RECIPE_NAME = "recipe.json"
_FREE_ON_RESUME = (
    "steps",
    "precision",
    "devices",
    "hosts",
    "workers",
    "validate_every",
    "validation_clips",
    "save_every",
    "log",
)
_CALIBRATION_CLIPS = 64
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4

Report = Callable[[int, float, Scores | None], None]  # step, loss, and scores after a validation


class _Keeper(Callback):
    """Saves the resume point, and at each validation the model."""

    def __init__(self, task: Task, recipe: Recipe, folder: Path, report: Report) -> None:
        self._task, self._recipe, self._folder, self._report = task, recipe, folder, report
        clips = recipe.training.validation_clips
        held_out = open_source(recipe, "validation").examples(np.random.default_rng(0), task.frames)
        self._validation = Validation(task.network, task.source.classes, held_out, clips)
        seen = task.source.examples(np.random.default_rng(0), task.frames)
        self.training_features = features_of(task.network, list(islice(seen, min(_CALIBRATION_CLIPS, clips))))

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        step, settings, loss = trainer.global_step, self._recipe.training, float(outputs["loss"])
        if not np.isfinite(loss) and settings.precision != "16-mixed":  # whose scaler skips such steps
            raise SettingsError(f"training diverged at step {step}; lower training.learning_rate")
        validating = step == settings.steps or step % settings.validate_every == 0
        # The model comes first, so that a run which is killed in between does not pass for finished.
        scores = self._validate(trainer) if validating and trainer.is_global_zero else None
        if validating or step % settings.save_every == 0:
            trainer.save_checkpoint(self._folder / _RESUME_NAME)
        if trainer.is_global_zero:
            self._report(step, loss, scores)

    def _validate(self, trainer: Trainer) -> Scores:
        network = self._task.network.eval()
        scores, decoding = self._validation.run(network)
        measured = {name: value for name, value in asdict(scores).items() if value is not None}
        info = CheckpointInfo(
            network=self._recipe.network,
            classes=tuple(self._task.source.classes),
            decoding=decoding,
            input_ranges=measure_ranges(network, (batch.to(self._task.device) for batch in self.training_features)),
            origin={
                "trained_by": f"seld-edge {version('seld-edge')}",
                "steps": trainer.global_step,
                "validation": measured,
            },
        )
        Checkpoint(network, info).save(self._folder / MODEL_NAME)
        network.train()
        for logger in trainer.loggers:
            logger.log_metrics(measured, trainer.global_step)
        return scores


class _AtomicFiles(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        with replacing(Path(path)) as scratch:
            torch.save(checkpoint, scratch)


def _claim(folder: Path, recipe: Recipe) -> None:
    """Refuse a folder that holds another recipe's work."""
    marker = folder / _RECIPE_NAME
    settings = msgspec.to_builtins(recipe)
    for free in _FREE_ON_RESUME:
        del settings["training"][free]
    identity = msgspec.json.format(msgspec.json.encode(settings))
    occupied = (folder / MODEL_NAME).exists() or (folder / _RESUME_NAME).exists()
    if occupied and not (marker.exists() and marker.read_bytes() == identity):
        raise SettingsError(f"{folder}: holds a run of another recipe; choose another --output")
    if occupied and not (folder / _RESUME_NAME).exists():
        raise SettingsError(f"{folder}: holds a model but no {_RESUME_NAME} to go on from; choose another --output")
    with replacing(marker) as scratch:
        scratch.write_bytes(identity)


def _fastest_precision() -> Literal["32-true", "bf16-mixed"]:
    if torch.cuda.is_available():
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "32-true"
    return "bf16-mixed" if torch.cpu._is_avx512_bf16_supported() else "32-true"


def _keep_freed_memory() -> None:
    """glibc returns each large tensor to the kernel when freed; faulting it back in takes a third of a step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def train(recipe: Recipe, folder: Path, report: Report) -> Path | None:
    """Train, or go on from where a run in `folder` stopped. The first process returns the checkpoint's path."""
    settings = recipe.training
    source = open_source(recipe, "train")
    _claim(folder, recipe)
    _keep_freed_memory()
    torch.set_num_threads(max(1, torch.get_num_threads() // settings.devices - settings.workers))
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    seed_everything(settings.seed, verbose=False)
    task = Task(recipe.network.build(len(source.classes)), source, settings)
    keeper = _Keeper(task, recipe, folder, report)
    task.network.fit_scaler(keeper.training_features)
    resume = folder / _RESUME_NAME
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        trainer = Trainer(
            accelerator="cuda" if torch.cuda.is_available() else "cpu",
            devices=settings.devices,
            num_nodes=settings.hosts,
            strategy="ddp" if settings.devices * settings.hosts > 1 else "auto",
            precision=_fastest_precision() if settings.precision == "auto" else settings.precision,
            max_steps=settings.steps,
            gradient_clip_val=5.0,
            callbacks=[keeper],
            plugins=[_AtomicFiles()],
            logger=(CSVLogger if settings.log == "csv" else TensorBoardLogger)(folder, name="logs"),
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        )
        try:
            trainer.fit(task, ckpt_path=resume if resume.exists() else None, weights_only=True)
        except AudioError as error:  # a loader's process wraps the message in its traceback
            raise AudioError(str(error).strip().rpartition("AudioError: ")[2]) from None
    return folder / MODEL_NAME if trainer.is_global_zero else None
