"""Operators that reduce whole axes."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from . import _checks, builder
from ._calls import call
from ._errors import ArgumentError
from ._frameworks import Shape, Tensor
from ._operands import shape_of
from ._transforms import operator
from ._types import real_of, type_name
from .builder import Value
from .builder._elementwise import Activation
from .builder._layouts import indices_of
from .builder._reductions import Aggregate

Axes: TypeAlias = int | Sequence[int] | None


class _Axes:
    """A tensor's letters, split into those that `axis` names and those that are kept."""

    def __init__(self, x: Value, axis: Axes) -> None:
        self.shape = shape_of("x", x)
        self.all, rank = indices_of(self.shape), len(self.shape)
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


def _write_aggregate(
    x: Value, kind: Aggregate, axis: Axes, dtype: Any, keepdims: bool
) -> list[Value]:
    axes = _Axes(x, axis)
    if kind not in ("sum", "mean", "product") and 0 in axes.extents(axes.over):
        raise ArgumentError(f"{kind} of nothing has no value: x has the shape {axes.shape}")
    x = builder.convert(x, "i32") if x.dtype == "i1" else x
    y = builder.aggregate(kind, f"{axes.all}->{axes.kept}", x, dtype=dtype)
    if not _checks.flag("keepdims", keepdims):
        return [y]
    # A wheel with only the runtime has no `_graph`.
    from ._graph.arrays import Array

    return [Array.of(y).unsqueeze(*map(axes.all.index, axes.over)).pack()]


def _aggregate(kind: Aggregate, summary: str) -> Any:
    def function(
        x: Tensor,
        axis: Axes = None,
        *,
        dtype: Any = None,
        keepdims: bool = False,
        target: str | None = None,
    ) -> Tensor:
        return call(kind, _write_aggregate, {"x": x}, (kind, axis, dtype, keepdims), target)

    function.__name__ = function.__qualname__ = kind
    function.__doc__ = f"{summary} along `axis`, which is by default all of them."
    return operator(function)


sum = _aggregate("sum", "The sum")
mean = _aggregate("mean", "The mean")
product = _aggregate("product", "The product")
max = _aggregate("max", "The greatest value")
min = _aggregate("min", "The least value")
amax = _aggregate("amax", "The largest magnitude")
argmax = _aggregate("argmax", "The row-major position of the first greatest value")
argmin = _aggregate("argmin", "The row-major position of the first least value")


def _write_softmax(x: Value, axis: Axes, dtype: Any) -> list[Value]:
    axes = _Axes(x, axis)
    return [builder.softmax(f"{axes.all}->{axes.all}", x, over=axes.over, dtype=dtype)]


@operator
def softmax(x: Tensor, axis: Axes = -1, *, dtype: Any = None, target: str | None = None) -> Tensor:
    """`exp(x)`, divided by its sum along `axis`."""
    return call("softmax", _write_softmax, {"x": x}, (axis, dtype), target)


def _one_axis(x: Value, axis: int) -> _Axes:
    return _Axes(x, _checks.axis("axis", axis, shape_of("x", x)))


def _write_cumsum(x: Value, axis: int, dtype: Any) -> list[Value]:
    axes = _one_axis(x, axis)
    x = builder.convert(x, "i32") if x.dtype == "i1" else x
    return [builder.scan("sum", f"{axes.all}->{axes.all}", x, over=axes.over, dtype=dtype)]


@operator
def cumsum(x: Tensor, axis: int = -1, *, dtype: Any = None, target: str | None = None) -> Tensor:
    """The running sums along `axis`."""
    return call("cumsum", _write_cumsum, {"x": x}, (axis, dtype), target)


def _write_top_k(x: Value, k: int, axis: int, smallest: bool) -> list[Value]:
    axes = _one_axis(x, axis)
    term = axes.all.replace(axes.over, "K")
    return builder.top_k(f"{axes.all}->{term},{term}", x, k, smallest=smallest)


@operator
def top_k(
    x: Tensor, k: int, axis: int = -1, *, smallest: bool = False, target: str | None = None
) -> tuple[Tensor, Tensor]:
    """The `k` greatest values along `axis`, from the greatest down, and their positions."""
    return call("top_k", _write_top_k, {"x": x}, (k, axis, smallest), target)  # type: ignore[no-any-return]


