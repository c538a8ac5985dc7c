"""The timing model gives the cycles that follow, by hand, from docs/timing-model.md."""

import itertools
import json
from ctypes import byref, c_float, c_size_t, c_void_p

import numpy as np
import pytest
from foreign_cases import launch
from hipsim import TIMING_ON, TIMING_ONLY, TRITON_TARGETS, aligned, wave_size
from toolchain import assemble

# v1 and v2 are 4 and 16 times the lane, and v3 is a cache line for each.
LANES = "v_and_b32 v1, 63, v0; v_lshlrev_b32 v3, 7, v1; v_lshlrev_b32 v2, 4, v1;"
LANES += "v_lshlrev_b32 v1, 2, v1;"
ADD = "v_add_u32 v8, v9, v9;"
MFMA = "v_mfma_f32_16x16x16_f16 v[16:19], v[4:5], v[6:7], v[16:19];"
WIDE_MFMA = "v_mfma_f32_32x32x16_f16 v[16:31], v[4:7], v[12:15], v[16:31];"
PACKED = "v_pk_add_f32 v[8:9], v[10:11], v[10:11];"
WMMA = "v_wmma_f32_16x16x16_f16 v[16:23], v[24:31], v[32:39], v[16:23];"
READ, WAIT = "ds_read_b128 v[4:7], v2;", "s_waitcnt 0;"


def build(target, body, **kernel):
    return assemble(target, (LANES + body).replace(";", "\n"), **{"lds": 16384} | kernel)


def model(sim, body, target="gfx942", size=1 << 16, kernel=None, **options):
    """The two buffers take no memory, whatever their size."""
    buffers = [c_void_p(), c_void_p()]
    for buffer in buffers:
        sim.call("hipMalloc", byref(buffer), c_size_t(size))
    code = build(target, body, **kernel or {})
    outcome = sim.run(target, code, buffers, timing=TIMING_ONLY, **options)
    for buffer in buffers:
        sim.call("hipFree", buffer)
    return outcome.expect_clean().timing


def loop(count, body, label="again"):
    step = "s_sub_u32 s20, s20, 1; s_cmp_lg_u32 s20, 0"
    return f"s_mov_b32 s20, {count}; {label}: {body} {step}; s_cbranch_scc1 {label};"


def test_short_kernel(sim):
    # Dispatch, the arguments from L2 (213, to the next of 4), the wait, 4 shifts and the end.
    timing = model(sim, "")
    assert timing["cycles"] == 100 + 216 + 4 + 16 + 4


