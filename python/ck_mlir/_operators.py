"""The operator functions. Each compiles one kernel for its shapes, types and strides."""

import json
import numbers
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias, Unpack

import numpy as np

from . import _checks, _devices, _native, _products, _transforms
from ._cache import Memo
from ._compiler import compile
from ._epilogue import Epilogue, Options, check_options
from ._errors import ArgumentError, CompileError
from ._frameworks import Framework, Tensor, framework_of
from ._module import Function, Module
from ._products import Padding, PerAxis
from ._purity import state_of
from ._source import Layout, Source, Value
from ._types import DTYPES, is_float, type_name

# With the framework of its tensors, what makes a result, and whether any input is torch's.
Kernel: TypeAlias = tuple[Function, Framework, Callable[[], Tensor], bool]

OPERANDS = {
    "gemm": ("a", "b"),
    "conv": ("x", "w"),
    "conv_bwd_data": ("dy", "w"),
    "conv_bwd_weight": ("dy", "x"),
}

_kernels: Memo[Kernel] = Memo()
latest = threading.local()


def _to_array(x: Any) -> Any:
    try:
        return np.asarray(x)
    except ValueError as error:
        raise ArgumentError(f"a {type(x).__name__} cannot be made a tensor: {error}") from None


def _leaves(x: Any) -> Iterator[Any]:
    if isinstance(x, list | tuple):
        for item in x:
            yield from _leaves(item)
    else:
        yield x


def normalize(x: Any) -> Any:
    """Makes a tensor that kernels can address of one that they cannot, or of a list."""
    if isinstance(x, numbers.Real):
        return float(x)
    if _transforms.check(_leaves(x)) and not _transforms.is_torch(x):
        raise ArgumentError("a list of tensors would drop their gradients; use torch.stack")
    if hasattr(x, "resolve_neg"):
        type_name(x.dtype)
        x = x.resolve_neg()
    else:
        found = None if isinstance(x, np.ndarray) else _native.inspect(x)
        if found and found[3] != -1:
            raise ArgumentError("a tensor on a GPU must be aligned, and not reversed")
        if not isinstance(x, np.ndarray):
            x = np.from_dlpack(x) if hasattr(x, "__dlpack__") else _to_array(x)
        x = x.astype(x.dtype if x.dtype.isnative else x.dtype.newbyteorder("="), order="C")
    if _native.inspect(x) is None:
        type_name(x.dtype)
        raise ArgumentError("a tensor must be dense, have its own data and at most 16 axes")
    return x


def _check(op: str, options: Options) -> None:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"{op}() got an unexpected keyword argument {unknown.pop()!r}")
    check_options(options)
    if (out := options.get("out")) is not None:
        if not hasattr(out, "__dlpack__"):
            raise ArgumentError(f"out must be a tensor, not a {type(out).__name__}")
        if not (found := _native.inspect(out)) or not found[4]:
            raise ArgumentError(
                "out must be of a supported type, aligned, in native byte order, "
                "not reversed or negated"
            )


def _format_field(value: Any) -> str:
    def plain(x: Any) -> Any:
        if not hasattr(x, "tolist"):
            raise ArgumentError(f"a schedule holds names, integers and lists, but has {x!r}")
        return x.tolist()

    return value if isinstance(value, str) else json.dumps(value, default=plain)


def _format_schedule(schedule: Mapping[str, Any] | None) -> str:
    if not isinstance(schedule, Mapping | None):
        raise ArgumentError(f"schedule must be a dict of fields, but is {schedule!r}")
    if not schedule:
        return ""
    if strays := [name for name in schedule if not (isinstance(name, str) and name.isidentifier())]:
        raise ArgumentError(f"the keys of schedule must be names, but one is {strays[0]!r}")
    fields = (f"{name} = {_format_field(value)}" for name, value in schedule.items())
    return f" {{schedule = #ck.schedule<{', '.join(fields)}>}}"


class _Inputs:
    """Declares the arguments that a summary found, as their inputs are asked for."""

    def __init__(self, summary: _native.Summary) -> None:
        self.source, self.arguments, self.shared = Source(), iter(summary.arguments), summary.shared
        self.values: list[Value] = []

    def take(self, scalar_type: str, needs_axes: bool = False) -> Value:
        if len(self.values) in self.shared[1:]:
            value = self.values[self.shared[0]]
        elif isinstance(x := next(self.arguments), int | float | np.generic):
            value = self.source.argument(scalar_type)
        else:
            layout = Layout.of(x)
            value = self.source.argument(layout if layout.shape or not needs_axes else scalar_type)
        self.values.append(value)
        return value

    def take_integer(self) -> Value:
        return self.take("i32", needs_axes=True)

    def take_zero_point(self, given: Any) -> Value:
        """Kernels take i32, but models keep zero points in their operand's type."""
        if given is None:
            return self.source.emit("arith.constant 0 : $", "i32", None)
        return self.source.cast(self.take_integer(), "i32")


