"""Synthetic scenes that a GPU mixes: loaders cannot mix, nor send, audio as fast as it trains."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import IterableDataset

from seld.conventions import CHANNELS, FRAME_SAMPLES
from seld_train.data.loading import Batch, own_stream
from seld_train.data.synthetic import SyntheticScenes
from seld_train.scenes.mixing import Scene
from seld_train.scenes.stage import Stage


class Order(NamedTuple):
    """A batch to mix. A row is one channel of one frame; each of the batch's is a weighted sum of the stages'."""

    loader: int
    stages: int  # how many of this loader's latest stages the rows count through
    new_stage: Tensor  # (row, sample)
    rows: Tensor
    weights: Tensor
    sum_starts: Tensor  # in `rows`, by channel, example and frame
    labels: tuple[Tensor, ...]


def _stage_rows(stage: Stage) -> Tensor:
    """Sounds have unit power, so half precision holds them."""
    audio = torch.cat([torch.from_numpy(sound).half() for sound in stage.sounds], 1)
    return audio.view(CHANNELS, -1, FRAME_SAMPLES).transpose(0, 1).flatten(0, 1)


def _sums(stages: Sequence[Stage], scenes: Sequence[Scene], frames: int) -> list[Tensor]:
    sounds = [sound for stage in stages for sound in stage.sounds]
    sizes = np.array([sound.shape[1] // FRAME_SAMPLES for sound in sounds])
    numbers = {id(sound): number for number, sound in enumerate(sounds)}
    parts = [(index * frames, part) for index, scene in enumerate(scenes) for part in scene.parts]
    table = [(numbers[id(part.sound)], part.first, origin + part.start, part.length) for origin, part in parts]
    sound, first, start, length = np.array(table, np.int64).reshape(-1, 4).T
    part = np.repeat(np.arange(len(parts)), length)
    step = np.arange(len(part)) - (length.cumsum() - length)[part]
    order = np.argsort(start[part] + step)
    part, step = part[order], step[order]
    heard = (sizes.cumsum() - sizes)[sound[part]] + (first[part] + step) % sizes[sound[part]]
    matrices = np.array([part.matrix for _, part in parts], np.float32).reshape(-1, CHANNELS, CHANNELS)
    channels = np.arange(CHANNELS)
    starts = np.searchsorted(start[part] + step, np.arange(len(scenes) * frames)) + len(part) * channels[:, None]
    rows = np.tile((heard[:, None] * CHANNELS + channels).ravel(), CHANNELS)
    return [torch.from_numpy(each.ravel()) for each in (rows, matrices[part].swapaxes(0, 1), starts * CHANNELS)]


class Orders(IterableDataset[Order]):
    """An endless stream of batches, each with one new stage."""

    def __init__(self, source: SyntheticScenes, frames: int, seed: list[int], batch_size: int) -> None:
        self._source, self._frames, self._seed, self._batch_size = source, frames, seed, batch_size

    def __iter__(self) -> Iterator[Order]:
        loader, rng = own_stream(self._seed)
        for stages, scenes in self._source.rounds(rng, self._frames, self._batch_size):
            labels = zip(*((scene.classes, scene.directions, scene.kinds) for scene in scenes), strict=True)
            rows, weights, starts = _sums(stages, scenes, self._frames)
            stacked = tuple(torch.from_numpy(np.stack(each)) for each in labels)
            yield Order(loader, len(stages), _stage_rows(stages[-1]), rows, weights, starts, stacked)


class Mixer:
    """Keeps each loader's recent stages on the device that its orders are on."""

    def __init__(self) -> None:
        self._stages: dict[int, list[Tensor]] = {}

    def mix(self, order: Order) -> Batch:
        stages = [*self._stages.get(order.loader, []), order.new_stage.float()][-order.stages :]
        self._stages[order.loader] = stages
        sums = nn.functional.embedding_bag(
            order.rows, torch.cat(stages), order.sum_starts, mode="sum", per_sample_weights=order.weights
        )
        return Batch(sums.view(CHANNELS, len(order.labels[0]), -1).permute(1, 2, 0), *order.labels)
