"""Ops that move elements, or make them from positions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._graph import elementwise, indexing, sizes
from .._graph.arrays import Array, UnsupportedError, broadcast_shapes
from .._graph.scalars import FUNCTIONS, Scalar, where
from .._graph.sizes import Size
from .._types import type_name
from ._registry import Known, Node, converts, read_type
from ._shapes import make_known

Sizes = Sequence[Size]
# Exporters write this or more for "up to the end".
FAR = 2**31 - 1


@converts("Shape", raw=[0])
def _shape(node: Node, x: Any, *, start: int = 0, end: int | None = None) -> Known:
    return make_known(x.shape[start:end])


@converts("Size", raw=[0])
def _size(node: Node, x: Any) -> Known:
    return make_known(sizes.product(x.shape))


@converts("Reshape", known=[1])
def _reshape(node: Node, x: Array, shape: Sizes, *, allowzero: int = 0) -> Array:
    shape = [x.shape[i] if n == 0 and not allowzero else n for i, n in enumerate(shape)]
    rest = sizes.product(n for n in shape if n != -1)
    shape = [sizes.product(x.shape) // rest if n == -1 and rest != 0 else n for n in shape]
    counts = sizes.product(x.shape), sizes.product(shape)
    if counts[0] != counts[1] and all(isinstance(n, int) for n in counts):
        raise UnsupportedError(f"a tensor of shape {x.shape} cannot take the shape {tuple(shape)}")
    return x.reshape(shape)


@converts("Flatten")
def _flatten(node: Node, x: Array, *, axis: int = 1) -> Array:
    return x.reshape([sizes.product(x.shape[:axis]), sizes.product(x.shape[axis:])])


@converts("Squeeze", known=[1])
def _squeeze(node: Node, x: Array, axes: Sequence[int] | None = None) -> Array:
    return x.squeeze(*([i for i, n in enumerate(x.shape) if n == 1] if axes is None else axes))


@converts("Unsqueeze", known=[1])
def _unsqueeze(node: Node, x: Array, axes: Any) -> Array:
    return x.unsqueeze(*np.ravel(axes).tolist())


@converts("Transpose")
def _transpose(node: Node, x: Array, *, perm: Sequence[int] | None = None) -> Array:
    return x.transpose(perm or range(x.ndim)[::-1])


@converts("Expand", known=[1])
def _expand(node: Node, x: Array, shape: Sizes) -> Array:
    return x.broadcast(broadcast_shapes(x.shape, shape))


@converts("ConstantOfShape", known=[0])
def _fill(node: Node, shape: Sizes, *, value: Known | None = None) -> Array:
    content = np.zeros((), np.float32) if value is None else value
    return node.number(content.item(), type_name(content.dtype)).broadcast(shape)


@converts("Tile", known=[1])
def _tile(node: Node, x: Array, repeats: Sizes) -> Array:
    return indexing.repeat(x, repeats)


@converts("Concat")
def _concat(node: Node, *parts: Array, axis: int) -> Array:
    return indexing.concat(parts, axis)


@converts("Split", known=[1])
def _split(
    node: Node, x: Array, split: Sizes | None = None, *, axis: int = 0, num_outputs: int = 0
) -> list[Array]:
    count, extent = len(node.outputs), x.shape[axis]
    length = (extent + count - 1) // count
    return indexing.split(
        x, axis, split or [*[length] * (count - 1), extent - length * (count - 1)]
    )


def _clamp(position: Size, extent: Size, least: int) -> Size:
    """Among `extent + 1` positions from `least` on."""
    if isinstance(position, int) and abs(position) >= FAR:
        return extent + least if position > 0 else least
    return sizes.minimum(sizes.maximum(sizes.wrap_around(position, extent), least), extent + least)


@converts("Slice", known=[1, 2, 3, 4])
def _slice(
    node: Node, x: Array, starts: Sizes, ends: Sizes, axes: Any = None, steps: Any = None
) -> Array:
    axes, steps = axes or range(len(starts)), steps or [1] * len(starts)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        extent = x.shape[axis]
        first, last = (_clamp(n, extent, -(step < 0)) for n in (start, end))
        first = sizes.maximum(first, 0) if step < 0 else first
        distance = last - first if step > 0 else first - last
        count = sizes.maximum((distance + abs(step) - 1) // abs(step), 0)
        x = indexing.slice(x, axis, first, count, step)
    return x


def _fold_in(mode: str, position: Scalar, extent: Scalar) -> Any:
    if mode == "reflect":
        period = (2 * extent - 2).maximum(1)
        position = FUNCTIONS["remainder"](position, period)
        return position.minimum(period - position)
    return (
        FUNCTIONS["remainder"](position, extent)
        if mode == "wrap"
        else position.maximum(0).minimum(extent - 1)
    )


@converts("Pad", known=[1, 3])
def _pad(
    node: Node,
    x: Array,
    pads: Sizes,
    value: Any = None,
    axes: Any = None,
    *,
    mode: str = "constant",
) -> Array:
    amounts: list[tuple[Size, Size]] = [(0, 0)] * x.ndim
    for axis, begin, end in zip(axes or range(x.ndim), pads, pads[len(pads) // 2 :], strict=False):
        amounts[axis] = begin, end
    if mode == "constant":
        fill = value.reshape([]) if isinstance(value, Array) else node.number(value or 0, x.dtype)
        return indexing.pad(x, amounts, fill)
    x = indexing.cut(x, amounts)
    for axis, pair in enumerate(amounts):
        begin, end = (sizes.maximum(n, 0) for n in pair)
        if (begin, end) != (0, 0):
            counted = elementwise.count(node.program, x.shape[axis] + begin + end)
            numbers = (node.number(n, "i64") for n in (begin, x.shape[axis]))
            positions = elementwise.apply(
                lambda i, b, n: _fold_in(mode, i - b, n), "i64", counted, *numbers
            )
            x = indexing.gather(x, {axis: positions}, axis)
    return x


@converts("Gather", raw=[1])
def _gather(node: Node, x: Array, indices: Any, *, axis: int = 0) -> Array:
    axis %= x.ndim
    if isinstance(indices, np.ndarray) and indices.size == 1:
        part = indexing.slice(x, axis, sizes.wrap_around(indices.item(), x.shape[axis]), 1)
        return part.reshape([*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]])
    return indexing.gather(x, {axis: indexing.wrap_around(node.lift(indices), x.shape[axis])}, axis)


@converts("GatherElements")
def _gather_elements(node: Node, x: Array, indices: Array, *, axis: int = 0) -> Array:
    return indexing.gather_along(x, axis, indexing.wrap_around(indices, x.shape[axis]))


def _read_tuples(x: Array, indices: Array, batch: int) -> dict[int, Array]:
    if not isinstance(count := indices.shape[-1], int):
        raise UnsupportedError("the last axis of the indices must be static")
    parts = [own.squeeze(-1) for own in indexing.split(indices, -1, [1] * count)]
    positions = {axis: elementwise.count_along(parts[0], axis) for axis in range(batch)}
    return positions | {
        i: indexing.wrap_around(own, x.shape[i]) for i, own in enumerate(parts, batch)
    }


@converts("GatherND")
def _gather_tuples(node: Node, x: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    return indexing.gather(x, _read_tuples(x, indices, batch_dims), 0)


def _check_replacement(reduction: str) -> None:
    if reduction != "none":
        raise UnsupportedError(f"the reduction {reduction!r} is not supported")


@converts("ScatterND")
def _scatter_tuples(
    node: Node, x: Array, indices: Array, updates: Array, *, reduction: str = "none"
) -> Array:
    _check_replacement(reduction)
    return indexing.scatter(x, _read_tuples(x, indices, 0), 0, updates)


@converts("ScatterElements", "Scatter")
def _scatter_elements(
    node: Node, x: Array, indices: Array, updates: Array, *, axis: int = 0, reduction: str = "none"
) -> Array:
    _check_replacement(reduction)
    return indexing.scatter_along(x, axis, indexing.wrap_around(indices, x.shape[axis]), updates)


@converts("DepthToSpace")
def _depth_to_space(node: Node, x: Array, *, blocksize: int, mode: str = "DCR") -> Array:
    (n, c, h, w), b = x.shape, blocksize
    channels, order = (
        ([b, b, c // b**2], [3, 4, 1, 5, 2])
        if mode == "DCR"
        else ([c // b**2, b, b], [1, 4, 2, 5, 3])
    )
    return (
        x.reshape([n, *channels, h, w]).transpose([0, *order]).reshape([n, c // b**2, h * b, w * b])
    )


@converts("SpaceToDepth")
def _space_to_depth(node: Node, x: Array, *, blocksize: int, mode: str = "DCR") -> Array:
    (n, c, h, w), b = x.shape, blocksize
    blocks = x.reshape([n, c, h // b, b, w // b, b])
    order = [3, 5, 1] if mode == "DCR" else [1, 3, 5]
    return blocks.transpose([0, *order, 2, 4]).reshape([n, c * b * b, h // b, w // b])


@converts("Range", known=[0, 1, 2])
def _range(node: Node, start: Size, limit: Size, delta: Size, *, stash_type: int = 1) -> Array:
    """Only one with a symbolic size comes here."""
    count = sizes.maximum(-((start - limit) // delta), 0)
    numbers = (node.number(n, "i64") for n in (start, delta))
    positions = elementwise.count(node.program, count)
    return elementwise.apply(lambda i, first, step: first + i * step, "i64", positions, *numbers)


def _list_diagonals(x: Array) -> Array:
    """Each element's column less its row."""
    rows, columns = (elementwise.count_along(x, axis) for axis in (-2, -1))
    return elementwise.apply(FUNCTIONS["sub"], "i64", columns, rows)