@pytest.mark.parametrize(
    ("target", "waves", "body", "cycles"),
    [
        # Issue
        ("gfx942", 1, ADD, 4),
        ("gfx942", 4, ADD, 4),
        ("gfx942", 8, ADD, 8),
        ("gfx942", 1, ADD + "s_mov_b32 s20, 0;", 8),
        ("gfx942", 8, ADD + "s_mov_b32 s20, 0;", 8),
        ("gfx942", 1, "v_exp_f32 v8, v9;", 16),
        ("gfx942", 1, "s_nop 2;", 12),
        ("gfx942", 4, "s_barrier;", 16),
        ("gfx1100", 1, "v_add_f32 v8, v9, v9;", 1),
        ("gfx1100", 1, "v_add_f32 v8, v8, v9;", 5),
        ("gfx1100", 32, "v_add_f32 v8, v8, v9; s_barrier;", 8 + 16),
        # The matrix unit
        ("gfx942", 1, MFMA, 16),
        ("gfx942", 8, MFMA, 32),
        ("gfx90a", 1, MFMA.replace("_f16", "f16"), 32),
        ("gfx942", 1, MFMA + 3 * ADD, 16),
        ("gfx942", 1, MFMA + 4 * ADD, 20),
        ("gfx942", 1, MFMA + "v_mov_b32 v8, v16;", 16 + 12 + 4),
        ("gfx942", 1, "v_mfma_f32_16x16x4_f32 v[16:19], v4, v6, v[16:19];" + ADD, 32 + 4),
        ("gfx950", 1, WIDE_MFMA + ADD, 32),
        ("gfx950", 1, WIDE_MFMA + 6 * ADD, 32),
        ("gfx950", 1, WIDE_MFMA + 7 * ADD, 36),
        ("gfx950", 1, WIDE_MFMA + 4 * "v_exp_f32 v8, v9;", 8 + 4 * 8),
        # Packed f32 and dot products wait for it, and packed f16 does not
        ("gfx950", 1, WIDE_MFMA + PACKED, 32 + 12 + 4),
        ("gfx942", 1, MFMA + 2 * PACKED, 16 + 12 + 8),
        ("gfx942", 1, MFMA + "v_dot2_f32_f16 v8, v9, v9, v9;", 16 + 12 + 4),
        ("gfx942", 1, MFMA + "v_pk_add_f16 v8, v9, v9;", 16),
        ("gfx90a", 1, MFMA.replace("_f16", "f16") + PACKED, 32),
        ("gfx1100", 1, WMMA + "v_add_f32 v8, v9, v9;", 32 + 1),
        # LDS: the port, the banks, and the latency
        ("gfx942", 1, READ, 16),
        ("gfx942", 4, READ, 32),
        ("gfx950", 4, READ, 16),
        ("gfx942", 1, "ds_write_b128 v2, v[4:7];", 20),
        ("gfx942", 1, "ds_read_b32 v4, v3;", 64),
        ("gfx942", 1, READ + WAIT, 16 + 52 + 4),
        ("gfx942", 1, READ + "s_waitcnt lgkmcnt(1);" + 5 * MFMA.replace("4:5", "6:7"), 80),
        # Hits in L1
        ("gfx942", 1, "global_load_dword v4, v1, s[8:9];", 4),
        ("gfx942", 4, "global_load_dwordx4 v[4:7], v2, s[8:9];", 64),
        ("gfx942", 1, "global_load_dword v4, v3, s[8:9];", 64),
        ("gfx942", 1, "global_load_dword v4, v1, s[8:9];" + WAIT, 4 + 120 + 4),
    ],
)
def test_cycles_of_each_repeat(sim, target, waves, body, cycles):
    block = waves * wave_size(target)
    few, many = (model(sim, body * count, target, block=block)["cycles"] for count in (300, 400))
    assert (many - few) / 100 == cycles


def test_taken_branch(sim):
    few, many = (model(sim, loop(count, ADD))["cycles"] for count in (10, 20))
    assert many - few == 10 * (3 * 4 + 16)


def test_priority_decides_who_gets_the_matrix_unit(sim):
    # Waves 4 to 7 share SIMDs with the older 0 to 3, and have more to do afterwards.
    def run(priority):
        body = f"""v_readfirstlane_b32 s20, v0; s_cmp_lt_u32 s20, 256; s_cbranch_scc1 older;
                   s_setprio {priority}; s_barrier; {100 * MFMA} {100 * "s_nop 3;"} s_endpgm;
                   older: s_barrier; {100 * MFMA}"""
        return model(sim, body, block=512)["cycles"]

    assert run(0) - run(1) == pytest.approx(100 * 16, abs=16)


@pytest.mark.parametrize(
    ("target", "block", "vgprs", "lds", "resident", "limit"),
    [
        ("gfx942", 256, 64, 0, 8, "wave_slots"),
        ("gfx942", 256, 168, 0, 3, "registers"),
        ("gfx942", 256, 169, 0, 2, "registers"),
        ("gfx942", 256, 64, 16385, 3, "lds"),
        ("gfx950", 256, 64, 65536, 2, "lds"),
        ("gfx1100", 128, 144, 0, 10, "registers"),
        ("gfx1201", 128, 64, 65536, 2, "lds"),
    ],
)
def test_resident_workgroups(sim, target, block, vgprs, lds, resident, limit):
    timing = model(sim, "", target, block=block, kernel={"vgprs": vgprs, "lds": lds})
    assert (timing["resident_workgroups"], timing["resident_limit"]) == (resident, limit)


ALONE = {"kernel": {"lds": 65536}, "block": 256}
WORK = 100 * 16 * 16 + 100 * 12


