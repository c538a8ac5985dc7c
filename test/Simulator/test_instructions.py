"""Encodings and opcodes that compiled arithmetic does not reach, each against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from hipsim import wave_size
from lanes import compute, random_words, run_lanes
from toolchain import compile_c

LANE = np.arange(64)


def parts(words, dtype):
    return words[..., None].view(dtype)


@pytest.mark.parametrize(
    ("target", "modifiers", "source"),
    [
        ("gfx942", "quad_perm:[2,0,3,3]", LANE // 4 * 4 + np.tile([2, 0, 3, 3], 16)),
        ("gfx942", "row_shl:3", np.where(LANE % 16 < 13, LANE + 3, -1)),
        ("gfx942", "row_shr:2 bound_ctrl:1", np.where(LANE % 16 > 1, LANE - 2, -2)),
        ("gfx942", "row_ror:5", np.roll(LANE.reshape(4, 16), 5, 1).ravel()),
        ("gfx942", "row_mirror row_mask:0x5", np.where(LANE & 16, -1, LANE // 16 * 32 + 15 - LANE)),
        ("gfx942", "row_half_mirror bank_mask:0x1", np.where(LANE % 16 < 4, LANE ^ 7, -1)),
        ("gfx942", "wave_shr:1", LANE - 1),
        ("gfx942", "wave_rol:1", np.roll(LANE, -1)),
        ("gfx942", "row_bcast:15 row_mask:0xa", np.repeat([-1, 15, -1, 47], 16)),
        ("gfx942", "row_bcast:31 row_mask:0xc", np.repeat([-1, 31], 32)),
        ("gfx1100", "row_share:6", np.repeat([6, 22], 16)),
        ("gfx1201", "row_xmask:9", LANE[:32] ^ 9),
        ("gfx1030", "dpp8:[7,7,0,1,2,3,4,5]", LANE[:32] // 8 * 8 + np.tile([7, 7, *range(6)], 4)),
    ],
)
def test_dpp(sim, target, modifiers, source):
    """A source of -1 keeps the destination, and -2 reads zero."""
    a, b, old = random_words(target, 3)
    got = compute(
        sim, target, f"v_mov_b32 v70, v12; v_xor_b32_dpp v70, v10, v11 {modifiers}", [a, b, old]
    )
    np.testing.assert_array_equal(
        got, np.select([source == -1, source == -2], [old, b], a[source] ^ b)
    )


@pytest.mark.parametrize(
    ("target", "body", "source"),
    [
        (
            "gfx942",
            "v_xor_b32 v4, 0x94, v1; ds_bpermute_b32 v70, v4, v10 offset:8",
            ((LANE ^ 37) + 2) % 64,
        ),
        ("gfx942", "v_add_u32 v4, 12, v1; ds_permute_b32 v70, v4, v10", (LANE - 3) % 64),
        ("gfx942", "ds_swizzle_b32 v70, v10 offset:swizzle(REVERSE,8)", LANE ^ 7),
        ("gfx942", "ds_swizzle_b32 v70, v10 offset:swizzle(BROADCAST,16,3)", LANE // 16 * 16 + 3),
        ("gfx942", "ds_swizzle_b32 v70, v10 offset:swizzle(QUAD_PERM,1,1,3,3)", LANE | 1),
        ("gfx942", "v_readlane_b32 s20, v10, 41; v_mov_b32 v70, s20", np.full(64, 41)),
        (
            "gfx942",
            "v_mov_b32 v70, v10; v_readfirstlane_b32 s20, v11; v_writelane_b32 v70, s20, 9",
            np.where(LANE == 9, 64, LANE),
        ),
        ("gfx942", "v_swap_b32 v10, v11; v_mov_b32 v70, v10", LANE + 64),
        (
            "gfx950",
            "v_permlane32_swap_b32 v10, v11; v_mov_b32 v70, v10",
            np.where(LANE & 32, LANE + 32, LANE),
        ),
        (
            "gfx950",
            "v_permlane16_swap_b32 v10, v11; v_mov_b32 v70, v11",
            np.where(LANE & 16, LANE + 64, LANE + 16),
        ),
        (
            "gfx1100",
            "s_mov_b32 s20, 0x89abcdef; v_permlane16_b32 v70, v10, s20, 0x01234567",
            LANE[:32] ^ 15,
        ),
        ("gfx1100", "v_permlanex16_b32 v70, v10, 0, 0", np.repeat([16, 0], 16)),
        ("gfx1201", "v_xor_b32 v4, 1, v0; v_permlanex16_var_b32 v70, v10, v4", LANE[:32] ^ 17),
        (
            "gfx1100",
            "v_dual_mov_b32 v10, v11 :: v_dual_mov_b32 v11, v10; v_mov_b32 v70, v11",
            LANE[:32],
        ),
        ("gfx1030", "s_mov_b32 m0, 1; v_movrels_b32 v70, v10", LANE[:32] + 32),
        (
            "gfx942",
            "s_set_gpr_idx_on 2, gpr_idx(DST); v_mov_b32 v68, v11; s_set_gpr_idx_off",
            LANE + 64,
        ),
    ],
)
def test_moves(sim, target, body, source):
    """`source` counts through the lanes of v10, and then of v11."""
    words = random_words(target, 2)
    np.testing.assert_array_equal(compute(sim, target, body, words), words.ravel()[source])


def test_indexing_mode_moves_the_operands_that_it_names(sim):
    a, b, c, d = words = random_words("gfx942", 4)
    body = """s_set_gpr_idx_on 2, gpr_idx(SRC0); v_sub_u32 v70, v10, v11
              s_set_gpr_idx_idx 1; v_cvt_f32_i32 v71, v10
              s_set_gpr_idx_on 2, gpr_idx(SRC1,SRC2,DST); v_xad_u32 v70, v10, v11, v10
              s_set_gpr_idx_off"""
    got = compute(sim, "gfx942", body, words, 3)
    expected = [c - b, b.view(np.int32).astype(np.float32).view(np.uint32), (a ^ d) + c]
    np.testing.assert_array_equal(got, expected)


def test_scalar_stores_and_atomics(sim):
    memory = np.uint32([0, 0, 0, 0, 10, 20, 30, 40])
    body = """s_mov_b32 s20, 5; s_mov_b32 s21, 30; s_mov_b32 s22, 7; s_mov_b32 s23, 50
              s_store_dwordx2 s[20:21], s[12:13], 8 glc
              s_atomic_dec s23, s[12:13], 20
              s_atomic_add s22, s[12:13], 16 glc
              s_atomic_cmpswap s[20:21], s[12:13], 24 glc
              s_waitcnt lgkmcnt(0); v_mov_b32 v70, s22; v_mov_b32 v71, s20"""
    got = compute(sim, "gfx942", body, random_words("gfx942", 1), 2, memory=memory)
    assert got[:, 0].tolist() == [10, 30]
    assert memory.tolist() == [0, 0, 5, 30, 17, 19, 5, 40]


def dot(a, b, a_type, b_type):
    return (parts(a, a_type).astype(np.int64) * parts(b, b_type)).sum(-1)


def nibbles(words):
    return (words[:, None].astype(np.int64) >> np.arange(0, 32, 4) & 15 ^ 8) - 8


@pytest.mark.parametrize(
    ("target", "instruction", "expected"),
    [
        (
            "gfx942",
            "v_add_u32_sdwa v70, sext(v10), v11 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE "
            "src0_sel:BYTE_2 src1_sel:WORD_1",
            lambda a, b, c: c & 0xFFFF00FF | ((a >> 16) + (b >> 16) & 255) << 8,
        ),
        (
            "gfx1030",
            "v_mov_b32_sdwa v70, v10 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_3",
            lambda a, b, c: a.view(np.int32) >> 24 << 8,
        ),
        ("gfx942", "v_add_u16 v70, v10, v11", lambda a, b, c: a + b & 0xFFFF),
        ("gfx1030", "v_add_nc_u16 v70, v10, v11", lambda a, b, c: c & 0xFFFF0000 | a + b & 0xFFFF),
        (
            "gfx1100",
            "v_xor_b16 v70.h, v10.l, v11.h",
            lambda a, b, c: c & 0xFFFF | (a ^ b >> 16) << 16,
        ),
        (
            "gfx1201",
            "v_add_nc_u16 v70, v10, v11 op_sel:[1,0,1]",
            lambda a, b, c: c & 0xFFFF | (a >> 16) + b << 16,
        ),
        (
            "gfx942",
            "v_pk_sub_u16 v70, v10, 5 op_sel:[1,0] op_sel_hi:[0,0]",
            lambda a, b, c: (a >> 16) - 5 & 0xFFFF | a - 5 << 16,
        ),
        ("gfx950", "v_bitop3_b32 v70, v10, v11, v12 bitop3:0xca", lambda a, b, c: a & b | ~a & c),
        ("gfx942", "v_dot4c_i32_i8 v70, v10, v11", lambda a, b, c: c + dot(a, b, np.int8, np.int8)),
        (
            "gfx942",
            "v_dot2_u32_u16 v70, v10, v11, v12 clamp",
            lambda a, b, c: np.minimum(c + dot(a, b, np.uint16, np.uint16), 2**32 - 1),
        ),
        (
            "gfx1030",
            "v_dot8_i32_i4 v70, v10, v11, v12",
            lambda a, b, c: c + (nibbles(a) * nibbles(b)).sum(1),
        ),
        (
            "gfx1100",
            "v_dot4_i32_iu8 v70, v10, v11, v12 neg_lo:[0,1,0]",
            lambda a, b, c: c + dot(a, b, np.uint8, np.int8),
        ),
        # The assembler's alias for the form with both operands unsigned.
        (
            "gfx1201",
            "v_dot4_i32_i8 v70, v10, v11, v12",
            lambda a, b, c: c + dot(a, b, np.uint8, np.uint8),
        ),
        (
            "gfx942",
            "v_sad_u8 v70, v10, v11, v12",
            lambda a, b, c: c + np.abs(parts(a, np.uint8).astype(int) - parts(b, np.uint8)).sum(1),
        ),
        (
            "gfx942",
            "v_mbcnt_lo_u32_b32 v70, -1, v10; v_mbcnt_hi_u32_b32 v70, -1, v70",
            lambda a, b, c: a + LANE,
        ),
        (
            "gfx1100",
            "v_cmpx_lt_u32 v10, v11; v_mov_b32 v70, v10; s_mov_b32 exec_lo, -1",
            lambda a, b, c: np.where(a < b, a, c),
        ),
    ],
)
def test_integer_encodings(sim, target, instruction, expected):
    words = random_words(target, 3)
    got = compute(sim, target, f"v_mov_b32 v70, v12; {instruction}", words)
    np.testing.assert_array_equal(got, expected(*words).astype(np.uint32))


def f32_bits(value):
    return int(np.float32(value).view(np.uint32))


@pytest.mark.parametrize(
    ("target", "body", "a", "b", "expected"),
    [
        ("gfx942", "v_add_f32 v70, v10, v11 clamp", f32_bits(0.75), f32_bits(0.5), f32_bits(1)),
        ("gfx942", "v_add_f32 v70, v10, -|v11| div:2", f32_bits(4), f32_bits(-1), f32_bits(1.5)),
        ("gfx1100", "v_add_f32 v70, v10, v11", 3, 4, 7),
        ("gfx1100", "s_denorm_mode 12; v_add_f32 v70, v10, v11", 3, 4, 0),
        ("gfx1100", "s_round_mode 1; v_add_f32 v70, v10, v11", f32_bits(1), 1, f32_bits(1) + 1),
        (
            "gfx942",
            "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 2, 2), 3; v_cvt_f16_f32 v70, v10",
            f32_bits(2047.9),
            0,
            0x67FF,
        ),
        (
            "gfx942",
            "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1; v_cvt_f16_f32 v70, v10",
            f32_bits(1e6),
            0,
            0x7BFF,
        ),
        (
            "gfx1201",
            "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1; v_mov_b32 v70, 0; "
            "v_cvt_pk_fp8_f32 v70, v10, v11",
            f32_bits(1e6),
            f32_bits(-np.inf),
            0xFE7E,
        ),
        (
            "gfx942",
            "v_cvt_pkrtz_f16_f32 v70, v10, v11",
            f32_bits(2047.9),
            f32_bits(-1e6),
            0xFBFF67FF,
        ),
        ("gfx942", "v_cvt_i32_f32 v70, v10", f32_bits(-1e20), 0, 0x80000000),
        ("gfx942", "v_cvt_u32_f32 v70, v10", f32_bits(np.nan), 0, 0),
        ("gfx942", "v_rcp_f32 v70, v10", 0x00400000, 0, f32_bits(np.inf)),
        ("gfx942", "v_cos_f32 v70, v10", f32_bits(1.5), 0, f32_bits(-1)),
        ("gfx942", "v_dot2_f32_f16 v70, v10, v11, 0", 0x3C000001, 0x00003C00, 0),
        ("gfx1100", "v_dot2_f32_f16 v70, v10, v11, 0", 0x3C000001, 0x00003C00, f32_bits(2**-24)),
        (
            "gfx1201",
            "v_dot2_f32_bf16 v70, v10, v11, 1.0 neg_hi:[1,0,0]",
            0x40004040,
            0x40804080,
            f32_bits(5),
        ),
        (
            "gfx1201",
            "v_dot4_f32_fp8_bf8 v70, v10, v11, 0.5",
            0x38404448,
            0x3C3C3C40,
            f32_bits(14.5),
        ),
    ],
)
def test_float_modes_and_modifiers(sim, target, body, a, b, expected):
    got = compute(sim, target, body, np.repeat(np.uint32([a, b]), wave_size(target)))
    assert hex(got[0]) == hex(expected)


FLOAT8 = [
    ("gfx942", "fp8", ml_dtypes.float8_e4m3fnuz),
    ("gfx942", "bf8", ml_dtypes.float8_e5m2fnuz),
    ("gfx950", "fp8", ml_dtypes.float8_e4m3fn),
    ("gfx950", "bf8", ml_dtypes.float8_e5m2),
    ("gfx1201", "fp8", ml_dtypes.float8_e4m3fn),
    ("gfx1201", "bf8", ml_dtypes.float8_e5m2),
]


@pytest.mark.parametrize(("target", "name", "dtype"), FLOAT8)
def test_float8_conversions(sim, target, name, dtype):
    """Uses the compiler's builtins, so that LLVM says which bits choose a byte or a half."""
    scaled = f"""
        out[2] = (F4){{SCALED(f32_{name})(word, 0.25f, 0), SCALED(f32_{name})(word, 0.25f, 1),
                      SCALED(f32_{name})(word, 0.25f, 2), SCALED(f32_{name})(word, 0.25f, 3)}} * 4;
        out[3].lo = SCALED(pk_f32_{name})(word, 2.5f, 0) / 2;
        out[3].hi = __builtin_convertvector(SCALED(pk_bf16_{name})(word, 1.0f, 1), F2);
        S2 twice = SCALED(pk_{name}_f32)((S2)0, x.x * 4, x.y * 4, 4.0f, 0);
        packed[1] = (int)SCALED(pk_{name}_f32)(twice, x.z, x.w, 1.0f, 1);
    """
    source = f"""
        typedef float F4 __attribute__((ext_vector_type(4)));
        typedef float F2 __attribute__((ext_vector_type(2)));
        typedef short S2 __attribute__((ext_vector_type(2)));
        #define CVT(name) __builtin_amdgcn_cvt_##name
        #define SCALED(name) __builtin_amdgcn_cvt_scalef32_##name
        KERNEL kernel(GLOBAL int *words, GLOBAL F4 *out, GLOBAL F4 *floats, GLOBAL int *packed) {{
            int word = words[LANE % 64];
            F4 x = floats[LANE];
            out += 4 * LANE, packed += 2 * LANE;
            out[0] = (F4){{CVT(f32_{name})(word, 0), CVT(f32_{name})(word, 1),
                          CVT(f32_{name})(word, 2), CVT(f32_{name})(word, 3)}};
            out[1].lo = CVT(pk_f32_{name})(word, 0);
            out[1].hi = CVT(pk_f32_{name})(word, 1);
            packed[0] = CVT(pk_{name}_f32)(x.z, x.w, CVT(pk_{name}_f32)(x.x, x.y, 0, 0), 1);
            {scaled if target == "gfx950" else ""}
        }}
    """
    codes = np.arange(256, dtype=np.uint8)
    values = codes.view(dtype).astype(np.float32)
    # Every value, every tie between neighbours, and both sides of each tie.
    finite = np.sort(values[np.isfinite(values)])
    ties = np.concatenate([(finite[1:] + finite[:-1]) / 2, finite[[0, -1]] * 1.0625, [np.inf]])
    ties = ties.astype(np.float32)
    floats = np.resize([*values, *ties, *np.nextafter(ties, 0), *np.nextafter(ties, 1e9)], 4096)
    floats = floats.astype(np.float32)
    out, packed = np.zeros((1024, 4, 4), np.float32), np.zeros((1024, 2, 4), dtype)
    sim.run(
        target, compile_c(target, source), [codes, out, floats, packed], block=1024
    ).expect_clean()

    for form in range(4 if target == "gfx950" else 2):
        np.testing.assert_array_equal(out[:64, form].ravel(), values)
    for form in range(2 if target == "gfx950" else 1):
        np.testing.assert_array_equal(
            packed[:, form].ravel().astype(np.float32), floats.astype(dtype).astype(np.float32)
        )


