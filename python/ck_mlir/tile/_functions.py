"""The functions that make tiles, and those that work on each element."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from .. import builder
from .._types import is_float
from ..builder._scalars import FLOAT_OPS
from ._tiles import (
    Operand,
    Tile,
    apply_op,
    as_real,
    coerce,
    common_type,
    element_type,
    operand,
    operate,
    side_index,
    side_of,
    terms_of,
)
from ._trace import current, emit, mistake
from ._types import common_sides, make_type, spell


def full(shape: Sequence[int | Tile], value: Operand, dtype: Any = None) -> Tile:
    """A tile, or with the shape `()` a scalar. `value` may be anything that broadcasts to it."""
    if not isinstance(shape, tuple | list) or len(shape) not in (0, 2):
        raise mistake(f"a tile's shape has two extents, as in (m, 1), but this is {shape!r}")
    if shape and current().grid is None:
        raise mistake("a tile must be inside a loop over tile.grid; for a tensor, use Tensor.full")
    sides = tuple(side_of("an extent of a tile", terms_of(extent)) for extent in shape)
    own = common_type([value := operand(value)])
    if isinstance(value, Tile) and common_sides([sides, value._sides]) != sides:
        raise mistake(f"a {spell(value._sides)} tile does not broadcast to {spell(sides)}")
    if dtype is None:
        dtype = "i32" if sides and own.dtype == "index" else own.dtype
    return Tile._of(coerce(value, make_type(element_type(dtype, sides), sides)))


def zeros(shape: Sequence[int | Tile], dtype: Any = "f32") -> Tile:
    return full(shape, 0, dtype)


def arange(size: int | Tile, axis: int = 1) -> Tile:
    """The i32 from 0 to `size - 1`: along axis 1 as a row, and along axis 0 as a column."""
    current().need_grid("a tile")
    extent, side = side_of("the size of arange", terms_of(size)), side_index(axis)
    made = make_type("i32", (1, extent) if side else (extent, 1))
    return Tile._of(emit(f"ck_tile.iota along {side} : {made}", made))


def where(condition: Operand, x: Operand, y: Operand) -> Tile:
    condition, choices = operand(condition), [operand(x), operand(y)]
    chooser, chosen = common_type([condition]), common_type(choices)
    if chooser.dtype != "i1":
        raise mistake(f"the condition of where must be a comparison, but is of {chooser.dtype}")
    made = common_type([condition, *choices])
    if chosen.dtype != "index":
        made = dataclasses.replace(made, dtype=chosen.dtype)
    mask = coerce(condition, dataclasses.replace(made, dtype="i1"))
    return Tile._of(builder.select(mask, *(coerce(choice, made) for choice in choices)))


def maximum(x: Operand, y: Operand) -> Tile:
    """NaN if either is."""
    return operate("maximum", x, y)


def minimum(x: Operand, y: Operand) -> Tile:
    """NaN if either is."""
    return operate("minimum", x, y)


def clip(x: Operand, low: Operand, high: Operand) -> Tile:
    return minimum(maximum(x, low), high)


def apply(op: str, *operands: Operand) -> Tile:
    """Any `arith` or `math` op whose operands have one type, such as "math.atan2"."""
    made = common_type(given := [*map(operand, operands)])
    return apply_op(op, given, as_real(made) if op in FLOAT_OPS else made)


def fma(x: Operand, y: Operand, z: Operand) -> Tile:
    """`x * y + z`, rounded once."""
    return apply("math.fma", x, y, z)


def fast_exp2(x: Operand) -> Tile:
    """The hardware's own power of two, in f32. Results below 2^-126 may be 0."""
    made = common_type([x := operand(x)])
    if made.dtype == "f64":
        raise mistake("fast_exp2 computes in f32, but has f64; use astype, or exp2")
    made = dataclasses.replace(made, dtype="f32")
    return Tile._of(emit(f"math.exp2 {coerce(x, made)} fastmath<afn> : {made}", made))


def _function(name: str) -> Callable[[Operand], Tile]:
    return lambda x: apply(f"math.{name}", x)


def _rounding(name: str) -> Callable[[Operand], Tile]:
    def function(x: Operand) -> Tile:
        is_whole = isinstance(x, Tile) and not is_float(x.dtype)
        return x if is_whole and isinstance(x, Tile) else apply(f"math.{name}", x)

    return function


exp, exp2, log, log2 = _function("exp"), _function("exp2"), _function("log"), _function("log2")
sqrt, rsqrt, erf = _function("sqrt"), _function("rsqrt"), _function("erf")
sin, cos, tanh = _function("sin"), _function("cos"), _function("tanh")
floor, ceil, rint = _rounding("floor"), _rounding("ceil"), _rounding("roundeven")
