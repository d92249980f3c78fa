"""From a checkpoint to a model file that agrees with it."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from msgspec.structs import replace

from seld.backends.cpu import CpuBackend
from seld.conventions import Floats
from seld.detector import Detector
from seld.errors import ModelError
from seld.model.agreement import TOLERANCES, Agreement, compare, run_steps
from seld.model.file import ModelFile
from seld.model.info import Precision
from seld.timing import Latency, live_update, time_calls
from seld_export.cpu_nodes import add_cpu_nodes
from seld_export.graph import describe, to_onnx
from seld_export.legality import find_faults
from seld_export.precision import at_precision
from seld_export.reference import demo_clips, torch_outputs
from seld_export.sensitivity import layers_to_spare, sensitivities
from seld_train.calibration import clip_features, measure_ranges
from seld_train.checkpoint import Checkpoint
from seld_train.networks.base import weighted_layers

_log = logging.getLogger("seld.export")
_TIMING_SECONDS = 0.5
_COMPARED_CLIPS = 6


@dataclass(frozen=True)
class Exported:
    model: ModelFile
    agreement: Agreement

    def latency(self) -> Latency:
        """Of one 100 ms update, on one CPU thread."""
        detector = Detector(self.model.info, CpuBackend(self.model), hop_frames=1)
        return Latency.of(time_calls(live_update(detector), _TIMING_SECONDS))


def _compared(graph: onnx.ModelProto, clips: Sequence[Floats], reference: Sequence[Floats]) -> Exported:
    model = ModelFile.parse(graph.SerializeToString(), Path("the exported graph"))
    backend = CpuBackend(model)
    outputs = zip(*(run_steps(backend.start(), model.info, clip) for clip in clips), strict=True)
    return Exported(model, compare(reference, [np.concatenate(parts) for parts in outputs]))


def export_model(checkpoint: Checkpoint, precision: Precision, calibration: Sequence[Floats] | None = None) -> Exported:
    """Convert, check, and compare with PyTorch: on some of the calibration clips, or else on demo scenes."""
    network, ranges = checkpoint.network, checkpoint.info.input_ranges
    if calibration and precision == "int8":
        ranges = measure_ranges(network, clip_features(network, calibration))
    clips = calibration[:: -(-len(calibration) // _COMPARED_CLIPS)] if calibration else demo_clips()
    features = clip_features(network, clips)
    reference = torch_outputs(network, features)
    layers = list(weighted_layers(network))

    def trial(chosen: Collection[str]) -> Agreement:
        return compare(reference, torch_outputs(at_precision(network, precision, ranges, chosen), features))

    spared: list[str] = []
    if precision == "int8" and not (first := trial(layers)).within("int8"):
        _log.info("with every layer in INT8, %s; each layer alone:", first)
        ranking = sensitivities(layers, trial)
        spared = layers_to_spare(ranking, trial)
        for layer, agreement in ranking.items():
            _log.info("  %s: %s%s", layer, agreement, "; kept in float" if layer in spared else "")

    info = replace(describe(network, checkpoint.info, precision), float_layers=tuple(spared))
    graph = to_onnx(at_precision(network, precision, ranges, [layer for layer in layers if layer not in spared]), info)
    if faults := find_faults(graph):
        raise ModelError(f"the graph is not fit for TensorRT: {faults[0]}; nothing was written")
    exported = _compared(graph, clips, reference)
    if not exported.agreement.within(precision):
        remedy = "; try --calibration DIR with audio like yours, or --fp16" if precision == "int8" else ""
        raise ModelError(
            f"against PyTorch, {exported.agreement}, past {describe_tolerance(precision)}; nothing was written{remedy}"
        )
    if precision == "int8":
        add_cpu_nodes(graph)
        if (integer := _compared(graph, clips, reference)).agreement.within(precision):
            return Exported(integer.model, exported.agreement)
        _log.info("with integer kernels, %s; so a CPU will multiply in float", integer.agreement)
    return exported


def describe_tolerance(precision: Precision) -> str:
    scores, degrees = TOLERANCES[precision]
    return f"the tolerance of {scores:.1%} and {degrees} degrees"