def test_scaled_conversions_of_fp4_and_of_halves(sim):
    source = """
        typedef float F2 __attribute__((ext_vector_type(2)));
        typedef _Float16 H2 __attribute__((ext_vector_type(2)));
        typedef short S2 __attribute__((ext_vector_type(2)));
        #define SCALED(name) __builtin_amdgcn_cvt_scalef32_##name
        KERNEL kernel(GLOBAL unsigned *words, GLOBAL F2 *floats, GLOBAL H2 *halves) {
            unsigned word = words[LANE];
            floats[LANE] = SCALED(pk_f32_fp4)(word, 8.0f, 2);
            halves[LANE] = SCALED(f16_bf8)(SCALED(pk_f16_fp4)(word, 1.0f, 1), word, 1.0f, 3, 1);
            word = SCALED(pk_fp4_f32)(word, floats[LANE].x, floats[LANE].y, 8.0f, 3);
            S2 pair = __builtin_bit_cast(S2, word);
            words[LANE] = (unsigned)SCALED(pk_bf8_f16)(pair, halves[LANE], 1.0f, 0);
        }
    """
    words = random_words("gfx950", 1)[0] & 0xBFFFFFFF
    old, floats, halves = (
        parts(words.copy(), "u1"),
        np.zeros((64, 2), "f4"),
        np.zeros((64, 2), "f2"),
    )
    sim.run("gfx950", compile_c("gfx950", source), [words, floats, halves]).expect_clean()

    fp4 = np.stack([old & 15, old >> 4], -1).view(ml_dtypes.float4_e2m1fn).astype(np.float32)
    np.testing.assert_array_equal(floats, 8 * fp4[:, 2])
    np.testing.assert_array_equal(halves.T, [fp4[:, 1, 0], old[:, 3].view(ml_dtypes.float8_e5m2)])
    first = fp4[:, 1, 0].astype(ml_dtypes.float8_e5m2).view(np.uint8)
    np.testing.assert_array_equal(parts(words, "u1").T, [first, old[:, 3], old[:, 2], old[:, 2]])


