"""Grids, loops and branches that run on the GPU, and the variables that they change."""

import dataclasses
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _checks
from .._types import is_float
from ..builder import Type, Value
from ..builder._ir import Block, join, quote, types
from ..builder._products import format_schedule
from ._state import MISSING, Place, Snapshot, is_same
from ._tensors import as_index
from ._tiles import Tile, coerce, common_type, operand, side_of, terms_of
from ._trace import Grid, current, mistake
from ._types import describe

MAX_GRID = (1 << 31) - 1
# A loop's body is traced until the types of its variables settle.
MAX_TRACES = 8


@dataclasses.dataclass
class Scope:
    """The variables of one call of a function, among the globals that it sees."""

    variables: dict[str, Any]
    names: Sequence[str]
    # Why a variable has no value any more.
    reasons: dict[str, str] = dataclasses.field(default_factory=dict)

    def snapshot(self) -> Snapshot:
        taken = Snapshot()
        taken.watch_variables(self.variables, self.names)
        return taken

    def forget(self, place: Place, reason: str) -> None:
        """It is a mistake only to read the variable now."""
        if place.holder is not self.variables:
            raise mistake(f"the item {place.key!r} {reason}")
        place.set(MISSING)
        self.reasons[place.key] = reason


class _Axes:
    def __iter__(self) -> Iterator[Any]:
        raise mistake(
            f"only a 'for' statement can run over this {type(self).__name__.lower()}, "
            "which is known only when the kernel runs"
        )


@dataclasses.dataclass
class Range(_Axes):
    start: Any
    stop: Any
    step: Any = 1


@dataclasses.dataclass
class Points(_Axes):
    extents: Sequence[Any]
    steps: Sequence[int | str]
    schedule: Mapping[str, Any]


def grid(
    *extents: int | Tile,
    step: int | Tile | Sequence[int | Tile] = 1,
    schedule: Mapping[str, Any] | None = None,
) -> _Axes:
    """`for i, j in grid(rows, columns, step=(m, n))` runs its body once for each workgroup."""
    steps = step if isinstance(step, tuple | list) else [step] * len(extents)
    if not extents or len(steps) != len(extents):
        raise mistake(f"a grid needs a step for each extent, but has {len(steps)} for {extents}")
    if not isinstance(schedule, Mapping | None):
        raise mistake(f"schedule must be a dict of fields, but is {schedule!r}")
    sides = [side_of("a step of a grid", terms_of(each), MAX_GRID) for each in steps]
    return Points(extents, sides, schedule or {})


def _region(block: Sequence[str]) -> str:
    return "{\n" + textwrap.indent("".join(f"{line}\n" for line in block), "  ") + "}"


def _nest(text: str) -> str:
    """A function's own ops are indented by a level."""
    return text.replace("\n", "\n  ")


def _run(snapshot: Snapshot, block: Block, body: Callable[[], None]) -> dict[Place, Any]:
    """Traces `body` into `block`. Gives what it changed, and undoes that."""
    with current().inside(block):
        body()
    if snapshot.is_resized():
        raise mistake(
            "a list, a dict or an object cannot gain or lose items in a grid, a loop or an 'if' "
            "that runs on the GPU; to unroll a loop, run it over a tuple or a list"
        )
    changes = {place: place.get() for place in snapshot.changed()}
    snapshot.restore()
    return changes


def run_grid(scope: Scope, points: Points, body: Callable[[Any], None]) -> None:
    trace, program = current(), current().program
    if trace.grid is not None:
        raise mistake("a grid cannot be inside another; give it more extents, or use range")
    for extent in points.extents:
        if _checks.is_integer(extent) and not 0 <= extent <= MAX_GRID:
            raise mistake(f"an extent of a grid must be from 0 to {MAX_GRID}, but is {extent}")
    extents = [n if _checks.is_integer(n) else as_index("an extent", n) for n in points.extents]
    trace.grid = built = Grid(Block(reuses=True))
    indices = [trace.argument(built.body, Type("index")) for _ in extents]
    tiles = tuple(map(Tile._of, indices))
    try:
        changes = _run(scope.snapshot(), built.body, lambda: body(tiles if tiles[1:] else tiles[0]))
    finally:
        trace.grid = None
    for place in changes:
        scope.forget(place, "is assigned in a grid, which only its stores outlast")
    if not built.outputs:
        raise mistake("this grid stores nothing")

    # The compiler can then tell that a loop ends where a tensor does.
    inputs, head = dict(built.inputs), Block()
    for (tensor, axis), inner in built.extents.items():
        if tensor not in built.inputs:
            inputs[trace.extent(tensor, axis)] = inner
            continue
        with trace.inside(head):
            operands = f"{inputs[tensor]}, {program.constant(axis, 'index')}"
        head.append(f"{inner} = tensor.dim {operands} : {tensor.type}{trace.spell_location()}")

    outputs = [(trace.use(tensor._value), inner) for tensor, inner in built.outputs.items()]
    steps = [quote(step) if isinstance(step, str) else step for step in points.steps]
    text = f"ck_tile.kernel ({join(indices)}) in ({join(extents)}) step ({join(steps)})"
    for keyword, pairs in ("ins", [*inputs.items()]), ("outs", outputs):
        if pairs:
            text += f"\n    {keyword}({join(f'{inner} = {x} : {x.type}' for x, inner in pairs)})"
    if schedule := {**points.schedule, **trace.schedule}:
        text += f"\n    attributes{format_schedule(schedule)}"
    made = [x.type for x, _ in outputs]
    results = program._emit_all(_nest(f"{text} {_region([*head, *built.body])}"), made)
    for output, result in zip(built.outputs, results, strict=True):
        output._value = result


