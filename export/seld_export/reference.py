"""PyTorch's answers on audio, which an exported file is held to."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from seld.conventions import SAMPLE_RATE, Floats
from seld.demo.scene import render_demo
from seld_train.networks.base import Network
from seld_train.networks.memory import Memory

_DEMO_SCENES = 3


def demo_clips() -> list[Floats]:
    """Each ends in digital silence, where a careless graph divides by zero."""
    return [np.pad(render_demo(seed)[0], ((0, SAMPLE_RATE), (0, 0))) for seed in range(_DEMO_SCENES)]


@torch.no_grad()
def torch_outputs(network: Network, features: Sequence[Tensor]) -> list[Floats]:
    """The network's outputs, with all clips' frames along the first axis."""
    results = [network.infer(batch, Memory()).results() for batch in features]
    return [torch.cat([part.flatten(0, 1) for part in parts]).numpy() for parts in zip(*results, strict=True)]
