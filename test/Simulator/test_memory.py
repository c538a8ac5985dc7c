"""Loads, stores and atomics of every space, and whole programs that need a stack."""

import itertools
from ctypes import c_void_p

import numpy as np
import pytest
from hipsim import TARGETS, wave_size
from lanes import compute, random_words
from toolchain import compile_c, compile_for_host

# Private arrays, calls, recursion, pointers into any space, and lanes that diverge.
PROGRAM = """
    typedef unsigned u32;
    typedef u32 Wide __attribute__((ext_vector_type(16)));
    static const u32 primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
    __attribute__((noinline)) static u32 mix(u32 *at, u32 by) { return *at = *at * 31 + by; }
    __attribute__((noinline)) static u32 fibonacci(u32 n) {
        return n < 2 ? n : fibonacci(n - 1) + 2 * fibonacci(n - 2);
    }
    static u32 twice(u32 x) { return 2 * x; }
    static u32 (*const volatile table[])(u32) = {twice, fibonacci};

    static u32 work(u32 seed, u32 uniform, u32 *global, u32 *shared) {
        u32 words[40];
        signed char bytes[50];
        Wide wide = seed;
        for (u32 i = 0; i < 40; ++i) words[i] = seed * (i + 1) >> 3;
        for (u32 i = 0; i < 50; ++i) bytes[i] = seed >> i % 24;
        *shared = 1;
        u32 sum = 0;
        for (u32 i = 0; i < seed % 7 + 1; ++i) {
            if (words[(seed + i) % 40] % 5 == 0) continue;
            if (sum % 11 == 10) break;
            u32 *choices[] = {&words[sum % 40], global, shared};
            sum += mix(choices[(seed >> i) % 3], bytes[sum % 50]) + primes[sum % 8];
            wide[(uniform + i) % 16] += sum;
        }
        switch (seed % 4) { case 0: sum ^= 0x55; break; case 1: sum += *shared; case 2: sum *= 3; }
        return sum + wide[uniform * 5 % 16] + wide[seed % 16] + table[seed >> 9 & 1](seed % 6);
    }
"""


@pytest.mark.parametrize(
    ("target", "flag"),
    [
        *itertools.product([*TARGETS, "gfx906", "gfx1036", "gfx1150", "gfx1200"], ["-O0", "-O2"]),
        *itertools.product(["gfx1030", "gfx1103", "gfx1201"], ["-mwavefrontsize64"]),
    ],
)
def test_program_with_a_stack(sim, target, flag):
    seeds, state = np.random.default_rng(5).integers(0, 2**32, (2, 200), np.uint32)
    expected = np.stack([seeds, state])
    host = """void run(u32 *seeds, u32 *state) {
        for (u32 i = 0, shared; i < 200; ++i)
            seeds[i] = work(seeds[i], i / 100, state + i, &shared);
    }"""
    compile_for_host(PROGRAM + host).run(*(c_void_p(row.ctypes.data) for row in expected))

    kernel = """KERNEL kernel(GLOBAL u32 *seeds, GLOBAL u32 *state) {
        LDS u32 shared[100];
        u32 i = GROUP * __builtin_amdgcn_workgroup_size_x() + LANE;
        seeds[i] = work(seeds[i], GROUP, (u32 *)(state + i), (u32 *)&shared[LANE]);
    }"""
    code = compile_c(target, PROGRAM + kernel, flag)
    outcome = sim.run(target, code, [seeds, state], grid=2, block=100).expect_clean()
    np.testing.assert_array_equal([seeds, state], expected)
    assert outcome.counters["scratch_bytes"] > 0


@pytest.mark.parametrize("target", TARGETS)
def test_ids_in_three_dimensions(sim, target):
    source = """KERNEL kernel(GLOBAL unsigned char (*out)[3][2][4][3][7][6]) {
        #define ID(kind, axis) __builtin_amdgcn_##kind##_id_##axis()
        unsigned char ids[] = {ID(workgroup, z), ID(workgroup, y), ID(workgroup, x),
                               ID(workitem, z), ID(workitem, y), ID(workitem, x)};
        for (int i = 0; i < 6; ++i) out[ids[0]][ids[1]][ids[2]][ids[3]][ids[4]][ids[5]][i] = ids[i];
    }"""
    out = np.zeros((5, 3, 2, 4, 3, 7, 6), np.uint8)
    sim.run(
        target, compile_c(target, source), [out], grid=(2, 3, 5), block=(7, 3, 4)
    ).expect_clean()
    np.testing.assert_array_equal(out, np.stack(np.indices(out.shape[:-1]), -1))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("int", "i4"), ("unsigned", "u4"), ("long", "i8"), ("float", "f4"), ("double", "f8")],
)
@pytest.mark.parametrize("target", TARGETS)
def test_atomics(sim, target, name, dtype):
    operations = {"add": np.add, "sub": np.subtract, "min": np.minimum, "max": np.maximum}
    if dtype[0] != "f":
        operations |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    updates = "".join(
        f"""__scoped_atomic_fetch_{op}(&cells[{i}], x, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
            __scoped_atomic_fetch_{op}(&out[{i}], x, __ATOMIC_SEQ_CST, __MEMORY_SCOPE_DEVICE);"""
        for i, op in enumerate(operations)
    )
    source = f"""KERNEL kernel(GLOBAL {name} *in, GLOBAL {name} *out, GLOBAL {name} *tickets) {{
        LDS {name} cells[8];
        {name} x = in[GROUP * 96 + LANE];
        if (LANE < 8) cells[LANE] = 77;
        SYNC();
        {updates}
        tickets[GROUP * 96 + LANE] = __atomic_fetch_add(&out[7], 1, __ATOMIC_RELAXED);
        SYNC();
        if (LANE < 7) out[8 + GROUP * 8 + LANE] = cells[LANE];
    }}"""
    values = np.random.default_rng(6).integers(-5000, 5000, (3, 96)).astype(dtype)
    if dtype[0] != "f":
        values |= 9
    out, tickets = np.full((4, 8), 77, dtype), np.zeros(3 * 96, dtype)
    code = compile_c(target, source, "-munsafe-fp-atomics")
    sim.run(target, code, [values, out, tickets], grid=3, block=96).expect_clean()
    for row, operands in zip(out, [values.ravel(), *values], strict=True):
        expected = [f.reduce(operands, initial=77, dtype=dtype) for f in operations.values()]
        np.testing.assert_array_equal(row[: len(expected)], expected)
    np.testing.assert_array_equal(np.sort(tickets), np.arange(77, 77 + tickets.size))


