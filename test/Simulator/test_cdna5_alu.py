"""The vector and scalar instructions that gfx1250 adds, and its VGPRs from v256 on."""

import ml_dtypes
import numpy as np
import pytest
from lanes import compute, random_words, run_lanes
from toolchain import compile_c

TARGET = "gfx1250"
BF16 = ml_dtypes.bfloat16
LANE = np.arange(32)
NARROW = {
    "fp8": ml_dtypes.float8_e4m3fn, "bf8": ml_dtypes.float8_e5m2, "fp6": ml_dtypes.float6_e2m3fn,
    "bf6": ml_dtypes.float6_e3m2fn, "fp4": ml_dtypes.float4_e2m1fn,
}  # fmt: skip
WIDE = {"f32": np.float32, "f16": np.float16, "bf16": BF16}


def to_words(by_lane):
    items = np.ascontiguousarray(by_lane)[..., None].view(np.uint8)
    bits = np.unpackbits(items, -1, ml_dtypes.finfo(by_lane.dtype).bits, "little")
    return np.packbits(bits.reshape(32, -1), -1, "little").view(np.uint32).T


def span(first, count):
    return f"v[{first}:{first + count - 1}]"


def on_each_half(name):
    body = f"v_lshrrev_b32 v5, 16, v10; {name} v70, v10; {name} v4, v5; v_nop;"
    return body + "v_perm_b32 v70, v4, v70, 0x05040100"


def add_saturating(a, b):
    return np.clip(a.view(np.int32).astype(np.int64) + b.view(np.int32), -(2**31), 2**31 - 1)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("v_mad_u32 v70, v10, v11, v12", lambda a, b, c: a * b + c),
        (
            "v_add_max_i32 v70, v10, v11, v12",
            lambda a, b, c: np.maximum(add_saturating(a, b), c.view(np.int32)),
        ),
        ("v_prng_b32 v70, v10", lambda a, b, c: a << 1 ^ (a >> 31) * 197),
        (
            "v_dual_mov_b32 v4, v13 :: v_dual_bitop2_b32 v70, v10, v11 bitop3:0x14",
            lambda a, b, c: a ^ b,
        ),
        (
            """s_mov_b32 s20, 0xffff
            v_dual_cndmask_b32 v70, v10, v11, s20 :: v_dual_mov_b32 v4, v13""",
            lambda a, b, c: np.where(LANE < 16, b, a),
        ),
        ("v_permlane_bcast_b32 v70, v10, 11, 8", lambda a, b, c: a[LANE // 8 * 8 + 3]),
        ("v_permlane_up_b32 v70, v10, 3, 8", lambda a, b, c: a[LANE - 3 * (LANE % 8 >= 3)]),
        ("v_permlane_down_b32 v70, v10, 3, 16", lambda a, b, c: a[LANE + 3 * (LANE % 16 < 13)]),
        ("v_permlane_xor_b32 v70, v10, 21, 32", lambda a, b, c: a[LANE ^ 21]),
        ("v_permlane_idx_gen_b32 v70, v10, 8", lambda a, b, c: 4 * (LANE // 8 * 8 + a % 8)),
        # A literal of 64 bits is not extended, whatever its value.
        ("v_max_i64 v[70:71], 0xffffff9c, -1; v_mov_b32 v70, v71", lambda a, b, c: -1 + 0 * LANE),
        (
            "v_mov_b64 v[4:5], 0xfffffff0;"
            "v_cmp_lt_i64 vcc_lo, 0xffffffe0, v[4:5]; v_mov_b32 v70, vcc_lo",
            lambda a, b, c: -1 + 0 * LANE,
        ),
        ("v_mov_b32 v70, 1; s_add_pc_i64 4; v_mov_b32 v70, 2", lambda a, b, c: 1 + 0 * LANE),
    ],
)
def test_integers_and_lanes(sim, body, expected):
    words = random_words(TARGET, 4)
    got = compute(sim, TARGET, body, words)
    np.testing.assert_array_equal(got, expected(*words[:3]).astype(np.uint32))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("v_pk_add_bf16 v70, v10, v11", lambda a, b, c: a + b),
        ("v_pk_mul_bf16 v70, v10, v11 neg_hi:[1,0]", lambda a, b, c: a * b * [1, -1]),
        ("v_pk_fma_bf16 v70, v10, v11, v12", lambda a, b, c: a * b + c),
        ("v_pk_max_num_bf16 v70, v10, v11", lambda a, b, c: np.maximum(a, b)),
        (on_each_half("v_tanh_bf16"), lambda a, b, c: np.tanh(a)),
        (on_each_half("v_rcp_bf16"), lambda a, b, c: 1 / a),
        (
            "v_fma_mixlo_bf16 v70, v10, v11, 1.0 op_sel_hi:[1,1,0];"
            "v_fma_mixhi_bf16 v70, v10, v11, 1.0 op_sel:[1,1,0] op_sel_hi:[1,1,0]",
            lambda a, b, c: a * b + 1,
        ),
        # An inline constant is an f32, so its lower half is 0.
        ("v_pk_add_bf16 v70, v10, 1.0 op_sel:[0,1]", lambda a, b, c: a + 1),
        ("v_pk_add_bf16 v70, v10, 1.0 op_sel_hi:[1,0]", lambda a, b, c: a),
    ],
)
def test_bf16(sim, body, expected):
    values = np.random.default_rng(1).normal(0, 2, (3, 32, 2)).astype(BF16)
    got = compute(sim, TARGET, body, values.view(np.uint32)[..., 0])
    np.testing.assert_array_equal(got, to_words(expected(*values.astype(float)).astype(BF16))[0])