@converts("Trilu")
def _triangle(node: Node, x: Array, k: Array | None = None, *, upper: int = 1) -> Array:
    def keep(e: Scalar, diagonal: Scalar, first: Scalar) -> Scalar:
        return where(diagonal >= first if upper else diagonal <= first, e, 0)

    return elementwise.apply(keep, x.dtype, x, _list_diagonals(x), k or node.number(0, "i64"))


@converts("EyeLike")
def _eye(node: Node, x: Array, *, dtype: int | None = None, k: int = 0) -> Array:
    own = read_type(dtype) if dtype else x.dtype
    return elementwise.apply(lambda diagonal: diagonal.equals(k), own, _list_diagonals(x))


@converts("OneHot", known=[1])
def _one_hot(node: Node, indices: Array, depth: Any, values: Array, *, axis: int = -1) -> Array:
    depth = np.ravel(depth)[0]
    depth = depth if isinstance(depth, sizes.Symbolic) else int(depth)
    hot = indexing.wrap_around(elementwise.cast(indices, "i64"), depth).unsqueeze(-1)
    off, on = indexing.split(values, 0, [1, 1])
    positions = elementwise.count(node.program, depth)
    made = elementwise.apply(
        lambda i, j, a, b: where(i.equals(j), a, b), values.dtype, hot, positions, on, off
    )
    return made.move(-1, axis)
