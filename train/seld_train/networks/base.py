"""What training and export expect of a network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import torch
from msgspec import Meta, Struct
from torch import Tensor, nn

from seld.errors import SettingsError
from seld_train.networks.memory import Memory
from seld_train.networks.papers.features import Scaler

Objective = Literal["filtered", "regression", "activity", "adpit"]
Width = Annotated[int, Meta(ge=2, le=2048)]
TrackCount = Annotated[int, Meta(ge=1, le=16)]
Dropout = Annotated[float, Meta(ge=0, lt=1)]
WindowFrames = Annotated[int, Meta(ge=2, le=600)]


class Tracks(NamedTuple):
    """A network's answer, shaped (batch, frame, track, ...)."""

    scores: Tensor  # from 0 to 1, one for each class
    direction: Tensor  # x, y, z, of any length
    variance: Tensor  # of `direction` along each axis
    raw: dict[str, Tensor]  # what the network's objective needs
    distance: Tensor | None = None  # metres

    def results(self) -> list[Tensor]:
        """The outputs of a model file, in order."""
        return [self.scores, self.direction, self.variance, *([] if self.distance is None else [self.distance])]

    def from_frame(self, first: int, examples: Tensor | slice = slice(None)) -> "Tracks":
        scores, direction, variance, *distance = (result[examples, first:] for result in self.results())
        raw = {name: values[examples, first:] for name, values in self.raw.items()}
        return Tracks(scores, direction, variance, raw, *distance)


class Network(nn.Module):
    """`step(audio, state) -> (tracks, state)`, with the state in a `Memory`.

    A streaming network's output frame t describes frame t - `look_ahead` of the audio. A windowed one has no
    state, and answers for every frame of its window at once.
    """

    features: nn.Module  # (audio, memory) -> (batch, map, time, band); no trained weights, always FP32
    objective: Objective
    tracks: int
    look_ahead = 0
    window: int | None = None  # frames
    has_distance = False
    head_layers: Sequence[str]  # all that follows the trunk
    class_layers: Sequence[str] = ()  # those whose first outputs are the classes' logits, where classes can be added
    pretrained_layers: Sequence[str] = ()  # which learn slowly, so as to keep what they know
    embedding_size = 0  # of raw["embedding"], from which training also learns to name interference

    def forward(self, audio: Tensor, memory: Memory) -> Tracks:
        """`audio` is (batch, whole frames of samples, channel)."""
        return self.infer(self.features(audio, memory), memory)

    def infer(self, features: Tensor, memory: Memory) -> Tracks:
        raise NotImplementedError

    def load_pretrained(self, path: Path) -> None:
        raise SettingsError("training.pretrained is for the teacher network")

    def fit_scaler(self, features: Sequence[Tensor]) -> None:
        """Set the feature statistics, in a network that has them, from batches of training features."""
        for layer in self.children():
            if isinstance(layer, Scaler):
                layer.fit(features)


class Settings(Struct, frozen=True, forbid_unknown_fields=True, tag_field="name"):
    """A network's shape. Checkpoints store every field, so a default may change; a field's meaning may not."""

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)

    def build(self, classes: int) -> Network:
        raise NotImplementedError


def constant_variance(direction: Tensor) -> Tensor:
    """For a network with no covariance: one angle for every direction, which validation then scales."""
    return torch.sum(direction * direction, -1, keepdim=True) * 0.01


def count_parameters(network: Network) -> dict[Literal["trunk", "heads"], int]:
    sizes = [(name.partition(".")[0], weight.numel()) for name, weight in network.named_parameters()]
    heads = sum(size for layer, size in sizes if layer in network.head_layers)
    return {"trunk": sum(size for _, size in sizes) - heads, "heads": heads}


def weighted_layers(network: Network) -> dict[str, nn.Conv2d | nn.Linear]:
    """The layers that FP16 and INT8 apply to, by name."""
    return {name: layer for name, layer in network.named_modules() if isinstance(layer, nn.Conv2d | nn.Linear)}
