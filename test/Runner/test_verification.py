"""`--verify` fails a kernel that is wrong by little, and `--time-only` sees the sizes of groups."""

import json
import os
import sys

import numpy as np
import pytest
from expectations import function, tensor

from tools import BUILD, execute


def verify_lossy_kernel(tools, program, *options):
    """The complaint about a run in which the kernel sees the start of argument 0 as zeros."""
    [launch] = json.loads(tools.ck_run(program, "--print-plan").out)["functions"][0]["launches"]
    place = [(x["kind"], x["index"]) for x in launch["arguments"]].index(("argument", 0))
    options += "--verify", "--device=hip", f"--hip-library={BUILD}/test/Runner/libLossyHip.so"
    environment = os.environ | {"LOSSY_ARGUMENT": str(place)}
    return tools.ck_run(program, *options, env=environment, status=2).err


def long_gemm(operand, result, length=262_144):
    a, c = f"tensor<16x{length}x{operand}>", f"tensor<16x16x{result}>"
    return f"""func.func @f(%a: {a}, %b: {a}) -> {c} {{
      %c = ck.gemm "mk,nk->mn" %a, %b {{schedule = #ck.schedule<split_k = 1, grid = tiles>}}
         : {a}, {a} -> {c}
      return %c : {c}
    }}"""


@pytest.mark.parametrize("types", [("f16", "f16"), ("bf16", "bf16"), ("f32", "f32")], ids="-".join)
def test_terms_missing_from_a_long_sum(tools, types):
    assert "long sums" in tools.reported_run(long_gemm(*types), "--verify").out
    assert tools.report["compared_on_whole_numbers"] == 256
    complaint = verify_lossy_kernel(tools, long_gemm(*types))
    assert "in a second run, on small whole numbers: in result 0" in complaint


def test_a_long_sum_after_an_activation_is_verified_twice(tools):
    a = "tensor<16x262144xf16>"
    program = long_gemm("f16", "f32").replace("%a, %b {", "%p, %b {")
    program = program.replace("%c = ", f"%p = ck.activation silu %a : {a}\n%c = ")
    tools.verify(program)
    assert tools.report["compared_on_whole_numbers"] == 256


def test_an_undefined_value_stays_undefined(tools):
    """The wider type does not hide that the cast to i8 overflowed."""
    x = np.array([1e6, -1e6, 300, 7], np.float32)
    body = """%q = arith.fptosi %x : $x to tensor<4xi8>
              %r0 = arith.extsi %q : tensor<4xi8> to $r0"""
    program = function(body, {"x": x}, [np.empty(4, np.int32)])
    tools.reported_run(program, "--verify", f"--input={tools.file(x)}")
    assert tools.report["results"][0]["verification"]["unbounded"] == 3


def test_a_short_sum_needs_one_run(tools):
    program = long_gemm("f16", "f32", 2048)
    assert "long sums" not in tools.ck_run(program, "--verify").out
    assert "wrong results" in verify_lossy_kernel(tools, program)


@pytest.mark.parametrize(
    "op",
    [
        '%r0 = ck.aggregate sum "mn->m" %x : $x -> $r0',
        '%r0 = ck.aggregate mean "mn->m" %x : $x -> $r0',
        '%r0 = ck.softmax "mn->mn" over "n" %x : $x -> $r0',
    ],
    ids=["sum", "mean", "softmax"],
)
def test_long_folds_are_verified_twice(tools, op):
    x = np.empty((2, 50_000), np.float32)
    tools.verify(function(op, {"x": x}, [x if "softmax" in op else x[:, 0]]))
    assert tools.report["compared_on_whole_numbers"] >= 2


