"""Linear Gaussian systems that turn noisy directions into a belief."""

import torch
from torch import Tensor

from seld_train.networks.memory import Memory


def filter_directions(evidence: Tensor, log_retention: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
    """A Kalman filter in information form, with the prior N(0, I) and observations y = x + N(0, I / p).

    `evidence` is (batch, frame, track, 4): p * y, then p. Before each frame, the belief relaxes toward the
    prior and keeps the share exp(`log_retention`) of what it has learned. That makes the recursion linear,
    so a block of frames is one matrix product and the graph has no loop.

    Returns the posterior mean and its variance along each axis; the covariance is variance * I.
    """
    series = memory.prepend(evidence.transpose(1, 2), 1, dim=2)
    source = torch.arange(series.shape[2], device=series.device)  # 0 is the belief so far
    frame = source[1:, None]
    # Summing each span apart, rather than subtracting running sums, keeps long blocks exact.
    spans = (frame >= source[1:]).to(series.dtype) @ (log_retention.transpose(1, 2) * (frame > source))
    belief = (spans.exp() * (frame >= source)) @ series
    memory.keep(belief, 1, dim=2)
    weighted, precision = belief.transpose(1, 2).split([3, 1], -1)
    variance = 1 / (1 + precision)
    return weighted * variance, variance


def posterior(observation: Tensor, matrix: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and covariance of x ~ N(0, I), given `observation` = `matrix` x + N(0, diag(`noise`))."""
    weighted = matrix.T / noise.unsqueeze(-2)
    first, second, third = (torch.eye(3, device=matrix.device) + weighted @ matrix).unbind(-2)
    # No engine has a matrix inverse; a 3x3 one is three cross products.
    adjugate = torch.stack([_cross(second, third), _cross(third, first), _cross(first, second)], -1)
    covariance = adjugate / (first * adjugate[..., 0]).sum(-1)[..., None, None]
    return (covariance @ (weighted @ observation.unsqueeze(-1))).squeeze(-1), covariance


def _cross(left: Tensor, right: Tensor) -> Tensor:
    return left.roll(-1, -1) * right.roll(1, -1) - left.roll(1, -1) * right.roll(-1, -1)
