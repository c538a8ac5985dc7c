"""gfx1250's addressing, asynchronous copies and tensor DMA, and the checks of them."""

import numpy as np
import pytest
from hipsim import TIMING_ON, TIMING_ONLY, aligned
from lanes import compute, random_words, run_lanes
from toolchain import assemble

TARGET = "gfx1250"
LANE = np.arange(32, dtype=np.uint32)


def describe_buffer(size, last=0):
    return (
        f"s_or_b32 s13, s13, {size % 128 << 25}; s_mov_b32 s14, {size >> 7}; s_mov_b32 s15, {last};"
    )


@pytest.mark.parametrize(
    ("body", "words"),
    [
        # The vector offset is signed, and only it is scaled.
        (
            """v_sub_nc_u32 v4, 0, v0
            global_load_b64 v[70:71], v4, s[12:13] offset:400 scale_offset""",
            100 - 2 * LANE,
        ),
        ("flat_load_b32 v70, v0, s[12:13] scale_offset", LANE),
        (
            "s_mov_b32 s20, 5; s_load_b64 s[22:23], s[12:13], s20 offset:4 scale_offset;"
            "s_wait_kmcnt 0; v_mov_b32 v70, s22",
            11 + 0 * LANE,
        ),
        # soffset counts in the range check. The word 0 stands for a lane that is out of range.
        (
            describe_buffer(200)
            + "s_mov_b32 s20, 160; buffer_load_b32 v70, v1, s[12:15], s20 offen",
            (40 + LANE) * (LANE < 10),
        ),
        # The offsets do not wrap at 32 bits.
        (
            describe_buffer(200)
            + "v_mov_b32 v4, -4; buffer_load_b32 v70, v4, s[12:15], null offen offset:8",
            0 * LANE,
        ),
        # A stride of 3 times 4, and a size in bytes.
        (
            describe_buffer(200, 3 << 12 | 1 << 26)
            + "buffer_load_b32 v70, v0, s[12:15], null idxen",
            3 * LANE * (LANE < 17),
        ),
        (
            describe_buffer(2**32 + 8)
            + "s_buffer_load_b32 s20, s[12:15], 12; s_wait_kmcnt 0; v_mov_b32 v70, s20",
            3 + 0 * LANE,
        ),
    ],
)
def test_addressing(sim, body, words):
    memory = random_words(TARGET, 4).ravel()
    memory[0] = 0
    np.testing.assert_array_equal(compute(sim, TARGET, body, LANE, memory=memory), memory[words])


def run(sim, body, arrays, lds=1024, **options):
    code = assemble(TARGET, f"v_lshlrev_b32 v1, 4, v0; {body}".replace(";", "\n"), lds=lds)
    return sim.run(TARGET, code, arrays, **options)


@pytest.mark.parametrize("size", [1, 4, 8, 16])
def test_async_copies(sim, size):
    """The lanes' order turns round on the way, and the offset moves both addresses."""
    source = random_words(TARGET, 5).view(np.uint8).ravel()
    result = np.zeros_like(source)
    body = f"""v_mul_u32_u24 v2, {size}, v0; v_sub_nc_u32 v3, {31 * size}, v2
        global_load_async_to_lds_b{8 * size} v3, v0, s[8:9] offset:16 scale_offset
        s_wait_asynccnt 0; global_store_async_from_lds_b{8 * size} v2, v2, s[10:11] offset:16"""
    run(sim, body, [source, result]).expect_clean()
    moved = slice(16, 16 + 32 * size)
    np.testing.assert_array_equal(result[moved], source[moved].reshape(32, -1)[::-1].ravel())
    assert not result[moved.stop :].any()


