"""The modelled time of awkward layouts, types and sizes, over that of a friendly twin.

python bench/cliffs.py [--target gfx942 ...] [--rows REGEX] [--every N]
"""

import argparse
import json
import math
import re
import statistics
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from comparison.report import format_header, format_line
from host import BUILD, run
from products import LAYOUTS, Problem, build_plain, conv, gemm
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
DIRECTIONS = {"conv": "forward", "conv_bwd_data": "data", "conv_bwd_weight": "weight"}

# Groups, images, filters and channels of a group; the image's side; the filter's; the stride.
DENSE = {
    "ResNet-50 3x3 at 56": (1, 64, 64, 64, 56, 3, 1),
    "ResNet-50 3x3 at 14": (1, 128, 256, 256, 14, 3, 1),
    "ResNet-50 3x3 by 2": (1, 64, 128, 128, 56, 3, 2),
    "ResNet-50 1x1 at 28": (1, 64, 512, 128, 28, 1, 1),
    "ConvNeXt 1x1 at 7": (1, 256, 3072, 768, 7, 1, 1),
    "Stable Diffusion 3x3": (1, 16, 320, 320, 64, 3, 1),
    "VGG 3x3": (1, 16, 512, 512, 28, 3, 1),
    "DCGAN 4x4 by 2": (1, 32, 256, 128, 64, 4, 2),
}
NARROW = {
    "ConvNeXt 7x7": (128, 64, 1, 1, 56, 7, 1),
    "ConvNeXt 7x7 at 14": (512, 128, 1, 1, 14, 7, 1),
    "MobileNet 3x3": (144, 64, 1, 1, 56, 3, 1),
    "MobileNet 3x3 by 2": (96, 64, 1, 1, 112, 3, 2),
    "EfficientNet 5x5": (240, 128, 1, 1, 28, 5, 1),
    "ResNeXt by 4": (32, 128, 4, 4, 56, 3, 1),
    "ResNeXt by 8": (32, 128, 8, 8, 28, 3, 1),
}
# m, n and k.
ODD = {
    "GPT-2 logits": (LAYOUTS[0], 8192, 50257, 768),
    "BERT logits": (LAYOUTS[0], 4096, 30522, 768),
    "Whisper logits, by columns": (LAYOUTS[1], 1500, 51865, 1280),
    "GPT-2 logits' gradient": (LAYOUTS[1], 8192, 768, 50257),
}
LAYERS = {"Llama-3 8B up": (14336, 4096), "Qwen-2.5 32B up": (27648, 5120)}
NARROW_LAYERS = {"Llama-3 8B out": (4096, 4096), "BERT up": (3072, 768)}
FP8_LAYERS = {"DeepSeek-V3": (4096, 7168, 16384), "Qwen-3 32B": (8192, 6144, 5120)}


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


def list_convolutions(table: Mapping[str, tuple[int, ...]]) -> Iterator[tuple[str, Problem]]:
    for name, (*gnkc, side, taps, stride) in table.items():
        for op, direction in DIRECTIONS.items():
            problem = conv(op, oracle.CHANNELS_LAST, gnkc, (side, side), taps, stride)
            padding = ((taps - 1) // 2,) * 2
            yield f"{name}, {direction}", replace(problem, pad_begin=padding, pad_end=padding)


def with_dynamic_rows(m: int, n: int, k: int) -> Call:
    program = Program()
    a, b = program.argument("bf16", [None, k]), program.argument("bf16", [n, k])
    program.result(builder.gemm(LAYOUTS[0], a, b, dtype="bf16"))
    return Call(str(program), (f"{m}x{k}", "random"))


def with_block_scales(m: int, n: int, k: int, dtype: str) -> Call:
    program = Program()
    operands = [
        builder.dequant(
            program.argument(dtype, [rows, k]),
            program.argument("f32", [rows // block, k // 128]),
            block=[block, 128],
            dtype="bf16",
        )
        for rows, block in [(m, 1), (n, 128)]
    ]
    return Call(str(program.result(builder.gemm(LAYOUTS[0], *operands, dtype="bf16"))))


def with_4_bit_weights(m: int, n: int, k: int) -> Call:
    program = Program()
    a, weights = program.argument("bf16", [m, k]), program.argument("ui4", [n, k])
    scale, zero = (program.argument(dtype, [n, k // 128]) for dtype in ("bf16", "ui4"))
    b = builder.dequant(weights, scale, zero, block=[1, 128], dtype="bf16")
    return Call(str(program.result(builder.gemm(LAYOUTS[0], a, b, dtype="bf16"))))


def list_rows(target: str) -> Iterator[Row]:
    for name, last in list_convolutions(DENSE):
        first = replace(last, layouts=oracle.CHANNELS_FIRST)
        yield Row("channels first", name, plain(first), plain(last))
    for name, last in list_convolutions(NARROW):
        least = moving(sum(map(math.prod, last.shapes)))
        yield Row("narrow groups", f"{name}, NHWC", plain(last), least)
        first = replace(last, layouts=oracle.CHANNELS_FIRST)
        yield Row("narrow groups", f"{name}, NCHW", plain(first), least)
    for name, (layout, *sizes) in ODD.items():
        m, n, k = (-(-size // 8) * 8 for size in sizes)
        odd = gemm(layout, sizes[0], sizes[1], sizes[2])
        yield Row("odd size", name, plain(odd, "bf16"), plain(gemm(layout, m, n, k), "bf16"))
    for name, (n, k) in (LAYERS | NARROW_LAYERS).items():
        for m in (1, 16, 48, 128, 300, 1024, 8192):
            static = plain(gemm(LAYOUTS[0], m, n, k), "bf16")
            yield Row("dynamic rows", f"{name}, {m}", with_dynamic_rows(m, n, k), static)
    for name, (m, n, k) in FP8_LAYERS.items() if target in FP8 else ():
        for rows in (16, m):
            problem = gemm(LAYOUTS[0], rows, n, k)
            native, label = plain(problem, FP8[target], "bf16"), f"{name}, {rows}"
            if (ocp := plain(problem, "f8E4M3FN", "bf16")) != native:
                yield Row("OCP fp8", label, ocp, native)
            yield Row("block-scaled fp8", label, with_block_scales(rows, n, k, FP8[target]), native)
    for name, (n, k) in LAYERS.items():
        for m in (1, 16):
            whole = plain(gemm(LAYOUTS[0], m, n, k), "bf16")
            yield Row("4-bit weights", f"{name}, {m}", with_4_bit_weights(m, n, k), whole)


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
