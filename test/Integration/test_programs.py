"""Programs of more than one op: several products, views, constants and results in place."""

import numpy as np
import oracle
import pytest
from expectations import expect, function
from programs import Placement, Program

on_both = pytest.mark.parametrize("where", ["reference", "gfx942"])


def bytes_of(rng, *shape):
    return oracle.random(rng, shape, "i8")


def multiply(a, b):
    return a.astype(np.int32) @ b.astype(np.int32)


@on_both
def test_two_products_and_a_shared_intermediate(tools, where, rng):
    body = """%0 = ck.gemm "mk,kn->mn" %x, %v : $x, $v -> tensor<33x48xi32>
              %r1 = ck.requant nearest_even %0, %s : tensor<33x48xi32>, f32 -> $r1
              %r0 = ck.gemm "mk,kn->mn" %r1, %w : $r1, $w -> $r0
              %1 = ck.activation relu %r1 : $r1
              %r2 = ck.gemm "km,kn->mn" %1, %x : $r1, $x -> $r2"""
    x, v, w, s = (
        bytes_of(rng, 33, 40),
        bytes_of(rng, 40, 48),
        bytes_of(rng, 48, 9),
        np.float32(1e-3),
    )
    hidden = np.clip(np.rint(multiply(x, v).astype(np.float32) * s), -128, 127).astype(np.int8)
    expected = multiply(hidden, w), hidden, multiply(np.maximum(hidden, 0).T, x)
    expect(tools, where, body, {"x": x, "v": v, "w": w, "s": s}, *expected)


def test_intermediates_live_in_the_workspace(tools, rng):
    body = """%0 = ck.gemm "mk,kn->mn" %a, %a : $a, $a -> $a
              %r0 = ck.gemm "mk,kn->mn" %0, %a : $a, $a -> $r0"""
    a = bytes_of(rng, 50, 50)
    expect(tools, "gfx942", body, {"a": a}, multiply(a @ a, a))
    assert tools.report["workspace_bytes"] >= a.size
    assert len(tools.report["launches"]) == 2


@on_both
def test_arguments_and_results_may_repeat(tools, where, rng):
    a = bytes_of(rng, 5, 7)
    body = "%r0 = arith.addi %a, %a : $a\n%r1 = tensor.cast %r0 : $a to $a\n"
    body += "%r2 = tensor.cast %a : $a to $a"
    expect(tools, where, body, {"a": a}, a + a, a + a, a)


@on_both
def test_reshapes_and_transposes(tools, where, rng):
    body = """
      %rows = tensor.collapse_shape %x [[0, 1], [2]] : $x into tensor<12x16xi8>
      %init = tensor.empty() : tensor<16x10xi8>
      %wt = linalg.transpose ins(%w : $w) outs(%init : tensor<16x10xi8>) permutation = [1, 0]
      %y = ck.gemm "mk,kn->mn" %rows, %wt : tensor<12x16xi8>, tensor<16x10xi8> -> tensor<12x10xi32>
      %r0 = tensor.expand_shape %y [[0, 1], [2]] output_shape [3, 4, 10]
          : tensor<12x10xi32> into $r0
      %shape = arith.constant dense<[5, 32]> : tensor<2xi32>
      %r1 = tensor.reshape %wt(%shape) : (tensor<16x10xi8>, tensor<2xi32>) -> $r1"""
    x, w = bytes_of(rng, 3, 4, 16), bytes_of(rng, 10, 16)
    expect(tools, where, body, {"x": x, "w": w}, multiply(x, w.T), w.T.reshape(5, 32))


def test_views_of_dynamic_tensors_cost_no_kernel(tools, rng):
    program = """
      func.func @f(%x: tensor<?x?x16xi8>, %w: tensor<16x8xi8>) -> tensor<?x?x8xi32> {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %b = tensor.dim %x, %c0 : tensor<?x?x16xi8>
        %t = tensor.dim %x, %c1 : tensor<?x?x16xi8>
        %rows = tensor.collapse_shape %x [[0, 1], [2]] : tensor<?x?x16xi8> into tensor<?x16xi8>
        %y = ck.gemm "mk,kn->mn" %rows, %w : tensor<?x16xi8>, tensor<16x8xi8> -> tensor<?x8xi32>
        %z = tensor.expand_shape %y [[0, 1], [2]] output_shape [%b, %t, 8]
           : tensor<?x8xi32> into tensor<?x?x8xi32>
        return %z : tensor<?x?x8xi32>
      }"""
    x, w = bytes_of(rng, 3, 5, 16), bytes_of(rng, 16, 8)
    np.testing.assert_array_equal(tools.run(program, [x, w], "--verify"), multiply(x, w))
    assert len(tools.report["launches"]) == 1


