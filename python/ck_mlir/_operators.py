"""The operator functions. Each compiles one kernel for its shapes, types and strides."""

import dataclasses
import json
import numbers
import threading
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from . import _devices, _products
from ._compiler import compile
from ._epilogue import Epilogue, Options, Requant, data_of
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
    return x.dtype, tuple(x.shape), x.stride(), 1, not x.is_neg()


def _address(x: Tensor) -> int:
    return int(x.ctypes.data if isinstance(x, np.ndarray) else x.data_ptr())


def _aliases(data: list[Any], out: Tensor) -> list[int]:
    """The epilogue's inputs that are `out`. Slicing twice gives two objects for one view."""
    signature = _signature(out)
    return [
        i
        for i, x in enumerate(data[2:], 2)
        if x is out or (_signature(x) == signature and _address(x) == _address(out))
    ]


def _normalize(x: Any) -> Any:
    """Makes a NumPy array of other tensors on the host, and copies what kernels cannot address."""
    if isinstance(x, np.generic | numbers.Number):
        return x
    if hasattr(x, "stride"):
        return x.resolve_neg()
    if not isinstance(x, np.ndarray):
        x = np.from_dlpack(x) if hasattr(x, "__dlpack__") else np.asarray(x)
    if x.dtype.isnative and x.flags.aligned and min(x.strides, default=0) >= 0:
        return x
    return x.astype(x.dtype.newbyteorder("="), order="C")


def _normalize_out(out: Any) -> Tensor:
    if not isinstance(out, np.ndarray) and not hasattr(out, "stride"):
        if not hasattr(out, "__dlpack__"):
            raise ArgumentError(f"out must be a tensor, not a {type(out).__name__}")
        out = np.from_dlpack(out)
    if _normalize(out) is not out:
        raise ArgumentError("out must be aligned, in native byte order, not reversed or negated")
    return out


def _normalize_zero_point(zero: Any) -> Any:
    """Kernels take i32, but models keep zero points in their operand's type."""
    zero = _normalize(0 if zero is None else zero)
    if _signature(zero) is float or is_float(name := type_name(zero.dtype)):
        return zero
    if not zero.shape:
        return int(zero)
    if name not in ("i8", "ui8"):
        return zero
    return zero.astype(np.int32) if isinstance(zero, np.ndarray) else zero.int()


def _normalize_options(op: str, options: Options) -> Options:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"{op}() got an unexpected keyword argument {unknown.pop()!r}")
    options = options.copy()
    if (zeros := options.get("zero_points")) is not None:
        if not isinstance(zeros, tuple | list) or len(zeros) != 2:
            raise ArgumentError(f"zero_points must be a pair, but is {zeros!r}")
        options["zero_points"] = _normalize_zero_point(zeros[0]), _normalize_zero_point(zeros[1])
    if (inputs := options.get("epilogue_inputs")) is not None:
        if not isinstance(inputs, tuple | list) or any(x is None for x in inputs):
            raise ArgumentError("epilogue_inputs must be a list of tensors and numbers")
        if inputs and not options.get("epilogue"):
            raise ArgumentError("epilogue_inputs needs an epilogue")
    if (requant := options.get("requant")) is not None:
        if not isinstance(requant, Requant) or requant.scale is None:
            raise ArgumentError(f"requant must be a Requant with a scale, but is {requant!r}")
        if requant.zero_point is not None:
            zero = _normalize_zero_point(requant.zero_point)
            if _signature(zero) is not float:
                raise ArgumentError("the zero point of requant must be one integer")
            options["requant"] = dataclasses.replace(requant, zero_point=zero)
    if options.get("out") is not None:
        options["out"] = _normalize_out(options["out"])
    return options


def _format_schedule(schedule: Mapping[str, Any] | None) -> str:
    if not schedule:
        return ""
    fields = (f"{k} = {v if isinstance(v, str) else json.dumps(v)}" for k, v in schedule.items())
    return f" {{schedule = #ck.schedule<{', '.join(fields)}>}}"


def _write(op: str, geometry: tuple[Any, ...], data: list[Any], options: Options) -> str:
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
        if shared := _aliases(data, out):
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
            key += name, _signature(value), *_aliases(data, value)
        else:
            key.append(name)
    return tuple(key)


def _run(op: str, geometry: tuple[Any, ...], a: Tensor, b: Tensor, options: Options) -> Tensor:
    data, out = [a, b], options.get("out")
    key: tuple[Any, ...] | None
    try:
        if options:
            data += data_of(options)
        framework = framework_of(data)
        key = (op, geometry, framework.gpu, _key(data, options))
        function = _functions.get(key)
    except (AttributeError, TypeError, ValueError):
        # A foreign tensor, a list or a mistake. These take the slower way, through their source.
        key = function = None

    if function is None:
        options = _normalize_options(op, options)
        normalized = [*map(_normalize, [a, b, *data_of(options)])]
        framework = framework_of(normalized)
        target = options.get("target") or _devices.default_target(framework.gpu)
        function = compile(_write(op, geometry, normalized, options), target)[op]
        # A Python epilogue may depend on more than its arguments, so it is traced every time.
        is_unchanged = [*map(id, data)] == [*map(id, normalized)]
        if key and is_unchanged and not options.get("epilogue"):
            if len(_functions) >= MAX_REMEMBERED:
                _functions.clear()
            _functions[key] = function
        data = normalized
    _latest.function = function
    result = function._call(framework, tuple(data), options.get("out"))
    return result if out is None else out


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
