"""Composable Kernel's convnd_fwd examples and GEMM tests, on every target.

Results are held to NumPy, and each kernel must use the instruction that docs/numerics.md lists.
"""

import re

import numpy as np
import oracle
import pytest
from marks import quick_pairs
from oracle import CHANNELS_LAST, GROUPS_FIRST, Conv, Gemm
from programs import Program, single_product

from tools import TARGETS, disassemble

FMA32, FMA64 = r"v_(pk_|dual_)?fmac?_f32", r"v_fmac?_f64"
DOT2, DOT4 = r"v_(dual_)?dot2(c|acc)?_f32_f16", r"v_dot4c?_i32_iu?8"


def mfma(result, shapes, operands):
    return rf"v_mfma_{result}_({shapes})_?{operands}$"


def wmma(result, operands, depths=16):
    return rf"v_wmma_{result}_16x16x({depths})_{operands}$"


K4, K8, K16, K32 = "32x32x4|16x16x8", "32x32x8|16x16x16", "32x32x16|16x16x32", "32x32x32|16x16x64"
F32 = mfma("f32", "32x32x2|16x16x4", "f32")
F64 = mfma("f64", "16x16x4", "f64")
F16 = [*[mfma("f32", K8, "f16")] * 3, mfma("f32", K16, "f16"), DOT2, *[wmma("f32", "f16")] * 2]
F16.append(wmma("f32", "f16", 32))
I8 = [mfma("i32", k, "i8") for k in (K8, K8, K16, K32)] + [DOT4, *[wmma("i32", "iu8")] * 2]
I8.append(wmma("i32", "iu8", 64))
WMMA32 = wmma("f32", "f32", 4)


def float8(*names):
    either = "({0}_{1}|{1}_{0})".format(*names)
    native = [mfma("f32", K16, either), mfma("f32", "32x32x64|16x16x128", "f8f6f4")]
    # The smallest bf8 values are denormal in f16, where gfx90a would flush them.
    gfx90a = mfma("f32", K8, "bf16_1k") if "bf8" in names else F16[1]
    return [F16[0], gfx90a, *native, *F16[4:6], wmma("f32", either), wmma("f32", either, "64|128")]


# In the order of TARGETS.
INSTRUCTIONS = {
    "f64": [FMA64, F64, F64, F64, FMA64, FMA64, FMA64, FMA64],
    "f32": [F32, F32, F32, F32, FMA32, FMA32, FMA32, WMMA32],
    "tf32": [F32, F32, mfma("f32", K4, "xf32"), F32, FMA32, FMA32, FMA32, WMMA32],
    "f16": F16,
    "bf16": [
        *[mfma("f32", *entry) for entry in [(K4, "bf16"), (K8, "bf16_1k"), (K8, "bf16")]],
        *[mfma("f32", K16, "bf16"), FMA32, wmma("f32", "bf16"), wmma("f32", "bf16")],
        wmma("f32", "bf16", 32),
    ],
    "i8": I8,
    "fp8": float8("fp8", "fp8"),
    "bf8": float8("bf8", "bf8"),
    "fp8 by bf8": float8("fp8", "bf8"),
    "vector f32": [FMA32] * 8,
    "vector f16": [DOT2] * 7 + [FMA32],
    "vector i8": [DOT4] * 8,
}

# The operands' types, the result's, what they are multiplied as, and the row of INSTRUCTIONS.
CONVND_FWD = {
    "xdl_fp64": ("f64", "f64", "f64", None, "f64"),
    "xdl_fp32": ("f32", "f32", "f32", None, "f32"),
    "xdl_fp32_tf32": ("f32", "f32", "f32", "tf32", "tf32"),
    "xdl_fp16": ("f16", "f16", "f16", None, "f16"),
    "xdl_bf16": ("bf16", "bf16", "bf16", None, "bf16"),
    "xdl_int8": ("i8", "i8", "i8", None, "i8"),
    "xdl_fp8": ("fp8", "fp8", "fp8", None, "fp8"),
    "xdl_bf8": ("bf8", "bf8", "fp8", None, "bf8"),
    "xdl_fp8_bf8": ("fp8", "bf8", "fp8", None, "fp8 by bf8"),
    "xdl_bf8_fp8": ("bf8", "fp8", "fp8", None, "fp8 by bf8"),
    "xdl_fp16_comp_fp8": ("f16", "f16", "f16", "fp8", "fp8"),
    "dl_fp32": ("f32", "f32", "f32", None, "vector f32"),
    "dl_fp16": ("f16", "f16", "f16", None, "vector f16"),
    "dl_int8": ("i8", "i8", "i8", None, "vector i8"),
}


def on_target(dtype, target):
    """`fp8` and `bf8` are the formats that Composable Kernel uses on the target."""
    is_ocp = target in ("gfx950", "gfx1201", "gfx1250")
    names = ("f8E4M3FN", "f8E5M2") if is_ocp else ("f8E4M3FNUZ", "f8E5M2FNUZ")
    return dict(zip(("fp8", "bf8"), names, strict=True)).get(dtype, dtype)


def run_each(tools, target, row, programs, inputs):
    """Compiles the functions together, and gives each one's result."""
    code_object = tools.compile("".join(map(str, programs)), target)
    kernels = disassemble(code_object)
    expected = INSTRUCTIONS[row][TARGETS.index(target)]
    for program, arrays in zip(programs, inputs, strict=True):
        result = tools.run(code_object, arrays, f"--function={program.name}")
        opcodes = set().union(*(kernels[launch["kernel"]] for launch in tools.report["launches"]))
        assert any(re.match(expected, opcode) for opcode in opcodes), (expected, sorted(opcodes))
        others = [
            op for op in opcodes if re.match("v_(mf|wm)ma", op) and not re.match(expected, op)
        ]
        assert not others
        yield result