def describe_tile(address, lds, tensor, tile, strides, size=2, pad=None, rows=None, flags=0):
    """Returns code that puts a descriptor in s[20:39]. Lists start with the contiguous axis."""
    tensor, tile, strides = ([*x, 0, 0, 0, 0] for x in (tensor, tile, strides))
    first = 1 | lds << 32 | 2 << 126
    second = flags | size.bit_length() - 1 << 16 | tensor[0] << 48 | tensor[1] << 80
    second |= (
        tile[0] << 112 | tile[1] << 128 | tile[2] << 144 | strides[0] << 160 | strides[1] << 208
    )
    rest = tensor[2] | tensor[3] << 32 | strides[2] << 64 | tile[3] << 112
    rest |= (strides[3] | tensor[4] << 48 | tile[4] << 80) << 128
    if pad:
        second |= 1 << 20 | pad[0].bit_length() - 4 << 22 | pad[1] // 4 - 1 << 25
    if rows:
        first, rest = first | 1 << 31, sum(row << 16 * at for at, row in enumerate(rows))
    bits = first | second << 128 | rest << 384
    words = "".join(f"s_mov_b32 s{20 + n}, {bits >> 32 * n & 0xFFFFFFFF};" for n in range(20))
    return words + f"s_or_b64 s[22:23], s[22:23], {address};"


GROUPS = "s[20:23], s[24:31], s[32:35], s[36:39];"
LOAD, STORE = "tensor_load_to_lds " + GROUPS, "tensor_store_from_lds " + GROUPS
SOURCE, RESULT = "s[8:9]", "s[10:11]"


