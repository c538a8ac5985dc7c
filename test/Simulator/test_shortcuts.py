"""What the simulator does to save time changes no result, finding or count."""

import numpy as np
import pytest
from hipsim import wave_size
from lanes import compute, random_words, run_lanes
from toolchain import assemble

# Zeros, denormals, extremes and NaNs of f16, which are also the upper halves of wider ones.
SPECIAL_HALVES = [0, 0x8000, 1, 0x83FF, 0x3C00, 0xBC01, 0x7BFF, 0x7C00, 0xFC00, 0x7E01, 0x7D03]
SPECIAL_HALVES += [0x3F80, 0x7F7F, 0x7F80, 0xFF80, 0x7FC4, 0xFF85, 0x7FF0, 0x7FF8, 0xFFF1]
INPUTS = 6


def special_words(target, seed):
    shape = (INPUTS, 2 * wave_size(target))
    return np.random.default_rng(seed).choice(np.uint16(SPECIAL_HALVES), shape).view(np.uint32)


def with_lanes(target, mask):
    return f"s_mov_b32 exec_lo, {mask}" + f"; s_mov_b32 exec_hi, {mask}" * (wave_size(target) > 32)


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("gfx1030", "v_dot2c_f32_f16 v12, v10, v11"),
        ("gfx1030", "v_dot2_f32_f16 v10, v10, v10, v10 neg_hi:[1,0,0]"),
        ("gfx1030", "v_dot4c_i32_i8 v12, v10, v11"),
        ("gfx1030", "v_fmac_f32 v12, v10, v11"),
        ("gfx1030", "v_fma_f32 v10, -v10, 0.5, |v12|"),
        ("gfx1030", "v_cvt_f32_f16 v10, v10"),
        ("gfx1030", "v_add_nc_u32 v10, v10, v11"),
        ("gfx1030", "v_add_co_u32 v10, null, v10, v11"),
        ("gfx1030", "v_add_f64 v[11:12], v[10:11], v[12:13]"),
        ("gfx1030", "v_cvt_f64_f32 v[10:11], v11"),
        ("gfx1100", "v_dual_fmac_f32 v14, v10, v11 :: v_dual_mul_f32 v15, v11, v12"),
        ("gfx1100", "v_dual_add_f32 v10, v12, v13 :: v_dual_mul_f32 v11, v13, v10"),
        ("gfx942", "v_dot2c_f32_f16 v12, v10, v11"),
        ("gfx942", "v_add_u32 v10, v10, v11"),
        ("gfx942", "v_mad_u64_u32 v[10:11], vcc, v10, v11, v[12:13]"),
        ("gfx942", "v_pk_fma_f32 v[10:11], v[10:11], v[12:13], v[14:15]"),
        ("gfx942", "v_pk_mul_f32 v[10:11], v[10:11], v[12:13] op_sel:[1,0] op_sel_hi:[0,1]"),
    ],
)
@pytest.mark.parametrize("mode", [0xF0, 0x00, 0xFF], ids=["default", "flushing", "toward zero"])
def test_a_whole_wave_computes_what_its_parts_do(sim, target, instruction, mode):
    """Only with all lanes active may a result go straight to its register."""
    start = f"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 8), {mode}"
    end = "; ".join(f"v_mov_b32 v{70 + i}, v{10 + i}" for i in range(INPUTS))
    parts = [f"{with_lanes(target, mask)}; {instruction}" for mask in (0x5A5A5A5A, 0xA5A5A5A5)]
    bodies = instruction, "; ".join([*parts, with_lanes(target, -1)])
    for words in (random_words(target, INPUTS), *(special_words(target, s) for s in range(8))):
        whole, split = (compute(sim, target, f"{start}; {b}; {end}", words, INPUTS) for b in bodies)
        np.testing.assert_array_equal(whole, split)
        assert (whole != words).any()


def test_both_halves_of_a_packed_instruction_read_before_either_writes(sim):
    values = np.random.default_rng(0).standard_normal((4, 64), np.float32)
    body = """v_mov_b64 v[70:71], v[10:11]
              v_pk_mul_f32 v[70:71], v[70:71], v[12:13] op_sel:[1,0] op_sel_hi:[0,1]"""
    got = compute(sim, "gfx942", body, values, 2).view(np.float32)
    np.testing.assert_array_equal(got, values[[1, 0]] * values[2:])


@pytest.mark.parametrize("target", ["gfx942", "gfx1030"])
@pytest.mark.parametrize("name", ["add", "mul"])
def test_the_first_of_two_nans_wins_in_every_lane(sim, target, name):
    nans = np.uint32([1, 0x7FF80001, 2, 0xFFF80002]).repeat(wave_size(target)).reshape(4, -1)
    body = f"v_{name}_f64 v[70:71], v[10:11], v[12:13]; v_{name}_f32 v72, v11, v13"
    np.testing.assert_array_equal(compute(sim, target, body, nans, 3), nans[[0, 1, 1]])


