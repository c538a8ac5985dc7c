"""Writes the function that an operator call stands for."""

import dataclasses
import itertools
import math
import string
from collections.abc import Sequence

from . import _native
from ._errors import ArgumentError
from ._frameworks import Shape, Tensor
from ._types import DTYPES, is_float, size_of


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
    def attributes(self) -> list[str]:
        """Those of a tensor that is not packed."""
        packed = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        axes = zip(self.shape, self.strides, packed, strict=True)
        steps = [stride if extent > 1 else usual for extent, stride, usual in axes]
        return [] if steps == packed or 0 in self.shape else [f"ck.layout = strided<{steps}>"]


def _format(attributes: list[str]) -> str:
    return f" {{{', '.join(attributes)}}}" if attributes else ""


def _types(values: Sequence[Value]) -> str:
    return ", ".join(value.type for value in values)


class Source:
    def __init__(self) -> None:
        self.arguments: list[str] = []
        self.body: list[str] = []

    def argument(self, kind: Layout | str) -> Value:
        """A tensor, or a scalar of that type."""
        name = f"%arg{len(self.arguments)}"
        if isinstance(kind, str):
            value, attributes = Value(name, kind), []
        else:
            value, attributes = Value(name, kind.dtype, kind.shape), kind.attributes
        self.arguments.append(f"{value}: {value.type}{_format(attributes)}")
        return value

    def emit(self, text: str, dtype: str, shape: Shape | None) -> Value:
        """Adds an op, in whose text `$` stands for its result's type."""
        result = Value(f"%{len(self.body)}", dtype, shape)
        self.body.append(f"{result} = {text.replace('$', result.type)}")
        return result

    def cast(self, x: Value, dtype: str) -> Value:
        """Floats round and integers wrap. A float is not made an integer."""
        if x.dtype == dtype or x.shape is None or (is_float(x.dtype) and not is_float(dtype)):
            return x
        is_wider, sign = (
            x.dtype == "i1" or size_of(x.dtype) < size_of(dtype),
            "su"[x.dtype in ("i1", "ui8")],
        )
        if is_float(x.dtype):
            op = "extf" if is_wider else "truncf"
        else:
            op = f"{sign}itofp" if is_float(dtype) else f"ext{sign}i" if is_wider else "trunci"
        element = x.dtype.removeprefix("u")
        body = f"^bb0(%x: {element}): %y = arith.{op} %x : {element} to {dtype}"
        return self.map(x, f"{body} ck.yield %y : {dtype}", dtype)

    def map(self, x: Value, body: str, dtype: str) -> Value:
        """Runs the block `body` on each element of a tensor."""
        term = string.ascii_lowercase[: len(x.shape or ())]
        head = f'ck.map "{term}->{term}" {x} : {x.type} -> $'
        return self.emit(f"{head} {{ {body} }}", dtype, x.shape)

    def emit_op(
        self,
        op: str,
        operands: Sequence[tuple[Value, str]],
        results: Sequence[tuple[str, Shape, str]],
        over: str | None = None,
        clauses: str = "",
    ) -> list[Value]:
        """Adds a ck op. Operands and results come with their terms."""
        number = len(self.body)
        values = [Value(f"%{number}#{i}", *result[:2]) for i, result in enumerate(results)]
        layout = "->".join(",".join(entry[-1] for entry in side) for side in (operands, results))
        head = f'ck.{op} "{layout}"' + ("" if over is None else f' over "{over}"')
        names, types = ", ".join(x.name for x, _ in operands), _types([x for x, _ in operands])
        self.body.append(
            f"%{number}:{len(values)} = {head} {names}{clauses} : {types} -> {_types(values)}"
        )
        return values

    def broadcast(self, name: str, x: Value, letters: str, shape: Shape) -> tuple[Value, str]:
        """`x` without the axes of extent 1 along which it repeats in `shape`, and its term."""
        own = x.shape or ()
        start = len(shape) - len(own)
        if start < 0 or any(n not in (1, shape[start + i]) for i, n in enumerate(own)):
            raise ArgumentError(f"{name} has the shape {own}, which does not broadcast to {shape}")
        kept = [i for i, n in enumerate(own) if n == shape[start + i]]
        if len(kept) < len(own):
            bounds = [0, *kept[1:], len(own)] if kept else []
            groups = [list(range(*ends)) for ends in itertools.pairwise(bounds)]
            text = f"tensor.collapse_shape {x} {groups} : {x.type} into $"
            x = self.emit(text, x.dtype, tuple(own[i] for i in kept))
        return x, "".join(letters[start + i] for i in kept)

    def reshape(self, x: Value, shape: Shape, axis: int) -> Value:
        """Splits `axis` in two, or merges it with the next."""
        rank = len(x.shape or ())
        groups = [[i + (i > axis)] for i in range(min(rank, len(shape)))]
        groups[axis].append(axis + 1)
        if len(shape) < rank:
            return self.emit(
                f"tensor.collapse_shape {x} {groups} : {x.type} into $", x.dtype, shape
            )
        text = f"tensor.expand_shape {x} {groups} output_shape {list(shape)} : {x.type} into $"
        return self.emit(text, x.dtype, shape)

    def finish(self, name: str, results: Sequence[Value], attributes: list[str]) -> str:
        """The attributes are those of the last result."""
        returned = f"{_types(results)}{_format(attributes)}"
        head = f"func.func @{name}({', '.join(self.arguments)}) -> ({returned}) {{"
        end = f"return {', '.join(map(str, results))} : {_types(results)}"
        return "\n  ".join([head, *self.body, end]) + "\n}\n"
