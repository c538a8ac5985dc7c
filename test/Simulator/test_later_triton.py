"""What Triton 3.9 compiles for gfx1250 is clean, and computes what NumPy does."""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hipsim import READ_ONLY, TIMING_ON, WRITE_FIRST, Buffer
from toolchain import cached, run_tool

pytestmark = pytest.mark.full

# It cannot share an environment with the release that PyTorch needs.
TRITON = "triton==3.9.0"
KERNELS = Path(__file__).parent / "later_triton" / "kernels.py"
TYPES = {
    "fp32": np.float32, "fp16": np.float16, "bf16": ml_dtypes.bfloat16, "i8": np.int8,
    "fp8e4nv": ml_dtypes.float8_e4m3fn, "fp8e5": ml_dtypes.float8_e5m2, "i32": np.int32,
    "u8": np.uint8,
}  # fmt: skip
NAMES = {np.dtype(dtype): name for name, dtype in TYPES.items()}


def install(directory):
    command = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", directory]
    subprocess.run([*command, TRITON], check=True)


def run(sim, name, inputs, result, sizes=(), grid=1, **constants):
    """Returns the kernel's disassembly."""
    types = [f"*{NAMES[array.dtype]}" for array in (*inputs, result)] + ["i32"] * len(sizes)
    request = json.dumps([name, types, constants])

    def build(directory):
        with tempfile.TemporaryDirectory() as scratch:
            path = str(cached("later-triton", TRITON, install))
            environment = os.environ | {"PYTHONPATH": path, "TRITON_CACHE_DIR": scratch}
            command = [sys.executable, KERNELS, request, directory]
            subprocess.run(command, check=True, env=environment)

    directory = cached("simulator-tests", (TRITON, KERNELS.read_text(), request), build)
    code, lds = (directory / "code").read_bytes(), int((directory / "lds").read_text())
    arguments = [*(Buffer(array, READ_ONLY) for array in inputs), Buffer(result, WRITE_FIRST)]
    # Triton appends two pointers to scratch memory, which these kernels do not use.
    arguments += [*map(ctypes.c_int32, sizes), ctypes.c_void_p(), ctypes.c_void_p()]
    shape = {"name": name, "grid": grid, "block": 128, "lds": lds}
    sim.run("gfx1250", code, arguments, **shape, timing=TIMING_ON).expect_clean()
    return run_tool("llvm-objdump", "-d", "-", stdin=code).decode()


@pytest.mark.parametrize("dma", [False, True])
@pytest.mark.parametrize("b_by_rows", [False, True])
@pytest.mark.parametrize(
    ("a_type", "b_type", "depth", "instruction"),
    [
        ("fp32", "fp32", 16, "v_wmma_f32_16x16x4_f32"),
        ("fp16", "fp16", 64, "v_wmma_f32_16x16x32_f16"),
        ("bf16", "bf16", 64, "v_wmma_f32_16x16x32_bf16"),
        ("i8", "i8", 128, "v_wmma_i32_16x16x64_iu8"),
        ("fp8e4nv", "fp8e5", 64, "v_wmma_f32_16x16x64_"),
        ("fp8e4nv", "fp8e4nv", 128, "v_wmma_f32_16x16x128_"),
    ],
)
def test_ragged_gemm(sim, a_type, b_type, depth, instruction, b_by_rows, dma):
    (m, n, k), rng = (112, 80, 400), np.random.default_rng(0)
    # Every sum of these is exact.
    a, b = (rng.integers(-8, 9, (r, k)).astype(TYPES[t]) for r, t in ((m, a_type), (n, b_type)))
    c = np.zeros((m, n), np.int32 if a_type == "i8" else np.float32)
    inputs, constants = [a, b.T.copy() if b_by_rows else b], {"b_by_rows": b_by_rows, "dma": dma}
    text = run(sim, "gemm", inputs, c, (m, n, k), (2, 2), depth=depth, **constants)
    np.testing.assert_array_equal(c, a.astype(float) @ b.astype(float).T)
    assert instruction in text
    assert ("tensor_load_to_lds" if dma else "global_load_async_to_lds") in text
    assert ("ds_load_tr" in text) == (b_by_rows and a_type != "fp32")


@pytest.mark.parametrize(
    "formats", [("e4m3", "e5m2"), ("e4m3", "e2m1"), ("e2m1", "e4m3"), ("e2m1", "e2m1")]
)
def test_scaled_gemm(sim, formats):
    rng, inputs, values = np.random.default_rng(1), [], []
    kinds = {"e4m3": TYPES["fp8e4nv"], "e5m2": TYPES["fp8e5"], "e2m1": ml_dtypes.float4_e2m1fn}
    for name in formats:
        elements = (rng.integers(-12, 13, (64, 256)) / 2).astype(kinds[name])
        scales, codes = rng.integers(125, 130, (64, 8), np.uint8), elements.view(np.uint8)
        inputs += [codes[:, ::2] | codes[:, 1::2] << 4 if name == "e2m1" else elements, scales]
        values.append(elements.astype(float) * 2.0 ** (scales - 127.0).repeat(32, 1))
    c = np.zeros((64, 64), np.float32)
    assert "v_wmma_" in run(sim, "scaled", inputs, c, a_format=formats[0], b_format=formats[1])
    np.testing.assert_array_equal(c, values[0] @ values[1].T)


def test_attention(sim):
    inputs = np.random.default_rng(2).normal(size=(3, 192, 64)).astype(np.float16)
    out = np.zeros((192, 64), np.float32)
    assert "v_wmma_" in run(sim, "attention", list(inputs), out, [192], 3)
    q, k, v = inputs.astype(float)
    weights = np.exp(q @ k.T / 8)
    weights /= weights.sum(1, keepdims=True)
    # Each weight is rounded to f16.
    assert (abs(out - weights @ v) <= 2**-10 * weights @ abs(v)).all()
