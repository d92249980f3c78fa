"""SpecAugment: hiding stripes of the features."""

import torch
from torch import Tensor

_WIDEST_BANDS = 0.15  # as shares of the axis
_WIDEST_TIME = 0.04


def mask_stripes(features: Tensor, stripes: int) -> Tensor:
    """In half of a (batch, map, time, band) batch, replace `stripes` of each axis by the map's mean."""
    batch, _, steps, bands = features.shape
    device = features.device
    hidden = torch.zeros(batch, 1, steps, bands, dtype=torch.bool, device=device)
    for size, widest, across in ((steps, _WIDEST_TIME, 3), (bands, _WIDEST_BANDS, 2)):
        start, width = torch.rand(2, batch, stripes, 1, device=device)
        offset = torch.arange(size, device=device) / size - start
        hidden |= ((offset >= 0) & (offset < width * widest)).any(1, keepdim=True).unsqueeze(across)
    hidden &= torch.rand(batch, 1, 1, 1, device=device) < 0.5
    return torch.where(hidden, features.mean((2, 3), keepdim=True), features)
