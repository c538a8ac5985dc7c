"""The problems that are timed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from comparison import problems
from products import LAYOUTS, UNGROUPED, Problem, build_fused, build_plain, conv, gemm

from .entry import Entry

# What each group is, and the geometric mean of its speeds that we aim for.
GROUPS = {
    "gemm": ("Large f16 GEMM", 0.95),
    "i8": ("i8 GEMM, bias, ReLU, requant", 1.4),
    "forward": ("ResNet-50 forward, bias, ReLU", 1.0),
    "backward": ("ResNet-50 backward data", 1.1),
    "models": ("BERT and LLM GEMMs, bias, tanh GELU", 0.95),
    "erf": ("The same with erf GELU", None),
    "other": ("Small GEMMs and CK's example convolution", None),
    "tiny": ("Problems that only try this script", None),
}


@dataclass(frozen=True)
class Row:
    name: str
    problem: Problem
    dtype: str = "f16"
    # With one comes a bias, and for i8 a requant.
    activation: str = ""

    def to_entry(self, schedule: str = "") -> Entry:
        if self.activation:
            program = build_fused(self.problem, self.dtype, self.activation, schedule)
        else:
            program = build_plain(self.problem, [self.dtype] * 3, schedule=schedule)
        return Entry(f"{self.name} {schedule}".strip(), str(program), schedule=schedule)


def generate_rows() -> Iterator[Row]:
    for m, n, k in [(4096, 4096, 4096), (3840, 4096, 4096), (8192, 8192, 8192)]:
        yield Row(f"gemm/{m}x{n}x{k}", gemm(LAYOUTS[0], m, n, k))
    for m, n, k in [(1024, 1024, 1024), (16, 4096, 4096)]:
        yield Row(f"other/{m}x{n}x{k}", gemm(LAYOUTS[0], m, n, k))
    example = conv("conv", UNGROUPED, (1, 128, 256, 192), (71, 71), 3, 2)
    yield Row("other/example_conv", example, activation="relu")

    for name, problem in problems.read_workloads().items():
        if problem.op == "gemm" and re.match("bert|llama|gpt|whisper", name):
            yield Row(f"models/{name}", problem, activation="fast_gelu")
            yield Row(f"erf/{name}", problem, activation="gelu")
        elif problem.op == "conv" and (layer := name.removeprefix("resnet50_")) != name:
            yield Row(f"forward/{layer}", problem, activation="relu")
            yield Row(f"backward/{layer}", replace(problem, op="conv_bwd_data"))

    for m, n, k in [(4096, 4096, 4096), (3840, 4096, 4096), (1024, 1024, 1024)]:
        yield Row(f"i8/{m}x{n}x{k}", gemm(LAYOUTS[0], m, n, k), "i8", "relu")

    yield Row("tiny/gemm", gemm(LAYOUTS[0], 64, 48, 32))
    yield Row("tiny/gelu", gemm(LAYOUTS[1], 64, 48, 32), activation="fast_gelu")
    yield Row("tiny/batched", gemm(LAYOUTS[0], 64, 48, 32, 2), activation="gelu")
    yield Row("tiny/i8", gemm(LAYOUTS[0], 64, 48, 32), "i8", "relu")
    yield Row(
        "tiny/forward", conv("conv", UNGROUPED, (1, 2, 16, 8), (9, 8), 3, 2), activation="relu"
    )
    yield Row("tiny/backward", conv("conv_bwd_data", UNGROUPED, (1, 2, 16, 8), (9, 8), 3, 2))


def list_rows() -> dict[str, Row]:
    """In the order of the groups, but with i8 last, whose peers take long to compile."""
    order = [group for group in GROUPS if group != "i8"] + ["i8"]
    rows = sorted(generate_rows(), key=lambda row: order.index(row.name.partition("/")[0]))
    return {row.name: row for row in rows}
