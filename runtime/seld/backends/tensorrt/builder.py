"""Building an engine of one fixed shape, in a child process so that a crash of the builder is only an error."""

import logging
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from seld.backends.tensorrt.library import import_tensorrt, recording_logger
from seld.conventions import CHANNELS, FRAME_SAMPLES
from seld.errors import BackendError
from seld.model.info import AUDIO

_log = logging.getLogger(__name__)
_PROGRESS_SECONDS = 15
_GRAPH, _PLAN, _LAYERS, _LOG = "model.onnx", "plan", "layers", "log"


@dataclass(frozen=True)
class BuiltEngine:
    plan: bytes
    layers: list[str]  # the fused layers with their data types, where the builder logs them


def build_engine(graph: bytes, frames: int) -> BuiltEngine:
    """An engine that takes `frames` frames in each step, at the precision that the graph states."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / _GRAPH).write_bytes(graph)
        command = [sys.executable, "-m", __name__, str(frames)]
        with (
            (folder / _LOG).open("wb") as log,
            subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as child,
        ):
            try:
                _wait(child)
            finally:
                child.kill()
        if child.returncode < 0:
            raise BackendError(
                f"TensorRT's builder was ended by signal {-child.returncode}; signal 9 means too little memory"
            )
        if child.returncode:
            reason = (folder / _LOG).read_text(errors="replace").strip().rpartition("\n")[2]
            raise BackendError(f"TensorRT could not build the engine: {reason}")
        return BuiltEngine((folder / _PLAN).read_bytes(), (folder / _LAYERS).read_text().splitlines())


def _wait(child: "subprocess.Popen[bytes]") -> None:
    started = time.monotonic()
    while child.returncode is None:
        try:
            child.wait(_PROGRESS_SECONDS)
        except subprocess.TimeoutExpired:
            _log.info("still building, after %.0f s", time.monotonic() - started)


def build_here(graph: bytes, frames: int) -> BuiltEngine:
    trt = import_tensorrt()
    logger = recording_logger(trt, verbose=True)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        raise BackendError(parser.get_error(0).desc())
    audio = next(tensor for tensor in map(network.get_input, range(network.num_inputs)) if tensor.name == AUDIO)
    audio.shape = (frames, FRAME_SAMPLES, CHANNELS)
    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)  # its 10-bit mantissa would bury quiet bands under loud ones
    config.max_aux_streams = 0  # one stream is one chain of kernels to capture
    config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
    if trt.__name__ == "tensorrt_rtx":  # which has no GPU to ask; Ampere is Orin's generation
        config.num_compute_capabilities = 1
        config.set_compute_capability(trt.ComputeCapability.SM86, 0)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise BackendError(logger.errors[0] if logger.errors else "it gave no reason")
    lines = (line for message in logger.messages for line in message.splitlines())
    return BuiltEngine(bytes(plan), [line for line in lines if line.startswith("Name: ") and "LayerType: " in line])


if __name__ == "__main__":
    try:
        built = build_here(Path(_GRAPH).read_bytes(), int(sys.argv[1]))
    except BackendError as error:
        sys.exit(" ".join(str(error).split()))
    Path(_PLAN).write_bytes(built.plan)
    Path(_LAYERS).write_text("\n".join(built.layers))
