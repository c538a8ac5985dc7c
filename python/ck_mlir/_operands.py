"""A caller's tensors, as the arguments of the program that an operator builds."""

import dataclasses
import math
from typing import cast

from . import _native, builder
from ._errors import ArgumentError
from ._frameworks import Shape, Tensor
from ._types import DTYPES, is_float
from .builder import Program, Value


@dataclasses.dataclass(frozen=True)
class Layout:
    dtype: str
    shape: Shape
    strides: Shape

    @staticmethod
    def of(x: Tensor) -> "Layout":
        found = _native.inspect(x)
        if found is None:
            raise ArgumentError("a tensor may have at most 16 axes")
        return Layout([*DTYPES][found[0]], *found[1:3])

    @property
    def declared_strides(self) -> list[int] | None:
        """None for a tensor that is packed."""
        packed = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        axes = zip(self.shape, self.strides, packed, strict=True)
        steps = [stride if extent > 1 else usual for extent, stride, usual in axes]
        return None if steps == packed or 0 in self.shape else steps


def declare(program: Program, kind: Layout | str) -> Value:
    """A tensor, or a scalar of that type."""
    if isinstance(kind, str):
        return program.argument(kind)
    return program.argument(kind.dtype, kind.shape, strides=kind.declared_strides)


def shape_of(name: str, x: Value | None) -> Shape:
    """An operator's tensors have no dynamic extents."""
    if x is None or x.shape is None:
        raise ArgumentError(f"{name} must be a tensor")
    return cast(Shape, x.shape)


def coerce(x: Value, dtype: str) -> Value:
    """Converts a tensor, but never a float to an integer: the op that reads it refuses that."""
    is_kept = x.shape is None or (is_float(x.dtype) and not is_float(dtype))
    return x if is_kept else builder.convert(x, dtype)
