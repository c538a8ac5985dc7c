"""The decorator, and the calls of what it gives."""

import functools
import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType, UnionType
from typing import Annotated, Any, TypeAlias

import numpy as np

from .. import _checks, _devices, _operators, _transforms
from .._cache import Memo
from .._calls import addressable
from .._compiler import compile
from .._errors import ArgumentError, CompileError
from .._frameworks import framework_of
from .._module import Function
from .._operands import Layout, declare
from .._types import type_name
from ..builder import Program, Type, Value
from ..builder._ir import owner
from . import _interpreter
from ._source import find_definition, find_unsupported
from ._state import Snapshot
from ._tensors import Tensor
from ._tiles import Tile
from ._trace import Location, Trace, running

# Annotates a number that is passed when the kernel runs, and not compiled into it.
Scalar: TypeAlias = Annotated[Tile, "scalar"]
Schedule: TypeAlias = Mapping[str, Any] | None
OWN_KEYWORDS = ("out", "schedule", "target")


def _is_tensor(x: Any) -> bool:
    return hasattr(x, "__dlpack__") and not isinstance(x, type)


def _scalar_type(name: str, x: Any) -> str:
    if isinstance(x, np.generic):
        return type_name(x.dtype)
    if not isinstance(x, int | float):
        raise ArgumentError(f"{name} must be a number, but is a {type(x).__name__}")
    return "i1" if isinstance(x, bool) else "index" if isinstance(x, int) else "f32"


def _constant_key(x: Any) -> tuple[Any, ...]:
    if isinstance(x, tuple | list):
        return type(x), *map(_constant_key, x)
    if isinstance(x, Mapping):
        return dict, *map(_constant_key, x.items())
    if isinstance(x, Tile):
        return Tile, id(x)
    # 1, 1.0 and True are equal, and so are 0.0 and -0.0.
    return type(x), repr(x) if isinstance(x, int | float | np.generic) else x


def _is_same_view(x: Any, y: Any) -> bool:
    if isinstance(x, np.ndarray) and isinstance(y, np.ndarray):
        return x.__array_interface__ == y.__array_interface__ and x.size > 0
    if _transforms.is_torch(x) and _transforms.is_torch(y):
        return bool(x.data_ptr() == y.data_ptr() and x.numel() and Layout.of(x) == Layout.of(y))
    return x is y


