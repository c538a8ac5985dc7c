"""What the expressions that `_source` rewrites do. On Python's own values, nothing changes."""

import functools
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from . import _interpreter
from ._control import Range, Scope, as_condition, run_branch
from ._functions import maximum, minimum, where
from ._source import HOOKS, find_definition, find_unsupported
from ._state import is_users
from ._tiles import Product, Tile, multiply
from ._trace import current, mistake


def _range(*bounds: Any) -> Range | range:
    if not any(isinstance(bound, Tile) for bound in bounds) or len(bounds) > 3:
        return range(*bounds)
    return Range(*bounds) if bounds[1:] else Range(0, *bounds)


def _reversed(items: Any) -> Any:
    if not isinstance(items, Range):
        return items[::-1] if isinstance(items, range) else reversed(items)
    last = items.start + (items.stop - items.start - 1) // items.step * items.step
    return Range(last, items.start - 1, -items.step)


def _extreme(builtin: Callable[..., Any], ours: Callable[[Any, Any], Tile]) -> Callable[..., Any]:
    def function(*items: Any, **options: Any) -> Any:
        if len(items) == 1 and isinstance(items[0], Tile):
            raise mistake(f"for a tile's own extreme, use its method: x.{builtin.__name__}(axis)")
        items = tuple(items[0]) if len(items) == 1 else items
        if options or not any(isinstance(x, Tile) for x in items):
            return builtin(items, **options)
        return functools.reduce(ours, items)

    return function


BUILTINS: dict[int, Callable[..., Any]] = {
    id(range): _range,
    id(reversed): _reversed,
    id(max): _extreme(max, maximum),
    id(min): _extreme(min, minimum),
}


def callee(function: Any) -> Any:
    """A function of the user's is interpreted as the kernel's own is, where that can be done."""
    if isinstance(function, MethodType):
        return functools.partial(callee(function.__func__), function.__self__)
    if not isinstance(function, FunctionType) or not is_users(function):
        return BUILTINS.get(id(function), function)
    if HOOKS not in function.__globals__:
        current().dependencies.watch_function(function)
    definition = find_definition(function)
    if definition is None or find_unsupported(definition):
        return function
    return functools.partial(_interpreter.call, function, definition)


def connect(is_and: bool, first: Callable[[], Any], *rest: Callable[[], Any]) -> Any:
    x = first()
    if not rest:
        return x
    if not isinstance(x, Tile):
        return connect(is_and, *rest) if bool(x) == is_and else x
    x, y = as_condition(x), connect(is_and, *rest)
    y = as_condition(y) if isinstance(y, Tile) else bool(y)
    return where(x, y, False) if is_and else where(x, True, y)


def chain(x: Any, test: Callable[[Any, Any], Any], operand: Callable[[], Any], *rest: Any) -> Any:
    """`x < y < ...`, where each operand is evaluated at most once."""
    holds = test(x, y := operand())
    return connect(True, lambda: holds, lambda: chain(y, *rest)) if rest else holds


def negate(x: Any) -> Any:
    return ~as_condition(x) if isinstance(x, Tile) else not x


def choose(condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    if not isinstance(condition, Tile):
        return then() if condition else otherwise()
    if current().grid is None:
        return where(as_condition(condition), then(), otherwise())
    scope = Scope({}, ["result"])
    run_branch(
        scope,
        condition,
        lambda: scope.variables.update(result=then()),
        lambda: scope.variables.update(result=otherwise()),
    )
    if scope.reasons:
        raise mistake(f"this expression {scope.reasons['result']}")
    return scope.variables["result"]


def add_product(addend: Any, a: Any, b: Any) -> Any:
    return multiply(a, b, addend) if isinstance(a, Tile) else addend + a @ b


def product_to_add(a: Any, b: Any) -> Any:
    return Product(a, b) if isinstance(a, Tile) else a @ b
