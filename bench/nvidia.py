"""Checks and times our kernels on a GPU, beside PyTorch's. See docs/on-a-gpu.md.

python bench/nvidia.py check
python bench/nvidia.py sanitize
python bench/nvidia.py time
"""

import argparse
import os
import re
import sys
import tempfile
import time
from pathlib import Path

from host import BUILD
from silicon import check, timing

COMMANDS = {
    "check": check.check,
    "sanitize": check.sanitize,
    "time": timing.time_all,
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    cores = min(len(os.sched_getaffinity(0)), 16)
    parser.set_defaults(simulator=None, first=0)
    for command in COMMANDS:
        add = commands.add_parser(command).add_argument
        add("--target", default="sm_90a")
        add("--filter", type=re.compile, default="", metavar="REGEX", help="of 'group/name'")
        every = 11 if command == "sanitize" else 1
        add("--every", type=positive, default=every, metavar="N", help="takes one of N")
        add("--jobs", type=positive, default=cores, help="processes")
        add("--output", type=Path, default=BUILD / "gpu", help="where results go")
        add("--limit", type=float, default=500, metavar="SECONDS", help="then reports what it has")
        if command in ("check", "time"):
            add("--simulator", type=Path, metavar="LIBRARY", help="libckhipsim.so, for no GPU")
        add("--seed", type=int, default=0)
        if command in ("check", "sanitize"):
            add("--random", type=int, default=400, metavar="N", help="random programs")
        if command == "check":
            add("--first", type=int, default=0, help=argparse.SUPPRESS)
            add("--sanitized", action="store_true", help=argparse.SUPPRESS)
        if command == "time":
            add("--rounds", type=positive, default=15, help="replays of each graph")
            add("--peers", choices=["all", "eager", "none"], default="all")
            add("--schedules", type=Path, help="JSON: for a regex of rows, a list of schedules")
            add("--listed", type=int, default=0, metavar="N", help="more schedules for each row")
    return parser.parse_args()


def main() -> None:
    options, began = parse_options(), time.monotonic()
    options.deadline = began + options.limit
    options.device = "cpu" if options.simulator else "cuda"
    if options.simulator:
        options.simulator = options.simulator.resolve()
        os.environ.update(CK_HIP_LIBRARY=str(options.simulator), CK_SIM_TARGET=options.target)
    options.output.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("CUDA_CACHE_MAXSIZE", str(1 << 31))
    if not os.access(Path.home(), os.W_OK):
        os.environ.setdefault("CUDA_CACHE_PATH", f"{tempfile.gettempdir()}/ck-mlir-cuda-cache")
        os.environ.setdefault("XDG_CACHE_HOME", f"{tempfile.gettempdir()}/ck-mlir-cache")
    if options.command == "sanitize":
        # Each tensor is then an allocation of its own, whose ends the sanitizer knows.
        os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"

    passed = COMMANDS[options.command](options)
    outcome = "passed" if passed else "failed"
    print(f"\n{options.command} {outcome} in {time.monotonic() - began:.0f} s")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
