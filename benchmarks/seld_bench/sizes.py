"""Counting the work in a model file."""

import math
from collections.abc import Iterator

import numpy as np
import onnx

from seld.backends.tensorrt.builder import build_engine
from seld.backends.tensorrt.library import installed_package
from seld.conventions import CHANNELS, FRAME_SAMPLES, FRAMES_PER_SECOND
from seld.model.file import open_session
from seld.model.info import AUDIO, ModelInfo
from seld_bench.report import Size


def _shapes(model: onnx.ModelProto, info: ModelInfo, names: set[str]) -> dict[str, tuple[int, ...]]:
    """By running a live step, since shape inference gives up on computed shapes."""
    shapes = {each.name: tuple(each.dims) for each in model.graph.initializer}
    computed = sorted(names - shapes.keys())
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in computed)
    inputs = {AUDIO: (info.step_frames, FRAME_SAMPLES, CHANNELS), **info.state}
    zeros = {name: np.zeros(shape, np.float32) for name, shape in inputs.items()}
    values = open_session(model.SerializeToString(), threads=1).run(computed, zeros)
    return shapes | {name: value.shape for name, value in zip(computed, values, strict=True)}


def multiply_adds(graph: bytes, info: ModelInfo) -> Iterator[tuple[onnx.NodeProto, int]]:
    """For each convolution, matrix product and GRU in one live step."""
    model = onnx.load_from_string(graph)
    products = [node for node in model.graph.node if node.op_type in ("Conv", "MatMul", "Gemm", "GRU")]
    shapes = _shapes(model, info, {name for node in products for name in (*node.input[:3], node.output[0])})
    for node in products:
        if node.op_type == "GRU":  # each step of the series meets every weight
            series, *weights = (shapes[name] for name in node.input[:3])
            yield node, math.prod(series[:2]) * sum(map(math.prod, weights))
        else:
            first, second, result = (shapes[name] for name in (*node.input[:2], node.output[0]))
            yield node, math.prod(result) * (math.prod(second[1:]) if node.op_type == "Conv" else first[-1])


def measure_size(graph: bytes, info: ModelInfo) -> Size:
    macs = sum(count for _, count in multiply_adds(graph, info))
    engine = build_engine(graph, info.step_frames) if installed_package() else None
    return Size(
        info.parameters.get("trunk"),
        info.parameters.get("heads"),
        macs,
        macs * FRAMES_PER_SECOND // info.step_frames,
        len(graph) / 1e6,
        len(engine.plan) / 1e6 if engine else None,
        len(engine.layers) or None if engine else None,
    )
