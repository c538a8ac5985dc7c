"""Triton's reductions, scans, sorts, atomics and conversions run correctly and cleanly."""

import math
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from ctypes import c_void_p

import numpy as np
import pytest
from hipsim import READ_ONLY, TRITON_TARGETS, Buffer, wave_size
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2
from toolchain import CACHE

pytestmark = pytest.mark.full

TYPES = {
    "fp64": np.float64, "fp32": np.float32, "fp16": np.float16, "bf16": bfloat16,
    "fp8e5": float8_e5m2, "fp8e4nv": float8_e4m3fn,
    "i64": np.int64, "i32": np.int32, "i16": np.int16, "i8": np.int8,
}  # fmt: skip


def attention(x):
    weights = np.tril(np.exp(x @ x.T / 8))
    return weights / weights.sum(1, keepdims=True) @ x


def layer_norm(x):
    normal = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    return np.vectorize(math.erf)(normal)


def scatter(function, x, places):
    y = np.zeros(x.size)
    function.at(y, np.arange(x.size) % places, x.ravel())
    return y.reshape(x.shape)


def divide(x):
    return np.fmod(np.trunc(x * 1000003 / np.arange(1, 4097).reshape(64, 64)), 1009)


# The kernel, the types of x and y, the reference, and the absolute tolerance.
CASES = [
    ("attention", "fp16", "fp32", attention, 2e-3),
    ("attention", "bf16", "fp32", attention, 2e-2),
    ("layer_norm", "bf16", "fp32", layer_norm, 1e-5),
    *(
        ("scan", kind, kind, lambda x: x.cumsum(0)[:, ::-1].cumsum(1)[:, ::-1], 0)
        for kind in ("fp64", "i32")
    ),
    *(("sort", kind, kind, np.sort, 0) for kind in ("fp16", "i32")),
    ("arg_extremes", "fp32", "i32", lambda x: x.argmax(1)[:, None] * 64 + x.argmin(0), 0),
    (
        "transpose_and_gather",
        "i8",
        "i8",
        lambda x: np.take_along_axis(x.T, x.astype(int) & 63, 1),
        0,
    ),
    (
        "histogram",
        "i32",
        "i32",
        lambda x: np.tile(np.bincount(x.astype(int).ravel() & 63), (64, 1)),
        0,
    ),
    *(
        ("scatter_max", kind, kind, lambda x: scatter(np.maximum, x, 7), 0)
        for kind in ("fp32", "i64")
    ),
    *(
        ("scatter_add", kind, kind, lambda x: scatter(np.add, x, 512), 0)
        for kind in ("fp16", "fp64")
    ),
    *(
        ("convert", *pair, lambda x: x, 0)
        for wide in ("fp32", "fp16", "bf16")
        for narrow in ("fp8e5", "fp8e4nv")
        for pair in ((wide, narrow), (narrow, wide))
    ),
    ("convert", "fp32", "bf16", lambda x: x, 0),
    ("divide", "i64", "i16", divide, 0),
]


def compile_kernel(target, name, x_type, y_type):
    import triton
    import triton_kernels
    from triton.backends.compiler import GPUTarget

    os.environ["TRITON_CACHE_DIR"] = str(CACHE / "triton")
    hints = {(i,): [["tt.divisibility", 16], ["tt.pointer_range", 32]] for i in range(2)}
    signature = {"x": "*" + x_type, "y": "*" + y_type}
    source = triton.compiler.ASTSource(getattr(triton_kernels, name), signature, {}, hints)
    kernel = triton.compile(source, target=GPUTarget("hip", target, wave_size(target)))
    return kernel.asm["hsaco"], kernel.metadata.num_warps, kernel.metadata.shared


@pytest.fixture(scope="module", params=TRITON_TARGETS)
def target(request):
    return request.param


@pytest.fixture(scope="module")
def compiler(target):
    """A process for each target: Triton keeps the first target's fp8 conversions for all."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda *kernel: pool.submit(compile_kernel, target, *kernel).result()


@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(case[:3]))
def test_kernel(sim, target, compiler, case):
    name, x_type, y_type, reference, tolerance = case
    code, waves, lds = compiler(name, x_type, y_type)

    # Multiples of 1/64 keep sums exact.
    x = np.random.default_rng(8).integers(-120, 120, (64, 64)) / (1 if x_type[0] == "i" else 64)
    x, y = x.astype(TYPES[x_type]), np.zeros((64, 64), TYPES[y_type])
    arguments = [Buffer(x, READ_ONLY), y, c_void_p(), c_void_p()]
    shape = {"block": waves * wave_size(target), "lds": lds}
    sim.run(target, code, arguments, name=name, **shape).expect_clean()
    expected = reference(x.astype(np.float64)).astype(y.dtype)
    np.testing.assert_allclose(y.astype(np.float64), expected.astype(np.float64), 0, tolerance)
