"""Each way in which the reduction kernel goes over its data, against NumPy."""

import numpy as np
import oracle
import pytest
from expectations import expect, function

from tools import disassemble

on_both = pytest.mark.parametrize("target", ["gfx942", "gfx1100"])

STATISTICS = """%r0, %r1, %r2, %r3 = ck.reduce "{0}->{1},{1},{1},{1}" over "{2}" %x
    : $x -> $r0, $r1, $r2, $r3 {{
  ^bb0(%a: f32):
    %mean, %variance = ck.fold moments %a : f32
    %index = ck.index "{2}"
    %position = arith.index_cast %index : index to i32
    %least, %where = ck.fold argmin %a, %position : f32, i32
    ck.yield %mean, %variance, %least, %where : f32, f32, f32, i32
}}"""


def normal(rng, *shape, dtype=np.float32):
    return rng.normal(size=shape).astype(dtype)


def softmax(x, axis):
    weights = np.exp(x.astype(np.float64) - x.max(axis, keepdims=True))
    return (weights / weights.sum(axis, keepdims=True)).astype(x.dtype)


@on_both
@pytest.mark.parametrize(
    ("term", "over", "shape", "launches"),
    [
        ("mn", "n", (37, 5), 1),
        ("mn", "n", (9, 768), 1),
        ("mn", "n", (3, 4099), 1),
        ("mn", "n", (2, 70000), 2),
        ("mn", "m", (49, 72), 1),
        ("mn", "m", (3001, 12), 2),
        ("mn", "mn", (300, 301), 2),
        ("nhgc", "hc", (2, 35, 3, 10), 1),
        ("nhgc", "hc", (2, 9000, 3, 6), 2),
        ("mn", "n", (5, 1), 1),
    ],
)
def test_statistics(tools, rng, target, term, over, shape, launches):
    # A sum of squares would lose the variance.
    x = normal(rng, *shape) + np.float32(1000)
    kept = "".join(letter for letter in term if letter not in over)
    rows = np.einsum(f"{term}->{kept}{over}", x)
    rows = rows.reshape(*rows.shape[: len(kept)], -1)
    wide = rows.astype(np.float64)
    real = [np.asarray(y, np.float32) for y in (wide.mean(-1), wide.var(-1), rows.min(-1))]
    body, where = STATISTICS.format(term, kept, over), np.asarray(rows.argmin(-1), np.int32)
    program = function(body, {"x": x}, [*real, where])
    mean, variance, least, position = tools.run(program, [x], f"--target={target}", results=4)
    np.testing.assert_allclose(mean, real[0], 1e-6)
    np.testing.assert_allclose(variance, real[1], 1e-3)
    np.testing.assert_array_equal(least, real[2])
    np.testing.assert_array_equal(position, where)
    assert len(tools.report["launches"]) == launches


@on_both
@pytest.mark.parametrize(
    ("shape", "axis", "launches"),
    [
        ((70, 24), 1, 1),
        ((3, 9000), 1, 1),
        ((2, 50257), 1, 1),
        ((2, 70001), 1, 3),
        ((200, 40), 0, 1),
    ],
)
def test_softmax(tools, rng, target, shape, axis, launches):
    x = normal(rng, *shape) * 4
    body = f'%r0 = ck.softmax "mn->mn" over "{"mn"[axis]}" %x : $x -> $r0'
    expect(tools, target, body, {"x": x}, softmax(x, axis), rtol=2e-5)
    assert len(tools.report["launches"]) == launches


