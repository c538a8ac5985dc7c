"""What a product's kernel does besides: prologues, further results, maxima and groups."""

import ml_dtypes
import numpy as np
import oracle
import pytest
from expectations import expect, function
from marks import quick_pairs

from tools import TARGETS, disassemble

on_both = pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
ZERO_POINTS = "%za = arith.constant 3 : i32\n%zb = arith.constant -5 : i32\n"


def small(rng, *shape, dtype=np.float16):
    """Whole numbers, whose sums are exact in any order."""
    return rng.integers(-4, 5, shape).astype(dtype)


def multiply(a, b):
    return a.astype(np.float32) @ b.astype(np.float32).swapaxes(-1, -2)


def count_launches(tools):
    return len(tools.report["launches"])


@on_both
@pytest.mark.parametrize("groups", [1, 24])
def test_padding_is_zero_after_a_prologue(tools, rng, target, groups):
    body = """%0 = ck.map "nwgc,nwgc->nwgc" %x, %y : $x, $y -> $x {
      ^bb0(%a: f16, %b: f16):
        %one = arith.constant 1.0 : f16
        %sum = arith.addf %a, %b : f16
        %more = arith.addf %sum, %one : f16
        ck.yield %more : f16
    }
    %r0 = ck.conv "nwgc,gkxc->nwgk" %0, %w pad_begin [1] pad_end [1] : $x, $w -> $r0"""
    channels = 24 // groups
    x, y = (small(rng, 2, 19, groups, channels) for _ in range(2))
    w = small(rng, groups, channels, 3, channels)
    padded = np.pad((x + y + 1).astype(np.float32), [(0, 0), (1, 1), (0, 0), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, 3, 1)
    expected = np.einsum("nwgcx,gkxc->nwgk", windows, w.astype(np.float32))
    expect(tools, target, body, {"x": x, "y": y, "w": w}, expected)
    assert count_launches(tools) == 1


@on_both
@pytest.mark.parametrize(
    ("stored", "k", "block"),
    [("int4", 256, 64), ("uint4", 96, 32), ("float4_e2m1fn", 128, 32), ("int4", 21, 7)],
)
def test_low_bit_weights(tools, rng, target, stored, k, block):
    dtype = getattr(ml_dtypes, stored)
    w = rng.integers(0, 16, (45, k), np.uint8).view(dtype)
    scale = (2.0 ** rng.integers(-2, 3, (45, k // block))).astype(ml_dtypes.float8_e8m0fnu)
    body = f"""%0 = ck.dequant %w, %s block [1, {block}] : $w, $s -> tensor<45x{k}xf16>
               %r0 = ck.gemm "mk,nk->mn" %a, %0 : $a, tensor<45x{k}xf16> -> $r0"""
    a = small(rng, 19, k)
    expected = multiply(a, w.astype(np.float32) * scale.astype(np.float32).repeat(block, 1))
    expect(tools, target, body, {"a": a, "w": w, "s": scale}, expected)
    assert (count_launches(tools), tools.report["workspace_bytes"]) == (1, 0)


@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "reference"])
@pytest.mark.parametrize(
    ("shape", "block", "stored", "scaled"),
    [
        ((72, 64), (16, 32), "int4", "float8_e8m0fnu"),
        ((45, 80), (1, 32), "uint8", "float16"),
        ((45, 21), (7, 4), "float4_e2m1fn", "bfloat16"),
        ((20, 24), (128, 128), "uint4", "float32"),
    ],
)
def test_a_partial_last_block(tools, rng, target, shape, block, stored, scaled):
    """Alone, so that each weight shows, and in a product."""
    counts = [-(-extent // size) for extent, size in zip(shape, block, strict=True)]
    dtype = getattr(ml_dtypes, stored, stored)
    w, zero = (rng.integers(0, 16, size, np.uint8).view(dtype) for size in (shape, counts))
    scale = (2.0 ** rng.integers(-2, 3, counts)).astype(getattr(ml_dtypes, scaled, scaled))
    rows, columns = np.ix_(*(np.arange(n) // size for n, size in zip(shape, block, strict=True)))
    weights = w.astype(np.float32) - zero.astype(np.float32)[rows, columns]
    weights = (weights * scale.astype(np.float32)[rows, columns]).astype(np.float16)
    dequant = f"ck.dequant %w, %s zero_point %z block {list(block)} : $w, $s, $z -> $r0"
    body = f"""%r0 = {dequant}
               %0 = {dequant}
               %r1 = ck.gemm "mk,nk->mn" %a, %0 : $a, $r0 -> $r1"""
    a = small(rng, 19, shape[1])
    inputs = {"a": a, "w": w, "s": scale, "z": zero}
    expect(tools, target, body, inputs, weights, multiply(a, weights), leeway=0.05)


@pytest.mark.parametrize(
    ("target", "stored"), quick_pairs(TARGETS, ["int4", "uint4", "int8", "uint8"], 4)
)
def test_weights_are_dequantized_in_pairs(tools, rng, target, stored):
    """Times the identity, so that each weight shows, with either axis along memory."""
    dtype, codes = getattr(ml_dtypes, stored, stored), 16 if "4" in stored else 256
    w, zero = (rng.integers(0, codes, (64, k), np.uint8).view(dtype) for k in (64, 2))
    scale = rng.normal(size=(64, 2)).astype(np.float16)
    body = """%0 = ck.dequant %w, %s zero_point %z block [1, 32] : $w, $s, $z -> $a
              %r0 = ck.gemm "mk,nk->nm" %a, %0 : $a, $a -> $r0
              %1 = ck.dequant %w, %s zero_point %z block [1, 32] : $w, $s, $z -> $a
              %r1 = ck.gemm "mk,kn->mn" %a, %1 : $a, $a -> $r1"""
    whole = w.astype(np.float32) - zero.astype(np.float32).repeat(32, 1)
    weights = (whole * scale.repeat(32, 1)).astype(np.float16).astype(np.float32)
    inputs = {"a": np.eye(64, dtype=np.float16), "w": w, "s": scale, "z": zero}
    expect(tools, target, body, inputs, weights, weights)
    kernels = disassemble(tools.compile(function(body, inputs, [weights] * 2), target))
    assert any("v_pk_mul_f16" in opcodes for opcodes in kernels.values())


def test_nibbles_need_no_scratch_memory(tools, rng):
    w = rng.integers(0, 16, (64, 512), np.uint8).view(ml_dtypes.int4)
    a, scale = small(rng, 16, 512, dtype=ml_dtypes.bfloat16), np.ones((64, 4), ml_dtypes.bfloat16)
    body = """%0 = ck.dequant %w, %s block [1, 128] : $w, $s -> tensor<64x512xbf16>
              %r0 = ck.gemm "mk,nk->mn" %a, %0 : $a, tensor<64x512xbf16> -> $r0"""
    expect(tools, "gfx942", body, {"a": a, "w": w, "s": scale}, multiply(a, w))
    assert {kernel["scratch_bytes"] for kernel in tools.report["kernels"].values()} == {0}


@on_both
@pytest.mark.parametrize(("schedule", "launches"), [("split_k = 1", 3), ("split_k = 2", 4)])
def test_several_results_and_a_maximum(tools, rng, target, schedule, launches):
    body = f"""%r0 = ck.gemm "mk,nk->mn" %a, %b {{schedule = #ck.schedule<{schedule}>}}
          : $a, $b -> $r0
      %r1 = ck.map "mn,n->nm" %r0, %d : $r0, $d -> $r1 {{
      ^bb0(%c: f32, %e: f32):
        %sum = arith.subf %c, %e : f32
        ck.yield %sum : f32
      }}
      %r2 = ck.aggregate max "nm->" %r1 : $r1 -> $r2"""
    # All are negative, so that a sum beyond the result would win.
    a, b, d = small(rng, 70, 200), small(rng, 90, 200), small(rng, 90, dtype="f") + 5000
    d[-1] = 9000
    c = multiply(a, b)
    shifted = (c - d).T.copy()
    expect(tools, target, body, {"a": a, "b": b, "d": d}, c, shifted, np.asarray(shifted.max()))
    assert count_launches(tools) == launches


def test_a_gradient_and_its_follower_share_a_kernel(tools, rng):
    """The letter w has one extent in the operand and another in the result."""
    body = """%r0 = ck.conv_bwd_data "nwk,kxc->nwc" %d, %w strides [2] : $d, $w -> $r0
              %r1 = ck.bias %r0, %b axes [1] : $r0, $b"""
    d, w, b = small(rng, 2, 5, 16), small(rng, 16, 2, 8), small(rng, 10, dtype="f")
    x = np.einsum("nwk,kxc->nwxc", d.astype("f"), w.astype("f")).reshape(2, 10, 8)
    expect(tools, "gfx942", body, {"d": d, "w": w, "b": b}, x, x + b[:, None])
    assert count_launches(tools) == 1


@pytest.mark.parametrize(
    ("stored", "sizes", "schedule", "is_scaled"),
    [
        (("float8_e4m3fn", "float8_e5m2"), (45, 70, 128), "", True),
        (("float4_e2m1fn", "float4_e2m1fn"), (33, 64, 672), "split_k = 2", True),
        (("float8_e5m2", "float4_e2m1fn"), (70, 45, 1056), "tile = [64, 32, 256]", True),
        (("float8_e4m3fn",) * 2, (64, 130, 1024), "overlap = interleave, prefetch = 2", True),
        (("float8_e4m3fn",) * 2, (64, 64, 800), "loaders = 4", True),
        (("float8_e4m3fn",) * 2, (64, 64, 256), "tile = [32, 32, 64]", False),
    ],
)
def test_mx_takes_the_scaled_instruction(tools, rng, stored, sizes, schedule, is_scaled):
    m, n, k = sizes
    body, inputs, factors = "", {}, []
    for name, rows, dtype in zip("ab", (m, n), stored, strict=True):
        values = small(rng, rows, k, dtype=getattr(ml_dtypes, dtype))
        scales = 2.0 ** rng.integers(-2, 3, (rows, k // 32))
        inputs |= {name: values, f"{name}s": scales.astype(ml_dtypes.float8_e8m0fnu)}
        factors.append(values.astype("f") * scales.repeat(32, 1))
        body += f"""%w{name} = ck.dequant %{name}, %{name}s block [1, 32]
                      : ${name}, ${name}s -> tensor<{rows}x{k}xbf16>\n"""
    body += f"""%r0 = ck.gemm "mk,nk->mn" %wa, %wb {{schedule = #ck.schedule<{schedule}>}}
                  : tensor<{m}x{k}xbf16>, tensor<{n}x{k}xbf16> -> $r0"""
    expect(tools, "gfx950", body, inputs, expected := multiply(*factors))
    kernels = disassemble(tools.compile(function(body, inputs, [expected]), "gfx950"))
    assert any("v_mfma_scale" in op for ops in kernels.values() for op in ops) == is_scaled


@on_both
@pytest.mark.parametrize("sizes", [[70, 0, 1, 33], [3, -2, 500, 9], [2] * 70])
def test_stacked_groups(tools, rng, target, sizes):
    a, b, sizes = small(rng, 150, 40), small(rng, len(sizes), 24, 40), np.array(sizes, np.int32)
    expected, ends = np.zeros((150, 24), np.float32), sizes.clip(0).cumsum()
    for start, end, weights in zip([0, *ends], ends, b, strict=False):
        expected[start:end] = multiply(a[start:end], weights)
    body = '%r0 = ck.gemm "mk,gnk->mn" %a, %b groups("m", %s : $s) : $a, $b -> $r0'
    expect(tools, target, body, {"a": a, "b": b, "s": sizes}, expected)
    assert count_launches(tools) == 1


@on_both
@pytest.mark.parametrize("dtype", ["f16", "i8"])
def test_padded_groups_read_nothing_beyond_their_sizes(tools, rng, target, dtype):
    a, b = (small(rng, 4, rows, 96, dtype=oracle.DTYPES[dtype]) for rows in (72, 40))
    sizes = np.array([[72, 40, 96], [5, 33, 67], [0, 8, 8], [999, 1, 0]], np.int32)
    expected = np.zeros((4, 72, 40), np.float32 if dtype == "f16" else np.int32)
    for group, (m, n, k) in enumerate(sizes):
        expected[group, :m, :n] = multiply(a[group, :m, :k], b[group, :n, :k])
        if dtype == "f16":
            a[group, m:] = a[group, :, k:] = b[group, n:] = b[group, :, k:] = np.nan
    body = '%r0 = ck.gemm "gmk,gnk->gmn" %a, %b groups("mnk", %s : $s) : $a, $b -> $r0'
    expect(tools, target, body, {"a": a, "b": b, "s": sizes}, expected)


@on_both
def test_stacked_groups_with_zero_points(tools, rng, target):
    a, b = (oracle.random(rng, shape, "i8") for shape in [(150, 70), (4, 24, 70)])
    sizes = np.array([70, 0, 1, 33], np.int32)
    expected, ends = np.zeros((150, 24), np.int32), sizes.cumsum()
    for start, end, weights in zip([0, *ends], ends, b, strict=False):
        expected[start:end] = (a[start:end].astype(int) - 3) @ (weights.astype(int) + 5).T
    body = (
        ZERO_POINTS
        + """%r0 = ck.gemm "mk,gnk->mn" %a, %b groups("m", %s : $s)
              zero_points(%za, %zb : i32, i32) : $a, $b -> $r0"""
    )
    expect(tools, target, body, {"a": a, "b": b, "s": sizes}, expected)


@on_both
def test_padded_groups_with_zero_points(tools, rng, target):
    a, b = (oracle.random(rng, (4, rows, 96), "i8") for rows in (72, 40))
    sizes = np.array([[72, 40, 96], [5, 33, 67], [0, 8, 8], [72, 1, 0]], np.int32)
    expected = np.zeros((4, 72, 40), np.int32)
    for group, (m, n, k) in enumerate(sizes):
        left, right = a[group, :m, :k].astype(int) - 3, b[group, :n, :k].astype(int) + 5
        expected[group, :m, :n] = left @ right.T
    body = (
        ZERO_POINTS
        + """%r0 = ck.gemm "gmk,gnk->gmn" %a, %b groups("mnk", %s : $s)
              zero_points(%za, %zb : i32, i32) : $a, $b -> $r0"""
    )
    expect(tools, target, body, {"a": a, "b": b, "s": sizes}, expected)


def test_groups_cannot_be_split(tools, rng):
    body = """%r0 = ck.gemm "mk,gnk->mn" %a, %b groups("m", %s : $s)
              {schedule = #ck.schedule<split_k = 2>} : $a, $b -> $r0"""
    inputs = {"a": small(rng, 8, 8), "b": small(rng, 2, 8, 8), "s": np.ones(2, np.int32)}
    done = tools.ck_run(function(body, inputs, [inputs["a"]]), status=1)
    assert "the sums of groups cannot be split" in done.err
