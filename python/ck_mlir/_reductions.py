"""Operators that reduce whole axes."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from . import _checks
from ._calls import call, letters_of, shape_of
from ._epilogue import Activation
from ._errors import ArgumentError
from ._frameworks import Shape, Tensor
from ._source import Source, Value
from ._types import is_float, type_name

Axes: TypeAlias = int | Sequence[int] | None


class _Axes:
    """A tensor's letters, split into those that `axis` names and those that are kept."""

    def __init__(self, x: Value, axis: Axes) -> None:
        self.shape = shape_of("x", x)
        self.all, rank = letters_of(self.shape), len(self.shape)
        given = (
            range(rank)
            if axis is None
            else axis
            if isinstance(axis, tuple | list | range)
            else [axis]
        )
        valid = {a % rank for a in given if _checks.is_integer(a) and -rank <= a < rank}
        if len(valid) != len(given):
            raise ArgumentError(f"axis must name axes of {self.shape}, each once, but is {axis!r}")
        self.over = "".join(self.all[a] for a in sorted(valid))
        self.kept = "".join(c for c in self.all if c not in self.over)

    def extents(self, term: str) -> Shape:
        return tuple(self.shape[self.all.index(c)] for c in term)

    def result(self, dtype: str, term: str) -> tuple[str, Shape, str]:
        return dtype, self.extents(term), term


def _dtype(given: Any, default: str) -> str:
    return default if given is None else type_name(given)


def _real(x: Value) -> str:
    return "f64" if x.dtype == "f64" else "f32"


def _write_aggregate(source: Source, x: Value, kind: str, axis: Axes, dtype: Any) -> list[Value]:
    axes = _Axes(x, axis)
    if kind not in ("sum", "mean") and 0 in axes.extents(axes.over):
        raise ArgumentError(f"{kind} of nothing has no value: x has the shape {axes.shape}")
    x = source.cast(x, "i32") if x.dtype == "i1" else x
    widened = {} if is_float(x.dtype) else {"sum": "i64", "amax": "i64", "mean": "f32"}
    default = "i64" if kind.startswith("arg") else widened.get(kind, x.dtype)
    result = axes.result(_dtype(dtype, default), axes.kept)
    return source.emit_op(f"aggregate {kind}", [(x, axes.all)], [result])


def _aggregate(kind: str, summary: str) -> Any:
    def operator(
        x: Tensor, axis: Axes = None, *, dtype: Any = None, target: str | None = None
    ) -> Tensor:
        return call(kind, _write_aggregate, {"x": x}, (kind, axis, dtype), target)

    operator.__name__ = operator.__qualname__ = kind
    operator.__doc__ = f"{summary} along `axis`, which is by default all of them."
    return operator


sum = _aggregate("sum", "The sum")
mean = _aggregate("mean", "The mean")
max = _aggregate("max", "The greatest value")
min = _aggregate("min", "The least value")
amax = _aggregate("amax", "The largest magnitude")
argmax = _aggregate("argmax", "The row-major position of the first greatest value")
argmin = _aggregate("argmin", "The row-major position of the first least value")


def _write_softmax(source: Source, x: Value, axis: Axes, dtype: Any) -> list[Value]:
    axes = _Axes(x, axis)
    result = axes.result(_dtype(dtype, x.dtype), axes.all)
    return source.emit_op("softmax", [(x, axes.all)], [result], axes.over)


def softmax(x: Tensor, axis: Axes = -1, *, dtype: Any = None, target: str | None = None) -> Tensor:
    """`exp(x)`, divided by its sum along `axis`."""
    return call("softmax", _write_softmax, {"x": x}, (axis, dtype), target)


def _parameter(source: Source, name: str, x: Value, axes: _Axes) -> tuple[Value, str]:
    shape_of(name, x)
    return source.broadcast(name, x, axes.all, axes.shape)


