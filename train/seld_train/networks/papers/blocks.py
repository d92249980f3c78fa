"""Layers that several of the papers share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from seld.conventions import CHANNELS
from seld_train.networks.papers.features import MAPS

HEADS = 8


def normed_conv(inputs: int, outputs: int, size: int = 3, band_stride: int = 1, bias: bool = False) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, size, (1, band_stride), size // 2, bias=bias), nn.BatchNorm2d(outputs)]


def conv_tower(maps: int, channels: Sequence[int], time_pooling: Sequence[int]) -> nn.ModuleList:
    """Blocks of two 3x3 convolutions and an average pooling that halves the bands."""
    return nn.ModuleList(
        nn.Sequential(
            *normed_conv(inputs, outputs),
            nn.ReLU(),
            *normed_conv(outputs, outputs),
            nn.ReLU(),
            nn.AvgPool2d((steps, 2)),
        )
        for inputs, outputs, steps in zip((maps, *channels), channels, time_pooling, strict=False)
    )


def mean_over_bands(maps: Tensor) -> Tensor:
    """(batch, channel, frame, band) to (batch, frame, channel)."""
    return maps.mean(3).transpose(1, 2)


class CrossStitch(nn.Module):
    """Mixes the detection and direction branches with a 2x2 matrix for each channel."""

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.mix = nn.Parameter(torch.empty(2, 2, *shape).uniform_(0.1, 0.9))

    def forward(self, detection: Tensor, direction: Tensor) -> tuple[Tensor, Tensor]:
        first, second = (self.mix[row, 0] * detection + self.mix[row, 1] * direction for row in (0, 1))
        return first, second


class TwoTowers(nn.Module):
    """EINv2's extractor: detection sees the log-mels, direction all maps, stitched between blocks."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.detection = conv_tower(CHANNELS, channels, (2, 2, 1, 1))
        self.direction = conv_tower(MAPS, channels, (2, 2, 1, 1))
        self.stitches = nn.ModuleList(CrossStitch(size, 1, 1) for size in channels[:-1])

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        detection, direction = features[:, :CHANNELS], features
        for depth in range(len(self.detection)):
            detection, direction = self.detection[depth](detection), self.direction[depth](direction)
            if depth < len(self.stitches):
                detection, direction = self.stitches[depth](detection, direction)
        return mean_over_bands(detection), mean_over_bands(direction)


class SelfAttention(nn.Module):
    """Multi-head attention from plain linear layers, so that they can be quantized."""

    def __init__(self, width: int, dropout: float, heads: int = HEADS) -> None:
        super().__init__()
        self.heads = heads
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, series: Tensor) -> Tensor:
        by_head = self.project(series).unflatten(2, (3 * self.heads, -1)).transpose(1, 2)
        queries, keys, values = by_head.split(self.heads, 1)
        if series.is_cuda:  # one kernel, but an operator that JetPack 6 cannot import
            dropped = self.dropout.p * self.training
            heard = nn.functional.scaled_dot_product_attention(queries, keys, values, dropout_p=dropped)
        else:
            heard = self.dropout((queries @ keys.transpose(2, 3) * queries.shape[3] ** -0.5).softmax(-1)) @ values
        result: Tensor = self.merge(heard.transpose(1, 2).flatten(2))
        return result


class EncoderLayer(nn.Module):
    """A post-norm Transformer layer."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.attention, self.dropout = SelfAttention(width, dropout), nn.Dropout(dropout)
        self.widen, self.narrow = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, series: Tensor) -> Tensor:
        series = self.first_norm(series + self.dropout(self.attention(series)))
        result: Tensor = self.second_norm(series + self.dropout(self.narrow(self.dropout(self.widen(series).relu()))))
        return result


class TwoWayGru(nn.Module):
    """Two bidirectional layers over (batch, frame, feature)."""

    def __init__(self, inputs: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, hidden, 2, batch_first=True, dropout=dropout, bidirectional=True)

    def forward(self, series: Tensor) -> Tensor:
        result: Tensor = self.gru(series)[0]
        return result
