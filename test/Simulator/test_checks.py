"""Each check passes a correct kernel, and reports the same kernel once it is broken."""

import re
from ctypes import byref, c_size_t, c_void_p

import numpy as np
import pytest
from foreign_cases import launch
from hipsim import READ_ONLY, TARGETS, TRITON_TARGETS, WRITE_FIRST, Buffer, wave_size
from toolchain import assemble, compile_c, disassemble, erase


@pytest.fixture
def check(sim):
    """Runs assembly on two buffers of 4 KiB, as it is and with `good` replaced by `bad`."""

    def run(target, body, good, bad, fault, pattern, access=0, kernel=None, **launch):
        assert good in body
        outcomes = []
        for text in (body, body.replace(good, bad)):
            source = "v_lshlrev_b32 v1, 2, v0\n" + text.replace(";", "\n")
            code = assemble(target, source, **{"lds": 1024} | (kernel or {}))
            words = np.arange(1024, dtype=np.uint32)
            buffers = [Buffer(words, READ_ONLY), Buffer(words.copy(), access)]
            outcomes.append(sim.run(target, code, buffers, **launch))
        outcomes[0].expect_clean()
        outcomes[1].expect(fault, pattern)
        return outcomes[1]

    return run


LOAD = "global_load_dword v2, v1, s[8:9]"
LOAD_NEXT = "global_load_dword v3, v1, s[8:9] offset:4"
STORE = "global_store_dword v1, v2, s[10:11]"


def test_finding_says_where(sim):
    body = f"""v_lshlrev_b32 v1, 2, v0
               s_mul_i32 s2, s2, 512
               v_add_u32 v1, s2, v1
               {LOAD}"""
    sim.configure("gfx942")
    module, function = sim.load(assemble("gfx942", body), "kernel")
    pointer = c_void_p()
    sim.call("hipMalloc", byref(pointer), c_size_t(1024 + 4 * 70))
    assert sim.launch(function, [pointer, pointer], grid=9, block=128).findings == [
        "out-of-bounds: kernel kernel, workgroup (2, 0, 0), wave 1, lane 6, "
        f"address {pointer.value + 1304:#x}: kernel+0x1c `{LOAD}` "
        "reads 4 bytes at offset 1304 of an allocation of 1304 bytes"
    ]
    sim.call("hipFree", pointer)
    sim.call("hipModuleUnload", module)


@pytest.mark.parametrize(
    ("target", "body", "good", "bad"),
    [
        ("gfx942", f"{LOAD}; {LOAD_NEXT}; s_waitcnt vmcnt(1); {STORE}", "(1)", "(2)"),
        ("gfx1030", f"{LOAD}; {LOAD_NEXT}; s_waitcnt vmcnt(1); {STORE}", "(1)", "(2)"),
        ("gfx1201", f"{LOAD}; {LOAD_NEXT}; s_wait_loadcnt 1; {STORE}", "cnt 1", "cnt 2"),
        ("gfx1201", f"{LOAD}; s_wait_loadcnt_dscnt 0x1; {STORE}", "0x1", "0x100"),
        # Stores count along with loads on gfx9, but not on RDNA.
        (
            "gfx942",
            f"{LOAD}; global_store_dword v1, v0, s[10:11]; s_waitcnt vmcnt(1); {STORE}",
            "(1)",
            "(2)",
        ),
        (
            "gfx1100",
            f"{LOAD}; global_store_dword v1, v0, s[10:11]; s_waitcnt vmcnt(0); {STORE}",
            "(0)",
            "(1)",
        ),
        ("gfx1100", f"ds_swizzle_b32 v2, v0; s_waitcnt lgkmcnt(0); {STORE}", "lgkm", "vm"),
        # Scalar loads return in any order, and may overtake LDS.
        (
            "gfx942",
            "s_load_dword s20, s[8:9], 0; s_load_dword s21, s[8:9], 4; s_waitcnt lgkmcnt(0); "
            "v_mov_b32 v2, s20",
            "(0)",
            "(1)",
        ),
        (
            "gfx1201",
            "s_load_dword s20, s[8:9], 0; s_load_dword s21, s[8:9], 4; s_wait_kmcnt 0; "
            "v_mov_b32 v2, s20",
            "kmcnt 0",
            "kmcnt 1",
        ),
        (
            "gfx942",
            f"ds_swizzle_b32 v2, v0; s_load_dword s20, s[8:9], 0; s_waitcnt lgkmcnt(0); {STORE}",
            "(0)",
            "(1)",
        ),
        (
            "gfx942",
            f"v_mov_b64 v[4:5], s[8:9]; flat_load_dword v2, v[4:5]; {LOAD_NEXT}; "
            f"s_waitcnt vmcnt(0); {STORE}",
            "(0)",
            "(1)",
        ),
    ],
)
def test_read_before_wait(check, target, body, good, bad):
    check(target, body, good, bad, "missing-wait", "reads (v2|s20) before a wait covers")


