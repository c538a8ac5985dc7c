"""Parts of arrays, and elements at positions that other arrays give."""

from collections.abc import Mapping, Sequence

from .. import builder
from . import elementwise, sizes
from .arrays import Array, Factor, Layout, broadcast_shapes
from .scalars import where
from .sizes import Size


def _store(x: Array, order: Sequence[int], value: builder.Value, shape: Sequence[Size]) -> Array:
    """An array of `shape` whose value has the axes `order`."""
    return Array.of(value, [shape[axis] for axis in order]).transpose(
        map(order.index, range(x.ndim))
    )


def slice(x: Array, axis: int, start: Size, size: Size, step: int = 1) -> Array:
    """`size` positions from `start` on."""
    extent = x.shape[axis]
    if size == extent and step == 1:
        return x
    axes, stored = [*x.axes], None
    if size == 0:
        shape = [*x.shape]
        shape[axis] = 0
        return Array.number(x.program, 0, x.dtype).broadcast(shape)
    value = x.value
    if not x.repeats(axis):
        x = x.merge(axis)
        axes, stored = [*x.axes], x.axes[axis][0].axis
        value = builder.slice(x.value, stored or 0, sizes.emit(start), sizes.emit(size), step)
    axes[axis] = (Factor(size, stored),) * (size != 1)
    return Array(value, tuple(axes))


def split(x: Array, axis: int, lengths: Sequence[Size]) -> list[Array]:
    x = x if x.repeats(axis) else x.merge(axis)
    return [slice(x, axis, sum(lengths[:i]), length) for i, length in enumerate(lengths)]


def flip(x: Array, axis: int) -> Array:
    return slice(x, axis, x.shape[axis] - 1, x.shape[axis], -1)


def insert(x: Array, part: Array, axis: int, start: Size, step: int = 1) -> Array:
    """`x` with `part` from `start` on."""
    order = x.order
    place = order.index(axis % x.ndim)
    value = builder.insert_slice(x.pack(order), part.pack(order), place, sizes.emit(start), step)
    return _store(x, order, value, x.shape)


def concat(parts: Sequence[Array], axis: int) -> Array:
    axis %= parts[0].ndim
    parts = [x for x in parts if x.shape[axis] != 0] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    order = max(parts, key=lambda x: sum(not x.repeats(i) for i in range(x.ndim))).order
    if not any(x.axes[axis] for x in parts):
        # A new axis goes outside those that follow it.
        order.remove(axis)
        order.insert(
            min(map(order.index, range(axis + 1, len(order) + 1)), default=len(order)), axis
        )
    shape = [*parts[0].shape]
    shape[axis] = sum(x.shape[axis] for x in parts)
    value = builder.concat([x.pack(order) for x in parts], order.index(axis))
    return _store(parts[0], order, value, shape)


def pad(x: Array, amounts: Sequence[tuple[Size, Size]], value: Array) -> Array:
    """A negative amount cuts."""
    added = [[sizes.maximum(n, 0) for n in pair] for pair in amounts]
    if value.value.shape is not None or 0 in x.shape:
        for axis, pair in enumerate(added):
            begin, end = (value.broadcast([*x.shape[:axis], n, *x.shape[axis + 1 :]]) for n in pair)
            x = concat([begin, x, end], axis)
    elif any(n != 0 for pair in added for n in pair):
        order, shape = x.order, [n + sum(pair) for n, pair in zip(x.shape, added, strict=True)]
        padding = [(sizes.emit(added[axis][0]), sizes.emit(added[axis][1])) for axis in order]
        x = _store(x, order, builder.pad(x.pack(order), padding, value.value), shape)
    return cut(x, amounts)


def cut(x: Array, amounts: Sequence[tuple[Size, Size]]) -> Array:
    """Applies the negative amounts of a padding."""
    for axis, pair in enumerate(amounts):
        begin, end = (sizes.maximum(-n, 0) for n in pair)
        x = slice(x, axis, begin, x.shape[axis] - begin - end)
    return x


def repeat(x: Array, counts: Sequence[Size]) -> Array:
    """Tiles `x`."""
    x = x.unsqueeze(*range(len(counts) - x.ndim))
    pairs = zip(counts, x.axes, strict=True)
    return Array(x.value, tuple((Factor(n),) * (n != 1) + factors for n, factors in pairs))


def wrap_around(positions: Array, extent: Size) -> Array:
    """Makes negative positions count from the end."""
    size = Array.number(positions.program, extent, positions.dtype)
    return elementwise.apply(lambda i, n: where(i < 0, i + n, i), positions.dtype, positions, size)


