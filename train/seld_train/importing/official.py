"""An official checkpoint and its scaler as one of ours."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import torch

from seld.errors import ModelError
from seld.model.info import Decoding
from seld_train.calibration import clip_features, measure_ranges, sample_clips
from seld_train.checkpoint import Checkpoint, CheckpointInfo, check_shapes
from seld_train.data.datasets import PUBLISHED
from seld_train.importing.scalers import read_scaler
from seld_train.importing.weights import convert, read_weights
from seld_train.networks.papers.einv2 import Einv2Settings

_CLIPS = 60
_THRESHOLD = 0.5
_SELDNET_MERGE_DEGREES = 15.0


def _usual_classes(count: int) -> tuple[str, ...]:
    """The names of the data set that each official code base trains on, or else numbers."""
    usual = (PUBLISHED[name].classes for name in ("tau2020", "starss23"))
    return next((names for names in usual if len(names) == count), tuple(f"class_{index}" for index in range(count)))


def import_official(path: Path, scaler: Path | None, audio: Path | None, classes: Sequence[str] | None) -> Checkpoint:
    """`audio` gives the INT8 ranges and, if there is no `scaler`, fits one."""
    official = read_weights(path)
    if scaler is None and audio is None:
        raise ModelError(f"{path}: is useless without its scaler; give --scaler FILE, or --audio DIR to fit one")
    moments = read_scaler(scaler) if scaler else None
    bands = moments[0].shape[2] if moments else Einv2Settings().bands
    settings, count, weights = convert(official, len(classes) if classes else None, bands, path)
    if classes and len(classes) != count:
        raise ModelError(f"{path}: has {count} classes, but {len(classes)} are named")
    merge_degrees = 0.0 if isinstance(settings, Einv2Settings) else _SELDNET_MERGE_DEGREES
    info = CheckpointInfo(
        network=settings,
        classes=tuple(classes or _usual_classes(count)),
        decoding=Decoding((_THRESHOLD,) * count, spread_scale=None, merge_degrees=merge_degrees),
        input_ranges={},
        origin={"imported_from": path.name, "scaler": scaler.name if scaler else "fitted on other audio"},
    )
    try:
        msgspec.convert(msgspec.to_builtins(info), CheckpointInfo)
    except msgspec.ValidationError as error:
        raise ModelError(f"{path}: describes a network past our limits ({error})") from None
    network = settings.build(count).eval()
    features = clip_features(network, sample_clips(audio, _CLIPS)) if audio else []
    if moments:
        weights["scaler.mean"], weights["scaler.deviation"] = map(torch.from_numpy, moments)
    else:
        network.fit_scaler(features)
        weights |= {name: value for name, value in network.state_dict().items() if name.startswith("scaler.")}
    check_shapes(network, weights, path)
    network.load_state_dict(weights)
    return Checkpoint(network, msgspec.structs.replace(info, input_ranges=measure_ranges(network, features)))