@pytest.mark.parametrize(
    ("target", "wait", "write"),
    [("gfx942", "s_waitcnt vmcnt(0)", "v_mov_b32 v2, 0"), ("gfx1201", "s_wait_loadcnt 0", LOAD)],
)
def test_overwrite_before_wait(check, target, wait, write):
    check(target, f"{LOAD}; {wait}; {write}", wait, "", "missing-wait", "overwrites v2")


@pytest.mark.parametrize("target", ["gfx908", "gfx942", "gfx1100"])
def test_a_full_counter_is_as_good_as_a_wait(check, target):
    younger = LOAD.replace("v2", "v4")
    last = LOAD.replace("v2", "v5")
    body = "; ".join([LOAD, *[younger] * 62, last, "v_mov_b32 v3, v2"])
    check(target, body, last, "", "missing-wait", "reads v2 before a wait covers")


FILL = "s_mov_b32 m0, 0; s_nop 0; global_load_lds_dword v1, s[8:9]"


def test_lds_read_before_its_direct_load_is_waited_for(check):
    body = f"{FILL}; s_waitcnt vmcnt(0); ds_read_b32 v2, v1"
    check("gfx942", body, "vmcnt", "lgkmcnt", "missing-wait", "accesses LDS.*global_load_lds")


def test_direct_load_must_be_waited_for_before_the_barrier(check):
    body = """s_nop 0; v_readfirstlane_b32 s20, v1; s_mov_b32 m0, s20; s_nop 0
              global_load_lds_dword v1, s[8:9]
              v_xor_b32 v3, 256, v1; s_waitcnt vmcnt(0); s_barrier; ds_read_b32 v2, v3"""
    good, bad = "s_waitcnt vmcnt(0); s_barrier", "s_barrier; s_waitcnt vmcnt(0)"
    check("gfx950", body, good, bad, "lds-race", "had not waited for", block=128)


# v3 is an address of the other wave.
WRITE, READ = "ds_write_b32 v1, v0", "ds_read_b32 v2, v3"
SYNC = "s_waitcnt lgkmcnt(0); s_barrier"


@pytest.mark.parametrize("target", [t for t in TARGETS if not t.startswith("gfx12")])
@pytest.mark.parametrize(
    ("first", "second", "pattern"),
    [
        (WRITE, READ, "writes LDS that wave 0 reads"),
        (READ, WRITE, "reads LDS that wave 0 writes"),
        (WRITE, "ds_write_b8 v3, v0", "writes LDS that wave 0 writes"),
        ("ds_add_u32 v1, v0", READ, "atomically updates LDS that wave 0 reads"),
    ],
)
def test_lds_race(check, target, first, second, pattern):
    size = wave_size(target)
    body = f"v_xor_b32 v3, {4 * size}, v1; {first}; {SYNC}; {second}"
    check(target, body, "s_barrier", "", "lds-race", pattern, block=2 * size)
    check(target, body, SYNC, "s_barrier", "lds-race", "had not waited for", block=2 * size)


