"""The operators that take no epilogue, against NumPy and PyTorch."""

import ck_mlir as ck
import numpy as np
import oracle
import pytest
import reductions
from numpy.testing import assert_allclose, assert_array_equal

WINDOWS = reductions.Windows((9, 8), (3, 2), (2, 1), (1, 0), (1, 1), (1, 2))
SLIDING = {"stride": (2, 1), "padding": (1, (0, 1)), "dilation": (1, 2)}


def wide(*arrays):
    return [x.astype(np.float64) for x in arrays]


def assert_close(got, wanted, dtype=np.float32):
    assert got.dtype == dtype
    tolerance = 1e-5 if dtype == np.float32 else 2e-3
    assert_allclose(*wide(got), wanted, 0, tolerance * abs(wanted).max(), strict=True)


@pytest.mark.parametrize(
    ("name", "axis"),
    [("sum", None), ("mean", (0, 2)), ("max", -1), ("min", 0), ("argmax", 1), ("argmin", None)],
)
def test_aggregates_honour_strides(rng, name, axis):
    x = oracle.random(rng, (7, 40, 9), "f32")[:, 3:36].transpose(2, 1, 0)
    got, wanted = getattr(ck, name)(x, axis), getattr(np, name)(x, axis)
    assert_allclose(got, wanted, 1e-4, 1e-6, strict=True)


def test_integers_widen(rng):
    x = np.append(oracle.random(rng, 300, "i8"), np.int8(-128))
    assert_array_equal(ck.sum(x), x.sum(), strict=True)
    assert ck.amax(x) == 128


def test_softmax(rng):
    x = 50 * oracle.random(rng, (5, 70), "f16")
    assert_close(ck.softmax(x, dtype="f32"), reductions.softmax(*wide(x), -1))


def test_group_norm_and_its_gradients(rng):
    x, dy = oracle.random(rng, (2, 3, 4, 6, 10), "f32")
    gamma, beta = oracle.random(rng, (2, 4, 6, 1), "f32")
    axes, (exact, slope) = (2, 3), wide(x, dy)
    y, *saved = ck.norm(x, gamma, beta, axis=axes, epsilon=0.1, activation="relu", statistics=True)
    assert_close(y, np.maximum(reductions.norm(exact, axes, gamma, beta, 0.1), 0))
    statistics = reductions.statistics(exact, axes, 0.1)
    sums = reductions.norm_bwd_weight(slope, exact, axes, *statistics, (0, 3))
    wanted = [*statistics, reductions.norm_bwd_data(slope, exact, axes, *statistics, gamma)]
    wanted += [total[..., None] for total in sums]
    for pair in zip([*saved, *ck.norm_bwd(dy, x, *saved, gamma, axis=axes)], wanted, strict=True):
        assert_close(*pair)


def test_pooling_and_its_gradients(rng):
    x, options = oracle.random(rng, (2, 9, 8, 5), "f32"), {"layout": "nhwc", **SLIDING}
    y, positions = ck.max_pool(x, (3, 2), positions=True, **options)
    assert_array_equal([y, positions], WINDOWS.max(x))
    dx = ck.max_pool_bwd(y, positions, (3, 2), input_size=(9, 8), **options)
    assert_close(dx, WINDOWS.max_bwd(*wide(y), positions))
    options["count_padding"] = False
    assert_close(ck.avg_pool(x, (3, 2), **options), WINDOWS.average(x, inside=True))
    dx = ck.avg_pool_bwd(y, (3, 2), input_size=(9, 8), **options)
    assert_close(dx, WINDOWS.average_bwd(*wide(y), inside=True))


def test_columns(rng):
    x = oracle.random(rng, (2, 9, 8, 5), "f32")
    columns = ck.im2col(x, (3, 2), layout="nhwc->yxnhwc", **SLIDING)
    assert_array_equal(columns.reshape(6, *columns.shape[2:]), WINDOWS.unfold(x))
    image = ck.col2im(columns, (3, 2), layout="yxnhwc->nhwc", input_size=(9, 8), **SLIDING)
    assert_close(image, WINDOWS.fold(WINDOWS.unfold(x)))


def test_grouped_query_attention(rng):
    q, bias = oracle.random(rng, (2, 4, 20, 32), "f16"), oracle.random(rng, (4, 1, 24), "f32")
    k, v = oracle.random(rng, (2, 2, 2, 24, 32), "f16")
    wanted = reductions.attention(*wide(q, k.repeat(2, 1), v.repeat(2, 1)), 0.9, bias, causal=True)
    assert_close(ck.attention(q, k, v, bias=bias, scale=0.9, causal=True), wanted, np.float16)


def test_grouped_gemm(rng):
    a, b = oracle.random(rng, (3, 20, 24), "f32"), oracle.random(rng, (3, 24, 16), "f32")
    assert_close(ck.grouped_gemm(a[0], b, [7, 0, 9]), reductions.stacked_groups(a[0], b, [7, 0, 9]))
    sizes = np.array([[20, 3, 7], [1, 16, 24], [9, 9, 9]], np.int32)
    assert_close(ck.grouped_gemm(a, b, sizes), reductions.padded_groups(a, b, *sizes.T))


