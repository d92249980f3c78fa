"""Layers in FP16 or INT8. Everything between them, the front end and the filter included, stays FP32."""

import copy
from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from seld.errors import ModelError
from seld.model.info import Precision
from seld_train.networks.base import Network, weighted_layers

_INT8_LIMIT = 127


class HalfLayer(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer.half()

    def forward(self, inputs: Tensor) -> Tensor:
        result: Tensor = self.layer(inputs.half())
        return result.float()


class Int8Layer(nn.Module):
    """Q/DQ as TensorRT wants it: signed, symmetric, one scale for the input and one for each output channel."""

    weight: Tensor
    weight_scale: Tensor
    weight_zero: Tensor
    input_scale: Tensor
    input_zero: Tensor
    bias: Tensor | None

    def __init__(self, layer: nn.Conv2d | nn.Linear, input_range: float) -> None:
        super().__init__()
        weight = layer.weight.detach()
        scale = weight.flatten(1).abs().amax(1).clamp(min=1e-8) / _INT8_LIMIT
        levels = (weight / scale.view(-1, *[1] * (weight.dim() - 1))).round().to(torch.int8)
        self.geometry: tuple[Any, ...] = ()  # of a convolution
        if isinstance(layer, nn.Conv2d):
            self.geometry = (layer.stride, layer.padding, layer.dilation, layer.groups)
        self.register_buffer("weight", levels if self.geometry else levels.T.contiguous())
        self.register_buffer("weight_scale", scale)
        self.register_buffer("weight_zero", torch.zeros(len(scale), dtype=torch.int8))
        self.register_buffer("input_scale", torch.tensor(input_range / _INT8_LIMIT))
        self.register_buffer("input_zero", torch.zeros((), dtype=torch.int8))
        self.register_buffer("bias", None if layer.bias is None else layer.bias.detach())

    def forward(self, inputs: Tensor) -> Tensor:
        axis = 0 if self.geometry else 1
        if torch.onnx.is_in_onnx_export():
            scaling = (self.input_scale, self.input_zero)
            levels = _operator("QuantizeLinear", torch.int8, inputs, *scaling)
            inputs = _operator("DequantizeLinear", torch.float32, levels, *scaling)
            weight = _operator(
                "DequantizeLinear", torch.float32, self.weight, self.weight_scale, self.weight_zero, axis=axis
            )
        else:
            inputs = (inputs / self.input_scale).round().clamp(-_INT8_LIMIT - 1, _INT8_LIMIT) * self.input_scale
            weight = (self.weight.movedim(axis, -1) * self.weight_scale).movedim(-1, axis)
        if self.geometry:
            return nn.functional.conv2d(inputs, weight, self.bias, *self.geometry)
        return inputs @ weight if self.bias is None else inputs @ weight + self.bias


def _operator(name: str, dtype: torch.dtype, *inputs: Tensor, **attributes: int) -> Tensor:
    return torch.onnx.ops.symbolic(name, inputs, dict(attributes), dtype=dtype, shape=inputs[0].shape)


def _fold_batch_norms(network: Network) -> None:
    for block in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        for index in range(len(block) - 1):
            convolution, norm = block[index], block[index + 1]
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                block[index], block[index + 1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()


def at_precision(
    network: Network, precision: Precision, input_ranges: Mapping[str, float], layers: Collection[str] | None = None
) -> Network:
    """A copy of an evaluating network with batch norms folded, and `layers` (by default all) at `precision`."""
    converted = copy.deepcopy(network).requires_grad_(False)
    _fold_batch_norms(converted)
    for name, layer in weighted_layers(converted).items():
        if layers is not None and name not in layers:
            continue
        if precision == "fp16":
            converted.set_submodule(name, HalfLayer(layer))
        elif precision == "int8":
            if not input_ranges.get(name, 0) > 0:
                raise ModelError(f"the checkpoint has no INT8 range for '{name}'; give audio with --calibration DIR")
            converted.set_submodule(name, Int8Layer(layer, input_ranges[name]))
    return converted