def test_lds_race_is_per_byte_and_spares_equal_values(check):
    body = "v_lshrrev_b32 v2, 6, v0; ds_write_b8 v2, v2"
    check("gfx942", body, "b8", "b16", "lds-race", "address 0x1:", block=128)
    body = "v_and_b32 v2, 252, v1; ds_write_b32 v2, v2"
    check("gfx942", body, "v2, v2", "v2, v1", "lds-race", "writes LDS", block=128)


@pytest.mark.parametrize(
    ("bad", "fault", "pattern"),
    [
        (
            f"s_barrier_signal -1; {WRITE}; s_wait_dscnt 0; s_barrier_wait -1; {READ}",
            "lds-race",
            "",
        ),
        (
            f"{WRITE}; s_barrier_signal -1; s_wait_dscnt 0; s_barrier_wait -1; {READ}",
            "lds-race",
            "",
        ),
        (
            f"{WRITE}; s_wait_dscnt 0; s_barrier_signal -1; {READ}; s_barrier_wait -1",
            "lds-race",
            "",
        ),
        ("s_barrier_wait -1", "barrier-mismatch", "has not signalled"),
        ("s_barrier_signal -1", "barrier-mismatch", "ends without waiting"),
        ("s_barrier_signal -1; s_barrier_signal -1", "barrier-mismatch", "again"),
    ],
)
def test_split_barrier(check, bad, fault, pattern):
    good = f"{WRITE}; s_wait_dscnt 0; s_barrier_signal -1; s_barrier_wait -1; {READ}"
    check("gfx1201", f"v_xor_b32 v3, 128, v1; {good}", good, bad, fault, pattern, block=64)


def test_barrier_that_a_wave_skips(check):
    body = "v_cmp_gt_u32 vcc, 128, v0; s_cbranch_vccz past; s_barrier; past:"
    check("gfx942", body, "128", "64", "barrier-mismatch", "wave 1, which ended", block=128)


@pytest.mark.parametrize(
    ("body", "good", "bad", "pattern"),
    [
        (f"{LOAD} offset:3840", "3840", "3841", "lane 63.*offset 4093 of an allocation of 4096"),
        ("global_store_dword v1, v0, s[10:11] offset:0", ":0", ":-4", "lane 0.*offset -4 of"),
        ("s_load_dwordx2 s[20:21], s[8:9], 4088", "4088", "4092", "offset 4092"),
        ("ds_write_b32 v1, v0 offset:768", "768", "770", "lane 63.*1024 bytes of LDS"),
        ("v_mov_b32 v2, 0x7fffffff; ds_write_b32 v2, v0 offset:8", "0x7", "0xe", "bytes of LDS"),
        ("ds_read2_b32 v[2:3], v1 offset1:192", "192", "193", "reads 4 bytes outside"),
        ("scratch_store_dword off, v0, off offset:12", "12", "16", "16 bytes of scratch"),
    ],
)
def test_access_out_of_bounds(check, body, good, bad, pattern):
    scratch = ".amdhsa_private_segment_fixed_size 16\n.amdhsa_enable_private_segment 1"
    check("gfx942", body, good, bad, "out-of-bounds", pattern, kernel={"directives": scratch})


def test_store_to_an_input(check):
    body = "global_store_dword v1, v0, s[10:11]"
    check("gfx942", body, "s[10:11]", "s[8:9]", "read-only-store", "read-only")


@pytest.mark.parametrize(
    "body", ["global_atomic_add v1, v0, s[10:11] offset:4", "s_load_dword s20, s[8:9], 0x4"]
)
def test_misaligned_access(check, body):
    check("gfx942", body, "4", "6", "misaligned", "")


