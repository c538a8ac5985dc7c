"""Writes the function that an operator call stands for."""

import dataclasses
import math
from typing import TypeAlias

from ._frameworks import Shape
from ._types import type_name

# A tensor's dtype, shape, strides, the stride of one element and whether a kernel can read
# it as it is; or for any scalar, `float`.
Signature: TypeAlias = tuple[object, Shape, Shape, int, bool] | type


@dataclasses.dataclass(frozen=True)
class Value:
    """A scalar has no shape."""

    name: str
    dtype: str
    shape: Shape | None = None

    def __str__(self) -> str:
        return self.name

    @property
    def type(self) -> str:
        if self.shape is None:
            return self.dtype
        return f"tensor<{'x'.join([*map(str, self.shape), self.dtype])}>"


def layout_of(signature: Signature) -> str:
    """The attribute of a tensor that is not packed."""
    if isinstance(signature, type):
        return ""
    _, shape, strides, unit, _ = signature
    packed = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    steps = [s // unit if n > 1 else p for n, s, p in zip(shape, strides, packed, strict=True)]
    return "" if steps == packed or 0 in shape else f" {{ck.layout = strided<{steps}>}}"


class Source:
    def __init__(self) -> None:
        self.arguments: list[str] = []
        self.body: list[str] = []

    def argument(self, signature: Signature, scalar_type: str = "") -> Value:
        name = f"%arg{len(self.arguments)}"
        if isinstance(signature, type):
            value = Value(name, scalar_type)
        else:
            value = Value(name, type_name(signature[0]), tuple(signature[1]))
        self.arguments.append(f"{value}: {value.type}{layout_of(signature)}")
        return value

    def emit(self, text: str, dtype: str, shape: Shape | None) -> Value:
        """Adds an op, in whose text `$` stands for its result's type."""
        result = Value(f"%{len(self.body)}", dtype, shape)
        self.body.append(f"{result} = {text.replace('$', result.type)}")
        return result

    def finish(self, name: str, result: Value, attributes: str) -> str:
        head = f"func.func @{name}({', '.join(self.arguments)}) -> ({result.type}{attributes}) {{"
        return "\n  ".join([head, *self.body, f"return {result} : {result.type}"]) + "\n}\n"
