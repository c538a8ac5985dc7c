"""Ops that move elements."""

from collections.abc import Sequence
from typing import Any

from torch.fx.node import map_arg

from .._graph import elementwise, indexing, sizes
from .._graph.arrays import Array, UnsupportedError
from .._graph.sizes import Size
from .nodes import get_example
from .registry import Call, converts
from .strides import find_order, is_dense


@converts("view.default", "_unsafe_view", "reshape", "squeeze", "unsqueeze")
def _reshape(call: Call, x: Array, *_: Any) -> Array:
    return x.reshape(call.shape)


@converts("expand")
def _expand(call: Call, x: Array, *_: Any, implicit: bool = False) -> Array:
    return x.broadcast(call.shape)


@converts("permute")
def _permute(call: Call, x: Array, dims: Sequence[int]) -> Array:
    return x.transpose(dims)


def _read_as_result(call: Call, x: Array, source: Any) -> Array:
    """`x` has the strides of the fake tensor `source`. The result shares its memory."""
    offsets = {call.size(own.storage_offset()) for own in (source, call.example)}
    are_alike = len(offsets) == 1 and sizes.product(x.shape) == sizes.product(call.shape)
    if not (is_dense(source) and is_dense(call.example) and are_alike):
        raise UnsupportedError("it does not take each element once")
    order = find_order(call.example)
    stored = x.transpose(find_order(source)).reshape([call.shape[axis] for axis in order])
    return stored.transpose(map(order.index, range(len(order))))


@converts("as_strided")
def _as_strided(call: Call, x: Array, *_: Any) -> Array:
    return _read_as_result(call, x, call.node.args[0].meta["val"])


@converts("as_strided_scatter")
def _as_strided_scatter(call: Call, x: Array, src: Array, *rest: Any) -> Array:
    base, _, *view = map_arg(call.node.args, get_example)
    with base.fake_mode:
        return _read_as_result(call, src, base.as_strided(*view))


def _locate(start: Size | None, extent: Size) -> Size:
    return sizes.maximum(sizes.wrap_around(start or 0, extent), 0)


@converts("slice.Tensor")
def _slice(
    call: Call, x: Array, dim: int = 0, start: Size | None = None, end: Any = None, step: Size = 1
) -> Array:
    first = _locate(start, x.shape[dim])
    return indexing.slice(x, dim, first, call.shape[dim], step)  # type: ignore[arg-type]


@converts("select.int")
def _select(call: Call, x: Array, dim: int, index: Size) -> Array:
    return indexing.slice(x, dim, sizes.wrap_around(index, x.shape[dim]), 1).squeeze(dim)


@converts("split_with_sizes")
def _split(call: Call, x: Array, split_sizes: Sequence[Size], dim: int = 0) -> list[Array]:
    return indexing.split(x, dim, split_sizes)


@converts("slice_scatter")
def _slice_scatter(
    call: Call,
    x: Array,
    src: Array,
    dim: int = 0,
    start: Size | None = None,
    end: Any = None,
    step: int = 1,
) -> Array:
    part = elementwise.cast(src, x.dtype)
    if part.shape == x.shape or 0 in part.shape:
        return x if 0 in part.shape else part
    return indexing.insert(x, part, dim, _locate(start, x.shape[dim]), step)


@converts("select_scatter")
def _select_scatter(call: Call, x: Array, src: Array, dim: int, index: Size) -> Array:
    return _slice_scatter(call, x, src.unsqueeze(dim), dim, index)


@converts("cat")
def _cat(call: Call, tensors: Sequence[Array], dim: int = 0) -> Array:
    parts = [x for x in tensors if x.ndim == len(call.shape)]
    return indexing.concat([elementwise.cast(x, call.dtype) for x in parts], dim)


@converts("flip")
def _flip(call: Call, x: Array, dims: Sequence[int]) -> Array:
    for axis in dims if x.ndim else ():
        x = indexing.flip(x, axis)
    return x


@converts("constant_pad_nd")
def _pad(call: Call, x: Array, pad: Sequence[Size], value: Any = 0) -> Array:
    amounts = [*zip(pad[::2], pad[1::2], strict=True)][::-1]
    return indexing.pad(x, [(0, 0)] * (x.ndim - len(amounts)) + amounts, call.lift(value))


@converts("repeat")
def _repeat(call: Call, x: Array, repeats: Sequence[Size]) -> Array:
    return indexing.repeat(x, repeats)


@converts("embedding")
def _embed(call: Call, weight: Array, indices: Array, *for_gradient: Any) -> Array:
    return indexing.gather(weight, {0: indices}, 0)


@converts("index_select")
def _index_select(call: Call, x: Array, dim: int, index: Array) -> Array:
    axis = dim % max(x.ndim, 1)
    return indexing.gather(x, {axis: index}, axis).reshape(call.shape) if x.ndim else x


def _read_indices(x: Array, indices: Sequence[Array | None]) -> tuple[dict[int, Array], int]:
    """The positions along each axis, and where their own axes go."""
    given = {axis: own for axis, own in enumerate(indices) if own}
    if any(own.dtype in ("i1", "ui8") for own in given.values()):
        raise UnsupportedError("a mask chooses a number of elements that the host cannot know")
    are_neighbours = max(given) - min(given) < len(given)
    positions = {axis: indexing.wrap_around(own, x.shape[axis]) for axis, own in given.items()}
    return positions, min(given) * are_neighbours


@converts("index.Tensor", "_unsafe_index")
def _index(call: Call, x: Array, indices: Sequence[Array | None]) -> Array:
    return indexing.gather(x, *_read_indices(x, indices))


@converts("index_put", "_unsafe_index_put")
def _index_put(
    call: Call, x: Array, indices: Sequence[Array | None], values: Array, accumulate: bool = False
) -> Array:
    if accumulate:
        raise UnsupportedError("a scatter does not add")
    return indexing.scatter(x, *_read_indices(x, indices), elementwise.cast(values, x.dtype))


def _with_axis(x: Array) -> Array:
    return x if x.ndim else x.unsqueeze(0)


@converts("gather")
def _gather(call: Call, x: Array, dim: int, index: Array, sparse_grad: bool = False) -> Array:
    return indexing.gather_along(_with_axis(x), dim, _with_axis(index)).reshape(call.shape)


@converts("scatter.src", "scatter.value")
def _scatter(call: Call, x: Array, dim: int, index: Array, src: Any) -> Array:
    made = indexing.scatter_along(_with_axis(x), dim, _with_axis(index), call.lift(src))
    return made.reshape(call.shape)