def _quantize(x: Value, dtype: Any, block: int | None) -> list[Value]:
    shape = shape_of("x", x)
    groups = [*[1] * (len(shape) - 1), 2]
    if not shape:
        raise ArgumentError("x must have an axis to be quantized along")
    if block is not None:
        if not _checks.is_integer(block) or block < 1 or shape[-1] % block:
            raise ArgumentError(f"block must divide the {shape[-1]} columns, but is {block!r}")
        x = builder.expand(x, groups, (*shape[:-1], shape[-1] // block, block))
    axes = _Axes(x, -1)
    values, scales = builder.quantize(
        f"{axes.all}->{axes.all},{axes.kept}", x, dtype, over=axes.over
    )
    return [values if block is None else builder.collapse(values, groups), scales]


@operator
def quantize(
    x: Tensor, dtype: Any, *, block: int | None = None, target: str | None = None
) -> tuple[Tensor, Tensor]:
    """`x` as i8 or an 8-bit float, and a scale for each row, or for each `block` of one."""
    return call("quantize", _quantize, {"x": x}, (dtype, block), target)  # type: ignore[no-any-return]


def _write_rms_norm(
    x: Value,
    gamma: Value | None,
    residual: Value | None,
    epsilon: float,
    dtype: Any,
    quantized: Any,
) -> list[Value]:
    axes = _Axes(x, -1)
    if residual:
        _checks.shape("residual", shape_of("residual", residual), axes.shape, "to be added to x")
        x = builder.apply("arith.addf", x, builder.convert(residual, x.dtype))
    gamma, term = _parameter("gamma", gamma, axes) if gamma else (None, "")
    layout = f"{axes.all},{term}->{axes.all}" if gamma else f"{axes.all}->{axes.all}"
    made = builder.rms_norm(layout, x, gamma, over=axes.over, epsilon=epsilon, dtype=dtype)
    return (made if quantized is None else _quantize(made[0], quantized, None)) + [x] * bool(
        residual
    )


@operator
def rms_norm(
    x: Tensor,
    gamma: Tensor | None = None,
    *,
    epsilon: float = 1e-5,
    residual: Tensor | None = None,
    quantize: Any = None,
    dtype: Any = None,
    target: str | None = None,
) -> Any:
    """`x / sqrt(mean(x * x) + epsilon) * gamma` along the last axis, in one kernel.

    With `quantize`, a type, the result is as from `ck_mlir.quantize`. A `residual` is added to `x`
    first, and that sum is a last result.
    """
    inputs = {"x": x, "gamma": gamma, "residual": residual}
    return call("rms_norm", _write_rms_norm, inputs, (epsilon, dtype, quantize), target)


def _parameter(name: str, x: Value, axes: _Axes) -> tuple[Value, str]:
    shape_of(name, x)
    return builder.unbroadcast(x, axes.all, axes.shape, name)


def _write_norm(
    x: Value,
    gamma: Value | None,
    beta: Value | None,
    axis: Axes,
    epsilon: float,
    activation: Activation | None,
    statistics: bool,
    dtype: Any,
) -> list[Value]:
    if activation is not None:
        _checks.choice("activation", activation, Activation)
    axes, final = _Axes(x, axis), type_name(dtype, x.dtype)
    terms, parameters = [axes.all], {}
    for name, given in {"gamma": gamma, "beta": beta}.items():
        if given:
            parameters[name], term = _parameter(name, given, axes)
            terms.append(term)
    results = [axes.all, *[axes.kept] * (2 if _checks.flag("statistics", statistics) else 0)]
    layout, made = (
        f"{','.join(terms)}->{','.join(results)}",
        real_of(x.dtype) if activation else final,
    )
    y, *saved = builder.norm(layout, x, **parameters, over=axes.over, epsilon=epsilon, dtype=made)
    if activation:
        y = builder.scale(
            builder.activation(activation, y), x.program.constant(1, "f32"), dtype=final
        )
    return [y, *saved]


@operator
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
    operands, terms = (dy, x, mean, inverse), f"{axes.all},{axes.all},{axes.kept},{axes.kept}"
    if gamma is None:
        return [builder.norm_bwd_data(f"{terms}->{axes.all}", *operands, over=axes.over)]
    squeezed, term = _parameter("gamma", gamma, axes)
    dx = builder.norm_bwd_data(f"{terms},{term}->{axes.all}", *operands, squeezed, over=axes.over)
    gradients = builder.norm_bwd_weight(f"{terms}->{term},{term}", *operands, dtype=gamma.dtype)
    return [dx, *(builder.reshape(each, shape_of("gamma", gamma)) for each in gradients)]


@operator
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
