"""GEMMs and convolutions as problems, and their programs."""

import re
from collections.abc import Sequence
from typing import Any, TypeAlias, cast

from project import Conv, Gemm, Program, Value, builder, oracle

Problem: TypeAlias = Gemm | Conv

LAYOUTS = ["mk,nk->mn", "mk,kn->mn", "km,kn->mn", "km,nk->mn"]
UNGROUPED = oracle.CHANNELS_LAST.replace("g", "")


def gemm(layout: str, m: int, n: int, k: int, batch: int = 1) -> Gemm:
    if batch > 1:
        layout = re.sub(r"\w+", r"b\g<0>", layout)
    return Gemm(layout, {"b": batch, "m": m, "n": n, "k": k})


def conv(
    op: str, layouts: str, gnkc: Sequence[int], size: Sequence[int], taps: int, by: int
) -> Conv:
    """Pads by half the filter."""
    filters, strides, pads = ((n,) * len(size) for n in (taps, by, taps // 2))
    return Conv(op, layouts, *gnkc, filters, tuple(size), strides, (), pads, pads)


def list_geometry(problem: Problem) -> list[Sequence[int]]:
    """The strides, dilations and padding before and after, and a gradient's spatial extents."""
    sizes = {"conv_bwd_data": "input", "conv_bwd_weight": "filter"}.get(problem.op)
    return [*problem.clauses.values(), *([getattr(problem, sizes)] if sizes else [])]


def multiply(
    problem: Problem, a: Value, b: Value, geometry: Sequence[Sequence[Any]] = (), **clauses: object
) -> Value:
    """`geometry` takes the place of the problem's own."""
    if problem.op != "gemm":
        stride, dilation, before, after, *size = geometry or list_geometry(problem)
        padding = list(zip(before, after, strict=True))
        clauses |= {"stride": stride, "dilation": dilation, "padding": padding}
        if size:
            clauses["input_size" if problem.op == "conv_bwd_data" else "filter_size"] = size[0]
    product: Value = getattr(builder, problem.op)(problem.layout, a, b, **clauses)
    return product


def build_plain(
    problem: Problem,
    types: Sequence[str],
    name: str = "f",
    dynamic: bool = False,
    **clauses: object,
) -> Program:
    """`types` are the operands' and the result's.

    With `dynamic` no extent is static, and the numbers of `list_geometry` are further arguments.
    """
    program = Program(name)
    a, b = (
        program.argument(dtype, [None] * len(shape) if dynamic else shape)
        for dtype, shape in zip(types[:2], problem.shapes[:2], strict=True)
    )
    numbers = list_geometry(problem) if dynamic else []
    geometry = [[program.argument("index") for _ in each] for each in numbers]
    return program.result(multiply(problem, a, b, geometry, dtype=types[2], **clauses))


def build_fused(problem: Problem, dtype: str, activation: str, schedule: str = "") -> Program:
    """With a bias along the last axis and an activation, and back in the operands' type."""
    program = Program()
    a, b = (program.argument(dtype, shape) for shape in problem.shapes[:2])
    bias = program.argument("i32" if dtype == "i8" else dtype, problem.shapes[2][-1:])
    y = builder.bias(multiply(problem, a, b, schedule=schedule), bias, axes=[-1])
    y = builder.activation(cast(Any, activation), y)
    if dtype == "i8":
        return program.result(builder.requant(y, program.argument("f32")))
    return program.result(builder.convert(y, dtype))