def convolutions():
    for rank, size in enumerate([(45,), (9, 10), (4, 5, 6)], 1):
        ones = (1,) * rank
        yield Conv(
            "conv", GROUPS_FIRST, 2, 2, 40, 128, (3,) * rank, size, (2,) * rank, (), ones, ones
        )


def residual_relu(problem, dtype, name):
    """relu(conv + d). Halves are added in f32, and bytes wrap before the ReLU."""
    program, wide = Program(name), "f32" if dtype == "f16" else dtype
    x, w, d = (program.argument(dtype, shape) for shape in problem.shapes)
    y = program.product(problem, x, w, wide, schedule="instruction = vector")
    y = program.emit(f"ck.bias {y}, {d} axes {list(range(len(d.shape)))} : {{type}}, {d.type}", y)
    y = program.emit(f"ck.activation relu {y} : {{type}}", y)
    if wide != dtype:
        y = program.emit(f"arith.truncf {y} : {y.type} to {{type}}", y, dtype)
    return program.returns(y)


@pytest.mark.parametrize(("variant", "target"), quick_pairs(CONVND_FWD, TARGETS, 8))
def test_convnd_fwd(tools, rng, variant, target):
    *types, compute = (on_target(dtype, target) for dtype in CONVND_FWD[variant][:4])
    is_fused = variant.startswith("dl")
    problems, programs, inputs = list(convolutions()), [], []
    for problem in problems:
        name, clauses = f"conv{len(problem.input)}d", f"compute({compute})" if compute else ""
        programs.append(
            residual_relu(problem, types[0], name)
            if is_fused
            else single_product(problem, *types, name, clauses=clauses)
        )
        described = list(zip(problem.shapes, types, strict=True))[: 2 + is_fused]
        inputs.append([oracle.random(rng, *entry) for entry in described])

    results = run_each(tools, target, CONVND_FWD[variant][4], programs, inputs)
    for problem, (x, w, *residual), got in zip(problems, inputs, results, strict=True):
        if compute and compute != "tf32":
            x, w = oracle.convert(x, compute), oracle.convert(w, compute)
        wide = "f32" if is_fused and types[2] == "f16" else types[2]
        ends = oracle.bounds(problem, x, w, wide, 2**-9 if compute == "tf32" else 0)
        if is_fused:
            ends = [np.maximum(end + residual[0], 0).astype(got.dtype) for end in ends]
        oracle.assert_within(got, *ends)


LAYOUTS = ["mk,kn->mn", "mk,nk->mn", "km,kn->mn", "km,nk->mn"]


@pytest.mark.parametrize(("dtype", "target"), quick_pairs(["f32", "f16", "bf16", "i8"], TARGETS, 4))
def test_gemm_in_four_layouts(tools, rng, dtype, target):
    problems = [Gemm(layout, {"m": 96, "n": 80, "k": 256}) for layout in LAYOUTS]
    programs = [single_product(p, dtype, dtype, dtype, f"gemm{i}") for i, p in enumerate(problems)]
    inputs = [[oracle.random(rng, shape, dtype) for shape in p.shapes[:2]] for p in problems]
    results = run_each(tools, target, dtype, programs, inputs)
    for problem, (a, b), got in zip(problems, inputs, results, strict=True):
        oracle.assert_within(got, *oracle.bounds(problem, a, b, dtype))


@pytest.mark.parametrize("target", TARGETS)
def test_zero_points_and_unsigned_operands_keep_the_8_bit_instructions(tools, rng, target):
    problem = Conv("conv", CHANNELS_LAST, 2, 2, 40, 64, (3, 3), (9, 10), (), (), (1, 1), (1, 1))
    program = Program()
    x, w = program.argument("ui8", problem.shapes[0]), program.argument("i8", problem.shapes[1])
    za, zb = program.argument("i32"), program.argument("i32", (2, 40))
    clauses = f"zero_points({za}, {zb} : i32, {zb.type})"
    program.returns(program.product(problem, x, w, "i32", clauses=clauses))

    x, w = oracle.random(rng, x.shape, "ui8"), oracle.random(rng, w.shape, "i8")
    zb = rng.integers(-128, 128, (2, 40), np.int32)
    [got] = run_each(tools, target, "i8", [program], [[x, w, 117, zb]])
    np.testing.assert_array_equal(got, problem(x - np.int32(117), w - zb[..., None, None, None]))


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
@pytest.mark.parametrize(("lhs", "rhs"), [("f16", "fp8"), ("bf16", "i8")])
def test_mixed_operands_take_the_wider_type(tools, rng, lhs, rhs, target):
    problem, rhs = Gemm("mk,nk->mn", {"m": 96, "n": 80, "k": 256}), on_target(rhs, target)
    a, b = oracle.random(rng, problem.shapes[0], lhs), oracle.random(rng, problem.shapes[1], rhs)
    [got] = run_each(tools, target, lhs, [single_product(problem, lhs, rhs, lhs)], [[a, b]])
    oracle.assert_within(got, *oracle.bounds(problem, a, b, lhs))


SIBLINGS = ["gfx906", "gfx1031", "gfx1101", "gfx1103", "gfx1151", "gfx1200"]


@pytest.mark.parametrize("target", [*SIBLINGS, "gfx942:sramecc+:xnack-"])
def test_siblings_and_target_ids(tools, target):
    problem = Gemm("mk,nk->mn", {"m": 40, "n": 24, "k": 72})
    report = tools.verify(single_product(problem, "f16", "f16", "f16"), f"--target={target}")
    assert report["target"].split(":")[0] == target.split(":")[0]
