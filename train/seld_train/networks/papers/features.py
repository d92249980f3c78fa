"""The papers' features: four log-mels and three intensity maps (y, z, x) of a whole window."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from seld.conventions import CHANNELS, SAMPLE_RATE
from seld_train.networks.memory import Memory
from seld_train.networks.spectrum import ConvSpectrum, periodic_hann

MAPS = 7
_FFT = 1024
_FLOOR_POWER = 1e-10
_SELDNET_FLOOR = 1e-8
_SELDNET_WINDOW = 960
_SELDNET_RANGE_DB = 80


class WindowFeatures(nn.Module):
    """As in the EIN-SELD code (`ein`) or the DCASE baseline's (`seldnet`)."""

    mel: Tensor

    def __init__(self, style: Literal["ein", "seldnet"], hop: int, bands: int) -> None:
        super().__init__()
        self.style = style
        length = _FFT if style == "ein" else _SELDNET_WINDOW
        self.spectrum = ConvSpectrum(np.pad(periodic_hann(length), (_FFT - length) // 2), hop, SAMPLE_RATE / 2)
        mel = self.spectrum.mel_matrix(bands, 20 if style == "ein" else 0, SAMPLE_RATE / 2)
        self.register_buffer("mel", mel, persistent=False)

    def forward(self, audio: Tensor, memory: Memory) -> Tensor:
        """(batch, sample, channel) to (batch, map, hop, band), with hop k centred on sample k * hop."""
        half, span = _FFT // 2, self.spectrum.span
        centred = nn.functional.pad(
            audio.transpose(1, 2), (half, half), "reflect" if self.style == "ein" else "constant"
        )
        # The EIN code keeps the hop that is centred on the window's end, and its convolutions see that one.
        length = audio.shape[1] + span - (0 if self.style == "ein" else self.spectrum.hop)
        fitted = nn.functional.pad(centred, (0, span))[..., :length]
        spectrum = self.spectrum(fitted.transpose(1, 2))
        power = (spectrum * spectrum).sum(3)
        intensity = (spectrum[:, :, 1:] * spectrum[:, :, :1]).sum(3)
        decibels = 10 * (power @ self.mel).clamp(min=_FLOOR_POWER).log10()
        if self.style == "ein":
            scale = (intensity * intensity).sum(2, keepdim=True).sqrt() + torch.finfo(torch.float32).eps
        else:
            energy = power[:, :, :1] + power[:, :, 1:].sum(2, keepdim=True) / (CHANNELS - 1)
            # Counted in floors, since the exporter takes the addition of a tiny constant for a no-op.
            intensity, scale = intensity / _SELDNET_FLOOR, energy / _SELDNET_FLOOR + 1
            decibels = torch.maximum(decibels, decibels.amax((1, 3), keepdim=True) - _SELDNET_RANGE_DB)
        return torch.cat([decibels, intensity / scale @ self.mel], 2).transpose(1, 2)


class Scaler(nn.Module):
    """The mean and deviation of each map and band, fitted before training."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, bands: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(MAPS, 1, bands))
        self.register_buffer("deviation", torch.ones(MAPS, 1, bands))

    def fit(self, batches: Iterable[Tensor]) -> None:
        sums = torch.zeros(3, *self.mean.shape, dtype=torch.float64)
        for batch in batches:
            sums += torch.stack([batch.double().pow(power).sum((0, 2)).unsqueeze(1) for power in range(3)])
        mean = sums[1] / sums[0]
        deviation = (sums[2] / sums[0] - mean.square()).clamp(min=0).sqrt()
        self.mean.copy_(mean)
        self.deviation.copy_(torch.where(deviation > 1e-6, deviation, 1))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.deviation