@pytest.mark.parametrize("threads", [1, 4])
def test_workgroups_write_one_address(check, threads):
    shape = {"grid": 8, "threads": threads}
    body = "s_mul_i32 s2, s2, 256; v_add_u32 v1, s2, v1; global_store_dword v1, v0, s[10:11]"
    pattern = r"workgroup \(1, 0, 0\), wave 0, lane 0.*that workgroup \(0, 0, 0\) writes"
    check("gfx942", body, "256", "255", "global-race", pattern, **shape)
    body = (
        "s_cmp_eq_u32 s2, 5; s_cbranch_scc0 all; s_nop 0; all: global_atomic_add v1, v0, s[10:11]"
    )
    bad = "global_store_dword v1, v0, s[10:11]"
    check("gfx942", body, "s_nop 0", bad, "global-race", r"workgroup \(5, 0, 0\)", **shape)


@pytest.mark.parametrize(
    ("store", "unwritten", "written"),
    [
        # One store that crosses a kilobyte.
        ("global_store_dword v1, v0, s[10:11] offset:900", 1156, 1155),
        ("global_store_dword v1, v0, s[10:11] offset:900", 899, 900),
        # 128 bytes that lie apart.
        *[
            ("global_store_byte v1, v0, s[10:11]; global_store_byte v1, v0, s[10:11] offset:2", *x)
            for x in [(1, 0), (255, 254)]
        ],
    ],
)
def test_workgroup_writes_one_byte_of_anothers(check, store, unwritten, written):
    body = f"""s_cmp_eq_u32 s2, 1; s_cbranch_scc1 later; {store}; s_endpgm;
               later: v_mov_b32 v1, {unwritten}; global_store_byte v1, v1, s[10:11]"""
    good, bad = (f"v_mov_b32 v1, {place};" for place in (unwritten, written))
    check("gfx942", body, good, bad, "global-race", r"workgroup \(0, 0, 0\) writes too", grid=2)


DRAIN = "s_waitcnt vmcnt(0) lgkmcnt(0)"


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("load", "bad", "pattern"),
    [
        ("global_load_dword v2, v1, s[10:11] offset:", "255", r"reads memory that workgroup \(0,"),
        ("global_load_dword v2, v1, s[10:11] offset:", "257", "that an earlier workgroup reads"),
        ("s_load_dword s20, s[10:11], s2 offset:", "252", r"reads memory that workgroup \(0,"),
    ],
)
def test_workgroup_reads_what_another_writes(check, load, bad, pattern, threads):
    body = f"""s_mul_i32 s2, s2, 256; v_add_u32 v1, s2, v1; {load}256; {DRAIN}
               global_store_dword v1, v0, s[10:11] offset:256"""
    good, shape = f"{load}256", {"grid": 8, "threads": threads}
    check("gfx942", body, good, load + bad, "global-race", rf"\(1, 0, 0\).*{pattern}", **shape)


@pytest.mark.parametrize("reader", [0, 1])
@pytest.mark.parametrize(
    ("start", "step", "count", "unread", "last"),
    [
        (0, "v_add_u32 v1, 512, v1", 5, 2560, 2303),
        (3072, "v_add_u32 v1, -512, v1", 5, 1023, 1024),
        (0, "v_add_u32 v1, 0, v1", 5, 256, 255),
        # Each lane has a stride of its own.
        (0, "v_lshl_add_u32 v1, v0, 2, v1", 3, 760, 759),
        # More changes of stride than the recorder keeps, and then a new address.
        (0, "v_xor_b32 v1, 256, v1; s_cmp_eq_u32 s20, 2; s_cselect_b32 s21, 1024, 0;"
            "v_add_u32 v1, s21, v1", 3001, 1280, 1279),
    ],
)  # fmt: skip
def test_loop_reads_what_another_writes(check, reader, start, step, count, unread, last):
    """One workgroup writes one byte: the last that the other's loop reads, or one beside it."""
    body = f"""s_cmp_eq_u32 s2, {reader}; s_cbranch_scc1 reads;
               v_mov_b32 v1, {unread}; global_store_byte v1, v1, s[10:11]; s_endpgm;
               reads: v_add_u32 v1, {start}, v1; s_mov_b32 s20, {count};
               again: global_load_dword v2, v1, s[10:11]; {DRAIN}; {step};
               s_sub_u32 s20, s20, 1; s_cmp_lg_u32 s20, 0; s_cbranch_scc1 again"""
    good, bad = (f"v_mov_b32 v1, {place};" for place in (unread, last))
    pattern = "reads memory that workgroup" if reader else "that an earlier workgroup reads"
    check("gfx942", body, good, bad, "global-race", pattern, grid=2)


