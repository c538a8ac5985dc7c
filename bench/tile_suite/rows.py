"""The problems, and the tile sizes that Triton may choose from."""

import importlib
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from host import ROOT
from numpy.typing import NDArray
from project import Program, builder

sys.path.append(str(ROOT / "examples/tiles"))

Json = dict[str, Any]
Shape = tuple[int, ...]
# f16 results differ from those in f32 by their rounding, and by that of an operand made on the way.
TOLERANCE = 2e-3

# m, n, k and warps.
PRODUCT_TILES = [(256, 256, 64, 8), (128, 256, 64, 8), (256, 128, 64, 8), (128, 128, 64, 4)]
PRODUCT_TILES += [(128, 128, 64, 8), (128, 256, 32, 8), (128, 128, 32, 4), (128, 64, 64, 4)]
GATED_TILES = [(256, 128, 64, 8), (128, 128, 64, 8), (256, 64, 64, 8), (128, 64, 64, 4)]
GATED_TILES += [(128, 128, 32, 8), (128, 64, 32, 4), (64, 64, 64, 4)]
CHAIN_TILES = [(256, 1, 64, 8), (128, 1, 128, 8), (128, 1, 64, 8), (128, 1, 64, 4)]
CHAIN_TILES += [(256, 1, 32, 8), (128, 1, 32, 8), (128, 1, 32, 4), (64, 1, 64, 4), (64, 1, 32, 4)]
SCAN_TILES = [(1, 8192, 1, 16), (1, 8192, 1, 8), (1, 4096, 1, 8), (1, 2048, 1, 4), (1, 1024, 1, 4)]
SCAN_TILES += [(1, 1024, 1, 1), (4, 1024, 1, 4), (8, 512, 1, 8), (16, 256, 1, 4)]


