"""A caller's tensors, as the arguments of the program that an operator builds."""

import dataclasses
import functools
import math
from typing import cast

from . import _native, builder
from ._errors import ArgumentError
from ._frameworks import Shape, Tensor
from ._types import DTYPES, is_float
from .builder import Program, Value
from .builder._ir import Extents


@dataclasses.dataclass(frozen=True)
class Layout:
    dtype: str
    shape: Extents
    # None for a tensor that is packed.
    strides: Extents | None

    @staticmethod
    def of(x: Tensor) -> "Layout":
        if (found := _native.inspect(x)) is None:
            raise ArgumentError("a tensor may have at most 16 axes")
        return Layout.make([*DTYPES][found[0]], *found[1:3])

    @staticmethod
    def of_pairs(x: Tensor, dtype: str) -> "Layout":
        """Each byte of `x` holds two elements of `dtype`."""
        if (found := _native.inspect(x)) is None:
            raise ArgumentError("packed weights must be a tensor")
        own, shape, strides = [*DTYPES][found[0]], found[1], found[2]
        if own != "ui8" or not shape or dtype not in ("i4", "ui4", "f4E2M1FN"):
            raise ArgumentError(f"uint8 can hold pairs of a 4-bit type, not {own} of {dtype}")
        if shape[-1] > 1 and strides[-1] != 1:
            raise ArgumentError("packed weights must be contiguous along their last axis")
        return Layout.make(dtype, (*shape[:-1], 2 * shape[-1]), (*(2 * n for n in strides[:-1]), 1))

    # Each call of an operator asks for the layouts of its tensors.
    @staticmethod
    @functools.lru_cache(maxsize=4096)
    def make(dtype: str, shape: Shape, strides: Shape) -> "Layout":
        packed = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        axes = zip(shape, strides, packed, strict=True)
        steps = tuple(stride if extent > 1 else usual for extent, stride, usual in axes)
        return Layout(dtype, shape, None if steps == packed or 0 in shape else steps)


def declare(program: Program, kind: Layout | str) -> Value:
    """A tensor, or a scalar of that type."""
    if isinstance(kind, str):
        return program.argument(kind)
    return program.argument(kind.dtype, kind.shape, strides=kind.strides)


def shape_of(name: str, x: Value | None) -> Shape:
    """An operator is written for static extents first, so its checks can count on those."""
    if x is None or x.shape is None:
        raise ArgumentError(f"{name} must be a tensor")
    return cast(Shape, x.shape)


def coerce(x: Value, dtype: str) -> Value:
    """Converts a tensor, but never a float to an integer: the op that reads it refuses that."""
    is_kept = x.shape is None or (is_float(x.dtype) and not is_float(dtype))
    return x if is_kept else builder.convert(x, dtype)
