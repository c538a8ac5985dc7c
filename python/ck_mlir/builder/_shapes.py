"""Extents, and views of a tensor in another shape."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from .. import _checks
from .._errors import ArgumentError
from ._geometry import Size, format_sizes, sizes, static
from ._ir import Extents, Type, Value, extents, join, shape_of


def _product(shape: Extents) -> int | None:
    return None if None in shape else math.prod(n or 0 for n in shape)


def dim(x: Value, axis: int) -> Size:
    """An extent of `x`: an int if it is static, and else an `index` scalar."""
    shape = shape_of("x", x)
    axis = _checks.axis("axis", axis, shape)
    if (extent := shape[axis]) is not None:
        return extent
    position = x.program.constant(axis, "index")
    return x.program._emit(f"tensor.dim {x}, {position} : {x.type}", Type("index"))


def _merge(shape: Extents, groups: Sequence[int]) -> tuple[Extents, list[list[int]]]:
    """The shape with each group of axes as one, and the axes of each group."""
    counts = [n or 0 for n in extents("groups", groups)]
    if 0 in counts or (sum(counts) != len(shape) if counts else _product(shape) != 1):
        raise ArgumentError(f"groups of {counts} axes do not make up the shape {shape}")
    bounds = list(itertools.pairwise(itertools.accumulate(counts, initial=0)))
    return tuple(_product(shape[a:b]) for a, b in bounds), [list(range(*ends)) for ends in bounds]


def collapse(x: Value, groups: Sequence[int]) -> Value:
    """Merges neighbouring axes: `groups` says how many make each axis of the result."""
    shape, axes = _merge(shape_of("x", x), groups)
    if shape == x.shape:
        return x
    made = Type(x.dtype, shape)
    return x.program._emit(f"tensor.collapse_shape {x} {axes} : {x.type} into {made}", made)


def expand(x: Value, groups: Sequence[int], shape: Sequence[Size]) -> Value:
    """Splits axes: `groups` says how many axes of `shape` each one of `x` becomes."""
    given = sizes("shape", shape, len(shape), 0)
    merged, axes = _merge(static(given), groups)
    _checks.shape("x", shape_of("x", x), merged, f"to be expanded to {static(given)}")
    x, made = cast_shape(x, merged), Type(x.dtype, static(given))
    if made == x.type:
        return x
    head = f"tensor.expand_shape {x} {axes} output_shape {format_sizes(x.program, given)}"
    return x.program._emit(f"{head} : {x.type} into {made}", made)


def reshape(x: Value, shape: Sequence[Size]) -> Value:
    """The same elements, in row-major order, in any shape."""
    own, given = shape_of("x", x), sizes("shape", shape, len(shape), 0)
    made = Type(x.dtype, wanted := static(given))
    if not _checks.agree([_product(own)], [_product(wanted)]):
        raise ArgumentError(f"a tensor of shape {own} cannot take the shape {wanted}")
    if None in own + wanted:
        return expand(collapse(x, [len(own)] if own else []), [len(given)] if own else [], given)
    if own == wanted:
        return x
    listed = x.program.constant(np.array(wanted, np.int64))
    return x.program._emit(
        f"tensor.reshape {x}({listed}) : ({x.type}, {listed.type}) -> {made}", made
    )


def cast_shape(x: Value, shape: Sequence[int | None]) -> Value:
    """`tensor.cast`: makes extents static, which each call then checks, or dynamic."""
    made = Type(x.dtype, wanted := extents("shape", shape))
    _checks.shape("x", shape_of("x", x), wanted, "for this cast")
    return x if made == x.type else x.program._emit(f"tensor.cast {x} : {x.type} to {made}", made)


def transpose(x: Value, axes: Sequence[int]) -> Value:
    """Axis `i` of the result is axis `axes[i]` of `x`."""
    shape = shape_of("x", x)
    order = [_checks.axis("axes", axis, shape) for axis in axes]
    if sorted(order) != list(range(len(shape))):
        raise ArgumentError(f"axes must name each axis of {shape} once, but is {axes!r}")
    made = Type(x.dtype, tuple(shape[axis] for axis in order))
    dynamic = [dim(x, axis) for axis in order if shape[axis] is None]
    empty = x.program._emit(f"tensor.empty({join(dynamic)}) : {made}", made)
    operands = f"ins({x} : {x.type}) outs({empty} : {made})"
    return x.program._emit(f"linalg.transpose {operands} permutation = {order}", made)


def unbroadcast(x: Value, term: str, shape: Extents, name: str = "x") -> tuple[Value, str]:
    """For NumPy's broadcasting of `x` to `shape`, whose indices are `term`.

    Gives `x` without the axes of extent 1 along which it repeats, and its own term.
    """
    own = x.shape or ()
    start = len(shape) - len(own)
    kept = [i for i, n in enumerate(own) if start >= 0 and (n != 1 or shape[start + i] == 1)]
    if start < 0 or not _checks.agree([own[i] for i in kept], [shape[start + i] for i in kept]):
        raise ArgumentError(f"{name} has the shape {own}, which does not broadcast to {shape}")
    if len(kept) < len(own):
        bounds = [0, *kept[1:], len(own)] if kept else []
        x = collapse(x, [end - begin for begin, end in itertools.pairwise(bounds)])
    return x, "".join(term[start + i] for i in kept)
