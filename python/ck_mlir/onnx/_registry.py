"""The functions that convert ONNX's ops.

Each takes a `Node` and then the op's inputs, and has its attributes as keywords.
"""

import dataclasses
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import onnx

from .._errors import ArgumentError
from .._graph import indexing
from .._graph.arrays import Array
from .._types import type_name
from ..builder import Program

F = TypeVar("F", bound=Callable[..., Any])
# What is known at compile time. One of objects holds sizes, of which some are symbolic.
Known: TypeAlias = np.ndarray[Any, Any]


class Converter(NamedTuple):
    function: Callable[..., Any]
    # The inputs that must be known, which come as lists or numbers.
    known: Collection[int]
    # The inputs that come as they are: known, arrays or quantized. All others come as arrays.
    raw: Collection[int]


CONVERTERS: dict[str, Converter] = {}


def converts(*ops: str, known: Collection[int] = (), raw: Collection[int] = ()) -> Callable[[F], F]:
    def register(function: F) -> F:
        CONVERTERS.update(dict.fromkeys(ops, Converter(function, known, raw)))
        return function

    return register


def read_type(code: int) -> str:
    if code not in onnx.helper.get_all_tensor_dtypes():
        raise ArgumentError(f"ONNX has no element type {code}")
    return type_name(onnx.helper.tensor_dtype_to_np_dtype(code))


@dataclasses.dataclass(frozen=True)
class Node:
    program: Program
    opset: int
    # The name of each output, which is empty if it is not asked for.
    outputs: list[str]

    def lift(self, x: Any) -> Array:
        if isinstance(x, Array):
            return x
        if not isinstance(x, np.ndarray):
            dequantized: Array = x.dequantize(self)
            return dequantized
        if x.size and isinstance(x.flat[0], str | bytes):
            raise ArgumentError("the type string is not supported")
        if x.dtype == object and x.size:
            parts = [self.number(size, "i64").unsqueeze(0) for size in x.flat]
            return indexing.concat(parts, 0).reshape(x.shape)
        if x.size <= 1 and x.dtype.kind in "biuf":
            return self.number(x.item() if x.size else 0, type_name(x.dtype)).broadcast(x.shape)
        return Array.constant(self.program, x)

    def number(self, number: Any, dtype: str) -> Array:
        return Array.number(self.program, number, dtype)
