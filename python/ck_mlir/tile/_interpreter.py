"""Runs a function's statements, so that a `for` or an `if` can become one on the GPU.

Python itself evaluates expressions and simple statements, with tiles as their operands.
"""

import ast
import dataclasses
import functools
import importlib
import inspect
import traceback
from collections.abc import Sequence
from types import CellType, CodeType, FunctionType
from typing import Any

from .. import builder
from .._errors import ArgumentError, CompileError
from ._control import Points, Range, Scope, as_condition, run_branch, run_grid, run_loop
from ._source import HOOKS
from ._state import Place, list_globals
from ._tiles import Tile
from ._trace import PACKAGE, Location, current, mistake

# Holds a loop's next item, while Python assigns it to the loop's target.
ITEM = "__ck_item"


class RefusalError(ArgumentError):
    """A failed `assert` of the user's, which has its location already."""


@dataclasses.dataclass
class Jump:
    statement: ast.Return | ast.Break | ast.Continue
    value: Any = None


@functools.lru_cache(maxsize=4096)
def _compile(node: ast.stmt | ast.expr, file: str, name: str) -> CodeType:
    """For a `for`, it gives the assignment to its target."""
    if isinstance(node, ast.For):
        node = ast.copy_location(ast.Assign([node.target], ast.Name(ITEM, ast.Load())), node.target)
    tree = ast.Expression(node) if isinstance(node, ast.expr) else ast.Module([node], [])
    mode = "eval" if isinstance(node, ast.expr) else "exec"
    code: CodeType = compile(ast.fix_missing_locations(tree), file, mode)
    return code.replace(co_name=name)


class _Call:
    def __init__(self, function: FunctionType, arguments: dict[str, Any]) -> None:
        self.code = code = function.__code__
        outer = [name for name in list_globals(function) if name != HOOKS]
        # From Python 3.12 on, a comprehension's variable is listed too, yet hides no global.
        names = dict.fromkeys(n for n in code.co_varnames + code.co_cellvars if n not in outer)
        variables = {name: x for name, x in function.__globals__.items() if name not in names}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            Place(variables, name, None).set(Place(cell, CellType, None).get())
        variables[HOOKS] = importlib.import_module("._expressions", __package__)
        # A helper may store into a list or an object of the function around it.
        self.scope = Scope(variables | arguments, [*names, *code.co_freevars, *outer])

    def evaluate(self, node: ast.stmt | ast.expr) -> Any:
        return eval(_compile(node, self.code.co_filename, self.code.co_name), self.scope.variables)

    def locate(self, node: ast.stmt) -> Location:
        return Location(self.code.co_filename, node.lineno, node.col_offset + 1)

    def run(self, statements: Sequence[ast.stmt]) -> Jump | None:
        stack = current().statements
        for statement in statements:
            stack.append((inspect.currentframe(), self.locate(statement)))
            try:
                if jump := self.run_statement(statement):
                    return jump
            except (ArgumentError, NameError) as error:
                raise self.explain(error, statement) from None
            except TypeError as error:
                if "__array_ufunc__" in str(error):
                    error.add_note("NumPy's functions take no tile; use tile.exp and its like")
                raise
            finally:
                stack.pop()
        return None

    def explain(self, error: ArgumentError | NameError, statement: ast.stmt) -> Exception:
        """Gives an error of the builder's, or a variable's lack of a value, the user's line."""
        message = str(error)
        if isinstance(error, NameError) and error.name in self.scope.reasons:
            message = f"'{error.name}' {self.scope.reasons[error.name]}"
        elif isinstance(error, NameError | RefusalError):
            return error
        location, step = self.locate(statement), error.__traceback__
        for frame, _ in traceback.walk_tb(step):
            if step and not frame.f_code.co_filename.startswith(PACKAGE):
                location = Location.of(frame.f_code, step.tb_lasti)
            step = step and step.tb_next
        return CompileError(location.describe(message))

    def run_statement(self, node: ast.stmt) -> Jump | None:
        match node:
            case ast.Return(value):
                return Jump(node, value and self.evaluate(value))
            case ast.Break() | ast.Continue():
                return Jump(node)
            case ast.If():
                return self.run_if(node)
            case ast.For():
                return self.run_for(node)
            case ast.While():
                return self.unroll(node, iter(lambda: self.holds(node.test), False))
            case ast.Assert():
                self.run_assert(node)
            case _:
                self.evaluate(node)
        return None

    def holds(self, test: ast.expr) -> bool:
        if isinstance(condition := self.evaluate(test), Tile):
            raise mistake("a 'while' cannot run on the GPU; use a 'for' with an 'if' in it")
        return bool(condition)

    def run_on_gpu(self, statements: Sequence[ast.stmt], *, is_loop: bool = False) -> None:
        jump = self.run(statements)
        if jump and not (is_loop and isinstance(jump.statement, ast.Continue)):
            message = (
                f"'{type(jump.statement).__name__.lower()}' cannot leave a grid, a loop or an 'if' "
                "that runs on the GPU; put what it skips under an 'if'"
            )
            raise CompileError(self.locate(jump.statement).describe(message))

    def run_if(self, node: ast.If) -> Jump | None:
        if not isinstance(condition := self.evaluate(node.test), Tile):
            return self.run(node.body if condition else node.orelse)
        sides = (functools.partial(self.run_on_gpu, side) for side in (node.body, node.orelse))
        run_branch(self.scope, condition, *sides)
        return None

    def bind(self, node: ast.For, item: Any) -> None:
        self.scope.variables[ITEM] = item
        self.evaluate(node)

    def run_for(self, node: ast.For) -> Jump | None:
        def body(item: Any) -> None:
            self.bind(node, item)
            self.run_on_gpu(node.body, is_loop=True)

        items = self.evaluate(node.iter)
        if isinstance(items, Points):
            run_grid(self.scope, items, body)
        elif isinstance(items, Range) or (isinstance(items, range) and current().grid):
            current().need_grid("a loop whose bounds are known only when the kernel runs")
            run_loop(self.scope, items, getattr(node.target, "id", ""), body)
        else:
            return self.unroll(node, items)
        return self.run(node.orelse)

    def unroll(self, node: ast.For | ast.While, items: Any) -> Jump | None:
        for item in items:
            if isinstance(node, ast.For):
                self.bind(node, item)
            jump = self.run(node.body)
            if jump and not isinstance(jump.statement, ast.Continue):
                return jump if isinstance(jump.statement, ast.Return) else None
        return self.run(node.orelse)

    def run_assert(self, node: ast.Assert) -> None:
        condition = self.evaluate(node.test)
        if not isinstance(condition, Tile) and condition:
            return
        location = self.locate(node)
        message = str(self.evaluate(node.msg)) if node.msg else "this assertion does not hold"
        if not isinstance(condition, Tile):
            raise RefusalError(location.describe(message))
        if current().grid:
            raise mistake("an 'assert' on what is known only at run time must be before the grid")
        builder.require(as_condition(condition)._write(), f"line {location.line}: {message}")


def call(function: FunctionType, definition: ast.FunctionDef, /, *given: Any, **named: Any) -> Any:
    bound = inspect.signature(function, follow_wrapped=False).bind(*given, **named)
    bound.apply_defaults()
    jump = _Call(function, dict(bound.arguments)).run(definition.body)
    return jump.value if jump else None
