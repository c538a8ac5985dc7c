"""A few hundred random programs. `scripts/random-programs` runs any number."""

import pytest
import random_programs


@pytest.mark.parametrize("seed", range(200))
def test_random_program(tools, seed):
    if reproducer := random_programs.check(tools, seed):
        pytest.fail(reproducer, pytrace=False)
