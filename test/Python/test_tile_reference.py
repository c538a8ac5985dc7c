"""The CPU reference's bounds for tile kernels admit right results, and no others."""

import importlib
import math

import numpy as np
import pytest
from ck_mlir import tile
from ck_mlir.tile import Tensor, m, n

from tools import BUILD, ROOT, execute


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/tiles")
    return lambda name: getattr(importlib.import_module(name), name)


def bounds(tools, kernel, *arguments, **options):
    inputs = [x for x in arguments if isinstance(x, np.ndarray)]
    return tools.reference(kernel.program(*arguments, **options), inputs)[:2]


def share_outside(x, ends):
    return np.mean(~((ends[0] <= x) & (x <= ends[1])))


def normal(rng, *shape, dtype=np.float16):
    return rng.standard_normal(shape).astype(dtype)


def multiply_in_steps(a, b, step):
    acc = np.zeros((a.shape[0], b.shape[1]), np.float32)
    for p in range(0, len(b), step):
        acc += a[:, p : p + step].astype(np.float32) @ b[p : p + step].astype(np.float32)
    return acc


@pytest.mark.parametrize("schedule", [None, {"tile": (32, 16, 64)}])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_gemm(tools, rng, example, dtype, schedule):
    a, b = normal(rng, 35, 700, dtype=dtype), normal(rng, 700, 21, dtype=dtype)
    ends = bounds(tools, example("gemm"), a, b, schedule=schedule)
    for step in 1, 64, 700:
        assert share_outside(multiply_in_steps(a, b, step).astype(dtype), ends) == 0
    assert share_outside(multiply_in_steps(a[:, 1:], b[1:], 64).astype(dtype), ends) > 0.8


def attend(q, key, v, step, causal, fault=""):
    """The example's steps in f32, with another tile size or with a fault."""
    f32, scale = np.float32, np.float32(math.log2(math.e) / math.sqrt(q.shape[1]))
    row_max, row_sum = np.full((len(q), 1), -np.inf, f32), np.zeros((len(q), 1), f32)
    acc = np.zeros((len(q), v.shape[1]), f32)
    for j in range(0, len(key) - (fault == "last key"), step):
        end = min(j + step, len(key) - (fault == "last key"))
        scores = q.astype(f32) @ key[j:end].astype(f32).T
        if causal:
            visible = np.arange(j, end) <= np.arange(len(q))[:, None] + (fault == "mask")
            scores = np.where(visible, scores, -np.inf)
        new_max = np.maximum(row_max, scores.max(1, keepdims=True) * scale)
        weights, rescale = np.exp2(scores * scale - new_max), np.exp2(row_max - new_max)
        row_max, row_sum = new_max, row_sum * rescale + weights.sum(1, keepdims=True)
        rounded = weights.astype(np.float16).astype(f32)
        acc = acc * (1 if fault == "rescale" else rescale) + rounded @ v[j:end].astype(f32)
    return (acc / row_sum * (1.01 if fault == "1%" else 1)).astype(np.float16)


@pytest.mark.parametrize("spread", [1, 6])
@pytest.mark.parametrize("causal", [False, True])
def test_online_softmax(tools, rng, example, causal, spread):
    q, key, v = normal(rng, 150, 32) * spread, normal(rng, 171, 32), normal(rng, 171, 32)
    low, high = bounds(tools, example("attention"), *(x[None, None] for x in (q, key, v)), causal)
    ends = low[0, 0], high[0, 0]
    for step in 1, 8, 32, 64, 200:
        assert share_outside(attend(q, key, v, step, causal), ends) == 0
    right = attend(q, key, v, 64, causal)
    for fault in "rescale", "1%", "mask" if causal else "last key":
        wrong = attend(q, key, v, 64, causal, fault)
        is_off = np.abs(wrong - right) > 0.003 * (1 + np.abs(right))
        assert share_outside(wrong[is_off], [end[is_off] for end in ends]) > 0.9, fault


def test_scan(tools, rng, example):
    x = normal(rng, 5, 1500, dtype=np.float32)
    ends = bounds(tools, example("scan"), x)
    tree = x.copy()
    for distance in 2 ** np.arange(11):
        tree[:, distance:] += tree[:, :-distance].copy()
    assert share_outside(x.cumsum(1), ends) == share_outside(tree, ends) == 0
    assert share_outside(x.cumsum(1) - x, ends) > 0.98


