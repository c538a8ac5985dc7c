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


@_transforms.untraced
def call(
    name: str,
    write: Callable[..., Sequence[Value]],
    given: Mapping[str, Tensor | float | None],
    options: tuple[Any, ...],
    target: str | None,
    pairs: Mapping[str, str] | None = None,
    tuning_db: Any = None,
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
        kinds[position] = Layout.of_pairs(inputs[position], dtype)
    arguments = [x for x in inputs if x is not None]
    _transforms.check_operator(arguments, name)
    framework = framework_of(arguments)
    settings = _hashable((options, target)), _operators.read_version(tuning_db)
    key = (name, *kinds, *settings, framework.gpu, framework.is_cuda)
    if (function := _functions.get(key)) is None or _operators.latest.is_describing:

        def write_program(layouts: Sequence[Layout]) -> Program:
            program, rest = Program(name), iter(layouts)
            own = (next(rest) if isinstance(kind, Layout) else kind for kind in kinds)
            for result in write(*(kind and declare(program, kind) for kind in own), *options):
                program.result(result)
            return program

        target = _checks.target(target) or _devices.default_target(framework.gpu, framework.is_cuda)
        named = zip(given, inputs, kinds, strict=True)
        tensors = {label: x for label, x, kind in named if isinstance(kind, Layout)}
        layouts = [kind for kind in kinds if isinstance(kind, Layout)]
        function = _functions[key] = _operators.compile_operator(
            write_program, layouts, target, tensors, tuning_db, None if tuning_db else settings
        )[0]
    _operators.latest.function = function
    return function._call(tuple(arguments), None)
