"""Tensors whose transposes, broadcasts and merged axes need no op.

An axis of an array is a product of factors. Each factor is an axis of a builder's value, or else
repeats it. The next op takes all that up in its layout, so that no view stands between two ops
that could be fused.
"""

import dataclasses
import itertools
import string
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .. import builder
from .._errors import ArgumentError
from .._types import DTYPES, is_unsigned
from ..builder import Program, Value
from . import sizes
from .sizes import Size, Symbolic


class UnsupportedError(ArgumentError):
    """A front end cannot convert an op."""


class Factor(NamedTuple):
    """Its size is never a static 1."""

    size: Size
    axis: int | None = None


Factors = tuple[Factor, ...]


def _repeat(size: Size) -> Factors:
    return (Factor(size),) * (size != 1)


def _total(factors: Iterable[Factor]) -> Size:
    return sizes.product(factor.size for factor in factors)


@dataclasses.dataclass(frozen=True)
class Array:
    """The axes of `value` that are in no factor have an extent of 1. It may also be a scalar."""

    value: Value
    axes: tuple[Factors, ...]

    @classmethod
    def of(cls, value: Value, shape: Sequence[Size] | None = None) -> Self:
        own = value.shape or ()
        if shape is None:
            shape = [Symbolic.of(builder.dim(value, axis)) for axis in range(len(own))]
        pairs = zip(own, shape, strict=True)
        shape = [size if extent is None else extent for extent, size in pairs]
        known = tuple(map(sizes.static, shape))
        value = builder.cast_shape(value, known) if known != own else value
        return cls(value, tuple((Factor(n, i),) * (n != 1) for i, n in enumerate(shape)))

    @classmethod
    def constant(cls, program: Program, content: np.ndarray[Any, Any]) -> Self:
        return cls.of(program.constant(np.asarray(content, order="C")))

    @classmethod
    def number(cls, program: Program, number: Any, dtype: str) -> Self:
        if isinstance(number, Symbolic):
            return cls(builder.convert(number.value, "i32" if is_unsigned(dtype) else dtype), ())
        with np.errstate(over="ignore"):
            content = np.array(number).astype(DTYPES[dtype])
        if is_unsigned(dtype):
            return cls.constant(program, content)
        return cls(program.constant(content.item(), dtype), ())

    @property
    def program(self) -> Program:
        return self.value.program

    @property
    def dtype(self) -> str:
        return self.value.dtype

    @property
    def shape(self) -> tuple[Size, ...]:
        return tuple(map(_total, self.axes))

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def units(self) -> list[int]:
        """The axes of the value that are in no factor."""
        used = {factor.axis for factors in self.axes for factor in factors}
        return [axis for axis in range(len(self.value.shape or ())) if axis not in used]

    def repeats(self, axis: int) -> bool:
        return all(factor.axis is None for factor in self.axes[axis])

    def transpose(self, order: Iterable[int]) -> Self:
        return type(self)(self.value, tuple(self.axes[axis] for axis in order))

    def move(self, axis: int, place: int) -> Self:
        order = [*range(self.ndim)]
        order.insert(place % self.ndim, order.pop(axis))
        return self.transpose(order)

    def unsqueeze(self, *places: int) -> Self:
        rank, rest = self.ndim + len(places), iter(self.axes)
        new = {place % rank for place in places}
        return type(self)(self.value, tuple(() if i in new else next(rest) for i in range(rank)))

    def squeeze(self, *axes: int) -> Self:
        dropped = {axis % self.ndim for axis in axes}
        shape = [1 if i in dropped else n for i, n in enumerate(self.shape)]
        return self.assume(shape).transpose(i for i in range(self.ndim) if i not in dropped)

    def broadcast(self, shape: Sequence[Size]) -> Self:
        own = ((),) * (len(shape) - self.ndim) + self.axes
        pairs = zip(own, shape, strict=True)
        return type(self)(self.value, tuple(factors or _repeat(n) for factors, n in pairs))

    def assume(self, shape: Sequence[Size]) -> Self:
        """The same array, with its extents spelled as in `shape`."""
        pairs = enumerate(zip(self.shape, shape, strict=True))
        changed = [axis for axis, (own, size) in pairs if own != size]
        if any(None not in (sizes.static(self.shape[i]), sizes.static(shape[i])) for i in changed):
            raise UnsupportedError(f"a tensor of shape {self.shape} should be {tuple(shape)}")
        x = self.merge(*(axis for axis in changed if not self.repeats(axis)))
        axes, extents = [*x.axes], list(x.value.shape or ())
        for axis in changed:
            stored = None if x.repeats(axis) else axes[axis][0].axis
            axes[axis] = (Factor(shape[axis], stored),) * (shape[axis] != 1)
            if stored is not None:
                extents[stored] = sizes.static(shape[axis])
        value = builder.cast_shape(x.value, extents) if extents else x.value
        return type(self)(value, tuple(axes))

    def reshape(self, shape: Sequence[Size]) -> Self:
        own = [factor.size for factors in self.axes for factor in factors]
        wanted = [size for size in shape if size != 1]
        if 0 in own or 0 in wanted:
            return self.number(self.program, 0, self.dtype).broadcast(shape)
        if (common := sizes.refine(own, wanted)) is None:
            return self._reshape_stored(shape)
        whole = type(self)(self.value, (sum(self.axes, ()),)).split(0, common)
        factors = iter(whole.axes[0])
        return type(self)(whole.value, tuple(_take(factors, size) for size in shape))

    def _reshape_stored(self, shape: Sequence[Size]) -> Self:
        """Merges the axes that differ from those of `shape`, and splits them anew."""
        own = self.shape

        def count_equal(a: Sequence[Size], b: Sequence[Size]) -> int:
            return sum(1 for _ in itertools.takewhile(bool, map(lambda m, n: m == n, a, b)))

        first = count_equal(own[:-1], shape[:-1])
        last = count_equal(own[first + 1 :][::-1], shape[first + 1 :][::-1])
        end, inner = len(own) - last, shape[first : len(shape) - last]
        total = sizes.product(inner)
        axes = (*self.axes[:first], sum(self.axes[first:end], ()), *self.axes[end:])
        x = type(self)(self.value, axes).merge(first)
        x = x.assume([*own[:first], total, *own[end:]]).split(first, [n for n in inner if n != 1])
        factors = iter(x.axes[first])
        made = [_take(factors, size) for size in inner]
        return type(self)(x.value, (*x.axes[:first], *made, *x.axes[first + 1 :]))

    def split(self, axis: int, parts: Sequence[Size]) -> Self:
        """Gives `axis` factors of these sizes, of which its own must be products."""
        left = iter(map(Factor, parts))
        pieces = [(factor, _take(left, factor.size)) for factor in self.axes[axis]]
        stored = [[1] for _ in self.value.shape or ()]
        for factor in itertools.chain(*self.axes):
            if factor.axis is not None:
                stored[factor.axis] = [factor.size]  # type: ignore[list-item]
        for factor, own in pieces:
            if factor.axis is not None:
                stored[factor.axis] = [piece.size for piece in own]  # type: ignore[misc]
        value, counts = self.value, [*map(len, stored)]
        if max(counts, default=1) > 1:
            value = builder.expand(value, counts, [*map(sizes.emit, itertools.chain(*stored))])

        def place(old: Factor, size: Size, offset: int = 0) -> Factor:
            return Factor(size, None if old.axis is None else sum(counts[: old.axis]) + offset)

        axes = [tuple(place(factor, factor.size) for factor in own) for own in self.axes]
        axes[axis] = tuple(place(old, x.size, i) for old, own in pieces for i, x in enumerate(own))
        return type(self)(value, tuple(axes))

    def merge(self, *axes: int) -> Self:
        """Makes each of `axes` one axis of the value, unless its extent is 1."""
        wanted = {axis % self.ndim for axis in axes if self.axes[axis]}
        if all(len(self.axes[axis]) == 1 and not self.repeats(axis) for axis in wanted):
            return self
        groups: dict[tuple[int, int], Factors] = {}
        for axis, factors in enumerate(self.axes):
            if axis in wanted:
                groups[axis, 0] = factors
            else:
                groups |= {(axis, i): (x,) for i, x in enumerate(factors) if x.axis is not None}
        keys = [[*groups][i] for i in _sort_as_stored([*groups.values()], [])]
        value = self._arrange([groups[key] for key in keys])
        made = [
            (Factor(_total(factors), keys.index((axis, 0))),)
            if axis in wanted
            else tuple(
                x if x.axis is None else Factor(x.size, keys.index((axis, i)))
                for i, x in enumerate(factors)
            )
            for axis, factors in enumerate(self.axes)
        ]
        return type(self)(value, tuple(made))

    @property
    def order(self) -> list[int]:
        """The axes from the slowest in memory to the fastest."""
        return _sort_as_stored(self.axes, self.units)

    def pack(self, order: Iterable[int] | None = None) -> Value:
        """A value that has these axes, in that order."""
        return self._arrange(self.axes if order is None else self.transpose(order).axes)

    def lay_out(self, letters: str) -> tuple[Value, str]:
        """A value with the axes in any order, and its term, if each axis has one of `letters`."""
        order = self.order
        return self.pack(order), "".join(letters[axis] for axis in order)

    def _arrange(self, groups: Sequence[Factors]) -> Value:
        factors, value = [*itertools.chain(*groups)], self.value
        places = [-1 if factor.axis is None else factor.axis for factor in factors]
        if -1 in places or places != sorted(places) or value.shape is None:
            value = self._copy(factors)
            places = [*range(len(self.units), len(self.units) + len(factors))]
        shape, rank = [*map(_total, groups)], len(value.shape or ())
        if rank == len(groups) and places == [i for i, own in enumerate(groups) for _ in own]:
            return value
        starts = itertools.accumulate([len(own) for own in groups if own][:-1])
        bounds = [0, *(places[start] for start in starts), rank] if factors else []
        value = builder.collapse(value, [b - a for a, b in itertools.pairwise(bounds)])
        filled = [i for i, own in enumerate(groups) if own]
        bounds = [0, *filled[1:], len(groups)] if factors else []
        if len(groups) == len(value.shape or ()):
            return value
        counts = [b - a for a, b in itertools.pairwise(bounds)]
        return builder.expand(value, counts, [*map(sizes.emit, shape)])

    def _copy(self, factors: Sequence[Factor]) -> Value:
        """A value with the unit axes, and then one for each of `factors`."""
        letters = string.ascii_letters
        made = letters[: len(self.units) + len(factors)]
        term = dict(zip(self.units, made, strict=False))
        repeated = {}
        for factor, letter in zip(factors, made[len(self.units) :], strict=True):
            if factor.axis is None:
                repeated[letter] = factor.size
            else:
                term[factor.axis] = letter
        layout = f"{''.join(map(term.__getitem__, sorted(term)))},{''.join(repeated)}->{made}"
        extents = give_extents(self.program, repeated.values())
        return builder.map(layout, [self.value, extents], lambda element, _: element)


