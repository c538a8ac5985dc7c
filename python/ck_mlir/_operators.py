"""The operator functions. Each compiles one kernel for its shapes, types and strides."""

import json
import numbers
import threading
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from . import _devices, _products
from ._compiler import compile
from ._epilogue import Epilogue, Options, data_of
from ._errors import ArgumentError
from ._frameworks import Tensor, framework_of
from ._module import Function, Module
from ._products import Padding, PerAxis
from ._source import Signature, Source, Value, layout_of
from ._types import is_float, type_name

MAX_REMEMBERED = 4096
_functions: dict[tuple[Any, ...], Function] = {}
_latest = threading.local()


def _signature(x: Any) -> Signature:
    if isinstance(x, np.ndarray):
        return x.dtype, x.shape, x.strides, x.itemsize, x.flags.aligned
    if isinstance(x, float | int | np.generic | numbers.Number):
        return float
    return x.dtype, tuple(x.shape), x.stride(), 1, True


def _normalize(x: Any) -> Any:
    """Makes a NumPy array of other tensors on the host, and copies what kernels cannot address."""
    if isinstance(x, np.generic | numbers.Number) or hasattr(x, "stride"):
        return x
    if not isinstance(x, np.ndarray):
        x = np.from_dlpack(x) if hasattr(x, "__dlpack__") else np.asarray(x)
    if x.dtype.isnative and x.flags.aligned and min(x.strides, default=0) >= 0:
        return x
    return x.astype(x.dtype.newbyteorder("="), order="C")


def _format_schedule(schedule: Mapping[str, Any] | None) -> str:
    if not schedule:
        return ""
    fields = (f"{k} = {v if isinstance(v, str) else json.dumps(v)}" for k, v in schedule.items())
    return f" {{schedule = #ck.schedule<{', '.join(fields)}>}}"


def _write(op: str, geometry: tuple[Any, ...], data: list[Any], options: Options) -> str:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"{op}() got an unexpected keyword argument {unknown.pop()!r}")
    if options.get("epilogue_inputs") and not options.get("epilogue"):
        raise ArgumentError("epilogue_inputs needs an epilogue")
    source, remaining = Source(), iter(data)

    def take(scalar_type: str) -> Value:
        return source.argument(_signature(next(remaining)), scalar_type)

    a, b = take(""), take("")
    if a.shape is None or b.shape is None:
        raise ArgumentError("both operands must be tensors")
    if op == "gemm":
        product = _products.contraction(geometry[0], [a.shape, b.shape])
    else:
        product = _products.convolution(op, [a.shape, b.shape], *geometry)

    types, clauses = [a.dtype, b.dtype], product.clauses
    if (compute := options.get("compute")) is not None:
        computed = compute if isinstance(compute, tuple) else [compute]
        clauses += f" compute({', '.join(t if t == 'tf32' else type_name(t) for t in computed)})"
    if zero_points := options.get("zero_points"):
        zeros = [take("i32") for _ in zero_points]
        names, zero_types = ", ".join(map(str, zeros)), ", ".join(z.type for z in zeros)
        clauses += f" zero_points({names} : {zero_types})"
    clauses += _format_schedule(options.get("schedule"))
    is_real = compute is not None or any(map(is_float, types))
    sums = source.emit(
        f'ck.{op} "{product.layout}" {a}, {b}{clauses} : {a.type}, {b.type} -> $',
        "f64" if "f64" in types else "f32" if is_real else "i32",
        product.shape,
    )
    result = Epilogue(source, take, sums, product.channel_axes).build(options, types)

    out, attributes = options.get("out"), ""
    if out is not None:
        if tuple(out.shape) != product.shape:
            raise ArgumentError(f"out must have the shape {product.shape}, not {tuple(out.shape)}")
        attributes = layout_of(_signature(out))
        if shared := [i for i, x in enumerate(data) if x is out and i > 1]:
            alias = f"ck.alias = {shared[0]}}}"
            attributes = f"{attributes[:-1]}, {alias}" if attributes else f" {{{alias}"
    return source.finish(op, result, attributes)


def _key(data: list[Any], options: Options) -> tuple[Any, ...]:
    """All that the source depends on, but for the op and its geometry."""
    key: list[Any] = [*map(_signature, data)]
    value: Any
    for name, value in options.items():
        if value is None or name in ("activation", "dtype", "compute", "target"):
            key += name, value
        elif name == "requant":
            key += name, value.rounding, value.dtype, value.clamp, value.zero_point is None
        elif name == "schedule":
            key += name, _format_schedule(value)
        elif name == "out":
            key += name, _signature(value), *[x is value for x in data]
        else:
            key.append(name)
    return tuple(key)


def _run(op: str, geometry: tuple[Any, ...], a: Tensor, b: Tensor, options: Options) -> Tensor:
    data = [a, b, *data_of(options)] if options else [a, b]
    framework = framework_of(data)
    key: tuple[Any, ...] | None
    try:
        key = (op, geometry, framework.gpu, _key(data, options))
        function = _functions.get(key)
    except (AttributeError, TypeError):
        # A foreign tensor or a list. These take the slower way, through their source.
        key = function = None

    if function is None:
        normalized = [*map(_normalize, data)]
        target = options.get("target") or _devices.default_target(framework.gpu)
        function = compile(_write(op, geometry, normalized, options), target)[op]
        # A Python epilogue may depend on more than its arguments, so it is traced every time.
        is_unchanged = all(x is y for x, y in zip(data, normalized, strict=True))
        if key and is_unchanged and not options.get("epilogue"):
            if len(_functions) >= MAX_REMEMBERED:
                _functions.clear()
            _functions[key] = function
        data = normalized
    _latest.function = function
    return function._call(framework, tuple(data), options.get("out"))


def last_module() -> Module | None:
    """The module that this thread's latest operator call ran, to save it or to look inside."""
    function: Function | None = getattr(_latest, "function", None)
    return function._module if function else None


def gemm(a: Tensor, b: Tensor, **options: Unpack[Options]) -> Tensor:
    """`a @ b`, where `b` is a matrix or has the batch axes of `a`."""
    return _run("gemm", (None,), a, b, options)


def einsum(layout: str, a: Tensor, b: Tensor, **options: Unpack[Options]) -> Tensor:
    """Sums over the letters that the result lacks, as in "bmk,bnk->bmn"."""
    return _run("gemm", (layout,), a, b, options)


def conv(
    x: Tensor,
    w: Tensor,
    *,
    layout: str,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    **options: Unpack[Options],
) -> Tensor:
    """Forward convolution, as in "nhwc,kyxc->nhwk". An axis's padding may be (begin, end)."""
    return _run("conv", (layout, stride, padding, dilation, None), x, w, options)


def conv_bwd_data(
    dy: Tensor,
    w: Tensor,
    *,
    layout: str,
    input_size: PerAxis,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    **options: Unpack[Options],
) -> Tensor:
    """The gradient for the input, as in "nhwk,kyxc->nhwc". The geometry is the forward op's."""
    return _run("conv_bwd_data", (layout, stride, padding, dilation, input_size), dy, w, options)


def conv_bwd_weight(
    dy: Tensor,
    x: Tensor,
    *,
    layout: str,
    filter_size: PerAxis,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    **options: Unpack[Options],
) -> Tensor:
    """The gradient for the filter, as in "nhwk,nhwc->kyxc". The geometry is the forward op's."""
    return _run("conv_bwd_weight", (layout, stride, padding, dilation, filter_size), dy, x, options)
