"""Reading an official checkpoint without running any of its code, and renaming its weights."""

import re
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seld.errors import ModelError
from seld_train.networks.papers.einv2 import Einv2Settings
from seld_train.networks.papers.seldnet import SeldnetSettings

Weights = dict[str, Tensor]

_ATTENTION = {r"in_proj_(weight|bias)": r"project.\1", r"out_proj\.": "merge."}
_SELDNET = {
    r"^conv_block_list\.(\d+)\.(conv|bn)": lambda found: f"convolutions.{int(found[1]) // 3}.{int(found[2] == 'bn')}",
    r"^gru\.": "recurrent.gru.",
    r"^mhsa_block_list": "attentions",
    r"^layer_norm_list": "norms",
    r"^fnn_list": "output",
    **_ATTENTION,
}
_EINV2 = {
    r"^(sed|doa)_conv_block(\d)\.0\.double_conv": lambda found: f"towers.{found[1]}.{int(found[2]) - 1}",
    r"^(sed|doa)_trans_track(\d+)\.layers": lambda found: f"{found[1]}.{int(found[2]) - 1}",
    r"^fc_(sed|doa)_track(\d+)": lambda found: f"{found[1]}.{int(found[2]) - 1}.2",
    r"^stitch\.(\d)": r"towers.stitches.\1.mix",
    r"\bsed\b": "detection",
    r"\bdoa\b": "direction",
    "self_attn": "attention",
    "linear1": "widen",
    "linear2": "narrow",
    "norm1": "first_norm",
    "norm2": "second_norm",
    **_ATTENTION,
}


def _numpy_arrays() -> list[Any]:
    """What unpickling a plain array needs: EINv2's files hold the states of numpy's random generators."""
    multiarray = import_module("numpy._core.multiarray")
    makers = [
        (getattr(multiarray, name), f"numpy.{package}.multiarray.{name}")
        for package in ("core", "_core")
        for name in ("_reconstruct", "scalar")
    ]
    return [*makers, np.ndarray, np.dtype, *(type(np.dtype(code)) for code in ("u4", "i4", "i8", "f4", "f8"))]


def read_weights(path: Path) -> Weights:
    """A file from torch.save, whatever its suffix, or an .npz of the same names."""
    try:
        if path.suffix.lower() == ".npz":
            with np.load(path, allow_pickle=False) as arrays:
                stored = {name: torch.from_numpy(arrays[name]) for name in arrays}
        else:
            with torch.serialization.safe_globals(_numpy_arrays()):
                stored = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, zipfile.BadZipFile) as error:
        raise ModelError(f"{path}: cannot be read, or is truncated ({error})") from None
    except Exception as error:  # a damaged pickle can raise anything
        if named := re.search(r"GLOBAL (\S+)", str(error)):
            raise ModelError(f"{path}: refused, since loading it would run {named[1]}") from None
        raise ModelError(f"{path}: not a PyTorch checkpoint, or a truncated one") from None
    weights = stored.get("model", stored) if isinstance(stored, dict) else None
    if not isinstance(weights, dict) or not all(
        isinstance(name, str) and isinstance(value, Tensor) for name, value in weights.items()
    ):
        raise ModelError(f"{path}: holds no state dict")
    return {name.removeprefix("module."): value for name, value in weights.items()}


def _renamed(weights: Weights, rules: dict[str, Any]) -> Weights:
    renamed = {}
    for name, value in weights.items():
        for pattern, replacement in rules.items():
            name = re.sub(pattern, replacement, name)
        renamed[name] = value
    return renamed


def _simultaneous(stitch: Tensor) -> Tensor:
    """The official code feeds the new detection map into the direction map. This matrix does both at once."""
    (a00, a01), (a10, a11) = stitch.permute(1, 2, 0)
    return torch.stack([a00, a01, a10 * a00, a10 * a01 + a11]).view(2, 2, -1, 1, 1)


def convert(
    weights: Weights, classes: int | None, bands: int, path: Path
) -> tuple[Einv2Settings | SeldnetSettings, int, Weights]:
    """The network's settings, its number of classes, and the weights under our names."""
    if "fc_sed_track1.weight" in weights and "stitch.0" in weights:
        tracks = sum(bool(re.fullmatch(r"fc_sed_track\d+\.weight", name)) for name in weights)
        ours = _renamed({name: value for name, value in weights.items() if name != "pe.pe"}, _EINV2)
        ours |= {
            name: _simultaneous(value)
            for name, value in ours.items()
            if name.endswith(".mix") and value.shape[1:] == (2, 2)
        }
        return Einv2Settings(tracks=tracks, bands=bands), len(weights["fc_sed_track1.weight"]), ours
    if "fnn_list.1.weight" in weights and "conv_block_list.0.conv.weight" in weights:
        if weights["conv_block_list.0.conv.weight"].shape[1:2] != (7,):
            raise ModelError(f"{path}: was trained on the MIC format; only FOA checkpoints can be imported")
        outputs = len(weights["fnn_list.1.weight"])
        # Three vectors for each class, of three axes or, with distance, four.
        counts = [outputs // width for width in (9, 12) if outputs % width == 0 and classes in (None, outputs // width)]
        if len(counts) != 1:
            raise ModelError(
                f"{path}: its {outputs} outputs do not settle the multi-ACCDOA classes; name them with --classes"
            )
        return SeldnetSettings(distance=outputs == 12 * counts[0]), counts[0], _renamed(weights, _SELDNET)
    raise ModelError(f"{path}: neither an EINv2 checkpoint nor one of the DCASE 2023 or 2024 baseline")