class _MismatchError(Exception):
    """No one variable of the GPU's can hold both of two values."""


def _describe(x: Any) -> str:
    return describe(x._type) if isinstance(x, Tile) else "unassigned" if x is MISSING else repr(x)


def _join(x: Any, y: Any) -> Any:
    """The type that holds both, or for tuples a list of them. None if they are one value."""
    if is_same(x, y):
        return None
    if isinstance(x, tuple) and type(x) is type(y) and len(x) == len(y):
        return [*map(_join, x, y)]
    if all(isinstance(z, Tile | int | float | np.number | np.bool_) for z in (x, y)):
        own = {z._type for z in (x, y) if isinstance(z, Tile)}
        counts = {made for made in own if not made.shape and not is_float(made.dtype)}
        if len(own) < 2 or own == counts:
            made = common_type([operand(x), operand(y)])
            if not own or made in own:
                return made
    raise _MismatchError(f"{_describe(x)} and {_describe(y)}")


def _flatten(joined: Any, x: Any) -> Iterator[Value]:
    if isinstance(joined, list):
        for pair in zip(joined, x, strict=True):
            yield from _flatten(*pair)
    elif joined is not None:
        yield coerce(operand(x), joined)


def _rebuild(joined: Any, x: Any, values: Iterator[Value]) -> Any:
    if not isinstance(joined, list):
        return x if joined is None else Tile._of(next(values))
    items = [_rebuild(*pair, values) for pair in zip(joined, x, strict=True)]
    return x._make(items) if hasattr(x, "_make") else tuple(items)


def _yield(block: Block, joined: Mapping[Place, Any], changes: Mapping[Place, Any]) -> list[Value]:
    with current().inside(block):
        values = [
            value
            for place, made in joined.items()
            for value in _flatten(made, changes.get(place, place.before))
        ]
        if values:
            current().program._emit_all(f"scf.yield {join(values)} : {types(values)}", [])
    return values


def _assign(joined: Mapping[Place, Any], like: Mapping[Place, Any], values: list[Value]) -> None:
    rest = iter(values)
    for place, made in joined.items():
        place.set(_rebuild(made, like.get(place, place.before), rest))


def run_loop(scope: Scope, counted: Range | range, name: str, body: Callable[[Any], None]) -> None:
    trace, snapshot = current(), scope.snapshot()
    bounds = [counted.start, counted.stop, counted.step]
    if (step := terms_of(counted.step)) is not None and not any(step.values()):
        raise mistake("the step of a range must not be 0")
    # `scf.for` only counts up.
    is_reversed = step is not None and step.keys() <= {1, *"mnk"} and max(step.values()) < 0
    first, end, stride = (as_index("a bound of range", -x if is_reversed else x) for x in bounds)

    carried: dict[Place, Any] = {}
    lost: dict[Place, str] = {}
    for _ in range(MAX_TRACES):
        initial = [x for place, made in carried.items() for x in _flatten(made, place.before)]
        block = Block(trace.block, reuses=True)
        counter = trace.argument(block, Type("index"))
        arguments = [trace.argument(block, x.type) for x in initial]
        _assign(carried, {}, arguments)
        for place, reason in lost.items():
            scope.forget(place, reason)
        count = Tile._of(counter)
        changes = _run(snapshot, block, lambda i=count: body(-i if is_reversed else i))  # type: ignore[misc]

        earlier, carried = (carried, len(lost)), {}
        for place, after in changes.items():
            if place.holder is scope.variables and (place.before is MISSING or place.key == name):
                continue
            try:
                if place not in lost:
                    carried[place] = _join(place.before, after)
            except _MismatchError as mismatch:
                lost[place] = f"must keep its type and shape in a loop, but is {mismatch}"
        if earlier == (carried, len(lost)):
            break
    else:
        raise mistake("the types of this loop's variables do not settle; start them as tiles")

    _yield(block, carried, changes)
    text = f"scf.for {counter} = {first} to {end} step {stride}"
    if initial:
        pairs = join(f"{inner} = {x}" for inner, x in zip(arguments, initial, strict=True))
        text += f" iter_args({pairs}) -> ({types(initial)})"
    made = [x.type for x in initial]
    _assign(carried, {}, trace.program._emit_all(f"{text} {_region(block)}", made))
    for place in changes.keys() - carried.keys():
        reason = "has a value only inside a loop; give it one before the loop to keep it"
        scope.forget(place, lost.get(place, reason))


def as_condition(x: Tile) -> Tile:
    if x._sides:
        bool(x)
    return x.astype("i1")


def run_branch(
    scope: Scope, condition: Tile, then: Callable[[], None], otherwise: Callable[[], None]
) -> None:
    trace, snapshot = current(), scope.snapshot()
    test = as_condition(condition)._write()
    trace.need_grid("an 'if' whose condition is known only when the kernel runs")
    blocks = [Block(trace.block, reuses=True) for _ in range(2)]
    changes = _run(snapshot, blocks[0], then), _run(snapshot, blocks[1], otherwise)

    joined: dict[Place, Any] = {}
    for place in changes[0] | changes[1]:
        try:
            joined[place] = _join(*(side.get(place, place.before) for side in changes))
        except _MismatchError as mismatch:
            reason = f"needs one type and shape on both sides of an 'if', but is {mismatch}"
            scope.forget(place, reason)
    values, _ = (_yield(block, joined, side) for block, side in zip(blocks, changes, strict=True))
    text = f"scf.if {test}{f' -> ({types(values)})' if values else ''} {_region(blocks[0])}"
    if blocks[1]:
        text += f" else {_region(blocks[1])}"
    _assign(joined, changes[0], trace.program._emit_all(text, [x.type for x in values]))
