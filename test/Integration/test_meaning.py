"""Each rule of docs/numerics.md, on the CPU reference and on simulated chips."""

import math

import ml_dtypes
import numpy as np
import oracle
import pytest
from expectations import expect, tensor
from oracle import DTYPES, FLOAT8

from tools import TARGETS

NAN, INF = math.nan, math.inf
on_both_families = pytest.mark.parametrize("where", ["reference", "gfx942", "gfx1100"])
everywhere = pytest.mark.parametrize("where", ["reference", *TARGETS])


def largest(dtype):
    return float(ml_dtypes.finfo(DTYPES[dtype]).max)


@everywhere
def test_every_8_bit_float_keeps_its_value(tools, where):
    inputs, body, expected = {}, "", []
    for i, dtype in enumerate(FLOAT8):
        x = np.arange(256, dtype=np.uint8).view(DTYPES[dtype]).reshape(256, 1)
        # Hardware may flush what is a denormal in f16.
        x = x[~(abs(x.astype(np.float32)) < 2**-14)].reshape(-1, 1)
        inputs |= {f"x{i}": x, f"one{i}": tensor(dtype, [[1]])}
        body += f'%r{i} = ck.gemm "mk,nk->mn" %x{i}, %one{i} : $x{i}, $one{i} -> $r{i}\n'
        expected.append(x.astype(np.float32))
    expect(tools, where, body, inputs, *expected, rtol=1e-6)


@on_both_families
def test_an_op_says_how_to_read_a_ui8(tools, where):
    body = "".join(
        f"""%r{i} = ck.map "m->m" %x : $x -> $r{i} {{
            ^bb0(%v: i8):
              %wide = arith.{op} %v : i8 to i32
              ck.yield %wide : i32
            }}\n"""
        for i, op in enumerate(["extui", "extsi"])
    )
    x = tensor("ui8", [0, 127, 128, 255])
    expect(tools, where, body, {"x": x}, x.astype(np.int32), x.view(np.int8).astype(np.int32))


SUM = '%r0 = ck.gemm "mk,k->m" %a, %b : $a, $b -> $r0'


@on_both_families
@pytest.mark.parametrize(
    ("dtype", "terms", "sums", "leeway"),
    [
        ("f64", [[1, 2**-40, 2**-41, 0]], [1 + 3 * 2**-41], 2**-47),
        # Summing in the narrow type would lose the ones, and truncating would round down.
        ("f16", [[2048, 1, 1, 1.5], [2048, 0.5, 0.25, 0]], [2052, 2048], 0),
        ("bf16", [[256, 1, 1, 1.5], [256, 0.5, 0.25, 0]], [260, 256], 0),
        ("f16", [[2048, 1, 0, 0], [2048, 1, 1, 1]], [2048, 2052], 2),
        ("f16", [[60000, 60000, 0, 0], [60000, 60000, -60000, 0]], [INF, 60000], 0),
        ("i8", [[127, 127, 1, 0], [-128, -128, -1, 0]], [-1, -1], 0),
    ],
    ids=["f64", "f16", "bf16", "ties_to_even", "overflow", "i8_wraps"],
)
def test_sums_are_wide_and_converted_once(tools, where, dtype, terms, sums, leeway):
    inputs = {"a": tensor(dtype, terms), "b": tensor(dtype, [1] * 4)}
    expect(tools, where, SUM, inputs, tensor(dtype, sums), leeway=leeway)


@on_both_families
def test_integer_sums_wrap_at_32_bits(tools, where):
    k = 2**17 + 3
    inputs = {"a": np.full((1, k), -128, np.int8), "b": np.full(k, -128, np.int8)}
    expect(tools, where, SUM, inputs, tensor("i32", [k * 2**14 - 2**32]))


@on_both_families
def test_an_empty_sum_sees_the_epilogue(tools, where):
    body = """%0 = ck.gemm "mk,kn->mn" %a, %b : $a, $b -> $r0
              %r0 = ck.bias %0, %c axes [1] : $r0, $c"""
    a, b, c = np.zeros((2, 0), np.float16), np.zeros((0, 3), np.float16), tensor("f32", [1, 2, 3])
    expect(tools, where, body, {"a": a, "b": b, "c": c}, np.tile(c, (2, 1)))


