"""Fits the weights with which the compiler estimates the time of a schedule.

python bench/chooser.py collect TIMES.csv TARGET PROBLEMS   adds the times of random problems
python bench/chooser.py fit TIMES.csv                       prints a row for lib/Hardware/Tunings.h
python bench/chooser.py check OTHER_BUILD TARGET            compares two builds' default schedules
"""

import argparse
import csv
import itertools
import statistics
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from comparison.machine import Failure
from comparison.problems import read_workloads
from comparison.report import format_header, format_line
from host import BUILD
from weights import fitting, samples


def read_times(path: Path) -> list[samples.Row]:
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    if not rows or tuple(rows[0]) != samples.COLUMNS:
        raise Failure(f"{path} needs rows with the columns {', '.join(samples.COLUMNS)}")
    return rows


def time_all(problems: list[list[samples.Row]], target: str) -> Iterator[samples.Row]:
    if samples.is_measured(target):
        # Only this needs PyTorch.
        from weights import measured

        yield from measured.time_all(problems, target)
        return
    for row in itertools.chain(*problems):
        yield row | {"us": f"{samples.time(samples.write_row(row).encode(), target):.2f}"}


def collect(options: argparse.Namespace) -> None:
    known = read_times(options.times) if options.times.exists() else []
    drawn = samples.draw_problems(options.target, options.problems)
    with ThreadPoolExecutor() as pool:
        problems = list(
            pool.map(lambda p: samples.pick_schedules(options.target, p[0], p[1], known), drawn)
        )
    with options.times.open("a", newline="") as file:
        writer = csv.DictWriter(file, samples.COLUMNS, lineterminator="\n")
        if not known:
            writer.writeheader()
        for row in time_all(problems, options.target):
            writer.writerow(row)
            file.flush()


def fit(options: argparse.Namespace) -> None:
    subprocess.run(["cmake", "--build", BUILD, "--target", "estimate-cost"], check=True)
    rows = read_times(options.times)
    with fitting.Model(rows) as model:
        weights = model.fit()
        print(f"{len(rows)} times of {len(model.problems)} problems\n")
        print(format_header(["Weights", "Chosen over best time: geometric mean", "Worst"]))
        for name, values in (("The build's", model.start), ("Fitted", weights)):
            losses = model.list_losses(values)
            mean = statistics.geometric_mean(losses)
            print(format_line([name, f"{mean:.3f}", f"{max(losses):.2f}"]))
    print("\n" + ", ".join(f".{name} = {value:g}" for name, value in weights.items()))


def check(options: argparse.Namespace) -> None:
    """This build's ck-run times the code of both, on problems that are not fitted."""
    drawn = samples.draw_problems(f"fresh {options.target}", options.random)
    problems = {text: samples.parse_problem(text) for text, _ in drawn} or read_workloads()
    print(format_header(["Problem", "The other's time, us", "This one's, us", "Ratio"]))
    ratios = []
    for name, problem in list(problems.items())[:: options.every]:
        program = samples.write_program(problem, options.type)
        other, ours = (
            samples.time(samples.compile_program(program, options.target, build), options.target)
            for build in (options.other, BUILD)
        )
        ratios.append(ours / other)
        print(format_line([name, f"{other:.1f}", f"{ours:.1f}", f"{ratios[-1]:.2f}"]), flush=True)
    mean = statistics.geometric_mean(ratios)
    print(f"\n{len(ratios)} rows: {mean:.3f}, from {min(ratios):.2f} to {max(ratios):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    tasks = parser.add_subparsers(required=True)
    parsers = {task: tasks.add_parser(task.__name__) for task in (collect, fit, check)}
    for task, each in parsers.items():
        each.set_defaults(task=task)
    for task in (collect, fit):
        parsers[task].add_argument("times", type=Path, help="the times of one family of chips")
    parsers[check].add_argument("other", type=Path, help="a folder with bin/")
    for task in (collect, check):
        parsers[task].add_argument("target", help="AMD's are modelled, and NVIDIA's need the card")
    parsers[collect].add_argument("problems", type=int, help="how many")
    parsers[check].add_argument("--type", choices=samples.RESULTS, default="f16")
    parsers[check].add_argument("--every", type=int, default=1, metavar="N", help="one of N rows")
    parsers[check].add_argument(
        "--random", type=int, default=0, metavar="N", help="N new problems, not the benchmark's"
    )
    options = parser.parse_args()
    if getattr(options, "every", 1) < 1:
        parser.error("--every must be at least 1")
    try:
        options.task(options)
    except (Failure, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
