"""Compiles and remembers the operators that take no epilogue."""

import string
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _checks, _devices, _native, _operators, _transforms
from ._cache import Memo
from ._errors import ArgumentError
from ._frameworks import Shape, Tensor, framework_of
from ._module import Function
from ._source import Layout, Source, Value

_functions: Memo[Function] = Memo()


def _hashable(option: Any) -> Any:
    if hasattr(option, "tolist") and not isinstance(option, type):
        option = option.tolist()
    # 1, 1.0 and True are equal, but only some are valid.
    return tuple(map(_hashable, option)) if isinstance(option, list | tuple) else repr(option)


def _addressable(name: str, x: Any) -> Any:
    if x is None or type(x) is float or ((found := _native.inspect(x)) and found[4]):
        return x
    if type(x := _operators.normalize(x)) is float:
        raise ArgumentError(f"{name} takes tensors, not the number {x}")
    return x


def _unpacked(layout: Layout | str | None, dtype: str) -> Layout:
    if not isinstance(layout, Layout):
        raise ArgumentError("packed weights must be a tensor")
    if layout.dtype != "ui8" or not layout.shape or dtype not in ("i4", "ui4", "f4E2M1FN"):
        raise ArgumentError(f"uint8 can hold pairs of a 4-bit type, not {layout.dtype} of {dtype}")
    if layout.shape[-1] > 1 and layout.strides[-1] != 1:
        raise ArgumentError("packed weights must be contiguous along their last axis")
    strides = (*(2 * stride for stride in layout.strides[:-1]), 1)
    return Layout(dtype, (*layout.shape[:-1], 2 * layout.shape[-1]), strides)


@_transforms.untraced
def call(
    name: str,
    write: Callable[..., Sequence[Value]],
    given: Mapping[str, Tensor | float | None],
    options: tuple[Any, ...],
    target: str | None,
    pairs: tuple[int, str] | None = None,
    /,
) -> Any:
    """Runs what `write(source, *inputs, *options)` emits. `given` has the inputs by name.

    A float among them is an f32. `pairs` is the position of one whose bytes each hold two
    elements, and their type.
    """
    inputs = [_addressable(name, x) for x in given.values()]
    kinds = [x if x is None else "f32" if type(x) is float else Layout.of(x) for x in inputs]
    if pairs:
        kinds[pairs[0]] = _unpacked(kinds[pairs[0]], pairs[1])
    arguments = [x for x in inputs if x is not None]
    framework = framework_of(arguments)
    key = (name, *kinds, _hashable((options, target)), framework.gpu, framework.is_cuda)
    if (function := _functions.get(key)) is None:
        source = Source()
        results = write(source, *(kind and source.argument(kind) for kind in kinds), *options)
        target = _checks.target(target) or _devices.default_target(framework.gpu, framework.is_cuda)
        named = zip(given, inputs, kinds, strict=True)
        tensors = {label: x for label, x, kind in named if isinstance(kind, Layout)}
        text = source.finish(name, results, [])
        function = _functions[key] = _operators.compile_call(name, text, target, tensors)
    _operators.latest.function = function
    return function._call(tuple(arguments), None)


def shape_of(name: str, x: Value | None) -> Shape:
    if x is None or x.shape is None:
        raise ArgumentError(f"{name} must be a tensor")
    return x.shape


def letters_of(shape: Shape) -> str:
    return string.ascii_lowercase[: len(shape)]
