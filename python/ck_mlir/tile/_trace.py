"""The program that a kernel's function is being turned into, and the place in its source."""

import contextlib
import contextvars
import dataclasses
import inspect
import itertools
import linecache
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from .. import builder
from .._errors import CompileError
from ..builder import Program, Type, Value
from ..builder._ir import Block, quote
from ._state import Snapshot

if TYPE_CHECKING:
    from ._tensors import Tensor

PACKAGE = f"{Path(__file__).parents[1]}/"


class Location(NamedTuple):
    file: str
    line: int
    column: int

    @staticmethod
    def of(code: CodeType, instruction: int) -> "Location":
        line, _, column, _ = next(itertools.islice(code.co_positions(), instruction // 2, None))
        return Location(code.co_filename, line or code.co_firstlineno, (column or 0) + 1)

    def describe(self, message: str) -> str:
        """As the compiler's own errors look."""
        text = linecache.getline(self.file, self.line).rstrip()
        shown = f"\n{text}\n{'^':>{self.column}}" if text else ""
        return f"{self.file}:{self.line}:{self.column}: error: {message}{shown}"


@dataclasses.dataclass
class Grid:
    """What the body of a `ck_tile.kernel` takes from outside, and the values that stand for it."""

    body: Block
    inputs: dict[Value, Value] = dataclasses.field(default_factory=dict)
    outputs: dict["Tensor", Value] = dataclasses.field(default_factory=dict)
    # By tensor and axis.
    extents: dict[tuple[Value, int], Value] = dataclasses.field(default_factory=dict)
    loaded: set["Tensor"] = dataclasses.field(default_factory=set)


class Trace:
    def __init__(self, program: Program, schedule: Mapping[str, Any]) -> None:
        self.program, self.schedule = program, schedule
        self.grid: Grid | None = None
        # The statements that are being run, outermost first, each with the frame that runs it.
        self.statements: list[tuple[FrameType | None, Location]] = []
        self.extents: dict[tuple[Value, int], Value] = {}
        self.pinned: Location | None = None
        # The globals and constants that the program was made from.
        self.dependencies = Snapshot()

    def location(self) -> Location:
        """The innermost expression of the user's that is running, or else the statement."""
        if self.pinned:
            return self.pinned
        runner, statement = self.statements[-1]
        frame = inspect.currentframe()
        while frame and frame is not runner:
            if not frame.f_code.co_filename.startswith((PACKAGE, contextlib.__file__)):
                return Location.of(frame.f_code, frame.f_lasti)
            frame = frame.f_back
        return statement

    def spell_location(self) -> str:
        if not self.statements:
            return ""
        file, line, column = self.location()
        return f" loc({quote(file.encode(errors='replace').decode())}:{line}:{column})"

    @contextlib.contextmanager
    def at(self, location: Location) -> Iterator[None]:
        earlier, self.pinned = self.pinned, location
        try:
            yield
        finally:
            self.pinned = earlier

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        token, earlier = _current.set(self), self.program._locate
        self.program._locate = self.spell_location
        try:
            yield
        finally:
            self.program._locate = earlier
            _current.reset(token)

    @property
    def block(self) -> Block:
        return self.program._blocks[-1]

    @contextlib.contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        self.program._blocks.append(block)
        try:
            yield
        finally:
            self.program._blocks.pop()

    def need_grid(self, subject: str) -> Grid:
        if self.grid is None:
            raise mistake(f"{subject} must be inside a loop over tile.grid")
        return self.grid

    def argument(self, block: Block, made: Type) -> Value:
        return self.program._define(block, None, made)

    def use(self, x: Value) -> Value:
        """`x` as the next op can read it. What is from outside a grid becomes an input."""
        if x.program is not self.program:
            raise mistake("this value is left over from another call of a kernel")
        if self.block.sees(x):
            return x
        if self.grid is None or x.block is not self.program._blocks[0]:
            raise mistake(
                "this value was made in a grid, a loop or an 'if' that has ended; "
                "to keep it, assign it to a variable that has a value before"
            )
        if x not in self.grid.inputs:
            self.grid.inputs[x] = self.argument(self.grid.body, x.type)
        return self.grid.inputs[x]

    def extent(self, tensor: Value, axis: int) -> Value:
        """One that is dynamic."""
        known = self.grid.extents if self.grid else self.extents
        if (tensor, axis) not in known:
            if self.grid:
                known[tensor, axis] = self.argument(self.grid.body, Type("index"))
            else:
                known[tensor, axis] = cast(Value, builder.dim(self.use(tensor), axis))
        return known[tensor, axis]


_current: contextvars.ContextVar[Trace] = contextvars.ContextVar("trace")


def running() -> Trace | None:
    return _current.get(None)


def current() -> Trace:
    if (trace := running()) is None:
        raise CompileError("tiles and their functions work only in a function under @tile.kernel")
    return trace


def mistake(message: str) -> CompileError:
    return CompileError(current().location().describe(message))


def emit(text: str, made: Type) -> Value:
    return current().program._emit(text, made)