def give_extents(program: Program, shape: Iterable[Size]) -> Value:
    """An operand that only tells an op the extents of some letters."""
    return builder.full([*map(sizes.emit, shape)], program.constant(0, "i8"))


def _take(factors: Iterable[Factor], size: Size) -> Factors:
    """The next factors, whose product is `size`."""
    taken, rest = list[Factor](), iter(factors)
    while _total(taken) != size:
        taken.append(next(rest))
    return tuple(taken)


def _sort_as_stored(groups: Sequence[Factors], units: Sequence[int]) -> list[int]:
    """An empty group replaces one of `units`, or like one that repeats follows the last."""
    places: list[int] = []
    spare = iter(units)
    for factors in groups:
        last = places[-1] if places else -1
        stored = [factor.axis for factor in factors if factor.axis is not None]
        places.append(min(stored) if stored else last if factors else next(spare, last))
    return sorted(range(len(groups)), key=places.__getitem__)


def broadcast_shapes(*shapes: Sequence[Size]) -> list[Size]:
    """A dynamic extent never broadcasts, so a call in which two differ is refused."""
    result: list[Size] = []
    for own in itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1):
        known = {size for size in own if not isinstance(size, Symbolic)} - {1}
        if len(known) > 1:
            raise UnsupportedError(f"the shapes {shapes} do not broadcast")
        result.insert(0, next(itertools.chain(known, (size for size in own if size != 1)), 1))
    return result


