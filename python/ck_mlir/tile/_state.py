"""Notices what Python code changes: variables, and what lists, dicts and objects in them hold."""

import dataclasses
import dis
import sys
from collections.abc import Iterable, Iterator
from types import CellType, CodeType, FunctionType, SimpleNamespace
from typing import Any

LIBRARIES = sys.stdlib_module_names | {"ck_mlir", "ml_dtypes", "numpy", "torch"}
# Stands for a variable or an item that does not exist.
MISSING: Any = object()


def is_users(definition: Any) -> bool:
    """Whether a class or a function is no library's."""
    return (definition.__module__ or "").partition(".")[0] not in LIBRARIES


def list_globals(function: FunctionType) -> list[str]:
    """Those that it reads, or that a function inside it does."""
    codes = [function.__code__]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    steps = (step for code in codes for step in dis.get_instructions(code))
    names = dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    return [name for name in names if name in function.__globals__]


def is_same(x: Any, y: Any) -> bool:
    if x is y or type(x) is not type(y):
        return x is y
    if isinstance(x, tuple):
        return len(x) == len(y) and all(map(is_same, x, y))
    return isinstance(x, int | float | str) and repr(x) == repr(y)


@dataclasses.dataclass(frozen=True, eq=False)
class Place:
    """An item of a dict or a list, or the content of a closure's cell, and what it held."""

    holder: Any
    key: Any
    before: Any

    def get(self) -> Any:
        try:
            return self.holder.cell_contents if self.key is CellType else self.holder[self.key]
        except (LookupError, ValueError):
            return MISSING

    def set(self, value: Any) -> None:
        if value is MISSING:
            self.holder.pop(self.key, None)
        else:
            self.holder[self.key] = value


class Snapshot:
    def __init__(self) -> None:
        self.places: list[Place] = []
        self._lengths: dict[int, tuple[Any, int]] = {}
        self._functions: set[FunctionType] = set()

    def watch_variables(self, variables: Any, names: Iterable[Any]) -> None:
        for name in names:
            self.places.append(Place(variables, name, Place(variables, name, None).get()))
            self.watch(self.places[-1].before)

    def watch(self, x: Any) -> None:
        if isinstance(x, tuple):
            for item in x:
                self.watch(item)
        elif isinstance(x, list | dict):
            if id(x) not in self._lengths:
                self._lengths[id(x)] = x, len(x)
                self.watch_variables(x, range(len(x)) if isinstance(x, list) else list(x))
        elif hasattr(x, "__dict__") and (type(x) is SimpleNamespace or is_users(type(x))):
            self.watch(vars(x))

    def watch_function(self, function: FunctionType) -> None:
        """The globals and the closure that it reads."""
        if function in self._functions:
            return
        self._functions.add(function)
        self.watch_variables(function.__globals__, list_globals(function))
        for cell in function.__closure__ or ():
            self.watch_variables(cell, [CellType])

    def changed(self) -> Iterator[Place]:
        return (place for place in self.places if not is_same(place.get(), place.before))

    def is_resized(self) -> bool:
        return any(len(holder) != length for holder, length in self._lengths.values())

    def is_current(self) -> bool:
        return not self.is_resized() and next(self.changed(), None) is None

    def restore(self) -> None:
        for place in self.changed():
            place.set(place.before)
