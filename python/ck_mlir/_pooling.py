"""Operators along sliding windows. `layout` is one term, with `w`, `hw` or `dhw` in it."""

import re
from typing import Any

from . import _checks
from ._calls import call, shape_of
from ._errors import ArgumentError
from ._frameworks import Tensor
from ._products import Geometry, Padding, PerAxis, shape_along
from ._source import Source, Value


def _write(
    source: Source,
    x: Value,
    positions: Value | None,
    op: str,
    layout: str,
    window: PerAxis,
    sliding: tuple[PerAxis | None, Padding, PerAxis],
    input_size: PerAxis | None,
    gives_positions: bool,
) -> list[Value]:
    """`layout` has the terms of the operand and the result, or one for both."""
    if not (match := re.fullmatch(r"([a-zA-Z]+)(?:->([a-zA-Z]+))?", _checks.layout(layout))):
        raise ArgumentError(f"a layout is like 'nhwc' or 'nhwc->nhwyxc', but is {layout!r}")
    name = "dy" if op.startswith("pool_bwd") else "columns" if op == "col2im" else "x"
    term, result, shape = match[1], match[2] or match[1], shape_of(name, x)
    _checks.extents({name: (term, shape)})
    if op == "pool_bwd max":
        _checks.shape("positions", shape_of("positions", positions), shape, "as dy has")
    stride, padding, dilation = sliding
    geometry = Geometry.of(layout, 1 if stride is None else stride, padding, dilation)
    taps, extents = geometry.per_axis("window", window, 1), dict(zip(term, shape, strict=True))
    if stride is None:
        geometry.strides = taps
    given = shape_along(geometry.image, extents)
    if op == "pool max" and geometry.has_empty_window(given, taps):
        raise ArgumentError(
            f"a window of {tuple(taps)} lies wholly in the padding of an image of {given}, "
            "and so has no maximum"
        )
    if op == "col2im" and (own := shape_along(geometry.taps, extents)) != tuple(taps):
        raise ArgumentError(f"columns holds windows of {own}, but window is {tuple(taps)}")
    if op in ("im2col", "pool max", "pool average", "pool average_inside"):
        sizes = geometry.output(given, taps)
    else:
        sizes = geometry.per_axis("input_size", input_size, 0)
        geometry.check_output(name, given, sizes, taps)
    extents |= zip(geometry.image + geometry.taps, sizes + taps, strict=True)

    dtypes = [x.dtype, "i32"] if _checks.flag("positions", gives_positions) else [x.dtype]
    return source.emit_op(
        op,
        [(operand, term) for operand in (x, positions) if operand],
        [(dtype, shape_along(result, extents), result) for dtype in dtypes],
        clauses=f" window {taps}{geometry.clauses}",
    )


def _average(op: str, count_padding: bool) -> str:
    return (
        f"{op} average" if _checks.flag("count_padding", count_padding) else f"{op} average_inside"
    )


def max_pool(
    x: Tensor,
    window: PerAxis,
    *,
    layout: str,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    positions: bool = False,
    target: str | None = None,
) -> Any:
    """Each window's maximum, and with `positions` where in its image that is."""
    options = ("pool max", layout, window, (stride, padding, dilation), None, positions)
    return call("max_pool", _write, {"x": x, "positions": None}, options, target)


def max_pool_bwd(
    dy: Tensor,
    positions: Tensor,
    window: PerAxis,
    *,
    layout: str,
    input_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    target: str | None = None,
) -> Tensor:
    """The gradient of `max_pool`, whose geometry it takes."""
    options = ("pool_bwd max", layout, window, (stride, padding, dilation), input_size, False)
    return call("max_pool_bwd", _write, {"dy": dy, "positions": positions}, options, target)


def avg_pool(
    x: Tensor,
    window: PerAxis,
    *,
    layout: str,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    count_padding: bool = True,
    target: str | None = None,
) -> Tensor:
    """Each window's mean."""
    op, sliding = _average("pool", count_padding), (stride, padding, dilation)
    return call(
        "avg_pool",
        _write,
        {"x": x, "positions": None},
        (op, layout, window, sliding, None, False),
        target,
    )


def avg_pool_bwd(
    dy: Tensor,
    window: PerAxis,
    *,
    layout: str,
    input_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    count_padding: bool = True,
    target: str | None = None,
) -> Tensor:
    """The gradient of `avg_pool`, whose geometry it takes."""
    op, sliding = _average("pool_bwd", count_padding), (stride, padding, dilation)
    options = (op, layout, window, sliding, input_size, False)
    return call("avg_pool_bwd", _write, {"dy": dy, "positions": None}, options, target)


def im2col(
    x: Tensor,
    window: PerAxis,
    *,
    layout: str,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    target: str | None = None,
) -> Tensor:
    """Every window of `x`, as in "nhwc->nhwyxc"."""
    options = ("im2col", layout, window, (stride, padding, dilation), None, False)
    return call("im2col", _write, {"x": x, "positions": None}, options, target)


def col2im(
    columns: Tensor,
    window: PerAxis,
    *,
    layout: str,
    input_size: PerAxis,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    target: str | None = None,
) -> Tensor:
    """The gradient of `im2col`, as in "nhwyxc->nhwc"."""
    options = ("col2im", layout, window, (stride, padding, dilation), input_size, False)
    return call("col2im", _write, {"columns": columns, "positions": None}, options, target)
