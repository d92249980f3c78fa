"""A recipe's data as one endless stream of examples."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.random import Generator

from seld_train.data.example import NO_CLASS, Example
from seld_train.data.recorded import RecordedScenes
from seld_train.data.splitting import Split
from seld_train.data.synthetic import SyntheticScenes
from seld_train.recipe import Recipe


class Source(Protocol):
    classes: list[str]
    kinds: int  # the widths of an example's labels
    sources: int

    def examples(self, rng: Generator, frames: int) -> Iterator[Example]: ...


class Mixture:
    """Draws each example from one of several sources, by weight."""

    def __init__(self, parts: list[Source], weights: list[float]) -> None:
        self._parts, self._shares = parts, np.array(weights) / sum(weights)
        self.classes = parts[0].classes
        self.kinds, self.sources = max(part.kinds for part in parts), max(part.sources for part in parts)

    def examples(self, rng: Generator, frames: int) -> Iterator[Example]:
        streams = [part.examples(rng, frames) for part in self._parts]
        while True:
            audio, classes, directions, kinds = next(streams[rng.choice(len(streams), p=self._shares)])
            more = ((0, 0), (0, self.sources - classes.shape[1]))
            yield Example(
                audio,
                np.pad(classes, more, constant_values=NO_CLASS),
                np.pad(directions, (*more, (0, 0))),
                np.pad(kinds, ((0, 0), (0, self.kinds - kinds.shape[1]))),
            )


def open_source(recipe: Recipe, split: Split) -> Source:
    """The first data named sets the classes, unless the recipe does. Recordings, if any, alone validate."""
    classes = list(recipe.classes) if recipe.classes else None
    parts: list[Source] = []
    weights = []
    for settings in recipe.all_recordings:
        parts.append(RecordedScenes(settings, classes, split))
        weights.append(settings.weight)
        classes = parts[0].classes
    if recipe.scenes and not (parts and split == "validation"):
        parts.append(SyntheticScenes(recipe.scenes, classes, split, every_class=not parts, remix=split == "train"))
        weights.append(recipe.scenes.weight)
    return parts[0] if len(parts) == 1 else Mixture(parts, weights)
