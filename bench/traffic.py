"""The bytes that memory-bound operators move on the simulator, over the fewest possible.

python bench/traffic.py [--target gfx942] [--rows REGEX]
"""

import argparse
import json
import math
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from host import BUILD, run
from silicon.operators import Operator, list_operators

MEMORY_BOUND = r"softmax|norm|mean|argmax|pool|permute|im2col|col2im|weights 16x"


def list_untimed() -> Iterator[Operator]:
    """The rest of the catalogue's reductions, which have no row beside PyTorch."""

    def row(kind: str, op: str, **tensors: str) -> Operator:
        operands, results = (
            [n for n in tensors if (n[0] == "r") == side] for side in (False, True)
        )
        taken, made = (", ".join(f"${n}" for n in names) for names in (operands, results))
        text = op.format(", ".join(f"%{n}" for n in operands))
        body = f"{', '.join(f'%{n}' for n in results)} = ck.{text} : {taken} -> {made}"
        return Operator("other", f"{kind} {tensors[operands[0]]}", kind, body, tensors)

    for kind, x, term, kept, over, statistic, weights, own in [
        ("layernorm", "8192x4096", "mn", "m", "n", "8192", "4096", "n"),
        ("groupnorm", "32x32x32x32x40", "nhwgc", "ng", "hwc", "32x32", "32x40", "gc"),
        ("groupnorm", "2x64x64x32x10", "nhwgc", "ng", "hwc", "2x32", "32x10", "gc"),
        ("groupnorm", "1x512x512x32x4", "nhwgc", "ng", "hwc", "1x32", "32x4", "gc"),
        ("batchnorm", "64x56x56x256", "nhwc", "c", "nhw", "256", "256", "c"),
    ]:
        x, mean, gamma = f"{x}xf16", f"{statistic}xf32", f"{weights}xf16"
        if kind == "groupnorm":
            forward = f'norm "{term},{own},{own}->{term}" over "{over}" {{}}'
            yield row(kind, forward, x=x, g=gamma, b=gamma, r0=x)
        saved, terms = {"dy": x, "x": x, "m": mean, "i": mean}, f"{term},{term},{kept},{kept}"
        data = f'norm_bwd_data "{terms},{own}->{term}" over "{over}" {{}}'
        yield row(f"{kind}_bwd_data", data, **saved, g=gamma, r0=x)
        weight = f'norm_bwd_weight "{terms}->{own},{own}" {{}}'
        yield row(f"{kind}_bwd_weight", weight, **saved, r0=gamma, r1=gamma)

    image, pooled, columns = "64x56x56x256xf16", "64x28x28x256xf16", "64x28x28x3x3x256xf16"
    window = "{} window [3, 3] strides [2, 2] pad_begin [1, 1] pad_end [1, 1]"
    yield row("average_pool", f'pool average "nhwc->nhwc" {window}', x=image, r0=pooled)
    yield row("average_pool_bwd", f'pool_bwd average "nhwc->nhwc" {window}', dy=pooled, r0=image)
    positions, max_bwd = pooled.replace("f16", "i32"), f'pool_bwd max "nhwc,nhwc->nhwc" {window}'
    yield row("max_pool_bwd", max_bwd, dy=pooled, p=positions, r0=image)
    yield row("im2col", f'im2col "nhwc->nhwyxc" {window}', x=image, r0=columns)
    yield row("col2im", f'col2im "nhwyxc->nhwc" {window}', x=columns, r0=image)


def count_fewest_bytes(operator: Operator) -> float:
    """Each operand and result once."""
    layouts = operator.get_layouts(of_results=False) + operator.get_layouts(of_results=True)
    return sum(math.prod(shape) * int(re.sub(r"\D", "", dtype)) / 8 for shape, dtype in layouts)


def measure(operator: Operator, target: str) -> list[float]:
    """What is written, with the reads from memory and then with those from beyond L2."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.json"
        options = "--device=sim", f"--target={target}", "--time-only", f"--report={path}"
        run(BUILD / "bin/ck-run", "-", *options, stdin=operator.to_entry().source.encode())
        counts = [entry["bytes"] for entry in json.loads(path.read_text())["modelled"]["launches"]]
    return [
        sum(count[reads] + count["written"] for count in counts) / count_fewest_bytes(operator)
        for reads in ("read_from_memory", "read_beyond_l2")
    ]


def select(rows: str) -> list[Operator]:
    operators = [*list_operators(), *list_untimed()]
    return [o for o in operators if re.search(rows, o.name) and not o.is_dynamic]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="gfx942")
    parser.add_argument("--rows", default=MEMORY_BOUND)
    arguments = parser.parse_args()
    print("| Row | Memory | Beyond L2 |\n|---|---|---|")
    for operator in select(arguments.rows):
        memory, beyond = measure(operator, arguments.target)
        print(f"| {operator.name.partition('/')[2]} | {memory:.2f} | {beyond:.2f} |", flush=True)
