"""SELDnet, the DCASE 2023 and 2024 baseline, with multi-ACCDOA output."""

import torch
from torch import Tensor, nn

from seld_train.networks.base import Dropout, Network, Settings, Tracks, Width, WindowFrames, constant_variance
from seld_train.networks.memory import Memory
from seld_train.networks.papers.blocks import SelfAttention, TwoWayGru, normed_conv
from seld_train.networks.papers.features import MAPS, Scaler, WindowFeatures

SOURCES_PER_CLASS = 3
_HOP, _BANDS, _WIDTH = 480, 64, 128
_POOLING = ((5, 4), (1, 4), (1, 2))


class SeldnetSettings(Settings, frozen=True, tag="seldnet"):
    channels: Width = 64
    window: WindowFrames = 50
    dropout: Dropout = 0.05
    distance: bool = False  # the 2024 output: a fourth axis in metres, and no tanh

    def build(self, classes: int) -> Network:
        return Seldnet(self, classes)


class Seldnet(Network):
    """Each class has three vectors whose length is its activity. Each vector becomes a track of one class."""

    objective = "adpit"
    head_layers = ("recurrent", "attentions", "norms", "output")
    own_class: Tensor

    def __init__(self, settings: SeldnetSettings, classes: int) -> None:
        super().__init__()
        self.tracks, self.window, self.has_distance = (SOURCES_PER_CLASS * classes, settings.window, settings.distance)
        self.classes = classes
        size = settings.channels
        self.features = WindowFeatures("seldnet", _HOP, _BANDS)
        self.scaler = Scaler(_BANDS)
        self.convolutions = nn.Sequential(
            *(
                nn.Sequential(
                    *normed_conv(inputs, size, bias=True),
                    nn.ReLU(),
                    nn.MaxPool2d(pooling),
                    nn.Dropout2d(settings.dropout),
                )
                for inputs, pooling in zip((MAPS, size, size), _POOLING, strict=True)
            )
        )
        self.recurrent = TwoWayGru(2 * size, _WIDTH, settings.dropout)
        self.attentions = nn.ModuleList(SelfAttention(_WIDTH, settings.dropout) for _ in range(2))
        self.norms = nn.ModuleList(nn.LayerNorm(_WIDTH) for _ in range(2))
        self.output = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.Linear(_WIDTH, self.tracks * (3 + settings.distance)))
        self.register_buffer("own_class", torch.eye(classes).repeat(SOURCES_PER_CLASS, 1), persistent=False)

    def multi_accdoa(self, features: Tensor) -> Tensor:
        """The official network's output: (batch, frame, source * axis * class)."""
        series = self.convolutions(self.scaler(features)).transpose(1, 2).flatten(2)
        forward, backward = self.recurrent(series).tanh().split(_WIDTH, -1)
        series = forward * backward
        for attention, norm in zip(self.attentions, self.norms, strict=True):
            series = norm(series + attention(series))
        output: Tensor = self.output(series).float()
        return output if self.has_distance else output.tanh()

    def infer(self, features: Tensor, memory: Memory) -> Tracks:
        by_class = self.multi_accdoa(features).unflatten(2, (SOURCES_PER_CLASS, -1, self.classes)).transpose(3, 4)
        direction, distance = by_class.flatten(2, 3)[..., :3], by_class.flatten(2, 3)[..., 3:]
        activity = torch.linalg.vector_norm(direction, dim=-1, keepdim=True).clamp(max=1)
        return Tracks(
            activity * self.own_class,
            direction,
            constant_variance(direction),
            {"vectors": by_class[..., :3]},
            distance.clamp(min=0) if self.has_distance else None,
        )
