"""The causal feature layer: log-mel and intensity from raw audio."""

import math

import torch
from torch import Tensor, nn

from seld.conventions import CHANNELS, FRAME_SAMPLES
from seld_train.networks.memory import Memory
from seld_train.networks.spectrum import ConvSpectrum, periodic_hann

HOP = 480
HOPS_PER_FRAME = FRAME_SAMPLES // HOP
BANDS = 64
LOWEST_HZ = 60.0
ENERGY_FLOOR = 1e-9
FEATURES = 7
LEVEL_MAP = 5
LEVEL_PER_DECADE = 0.125 * math.log(10)  # of energy
_LEVEL_OFFSET = 0.125 * math.log(ENERGY_FLOOR) + 0.75


class EdgeFeatures(nn.Module):
    """Seven maps of (20 ms hop, mel band), each within about -2 to 2.

    In order: W's share of the energy, intensity over energy (y, z, x), that vector's squared length (1 for a
    plane wave, 0 for a diffuse field), log energy, and log energy less its mean over the bands.
    """

    mel: Tensor

    def __init__(self, highest_hz: float) -> None:
        super().__init__()
        self.spectrum = ConvSpectrum(periodic_hann(2 * HOP), HOP, highest_hz)
        # Energy is counted in floors, since the exporter takes the addition of a tiny constant for a no-op.
        mel = self.spectrum.mel_matrix(BANDS, LOWEST_HZ, highest_hz) / ENERGY_FLOOR
        self.register_buffer("mel", mel, persistent=False)

    def forward(self, audio: Tensor, memory: Memory) -> Tensor:
        """(batch, sample, channel) to (batch, feature, hop, band)."""
        spectrum = self.spectrum(memory.extend(audio, HOP, dim=1))
        products = [(spectrum * spectrum[:, :, :1]).sum(3), (spectrum * spectrum).flatten(2, 3).sum(2, keepdim=True)]
        with_omni, energy = (torch.cat(products, 2) @ self.mel).split([CHANNELS, 1], 2)
        energy = energy + 1
        shares = with_omni / (energy * 0.5)
        coherence = (shares * shares)[:, :, 1:].sum(2, keepdim=True)
        level = energy.log()
        contrast = (level - level.mean(3, keepdim=True)) * 0.2
        return torch.cat([shares, coherence, level * 0.125 + _LEVEL_OFFSET, contrast], 2).transpose(1, 2)