def test_bf16_fma_rounds_once(sim):
    # 1.0625^2 lies halfway between two values, and the addend is lost in an f32.
    values = np.array([1.0625, 1.0625, 2.0**-40], BF16).repeat(64).view(np.uint32)
    got = compute(sim, TARGET, "v_pk_fma_bf16 v70, v10, v11, v12", values)
    assert (got.view(BF16) == 1.1328125).all()


def test_compiled_bf16_and_tanh(sim):
    source = """KERNEL kernel(GLOBAL __bf16 *x, GLOBAL float *y) {
        y[LANE] = __builtin_amdgcn_tanhf(x[LANE]);
        x[LANE] = y[LANE] * 3;
    }"""
    x, y = np.random.default_rng(2).normal(0, 2, 32).astype(BF16), np.zeros(32, np.float32)
    expected = np.tanh(x.astype(float)).astype(np.float32)
    sim.run(TARGET, compile_c(TARGET, source), [x, y]).expect_clean()
    np.testing.assert_array_equal(y, expected)
    np.testing.assert_array_equal(x, (expected * 3).astype(BF16))


def test_packed_f32_replicates_a_scalar(sim):
    values = np.random.default_rng(3).normal(size=(2, 32)).astype(np.float32)
    # v_pk_mul_f32 v[70:71], v[10:11], s[20:21], which LLVM's assembler refuses. s21 is not written.
    body = "s_mov_b32 s20, 3.0; .long 0xcc284046, 0x1800290a"
    np.testing.assert_array_equal(
        compute(sim, TARGET, body, values, 2).view(np.float32), values * 3
    )


@pytest.mark.parametrize("wide", WIDE)
@pytest.mark.parametrize("narrow", NARROW)
def test_block_conversions(sim, narrow, wide):
    rng, count = np.random.default_rng(4), 16 if "6" in narrow else 8
    exponents = rng.integers(124, 131, (32, 4), np.uint8)
    scales = 2.0 ** (exponents - 127.0)
    values = (rng.normal(0, 2, (32, count)) * scales[:, :1]).astype(WIDE[wide])
    elements = (values.astype(float) / scales[:, :1]).astype(NARROW[narrow])
    many, few = to_words(values), to_words(elements)

    body = (
        f"v_cvt_scalef32_pk{count}_{narrow}_{wide} {span(70, len(few))}, {span(12, len(many))}, v10"
    )
    inputs = [*[scales[:, 0].astype(np.float32).view(np.uint32)] * 2, *many]
    np.testing.assert_array_equal(np.atleast_2d(compute(sim, TARGET, body, inputs, len(few))), few)

    # The first lane of the scales, and the byte for each half of the wave.
    choices = {0: (0, 0, 1), 3: (16, 2, 3), 6: (0, 1, 3)}
    if "8" in narrow:
        choices = {0: (0, 0, 0), 3: (16, 2, 2), 4: (0, 1, 1)}
    for selection, (first, *places) in choices.items():
        body = f"v_cvt_scale_pk{count}_{wide}_{narrow} {span(70, len(many))}, {span(12, len(few))}"
        inputs = [*[exponents.view(np.uint32)[:, 0]] * 2, *few]
        got = compute(sim, TARGET, f"{body}, v10 scale_sel:{selection}", inputs, len(many))
        chosen = scales[first + LANE % 16, np.repeat(places, 16), None]
        expected = (elements.astype(float) * chosen).astype(WIDE[wide])
        np.testing.assert_array_equal(got, to_words(expected))


