"""The `arith` and `math` ops keep upstream's meaning, in kernels and in the CPU reference."""

import math

import numpy as np
import pytest
from expectations import expect, tensor

pytestmark = pytest.mark.parametrize("where", ["reference", "gfx942"])


def check_table(tools, where, table, inputs, **tolerances):
    body = "".join(f"%r{i} = {op}\n" for i, op in enumerate(table))
    expect(tools, where, body, inputs, *table.values(), **tolerances)


def test_integer_ops(tools, where, rng):
    x, y = rng.integers(-(2**31), 2**31, (2, 200), np.int32)
    y[:100] = rng.choice([-7, -2, 1, 3, 1000], 100)
    n = rng.integers(0, 32, 200, np.int32)
    ux, uy, wide = x.view(np.uint32), y.view(np.uint32), x.astype(np.int64)
    binary = {
        "addi": x + y,
        "subi": x - y,
        "muli": x * y,
        "divsi": np.trunc(wide / y),
        "divui": ux // uy,
        "ceildivsi": -(-wide // y),
        "floordivsi": wide // y,
        "remsi": np.fmod(x, y),
        "remui": ux % uy,
        "andi": x & y,
        "ori": x | y,
        "xori": x ^ y,
        "maxsi": np.maximum(x, y),
        "minui": np.minimum(ux, uy),
    }
    table = {f"arith.{op} %x, %y : $x": result for op, result in binary.items()} | {
        "arith.shli %x, %n : $x": x << n,
        "arith.shrsi %x, %n : $x": x >> n,
        "arith.shrui %x, %n : $x": ux >> n,
        "math.absi %x : $x": abs(x),
        "math.ctpop %x : $x": np.bitwise_count(ux),
        "math.ctlz %n : $x": np.array([32 - int(v).bit_length() for v in n]),
    }
    table = {op: result.astype(np.int64).astype(np.int32) for op, result in table.items()}
    table["arith.cmpi ult, %x, %y : $x"] = ux < uy
    table["arith.trunci %x : $x to tensor<200xi16>"] = x.astype(np.int16)
    table["arith.uitofp %x : $x to tensor<200xf32>"] = ux.astype(np.float32)
    check_table(tools, where, table, {"x": x, "y": y, "n": n})


def test_exact_float_ops(tools, where, rng):
    x = tensor("f32", [*rng.uniform(-9, 9, 90), 0.5, 1.5, 2.5, -0.5, math.nan, 1])
    y = tensor("f32", [*rng.uniform(0.1, 9, 94), 1, math.nan])
    finite = np.nan_to_num(x)
    with np.errstate(invalid="ignore"):
        table = {
            "arith.divf %x, %y : $x": x / y,
            "arith.negf %x : $x": -x,
            "arith.maximumf %x, %y : $x": np.maximum(x, y),
            "arith.minnumf %x, %y : $x": np.fmin(x, y),
            "arith.cmpf ult, %x, %y : $x": ~(x >= y),
            "arith.cmpf one, %x, %y : $x": (x < y) | (x > y),
            "arith.fptosi %finite : $x to tensor<96xi8>": finite.astype(np.int8),
            "arith.bitcast %finite : $x to tensor<96xi32>": finite.view(np.int32),
            "math.fma %x, %y, %x : $x": (x.astype(np.float64) * y + x).astype(np.float32),
            "math.sqrt %x : $x": np.sqrt(x),
            "math.copysign %y, %finite : $x": np.copysign(y, finite),
            "math.floor %x : $x": np.floor(x),
            "math.round %x : $x": np.trunc(x + np.copysign(np.float32(0.5), x)),
            "math.roundeven %x : $x": np.rint(x),
            "math.isnan %x : $x": np.isnan(x),
        }
    check_table(tools, where, table, {"x": x, "y": y, "finite": finite})


def test_library_functions(tools, where, rng):
    x = tensor("f32", rng.uniform(0.05, 0.95, 128))
    names = "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan asin acos atan sinh cosh erfc"
    functions = {name: getattr(math, name) for name in names.split()}
    functions["rsqrt"] = lambda v: v**-0.5
    table = {
        f"math.{name} %x : $x": tensor("f32", [function(v) for v in x.tolist()])
        for name, function in functions.items()
    }
    table["math.powf %x, %x : $x"] = tensor("f32", x.astype(np.float64) ** x)
    check_table(tools, where, table, {"x": x}, rtol=17 * 2**-23)
