"""CUDA through pycuda, and CUDA graphs, which pycuda lacks, through cuda-bindings."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from seld.conventions import Floats
from seld.errors import BackendError


def _import(module: str, package: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise BackendError(f"{package} does not load ({error}); install the 'jetson' extra") from None


class Gpu:
    """The first GPU, through its primary context, which torch and every thread share."""

    def __init__(self) -> None:
        self.cuda = _import("pycuda.driver", "pycuda")
        self._driver = _import("cuda.bindings.driver", "cuda-bindings")
        try:
            self.cuda.init()
            device = self.cuda.Device(0)
            self._context = device.retain_primary_context()
        except self.cuda.Error as error:
            raise BackendError(
                f"no usable GPU ({error}); on a Jetson, the user must be in the groups video and render"
            ) from None
        major, minor = device.compute_capability()
        self.name = f"{device.name()} (compute capability {major}.{minor})"

    @contextmanager
    def current(self) -> Iterator[None]:
        """Every CUDA and TensorRT call goes inside this. pycuda aborts a thread that ends with a context pushed."""
        try:
            self._context.push()
            try:
                yield
            finally:
                self._context.pop()
        except self.cuda.Error as error:
            raise BackendError(
                f"CUDA failed ({error}); see whether memory is short, and run seld-run --check"
            ) from None

    def mapped_array(self, shape: tuple[int, ...]) -> tuple[Floats, int]:
        """Pinned host memory, and the address at which the GPU reads and writes it with no copy."""
        array = self.cuda.pagelocked_empty(shape, np.float32, mem_flags=self.cuda.host_alloc_flags.DEVICEMAP)
        return array, int(array.base.get_device_pointer())

    def capture(self, stream: Any, enqueue: Callable[[], bool]) -> Any:
        """Record what `enqueue` puts on a stream as an executable graph, or None if it cannot be recorded."""
        driver = self._driver
        # Thread-local, so that other threads may go on using CUDA meanwhile.
        self._checked(
            driver.cuStreamBeginCapture(stream.handle, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
        )
        try:
            enqueued = enqueue()
        finally:
            status, graph = driver.cuStreamEndCapture(stream.handle)
        if status != driver.CUresult.CUDA_SUCCESS:
            return None
        try:
            return self._checked(driver.cuGraphInstantiate(graph, 0))[1] if enqueued else None
        finally:
            driver.cuGraphDestroy(graph)

    def launch(self, graph: Any, stream: Any) -> None:
        self._checked(self._driver.cuGraphLaunch(graph, stream.handle))

    def discard(self, graph: Any) -> None:
        self._driver.cuGraphExecDestroy(graph)

    def _checked(self, result: tuple[Any, ...]) -> tuple[Any, ...]:
        if result[0] != self._driver.CUresult.CUDA_SUCCESS:
            raise BackendError(f"a CUDA graph call failed ({result[0].name}); run seld-run --check")
        return result


@cache
def open_gpu() -> Gpu:
    """One for the life of the process, so that the context outlives everything made in it."""
    return Gpu()