def test_bf16_conversion_rounds_to_nearest_even(sim):
    floats = random_words("gfx950", 2) & 0xBFFF8000 | LANE.astype(np.uint32) % 2
    got = compute(sim, "gfx950", "v_cvt_pk_bf16_f32 v70, v10, v11", floats)
    expected = floats.T.copy().view(np.float32).astype(ml_dtypes.bfloat16)
    np.testing.assert_array_equal(got, expected.view(np.uint32).ravel())


def test_missing_opcode_is_named_when_it_is_reached(sim):
    opcode = "v_cubeid_f32 v70, v10, v10, v10"
    words = random_words("gfx942", 1)
    run_lanes(sim, "gfx942", opcode, words)[0].expect("unsupported", "lacks v_cubeid_f32")
    skipped = compute(sim, "gfx942", f"v_mov_b32 v70, v10; s_branch past; {opcode}; past:", words)
    np.testing.assert_array_equal(skipped, words[0])


@pytest.mark.parametrize(
    ("target", "instruction", "size"),
    [
        ("gfx942", "v_mfma_i32_16x16x32_i8 {}, v[10:11], v[12:13], v[14:17]", 4),
        ("gfx942", "v_mfma_f32_16x16x16_f16 {}, v[10:11], v[12:13], v[14:17]", 4),
        ("gfx942", "v_mfma_f64_4x4x4_4b_f64 {}, v[10:11], v[12:13], v[14:15]", 2),
        ("gfx1201", "v_wmma_i32_16x16x16_iu8 {}, v[10:11], v[12:13], v[14:21]", 8),
        ("gfx1201", "v_wmma_f32_16x16x16_fp8_fp8 {}, v[10:11], v[12:13], v[14:21]", 8),
        ("gfx1201", "v_wmma_f16_16x16x16_f16 {}, v[10:13], v[10:13], v[14:17]", 4),
        ("gfx942", "v_pk_add_f32 {}, v[10:11], v[12:13] op_sel:[1,1] op_sel_hi:[0,0]", 2),
        ("gfx1100", "v_mad_u64_u32 {}, null, v11, v12, v[13:14]", 2),
    ],
)
def test_destination_may_overlap_sources(sim, target, instruction, size):
    # The mask keeps every float finite.
    words = random_words(target, 12) & 0xBBBBBBBB

    def run(first):
        moves = [f"v_mov_b32 v{70 + i}, v{first + i}" for i in range(size)]
        body = [instruction.format(f"v[{first}:{first + size - 1}]"), *moves]
        return compute(sim, target, ";".join(body), words, size)

    apart = run(40)
    for first in range(8, 22, 2 if target == "gfx942" else 1):
        np.testing.assert_array_equal(run(first), apart)