def test_a_reshape_that_strides_forbid_is_a_copy(tools, rng):
    program = """
      func.func @f(%x: tensor<3x4xi32> {ck.layout = strided<[7, 1]>}) -> tensor<12xi32> {
        %0 = tensor.collapse_shape %x [[0, 1]] : tensor<3x4xi32> into tensor<12xi32>
        %1 = arith.addi %0, %0 : tensor<12xi32>
        return %1 : tensor<12xi32>
      }"""
    x = oracle.random(rng, (3, 4), "i32")
    np.testing.assert_array_equal(tools.run(program, [x], "--verify"), 2 * x.ravel())


def test_constants(tools, rng):
    body = """%w = arith.constant dense_resource<weights> : tensor<16x3xi8>
              %bias = arith.constant dense<[100, -200, 300]> : tensor<3xi32>
              %twos = arith.constant dense<2> : tensor<9x3xi32>
              %half = arith.constant 0.5 : f32
              %0 = ck.gemm "mk,kn->mn" %x, %w : $x, tensor<16x3xi8> -> tensor<9x3xi32>
              %1 = ck.bias %0, %bias axes [1] : tensor<9x3xi32>, tensor<3xi32>
              %2 = arith.addi %1, %twos : tensor<9x3xi32>
              %r0 = ck.scale %2, %half : tensor<9x3xi32>, f32 -> $r0"""
    x, w = bytes_of(rng, 9, 16), bytes_of(rng, 16, 3)
    expected = ((multiply(x, w) + np.array([102, -198, 302])) / 2).astype(np.float32)
    blob = f'"0x01000000{w.tobytes().hex()}"'
    program = function(body, {"x": x}, [expected])
    program += f"{{-# dialect_resources: {{builtin: {{weights: {blob}}}}} #-}}"
    np.testing.assert_array_equal(tools.run(program, [x], "--verify"), expected)


@pytest.mark.parametrize("split_k", [1, 2])
def test_a_result_in_place(tools, rng, split_k):
    """C = A B + 3 C, with gaps between the rows of C."""
    problem, program = oracle.Gemm("mk,kn->mn", {"m": 70, "n": 45, "k": 300}), Program()
    rows = Placement((48, 1), frozenset([0]))
    a, b = (program.argument("i8", shape) for shape in problem.shapes[:2])
    c = program.argument("i32", problem.shapes[2], (), rows)
    product = program.product(problem, a, b, "i32", schedule=f"split_k = {split_k}")
    beta = program.emit("arith.constant dense<3> : {type}", c)
    scaled = program.emit(f"arith.muli {c}, {beta} : {{type}}", c)
    program.returns(program.emit(f"arith.addi {product}, {scaled} : {{type}}", c), rows, alias=c)

    a, b, c = bytes_of(rng, 70, 300), bytes_of(rng, 300, 45), oracle.random(rng, (70, 45), "i32")
    code_object = tools.compile(program)
    for options in (program.options, []):
        got = tools.run(code_object, [a, b, c], *options)
        np.testing.assert_array_equal(got, multiply(a, b) + 3 * c)


def test_functions_share_a_code_object_whatever_their_names(tools, rng):
    names = {"add": "addi", 'a "b" c': "subi", "畳み込み": "muli"}
    program = "".join(
        f"""func.func @"{name.replace('"', chr(92) + '"')}"(%a: tensor<9xi32>, %b: tensor<9xi32>)
                -> tensor<9xi32> {{
              %0 = arith.{op} %a, %b : tensor<9xi32>
              return %0 : tensor<9xi32>
            }}\n"""
        for name, op in names.items()
    )
    code_object = tools.compile(program)
    a, b = (oracle.random(rng, 9, "i32") for _ in range(2))
    for name, expected in zip(names, [a + b, a - b, a * b], strict=True):
        np.testing.assert_array_equal(tools.run(code_object, [a, b], "--function", name), expected)
        assert tools.report["function"] == name
