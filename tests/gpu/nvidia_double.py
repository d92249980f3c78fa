"""A stand-in for pycuda, cuda-bindings and TensorRT's runtime.

It runs the real model with ONNX Runtime, through the addresses that it is given, only when the stream is waited
for. It refuses what the hardware would get wrong in silence. test_signatures.py holds it to the real packages.
"""

import ctypes
import enum
import threading
import weakref
from collections import Counter
from types import SimpleNamespace

import numpy as np

from seld.model.file import open_session

_DEVICE_OFFSET = 1 << 60  # a host address is not a device address


class Error(Exception):
    pass


CUresult = enum.IntEnum(
    "CUresult", {"CUDA_SUCCESS": 0, "CUDA_ERROR_INVALID_VALUE": 1, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED": 901}
)
CUstreamCaptureMode = enum.IntEnum("CUstreamCaptureMode", {"CU_STREAM_CAPTURE_MODE_THREAD_LOCAL": 1})
DataType = enum.Enum("DataType", ["FLOAT", "HALF"])


class Machine:
    """The one simulated GPU. Tests read its counts and switch its faults on."""

    def __init__(self):
        self.calls, self.faults, self.misuse = Counter(), set(), []
        self.memory, self.streams, self.alive = {}, weakref.WeakValueDictionary(), Counter()
        self.local = threading.local()
        self.name = "Stand-in"

    def need_context(self, call):
        self.calls[call] += 1
        assert getattr(self.local, "depth", 0), f"{call} with no current context"
        if call in self.faults:
            raise Error(f"{call} failed: planted")

    def track(self, owner, kind, release=lambda: None):
        """Count an object until its last reference goes, which must be with the context current."""
        self.need_context(kind)
        self.alive[kind] += 1

        def freed():
            self.alive[kind] -= 1
            release()
            if not getattr(self.local, "depth", 0):
                self.misuse.append(f"{kind} freed with no current context")

        weakref.finalize(owner, freed)

    def allocate(self, owner, size, dtype):
        storage = np.full(size, 0xFF, np.uint8)  # NaNs, as uninitialised memory may be
        address = storage.ctypes.data + _DEVICE_OFFSET
        self.memory[address] = (storage, dtype)
        self.track(owner, "allocation", lambda: self.memory.pop(address))
        return address

    def view(self, address, shape):
        assert address in self.memory, "not the device address of a live allocation"
        storage, dtype = self.memory[address]
        assert dtype in (None, np.float32), f"a buffer of {dtype} for a float32 tensor"
        assert storage.size == 4 * np.prod(shape), f"{storage.size} bytes for the shape {shape}"
        return storage.view(np.float32).reshape(shape)


machine = Machine()


class Context:
    def push(self):
        machine.local.depth = getattr(machine.local, "depth", 0) + 1

    @staticmethod
    def pop():
        machine.need_context("pop")
        machine.local.depth -= 1


class Device:
    def __init__(self, number):
        if "no GPU" in machine.faults:
            raise Error("cuInit failed: no CUDA-capable device is detected")

    def name(self):
        return machine.name

    def compute_capability(self):
        return 8, 7

    def retain_primary_context(self):
        return Context()


class Stream:
    def __init__(self):
        self.handle, self._queued, self._recorded = id(self), [], None
        machine.streams[self.handle] = self
        machine.track(self, "stream")

    def _put(self, work):
        (self._queued if self._recorded is None else self._recorded).append(work)

    def synchronize(self):
        machine.need_context("synchronize")
        assert self._recorded is None, "a wait during capture"
        while self._queued:
            self._queued.pop(0)()


class DeviceAllocation:
    def __init__(self, size):
        self._address = machine.allocate(self, size, None)

    def __int__(self):
        return self._address


class HostPointer:
    def __init__(self, shape, dtype):
        self._address = machine.allocate(self, int(np.prod(shape)) * np.dtype(dtype).itemsize, dtype)
        self.__array_interface__ = machine.memory[self._address][0].view(dtype).reshape(shape).__array_interface__

    def get_device_pointer(self):
        return self._address


class Pycuda:
    Error, Device, Stream = Error, Device, Stream
    host_alloc_flags = SimpleNamespace(DEVICEMAP=2)

    def init(self):
        pass

    def get_driver_version(self):
        return 12_060

    def mem_alloc(self, bytes):
        return DeviceAllocation(bytes)

    def pagelocked_empty(self, shape, dtype, order="C", mem_flags=0):
        assert mem_flags == self.host_alloc_flags.DEVICEMAP
        return np.asarray(HostPointer(shape, dtype))

    def memset_d8_async(self, dest, data, count, stream=None):
        machine.need_context("memset")
        assert count <= machine.memory[dest][0].size
        stream._put(lambda: ctypes.memset(dest - _DEVICE_OFFSET, data, count))


class Bindings:
    CUresult, CUstreamCaptureMode = CUresult, CUstreamCaptureMode

    def cuStreamBeginCapture(self, hStream, mode):
        machine.need_context("capture")
        machine.streams[hStream]._recorded = []  # the default stream, 0, cannot be captured
        return (CUresult.CUDA_SUCCESS,)

    def cuStreamEndCapture(self, hStream):
        graph, machine.streams[hStream]._recorded = machine.streams[hStream]._recorded, None
        if "not capturable" in machine.faults:
            return CUresult.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, None
        machine.alive["graph"] += 1
        return CUresult.CUDA_SUCCESS, graph

    def cuGraphInstantiate(self, hGraph, flags):
        machine.alive["graph"] += 1
        return CUresult.CUDA_SUCCESS, tuple(hGraph)

    def cuGraphLaunch(self, hGraphExec, hStream):
        machine.need_context("launch")
        if "bad launch" in machine.faults:
            return (CUresult.CUDA_ERROR_INVALID_VALUE,)
        machine.streams[hStream]._queued.extend(hGraphExec)
        return (CUresult.CUDA_SUCCESS,)

    def cuGraphDestroy(self, hGraph):
        machine.need_context("destroy")
        machine.alive["graph"] -= 1
        return (CUresult.CUDA_SUCCESS,)

    def cuGraphExecDestroy(self, hGraphExec):
        return self.cuGraphDestroy(hGraphExec)


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._addresses, self._has_run = engine, {}, False
        machine.track(self, "execution context")

    def set_tensor_address(self, name, memory):
        assert type(memory) is int
        machine.view(memory, self._engine.get_tensor_shape(name))
        self._addresses[name] = memory
        return True

    def execute_async_v3(self, stream_handle):
        machine.need_context("enqueue")
        stream, engine, addresses = machine.streams[stream_handle], self._engine, dict(self._addresses)
        assert self._has_run or stream._recorded is None, "captured before its first run"
        assert len(set(addresses.values())) == engine.num_io_tensors, "a tensor is unbound, or shares a buffer"
        self._has_run = True
        if "bad enqueue" in machine.faults:
            return False
        session, shapes = engine._session, engine._shapes

        def work():
            views = [machine.view(addresses[name], shape) for name, shape in shapes.items()]
            feed = {tensor.name: view for tensor, view in zip(session.get_inputs(), views, strict=False)}
            for view, value in zip(views[len(feed) :], session.run(None, feed), strict=True):
                view[...] = value * (0.5 if "wrong answers" in machine.faults else 1)

        stream._put(work)
        return True


class ICudaEngine:
    def __init__(self, graph, frames, numbered):
        self._session = open_session(graph, 1, frames)
        self._shapes = {tensor.name: tensor.shape for tensor in self._session.get_inputs()}
        for index, tensor in enumerate(self._session.get_outputs()):
            self._shapes[f"output{index}" if numbered else tensor.name] = tensor.shape
        self.num_io_tensors = len(self._shapes)
        machine.track(self, "engine")

    def get_tensor_name(self, index):
        return sorted(self._shapes)[index]  # not in the model's order

    def get_tensor_shape(self, name):
        return self._shapes[name]

    def get_tensor_dtype(self, name):
        return DataType.HALF if "half state" in machine.faults and name == "state_0" else DataType.FLOAT

    def create_execution_context(self):
        return None if "no memory" in machine.faults else IExecutionContext(self)


class Runtime:
    def __init__(self, logger):
        assert isinstance(logger, ILogger)

    def deserialize_cuda_engine(self, serialized_engine):
        header, _, graph = serialized_engine.partition(b"\n")
        version, *fields = header.decode(errors="replace").split()
        return ICudaEngine(graph, *map(int, fields)) if version == tensorrt.__version__ else None


class ILogger:
    pass


def plan(graph, frames, numbered=False):
    """What the builder makes. Like a real plan, it loads only in the version that made it."""
    return f"{tensorrt.__version__} {frames} {int(numbered)}\n".encode() + graph


tensorrt = SimpleNamespace(
    __name__="tensorrt", __version__="10.3.0", Runtime=Runtime, ILogger=ILogger, DataType=DataType
)