def test_the_sign_of_zero(tools):
    body = """%zero = arith.constant dense<0.0> : $x
              %one = arith.constant dense<1.0> : $x
              %r0 = arith.maximumf %x, %zero : $x
              %r1 = arith.divf %one, %r0 : $x
              %r2 = arith.minimumf %x, %zero : $x"""
    x = tensor("f32", [-0.0, 0.0] * 8)
    program = function(body, {"x": x}, [x] * 3)
    got = tools.run(program, [x], "--verify", results=3)
    assert got[0].tobytes() == bytes(x.nbytes)
    assert (got[1] == np.inf).all()
    assert got[2].tobytes() == x.tobytes()
    program = function("%r0 = arith.negf %x : $x", {"x": x}, [x])
    complaint = verify_lossy_kernel(tools, program, f"--input={tools.file(x)}")
    assert "in result 0, 8 of 16 elements:\n  [0] is -0, but must be 0" in complaint


def test_a_sample_evaluates_only_the_weights_that_it_reads(tools):
    """All of these, in the reference's 16 bytes each, would take 4 GiB."""
    w, s = "tensor<65536x4096xui4>", "tensor<65536x32xf16>"
    a, c = "tensor<1x4096xf16>", "tensor<1x65536xf16>"
    program = f"""func.func @f(%a: {a}, %q: {w}, %s: {s}) -> {c} {{
      %w = ck.dequant %q, %s block [1, 128] : {w}, {s} -> tensor<65536x4096xf16>
      %c = ck.gemm "mk,nk->mn" %a, %w : {a}, tensor<65536x4096xf16> -> {c}
      return %c : {c}
    }}"""
    command = BUILD / "bin/ck-run", tools.file(program), "--verify", "--sample=2"
    # A child's peak starts at its parent's, so a small process stands between.
    measure = """if True:
        import resource, subprocess, sys
        subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
        print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
    assert int(execute(sys.executable, "-c", measure, *command).out) < 2 << 20


@pytest.mark.parametrize("dtype", ["i32", "i64"])
def test_modelled_time_of_groups(tools, dtype):
    """Sizes of i64 take a kernel that narrows them."""
    a, w, n = "tensor<256x256xbf16>", "tensor<64x256x256xbf16>", "tensor<64xi32>"
    narrow = f"%n = arith.trunci %given : tensor<64xi64> to {n}" if dtype == "i64" else ""
    program = f"""func.func @f(%a: {a}, %w: {w}, %{"given" if narrow else "n"}: tensor<64x{dtype}>)
        -> {a} {{
      {narrow}
      %y = ck.gemm "mk,gnk->mn" %a, %w groups("m", %n : {n}) : {a}, {w} -> {a}
      return %y : {a}
    }}"""
    code_object = tools.compile(program)

    def time(size, option):
        sizes = tools.file(np.full(64, size, f"int{dtype[1:]}"))
        tools.reported_run(code_object, *["--input=random"] * 2, f"--input={sizes}", option)
        return tools.report["modelled"]["seconds_per_call"]

    assert time(4, "--time-only") == time(4, "--benchmark") > time(0, "--time-only")


def test_a_tile_kernel_gathers_from_what_a_loop_carries(tools):
    matrix = "tensor<16x16xf32>"
    all_three = ", ".join([matrix] * 3)
    program = f"""func.func @f(%x: {matrix}, %rows: tensor<16xi32>) -> {matrix} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %last:3 = scf.for %n = %c0 to %c3 step %c1 iter_args(%a = %x, %b = %x, %c = %x)
          -> ({all_three}) {{
        %empty = tensor.empty() : {matrix}
        %next = ck_tile.kernel (%i) in (16) step (16)
            ins(%r = %rows : tensor<16xi32>, %from = %c : {matrix}) outs(%to = %empty : {matrix}) {{
          %row = ck_tile.load %r[%i] : tensor<16xi32> -> tensor<1x16xi32>
          %column = ck_tile.transpose %row : tensor<1x16xi32> -> tensor<16x1xi32>
          %zero = arith.constant 0 : index
          %tile = ck_tile.gather %from[%column, %zero]
              : {matrix}[tensor<16x1xi32>, index] -> {matrix}
          ck_tile.store %tile, %to[%i, %zero] : {matrix} -> memref<16x16xf32>
        }}
        scf.yield %b, %c, %next : {all_three}
      }}
      return %last#0 : {matrix}
    }}"""
    execute(BUILD / "bin/ck-run", "-", "--device=sim", "--verify", input=program.encode())
