"""A few hundred random programs. `scripts/random-programs` runs any number."""

import pytest
import random_programs
from marks import quick
from random_fast_paths import RandomFastPath
from random_reductions import RandomReduction
from random_tiles import RandomTileProgram


@pytest.mark.parametrize("seed", quick(range(200), range(16)))
def test_random_program(tools, seed):
    if reproducer := random_programs.check(tools, seed):
        pytest.fail(reproducer, pytrace=False)


# These meet the faults of docs/llvm-faults.md, a split sum of one column that is updated in
# place, a copy from one address, and a long chain of branches after a WMMA.
@pytest.mark.parametrize("seed", [30, 55, 63, 320, 337, 1010, 2094])
def test_rare_program_on_gfx1250(tools, seed):
    if reproducer := random_programs.check(tools, seed, target="gfx1250"):
        pytest.fail(reproducer, pytrace=False)


@pytest.mark.parametrize("seed", quick(range(300), range(16)))
def test_random_reduction(tools, seed):
    if reproducer := random_programs.check(tools, seed, RandomReduction):
        pytest.fail(reproducer, pytrace=False)


@pytest.mark.parametrize("seed", quick(range(400), range(16)))
def test_random_fast_path(tools, seed):
    if reproducer := random_programs.check(tools, seed, RandomFastPath):
        pytest.fail(reproducer, pytrace=False)


# These meet a map in a pipeline's prologue, and the hazards of docs/llvm-faults.md.
RARE_TILE_SEEDS = [569, 561, 918]


@pytest.mark.parametrize("seed", [*RARE_TILE_SEEDS, *quick(range(500), range(16))])
def test_random_tile_program(tools, seed):
    if reproducer := random_programs.check(tools, seed, RandomTileProgram):
        pytest.fail(reproducer, pytrace=False)