@on_both
@pytest.mark.parametrize(
    ("term", "length", "launches"), [("mn", 18001, 1), ("mn", 70000, 2), ("nm", 6001, 2)]
)
def test_a_running_maximum(tools, rng, target, term, length, launches):
    """Sums of powers are rescaled as the maximum grows, from -infinity too."""
    x = normal(rng, 8, length) * 4
    x[0] += np.linspace(-300, 300, length)
    x[1] -= np.linspace(-300, 300, length)
    x[2, : length * 9 // 10] = x[3, 5:] = x[4] = -np.inf
    x[5, length // 2], x[6, length // 3] = np.inf, np.nan
    with np.errstate(invalid="ignore"):
        total = np.exp(x.astype(np.float64) - x.max(1, keepdims=True)).sum(1).astype(np.float32)
    body = f"""%r0, %r1 = ck.reduce "{term}->m,m" over "n" %x : $x -> $r0, $r1 {{
      ^bb0(%a: f32):
        %most = ck.fold max %a : f32
        %less = arith.subf %a, %most : f32
        %power = math.exp %less : f32
        %sum = ck.fold sum %power : f32
        ck.yield %most, %sum : f32, f32
    }}"""
    given = x if term == "mn" else np.ascontiguousarray(x.T)
    expect(tools, target, body, {"x": given}, x.max(1), total, rtol=2e-5)
    assert len(tools.report["launches"]) == launches


@on_both
@pytest.mark.parametrize("dtype", ["f16", "f32", "i8"])
@pytest.mark.parametrize("shape", [(17, 1, 2049), (3, 3, 17413), (2, 2, 40002)])
def test_odd_rows(tools, rng, target, dtype, shape):
    """Each row starts at another place within a wide access, and its ends hold the extremes."""
    x = rng.integers(-100, 100, shape).astype(oracle.DTYPES[dtype])
    for row, line in enumerate(x.reshape(-1, shape[2])):
        line[row], line[-1 - row] = 120, -120
    weights = rng.integers(-9, 9, shape[2]).astype(np.float32)
    widen = {"f16": "extf", "f32": "bitcast", "i8": "sitofp"}[dtype]
    body = f"""%r0, %r1, %r2, %r3 = ck.reduce "abn,n->abn,ba,ab,ab" over "n" %x, %w
        : $x, $w -> $r0, $r1, $r2, $r3 {{
      ^bb0(%element: {dtype}, %weight: f32):
        %a = arith.{widen} %element : {dtype} to f32
        %index = ck.index "n"
        %position = arith.index_cast %index : index to i32
        %most, %first = ck.fold argmax %a, %position : f32, i32
        %least, %last = ck.fold argmin %a, %position : f32, i32
        %term = arith.mulf %a, %weight : f32
        %sum = ck.fold sum %term : f32
        %y = arith.addf %term, %sum : f32
        ck.yield %y, %sum, %first, %last : f32, f32, i32, i32
    }}"""
    terms = x * weights
    results = terms + terms.sum(2, keepdims=True), terms.sum(2).T
    positions = (found.astype(np.int32) for found in (x.argmax(2), x.argmin(2)))
    expect(tools, target, body, {"x": x, "w": weights}, *results, *positions)


def assert_one_pass(tools, loaded_bytes):
    [launch] = tools.report["launches"]
    assert launch["scratch_bytes"] == 0
    assert launch["global"]["loads"]["bytes_requested"] == pytest.approx(loaded_bytes, rel=0.01)


@on_both
@pytest.mark.parametrize(
    ("dtype", "length"),
    [
        ("f16", 50257),
        pytest.param("f16", 65536, marks=pytest.mark.full),
        pytest.param("f32", 40002, marks=pytest.mark.full),
    ],
)
def test_softmax_holds_long_rows(tools, rng, target, dtype, length):
    x = (normal(rng, 160, length) * 4).astype(oracle.DTYPES[dtype])
    body = '%r0 = ck.softmax "mn->mn" over "n" %x : $x -> $r0'
    expect(tools, target, body, {"x": x}, softmax(x.astype(np.float32), 1), rtol=2e-5)
    assert_one_pass(tools, x.nbytes)


@on_both
@pytest.mark.parametrize(
    ("dtype", "length"),
    [
        pytest.param("f16", 50257, marks=pytest.mark.full),
        pytest.param("f16", 20001, marks=pytest.mark.full),
        ("f32", 32000),
    ],
)
def test_layernorm_holds_long_rows(tools, rng, target, dtype, length):
    x, gamma, beta = (oracle.random(rng, s, dtype) for s in [(160, length), (length,), (length,)])
    wide = x.astype(np.float64)
    unit = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5)
    body = '%r0 = ck.norm "mn,n,n->mn" over "n" %x, %g, %b : $x, $g, $b -> $r0'
    inputs, y = {"x": x, "g": gamma, "b": beta}, (unit * gamma + beta).astype(np.float32)
    expect(tools, target, body, inputs, y, rtol=2e-5, atol=2e-6)
    assert_one_pass(tools, x.nbytes + len(x) * (gamma.nbytes + beta.nbytes))


@on_both
@pytest.mark.parametrize(("dtype", "shape"), [("f16", (5, 131072)), ("f32", (11, 50257))])
def test_few_long_rows_take_one_launch(tools, rng, target, dtype, shape):
    """Several workgroups find a row's statistics, and only one of them stores those."""
    x, gamma = oracle.random(rng, shape, dtype), oracle.random(rng, shape[1:], dtype)
    wide = x.astype(np.float64)
    mean, inverse = wide.mean(1), 1 / np.sqrt(wide.var(1) + 1e-5)
    y = (wide - mean[:, None]) * inverse[:, None] * gamma
    body = '%r0, %r1, %r2 = ck.norm "mn,n->mn,m,m" over "n" %x, %g : $x, $g -> $r0, $r1, $r2'
    results = (exact.astype(np.float32) for exact in (y, mean, inverse))
    expect(tools, target, body, {"x": x, "g": gamma}, *results, rtol=2e-5, atol=2e-6)
    [launch] = tools.report["launches"]
    assert launch["workgroups_run"] >= 4 * len(x)


@on_both
@pytest.mark.parametrize(
    ("shape", "launches"), [((1, 4000, 6, 10), 1), ((1, 13001, 5, 4), 3), ((1, 30000, 3, 3), 3)]
)
def test_groups_of_few_channels(tools, rng, target, shape, launches):
    x, gamma = normal(rng, *shape) + normal(rng, *shape[2:]), normal(rng, *shape[2:])
    wide = x.astype(np.float64)
    mean, variance = wide.mean((1, 3), keepdims=True), wide.var((1, 3), keepdims=True)
    inverse = 1 / np.sqrt(variance + 1e-5)
    body = """%r0, %r1, %r2 = ck.norm "nhgc,gc->nhgc,ng,ng" over "hc" %x, %g
                : $x, $g -> $r0, $r1, $r2"""
    exact = (wide - mean) * inverse * gamma, mean[:, 0, :, 0], inverse[:, 0, :, 0]
    results = (y.astype(np.float32) for y in exact)
    expect(tools, target, body, {"x": x, "g": gamma}, *results, rtol=2e-5, atol=4e-6)
    assert len(tools.report["launches"]) == launches
    if launches == 3:
        stores = tools.report["launches"][-1]["global"]["stores"]
        assert stores["cache_lines"] * 128 < 3 * x.nbytes


def test_few_long_rows_in_place(tools):
    rows = "tensor<2x65536xf16>"
    program = f"""func.func @f(%x: {rows}) -> ({rows} {{ck.alias = 0}}) {{
      %y = ck.norm "mn->mn" over "n" %x : {rows} -> {rows}
      return %y : {rows} }}"""
    tools.verify(program, "--in-place")


@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "gfx1201"])
@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32", "f64"])
def test_extremes_keep_nan_from_any_place(tools, rng, target, dtype):
    x = normal(rng, 130, 128, dtype=oracle.DTYPES[dtype])
    x[np.diag_indices(128)] = np.nan
    for kind in ("max", "min"):
        body = f'%r0 = ck.aggregate {kind} "mn->m" %x : $x -> $r0'
        expect(
            tools, target, body, {"x": x}, getattr(x.astype(np.float64), kind)(1).astype(x.dtype)
        )


