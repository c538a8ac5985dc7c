"""Compiles, simulates and verifies random programs, and prints each failure as a .mlir file."""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import random_programs
from random_fast_paths import RandomFastPath
from random_reductions import RandomReduction
from random_tiles import RandomTileProgram
from reproducers import report

from tools import Tools


def check(seed, options):
    with tempfile.TemporaryDirectory() as folder:
        tools = Tools(folder, options.device)
        return random_programs.check(tools, seed, options.family, options.target)


def main():
    parser = argparse.ArgumentParser(prog="scripts/random-programs", description=__doc__)
    parser.add_argument("count", type=int, help="how many programs to run")
    parser.add_argument("--first", type=int, default=0, help="the first program's seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many run at once")
    parser.add_argument("--max-failures", type=int, default=10, help="when to give up")
    parser.add_argument("--target", help="by default, each program draws an AMD target")
    parser.add_argument("--device", default="sim", help="as ck-run's; a card needs --target too")
    families = parser.add_mutually_exclusive_group()
    for flag, family, subject in [
        (
            "--reductions",
            RandomReduction,
            "reductions, attention, grouped GEMMs and low-bit weights",
        ),
        ("--tiles", RandomTileProgram, "tile kernels"),
        ("--fast-paths", RandomFastPath, "products that have code of their own"),
    ]:
        text = f"take {subject} instead of any product"
        families.add_argument(flag, dest="family", action="store_const", const=family, help=text)
    parser.set_defaults(family=random_programs.RandomProgram)
    options = parser.parse_args()

    seeds = range(options.first, options.first + options.count)
    with ThreadPoolExecutor(options.jobs) as pool:
        try:
            reproducers = pool.map(check, seeds, [options] * len(seeds))
            return report(reproducers, options.max_failures, 100)
        finally:
            pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    sys.exit(main())
