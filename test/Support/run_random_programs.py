"""Compiles, simulates and verifies random programs, and prints each failure as a .mlir file."""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import random_programs
from random_reductions import RandomReduction
from reproducers import report

from tools import Tools


def check(seed, family):
    with tempfile.TemporaryDirectory() as folder:
        return random_programs.check(Tools(folder), seed, family)


def main():
    parser = argparse.ArgumentParser(prog="scripts/random-programs", description=__doc__)
    parser.add_argument("count", type=int, help="how many programs to run")
    parser.add_argument("--first", type=int, default=0, help="the first program's seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many run at once")
    parser.add_argument("--max-failures", type=int, default=10, help="when to give up")
    parser.add_argument(
        "--reductions",
        action="store_true",
        help="take reductions, attention, grouped GEMMs and low-bit weights instead of products",
    )
    options = parser.parse_args()

    seeds = range(options.first, options.first + options.count)
    family = RandomReduction if options.reductions else random_programs.RandomProgram
    with ThreadPoolExecutor(options.jobs) as pool:
        try:
            reproducers = pool.map(check, seeds, [family] * len(seeds))
            return report(reproducers, options.max_failures, 100)
        finally:
            pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    sys.exit(main())
