"""Models attention beside AITER's assembly on CDNA, and beside Triton on RDNA.

python bench/attention_peers.py aiter PATH/TO/aiter
python bench/attention_peers.py triton
"""

import argparse
import itertools
import json
import multiprocessing
import statistics
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from aiter_kernels import launcher
from aiter_kernels.attention import HEAD
from aiter_kernels.checkout import TARGETS, list_attention
from comparison.machine import Failure, Machine
from comparison.report import format_header, format_line
from host import BUILD
from project import Program, _tools, builder
from tile_suite import gradients, modelled
from tile_suite.rows import Row, Shape

# The batch, the heads, the length and a head.
AITER_SHAPES = [(16, 32, 1024, HEAD), (4, 32, 4096, HEAD), (1, 32, 16384, HEAD)]
TRITON_SHAPES = [(4, 16, 4096, 128), (4, 32, 4096, 64)]
TRITON_TARGETS = ("gfx1100", "gfx1201")

# A problem, whether it is causal, our seconds and the peer's.
Result = tuple[Shape, bool, float, float]


def model_ours(
    axes: str, dtype: str, shape: Shape, causal: bool, is_backward: bool, target: str
) -> float:
    """`axes` is the order of the batch, the heads and the queries in memory."""
    extents, program = dict(zip("bhq", shape, strict=False)), Program()
    rows, keys = [extents[letter] for letter in axes], axes.replace("q", "k")
    layout = f"{axes}d,{keys}d,{keys}v->{axes}v"
    q, k, v, *saved = (
        program.argument(dtype, [*rows, shape[-1]]) for _ in range(3 + 2 * is_backward)
    )
    if saved:
        o, lse, do = saved[0], program.argument("f32", rows), saved[1]
        for x in builder.attention_bwd(
            layout, q, k, v, o, lse, do, causal=causal, schedule={"atomics": True}
        ):
            program.result(x)
    else:
        program.result(builder.attention(layout, q, k, v, causal=causal))
    with tempfile.NamedTemporaryFile() as report:
        words = "-", f"--target={target}", "--time-only", f"--report={report.name}"
        _tools.run("ck-run", *words, stdin=str(program).encode())
        return float(json.loads(Path(report.name).read_text())["modelled"]["seconds_per_call"])


def beside_aiter(checkout: Path, target: str, is_backward: bool) -> Iterator[Result]:
    machine = Machine(BUILD)
    for shape, causal in itertools.product(AITER_SHAPES, (False, True)):
        batch, heads, length, _ = shape
        # Like ours, the last of AITER's forms sums the queries' gradient in f32.
        forms = [*list_attention(checkout, target, (batch, heads, heads, length, causal))]
        theirs = sum(timing["seconds"] for timing in launcher.time(machine, forms[-is_backward]))
        yield shape, causal, model_ours("bqh", "bf16", shape, causal, is_backward, target), theirs


def beside_triton(target: str, is_backward: bool) -> Iterator[Result]:
    machine = Machine(BUILD)
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("fork")) as pool:
        for shape, causal in itertools.product(TRITON_SHAPES, (False, True)):
            if is_backward:
                theirs = gradients.search(pool, machine, shape, causal, target)
            else:
                row = Row("attention", "attention", (shape,) * 3, causal)
                if (found := modelled.search_triton(pool, machine, row, target))["error"]:
                    raise Failure(found["error"])
                theirs = found["seconds"]
            yield (
                shape,
                causal,
                model_ours("bhq", "f16", shape, causal, is_backward, target),
                theirs,
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    peers = parser.add_subparsers(required=True)
    peers.add_parser("aiter").add_argument("checkout", type=Path, help="a checkout of ROCm/aiter")
    peers.add_parser("triton").set_defaults(checkout=None)
    checkout = parser.parse_args().checkout
    print(format_header(["Target", "Pass", "Problem", "Ours, us", "The peer, us", "Our speed"]))
    for target, is_backward in itertools.product(
        TARGETS if checkout else TRITON_TARGETS, (False, True)
    ):
        results = (
            beside_aiter(checkout, target, is_backward)
            if checkout
            else beside_triton(target, is_backward)
        )
        speeds, head = [], [target, "backward" if is_backward else "forward"]
        for shape, causal, ours, theirs in results:
            speeds.append(theirs / ours)
            cells = [
                "x".join(map(str, shape)) + " causal" * causal,
                f"{ours * 1e6:.0f}",
                f"{theirs * 1e6:.0f}",
            ]
            print(format_line([*head, *cells, f"{speeds[-1]:.2f}"]), flush=True)
        print(format_line([*head, "Mean", "", "", f"{statistics.geometric_mean(speeds):.2f}"]))


if __name__ == "__main__":
    main()