def _write_norm(
    source: Source,
    x: Value,
    gamma: Value | None,
    beta: Value | None,
    axis: Axes,
    epsilon: float,
    activation: str | None,
    statistics: bool,
    dtype: Any,
) -> list[Value]:
    if not _checks.is_real(epsilon) or not 0 <= epsilon < math.inf:
        raise ArgumentError(f"epsilon must be a finite number of at least 0, but is {epsilon!r}")
    if activation is not None:
        _checks.choice("activation", activation, Activation)
    if beta and not gamma:
        raise ArgumentError("beta needs gamma")
    axes, final = _Axes(x, axis), _dtype(dtype, x.dtype)
    named = {"gamma": gamma, "beta": beta}.items()
    operands = [(x, axes.all), *(_parameter(source, name, p, axes) for name, p in named if p)]
    results = [axes.result(_real(x) if activation else final, axes.all)]
    results += [axes.result(_real(x), axes.kept)] * (
        2 if _checks.flag("statistics", statistics) else 0
    )
    y, *saved = source.emit_op(
        "norm", operands, results, axes.over, f" epsilon {float(epsilon):.17e}"
    )
    if activation:
        y = source.emit(f"ck.activation {activation} {y} : $", y.dtype, y.shape)
        one = source.emit("arith.constant 1.0 : $", "f32", None)
        y = source.emit(f"ck.scale {y}, {one} : {y.type}, f32 -> $", final, y.shape)
    return [y, *saved]


def norm(
    x: Tensor,
    gamma: Tensor | None = None,
    beta: Tensor | None = None,
    *,
    axis: Axes = -1,
    epsilon: float = 1e-5,
    activation: Activation | None = None,
    statistics: bool = False,
    dtype: Any = None,
    target: str | None = None,
) -> Any:
    """Layer, group or batch normalization, by `axis`. `gamma` and `beta` broadcast to `x`.

    With `statistics`, it also returns the mean and the inverse deviation.
    """
    options = (axis, epsilon, activation, statistics, dtype)
    return call("norm", _write_norm, {"x": x, "gamma": gamma, "beta": beta}, options, target)


def _write_norm_bwd(
    source: Source,
    dy: Value,
    x: Value,
    mean: Value,
    inverse: Value,
    gamma: Value | None,
    axis: Axes,
) -> list[Value]:
    axes = _Axes(x, axis)
    _checks.shape("dy", shape_of("dy", dy), axes.shape, "as x has")
    for name, value in {"mean": mean, "inverse": inverse}.items():
        _checks.shape(name, shape_of(name, value), axes.extents(axes.kept), "x's without axis")
    operands = [(dy, axes.all), (x, axes.all), (mean, axes.kept), (inverse, axes.kept)]
    dx = [axes.result(x.dtype, axes.all)]
    if gamma is None:
        return source.emit_op("norm_bwd_data", operands, dx, axes.over)
    squeezed, term = _parameter(source, "gamma", gamma, axes)
    results = source.emit_op("norm_bwd_data", [*operands, (squeezed, term)], dx, axes.over)
    shape = list(shape_of("gamma", gamma))
    for x in source.emit_op("norm_bwd_weight", operands, [axes.result(gamma.dtype, term)] * 2):
        extents = source.emit(f"arith.constant dense<{shape or ''}> : $", "i64", (len(shape),))
        text = f"tensor.reshape {x}({extents}) : ({x.type}, {extents.type}) -> $"
        results.append(x if x.shape == gamma.shape else source.emit(text, x.dtype, gamma.shape))
    return results


def norm_bwd(
    dy: Tensor,
    x: Tensor,
    mean: Tensor,
    inverse: Tensor,
    gamma: Tensor | None = None,
    *,
    axis: Axes = -1,
    target: str | None = None,
) -> Any:
    """The gradient of `norm` for `x`, and with `gamma` also those for `gamma` and `beta`."""
    inputs = {"dy": dy, "x": x, "mean": mean, "inverse": inverse, "gamma": gamma}
    return call("norm_bwd", _write_norm_bwd, inputs, (axis,), target)