def _write(
    op: str, geometry: tuple[Any, ...], inputs: _Inputs, options: Options
) -> tuple[str, Value]:
    source = inputs.source
    a, b = inputs.take(""), inputs.take("")
    if a.shape is None or b.shape is None:
        raise ArgumentError("both operands must be tensors")
    shapes = dict(zip(OPERANDS[op], (a.shape, b.shape), strict=True))
    if op == "gemm":
        product = _products.contraction(geometry[0], shapes)
    else:
        product = _products.convolution(op, shapes, *geometry)

    types, clauses = [a.dtype, b.dtype], product.clauses
    if (compute := options.get("compute")) is not None:
        computed = compute if isinstance(compute, tuple | list) else [compute]
        clauses += f" compute({', '.join(t if t == 'tf32' else type_name(t) for t in computed)})"
    if zero_points := options.get("zero_points"):
        zeros = [*map(inputs.take_zero_point, zero_points)]
        names, zero_types = ", ".join(map(str, zeros)), ", ".join(z.type for z in zeros)
        clauses += f" zero_points({names} : {zero_types})"
    clauses += _format_schedule(options.get("schedule"))
    is_real = compute is not None or any(map(is_float, types))
    sums = source.emit(
        f'ck.{op} "{product.layout}" {a}, {b}{clauses} : {a.type}, {b.type} -> $',
        "f64" if "f64" in types else "f32" if is_real else "i32",
        product.shape,
    )
    epilogue = Epilogue(source, inputs.take, inputs.take_integer, sums, product.channel_axes)
    result = epilogue.build(options, types)

    attributes = []
    if options.get("out") is not None:
        out = Layout.of(options["out"])
        if out.shape != product.shape:
            raise ArgumentError(f"out must have the shape {product.shape}, not {out.shape}")
        attributes = out.attributes + [f"ck.alias = {index}" for index in inputs.shared[:1]]
    return source.finish(op, [result], attributes), result


def compile_call(name: str, source: str, target: str, tensors: Mapping[str, Any]) -> Function:
    """We wrote the program, so what an op's verifier refuses is the caller's `tensors`."""
    try:
        return compile(source, target)[name]
    except CompileError as error:
        refusal = re.search(r"error: 'ck\.\w+' op (.*)", str(error))
        if not refusal or "schedule" in refusal[1]:
            raise
        layouts = {label: Layout.of(x) for label, x in tensors.items()}
        given = ", ".join(f"{label} of {x.dtype} {x.shape}" for label, x in layouts.items())
        raise ArgumentError(f"{name} cannot take {given}: {refusal[1]}") from None


def _build(
    op: str, geometry: tuple[Any, ...], summary: _native.Summary, options: Options
) -> Kernel:
    _check(op, options)
    arguments = summary.arguments
    _transforms.check(arguments)
    framework = framework_of(arguments)
    target = _checks.target(options.get("target"))
    target = target or _devices.default_target(framework.gpu, framework.is_cuda)
    source, result = _write(op, geometry, _Inputs(summary), options)
    return (
        compile_call(op, source, target, dict(zip(OPERANDS[op], arguments, strict=False))),
        framework,
        framework.allocator([*DTYPES].index(result.dtype), result.shape or ()),
        any(map(_transforms.is_torch, arguments)),
    )


@_transforms.untraced
def _run(op: str, geometry: tuple[Any, ...], a: Tensor, b: Tensor, options: Options) -> Tensor:
    epilogue = options.get("epilogue")
    state = () if epilogue is None else state_of(epilogue)
    summary = _native.Summary((op, geometry, state), a, b, options, normalize)
    try:
        kernel = _kernels.get(summary.key)
    except TypeError:
        # An option that has no hash, such as an array.
        kernel = state = None
    if kernel is None:
        if a is None or b is None:
            raise ArgumentError("both operands must be tensors")
        kernel = _build(op, geometry, summary, options)
        if state is not None:
            _kernels[summary.key] = kernel

    function, framework, allocate, has_torch = kernel
    latest.function = function
    needing = _transforms.check(summary.arguments) if has_torch else []
    if (out := options.get("out")) is not None:
        _transforms.check_writing((out,), op, needing)
        return function._launch(framework, summary, (out,))[0]
    [result] = function._launch(framework, summary, (allocate(),))
    if needing:
        return _transforms.refuse_gradients([result], op, needing)[0]
    return result if framework.gpu < 0 else framework.adopt(result)


def last_module() -> Module | None:
    """The module that this thread's latest operator call ran, to save it or to look inside."""
    function: Function | None = getattr(latest, "function", None)
    return function._module if function else None


def gemm(a: Tensor, b: Tensor, **options: Unpack[Options]) -> Tensor:
    """`a @ b`, where `b` is a matrix or has the batch axes of `a`."""
    return _run("gemm", (None,), a, b, options)


def einsum(layout: str, a: Tensor, b: Tensor, **options: Unpack[Options]) -> Tensor:
    """Sums over the letters that the result lacks, as in "bmk,bnk->bmn"."""
    return _run("gemm", ("" if layout is None else layout,), a, b, options)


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
