"""Scalar code means the same in a kernel, and in the launch plan where the host needs it."""

import numpy as np
import oracle
import pytest
from expectations import expect, function, tensor

from tools import TARGETS

# Code from the index %n to the index %v, and what it gives for each n.
INDEX_CODE = {
    "narrowed": (
        "%0 = arith.index_cast %n : index to i8\n%v = arith.index_cast %0 : i8 to index",
        {3: 3, 258: 2},
    ),
    "unsigned": (
        "%0 = arith.index_cast %n : index to i2\n%v = arith.index_castui %0 : i2 to index",
        {7: 3, -2: 2},
    ),
    "wrapped": (
        "%0 = arith.index_cast %n : index to i32\n%1 = arith.muli %0, %0 : i32\n"
        "%v = arith.index_cast %1 : i32 to index",
        {2: 4, 2**31 - 1: 1},
    ),
    "unsigned_minimum": (
        "%0 = arith.constant 5 : index\n%v = arith.minui %n, %0 : index",
        {-1: 5, 2: 2},
    ),
    "signed_boolean": (
        "%0 = arith.constant 2 : index\n%1 = arith.cmpi ugt, %n, %0 : index\n"
        "%2 = arith.index_cast %1 : i1 to index\n%v = arith.subi %0, %2 : index",
        {-1: 3, 1: 2},
    ),
    "shifted": (
        "%0 = arith.constant 2 : index\n%1 = arith.shrsi %n, %0 : index\n"
        "%v = arith.muli %1, %1 : index",
        {-5: 4, 7: 1},
    ),
}


@pytest.mark.parametrize("name", INDEX_CODE)
def test_index_code_on_the_host_and_in_a_kernel(tools, rng, name):
    code, values = INDEX_CODE[name]
    code_object = tools.compile(f"""
        func.func @f(%x: tensor<?xi32>, %n: index) -> tensor<?x?xi32> {{
          {code}
          %all = arith.constant 60 : index
          %rows = arith.divsi %all, %v : index
          %y = tensor.expand_shape %x [[0, 1]] output_shape [%rows, %v]
             : tensor<?xi32> into tensor<?x?xi32>
          %addend = arith.index_cast %v : index to i32
          %z = ck.bias %y, %addend : tensor<?x?xi32>, i32
          return %z : tensor<?x?xi32>
        }}""")
    x = rng.integers(-999, 999, 60, np.int32)
    for n, v in values.items():
        expected = x.reshape(-1, v) + v
        np.testing.assert_array_equal(tools.run(code_object, [x, n]), expected, strict=True)


def test_zero_points_that_are_widened_bytes(tools, rng):
    body = """%za = arith.extui %a : i8 to i32
              %zb = arith.extsi %b : i8 to i32
              %r0 = ck.conv "nwc,kxc->nwk" %x, %w pad_begin [1] zero_points(%za, %zb : i32, i32)
                  : $x, $w -> $r0"""
    x, w = oracle.random(rng, (2, 9, 8), "ui8"), oracle.random(rng, (4, 2, 8), "i8")
    real = np.pad(x.astype(np.int32) - 200, [(0, 0), (1, 0), (0, 0)])
    expected = sum(real[:, f : f + 9] @ (w[:, f].astype(np.int32) + 7).T for f in (0, 1))
    inputs = {"x": x, "w": w, "a": np.int8(200 - 256), "b": np.int8(-7)}
    expect(tools, "gfx942", body, inputs, expected)


@pytest.mark.parametrize(("dtype", "error"), [("f16", 1e-3), ("f32", 1e-6), ("f64", 1e-14)])
def test_sincos_reduces_large_arguments(tools, rng, dtype, error):
    x = tensor(dtype, rng.uniform(-6e4, 6e4, 64))
    exact = [tensor(dtype, f(x.astype(np.float64))) for f in (np.sin, np.cos)]
    expect(tools, "gfx942", "%r0, %r1 = math.sincos %x : $x", {"x": x}, *exact, atol=error)


def test_integer_powers(tools):
    x = np.array([3, -2, 7, 0, 1, -1, -1, 5, 3], np.int32)
    n = np.array([4, 5, 0, 3, -9, -3, -4, -1, 41], np.int32)
    powers = np.array([81, -32, 1, 0, 1, -1, 1, 0, 3**41 % 2**32]).astype(np.int32)
    expect(tools, "gfx942", "%r0 = math.ipowi %x, %n : $x", {"x": x, "n": n}, powers)


def test_the_default_rounding_may_be_spelled_out(tools, rng):
    x = tensor("f32", rng.normal(size=64))
    body = "%r0 = arith.truncf %x to_nearest_even : $x to $r0"
    expect(tools, "gfx942", body, {"x": x}, x.astype(oracle.DTYPES["bf16"]))


