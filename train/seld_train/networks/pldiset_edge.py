"""PLDISET made causal and small."""

from collections.abc import Callable
from itertools import pairwise
from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor, nn

from seld.conventions import AXIS_CHANNELS, CHANNELS
from seld_train.networks.base import Dropout, Network, Settings, TrackCount, Tracks, Width
from seld_train.networks.edge_features import BANDS, FEATURES, HOPS_PER_FRAME, EdgeFeatures
from seld_train.networks.gaussian import filter_directions
from seld_train.networks.memory import Memory
from seld_train.networks.track_attention import PerTrack, TrackAttention

_LEAST_FORGETTING = 0.02  # per frame: bounds the filter's state however long it runs


class EdgeSettings(Settings, frozen=True, tag="pldiset-edge"):
    tracks: TrackCount = 3
    channels: Annotated[tuple[Width, ...], Meta(min_length=2, max_length=7)] = (16, 32, 64, 96, 96)
    width: Width = 128
    layers: Annotated[int, Meta(ge=1, le=12)] = 1
    heads: Annotated[int, Meta(ge=1, le=16)] = 4
    context: Annotated[int, Meta(ge=1, le=200)] = 39  # past frames that each layer attends to
    look_ahead: Annotated[int, Meta(ge=0, le=2)] = 2  # frames
    highest_hz: Annotated[float, Meta(ge=2000, le=12000)] = 7400.0
    dropout: Dropout = 0.1
    shared: bool = True  # False gives each track its own Transformers and output branch, as in EINv2

    def build(self, classes: int) -> Network:
        return PldisetEdge(self, classes)


class CausalConv(nn.Module):
    """A 3x3 convolution over (time, band) that sees the two steps before each one.

    A CPU's integer kernels want the channels last, so a layer that they can run keeps its past that way.
    """

    def __init__(self, inputs: int, outputs: int, band_stride: int, channels_last: bool = True) -> None:
        super().__init__()
        self.channels_last = channels_last
        self.layers = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride=(1, band_stride), padding=(0, 1), bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
        )

    def forward(self, maps: Tensor, memory: Memory) -> Tensor:
        if self.channels_last:
            series = memory.extend(maps.movedim(1, -1), 2, dim=1).movedim(-1, 1)
        else:
            series = memory.extend(maps, 2, dim=2)
        result: Tensor = self.layers(series)
        return result


class PldisetEdge(Network):
    """Features, convolutions, track generation, a shared Transformer and one shared output branch.

    The branch does not regress a direction. It weights the time-frequency bins, and their weighted
    intensity is the observation of a Kalman filter whose noise the branch also sets.
    """

    objective = "filtered"
    head_layers = ("generate_tracks", "transformers", "output")

    def __init__(self, settings: EdgeSettings, classes: int, more_trunk: int = 0) -> None:
        super().__init__()
        self.look_ahead, self.tracks = settings.look_ahead, settings.tracks
        channels, width = settings.channels, settings.width

        def branches(make: Callable[[], nn.Module]) -> nn.Module:
            return make() if settings.shared else PerTrack(make, settings.tracks)

        self.features = EdgeFeatures(settings.highest_hz)
        self.detail = CausalConv(FEATURES, channels[0], band_stride=1, channels_last=False)
        self.convolutions = nn.ModuleList(CausalConv(*sizes, band_stride=2) for sizes in pairwise(channels))
        trunk_size = channels[-1] * (BANDS >> len(channels) - 1) + more_trunk
        self.dropout = nn.Dropout(settings.dropout)
        self.generate_tracks = nn.Linear(trunk_size, settings.tracks * width)
        self.transformers = nn.ModuleList(
            TrackAttention(width, settings.heads, settings.context, settings.dropout, branches)
            for _ in range(settings.layers)
        )
        # Class logits, a query over the bins, a bias for each band, log precision, forgetting.
        self.answer_sizes = [classes, CHANNELS + channels[0], BANDS, 1, 1]
        self.output = branches(lambda: _output_branch(width, self.answer_sizes))
        self.class_layers = [name for name, layer in self.named_modules() if isinstance(layer, _Answer)]
        self.embedding_size = trunk_size + width

    def infer(self, features: Tensor, memory: Memory) -> Tracks:
        detail = self.detail(features, memory)
        maps = self._loudest_hop(self.convolutions[0](detail, memory))
        for convolution in self.convolutions[1:]:
            maps = convolution(maps, memory)
        trunk = self.dropout(self.trunk(features, maps))
        tracks = self.generate_tracks(trunk).unflatten(2, (self.tracks, -1))
        for transformer in self.transformers:
            tracks = transformer(tracks, memory)
        logits, query, band_bias, log_precision, forgetting = self.output(tracks).float().split(self.answer_sizes, -1)
        keys = torch.cat([features[:, :CHANNELS].to(detail.dtype), detail], 1)
        pooled = self._pool(keys, query, band_bias, memory).float()
        with torch.autocast(features.device.type, enabled=False):
            # The observation is the pooled vector's direction; a longer vector is a more precise one.
            length = torch.linalg.vector_norm(pooled, dim=-1, keepdim=True)
            evidence = torch.cat([pooled, length], -1) * log_precision.clamp(max=9).exp()
            log_retention = -_LEAST_FORGETTING - (forgetting.clamp(max=30).exp() + 1).log()
            mean, variance = filter_directions(evidence, log_retention, memory)
        raw = {"logits": logits, "embedding": torch.cat([trunk, tracks.mean(2)], -1)}
        return Tracks(logits.sigmoid(), mean, variance, raw)

    def trunk(self, features: Tensor, maps: Tensor) -> Tensor:
        """What the tracks of each frame are made from."""
        return maps.transpose(1, 2).flatten(2)

    def _loudest_hop(self, maps: Tensor) -> Tensor:
        if self.training:  # equal results: pooling trains faster, and TensorRT fuses a reduction
            return nn.functional.max_pool2d(maps, (HOPS_PER_FRAME, 1))
        batch, channels, _, bands = maps.shape
        by_hop = maps.movedim(1, -1).reshape(-1, HOPS_PER_FRAME, bands * channels)
        return by_hop.amax(1).reshape(batch, -1, bands, channels).movedim(-1, 1)

    def _pool(self, keys: Tensor, query: Tensor, band_bias: Tensor, memory: Memory) -> Tensor:
        """Each track's weighted mean of the intensity (x, y, z) over the bins of a frame."""
        batch, frames = query.shape[:2]
        bins = keys.reshape(batch, -1, frames, HOPS_PER_FRAME * BANDS).transpose(1, 2)
        if self.look_ahead == 2:  # one frame of hindsight for the weights, one of foresight for the filter
            bins = memory.extend(bins, 1, dim=1)[:, :-1].contiguous()
        affinity = query @ bins + torch.cat([band_bias] * HOPS_PER_FRAME, -1)
        pooled: Tensor = affinity.softmax(-1) @ bins[:, :, :CHANNELS].mT
        return pooled.index_select(3, torch.tensor(AXIS_CHANNELS, device=pooled.device))


class _Answer(nn.Linear):
    """The last layer of an output branch."""


def _output_branch(width: int, sizes: list[int]) -> nn.Module:
    """Starts with silent tracks, even weights and a filter that remembers a few frames."""
    layer = _Answer(2 * width, sum(sizes))
    with torch.no_grad():
        layer.weight *= 0.3
        for bias, value in zip(layer.bias.split(sizes), (-4.0, 0.0, 0.0, 3.0, -1.0), strict=True):
            bias.fill_(value)
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), layer)
