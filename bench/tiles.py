"""Compares our default tiles with those that won on hardware in AMD's libraries.

python bench/tiles.py [--every 4]
"""

import argparse
import csv
import math
import re
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path

from comparison.problems import WORKLOADS
from comparison.report import format_header, format_line
from host import BUILD
from products import build_plain, gemm

# The operands' type and the result's. The fp8 rows are all from gfx950.
TYPES = {"i8": ("i8", "i32"), "fp8": ("f8E4M3FN", "bf16")}
BASELINE = (128, 128)

Tile = tuple[int, int]
Row = dict[str, str]


def write_function(index: int, row: Row) -> str:
    problem = gemm(row["layout"], *(int(row[key]) for key in ("m", "n", "k", "batch")))
    operand, result = TYPES.get(row["type"], (row["type"],) * 2)
    return str(build_plain(problem, (operand, operand, result), f"f{index}"))


def choose_tiles(rows: list[Row], target: str, build: Path) -> list[Tile | None]:
    """None stands for a kernel without tiles of a product."""
    passes = ["--convert-ck-to-kernel", "--ck-specialize", "--ck-choose-schedule"]
    command = [str(build / "bin/ck-opt"), f"--ck-set-target=target={target}", *passes]
    source = "".join(write_function(index, row) for index, row in enumerate(rows))
    done = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True)
    found = (re.search(r"tile = \[(\d+), (\d+), \d", f) for f in done.stdout.split("func.func")[1:])
    return [(int(tile[1]), int(tile[2])) if tile else None for tile in found]


def score(pairs: list[tuple[Tile | None, Tile]]) -> list[str]:
    ratios = [math.prod(ours) / math.prod(theirs) for ours, theirs in pairs if ours]
    same = sum(ours == theirs for ours, theirs in pairs)
    near = sum(0.5 <= ratio <= 2 for ratio in ratios)
    mean = statistics.geometric_mean(ratios or [math.nan])
    return [f"{same / len(pairs):.0%}", f"{near / len(pairs):.0%}", f"{mean:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=BUILD, help="the folder with bin/")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="takes one of N rows")
    options = parser.parse_args()
    with (WORKLOADS / "published/tiles.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))[:: options.every]

    groups: dict[str, list[tuple[Tile | None, Tile]]] = defaultdict(list)
    for target in sorted({row["target"] for row in rows}):
        own = [row for row in rows if row["target"] == target]
        for row, tile in zip(own, choose_tiles(own, target, options.build), strict=True):
            winner = int(row["tile_m"]), int(row["tile_n"])
            groups[f"{target}, {row['library']}"].append((tile, winner))
    groups["All"] = [pair for pairs in groups.values() for pair in pairs]

    titles = ["Same tile", "Area within 2x", "Area over theirs"]
    print(
        format_header(["Winners of", "Problems", *titles, *(f"128x128: {t}" for t in titles[:2])])
    )
    for name, pairs in groups.items():
        baseline = score([(BASELINE, winner) for _, winner in pairs])[:2]
        print(format_line([name, len(pairs), *score(pairs), *baseline]))


if __name__ == "__main__":
    main()
