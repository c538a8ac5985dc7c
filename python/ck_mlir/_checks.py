"""Refuses wrong keywords and shapes, by the names that the caller knows."""

import numbers
import re
from collections.abc import Mapping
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


def layout(value: object) -> str:
    """The text without its spaces."""
    if not isinstance(value, str):
        raise ArgumentError(f"layout must be a text, but is {value!r}")
    return value.replace(" ", "")


def target(value: object) -> str | None:
    if value is not None and not (isinstance(value, str) and re.fullmatch(r"[\w:+-]*", value)):
        raise ArgumentError(f"the target must be a name such as 'gfx942', not {value!r}")
    return value


def shape(name: str, given: tuple[int, ...], wanted: tuple[int, ...], why: str) -> None:
    if given != wanted:
        raise ArgumentError(f"{name} must have the shape {wanted}, {why}, but has {given}")


def extents(tensors: Mapping[str, tuple[str, tuple[int, ...]]], free: str = "") -> None:
    """Each tensor has a term and a shape. Axes of one letter must agree, unless it is `free`."""
    first: dict[str, tuple[str, int]] = {}
    for name, (term, own) in tensors.items():
        if len(term) != len(own):
            raise ArgumentError(f"the term {term!r} does not fit {name}, of shape {own}")
        for axis, letter in enumerate(term):
            other, other_axis = first.setdefault(letter, (name, axis))
            if letter not in free and own[axis] != tensors[other][1][other_axis]:
                raise ArgumentError(
                    f"axis {other_axis} of {other} and axis {axis} of {name} must be equally "
                    f"long, but {other} has the shape {tensors[other][1]} and {name} {own}"
                )
