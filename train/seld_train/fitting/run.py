"""A training run in a folder: fit, validate, save, and resume."""

import ctypes
import logging
import platform
import warnings
from pathlib import Path
from typing import Any, Literal

import msgspec
import torch
from lightning import Trainer, seed_everything
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from lightning.pytorch.plugins.io import TorchCheckpointIO

from seld.errors import AudioError, SettingsError
from seld.files import replacing
from seld_train.data.sources import open_source
from seld_train.fitting.inheriting import Teacher
from seld_train.fitting.keeper import MODEL_NAME, RESUME_NAME, Keeper, Report
from seld_train.fitting.task import Task
from seld_train.fitting.validation import Validation
from seld_train.recipe import Recipe

_RECIPE_NAME = "recipe.json"
_FREE_ON_RESUME = (
    "steps",
    "minutes",
    "precision",
    "devices",
    "hosts",
    "workers",
    "validate_every",
    "validation_clips",
    "false_alarms",
    "save_every",
    "log",
)
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


class _AtomicFiles(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        with replacing(Path(path)) as scratch:
            torch.save(checkpoint, scratch)


def _identity(recipe: Recipe) -> bytes:
    settings = msgspec.to_builtins(recipe)
    for free in _FREE_ON_RESUME:
        del settings["training"][free]
    return msgspec.json.format(msgspec.json.encode(settings))


def _stored_identity(marker: Path) -> bytes | None:
    """Read as a recipe, so that a key which it does not name has its default."""
    try:
        return _identity(msgspec.json.decode(marker.read_bytes(), type=Recipe))
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _claim(folder: Path, recipe: Recipe) -> None:
    """Refuse a folder that holds another recipe's work."""
    marker, identity = folder / _RECIPE_NAME, _identity(recipe)
    occupied = (folder / MODEL_NAME).exists() or (folder / RESUME_NAME).exists()
    if occupied and _stored_identity(marker) != identity:
        raise SettingsError(f"{folder}: holds a run of another recipe; choose another --output")
    if occupied and not (folder / RESUME_NAME).exists():
        raise SettingsError(f"{folder}: holds a model but no {RESUME_NAME} to go on from; choose another --output")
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
    _keep_freed_memory()
    torch.set_num_threads(max(1, torch.get_num_threads() // settings.devices - settings.workers))
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    teacher = Teacher(settings.start_from, source.classes) if settings.start_from else None
    seed_everything(settings.seed, verbose=False)
    rehearsed = teacher if settings.rehearse else None
    task = Task(recipe.network.build(len(source.classes)), source, settings, rehearsed)
    if settings.pretrained:
        task.network.load_pretrained(Path(settings.pretrained))
    if teacher:
        teacher.hand_over(task.network)
    _claim(folder, recipe)
    validation = Validation(task.network, recipe, source, task.frames, rehearsed)
    if not teacher:
        task.network.fit_scaler(validation.training_features)
    resume = folder / RESUME_NAME
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        trainer = Trainer(
            accelerator="cuda" if torch.cuda.is_available() else "cpu",
            devices=settings.devices,
            num_nodes=settings.hosts,
            strategy="ddp" if settings.devices * settings.hosts > 1 else "auto",
            precision=_fastest_precision() if settings.precision == "auto" else settings.precision,
            max_steps=settings.most_steps or -1,
            max_epochs=-1,
            benchmark=True,
            gradient_clip_val=5.0,
            callbacks=[Keeper(task, validation, folder, report)],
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