def test_last_workgroup_writes_what_one_of_many_read(check):
    """Workgroups 0 to 3 read 256 bytes of every 512, with the same instruction."""
    body = f"""s_cmp_lt_u32 s2, 4; s_cbranch_scc1 reads;
               v_mov_b32 v1, 1280; global_store_byte v1, v1, s[10:11]; s_endpgm;
               reads: s_mul_i32 s2, s2, 512; v_add_u32 v1, s2, v1;
               global_load_dword v2, v1, s[10:11]; {DRAIN}"""
    check("gfx942", body, "1280", "1279", "global-race", "an earlier workgroup reads", grid=5)


# The last workgroup to count itself adds up what all of them wrote, and resets the count.
LAST_ONE_SUMS = """
    KERNEL kernel(GLOBAL int *parts, GLOBAL int *count, GLOBAL int *sum) {
        parts[GROUP] = GROUP + 1;
        if (__atomic_fetch_add(count, 1, __ATOMIC_ACQ_REL) != 7) return;
        for (int i = 0; i < 8; ++i) *sum += parts[i];
        *count = 0;
    }"""
# Each workgroup waits for the one before it.
CHAIN = """
    KERNEL kernel(GLOBAL int *flags, GLOBAL int *unused, GLOBAL int *sum) {
        while (GROUP && !__atomic_load_n(flags + GROUP - 1, __ATOMIC_ACQUIRE)) {}
        *sum += GROUP + 1;
        __atomic_store_n(flags + GROUP, 1, __ATOMIC_RELEASE);
    }"""


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("source", "good", "bad"),
    [
        (LAST_ONE_SUMS, "__atomic_fetch_add(count, 1, __ATOMIC_ACQ_REL)", "GROUP"),
        (CHAIN, "GROUP && ", "0 && "),
    ],
    ids=["counter", "flags"],
)
def test_atomics_order_workgroups(sim, target, source, good, bad):
    def run(text):
        arrays = [np.zeros(8, np.int32) for _ in range(3)]
        return sim.run(target, compile_c(target, text), arrays, grid=8, block=1), arrays[2][0]

    outcome, total = run(source)
    outcome.expect_clean()
    assert total == 36
    run(source.replace(good, bad))[0].expect("global-race", "reads memory that workgroup")


def test_write_after_the_release_is_not_ordered(check):
    count = f"global_atomic_add v3, v1, v0, s[10:11] offset:2048 sc0; {DRAIN}"
    write = "global_store_dword v4, v0, s[10:11] offset:256"
    body = f"""s_mul_i32 s2, s2, 256; v_add_u32 v4, s2, v1; {write}; {DRAIN}; {count}
               global_load_dword v2, v4, s[10:11]"""
    good, bad = f"{write}; {DRAIN}; {count}", f"{count}; {write}"
    check("gfx942", body, good, bad, "global-race", "reads memory that workgroup", grid=2)