class Layout:
    """Letters for the factors of an op's operands, each of whose axes has a label."""

    def __init__(self, operands: Sequence[tuple[Array, Sequence[Hashable]]]) -> None:
        arrays, free = [x for x, _ in operands], iter(string.ascii_letters)
        places: dict[Hashable, list[tuple[int, int]]] = {}
        for number, (x, labels) in enumerate(operands):
            for axis, label in zip(range(x.ndim), labels, strict=True):
                places.setdefault(label, []).append((number, axis))
        self.sizes: dict[str, Size] = {}
        self.letters: dict[Hashable, str] = {}
        for label, own in places.items():
            common = _unify(arrays, own)
            self.letters[label] = "".join(itertools.islice(free, len(common)))
            self.sizes |= zip(self.letters[label], common, strict=True)
        # The operands share their axes of extent 1, so that those do not pile up.
        self.units = "".join(itertools.islice(free, max(len(x.units) for x in arrays)))
        self.sizes |= dict.fromkeys(self.units, 1)
        self.program, self.values = arrays[0].program, [x.value for x in arrays]
        self.terms: list[str] = []
        for x, (_, labels) in zip(arrays, operands, strict=True):
            term = dict(zip(x.units, self.units, strict=False))
            for factors, label in zip(x.axes, labels, strict=True):
                pairs = zip(factors, self.letters[label], strict=False)
                term |= {own.axis: letter for own, letter in pairs if own.axis is not None}
            self.terms.append("".join(map(term.__getitem__, sorted(term))))

    def spell(self, labels: Iterable[Hashable]) -> str:
        return "".join(self.letters[label] for label in labels)

    def add_extents(self, letters: str) -> int:
        """Adds an operand for those of `letters` that none has. Returns how many it added."""
        if missing := "".join(x for x in letters if x not in "".join(self.terms)):
            self.values.append(give_extents(self.program, map(self.sizes.__getitem__, missing)))
            self.terms.append(missing)
        return bool(missing)

    def list_in_order(self, labels: Iterable[Hashable]) -> str:
        """The term of a result, without the letters along which all operands repeat."""
        present = "".join(self.terms)
        return "".join(x for x in self.units + self.spell(labels) if x in present)

    def list_as_stored(self, labels: Iterable[Hashable]) -> str:
        """The same letters, in the order of the operand that has the most of them."""
        letters = self.list_in_order(labels)
        owned = [[x for x in term if x in letters] for term in self.terms]
        order = max(owned, key=lambda own: sum(x not in self.units for x in own))
        for i, letter in enumerate(letters):
            if letter not in order:
                order.insert(order.index(letters[i - 1]) + 1 if i else 0, letter)
        return "".join(order)

    def format(self, *results: str) -> str:
        return f"{','.join(self.terms)}->{','.join(results)}"

    def wrap(self, value: Value, term: str, labels: Iterable[Hashable | None]) -> Array:
        """A result as an array. A label of None is an axis of extent 1."""
        extents = tuple(sizes.static(self.sizes[letter]) for letter in term)
        value = builder.cast_shape(value, extents) if term else value
        axes = [
            tuple(Factor(self.sizes[x], term.index(x) if x in term else None) for x in letters)
            for letters in ("" if label is None else self.letters[label] for label in labels)
        ]
        return Array(value, tuple(axes))


def _unify(arrays: list[Array], places: Sequence[tuple[int, int]]) -> list[Size]:
    """Gives the same factors to the axes at `places` that are stored, and returns their sizes."""
    stored = [(number, axis) for number, axis in places if not arrays[number].repeats(axis)]
    [size] = broadcast_shapes(*([arrays[number].shape[axis]] for number, axis in places))
    if not stored:
        return [size] * (size != 1)
    lists = [[factor.size for factor in arrays[number].axes[axis]] for number, axis in stored]
    common: list[Size] | None = lists[0]
    for own in lists[1:]:
        common = common and sizes.refine(common, own)
    for number, axis in stored:
        x = arrays[number]
        arrays[number] = x.split(axis, common) if common else x.merge(axis)
    return common or [size]
