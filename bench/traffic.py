"""The bytes that memory-bound operators move on the simulator, over the fewest possible.

python bench/traffic.py [--target gfx942] [--rows REGEX]
"""

import argparse
import json
import math
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from host import BUILD, run
from project import Value, builder
from silicon.operators import Operator, list_operators, other

MEMORY_BOUND = r"softmax|norm|mean|argmax|pool|permute|im2col|col2im|weights/i. 16x"


def list_untimed() -> Iterator[Operator]:
    """The rest of the catalogue's reductions, which have no row beside PyTorch."""
    for kind, x, term, kept, over, statistic, weights, own in [
        ("layernorm", "8192x4096", "mn", "m", "n", "8192", "4096", "n"),
        ("groupnorm", "32x32x32x32x40", "nhwgc", "ng", "hwc", "32x32", "32x40", "gc"),
        ("groupnorm", "2x64x64x32x10", "nhwgc", "ng", "hwc", "2x32", "32x10", "gc"),
        ("groupnorm", "1x512x512x32x4", "nhwgc", "ng", "hwc", "1x32", "32x4", "gc"),
        ("batchnorm", "64x56x56x256", "nhwc", "c", "nhw", "256", "256", "c"),
    ]:
        x, mean, gamma = f"{x}xf16", f"{statistic}xf32", f"{weights}xf16"
        if kind == "groupnorm":
            forward = partial(builder.norm, f"{term},{own},{own}->{term}", over=over)
            yield other(kind, forward, x, gamma, gamma)
        saved, terms = (x, x, mean, mean), f"{term},{term},{kept},{kept}"
        data = partial(builder.norm_bwd_data, f"{terms},{own}->{term}", over=over)
        yield other(f"{kind}_bwd_data", data, *saved, gamma)
        weight = partial(builder.norm_bwd_weight, f"{terms}->{own},{own}")
        yield other(f"{kind}_bwd_weight", weight, *saved)

    image, pooled, columns = "64x56x56x256xf16", "64x28x28x256xf16", "64x28x28x3x3x256xf16"
    forward_windows: dict[str, Any] = {"window": 3, "stride": 2, "padding": 1}
    windows: dict[str, Any] = forward_windows | {"input_size": 56}

    def max_bwd(dy: Value, positions: Value) -> Value:
        return builder.pool_bwd("max", "nhwc,nhwc->nhwc", dy, positions=positions, **windows)

    yield other(
        "average_pool", partial(builder.pool, "average", "nhwc->nhwc", **forward_windows), image
    )
    yield other(
        "average_pool_bwd", partial(builder.pool_bwd, "average", "nhwc->nhwc", **windows), pooled
    )
    yield other("max_pool_bwd", max_bwd, pooled, pooled.replace("f16", "i32"))
    yield other("im2col", partial(builder.im2col, "nhwc->nhwyxc", **forward_windows), image)
    yield other("col2im", partial(builder.col2im, "nhwyxc->nhwc", **windows), columns)


def count_fewest_bytes(operator: Operator) -> float:
    """Each operand and result once."""
    program = operator.build()
    return sum(
        math.prod(n or 0 for n in x.shape or ()) * int(re.sub(r"\D", "", x.dtype)) / 8
        for x in program.arguments + program.results
    )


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