@dataclass(frozen=True)
class Row:
    name: str
    example: str
    shapes: tuple[Shape, ...]
    # For a GEMM, that `b` is contiguous along k. For attention, that it is causal.
    flag: bool = False

    @property
    def dtypes(self) -> list[str]:
        if self.example == "scan":
            return ["f32"]
        return ["i32" if len(shape) == 1 else "f16" for shape in self.shapes]

    @property
    def is_turned(self) -> bool:
        return self.example == "gemm" and self.flag

    @property
    def result(self) -> Shape:
        rows = self.shapes[self.example == "gather_gemm"][: len(self.shapes[0]) - 1]
        return *rows, self.shapes[-1][0 if self.is_turned else -1]

    @property
    def tiles(self) -> Sequence[tuple[int, int, int, int]]:
        chains = dict.fromkeys(["attention", "chained_gemm"], CHAIN_TILES)
        return (chains | {"gated_mlp": GATED_TILES, "scan": SCAN_TILES}).get(
            self.example, PRODUCT_TILES
        )

    def shrink(self) -> "Row":
        """A problem that the simulator runs in seconds, and that any of the tiles divides."""
        if self.example == "scan":
            return replace(self, shapes=((16, 8192),))
        lead = (1, 2) if self.example == "attention" else ()
        shapes = [(*lead, *(min(n, 256) for n in shape[len(lead) :])) for shape in self.shapes]
        return replace(self, shapes=tuple(shapes))

    @property
    def entrants(self) -> list[str]:
        """The example, and our operator where there is one."""
        return ["ours", *["built-in"] * (self.example in ("gemm", "attention"))]

    def write(self, who: str, schedule: Json | None) -> str:
        program, inputs = Program(self.example), []
        for i, (dtype, shape) in enumerate(zip(self.dtypes, self.shapes, strict=True)):
            strides = (1, shape[1]) if i and self.is_turned else None
            inputs.append(
                program.argument(dtype, shape[::-1] if strides else shape, strides=strides)
            )
        if who == "ours":
            kernel = getattr(importlib.import_module(self.example), self.example)
            result = kernel(
                *inputs, *[self.flag] * (self.example == "attention"), schedule=schedule
            )
        elif self.example == "gemm":
            result = builder.gemm("mk,kn->mn", inputs[0], inputs[1], dtype="f16")
        else:
            q, k, v = inputs
            result = builder.attention("bhqd,bhkd,bhkv->bhqv", q, k, v, causal=self.flag)
        return str(program.result(result))

    def draw_indices(self) -> NDArray[np.int32]:
        return np.random.default_rng(0).integers(0, self.shapes[0][0], self.shapes[1], np.int32)

    def draw(self, device: str) -> list[torch.Tensor]:
        """Weights are scaled so that their products stay near 1."""
        torch.manual_seed(0)
        tensors = []
        for i, (shape, dtype) in enumerate(zip(self.shapes, self.dtypes, strict=True)):
            if dtype == "i32":
                tensors.append(torch.from_numpy(self.draw_indices()).to(device))
                continue
            scale = shape[0] ** -0.5 if i and len(shape) == 2 else 1
            x = torch.randn(shape, device=device) * scale
            tensors.append(x.half() if dtype == "f16" else x)
        return tensors

    def compute(self, tensors: Sequence[torch.Tensor]) -> torch.Tensor:
        """With PyTorch, in f32."""
        x, *others = (t.float() if t.is_floating_point() else t for t in tensors)
        functional = torch.nn.functional
        match self.example:
            case "gemm":
                return x @ (others[0].T if self.flag else others[0])
            case "gated_mlp":
                return functional.silu(x @ others[0]) * (x @ others[1])
            case "gather_gemm":
                return x[others[0].long()] @ others[1]
            case "chained_gemm":
                return (x @ others[0]).relu() @ others[1]
            case "attention":
                return functional.scaled_dot_product_attention(x, *others, is_causal=self.flag)
        return x.cumsum(1)

    def describe(self, setting: Json, dies: int) -> tuple[Json, int, list[Shape | None]]:
        """Triton's constants, its workgroups, and the box that is loaded of each argument."""
        m, n, k = (setting[letter] for letter in "mnk")
        rows, (depth, columns) = math.prod(self.result[:-1]), (self.shapes[0][-1], self.result[-1])
        known = setting | {"rows": rows, "columns": columns, "depth": depth, "dies": dies}
        known |= {"turned": self.flag, "causal": self.flag, "stored": self.shapes[0][0]}
        known |= {"length": self.shapes[0][-2], "hidden": self.shapes[-1][0], "width": columns}
        boxes: dict[str, list[Shape | None]] = {
            "gemm": [(m, k), (n, k) if self.flag else (k, n)],
            "gated_mlp": [(m, k), (k, n), (k, n)],
            "gather_gemm": [None, None, (k, n)],
            "chained_gemm": [(m, depth), (depth, k), (k, columns)],
            "attention": [(m, depth), (k, depth), (k, depth)],
            "scan": [None],
        }
        is_split = self.example in ("gemm", "gated_mlp", "gather_gemm")
        return known, rows // m * (columns // n if is_split else 1), boxes[self.example]


def find_error(result: torch.Tensor, expected: torch.Tensor) -> str:
    distance = float((result.float() - expected).norm() / expected.norm())
    return "" if distance < TOLERANCE else f"is off by {distance:.2g}"


def list_tilings(row: Row) -> list[Json]:
    return [
        {"m": m, "n": n, "k": k, "num_warps": warps, "tma": False} for m, n, k, warps in row.tiles
    ]


SQUARE = 4096, 4096
ROWS = [
    Row("gemm/4096", "gemm", (SQUARE, SQUARE)),
    Row("gemm/4096-nt", "gemm", (SQUARE, SQUARE), True),
    Row("gemm/8192-nt", "gemm", ((8192, 8192),) * 2, True),
    Row("attention/d128", "attention", ((4, 16, 4096, 128),) * 3),
    Row("attention/d128-causal", "attention", ((4, 16, 4096, 128),) * 3, True),
    Row("attention/d64", "attention", ((4, 32, 4096, 64),) * 3),
    Row("gated_mlp/4096", "gated_mlp", (SQUARE,) * 3),
    Row("chained_gemm/128", "chained_gemm", ((65536, 128), (128, 2048), (2048, 128))),
    Row("gather_gemm/4096", "gather_gemm", ((8192, 4096), (4096,), SQUARE)),
    Row("scan/8192", "scan", ((4096, 8192),)),
]
