"""Engines for a model: loaded or built, checked against the CPU, and shared by its streams."""

import atexit
import logging
from collections import deque
from functools import cache
from pathlib import Path
from typing import Any

from seld.backends.base import BLOCK_FRAMES
from seld.backends.cpu import CpuBackend
from seld.backends.tensorrt.builder import build_engine
from seld.backends.tensorrt.cache import EngineCache, cache_folder
from seld.backends.tensorrt.gpu import open_gpu
from seld.backends.tensorrt.library import import_tensorrt, recording_logger
from seld.backends.tensorrt.runner import Engine, GpuRunner
from seld.demo.scene import render_demo
from seld.errors import BackendError
from seld.model.agreement import Agreement, compare, run_steps
from seld.model.file import ModelFile

_log = logging.getLogger(__name__)


@cache
def _logger() -> Any:
    """TensorRT keeps using the first logger that it is given."""
    return recording_logger(import_tensorrt())


class TensorRtBackend:
    """With `engine_file`, that plan is the live engine. Otherwise a live and a block engine come from the cache."""

    name = "tensorrt"
    survives_fork = False

    def __init__(self, model: ModelFile, engine_file: Path | None = None) -> None:
        self._gpu = open_gpu()
        self._trt = import_tensorrt()
        self._model = model
        self.executed: str = model.info.precision
        self.description = f"TensorRT {self._trt.__version__} on {self._gpu.name}"
        self._engines: list[Engine] = []
        self._runners: list[GpuRunner] = []
        self._idle: deque[GpuRunner] = deque()
        with self._gpu.current():
            self._runtime = self._trt.Runtime(_logger())
        atexit.register(self.close)
        try:
            self._use_file(engine_file) if engine_file else self._use_cache()
        except BaseException:
            self.close()
            raise

    def _add(self, plan: bytes | None, frames: int) -> bool:
        """False for a plan that is missing, or from another version or GPU."""
        with self._gpu.current():
            native = self._runtime.deserialize_cuda_engine(plan) if plan else None
            if native is not None:
                self._engines.append(Engine.bind(self._trt, native, self._model.info, frames))
        return native is not None

    def _use_file(self, path: Path) -> None:
        if not path.is_file():
            raise BackendError(f"{path}: no such engine file")
        if not self._add(path.read_bytes(), self._model.info.step_frames):
            raise BackendError(f"{path}: not an engine for {self.description}; build it on this machine")
        self.verify()

    def _use_cache(self) -> None:
        info, engines = self._model.info, EngineCache(self._model.graph, self.description)
        new: dict[int, bytes] = {}
        try:
            with engines.locked():
                for frames in (info.step_frames,) if info.window_frames else (1, BLOCK_FRAMES):
                    if self._add(engines.read(frames), frames):
                        continue
                    _log.info(
                        "building a TensorRT engine for steps of %d ms; this is done once, and can take minutes",
                        frames * 100,
                    )
                    new[frames] = build_engine(self._model.graph, frames).plan
                    if not self._add(new[frames], frames):
                        raise BackendError(
                            f"TensorRT cannot load the engine that it built ({' '.join(_logger().errors[-1:])})"
                        )
                if new:
                    self.verify()
                for frames, plan in new.items():
                    engines.write(frames, plan)
        except OSError as error:
            raise BackendError(
                f"cannot keep engines in {cache_folder()} ({error.strerror}); set SELD_CACHE_DIR"
            ) from None

    def verify(self) -> Agreement:
        """Hold the engines to the CPU back end, on the demo scene."""
        audio, info = render_demo()[0], self._model.info
        agreement = compare(*(run_steps(backend.start(), info, audio) for backend in (CpuBackend(self._model), self)))
        if not agreement.within(self._model.info.precision):
            raise BackendError(
                f"the TensorRT engine disagrees with the CPU ({agreement}); use another precision or --backend cpu"
            )
        return agreement

    def start(self) -> GpuRunner:
        if not self._engines:
            raise BackendError("the detector has been closed")
        try:
            runner = self._idle.pop()
            runner.reset()
        except IndexError:
            runner = GpuRunner(self._gpu, self._engines, self._model.info, self._idle.append)
            self._runners.append(runner)
        return runner

    def close(self) -> None:
        atexit.unregister(self.close)
        self._idle.clear()
        while self._runners:
            self._runners.pop().close()
        with self._gpu.current():  # contexts go before their engines, and engines before their runtime
            self._engines.clear()
            self._runtime = None
