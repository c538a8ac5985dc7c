"""`ck.map` and its shorthands."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from .. import _checks
from .._errors import ArgumentError
from .._types import real_of, type_name
from ._geometry import format_sizes, sizes, static
from ._ir import Type, Value, owner, shape_of, types
from ._layouts import Signature

Activation = Literal["relu", "relu6", "tanh", "sigmoid", "gelu", "fast_gelu", "silu", "hard_swish"]
Rounding = Literal["nearest_even", "toward_zero"]


def map(layout: str, inputs: Sequence[Value], body: Callable[..., Value]) -> Value:
    """`ck.map`. `body` is called once, with a scalar for each input, and returns a scalar."""
    signature = Signature.of(layout, {f"input {i}": x for i, x in enumerate(inputs)})
    region, dtypes = signature.program._region([x.dtype for x in inputs], body)
    if len(dtypes) != 1:
        raise ArgumentError(f"the body of a map returns one value, not {len(dtypes)}; use reduce")
    return signature.emit("map", dtypes, region=region)[0]


def _broadcast(
    name: str, x: Value, operand: Value | float, axes: Sequence[int], dtype: str
) -> tuple[Value, str]:
    """`operand`, which as a number takes `dtype`, and the clause for the axes that it spans."""
    shape = shape_of("x", x)
    operand = operand if isinstance(operand, Value) else x.program.constant(operand, dtype)
    owner(x, operand)
    spanned = [_checks.axis("axes", axis, shape) for axis in axes]
    wanted = tuple(shape[axis] for axis in spanned)
    _checks.shape(name, operand.shape or (), wanted, f"for the axes {spanned} of {shape}")
    return operand, f" axes {spanned}" if spanned else ""


def _zero_point(x: Value, zero: Value | int | None) -> str:
    if zero is None:
        return ""
    zero = zero if isinstance(zero, Value) else x.program.constant(zero, "i32")
    owner(x, zero)
    if zero.type != Type("i32"):
        raise ArgumentError(f"zero_point must be an i32 scalar, but is {zero!r}")
    return f" zero_point {zero}"


def bias(x: Value, b: Value | float, axes: Sequence[int] = ()) -> Value:
    """`ck.bias`: `x + b`, where `b` spans those axes of `x`."""
    owner(x)
    b, text = _broadcast("b", x, b, axes, x.dtype)
    return x.program._emit(f"ck.bias {x}, {b}{text} : {types([x, b])}", x.type)


def scale(
    x: Value,
    s: Value | float,
    axes: Sequence[int] = (),
    *,
    zero_point: Value | int | None = None,
    dtype: Any = None,
) -> Value:
    """`ck.scale`: `float(x - zero_point) * s`, by default as f32, or as f64 if an operand is."""
    owner(x)
    s, text = _broadcast("s", x, s, axes, real_of(x.dtype))
    text += _zero_point(x, zero_point)
    made = Type(type_name(dtype, real_of(x.dtype, s.dtype)), x.shape)
    return x.program._emit(f"ck.scale {x}, {s}{text} : {types([x, s])} -> {made}", made)


def activation(kind: Activation, x: Value) -> Value:
    """`ck.activation`."""
    _checks.choice("activation", kind, Activation)
    shape_of("x", x)
    return x.program._emit(f"ck.activation {kind} {x} : {x.type}", x.type)


def requant(
    x: Value,
    s: Value | float,
    axes: Sequence[int] = (),
    *,
    rounding: Rounding = "nearest_even",
    zero_point: Value | int | None = None,
    clamp: Sequence[int] | None = None,
    dtype: Any = "i8",
) -> Value:
    """`ck.requant`: `clamp(round(float(x) * s) + zero_point)`."""
    _checks.choice("rounding", rounding, Rounding)
    owner(x)
    s, text = _broadcast("s", x, s, axes, real_of(x.dtype))
    text += _zero_point(x, zero_point)
    if clamp is not None:
        text += f" clamp {_checks.integer_pair('clamp', clamp)}"
    made = Type(type_name(dtype), x.shape)
    head = f"ck.requant {rounding} {x}, {s}{text}"
    return x.program._emit(f"{head} : {types([x, s])} -> {made}", made)


def dequant(
    weights: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    block: Sequence[int],
    dtype: Any = None,
) -> Value:
    """`ck.dequant`: `(weights - zero_point) * scale`, by default as f32, or as f64 if one is."""
    shape, counts = shape_of("weights", weights), shape_of("scale", scale)
    operands = [weights, scale] if zero_point is None else [weights, scale, zero_point]
    program, given = owner(*operands), sizes("block", block, len(shape), 1)
    if None in (extents := static(given)):
        raise ArgumentError(f"block must be constant, but is {block!r}")
    wanted = tuple(n and size and -(-n // size) for n, size in zip(shape, extents, strict=True))
    _checks.shape("scale", counts, wanted, f"for weights of {shape} in blocks of {extents}")
    head = f"ck.dequant {weights}, {scale}"
    if zero_point is not None:
        _checks.shape("zero_point", shape_of("zero_point", zero_point), counts, "as scale has")
        head += f" zero_point {zero_point}"
    made = Type(type_name(dtype, real_of(*(x.dtype for x in operands))), shape)
    clause = f"block {format_sizes(program, given)}"
    return program._emit(f"{head} {clause} : {types(operands)} -> {made}", made)