@pytest.mark.parametrize("exponent", [np.int8, np.int16, np.int32, np.int64])
@pytest.mark.parametrize(("dtype", "error"), [("f16", 1e-3), ("f32", 1e-6)])
def test_powers_take_any_exponent(tools, rng, dtype, error, exponent):
    x = tensor(dtype, [*rng.uniform(0.5, 2, 30) * rng.choice([-1, 1], 30), -1, 0.5])
    n = np.array([*rng.integers(-5, 6, 30), *[np.iinfo(exponent).max] * 2], exponent)
    powers = tensor(dtype, [*x[:30].astype(np.float64) ** n[:30], -1, 0.5 ** float(n[-1])])
    expect(
        tools, "gfx942", "%r0 = math.fpowi %x, %n : $x, $n", {"x": x, "n": n}, powers, rtol=error
    )


@pytest.mark.parametrize(
    ("dtype", "least"), [("f16", 2**-14), ("f8E5M2", 2**-14), ("f32", 2**-126)]
)
def test_isnormal_knows_each_type(tools, dtype, least):
    x = tensor(dtype, [least, -least, least / 2, 0, 3, np.inf, np.nan])
    expected = np.array([True, True, False, False, True, False, False])
    expect(tools, "gfx942", "%r0 = math.isnormal %x : $x", {"x": x}, expected)


@pytest.mark.parametrize("target", ["gfx908", "gfx942", "gfx1030", "gfx1100"])
def test_a_product_rounded_to_f16_keeps_the_sign_of_zero(tools, target):
    x, s = tensor("f32", [0, -0.0, 1, -1]), np.float32(-2)
    expected = (x * s).astype(np.float16)
    program = function("%r0 = ck.scale %x, %s : $x, f32 -> $r0", {"x": x, "s": s}, [expected])
    assert tools.run(program, [x, s], f"--target={target}").tobytes() == expected.tobytes()


@pytest.mark.parametrize("where", ["gfx1030", "gfx942", "gfx950"])
def test_a_long_integer_is_rounded_to_bf16_once(tools, where):
    # Each lies just beyond a tie, by less than an f32 can tell.
    narrow, wide = 2**30 + 2**22 + 1, 2**62 + 2**54 + 1
    inputs = {"x": np.int32([narrow, -narrow, 7]), "y": np.int64([wide, -wide, -7])}
    body = """%r0 = arith.sitofp %x : $x to $r0
              %r1 = arith.sitofp %y : $y to $r1
              %r2 = arith.uitofp %y : $y to $r2"""
    low, high = 2**30 + 2**23, 2**62 + 2**55
    expected = [low, -low, 7], [high, -high, -7], [high, 3 * 2**62, 2**64]
    expect(tools, where, body, inputs, *(tensor("bf16", list(map(float, x))) for x in expected))


@pytest.mark.parametrize("where", ["gfx1030", "gfx942", "gfx950"])
def test_a_long_sum_is_rounded_to_bf16_once(tools, where):
    beyond, rounded = 2**30 + 2**22 + 1, float(2**30 + 2**23)
    inputs = {"a": np.int32([[beyond - 5, 5], [-beyond, 0]]), "b": np.int32([[1, 1]])}
    body = '%r0 = ck.gemm "mk,nk->mn" %a, %b : $a, $b -> $r0'
    expect(tools, where, body, inputs, tensor("bf16", [[rounded], [-rounded]]))


@pytest.mark.parametrize("target", TARGETS)
def test_f64_is_rounded_to_bf16_once(tools, rng, target):
    """Just below, at and just above ties, for one lane and for all alike."""
    codes = np.concatenate([rng.integers(0, 0x7F7F, 300), range(4), [0x7F7E]]).astype(np.uint16)
    below, above = (x.view(oracle.DTYPES["bf16"]).astype(np.float64) for x in (codes, codes + 1))
    tie, edges = (below + above) / 2, [np.inf, np.nan, 1e39, 1e-300]
    x = np.concatenate([np.nextafter(tie, 0), tie, np.nextafter(tie, np.inf), edges])
    even = np.where(codes % 2, above, below)
    expected = np.concatenate([below, even, above, [np.inf, np.nan, np.inf, 0]])
    body = """%r0, %r1 = ck.reduce "n,->n,n" %x, %y : $x, $y -> $r0, $r1 {
      ^bb0(%a: f64, %b: f64):
        %own = arith.truncf %a : f64 to bf16
        %common = arith.truncf %b : f64 to bf16
        ck.yield %own, %common : bf16, bf16
    }"""
    inputs = {"x": np.concatenate([x, -x]), "y": np.array(np.nextafter(tie[0], np.inf))}
    results = np.concatenate([expected, -expected]), np.full(2 * len(x), above[0])
    expect(tools, target, body, inputs, *(tensor("bf16", result) for result in results))


@pytest.mark.parametrize("target", ["gfx908", "gfx942"])
def test_a_split_integer_sum_becomes_bf16(tools, rng, target):
    a, b = rng.integers(-128, 128, (5, 2), np.int8), rng.integers(0, 256, (5, 2), np.uint8)
    body = """%r0 = ck.gemm "bk,bk->b" %a, %b {schedule = #ck.schedule<grid = stream_k>}
              : $a, $b -> $r0"""
    expect(tools, target, body, {"a": a, "b": b}, tensor("bf16", (a * b.astype(int)).sum(1)))
