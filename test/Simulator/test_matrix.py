"""Every matrix instruction has the layouts and the cycles of AMD's tables."""

import csv
import itertools
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from lanes import compute, run_lanes

TABLES = Path(__file__).parent.parent / "Inputs" / "matrix-layouts"
INSTRUCTIONS = list(csv.DictReader((TABLES / "instructions.csv").read_text().splitlines()))
TYPES = {
    "f64": np.float64, "f32": np.float32, "xf32": np.float32, "f16": np.float16,
    "bf16": ml_dtypes.bfloat16, "i32": np.int32, "i8": np.int8, "u8": np.uint8,
    "i4": ml_dtypes.int4, "u4": ml_dtypes.uint4,
    "e4m3fn": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2,
    "e4m3fnuz": ml_dtypes.float8_e4m3fnuz, "e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "e2m3": ml_dtypes.float6_e2m3fn, "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
}  # fmt: skip
# What cbsz and blgp choose in an f8f6f4 instruction.
FORMATS = [("f8", "e4m3fn"), ("f8", "e5m2"), ("f6", "e2m3"), ("f6", "e3m2"), ("f4", "e2m1")]


class Layout:
    def __init__(self, block):
        header, *lanes = block.splitlines()
        self.name, self.bits, self.step = header.split()[0], *map(int, header.split()[1:])
        places = np.array([[item.split(",") for item in lane.split()] for lane in lanes], int)
        self.index = places[..., 0], places[..., 1]

    def pack(self, matrix):
        """Returns the registers that hold the matrix, one row for each."""
        items = np.ascontiguousarray(matrix[self.index])[..., None].view(np.uint8)
        bits = np.unpackbits(items, -1, self.bits, "little")
        bits = np.pad(bits, [(0, 0), (0, 0), (0, self.step - self.bits)])
        return np.packbits(bits.reshape(len(bits), -1), -1, "little").view(np.uint32).T


LAYOUTS = {x.name: x for x in map(Layout, (TABLES / "layouts.txt").read_text().split("\n\n"))}


def random_matrix(rng, name, shape, limit=12):
    if name[0] in "iu":
        info = ml_dtypes.iinfo(TYPES[name])
        return rng.integers(info.min, info.max, shape, endpoint=True).astype(TYPES[name])
    # Coarse values keep every sum exact, in any order.
    return (rng.integers(-limit, limit + 1, shape) / 2).astype(TYPES[name])


def registers(first, count):
    return f"v[{first}:{first + count - 1}]"


def multiply(sim, target, name, a, b, c, suffix="", extra=()):
    """Runs the instruction on registers, and returns the outcome and D's registers."""
    # Each operand starts at an even register, and `extra` at v58.
    inputs = np.zeros((48 + len(extra), a.shape[1]), np.uint32)
    for first, rows in ((0, a), (8, b), (16, c), (48, extra)):
        inputs[first : first + len(rows)] = np.reshape(rows, (-1, a.shape[1]))
    factors = f"{registers(10, len(a))}, {registers(18, len(b))}"
    if "wmma" in name:
        body = [f"v_mov_b32 v{70 + i}, 0" for i in range(len(c))]
        body += [f"{name} {registers(70, len(c))}, {factors}, {registers(26, len(c))} {suffix}"]
    else:
        sums = f"a[0:{len(c) - 1}]"
        body = [f"v_accvgpr_write_b32 a{i}, v{26 + i}" for i in range(len(c))]
        body += [f"{name} {sums}, {factors}, {sums} {suffix}"]
        body += [f"v_accvgpr_read_b32 v{70 + i}, a{i}" for i in range(len(c))]
    return run_lanes(sim, target, ";".join(body), inputs, len(c), vgprs=160)


