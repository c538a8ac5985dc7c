"""bench/chooser.py, and the weights that it gave."""

import csv
import re
import sys

import pytest
from weights import samples

from tools import BUILD, ROOT, execute

SCRIPT = sys.executable, ROOT / "bench/chooser.py"


@pytest.mark.parametrize(("target", "absent"), [("gfx942", {"cluster"}), ("gfx1250", set())])
def test_stored_schedules_are_those_that_the_compiler_lists(target, absent):
    problem = samples.parse_problem("conv 2 64 32 14 3 1")
    for schedule in samples.list_schedules(samples.write_program(problem, "f16"), target)[:40:13]:
        fixed = samples.write_program(problem, "f16", schedule)
        assert schedule.keys() == set(samples.FIELDS) - absent
        assert samples.list_schedules(fixed, target) == [schedule]


@pytest.mark.full
def test_a_fit_follows_the_times(tmp_path):
    """If a second launch took 3 us more, its weight would have to grow."""
    path = tmp_path / "times.csv"
    execute(*SCRIPT, "collect", path, "gfx1100", 3)

    def fit():
        return float(re.search(r"\.launch = (\S+),", execute(*SCRIPT, "fit", path).out)[1])

    before = fit()
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    split = [row for row in rows if row["split_k"] != "1"]
    assert 0 < len(split) < len(rows)
    for row in split:
        row["us"] = float(row["us"]) + 3
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, samples.COLUMNS)
        writer.writeheader()
        writer.writerows(rows)
    assert fit() > 1.3 * before


@pytest.mark.full
def test_a_build_beside_itself():
    out = execute(*SCRIPT, "check", BUILD, "gfx942", "--every=200").out
    assert out.endswith("1 rows: 1.000, from 1.00 to 1.00\n")
