"""Maps over arrays that broadcast as in NumPy."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import builder
from .._types import is_unsigned
from ..builder import Program, Value
from . import sizes
from .arrays import Array, Layout, give_extents
from .scalars import Scalar, widen
from .sizes import Size

# Up to this length, positions are a constant.
MAX_LISTED = 1 << 16


def align(arrays: Sequence[Array]) -> tuple[Layout, range]:
    """The layout in which the last axes meet, and the labels of a result's axes."""
    labels = range(max(x.ndim for x in arrays))
    return Layout([(x, labels[len(labels) - x.ndim :]) for x in arrays]), labels


def read(elements: Sequence[Value]) -> list[Scalar]:
    """Widens each, unless it is a condition."""
    return [Scalar(x) if x.dtype == "i1" else Scalar(x).to(widen(x.dtype)) for x in elements]


def apply(function: Callable[..., Any], dtype: str, *arrays: Array) -> Array:
    """`function` takes an element of each array. Its result is converted to `dtype`."""
    layout, labels = align(arrays)
    term = layout.list_as_stored(labels)

    def body(*elements: Value) -> Value:
        result: Scalar = function(*read(elements))
        return result.to(dtype).value

    if all(x.shape is None for x in layout.values) and not is_unsigned(dtype):
        return layout.wrap(body(*layout.values), term, labels)
    return layout.wrap(builder.map(layout.format(term), layout.values, body), term, labels)


def cast(x: Array, dtype: str) -> Array:
    return x if x.dtype == dtype else apply(lambda element: element, dtype, x)


def count(program: Program, size: Size) -> Array:
    """The i64 positions from 0 to before `size`."""
    if isinstance(size, int) and size <= MAX_LISTED:
        return Array.constant(program, np.arange(size, dtype=np.int64))
    [positions] = builder.reduce(
        "a->a",
        [give_extents(program, [size])],
        lambda _: builder.convert(builder.index(program, "a"), "i64"),
    )
    return Array.of(positions, [size])


def count_along(x: Array, axis: int) -> Array:
    """Each element's position along `axis`."""
    positions = count(x.program, x.shape[axis])
    return positions.unsqueeze(*range(1, x.ndim - axis % x.ndim))


def measure(x: Array, axes: Sequence[int], dtype: str) -> Array:
    """The number of elements along `axes`."""
    return Array.number(x.program, sizes.product(x.shape[axis] for axis in axes), dtype)