def describe_buffer(target, size):
    """Returns code that makes s[12:15] a descriptor of the first `size` bytes of `memory`."""
    if target == "gfx1250":
        low = f"s_or_b32 s13, s13, {size % 128 << 25};"
        return f"{low} s_mov_b32 s14, {size >> 7}; s_mov_b32 s15, 0;"
    flags = 0x27000 if wave_size(target) == 64 else 0x31027000
    return f"s_and_b32 s13, s13, 0xffff; s_mov_b32 s14, {size}; s_mov_b32 s15, {flags};"


def no_offset(target):
    return "null" if target.startswith("gfx12") else "0"


@pytest.mark.parametrize("target", TARGETS)
def test_buffer_range_check_is_per_dword(sim, target):
    memory = random_words(target, 4).ravel()[:70].copy()
    original = memory.copy()
    offsets = np.arange(wave_size(target), dtype=np.uint32) * 16
    offsets[3] |= 0x80000000
    tail = f"v10, s[12:15], {no_offset(target)} offen offset:16"
    body = f"buffer_load_dwordx4 v[70:73], {tail}; v_not_b32 v4, v1; buffer_store_dword v4, {tail}"
    got = compute(sim, target, describe_buffer(target, 264) + body, offsets, 4, memory=memory)

    words = (offsets + 16) // 4 + np.arange(4)[:, None]
    np.testing.assert_array_equal(got, np.where(words < 66, original.take(words, mode="clip"), 0))
    (stored,) = np.nonzero(words[0] < 66)
    original[words[0, stored]] = ~(4 * stored).astype(np.uint32)
    np.testing.assert_array_equal(memory, original)


@pytest.mark.parametrize(("target", "flags"), [("gfx942", 0), ("gfx1100", 0x27000)])
def test_buffer_with_the_wrong_flags_reads_zero(sim, target, flags):
    body = f"s_mov_b32 s15, {flags}; buffer_load_dword v70, v1, s[12:15], 0 offen"
    words = random_words(target, 1)
    assert not compute(sim, target, describe_buffer(target, 64) + body, words, memory=words).any()


@pytest.mark.parametrize(
    ("target", "load", "expected"),
    [
        ("gfx1030", "short_d16", lambda old, new: old & 0xFFFF0000 | new & 0xFFFF),
        ("gfx1100", "ubyte_d16_hi", lambda old, new: old & 0xFFFF | (new & 0xFF) << 16),
        ("gfx1201", "sbyte_d16", lambda old, new: old & 0xFFFF0000 | new.astype("i1").astype("u2")),
        ("gfx942", "short_d16_hi", lambda old, new: new << 16),
        ("gfx942", "sshort", lambda old, new: new.astype("i2").astype("u4")),
    ],
)
def test_narrow_loads(sim, target, load, expected):
    old, new = random_words(target, 2)
    body = f"v_mov_b32 v70, v10; global_load_{load} v70, v1, s[12:13]"
    np.testing.assert_array_equal(compute(sim, target, body, old, memory=new), expected(old, new))


@pytest.mark.parametrize(("load", "dtype"), [("b128 v[70:73]", "u2"), ("b64 v[70:71]", "u1")])
def test_transposing_global_load(sim, load, dtype):
    memory = random_words("gfx1201", 4).view(dtype).ravel()[:256].copy()
    words = 2 * memory.itemsize
    body = f"v_mul_u32_u24 v4, {words}, v1; global_load_tr_{load}, v4, s[12:13]"
    got = compute(sim, "gfx1201", body, np.zeros(32, np.uint32), words, memory=memory)
    np.testing.assert_array_equal(
        got.T.copy().view(dtype).reshape(4, 8, 8), memory.reshape(4, 8, 8).transpose(0, 2, 1)
    )


@pytest.mark.parametrize("target", ["gfx908", "gfx942", "gfx1030"])
def test_load_into_lds_writes_zeros_for_lanes_out_of_range(sim, target):
    memory = random_words(target, 2).ravel()
    body = """s_mov_b32 m0, 64; buffer_load_dword v1, s[12:15], 0 offen offset:8 lds
              s_waitcnt vmcnt(0); ds_read_b32 v70, v1 offset:72"""
    got = compute(sim, target, describe_buffer(target, 88) + body, memory, memory=memory, lds=512)
    np.testing.assert_array_equal(got, np.pad(memory[2:22], (0, len(got) - 20)))
