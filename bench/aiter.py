"""Holds the simulator and its timing model to AITER's kernels.

python bench/aiter.py check PATH/TO/aiter    runs each with checks on, and compares with NumPy
python bench/aiter.py times PATH/TO/aiter    sets modelled times beside the published ones
python bench/aiter.py gfx1250 PATH/TO/aiter  checks the GEMMs for gfx1250, and models large ones
"""

import argparse
import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from aiter_kernels import clustered, launcher
from aiter_kernels.checkout import Measurement, read_measurements
from aiter_kernels.problems import Array, Kernel, Problem
from aiter_kernels.repairs import repair
from comparison.cache import Json
from comparison.machine import Failure, Machine
from comparison.report import format_header, format_line
from host import BUILD
from scipy.optimize import least_squares

# Of the largest element. Results are bf16, and so are the partial sums of a split.
TOLERANCE = 0.01
ROWS_PER_KERNEL = 16
COMPUTE_UNITS = {"gfx942": 304, "gfx950": 256}
LARGE_SHAPES = [(4096, 4096, 4096), (8192, 8192, 8192)]


def check_kernel(machine: Machine, problem: Problem) -> tuple[list[str], bool]:
    """Returns the kernel's cells of the table, and whether it ends up clean and right."""
    data = problem.make_data(np.random.default_rng(0))
    faults: list[str] = []
    for load, checks_wait_states in ((Kernel.read, True), (repair, False)):
        try:
            results = launcher.run(machine, problem, load, data, checks_wait_states)
        except Failure as failure:
            faults.append(", ".join(sorted({f.split(":")[0] for f in str(failure).splitlines()})))
            continue
        error = np.max([abs(results[name] - x).max() / abs(x).max() for name, x in data[1].items()])
        is_repaired = any(load(call.kernel) != call.kernel.read() for call in problem.list_calls())
        return ["".join(faults), "yes" * is_repaired, f"{error:.2%}"], bool(error <= TOLERANCE)
    return [faults[0], "", f"still {faults[1]}"], False


def check(machine: Machine, large: list[Problem]) -> bool:
    """A kernel with findings runs again, repaired and without the check of wait states."""
    problems = {problem.kernel: problem.shrink() for problem in large}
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
    timings: list[Json]


def model_rows(machine: Machine, measurements: list[Measurement]) -> list[Row]:
    """Takes each kernel's rows at even steps from the quickest to the slowest."""
    by_kernel: dict[Kernel, dict[Problem, float]] = defaultdict(dict)
    for row in measurements:
        kernel = row.problem.kernel
        if row.compute_units == COMPUTE_UNITS[kernel.target]:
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
        families[row.kernel.target, row.kernel.family].add(row.kernel)
    return {
        kernel
        for kernels in families.values()
        for kernel in sorted(kernels, key=lambda kernel: kernel.path.stem)[::2]
    }


def get_energy_terms(timing: Json) -> dict[str, float]:
    """What each constant of lib/Simulator/Timing/Power.cpp multiplies, in seconds."""
    peak = timing["peak_clock_mhz"] * 1e6
    return {
        "base": timing["unit_cycles"] / peak,
        "matrix": timing["matrix_busy"] * timing["cycles"] / peak,
        **{
            key: timing["bytes"][key] / 1e12
            for key in ("read_beyond_l2", "read_from_memory", "written")
        },
    }


def get_peak_seconds(timing: Json) -> float:
    return float(timing["cycles"] / timing["peak_clock_mhz"] / 1e6)


def fit(rows: list[Row]) -> dict[str, float]:
    """Finds the constants with the least squares of log(modelled / measured). None is negative."""
    launches = [(index, timing) for index, row in enumerate(rows) for timing in row.timings]
    owners = [index for index, _ in launches]
    terms = np.array([list(get_energy_terms(timing).values()) for _, timing in launches])
    at_peak = np.array([get_peak_seconds(timing) for _, timing in launches])
    measured = np.array([row.measured for row in rows])

    def get_errors(values: Array) -> Array:
        seconds = values[0] * 1e-6 + np.maximum(at_peak, terms @ values[1:])
        return np.asarray(np.log(np.bincount(owners, seconds) / measured))

    names = ["launch, us", *get_energy_terms(rows[0].timings[0])]
    values = least_squares(get_errors, [2, 1, 1, 0.1, 0.1, 0.1], bounds=(0, np.inf)).x
    return dict(zip(names, values.round(3).tolist(), strict=True))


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
        if row.kernel not in fitted:
            groups[role, f"{row.kernel.target} {row.kernel.family}"].append(row)
    titles = ["Rows", "Cycles at the peak clock", "Geometric mean", "Within 15%", "Range"]
    print("\nModelled over measured time\n\n" + format_header(["", "Target", "Kernels", *titles]))
    for key, members in sorted(groups.items()):
        peak = summarize([sum(map(get_peak_seconds, r.timings)) / r.measured for r in members])
        ratios = [sum(timing["seconds"] for timing in r.timings) / r.measured for r in members]
        kernels = len({row.kernel for row in members})
        print(format_line([*key, kernels, len(members), peak[0], *summarize(ratios)]))


def model_large_gemms(machine: Machine, problems: list[clustered.ClusteredGemm]) -> None:
    titles = ["A", "B", "Tile", "Problem", "Modelled us", "TFLOP/s", "Matrix units busy"]
    print("\n" + format_header(titles))
    for problem in problems:
        (timing,) = launcher.time(machine, problem)
        seconds, kernel = timing["seconds"], problem.kernel
        cells = [problem.a.name, problem.b.name, f"{kernel.tile_m}x{kernel.tile_n}", problem]
        cells += [f"{seconds * 1e6:.1f}", f"{problem.operations / seconds / 1e12:.0f}"]
        print(format_line([*cells, f"{timing['matrix_busy']:.1%}"]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("task", choices=["check", "times", "gfx1250"])
    parser.add_argument("checkout", type=Path, help="a checkout of ROCm/aiter")
    arguments = parser.parse_args()
    try:
        measurements = read_measurements(arguments.checkout)
        shapes = LARGE_SHAPES if arguments.task == "gfx1250" else []
        gemms = [x for shape in shapes for x in clustered.list_gemms(arguments.checkout, *shape)]
    except (OSError, KeyError, StopIteration) as error:
        parser.error(f"{arguments.checkout} is not laid out as AITER e404860 is: {error!r}")
    machine = Machine(BUILD)
    if arguments.task == "times":
        times(machine, measurements)
    elif not check(machine, [*gemms] or [row.problem for row in measurements]):
        sys.exit(1)
    if gemms:
        model_large_gemms(machine, gemms)


if __name__ == "__main__":
    main()
