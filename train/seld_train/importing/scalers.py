"""Reading the official scalers without running any of their code."""

import math
import pickle
import zipfile
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np

from seld.conventions import Floats
from seld.errors import ModelError
from seld_train.networks.papers.features import MAPS

_LARGEST_BYTES = 16 << 20
_SCALER_NAMES = {"StandardScaler", "NumpyArrayWrapper", "ndarray", "dtype", "scalar"}


class _Inert:
    """Stands in for a class or function in a pickle, and only keeps what it is given."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _JoblibReader(pickle._Unpickler):
    """joblib writes each array's bytes into the stream, right after the object that describes it."""

    dispatch = pickle._Unpickler.dispatch.copy()
    stack: list[Any]

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._file = file

    def find_class(self, module: str, name: str) -> type[_Inert]:
        if name not in _SCALER_NAMES:
            raise ModelError(f"refused, since loading it would run {module}.{name}")
        return type(name, (_Inert,), {})

    def _build(self) -> None:
        state = self.stack.pop()
        self.stack[-1].state = state
        if type(self.stack[-1]).__name__ == "NumpyArrayWrapper":
            if state.get("numpy_array_alignment_bytes"):
                self._file.read(self._file.read(1)[0])
            kind = np.dtype({"f4": "<f4", "f8": "<f8", "i8": "<i8"}[state["dtype"].arguments[0]])
            size = min(_LARGEST_BYTES, math.prod(map(int, state["shape"])) * kind.itemsize)
            self.stack[-1] = np.frombuffer(self._file.read(size), kind)

    dispatch[pickle.BUILD[0]] = _build  # type: ignore[assignment]


def _read_arrays(path: Path) -> tuple[Any, Any]:
    if h5py.is_hdf5(path):
        with h5py.File(path, "r") as file:
            return file["mean"][()], file["std"][()]
    if zipfile.is_zipfile(path):
        with np.load(path, allow_pickle=False) as arrays:
            return arrays["mean"], arrays["std"]
    with path.open("rb") as stream:
        fitted = _JoblibReader(stream).load().state
    return fitted["mean_"], fitted["scale_"]


def read_scaler(path: Path) -> tuple[Floats, Floats]:
    """The (map, 1, band) mean and deviation from EINv2's HDF5, the baseline's joblib file, or an .npz."""
    if path.stat().st_size > _LARGEST_BYTES:
        raise ModelError(f"{path}: larger than the 16 MiB limit for a scaler")
    try:
        mean, deviation = (np.array(array, np.float32).reshape(MAPS, 1, -1) for array in _read_arrays(path))
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
    except Exception:  # a damaged pickle can raise anything
        raise ModelError(f"{path}: not a scaler of {MAPS} FOA feature maps (HDF5, joblib or .npz)") from None
    if mean.shape != deviation.shape or not (np.isfinite(mean + deviation) & (deviation > 0)).all():
        raise ModelError(f"{path}: its deviations are not all positive and finite")
    return mean, deviation
