"""Draws problems and some of their schedules, and times them."""

import json
import random
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import shapes
from comparison.machine import Failure
from comparison.problems import is_depthwise
from host import BUILD
from products import LAYOUTS, UNGROUPED, Problem, build_plain, conv, gemm
from project import _tools, oracle

Row = dict[str, str]

FIELDS = ["tile", "waves", "instruction", "split_k", "grid", "band", "copy", "prefetch", "buffers"]
FIELDS += ["transposing_reads", "loaders", "overlap", "read_ahead", "cluster"]
COLUMNS = ("target", "type", "problem", *FIELDS, "us")
# The result's type, by that of the operands.
RESULTS = {"f16": "f16", "i8": "i32", "f32": "f32", "f8E4M3FN": "bf16", "f64": "f64"}
# 4-bit weights, by a few rows of bf16.
RESULTS["ui4"] = "bf16"
# How often each is drawn. The last three are timed only on a card.
MODELLED_SHARES, MEASURED_SHARES = [7, 2, 1, 0, 0, 0], [10, 3, 2, 3, 2, 4]
# The places in the estimate's order that are timed: of the best schedule of each tile, and of all.
TILE_RANKS = (0, 1, 2, 3, 5, 7, 10, 14, 19, 26)
RANKS = (2, 6, 15, 40, 100, 250)
# Those that are added to a problem that has times. A new fit favours schedules that it never saw.
LATER_RANKS = (0, 1)


def draw_problem(rng: random.Random) -> str:
    """Returns `LAYOUT batch m n k`, or `conv n k c size taps stride` for a square image."""

    def draw(low: int, high: int, unit: int) -> int:
        return max(1, round(low * (high / low) ** rng.random() / unit)) * unit

    if rng.random() < 0.35:
        size, taps = draw(7, 112, 1), rng.choice([1, 3, 3])
        channels = [draw(2048 // size, 16384 // size, 32) for _ in "kc"]
        numbers = [draw(1, 128, 1), *channels, size, taps, rng.choice([1, 1, 2])]
        return " ".join(map(str, ["conv", *numbers]))
    layout = rng.choice([LAYOUTS[0], *LAYOUTS])
    if rng.random() < 0.15:
        numbers = [draw(8, 256, 4), *(draw(64, 1024, 32) for _ in "mnk")]
    else:
        numbers = [1, draw(8, 16384, 8), draw(512, 16384, 64), draw(256, 16384, 64)]
    return " ".join(map(str, [layout, *numbers]))


def draw_problems(seed: str, count: int) -> Iterator[tuple[str, str]]:
    """Gives problems and their types."""
    shares = MEASURED_SHARES if is_measured(seed.split()[-1]) else MODELLED_SHARES
    for index in range(count):
        rng = random.Random(f"{seed} {index}")
        problem, element = draw_problem(rng), rng.choices(list(RESULTS), shares)[0]
        if element == "ui4":
            n, k = (256 * rng.randint(12, 80) for _ in "nk")
            problem = f"{LAYOUTS[0]} 1 {rng.choice([1, 4, 8, 16, 16, 32, 64, 256])} {n} {k}"
        yield problem, element


def parse_problem(text: str) -> Problem:
    kind, *numbers = text.split()
    if kind == "conv":
        n, k, c, size, taps, stride = map(int, numbers)
        return conv("conv", UNGROUPED, (1, n, k, c), (size, size), taps, stride)
    batch, m, n, k = map(int, numbers)
    return gemm(kind, m, n, k, batch)


def parse_schedule(text: str) -> Row:
    """Lists become `128x128x64`."""
    fields = re.findall(r"(\w+) = \[?((?:\d+, )*\d+(?=\])|\w+)", text)
    return {name: value.replace(", ", "x") for name, value in fields}


def write_program(problem: Problem, element: str, row: Row | None = None, name: str = "f") -> str:
    """The schedule is that of `row`, if there is one."""
    values = {field: row[field] for field in FIELDS if row and row.get(field)}
    for field in values.keys() & {"tile", "waves", "cluster"}:
        values[field] = f"[{values[field].replace('x', ', ')}]"
    schedule = ", ".join(f"{field} = {value}" for field, value in values.items())
    if element == "ui4":
        (m, k), (n, _) = problem.shapes[:2]
        return str(shapes.with_4_bit_weights(m, n, k, schedule, name))
    if is_depthwise(problem):
        problem = replace(problem, layouts=oracle.CHANNELS_LAST)
    return str(build_plain(problem, [element, element, RESULTS[element]], name, schedule=schedule))


def run(tool: Path, *options: str, stdin: bytes) -> bytes:
    done = subprocess.run([tool, "-", *options], input=stdin, capture_output=True, check=False)
    if done.returncode:
        raise Failure(done.stderr.decode().strip() or f"{tool} failed")
    return done.stdout


def is_measured(target: str) -> bool:
    return target.startswith("sm_")


def compile_program(program: str, target: str, build: Path) -> bytes:
    lowered = run(build / "bin/ck-opt", f"--ck-pipeline=target={target}", stdin=program.encode())
    kind = "ptx" if is_measured(target) else "hsaco"
    return run(build / "bin/ck-translate", f"--mlir-to-{kind}", stdin=lowered)


def time(program: bytes, target: str) -> float:
    """Returns the microseconds of a program or a code object."""
    how = ("--device=cuda", "--benchmark") if is_measured(target) else ("--time-only",)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.json"
        run(BUILD / "bin/ck-run", f"--target={target}", f"--report={path}", *how, stdin=program)
        report = json.loads(path.read_text())
    return float(report.get("modelled", report)["seconds_per_call"]) * 1e6


def list_schedules(program: str, target: str) -> list[Row]:
    """Best first by the estimate. Schedules without a tile do not use the weights."""
    options = f"--target={target}", "--list-schedules"
    lines = _tools.run("ck-run", "-", *options, stdin=program.encode())[0].decode().splitlines()
    return [parse_schedule(line) for line in lines if line.startswith("#") and "tile = " in line]


def write_row(row: Row) -> str:
    return write_program(parse_problem(row["problem"]), row["type"], row)


def pick_schedules(target: str, text: str, element: str, known: list[Row]) -> list[Row]:
    """The rows of a problem that are to be timed, other than the known ones."""
    problem = parse_problem(text)
    schedules = list_schedules(write_program(problem, element), target)
    by_tile: dict[str, int] = {}
    for rank, schedule in enumerate(schedules):
        by_tile.setdefault(schedule["tile"].rpartition("x")[0], rank)
    ranks = {rank for place, rank in enumerate(by_tile.values()) if place in TILE_RANKS}
    key = {"target": target, "type": element, "problem": text}
    timed = [row for row in known if key.items() <= row.items()]
    ranks = set(LATER_RANKS) if timed else ranks | set(RANKS)
    return [
        key | schedule
        for rank, schedule in enumerate(schedules)
        if rank in ranks and not any(schedule.items() <= row.items() for row in timed)
    ]
