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


def spread(x, block, shape):
    return x.astype(np.float64).repeat(block[0], 0).repeat(block[1], 1)[: shape[0], : shape[1]]


@pytest.mark.parametrize(
    ("shape", "block"), [((240, 64), (32, 32)), ((72, 80), (16, 32)), ((37, 45), (128, 8))]
)
def test_the_last_block_may_be_partial(rng, shape, block):
    counts = [-(-extent // size) for extent, size in zip(shape, block, strict=True)]
    a, q = oracle.random(rng, (9, shape[1]), "f32"), oracle.random(rng, shape, "ui4")
    scale, zero = oracle.random(rng, counts, "f32"), oracle.random(rng, counts, "ui4")
    weights = (q.astype(np.float64) - spread(zero, block, shape)) * spread(scale, block, shape)
    assert_close(ck.dequant_gemm(a, q, scale, zero, block=block), a @ weights.T)


@pytest.mark.parametrize(
    ("rows", "count", "complaint"),
    [(960, 8, "blocks of 120, or of 128"), (704, 8, "88, or of 96"), (576, 5, "whole blocks")],
)
def test_ambiguous_blocks_are_refused(rows, count, complaint):
    with pytest.raises(ck.ArgumentError, match=complaint):
        ck.dequant_gemm(np.ones((2, 8)), np.ones((rows, 8), np.int8), np.ones((count, 1)))


def test_whole_blocks_of_any_size_are_inferred(rng):
    a, scale = oracle.random(rng, (9, 384), "f32"), oracle.random(rng, (1, 4), "f32")
    q = oracle.random(rng, (24, 384), "i8")
    assert_close(ck.dequant_gemm(a, q, scale), a @ reductions.dequant(*wide(q, scale)).T)


@pytest.mark.parametrize(
    ("activations", "dtype", "tolerance"),
    [
        ("f8E4M3FNUZ", None, 1e-5),
        ("f8E5M2", "f16", 1e-3),
        ("f8E4M3FN", "bf16", 1e-2),
        ("i8", None, 1e-5),
    ],
)
def test_8_bit_activations_do_not_narrow_the_weights(rng, activations, dtype, tolerance):
    a, q = oracle.random(rng, (16, 128), activations), oracle.random(rng, (32, 128), "f8E4M3FNUZ")
    scale = rng.uniform(1e-4, 2e-4, (2, 4)).astype(np.float32)
    wanted = a.astype(np.float64) @ reductions.dequant(*wide(q, scale)).T
    got = ck.dequant_gemm(a, q, scale, dtype=dtype)
    assert got.dtype == oracle.DTYPES[dtype or "f32"]
    assert_allclose(*wide(got), wanted, 0, tolerance * abs(wanted).max())


@pytest.mark.parametrize("name", ["max", "min", "amax", "argmax", "argmin"])
def test_an_extreme_of_nothing_raises(name):
    for shape, axis in [((1, 0), 1), ((0, 0), 1), ((3, 0), None)]:
        with pytest.raises(ck.ArgumentError, match=f"{name} of nothing"):
            getattr(ck, name)(np.zeros(shape, np.float32), axis)
    assert getattr(ck, name)(np.zeros((0, 3), np.float32), 1).shape == (0,)


X = np.ones((2, 4, 4, 3), np.float32)
M, POOL = X[0, 0], {"layout": "nhwc"}


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda: ck.sum(X, (1, -3)), "each once"),
        (lambda: ck.softmax(X, 4), "axis must name axes"),
        (lambda: ck.softmax(X.astype(np.int8)), "softmax cannot take x of i8"),
        (lambda: ck.mean(3), "takes tensors"),
        (lambda: ck.mean(3.0), "must be a tensor"),
        (lambda: ck.mean(None), "must be a tensor"),
        (lambda: ck.norm(X, np.ones(4)), r"gamma has the shape \(4,\)"),
        (lambda: ck.norm(X, epsilon=-1), "epsilon"),
        (lambda: ck.max_pool(X, 2, layout="nhw"), "does not fit"),
        (lambda: ck.avg_pool(X, 0, layout="nhwc", stride=1), "window takes integers of at least 1"),
        (lambda: ck.attention(X, X, X[0]), "one rank"),
        (lambda: ck.grouped_gemm(X[0], X[0].swapaxes(1, 2), np.ones(4)), "must be integers"),
        (lambda: ck.attention(X, X, X, causal="bottom_right"), "causal must be True or False"),
        (lambda: ck.attention(X, X, X, scale=True), "scale must be a number"),
        (lambda: ck.attention(X, X[..., :2], X), "axis 3 of q and axis 3 of k"),
        (lambda: ck.attention(X, X, X[:, :, :3]), "axis 2 of k and axis 2 of v"),
        (lambda: ck.attention(X, X[:, :3], X[:, :3]), "axis 1 of q and axis 1 of k"),
        (lambda: ck.attention(X, X, X, bias=M), r"bias has the shape \(4, 3\)"),
        (lambda: ck.sum(X, True), "axis must name axes"),
        (lambda: ck.sum(X, ""), "axis must name axes"),
        (lambda: ck.sum(X, target=0), "target must be a name"),
        (lambda: ck.sum(X, target=["gfx942"]), "target must be a name"),
        (lambda: ck.sum([[1], [1, 2]]), "list cannot be made a tensor"),
        (lambda: ck.argmax(X, dtype="f32"), "argmax cannot take x of f32"),
        (lambda: ck.norm(X, statistics="no"), "statistics must be True or False"),
        (lambda: ck.norm(X, activation=False), "activation must be one of"),
        (lambda: ck.norm_bwd(X[0], X, M, M), "dy must have the shape"),
        (lambda: ck.norm_bwd(X, X, X[..., :1], M), r"mean must have the shape \(2, 4, 4\)"),
        (lambda: ck.max_pool(X, 2, layout=None), "layout must be a text"),
        (lambda: ck.max_pool(X, True, **POOL), "window takes integers"),
        (lambda: ck.max_pool(X, 2, positions="none", **POOL), "positions must be True or"),
        (lambda: ck.max_pool(X, 2, padding=2, **POOL), "wholly in the padding"),
        (lambda: ck.max_pool(X, 2, padding=1, dilation=5, **POOL), "wholly in the padding"),
        (lambda: ck.avg_pool(X, 2, count_padding=None, **POOL), "count_padding must be True or"),
        (lambda: ck.avg_pool_bwd(X, 2, input_size=4, **POOL), r"but dy has \(4, 4\)"),
        (lambda: ck.max_pool_bwd(X, M, 2, input_size=8, **POOL), "positions must have the shape"),
        (lambda: ck.col2im(X, 2, layout="nwxc->nwc", input_size=5), "holds windows of"),
        (lambda: ck.grouped_gemm(M, X[0], [1] * 4), "axis 1 of a and axis 1 of b"),
        (
            lambda: ck.grouped_gemm(M, X[0].swapaxes(1, 2), [1, 1]),
            "axis 0 of b and axis 0 of sizes",
        ),
        (lambda: ck.grouped_gemm(M, X[0].swapaxes(1, 2), [[1, 1]] * 4), "sizes must be"),
        (lambda: ck.dequant_gemm(M.T, M, M), "axis 1 of a and axis 1 of weights"),
        (lambda: ck.dequant_gemm(M, M, M, M.T), "zero_point must have the shape"),
        (lambda: ck.dequant_gemm(M, M, M, block=(3, 2)), r"scale must have the shape \(2, 2\)"),
        (lambda: ck.dequant_gemm(M, M, M, block=1), "block must be a pair"),
        (lambda: ck.dequant_gemm(M, M, M, packed=False), "type False is not supported"),
        (lambda: ck.dequant_gemm(X, X[0, 0], X[0, 0], packed="i4"), "pairs of a 4-bit type"),
    ],
)
def test_mistakes(mistake, complaint):
    with pytest.raises(ck.ArgumentError, match=complaint):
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
