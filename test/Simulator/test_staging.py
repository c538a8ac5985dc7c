"""What pipelined kernels use: wide loads into LDS, transposing reads, and waves with roles."""

import numpy as np
import pytest
from hipsim import TIMING_ON
from lanes import random_words
from toolchain import assemble

# v1 and v2 are 8 and 16 times the work-item, and s[12:15] describe 1000 bytes of the input.
START = """v_lshlrev_b32 v1, 3, v0; v_lshlrev_b32 v2, 4, v0; v_readfirstlane_b32 s22, v0
           s_mov_b32 s12, s8; s_and_b32 s13, s9, 0xffff; s_mov_b32 s14, 1000; s_mov_b32 s15, 0x27000
        """
FILL = "s_mov_b32 m0, 0; buffer_load_dwordx4 v2, s[12:15], 0 offen lds; s_waitcnt vmcnt(0);"
INPUT = random_words("gfx950", 4).ravel()


def run(sim, body, **launch):
    code = assemble("gfx950", (START + body).replace(";", "\n"), lds=2048)
    result = np.zeros(512, np.uint32)
    return sim.run("gfx950", code, [INPUT.copy(), result], timing=TIMING_ON, **launch), result


def test_wide_load_into_lds(sim):
    body = f"""{FILL} ds_read_b128 v[4:7], v2; s_waitcnt lgkmcnt(0)
               global_store_dwordx4 v2, v[4:7], s[10:11]"""
    outcome, result = run(sim, body)
    assert outcome.expect_clean().counters["lds"]["bank_conflict_cycles"] == 0
    np.testing.assert_array_equal(result[:256], np.where(np.arange(256) < 250, INPUT, 0))
    run(sim, body.replace("vmcnt(0)", "vmcnt(1)"))[0].expect("missing-wait", "buffer_load_dwordx4")


@pytest.mark.parametrize(("bits", "dtype"), [(16, "u2"), (8, "u1")])
def test_transposing_read(sim, bits, dtype):
    body = f"""{FILL} ds_read_b64_tr_b{bits} v[4:5], v1; s_waitcnt lgkmcnt(0)
               global_store_dwordx2 v1, v[4:5], s[10:11]"""
    outcome, result = run(sim, body)
    outcome.expect_clean()
    # Each 16 lanes hold a matrix of 16 columns, and lane i gets column i.
    matrices = INPUT[:128].view(dtype).reshape(4, -1, 16)
    np.testing.assert_array_equal(result[:128].view(dtype), matrices.transpose(0, 2, 1).ravel())
    run(sim, body.replace("lgkmcnt(0)", "lgkmcnt(1)"))[0].expect("missing-wait", "_tr_")


def test_byte_permutation(sim):
    body = """global_load_dwordx2 v[4:5], v1, s[8:9]; s_waitcnt vmcnt(0); s_mov_b32 s20, 0x07060302
              v_perm_b32 v6, v5, v4, s20; s_mov_b32 s20, 0x05040100; v_perm_b32 v7, v5, v4, s20
              global_store_dwordx2 v1, v[6:7], s[10:11]"""
    outcome, result = run(sim, body)
    outcome.expect_clean()
    halves = INPUT[:128].view("u2").reshape(64, 4)
    np.testing.assert_array_equal(result[:128].view("u2").reshape(64, 4), halves[:, [1, 3, 0, 2]])


def repeat(label, body):
    return f"s_mov_b32 s20, 3; {label}: {body}; s_sub_u32 s20, s20, 1; s_cbranch_scc0 {label};"


def test_loading_wave_and_computing_wave(sim):
    computing = "s_barrier; ds_read_b32 v4, v3; s_waitcnt lgkmcnt(0); s_barrier"
    body = f"""s_cmp_eq_u32 s22, 0; s_cbranch_scc1 loader; v_and_b32 v3, 511, v1
               {repeat("compute", computing)} global_store_dword v3, v4, s[10:11]; s_endpgm
               loader: {repeat("load", FILL + "s_barrier; s_barrier")}"""
    outcome, result = run(sim, body, block=128)
    loop = outcome.expect_clean().counters["main_loop"]["instructions"]
    assert (loop["lds"], loop["vector_memory"], loop["barrier"]) == (4, 4, 16)
    np.testing.assert_array_equal(result[:128:2], INPUT[:128:2])
    late = body.replace("s_waitcnt lgkmcnt(0); s_barrier", "s_barrier; s_waitcnt lgkmcnt(0)")
    run(sim, late, block=128)[0].expect("lds-race")


def test_waves_a_barrier_apart(sim):
    """Ping-pong: the second wave starts with an extra barrier, and the first ends with one."""
    turn = (
        "s_setprio 1; ds_write_b32 v3, v0; s_waitcnt lgkmcnt(0); s_setprio 0; s_barrier; s_barrier"
    )
    enter = "s_cmp_eq_u32 s22, 0; s_cbranch_scc1 go; s_barrier; go:"
    leave = "s_cmp_lg_u32 s22, 0; s_cbranch_scc1 done; s_barrier; done:"
    body = f"v_and_b32 v3, 511, v1; {enter} {repeat('again', turn)} {leave}"
    run(sim, body, block=128)[0].expect_clean()
    run(sim, body.replace(leave, ""), block=128)[0].expect("barrier-mismatch")
    run(sim, body.replace(leave, "").replace(enter, ""), block=128)[0].expect("lds-race")
