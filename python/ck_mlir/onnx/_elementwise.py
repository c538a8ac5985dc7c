"""Elementwise ops."""

import functools
from collections.abc import Callable
from functools import partial
from typing import Any

import ml_dtypes

from .._graph import activations, elementwise
from .._graph.arrays import Array, UnsupportedError
from .._graph.scalars import FUNCTIONS, PREDICATES, Scalar, where, widen
from .._types import DTYPES, bits_of, is_float
from ._registry import Node, converts, read_type


def _apply(function: Callable[..., Any], dtype: str | None, node: Node, *inputs: Array) -> Array:
    return elementwise.apply(function, dtype or inputs[0].dtype, *inputs)


def _fold(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *elements: functools.reduce(function, elements)


_ALIKE = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor Log Log1p Neg
    Reciprocal Relu Round Sin Sinh Sqrt Tan Tanh Softplus Mish Add Sub Mul Div"""
_FUNCTIONS = {op: FUNCTIONS[op.lower()] for op in _ALIKE.split()} | {
    **{f"Bitwise{op}": FUNCTIONS[f"bitwise_{op.lower()}"] for op in ("And", "Or", "Xor", "Not")},
    **{op: PREDICATES[f"logical_{op.lower()}"] for op in ("And", "Or", "Xor", "Not")},
    "Sign": lambda x: where(x.differs(x), x, FUNCTIONS["sign"](x)),
    "Max": _fold(FUNCTIONS["maximum"]),
    "Min": _fold(FUNCTIONS["minimum"]),
    "Sum": _fold(FUNCTIONS["add"]),
    "Mean": lambda *elements: _fold(FUNCTIONS["add"])(*elements) / len(elements),
}
_PREDICATES = {
    "Equal": "eq",
    "Less": "lt",
    "LessOrEqual": "le",
    "Greater": "gt",
    "GreaterOrEqual": "ge",
    "IsNaN": "isnan",
}
for _op, _function in _FUNCTIONS.items():
    converts(_op)(partial(_apply, _function, None))
for _op, _name in _PREDICATES.items():
    converts(_op)(partial(_apply, PREDICATES[_name], "i1"))


@converts("Where")
def _where(node: Node, condition: Array, a: Array, b: Array) -> Array:
    return elementwise.apply(where, a.dtype, condition, a, b)


@converts("Pow")
def _pow(node: Node, x: Array, y: Array) -> Array:
    wide = widen(x.dtype) if is_float(x.dtype) or not is_float(y.dtype) else "f64"
    return elementwise.apply(lambda a, b: a.to(wide) ** b.to(wide), x.dtype, x, y)


@converts("Mod")
def _mod(node: Node, a: Array, b: Array, *, fmod: int = 0) -> Array:
    return elementwise.apply(FUNCTIONS["fmod" if fmod else "remainder"], a.dtype, a, b)


@converts("BitShift")
def _shift(node: Node, a: Array, b: Array, *, direction: str) -> Array:
    def shift(x: Scalar, y: Scalar) -> Scalar:
        is_inside = (y >= 0) & (y < bits_of(a.dtype))
        if direction == "LEFT":
            return where(is_inside, x << where(is_inside, y, 0), 0)
        shifted: Scalar = x >> where(is_inside, y, bits_of(widen(a.dtype)) - 1)
        return shifted

    return elementwise.apply(shift, a.dtype, a, b)


@converts("IsInf")
def _is_infinite(
    node: Node, x: Array, *, detect_negative: int = 1, detect_positive: int = 1
) -> Array:
    def test(e: Scalar) -> Any:
        return e.call("isinf") & where(
            e < 0, (e < 0) & bool(detect_negative), (e > 0) & bool(detect_positive)
        )

    return elementwise.apply(test, "i1", x)


@converts("Gelu")
def _gelu(node: Node, x: Array, *, approximate: str = "none") -> Array:
    gelu = partial(activations.find("gelu", x.dtype), approximate=approximate)
    return elementwise.apply(gelu, x.dtype, x)


@converts("Sigmoid")
def _sigmoid(node: Node, x: Array) -> Array:
    return elementwise.apply(activations.find("sigmoid", x.dtype), x.dtype, x)


@converts("LeakyRelu")
def _leaky_relu(node: Node, x: Array, *, alpha: float = 0.01) -> Array:
    return elementwise.apply(partial(FUNCTIONS["leaky_relu"], negative_slope=alpha), x.dtype, x)


@converts("PRelu")
def _parametric_relu(node: Node, x: Array, slope: Array) -> Array:
    return elementwise.apply(FUNCTIONS["leaky_relu"], x.dtype, x, slope)


@converts("HardSigmoid")
def _hard_sigmoid(node: Node, x: Array, *, alpha: float = 0.2, beta: float = 0.5) -> Array:
    return elementwise.apply(lambda e: FUNCTIONS["clamp"](e * alpha + beta, 0, 1), x.dtype, x)


@converts("Clip")
def _clip(node: Node, x: Array, min: Any = None, max: Any = None) -> Array:
    """Before opset 11 the bounds are attributes."""
    for name, bound in (("maximum", min), ("minimum", max)):
        if bound is not None:
            bound = bound if isinstance(bound, Array) else node.number(bound, x.dtype)
            x = elementwise.apply(FUNCTIONS[name], x.dtype, x, bound)
    return x


def keep_finite(x: Scalar, dtype: str) -> Any:
    """Keeps a float within the finite range of `dtype`."""
    describe: Any = ml_dtypes.finfo if is_float(dtype) else ml_dtypes.iinfo
    info = describe(DTYPES[dtype])
    return FUNCTIONS["clamp"](x, float(info.min), float(info.max))


def check_result(dtype: str) -> str:
    if bits_of(dtype) == 4 or dtype == "f8E8M0FNU":
        raise UnsupportedError(f"the type {DTYPES[dtype]} is not supported as a result")
    return dtype


def _convert(x: Array, dtype: str, saturates: int) -> Array:
    if check_result(dtype).startswith("f8") and saturates and dtype != x.dtype:
        wide = "f64" if x.dtype == "f64" else "f32"
        return elementwise.apply(lambda e: keep_finite(e.to(wide), dtype), dtype, x)
    return elementwise.cast(x, dtype)


@converts("Cast")
def _cast(node: Node, x: Array, *, to: int, saturate: int = 1, round_mode: str = "up") -> Array:
    return _convert(x, read_type(to), saturate)


@converts("CastLike")
def _cast_like(
    node: Node, x: Array, like: Array, *, saturate: int = 1, round_mode: str = "up"
) -> Array:
    return _convert(x, like.dtype, saturate)


@converts("Identity", raw=[0])
def _identity(node: Node, x: Any) -> Any:
    return x


@converts("Dropout", known=[1, 2])
def _dropout(
    node: Node, x: Array, ratio: float | None = 0.5, is_training: bool = False, *, seed: int = 0
) -> list[Array]:
    if is_training and ratio != 0:
        raise UnsupportedError("random numbers are not supported")
    return [x, node.number(True, "i1").broadcast(x.shape)]
