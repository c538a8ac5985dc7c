"""Holds the CPU reference's products to NumPy and PyTorch, and its bounds to their purpose."""

import dataclasses
import math

import numpy as np
import oracle
import pytest
from expectations import function
from oracle import CHANNELS_FIRST, CHANNELS_LAST, Conv, Gemm
from programs import single_product
from random_programs import random_conv, random_gemm

from tools import BUILD, ROOT, execute

TYPES = [
    ("f64", "f64", "f64"),
    ("f32", "f32", "f32"),
    ("f16", "f16", "f16"),
    ("bf16", "i8", "bf16"),
    ("i8", "ui8", "i32"),
    ("i8", "i8", "i8"),
    ("f8E4M3FNUZ", "f8E5M2FNUZ", "f32"),
    ("f8E5M2", "f8E4M3FN", "f8E4M3FN"),
]
OPS = ["gemm", "conv", "conv_bwd_data", "conv_bwd_weight"]


def operands(rng, problem, lhs, rhs):
    return oracle.random(rng, problem.shapes[0], lhs), oracle.random(rng, problem.shapes[1], rhs)


@pytest.mark.parametrize("types", TYPES, ids="-".join)
@pytest.mark.parametrize("op", OPS)
def test_products_agree_with_numpy(tools, rng, op, types):
    for _ in range(2):
        problem = random_gemm(rng) if op == "gemm" else random_conv(rng, op)
        a, b = operands(rng, problem, *types[:2])
        low, high, nan = tools.reference(single_product(problem, *types), [a, b])
        oracle.assert_within(oracle.convert(problem(a, b), types[2]), low, high)
        assert not nan.any()
        # No wider than the textbook's worst case, give or take its own rounding.
        worst = oracle.bounds(problem, a, b, types[2], 0 if "i" in types[0] else 2**-50)
        oracle.assert_within(low, *worst)
        oracle.assert_within(high, *worst)


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16"])
@pytest.mark.parametrize("k", [64, 4096, 32768])
def test_bound_catches_a_dropped_k_step(tools, rng, dtype, k):
    problem = Gemm("mk,nk->mn", {"m": 16, "n": 16, "k": k})
    a, b = operands(rng, problem, dtype, dtype)
    low, high, _ = tools.reference(single_product(problem, dtype, dtype, dtype), [a, b])
    a[:, 16:32] = 0
    broken = oracle.convert(problem(a, b), dtype).astype(np.float64)
    assert np.mean((broken < low) | (broken > high)) > 0.3


def test_bound_catches_a_dropped_tap(tools, rng):
    problem = Conv("conv", CHANNELS_LAST, 1, 1, 8, 256, (3, 3, 3), (5, 5, 5))
    x, w = operands(rng, problem, "f16", "f16")
    low, high, _ = tools.reference(single_product(problem, "f16", "f16", "f16"), [x, w])
    w[:, :, 2, 0, 1] = 0
    broken = problem(x, w)
    assert np.mean((broken < low) | (broken > high)) > 0.95


@pytest.mark.parametrize("data", ["signed", "positive", "constant", "sorted"])
def test_bound_admits_sums_in_f32(tools, rng, data):
    """Term by term, which is the worst order: rounded to nearest, and truncated."""
    problem = Gemm("mk,k->m", {"m": 64, "k": 8192})
    a, b = operands(rng, problem, "f32", "f32")
    if data != "signed":
        b = abs(b)
        a = {"positive": abs(a), "constant": a * 0 + 0.1, "sorted": np.sort(a)}[data]
    low, high, _ = tools.reference(single_product(problem, "f32", "f32", "f32"), [a, b])
    oracle.assert_within(np.cumsum(a * b, axis=1, dtype=np.float32)[:, -1], low, high)

    truncated = np.zeros(64)
    for terms in (a.astype(np.float64) * b).T:
        truncated = ((truncated + terms).view(np.int64) & -(1 << 29)).view(np.float64)
    oracle.assert_within(truncated, low, high)


def test_bound_admits_flushed_denormals(tools):
    problem = Gemm("k,k->", {"k": 2})
    a, b = np.array([2**-15, 1], np.float16), np.array([1024, 1], np.float16)
    low, high, _ = tools.reference(single_product(problem, "f16", "f16", "f32"), [a, b])
    assert 0.99 < low <= 1
    assert 1 + 2**-5 <= high < 1.07


