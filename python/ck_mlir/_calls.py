"""Compiles and remembers the operators that take no epilogue."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _checks, _devices, _native, _operators, _transforms
from ._cache import Memo
from ._errors import ArgumentError
from ._frameworks import Tensor, framework_of
from ._module import Function
from ._operands import Layout, declare
from .builder import Program, Value

_functions: Memo[Function] = Memo()


def _hashable(option: Any) -> Any:
    if hasattr(option, "tolist") and not isinstance(option, type):
        option = option.tolist()
    # 1, 1.0 and True are equal, but only some are valid.
    return tuple(map(_hashable, option)) if isinstance(option, list | tuple) else repr(option)


def addressable(name: str, x: Any) -> Any:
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
    pairs: Mapping[str, str] | None = None,
    /,
) -> Any:
    """Runs what `write(*inputs, *options)` builds. `given` has the inputs by name.

    A float among them is an f32. `pairs` names those whose bytes each hold two elements, with
    their type.
    """
    inputs = [addressable(name, x) for x in given.values()]
    kinds = [x if x is None else "f32" if type(x) is float else Layout.of(x) for x in inputs]
    for label, dtype in (pairs or {}).items():
        position = [*given].index(label)
        kinds[position] = _unpacked(kinds[position], dtype)
    arguments = [x for x in inputs if x is not None]
    framework = framework_of(arguments)
    key = (name, *kinds, _hashable((options, target)), framework.gpu, framework.is_cuda)
    if (function := _functions.get(key)) is None:
        program = Program(name)
        for result in write(*(kind and declare(program, kind) for kind in kinds), *options):
            program.result(result)
        target = _checks.target(target) or _devices.default_target(framework.gpu, framework.is_cuda)
        named = zip(given, inputs, kinds, strict=True)
        tensors = {label: x for label, x, kind in named if isinstance(kind, Layout)}
        function = _functions[key] = _operators.compile_call(program, target, tensors)
    _operators.latest.function = function
    return function._call(tuple(arguments), None)