@pytest.mark.parametrize(("grid", "rounds"), [(1, 1), (304, 1), (305, 2), (304 * 20 + 1, 21)])
def test_rounds(sim, grid, rounds):
    timing = model(sim, loop(100, 16 * MFMA), grid=grid, **ALONE)
    assert timing["cycles"] == pytest.approx(rounds * WORK, rel=0.02)
    assert timing["balance"] == pytest.approx(grid / 304 / rounds, abs=1e-4)
    busy = grid * 100 * 16 * 16 / 304 / timing["cycles"]
    assert timing["matrix_busy"] == pytest.approx(busy, abs=1e-4)
    assert timing["phases"]["main_loop"] > 0.98


@pytest.mark.parametrize(
    ("is_long", "grid", "lengths"),
    [
        # Short workgroups fill the time that the long ones take.
        ("s_cmp_lt_u32 s2, 152", 152 * 4, 3),
        # The long ones just fill a round.
        ("s_cmp_lt_u32 s2, 304", 304 * 7, 9),
        ("s_cmp_lt_u32 s2, 305", 304 * 3, 6),
        # A long one that starts last ends last.
        ("s_cmp_eq_u32 s2, 304", 305, 4),
        # Every eighth goes to the same die, which the others cannot help.
        ("s_and_b32 s21, s2, 7; s_cmp_eq_u32 s21, 0", 608, 6),
    ],
)
def test_workgroups_of_unequal_length(sim, is_long, grid, lengths):
    body = f"{is_long}; s_cselect_b32 s21, 3, 1; s_mulk_i32 s21, 100;" + loop("s21", 16 * MFMA)
    cycles = model(sim, body, grid=grid, **ALONE)["cycles"]
    assert cycles == pytest.approx(lengths * WORK, rel=0.02)


def stream(block_index, steps, access="global_load_dwordx4 v[4:7], v10, s[8:9];"):
    """A workgroup of 256 goes through the block of `steps` times 4 KiB that s21 numbers."""
    start = f"{block_index}; s_mul_i32 s21, s21, {4096 * steps}; v_lshl_add_u32 v10, v0, 4, s21;"
    return start + loop(steps, access + "v_add_u32 v10, 4096, v10;")


def test_bandwidth_of_memory(sim):
    size = 304 * 4 * 64 * 4096
    timing = model(sim, stream("s_mov_b32 s21, s2", 64), size=size, grid=304 * 4, block=256)
    assert timing["bytes"]["read_from_memory"] == pytest.approx(size, rel=0.02)
    assert timing["cycles"] / 2.1e9 == pytest.approx(size / 4.2e12, rel=0.03)
    activities = timing["activities"]
    assert activities["memory_queue"] + activities["memory_wait"] > 0.9
    assert sum(activities.values()) == pytest.approx(1, abs=1e-3)


def test_stores_are_bound_by_memory(sim):
    size = 304 * 64 * 4096
    body = stream("s_mov_b32 s21, s2", 64, "global_store_dwordx4 v10, v[4:7], s[8:9];")
    timing = model(sim, body, size=size, grid=304, block=256)
    assert timing["bytes"] == pytest.approx(
        {"written": size, "read_from_memory": 0, "read_beyond_l2": 0}, rel=0.02
    )
    assert timing["memory_bound"]
    assert timing["cycles"] / 2.1e9 == pytest.approx(size / 4.2e12, rel=0.02)


