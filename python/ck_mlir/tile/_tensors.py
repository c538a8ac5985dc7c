"""Tensors in memory, whose subscripts load and store."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

from .. import _checks, builder
from .._types import bits_of, is_float, type_name
from ..builder import Type, Value
from ..builder._geometry import Size, static
from ..builder._ir import join, types
from ._tiles import Operand, Tile, add_terms, coerce, common_type, operand, side_of, terms_of
from ._trace import current, emit, mistake
from ._types import Sides, describe, make_type, sides_of, spell, widen

Atomic = Literal["sum", "max"]
NO_WRAPPING = "a negative index does not count from the end; add the axis's extent to it"


def as_index(subject: str, x: Any) -> Value:
    if terms_of(x) is None or (isinstance(x, Tile) and x.dtype == "i1"):
        given = describe(x._type) if isinstance(x, Tile) else repr(x)
        raise mistake(f"{subject} must be an integer, but is {given}")
    return coerce(operand(x), Type("index"))


@dataclasses.dataclass
class Access:
    """What a subscript means. `sides` is the shape that the op moves."""

    position: list[Value]
    along: list[int]
    sides: Sides
    is_indexed: bool = False
    # Whether the user's tile is the transpose of the op's.
    is_turned: bool = False
    # Whether the subscript has one axis, to which a row or a column may be stored.
    is_flat: bool = False

    def spell(self, memory: Value) -> tuple[str, str]:
        """The position with its `along` clause, and the types that follow the tensor's."""
        rank = len(self.position)
        count = min(rank, len(self.sides))
        if self.is_indexed:
            count = self.position[-1].shape is None
        clause = "" if self.along == [*range(rank - count, rank)] else f" along {self.along}"
        listed = f"[{types(self.position)}]" if self.is_indexed else ""
        return f"{memory}[{join(self.position)}]{clause}", listed


def _read_slice(entry: slice, extent: int | Tile) -> tuple[Value, int | str]:
    if entry.step is not None and terms_of(entry.step) != {1: 1}:
        raise mistake("a slice cannot have a step; index with a tile, such as 2 * tile.arange(m)")
    start = 0 if entry.start is None else entry.start
    if entry.stop is None and _checks.is_integer(start) and start < 0:
        raise mistake(NO_WRAPPING)
    first = as_index("the start of a slice", start)
    ends = terms_of(extent if entry.stop is None else entry.stop), terms_of(start)
    length = None if ends[0] is None or ends[1] is None else add_terms(ends[0], ends[1], -1)
    return first, side_of("the length of a slice", length)


def _complete(key: Any, rank: int) -> list[Any]:
    """The entries of a subscript, with a slice for each axis that it leaves out."""
    entries = list(key) if isinstance(key, tuple) else [key]
    gaps = [i for i, entry in enumerate(entries) if entry is Ellipsis]
    count = sum(entry is not None for entry in entries) - len(gaps)
    if count > rank or len(gaps) > 1:
        raise mistake(f"the tensor has {rank} axes, but the subscript has {count + len(gaps)}")
    at = gaps[0] if gaps else len(entries)
    entries[at : at + 1] = [slice(None)] * (rank - count)
    return entries


def _as_column(indices: Tile) -> Value:
    rows, columns = indices._sides
    if is_float(indices.dtype) or indices.dtype == "i1" or 1 not in (rows, columns):
        raise mistake(
            f"indices must be a row or a column of integers, but are {describe(indices._type)}"
        )
    return (indices if columns == 1 else indices.T).astype(widen(indices.dtype))._write()


