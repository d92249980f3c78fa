"""The papers' networks without their features, as ONNX Runtime runs them best."""

import logging
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnxruntime
from onnxruntime import quantization
from torch import Tensor, nn

from seld.conventions import Floats
from seld_bench.subjects import PAPERS, untrained
from seld_export.graph import trace
from seld_export.precision import at_precision
from seld_train.networks.base import Network
from seld_train.networks.memory import Memory

RIVALS = ("seldnet", "einv2")


class _NetworkAlone(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor) -> list[Tensor]:
        tracks = self.network.infer(features, Memory())
        return [tracks.raw["vectors"]] if "vectors" in tracks.raw else [tracks.scores, tracks.direction]


class _OneBatch(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, features: Floats) -> None:
        self._batches = iter([{"features": features}])

    def get_next(self) -> dict[str, Floats] | None:
        return next(self._batches, None)


def rival_updates(name: str) -> dict[str, Callable[[], object]]:
    """One run on a window, by precision.

    INT8 here is ONNX Runtime's own, with unsigned activations: not legal for TensorRT, but its fastest.
    """
    network, features = untrained(*PAPERS[name])
    graph = trace(_NetworkAlone(at_precision(network, "fp32", {})), (features,), ["features"])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        paths = {precision: Path(folder) / f"{precision}.onnx" for precision in ("fp32", "int8")}
        paths["fp32"].write_bytes(graph.SerializeToString())
        logging.disable(logging.WARNING)  # advice to preprocess a graph that is already simplified
        try:
            quantization.quantize_static(
                paths["fp32"],
                paths["int8"],
                _OneBatch(features.numpy()),
                op_types_to_quantize=["Conv", "Gemm", "MatMul", "Relu", "MaxPool", "AveragePool"],
                activation_type=quantization.QuantType.QUInt8,
            )
        finally:
            logging.disable(logging.NOTSET)
        sessions = {
            key: onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]) for key, path in paths.items()
        }
    return {key: partial(session.run, None, {"features": features.numpy()}) for key, session in sessions.items()}
