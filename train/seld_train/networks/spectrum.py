"""A short-time Fourier transform and mel bands from operators that every engine has."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from seld.conventions import CHANNELS, SAMPLE_RATE, Floats

_MOST_PHASES = 32
_CHANNEL_BLOCK = 16  # ONNX Runtime's fastest convolution is 2-D, and takes groups of this many channels


class ConvSpectrum(nn.Module):
    """A windowed DFT in two stages: a grouped 1-D convolution, then one small matrix product.

    Sample n = phases * n1 + n2 and bin k = rows * k2 + k1. The convolution sums over n1, with the window
    and twiddles folded in; the product sums over n2. Real input needs only half of the k1, so bins come out
    in the order of `self.bins`, and some as their conjugates. Neither matters to powers and intensities.
    """

    kernel: Tensor
    combine: Tensor
    window: Tensor
    order: Tensor
    by_phase: Tensor

    def __init__(self, window: Floats, hop: int, highest_hz: float) -> None:
        super().__init__()
        self.size, self.hop = len(window), hop
        self.phases = math.gcd(self.size, hop, _MOST_PHASES)
        taps = math.ceil(self.size / hop)
        self.span = taps * hop  # the samples that one transform reads: the window, then zero weights
        rows = self.size // self.phases
        k1, k2 = np.arange(rows // 2 + 1), np.arange(self.phases)
        self.rows = len(k1)
        bins = rows * k2[:, None] + k1
        bins = np.minimum(bins, self.size - bins)
        wanted = bins.min(1) <= highest_hz / SAMPLE_RATE * self.size
        self.bins = bins[wanted].ravel()

        sample = np.arange(self.span).reshape(taps, -1, self.phases).T[:, None]  # n2, 1, n1 in hop, tap
        padded = np.pad(window, (0, self.span - self.size))
        first = padded[sample] * np.exp(-2j * np.pi * k1[:, None, None] * sample / self.size)
        kernel = np.stack([first.real, first.imag], 1).reshape(-1, hop // self.phases, 1, taps)
        filler = (0, -kernel.shape[1] % _CHANNEL_BLOCK)
        kernel = np.pad(kernel, [(0, 0), filler, (0, 0), (0, 0)])
        by_phase = np.pad(np.arange(hop).reshape(-1, self.phases).T, [(0, 0), filler]).ravel()
        second = np.exp(-2j * np.pi * np.outer(k2[wanted], k2) / self.phases)
        to_real, to_imaginary = (np.stack([second.real, -second.imag], 2), np.stack([second.imag, second.real], 2))
        combine = np.concatenate([to_real, to_imaginary]).reshape(-1, 2 * self.phases)
        for name, table in {"kernel": kernel, "combine": combine, "window": window}.items():
            self.register_buffer(name, torch.tensor(table, dtype=torch.float32), persistent=False)
        for name, indices in {"order": self.bins, "by_phase": by_phase}.items():
            self.register_buffer(name, torch.tensor(indices), persistent=False)

    def mel_matrix(self, bands: int, lowest_hz: float, highest_hz: float) -> Tensor:
        """Slaney's triangles of unit area, as (output bin, band). A bin that comes out twice counts once."""
        knee, step = 15.0, math.log(6.4) / 27  # linear below 1 kHz (15 mel), logarithmic above
        limits = [
            hz * knee / 1000 if hz < 1000 else knee + math.log(hz / 1000) / step for hz in (lowest_hz, highest_hz)
        ]
        mels = np.linspace(limits[0], limits[1], bands + 2)
        edges = np.where(mels < knee, mels * 1000 / knee, 1000 * np.exp((mels - knee) * step))
        low, centre, high = edges[:-2], edges[1:-1], edges[2:]
        hz = self.bins[:, None] * SAMPLE_RATE / self.size
        triangles = np.minimum((hz - low) / (centre - low), (high - hz) / (high - centre)).clip(0)
        copies = np.bincount(self.bins)[self.bins, None]
        return torch.tensor(triangles * 2 / (high - low) / copies, dtype=torch.float32)

    def forward(self, audio: Tensor) -> Tensor:
        """(batch, whole hops of samples, channel) to (batch, frame, channel, real and imaginary, bin)."""
        if self.training:  # equal powers and intensities, in half the time
            pieces = audio.mT.contiguous().unfold(2, self.span, self.hop)[..., : self.size]
            whole = torch.view_as_real(torch.fft.rfft(pieces * self.window)).permute(0, 2, 1, 4, 3)
            return whole.gather(4, self.order.expand(*whole.shape[:4], -1))
        batch = audio.shape[0]
        # The channels stay interleaved along time, so one dilated convolution serves all four.
        # ONNX Runtime swaps two axes far faster than it permutes many, and TensorRT makes one kernel of either.
        by_sample = audio.reshape(-1, self.hop, CHANNELS).mT.reshape(batch, -1, self.hop).mT
        columns = by_sample.index_select(1, self.by_phase).unsqueeze(2)
        partial = nn.functional.conv2d(columns, self.kernel, dilation=(1, CHANNELS), groups=self.phases)
        spectrum = self.combine @ partial.movedim(1, -1).reshape(-1, 2 * self.phases, self.rows)
        return spectrum.reshape(batch, -1, CHANNELS, 2, len(self.bins))


def periodic_hann(size: int) -> Floats:
    return np.hanning(size + 1)[:-1]