def load_tile(sim, source, count, descriptor):
    """Returns the first `count` elements of LDS, which start as ones."""
    result = np.zeros(count, source.dtype)
    fill = "".join(f"ds_store_b128 v1, v[4:7] offset:{512 * n};" for n in range(8))
    body = f"v_mov_b64 v[4:5], -1; v_mov_b64 v[6:7], -1; {fill} s_wait_dscnt 0; {descriptor} {LOAD}"
    body += describe_tile(RESULT, 0, [count], [count], [], source.itemsize) + STORE
    run(sim, body, [source, result], lds=4096).expect_clean()
    return result


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32, np.uint64])
@pytest.mark.parametrize(
    ("tensor", "tile"),
    [
        ((5, 37), (6, 16)),
        ((9, 7), (4, 12)),
        ((3, 2, 9), (2, 3, 8)),
        ((1, 3, 2, 3, 5), (2, 2, 2, 2, 4)),
    ],
)
def test_tile_is_cut_to_its_tensor(sim, dtype, tensor, tile):
    source = np.random.default_rng(0).integers(1, 255, tensor).astype(dtype)
    strides = [stride // source.itemsize for stride in source.strides[-2::-1]]
    shared = tuple(slice(min(pair)) for pair in zip(tensor, tile, strict=True))
    fields = tensor[::-1], tile[::-1], strides, source.itemsize
    expected = np.zeros(tile, dtype)
    expected[shared] = source[shared]
    got = load_tile(sim, source, expected.size, describe_tile(SOURCE, 0, *fields))
    np.testing.assert_array_equal(got, expected.ravel())

    # A store leaves out what a load fills with zeros.
    result, expected = np.zeros_like(source), np.zeros_like(source)
    expected[shared] = source[shared]
    body = describe_tile(SOURCE, 0, *fields) + LOAD + describe_tile(RESULT, 0, *fields) + STORE
    run(sim, body, [source, result]).expect_clean()
    np.testing.assert_array_equal(result, expected)


MATRIX = np.random.default_rng(1).integers(1, 60000, (12, 40)).astype(np.uint16)


def test_padding_is_skipped(sim):
    descriptor = describe_tile(SOURCE, 0, [40, 12], [24, 4], [40], pad=(32, 12))
    expected = np.pad(MATRIX[:4, :24].reshape(-1, 16), [(0, 0), (0, 6)], constant_values=0xFFFF)
    np.testing.assert_array_equal(
        load_tile(sim, MATRIX, expected.size, descriptor), expected.ravel()
    )


def test_gather(sim):
    descriptor = describe_tile(SOURCE, 0, [40, 12], [8, 4], [40], rows=[7, 2, 11, 12])
    expected = np.pad(MATRIX[[7, 2, 11], :8], [(0, 1), (0, 0)])
    np.testing.assert_array_equal(load_tile(sim, MATRIX, 32, descriptor), expected.ravel())


def test_iteration(sim):
    # Three passes of two rows, each 16 elements further in LDS and four rows further in memory.
    descriptor = describe_tile(
        SOURCE, 0, [40, 12, 0, 16], [8, 2, 0, 2], [40, 0, 160], flags=1 << 19
    )
    expected = MATRIX[[0, 1, 4, 5, 8, 9], :8]
    np.testing.assert_array_equal(load_tile(sim, MATRIX, 48, descriptor), expected.ravel())


TILE = describe_tile(SOURCE, 0, [256], [256], [])
ASYNC = "global_load_async_to_lds_b128 v1, v1, s[8:9];"
ASYNC_STORE = "global_store_async_from_lds_b128 v1, v1, s[10:11];"
READ, WRITE = "ds_load_b32 v2, v1;", "ds_store_b128 v1, v[4:7];"
ZEROS = "v_mov_b64 v[4:5], 0; v_mov_b64 v[6:7], 0;"
BARRIER = "s_barrier_signal -1; s_barrier_wait -1;"


def buffers():
    return [random_words(TARGET, 8), random_words(TARGET, 8, 1)]


@pytest.mark.parametrize(
    ("first", "wait", "second"),
    [
        (ASYNC, "asynccnt", READ),
        (ASYNC, "asynccnt", ASYNC),
        (ASYNC, "asynccnt", ASYNC_STORE),
        (TILE + LOAD, "tensorcnt", READ),
        (TILE + LOAD, "tensorcnt", ASYNC),
        (WRITE, "dscnt", ASYNC_STORE),
        (WRITE, "dscnt", TILE + STORE),
        (WRITE + "s_wait_dscnt 0;" + ASYNC_STORE, "asynccnt", WRITE),
        (WRITE + "s_wait_dscnt 0;" + TILE + STORE, "tensorcnt", WRITE),
    ],
)
def test_each_copy_needs_its_own_counter(sim, first, wait, second):
    run(sim, f"{ZEROS} {first} s_wait_{wait} 0; {second}", buffers()).expect_clean()
    others = {"asynccnt", "tensorcnt", "dscnt", "loadcnt", "storecnt", "xcnt"} - {wait}
    waits = f"s_wait_{wait} 1;" + "".join(f"s_wait_{name} 0;" for name in sorted(others))
    run(sim, f"{ZEROS} {first} {waits} {second}", buffers()).expect("missing-wait", "accesses LDS")


@pytest.mark.parametrize(("copy", "wait"), [(ASYNC, "asynccnt"), (TILE + LOAD, "tensorcnt")])
def test_barrier_orders_only_a_finished_copy(sim, copy, wait):
    def attempt(before, after):
        body = f"s_bitcmp1_b32 ttmp8, 25; s_cbranch_scc1 on; {copy} {before} on: {BARRIER} {after}"
        return run(sim, f"{body} v_and_b32 v1, 511, v1; {READ}", buffers(), block=64)

    attempt(f"s_wait_{wait} 0;", "").expect_clean()
    attempt("", f"s_wait_{wait} 0;").expect("lds-race", "had not waited for")


@pytest.mark.parametrize(
    ("body", "fault", "pattern"),
    [
        (
            describe_tile(SOURCE, 0, [513], [513], [], 1)
            + LOAD
            + "s_wait_tensorcnt 0;"
            + describe_tile(SOURCE, 512, [513], [513], [], 1)
            + LOAD,
            "out-of-bounds",
            "1024 bytes of LDS",
        ),
        (describe_tile(SOURCE, 0, [8, 2], [8, 2], [512]) + LOAD, "out-of-bounds", "reads 16"),
        (
            describe_tile(SOURCE, 0, [8, 2], [65535] * 5, [8]) + LOAD,
            "out-of-bounds",
            "no LDS holds",
        ),
        (describe_tile(RESULT, 0, [8], [8], []) + STORE, "uninitialized", "stores a value"),
        (ASYNC_STORE, "uninitialized", "stores a value"),
        (TILE + "s_mov_b32 s27, s60;" + LOAD, "uninitialized", "uses an address"),
        (TILE + "s_bitset0_b32 s23, 31;" + LOAD, "unsupported", "type 2"),
        (TILE + "s_bitset1_b32 s24, 18;" + LOAD, "unsupported", "barriers in LDS"),
        (TILE + "s_bitset1_b32 s24, 1;" + LOAD, "ambiguous", "multicast mask 0x2"),
        (
            "v_add_nc_u32 v2, 600, v1; global_load_async_to_lds_b128 v2, v1, s[8:9]",
            "out-of-bounds",
            "LDS",
        ),
    ],
)
def test_faulty_copies(sim, body, fault, pattern):
    run(sim, body, buffers()).expect(fault, pattern)


def test_copies_that_do_nothing(sim):
    """A descriptor with a count of 0, and a lane with an address that no LDS has."""
    body = "v_mov_b32 v2, 0x7fffffff; global_load_async_to_lds_b128 v2, v2, s[8:9];"
    outcome = run(sim, body + TILE + "s_mov_b32 s20, 0;" + LOAD, buffers()).expect_clean()
    assert outcome.counters["lds"]["bytes"] == 0


def test_tensor_load_as_amd_encodes_it(sim):
    """DIM, DMASK and VADDR4 are 0 there, which LLVM does not decode."""
    source, result = buffers()
    body = TILE + ".long 0xd0310000, 0, 0x7c7c1814; s_wait_tensorcnt 0;" + ASYNC_STORE
    run(sim, body, [source, result]).expect_clean()
    np.testing.assert_array_equal(result[:4], source[:4])


def test_all_of_the_lds(sim):
    body = "v_add_nc_u32 v4, 327680 - 128, v1; ds_store_b32 v4, v10; ds_load_b32 v70, v4"
    np.testing.assert_array_equal(compute(sim, TARGET, body, LANE, lds=320 << 10), LANE)
    run_lanes(sim, TARGET, body, LANE, lds=319 << 10)[0].expect("out-of-bounds")


@pytest.mark.parametrize(
    ("access", "pitch", "cycles", "conflicts"),
    [
        ("ds_load_b32 v4, v2", 8, 1, 0),
        ("ds_load_b32 v4, v2", 16, 2, 1),
        ("ds_load_b128 v[4:7], v2", 144, 2, 0),
        ("ds_load_b128 v[4:7], v2", 128, 16, 14),
        (TILE + LOAD, 0, 2, 0),
    ],
)
def test_64_banks(sim, access, pitch, cycles, conflicts):
    outcome = run(sim, f"v_mul_u32_u24 v2, {pitch}, v0; {access}", buffers(), lds=8192)
    lds = outcome.expect_clean().counters["lds"]
    assert (lds["cycles"], lds["bank_conflict_cycles"]) == (cycles, conflicts)


def test_time_of_a_tensor_load_is_that_of_its_bytes(sim):
    """One workgroup has L2 to itself, so the 256 bytes a cycle into the WGP bound it."""

    def get_cycles(rows):
        body = describe_tile(SOURCE, 0, [1024, rows], [1024, rows], [0], 1) + LOAD
        outcome = run(sim, body, [*map(aligned, buffers())], lds=1 << 18, timing=TIMING_ON)
        return outcome.expect_clean().timing["cycles"]

    assert get_cycles(256) - get_cycles(128) == pytest.approx(128 * 1024 / 256, rel=0.02)


@pytest.mark.parametrize(("mask", "bytes_per_cycle"), [(0, 11250 / 128), (3, 2 * 11250 / 128)])
def test_multicast_shares_a_read_of_l2(sim, mask, bytes_per_cycle):
    """128 WGPs share an L2. The launch takes its clusters from the kernel's metadata."""

    def get_cycles(rows):
        body = describe_tile(SOURCE, 0, [1024, rows], [1024, rows], [0], 1, flags=mask) + LOAD
        text = body.replace(";", "\n")
        code = assemble(TARGET, text, lds=1 << 18, metadata=".cluster_dims: [2, 1, 1],")
        arrays = [*map(aligned, buffers())]
        outcome = sim.run(TARGET, code, arrays, grid=256, block=32, timing=TIMING_ONLY)
        return outcome.expect_clean().timing["cycles"]

    assert get_cycles(256) - get_cycles(128) == pytest.approx(128 * 1024 / bytes_per_cycle, 0.02)
