"""A few hundred programs of random scalar code. `scripts/random-scalars` runs any number."""

import os
import sys

import numpy as np
import oracle
import pytest
import random_scalars
import scalar_oracle
import scalar_programs
from marks import quick

from tools import BUILD, ROOT, TARGETS, execute


@pytest.mark.parametrize("target", quick(TARGETS, ["gfx942", "gfx1250"]))
def test_random_scalars(target):
    """In a process of its own, as the simulator reads its options once."""
    script = ROOT / "test/Support/run_random_scalars.py"
    options = "60", f"--first={60 * TARGETS.index(target)}", "--jobs=1", "--targets", target
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    assert "60 of 60" in execute(sys.executable, script, *options, env=environment).err


@pytest.mark.parametrize("name", scalar_oracle.FORMATS)
def test_the_oracle_reads_and_rounds_as_ml_dtypes_does(rng, name):
    width = scalar_oracle.width_of(name)
    bits = scalar_oracle.wrap(rng.integers(0, 2**64, 9999, np.uint64), width)
    with np.errstate(all="ignore"):
        values = scalar_oracle.decode(bits, name)
        np.testing.assert_array_equal(values, scalar_programs.to_array(bits, name).astype(float))
        assert (scalar_oracle.encode(values, name) == bits)[~np.isnan(values)].all()
        if name in oracle.DTYPES:
            x = np.float32(values * rng.uniform(0.5, 1.5, len(values))).astype(float)
            rounded = x.astype(oracle.DTYPES[name]).astype(float)
            np.testing.assert_array_equal(scalar_oracle.round_to(x, name), rounded)


@pytest.mark.parametrize("seed", range(40))
def test_the_cpu_reference_is_as_exact_as_the_oracle(tools, seed):
    programs = map(random_scalars.generate, range(1000 + 20 * seed, 2000))
    program = next(
        x for x in programs if x.place == "map" and x.result.type in scalar_oracle.FORMATS
    )
    arguments = [x[0] for x in program.arguments()]
    low, high, nan = tools.reference(program.source(), arguments)
    values, _ = scalar_programs.evaluate(program.result, program.data)
    expected = np.broadcast_to(values[program.result], program.shape)[0]
    np.testing.assert_array_equal(nan, np.isnan(expected))
    for end in (low, high):
        np.testing.assert_array_equal(*(scalar_oracle.encode(x, "f64") for x in (end, expected)))