class Kernel:
    """A function under `@kernel`. It also takes the keywords `out`, `schedule` and `target`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not isinstance(function, FunctionType):
            raise ArgumentError(f"a kernel must be a function, but is {function!r}")
        functools.update_wrapper(self, function)
        code = function.__code__
        self._function, self._name = function, function.__name__
        self._location = Location(code.co_filename, code.co_firstlineno, 1)
        if (definition := find_definition(function)) is None:
            raise self._mistake("a kernel must be a 'def' in a file or in a notebook's cell")
        if node := find_unsupported(definition):
            location = Location(code.co_filename, node.lineno, node.col_offset + 1)
            raise CompileError(location.describe("a kernel's function cannot hold this"))
        self._definition = definition
        self._signature = inspect.signature(function, follow_wrapped=False)
        parameters = self._signature.parameters
        for name, parameter in parameters.items():
            if name in OWN_KEYWORDS:
                raise self._mistake(f"every kernel has the keyword '{name}'; rename the parameter")
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise self._mistake(f"a kernel's parameters must be named, but it has {parameter}")
        self._is_positional = all(p.kind != p.KEYWORD_ONLY for p in parameters.values())
        self._kinds = {name: self._read_annotation(p.annotation) for name, p in parameters.items()}
        self._compiled: Memo[tuple[Function, Snapshot, bool]] = Memo()

    def _mistake(self, message: str) -> CompileError:
        return CompileError(self._location.describe(message))

    def _read_annotation(self, annotation: Any) -> Sequence[Any]:
        """The types that it allows."""
        if isinstance(annotation, str):
            names = inspect.getclosurevars(self._function).nonlocals
            try:
                annotation = eval(annotation, self._function.__globals__, names)
            except NameError as error:
                raise self._mistake(f"cannot read the annotation '{annotation}': {error}") from None
        is_union = typing.get_origin(annotation) in (typing.Union, UnionType)
        return typing.get_args(annotation) if is_union else [annotation]

    def _bind(self, given: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        if self._is_positional and not named and len(given) == len(self._kinds):
            return dict(zip(self._kinds, given, strict=True))
        try:
            bound = self._signature.bind(*given, **named)
        except TypeError as error:
            raise TypeError(f"{self._name}(): {error}") from None
        bound.apply_defaults()
        return dict(bound.arguments)

    def _kind_of(self, name: str, x: Any) -> Layout | Type | Value | None:
        """What the program takes for an argument. None for a constant."""
        kinds = self._kinds[name]
        if isinstance(x, Type | Value) or (x is None and type(None) in kinds):
            if x is not None and kinds[0] is (Scalar if x.shape is not None else Tensor):
                wanted = "a tensor" if x.shape is None else "a scalar"
                raise ArgumentError(f"{name} must be {wanted}, but is {x}")
            return x
        if _is_tensor(x) and kinds[0] is not Scalar:
            return Layout.of(x)
        if any(kind is Scalar for kind in kinds):
            return Type(_scalar_type(name, x))
        if kinds[0] is Tensor:
            raise ArgumentError(f"{name} must be a tensor, but is a {type(x).__name__}")
        return None

    def _trace(
        self, program: Program, arguments: Mapping[str, Any], schedule: Schedule
    ) -> tuple[list[Value], Snapshot, bool]:
        """Gives the results, what they were made from, and whether they are a tuple."""
        if not isinstance(schedule, Mapping | None):
            raise ArgumentError(f"schedule must be a dict of fields, but is {schedule!r}")
        trace, inner = Trace(program, schedule or {}), dict(arguments)
        trace.dependencies.watch_function(self._function)
        for name, x in arguments.items():
            if isinstance(x, Value):
                inner[name] = Tile._of(x) if x.shape is None else Tensor._argument(x)
            else:
                trace.dependencies.watch(x)
        with trace.active():
            returned = self._interpret(inner)
        results = returned if isinstance(returned, tuple) else (returned,)
        if not results or not all(isinstance(x, Tensor) for x in results):
            raise self._mistake(
                f"a kernel must return a tensor or a tuple of them, but returns {returned!r}"
            )
        return [x._value for x in results], trace.dependencies, isinstance(returned, tuple)

    def _interpret(self, arguments: dict[str, Any]) -> Any:
        bound = inspect.BoundArguments(self._signature, arguments)
        return _interpreter.call(self._function, self._definition, *bound.args, **bound.kwargs)

    def _declare(self, arguments: Mapping[str, Any]) -> tuple[Program, dict[str, Any]]:
        program, declared = Program(self._name), dict(arguments)
        for name, x in arguments.items():
            if isinstance(kind := self._kind_of(name, x), Layout):
                declared[name] = declare(program, kind)
            elif kind is not None:
                declared[name] = program.argument(kind.dtype, kind.shape)
        return program, declared

    def program(self, *given: Any, schedule: Schedule = None, **named: Any) -> Program:
        """The program that such a call would run, whose `str` is its MLIR.

        A `builder.Type` may stand for a tensor, and its extents that are None stay dynamic.
        """
        program, arguments = self._declare(self._addressable(self._bind(given, named)))
        for result in self._trace(program, arguments, schedule)[0]:
            program.result(result)
        return program

    def __call__(
        self,
        *given: Any,
        out: Any = None,
        schedule: Schedule = None,
        target: str | None = None,
        **named: Any,
    ) -> Any:
        arguments = self._bind(given, named)
        trace, values = running(), [x for x in arguments.values() if isinstance(x, Value)]
        if not values and trace is None:
            return self._launch(arguments, out, schedule, target)
        if out is not None or target is not None:
            raise ArgumentError("inside a program, a kernel takes neither out nor target")
        if trace is None:
            return self._join(owner(*values), arguments, schedule)
        trace.dependencies.watch_function(self._function)
        for name, x in arguments.items():
            if isinstance(x, int | float | np.generic) and (kind := self._kind_of(name, x)):
                arguments[name] = Tile._of(trace.program.constant(x, kind.dtype))
        outer, trace.schedule = trace.schedule, {**(schedule or {}), **trace.schedule}
        try:
            return self._interpret(arguments)
        finally:
            trace.schedule = outer

    def _join(self, program: Program, arguments: dict[str, Any], schedule: Schedule) -> Any:
        """Adds the kernel to a program that is being built."""
        for name, x in arguments.items():
            if isinstance(kind := self._kind_of(name, x), Layout):
                raise ArgumentError(f"{name} must be a value of the program; use Program.constant")
            if isinstance(kind, Type):
                arguments[name] = program.constant(x, kind.dtype)
        results, _, is_tuple = self._trace(program, arguments, schedule)
        return tuple(results) if is_tuple else results[0]

    def _addressable(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        pairs = arguments.items()
        return {name: addressable(self._name, x) if _is_tensor(x) else x for name, x in pairs}

    def _compile(
        self,
        arguments: Mapping[str, Any],
        outputs: Sequence[tuple[Layout, str | None]] | None,
        schedule: Schedule,
        target: str,
    ) -> tuple[Function, Snapshot, bool]:
        """`outputs` has each tensor of `out`, with the name of the argument that it also is."""
        program, declared = self._declare(arguments)
        results, dependencies, is_tuple = self._trace(program, declared, schedule)
        if outputs is not None and len(outputs) != len(results):
            raise ArgumentError(f"out must have {len(results)} tensors, not {len(outputs)}")
        for i, result in enumerate(results):
            if outputs is None:
                program.result(result)
                continue
            out, shared = outputs[i]
            if out.dtype != result.dtype or not _checks.agree(out.shape, result.shape or ()):
                raise ArgumentError(
                    f"out must be {result.dtype} {result.shape}, not {out.dtype} {out.shape}"
                )
            alias = declared[shared] if shared else None
            program.result(result, strides=out.strides, alias=alias)
        return compile(str(program), target)[program.name], dependencies, is_tuple

    @_transforms.untraced
    def _launch(
        self, given: Mapping[str, Any], out: Any, schedule: Schedule, target: str | None
    ) -> Any:
        arguments = self._addressable(given)
        kinds = {name: self._kind_of(name, x) for name, x in arguments.items()}
        passed = {name: x for name, x in arguments.items() if kinds[name] is not None}
        outputs = None
        if out is not None:
            out, outputs = tuple(out) if isinstance(out, tuple | list) else (out,), []
            for tensor in out:
                _operators.check_out(tensor)
                shared = (name for name, x in passed.items() if _is_same_view(x, tensor))
                outputs.append((Layout.of(tensor), next(shared, None)))
        framework = framework_of(passed.values())
        key: tuple[Any, ...] = (
            *(kind or _constant_key(arguments[name]) for name, kind in kinds.items()),
            outputs and tuple(outputs),
            _constant_key((schedule, target)) if schedule is not None else target,
            framework.gpu,
            framework.is_cuda,
        )
        try:
            entry, can_keep = self._compiled.get(key), True
        except TypeError:
            entry, can_keep = None, False
        if entry is None or not entry[1].is_current():
            chip = _checks.target(target)
            chip = chip or _devices.default_target(framework.gpu, framework.is_cuda)
            entry = self._compile(arguments, outputs, schedule, chip)
            if can_keep:
                self._compiled[key] = entry
        function, _, is_tuple = entry
        _operators.latest.function = function
        results = function._call(tuple(passed.values()), out)
        return (results,) if is_tuple and not isinstance(results, tuple) else results

    def __repr__(self) -> str:
        return f"<ck_mlir.tile.Kernel {self._name!r}>"


def kernel(function: Callable[..., Any]) -> Kernel:
    """Makes an operator of a function that takes tensors, runs grids and returns tensors."""
    return Kernel(function)
