import copy

import numpy as np
import onnx
import pytest

from seld.backends.cpu import CpuBackend
from seld.backends.tensorrt.builder import build_engine
from seld.errors import BackendError
from seld.model.agreement import compare, run_steps
from seld.model.file import ModelFile, starter_model
from seld_bench.sizes import multiply_adds
from seld_export.legality import find_faults
from support import CHECKOUT, needs_builder

PRECISIONS = ["fp32", "fp16", "int8"]


def producers(graph):
    return {output: node for node in graph.node for output in node.output}


def quantized_nodes(graph):
    made_by = producers(graph)
    return [
        node
        for node in graph.node
        if node.op_type in ("Conv", "MatMul", "Gemm")
        and all(name in made_by and made_by[name].op_type == "DequantizeLinear" for name in node.input[:2])
    ]


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_bundled_file_is_the_checkpoints_export(exported, demo_audio, precision):
    bundled, fresh = ModelFile.read(starter_model(precision)), exported(precision)
    assert bundled.info == fresh.info
    assert (
        compare(*(run_steps(CpuBackend(each).start(), each.info, demo_audio) for each in (bundled, fresh))).scores
        < 0.01
    )
    assert str(CHECKOUT).encode() not in fresh.graph
    assert b"site-packages" not in fresh.graph


@needs_builder
@pytest.mark.parametrize("frames", [1, 32])
@pytest.mark.parametrize(("precision", "data_type"), [("fp32", "Float"), ("fp16", "Half"), ("int8", "Int8")])
def test_nvidias_builder_compiles_it(precision, data_type, frames):
    built = build_engine(starter_model(precision).read_bytes(), frames)
    products = [layer for layer in built.layers if "LayerType: kgen" not in layer]
    kinds = [layer.partition("Datatype: ")[2].partition(",")[0] for layer in products]
    assert kinds[:3] == ["Float"] * 3  # the front end
    # The builder may fold one of the ten weighted layers into a generated kernel.
    assert kinds.count(data_type) >= 9
    if precision == "int8":
        assert kinds.count("Int8") == len(quantized_nodes(onnx.load(starter_model()).graph))
    if precision == "int8" and frames == 1:
        assert len(built.layers) <= 40
        assert not [layer for layer in built.layers if "loop" in layer.lower() or "cjmp" in layer]


@needs_builder
def test_a_refusal_of_the_builder_is_one_line():
    model = onnx.load(starter_model())
    model.graph.node[5].op_type = "Teleport"
    with pytest.raises(BackendError, match=r"^TensorRT could not build the engine: [^\n]+$"):
        build_engine(model.SerializeToString(), 1)


def test_nine_tenths_of_the_work_after_the_front_end_is_int8():
    model, graph = ModelFile.read(starter_model()), onnx.load(starter_model()).graph
    quantized = {node.name for node in quantized_nodes(graph)}
    work = list(multiply_adds(model.graph, model.info))[3:]
    assert 0.9 <= sum(macs for node, macs in work if node.name in quantized) / sum(macs for _, macs in work) < 1
    assert not {"Loop", "Scan"} & {node.op_type for node in graph.node}


def spoil(model, fault):
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    activation = next(node for node in graph.node if node.op_type == "QuantizeLinear")
    weight = next(node for node in graph.node if node.op_type == "DequantizeLinear" and node.input[0] in constants)

    def put(name, value):
        constants[name].CopyFrom(onnx.numpy_helper.from_array(value, name))

    if fault == "signed":
        put(activation.input[2], np.array(0, np.uint8))
    elif fault == "positive":
        put(activation.input[1], np.array(0, np.float32))
    elif fault == "per channel":
        put(activation.input[1], np.ones(7, np.float32))
    elif fault == "output channels":
        next(attribute for attribute in weight.attribute if attribute.name == "axis").i ^= 1
    elif fault == "feeds Add":
        graph.node.append(onnx.helper.make_node("Add", [weight.output[0]] * 2, ["sum"]))
    elif fault == "STFT":
        graph.node[0].op_type = "STFT"
    else:
        model.opset_import[0].version = 23
    return model


@pytest.mark.parametrize(
    "fault", ["signed", "positive", "per channel", "output channels", "feeds Add", "STFT", "opset"]
)
def test_what_the_builder_lets_through_is_caught(fault):
    model = onnx.load(starter_model())
    assert find_faults(model) == []
    assert any(fault in found for found in find_faults(spoil(copy.deepcopy(model), fault)))