def _read_subscript(key: Any, shape: Sequence[int | Tile]) -> Access:
    access = Access([], [], ())
    lists: list[Tile] = []
    for entry in _complete(key, len(shape)):
        axis = len(access.position)
        if entry is None:
            access.sides += (1,)
        elif isinstance(entry, slice):
            start, side = _read_slice(entry, shape[axis])
            access.position.append(start)
            access.along.append(axis)
            access.sides += (side,)
        elif isinstance(entry, Tile) and entry._sides:
            access.is_turned |= not lists and bool(access.sides)
            lists.append(entry)
            access.position.append(_as_column(entry))
        elif _checks.is_integer(entry) and entry < 0:
            raise mistake(NO_WRAPPING)
        else:
            access.position.append(as_index("an index", entry))

    if (count := len(access.sides) + bool(lists)) > 2:
        raise mistake(f"a tile has two axes, but this subscript gives {count}; index the others")
    access.is_flat = count == 1
    if not lists:
        access.sides = (1, *access.sides) if count == 1 else access.sides
        return access
    if len(shapes := {indices._sides for indices in lists}) > 1:
        raise mistake(f"tiles of indices need one shape, but have {join(map(spell, shapes))}")
    rows, columns = lists[0]._sides
    access.is_indexed = True
    access.is_turned |= not access.sides and columns != 1
    access.sides = (rows if columns == 1 else columns, *(access.sides or (1,)))
    if not access.along and access.position[-1].shape is None:
        access.along = [len(shape) - 1]
    return access


def _element(given: Operand, dtype: str, sides: Sides, verb: str) -> Value:
    """Converts as NumPy's assignment does, but never a float to an integer."""
    own = common_type([x := operand(given)])
    if is_float(own.dtype) and not is_float(dtype):
        raise mistake(f"cannot {verb} a tensor of {dtype} with {own.dtype}; use astype")
    pairs = zip(sides_of(own), sides, strict=False)
    if (own.shape and not sides) or any(side not in (1, wanted) for side, wanted in pairs):
        raise mistake(
            f"cannot {verb} {spell(sides) if sides else 'one element'} with {describe(own)}"
        )
    return coerce(x, make_type(dtype, sides))


def _read_shape(shape: Sequence[int | Tile]) -> list[Size]:
    _need_host()
    if not isinstance(shape, tuple | list) or not all(
        isinstance(n, Tile) or (_checks.is_integer(n) and n >= 0) for n in shape
    ):
        raise mistake(f"a tensor's shape must be a tuple of integers of at least 0, not {shape!r}")
    return [as_index("an extent", n) if isinstance(n, Tile) else int(n) for n in shape]


def _empty(sizes: Sequence[Size], dtype: str) -> Value:
    made, dynamic = Type(dtype, static(sizes)), [n for n in sizes if isinstance(n, Value)]
    return emit(f"tensor.empty({join(dynamic)}) : {made}", made)


def _memref(tensor: Type) -> str:
    return "memref" + str(tensor).removeprefix("tensor")


