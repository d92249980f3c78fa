"""EINv2 (Cao et al., 2021): two towers, then two Transformers and two output layers for each track."""

from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor, nn

from seld_train.networks.base import Dropout, Network, Settings, TrackCount, Tracks, WindowFrames, constant_variance
from seld_train.networks.memory import Memory
from seld_train.networks.papers.blocks import HEADS, EncoderLayer, TwoTowers
from seld_train.networks.papers.features import Scaler, WindowFeatures

HOP = 600
Channels = Annotated[int, Meta(ge=HEADS, le=2048, multiple_of=HEADS)]
Bands = Annotated[int, Meta(ge=16, le=512)]


class TowerSettings(Settings, frozen=True):
    tracks: TrackCount = 2
    channels: tuple[Channels, Channels, Channels, Channels] = (64, 128, 256, 512)
    bands: Bands = 256
    window: WindowFrames = 40
    dropout: Dropout = 0.2


class Einv2Settings(TowerSettings, frozen=True, tag="einv2"):
    def build(self, classes: int) -> Network:
        return Einv2(self, classes)


class Einv2(Network):
    objective = "regression"
    head_layers = ("detection", "direction")

    def __init__(self, settings: Einv2Settings, classes: int) -> None:
        super().__init__()
        self.tracks, self.window = settings.tracks, settings.window
        width = settings.channels[-1]
        self.features = WindowFeatures("ein", HOP, settings.bands)
        self.scaler = Scaler(settings.bands)
        self.towers = TwoTowers(settings.channels)
        self.detection, self.direction = (
            nn.ModuleList(
                nn.Sequential(*(EncoderLayer(width, settings.dropout) for _ in range(2)), nn.Linear(width, outputs))
                for _ in range(settings.tracks)
            )
            for outputs in (classes, 3)
        )

    def infer(self, features: Tensor, memory: Memory) -> Tracks:
        detection, direction = self.towers(self.scaler(features))
        logits = torch.stack([branch(detection) for branch in self.detection], 2).float()
        vectors = torch.stack([branch(direction) for branch in self.direction], 2).float().tanh()
        return Tracks(logits.sigmoid(), vectors, constant_variance(vectors), {"logits": logits})
