"""Operators along sliding windows. `layout` is one term, with `w`, `hw` or `dhw` in it."""

import re
from typing import Any

import numpy as np

from . import _checks, builder
from ._calls import call
from ._errors import ArgumentError
from ._frameworks import Tensor
from ._operands import shape_of
from ._operators import Padding, PerAxis
from ._transforms import operator
from .builder import Value
from .builder._geometry import Geometry, sizes, spatial_indices, static
from .builder._windows import Pool, Sliding

# The window, and the stride, padding and dilation.
Windows = tuple[PerAxis, PerAxis | None, Padding, PerAxis]


def _read(name: str, x: Value, layout: str, windows: Windows) -> tuple[str, str, Sliding]:
    """The operand's term, the result's and the geometry. `layout` may have one term for both."""
    shape_of(name, x)
    if not (match := re.fullmatch(r"([a-zA-Z]+)(?:->([a-zA-Z]+))?", _checks.layout(layout))):
        raise ArgumentError(f"a layout is like 'nhwc' or 'nhwc->nhwyxc', but is {layout!r}")
    window, stride, padding, dilation = windows
    sliding = Sliding(
        stride=window if stride is None else stride, padding=padding, dilation=dilation
    )
    return match[1], match[2] or match[1], sliding


def _refuse_empty_windows(x: Value, term: str, window: PerAxis, sliding: Sliding) -> None:
    """A window whose taps all lie in the padding has no maximum."""
    letters, _ = spatial_indices(term)
    geometry, taps = Geometry.of(len(letters), **sliding), sizes("window", window, len(letters), 1)
    image = tuple(shape_of("x", x)[term.index(letter)] for letter in letters)
    outputs = geometry.output(image, static(taps))
    axes = outputs, image, taps, geometry.strides, geometry.dilations, geometry.pad_begin
    for count, extent, length, stride, dilation, pad in np.transpose(np.array(axes, np.int64)):
        starts = np.arange(count) * stride - pad
        first = np.maximum(-(starts // dilation), 0)
        if 0 not in outputs and ((first >= length) | (starts + first * dilation >= extent)).any():
            raise ArgumentError(
                f"a window of {tuple(taps)} lies wholly in the padding of an image of {image}, "
                "and so has no maximum"
            )


def _write_pool(
    x: Value, kind: Pool, layout: str, windows: Windows, positions: bool
) -> list[Value]:
    term, result, sliding = _read("x", x, layout, windows)
    results = [result] * (2 if _checks.flag("positions", positions) else 1)
    pooled = builder.pool(kind, f"{term}->{','.join(results)}", x, windows[0], **sliding)
    if kind == "max":
        _refuse_empty_windows(x, term, windows[0], sliding)
    return pooled


def _write_pool_bwd(
    dy: Value, positions: Value | None, kind: Pool, layout: str, windows: Windows, size: PerAxis
) -> list[Value]:
    term, result, sliding = _read("dy", dy, layout, windows)
    if kind == "max":
        given = shape_of("positions", positions)
        _checks.shape("positions", given, shape_of("dy", dy), "as dy has")
        term = f"{term},{term}"
    layout, window = f"{term}->{result}", windows[0]
    return [
        builder.pool_bwd(kind, layout, dy, window, input_size=size, positions=positions, **sliding)
    ]


def _write_im2col(x: Value, layout: str, windows: Windows) -> list[Value]:
    term, result, sliding = _read("x", x, layout, windows)
    return [builder.im2col(f"{term}->{result}", x, windows[0], **sliding)]


def _write_col2im(columns: Value, layout: str, windows: Windows, size: PerAxis) -> list[Value]:
    term, result, sliding = _read("columns", columns, layout, windows)
    return [builder.col2im(f"{term}->{result}", columns, windows[0], input_size=size, **sliding)]


def _average(count_padding: bool) -> Pool:
    return "average" if _checks.flag("count_padding", count_padding) else "average_inside"


@operator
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
    options = ("max", layout, (window, stride, padding, dilation), positions)
    return call("max_pool", _write_pool, {"x": x}, options, target)


@operator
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
    options = ("max", layout, (window, stride, padding, dilation), input_size)
    return call(
        "max_pool_bwd", _write_pool_bwd, {"dy": dy, "positions": positions}, options, target
    )


@operator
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
    options = (_average(count_padding), layout, (window, stride, padding, dilation), False)
    return call("avg_pool", _write_pool, {"x": x}, options, target)


@operator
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
    options = (_average(count_padding), layout, (window, stride, padding, dilation), input_size)
    return call("avg_pool_bwd", _write_pool_bwd, {"dy": dy, "positions": None}, options, target)


@operator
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
    options = (layout, (window, stride, padding, dilation))
    return call("im2col", _write_im2col, {"x": x}, options, target)


@operator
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
    options = (layout, (window, stride, padding, dilation), input_size)
    return call("col2im", _write_col2im, {"columns": columns}, options, target)