class Tensor:
    """A kernel's argument or result. In a grid, `x[...]` loads and `x[...] = tile` stores."""

    def __init__(self, value: Value, shape: Sequence[Any], *, is_argument: bool = False) -> None:
        self._value, self._is_argument = value, is_argument
        # Integers, or scalars where they are dynamic.
        self.shape: tuple[Any, ...] = tuple(shape)

    @staticmethod
    def _argument(x: Value) -> "Tensor":
        def extent(axis: int) -> Tile:
            return Tile(Type("index"), lambda: current().extent(x, axis), {(x, axis): 1})

        shape = [extent(axis) if n is None else n for axis, n in enumerate(x.shape or ())]
        return Tensor(x, shape, is_argument=True)

    @property
    def dtype(self) -> str:
        return self._value.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @staticmethod
    def empty(shape: Sequence[int | Tile], dtype: Any) -> "Tensor":
        """Its elements have no value until they are stored."""
        return Tensor(_empty(_read_shape(shape), type_name(dtype)), shape)

    @staticmethod
    def full(shape: Sequence[int | Tile], value: Operand, dtype: Any) -> "Tensor":
        """Filling it takes a launch of its own."""
        sizes, name = _read_shape(shape), type_name(dtype)
        # Outside a grid, no scalar is unsigned.
        x = _element(value, "i32" if name == "ui8" else name, (), "fill")
        return Tensor(builder.convert(builder.full(sizes, x), name), shape)

    def copy(self) -> "Tensor":
        """A tensor that can be stored to, and starts with the elements of this one."""
        _need_host()
        return Tensor(self._value, self.shape)

    def padded(self, value: Operand) -> "Padded":
        """`x.padded(value)[...]` loads `value`, and not 0, for what lies outside `x`."""
        return Padded(self, value)

    def atomic(self, kind: Atomic) -> "Atomically":
        """`x.atomic("sum")[...] = tile` adds to the elements, and "max" keeps the greater."""
        _checks.choice("the kind of an atomic store", kind, Atomic)
        if bits_of(self.dtype) < 32 or (kind == "max" and is_float(self.dtype)):
            wanted = "f32, f64, i32 or i64" if kind == "sum" else "i32 or i64"
            raise mistake(f"an atomic {kind} needs a tensor of {wanted}, but has {self.dtype}")
        return Atomically(self, kind)

    def __getitem__(self, key: Any) -> Tile:
        return self._load(key, None)

    def __setitem__(self, key: Any, value: Operand) -> None:
        self._store(key, value, "")

    def __iter__(self) -> Any:
        raise mistake("a tensor cannot be iterated over; loop over a range of its indices")

    def __repr__(self) -> str:
        return f"<a tensor of {self.dtype} {self.shape}>"

    def _load(self, key: Any, padding: "Operand | None") -> Tile:
        trace = current()
        grid = trace.need_grid("a load")
        if self in grid.outputs:
            raise mistake(BOTH_WAYS)
        grid.loaded.add(self)
        memory, access = trace.use(self._value), _read_subscript(key, self.shape)
        place, listed = access.spell(memory)
        if padding is not None:
            pad = _element(padding, self.dtype, (), "pad")
            place += f" pad {pad} : {pad.type}"
        op, made = "gather" if access.is_indexed else "load", make_type(self.dtype, access.sides)
        tile = Tile._of(emit(f"ck_tile.{op} {place} : {memory.type}{listed} -> {made}", made))
        return tile.T if access.is_turned else tile

    def _store(self, key: Any, value: Operand, clause: str) -> None:
        trace = current()
        grid = trace.need_grid("a store")
        if self._is_argument:
            raise mistake("an argument cannot be stored to; store to its copy(), and return that")
        if self in grid.loaded:
            raise mistake(BOTH_WAYS)
        if self not in grid.outputs:
            grid.outputs[self] = trace.argument(grid.body, self._value.type)
        memory, access = grid.outputs[self], _read_subscript(key, self.shape)
        if access.is_flat and isinstance(value, Tile) and value._sides not in ((), (1, 1)):
            is_column = value._sides[1] == 1
            if access.is_indexed:
                access.is_turned = not is_column
            elif is_column:
                access.sides = access.sides[::-1]
        x = _element(value, self.dtype, access.sides[:: -1 if access.is_turned else 1], "fill")
        x = Tile._of(x).T._write() if access.is_turned else x
        place, listed = access.spell(memory)
        op = "scatter" if access.is_indexed else "store"
        text = f"ck_tile.{op} {clause}{x}, {place} : {x.type} -> {_memref(memory.type)}{listed}"
        trace.program._emit_all(text, [])


BOTH_WAYS = (
    "a grid cannot both load from a tensor and store to it; store to a copy() made before the "
    'grid, or add to it with x.atomic("sum")[...] = tile'
)


def _need_host() -> None:
    if current().grid is not None:
        raise mistake("a tensor must be made outside a grid; for a tile, use tile.full")


@dataclasses.dataclass(frozen=True)
class Padded:
    tensor: Tensor
    value: Operand

    def __getitem__(self, key: Any) -> Tile:
        return self.tensor._load(key, self.value)


@dataclasses.dataclass(frozen=True)
class Atomically:
    tensor: Tensor
    kind: Atomic

    def __setitem__(self, key: Any, value: Operand) -> None:
        self.tensor._store(key, value, f"atomic {self.kind} ")
