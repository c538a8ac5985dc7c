"""Approximate instructions go to the ends of the ISA guides' error bounds, and no further."""

import numpy as np
import pytest
from hipsim import DOWN, MIXED, NEAREST, UP
from toolchain import assemble, compile_c

FUNCTIONS = {
    "rcp": lambda x: 1 / x,
    "rsq": lambda x: 1 / np.sqrt(x),
    "sqrt": np.sqrt,
    "exp": np.exp2,
    "log": np.log2,
    "sin": lambda x: np.sin(8 * np.arctan(np.longdouble(1)) * x),
    "cos": lambda x: np.cos(8 * np.arctan(np.longdouble(1)) * x),
}
OPCODES = [
    *(("gfx942", f"v_{name}_f{bits}") for name in FUNCTIONS for bits in (16, 32)),
    *(("gfx942", f"v_{name}_f64") for name in ("rcp", "rsq", "sqrt")),
    ("gfx942", "v_rcp_iflag_f32"),
    ("gfx90a", "v_rcp_f16"),
    ("gfx1201", "v_s_exp_f32"),
    ("gfx1201", "v_s_sqrt_f16"),
]


def evaluate(sim, target, opcode, operands, mode):
    """Applies the opcode to each operand, in a workgroup of its own."""
    slots = operands.view(f"u{operands.itemsize}").astype(np.uint64)
    if opcode.startswith("v_s_"):
        apply = f"""v_readfirstlane_b32 s20, v2
            {opcode} s21, s20
            s_wait_alu 0
            v_mov_b32 v2, s21"""
    else:
        register = "v[2:3]" if operands.itemsize == 8 else "v2"
        apply = f"{opcode} {register}, {register}"
    body = f"""
        v_lshlrev_b32_e64 v1, 3, {"ttmp9" if target == "gfx1201" else "s2"}
        global_load_dwordx2 v[2:3], v1, s[8:9]
        {"s_wait_loadcnt 0" if target == "gfx1201" else "s_waitcnt vmcnt(0)"}
        {apply}
        global_store_dwordx2 v1, v[2:3], s[8:9]"""
    code = assemble(target, body, pointers=1)
    sim.run(target, code, [slots], grid=slots.size, block=1, approximation=mode).expect_clean()
    return slots.astype(f"u{operands.itemsize}").view(operands.dtype)


@pytest.mark.parametrize(("target", "opcode"), OPCODES)
def test_results_reach_the_bound_and_stay_within_it(sim, target, opcode):
    dtype = np.dtype(f"float{opcode[-2:]}")
    name = next(part for part in opcode.split("_") if part in FUNCTIONS)
    low, high = (0.01, 0.24) if name in ("sin", "cos") else (1.01, 12)
    operands = np.random.default_rng(0).uniform(low, high, 300).astype(dtype)
    if name == "rcp":
        operands[::2] *= -1
    exact = FUNCTIONS[name](operands.astype(np.longdouble))
    fraction, exponent = np.frexp(exact)
    ulp = np.ldexp(np.longdouble(1), exponent - 1 - np.finfo(dtype).nmant)
    bound = 2**29 if dtype == np.float64 else 0.51 if target == "gfx90a" else 1
    nearest, down, up, mixed = (
        (evaluate(sim, target, opcode, operands, mode) - exact) / ulp
        for mode in (NEAREST, DOWN, UP, MIXED)
    )
    movable = abs(fraction) != 0.5
    assert abs(nearest).max() < 0.502
    for errors in (-down[movable], up[movable]):
        assert errors.max() <= bound
        # One more step would leave the bound, which f64 keeps a step away from.
        assert errors.min() > bound - (2 if dtype == np.float64 else 1)
    assert ((mixed == nearest) | (mixed == down) | (mixed == up)).all()
    assert (mixed != nearest).any()
    assert (mixed != down).any()
    assert (mixed != up).any()


@pytest.mark.parametrize("mode", [NEAREST, DOWN, UP])
@pytest.mark.parametrize("bits", [16, 32])
def test_the_guides_examples_stay_exact(sim, bits, mode):
    dtype, inf, nan = np.dtype(f"float{bits}"), np.inf, np.nan
    largest = np.finfo(dtype).max
    examples = {
        "rcp": [(-inf, -0.0), (-2, -0.5), (-0.0, -inf), (0, inf), (inf, 0)],
        "rsq": [(-inf, nan), (-0.0, -inf), (0, inf), (4, 0.5), (inf, 0)],
        "sqrt": [(-inf, nan), (-0.0, -0.0), (0, 0), (4, 2), (inf, inf)],
        "exp": [(-inf, 0), (-0.0, 1), (inf, inf)],
        "log": [(-inf, nan), (-1, nan), (-0.0, -inf), (1, 0), (inf, inf)],
        "sin": [(-inf, nan), (-largest, 0), (-0.0, -0.0), (0.25, 1)],
        "cos": [(-inf, nan), (-largest, 1), (-0.0, 1), (0.25, 0)],
    }
    for name, pairs in examples.items():
        operands, expected = np.array(pairs, dtype).T.copy()
        results = evaluate(sim, "gfx942", f"v_{name}_f{bits}", operands, mode)
        assert str(results.tolist()) == str(expected.tolist()), name


@pytest.mark.parametrize("mode", [DOWN, UP, MIXED])
@pytest.mark.parametrize(
    ("kind", "root"), [("float", "__builtin_sqrtf"), ("double", "__builtin_sqrt")]
)
def test_ieee_division_and_square_root_need_no_luck(sim, kind, root, mode):
    source = f"""KERNEL kernel(GLOBAL {kind} (*x)[2]) {{
        int i = GROUP * 64 + LANE;
        x[i][0] /= x[i][1];
        x[i][1] = {root}(x[i][1]);
    }}"""
    dtype = np.float32 if kind == "float" else np.float64
    values = np.random.default_rng(1).uniform(0.5, 8, (4096, 2)).astype(dtype)
    # Newton-Raphson steps stall just short of this reciprocal, if they start below it.
    values[0] = 1, np.nextafter(dtype(2), dtype(0))
    expected = np.stack([values[:, 0] / values[:, 1], np.sqrt(values[:, 1])], axis=1)
    code = compile_c("gfx942", source)
    sim.run("gfx942", code, [values], grid=64, approximation=mode).expect_clean()
    np.testing.assert_array_equal(values, expected)
