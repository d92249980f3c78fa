"""Integer nodes for a CPU to run in place of an INT8 graph's Q/DQ.

ONNX Runtime's fast convolution needs a rounded output, for which TensorRT's rules leave no place.
"""

from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from seld.model.cpu_graph import CPU_KEY, pack_nodes
from seld_export.legality import consumers_by_tensor

_REARRANGING = {"Concat", "ReduceMax", "Reshape", "Transpose"}  # rounding before them equals rounding after
_ZERO, _MIDDLE, _SHIFT = "unsigned_zero", "unsigned_middle", "unsigned_shift"
_LARGEST_BIAS = 2**30


class _Operand(NamedTuple):
    levels: str
    scale: str
    zero: str


class _Rewriter:
    """Without VNNI, a CPU's sums of unsigned by signed bytes overflow unless the inputs keep to 7 bits.

    Those after a ReLU do, within their calibrated range. Any other input is multiplied by unsigned weights.
    """

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._makers = {name: node for node in graph.node for name in node.output}
        self._users = consumers_by_tensor(graph)
        self.added: dict[str, np.ndarray] = {
            _ZERO: np.array(0, np.uint8),
            _MIDDLE: np.array(128, np.uint8),
            _SHIFT: np.array(128, np.int32),
        }
        self.replaced: dict[str, list[onnx.NodeProto]] = {}  # by a node's first output
        for node in graph.node:
            weights = self._makers.get(node.input[1]) if node.op_type in ("Conv", "MatMul") else None
            if weights and weights.op_type == "DequantizeLinear":
                self._convolution(node) if node.op_type == "Conv" else self._product(node)

    def _is_rectified(self, name: str) -> bool:
        """A state that is joined to a series holds that series' past."""
        node = self._makers.get(name)
        if node is None or node.op_type not in _REARRANGING:
            return node is not None and node.op_type == "Relu"
        sources = node.input if node.op_type == "Concat" else node.input[:1]
        return all(self._is_rectified(source) for source in sources if not source.startswith("state_"))

    def _next_scale(self, name: str) -> str | None:
        """That with which the next layer will round a tensor."""
        for node in self._users.get(name, []):
            if node.op_type == "QuantizeLinear":
                return str(node.input[1])
            if node.op_type in _REARRANGING and (scale := self._next_scale(node.output[0])):
                return scale
        return None

    def _operands(self, layer: onnx.NodeProto) -> tuple[list[onnx.NodeProto], _Operand, _Operand]:
        """The nodes that make a layer's integer inputs and weights, and then those."""
        name, (inputs, weights) = layer.output[0], (self._makers[each] for each in layer.input[:2])
        source, scale, _ = self._makers[inputs.input[0]].input
        rounded = _Operand(f"{name}_in", scale, _ZERO if self._is_rectified(source) else _MIDDLE)
        nodes = [helper.make_node("QuantizeLinear", [source, scale, rounded.zero], [rounded.levels])]
        if rounded.zero == _ZERO:
            return nodes, rounded, _Operand(*weights.input)
        nodes += [  # folded when the model is opened
            helper.make_node("Cast", weights.input[:1], [f"{name}_wide"], to=onnx.TensorProto.INT32),
            helper.make_node("Add", [f"{name}_wide", _SHIFT], [f"{name}_shifted"]),
            helper.make_node("Cast", [f"{name}_shifted"], [f"{name}_weights"], to=onnx.TensorProto.UINT8),
        ]
        return nodes, rounded, _Operand(f"{name}_weights", weights.input[1], _MIDDLE)

    def _convolution(self, conv: onnx.NodeProto) -> None:
        """Only between two ReLUs: with unsigned weights it is slower than in float."""
        name, (nodes, inputs, weights) = conv.output[0], self._operands(conv)
        relu, *others = self._users[name]
        next_scale = self._next_scale(relu.output[0]) if relu.op_type == "Relu" and not others else None
        if not next_scale or inputs.zero != _ZERO or len(conv.input) < 3:
            return
        names = (conv.input[2], inputs.scale, weights.scale)
        bias, *scales = (numpy_helper.to_array(self._constants[each]).astype(float) for each in names)
        levels = (bias / scales[0] / scales[1]).round().clip(-_LARGEST_BIAS, _LARGEST_BIAS)
        self.added[f"{name}_bias"] = levels.astype(np.int32)
        integer = helper.make_node("QLinearConv", [*inputs, *weights, next_scale, _ZERO, f"{name}_bias"], [name])
        integer.attribute.extend(conv.attribute)
        self.replaced[name] = [*nodes, integer]
        self.replaced[relu.output[0]] = [helper.make_node("DequantizeLinear", [name, next_scale, _ZERO], relu.output)]

    def _product(self, product: onnx.NodeProto) -> None:
        nodes, inputs, weights = self._operands(product)
        operands, last = [name for pair in zip(inputs, weights, strict=True) for name in pair], product
        add, *others = self._users[product.output[0]]
        if not others and add.op_type == "Add" and add.input[1] in self._constants:
            operands, last = [*operands, add.input[1]], add
        integer = helper.make_node("MatMulIntegerToFloat", operands, last.output, domain="com.microsoft")
        self.replaced[last.output[0]] = [*nodes, integer]


def add_cpu_nodes(model: onnx.ModelProto) -> None:
    """Put them in the metadata, where other programs pass over them."""
    rewritten = _Rewriter(model.graph)
    needed, nodes = {output.name for output in model.graph.output}, []
    for node in reversed([new for old in model.graph.node for new in rewritten.replaced.get(old.output[0], [old])]):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    constants = [numpy_helper.from_array(value, name) for name, value in rewritten.added.items()]
    if rewritten.replaced:
        addition = onnx.ModelProto(graph=onnx.GraphProto(node=nodes[::-1], initializer=constants))
        packed = pack_nodes(model.graph.SerializeToString(), addition.SerializeToString())
        model.metadata_props.add(key=CPU_KEY, value=packed)
