"""The operators of language models beyond their products, against NumPy."""

import ck_mlir as ck
import numpy as np
import oracle
import pytest
import reductions
from numpy.testing import assert_allclose, assert_array_equal

FAMILIES = ["gfx942", "gfx1100"]


def assert_close(got, wanted, tolerance):
    assert_allclose(got.astype(np.float64), wanted, 0, tolerance * abs(wanted).max(), strict=True)


def count_launches(call):
    ck.take_counters()
    return call(), len(ck.take_counters())


@pytest.mark.parametrize("target", FAMILIES)
@pytest.mark.parametrize(("shape", "axis"), [((3, 5000), 1), ((70, 9, 33), 0), ((2, 0), 1)])
def test_cumsum(rng, target, shape, axis):
    x = oracle.random(rng, shape, "i8")
    assert_array_equal(ck.cumsum(x, axis, target=target), x.cumsum(axis), strict=True)


def test_product(rng):
    x = rng.uniform(0.5, 1.5, (5, 90)).astype(np.float32)
    assert_allclose(ck.product(x, 1), x.astype(np.float64).prod(1), 1e-5)
    assert_array_equal(ck.product(x[:, :0], 1), np.ones(5, np.float32), strict=True)


@pytest.mark.parametrize("target", FAMILIES)
@pytest.mark.parametrize(
    ("shape", "k", "axis", "smallest"),
    [((37, 128), 8, 1, False), ((2, 50257), 40, 1, False), ((19, 6), 19, 0, True)],
)
def test_top_k_keeps_ties_in_order(rng, target, shape, k, axis, smallest):
    x = oracle.random(rng, shape, "bf16")
    order = np.argsort(x.astype(np.float64) * (1 if smallest else -1), axis, kind="stable")
    values, positions = ck.top_k(x, k, axis, smallest=smallest, target=target)
    assert_array_equal(positions, order.take(range(k), axis), strict=True)
    assert_array_equal(values, np.take_along_axis(x, positions, axis), strict=True)


def test_nan_is_greatest():
    x = np.array([1, np.nan, -np.inf, np.inf, -np.nan], np.float32)
    assert ck.top_k(x, 5)[1].tolist() == [1, 4, 3, 0, 2]
    assert ck.top_k(x, 5, smallest=True)[1].tolist() == [2, 0, 3, 1, 4]


@pytest.mark.parametrize(("dtype", "largest"), [("i8", 127), ("f8E4M3FN", 448)])
@pytest.mark.parametrize("block", [None, 32])
def test_quantize(rng, dtype, largest, block):
    x = oracle.random(rng, (7, 96), "f32") * np.arange(7, dtype=np.float32)[:, None]
    (values, scales), launches = count_launches(lambda: ck.quantize(x, dtype, block=block))
    blocks = x.reshape(7, -1, block or 96)
    wanted = np.maximum(abs(blocks).max(2, keepdims=True), 0) / np.float32(largest)
    wanted[0] = 1
    assert_allclose(scales.reshape(wanted.shape), wanted, 2e-7)
    rounded = np.rint(blocks / wanted) if dtype == "i8" else blocks / wanted
    assert_array_equal(values, rounded.astype(values.dtype).reshape(x.shape))
    assert launches == 1


@pytest.mark.parametrize("target", FAMILIES)
def test_residual_norm_and_quantization_are_one_kernel(rng, target):
    (x, residual), gamma = oracle.random(rng, (2, 9, 320), "f16"), oracle.random(rng, 320, "f16")
    (values, scales, total), launches = count_launches(
        lambda: ck.rms_norm(x, gamma, epsilon=0.1, residual=residual, quantize="i8", target=target)
    )
    assert_array_equal(total, x + residual, strict=True)
    exact = total.astype(np.float64)
    wanted = exact / np.sqrt((exact**2).mean(1, keepdims=True) + 0.1) * gamma
    assert_allclose(scales, abs(wanted).max(1) / 127, 1e-3)
    assert (abs(values - wanted / scales[:, None]) < 0.6).all()
    assert launches == 1


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("pairs", [24, 5])
def test_rotary(rng, interleaved, pairs):
    x, angles = oracle.random(rng, (2, 7, 3, 48), "f16"), rng.uniform(-3, 3, (7, 1, pairs))
    cos, sin = np.float32([np.cos(angles), np.sin(angles)])
    a, b = np.arange(2 * pairs).reshape(-1, 2).T if interleaved else np.split(np.r_[: 2 * pairs], 2)
    wanted = x.astype(np.float64)
    turned = (wanted[..., a] + 1j * wanted[..., b]) * np.exp(1j * angles)
    wanted[..., a], wanted[..., b] = turned.real, turned.imag
    assert_close(ck.rotary(x, cos, sin, interleaved=interleaved), wanted, 1e-3)