@everywhere
def test_requant_to_8_bit_floats_rounds_and_saturates(tools, where):
    steps = np.ldexp(np.arange(32, 64), np.arange(-25, 12)[:, None]).ravel()
    x = tensor("f32", [*steps, *-steps, 0, 1e30, -1e30, INF, -INF, NAN])
    body = "".join(
        f"%r{i} = ck.requant nearest_even %x, %s : $x, f32 -> $r{i}\n" for i in range(len(FLOAT8))
    )
    expected = [oracle.convert(x * 0.5, dtype) for dtype in FLOAT8]
    expect(tools, where, body, {"x": x, "s": np.float32(0.5)}, *expected)


@pytest.mark.parametrize("where", ["reference", "gfx942", "gfx1201"])
@pytest.mark.parametrize("dtype", FLOAT8)
def test_products_and_compute_saturate(tools, where, dtype):
    body = f"""%r0 = ck.gemm "mk,k->m" %a, %b : $a, $b -> $r0
               %r1 = ck.gemm "mk,k->m" %a, %b compute({dtype}) : $a, $b -> $r1"""
    top = largest(dtype)
    rounded = [top, -top, top, -top, NAN, 1, 3]
    a = tensor("f32", [1e6, -1e6, INF, -INF, NAN, 1.05, 2.9]).reshape(-1, 1)
    inputs = {"a": a, "b": tensor("f32", [1])}
    expect(tools, where, body, inputs, tensor(dtype, rounded), tensor("f32", rounded), rtol=1e-6)


@everywhere
def test_truncf_keeps_its_upstream_meaning(tools, where):
    """It does not saturate."""
    x = tensor("f32", [1.3, -0.01, 239, 250, 460, 470, 60000, 70000, -1e9, INF, NAN])
    body = "".join(f"%r{i} = arith.truncf %x : $x to $r{i}\n" for i in range(len(FLOAT8)))
    expect(tools, where, body, {"x": x}, *(x.astype(DTYPES[dtype]) for dtype in FLOAT8))


@on_both_families
def test_tf32_keeps_ten_fraction_bits(tools, where):
    body = '%r0 = ck.gemm "mk,k->m" %a, %b compute(tf32) : $a, $b -> $r0'
    inputs = {"a": tensor("f32", [[1 + 2**-10], [1 + 2**-12]]), "b": tensor("f32", [1 + 2**-13])}
    expect(tools, where, body, inputs, tensor("f32", [1 + 2**-10, 1]), leeway=1e-6)


@on_both_families
def test_fusion_removes_no_rounding(tools, where):
    body = """%0 = ck.gemm "mk,k->m" %a, %b : $a, $b -> tensor<1xf16>
              %1 = arith.extf %0 : tensor<1xf16> to $r0
              %2 = arith.mulf %1, %c : $r0
              %3 = arith.truncf %2 : $r0 to tensor<1xbf16>
              %r0 = arith.extf %3 : tensor<1xbf16> to $r0"""
    # 2056.5 rounds to 2056, a tie in bf16. Without the first rounding, the second would go up.
    inputs = {
        "a": tensor("f16", [[2056, 0.5]]),
        "b": tensor("f16", [1, 1]),
        "c": tensor("f32", [1]),
    }
    expect(tools, where, body, inputs, tensor("f32", [2048]))


@on_both_families
@pytest.mark.parametrize("dtype", ["f16", "f32", "f64"])
def test_fusion_forms_no_fma(tools, where, rng, dtype):
    body = """%0 = ck.scale %x, %s axes [0] : $x, $s -> $r0
              %r0 = ck.bias %0, %b axes [0] : $r0, $b
              %1 = arith.mulf %x, %s : $r1
              %r1 = arith.addf %1, %b : $r1"""
    x, s = (oracle.random(rng, 256, dtype) for _ in range(2))
    # An FMA would leave the product's rounding error.
    zeros = np.zeros_like(x)
    expect(tools, where, body, {"x": x, "s": s, "b": -(x * s)}, zeros, zeros)


