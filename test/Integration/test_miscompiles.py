"""Scalar code that a back end once got wrong. docs/llvm-faults.md has the causes."""

import sys
from pathlib import Path

import numpy as np
import pytest
import random_scalars
import scalar_programs
from expectations import expect, function, tensor
from ptx_tools import assemble, translate
from scalar_oracle import FORMATS, width_of
from scalar_programs import Node, ScalarProgram

from tools import BUILD, TARGETS

sys.path.insert(0, str(BUILD / "python"))

NEEDS_CARD = [
    pytest.mark.full,
    pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="there is no NVIDIA GPU"),
]
EVERYWHERE = [*TARGETS, *(pytest.param(name, marks=NEEDS_CARD) for name in ("sm_80", "sm_90a"))]

# Each step is `type op[.predicate] operands`. An operand is the number of an earlier step,
# or a constant after `=`. An op that names a kind of input makes one.
CASES = {
    "bf16_to_f16": "bf16 element; bf16 column; f32 extf 0; f32 extf 1; f32 mulf 2 3; f16 truncf 4",
    "bf16_remainder": "bf16 element; f16 element; f32 extf 0; f16 truncf 2; f16 remf 3 1",
    "f16_sign": "bf16 element; f16 element; f32 extf 1; bf16 truncf 2; bf16 copysign 0 3",
    "f16_sign_in_f32": "f32 element; f16 element; f32 extf 1; f32 copysign 0 2; bf16 truncf 3",
    "uniform_sign": "f32 uniform; f16 element; f16 truncf 0; f16 copysign 1 2",
    "fma_bf16": "bf16 element; bf16 element; bf16 element; bf16 fma 0 1 2",
    "f16_into_bf16": "f16 element; f32 element; f32 extf 0; f32 mulf 2 1; bf16 truncf 3",
    "bf16_constant": "bf16 element; bf16 addf 0 =1",
    "root_bf16": "bf16 element; bf16 sqrt 0; bf16 divf =1 1",
    "fma_f8": "f8E5M2 element; f8E5M2 element; f8E5M2 element; f8E5M2 fma 0 1 2",
    "zero_minus_x": "f32 element; f32 element; f32 subf =0 0; f32 divf 1 2",
    "selected_constant": "f32 element; f32 element; i1 cmpf.one 0 =7; f32 select 2 1 =7",
    "selected_zero": "f16 element; i1 cmpf.ogt 0 =-0; f16 select 1 0 =-0",
    "selected_minus_zero": "f32 element; f32 element; i1 cmpf.uge 0 1; f32 select 2 =-1 =-0",
    "median": "f32 element; f32 element; f32 minnumf 0 =3; f32 maxnumf 0 =3; f32 minnumf 3 1;"
    "f32 maxnumf 2 4",
    "saturation": "f32 element; f32 minnumf 0 =1; f32 maxnumf 1 =0",
    "fraction": "i32 element; f16 sitofp 0; f16 absf 1; f16 floor 2; f16 subf 2 3;"
    "f16 minnumf 4 =0.9995",
    "narrowed_quotient": "f32 element; f32 divf 0 =inf; f16 truncf 1",
    "reciprocal_f16": "f16 element; f16 divf =-1 0",
    "root_f16": "f16 element; f16 sqrt 0",
    "denormal_quotient": "f64 element; f64 element; f64 divf 0 1",
    "remainder_f32": "f32 element; f32 element; f32 remf 0 1",
    "remainder_f64": "f64 element; f64 uniform; f64 remf 1 0",
    "clamp": "f32 element; f32 element; f32 clampf 0 1 =2",
    "is_infinite": "bf16 element; i1 isinf 0",
    "float_to_bit": "f32 element; i1 fptoui 0",
    "bit_to_bf16": "i1 element; bf16 sitofp 0",
    "i40_to_bf16": "i64 element; i40 trunci 0; bf16 sitofp 1",
    "masked_narrowing": "f32 element; bf16 truncf 0; i16 bitcast 1; i16 andi 2 =255",
    "masked_narrowing_f16": "f32 element; f16 truncf 0; i16 bitcast 1; i16 andi 2 =0x7FFF",
    "narrowing_under_a_mask": "f32 element; i16 element; bf16 truncf 0; i16 bitcast 2;i16 andi 3 1",
    "masked_widening": "f32 element; bf16 truncf 0; f32 extf 1; i32 bitcast 2; i32 shrui 3 =16;"
    "i16 trunci 4; i16 andi 5 =15",
    "unsigned_conversion": "i8 element; i32 extsi 0; f32 uitofp 1",
    "magnitude_i32": "i32 element; i32 absi 0; f32 uitofp 1",
    "magnitude_i16": "i16 element; i16 column; i16 addi 0 1; i16 absi 2; i64 extsi 3",
    "negation_i16": "i16 element; i16 subi =0 0; i16 divsi 1 =-111",
    "high_product": "i8 element; i8 column; i8 column; i8 mului_extended#1 0 1; i8 muli 3 2;"
    "i8 addi 4 3",
    "mad_24": "i64 element; i64 element; i64 element; i64 andi 0 =0xFFFFFF; i64 andi 1 =0xFFFFFF;"
    "i64 muli 3 4; i64 addi 5 2",
    "remainder_24": "i32 element; i32 element; i32 andi 0 =0xFFFFFF; i32 andi 1 =255;i32 remui 2 3",
    "least_quotient": "i8 element; i8 element; i8 shrsi 0 =4; i8 shrsi 1 =5; i8 divsi 2 3",
    "short_shift": "i16 element; i32 element; i16 shrsi 0 =8; i32 extui 2; i32 addi 3 1",
    "byte_as_float": "i32 element; f32 element; i32 shrsi 0 =24; f32 bitcast 2; f32 mulf 3 1",
    "sign_bytes": "i32 element; i32 element; i32 shrsi 0 =16; i32 shli 1 =16; i32 ori 2 3",
    "word_of_ones": "i64 element; i64 uniform; i64 ori 1 =-2; i64 ori 0 2",
    "carry": "i32 element; i64 element; i64 element; i64 extui 0; i64 muli 1 2;"
    "i1 addui_extended#1 3 4",
    "carry_of_constant": "i64 element; i64 andi 0 =0xFFFF; i1 addui_extended#1 1 =-256",
    "carry_of_index": "i64 element; index index_cast 0; i1 addui_extended#1 1 1",
    "integer_through_f16": "i32 element; i32 andi 0 =0xFF0000; f16 uitofp 1; f32 extf 2",
    "integer_through_f32_and_f16": "i32 element; i32 andi 0 =0xFF0000; f32 sitofp 1; f16 truncf 2;"
    "f32 extf 3",
    "short_count": "i16 element; i1 cmpi.eq 0 =0; i16 ctlz 0; i16 select 1 =-1 2",
    "clamp_f16": "f16 element; i32 element; f16 maxnumf 0 =-1; f16 minnumf 2 =1; i16 bitcast 3;"
    "i32 extui 4; i32 addi 5 1",
    "through_an_index": "i64 scalar; i32 element; index index_cast 0; index shli 2 =40;"
    "index ctlz 3; i3 index_cast 4; i32 extsi 5; i32 addi 1 6",
}


