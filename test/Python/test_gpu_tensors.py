"""Tensors that are already on a GPU. The simulator stands in for one, and NumPy for PyTorch."""

import ctypes
import math

import ck_mlir as ck
import numpy as np
import oracle
import pytest
from ck_mlir import _devices, _frameworks, _native, _types
from programs import single_product

DLPACK_ROCM = 10
hip = ctypes.CDLL(str(_devices.SIMULATOR))


class DLTensor(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("device", ctypes.c_int32 * 2))


class GpuTensor:
    """An array, as the simulated device sees it."""

    def __init__(self, array, ordinal=0):
        self.array, self.ordinal, self.address = array, ordinal, ctypes.c_void_p()
        host, size = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)
        assert hip.cksimMapHostMemory(ctypes.byref(self.address), host, size) == 0

    def __del__(self):
        hip.hipFree(self.address)

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__()
        get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        tensor = DLTensor.from_address(address)
        tensor.data, tensor.device = self.address, (DLPACK_ROCM, self.ordinal)
        return capsule


class GpuFramework(_frameworks.Framework):
    gpu = 0

    def __init__(self):
        self.allocated = []

    def allocate(self, code, shape, strides):
        """Aligned to 256 bytes, as by a framework's own allocator."""
        dtype = _types.BY_CODE[code]
        room = np.empty(math.prod(shape) * dtype.itemsize + 256, np.uint8)
        self.allocated.append(GpuTensor(np.ndarray(shape, dtype, room, -room.ctypes.data % 256)))
        return self.allocated[-1]


def test_they_are_used_where_they_are(rng, monkeypatch):
    device = _native.Device(str(_devices.SIMULATOR), 0, "gfx942")
    monkeypatch.setattr(_devices, "gpu", lambda ordinal: device)
    problem = oracle.Gemm("mk,kn->mn", {"m": 20, "n": 12, "k": 500})
    function = ck.compile(str(single_product(problem, "i8", "i8", "i32", schedule="split_k = 2"))).f
    a, b = (oracle.random(rng, shape, "i8") for shape in problem.shapes[:2])

    framework = GpuFramework()
    result = function._call(framework, (GpuTensor(a), GpuTensor(b)), None)
    np.testing.assert_array_equal(result.array, problem(a, b))
    assert len(framework.allocated) == 2, "the workspace is the framework's too"

    for stray in (b, GpuTensor(b, ordinal=1)):
        with pytest.raises(ck.ArgumentError, match="argument 1 of 'f' must be on AMD GPU 0"):
            function._call(framework, (GpuTensor(a), stray), None)
    with pytest.raises(ck.ArgumentError, match="argument 1 of 'f' must be on the host"):
        function(a, GpuTensor(b))