@pytest.mark.parametrize("name", ["fp8", "bf8"])
def test_f16_and_float8(sim, name):
    values = np.random.default_rng(5).normal(0, 9, (32, 2)).astype(np.float16)
    body = f"v_mov_b32 v4, 0; v_cvt_pk_{name}_f16 v4, v10; v_cvt_pk_f16_{name} v70, v4"
    got = compute(sim, TARGET, body, to_words(values))
    np.testing.assert_array_equal(got, to_words(values.astype(NARROW[name]).astype(np.float16))[0])


def test_clamp_chooses_e5m3(sim):
    values = np.resize(np.float32([114688, 2**-17, 1.0625, 1.1875]), 32)
    body = "v_mov_b32 v70, 0; v_cvt_pk_fp8_f32 v70, v10, 0 clamp; v_cvt_f32_fp8 v71, v70 clamp"
    codes, back = compute(sim, TARGET, body, values, 2)
    assert codes[:4].tolist() == [0xFE, 0x01, 0x78, 0x7A]
    assert back[:4].view(np.float32).tolist() == [114688, 2**-17, 1, 1.25]


def set_msbs(dst=0, src0=0, src1=0, src2=0):
    return f"s_set_vgpr_msb {dst << 6 | src2 << 4 | src1 << 2 | src0};"


# v266, v522 and v778 get v11, v12 and v13.
SPREAD = "".join(f"{set_msbs(n)} v_mov_b32 v10, v{10 + n};" for n in (1, 2, 3))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (set_msbs(0, 1, 2, 3) + "v_mad_u32 v70, v10, v10, v10", lambda a, b, c, d: b * c + d),
        (set_msbs(0, 3, 1) + "v_sub_co_u32 v70, s20, v10, v10", lambda a, b, c, d: d - b),
        (
            set_msbs(0, 2, 1) + "v_dual_mov_b32 v5, v11 :: v_dual_sub_nc_u32 v70, v10, v10",
            lambda a, b, c, d: c - b,
        ),
        (
            f"{set_msbs(0, 0, 3)} ds_store_b32 v1, v10; {set_msbs(2)} ds_load_b32 v70, v1;"
            f"s_wait_dscnt 0; {set_msbs(0, 2)} v_mov_b32 v70, v70",
            lambda a, b, c, d: d,
        ),
        # MODE has the destination's bits first.
        (
            "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 12, 8), 8; v_mov_b32 v70, v10",
            lambda a, b, c, d: c,
        ),
        (
            f"{set_msbs(1, 2)} s_getreg_b32 s20, hwreg(HW_REG_MODE, 12, 8); {set_msbs()}"
            "v_mov_b32 v70, s20",
            lambda a, b, c, d: 9 + 0 * a,
        ),
        # What counts is the path, and not the order of the code.
        (
            f"{set_msbs(0, 1)} s_branch on; {set_msbs(0, 2)} s_endpgm; on: v_mov_b32 v70, v10",
            lambda a, b, c, d: b,
        ),
    ],
)
def test_vgpr_msbs(sim, body, expected):
    words = random_words(TARGET, 4)
    got = compute(sim, TARGET, f"{SPREAD} {body}; {set_msbs()}", words, vgprs=1024, lds=128)
    np.testing.assert_array_equal(got, expected(*words))


@pytest.mark.parametrize(
    ("body", "fault", "pattern"),
    [
        (set_msbs(2) + "v_mov_b32 v0, 0", "register-count", "`v_mov_b32_e32 v512, 0`.* 512 such"),
        (set_msbs(0, 1) + "v_mov_b32 v70, v10", "uninitialized", "v70, v266"),
        (
            f"{set_msbs(1)} global_load_b32 v4, v1, s[8:9]; {set_msbs(0, 1)} v_mov_b32 v70, v4",
            "missing-wait",
            "reads v260",
        ),
        (
            f"s_cmp_eq_u32 s8, 0; s_cbranch_scc1 on; {set_msbs(1)} on: v_mov_b32 v70, 0",
            "unsupported",
            "MSBs",
        ),
    ],
)
def test_checks_see_the_real_registers(sim, body, fault, pattern):
    outcome, _ = run_lanes(sim, TARGET, f"{body}; {set_msbs()}", random_words(TARGET, 1), vgprs=512)
    outcome.expect(fault, pattern)