def constant(text, name):
    if name in FORMATS:
        return Node("constant", name, detail=random_scalars.float_bits([float(text)], name).item())
    return Node("constant", name, detail=int(text, 0) % 2 ** width_of(name))


def parse(steps):
    nodes = []
    for name, op, *words in map(str.split, steps.split(";")):
        if op in scalar_programs.LETTERS:
            nodes.append(Node("input", name, detail=op, stored=name))
            continue
        op, _, predicate = op.partition(".")
        own = nodes[int(words[0])].type if predicate or "addui" in op else name
        operands = (constant(x[1:], own) if x[0] == "=" else nodes[int(x)] for x in words)
        nodes.append(Node(op, name, tuple(operands), predicate or None))
    return nodes[-1]


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.fixture
def programs(rng):
    shape = random_scalars.RUNS, 24, 40
    return [
        random_scalars.draw_data(rng, ScalarProgram(parse(steps), "map", shape, {}, hoists=True))
        for steps in CASES.values()
    ]


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
def test_ptxas_finishes_the_known_faults(tools, programs, target):
    source = "".join(program.source(name) for name, program in zip(CASES, programs, strict=True))
    log = assemble(tools, translate(tools, source, target).out, target)[1]
    assert log.count("Compiling entry function") >= len(CASES)


