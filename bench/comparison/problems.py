"""The chips and the problems that are compared."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from products import LAYOUTS, UNGROUPED, Problem, gemm
from project import Conv

WORKLOADS = Path(__file__).resolve().parents[2] / "workloads"
FILES = ("ck/gemm_standalone_xdl_fp16.csv", "ck/conv_fwd_example.csv", "models/*.csv")

Shape = tuple[int, ...]
Array = NDArray[Any]


@dataclass(frozen=True)
class Chip:
    """Data-sheet figures. A unit is what a workgroup runs on: a CU, or a pair of them."""

    product: str
    units: int
    dies: int
    wave_size: int
    lds_bytes: int
    f16_per_clock: int
    i8_per_clock: int
    bytes_per_clock: int

    def get_operations_per_clock(self, element: str) -> int:
        """Of one unit."""
        return self.i8_per_clock if element == "i8" else self.f16_per_clock


CHIPS = {
    "gfx942": Chip("mi300x", 304, 8, 64, 64 << 10, 2048, 4096, 2524),
    "gfx950": Chip("mi355x", 256, 8, 64, 160 << 10, 4096, 8192, 3333),
    "gfx1100": Chip("rx7900xtx", 48, 1, 32, 64 << 10, 1024, 1024, 384),
    "gfx1201": Chip("rx9070xt", 32, 1, 32, 64 << 10, 2048, 4096, 215),
    "gfx1250": Chip("mi455x", 256, 8, 32, 320 << 10, 8192, 8192, 9700),
}


@dataclass(frozen=True)
class Element:
    """The types of the operands, of the sum and of the result, as MLIR names them."""

    operand: str
    accumulator: str
    result: str


ELEMENTS = {"f16": Element("f16", "f32", "f16"), "i8": Element("i8", "i32", "i32")}
DTYPES = {"f16": np.float16, "f32": np.float32, "i8": np.int8, "i32": np.int32}


def get_size(name: str) -> int:
    return np.dtype(DTYPES[name]).itemsize


def forward(g: int, n: int, k: int, c: int, *geometry: Shape) -> Conv:
    """With channels last. So has a depthwise filter, which suits the peers best."""
    if g > 1 and (k, c) != (1, 1):
        raise ValueError(f"the peers have no kernel for {g} groups of {k} by {c} channels")
    return Conv("conv", "ndhwg,zyxg,ndhwg" if g > 1 else UNGROUPED, g, n, k, c, *geometry)


def is_depthwise(problem: Problem) -> bool:
    return isinstance(problem, Conv) and problem.g > 1


def count_elements_read(problem: Problem) -> int:
    """A stride may skip some of the input."""
    used, weights = (int(math.prod(shape)) for shape in problem.shapes[:2])
    for axis, size in enumerate(problem.input if isinstance(problem, Conv) else ()):
        places = {
            at * problem.stride[axis] + tap * problem.dilation[axis] - problem.pad_begin[axis]
            for at in range(problem.output[axis])
            for tap in range(problem.filter[axis])
        }
        used = used // size * len(places & set(range(size)))
    return used + weights


@dataclass(frozen=True)
class Case:
    """A problem in one type on one chip."""

    problem: Problem
    target: str
    type: str

    @property
    def chip(self) -> Chip:
        return CHIPS[self.target]

    @property
    def element(self) -> Element:
        return ELEMENTS[self.type]

    @property
    def types(self) -> list[str]:
        """Of the two operands and the result."""
        return [self.element.operand, self.element.operand, self.element.result]

    @property
    def tensor_bytes(self) -> list[int]:
        tensors = zip(self.problem.shapes, self.types, strict=True)
        return [math.prod(shape) * get_size(name) for shape, name in tensors]

    @property
    def fewest_bytes(self) -> int:
        return count_elements_read(self.problem) * get_size(self.type) + self.tensor_bytes[2]

    @property
    def is_memory_bound(self) -> bool:
        peak = self.chip.units * self.chip.get_operations_per_clock(self.type)
        return self.fewest_bytes / self.chip.bytes_per_clock > float(self.problem.operations) / peak


def parse_problem(row: dict[str, str]) -> Problem:
    if "m" in row:
        a, b = {"row": "mk", "col": "km"}, {"row": "kn", "col": "nk"}
        layout = f"{a[row['layout_a']]},{b[row['layout_b']]}->mn"
        return gemm(layout, *(int(row[key]) for key in ("m", "n", "k", "batch")))
    g, n, k, c = (int(row[key]) for key in "gnkc")
    keys = ("filter", "input", "stride", "dilation", "pad_begin", "pad_end")
    return forward(g, n, k, c, *(tuple(map(int, row[key].split("x"))) for key in keys))


def read_workloads() -> dict[str, Problem]:
    problems: dict[str, Problem] = {}
    for path in (path for pattern in FILES for path in sorted(WORKLOADS.glob(pattern))):
        with path.open(newline="") as file:
            problems |= {row["name"]: parse_problem(row) for row in csv.DictReader(file)}
    return problems


# These are shown for their use of the matrix units, and count in no summary.
LARGE: dict[str, Problem] = {
    "large_4096": gemm(LAYOUTS[0], 4096, 4096, 4096),
    "large_hipblaslt_record": gemm(LAYOUTS[0], 4096, 4864, 32896),
}

# Small problems that reach every path of the peers' harnesses.
CHECKED: list[Problem] = [
    gemm("mk,kn->mn", 72, 200, 96, batch=2),
    gemm("mk,nk->mn", 3, 130, 4096),
    gemm("km,nk->mn", 320, 256, 128),
    forward(1, 2, 48, 64, (3, 3), (11, 9), (2, 1), (1, 1), (1, 1), (1, 1)),
    forward(1, 1, 32, 3, (3, 3, 3), (4, 9, 9), (1, 2, 2), (1, 1, 1), (1, 1, 1), (1, 1, 1)),
    forward(48, 2, 1, 1, (3, 3), (9, 9), (2, 2), (1, 1), (1, 1), (1, 1)),
]