@pytest.mark.parametrize(
    ("body", "good", "bad", "pattern"),
    [
        (f"v_mov_b32 v2, 0; {STORE}", "v_mov_b32 v2, 0", "", "v2, which nothing wrote"),
        (f"v_add_u32 v2, s2, v0; {STORE}", "s2", "s30", "first read by.*v_add_u32"),
        (
            f"ds_write_b32 v1, v0; ds_read_b32 v2, v1; {DRAIN}; {STORE}",
            "write_b32",
            "write_b16",
            "first read by.*ds_read_b32",
        ),
        (
            f"ds_write_b32 v1, v0; ds_read_b32 v2, v1; {DRAIN}; {STORE}",
            "v1, v0",
            "v1, v9",
            "first read by.*ds_read_b32",
        ),
        (f"{LOAD}; {DRAIN}; {STORE}", "s[8:9]", "s[10:11]", "first read by.*global_load"),
        (
            "global_store_dword v1, v0, s[10:11]; global_atomic_add v1, v0, s[10:11]",
            "store_dword",
            "store_short",
            "updates memory",
        ),
        # Garbage is harmless until it can change a result.
        (f"v_and_b32 v2, 0, v9; {STORE}", "0, v9", "0x100, v9", ""),
        ("v_lshl_or_b32 v2, v9, 16, v0; global_store_short v1, v2, s[10:11]", "16", "15", ""),
        (
            f"v_cmp_gt_u32 vcc, 64, v0; v_cndmask_b32 v2, v9, v0, vcc; {STORE}",
            "64",
            "63",
            "lane 63",
        ),
        (f"v_mul_lo_u32 v2, 0, v9; {STORE}", "v_mul_lo_u32", "v_mul_f32", ""),
        (
            f"s_mov_b32 exec_hi, -1; v_mov_b32 v2, 0; s_mov_b64 exec, -1; {STORE}",
            "hi, -1",
            "hi, 1",
            "lane 33",
        ),
        # Column 5 of D needs only lanes 5, 21, 37 and 53 of B.
        (
            "s_mov_b32 exec_lo, -1; v_mov_b32 v3, 1.0; s_mov_b64 exec, -1; "
            f"s_nop 0; v_mfma_f32_16x16x4_f32 v[2:5], v0, v3, 0; s_nop 9; {STORE}",
            "lo, -1",
            "lo, ~32",
            "lane 5",
        ),
        (
            "v_mov_b32 v3, v1; global_load_dword v2, v3, s[8:9]",
            "v3, v1",
            "v3, v9",
            "uses an address",
        ),
        ("s_cmp_lt_i32 s2, 0; s_cbranch_scc1 past; s_nop 0; past:", "s2", "s30", "control flow"),
        ("v_cmpx_lt_i32 vcc, 0, v0", "v0", "v9", "control flow"),
    ],
)
def test_output_depends_on_unwritten_storage(check, body, good, bad, pattern):
    check("gfx942", body, good, bad, "uninitialized", pattern, access=WRITE_FIRST)


@pytest.mark.parametrize(
    ("good", "bad", "pattern"),
    [
        ("s20, 0", "s20, 8", "soffset"),
        ("s10, 64", "s10, 62", "lane 14.*straddles"),
        ("v1, 0, v1", "v1, -4, v1", "lane 0.*negative offset"),
    ],
)
def test_buffer_access_that_depends_on_the_reading(check, good, bad, pattern):
    body = """s_mov_b32 s10, 64; s_mov_b32 s11, 0x27000; s_mov_b32 s20, 0; v_add_u32 v1, 0, v1
              buffer_load_dwordx2 v[2:3], v1, s[8:11], s20 offen"""
    check("gfx942", body, good, bad, "ambiguous", pattern)


def test_unequal_half_waves_in_gfx11_wmma(check):
    body = (
        "v_and_b32 v2, 15, v0; v_mov_b32 v3, v2; v_wmma_i32_16x16x16_iu4 v[8:15], v[2:3], v[2:3], 0"
    )
    check("gfx1100", body, "15, v0", "31, v0", "ambiguous", "lane 16.*v2 to equal that of lane 0")


