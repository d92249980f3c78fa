"""The input range of each layer, which is all that INT8 needs from audio."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from seld.audio.cuts import frame_count, read_cut
from seld.audio.files import find_audio
from seld.conventions import FRAME_SAMPLES, Floats
from seld.errors import AudioError
from seld_train.networks.base import Network, weighted_layers
from seld_train.networks.memory import Memory

_CLIP_FRAMES = 100
_CLIPPED_SHARE = 2e-5  # clipping the rarest peaks buys finer steps for all other values


def sample_clips(folder: Path, most: int) -> list[Floats]:
    """Up to `most` clips of 10 s, spread evenly over a file or a folder's files."""
    paths = find_audio(folder) if folder.is_dir() else [folder]
    if not paths:
        raise AudioError(f"{folder}: no audio files in this folder")
    cuts = [
        (path, first, min(_CLIP_FRAMES, frames - first))
        for path, frames in zip(paths, map(frame_count, paths), strict=True)
        for first in range(0, frames, _CLIP_FRAMES)
    ]
    clips = [read_cut(*cuts[index]) for index in np.unique(np.linspace(0, len(cuts) - 1, most).round().astype(int))]
    if not any(clip.any() for clip in clips):
        raise AudioError(f"{folder}: holds only silence")
    return [clip for clip in clips if clip.any()]


@torch.no_grad()
def clip_features(network: Network, clips: Sequence[Floats]) -> list[Tensor]:
    """For each clip a batch: the whole clip, or each of its windows."""
    batches = []
    for clip in clips:
        length = network.window * FRAME_SAMPLES if network.window else len(clip)
        audio = torch.from_numpy(np.pad(clip, ((0, -len(clip) % length), (0, 0))))
        batches.append(network.features(audio.unflatten(0, (-1, length)), Memory()))
    return batches


@torch.no_grad()
def measure_ranges(network: Network, features: Iterable[Tensor]) -> dict[str, float]:
    """Run batches of features through an evaluating network, and find the magnitudes that layers receive."""
    peaks: dict[str, list[Tensor]] = {}

    def record(name: str, _layer: nn.Module, inputs: tuple[Tensor]) -> None:
        magnitudes = inputs[0].abs().flatten()
        peak = magnitudes.topk(1 + int(len(magnitudes) * _CLIPPED_SHARE)).values[-1]
        peaks.setdefault(name, []).append(peak.float())

    layers = weighted_layers(network)
    hooks = [layer.register_forward_pre_hook(partial(record, name)) for name, layer in layers.items()]
    try:
        for batch in features:
            network.infer(batch, Memory())
    finally:
        for hook in hooks:
            hook.remove()
    return {name: max(1e-6, float(torch.stack(values).quantile(0.9))) for name, values in peaks.items()}
