"""The state that a streaming network carries from one block of audio to the next."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Memory:
    """Hands each layer its past, in call order, and collects the state for the next block.

    With no past, every layer starts from zeros: offline is streaming from a fresh state.
    """

    def __init__(self, past: Sequence[Tensor] = ()) -> None:
        self._past = past
        self.state: list[Tensor] = []

    def prepend(self, block: Tensor, length: int, dim: int) -> Tensor:
        """`block` after the calling layer's past, which is `length` long in `dim`."""
        if self._past:
            return torch.cat([self._past[len(self.state)], block], dim)
        return nn.functional.pad(block, (0, 0) * (block.dim() - dim - 1) + (length, 0))

    def keep(self, series: Tensor, length: int, dim: int) -> None:
        """Make the end of `series` the calling layer's next past."""
        self.state.append(series[(slice(None),) * dim + (slice(-length, None),)])

    def extend(self, block: Tensor, length: int, dim: int) -> Tensor:
        """`block` with the `length` entries that came before it along `dim`."""
        series = self.prepend(block, length, dim)
        self.keep(series, length, dim)
        return series