@pytest.mark.parametrize(
    ("target", "body", "good", "bad", "kernel"),
    [
        ("gfx908", "v_mov_b32 v19, 0", "v19", "v20", {"vgprs": 20}),
        ("gfx942", "v_accvgpr_write_b32 a7, 0", "a7", "a8", {"vgprs": 136}),
        ("gfx942", "v_mov_b32 v135, 0", "v135", "v136", {"vgprs": 136}),
        ("gfx942", "v_mov_b32 v127, 0; v_accvgpr_write_b32 a0, 0", "v127", "v128", {"vgprs": 136}),
        ("gfx942", "s_mov_b32 s23, 0", "s23", "s40", {"sgprs": 24}),
        ("gfx1100", "v_mov_b32 v23, 0", "v23", "v24", {"vgprs": 24}),
    ],
)
def test_descriptor_understates_registers(check, target, body, good, bad, kernel):
    check(target, body, good, bad, "register-count", f"uses {bad}", kernel=kernel)


@pytest.mark.parametrize(
    ("bad", "fault", "pattern"),
    [
        ("on 1,", "missing-wait", "reads v3 before a wait covers"),
        ("on 2,", "uninitialized", "first read by.*v_not_b32"),
        ("on s30,", "uninitialized", "uses an address"),
        ("on 126,", "register-count", "uses v128"),
        ("on 254,", "register-count", "indexes past the last register"),
    ],
)
def test_indexed_operand_is_checked_as_the_register_that_it_reaches(check, bad, fault, pattern):
    body = f"""{LOAD}; {LOAD_NEXT}; s_waitcnt vmcnt(1)
               s_set_gpr_idx_on 0, gpr_idx(SRC0); v_not_b32 v2, v2; s_set_gpr_idx_off; {STORE}"""
    check("gfx942", body, "on 0,", bad, fault, pattern)


@pytest.mark.parametrize(
    ("good", "bad", "fault", "pattern"),
    [
        ("s[10:11]", "s[8:9]", "read-only-store", "writes 4 bytes"),
        ("4092", "4096", "out-of-bounds", "offset 4096"),
        ("4092", "4090", "misaligned", "low bits"),
        ("s2,", "s30,", "uninitialized", "comes from s30"),
    ],
)
def test_scalar_store(check, good, bad, fault, pattern):
    check("gfx942", "s_store_dword s2, s[10:11], 4092 glc", good, bad, fault, pattern)


def test_kernel_that_does_not_end(check):
    body = """s_mov_b32 s20, 0; again: s_barrier; s_add_u32 s20, s20, 2
              s_cmp_eq_u32 s20, 1000; s_cbranch_scc0 again"""
    limits = {"instruction_limit": 50000, "grid": 20, "block": 128}
    check("gfx942", body, "1000", "1001", "endless-kernel", "after 50000", **limits)


@pytest.mark.parametrize(
    ("bad", "fault"),
    [("s_trap 2", "trap"), ("s_branch 99", "bad-jump"), (".long 0xffffffff", "unsupported")],
)
def test_faults_that_stop_a_kernel_are_found_with_checks_off(check, bad, fault):
    check("gfx942", "s_nop 0", "s_nop 0", bad, fault, "", checks=0)


@pytest.mark.parametrize("target", TRITON_TARGETS)
def test_compiled_kernel_without_its_barriers_or_waits(sim, foreign, target):
    case = foreign[target, "conv2d_f16"]
    lines = disassemble(case["code"])
    barriers = [line for line in lines if line.text.startswith("s_barrier")]
    assert "lds-race" in launch(sim, case, erase(case["code"], *barriers))[0].faults
    waits = [line for line in lines if re.search("vmcnt|loadcnt", line.text)]
    launch(sim, case, erase(case["code"], *waits))[0].expect("missing-wait")