def test_a_sum_of_one_inexact_f64_keeps_its_interval(tools, rng):
    @tile.kernel
    def twice(x: Tensor):
        y = Tensor.empty((2, *x.shape), x.dtype)
        for _ in tile.grid(1):
            inexact = 1 + tile.tanh(x[:]) / 64
            y[0], y[1] = inexact, inexact.sum(axis=1)
        return y

    low, high = bounds(tools, twice, normal(rng, 200, 1, dtype=np.float64))
    assert (np.nextafter(low[0], 2) == high[0]).any()
    assert (low[1] <= low[0]).all() and (high[0] <= high[1]).all()


def test_what_is_not_finite(tools, rng, example):
    a, b = normal(rng, 4, 40, dtype=np.float32), normal(rng, 40, 3, dtype=np.float32)
    a[0, 3], a[1, 20], a[2, 5], b[5, 1] = np.inf, np.nan, -np.inf, 0
    low, high, nan = tools.reference(example("gemm").program(a, b), [a, b])
    with np.errstate(invalid="ignore"):
        expected = (a[:, :, None] * b).sum(1)
    np.testing.assert_array_equal(nan, np.isnan(expected))
    for end in low, high:
        np.testing.assert_allclose(end, expected, atol=1e-4)


def refusal(tools, kernel, x):
    files = tools.file(kernel.program(x)), tools.file(x), tools.new_path(".npy")
    return execute(BUILD / "test/Reference/ck-test-reference", *files, status=1).err


@tile.kernel
def overlapping(x: Tensor):
    y = Tensor.empty(x.shape, x.dtype)
    for i in tile.grid(x.shape[0], step=4):
        y[i : i + 5] = x[i : i + 5]
    return y


def test_stores_that_meet(tools, rng):
    x = rng.integers(0, 9, 12).astype(np.int32)
    line = overlapping.__wrapped__.__code__.co_firstlineno + 4
    message = f"{line}:9): error: 'ck_tile.store' op writes element [4] of output 0"
    assert message in refusal(tools, overlapping, x)

    @tile.kernel
    def mixed(x: Tensor):
        y = x.copy()
        for i in tile.grid(2):
            y.atomic("sum")[i] = 1
            y.atomic("max")[1 - i] = 1
        return y

    assert "only atomic writes of one kind may meet" in refusal(tools, mixed, x)


def test_a_result_that_depends_on_an_open_size(tools, rng):
    @tile.kernel
    def centre(x: Tensor):
        y = Tensor.empty(x.shape, x.dtype)
        for i, j in tile.grid(*x.shape, step=(m, n)):
            part = x[i : i + m, j : j + n]
            y[i : i + m, j : j + n] = part - part.max(axis=1)
        return y

    assert "must not depend on its open sizes" in refusal(tools, centre, normal(rng, 9, 99))


@tile.kernel
def half(x: Tensor):
    y = Tensor.empty(x.shape, x.dtype)
    for _ in tile.grid(1):
        y[:3] = x[:3]
    return y


def test_a_branch_that_rounding_could_decide(tools):
    @tile.kernel
    def sign(x: Tensor):
        y, z = Tensor.empty((1,), "f32"), Tensor.full((2,), 0, "f32")
        for _ in tile.grid(1):
            y[0] = 2 if x[:].sum() > 0 else 3
            if x[:].sum() > 0:
                z[0] = 1
        return y, z

    x = np.array([1.1, 1e-9, -1.1], np.float32)
    y, z = tools.reference(sign.program(x), [x], 2)
    assert (y[0], y[1]) == (2, 3)
    assert np.isinf(z[:2]).all()


def test_ck_run_names_the_line_and_what_is_never_stored(tools, rng):
    x = normal(rng, 8, dtype=np.float32)
    done = tools.ck_run(overlapping.program(x), "--verify", "--device=sim", status=1)
    assert "y[i : i + 5] = x[i : i + 5]" in done.err
    done = tools.ck_run(half.program(x), "--verify", "--device=sim", status=2)
    assert "in result 0, the program never stores 5 of 8 elements" in done.err
