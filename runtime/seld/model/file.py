"""Opening a model file."""

from dataclasses import dataclass
from pathlib import Path

import onnxruntime

from seld.conventions import CHANNELS, FRAME_SAMPLES
from seld.errors import ModelError
from seld.model.cpu_graph import for_cpu
from seld.model.info import AUDIO, METADATA_KEY, MODEL_FORMAT, ModelInfo, Precision, next_name, parse_header

_LARGEST_BYTES = 1 << 30
_FATAL_ONLY = 4


def starter_model(precision: Precision = "int8") -> Path:
    return Path(__file__).parent.with_name("starter") / f"starter.{precision}.onnx"


def open_session(graph: bytes, threads: int, frames: int | None = None) -> onnxruntime.InferenceSession:
    """With `frames` fixed, ONNX Runtime folds everything that depends only on shapes."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _FATAL_ONLY
    # Without this, the weights of a layer that is multiplied in float would be converted again in every step.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    if frames is not None:
        options.add_free_dimension_override_by_name("frames", frames)
        options.enable_mem_reuse = False  # 2% faster: with fixed shapes, one pattern places every tensor anyway
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@dataclass(frozen=True)
class ModelFile:
    path: Path
    graph: bytes
    cpu_graph: bytes | None  # with integer nodes
    info: ModelInfo
    session: onnxruntime.InferenceSession  # takes any number of frames
    threads: int

    @classmethod
    def read(cls, path: Path, threads: int = 1) -> "ModelFile":
        if path.suffix.lower() in {".safetensors", ".ckpt", ".pt", ".pth"}:
            raise ModelError(f"{path}: a checkpoint, not a model file; convert it with seld-export")
        if not path.is_file():
            raise ModelError(f"{path}: no such model file")
        if path.stat().st_size > _LARGEST_BYTES:
            raise ModelError(f"{path}: larger than the 1 GiB limit for a model")
        return cls.parse(path.read_bytes(), path, threads)

    @classmethod
    def parse(cls, graph: bytes, path: Path, threads: int = 1) -> "ModelFile":
        cpu_graph = for_cpu(graph)
        try:
            session = open_session(cpu_graph or graph, threads)
        except Exception as error:  # ONNX Runtime's errors share no base class
            reason = str(error).rpartition(" : ")[2].strip()
            raise ModelError(f"{path}: not an ONNX model, or a truncated one ({reason})") from None
        header = session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        if header is None:
            raise ModelError(f"{path}: not a seld-edge model; only files from seld-export can be run")
        model = cls(path, graph, cpu_graph, parse_header(header, ModelInfo, MODEL_FORMAT, path), session, threads)
        model._check_interface()
        return model

    def _check_interface(self) -> None:
        declared = {AUDIO: (FRAME_SAMPLES, CHANNELS), **self.info.outputs}
        for name, shape in self.info.state.items():
            declared[name] = declared[next_name(name)] = shape
        found = {
            tensor.name: tuple(tensor.shape[tensor.name in (AUDIO, *self.info.outputs) :])
            for tensor in self.session.get_inputs() + self.session.get_outputs()
        }
        if found != declared or self.session.get_inputs()[0].shape[0] != (self.info.window_frames or "frames"):
            raise ModelError(f"{self.path}: its inputs and outputs do not match its metadata")