@on_both_families
def test_bias_widens(tools, where):
    body = """%r0 = ck.bias %x, %signed axes [0] : $x, $signed
              %r1 = ck.bias %x, %unsigned axes [0] : $x, $unsigned
              %r2 = ck.bias %real, %half : $real, f16"""
    inputs = {
        "x": tensor("i32", [1000, 2**31 - 1]),
        "signed": tensor("i8", [-56, 1]),
        "unsigned": tensor("ui8", [200, 0]),
        "real": tensor("f32", [4096]),
        "half": np.float16(0.25),
    }
    sums = tensor("i32", [944, -(2**31)]), tensor("i32", [1200, 2**31 - 1])
    expect(tools, where, body, inputs, *sums, tensor("f32", [4096.25]))


@on_both_families
def test_scale_computes_in_f32_or_f64(tools, where, rng):
    body = """%r0 = ck.scale %half, %s : $half, f32 -> $r0
              %r1 = ck.scale %whole, %s zero_point %z : $whole, f32 -> $r1
              %r2 = ck.scale %whole, %wide : $whole, f64 -> $r2"""
    half, whole = oracle.random(rng, 64, "f16"), rng.integers(-(2**30), 2**30, 64, np.int32)
    s, wide, z = np.float32(0.123456789), np.float64(0.123456789), np.int32(77)
    inputs = {"half": half, "whole": whole, "s": s, "wide": wide, "z": z}
    expected = (half * s).astype(np.float16), (whole - z).astype(np.float32) * s, whole * wide
    expect(tools, where, body, inputs, *expected)


ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "gelu": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "fast_gelu": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "hard_swish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
}


@on_both_families
@pytest.mark.parametrize(
    ("dtype", "rtol", "atol"), [("f16", 2**-10, 1e-5), ("f32", 2e-5, 1e-5), ("f64", 1e-13, 1e-13)]
)
def test_activations(tools, where, dtype, rtol, atol):
    """The two GELUs differ by 5e-4, so the tolerance tells them apart."""
    x = tensor(dtype, [*np.linspace(-4, 8, 385), NAN])
    body = "".join(f"%r{i} = ck.activation {name} %x : $x\n" for i, name in enumerate(ACTIVATIONS))
    expected = [tensor(dtype, formula(x.astype(np.float64))) for formula in ACTIVATIONS.values()]
    expect(tools, where, body, {"x": x}, *expected, rtol=rtol, atol=atol)


@on_both_families
def test_relu_on_integers(tools, where):
    body = "%r0 = ck.activation relu %x : $x\n%r1 = ck.activation relu %u : $u"
    x, u = tensor("i8", [-128, -1, 0, 127]), tensor("ui8", [0, 200])
    expect(tools, where, body, {"x": x, "u": u}, np.maximum(x, 0), u)


@on_both_families
def test_integer_requant(tools, where):
    body = """%r0 = ck.requant toward_zero %x, %s : $x, f32 -> $r0
              %r1 = ck.requant nearest_even %x, %s : $x, f32 -> $r1
              %r2 = ck.requant nearest_even %x, %s zero_point %z : $x, f32 -> $r2
              %r3 = ck.requant toward_zero %x, %s zero_point %z clamp [-3, 9] : $x, f32 -> $r3
              %r4 = ck.requant toward_zero %x, %s zero_point %huge : $x, f32 -> $r4"""
    x = tensor("f32", [1, 3, 5, -1, -3, -3.8, 300, -300, 1e30, INF, -INF, NAN])
    inputs = {"x": x, "s": np.float32(0.5), "z": np.int32(7), "huge": np.int32(2**31 - 1)}
    expected = [
        tensor("i8", [0, 1, 2, 0, -1, -1, 127, -128, 127, 127, -128, 0]),
        tensor("i8", [0, 2, 2, 0, -2, -2, 127, -128, 127, 127, -128, 0]),
        tensor("ui8", [7, 9, 9, 7, 5, 5, 157, 0, 255, 255, 0, 7]),
        tensor("i8", [7, 8, 9, 7, 6, 6, 9, -3, 9, 9, -3, 7]),
        tensor("i8", [127] * 10 + [-128, 127]),
    ]
    expect(tools, where, body, inputs, *expected)