def test_group_sizes_of_64_bits_are_clamped(rng):
    a, b = oracle.random(rng, (20, 24), "f32"), oracle.random(rng, (3, 24, 16), "f32")
    got = ck.grouped_gemm(a, b, np.array([7, 5 - 2**32, 2**32 + 1]))
    assert_close(got, reductions.stacked_groups(a, b, [7, 0, 13]))


def test_dequant_gemm(rng):
    a, scale = oracle.random(rng, (2, 9, 128), "f32"), oracle.random(rng, (24, 4), "f16")
    q, zero_point = oracle.random(rng, (24, 128), "ui4"), oracle.random(rng, (24, 4), "ui4")
    wanted = a @ reductions.dequant(*wide(q, scale, zero_point)).T
    assert_close(ck.dequant_gemm(a, q, scale, zero_point), wanted)
    pairs = q.view(np.uint8)[:, ::2] | q.view(np.uint8)[:, 1::2] << 4
    assert_close(ck.dequant_gemm(a, pairs, scale, zero_point, packed="ui4"), wanted)


X = np.ones((2, 4, 4, 3), np.float32)


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda: ck.sum(X, (1, -3)), "each once"),
        (lambda: ck.softmax(X, 4), "axis must name axes"),
        (lambda: ck.softmax(X.astype(np.int8)), "ck.softmax"),
        (lambda: ck.mean(3), "takes tensors"),
        (lambda: ck.mean(3.0), "must be a tensor"),
        (lambda: ck.mean(None), "must be a tensor"),
        (lambda: ck.norm(X, np.ones(4)), r"gamma has the shape \(4,\)"),
        (lambda: ck.norm(X, epsilon=-1), "epsilon"),
        (lambda: ck.max_pool(X, 2, layout="nhw"), "does not fit"),
        (lambda: ck.avg_pool(X, 0, layout="nhwc", stride=1), "window takes integers of at least 1"),
        (lambda: ck.attention(X, X, X[0]), "one rank"),
        (lambda: ck.grouped_gemm(X[0], X[0], np.ones(4)), "must be integers"),
        (lambda: ck.dequant_gemm(X, X[0, 0], X[0, 0], packed="i4"), "pairs of a 4-bit type"),
    ],
)
def test_mistakes(mistake, complaint):
    with pytest.raises(ck.Error, match=complaint):
        mistake()


@pytest.mark.full
def test_agreement_with_pytorch():
    import torch
    from torch.nn import functional

    def compare(ours, theirs):
        torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-5, check_dtype=False)

    torch.manual_seed(0)
    x, gamma = torch.randn(2, 6, 9, 16, requires_grad=True), torch.randn(16, requires_grad=True)
    beta, plain = torch.randn(16, requires_grad=True), x.detach()
    y = functional.layer_norm(x, [16], gamma, beta)
    dy = torch.randn_like(y)
    ours, *saved = ck.norm(plain, gamma.detach(), beta.detach(), statistics=True)
    compare(ours, y)
    gradients = torch.autograd.grad(y, (x, gamma, beta), dy)
    compare(ck.norm_bwd(dy, plain, *saved, gamma.detach()), gradients)

    options = {"layout": "nchw", "stride": 2, "padding": 1}
    y, positions = functional.max_pool2d(x, 3, 2, 1, return_indices=True)
    dy, size = torch.randn_like(y), {"input_size": (9, 16)}
    compare(ck.max_pool(plain, 3, positions=True, **options), (y, positions))
    compare(ck.max_pool_bwd(dy, positions, 3, **size, **options), *torch.autograd.grad(y, x, dy))
    for counts in (True, False):
        y = functional.avg_pool2d(x, 3, 2, 1, count_include_pad=counts)
        compare(ck.avg_pool(plain, 3, count_padding=counts, **options), y)
        dx = ck.avg_pool_bwd(dy, 3, count_padding=counts, **size, **options)
        compare(dx, *torch.autograd.grad(y, x, dy))

    k, v = torch.randn(2, 2, 2, 12, 16)
    o = functional.scaled_dot_product_attention(plain, k, v, is_causal=True, enable_gqa=True)
    compare(ck.attention(plain, k, v, causal=True), o)


def test_booleans(rng):
    mask = rng.random((5, 9)) < 0.6
    mask[:, 0] = True
    np.testing.assert_array_equal(ck.sum(mask, 1), mask.sum(1), strict=True)
    q, k, v = (rng.normal(size=(rows, 16)).astype(np.float32) for rows in (5, 9, 9))
    weights = np.exp(q @ k.T / 4) * mask
    expected = weights @ v / weights.sum(1, keepdims=True)
    np.testing.assert_allclose(ck.attention(q, k, v, bias=mask), expected, 0, 1e-5)
