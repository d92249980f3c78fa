"""ONNX Runtime on the CPU."""

import sys
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import onnxruntime

from seld.conventions import CHANNELS, FRAME_SAMPLES, Floats
from seld.model.file import ModelFile, open_session
from seld.model.info import AUDIO, next_name


class CpuBackend:
    name = "cpu"

    def __init__(self, model: ModelFile, why: str = "") -> None:
        self.model = model
        self.executed = "int8+fp32" if model.cpu_graph else "fp32"
        self.survives_fork = model.threads == 1 and sys.platform == "linux"  # a fork loses the engine's own threads
        self.description = f"ONNX Runtime {onnxruntime.__version__} on the CPU" + (f" ({why})" if why else "")

    @cached_property
    def live_session(self) -> onnxruntime.InferenceSession:
        return open_session(self.model.cpu_graph or self.model.graph, self.model.threads, frames=1)

    def start(self) -> "CpuRunner":
        return CpuRunner(self)

    def close(self) -> None:
        """Nothing is held but memory."""


class CpuRunner:
    """Two sets of state buffers take turns as input and output, so a live step copies and allocates nothing."""

    block_frames = 16  # a longer block outgrows the cache of a core

    def __init__(self, backend: CpuBackend) -> None:
        self._backend, self._info = backend, backend.model.info
        self._states = [{name: np.zeros(shape, np.float32) for name, shape in self._info.state.items()} for _ in "ab"]
        self._turn = 0
        self._audio = np.zeros((1, FRAME_SAMPLES, CHANNELS), np.float32)
        self._results = [np.zeros((1, *shape), np.float32) for shape in self._info.outputs.values()]

    @cached_property
    def _live_bindings(self) -> list[onnxruntime.IOBinding]:
        bindings = []
        for past, future in (self._states, self._states[::-1]):
            binding = self._backend.live_session.io_binding()
            outputs = dict(zip(self._info.outputs, self._results, strict=True))
            outputs |= {next_name(name): array for name, array in future.items()}
            for bind, arrays in ((binding.bind_input, {AUDIO: self._audio, **past}), (binding.bind_output, outputs)):
                for name, array in arrays.items():
                    bind(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
            bindings.append(binding)
        return bindings

    def step(self, audio: Floats) -> Sequence[Floats]:
        if len(audio) == 1:
            self._audio[...] = audio
            self._backend.live_session.run_with_iobinding(self._live_bindings[self._turn])
            self._turn ^= 1
            return self._results
        state = self._states[self._turn]
        names = [*map(next_name, state), *self._info.outputs]
        outputs: list[Floats] = self._backend.model.session.run(names, {AUDIO: audio, **state})
        for buffer, value in zip(state.values(), outputs, strict=False):
            buffer[...] = value
        return outputs[len(state) :]

    def release(self) -> None:
        """Its buffers are cheap to make again."""
