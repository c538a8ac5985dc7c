"""The shapes of tiles, and which type an op on several operands computes in."""

import functools
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from .._types import bits_of, is_float
from ..builder import Type
from ..builder._ir import TileType
from ._trace import mistake

MAX_EXTENT = 1 << 16

# An extent is a number, or the letter of an open size. A scalar has none, and a tile two.
Sides: TypeAlias = tuple[int | str, ...]


def make_type(dtype: str, sides: Sides) -> Type:
    if not sides:
        return Type(dtype)
    shape = tuple(side if isinstance(side, int) else None for side in sides)
    return TileType(dtype, shape, "".join(side for side in sides if isinstance(side, str)))


def sides_of(made: Type) -> Sides:
    letters = iter(made.letters if isinstance(made, TileType) else "")
    return tuple(extent or next(letters) for extent in made.shape or ())


def spell(sides: Sides) -> str:
    return f"({', '.join(map(str, sides))})"


def describe(made: Type) -> str:
    sides = sides_of(made)
    return f"a {spell(sides)} tile of {made.dtype}" if sides else f"a scalar of {made.dtype}"


def common_sides(shapes: Iterable[Sides]) -> Sides:
    tiles = [sides for sides in shapes if sides]
    extents = [set(along) - {1} for along in zip(*tiles, strict=True)]
    if any(len(along) > 1 for along in extents):
        advice = "; for a column, add None to a row's subscript, or take its .T"
        raise mistake(
            f"the shapes {' and '.join(map(spell, tiles))} do not broadcast to one"
            + advice * any(sides[0] == 1 for sides in tiles)
        )
    return tuple(along.pop() if along else 1 for along in extents)


def _promote_pair(x: str, y: str) -> str:
    if x == y:
        return x
    if is_float(x) != is_float(y):
        return x if is_float(x) else y
    if bits_of(x) != bits_of(y):
        return max(x, y, key=bits_of)
    return "f32" if is_float(x) else "i16" if bits_of(x) == 8 else "i64"


def promote(types: Sequence[Type], numbers: Sequence[float]) -> str:
    """Python's `numbers` take the type of the other operands, if that is of their kind."""
    is_tile = any(made.shape for made in types)
    dtypes = ["i32" if is_tile and made.dtype == "index" else made.dtype for made in types]
    dtype = functools.reduce(_promote_pair, dtypes, "i1")
    if not is_float(dtype) and any(isinstance(number, float) for number in numbers):
        return "f32"
    if dtype == "i1" and not all(isinstance(number, bool) for number in numbers):
        return "i32" if is_tile else "index"
    return dtype


def widen(dtype: str) -> str:
    """The type that sums are in."""
    return dtype if bits_of(dtype) >= 32 else "f32" if is_float(dtype) else "i32"
