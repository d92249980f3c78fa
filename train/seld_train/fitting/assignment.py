"""Permutation-invariant training: which source each track answers for."""

from functools import cache
from itertools import permutations

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from seld_train.data.example import NO_CLASS

_MOST_TRACKS_TRIED = 4  # up to here, trying every order where the cost lies is faster than solving each frame


def one_source_per_track(classes: Tensor, directions: Tensor, tracks: int) -> tuple[Tensor, Tensor]:
    """Pad the sources with silence, or keep the first active ones of each frame."""
    missing = tracks - classes.shape[2]
    if missing >= 0:
        return nn.functional.pad(classes, (0, missing), value=NO_CLASS), nn.functional.pad(
            directions, (0, 0, 0, missing)
        )
    kept = (classes == NO_CLASS).argsort(dim=2, stable=True)[:, :, :tracks]
    return classes.gather(2, kept), directions.gather(2, kept[..., None].expand(-1, -1, -1, 3))


@cache
def _orders(tracks: int, device: torch.device) -> Tensor:
    return torch.tensor(list(permutations(range(tracks))), device=device)


def assign(cost: Tensor, frames: int) -> Tensor:
    """The source for each track, from a square (batch, frame, track, source) cost.

    The cost is averaged over `frames` first, so that an event is not asked to change track for a moment.
    """
    if frames > 1:
        cost = nn.functional.avg_pool2d(cost.flatten(2), (frames | 1, 1), 1, (frames // 2, 0)).view_as(cost)
    if cost.shape[2] <= _MOST_TRACKS_TRIED:
        orders = _orders(cost.shape[2], cost.device)
        return orders[cost[:, :, orders[0], orders].sum(-1).argmin(-1)]
    matrices = cost.nan_to_num().flatten(0, 1).cpu().numpy()
    sources = np.array([linear_sum_assignment(matrix)[1] for matrix in matrices])
    return torch.from_numpy(sources).to(cost.device).view(cost.shape[:3])
