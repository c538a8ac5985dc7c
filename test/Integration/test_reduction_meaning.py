"""The corners of what reductions, attention and groups mean, in the reference and in kernels."""

import numpy as np
import oracle
import pytest
import reductions
from expectations import expect, tensor

NAN, INF = np.nan, np.inf
pytestmark = pytest.mark.parametrize(
    "where", ["reference", "gfx942", pytest.param("gfx1100", marks=pytest.mark.full)]
)


def aggregates(*kinds, layout="mn->m"):
    return "\n".join(
        f'%r{i} = ck.aggregate {kind} "{layout}" %x : $x -> $r{i}' for i, kind in enumerate(kinds)
    )


def test_nan_wins_and_ties_go_to_the_first(tools, where):
    x = np.zeros((4, 300), np.float16)
    x[0, [290, 70]], x[1, [5, 200, 100]], x[2], x[3, [9, 299]] = 3, [INF, NAN, NAN], -INF, -2
    expect(
        tools,
        where,
        aggregates("max", "min", "amax", "argmax", "argmin"),
        {"x": x},
        tensor("f16", [3, NAN, -INF, 0]),
        tensor("f16", [0, NAN, -INF, -2]),
        tensor("f32", [3, NAN, INF, 2]),
        tensor("i32", [70, 100, 0, 0]),
        tensor("i64", [0, 100, 0, 9]),
    )


def test_empty_folds(tools, where):
    kinds = aggregates("sum", "max", "min", "amax")
    for dtype, low, high in [("f32", -INF, INF), ("i8", -128, 127)]:
        wanted = [tensor(dtype, [value] * 2) for value in (0, low, high, 0)]
        expect(tools, where, kinds, {"x": np.zeros((2, 0), oracle.DTYPES[dtype])}, *wanted)


def test_integers_are_exact(tools, where):
    x = tensor("i32", [[2**31 - 1, 2**31 - 1, 3], [-(2**31), 1, 0]])
    sums = x.sum(1, np.int64)
    wanted = sums, sums.astype(np.int32), tensor("i64", [2**31 - 1, 2**31]), sums / 3
    expect(tools, where, aggregates("sum", "sum", "amax", "mean"), {"x": x}, *wanted)


def test_unsigned_values_compare_as_such(tools, where):
    x = tensor("ui8", [[1, 200, 127]])
    expect(tools, where, aggregates("max", "sum"), {"x": x}, x.max(1), x.sum(1, np.int32))


def test_statistics_survive_a_large_mean(tools, where, rng):
    x = (1000 + rng.normal(size=(3, 500))).astype(np.float32)
    body = '%y, %r0, %r1 = ck.norm "mn->mn,m,m" over "n" %x : $x -> $x, $r0, $r1'
    wanted = np.float32(reductions.statistics(x.astype(np.float64), 1))
    # A sum of squares in f32 is off by several hundredths.
    expect(tools, where, body, {"x": x}, *wanted, rtol=2e-4, leeway=0.1)


def test_softmax_does_not_overflow(tools, where):
    x = tensor("f32", [[1000, 1000, -INF, -1000], [-3e38, -3e38, -3e38, -3e38]])
    body = '%r0 = ck.softmax "mn->mn" over "n" %x : $x -> $r0'
    wanted = tensor("f32", [[0.5, 0.5, 0, 0], [0.25] * 4])
    expect(tools, where, body, {"x": x}, wanted, rtol=1e-5, atol=1e-37)


def test_folds_skip_padding_and_copies_show_zeros(tools, where):
    clauses = "window [3] pad_begin [1] pad_end [1]"
    body = f"""
      %p = arith.constant -10.0 : f32
      %b = ck.bias %x, %p : $x, f32
      %r0 = ck.pool max "w->w" %b {clauses} : $x -> $r0
      %c = ck.bias %x, %p : $x, f32
      %r1 = ck.im2col "w->wx" %c {clauses} : $x -> $r1"""
    columns = tensor("f32", [[0, -9, -8], [-9, -8, -7], [-8, -7, 0]])
    expect(
        tools, where, body, {"x": tensor("f32", [1, 2, 3])}, tensor("f32", [-8, -7, -7]), columns
    )


def test_a_query_that_sees_no_key_gives_zero(tools, where, rng):
    q, k, v = oracle.random(rng, (3, 20, 16), "f32")
    bias = np.where(rng.random((20, 20)) < 0.5, -INF, 1).astype(np.float32)
    bias[3], bias[7, :8] = -INF, -INF
    body = """%r0 = ck.attention "qd,kd,kv->qv" %q, %k, %v bias("qk", %bias : $bias) causal
                  : $q, $k, $v -> $r0"""
    wanted = reductions.attention(q.astype(np.float64), k, v, None, bias, causal=True)
    assert not wanted[[3, 7]].any()
    inputs = {"q": q, "k": k, "v": v, "bias": bias}
    expect(tools, where, body, inputs, np.float32(wanted), atol=1e-5, leeway=1e-4)


def test_group_sizes_are_clamped(tools, where, rng):
    a, b = oracle.random(rng, (3, 5, 8), "i8"), oracle.random(rng, (3, 8, 6), "i8")
    sizes = tensor("i32", [[2**31 - 1, 3], [-4, 8], [2, 99]])
    rows = tensor("i32", [-1, 3, 2**31 - 1])
    body = """
      %r0 = ck.gemm "gmk,gkn->gmn" %a, %b groups("mk", %sizes : $sizes) : $a, $b -> $r0
      %r1 = ck.gemm "mk,gkn->mn" %c, %b groups("m", %rows : $rows) : $c, $b -> $r1"""
    expect(
        tools,
        where,
        body,
        {"a": a, "b": b, "c": a[0], "sizes": sizes, "rows": rows},
        np.int32(reductions.padded_groups(np.int32(a), b, m=sizes[:, 0], k=sizes[:, 1])),
        np.int32(reductions.stacked_groups(np.int32(a[0]), b, rows)),
    )


@pytest.mark.parametrize("dtype", ["i4", "ui4", "f4E2M1FN"])
def test_every_four_bit_value(tools, where, dtype):
    q = np.arange(32, dtype=np.uint8).reshape(2, 16) % 16
    q = q.view(oracle.dtype_of(dtype))
    scale = np.array([[0, 127], [130, 250]], np.uint8).view(oracle.dtype_of("f8E8M0FNU"))
    body = "%r0 = ck.dequant %q, %scale block [1, 8] : $q, $scale -> $r0"
    wanted = reductions.dequant(q.astype(np.float64), scale.astype(np.float64))
    expect(tools, where, body, {"q": q, "scale": scale}, wanted)
