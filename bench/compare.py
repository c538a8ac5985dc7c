"""Compares our kernels with Triton's and IREE's on the simulator's timing model.

python bench/compare.py [--target gfx942] [--type f16] [--rows resnet] [--every 4]
"""

import argparse
import re
import sys
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError
from pathlib import Path

from comparison import ours, report
from comparison.iree_peer import Iree
from comparison.machine import Failure, Machine
from comparison.problems import CHECKED, CHIPS, ELEMENTS, LARGE, Case, read_workloads
from comparison.report import OURS, Row
from comparison.triton_peer import Triton
from host import BUILD

SUITES = [("gfx942", "f16"), ("gfx942", "i8"), *((t, "f16") for t in CHIPS if t != "gfx942")]

Peer = Triton | Iree


def check_harness(peer: Peer, machine: Machine, target: str, element: str) -> None:
    for problem in CHECKED:
        case = Case(problem, target, element)
        compiled = [code for code in peer.list_checked(case) if "error" not in code]
        if not compiled:
            print(f"note: {peer.name} cannot compile {case}", file=sys.stderr)
        if not all(machine.is_right(case, executable) for executable in compiled):
            sys.exit(f"error: {peer.name} gives a wrong result for {case}")


def measure(
    row: Row, peers: Sequence[Peer], machine: Machine, build: Path | None, budget: int
) -> None:
    def note(who: str, failure: Failure) -> None:
        row.failures[who] = str(failure).partition("\n")[0]
        print(f"note: {row.name}: {who}: {row.failures[who]}", file=sys.stderr)

    if build:
        try:
            row.figures[OURS], row.efforts[OURS] = ours.measure(row.case, build)
            row.tuning = ours.tune(row.case, build, budget) if budget else None
        except Failure as failure:
            note(OURS, failure)
    for peer in peers:
        try:
            row.figures[peer.name] = peer.measure(row.case, machine)
        except Failure as failure:
            note(peer.name, failure)


def time_compilations(rows: list[Row], count: int, triton: Triton, machine: Machine) -> None:
    """Triton's kernels may come from the cache, so some are compiled again beside ours."""
    rows = [row for row in rows if {OURS, triton.name} <= row.figures.keys()]
    count = min(count, len(rows))
    sample = [rows[(2 * index + 1) * len(rows) // (2 * count)] for index in range(count)]
    efforts = triton.time_compilation([row.case for row in sample], machine)
    for row, effort in zip(sample, efforts, strict=True):
        row.efforts[triton.name] = effort


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=BUILD, help="the folder with bin/ and lib/")
    add("--output", type=Path, help="where the files go; by default bench/ in the build")
    add("--target", choices=CHIPS, action="append", help="by default all")
    add("--type", choices=ELEMENTS, action="append", help="by default f16, and on gfx942 i8 too")
    add("--rows", type=re.compile, default="", metavar="REGEX", help="of names, 'gemm' or 'conv'")
    add("--every", type=int, default=1, metavar="N", help="takes one of N rows")
    add("--compile-samples", type=int, default=4, metavar="N", help="for Triton's compile time")
    add("--tune", type=int, nargs="?", const=24, default=0, metavar="BUDGET", help="also tunes")
    only = parser.add_mutually_exclusive_group().add_argument
    only("--only-ours", action="store_true", help="leaves the peers out")
    only("--only-peers", action="store_true", help="fills the cache")
    options = parser.parse_args()
    if options.every < 1:
        parser.error("--every must be at least 1")
    if not (options.build / "lib/libckhipsim.so").exists():
        parser.error(f"{options.build} has no lib/libckhipsim.so")
    return options


def main() -> None:
    options = parse_options()
    suites = [(t, e) for t in CHIPS for e in options.type] if options.type else SUITES
    suites = [suite for suite in suites if suite[0] in (options.target or CHIPS)]
    problems = [
        (name, problem)
        for name, problem in (LARGE | read_workloads()).items()
        if options.rows.search(name) or options.rows.fullmatch(problem.op)
    ][:: options.every]
    if not problems:
        sys.exit(f"error: no row matches '{options.rows.pattern}'")
    machine = Machine(options.build)
    try:
        peers: list[Peer] = [] if options.only_ours else [Triton(), Iree()]
    except PackageNotFoundError as error:
        sys.exit(f"error: {error.name} is not installed; see scripts/requirements-full.txt")

    rows = []
    for target, element in suites:
        for peer in peers:
            check_harness(peer, machine, target, element)
        print(f"\n## {target} {element}\n\n{report.format_header()}")
        suite = [Row(name, Case(problem, target, element)) for name, problem in problems]
        for row in suite:
            measure(
                row, peers, machine, None if options.only_peers else options.build, options.tune
            )
            print(report.format_row(row), flush=True)
        for peer in peers:
            if isinstance(peer, Triton):
                time_compilations(suite, options.compile_samples, peer, machine)
        rows += suite

    output = options.output or options.build / "bench"
    report.write_all(rows, output)
    print(f"\n{report.format_summary(rows)}\n\nwritten to {output}/comparison.md, .csv and .svg")
    sys.exit(any(OURS in row.failures for row in rows))


if __name__ == "__main__":
    main()
