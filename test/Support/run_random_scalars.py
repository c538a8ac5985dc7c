"""Holds random scalar code to an exact oracle, and prints each failure, shrunk, as a .mlir file."""

import argparse
import itertools
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

import random_scalars
import scalar_programs
from reproducers import report

from tools import TARGETS

# The programs of one module.
BATCH = 20


def check(seeds, target):
    reproducers = scalar_programs.check([*map(random_scalars.generate, seeds)], target)
    return [text and f"// Seed {n}\n{text}" for n, text in zip(seeds, reproducers, strict=True)]


def main():
    parser = argparse.ArgumentParser(prog="scripts/random-scalars", description=__doc__)
    parser.add_argument("count", type=int, help="how many programs to run")
    parser.add_argument("--first", type=int, default=0, help="the first program's seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many run at once")
    parser.add_argument("--max-failures", type=int, default=10, help="when to give up")
    parser.add_argument(
        "--targets",
        nargs="+",
        default=TARGETS,
        help="which take turns; sm_80 and later need a card",
    )
    options = parser.parse_args()

    seeds = range(options.first, options.first + options.count)
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    with (
        tempfile.TemporaryDirectory() as cache,
        ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool,
    ):
        # No program comes twice, so the caches of kernels would only fill up.
        os.environ |= {"XDG_CACHE_HOME": cache, "CUDA_CACHE_DISABLE": "1"}
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        os.environ.setdefault("CK_SIM_APPROXIMATION", "mixed")
        try:
            results = pool.map(check, batches, itertools.cycle(options.targets))
            reproducers = itertools.chain.from_iterable(results)
            return report(reproducers, options.max_failures, 2000)
        finally:
            pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    sys.exit(main())
