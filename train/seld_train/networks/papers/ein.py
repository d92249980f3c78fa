"""EIN (Cao et al., 2020): a convolutional branch for classes, a ResNet-18 for directions, and one for activity."""

import torch
from torch import Tensor, nn

from seld.conventions import CHANNELS
from seld_train.networks.base import Network, Settings, TrackCount, Tracks, Width, WindowFrames, constant_variance
from seld_train.networks.memory import Memory
from seld_train.networks.papers.blocks import TwoWayGru, conv_tower, mean_over_bands, normed_conv
from seld_train.networks.papers.einv2 import Bands
from seld_train.networks.papers.features import MAPS, Scaler, WindowFeatures

_HOP, _HOPS_PER_FRAME = 480, 5


class EinSettings(Settings, frozen=True, tag="ein"):
    tracks: TrackCount = 2
    channels: tuple[Width, Width, Width, Width] = (64, 128, 256, 512)
    bands: Bands = 128
    gru_width: Width = 256
    window: WindowFrames = 50

    def build(self, classes: int) -> Network:
        return Ein(self, classes)


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, band_stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *normed_conv(inputs, outputs, 3, band_stride), nn.ReLU(), *normed_conv(outputs, outputs)
        )
        reshapes = band_stride > 1 or inputs != outputs
        self.shortcut = nn.Sequential(*(normed_conv(inputs, outputs, 1, band_stride) if reshapes else []))

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.body(maps) + self.shortcut(maps))


def _resnet18(channels: tuple[int, ...]) -> nn.Sequential:
    layers = [*normed_conv(MAPS, channels[0]), nn.ReLU(), nn.AvgPool2d((_HOPS_PER_FRAME, 2))]
    for stage, (inputs, outputs) in enumerate(zip((channels[0], *channels), channels, strict=False)):
        layers += [_Residual(inputs, outputs, 2 if stage else 1), _Residual(outputs, outputs, 1)]
    return nn.Sequential(*layers)


class Ein(Network):
    objective = "activity"
    head_layers = ("classify", "locate", "activate")

    def __init__(self, settings: EinSettings, classes: int) -> None:
        super().__init__()
        self.tracks, self.window = settings.tracks, settings.window
        width, hidden = settings.channels[-1], settings.gru_width
        self.features = WindowFeatures("ein", _HOP, settings.bands)
        self.scaler = Scaler(settings.bands)
        self.detection_tower = nn.Sequential(*conv_tower(CHANNELS, settings.channels, (_HOPS_PER_FRAME, 1, 1, 1)))
        self.direction_tower = _resnet18(settings.channels)
        self.classify, self.locate, self.activate = (
            nn.Sequential(TwoWayGru(inputs, hidden, 0.0), nn.Linear(2 * hidden, settings.tracks * outputs))
            for inputs, outputs in ((width, classes + 1), (width, 2), (2 * width, 1))  # the last class is silence
        )

    def infer(self, features: Tensor, memory: Memory) -> Tracks:
        features = self.scaler(features)
        detection = mean_over_bands(self.detection_tower(features[:, :CHANNELS]))
        direction = mean_over_bands(self.direction_tower(features))
        logits, angles, activity = (
            output.float().unflatten(2, (self.tracks, -1))
            for output in (
                self.classify(detection),
                self.locate(direction),
                self.activate(torch.cat([detection, direction], 2)),
            )
        )
        best = logits.amax(-1, keepdim=True)
        # The best class scores the track's activity, unless silence beats it.
        scores = activity.sigmoid() * (logits[..., :-1] - best).exp() * (logits[..., -1:] < best)
        azimuth, elevation = angles.split(1, -1)
        vectors = torch.cat([elevation.cos() * azimuth.cos(), elevation.cos() * azimuth.sin(), elevation.sin()], -1)
        raw = {"logits": logits, "angles": angles, "activity": activity}
        return Tracks(scores, vectors, constant_variance(vectors), raw)
