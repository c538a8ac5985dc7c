"""Holds the simulator and its timing model to AITER's kernels that have published times.

python bench/aiter.py check PATH/TO/aiter    runs each with checks on, and compares with NumPy
python bench/aiter.py times PATH/TO/aiter    sets modelled times beside the published ones
"""

import argparse
import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from aiter_kernels import launcher
from aiter_kernels.checkout import Measurement, read_measurements
from aiter_kernels.problems import Kernel, Problem
from aiter_kernels.repairs import repair
from comparison.cache import Json
from comparison.machine import Failure, Machine
from comparison.report import format_header, format_line
from host import BUILD

# Of the largest element. Results are bf16, and so are the partial sums of a split.
TOLERANCE = 0.01
ROWS_PER_KERNEL = 16
COMPUTE_UNITS = {"gfx942": 304, "gfx950": 256}


def check_kernel(machine: Machine, problem: Problem) -> tuple[list[str], bool]:
    """Returns the kernel's cells of the table, and whether it ends up clean and right."""
    data, expected = problem.make_data(np.random.default_rng(0))
    original, repaired = problem.kernel.path.read_bytes(), repair(problem.kernel)
    attempts = [(original, True), (repaired, False)]
    faults: list[str] = []
    for code, checks_wait_states in attempts:
        try:
            result = launcher.run(machine, problem, code, data, checks_wait_states)
        except Failure as failure:
            faults.append(", ".join(sorted({f.split(":")[0] for f in str(failure).splitlines()})))
            continue
        error = abs(result - expected.ravel()).max() / abs(expected).max()
        cells = ["".join(faults), "yes" * (code != original), f"{error:.2%}"]
        return cells, bool(error <= TOLERANCE)
    return [faults[0], "", f"still {faults[1]}"], False


def check(machine: Machine, measurements: list[Measurement]) -> bool:
    """A kernel with findings runs again, repaired and without the check of wait states."""
    problems = {row.problem.kernel: row.problem.shrink() for row in measurements}
    print(format_header(["Target", "Kernel", "Problem", "Findings", "Repaired", "Largest error"]))
    passed = 0
    for kernel, problem in problems.items():
        cells, is_right = check_kernel(machine, problem)
        print(format_line([kernel.target, kernel.path.stem, problem, *cells]), flush=True)
        passed += is_right
    print(f"\n{passed} of {len(problems)} are within {TOLERANCE:.0%} of NumPy's largest element")
    return passed == len(problems)


@dataclass(frozen=True)
class Row:
    kernel: Kernel
    measured: float
    timing: Json


def model_rows(machine: Machine, measurements: list[Measurement]) -> list[Row]:
    """Takes each kernel's rows at even steps from the quickest to the slowest."""
    by_kernel: dict[Kernel, dict[Problem, float]] = defaultdict(dict)
    for row in measurements:
        kernel = row.problem.kernel
        # The model cannot follow the workgroups of these, which wait for one another.
        if row.compute_units == COMPUTE_UNITS[kernel.target] and "_clean" not in kernel.name:
            by_kernel[kernel].setdefault(row.problem, row.seconds)
    rows = []
    for kernel, times in by_kernel.items():
        ordered = sorted(times, key=times.__getitem__)
        count = min(len(ordered), ROWS_PER_KERNEL)
        for step in range(count):
            problem = ordered[(2 * step + 1) * len(ordered) // (2 * count)]
            rows.append(Row(kernel, times[problem], launcher.time(machine, problem)))
    return rows


def choose_fitted(rows: list[Row]) -> set[Kernel]:
    """Every other kernel of each family, in order of name."""
    families = defaultdict(set)
    for row in rows:
        families[row.kernel.path.parent].add(row.kernel)
    return {
        kernel
        for kernels in families.values()
        for kernel in sorted(kernels, key=lambda kernel: kernel.path.stem)[::2]
    }


def fit(rows: list[Row]) -> dict[str, float]:
    """Finds the constants of lib/Simulator/Timing/Power.cpp with the least relative error."""

    def get_terms(timing: Json) -> dict[str, float]:
        seconds = timing["cycles"] / timing["clock_mhz"] / 1e6
        return {
            "launch, us": 1e-6,
            "base": seconds,
            "matrix": seconds * timing["matrix_busy"],
            "l2": seconds * timing["resources"]["l2"] * timing["balance"],
            "written, per TB/s": timing["bytes"]["written"] / 1e12,
        }

    names = list(get_terms(rows[0].timing))
    terms = np.array([[x / row.measured for x in get_terms(row.timing).values()] for row in rows])
    # Nothing gives power back, so a term that comes out negative is left out.
    while (values := np.linalg.lstsq(terms, np.ones(len(rows)))[0]).min() < -1e-9:
        terms[:, values.argmin()] = 0
    return dict(zip(names, abs(values).round(2).tolist(), strict=True))


def summarize(ratios: list[float]) -> list[str]:
    within = statistics.mean(abs(ratio - 1) <= 0.15 for ratio in ratios)
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    return [f"{statistics.geometric_mean(ratios):.2f}", f"{within:.0%}", spread]


def times(machine: Machine, measurements: list[Measurement]) -> None:
    rows = model_rows(machine, measurements)
    fitted = choose_fitted(rows)
    for target in COMPUTE_UNITS:
        print(target, fit([r for r in rows if r.kernel.target == target and r.kernel in fitted]))

    groups = defaultdict(list)
    for row in rows:
        role = "fitted" if row.kernel in fitted else "held out"
        groups[role, row.kernel.target].append(row)
        groups[role, "both"].append(row)
    titles = ["Rows", "At the peak clock", "Sustained", "Within 15%", "Range"]
    print("\nModelled over measured time\n\n" + format_header(["", "Target", "Kernels", *titles]))
    for key, members in sorted(groups.items()):
        peak = summarize([row.timing["seconds"] / row.measured for row in members])
        sustained = summarize([r.timing["sustained"]["seconds"] / r.measured for r in members])
        kernels = len({row.kernel for row in members})
        print(format_line([*key, kernels, len(members), peak[0], *sustained]))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("task", choices=["check", "times"])
    parser.add_argument("checkout", type=Path, help="a checkout of ROCm/aiter")
    arguments = parser.parse_args()
    try:
        measurements = read_measurements(arguments.checkout)
    except (OSError, KeyError, StopIteration) as error:
        parser.error(f"{arguments.checkout} is not laid out as AITER e404860 is: {error!r}")
    if arguments.task == "times":
        times(Machine(BUILD), measurements)
    elif not check(Machine(BUILD), measurements):
        sys.exit(1)


if __name__ == "__main__":
    main()