@on_both_families
def test_map_letters_broadcast_and_permute(tools, where, rng):
    body = """%r0 = ck.map "mn,n,->nm" %x, %y, %s : $x, $y, f32 -> $r0 {
              ^bb0(%p: f32, %q: f32, %t: f32):
                %0 = arith.subf %p, %q : f32
                %1 = arith.divf %0, %t : f32
                ck.yield %1 : f32
              }"""
    x, y, s = oracle.random(rng, (5, 7), "f32"), oracle.random(rng, 7, "f32"), np.float32(3)
    expect(tools, where, body, {"x": x, "y": y, "s": s}, ((x - y) / s).T)


@pytest.mark.parametrize(
    ("op", "complaint"),
    [
        ('ck.gemm "mm,nk->mn" %a, %b', "'m'"),
        ('ck.gemm "mk,nj->mn" %a, %b', "at least two terms"),
        ('ck.gemm "mk,kn->mn" %a, %b', "'k'"),
    ],
)
def test_rules_for_letters(tools, op, complaint):
    types = "tensor<?x8xf32>", "tensor<1x?xf32>", "tensor<?x?xf32>"
    program = f"""func.func @f(%a: {types[0]}, %b: {types[1]}) -> {types[2]} {{
                    %0 = {op} : {types[0]}, {types[1]} -> {types[2]}
                    return %0 : {types[2]}
                  }}"""
    assert complaint in tools.ck_run(program, "--input=8x8", "--input=1x8", status=1).err


@on_both_families
def test_geometry_by_hand(tools, where):
    """The filter is not flipped, and the backward ops take the forward op's clauses."""
    clauses = "strides [2] dilations [3] pad_begin [2] pad_end [1]"
    body = f"""%r0 = ck.conv "nwc,kxc->nwk" %x, %w {clauses} : $x, $w -> $r0
               %r1 = ck.conv_bwd_data "nwk,kxc->nwc" %dy, %w {clauses} : $dy, $w -> $r1
               %r2 = ck.conv_bwd_weight "nwk,nwc->kxc" %dy, %x {clauses} : $dy, $x -> $r2"""

    def line(dtype, *values):
        return tensor(dtype, values).reshape(1, -1, 1)

    # The windows read positions (-2, 1), (0, 3) and (2, 5).
    inputs = {"x": line("i8", 1, 2, 3, 4, 5), "w": line("i8", 1, 10), "dy": line("i8", 7, 8, 9)}
    expected = line("i32", 20, 41, 3), line("i32", 8, 70, 9, 80, 0), line("i32", 35, 46)
    expect(tools, where, body, inputs, *expected)


@on_both_families
@pytest.mark.parametrize("op", oracle.ROLES)
def test_padding_is_real_zero_under_zero_points(tools, where, rng, op):
    problem = oracle.Conv(op, oracle.CHANNELS_LAST, 2, 2, 5, 5, (3, 2), (6, 7), (2, 1), (), (1, 2))
    a, b = oracle.random(rng, problem.shapes[0], "ui8"), oracle.random(rng, problem.shapes[1], "i8")
    za, zb = np.int32(131), rng.integers(-200, 200, (2, 5), np.int32)
    channel = "k" if op == "conv" else "c"
    spread = [{"g": 2, channel: 5}.get(letter, 1) for letter in problem.terms[1]]
    body = f"""%r0 = ck.{op} "{problem.layout}" %a, %b strides [2, 1] pad_begin [1, 2]
                     zero_points(%za, %zb : i32, $zb) : $a, $b -> $r0"""
    expected = problem(a - za, b - zb.reshape(spread)).astype(np.int32)
    expect(tools, where, body, {"a": a, "b": b, "za": za, "zb": zb}, expected)