def test_the_first_of_three_nans_wins_in_an_f16_fma(sim):
    nans = np.uint32([0x7E01, 0xFE02, 0x7E03]).repeat(32).reshape(3, -1)
    got = compute(sim, "gfx1030", "v_mov_b32 v70, v12; v_fmac_f16 v70, v10, v11", nans)
    np.testing.assert_array_equal(got, nans[0])


# Each is harmless, and makes its neighbours part of a burst of arithmetic.
FILLER = "v_mov_b32 v10, v11; s_nop 0"


@pytest.mark.parametrize("target", ["gfx942", "gfx1030"])
@pytest.mark.parametrize(
    ("setup", "culprit", "fault", "pattern"),
    [
        ("global_load_dword v12, v2, s[8:9]", "v_not_b32 v70, v12", "missing-wait", "reads v12"),
        ("global_load_dword v12, v2, s[8:9]", "v_not_b32 v12, 0", "missing-wait", "overwrites v12"),
        ("s_load_dword s8, s[8:9], 0", "v_not_b32 v70, s8", "missing-wait", "reads s8"),
        ("", "v_not_b32 v70, v20", "uninitialized", "first read by"),
        ("", "v_not_b32 v70, s30", "uninitialized", "first read by"),
        (
            "s_mov_b32 exec_lo, 0x7fffffff; v_mov_b32 v20, 0; s_mov_b32 exec_lo, -1",
            "v_not_b32 v70, v20",
            "uninitialized",
            "lane 31",
        ),
    ],
)
def test_a_fault_amid_clean_arithmetic(sim, target, setup, culprit, fault, pattern):
    body = f"v_mov_b32 v70, 0; {setup}; s_barrier; {FILLER}; {culprit}; {FILLER}"
    outcome, _ = run_lanes(sim, target, body, random_words(target, 3))
    outcome.expect(fault, pattern)
    assert "v_not_b32" in outcome.findings[0]


def test_the_instruction_limit_holds_amid_arithmetic(sim):
    code = assemble("gfx1030", "s_mov_b32 s20, 0\n" * 100)
    for limit in (50, 51):
        outcome = sim.run("gfx1030", code, [np.zeros(1)] * 2, instruction_limit=limit)
        outcome.expect("endless-kernel", "s_mov_b32")
        assert outcome.counters["instructions"]["total"] == limit


@pytest.mark.parametrize("spoil", ["ds_write_b32", "ds_add_u32"])
@pytest.mark.parametrize("value", ["v10", "v20"])
def test_lds_that_was_defined_can_be_spoiled(sim, spoil, value):
    read = "ds_read_b32 v70, v1; s_waitcnt lgkmcnt(0)"
    body = f"ds_write_b32 v1, v10; {read}; {spoil} v1, {value}; {read}"
    outcome, _ = run_lanes(sim, "gfx942", body, random_words("gfx942", 1), lds=256)
    assert outcome.faults == ({"uninitialized"} if value == "v20" else set())


@pytest.mark.parametrize("target", ["gfx942", "gfx1030"])
def test_wide_lds_reads_at_random_addresses(sim, target):
    words = random_words(target, 5)
    words[4] %= wave_size(target)
    body = """v_lshlrev_b32 v4, 4, v0; ds_write_b128 v4, v[10:13]
              v_lshlrev_b32 v4, 4, v14; ds_read_b128 v[70:73], v4"""
    got = compute(sim, target, body, words, 4, lds=1024)
    np.testing.assert_array_equal(got, words[:4, words[4]])


def test_bank_cycles_of_more_patterns_than_are_remembered(sim):
    """Each stride is read by all lanes, by all again, and then by the lower 16."""
    strides = 300
    body = f"""s_mov_b32 s20, {strides - 1}
               again: v_mul_u32_u24 v1, s20, v0; v_lshlrev_b32 v1, 2, v1
               ds_read_b32 v2, v1; ds_read_b32 v2, v1 offset:4
               s_mov_b32 exec_lo, 0xffff; ds_read_b32 v2, v1; s_mov_b32 exec_lo, -1
               s_sub_u32 s20, s20, 1; s_cbranch_scc0 again"""
    code = assemble("gfx1030", body.replace(";", "\n"), lds=65536)
    counters = sim.run("gfx1030", code, [np.zeros(1)] * 2).expect_clean().counters
    assert counters["lds"]["cycles"] == sum(
        np.bincount(np.unique(stride * np.arange(lanes)) % 32).max()
        for stride in range(strides)
        for lanes in (32, 32, 16)
    )
