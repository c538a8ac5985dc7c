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


def many_operands(count, tensor, start, ending=""):
    """Adds `count` arguments, one at a time, to `%v0`."""
    arguments = ", ".join(f"%x{i}: {tensor}" for i in range(count))
    plain = tensor.partition(" {")[0]
    body = "".join(f"%v{i + 1} = arith.addi %v{i}, %x{i} : {plain}\n" for i in range(count))
    return arguments, start + "\n" + body + ending.replace("$", f"%v{count}")


SQUARE = "tensor<8x8xi32>"
PRODUCT = f'%v0 = ck.gemm "mk,nk->mn" %x0, %x1 : {SQUARE}, {SQUARE} -> {SQUARE}'
DOUBLE = f"%v0 = arith.addi %x0, %x0 : {SQUARE}"


@pytest.mark.parametrize(
    ("start", "ending", "expected"),
    [
        (DOUBLE, f"return $ : {SQUARE}", lambda x: 2 * x[0] + x.sum(0)),
        (PRODUCT, f"return $ : {SQUARE}", lambda x: x[0] @ x[1].T + x.sum(0)),
        (
            DOUBLE,
            f"""%m = ck.aggregate max "mn->m" $ : {SQUARE} -> tensor<8xi32>
                %y = ck.bias %x0, %m axes [0] : {SQUARE}, tensor<8xi32>
                return %y : {SQUARE}""",
            lambda x: x[0] + (2 * x[0] + x.sum(0)).max(1, keepdims=True),
        ),
    ],
    ids=["map", "epilogue", "reduction"],
)
def test_fusion_keeps_to_the_limit_on_arguments(tools, rng, start, ending, expected):
    x = rng.integers(-999, 999, (600, 8, 8), np.int32)
    arguments, body = many_operands(len(x), SQUARE, start, ending)
    got = tools.run(f"func.func @f({arguments}) -> {SQUARE} {{\n{body}\n}}", list(x))
    np.testing.assert_array_equal(got, expected(x))
    assert len(tools.report["launches"]) < 24


@pytest.mark.parametrize("target", ["gfx942", pytest.param("sm_90a", marks=pytest.mark.full)])
def test_fusion_counts_strides_and_scalars(tools, target):
    plain = "tensor<?x?x?x?x?xi32>"
    strided = plain + " {ck.layout = strided<[?, ?, ?, ?, ?]>}"
    start = f"%v0 = arith.addi %x0, %x0 : {plain}"
    arguments, body = many_operands(100, strided, start, f"return $ : {plain}")
    scalars = ", ".join(f"%s{i}: i32" for i in range(1100))
    biases = "".join(f"%v{i + 1} = ck.bias %v{i}, %s{i} : {SQUARE}, i32\n" for i in range(1100))
    # Ops on a single tensor have a shorter limit, so a second one joins half way.
    biases = biases.replace(
        f"ck.bias %v550, %s550 : {SQUARE}, i32", f"arith.addi %v550, %v0 : {SQUARE}"
    )
    source = f"""func.func @strides({arguments}) -> {plain} {{\n{body}\n}}
      func.func @scalars(%v0: {SQUARE}, {scalars}) -> {SQUARE} {{
        {biases} return %v1100 : {SQUARE}
      }}"""
    lowered = execute(OPT, f"--ck-pipeline=target={target}", tools.file(source)).stdout
    execute(BUILD / "bin/ck-translate", "--mlir-to-llvmir", input=lowered)


def test_fusion_keeps_to_the_limit_on_scalar_code():
    body = chain(12_000, "arith.muli $, %v0 : i32") + "ck.yield %v12000 : i32"
    step = '%{} = ck.map "n->n" %{} : !t -> !t {{ ^bb0(%v0: i32):\n{} }}\n'
    steps = step.format("y", "x", body) + step.format("z", "y", body)
    source = f"!t = tensor<1xi32>\nfunc.func @f(%x: !t) -> !t {{\n{steps}return %z : !t }}"
    assert execute(OPT, "--ck-pipeline", input=source.encode()).out.count("ck_plan.launch") == 2
