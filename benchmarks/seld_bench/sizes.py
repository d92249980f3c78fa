"""Counting the work in a model file."""

import math
from collections.abc import Iterator

import onnx
import onnxsim

from seld.backends.tensorrt.builder import build_engine
from seld.backends.tensorrt.library import installed_package
from seld.conventions import CHANNELS, FRAME_SAMPLES, FRAMES_PER_SECOND
from seld.model.info import AUDIO, ModelInfo
from seld_bench.report import Size


def multiply_adds(graph: bytes, info: ModelInfo) -> Iterator[tuple[onnx.NodeProto, int]]:
    """For each convolution, matrix product and GRU in one live step."""
    model = onnx.load_from_string(graph)
    if not info.window_frames:
        model = onnxsim.simplify(model, overwrite_input_shapes={AUDIO: [1, FRAME_SAMPLES, CHANNELS]})[0]
    step = onnx.shape_inference.infer_shapes(model).graph
    shapes = {
        each.name: [size.dim_value for size in each.type.tensor_type.shape.dim]
        for each in (*step.input, *step.value_info, *step.output)
    } | {each.name: list(each.dims) for each in step.initializer}
    for node in step.node:
        if node.op_type == "GRU":  # each step of the series meets every weight
            series, *weights = (shapes[name] for name in node.input[:3])
            yield node, math.prod(series[:2]) * sum(map(math.prod, weights))
        elif node.op_type in ("Conv", "MatMul", "Gemm"):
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
