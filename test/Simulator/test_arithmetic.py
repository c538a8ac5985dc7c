"""What LLVM emits for ordinary arithmetic computes what the same C computes on the host."""

import ctypes
import functools
import itertools
import math
from ctypes import c_void_p
from pathlib import Path

import numpy as np
import pytest
from expressions import DTYPES, FLOATS, PRELUDE, all_expressions, random_operands
from hipsim import READ_ONLY, TARGETS, WRITE_FIRST
from toolchain import compile_c, compile_for_host

EXPRESSIONS = list(all_expressions())
COUNT = 512
QUICK = ("gfx942", "gfx1201", "gfx1250")
ALL_TARGETS = [
    pytest.param(target, marks=() if target in QUICK else pytest.mark.full)
    for target in (*TARGETS, "gfx906", "gfx1151")
]


@functools.cache
def reference():
    """Returns the operands of each expression, and the host's results."""
    functions = (
        f"""void case{n}(void *in, void *out) {{
            for (int i = 0; i < {COUNT}; ++i) {{ {e.statement()} }}
        }}"""
        for n, e in enumerate(EXPRESSIONS)
    )
    host = compile_for_host("#define GLOBAL\n" + PRELUDE + "\n".join(functions))
    rng = np.random.default_rng(1)
    cases = []
    for n, e in enumerate(EXPRESSIONS):
        operands = random_operands(rng, e.operand, 3 * COUNT * e.width)
        results = np.zeros(COUNT * e.width, DTYPES[e.result])
        host[f"case{n}"](c_void_p(operands.ctypes.data), c_void_p(results.ctypes.data))
        cases.append((operands, results))
    return cases


def run_each(sim, target, code, cases, **shape):
    """Runs kernels case0, case1, ... of one module, and yields the outcome and results of each."""
    sim.configure(target, threads=1)
    module, function = sim.load(code, "case0")
    for n, (operands, like) in enumerate(cases):
        results = np.zeros_like(like)
        pointers = [sim.map(operands, READ_ONLY), sim.map(results, WRITE_FIRST)]
        sim.call("hipModuleGetFunction", ctypes.byref(function), module, f"case{n}".encode())
        yield sim.launch(function, pointers, **shape), results
        for pointer in pointers:
            sim.call("hipFree", pointer)
    sim.call("hipModuleUnload", module)


def find_differences(results, expected):
    bits = f"u{results.itemsize}"
    return np.flatnonzero(
        (results.view(bits) != expected.view(bits)) & ~(np.isnan(results) & np.isnan(expected))
    )


@pytest.mark.parametrize("unit", ["vector", "scalar"])
@pytest.mark.parametrize("target", ALL_TARGETS)
def test_expressions_match_the_host_bit_for_bit(sim, target, unit):
    # Values that all lanes share are computed by the scalar unit, where it can.
    index, block = ("GROUP * 64 + LANE", 64) if unit == "vector" else ("GROUP", 1)
    kernels = (
        f"KERNEL case{n}(GLOBAL void *in, GLOBAL void *out) {{ int i = {index}; {e.statement()} }}"
        for n, e in enumerate(EXPRESSIONS)
    )
    code = compile_c(target, PRELUDE + "\n".join(kernels), "-ffp-contract=off", "-fwrapv")
    runs = run_each(sim, target, code, reference(), grid=COUNT // block, block=block)
    failures = []
    for e, (operands, expected), (outcome, results) in zip(
        EXPRESSIONS, reference(), runs, strict=True
    ):
        wrong = find_differences(results, expected)
        if outcome.status:
            failures.append(f"{e}: {outcome.findings[0]}")
        elif wrong.size:
            at = wrong[0]
            inputs = operands.reshape(COUNT, 3, -1)[at // e.width].tolist()
            failures.append(f"{e} of {inputs} is {expected[at]}, not {results[at]} ({wrong.size})")
    assert not failures, "\n".join(failures)


MATH = {
    "exp": np.exp, "exp2": np.exp2, "expm1": np.expm1, "log": np.log, "log2": np.log2,
    "log10": np.log10, "log1p": np.log1p, "sin": np.sin, "cos": np.cos, "tan": np.tan,
    "asin": np.arcsin, "atan": np.arctan, "sinh": np.sinh, "tanh": np.tanh, "cbrt": np.cbrt,
    "rsqrt": lambda x: 1 / np.sqrt(x), "erf": np.vectorize(math.erf),
    "pow": np.power, "atan2": np.arctan2, "fmod": np.fmod, "hypot": np.hypot,
}  # fmt: skip
MATH_SETTINGS = """
    #define CONSTANT const __attribute__((address_space(4)))
    #define SETTING(name, value) CONSTANT _Bool __oclc_##name = value;
    SETTING(finite_only_opt, 0) SETTING(unsafe_math_opt, 0) SETTING(daz_opt, 0)
    SETTING(correctly_rounded_sqrt32, 1)
    CONSTANT int __oclc_ISA_version = 9008;
"""


@pytest.mark.parametrize("target", ALL_TARGETS)
def test_device_library_matches_numpy(sim, target):
    library = next(Path("/usr/lib").glob("**/amdgcn/bitcode/ocml.bc"))
    rng = np.random.default_rng(2)
    source, cases, names = PRELUDE + MATH_SETTINGS, [], []
    for (name, function), kind in itertools.product(MATH.items(), FLOATS):
        if kind == "f16" and name in ("sin", "cos", "tan"):
            continue  # ROCm 5.2's versions select NaN for every finite argument.
        arity = getattr(function, "nin", 1)
        arguments = ", ".join(f"in[LANE][{i}]" for i in range(arity))
        source += f"""
            {kind} __ocml_{name}_{kind}({", ".join([kind] * arity)});
            KERNEL case{len(cases)}(GLOBAL {kind} (*in)[{arity}], GLOBAL {kind} *out) {{
                out[LANE] = __ocml_{name}_{kind}({arguments});
            }}"""
        operands = random_operands(rng, kind, COUNT * arity).reshape(COUNT, arity)
        with np.errstate(all="ignore"):
            cases.append((operands, function(*operands.T.astype(np.float64)).astype(DTYPES[kind])))
        names.append(f"{name} of {kind}")
    code = compile_c(target, source, "-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(library))

    runs = run_each(sim, target, code, cases, block=COUNT)
    for name, (_, expected), (outcome, results) in zip(names, cases, runs, strict=True):
        outcome.expect_clean()
        info = np.finfo(expected.dtype)
        # OpenCL allows these functions from 2 to 16 units in the last place.
        tolerance = {"rtol": 4 * float(info.eps), "atol": 4 * float(info.smallest_subnormal)}
        np.testing.assert_allclose(results.astype(float), expected, **tolerance, err_msg=name)
