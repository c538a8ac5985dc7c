"""Programs up to the stated limits are taken, and those beyond are refused at their place."""

import numpy as np
import pytest

from tools import BUILD, ROOT, execute

OPT = BUILD / "bin/ck-opt"


def chain(length, op):
    return "".join(f"%v{i + 1} = {op.replace('$', f'%v{i}')}\n" for i in range(length))


def tensor_chain(length, name="f"):
    return (
        f"func.func @{name}(%v0: tensor<4xi32>) -> tensor<4xi32> {{\n"
        + chain(length, "arith.addi $, %v0 : tensor<4xi32>")
        + f"return %v{length} : tensor<4xi32> }}\n"
    )


def scalar_chain(length):
    """The host must compute the stride, which is 1."""
    return (
        "func.func @f(%v0: index, %x: tensor<1x4x4xi8>) -> tensor<1x?x1xi32> {\n"
        + chain(length, "arith.muli $, %v0 : index")
        + f'%y = ck.conv "nwc,kxc->nwk" %x, %x strides [%v{length}] pad_end [3]\n'
        + ": tensor<1x4x4xi8>, tensor<1x4x4xi8> -> tensor<1x?x1xi32>\n"
        + "return %y : tensor<1x?x1xi32> }"
    )


def refusal(source):
    return execute(OPT, "--ck-pipeline", input=source.encode(), status=1).err


def test_chains_of_scalars(tools):
    tools.verify(scalar_chain(1000), "--input=1", "--input=random")
    assert ":1002:10: error: this ends a chain of more than 1000" in refusal(scalar_chain(200_000))


def test_chains_of_tensors(tools):
    x = np.int32([1, -2, 3, 4])
    least, greatest, _ = tools.reference(tensor_chain(10_000), [x])
    np.testing.assert_array_equal([least, greatest], [x * 10_001] * 2)
    assert ":10002:11: error: this ends a chain of more than 10000" in refusal(tensor_chain(10_001))


def transposes(length):
    body = chain(length, "linalg.transpose ins($ : !t) outs(%v0 : !t) permutation = [1, 0]")
    return f"!t = tensor<4x4xf32>\nfunc.func @f(%v0: !t) -> !t {{\n{body}return %v{length} : !t }}"


def test_chains_of_views(tools):
    tools.verify(transposes(1000))
    for tool in ("ck-run", "ck-iree"):
        done = execute(BUILD / "bin" / tool, "-", input=transposes(9000).encode(), status=1)
        assert "a chain of more than 1000 ops on a single tensor" in done.err


def test_ops_in_a_file():
    source = "".join(tensor_chain(10_000, f"f{i}") for i in range(5))
    execute(OPT, "--ck-check-limits", input=source.encode())
    assert ":50012:7: error: a file may have at most 50000" in refusal(source + tensor_chain(1))


@pytest.mark.parametrize(
    ("lhs", "rhs", "result"),
    [
        ("9223372036854775807x2", "2x2", "9223372036854775807x2"),
        ("4294967296x1", "1x4294967296", "4294967296x4294967296"),
        ("1x4611686018427387904", "4611686018427387904x4", "1x4"),
    ],
)
def test_sizes_that_would_overflow(lhs, rhs, result):
    lhs, rhs, result = (f"tensor<{shape}xf32>" for shape in (lhs, rhs, result))
    error = refusal(
        f"func.func @f(%a: {lhs}, %b: {rhs}) -> {result} {{\n"
        f'%c = ck.gemm "mk,kn->mn" %a, %b : {lhs}, {rhs} -> {result}\nreturn %c : {result} }}'
    )
    assert "error: a tensor may span at most" in error


def test_an_error_inside_llvm_is_no_crash():
    source = (ROOT / "test/Embedding/Inputs/unselectable.mlir").read_bytes()
    for command in (["ck-translate", "--mlir-to-hsaco"], ["ck-run", "-"]):
        done = execute(BUILD / "bin" / command[0], command[1], input=source, status=1)
        assert "error: Cannot select" in done.err


def test_scalar_code():
    def program(length):
        return (
            "func.func @f(%x: tensor<1xi32>) -> tensor<1xi32> {\n"
            '%y = ck.map "n->n" %x : tensor<1xi32> -> tensor<1xi32> { ^bb0(%v0: i32):\n'
            + chain(length, "arith.muli $, %v0 : i32")
            + f"ck.yield %v{length} : i32 }}\nreturn %y : tensor<1xi32> }}"
        )

    execute(OPT, "--ck-pipeline", "-o", "/dev/null", input=program(20_000).encode())
    assert ":2:6: error: a kernel's scalar code may have at most 20000" in refusal(program(20_001))


@pytest.mark.parametrize(
    ("stride", "complaint"), [(2**31 - 1, "tiles, but this needs"), (2**31, "2147483648")]
)
def test_strides_and_tiles(stride, complaint):
    types = "tensor<1x1x1x8xf32>", "tensor<8x1x1x8xf32>", "tensor<1x1x1x8xf32>"
    assert complaint in refusal(
        "func.func @f(%y: {0}, %w: {1}) -> {2} {{\n"
        '%x = ck.conv_bwd_data "nhwk,kyxc->nhwc" %y, %w strides [{3}, {3}] : {0}, {1} -> {2}\n'
        "return %x : {2} }}".format(*types, stride)
    )
