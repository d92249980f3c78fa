"""Scoring a network on held-out clips through the runtime's own tracker, and choosing its decoding."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from seld.conventions import FRAME_SAMPLES, Floats
from seld.model.info import Decoding
from seld.scoring.labels import Labels
from seld.scoring.matching import match
from seld.scoring.metrics import Scores, score
from seld.tracking.results import Frame
from seld.tracking.tracker import Tracker
from seld_train.data.example import Example
from seld_train.data.loading import to_tensors
from seld_train.networks.base import Network
from seld_train.networks.memory import Memory

_THRESHOLDS = (0.7, 0.6, 0.5, 0.4, 0.3)
_SUSTAIN = 0.5
_BATCH = 8


def features_of(network: Network, examples: Sequence[Example]) -> list[Tensor]:
    """Batches of features, with the silence after each clip that flushes its last frames out."""
    after = ((0, network.look_ahead * FRAME_SAMPLES), (0, 0))
    maps = [to_tensors(each._replace(audio=np.pad(each.audio, after)), network.features).inputs for each in examples]
    return list(torch.stack(maps).split(_BATCH))


class Validation:
    def __init__(self, network: Network, classes: Sequence[str], examples: Iterator[Example], clips: int) -> None:
        self._classes = classes
        self._features: list[Tensor] = []
        self._references: list[Labels] = []
        examples = islice(examples, clips)
        while batch := list(islice(examples, _BATCH)):
            self._features += features_of(network, batch)
            self._references += [example.labels() for example in batch]

    @torch.no_grad()
    def run(self, network: Network) -> tuple[Scores, Decoding]:
        """The best scores of an evaluating network, and the decoding that gives them."""
        device = next(network.parameters()).device
        outputs: list[tuple[Floats, ...]] = []
        for features in self._features:
            results = network.infer(features.to(device), Memory()).from_frame(network.look_ahead).results()
            arrays = (result.cpu().numpy() for result in results)
            outputs += zip(*arrays, strict=True)
        trials = []
        for threshold in _THRESHOLDS:
            decoding = Decoding((threshold,) * len(self._classes), _SUSTAIN)
            clips = [Tracker(self._classes, decoding).update(clip, [True] * len(clip[0])) for clip in outputs]
            pairs = zip(self._references, map(Labels.from_frames, clips), strict=True)
            trials.append((score(pairs, len(self._classes)), decoding, clips))
        scores, decoding, clips = max(trials, key=lambda trial: trial[0].F or 0)
        return scores, replace(decoding, spread_scale=self._spread_scale(clips))

    def _spread_scale(self, clips: list[list[Frame]]) -> float:
        """The factor that makes `spread` hold 90% of the matched directions."""
        ratios: list[float] = []
        for reference, frames in zip(self._references, clips, strict=True):
            matches = match(reference, Labels.from_frames(frames))
            spreads = np.array([found.spread for frame in frames for found in frame.detections])
            ratios.extend(matches.angle / spreads[matches.prediction_row])
        return max(1e-3, float(np.quantile(ratios, 0.9))) if ratios else 1.0
