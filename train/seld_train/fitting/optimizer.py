"""Muon for hidden matrices and AdamW for the rest. torch's own Muon takes no convolution weights."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ADAM_RMS = 0.2  # scaling updates to AdamW's usual size lets both share one learning rate


def _orthogonalized(matrix: Tensor) -> Tensor:
    tall = matrix.shape[0] > matrix.shape[1]
    wide = matrix.T if tall else matrix
    wide = (wide / (wide.norm() + 1e-7)).to(torch.bfloat16 if wide.is_cuda else wide.dtype)
    linear, cubic, quintic = _NEWTON_SCHULZ
    for _ in range(5):
        gram = wide @ wide.T
        wide = wide.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), wide, beta=linear)
    result: Tensor = wide.T if tall else wide
    return result


class Muon(torch.optim.AdamW):
    def __init__(self, weights: Sequence[nn.Parameter], learning_rate: float, weight_decay: float) -> None:
        matrices = [weight for weight in weights if weight.dim() > 1]
        others = [weight for weight in weights if weight.dim() <= 1]
        groups = [{"params": matrices, "weight_decay": weight_decay}, {"params": others, "weight_decay": 0.0}]
        super().__init__(groups, learning_rate, betas=(0.9, 0.98))

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        group = self.param_groups[0]
        for weight in group["params"]:
            if weight.grad is None:
                continue
            if not self.state[weight]:  # AdamW expects a step when it loads its state
                self.state[weight] = {"momentum": torch.zeros_like(weight), "step": torch.zeros(())}
            momentum = self.state[weight]["momentum"]
            momentum.lerp_(weight.grad, 1 - _MOMENTUM)
            update = _orthogonalized(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.add_(update.view_as(weight), alpha=-group["lr"] * _ADAM_RMS * max(update.shape) ** 0.5)
            weight.grad = None  # so that AdamW passes over it
        super().step()
        return loss
