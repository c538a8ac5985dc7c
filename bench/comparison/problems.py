"""The chips and the problems that are compared."""

import csv
import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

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


def format_tensor(shape: Shape, element: str) -> str:
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


@dataclass(frozen=True)
class Gemm:
    batch: int
    m: int
    n: int
    k: int
    layout_a: str
    layout_b: str

    kind = "gemm"

    @property
    def terms(self) -> tuple[str, str, str]:
        b = "b" if self.batch > 1 else ""
        return (
            b + ("mk" if self.layout_a == "row" else "km"),
            b + ("kn" if self.layout_b == "row" else "nk"),
            b + "mn",
        )

    @property
    def shapes(self) -> list[Shape]:
        sizes = {"b": self.batch, "m": self.m, "n": self.n, "k": self.k}
        return [tuple(sizes[letter] for letter in term) for term in self.terms]

    @property
    def operations(self) -> int:
        return 2 * self.batch * self.m * self.n * self.k

    @property
    def elements_read(self) -> int:
        return self.batch * (self.m + self.n) * self.k

    def compute(self, a: Array, b: Array) -> Array:
        result: Array = np.einsum("{},{}->{}".format(*self.terms), a, b, dtype=np.float64)
        return result


@dataclass(frozen=True)
class Conv:
    """Forward, with channels last. It has one group, or is depthwise."""

    g: int
    n: int
    k: int
    c: int
    filter: Shape
    input: Shape
    stride: Shape
    dilation: Shape
    pad_begin: Shape
    pad_end: Shape

    kind = "conv"

    def __post_init__(self) -> None:
        if self.is_depthwise and (self.k, self.c) != (1, 1):
            raise ValueError(f"the peers have no kernel for the groups of {self}")

    @property
    def is_depthwise(self) -> bool:
        return self.g > 1

    @property
    def padded(self) -> Shape:
        return tuple(map(sum, zip(self.pad_begin, self.input, self.pad_end, strict=True)))

    @property
    def output(self) -> Shape:
        axes = zip(self.padded, self.filter, self.stride, self.dilation, strict=True)
        return tuple((size - step * (taps - 1) - 1) // by + 1 for size, taps, by, step in axes)

    @property
    def shapes(self) -> list[Shape]:
        """A depthwise filter has its channels last, which suits the peers best."""
        weights = (*self.filter, self.g) if self.is_depthwise else (self.k, *self.filter, self.c)
        return [
            (self.n, *self.input, self.g * self.c),
            weights,
            (self.n, *self.output, self.g * self.k),
        ]

    @property
    def operations(self) -> int:
        return 2 * math.prod(self.shapes[2]) * math.prod(self.filter) * self.c

    @property
    def elements_read(self) -> int:
        """A stride may skip some of the input."""
        used = self.n * self.g * self.c
        for axis, size in enumerate(self.input):
            places = {
                at * self.stride[axis] + tap * self.dilation[axis] - self.pad_begin[axis]
                for at in range(self.output[axis])
                for tap in range(self.filter[axis])
            }
            used *= len(places & set(range(size)))
        return used + math.prod(self.shapes[1])

    def compute(self, x: Array, w: Array) -> Array:
        margins = [(0, 0), *zip(self.pad_begin, self.pad_end, strict=True), (0, 0)]
        padded, weights = np.pad(x.astype(np.float64), margins), w.astype(np.float64)
        result = np.zeros(self.shapes[2])
        for tap in itertools.product(*map(range, self.filter)):
            axes = zip(tap, self.dilation, self.stride, self.output, strict=True)
            window = padded[:, *(slice(t * d, t * d + s * (o - 1) + 1, s) for t, d, s, o in axes)]
            taken = weights[tap] if self.is_depthwise else np.moveaxis(weights, 0, -1)[tap]
            result += window * taken if self.is_depthwise else np.dot(window, taken)
        return result


Problem = Gemm | Conv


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
        return self.problem.elements_read * get_size(self.type) + self.tensor_bytes[2]

    @property
    def is_memory_bound(self) -> bool:
        peak = self.chip.units * self.chip.get_operations_per_clock(self.type)
        return self.fewest_bytes / self.chip.bytes_per_clock > self.problem.operations / peak


def parse_problem(row: dict[str, str]) -> Problem:
    if "m" in row:
        batch, m, n, k = (int(row[key]) for key in ("batch", "m", "n", "k"))
        return Gemm(batch, m, n, k, row["layout_a"], row["layout_b"])
    g, n, k, c = (int(row[key]) for key in "gnkc")
    keys = ("filter", "input", "stride", "dilation", "pad_begin", "pad_end")
    return Conv(g, n, k, c, *(tuple(map(int, row[key].split("x"))) for key in keys))


def read_workloads() -> dict[str, Problem]:
    problems: dict[str, Problem] = {}
    for path in (path for pattern in FILES for path in sorted(WORKLOADS.glob(pattern))):
        with path.open(newline="") as file:
            problems |= {row["name"]: parse_problem(row) for row in csv.DictReader(file)}
    return problems


# These are shown for their use of the matrix units, and count in no summary.
LARGE: dict[str, Problem] = {
    "large_4096": Gemm(1, 4096, 4096, 4096, "row", "col"),
    "large_hipblaslt_record": Gemm(1, 4096, 4864, 32896, "row", "col"),
}

# Small problems that reach every path of the peers' harnesses.
CHECKED: list[Problem] = [
    Gemm(2, 72, 200, 96, "row", "row"),
    Gemm(1, 3, 130, 4096, "row", "col"),
    Gemm(1, 320, 256, 128, "col", "col"),
    Conv(1, 2, 48, 64, (3, 3), (11, 9), (2, 1), (1, 1), (1, 1), (1, 1)),
    Conv(1, 1, 32, 3, (3, 3, 3), (4, 9, 9), (1, 2, 2), (1, 1, 1), (1, 1, 1), (1, 1, 1)),
    Conv(48, 2, 1, 1, (3, 3), (9, 9), (2, 2), (1, 1), (1, 1), (1, 1)),
]