@pytest.mark.parametrize("target", EVERYWHERE)
def test_known_faults(programs, target):
    reproducers = zip(CASES, scalar_programs.check(programs, target), strict=True)
    assert not {name: text for name, text in reproducers if text}


@pytest.mark.parametrize("target", EVERYWHERE)
def test_values_that_random_data_seldom_has(tools, target):
    if target.startswith("sm_"):
        tools.device = "cuda"
    inputs = {
        "a": tensor("bf16", [3, 3, 2.0**20]),
        "b": tensor("bf16", [87, 87, 2.0**-10]),
        "c": tensor("bf16", [2.0**-20, 2.0**-100, 0]),
        "i": np.int32([16769024, 20, 16777215]),
        "j": np.int32([7, 3, 255]),
        "x": np.float64([-1.7976931348623157e308, 3 * 2.0**-1074, 7]),
        "y": np.float64([6.884227493957943e-203, 2 * 2.0**-1074, np.inf]),
    }
    body = """%r0 = math.fma %a, %b, %c : $a
              %r1 = ck.scale %a, %b axes [0] : $a, $b -> $r1
              %long = arith.constant dense<0xFFFFFF> : $i
              %short = arith.constant dense<0xFF> : $i
              %0 = arith.andi %i, %long : $i
              %1 = arith.andi %j, %short : $i
              %r2 = arith.remui %0, %1 : $i
              %r3 = arith.remf %x, %y : $x"""
    results = tensor("bf16", [262, 262, 1024]), tensor("f16", [261, 261, 1024]), np.int32([6, 2, 0])
    remainders = np.float64([-5.009247739646358e-203, 2.0**-1074, 7])
    expect(tools, target, body, inputs, *results, remainders)


@pytest.mark.parametrize("result", ["f64", "i1"])
def test_an_epilogue_with_many_wide_inputs_compiles(tools, result):
    """Its slices are shorter than a fragment of the accumulator."""
    wide, sums = np.empty((24, 40), np.float64), "tensor<24x40xi32>"
    inputs = dict.fromkeys("uvw", wide)
    inputs |= {"a": np.empty((24, 32), np.int8), "b": np.empty((40, 32), np.int8)}
    last = "arith.cmpf olt," if result == "i1" else "arith.addf"
    body = f"""%c = ck.gemm "mk,nk->mn" %a, %b : $a, $b -> {sums}
               %0 = arith.uitofp %c : {sums} to $u
               %1 = math.fma %0, %u, %v : $u
               %r0 = {last} %1, %w : $u"""
    source = function(body, inputs, [tensor(result, np.zeros((24, 40)))])
    assert "mma.sync" in translate(tools, source, "sm_80").out


def test_the_barrier_of_gfx908_is_convergent(tools):
    a = np.empty((64, 64), np.float16)
    source = function('%r0 = ck.gemm "mk,nk->mn" %a, %a : $a, $a -> $r0', {"a": a}, [a])
    lines = translate(tools, source, "gfx908", "llvmir").out.splitlines()
    groups = {
        line.split()[-1] for line in lines if "asm sideeffect" in line and "s_barrier" in line
    }
    assert groups
    for group in groups:
        assert any(
            line.startswith(f"attributes {group} =") and "convergent" in line for line in lines
        )
