"""Whatever the stand-in accepts, the real packages have under the same names."""

import ast
import inspect
import re
import tarfile

import pytest

from gpu import nvidia_double as double
from support import CHECKOUT, reference_file

pytestmark = pytest.mark.stand_in


@pytest.fixture(autouse=True)
def machine():
    """These tests import the real packages."""


def methods(stand_in):
    return {
        name: [parameter for parameter in inspect.signature(method).parameters if parameter != "self"]
        for name, method in inspect.getmembers(stand_in, inspect.isfunction)
        if not name.startswith("_")
    }


@pytest.mark.parametrize("stand_in", [double.Runtime, double.ICudaEngine, double.IExecutionContext])
def test_tensorrt(stand_in):
    stubs = reference_file("tensorrt_bindings/tensorrt.pyi").read_text()  # not all of it is valid Python
    (real,) = ast.parse(re.search(rf"^class {stand_in.__name__}\b.*?(?=^class )", stubs, re.M | re.S)[0]).body
    rtx = getattr(pytest.importorskip("tensorrt_rtx"), stand_in.__name__)
    for name, parameters in methods(stand_in).items():
        overloads = [
            [each.arg for each in node.args.args[1:]] for node in real.body if getattr(node, "name", "") == name
        ]
        assert parameters in [overload[: len(parameters)] for overload in overloads], name
        assert all(f"{parameter}:" in getattr(rtx, name).__doc__ for parameter in parameters), name


def test_the_builders_calls_exist_in_tensorrt_10():
    """CI runs them on TensorRT-RTX, whose API differs in places."""
    stubs = reference_file("tensorrt_bindings/tensorrt.pyi").read_text()
    source = (CHECKOUT / "runtime/seld/backends/tensorrt/builder.py").read_text()
    chains = re.findall(
        r"\b(?:trt|builder|network|parser|config)((?:\.[A-Za-z]\w*)+)", source.partition("def build_here")[2]
    )
    missing = {name for chain in chains for name in chain.split(".")[1:] if not re.search(rf"\b{name}\b", stubs)}
    assert missing == {"num_compute_capabilities", "set_compute_capability", "ComputeCapability", "SM86"}  # RTX only


def test_cuda_bindings():
    driver = pytest.importorskip("cuda.bindings.driver")
    for name, parameters in methods(double.Bindings).items():
        assert list(inspect.signature(getattr(driver, name)).parameters) == parameters
    for member in (*double.CUresult, *double.CUstreamCaptureMode):
        assert getattr(getattr(driver, type(member).__name__), member.name) == member.value


def test_pycuda():
    with tarfile.open(reference_file("pycuda-*.tar.gz")) as source:
        manual, wrapper = (
            source.extractfile(next(name for name in source.getnames() if name.endswith(path))).read().decode()
            for path in ("doc/driver.rst", "wrap_cudadrv.cpp")
        )
    for stand_in in (double.Pycuda, double.Device, double.Context, double.Stream, double.HostPointer):
        for name, parameters in methods(stand_in).items():
            documented = [
                re.findall(r"(?:^|, *)(\w+)", each)
                for each in re.findall(rf"(?:function|method) ?:: {name}\((.*)\)", manual)
            ]
            assert parameters in [each[: len(parameters)] for each in documented], name
            assert re.search(rf'["(]{name}[")]', wrapper), name
    for name in ("Error", "handle", "DEVICEMAP", "host_alloc_flags", "__int__"):
        assert re.search(rf'["(]{name}[",]', wrapper), name
