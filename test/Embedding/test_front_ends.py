"""Small programs as front ends emit them, beside NumPy."""

import re
from pathlib import Path

import numpy as np
import oracle
import pytest
import upstream
from expectations import expect
from reductions import softmax

from tools import BUILD, disassemble, execute

INPUTS = Path(__file__).parent / "Inputs/front-ends"


def pool_with_zeros(x):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 0), (1, 0)])
    return np.lib.stride_tricks.sliding_window_view(padded, (2, 2), (2, 3)).max((4, 5))


def convolve_transposed(x, w, b):
    y = np.zeros((1, 9, 9, 8)) + b
    for i, j in np.ndindex(3, 3):
        y[:, i : i + 8 : 2, j : j + 8 : 2] += x @ w[:, i, j].T
    return y


# The number of launches, and the result.
CASES = {
    "attention_with_select_mask": (
        2,
        lambda q, k, v, keep: softmax(np.where(keep, q @ k.mT / 4, -1e9), (3,)) @ v,
    ),
    "ckiree_half_scale": (1, lambda a, b, s: a @ b * s),
    "mx_scaling_extf": (1, lambda a, s, b, t, c: c + np.einsum("mgk,mg,ngk,ng->mn", a, s, b, t)),
    "pack_operand": (1, lambda a: a.reshape(2, 8, 4, 2).transpose(0, 2, 1, 3)),
    "pad_zero_before_max": (2, pool_with_zeros),
    "private_call": (1, lambda a, c: a @ a + c),
    "reduce_by_product": (1, lambda x, start: start * x.prod(1)),
    "scalar_from_tensor": (2, lambda a, b, z, c: (a - z) @ (b - z) + c),
    "slice_of_product": (1, lambda a, b, c: (a @ b + c)[:, :7]),
    "transposed_conv": (1, convolve_transposed),
}


def draw(rng, shape, dtype):
    return (
        rng.random(shape) < 0.6 if dtype == "i1" else np.asarray(oracle.random(rng, shape, dtype))
    )


@pytest.mark.parametrize("target", ["gfx950", "gfx1100"])
@pytest.mark.parametrize("name", CASES)
def test_a_program(tools, rng, name, target):
    program, (launches, compute) = INPUTS / f"{name}.mlir", CASES[name]
    inputs = [draw(rng, *type) for type in upstream.argument_types(program.read_text(), "main")]
    got = tools.run(program, inputs, "--function=main", f"--target={target}", "--verify")
    expected = compute(*(x.astype(np.float64) for x in inputs))
    np.testing.assert_allclose(got, expected, 1e-5 * (got.dtype.kind == "f"), 1e-6)
    assert len(tools.report["launches"]) <= launches


def test_mx_scales_go_to_the_matrix_instruction(tools):
    kernels = disassemble(tools.compile(INPUTS / "mx_scaling_extf.mlir", "gfx950"))
    assert any(op.startswith("v_mfma_scale") for ops in kernels.values() for op in ops)


@pytest.mark.parametrize("name", ["head_split", "swiglu_merged_weight"])
def test_views_of_a_product_need_no_kernel(tools, name):
    assert len(tools.verify(INPUTS / f"{name}.mlir", "--sample=4")["launches"]) == 1


def test_quantized_types_run_on_their_storage(tools, rng):
    a, b = oracle.random(rng, (1, 8, 16), "i8"), oracle.random(rng, (1, 16, 8), "i8")
    got = tools.run(INPUTS / "quant_types.mlir", [a, b], "--verify")
    np.testing.assert_array_equal(got, a.astype(np.int32) @ b)


def test_quantizing_casts(tools, rng):
    kind = "tensor<40x3x!quant.uniform<u8<5:250>:f32:1, {0.5:3, 0.0078125:128, 0.25}>>"
    body = f"""%q = quant.qcast %x : $x to {kind}
      %r0 = quant.scast %q : {kind} to $r0
      %r1 = quant.dcast %q : {kind} to $r1"""
    x = np.round(oracle.random(rng, (40, 3), "f32") * 64) / 4
    scales, points = np.float32([0.5, 2**-7, 0.25]), np.float32([3, 128, 0])
    stored = np.clip(np.rint(x / scales) + points, 5, 250)
    expected = stored.astype(np.uint8).view(np.int8), (stored - points) * scales
    expect(tools, "gfx942", body, {"x": x}, *expected)


@pytest.mark.parametrize("where", ["reference", "gfx942"])
def test_narrowing_to_four_bits(tools, where):
    body = """%r0 = ck.map "m->m" %x : $x -> $r0 { ^bb0(%e: f32):
      %0 = arith.truncf %e : f32 to f4E2M1FN
      %1 = arith.extf %0 : f4E2M1FN to f32
      ck.yield %1 : f32 }"""
    x = np.arange(-60, 61, dtype=np.float32) / 8
    expect(tools, where, body, {"x": x}, x.astype(oracle.dtype_of("f4E2M1FN")).astype(np.float32))


def test_the_tosa_of_another_llvm_is_named(tools):
    done = tools.ck_run(INPUTS / "tosa_other_version.mlir", status=1)
    assert re.search(r"mlir:3:8: error: 'tosa.matmul'.*in version 1\.0", done.err)


