"""gfx1250's WMMAs and transposing loads, with layouts copied from the CDNA5 guide's tables."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from lanes import compute, run_lanes

TARGET = "gfx1250"
TYPES = {
    "f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16, "i32": np.int32,
    "i8": np.int8, "u8": np.uint8, "fp8": ml_dtypes.float8_e4m3fn, "bf8": ml_dtypes.float8_e5m2,
    "fp6": ml_dtypes.float6_e2m3fn, "bf6": ml_dtypes.float6_e3m2fn, "fp4": ml_dtypes.float4_e2m1fn,
}  # fmt: skip
FORMATS = ["fp8", "bf8", "fp6", "bf6", "fp4"]
# By the bits of an element: how many consecutive k one half of the wave has before the other.
RUNS = {32: 2, 16: 8, 8: 8, 6: 32, 4: 32}
MIXED_RUNS = RUNS | {8: 16}


def get_bits(dtype):
    return (ml_dtypes.iinfo if np.issubdtype(dtype, np.integer) else ml_dtypes.finfo)(dtype).bits


def to_registers(by_lane):
    items = np.ascontiguousarray(by_lane)[..., None].view(np.uint8)
    bits = np.unpackbits(items, -1, get_bits(by_lane.dtype), "little").reshape(32, -1)
    return np.packbits(bits, -1, "little").view(np.uint32).T


def pack_factor(matrix, runs):
    """Takes A, or B transposed."""
    run = runs[get_bits(matrix.dtype)]
    blocks = matrix.reshape(len(matrix) // 16, 16, -1, 2, run)
    return to_registers(blocks.transpose(3, 1, 0, 2, 4).reshape(32, -1))


def pack_sums(matrix):
    return to_registers(matrix.reshape(-1, 2, 8, 16).transpose(1, 3, 0, 2).reshape(32, -1))


def random_matrix(rng, name, shape):
    if name[0] in "iu":
        info = np.iinfo(TYPES[name])
        return rng.integers(info.min, info.max, shape, endpoint=True).astype(TYPES[name])
    # Coarse values keep every sum exact in f32, in any order.
    return (rng.integers(-12, 13, shape) / 2).astype(TYPES[name])


def check(sim, name, types, shape, suffix="", scales=None, runs=RUNS, change_c=lambda c: c):
    """`scales` has registers for v58 on, and the factors of A and B. Returns the cycles."""
    rng, (rows, depth) = np.random.default_rng(5), shape
    shapes = (rows, depth), (16, depth), (rows, 16)
    a, b, c = (random_matrix(rng, *pair) for pair in zip(types, shapes, strict=False))
    extra, a_scales, b_scales = scales or (np.zeros((0, 32)), 1, 1)
    wide = np.int64 if types[3] == "i32" else np.float64
    exact = (a.astype(wide) * a_scales) @ (b.astype(wide) * b_scales).T + change_c(c.astype(wide))
    expected = pack_sums(exact.astype(TYPES[types[3]]))

    inputs, ranges = np.zeros((48 + len(extra), 32), np.uint32), []
    inputs[48:] = extra
    for first, words in ((0, pack_factor(a, runs)), (16, pack_factor(b, runs)), (32, pack_sums(c))):
        inputs[first : first + len(words)] = words
        ranges.append(f"v[{10 + first}:{9 + first + len(words)}]")
    body = f"s_mov_b32 s20, 0x7b7c7d80; {name} v[70:{69 + len(expected)}], {', '.join(ranges)}"
    outcome, d = run_lanes(sim, TARGET, f"{body} {suffix}", inputs, len(expected))
    outcome.expect_clean()
    np.testing.assert_array_equal(d, expected)
    return outcome.counters["matrix_cycles"]


@pytest.mark.parametrize(
    ("name", "types", "depth", "cycles"),
    [
        ("f32_16x16x4_f32", "f32 f32 f32 f32", 4, 16),
        *((f"f32_16x16x32_{x}", f"{x} {x} f32 f32", 32, 8) for x in ("f16", "bf16")),
        *((f"{x}_16x16x32_{x}", f"{x} {x} {x} {x}", 32, 8) for x in ("f16", "bf16")),
        ("bf16f32_16x16x32_bf16", "bf16 bf16 f32 bf16", 32, 8),
        *(
            (f"{d}_16x16x{k}_{a}_{b}", f"{a} {b} {d} {d}", k, k // 16)
            for d, k, a, b in itertools.product(("f32", "f16"), (64, 128), *[FORMATS[:2]] * 2)
        ),
    ],
)
def test_floats(sim, name, types, depth, cycles):
    assert check(sim, f"v_wmma_{name}", types.split(), (16, depth)) == cycles


@pytest.mark.parametrize("signs", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_integers(sim, signs):
    types = [*("ui"[sign] + "8" for sign in signs), "i32", "i32"]
    check(sim, "v_wmma_i32_16x16x64_iu8", types, (16, 64), "neg_lo:[{},{},0]".format(*signs))


def test_only_c_can_be_negated(sim):
    name, types = "v_wmma_f32_16x16x32_f16", ["f16", "f16", "f32", "f32"]
    check(sim, name, types, (16, 32), "neg_lo:[0,0,1] neg_hi:[0,0,1]", change_c=lambda c: -abs(c))
    body = f"{name} v[70:77], v[10:17], v[10:17], 0 neg_lo:[1,0,0]"
    run_lanes(sim, TARGET, body, np.zeros((8, 32), np.uint32), 8)[0].expect("unsupported")


def test_wmma_needs_all_lanes(sim):
    body = "s_mov_b32 exec_lo, 0xffff; v_wmma_f32_16x16x32_f16 v[70:77], v[10:17], v[10:17], 0"
    outcome, _ = run_lanes(sim, TARGET, body, np.zeros((8, 32), np.uint32), 8)
    outcome.expect("ambiguous", "lane 16.*all lanes")


def make_scales(block, a_lanes, b_lanes, kinds=(ml_dtypes.float8_e8m0fnu,) * 2):
    rng = np.random.default_rng(6)
    a, b = (rng.choice([0.5, 0.75, 1, 2], (32, 128 // block)).astype(kind) for kind in kinds)
    registers = np.zeros((4, 32), np.uint32)
    registers[: 32 // block], registers[2 : 2 + 32 // block] = (x.view(np.uint32).T for x in (a, b))
    return registers, *(x.astype(float).repeat(block, 1) for x in (a[a_lanes], b[b_lanes]))


# The part of the mnemonic, the operands, and the block of each kind of scaling.
SCALINGS = [("scale_", ", v58, v60", 32), ("scale16_", ", v[58:59], v[60:61]", 16)]


@pytest.mark.parametrize(("kind", "operands", "block"), [("", "", 0), *SCALINGS])
def test_every_pair_of_formats(sim, kind, operands, block):
    scales = make_scales(block, slice(16, 32), slice(16)) if block else None
    for a, b in itertools.product(FORMATS, repeat=2):
        suffix = (
            f"{operands} matrix_a_fmt:MATRIX_FMT_{a.upper()} matrix_b_fmt:MATRIX_FMT_{b.upper()}"
        )
        suffix += " matrix_a_scale:MATRIX_SCALE_ROW1" * bool(block)
        name, types = f"v_wmma_{kind}f32_16x16x128_f8f6f4", [a, b, "f32", "f32"]
        cycles = check(sim, name, types, (16, 128), suffix, scales, MIXED_RUNS)
        assert cycles == (4 if a == b == "fp4" else 8)


@pytest.mark.parametrize(("kind", "operands", "block"), [("", "", 0), *SCALINGS])
def test_32_rows(sim, kind, operands, block):
    scales = None
    if block:
        scales = make_scales(block, slice(32), slice(16, 32), [ml_dtypes.float8_e4m3fn] * 2)
        operands += " matrix_b_scale:MATRIX_SCALE_ROW1"
        operands += "".join(f" matrix_{x}_scale_fmt:MATRIX_SCALE_FMT_E4M3" for x in "ab")
    types = ["fp4", "fp4", "f32", "f32"]
    assert check(sim, f"v_wmma_{kind}f32_32x16x128_f4", types, (32, 128), operands, scales) == 8


def test_scalar_scale_is_its_low_byte_and_zero_is_one(sim):
    name, types = "v_wmma_scale_f32_16x16x128_f8f6f4", ["fp8", "fp8", "f32", "f32"]
    check(sim, name, types, (16, 128), ", s20, 0", (np.zeros((0, 32)), 2, 1), MIXED_RUNS)


def list_lanes(*runs):
    return [lane for first, count in runs for lane in range(first, first + count)]


@pytest.mark.parametrize("space", ["ds", "global"])
@pytest.mark.parametrize(
    ("name", "element", "lanes"),
    [
        # For each k, the lanes that load its first and further rows.
        ("tr16_b128", "f16", [(x, x + 8) for x in list_lanes((0, 8), (16, 8))]),
        ("tr8_b64", "u8", [(x, x + 4) for x in list_lanes((0, 4), (8, 4), (16, 4), (24, 4))]),
        ("tr6_b96", "fp6", [(x + y,) for y in (0, 4) for x in range(32) if not x & 4]),
        ("tr4_b64", "fp4", [(x,) for x in list_lanes((0, 8), (16, 8), (8, 8), (24, 8))]),
    ],
)
def test_transposing_load(sim, space, name, element, lanes):
    matrix = random_matrix(np.random.default_rng(7), element, (16, len(lanes)))
    loaded = np.empty((32, matrix.size // 32), matrix.dtype)
    loaded[np.ravel(lanes)] = matrix.T.reshape(32, -1)
    words = to_registers(loaded)
    memory = np.pad(words.T, [(0, 0), (0, 4 - len(words))]).copy()
    result = f"v[70:{69 + len(words)}]"
    body = "v_lshlrev_b32 v4, 4, v0;"
    if space == "global":
        body += f"global_load_{name} {result}, v4, s[12:13]"
    else:
        # It fills the lanes that are not active too.
        body += "global_load_b128 v[6:9], v4, s[12:13]; s_wait_loadcnt 0; ds_store_b128 v4, v[6:9];"
        body += f"s_mov_b32 exec_lo, 5; ds_load_{name} {result}, v4; s_mov_b32 exec_lo, -1"
    got = compute(sim, TARGET, body, np.zeros(32, np.uint32), len(words), memory=memory, lds=512)
    runs = {get_bits(matrix.dtype): len(lanes) // 2}
    np.testing.assert_array_equal(got, pack_factor(matrix, runs))
