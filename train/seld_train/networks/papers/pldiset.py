"""PLDISET (Wu et al., 2023): EINv2's towers, generated tracks, and one branch that all tracks share."""

import torch
from torch import Tensor, nn

from seld_train.networks.base import Network, TrackCount, Tracks
from seld_train.networks.gaussian import posterior
from seld_train.networks.memory import Memory
from seld_train.networks.papers.blocks import CrossStitch, EncoderLayer, TwoTowers
from seld_train.networks.papers.einv2 import HOP, TowerSettings
from seld_train.networks.papers.features import Scaler, WindowFeatures

_LEAST_NOISE = 1e-3


class PldisetSettings(TowerSettings, frozen=True, tag="pldiset"):
    tracks: TrackCount = 3

    def build(self, classes: int) -> Network:
        return Pldiset(self, classes)


def _positions(frames: int, width: int) -> Tensor:
    angles = torch.arange(frames)[:, None] / 10 ** (8 * torch.arange(width // 2) / width)
    return 0.1 * torch.stack([angles.sin(), angles.cos()], 2).flatten(1)


class Pldiset(Network):
    objective = "regression"
    head_layers = (
        "generate_tracks",
        "stitches",
        "detection",
        "direction",
        "classify",
        "observe",
        "noise",
        "observation_matrix",
    )
    positions: Tensor

    def __init__(self, settings: PldisetSettings, classes: int) -> None:
        super().__init__()
        self.tracks, self.window = settings.tracks, settings.window
        width = settings.channels[-1]
        self.features = WindowFeatures("ein", HOP, settings.bands)
        self.scaler = Scaler(settings.bands)
        self.towers = TwoTowers(settings.channels)
        self.generate_tracks = nn.ModuleList(nn.Linear(width, settings.tracks * width) for _ in range(2))
        self.stitches = nn.ModuleList(CrossStitch(width) for _ in range(2))
        self.detection, self.direction = (
            nn.ModuleList(EncoderLayer(width, settings.dropout) for _ in range(2)) for _ in range(2)
        )
        self.classify, self.observe, self.noise = (nn.Linear(width, outputs) for outputs in (classes, 3, 3))
        self.observation_matrix = nn.Parameter(torch.eye(3))
        self.register_buffer("positions", _positions(settings.window, width), persistent=False)

    def infer(self, features: Tensor, memory: Memory) -> Tracks:
        embeddings = self.towers(self.scaler(features))
        detection, direction = self.stitches[0](
            *(
                generate(embedding).unflatten(2, (self.tracks, -1)).transpose(1, 2).flatten(0, 1)
                for generate, embedding in zip(self.generate_tracks, embeddings, strict=True)
            )
        )
        noise = self.noise(direction)
        detection, direction = self.stitches[1](
            self.detection[0](detection + self.positions), self.direction[0](direction + self.positions)
        )
        logits, observation, noise = (
            output.float().unflatten(0, (-1, self.tracks)).transpose(1, 2)
            for output in (
                self.classify(self.detection[1](detection)),
                self.observe(self.direction[1](direction)),
                noise,
            )
        )
        with torch.autocast(features.device.type, enabled=False):
            noise = nn.functional.softplus(noise - 2) + _LEAST_NOISE
            mean, covariance = posterior(observation, self.observation_matrix, noise)
        variance = (covariance[..., 0, :1] + covariance[..., 1, 1:2] + covariance[..., 2, 2:]) / 3
        return Tracks(logits.sigmoid(), mean, variance, {"logits": logits, "variance": variance})
