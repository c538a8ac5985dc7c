"""ck-run and ck-profiler on an NVIDIA card, against the CPU reference."""

import json
from pathlib import Path

import pytest
import random_programs
from catalogue import FUNCTIONS, make_inputs
from random_reductions import RandomReduction

from tools import BUILD, ROOT, Tools, execute

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="there is no NVIDIA GPU"),
]


@pytest.fixture
def card(tmp_path):
    return Tools(tmp_path, "cuda")


@pytest.fixture(params=["own", "sm_80"])
def target(request, card):
    """Every card takes the PTX of sm_80, if it has the shared memory."""
    if request.param != "own":
        return request.param
    card.reported_run(ROOT / "examples/gated.mlir")
    return card.report["target"]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_catalogue(card, rng, name):
    function = FUNCTIONS[name]
    card.run(function.text, make_inputs(rng, function), "--verify", results=len(function.results))
    assert card.report["device"] == "cuda"


@pytest.mark.parametrize("seed", range(150))
def test_random_reduction(card, target, seed):
    reproducer = random_programs.check(card, seed, RandomReduction, target)
    assert not reproducer, reproducer


def test_tuning(card):
    database = card.new_path(".json")
    card.reported_run(ROOT / "examples/gated.mlir", "--tune", "--tuning-db", database)
    assert json.loads(database.read_text())["entries"]


def test_the_profiler_measures():
    done = execute(BUILD / "bin/ck-profiler", "gemm", 1, 1, 1, 2, 0, 1, 512, 512, 512, -1, -1, -1)
    assert "Best Perf" in done.out
    assert "modelled" not in done.out
