"""A recipe's data as one endless stream of examples."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from seld_train.data.example import NO_CLASS, UNLABELLED, Example
from seld_train.data.recorded import RecordedScenes
from seld_train.data.splitting import Split
from seld_train.data.synthetic import SyntheticScenes
from seld_train.recipe import Recipe
from seld_train.scenes.library import Library
from seld_train.scenes.settings import SceneSettings
from seld_train.scenes.stand_ins import stand_ins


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


class Rehearsing:
    """Every third example is a scene of stand-in sounds, marked UNLABELLED."""

    def __init__(self, labelled: Source, stand_in_scenes: Source) -> None:
        self._labelled, self._stand_ins = labelled, stand_in_scenes
        self.classes, self.kinds, self.sources = labelled.classes, labelled.kinds, labelled.sources

    def examples(self, rng: Generator, frames: int) -> Iterator[Example]:
        labelled = self._labelled.examples(rng, frames)
        for stand_in in self._stand_ins.examples(rng, frames):
            yield next(labelled)
            yield (last := next(labelled))
            yield last._replace(audio=stand_in.audio, classes=np.full_like(last.classes, UNLABELLED))


def _stand_in_scenes(recipe: Recipe, split: Split) -> Source:
    """Distorted clips may pass for their class, so they train but judge nothing."""
    own = Library.scan(recipe.scenes, None, split).events if recipe.scenes and split == "train" else []
    library = Library.of_formulas(stand_ins([clip for clips in own for clip in clips]))
    return SyntheticScenes(library, SceneSettings((), quiet=0), remix=split == "train")


def open_negatives(recipe: Recipe) -> Source:
    """Held-out scenes with none of the classes that the recipe teaches."""
    parts = [_stand_in_scenes(recipe, "validation")] if recipe.training.rehearse else []
    if recipe.scenes and recipe.scenes.interference:
        alone = replace(recipe.scenes, quiet=1, interference_per_minute=0, overlap=1)
        parts.append(SyntheticScenes(Library.scan(alone, None, "validation"), alone))
    return Mixture(parts, [1.0] * len(parts))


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
        library = Library.scan(recipe.scenes, classes, split, every_class=not (parts or recipe.training.rehearse))
        parts.append(SyntheticScenes(library, recipe.scenes, remix=split == "train"))
        weights.append(recipe.scenes.weight)
    source = parts[0] if len(parts) == 1 else Mixture(parts, weights)
    if recipe.training.rehearse and split == "train":
        return Rehearsing(source, _stand_in_scenes(recipe, split))
    return source