@pytest.mark.parametrize(("target", "is_in_fabric"), [("gfx942", True), ("gfx90a", False)])
def test_atomics_are_bound_by_the_fabric(sim, target, is_in_fabric):
    """Each of 8 dies passes 64 bytes a cycle."""
    body = loop(200, "global_atomic_add_f32 v1, v9, s[8:9];")
    timing = model(sim, body, target, grid=608, block=256)
    assert timing["memory_bound"] == is_in_fabric
    assert (timing["cycles"] == 608 * 4 * 200 * 256 // (8 * 64)) == is_in_fabric


def test_each_die_waits_for_a_line_that_one_fetches(sim):
    """One wave on each die follows the same lines, a load at a time."""
    chase = (
        "v_mov_b32 v10, 0;"
        + "global_load_dword v4, v10, s[8:9]; s_waitcnt 0; v_add_u32 v10, 128, v10;" * 50
    )
    alone, together = (model(sim, chase, grid=grid) for grid in (1, 8))
    assert together["bytes"]["read_from_memory"] == alone["bytes"]["read_from_memory"] == 50 * 128
    assert together["cycles"] == alone["cycles"] > 50 * 880


def test_one_unit_has_32_kib_in_flight(sim):
    few, many = (
        model(sim, stream("s_mov_b32 s21, 0", steps), size=1 << 20, block=256)["cycles"]
        for steps in (64, 128)
    )
    assert many - few == 64 * 4096 // 32768 * (880 + 16)


@pytest.mark.parametrize(
    ("block_index", "dies_that_read_it"),
    [("s_and_b32 s21, s2, 7", 1), ("s_bfe_u32 s21, s2, 0x30003", 8)],
)
def test_each_die_has_its_own_l2(sim, block_index, dies_that_read_it):
    size = 8 * 32 * 4096
    moved = model(sim, stream(block_index, 32), size=size, grid=256, block=256)["bytes"]
    assert moved["read_beyond_l2"] == dies_that_read_it * size
    assert moved["read_from_memory"] == size


@pytest.mark.parametrize(("mib", "passes_beyond_l2"), [(3, 1), (5, 2)])
def test_capacity_of_l2(sim, mib, passes_beyond_l2):
    once = stream("s_mov_b32 s21, 0", mib * 256)
    timing = model(sim, once + once.replace("again", "twice"), size=8 << 20, block=256)
    assert timing["bytes"]["read_beyond_l2"] == passes_beyond_l2 * mib << 20
    assert timing["bytes"]["read_from_memory"] == mib << 20


@pytest.mark.parametrize(
    "make_address",
    [
        "global_load_dword v4, v1, s[10:11];" + WAIT,
        "ds_write_b32 v1, v3; ds_read_b32 v4, v1;" + WAIT,
        "s_mov_b32 m0, 0; s_nop 0; global_load_lds_dword v1, s[10:11];"
        + WAIT
        + "ds_read_b32 v4, v1;"
        + WAIT,
        "v_mov_b32 v4, v3; v_cmp_eq_u32 vcc, 0, v0; s_and_saveexec_b64 s[20:21], vcc;"
        "v_mov_b32 v4, 0; s_or_b64 exec, exec, s[20:21];",
    ],
)
def test_addresses_that_depend_on_data(sim, make_address):
    code = build("gfx942", make_address + "global_load_dword v5, v4, s[8:9]")
    buffers = [aligned(np.zeros(8192, np.uint8)), aligned(np.arange(64, dtype=np.uint32) * 128)]
    whole, timed = (sim.run("gfx942", code, buffers, timing=mode) for mode in (0, TIMING_ONLY))
    assert timed.counters["global"]["loads"]["cache_lines"] >= 64
    assert timed.expect_clean().counters == whole.expect_clean().counters


@pytest.mark.parametrize("target", TRITON_TARGETS)
def test_skipping_arithmetic_changes_no_counter(sim, foreign, target):
    for case in (case for (chip, _), case in foreign.items() if chip == target):
        if case["operation"].get("epilogue") == "tanh":
            continue  # It branches on the product, which the model does not compute.
        first = case | {"grid": (1, 1, 1)}
        whole, _ = launch(sim, first, case["code"], checks=0)
        timed, _ = launch(sim, first, case["code"], timing=TIMING_ONLY)
        assert timed.expect_clean().counters == whole.counters, case["name"]


def test_only_a_run_changes_memory(sim):
    body = """global_store_dword v1, v1, s[8:9]; global_atomic_add v4, v1, v1, s[10:11] sc0;
              s_waitcnt 0; global_load_dword v5, v4, s[8:9]"""
    buffers = [np.zeros(64, np.uint32) for _ in range(2)]
    only = sim.run("gfx942", build("gfx942", body), buffers, timing=TIMING_ONLY).expect_clean()
    assert not np.any(buffers)
    both = sim.run("gfx942", build("gfx942", body), buffers, timing=TIMING_ON).expect_clean()
    np.testing.assert_array_equal(buffers, [4 * np.arange(64)] * 2)
    assert both.timing == only.timing


POLL = "again: s_load_dword s20, s[8:9], 0 glc; s_waitcnt 0;"
POLL += "s_cmp_eq_u32 s20, 0; s_cbranch_scc1 again;"


def test_wait_for_another_workgroup_takes_one_pass(sim):
    assert model(sim, POLL)["cycles"] - model(sim, "")["cycles"] == 492 + 3 * 4
    # A loop that counts its passes is not such a wait.
    few, many = (
        model(sim, loop(count, "s_load_dword s21, s[8:9], 0 glc; s_waitcnt 0;"))["cycles"]
        for count in (10, 20)
    )
    assert many - few == 10 * (492 + 3 * 4 + 16)


@pytest.mark.parametrize(
    ("body", "fault"), [("again: s_branch again", "endless-kernel"), ("s_trap 2", "trap")]
)
def test_kernel_that_cannot_be_timed(sim, body, fault):
    outcome = sim.run("gfx942", build("gfx942", body), [c_void_p()] * 2, timing=TIMING_ONLY)
    outcome.expect(fault)
    assert not outcome.timing


def test_events_give_modelled_time(sim):
    sim.configure("gfx942", timing=TIMING_ONLY)
    module, function = sim.load(build("gfx942", loop(100, MFMA)), "kernel")
    start, stop, elapsed = c_void_p(), c_void_p(), c_float()
    for event in (start, stop):
        sim.call("hipEventCreate", byref(event))
    sim.call("hipEventRecord", start, None)
    seconds = sum(sim.launch(function, [c_void_p()] * 2).timing["seconds"] for _ in range(3))
    sim.call("hipEventRecord", stop, None)
    sim.call("hipEventElapsedTime", byref(elapsed), start, stop)
    assert elapsed.value == pytest.approx(1e3 * seconds)
    sim.call("hipModuleUnload", module)


def test_trace(sim):
    timing = model(sim, loop(10, READ + WAIT + MFMA), block=128, trace=1)
    events = json.loads(sim.hip.cksimTakeTrace())["traceEvents"]
    names = {e["args"]["name"]: e["tid"] for e in events if e["name"] == "thread_name"}
    tracks = {
        name: [e for e in events if e["ph"] == "X" and e["tid"] == tid]
        for name, tid in names.items()
    }
    assert sum(span["args"]["cycles"] for span in tracks["SIMD 1 matrix"]) == 10 * 16
    assert sum(span["args"]["cycles"] for span in tracks["CU 0 LDS"]) == 2 * 10 * 8
    assert [span["name"] for span in tracks["workgroup 0 wave 1"]].count("lds_wait") == 10
    for spans in tracks.values():
        assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-6 for a, b in itertools.pairwise(spans))
    matrix = sum(span["dur"] for span in tracks["SIMD 1 matrix"])
    assert matrix == pytest.approx(10 * 16 / timing["clock_mhz"], rel=0.03)
    assert not json.loads(sim.hip.cksimTakeTrace())["traceEvents"]


@pytest.mark.parametrize(
    ("target", "body", "grid", "launch_us", "slowdown"),
    [
        ("gfx942", MFMA, 304, 1.919, 1.069 + 0.881),
        ("gfx942", MFMA, 152, 1.919, 1.069 + 0.881 / 2),
        ("gfx950", WIDE_MFMA, 256, 3.779, 0.689 + 0.824),
        # Within the limit, and on a chip without measurements, the clock is the peak.
        ("gfx950", WIDE_MFMA, 64, 3.779, 1),
        ("gfx1100", WMMA, 48, 2, 1),
    ],
)
def test_clock_follows_the_load(sim, target, body, grid, launch_us, slowdown):
    timing = model(sim, loop(200, body * 50), target, grid=grid, block=256)
    assert timing["clock_mhz"] == pytest.approx(timing["peak_clock_mhz"] / slowdown, rel=0.01)
    microseconds = launch_us + timing["cycles"] / timing["clock_mhz"]
    assert timing["seconds"] * 1e6 == pytest.approx(microseconds)
