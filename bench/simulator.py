"""Measures how fast the simulator runs an f16 GEMM of 1024^3, with checks on and off.

python bench/simulator.py [TARGET ...]
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

from host import BUILD
from products import LAYOUTS, build_plain, gemm

TARGETS = ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"]
SIZE = 1024
REPEATS = 5
PROGRAM = str(build_plain(gemm(LAYOUTS[0], SIZE, SIZE, SIZE), ["f16"] * 3))


def measure(target: str, *options: str) -> float:
    """Returns the best of several runs, in GFLOP/s of wall-clock time."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        command = [str(BUILD / "bin/ck-run"), "-", f"--target={target}", "--device=sim"]
        command += ["--benchmark", f"--report={report}", *options]
        seconds: list[float] = []
        for _ in range(REPEATS):
            subprocess.run(command, input=PROGRAM.encode(), stdout=subprocess.DEVNULL, check=True)
            seconds.append(json.loads(report.read_text())["simulation_seconds"])
    return 2 * SIZE**3 / min(seconds) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS, metavar="TARGET")
    targets = parser.parse_args().targets
    print(f"GFLOP/s on {len(os.sched_getaffinity(0))} cores")
    print(f"{'target':8} {'checks on':>10} {'checks off':>11}")
    for target in targets:
        print(f"{target:8} {measure(target):10.1f} {measure(target, '--no-checks'):11.1f}")


if __name__ == "__main__":
    main()
