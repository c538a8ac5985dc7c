"""Compiles and remembers the operators that take no epilogue."""

import string
from collections.abc import Callable, Sequence
from typing import Any

from . import _devices, _native, _operators
from ._cache import Memo
from ._compiler import compile
from ._errors import ArgumentError
from ._frameworks import Shape, Tensor, framework_of
from ._module import Function
from ._source import Layout, Source, Value

_functions: Memo[Function] = Memo()


def _hashable(option: Any) -> Any:
    option = (
        option.tolist() if hasattr(option, "shape") and not isinstance(option, type) else option
    )
    # 1, 1.0 and True are equal, but only some are valid.
    return tuple(map(_hashable, option)) if isinstance(option, list | tuple) else repr(option)


def _addressable(name: str, x: Any) -> Any:
    if x is None or type(x) is float or ((found := _native.inspect(x)) and found[4]):
        return x
    if type(x := _operators.normalize(x)) is float:
        raise ArgumentError(f"{name} takes tensors, not the number {x}")
    return x


def _unpacked(layout: Layout, dtype: str) -> Layout:
    if layout.dtype != "ui8" or not layout.shape or dtype not in ("i4", "ui4", "f4E2M1FN"):
        raise ArgumentError(f"uint8 can hold pairs of a 4-bit type, not {layout.dtype} of {dtype}")
    strides = (*(2 * stride for stride in layout.strides[:-1]), 1)
    return Layout(dtype, (*layout.shape[:-1], 2 * layout.shape[-1]), strides)


def call(
    name: str,
    write: Callable[..., Sequence[Value]],
    inputs: Sequence[Tensor | float | None],
    options: tuple[Any, ...],
    target: str | None,
    pairs: tuple[int, str] | None = None,
) -> Any:
    """Runs what `write(source, *inputs, *options)` emits. A float among the inputs is an f32.

    `pairs` names an input whose bytes each hold two elements, and their type.
    """
    inputs = [_addressable(name, x) for x in inputs]
    kinds = [x if x is None else "f32" if type(x) is float else Layout.of(x) for x in inputs]
    if pairs:
        kinds[pairs[0]] = _unpacked(Layout.of(inputs[pairs[0]]), pairs[1])
    arguments = [x for x in inputs if x is not None]
    framework = framework_of(arguments)
    key = (name, *kinds, _hashable(options), target, framework.gpu, framework.is_cuda)
    if (function := _functions.get(key)) is None:
        source = Source()
        results = write(source, *(kind and source.argument(kind) for kind in kinds), *options)
        target = target or _devices.default_target(framework.gpu, framework.is_cuda)
        function = compile(source.finish(name, results, []), target)[name]
        _functions[key] = function
    _operators.latest.function = function
    return function(*arguments)


def shape_of(name: str, x: Value | None) -> Shape:
    if x is None or x.shape is None:
        raise ArgumentError(f"{name} must be a tensor")
    return x.shape


def letters_of(shape: Shape) -> str:
    return string.ascii_lowercase[: len(shape)]
