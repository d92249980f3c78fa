"""One stream's buffers and CUDA graphs."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seld.backends.base import BLOCK_FRAMES
from seld.backends.tensorrt.gpu import Gpu
from seld.conventions import CHANNELS, FRAME_SAMPLES, Floats
from seld.errors import BackendError
from seld.model.info import AUDIO, ModelInfo, next_name

_log = logging.getLogger(__name__)
_FLOAT_BYTES = 4


@dataclass(frozen=True)
class Engine:
    """A deserialized engine, and its tensors' names in the order: audio, state, results, next state."""

    native: Any
    frames: int
    names: list[str]

    @classmethod
    def bind(cls, trt: Any, native: Any, info: ModelInfo, frames: int) -> "Engine":
        """Refuse an engine whose tensors differ from the model's: it would read or write past our buffers."""
        inputs = {AUDIO: (frames, FRAME_SAMPLES, CHANNELS), **info.state}
        outputs = {name: (frames, *shape) for name, shape in info.outputs.items()}
        outputs |= {next_name(name): shape for name, shape in info.state.items()}
        found = {
            name: (tuple(native.get_tensor_shape(name)), native.get_tensor_dtype(name))
            for name in map(native.get_tensor_name, range(native.num_io_tensors))
        }
        if "output0" in found:  # torch-tensorrt numbers its outputs
            outputs = {f"output{index}": shape for index, shape in enumerate(outputs.values())}
        expected = {name: (shape, trt.DataType.FLOAT) for name, shape in (inputs | outputs).items()}
        if found != expected:
            name = min(name for name in found | expected if found.get(name) != expected.get(name))
            raise BackendError(f"the engine's tensor '{name}' does not match the model; export both again")
        return cls(native, frames, list(expected))


class _Lane:
    """An engine bound to its own audio and result buffers, once for each direction that the state can flow."""

    def __init__(self, gpu: Gpu, engine: Engine, info: ModelInfo, states: list[list[Any]]) -> None:
        self.audio, audio_address = gpu.mapped_array((engine.frames, FRAME_SAMPLES, CHANNELS))
        mapped = [gpu.mapped_array((engine.frames, *shape)) for shape in info.outputs.values()]
        self.results = [array for array, _ in mapped]
        self.graphs: list[Any] = []
        # A graph freezes its context's addresses, so each direction has a context of its own.
        self.contexts = [engine.native.create_execution_context() for _ in states]
        for context, past, future in zip(self.contexts, states, states[::-1], strict=True):
            if context is None:
                raise BackendError("TensorRT could not create an execution context; the GPU is short of memory")
            addresses = [audio_address, *past, *(address for _, address in mapped), *future]
            for name, address in zip(engine.names, addresses, strict=True):
                if not context.set_tensor_address(name, int(address)):
                    raise BackendError(f"TensorRT refused the buffer for '{name}'; run seld-run --check")


class GpuRunner:
    """The state stays on the GPU in two sets of buffers. A live step is one graph launch and one wait."""

    block_frames = BLOCK_FRAMES

    def __init__(
        self, gpu: Gpu, engines: Sequence[Engine], info: ModelInfo, on_release: Callable[["GpuRunner"], None]
    ) -> None:
        self._gpu, self._on_release = gpu, on_release
        self._sizes = [math.prod(shape) * _FLOAT_BYTES for shape in info.state.values()]
        self._turn = 0
        with gpu.current():
            self._stream = gpu.cuda.Stream()
            self._states = [[gpu.cuda.mem_alloc(size) for size in self._sizes] for _ in range(2)]
            self._lanes = {engine.frames: _Lane(gpu, engine, info, self._states) for engine in engines}
            self._capture(self._lanes[engines[0].frames])
        self.reset()

    def _capture(self, lane: _Lane) -> None:
        lane.audio.fill(0)
        self._clear_state()
        for context in lane.contexts:
            self._enqueue(context)  # the first run does set-up that must not be recorded
            self._stream.synchronize()
            graph = self._gpu.capture(self._stream, lambda: context.execute_async_v3(self._stream.handle))  # noqa: B023
            lane.graphs.append(graph)
        if None in lane.graphs:
            _log.info("this engine cannot be captured as a CUDA graph, so its kernels are launched one by one")

    def _enqueue(self, context: Any) -> None:
        if not context.execute_async_v3(self._stream.handle):
            raise BackendError("TensorRT could not run the engine; run seld-run --check")

    def _clear_state(self) -> None:
        for buffer, size in zip(self._states[self._turn], self._sizes, strict=True):
            self._gpu.cuda.memset_d8_async(int(buffer), 0, size, self._stream)

    def reset(self) -> None:
        with self._gpu.current():
            self._clear_state()

    def step(self, audio: Floats) -> Sequence[Floats]:
        if not self._lanes:
            raise BackendError("the detector has been closed")
        lane = self._lanes.get(len(audio))
        if lane is None:  # no engine has this length
            steps = [[result.copy() for result in self.step(frame[None])] for frame in audio]
            return [np.concatenate(parts) for parts in zip(*steps, strict=True)]
        lane.audio[...] = audio
        with self._gpu.current():
            if lane.graphs and lane.graphs[self._turn] is not None:
                self._gpu.launch(lane.graphs[self._turn], self._stream)
            else:
                self._enqueue(lane.contexts[self._turn])
            self._stream.synchronize()
        self._turn ^= 1
        return lane.results

    def release(self) -> None:
        self._on_release(self)

    def close(self) -> None:
        """pycuda and TensorRT free an object with its last reference, and need the context for that."""
        with self._gpu.current():
            for graph in (graph for lane in self._lanes.values() for graph in lane.graphs if graph is not None):
                self._gpu.discard(graph)
            self._lanes, self._states, self._stream = {}, [], None