def mix(x, ids, weights, w1, w2):
    y = np.zeros(x.shape)
    for (t, j), e in np.ndenumerate(ids):
        if 0 <= e < len(w1):
            gate, up = np.split(w1[e].astype(np.float64) @ x[t].astype(np.float64), 2)
            y[t] += weights[t, j] * (w2[e].astype(np.float64) @ (gate / (1 + np.exp(-gate)) * up))
    return y


def route(rng, tokens, experts, k):
    ids = rng.random((tokens, experts)).argsort(1)[:, :k]
    return ids, rng.random((tokens, k), np.float32)


@pytest.mark.parametrize("target", FAMILIES)
@pytest.mark.parametrize(
    ("tokens", "experts", "k", "hidden", "width", "dtype"),
    [(70, 5, 2, 64, 96, "f16"), (3, 300, 6, 40, 21, "f16"), (9, 3, 3, 32, 16, "f32")],
)
def test_experts(rng, target, tokens, experts, k, hidden, width, dtype):
    x, (ids, weights) = oracle.random(rng, (tokens, hidden), dtype), route(rng, tokens, experts, k)
    ids[1, :2] = -1, experts
    w1 = oracle.random(rng, (experts, 2 * width, hidden), dtype)
    w2 = oracle.random(rng, (experts, hidden, width), dtype)
    got = ck.experts(x, ids, weights, w1, w2, target=target)
    assert_close(got, mix(x, ids, weights, w1, w2), 2e-3 if dtype == "f16" else 1e-5)


@pytest.mark.parametrize("target", FAMILIES)
@pytest.mark.parametrize("stored", ["f8E4M3FN", "i4"])
def test_experts_with_narrow_weights(rng, target, stored):
    x, (ids, weights) = oracle.random(rng, (20, 128), "f16"), route(rng, 20, 4, 2)
    w1, w2 = oracle.random(rng, (4, 128, 128), stored), oracle.random(rng, (4, 128, 64), stored)
    s1, s2 = (rng.uniform(0.02, 0.1, (4, 128, n)).astype(np.float32) for n in (4, 2))
    got = ck.experts(x, ids, weights, w1, w2, w1_scale=s1, w2_scale=s2, target=target)
    wide = (reductions.dequant(w.astype(np.float64), s) for w, s in ((w1, s1), (w2, s2)))
    assert_close(got, mix(x, ids, weights, *wide), 3e-3)


X = np.ones((4, 8), np.float32)


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda: ck.top_k(X, 9), "k must be at most 8"),
        (lambda: ck.top_k(X, True), "k must be an integer"),
        (lambda: ck.cumsum(X, 2), "axis must name"),
        (lambda: ck.quantize(X, "i8", block=3), "block must divide"),
        (lambda: ck.quantize(X, "f32"), "quantize cannot take"),
        (lambda: ck.rms_norm(X, residual=X[:2]), "residual must have the shape"),
        (lambda: ck.rotary(X, X, X), "no room for 8 pairs"),
        (lambda: ck.experts(X, X.astype(int), X, X[None], X.T[None]), "twice as many rows"),
    ],
)
def test_mistakes_are_named(mistake, complaint):
    with pytest.raises(ck.ArgumentError, match=complaint):
        mistake()