def _label(
    x: Array, positions: Mapping[int, Array], place: int
) -> tuple[list[tuple[Array, Sequence[object]]], list[object]]:
    """The labels of the positions, and those of the elements that they choose."""
    rank = max(own.ndim for own in positions.values())
    shared = [("position", i) for i in range(rank)]
    kept: list[object] = [axis for axis in range(x.ndim) if axis not in positions]
    operands = [(own, shared[rank - own.ndim :]) for own in positions.values()]
    return [*operands], [*kept[:place], *shared, *kept[place:]]


def _gather(
    x: Array,
    axes: Sequence[int],
    positions: Sequence[tuple[Array, Sequence[object]]],
    labels: Sequence[object],
) -> Array:
    x = x.merge(*(axis for axis in axes if not x.repeats(axis)))
    layout = Layout([(x, range(x.ndim)), *positions])
    term = layout.list_in_order(labels)
    # The op takes an index for each stored axis, in the order of those.
    numbers = [1 + i for i, axis in enumerate(axes) if not x.repeats(axis)]
    numbers.sort(key=lambda i: layout.terms[0].index(layout.letters[axes[i - 1]]))
    values = [layout.values[i] for i in [0, *numbers]]
    layout.terms = [layout.terms[i] for i in [0, *numbers]]
    if not numbers:
        return layout.wrap(values[0], layout.terms[0], labels)
    term = layout.list_in_order(labels)
    values = [builder.full([], own) if own.shape is None else own for own in values]
    return layout.wrap(builder.gather(layout.format(term), *values), term, labels)


def gather(x: Array, positions: Mapping[int, Array], place: int) -> Array:
    """Indexes some axes. The positions broadcast, and their axes follow `place` other ones."""
    return _gather(x, [*positions], *_label(x, positions, place))


def _crop(x: Array, like: Array, skipped: int) -> Array:
    for axis, size in enumerate(like.shape):
        x = x if axis == skipped else slice(x, axis, 0, size)
    return x


def gather_along(x: Array, axis: int, positions: Array) -> Array:
    """As NumPy's `take_along_axis`."""
    axis %= x.ndim
    labels = ["position" if i == axis else i for i in range(x.ndim)]
    return _gather(_crop(x, positions, axis), [axis], [(positions, labels)], labels)


def _scatter(
    x: Array,
    updates: Array,
    axes: Sequence[int],
    positions: Sequence[tuple[Array, Sequence[object]]],
    labels: Sequence[object],
) -> Array:
    letters = dict(
        zip(dict.fromkeys([*range(x.ndim), *labels]), "abcdefghijklmnopqrstuvwxyz", strict=False)
    )
    order, indices = x.order, dict(zip(axes, positions, strict=True))
    operands = [x.lay_out("".join(letters[axis] for axis in range(x.ndim)))]
    operands.append(updates.lay_out("".join(map(letters.__getitem__, labels))))
    for own, of_own in (indices[axis] for axis in order if axis in indices):
        stored = [axis for axis in range(own.ndim) if not own.repeats(axis)]
        operands.append(own.transpose(stored).lay_out("".join(letters[of_own[i]] for i in stored)))
    values, terms = zip(*operands, strict=True)
    return _store(x, order, builder.scatter(f"{','.join(terms)}->{terms[0]}", *values), x.shape)


def scatter(x: Array, positions: Mapping[int, Array], place: int, updates: Array) -> Array:
    """Replaces the elements that `gather` would read."""
    kept = [size for axis, size in enumerate(x.shape) if axis not in positions]
    shape = [*kept[:place], *broadcast_shapes(*(own.shape for own in positions.values()))]
    updates = updates.reshape(
        updates.shape[max(updates.ndim - len(shape) - len(kept[place:]), 0) :]
    )
    updates = updates.broadcast([*shape, *kept[place:]])
    return _scatter(x, updates, [*positions], *_label(x, positions, place))


def scatter_along(x: Array, axis: int, positions: Array, updates: Array) -> Array:
    """As NumPy's `put_along_axis`. The positions may cover less of the other axes."""
    axis %= x.ndim
    updates = _crop(updates, positions, -1) if updates.ndim else updates.broadcast(positions.shape)
    short = [i for i in range(x.ndim) if i != axis and positions.shape[i] != x.shape[i]]
    labels = [("position", i) if i == axis or i in short else i for i in range(x.ndim)]
    indices = [positions, *(elementwise.count_along(positions, i) for i in short)]
    operands = [(own, labels[x.ndim - own.ndim :]) for own in indices]
    return _scatter(x, updates, [axis, *short], operands, labels)
