"""Picking a back end."""

from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from seld.backends.base import Backend, BackendName
from seld.backends.cpu import CpuBackend
from seld.errors import BackendError, SettingsError
from seld.model.file import ModelFile


def open_backend(model: ModelFile, name: BackendName, engine: Path | None = None) -> Backend:
    """`tensorrt` never falls back; `auto` does, and its description says why."""
    if name not in get_args(BackendName):
        raise SettingsError(f"no back end named {name!r}; choose from {', '.join(get_args(BackendName))}")
    if engine and name == "cpu":
        raise SettingsError("an engine file cannot run on the CPU back end")
    if name == "cpu":
        return CpuBackend(model)
    try:
        if not find_spec("pycuda"):  # settled here, to keep a start on the CPU quick
            raise BackendError("TensorRT needs pycuda; install the 'jetson' extra")
        from seld.backends.tensorrt.backend import TensorRtBackend

        return TensorRtBackend(model, engine)
    except BackendError as error:
        if name == "tensorrt" or engine:
            raise
        return CpuBackend(model, why=str(error))
