"""A network's step function as a simplified, self-describing ONNX graph."""

import logging
import warnings
from typing import Any

import msgspec
import onnx
import onnxsim
import torch
from torch import Tensor, nn

from seld.conventions import CHANNELS, FRAME_SAMPLES
from seld.model.info import AUDIO, METADATA_KEY, ModelInfo, Precision, next_name
from seld_train.checkpoint import CheckpointInfo
from seld_train.networks.base import Network, count_parameters
from seld_train.networks.memory import Memory

OPSET = 18
_IR_VERSION = 9  # one that JetPack 6's TensorRT and ONNX Runtime both read
_TRACED_FRAMES = 7


class Step(nn.Module):
    """The model file's interface: (frame, sample, channel) audio and state, to results and the next state."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, audio: Tensor, state: list[Tensor]) -> list[Tensor]:
        memory = Memory(state)
        tracks = self.network(audio.reshape(1, -1, CHANNELS), memory)
        return [*(result.squeeze(0) for result in tracks.results()), *memory.state]


@torch.no_grad()
def describe(network: Network, origin: CheckpointInfo, precision: Precision) -> ModelInfo:
    memory = Memory()
    network(torch.zeros(1, (network.window or 1) * FRAME_SAMPLES, CHANNELS), memory)
    return ModelInfo(
        network=origin.network.name,
        precision=precision,
        classes=origin.classes,
        tracks=network.tracks,
        look_ahead_frames=network.look_ahead,
        window_frames=network.window,
        distance=network.has_distance,
        state={f"state_{index}": tuple(tensor.shape) for index, tensor in enumerate(memory.state)},
        decoding=origin.decoding,
        parameters=count_parameters(network),
        origin=origin.origin,
    )


def example_inputs(info: ModelInfo, frames: int) -> tuple[Tensor, list[Tensor]]:
    return torch.zeros(frames, FRAME_SAMPLES, CHANNELS), [torch.zeros(shape) for shape in info.state.values()]


def trace(
    module: nn.Module,
    inputs: tuple[Any, ...],
    input_names: list[str],
    output_names: list[str] | None = None,
    dynamic_shapes: tuple[Any, ...] | None = None,
) -> onnx.ModelProto:
    """A module as a simplified graph."""
    for noisy in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module.eval(),
            inputs,
            input_names=input_names,
            output_names=output_names,
            dynamic_shapes=dynamic_shapes,
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = onnxsim.simplify(program.model_proto)[0]
    return model


def to_onnx(network: Network, info: ModelInfo) -> onnx.ModelProto:
    model = trace(
        Step(network),
        example_inputs(info, info.window_frames or _TRACED_FRAMES),
        [AUDIO, *info.state],
        [*info.outputs, *map(next_name, info.state)],
        None if info.window_frames else ({0: "frames"}, [{} for _ in info.state]),
    )
    _strip(model.graph)
    model.ir_version = _IR_VERSION
    model.producer_name, model.producer_version = "seld-edge", ""
    onnx.helper.set_model_props(model, {METADATA_KEY: msgspec.json.encode(info).decode()})
    onnx.checker.check_model(model, full_check=True)
    return model


def _strip(graph: onnx.GraphProto) -> None:
    """Drop the exporter's notes: they are a good part of a small file, and hold the paths of this machine."""
    del graph.value_info[:]
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        item.ClearField("metadata_props")
        item.ClearField("doc_string")