@on_both
@pytest.mark.parametrize("op", ["maximumf", "minnumf"])
def test_extremes_of_bf16_that_are_no_nan(tools, rng, target, op):
    x, y = normal(rng, 2, 64, dtype=oracle.DTYPES["bf16"])
    body = f"%r0 = arith.{op} %x, %y fastmath<nnan> : $x"
    choose = np.maximum if op == "maximumf" else np.minimum
    expect(tools, target, body, {"x": x, "y": y}, choose(x, y))


def test_groups_of_odd_channels_do_not_spill(tools):
    x, gamma = np.empty((8, 16384, 32, 3), np.float16), np.empty((32, 3), np.float16)
    body = '%r0 = ck.norm "nhgc,gc->nhgc" over "hc" %x, %g : $x, $g -> $r0'
    for opcodes in disassemble(tools.compile(function(body, {"x": x, "g": gamma}, [x]))).values():
        assert "s_endpgm" in opcodes
        assert not any(opcode.startswith("scratch_") for opcode in opcodes)


def test_odd_rows_take_wide_accesses(tools):
    x = np.empty((400, 30001), np.float16)
    body = '%r0 = ck.softmax "mn->mn" over "n" %x : $x -> $r0'
    [opcodes] = disassemble(tools.compile(function(body, {"x": x}, [x]))).values()
    assert {"buffer_load_dwordx4", "buffer_store_dwordx4"} <= opcodes


def test_rows_of_any_length(tools, rng):
    program = tools.compile("""func.func @f(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %y = ck.softmax "mn->mn" over "n" %x : tensor<?x?xf32> -> tensor<?x?xf32>
      return %y : tensor<?x?xf32>
    }""")
    for shape in [(5, 8), (3, 1024), (2, 1028), (2, 9000), (7, 333), (1, 60001), (2, 70000)]:
        x = normal(rng, *shape)
        np.testing.assert_allclose(tools.run(program, [x]), softmax(x, 1), 2e-5)
    for shape in [(3, 60000), (1, 24580), (100, 30000)]:
        x = normal(rng, *shape)
        np.testing.assert_allclose(tools.run(program, [x]), softmax(x, 1), 2e-5)
        [launch] = tools.report["launches"]
        assert launch["workgroups_run"] > len(x), "workgroups share a long row"
    for length in (1, 3, 128, 255, 257, 1023, 1025):
        x = normal(rng, 16, length)
        np.testing.assert_allclose(tools.run(program, [x]), softmax(x, 1), 2e-5)
        [launch] = tools.report["launches"]
        assert (launch["grid"][0] < 16) == (length < 1024), "short rows share a workgroup"
    assert tools.run(program, [normal(rng, 3, 0)]).shape == (3, 0)


