"""Tensors that are already on a GPU. The simulator stands in for one, and NumPy for a framework."""

import ctypes
import gc
import types
import weakref

import ck_mlir as ck
import numpy as np
import oracle
import pytest
from ck_mlir import _compiler, _devices, _module, _native, _operators
from ck_mlir._frameworks import Foreign
from programs import single_product

DLPACK_ROCM = 10
hip = ctypes.CDLL(str(_devices.SIMULATOR))


class DLTensor(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("device", ctypes.c_int32 * 2))


def describe(capsule):
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    return DLTensor.from_address(address)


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
        tensor = describe(capsule)
        tensor.data, tensor.device = self.address, (DLPACK_ROCM, self.ordinal)
        return capsule

    def __dlpack_device__(self):
        return DLPACK_ROCM, self.ordinal


def read(tensor, dtype, shape):
    """Copies a packed DLPack tensor from the device."""
    capsule, array = tensor.__dlpack__(), np.empty(shape, dtype)
    described = describe(capsule)
    assert tuple(described.device) == (DLPACK_ROCM, 0)
    ends = ctypes.c_void_p(array.ctypes.data), ctypes.c_void_p(described.data)
    assert hip.hipMemcpy(*ends, ctypes.c_size_t(array.nbytes), 0) == 0
    return array


@pytest.fixture(autouse=True)
def device(monkeypatch):
    device = _native.Device(str(_devices.SIMULATOR), 0, "gfx942")
    monkeypatch.setattr(_devices, "gpu", lambda ordinal, is_cuda: device)


def test_they_are_used_where_they_are(rng):
    problem = oracle.Gemm("mk,kn->mn", {"m": 20, "n": 12, "k": 500})
    function = ck.compile(str(single_product(problem, "i8", "i8", "i32", schedule="split_k = 2"))).f
    a, b = (oracle.random(rng, shape, "i8") for shape in problem.shapes[:2])
    result = function(GpuTensor(a), GpuTensor(b))
    np.testing.assert_array_equal(read(result, np.int32, (20, 12)), problem(a, b))

    for stray in (b, GpuTensor(b, ordinal=1)):
        with pytest.raises(ck.ArgumentError, match="argument 1 of 'f' must be on AMD GPU 0"):
            function(GpuTensor(a), stray)
    with pytest.raises(ck.ArgumentError, match="argument 1 of 'f' must be on the host"):
        function(a, GpuTensor(b))


def test_operators_give_the_frameworks_own_type(rng):
    class Array(GpuTensor):
        def __array_namespace__(self):
            return types.SimpleNamespace(from_dlpack=lambda x: read(x, np.int32, (7, 5)))

    a, b = oracle.random(rng, (7, 9), "ui8"), oracle.random(rng, (5, 9), "i8").T
    zeros, bias = oracle.random(rng, 5, "i8"), oracle.random(rng, 5, "i64")
    expected = (a.astype(int) - 3) @ (b.astype(int) - zeros) + bias
    options = {"zero_points": (3, Array(zeros)), "bias": Array(bias)}
    np.testing.assert_array_equal(ck.gemm(Array(a), Array(b), **options), expected)
    out = Array(np.zeros((7, 5), np.int32))
    assert ck.gemm(Array(a), Array(b), out=out, **options) is out
    np.testing.assert_array_equal(out.array, expected)


def test_code_that_a_graph_may_hold_outlives_the_caches(rng, monkeypatch):
    alive, loads = weakref.WeakSet(), []

    class Watched(_native.Module):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            alive.add(self)
            loads.append(None)

    def evict():
        _operators._kernels.clear()
        _compiler._compile.cache_clear()
        _operators.latest.function = None
        gc.collect()

    monkeypatch.setattr(_native, "Module", Watched)
    monkeypatch.setattr(_module, "_resident", {})
    a, b = oracle.random(rng, (2, 11, 11), "i8")
    evict()
    ck.gemm(a, b)
    evict()
    assert (len(loads), len(alive)) == (1, 0)
    for _ in range(2):
        result = ck.gemm(GpuTensor(a), GpuTensor(b))
        np.testing.assert_array_equal(read(result, np.int32, (11, 11)), a.astype(int) @ b)
        evict()
        assert (len(loads), len(alive)) == (2, 1)


def test_atomics_refuse_a_workspace_in_host_memory(rng, monkeypatch):
    class Pinned:
        def __init__(self, size):
            address = ctypes.c_void_p()
            assert hip.hipHostMalloc(ctypes.byref(address), ctypes.c_size_t(size), 0) == 0
            self.address, self.ordinal, self.array = address, 0, np.empty(size, np.int8)

        __dlpack__, __del__ = GpuTensor.__dlpack__, GpuTensor.__del__

    problem = oracle.Gemm("mk,kn->mn", {"m": 20, "n": 12, "k": 500})
    a, b = (oracle.random(rng, shape, "i8") for shape in problem.shapes[:2])
    out = GpuTensor(np.zeros((20, 12), np.int32))

    def run(schedule):
        module = ck.compile(str(single_product(problem, "i8", "i8", "i32", schedule=schedule)))
        out.array[...] = 0
        module.f(GpuTensor(a), GpuTensor(b), out=out)
        np.testing.assert_array_equal(out.array, problem(a, b))

    run("split_k = 2, atomics = true")
    monkeypatch.setattr(Foreign, "allocate", lambda self, code, shape, strides: Pinned(*shape))
    run("split_k = 2")
    with pytest.raises(ck.ArgumentError, match="must come from hipMalloc"):
        run("split_k = 2, atomics = true")
