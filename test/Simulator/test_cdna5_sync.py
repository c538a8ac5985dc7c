"""gfx1250's named barriers, clusters and hazards, and how its WMMAs are timed."""

import ctypes
import struct

import numpy as np
import pytest
from hipsim import TIMING_ON
from toolchain import assemble, compile_c

TARGET = "gfx1250"
INVALID_VALUE = 1


def run(sim, body, **options):
    """Runs assembly whose VGPRs from v2 on are zeros, and returns the outcome and one array."""
    text = "v_lshlrev_b32 v1, 2, v0;" + "".join(f"v_mov_b32 v{n}, 0;" for n in range(2, 64)) + body
    directives = ".amdhsa_named_barrier_count 1"  # In blocks of four.
    code = assemble(TARGET, text.replace(";", "\n"), pointers=1, lds=512, directives=directives)
    result = np.zeros(128, np.uint32)
    return sim.run(TARGET, code, [result], **options), result


def exchange(barrier="s_mov_b32 m0, s21; s_barrier_signal m0; s_barrier_wait 1;", partner=128):
    """Waves 0 and 1 share named barrier 1, and waves 2 and 3 barrier 2. They swap their ids."""
    return f"""s_bfe_u32 s20, ttmp8, 0x1001a; s_add_co_u32 s21, s20, 0x20001
        s_mov_b32 m0, s21; s_barrier_init m0; s_barrier_join m0
        s_barrier_signal -1; s_barrier_wait -1
        ds_store_b32 v1, v0; s_wait_dscnt 0; {barrier}
        v_xor_b32 v2, {partner}, v1; ds_load_b32 v3, v2; s_wait_dscnt 0
        global_store_b32 v1, v3, s[8:9];"""


def test_named_barrier_orders_its_members(sim):
    outcome, result = run(sim, exchange(), block=128, timing=TIMING_ON)
    outcome.expect_clean()
    np.testing.assert_array_equal(result, np.arange(128) ^ 32)


@pytest.mark.parametrize(
    ("body", "fault", "pattern"),
    [
        (exchange(partner=256), "lds-race", "no barrier that orders"),
        (exchange("s_barrier_signal m0;"), "lds-race", "no barrier that orders"),
        (exchange().replace("v0; s_wait_dscnt 0", "v0"), "lds-race", "no barrier that orders"),
        (exchange().replace("0x20001", "0x30001"), "barrier-mismatch", "has 2 of 3 signals"),
        (exchange().replace("s_barrier_join m0", ""), "barrier-mismatch", "without having joined"),
        (exchange().replace("0x20001", "0x20004"), "barrier-mismatch", "barrier 5, .* allocates 4"),
    ],
)
def test_faulty_named_barriers(sim, body, fault, pattern):
    run(sim, body, block=128)[0].expect(fault, pattern)


def test_member_that_leaves_is_not_waited_for(sim):
    barrier = """s_bitcmp1_b32 ttmp8, 25; s_cbranch_scc0 on; s_barrier_leave; s_endpgm
        on: s_barrier_signal m0; s_barrier_wait 1;"""
    outcome, result = run(sim, exchange(barrier, 0), block=128, timing=TIMING_ON)
    outcome.expect_clean()
    np.testing.assert_array_equal(result, np.arange(128) * (np.arange(128) & 32 == 0))


def test_one_wave_is_the_first_to_signal(sim):
    body = """s_barrier_signal_isfirst -1; s_wait_kmcnt 0; s_cselect_b32 s20, 1, 0
        s_barrier_wait -1; v_mov_b32 v2, s20; global_store_b32 v1, v2, s[8:9]"""
    outcome, result = run(sim, body, block=128)
    outcome.expect_clean()
    assert result.sum() == 32


def get_cycles(sim, body, **options):
    return run(sim, body, timing=TIMING_ON, **options)[0].expect_clean().timing["cycles"]


def test_time_at_a_named_barrier(sim):
    """Wave 1 sleeps before the barrier and another wave after it. Only its partner's sleep adds."""

    def sleep_in(wave, label):
        return f"""s_bfe_u32 s22, ttmp8, 0x50019; s_cmp_eq_u32 s22, {wave}
            s_cbranch_scc0 {label}; s_sleep 20; {label}:"""

    def time(late):
        barrier = f"{sleep_in(1, 'x')} s_barrier_signal m0; s_barrier_wait 1; {sleep_in(late, 'y')}"
        return get_cycles(sim, exchange(barrier), block=128)

    assert time(0) - time(2) == pytest.approx(20 * 64, abs=40)


IDS = """KERNEL kernel(GLOBAL unsigned (*out)[6][4][3]) {
    GLOBAL unsigned *at = out[__builtin_amdgcn_workgroup_id_z()]
        [__builtin_amdgcn_workgroup_id_y()][GROUP];
    __builtin_amdgcn_s_cluster_barrier();
    at[0] = 1 + __builtin_amdgcn_cluster_id_y();
    if (CLUSTERS) {
        at[1] = __builtin_amdgcn_cluster_workgroup_flat_id();
        at[2] = __builtin_amdgcn_cluster_workgroup_max_flat_id();
    }
}"""


