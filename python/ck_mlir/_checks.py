"""Refuses wrong keywords and shapes, by the names that the caller knows."""

import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard, get_args

import numpy as np

from ._errors import ArgumentError


def is_flag(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


def is_integer(value: object) -> TypeGuard[int]:
    return isinstance(value, numbers.Integral) and not is_flag(value)


def is_real(value: object) -> TypeGuard[float]:
    return isinstance(value, numbers.Real) and not is_flag(value)


def flag(name: str, value: object) -> bool:
    if not is_flag(value):
        raise ArgumentError(f"{name} must be True or False, but is {value!r}")
    return bool(value)


def choice(name: str, value: object, literal: Any) -> str:
    """`literal` is the type that lists the choices."""
    if not isinstance(value, str) or value not in get_args(literal):
        choices = ", ".join(map(repr, get_args(literal)))
        raise ArgumentError(f"{name} must be one of {choices}, but is {value!r}")
    return value


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise ArgumentError(f"{name} must be a text, but is {value!r}")
    return value


def layout(value: object) -> str:
    """The text without its spaces."""
    return text("layout", value).replace(" ", "")


def integer_pair(name: str, value: Any) -> list[int]:
    ends = value.tolist() if hasattr(value, "tolist") else value
    if not (isinstance(ends, tuple | list) and len(ends) == 2 and all(map(is_integer, ends))):
        raise ArgumentError(f"{name} must be two integers, but is {value!r}")
    return [int(end) for end in ends]


def axis(name: str, value: object, shape: Sequence[int | None]) -> int:
    """Counted from the first."""
    if not is_integer(value) or not -len(shape) <= value < len(shape):
        raise ArgumentError(f"{name} must name axes of {shape}, but has {value!r}")
    return int(value) % len(shape)


def target(value: object) -> str | None:
    if value is not None and not (isinstance(value, str) and re.fullmatch(r"[\w:+-]*", value)):
        raise ArgumentError(f"the target must be a name such as 'gfx942', not {value!r}")
    return value


def agree(a: Sequence[int | None], b: Sequence[int | None]) -> bool:
    """Whether two shapes can be equal. None is an extent that comes at run time."""
    return len(a) == len(b) and all(m == n or None in (m, n) for m, n in zip(a, b, strict=True))


def shape(name: str, given: Sequence[int | None], wanted: Sequence[int | None], why: str) -> None:
    if not agree(given, wanted):
        raise ArgumentError(f"{name} must have the shape {wanted}, {why}, but has {given}")


def extents(
    tensors: Mapping[str, tuple[str, Sequence[int | None]]], free: str = ""
) -> dict[str, int | None]:
    """Each tensor has a term and a shape. Axes of one letter must agree, unless it is `free`.

    Gives each letter's extent, static if any tensor's is.
    """
    found: dict[str, int | None] = {}
    first: dict[str, tuple[str, int]] = {}
    for name, (term, own) in tensors.items():
        if len(term) != len(own):
            raise ArgumentError(f"the term {term!r} does not fit {name}, of shape {own}")
        for position, (letter, extent) in enumerate(zip(term, own, strict=True)):
            if found.get(letter) is None:
                found[letter], first[letter] = extent, (name, position)
            elif letter not in free and extent not in (None, found[letter]):
                other, other_position = first[letter]
                raise ArgumentError(
                    f"axis {other_position} of {other} and axis {position} of {name} must be "
                    f"equally long, but {other} has the shape {tensors[other][1]} and {name} {own}"
                )
    return found
