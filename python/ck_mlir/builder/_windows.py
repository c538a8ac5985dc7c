"""The shorthands of `ck.reduce` along sliding windows."""

from typing import Any, Literal, TypedDict, Unpack

from .. import _checks
from .._errors import ArgumentError
from .._types import type_name
from ._geometry import Geometry, Padding, PerAxis, format_sizes, sizes, spatial_indices, static
from ._ir import Value
from ._layouts import Signature, shape_along

Pool = Literal["max", "average", "average_inside"]


class Sliding(TypedDict, total=False):
    """A convolution's keywords. The defaults are 1, 0 and 1."""

    stride: PerAxis
    padding: Padding
    dilation: PerAxis


def slide(
    signature: Signature,
    name: str,
    terms: tuple[str, str, str],
    window: PerAxis | None,
    input_size: PerAxis | None,
    sliding: Sliding,
) -> str:
    """Gives the clauses, and the results their spatial extents. A gradient has an `input_size`.

    `terms` has the indices of the image, the output and the taps, and `name` the first operand's.
    """
    if unknown := sliding.keys() - Sliding.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument {unknown.pop()!r}")
    (image, output, taps), extents = terms, signature.extents
    steps = sliding.get("stride", 1), sliding.get("padding", 0), sliding.get("dilation", 1)
    given, geometry = sizes("window", window, len(image), 1), Geometry.of(len(image), *steps)
    own = tuple(extents.get(tap, n) for tap, n in zip(taps, static(given), strict=True))
    if not _checks.agree(own, static(given)):
        raise ArgumentError(f"{name} holds windows of {own}, but window is {static(given)}")
    if input_size is None:
        size, spatial = [], geometry.output(shape_along(image, extents), static(given))
    else:
        size = sizes("input_size", input_size, len(image), 0)
        geometry.check_output(name, shape_along(output, extents), static(size), static(given))
        output, spatial = image, static(size)
    extents |= zip(output + taps, spatial + own, strict=True)
    program = signature.program
    return f" window {format_sizes(program, given)}{geometry.clauses(program, size)}"


def _terms(layout: str) -> tuple[str, str, str]:
    image, taps = spatial_indices(layout)
    return image, image, taps


def _required(input_size: PerAxis | None) -> PerAxis:
    if input_size is None:
        raise ArgumentError("input_size takes integers of at least 0, but has None")
    return input_size


def pool(
    kind: Pool,
    layout: str,
    x: Value,
    window: PerAxis,
    *,
    dtype: Any = None,
    **sliding: Unpack[Sliding],
) -> list[Value]:
    """`ck.pool`. For "max", a layout with two results also asks for the i32 positions."""
    counts = (1, 2) if _checks.choice("kind", kind, Pool) == "max" else (1,)
    signature = Signature.of(layout, {"x": x}, counts)
    clauses = slide(signature, "x", _terms(layout), window, None, sliding)
    dtypes = [type_name(dtype, x.dtype), "i32"][: len(signature.results)]
    return signature.emit(f"pool {kind}", dtypes, clauses)


def pool_bwd(
    kind: Pool,
    layout: str,
    dy: Value,
    window: PerAxis,
    *,
    input_size: PerAxis,
    positions: Value | None = None,
    **sliding: Unpack[Sliding],
) -> Value:
    """`ck.pool_bwd`. "max" takes the `positions` that `pool` gave."""
    if (_checks.choice("kind", kind, Pool) == "max") != (positions is not None):
        raise ArgumentError("the gradient of max pooling takes positions, and no other does")
    signature = Signature.of(layout, {"dy": dy, "positions": positions})
    clauses = slide(signature, "dy", _terms(layout), window, _required(input_size), sliding)
    return signature.emit(f"pool_bwd {kind}", [dy.dtype], clauses)[0]


def im2col(layout: str, x: Value, window: PerAxis, **sliding: Unpack[Sliding]) -> Value:
    """`ck.im2col`."""
    signature = Signature.of(layout, {"x": x})
    clauses = slide(signature, "x", _terms(layout), window, None, sliding)
    return signature.emit("im2col", [x.dtype], clauses)[0]


def col2im(
    layout: str, columns: Value, window: PerAxis, *, input_size: PerAxis, **sliding: Unpack[Sliding]
) -> Value:
    """`ck.col2im`."""
    signature = Signature.of(layout, {"columns": columns})
    clauses = slide(signature, "columns", _terms(layout), window, _required(input_size), sliding)
    return signature.emit("col2im", [columns.dtype], clauses)[0]
