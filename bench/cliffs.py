"""The modelled time of awkward layouts, types and sizes, over that of a friendly twin.

python bench/cliffs.py [--target gfx942 ...] [--rows REGEX] [--every N]
"""

import argparse
import json
import math
import re
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import shapes
from comparison.report import format_header, format_line
from host import BUILD, run
from products import LAYOUTS, Problem, build_plain, gemm
from project import Program, builder, oracle

# What each kind is set beside, and the most times that which we aim for.
KINDS = {
    "channels first": ("channels last", 1.4),
    "narrow groups": ("a map of as many bytes", 2.5),
    "odd size": ("the next aligned size", 1.2),
    "dynamic rows": ("static rows", 1.15),
    "OCP fp8": ("the chip's own fp8", 1.35),
    "block-scaled fp8": ("the chip's own fp8", 1.35),
    "4-bit weights": ("bf16 weights", 0.42),
}
FP8 = {"gfx942": "f8E4M3FNUZ", "gfx950": "f8E4M3FN", "gfx1201": "f8E4M3FN", "gfx1250": "f8E4M3FN"}


@dataclass(frozen=True)
class Call:
    source: str
    inputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Row:
    kind: str
    name: str
    call: Call
    twin: Call


def plain(problem: Problem, operands: str = "f16", result: str | None = None) -> Call:
    return Call(str(build_plain(problem, [operands, operands, result or operands])))


def moving(elements: int) -> Call:
    """Reads half of so many f16, and writes the other half."""
    program = Program()
    x = program.argument("f16", [elements // 16 * 8])
    return Call(str(program.result(builder.activation("relu", x))))


def list_rows(target: str) -> Iterator[Row]:
    for name, last in shapes.list_convolutions(shapes.DENSE):
        first = replace(last, layouts=oracle.CHANNELS_FIRST)
        yield Row("channels first", name, plain(first), plain(last))
    for name, last in shapes.list_convolutions(shapes.NARROW):
        least = moving(sum(map(math.prod, last.shapes)))
        yield Row("narrow groups", f"{name}, NHWC", plain(last), least)
        first = replace(last, layouts=oracle.CHANNELS_FIRST)
        yield Row("narrow groups", f"{name}, NCHW", plain(first), least)
    for name, (layout, *sizes) in shapes.ODD.items():
        m, n, k = (-(-size // 8) * 8 for size in sizes)
        odd = gemm(layout, sizes[0], sizes[1], sizes[2])
        yield Row("odd size", name, plain(odd, "bf16"), plain(gemm(layout, m, n, k), "bf16"))
    for name, (n, k) in (shapes.LAYERS | shapes.NARROW_LAYERS).items():
        for m in (1, 16, 48, 128, 300, 1024, 8192):
            static = plain(gemm(LAYOUTS[0], m, n, k), "bf16")
            dynamic = Call(str(shapes.with_dynamic_rows(n, k)), (f"{m}x{k}", "random"))
            yield Row("dynamic rows", f"{name}, {m}", dynamic, static)
    for name, (m, n, k) in shapes.FP8_LAYERS.items() if target in FP8 else ():
        for rows in (16, m):
            problem = gemm(LAYOUTS[0], rows, n, k)
            native, label = plain(problem, FP8[target], "bf16"), f"{name}, {rows}"
            if (ocp := plain(problem, "f8E4M3FN", "bf16")) != native:
                yield Row("OCP fp8", label, ocp, native)
            scaled = Call(str(shapes.with_block_scales(rows, n, k, FP8[target])))
            yield Row("block-scaled fp8", label, scaled, native)
    for name, (n, k) in shapes.LAYERS.items():
        for m in (1, 16):
            whole = plain(gemm(LAYOUTS[0], m, n, k), "bf16")
            narrow = Call(str(shapes.with_4_bit_weights(m, n, k)))
            yield Row("4-bit weights", f"{name}, {m}", narrow, whole)


@cache
def model(call: Call, target: str) -> float:
    """The microseconds of a call."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.json"
        options = ["--device=sim", f"--target={target}", "--time-only", f"--report={path}"]
        options += [f"--input={given}" for given in call.inputs]
        run(BUILD / "bin/ck-run", "-", *options, stdin=call.source.encode())
        return float(json.loads(path.read_text())["modelled"]["seconds_per_call"]) * 1e6


def compare(rows: Sequence[Row], target: str) -> None:
    print(f"\n{target}, modelled\n\n" + format_header(["Kind", "Row", "us", "Twin, us", "Ratio"]))
    ratios: dict[str, list[float]] = {}
    for row in rows:
        time, twin = model(row.call, target), model(row.twin, target)
        ratios.setdefault(row.kind, []).append(time / twin)
        cells = row.kind, row.name, f"{time:.1f}", f"{twin:.1f}", f"{time / twin:.2f}"
        print(format_line(cells), flush=True)
    print("\n" + format_header(["Kind", "Beside", "Mean", "Worst", "Aim", "Rows within it"]))
    for kind, values in ratios.items():
        beside, aim = KINDS[kind]
        figures = (f"{x:.2f}" for x in (statistics.geometric_mean(values), max(values)))
        within = f"{sum(x <= aim for x in values)} of {len(values)}"
        print(format_line([kind, beside, *figures, aim, within]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", nargs="+", default=["gfx942"])
    parser.add_argument("--rows", type=re.compile, default="", help="a regex of 'kind/row'")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="one of N rows")
    options = parser.parse_args()
    if options.every < 1:
        parser.error("--every must be at least 1")
    for target in options.target:
        rows = [row for row in list_rows(target) if options.rows.search(f"{row.kind}/{row.name}")]
        if not rows:
            parser.error(f"no row of {target} matches '{options.rows.pattern}'")
        compare(rows[:: options.every], target)


if __name__ == "__main__":
    main()
