"""What a Python epilogue depends on beside its arguments, so that its trace can be reused."""

import builtins
import dis
import functools
import math
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

CONSTANT_TYPES = {bool, int, float, str, type(None), np.ufunc, type(np.where)}
PURE_BUILTINS = set("abs bool enumerate float int len max min pow range round sum zip".split())  # noqa: SIM905
TORCH_MODULES = {"torch", "torch.nn.functional", "torch._C._nn"}
MAX_DEPTH = 8


class _ImpureError(Exception):
    """Something might change without our seeing it."""


@functools.lru_cache(maxsize=4096)
def _find_global_names(code: CodeType) -> list[str] | None:
    names = []
    for instruction in dis.get_instructions(code):
        name = instruction.argval
        if instruction.opname in ("IMPORT_NAME", "STORE_GLOBAL") or name == "random":
            return None
        if instruction.opname == "LOAD_GLOBAL":
            names.append(name)
        elif isinstance(name, CodeType):
            if (inner := _find_global_names(name)) is None:
                return None
            names += inner
    return list(dict.fromkeys(names))


def _describe_function(function: FunctionType, depth: int) -> list[Any]:
    code = function.__code__
    names = _find_global_names(code)
    if names is None or function.__dict__:
        raise _ImpureError
    state: list[Any] = [code]
    for name in names:
        if name in function.__globals__:
            state.append(_describe(function.__globals__[name], depth))
        elif name in PURE_BUILTINS:
            state.append(getattr(builtins, name))
        else:
            raise _ImpureError
    for cell in function.__closure__ or ():
        state.append(_describe(cell.cell_contents, depth))
    if function.__defaults__ or function.__kwdefaults__:
        state.append(_describe((function.__defaults__, function.__kwdefaults__), depth))
    return state


def _describe(x: Any, depth: int) -> Any:
    kind = type(x)
    if kind in CONSTANT_TYPES or x is np or x is math:
        return x
    is_module = kind is ModuleType and x.__name__ in TORCH_MODULES
    if is_module or (kind in (FunctionType, BuiltinFunctionType) and x.__module__ in TORCH_MODULES):
        return x
    if depth < MAX_DEPTH:
        if kind is FunctionType:
            return _describe_function(x, depth + 1)
        if kind is tuple or kind is list:
            return (kind is list, *[_describe(item, depth + 1) for item in x])
        if kind is dict:
            return dict, _describe([*x.items()], depth + 1)
        if kind is functools.partial:
            return kind, _describe((x.func, x.args, x.keywords), depth + 1)
    if isinstance(x, np.generic):
        return kind, x.tobytes()
    if kind is BuiltinFunctionType and x.__self__ is math:
        return x
    raise _ImpureError


def state_of(function: Any) -> Any:
    """Its code and the values that it reads, or None if it reads any other kind of object."""
    try:
        return _describe(function, 0)
    # A cell may be empty.
    except (_ImpureError, ValueError):
        return None
