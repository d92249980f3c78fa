"""The second route to an engine: straight from PyTorch through torch-tensorrt."""

from importlib import import_module

import torch

from seld.errors import BackendError, SettingsError
from seld.model.info import ModelInfo
from seld_export.graph import Step, example_inputs
from seld_export.precision import at_precision
from seld_train.networks.base import Network


def step_program(network: Network, info: ModelInfo, device: str = "cpu") -> torch.export.ExportedProgram:
    """One live step with fixed shapes. Its inputs are named as in the model file."""
    audio, state = example_inputs(info, info.step_frames)
    step = Step(at_precision(network, info.precision, {})).eval().to(device)
    return torch.export.export(step, (audio.to(device), [tensor.to(device) for tensor in state]))


def check_route(precision: str) -> None:
    if precision == "int8":
        raise SettingsError("--via torch-tensorrt builds FP32 and FP16; for INT8 leave the option out")
    try:
        import_module("torch_tensorrt")
    except (ImportError, OSError, RuntimeError) as error:
        raise BackendError(f"torch-tensorrt does not load ({error}); install the build made for this torch") from None
    if not torch.cuda.is_available():
        raise BackendError("--via torch-tensorrt needs a GPU, and this torch sees none")


def compile_engine(network: Network, info: ModelInfo) -> bytes:
    program = step_program(network, info, "cuda")
    convert = import_module("torch_tensorrt").dynamo.convert_exported_program_to_serialized_trt_engine
    try:
        # Explicit typing takes each layer's precision from the graph. Later releases have no other mode.
        return bytes(
            convert(program, arg_inputs=program.example_inputs[0], use_explicit_typing=True, disable_tf32=True)
        )
    except Exception as error:  # it raises whatever its converters do
        raise BackendError(f"torch-tensorrt could not build the engine ({error}); the default route may") from None
