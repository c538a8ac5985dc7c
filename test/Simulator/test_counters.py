"""Counters agree with figures worked out by hand."""

import numpy as np
import pytest
from hipsim import aligned, wave_size
from toolchain import assemble


def count(sim, target, body, **launch):
    code = assemble(target, body.replace(";", "\n"), lds=65536)
    buffers = [aligned(np.zeros(1 << 16, np.uint8)) for _ in range(2)]
    return sim.run(target, code, buffers, **launch).expect_clean().counters


def test_instructions_by_class(sim):
    body = """s_mov_b32 s20, 5
              again: v_mfma_f32_32x32x2_f32 v[16:31], v0, v0, 0; s_sub_u32 s20, s20, 1
              s_cbranch_scc0 again; v_lshlrev_b32 v1, 2, v0; ds_read_b32 v2, v1; s_barrier
              global_load_dword v3, v1, s[8:9]"""
    counters = count(sim, "gfx942", body, grid=(3, 2), block=128)
    each_wave = {"scalar": 7, "vector": 1, "matrix": 6, "lds": 1, "vector_memory": 1}
    each_wave |= {"scalar_memory": 1, "branch": 6, "wait": 1, "barrier": 1, "other": 1, "total": 26}
    assert counters["instructions"] == {kind: 12 * n for kind, n in each_wave.items()}
    assert counters["matrix_cycles"] == 12 * 6 * 64
    assert (counters["grid"], counters["workgroups_run"], counters["waves_run"]) == (
        [3, 2, 1],
        6,
        12,
    )


def test_main_loop_is_the_hottest_inner_one(sim):
    body = """s_mov_b32 s21, 1; v_lshlrev_b32 v1, 3, v0; ds_read_b32 v2, v1
              outer: s_mov_b32 s20, 4; v_mov_b32 v4, 0
              inner: v_mfma_f32_32x32x2_f32 v[16:31], v0, v0, 0; v_mov_b32 v5, 0; ds_read_b32 v2, v1
              s_sub_u32 s20, s20, 1; s_cbranch_scc0 inner; s_sub_u32 s21, s21, 1
              s_cbranch_scc0 outer; s_mov_b32 s20, 20
              cold: s_sub_u32 s20, s20, 1; s_cbranch_scc0 cold"""
    loop = count(sim, "gfx942", body)["main_loop"]
    assert (loop["iterations"], loop["instructions"]["total"]) == (10, 50)
    assert (loop["matrix_cycles"], loop["lds_bank_conflict_cycles"]) == (640, 20)
    assert loop["vector_per_1000_matrix_cycles"] == 1000 / 64
    jumps_back = "s_branch far; back: s_endpgm; far: s_branch back"
    assert "main_loop" not in count(sim, "gfx942", jumps_back)


READ_128 = "ds_read_b128 v[4:7], v1"


@pytest.mark.parametrize(
    ("target", "stride", "access", "cycles", "conflicts"),
    [
        ("gfx942", 4, "ds_read_b32 v4, v1", 2, 0),
        ("gfx942", 0, "ds_read_b32 v4, v1", 2, 0),
        ("gfx942", 2, "ds_read_u16 v4, v1", 2, 0),
        ("gfx942", 8, "ds_read_b32 v4, v1", 4, 2),
        ("gfx942", 128, "ds_write_b32 v1, v0", 64, 62),
        ("gfx942", 132, "ds_write_b32 v1, v0", 2, 0),
        ("gfx942", 8, "ds_read2_b64 v[4:7], v1 offset1:64", 8, 0),
        ("gfx942", 16, READ_128, 8, 0),
        ("gfx942", 64, READ_128, 32, 24),
        ("gfx950", 4, "ds_read_b32 v4, v1", 1, 0),
        ("gfx950", 128, "ds_read_b32 v4, v1", 32, 31),
        ("gfx950", 16, READ_128, 4, 0),
        ("gfx1100", 16, READ_128, 4, 0),
    ],
)
def test_lds_cycles_of_a_stride(sim, target, stride, access, cycles, conflicts):
    lds = count(sim, target, f"v_mul_u32_u24 v1, {stride}, v0; {access}")["lds"]
    assert (lds["cycles"], lds["bank_conflict_cycles"]) == (cycles, conflicts)


@pytest.mark.parametrize(
    ("target", "access", "conflicts"),
    [
        ("gfx942", READ_128, 0),
        ("gfx1100", READ_128, 0),
        ("gfx1201", READ_128, 4),
        ("gfx942", "ds_write_b128 v1, v[4:7]", 8),
    ],
)
def test_lds_conflicts_follow_the_chips_lane_groups(sim, target, access, conflicts):
    """Lanes 0-3 and 4-7 share banks, which matters only where they are in one group."""
    body = """v_and_b32 v1, 3, v0; v_bfe_u32 v2, v0, 4, 1; v_lshl_or_b32 v1, v2, 2, v1
              v_lshrrev_b32 v2, 2, v0; v_lshl_or_b32 v1, v2, 3, v1; v_lshlrev_b32 v1, 4, v1"""
    lds = count(sim, target, f"{body}; {access}")["lds"]
    assert (lds["bank_conflict_cycles"], lds["bytes"]) == (conflicts, 16 * wave_size(target))


@pytest.mark.parametrize(
    ("target", "stride", "offset", "lines"),
    [("gfx942", 4, 0, 2), ("gfx942", 4, 2, 3), ("gfx90a", 4, 0, 4), ("gfx942", 256, 126, 128)],
)
def test_bytes_requested_against_cache_lines(sim, target, stride, offset, lines):
    body = f"""v_mul_u32_u24 v1, {stride}, v0; global_load_dword v2, v1, s[8:9] offset:{offset}
               v_and_b32 v1, 1, v0; v_lshlrev_b32 v1, 10, v1; global_store_short v1, v0, s[10:11]"""
    traffic = count(sim, target, body)["global"]
    assert traffic["loads"] == {"bytes_requested": 256, "cache_lines": lines}
    assert traffic["stores"] == {"bytes_requested": 128, "cache_lines": 2}
