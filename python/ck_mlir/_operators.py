"""The operator functions. Each compiles one kernel for its shapes, types and strides."""

import contextlib
import functools
import inspect
import numbers
import os
import re
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar, Unpack, cast

import numpy as np

from . import _changing, _checks, _devices, _native, _transforms, builder
from ._cache import Memo
from ._compiler import compile
from ._epilogue import KEYWORDS, Epilogue, Options, check_options
from ._errors import ArgumentError, CompileError
from ._frameworks import Framework, Shape, Tensor, framework_of
from ._module import Function, Module
from ._operands import Layout, coerce, declare, shape_of
from ._purity import state_of
from ._types import DTYPES, type_name
from .builder import Program, Value
from .builder._geometry import Geometry, sizes, spatial_indices
from .builder._layouts import Signature
from .builder._products import Clauses

PerAxis: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | Sequence[int | tuple[int, int]]
PaddingName = Literal["same", "valid"]
F = TypeVar("F", bound=Callable[..., Any])
# With the framework of its tensors, what makes a result, and whether any input is torch's.
Kernel: TypeAlias = tuple[Function, Framework, Callable[[], Tensor], bool]

OPERANDS = {
    "gemm": ("a", "b"),
    "conv": ("x", "w"),
    "conv_bwd_data": ("dy", "w"),
    "conv_bwd_weight": ("dy", "x"),
}

_kernels: Memo[Kernel] = Memo()


class _Latest(threading.local):
    function: Function | None = None
    # Whether calls only write their programs, for `describe`.
    is_describing = False


latest = _Latest()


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


def check_out(out: Any) -> None:
    if not hasattr(out, "__dlpack__"):
        raise ArgumentError(f"out must be a tensor, not a {type(out).__name__}")
    if not (found := _native.inspect(out)) or not found[4]:
        raise ArgumentError(
            "out must be of a supported type, aligned, in native byte order, "
            "not reversed or negated"
        )


def _check(op: str, options: Options) -> None:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"{op}() got an unexpected keyword argument {unknown.pop()!r}")
    check_options(options)
    if not isinstance(schedule := options.get("schedule"), Mapping | None):
        raise ArgumentError(f"schedule must be a dict of fields, but is {schedule!r}")
    if (out := options.get("out")) is not None:
        check_out(out)


def _is_number(x: Any) -> bool:
    return isinstance(x, int | float | np.generic)


class _Inputs:
    """Declares the arguments that a summary found, as their inputs are asked for."""

    def __init__(
        self, program: Program, summary: _native.Summary, layouts: Sequence[Layout]
    ) -> None:
        self.layouts = iter(layouts)
        self.program, self.arguments, self.shared = program, iter(summary.arguments), summary.shared
        self.values: list[Value] = []

    def take(self, scalar_type: str, needs_axes: bool = False) -> Value:
        if len(self.values) in self.shared[1:]:
            value = self.values[self.shared[0]]
        elif _is_number(next(self.arguments)):
            value = declare(self.program, scalar_type)
        else:
            layout = next(self.layouts)
            value = declare(self.program, layout if layout.shape or not needs_axes else scalar_type)
        self.values.append(value)
        return value

    def take_integer(self) -> Value:
        return self.take("i32", needs_axes=True)

    def take_zero_point(self, given: Any) -> Value:
        """Kernels take i32, but models keep zero points in their operand's type."""
        if given is None:
            return self.program.constant(0, "i32")
        return coerce(self.take_integer(), "i32")


def get_matmul_layout(a: Shape, b: Shape) -> str:
    """That of `a @ b`, for a `b` that is a matrix, or has the batch axes of `a`."""
    if len(a) < 1 or len(b) < 2 or len(b) not in (2, len(a)):
        raise ArgumentError(f"cannot multiply the shapes {a} and {b}; use einsum")
    rows = ("abcdefghijlopqr"[: max(len(a) - 2, 0)] + "m")[: len(a) - 1]
    return f"{rows}k,{rows[: len(b) - 2]}kn->{rows}n"