def check(sim, a_row, b_row, a_type, b_type, suffix="", scaled=False):
    """Takes A's layout from one row of the table and B's from another, and returns the cycles."""
    rng = np.random.default_rng(3)
    size, depth, name, d_type = int(a_row["M"]), int(a_row["K"]), a_row["name"], a_row["d_type"]
    limit = 2 if d_type in ("f16", "bf16") else 12
    a = random_matrix(rng, a_type, (size, depth), limit)
    b = random_matrix(rng, b_type, (depth, size), limit)
    c = random_matrix(rng, d_type, (size, size))
    wide = np.int64 if d_type == "i32" else np.float64
    a_values, b_values, scales = a.astype(wide), b.astype(wide), []
    if scaled:
        # A's scales are in byte 1 and B's in byte 2. Lane x + size * (k / 32) has that of (x, k).
        exponents = rng.integers(125, 130, (2, 64, 4), np.uint8)
        scales = exponents.view(np.uint32)[..., 0]
        a_values *= 2.0 ** (exponents[0, :, 1].reshape(-1, size).repeat(32, 0).T - 127.0)
        b_values *= 2.0 ** (exponents[1, :, 2].reshape(-1, size).repeat(32, 0) - 127.0)
        name = name.replace("mfma_", "mfma_scale_")
        suffix = f", v58, v59 op_sel:[1,0,0] op_sel_hi:[0,1,0] {suffix}"
    sums = LAYOUTS[a_row["d_layout"]]
    operands = LAYOUTS[a_row["a_layout"]].pack(a), LAYOUTS[b_row["b_layout"]].pack(b), sums.pack(c)
    outcome, d = multiply(sim, a_row["target"], name, *operands, suffix, scales)
    outcome.expect_clean()
    expected = (a_values @ b_values + c.astype(wide)).astype(c.dtype)
    np.testing.assert_array_equal(d, sums.pack(expected))
    return outcome.counters["matrix_cycles"]


@pytest.mark.parametrize(
    "row", [row for row in INSTRUCTIONS if not row["variant"]], ids="{0[target]}-{0[name]}".format
)
def test_layouts_and_cycles(sim, row):
    if not row["a_type"].startswith("iu"):
        assert check(sim, row, row, row["a_type"], row["b_type"]) == int(row["cycles"])
        return
    for signs in itertools.product((0, 1), repeat=2):
        a_type, b_type = ("ui"[sign] + row["a_type"][2:] for sign in signs)
        suffix = "neg_lo:[{},{},0]".format(*signs)
        assert check(sim, row, row, a_type, b_type, suffix) == int(row["cycles"])


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("size", ["16", "32"])
def test_f8f6f4_with_every_pair_of_formats(sim, size, scaled):
    rows = {row["variant"]: row for row in INSTRUCTIONS if row["variant"] and row["M"] == size}
    for cbsz, blgp in itertools.product(range(len(FORMATS)), repeat=2):
        (a_row, a_type), (b_row, b_type) = (
            (rows[FORMATS[i][0]], FORMATS[i][1]) for i in (cbsz, blgp)
        )
        cycles = check(sim, a_row, b_row, a_type, b_type, f"cbsz:{cbsz} blgp:{blgp}", scaled)
        assert cycles == max(int(a_row["cycles"]), int(b_row["cycles"]))


@pytest.mark.parametrize(("size", "blocks"), [(32, 2), (16, 4), (4, 16)])
def test_blocks_are_separate_products(sim, size, blocks):
    a, b = np.random.default_rng(4).integers(-9, 9, (2, 1, 64)).astype(np.float32)
    c = np.zeros((size * size * blocks // 64, 64), np.uint32)
    name = f"v_mfma_f32_{size}x{size}x1_{blocks}b_f32"
    outcome, d = multiply(sim, "gfx942", name, a.view(np.uint32), b.view(np.uint32), c)
    outcome.expect_clean()
    products = np.einsum("bi,bj->bij", a.reshape(blocks, size), b.reshape(blocks, size))
    # Runs of four rows, block after block, go to the groups of lanes in turn.
    expected = products.reshape(-1, 64 // size, 4, size).transpose(0, 2, 1, 3).reshape(-1, 64)
    np.testing.assert_array_equal(d.view(np.float32), expected)


@pytest.mark.parametrize(
    ("target", "instruction", "a", "b", "expected"),
    [
        # Four f16 denormals in each lane of A, times ones.
        ("gfx90a", "v_mfma_f32_16x16x16f16", 0x00010001, 0x3C003C00, 0.0),
        ("gfx942", "v_mfma_f32_16x16x16_f16", 0x00010001, 0x3C003C00, 16 * 2.0**-24),
        # xf32 truncates 1 + 2^-10 - 2^-23 to 1.
        ("gfx942", "v_mfma_f32_16x16x8_xf32", 0x3F801FFF, 0x3F800000, 8.0),
    ],
)
def test_inputs_are_flushed_and_truncated_as_on_the_chip(sim, target, instruction, a, b, expected):
    inputs = np.repeat(np.uint32([a, a, b, b]), 64)
    d = compute(sim, target, f"{instruction} v[70:73], v[10:11], v[12:13], 0", inputs, 4)
    assert (d.view(np.float32) == expected).all()