@pytest.mark.parametrize("name", ["attention_with_select_mask", "eager_attention"])
def test_attention_is_found(name):
    programs = execute(BUILD / "bin/ck-iree", "--programs", INPUTS / f"{name}.mlir").out
    assert re.findall(r"= ck\.(attention|gemm|softmax|reduce)", programs) == ["attention"]


QUANTIZED = """
#image = affine_map<(n, c, h, w) -> (n, c, h, w)>
#first = affine_map<(n, c, h, w) -> (n)>
#all = affine_map<(n, c, h, w) -> ()>
!x = tensor<2x16x9x9xf32>
!w = tensor<24x16x3x3xf32>
!y = tensor<2x24x9x9xf32>
func.func @f(%qx: tensor<2x16x9x9xi8>, %qw: tensor<24x16x3x3xi8>, %sw: tensor<24xf32>)
    -> tensor<2x24x9x9xi8> ATTRIBUTES {
  %zero = arith.constant 0.0 : f32
  %sx = arith.constant 0.03125 : f32
  %zx = arith.constant 100 : i32
  %0 = tensor.empty() : !x
  %x = linalg.map ins(%qx : tensor<2x16x9x9xi8>) outs(%0 : !x) (%q: i8, %o: f32) {
    %wide = arith.extui %q : i8 to i32
    %centred = arith.subi %wide, %zx : i32
    %real = arith.sitofp %centred : i32 to f32
    %scaled = arith.mulf %real, %sx : f32
    linalg.yield %scaled : f32
  }
  %1 = tensor.empty() : !w
  %w = linalg.generic {indexing_maps = [#image, #first, #image],
                       iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%qw, %sw : tensor<24x16x3x3xi8>, tensor<24xf32>) outs(%1 : !w) {
  ^bb0(%q: i8, %s: f32, %o: f32):
    %real = arith.sitofp %q : i8 to f32
    %scaled = arith.mulf %real, %s : f32
    linalg.yield %scaled : f32
  } -> !w
  %padded = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %i: index, %j: index):
    tensor.yield %zero : f32
  } : !x to tensor<2x16x11x11xf32>
  %start = arith.constant dense<0.0> : !y
  %y = linalg.conv_2d_nchw_fchw ins(%padded, %w : tensor<2x16x11x11xf32>, !w)
      outs(%start : !y) -> !y
  %q = quant.qcast %y : !y to tensor<2x24x9x9x!quant.uniform<i8:f32, 0.25:-9>>
  %r = quant.scast %q : tensor<2x24x9x9x!quant.uniform<i8:f32, 0.25:-9>> to tensor<2x24x9x9xi8>
  return %r : tensor<2x24x9x9xi8>
}"""


@pytest.mark.parametrize(
    ("attributes", "suffix"), [("", "_i8"), ("attributes {ck.strict}", "_f32")]
)
def test_a_quantized_graph_stays_integer(tools, rng, attributes, suffix):
    x, w = oracle.random(rng, (2, 16, 9, 9), "ui8"), oracle.random(rng, (24, 16, 3, 3), "i8")
    scales = np.float32(2.0 ** rng.integers(-9, -6, 24))
    padded = np.pad((x - 100.0) / 32, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    y = np.einsum("nchwyx,kcyx,k->nkhw", windows, w, scales)
    code_object = tools.compile(QUANTIZED.replace("ATTRIBUTES", attributes))
    got = tools.run(code_object, [x.view(np.int8), w, scales])
    np.testing.assert_array_equal(got, np.clip(np.rint(y * 4) - 9, -128, 127))
    assert len(np.unique(got)) > 200
    used = {op for ops in disassemble(code_object).values() for op in ops if "mfma" in op}
    assert used
    assert all(op.endswith(suffix) for op in used)


def test_packing_with_a_border_and_back(tools, rng):
    tiling = "outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [4, 3]"
    body = f"""%border = arith.constant 7 : i32
      %0 = tensor.empty() : $r0
      %r0 = linalg.pack %x padding_value(%border : i32) {tiling} into %0 : $x -> $r0
      %1 = tensor.empty() : $x
      %r1 = linalg.unpack %r0 {tiling} into %1 : $r0 -> $x"""
    x = oracle.random(rng, (5, 14), "i32")
    tiles = np.pad(x, [(0, 1), (0, 2)], constant_values=7).reshape(2, 3, 4, 4)
    expect(tools, "gfx942", body, {"x": x}, tiles.transpose(2, 0, 3, 1), x)


def test_globals(tools, rng):
    program = """
    ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>
    ml_program.global private @steps(dense<[3, -5]> : tensor<2xi32>) : tensor<2xi32>
    func.func @f(%x: tensor<2xi32>) -> tensor<2xi32> {
      %0 = ml_program.global_load_const @steps : tensor<2xi32>
      %1 = arith.muli %0, %x : tensor<2xi32>
      return %1 : tensor<2xi32>
    }"""
    x = oracle.random(rng, (2,), "i32")
    np.testing.assert_array_equal(tools.run(program, [x], "--verify"), x * [3, -5])
