"""Tiles and scalars, with Python's operators."""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from .. import _checks, builder
from .._types import bits_of, is_float, is_unsigned, type_name
from ..builder import Type, Value
from ._trace import current, emit, mistake
from ._types import (
    MAX_EXTENT,
    Sides,
    common_sides,
    describe,
    make_type,
    promote,
    sides_of,
    spell,
    widen,
)

Operand: TypeAlias = "Tile | float"
# An integer scalar as a sum of multiples of others. The key 1 has the constant.
Terms: TypeAlias = dict[Hashable, int]

# The op for floats, for signed integers and for unsigned ones.
OPERATORS = {
    "+": ("addf", "addi", "addi"),
    "-": ("subf", "subi", "subi"),
    "*": ("mulf", "muli", "muli"),
    "//": (None, "floordivsi", "divui"),
    "&": (None, "andi", "andi"),
    "|": (None, "ori", "ori"),
    "^": (None, "xori", "xori"),
    "<<": (None, "shli", "shli"),
    ">>": (None, "shrsi", "shrui"),
    "maximum": ("maximumf", "maxsi", "maxui"),
    "minimum": ("minimumf", "minsi", "minui"),
}
PREDICATES = {
    "<": ("olt", "slt", "ult"),
    "<=": ("ole", "sle", "ule"),
    ">": ("ogt", "sgt", "ugt"),
    ">=": ("oge", "sge", "uge"),
    "==": ("oeq", "eq", "eq"),
    "!=": ("une", "ne", "ne"),
}


def _operator(symbol: str, is_reflected: bool = False) -> Callable[["Tile", Operand], "Tile"]:
    return lambda x, y: operate(symbol, y, x) if is_reflected else operate(symbol, x, y)


