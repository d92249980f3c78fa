"""Scoring a network on held-out clips through the runtime's own tracker, and making a checkpoint of it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from importlib.metadata import version
from itertools import islice

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from seld.board.system import machine_name
from seld.conventions import FRAME_SAMPLES
from seld.model.info import Decoding
from seld.scoring.counting import Count
from seld.scoring.labels import Labels
from seld.scoring.metrics import Scores, summarize
from seld_train.calibration import measure_ranges
from seld_train.checkpoint import Checkpoint, CheckpointInfo
from seld_train.data.example import Example
from seld_train.data.loading import to_tensors
from seld_train.data.sources import Source, open_negatives, open_source
from seld_train.fitting.decoding import (
    SUSTAIN,
    Outputs,
    best_thresholds,
    count_matches,
    spread_scale,
    usual_peak,
    waking_scores,
)
from seld_train.fitting.history import History
from seld_train.fitting.inheriting import Teacher
from seld_train.networks.base import Network
from seld_train.networks.memory import Memory
from seld_train.recipe import Recipe

_BATCH = 8
_SLACK = 0.005
_ROUGH_THRESHOLD = 0.3
_CALIBRATION_CLIPS = 64


def features_of(network: Network, examples: Sequence[Example]) -> Tensor:
    """A batch of features, with the silence after each clip that flushes its last frames out."""
    after = ((0, network.look_ahead * FRAME_SAMPLES), (0, 0))
    return torch.stack(
        [to_tensors(each._replace(audio=np.pad(each.audio, after)), network.features).inputs for each in examples]
    )


class _Clips:
    """The first examples of a source, as batches of features."""

    def __init__(self, network: Network, source: Source, frames: int, count: int) -> None:
        self.features: list[Tensor] = []
        self.references: list[Labels] = []
        examples: Iterator[Example] = islice(source.examples(np.random.default_rng(0), frames), count)
        while batch := list(islice(examples, _BATCH)):
            self.features.append(features_of(network, batch))
            self.references += [example.labels() for example in batch]

    @torch.no_grad()
    def outputs(self, network: Network) -> list[Outputs]:
        device = next(network.parameters()).device
        outputs: list[Outputs] = []
        for features in self.features:
            results = network.infer(features.to(device), Memory()).from_frame(network.look_ahead).results()
            outputs += zip(*(result.cpu().numpy() for result in results), strict=True)
        return outputs


class Validation:
    def __init__(self, network: Network, recipe: Recipe, seen: Source, frames: int, teacher: Teacher | None) -> None:
        """`teacher` is one whose classes are rehearsed."""
        self._recipe, self._classes, self._teacher = recipe, seen.classes, teacher
        count, self._false_alarms = recipe.training.validation_clips, recipe.training.false_alarms
        self._held_out = _Clips(network, open_source(recipe, "validation"), frames, count)
        self._negatives = None if self._false_alarms is None else _Clips(network, open_negatives(recipe), frames, count)
        self.training_features = _Clips(network, seen, frames, min(_CALIBRATION_CLIPS, count)).features
        self._present = sorted({int(index) for labels in self._held_out.references for index in labels.classes})

    def run(self, network: Network, step: int, history: History) -> tuple[Scores, Checkpoint]:
        """Score an evaluating network at its best thresholds."""
        references, outputs = self._held_out.references, self._held_out.outputs(network)
        decoding = self._decoding(network, outputs)
        # Clips are too short to tell how often a stream is awake, so they are scored as if it were.
        counts = count_matches(references, outputs, replace(decoding, waking=None))
        by_class = {self._classes[index]: summarize(counts[:, [index]]) for index in self._present}
        if self._teacher:  # a rehearsed class has no clip to be scored on
            counts[: Count.ERRORS, np.setdiff1d(range(len(self._classes)), self._present)] = 0
        scores = summarize(counts)
        device = next(network.parameters()).device
        ranges = measure_ranges(network, (batch.to(device) for batch in self.training_features))
        history.curve.append((step, round(history.seconds / 60, 2), scores.F))
        origin = {
            "trained_by": f"seld-edge {version('seld-edge')}",
            "trained_on": torch.cuda.get_device_name(device) if device.type == "cuda" else machine_name(),
            "steps": step,
            "curve": list(history.curve),
            "waiting_for_data": round(history.waiting / history.seconds, 3),
            "validation": {name: value for name, value in asdict(scores).items() if value is not None},
            "by_class": {name: {"F": own.F, "LE": own.LE, "LR": own.LR} for name, own in by_class.items()},
        }
        info = CheckpointInfo(
            network=self._recipe.network,
            classes=tuple(self._classes),
            decoding=decoding,
            input_ranges=self._teacher.widened(ranges) if self._teacher else ranges,
            origin=origin,
        )
        return scores, Checkpoint(network, info)

    def _decoding(self, network: Network, outputs: list[Outputs]) -> Decoding:
        references, teacher = self._held_out.references, self._teacher
        # The scale of `spread` has a say in which detections are kept, so it is found before the thresholds.
        rough = Decoding((_ROUGH_THRESHOLD,) * len(self._classes), SUSTAIN)
        scale = (teacher.info.decoding.spread_scale if teacher else None) or spread_scale(references, outputs, rough)
        # Where waking guards against false events, a lower threshold announces sooner at little cost.
        thresholds = best_thresholds(references, outputs, scale, _SLACK if self._negatives else 0)
        waking = list(thresholds)
        learned = teacher.new if teacher else range(len(thresholds))
        if self._negatives and self._false_alarms is not None and learned:
            scores = waking_scores(self._negatives.outputs(network), learned, self._false_alarms)
            for index, score in zip(learned, scores, strict=True):
                if teacher:  # a class that was only just learned is less sure, and must still be found alone
                    score = min(score, usual_peak(references, outputs, index))
                waking[index] = max(score, thresholds[index])
        if teacher:
            teacher.restore_levels(thresholds, waking, self._present)
        else:
            scale = spread_scale(references, outputs, Decoding(tuple(thresholds), SUSTAIN, scale))
        return Decoding(tuple(thresholds), SUSTAIN, scale, waking=None if waking == thresholds else tuple(waking))
