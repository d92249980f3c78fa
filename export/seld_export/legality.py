"""What NVIDIA's builder lets through, but JetPack 6 lacks or would quietly run in float."""

from collections.abc import Iterator

import numpy as np
import onnx

NEWEST_OPSET = 20
# The operators that our networks use, all of which TensorRT 10.3's parser imports.
OPERATORS = frozenset(
    """Abs Add And AveragePool BatchNormalization Cast Clip Concat Constant ConstantOfShape Conv Cos Div
    DequantizeLinear Equal Erf Exp Expand Flatten GRU Gather GatherND Gemm Greater GreaterOrEqual Identity
    LayerNormalization Less LessOrEqual Log MatMul Max MaxPool Min Mul Neg Not Or Pad Pow QuantizeLinear Range
    Reciprocal ReduceL2 ReduceMax ReduceMean ReduceSum ReduceSumSquare Relu Reshape Resize Shape Sigmoid Sin
    Slice Softmax Softplus Split Sqrt Squeeze Sub Tanh Transpose Unsqueeze Where""".split()
)
_WEIGHTED = {"Conv", "MatMul", "Gemm"}


def consumers_by_tensor(graph: onnx.GraphProto) -> dict[str, list[onnx.NodeProto]]:
    consumers: dict[str, list[onnx.NodeProto]] = {}
    for node in graph.node:
        for name in node.input:
            consumers.setdefault(name, []).append(node)
    return consumers


def _attribute(node: onnx.NodeProto, name: str, default: int) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == name), default)


def _output_axis(consumer: onnx.NodeProto) -> int:
    return 0 if consumer.op_type == "Conv" or _attribute(consumer, "transB", 0) else 1


def _quantization_faults(
    node: onnx.NodeProto, constants: dict[str, onnx.TensorProto], consumers: list[onnx.NodeProto]
) -> Iterator[str]:
    if len(node.input) < 3 or not {node.input[1], node.input[2]} <= constants.keys():
        yield "its scale and zero point are not constants"
        return
    scale, zero = (onnx.numpy_helper.to_array(constants[name]) for name in node.input[1:])
    if zero.dtype != np.int8 or zero.any():
        yield "its zero point is not a signed 8-bit zero"
    if not (np.isfinite(scale) & (scale > 0)).all():
        yield "a scale is not positive"
    is_weight = node.input[0] in constants
    if scale.size > 1 and not is_weight:
        yield "it scales an activation per channel"
    for consumer in consumers:
        if node.op_type == "QuantizeLinear":
            if consumer.op_type != "DequantizeLinear":
                yield f"it feeds {consumer.op_type}, not DequantizeLinear"
        elif consumer.op_type not in _WEIGHTED or node.output[0] not in consumer.input[:2]:
            yield f"it is not on an input of Conv, MatMul or Gemm, but feeds {consumer.op_type} or a bias"
        elif is_weight and scale.size > 1 and _attribute(node, "axis", 1) != _output_axis(consumer):
            yield "its scales do not run along the output channels"


def find_faults(model: onnx.ModelProto) -> list[str]:
    """Why TensorRT 10.3 would refuse the graph, or not run it as quantized."""
    faults = [
        f"opset {opset.version} is newer than {NEWEST_OPSET}"
        for opset in model.opset_import
        if not opset.domain and opset.version > NEWEST_OPSET
    ]
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    consumers = consumers_by_tensor(model.graph)
    for node in model.graph.node:
        if node.domain or node.op_type not in OPERATORS:
            faults.append(f"the operator {node.op_type} is not one that TensorRT 10.3 is known to have")
        elif node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            found = _quantization_faults(node, constants, consumers.get(node.output[0], []))
            faults += [f"{node.op_type} of '{node.input[0]}': {fault}" for fault in found]
    return faults