def launch_clusters(sim, target, code, cluster):
    result = np.zeros((2, 6, 4, 3), np.uint32)
    sim.configure(target)
    module, function = sim.load(code, "kernel")
    pointer = sim.map(result)
    attribute = ctypes.create_string_buffer(struct.pack("<Q3I52x", 4, *cluster or (0, 0, 0)))
    config = struct.pack("<6I16xQI", 4, 6, 2, 1, 1, 1, ctypes.addressof(attribute), bool(cluster))
    params = (ctypes.c_void_p * 1)(ctypes.addressof(pointer))
    status = sim.hip.hipDrvLaunchKernelEx(config, function, params, None)
    findings = sim.take_findings()
    sim.call("hipFree", pointer)
    sim.call("hipModuleUnload", module)
    return status, findings, result


@pytest.mark.parametrize("cluster", [None, (2, 3, 2), (4, 1, 1)])
def test_ids_in_clusters(sim, cluster):
    code = compile_c(TARGET, IDS, f"-DCLUSTERS={int(bool(cluster))}")
    status, findings, result = launch_clusters(sim, TARGET, code, cluster)
    assert (status, findings) == (0, [])
    (z, y, x), (nx, ny, nz) = np.indices((2, 6, 4)), cluster or (1, 1, 1)
    expected = 1 + y // ny, x % nx + nx * (y % ny + ny * (z % nz)), 0 * x + nx * ny * nz - 1
    np.testing.assert_array_equal(result, np.stack(expected, -1))


@pytest.mark.parametrize(
    ("target", "cluster"),
    [(TARGET, (3, 1, 1)), (TARGET, (4, 6, 1)), (TARGET, (2, 0, 1)), ("gfx1201", (2, 1, 1))],
)
def test_impossible_cluster(sim, target, cluster):
    status, findings, _ = launch_clusters(sim, target, assemble(target, "", pointers=1), cluster)
    assert status == INVALID_VALUE
    assert "must divide the grid and have at most" in findings[0]


BF16 = "v_wmma_f32_16x16x32_bf16 v[8:15], v[16:23], v[24:31], v[8:15]"
IU8 = "v_wmma_i32_16x16x64_iu8 v[8:15], v[16:23], v[24:31], v[8:15]"
FP8 = "v_wmma_f32_16x16x64_fp8_fp8 v[8:15], v[16:23], v[24:31], v[8:15]"
CHAINED = "v_wmma_f32_16x16x32_bf16 v[32:39], v[8:15], v[24:31], 0"


@pytest.mark.parametrize(
    ("first", "count", "second"),
    [
        (BF16, 4, "v_not_b32 v2, v15"),
        (BF16, 4, "v_mov_b32 v8, 0"),
        (BF16, 4, "v_mov_b32 v31, 0"),
        (BF16, 5, CHAINED),
        (IU8, 8, "v_not_b32 v2, v15"),
        (IU8, 9, CHAINED),
        (FP8, 1, "v_not_b32 v2, v15"),
        (FP8, 2, CHAINED),
        ("v_tanh_f32 v2, v3", 1, "v_not_b32 v4, v2"),
        ("v_exp_f32 v2, v3", 1, "v_mov_b32 v3, 0"),
        ("v_cmpx_eq_u32 v2, v3", 1, "v_permlane16_swap_b32 v4, v5"),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 0", 1, "s_set_vgpr_msb 0"),
    ],
)
def test_hazards(sim, first, count, second):
    run(sim, f"{first}; {'v_nop;' * count} {second}")[0].expect_clean()
    outcome, _ = run(sim, f"{first}; {'v_nop;' * (count - 1)} {second}")
    outcome.expect("wait-states", f"after {count - 1} of the {count} ")


def test_only_vector_instructions_cover_a_wmma(sim):
    run(sim, f"{BF16}; s_nop 15; v_not_b32 v2, v15")[0].expect("wait-states")
    run(sim, f"{BF16}; {BF16}; ds_store_b32 v1, v8; s_wait_dscnt 0")[0].expect_clean()


@pytest.mark.parametrize(("third", "is_clean"), [(6, True), (4, True), (8, False)])
def test_banks_of_vopd3(sim, third, is_clean):
    # v_dual_fma_f32 v20, v2, v3, v4 :: v_dual_fma_f32 v22, v5, v6, and the third.
    words = 0xCF4D3102, 4 << 24 | 3 << 16 | 0x105, 22 << 24 | third << 16 | 6 << 8 | 20
    outcome, _ = run(sim, ".long {}, {}, {}".format(*words))
    assert outcome.faults == (set() if is_clean else {"dual-issue"})


def test_wmma_stalls_its_wave_unless_that_is_turned_off(sim):
    def time_step(start):
        step = f"{BF16};" + "s_mov_b32 s20, 0;" * 5
        return (get_cycles(sim, start + step * 20) - get_cycles(sim, start + step * 10)) / 10

    assert time_step("") == 8 + 5
    assert time_step("s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 2, 1), 1;") == 8
