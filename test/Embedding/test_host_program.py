"""What --convert-ck-to-gpu leaves, built with upstream's passes and run on the simulator."""

import ctypes
import json
import re

import numpy as np
import oracle
import pytest
import upstream
from random_loops import SIZE, RandomLoops

from tools import BUILD, execute

TO_LLVM = "func.func(gpu-async-region)," + upstream.TO_LLVM.format("gpu-to-llvm")
hip = ctypes.CDLL(str(BUILD / "lib/libckhipsim.so"))
hip.cksimTakeCounters.restype = ctypes.c_char_p


@pytest.fixture
def run(tools):
    """Arrays are lent to the device, and the last is the result. Returns the launches' count."""

    def run(source, *arguments):
        passes = "--ck-pipeline=target=gfx942", "--convert-ck-to-gpu"
        host = execute(BUILD / "bin/ck-opt", tools.file(source), *passes).out
        assert hip.cksimSetTarget(b"gfx942") == 0
        wrappers = BUILD / "test/Embedding/libGpuWrappers.so"
        library = upstream.build(host, TO_LLVM, tools.new_path(".so"), wrappers)
        values, addresses = list(arguments), {}
        for i, x in enumerate(arguments):
            if not isinstance(x, np.ndarray):
                continue
            if id(x) not in addresses:
                low, high = np.lib.array_utils.byte_bounds(x)
                addresses[id(x)] = address = ctypes.c_void_p()
                span = ctypes.c_void_p(low), ctypes.c_size_t(high - low)
                assert hip.cksimMapHostMemory(ctypes.byref(address), *span) == 0
            values[i] = upstream.describe(x, addresses[id(x)].value)
        hip.cksimTakeCounters()
        library._mlir_ciface_f(*values)
        for address in addresses.values():
            hip.hipFree(address)
        return len(json.loads(hip.cksimTakeCounters()))

    return run


def test_strides_scalars_constants_and_a_workspace(run, rng):
    source = """
    func.func @f(%a: tensor<?x?xi8> {ck.layout = strided<[?, 1]>}, %b: tensor<?x4xi8>, %s: f64)
        -> (tensor<?x4xf64> {ck.layout = strided<[?, 1]>}) {
      %bias = arith.constant dense<[1, -20, 300, -4000]> : tensor<4xi32>
      %0 = ck.gemm "mk,kn->mn" %a, %b {schedule = #ck.schedule<split_k = 3>}
         : tensor<?x?xi8>, tensor<?x4xi8> -> tensor<?x4xi32>
      %1 = ck.bias %0, %bias axes [1] : tensor<?x4xi32>, tensor<4xi32>
      %2 = ck.scale %1, %s : tensor<?x4xi32>, f64 -> tensor<?x4xf64>
      return %2 : tensor<?x4xf64>
    }"""
    a, b = oracle.random(rng, (21, 300), "i8")[:, :203], oracle.random(rng, (203, 4), "i8")
    room = np.zeros((21, 6))
    assert run(source, a, b, ctypes.c_double(0.3), room[:, :4]) == 2
    expected = (a.astype(np.int64) @ b + [1, -20, 300, -4000]) * 0.3
    np.testing.assert_array_equal(room, np.pad(expected, [(0, 0), (0, 2)]))


def test_divisors_known_only_at_run_time(run, rng):
    source = """
    func.func @f(%dy: tensor<?x?x8xi8>, %w: tensor<8x3x5xi8>, %size: index, %s: index, %d: index)
        -> tensor<?x?x5xi32> {
      %0 = ck.conv_bwd_data "nwk,kxc->nwc" %dy, %w strides [%s] dilations [%d] sizes [%size]
         : tensor<?x?x8xi8>, tensor<8x3x5xi8> -> tensor<?x?x5xi32>
      return %0 : tensor<?x?x5xi32>
    }"""
    layouts = "nwc,kxc,nwk"
    problem = oracle.Conv("conv_bwd_data", layouts, 1, 3, 8, 5, (3,), (83,), (6,), (4,))
    dy, w = (oracle.random(rng, shape, "i8") for shape in problem.shapes[:2])
    dx = np.ones(problem.shapes[2], np.int32)
    assert run(source, dy, w, *map(ctypes.c_int64, (83, 6, 4)), dx) >= 1
    np.testing.assert_array_equal(dx, problem(dy, w))


@pytest.mark.parametrize(("in_place", "launches"), [(True, 1), (False, 2)])
def test_an_update_at_an_offset(run, rng, in_place, launches):
    source = """
    func.func @f(%cache: tensor<40x8xf32>, %rows: tensor<3x8xf32>, %at: index)
        -> (tensor<40x8xf32> {ck.alias = 0}) {
      %0 = tensor.insert_slice %rows into %cache[%at, 0] [3, 8] [1, 1]
         : tensor<3x8xf32> into tensor<40x8xf32>
      return %0 : tensor<40x8xf32>
    }"""
    cache, rows = (oracle.random(rng, (count, 8), "f32") for count in (40, 3))
    expected, result = cache.copy(), cache if in_place else np.zeros_like(cache)
    expected[17:20] = rows
    assert run(source, cache, rows, ctypes.c_int64(17), result) == launches
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("seed", range(4))
def test_loops_and_branches(run, rng, seed):
    program = RandomLoops(seed)
    a, b, *results = (oracle.random(rng, (SIZE, SIZE), "i32") for _ in range(5))
    run(program, a, b, ctypes.c_int64(5), ctypes.c_int32(-7), *results)
    np.testing.assert_array_equal(results, program(a, b, 5, -7))


def test_what_reaches_cuda(tools):
    source = """
    func.func @f(%a: tensor<?x256xf16>, %b: tensor<512x256xf16>) -> tensor<?x512xf32> {
      %0 = ck.gemm "mk,nk->mn" %a, %b
         {schedule = #ck.schedule<tile = [128, 128, 64], copy = engine>}
         : tensor<?x256xf16>, tensor<512x256xf16> -> tensor<?x512xf32>
      return %0 : tensor<?x512xf32>
    }"""
    passes = "--ck-pipeline=target=sm_90a", "--convert-ck-to-gpu"
    host = execute(BUILD / "bin/ck-opt", tools.file(source), *passes).out
    mock = BUILD / "test/Embedding/libLoggingCuda.so"
    library = upstream.build(host, TO_LLVM, tools.new_path(".so"), mock)
    shapes = [((300, 256), "f2"), ((512, 256), "f2"), ((300, 512), "f4")]
    library._mlir_ciface_f(
        *(upstream.describe(np.empty(*x), i << 24) for i, x in enumerate(shapes, 1))
    )
    log = ctypes.string_at(ctypes.addressof(ctypes.c_char.in_dll(library, "history"))).decode()
    assert "map of 0x1000000: 256 x 300, 512 bytes apart, in boxes of 64 x 128" in log
    assert "map of 0x2000000: 256 x 512, 512 bytes apart, in boxes of 64 x 128" in log
    [launch] = [line for line in log.splitlines() if line.startswith("launch")]
    assert re.fullmatch("launch of 12 blocks, first map of 0x[123]000000", launch)
