import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

import pytest

from gpu import nvidia_double as double
from seld.backends.tensorrt import backend, builder, gpu, library


@pytest.fixture(autouse=True)
def machine(request, monkeypatch):
    """The stand-in, installed in place of NVIDIA's packages; or None with --real-gpu."""
    if request.config.getoption("--real-gpu"):
        if request.node.get_closest_marker("stand_in"):
            pytest.skip("plants a fault that hardware cannot be given")
        if not request.node.get_closest_marker("cuda_only") and not library.installed_package():
            pytest.skip("needs TensorRT")
        yield None
        return
    if request.node.get_closest_marker("hardware"):
        pytest.skip("needs a GPU: make test-gpu")
    monkeypatch.setattr(double, "machine", double.Machine())
    monkeypatch.setattr(double.tensorrt, "__spec__", ModuleSpec("tensorrt", None), raising=False)
    pycuda = ModuleType("pycuda")
    pycuda.__spec__ = ModuleSpec("pycuda", None)
    modules = {"pycuda": pycuda, "pycuda.driver": double.Pycuda(), "cuda.bindings.driver": double.Bindings()}
    for name, module in (modules | {"tensorrt": double.tensorrt}).items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setattr(
        backend, "build_engine", lambda graph, frames: builder.BuiltEngine(double.plan(graph, frames), [])
    )
    # Other processes have no stand-in.
    monkeypatch.setattr("seld_bench.measuring.live_megabytes", lambda *arguments: None)
    monkeypatch.setattr("seld_bench.sizes.build_engine", backend.build_engine)
    yield double.machine
    gpu.open_gpu.cache_clear()
    backend._logger.cache_clear()


@pytest.fixture
def builds(machine, monkeypatch):
    """The step length of each engine that gets built."""
    built, build = [], backend.build_engine
    monkeypatch.setattr(backend, "build_engine", lambda graph, frames: built.append(frames) or build(graph, frames))
    return built
