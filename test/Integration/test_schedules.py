"""Each field of a schedule changes the machine code as it says, and leaves the result right."""

import re

import numpy as np
import oracle
import pytest
from oracle import CHANNELS_LAST, Conv, Gemm
from programs import Program, single_product

from tools import disassemble

F16 = "f16", "f16", "f32"
RAGGED = Gemm("mk,kn->mn", {"m": 150, "n": 200, "k": 328})
PADDED = Conv("conv", CHANNELS_LAST, 1, 2, 72, 64, (3, 3), (9, 8), (1, 1), (1, 1), (1, 1), (1, 1))
TILED = "tile = [64, 64, 64], waves = [2, 2], split_k = 1, "


def check(tools, rng, problem, schedule, target, types=F16, **options):
    """Returns the opcodes of the kernels."""
    code = tools.compile(single_product(problem, *types, schedule=schedule, **options), target)
    a, b = (oracle.random(rng, problem.shapes[i], types[i]) for i in (0, 1))
    oracle.assert_within(tools.run(code, [a, b]), *oracle.bounds(problem, a, b, types[2]))
    return " ".join(set().union(*disassemble(code).values()))


@pytest.mark.parametrize("overlap", ["none", "interleave", "ping_pong"])
@pytest.mark.parametrize(("prefetch", "buffers"), [(1, 1), (2, 2), (4, 1), (1, 3)])
def test_pipelines(tools, rng, prefetch, buffers, overlap):
    schedule = f"{TILED}prefetch = {prefetch}, buffers = {buffers}, overlap = {overlap}"
    for problem, target in [(RAGGED, "gfx942"), (PADDED, "gfx1201")]:
        assert ("s_setprio" in check(tools, rng, problem, schedule, target)) == (
            overlap == "ping_pong"
        )
        (kernel,) = tools.report["kernels"].values()
        assert kernel["lds_bytes"] == buffers * 2 * 64 * 64 * 2


@pytest.mark.parametrize("more", ["overlap = interleave", "overlap = ping_pong", "loaders = 2"])
@pytest.mark.parametrize("buffers", [2, 4])
def test_direct_copies_and_transposing_reads(tools, rng, buffers, more):
    for problem in (RAGGED, PADDED):
        schedule = f"{TILED}copy = direct, buffers = {buffers}, {more}"
        opcodes = check(tools, rng, problem, schedule, "gfx950")
        assert "ds_write" not in opcodes
        assert ("ds_read_b64_tr_b16" in opcodes) == (problem is RAGGED)


@pytest.mark.parametrize("target", ["gfx908", "gfx942", "gfx1100"])
def test_loaders(tools, rng, target):
    check(tools, rng, PADDED, f"{TILED}loaders = 3", target)
    waves = tools.report["launches"][0]["workgroup_size"][0] // (32 if "11" in target else 64)
    assert waves == 2 * 2 + 3


@pytest.mark.parametrize("tile", [[48, 80, 32], [112, 16, 48], [224, 96, 64]])
@pytest.mark.parametrize("layout", ["mk,nk->mn", "km,kn->mn"])
def test_tiles_that_are_no_powers_of_two(tools, rng, layout, tile):
    check(tools, rng, Gemm(layout, RAGGED.extents), f"tile = {tile}", "gfx942")


@pytest.mark.parametrize("band", [1, 3, 64])
@pytest.mark.parametrize("grid", ["tiles", "persistent", "stream_k"])
def test_grids(tools, rng, grid, band):
    problem = Gemm("bmk,bnk->bmn", {"b": 2, "m": 390, "n": 100, "k": 100})
    schedule = f"tile = [16, 16, 32], grid = {grid}, band = {band}"
    # This chip has few units, so that a workgroup takes several tiles.
    check(tools, rng, problem, schedule, "gfx1152", dynamic=band == 3)
    first, *rest = tools.report["launches"]
    assert (first["grid"][0] == 2 * 25 * 7) == (grid == "tiles")
    assert len(rest) == (grid == "stream_k")


def test_reading_ahead_ends_before_loaders_start_the_next_tile(tools, rng):
    schedule = """tile = [128, 128, 64], waves = [1, 4], grid = stream_k, prefetch = 2, buffers = 2,
                  loaders = 4, overlap = interleave, read_ahead = true"""
    check(tools, rng, Gemm("mk,kn->mn", {"m": 512, "n": 384, "k": 3584}), schedule, "gfx942")


def test_one_wave_copies_long_rows_without_bank_conflicts(tools, rng):
    schedule = "tile = [16, 16, 256], waves = [1, 1], copy = direct"
    check(tools, rng, Gemm("mk,nk->mn", {"m": 20, "n": 30, "k": 1024}), schedule, "gfx950")
    assert tools.report["launches"][0]["lds"]["bank_conflict_cycles"] == 0


@pytest.mark.parametrize("schedule", ["grid = stream_k", "prefetch = 3, split_k = 2"])
def test_steps_past_the_end_spare_zero_points(tools, rng, schedule):
    program = Program()
    a, b = (
        program.argument(t, shape)
        for t, shape in zip(["ui8", "i8"], PADDED.shapes[:2], strict=True)
    )
    za, zb = program.argument("i32"), program.argument("i32")
    clauses = f"zero_points({za}, {zb} : i32, i32)"
    program.returns(program.product(PADDED, a, b, "i32", clauses=clauses, schedule=schedule))
    x, w = (oracle.random(rng, value.shape, value.dtype) for value in (a, b))
    expected = PADDED(x.astype(np.int32) - 131, w.astype(np.int32) + 5)
    np.testing.assert_array_equal(tools.run(program, [x, w, 131, -5]), expected)


@pytest.mark.parametrize("channels", [24, 64])
def test_a_depthwise_filter_takes_wide_loads(tools, rng, channels):
    geometry = (3, 3), (30, 31), (1, 1), (1, 1), (1, 1), (1, 1)
    problem = Conv("conv", CHANNELS_LAST, channels, 3, 1, 1, *geometry)
    assert not re.search("buffer_load_(u|s)?short", check(tools, rng, problem, "", "gfx942"))


def test_a_standby_drops_a_tile_that_would_take_minutes_to_compile(tools, rng):
    problem = Gemm("mk,nk->mn", {"m": 40, "n": 21, "k": 131})
    schedule = "tile = [256, 16, 128], waves = [4, 1], split_k = 1"
    check(tools, rng, problem, schedule, "gfx1201", ("i8", "i8", "i32"), dynamic=True)
    ran = tools.report["kernels"][tools.report["launches"][0]["kernel"]]
    wide = tools.report["kernels"]["f_0"]
    assert ran is not wide
    assert wide["lds_bytes"] >= (256 + 16) * 128 > ran["lds_bytes"]