@on_both
def test_wide_types_and_nan(tools, rng, target):
    body = """%r0, %r1 = ck.reduce "mn,mn->m,m" over "n" %x, %y : $x, $y -> $r0, $r1 {
      ^bb0(%a: f64, %b: i64):
        %most = ck.fold max %a : f64
        %sum = ck.fold sum %b : i64
        ck.yield %most, %sum : f64, i64
    }"""
    x, y = normal(rng, 4, 2500, dtype=np.float64), rng.integers(-(2**40), 2**40, (4, 2500))
    x[2, 1777] = np.nan
    expect(tools, target, body, {"x": x, "y": y}, x.max(1), y.sum(1))


def test_an_empty_fold(tools):
    body = '%r0 = ck.aggregate max "mn->m" %x : $x -> $r0'
    expect(tools, "gfx942", body, {"x": np.ones((3, 0), "f")}, np.full(3, -np.inf, "f"))


@pytest.mark.parametrize("window", [3, 7])
def test_padding_is_not_folded(tools, rng, window):
    x, pad = -np.abs(normal(rng, 2, 11, 9, 12)), window // 2
    padded = np.pad(x, [(0, 0), (pad, pad), (pad, pad), (0, 0)], constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (window, window), (1, 2))
    body = f"""%r0 = ck.pool max "nhwc->nhwc" %x window [{window}, {window}] strides [2, 2]
               pad_begin [{pad}, {pad}] pad_end [{pad}, {pad}] : $x -> $r0"""
    expect(tools, "gfx942", body, {"x": x}, windows[:, ::2, ::2].max((4, 5)))


@on_both
@pytest.mark.parametrize(("dtype", "shape"), [("f16", (3, 72, 200)), ("f32", (2, 37, 41))])
def test_transpose(tools, rng, target, dtype, shape):
    body = f"""%r0 = ck.map "bmn->bnm" %x : $x -> $r0 {{
      ^bb0(%a: {dtype}):
        ck.yield %a : {dtype}
    }}"""
    x = oracle.random(rng, shape, dtype)
    expect(tools, target, body, {"x": x}, x.transpose(0, 2, 1).copy())


def test_a_mean_is_added_in_place(tools):
    program = """func.func @f(%x: tensor<3x1000xf32>, %y: tensor<3xf32>)
        -> (tensor<3xf32> {ck.alias = 1}) {
      %mean = ck.aggregate mean "mn->m" %x : tensor<3x1000xf32> -> tensor<3xf32>
      %sum = arith.addf %mean, %y : tensor<3xf32>
      return %sum : tensor<3xf32> }"""
    tools.verify(program, "--in-place")


def test_unit_axes_do_not_hinder_an_update_in_place(tools):
    program = """func.func @f(%x: tensor<1x32x1xf32>, %y: tensor<32xf32>)
        -> (tensor<32xf32> {ck.alias = 1}) {
      %sum = ck.map "acb,c->acb" %x, %y : tensor<1x32x1xf32>, tensor<32xf32> -> tensor<1x32x1xf32> {
      ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        ck.yield %c : f32
      }
      %r = tensor.collapse_shape %sum [[0, 1, 2]] : tensor<1x32x1xf32> into tensor<32xf32>
      return %r : tensor<32xf32> }"""
    tools.verify(program, "--in-place")


@pytest.mark.parametrize("k", ["65536", "?"])
def test_no_operand_has_all_letters(tools, k):
    rows = f"tensor<8x{k}xf32>"
    program = f"""func.func @f(%x: {rows}, %y: {rows}) -> tensor<8x8xf32> {{
      %r = ck.reduce "ak,bk->ab" over "k" %x, %y : {rows}, {rows} -> tensor<8x8xf32> {{
      ^bb0(%p: f32, %q: f32):
        %distance = arith.subf %p, %q : f32
        %most = ck.fold max %distance : f32
        ck.yield %most : f32
      }}
      return %r : tensor<8x8xf32> }}"""
    tools.verify(program, *["--input=8x65536"] * 2)
    assert len(tools.report["launches"]) == 2


def test_a_mean_of_i64_does_not_wrap(tools, rng):
    x = rng.integers(10**18, 2 * 10**18, (3, 12))
    body = '%r0 = ck.aggregate mean "mn->m" %x : $x -> $r0'
    expect(tools, "gfx942", body, {"x": x}, x.mean(1).astype(np.float32), rtol=2e-7)
