"""A causal Transformer over the recent frames of all tracks."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from seld_train.networks.memory import Memory

# Makes the module that is applied to (batch, frame, track, width), from a maker of one branch.
Branches = Callable[[Callable[[], nn.Module]], nn.Module]


class PerTrack(nn.Module):
    """A separate copy of a layer for each track, as in EINv2."""

    def __init__(self, make: Callable[[], nn.Module], tracks: int) -> None:
        super().__init__()
        self.copies = nn.ModuleList(make() for _ in range(tracks))

    def forward(self, tracks: Tensor) -> Tensor:
        return torch.stack([copy(tracks[:, :, index]) for index, copy in enumerate(self.copies)], 2)


class TrackAttention(nn.Module):
    """A pre-norm encoder layer shaped for few kernels and a small state.

    Attention and feed-forward run side by side, sharing one product in and one out. All heads read one
    memory, which is both key and value. Each head learns how much it prefers recent frames and its own track.
    """

    def __init__(self, width: int, heads: int, context: int, dropout: float, branches: Branches) -> None:
        super().__init__()
        self.heads, self.context, self.depth = heads, context, width // 2
        self.sizes = [heads * self.depth, self.depth, 2 * width]  # queries, memory, feed-forward
        self.project = branches(lambda: nn.Sequential(nn.LayerNorm(width), nn.Linear(width, sum(self.sizes))))
        self.merge = branches(lambda: nn.Linear(sum(self.sizes) - self.depth, width))
        self.dropout = nn.Dropout(dropout)
        self.log_recency = nn.Parameter(torch.linspace(-0.5, -4.0, heads))
        self.own_track = nn.Parameter(torch.linspace(0.0, 3.0, heads))

    def _bias(self, frames: int, tracks: int) -> Tensor:
        """(frame * track * head, frame * track) for queries and keys; keys start `context` frames earlier."""
        device = self.own_track.device
        key_frames = torch.arange(-self.context, frames, device=device)[:, None].expand(-1, tracks).flatten()
        age = torch.arange(frames, device=device)[:, None, None] - key_frames
        by_age = torch.where((age >= 0) & (age <= self.context), -self.log_recency.exp()[:, None] * age, -1e4)
        same_track = torch.eye(tracks, device=device)[:, None, None].expand(-1, -1, self.context + frames, -1)
        bias = by_age[:, None] + self.own_track[:, None] * same_track.flatten(2)
        return bias.reshape(frames * tracks * self.heads, -1)

    def forward(self, tracks: Tensor, memory: Memory) -> Tensor:
        batch, frames, count, _ = tracks.shape
        queries, entries, hidden = self.project(tracks).split(self.sizes, -1)
        entries = memory.extend(entries.flatten(1, 2), self.context * count, dim=1)
        affinity = queries.reshape(batch, -1, self.depth) @ entries.transpose(1, 2) * self.depth**-0.5
        heard = (affinity + self._bias(frames, count).to(affinity.dtype)).softmax(-1) @ entries
        change = self.merge(torch.cat([heard.reshape(batch, frames, count, -1), hidden.relu()], -1))
        result: Tensor = tracks + self.dropout(change)
        return result
