"""Quantized tensors, and products that stay in integers."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import builder
from .._graph import elementwise, indexing
from .._graph.arrays import Array
from .._graph.scalars import Scalar, widen
from .._graph.sizes import Size
from .._types import bits_of, is_float, type_name
from ._elementwise import check_result, keep_finite
from ._registry import Node, converts, read_type

# A longer sum of 8-bit products could overflow an i32.
MAX_TERMS = (2**31 - 1) // 255**2


def _get_dtype(x: Any) -> str:
    return type_name(x.dtype)


def _simplify(parameter: Any) -> Any:
    """One number in place of many equal ones."""
    if (
        isinstance(parameter, np.ndarray)
        and parameter.size
        and (parameter == parameter.flat[0]).all()
    ):
        return parameter.reshape(-1)[:1].reshape(())
    return parameter


def _is_single(parameter: Any) -> bool:
    return parameter is None or set(parameter.shape) <= {1}


def _spread(node: Node, parameter: Any, like: Array, axis: int, block: int) -> Array:
    """A scale or a zero point, as it broadcasts to `like`."""
    if isinstance(parameter, np.ndarray) and parameter.dtype.kind not in "iuf":
        parameter = parameter.astype(np.float32)
    x = node.lift(np.zeros((), np.int32) if parameter is None else parameter)
    if _is_single(x):
        return x.reshape([])
    axis %= like.ndim
    if x.ndim == 1 and not block:
        return x.unsqueeze(*range(1, like.ndim - axis))
    if not block:
        return x
    before, count, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    repeated = x.unsqueeze(axis + 1).broadcast([*before, count, block, *after])
    return indexing.slice(
        repeated.reshape([*before, count * block, *after]), axis, 0, like.shape[axis]
    )


@dataclasses.dataclass(frozen=True)
class Quantized:
    """The result of a DequantizeLinear, which a product may never compute."""

    stored: Array
    scale: Any
    zero_point: Any
    axis: int
    block: int
    dtype: str

    @classmethod
    def of(cls, x: Array, scale: Any, zero_point: Any, axis: int, block: int = 0) -> "Quantized":
        dtype = "i32" if scale is None else _get_dtype(scale)
        return cls(x, _simplify(scale), _simplify(zero_point), axis, block, dtype)

    @property
    def shape(self) -> tuple[Size, ...]:
        return self.stored.shape

    def dequantize(self, node: Node) -> Array:
        """Without a scale, it only loses its zero point."""
        x, wide = self.stored, widen(self.dtype)
        exact = "f32" if is_float(x.dtype) else "i32"
        scale = np.ones((), np.int32) if self.scale is None else self.scale
        parameters = (
            _spread(node, own, x, self.axis, self.block) for own in (self.zero_point, scale)
        )
        return elementwise.apply(
            lambda q, zero, factor: (q - zero.to(exact)).to(wide) * factor.to(wide),
            self.dtype,
            x,
            *parameters,
        )

    def varies_only_along(self, axis: int | None) -> bool:
        """Whether it has 8-bit integers, whose parameters change along no other axis."""
        parameters = [x for x in (self.scale, self.zero_point) if not _is_single(x)]
        is_along = (
            axis is not None and not self.block and (self.axis - axis) % self.stored.ndim == 0
        )
        is_simple = not parameters or (is_along and all(len(x.shape) == 1 for x in parameters))
        return self.stored.dtype in ("i8", "ui8") and is_simple

    def get_zero_point(self, node: Node) -> builder.Value:
        if not isinstance(self.zero_point, Array):
            content = np.asarray(0 if self.zero_point is None else self.zero_point, np.int32)
            return node.program.constant(content if content.ndim else content[()])
        if not _is_single(self.zero_point):
            return elementwise.cast(self.zero_point, "i32").pack()
        return builder.element(elementwise.cast(self.zero_point, "i32").reshape([]).pack())


def multiply(
    node: Node,
    product: Callable[..., Array],
    a: Any,
    b: Any,
    axes: tuple[int | None, int],
    terms: Size,
) -> Array:
    """The wide result of `product`, whose sums have `terms`. It multiplies integers if it can.

    `axes` are those of the output channels in `b` and in the result.
    """
    if not (
        isinstance(a, Quantized)
        and isinstance(b, Quantized)
        and a.varies_only_along(None)
        and b.varies_only_along(axes[0])
        and (a.scale is None or (isinstance(terms, int) and terms <= MAX_TERMS))
    ):
        return product(node.lift(a), node.lift(b))
    has_points = any(
        x.zero_point is not None and (isinstance(x.zero_point, Array) or x.zero_point.any())
        for x in (a, b)
    )
    points = [a.get_zero_point(node), b.get_zero_point(node)] if has_points else None
    sums = product(a.stored, b.stored, zero_points=points)
    if a.scale is None:
        return sums
    scales = (_spread(node, x.scale, sums, axes[1], 0) for x in (a, b))
    return elementwise.apply(
        lambda total, s, t: total.to("f32") * (s.to("f32") * t.to("f32")), "f32", sums, *scales
    )


@converts("DequantizeLinear", raw=[1, 2])
def _dequantize(
    node: Node,
    x: Array,
    scale: Any,
    zero_point: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Quantized:
    made = Quantized.of(x, scale, zero_point, axis, block_size)
    return dataclasses.replace(made, dtype=read_type(output_dtype)) if output_dtype else made


@converts("QuantizeLinear", raw=[1, 2])
def quantize(
    node: Node,
    x: Array,
    scale: Any,
    zero_point: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Array:
    dtype = (
        read_type(output_dtype)
        if output_dtype
        else "ui8"
        if zero_point is None
        else _get_dtype(zero_point)
    )
    real = read_type(precision) if precision else _get_dtype(scale)
    real = real if is_float(real) and bits_of(real) >= 16 else "f32"
    wide = widen(real)

    def convert(element: Scalar, factor: Scalar, zero: Scalar) -> Any:
        quotient = (element.to(real).to(wide) / factor.to(real).to(wide)).to(real).to(wide)
        if is_float(dtype) and not saturate:
            return quotient + zero.to(wide)
        return keep_finite(
            (quotient if is_float(dtype) else quotient.call("roundeven")) + zero.to(wide), dtype
        )

    parameters = (_spread(node, _simplify(own), x, axis, block_size) for own in (scale, zero_point))
    return elementwise.apply(convert, check_result(dtype), x, *parameters)
