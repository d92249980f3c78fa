"""From a recipe's data to batches of tensors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import IterableDataset, get_worker_info

from seld_train.data.example import Example
from seld_train.data.sources import Source
from seld_train.networks.memory import Memory


class Batch(NamedTuple):
    """As `Example`, as tensors."""

    inputs: Tensor  # audio, or features where the loader computes them
    classes: Tensor
    directions: Tensor
    kinds: Tensor


@torch.no_grad()
def to_tensors(example: Example, features: nn.Module | None) -> Batch:
    audio = torch.from_numpy(example.audio)
    inputs = audio if features is None else features(audio[None], Memory())[0]
    return Batch(inputs, *map(torch.from_numpy, example[1:]))


def own_stream(seed: list[int]) -> tuple[int, np.random.Generator]:
    """The calling loader's number, and random numbers that no other has."""
    number = worker.id if (worker := get_worker_info()) else 0
    return number, np.random.default_rng([*seed, number])


class TrainingExamples(IterableDataset[Batch]):
    """An endless stream that differs for each seed and worker.

    For a network on the CPU, pass its `features`: the loader's processes then share the work.
    """

    def __init__(self, source: Source, frames: int, seed: list[int], features: nn.Module | None) -> None:
        self._source, self._frames, self._seed, self._features = source, frames, seed, features

    def __iter__(self) -> Iterator[Batch]:
        _, rng = own_stream(self._seed)
        return (to_tensors(example, self._features) for example in self._source.examples(rng, self._frames))
