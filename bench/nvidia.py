"""Checks and times our kernels on a GPU, beside PyTorch's. See docs/on-a-gpu.md.

python bench/nvidia.py prepare build/gpu --target sm_90a    # needs the compiler
python bench/nvidia.py check build/gpu                      # these need only the GPU and PyTorch
python bench/nvidia.py sanitize build/gpu
python bench/nvidia.py time build/gpu
python bench/nvidia.py operators build/gpu
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from host import BUILD
from silicon.cases import list_checked
from silicon.folder import Folder
from silicon.operators import list_operators
from silicon.rows import list_rows


def list_varied(source: str, options: argparse.Namespace) -> list[str]:
    """The chooser's best for each tile, then the second best for each, and so on."""
    command = [options.build / "bin/ck-run", "-", "--list-schedules", f"--target={options.target}"]
    listed = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True)
    by_tile: dict[str, list[str]] = {}
    for schedule in re.findall(r"^#ck\.schedule<(.*)>$", listed.stdout, re.M):
        by_tile.setdefault(",".join(schedule.split(",")[:2]), []).append(schedule)
    # A third of the choices are variations.
    tiles = list(by_tile.values())[: -(-2 * options.listed // 3)]
    turns = itertools.chain.from_iterable(itertools.zip_longest(*tiles))
    return list(filter(None, turns))[: options.listed]


def prepare(folder: Folder, options: argparse.Namespace) -> bool:
    entries = list_checked(options.random, options.filter)
    given = json.loads(options.schedules.read_text()) if options.schedules else {}
    for name, row in list_rows().items():
        # The tiny rows come only when asked for.
        if options.filter.search(name) and (options.filter.pattern or "tiny/" not in name):
            schedules = [s for rows, some in given.items() if re.search(rows, name) for s in some]
            if options.listed:
                schedules += list_varied(row.to_entry().source, options)
            entries += map(row.to_entry, dict.fromkeys(["", *schedules]))
    entries += [op.to_entry() for op in list_operators() if options.filter.search(op.name)]
    if not entries:
        sys.exit(f"error: no program matches '{options.filter.pattern}'")
    entries = folder.prepare(entries[:: options.every], options.build, options.target, options.jobs)
    failed = [entry for entry in entries if entry.error and not entry.is_refused]
    for entry in failed[:25]:
        print(f"{entry.name}: {' '.join(entry.error.split())[:240]}")
    refused = sum(entry.is_refused for entry in entries)
    print(f"{len(entries)} programs: {len(failed)} failed, {refused} schedules cannot be met")
    return not failed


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
    for command in ("prepare", "check", "sanitize", "time", "operators"):
        add = commands.add_parser(command).add_argument
        add("folder", type=Path, help="of the compiled programs")
        add("--filter", type=re.compile, default="", metavar="REGEX", help="of 'group/name'")
        every = 11 if command == "sanitize" else 1
        add("--every", type=positive, default=every, metavar="N", help="takes one of N")
        add("--jobs", type=positive, default=cores, help="processes")
        if command == "prepare":
            add("--build", type=Path, default=BUILD, help="the folder with bin/ and lib/")
            add("--target", default="sm_90a")
            add("--random", type=int, default=400, metavar="N", help="random programs")
            add("--schedules", type=Path, help="JSON: for a regex of rows, a list of schedules")
            add("--listed", type=int, default=0, metavar="N", help="more schedules for each row")
            continue
        add("--output", type=Path, help="where results go; by default results/ in the folder")
        add("--limit", type=float, default=500, metavar="SECONDS", help="then reports what it has")
        if command in ("check", "time"):
            add("--simulator", type=Path, metavar="LIBRARY", help="libckhipsim.so, for no GPU")
        if command != "sanitize":
            add("--seed", type=int, default=0)
        if command == "check":
            add("--repeat", type=positive, default=2, help="runs of each program, to catch races")
            add("--first", type=int, default=0, help=argparse.SUPPRESS)
            add("--sanitized", action="store_true", help=argparse.SUPPRESS)
        if command in ("time", "operators"):
            add("--rounds", type=positive, default=15, help="replays of each graph")
        if command == "time":
            add("--peers", choices=["all", "eager", "none"], default="all")
            add("--schedules", action="store_true", help="also times the prepared schedules")
    return parser.parse_args()


def main() -> None:
    options, began = parse_options(), time.monotonic()
    folder = Folder(options.folder)
    if options.command == "prepare":
        sys.exit(not prepare(folder, options))

    options.deadline = began + options.limit
    options.output = options.output or folder.path / "results"
    options.output.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("CUDA_CACHE_MAXSIZE", str(1 << 31))
    if not os.access(Path.home(), os.W_OK):
        os.environ.setdefault("CUDA_CACHE_PATH", f"{tempfile.gettempdir()}/ck-mlir-cuda-cache")
    if options.command == "sanitize":
        # Each tensor is then an allocation of its own, whose ends the sanitizer knows.
        os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"

    # Preparing needs no PyTorch.
    from silicon import check, operator_runs, timing

    run = {"check": check.check, "sanitize": check.sanitize, "time": timing.time_all}
    run["operators"] = operator_runs.run_operators
    passed = run[options.command](folder, options)
    outcome = "passed" if passed else "failed"
    print(f"\n{options.command} {outcome} in {time.monotonic() - began:.0f} s")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