def _find_padding(op: str, geometry: tuple[Any, ...], a: Value, b: Value) -> Any:
    """With "same", each `stride` pixels give an output, and any odd padding goes last."""
    layout, stride, padding, dilation, size = geometry
    if _checks.choice("padding", padding, PaddingName) == "valid":
        return 0
    image, taps = spatial_indices(layout)
    signature = Signature.of(layout, dict(zip(OPERANDS[op], (a, b), strict=True)), free=image)
    given = sizes("the size", size, len(image), 0) if op != "conv" else ()
    pixels = given if op == "conv_bwd_data" else signature.along(op == "conv_bwd_weight", image)
    lengths = given if op == "conv_bwd_weight" else signature.along(1, taps)
    steps = Geometry.of(len(image), stride, 0, dilation)
    axes: Any = zip(pixels, lengths, steps.strides, steps.dilations, strict=True)
    totals = [max((f - 1) * d - (0 if s == 1 else (n - 1) % s), 0) for n, f, s, d in axes]
    return [(total // 2, total - total // 2) for total in totals]


def _multiply(
    op: str, geometry: tuple[Any, ...], a: Value, b: Value, clauses: Clauses
) -> tuple[Value, list[int]]:
    """The accumulator, and its axes along which there is one value per channel."""
    layout = geometry[0]
    if op == "gemm":
        layout = get_matmul_layout(shape_of("a", a), shape_of("b", b)) if layout is None else layout
        sums = builder.gemm(layout, a, b, **clauses)
        lhs, _, term = re.split(",|->", _checks.layout(layout))
        return sums, [axis for axis, letter in enumerate(term) if letter not in lhs]
    keywords = dict(zip(("stride", "padding", "dilation"), geometry[1:4], strict=True))
    if isinstance(keywords["padding"], str):
        keywords["padding"] = _find_padding(op, geometry, a, b)
    if op != "conv":
        keywords["input_size" if op == "conv_bwd_data" else "filter_size"] = geometry[4]
    sums = getattr(builder, op)(layout, a, b, **keywords, **clauses)
    term = _checks.layout(layout).partition("->")[2]
    return sums, [term.index(c) for c in ("gk" if op == "conv" else "gc") if c in term]


def _write(
    op: str,
    geometry: tuple[Any, ...],
    summary: _native.Summary,
    options: Options,
    layouts: Sequence[Layout],
) -> Program:
    """`layouts` are those of the tensors among the arguments, and then that of `out`."""
    inputs = _Inputs(program := Program(op), summary, layouts)
    a, b = inputs.take("f32"), inputs.take("f32")
    if a.shape is None or b.shape is None:
        raise ArgumentError("both operands must be tensors")
    zeros = [*map(inputs.take_zero_point, options.get("zero_points") or ())]
    clauses = Clauses(
        compute=options.get("compute"), zero_points=zeros, schedule=options.get("schedule")
    )
    epilogue = Epilogue(inputs.take, inputs.take_integer, *_multiply(op, geometry, a, b, clauses))
    result = epilogue.build(options, [a.dtype, b.dtype])
    if options.get("out") is None:
        return program.result(result)
    out = layouts[-1]
    if not _checks.agree(out.shape, result.shape or ()):
        raise ArgumentError(f"out must have the shape {result.shape}, not {out.shape}")
    alias = inputs.values[inputs.shared[0]] if inputs.shared else None
    return program.result(result, strides=out.strides, alias=alias)


def compile_call(
    program: Program, target: str, tensors: Mapping[str, Any], tuning_db: Any = None
) -> Function:
    """We wrote the program, so what an op's verifier refuses is the caller's `tensors`."""
    try:
        return compile(str(program), target, tuning_db=tuning_db)[program.name]
    except CompileError as error:
        refusal = re.search(r"error: 'ck\.\w+' op (.*)", str(error))
        if not refusal or "schedule" in refusal[1]:
            raise
        layouts = {label: Layout.of(x) for label, x in tensors.items()}
        given = ", ".join(f"{label} of {x.dtype} {x.shape}" for label, x in layouts.items())
        raise ArgumentError(f"{program.name} cannot take {given}: {refusal[1]}") from None


class _DescribedError(Exception):
    """Ends a call as soon as it has a program, which is its argument."""


def describe(call: Callable[[], Any]) -> list[builder.Type]:
    """The types of what a call of an operator would give. Nothing is compiled or read."""
    latest.is_describing = True
    try:
        call()
    except _DescribedError as described:
        return [result.type for result in described.args[0].results]
    finally:
        latest.is_describing = False
    raise ArgumentError("this call cannot be traced")


def read_version(tuning_db: Any) -> Hashable:
    """Changes when the file does."""
    if tuning_db is not None and not isinstance(tuning_db, str | os.PathLike):
        raise ArgumentError(f"tuning_db must be a path, but is {tuning_db!r}")
    return (str(tuning_db), Path(tuning_db).stat().st_mtime_ns) if tuning_db else None


def compile_operator(
    write: Callable[[Sequence[Layout]], Program],
    layouts: Sequence[Layout],
    target: str,
    tensors: Mapping[str, Any],
    tuning_db: Any,
    family: Hashable,
) -> tuple[Function, Program]:
    """The code, and the program for just these `layouts`.

    Among the calls of one `family`, sizes that keep changing become dynamic, unless that is None.
    """
    program = write(layouts)
    if latest.is_describing:
        raise _DescribedError(program)
    if family and (loose := _changing.loosen((program.name, family), layouts)):
        # An operator that computes with an extent keeps it static.
        with contextlib.suppress(ArgumentError, CompileError, TypeError):
            return compile_call(write(loose), target, tensors, tuning_db), program
    return compile_call(program, target, tensors, tuning_db), program


def _build(
    op: str, geometry: tuple[Any, ...], summary: _native.Summary, options: Options
) -> Kernel:
    _check(op, options)
    arguments = summary.arguments
    _transforms.check_operator(arguments, op)
    framework = framework_of(arguments)
    target = _checks.target(options.get("target"))
    target = target or _devices.default_target(framework.gpu, framework.is_cuda)
    tensors = [x for x in (*arguments, options.get("out")) if x is not None and not _is_number(x)]
    is_static = (
        options.get("dynamic") is False or options.get("schedule") or options.get("tuning_db")
    )
    function, program = compile_operator(
        functools.partial(_write, op, geometry, summary, options),
        [*map(Layout.of, tensors)],
        target,
        dict(zip(OPERANDS[op], arguments, strict=False)),
        options.get("tuning_db"),
        None if is_static else repr(geometry),
    )
    [result] = program.results
    return (
        function,
        framework,
        framework.allocator([*DTYPES].index(result.dtype), shape_of("the result", result)),
        any(map(_transforms.is_torch, arguments)),
    )


@_transforms.untraced
def _run(op: str, geometry: tuple[Any, ...], a: Tensor, b: Tensor, options: Options) -> Tensor:
    epilogue = options.get("epilogue")
    state = () if epilogue is None else state_of(epilogue)
    version = read_version(options["tuning_db"]) if "tuning_db" in options else None
    summary = _native.Summary((op, geometry, state, version), a, b, options, normalize)
    try:
        kernel = _kernels.get(summary.key)
    except TypeError:
        # An option that has no hash, such as an array.
        kernel = state = None
    if kernel is None or latest.is_describing:
        if a is None or b is None:
            raise ArgumentError("both operands must be tensors")
        kernel = _build(op, geometry, summary, options)
        if state is not None:
            _kernels[summary.key] = kernel

    function, framework, allocate, has_torch = kernel
    latest.function = function
    if has_torch:
        _transforms.check_operator(summary.arguments, op)
    if (out := options.get("out")) is not None:
        _transforms.check_writing((out,), op, [])
        return function._launch(framework, summary, (out,))[0]
    [result] = function._launch(framework, summary, (allocate(),))
    return result if framework.gpu < 0 else framework.adopt(result)


def last_module() -> Module | None:
    """The module that this thread's latest operator call ran, to save it or to look inside."""
    return latest.function._module if latest.function else None


def _product(function: F) -> F:
    """An operator whose `help` lists the keywords of `Options`, which are quicker as one dict."""
    signature, keyword = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
    own = [x.replace(annotation=x.empty) for x in signature.parameters.values()][:-1]
    shared = [inspect.Parameter(name, keyword, default=None) for name in Options.__annotations__]
    made: Any = _transforms.operator(function)
    made.__signature__ = inspect.Signature([*own, *shared])
    made.__doc__ = f"{function.__doc__}\n\n{KEYWORDS}"
    return cast(F, made)


@_product
def gemm(a: Tensor, b: Tensor, **options: Unpack[Options]) -> Tensor:
    """`a @ b`, where `b` is a matrix or has the batch axes of `a`."""
    return _run("gemm", (None,), a, b, options)


@_product
def einsum(layout: str, a: Tensor, b: Tensor, **options: Unpack[Options]) -> Tensor:
    """Sums over the letters that the result lacks, as in "bmk,bnk->bmn"."""
    return _run("gemm", ("" if layout is None else layout,), a, b, options)


@_product
def conv(
    x: Tensor,
    w: Tensor,
    *,
    layout: str,
    stride: PerAxis = 1,
    padding: Padding | PaddingName = 0,
    dilation: PerAxis = 1,
    **options: Unpack[Options],
) -> Tensor:
    """Forward convolution, as in "nhwc,kyxc->nhwk". `padding` may be "same"."""
    return _run("conv", (layout, stride, padding, dilation, None), x, w, options)


@_product
def conv_bwd_data(
    dy: Tensor,
    w: Tensor,
    *,
    layout: str,
    input_size: PerAxis,
    stride: PerAxis = 1,
    padding: Padding | PaddingName = 0,
    dilation: PerAxis = 1,
    **options: Unpack[Options],
) -> Tensor:
    """The gradient for the input, as in "nhwk,kyxc->nhwc". The geometry is the forward op's."""
    return _run("conv_bwd_data", (layout, stride, padding, dilation, input_size), dy, w, options)


@_product
def conv_bwd_weight(
    dy: Tensor,
    x: Tensor,
    *,
    layout: str,
    filter_size: PerAxis,
    stride: PerAxis = 1,
    padding: Padding | PaddingName = 0,
    dilation: PerAxis = 1,
    **options: Unpack[Options],
) -> Tensor:
    """The gradient for the filter, as in "nhwk,nhwc->kyxc". The geometry is the forward op's."""
    return _run("conv_bwd_weight", (layout, stride, padding, dilation, filter_size), dy, x, options)
