"""--input by name or position, for just the arguments that need one."""

import numpy as np
import pytest

from tools import BUILD, execute

PROGRAM = """
func.func @other(%c: tensor<4xi32>) -> tensor<4xi32> { return %c : tensor<4xi32> }
func.func @f(%a: tensor<?xi32>, // The only dynamic one.
             %arg0 : tensor<4xi32>,
\t%results: tensor<4xi32> {ck.layout = strided<[?]>}) -> (tensor<?xi32>, tensor<4xi32>) {
  %double = arith.addi %a, %a : tensor<?xi32>
  %difference = arith.subi %arg0, %results : tensor<4xi32>
  return %double, %difference : tensor<?xi32>, tensor<4xi32>
}
"""
A, B, C = np.random.default_rng(0).integers(-99, 99, (3, 4), np.int32)


def run(tools, *inputs, options=(), program=PROGRAM):
    """`inputs` name the arrays as {a}, {b} and {c}."""
    files = {"a": tools.file(A), "b": tools.file(B), "c": tools.file(C)}
    words = [f"--input={text.format(**files)}" for text in inputs]
    outputs = [tools.new_path(".npy") for _ in range(2)]
    words += [f"--output={path}" for path in outputs]
    done = tools.ck_run(program, "--function=f", *words, *options, cwd=tools.folder)
    return *map(np.load, outputs), done.err


@pytest.mark.parametrize(
    "inputs",
    [
        ["results={c}", "%arg0={b}", "a={a}"],
        ["2={c}", "arg0={a}", "arg1={b}"],
        ["{a}", "{c}", "1={b}"],
    ],
)
def test_inputs_reach_their_arguments(tools, inputs):
    double, difference, messages = run(tools, *inputs, options=["--strides=results=3"])
    assert (double.tolist(), difference.tolist()) == ((2 * A).tolist(), (B - C).tolist())
    assert messages == ""


def test_the_others_are_random(tools):
    double, difference, messages = run(tools, "a={a}")
    assert double.tolist() == (2 * A).tolist()
    assert difference.tolist() == run(tools, "{a}", "random", "random")[1].tolist()
    assert "warning: random data stands in for %arg0, %results\n" in messages
    tools.verify(PROGRAM, "--function=f", "--input=7")


def test_a_files_name_may_have_an_equals_sign(tools):
    np.save(tools.folder / "results=1.npy", A)
    assert run(tools, "results=1.npy")[0].tolist() == (2 * A).tolist()
    assert run(tools, "a=results=1.npy")[0].tolist() == (2 * A).tolist()


def test_names_survive_how_a_file_is_saved(tools):
    path = tools.new_path(".mlir")
    path.write_bytes(PROGRAM.replace("\n", "\r\n").encode("utf-16"))
    assert run(tools, "a={a}", "results={c}", program=path)[0].tolist() == (2 * A).tolist()


def test_an_unknown_name_lists_the_known(tools):
    complaint = tools.ck_run(PROGRAM, "--function=f", "--input=c=4", status=1).err
    assert "--input c=4: 'f' has no argument 'c'; it has %a, %arg0, %results" in complaint
    bytecode = execute(BUILD / "bin/ck-opt", "--emit-bytecode", input=PROGRAM.encode()).stdout
    command = BUILD / "bin/ck-run", "-", "--function=f", "--input=a=4"
    assert "it has arg0, arg1, arg2" in execute(*command, input=bytecode, status=1).err