def test_bounds_carry_through_a_second_product(tools, rng):
    program = """
      func.func @f(%a: tensor<9x300xf16>, %b: tensor<300x40xf16>, %c: tensor<40x7xf16>)
          -> tensor<9x7xf32> {
        %0 = ck.gemm "mk,kn->mn" %a, %b : tensor<9x300xf16>, tensor<300x40xf16> -> tensor<9x40xf16>
        %1 = ck.activation tanh %0 : tensor<9x40xf16>
        %2 = ck.gemm "mk,kn->mn" %1, %c : tensor<9x40xf16>, tensor<40x7xf16> -> tensor<9x7xf32>
        return %2 : tensor<9x7xf32>
      }"""
    a, b, c = (oracle.random(rng, shape, "f16") for shape in [(9, 300), (300, 40), (40, 7)])
    low, high, _ = tools.reference(program, [a, b, c])
    hidden = (a.astype(np.float32) @ b.astype(np.float32)).astype(np.float16)
    hidden = np.tanh(hidden.astype(np.float32)).astype(np.float16)
    oracle.assert_within(hidden.astype(np.float32) @ c.astype(np.float32), low, high)
    assert 0 < (high - low).max() < 0.02


def test_fused_epilogues_mean_what_the_maps_did(tools, rng):
    source = ROOT / "examples/gated.mlir"
    fused = execute(BUILD / "bin/ck-opt", "--ck-fuse-epilogues", source).out
    assert "epilogue" in fused
    shapes = [((512, 256), "f16"), ((256, 128), "f16"), ((128,), "f32"), ((512, 128), "f32")]
    inputs = [oracle.random(rng, *entry) for entry in shapes]
    np.testing.assert_array_equal(tools.reference(fused, inputs), tools.reference(source, inputs))


@pytest.mark.full
@pytest.mark.parametrize("case", range(40))
def test_gradients_agree_with_pytorch(tools, rng, case):
    import torch

    problem = random_conv(rng, "conv", layouts=CHANNELS_FIRST, allow_empty=False)
    x, w, dy = (oracle.random(rng, shape, "f64") for shape in problem.shapes)
    tx = torch.tensor(x.reshape(problem.n, -1, *problem.input), requires_grad=True)
    tw = torch.tensor(w.reshape(-1, problem.c, *problem.filter), requires_grad=True)
    pairs = reversed(list(zip(problem.pad_begin, problem.pad_end, strict=True)))
    padded = torch.nn.functional.pad(tx, [pad for pair in pairs for pad in pair])
    convolve = getattr(torch.nn.functional, f"conv{len(problem.input)}d")
    ty = convolve(padded, tw, None, problem.stride, 0, problem.dilation, problem.g)
    ty.backward(torch.tensor(dy).reshape(ty.shape))

    for op, inputs, expected in [
        ("conv", [x, w], ty.detach()),
        ("conv_bwd_data", [dy, w], tx.grad),
        ("conv_bwd_weight", [dy, x], tw.grad),
    ]:
        program = single_product(dataclasses.replace(problem, op=op), "f64", "f64", "f64")
        low, high, _ = tools.reference(program, inputs)
        assert low.size == math.prod(expected.shape) > 0
        oracle.assert_within(expected.numpy().reshape(low.shape), low, high)
        assert (high - low).max() < 1e-9


@pytest.mark.parametrize("length", [4096, 2**20 + 1, pytest.param(2**25, marks=pytest.mark.full)])
@pytest.mark.parametrize(
    "op", ['ck.gemm "k,k->" %a, %a : $a, $a', 'ck.aggregate sum "k->" %a : $a'], ids=["gemm", "sum"]
)
def test_whole_numbers_leave_no_room_for_a_term(tools, rng, op, length):
    a, b = rng.choice(np.float16([-2, -1, 1, 2]), (2, length))
    inputs = {"a": a, "b": b}
    program = function(
        f"%r0 = {op.replace('%a, %a', '%a, %b')} -> $r0", inputs, [np.zeros((), "f")]
    )
    low, high, _ = tools.reference(program, [a, b])
    exact = (a * b if "gemm" in op else a).sum(dtype=np.float64)
    assert exact - 1 < low <= exact <= high < exact + 1


def test_the_bounds_of_a_cube_root_lie_around_the_true_one(tools, rng):
    program = """func.func @f(%x: tensor<5000xf64>) -> tensor<5000xf64> {
      %y = math.cbrt %x : tensor<5000xf64>
      return %y : tensor<5000xf64> }"""
    x = rng.uniform(0.2, 0.9, 5000)
    low, high, _ = tools.reference(program, [x])
    true, unit = np.cbrt(x.astype(np.longdouble)), 2.0**-53
    assert (low <= true - unit).all() and (true + unit <= high).all()