class Tile:
    """A value that a kernel computes: a tile of two axes, or a scalar, whose shape is `()`."""

    # NumPy's scalars then leave an operator to us.
    __array_ufunc__ = None

    def __init__(self, made: Type, write: Callable[[], Value], terms: Terms | None = None) -> None:
        """`write` gives the value where it is used. `terms` tell the length of a slice."""
        self._type, self._write, self._terms = made, write, terms

    @staticmethod
    def _of(x: Value) -> "Tile":
        is_count = x.shape is None and not is_float(x.dtype)
        return Tile(x.type, lambda: current().use(x), {x: 1} if is_count else None)

    @property
    def _sides(self) -> Sides:
        return sides_of(self._type)

    @property
    def dtype(self) -> str:
        return self._type.dtype

    @property
    def shape(self) -> tuple[Any, ...]:
        """Numbers and open sizes."""
        return tuple(OPEN_SIZES.get(side, side) for side in self._sides)

    @property
    def T(self) -> "Tile":  # noqa: N802
        if not self._sides:
            return self
        made = make_type(self.dtype, self._sides[::-1])
        return Tile._of(emit(f"ck_tile.transpose {self._write()} : {self._type} -> {made}", made))

    def astype(self, dtype: Any) -> "Tile":
        """As a C cast: floats round to nearest or are cut to integers, and integers wrap."""
        if (name := element_type(dtype, self._sides)) == self.dtype:
            return self
        if name == "i1":
            return operate("!=", self, 0)
        x, made = self._write(), dataclasses.replace(self._type, dtype=name)
        if {name, self.dtype} == {"index", "i32"}:
            return Tile._of(emit(f"arith.index_cast {x} : {x.type} to {made}", made))
        return Tile._of(builder.convert(x, name))

    def view(self, dtype: Any) -> "Tile":
        """The same bits as another type."""
        return Tile._of(builder.bitcast(self._write(), element_type(dtype, self._sides)))

    def sum(self, axis: int | None = None) -> "Tile":
        """Along axis 1 a column, along axis 0 a row, and without an axis a scalar."""
        return _reduce("sum", self, axis)

    def max(self, axis: int | None = None) -> "Tile":
        return _reduce("max", self, axis).astype(self.dtype)

    def min(self, axis: int | None = None) -> "Tile":
        return _reduce("min", self, axis).astype(self.dtype)

    def cumsum(self, axis: int) -> "Tile":
        return _scan("sum", self, axis)

    def cummax(self, axis: int) -> "Tile":
        return _scan("max", self, axis).astype(self.dtype)

    def cummin(self, axis: int) -> "Tile":
        return _scan("min", self, axis).astype(self.dtype)

    def __add__(self, other: "Tile | float | Product") -> "Tile":
        return other.__radd__(self) if isinstance(other, Product) else operate("+", self, other)

    __radd__ = _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __pow__, __rpow__ = _operator("**"), _operator("**", True)
    __and__, __rand__ = _operator("&"), _operator("&", True)
    __or__, __ror__ = _operator("|"), _operator("|", True)
    __xor__, __rxor__ = _operator("^"), _operator("^", True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", True)
    __lt__, __le__ = _operator("<"), _operator("<=")
    __gt__, __ge__ = _operator(">"), _operator(">=")

    def __eq__(self, other: Any) -> Any:
        return operate("==", self, other)

    def __ne__(self, other: Any) -> Any:
        return operate("!=", self, other)

    def __matmul__(self, other: "Tile") -> "Tile":
        return multiply(self, other)

    def __pos__(self) -> "Tile":
        return self

    def __neg__(self) -> "Tile":
        return apply_op("arith.negf", [self]) if is_float(self.dtype) else 0 - self

    def __abs__(self) -> "Tile":
        if is_unsigned(self.dtype) or self.dtype == "i1":
            return self
        return (
            apply_op("math.absf", [self])
            if is_float(self.dtype)
            else operate("maximum", self, -self)
        )

    def __invert__(self) -> "Tile":
        return self ^ (True if self.dtype == "i1" else 255 if is_unsigned(self.dtype) else -1)

    def __bool__(self) -> NoReturn:
        if self._sides:
            raise mistake("a tile is not one condition; use tile.where, '&', '|' and '~'")
        raise mistake(
            "Python needs this condition now, but it is known only when the kernel runs; "
            "test it with an 'if' statement inside a grid"
        )

    def __index__(self) -> NoReturn:
        raise mistake(
            f"Python needs a number here, but {describe(self._type)} is known only when the "
            "kernel runs; use astype and the functions of ck_mlir.tile, and to unroll a loop, "
            "run it over a tuple or a list"
        )

    def __getitem__(self, subscript: object) -> NoReturn:
        if isinstance(subscript, tuple) and any(part is None for part in subscript):
            raise mistake("a tile has two axes already, also after a reduction; drop the None")
        raise mistake("a tile cannot be indexed; load the part that you need from its tensor")

    def __setitem__(self, _: object, value: object) -> NoReturn:
        raise mistake("a tile cannot be changed; make a new one with tile.where")

    def __repr__(self) -> str:
        return f"<{describe(self._type)}>"


def _open_size(letter: str) -> Tile:
    def write() -> Value:
        current().need_grid(f"the open size {letter}")
        return emit(f'ck_tile.size "{letter}"', Type("index"))

    return Tile(Type("index"), write, {letter: 1})


m, n, k = _open_size("m"), _open_size("n"), _open_size("k")
OPEN_SIZES: dict[int | str, Tile] = {"m": m, "n": n, "k": k}


def element_type(dtype: Any, sides: Sides) -> str:
    name = type_name(dtype)
    if bits_of(name) == 4 or name == "f8E8M0FNU" or (sides and name == "index"):
        raise mistake(f"a tile cannot hold {name}")
    return name


def operand(x: Any) -> Operand:
    """NumPy's scalars count as Python's."""
    x = x.item() if isinstance(x, np.generic) else x
    if not isinstance(x, Tile | int | float):
        advice = "; load a tile of it, as in x[i : i + m, :]" if hasattr(x, "padded") else ""
        raise mistake(f"expected a tile or a number, but this is a {type(x).__name__}{advice}")
    return x


def terms_of(x: Any) -> Terms | None:
    return {1: int(x)} if _checks.is_integer(x) else x._terms if isinstance(x, Tile) else None


def add_terms(x: Terms, y: Terms, factor: int) -> Terms:
    total = {key: x.get(key, 0) + factor * y.get(key, 0) for key in x | y}
    return {key: count for key, count in total.items() if count}


def side_of(subject: str, terms: Terms | None, most: int = MAX_EXTENT) -> int | str:
    """An extent that is known when the kernel is compiled."""
    if terms is not None and terms.keys() <= {1}:
        if not 1 <= (number := terms.get(1, 0)) <= most:
            raise mistake(f"{subject} must be from 1 to {most}, but is {number}")
        return number
    for letter in "mnk":
        if terms == {letter: 1}:
            return letter
    raise mistake(f"{subject} must be a constant integer, or one of the open sizes m, n and k")


def coerce(x: Operand, made: Type) -> Value:
    """Converts and broadcasts."""
    if isinstance(x, Tile):
        value = x.astype(made.dtype)._write()
    else:
        number = x if made.dtype == "i1" or not isinstance(x, bool) else int(x)
        value = current().program.constant(number, made.dtype)
    if value.type == made:
        return value
    current().need_grid("a tile")
    return emit(f"ck_tile.broadcast {value} : {value.type} -> {made}", made)


def common_type(operands: Sequence[Operand]) -> Type:
    types = [x._type for x in operands if isinstance(x, Tile)]
    numbers = [x for x in operands if not isinstance(x, Tile)]
    return make_type(promote(types, numbers), common_sides(map(sides_of, types)))


def apply_op(op: str, operands: Sequence[Operand], made: Type | None = None) -> Tile:
    made = made or common_type(operands)
    return Tile._of(builder.apply(op, *(coerce(x, made) for x in operands)))


def as_real(made: Type) -> Type:
    return made if is_float(made.dtype) else dataclasses.replace(made, dtype="f32")


def _linear_terms(symbol: str, x: Terms | None, y: Terms | None) -> Terms | None:
    if x is None or y is None or symbol not in ("+", "-", "*"):
        return None
    if symbol != "*":
        return add_terms(x, y, 1 if symbol == "+" else -1)
    x, y = (y, x) if x.keys() <= {1} else (x, y)
    return add_terms({}, x, y.get(1, 0)) if y.keys() <= {1} else None


class _Deferred(Tile):
    """The end of a slice only gives its length, so a sum is not written until it is used."""


def _defer(op: str, x: Operand, y: Operand, made: Type, terms: Terms) -> Tile:
    location = current().location()
    operands = [Tile._of(z._write()) if isinstance(z, _Deferred) else z for z in (x, y)]

    def write() -> Value:
        with current().at(location):
            return apply_op(op, operands, made)._write()

    return _Deferred(made, write, terms)


def operate(symbol: str, x: Operand, y: Operand) -> Tile:
    x, y = operand(x), operand(y)
    made = common_type([x, y])
    if made.dtype == "i1" and symbol not in ("&", "|", "^", "maximum", "minimum", *PREDICATES):
        made = dataclasses.replace(made, dtype="i32")
    kind = 0 if is_float(made.dtype) else 2 if is_unsigned(made.dtype) or made.dtype == "i1" else 1
    if symbol in PREDICATES:
        predicate = PREDICATES[symbol][kind]
        return Tile._of(builder.compare(predicate, coerce(x, made), coerce(y, made)))
    if symbol == "/":
        return apply_op("arith.divf", [x, y], as_real(made))
    if symbol == "**":
        if not isinstance(y, Tile) and y == 2:
            return apply_op(f"arith.{OPERATORS['*'][kind]}", [x, x], made)
        made = dataclasses.replace(made, dtype="i64") if made.dtype == "index" else made
        return apply_op("math.ipowi" if kind else "math.powf", [x, y], made)
    if (op := OPERATORS["//" if symbol == "%" else symbol][kind]) is None:
        raise mistake(f"'{symbol}' takes integers, but has {made.dtype}")
    if symbol in ("//", "%") and not isinstance(y, Tile) and y == 0:
        raise mistake("this divides an integer by zero")
    if symbol == "%":
        return x - operate("//", x, y) * y
    if (terms := _linear_terms(symbol, terms_of(x), terms_of(y))) is not None:
        return _defer(f"arith.{op}", x, y, made, terms)
    return apply_op(f"arith.{op}", [x, y], made)


def multiply(a: Any, b: Any, addend: Any = None) -> Tile:
    """`a @ b`, or `addend + a @ b`. An addend that fits is the accumulator."""
    a, b = operand(a), operand(b)
    if not (isinstance(a, Tile) and isinstance(b, Tile) and a._sides and b._sides):
        raise mistake("'@' takes two tiles; use '*' for a scalar")
    if a._sides[1] != b._sides[0]:
        raise mistake(
            f"'@' needs as many columns on its left as rows on its right, "
            f"but has {spell(a._sides)} and {spell(b._sides)}"
        )
    dtypes = {a.dtype, b.dtype}
    if dtypes != {"i8"} and not all(map(is_float, dtypes)):
        raise mistake(
            f"'@' multiplies floats by floats, or i8 by i8, but has {a.dtype} and {b.dtype}; "
            "use astype"
        )
    dtype = "f64" if "f64" in dtypes else widen(a.dtype)
    made = make_type(dtype, (a._sides[0], b._sides[1]))
    addend = 0 if addend is None else operand(addend)
    fits = addend._type == made if isinstance(addend, Tile) else promote([made], [addend]) == dtype
    operands = f"{a._write()}, {b._write()}, {coerce(addend if fits else 0, made)}"
    product = Tile._of(emit(f"ck_tile.mma {operands} : {a._type}, {b._type} -> {made}", made))
    return product if fits else addend + product


@dataclasses.dataclass
class Product:
    """The right side of `x += a @ b`."""

    a: Tile
    b: Any

    def __radd__(self, addend: Any) -> Tile:
        return multiply(self.a, self.b, addend)


def side_index(axis: object) -> int:
    if not _checks.is_integer(axis) or not -2 <= axis < 2:
        raise mistake(f"a tile has the axes 0 and 1, but axis is {axis!r}")
    return int(axis) % 2


def _widened(kind: str, x: Tile) -> Value:
    if not x._sides:
        raise mistake(f"a {kind} along an axis needs a tile, but this is a scalar")
    return x.astype(widen(x.dtype))._write()


def _reduce(kind: str, tile: Tile, axis: int | None) -> Tile:
    x, made, clause = _widened(kind, tile), Type(widen(tile.dtype)), ""
    if axis is not None:
        rows, columns = tile._sides
        side = side_index(axis)
        made, clause = make_type(x.dtype, (rows, 1) if side else (1, columns)), f" along {side}"
    return Tile._of(emit(f"ck_tile.reduce {kind} {x}{clause} : {x.type} -> {made}", made))


def _scan(kind: str, tile: Tile, axis: int) -> Tile:
    x = _widened(kind, tile)
    return Tile._of(emit(f"ck_tile.scan {kind} {x} along {side_index(axis)} : {x.type}", x.type))
