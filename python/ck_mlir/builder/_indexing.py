"""Ops that move and order elements."""

from collections.abc import Sequence
from typing import Any, Literal

from .. import _checks
from .._errors import ArgumentError
from .._types import is_float, type_name
from ._geometry import Geometry, Padding, Size, format_sizes, sizes, static
from ._ir import Type, Value, extents, join, owner, shape_of, types
from ._layouts import Signature, indices_of, shape_along
from ._scalars import apply, compare, require
from ._shapes import dim

Scan = Literal["sum", "max", "min"]


def full(shape: Sequence[Size], value: Value) -> Value:
    """`tensor.splat`: a tensor that has the scalar `value` everywhere."""
    program, given = owner(value), sizes("shape", shape, len(shape), 0)
    if value.shape is not None:
        raise ArgumentError(f"value must be a scalar, but is {value!r}")
    made, dynamic = Type(value.dtype, static(given)), [n for n in given if isinstance(n, Value)]
    listed = format_sizes(program, dynamic) if dynamic else ""
    return program._emit(f"tensor.splat {value}{listed} : {made}", made)


def _format_box(x: Value, like: Value, axis: int, start: Size, size: Size, step: int) -> str:
    """The slice of `x` that has the other extents of `like`."""
    shape = shape_of("x", x)
    [start], [size] = sizes("start", [start], 1, 0), sizes("size", [size], 1, 0)
    if not _checks.is_integer(step) or step == 0:
        raise ArgumentError(f"step must be an integer other than 0, but is {step!r}")
    extent = shape[axis]
    if not (isinstance(start, Value) or isinstance(size, Value) or extent is None or size == 0):
        last = start + (size - 1) * step
        if not 0 <= last < extent > start:
            raise ArgumentError(f"positions {start} to {last} are not among {extent}")
    box = [(start, size, step) if i == axis else (0, dim(like, i), 1) for i in range(len(shape))]
    return " ".join(format_sizes(x.program, column) for column in zip(*box, strict=True))


def slice(x: Value, axis: int, start: Size, size: Size, step: int = 1) -> Value:
    """`tensor.extract_slice`: `size` positions along `axis`, which are `step` apart."""
    shape = list(shape_of("x", x))
    axis = _checks.axis("axis", axis, shape)
    box = _format_box(x, x, axis, start, size, step)
    [shape[axis]] = static([size])
    made = Type(x.dtype, tuple(shape))
    return x.program._emit(f"tensor.extract_slice {x}{box} : {x.type} to {made}", made)


def flip(x: Value, axis: int) -> Value:
    """`x` with its positions along `axis` in reverse."""
    size = dim(x, axis)
    last = apply("arith.subi", size, 1) if isinstance(size, Value) else max(size - 1, 0)
    return slice(x, axis, last, size, -1)


def insert_slice(x: Value, part: Value, axis: int, start: Size, step: int = 1) -> Value:
    """`tensor.insert_slice`: `x` with `part` at those positions along `axis`."""
    owner(x, part)
    shape, own = shape_of("x", x), shape_of("part", part)
    axis = _checks.axis("axis", axis, shape)
    wanted = (*shape[:axis], None, *shape[axis + 1 :])
    _checks.shape("part", own, wanted, f"to be inserted into {shape} along axis {axis}")
    _check_dtypes(x=x, part=part)
    box = _format_box(x, part, axis, start, dim(part, axis), step)
    for i in range(len(shape)):
        if i != axis and None in (shape[i], own[i]):
            require(compare("eq", dim(x, i), dim(part, i)), f"x and part must agree along axis {i}")
    tail = f"{part.type} into {x.type}"
    return x.program._emit(f"tensor.insert_slice {part} into {x}{box} : {tail}", x.type)


def _check_dtypes(**named: Value) -> None:
    if len({x.dtype for x in named.values()}) > 1:
        listed = join(f"{name} is {x.dtype}" for name, x in named.items())
        raise ArgumentError(f"the tensors must have one type, but {listed}; use convert")


def concat(parts: Sequence[Value], axis: int) -> Value:
    """`tensor.concat`."""
    program, named = owner(*parts), {f"part {i}": x for i, x in enumerate(parts)}
    shapes = {name: shape_of(name, x) for name, x in named.items()}
    axis, term = _checks.axis("axis", axis, shapes["part 0"]), indices_of(shapes["part 0"])
    _check_dtypes(**named)
    shared = _checks.extents({name: (term, own) for name, own in shapes.items()}, term[axis])
    lengths = [own[axis] for own in shapes.values()]
    shared[term[axis]] = None if None in lengths else sum(n or 0 for n in lengths)
    made = Type(parts[0].dtype, shape_along(term, shared))
    tail = f"({types(parts)}) -> {made}"
    return program._emit(f"tensor.concat dim({axis}) {join(parts)} : {tail}", made)


def pad(x: Value, padding: Padding, value: Value | float = 0) -> Value:
    """`tensor.pad`. `padding` is one number or one for each axis, which may be (begin, end)."""
    shape, program = shape_of("x", x), x.program
    geometry = Geometry.of(len(shape), 1, padding, 1)
    value = value if isinstance(value, Value) else program.constant(value, x.dtype)
    if owner(x, value) and value.type != Type(x.dtype):
        raise ArgumentError(f"value must be a scalar of {x.dtype}, but is {value!r}")
    made = Type(x.dtype, geometry.output(shape, (1,) * len(shape)))
    low, high = (format_sizes(program, each) for each in (geometry.pad_begin, geometry.pad_end))
    indices = join(f"%pad{program._count}_{i}: index" for i in range(len(shape)))
    body = f"{{ ^bb0({indices}): tensor.yield {value} : {x.dtype} }}"
    return program._emit(f"tensor.pad {x} low{low} high{high} {body} : {x.type} to {made}", made)


def element(x: Value, *position: Size) -> Value:
    """`tensor.extract`: one element as a scalar, which stays in device memory."""
    given = sizes("position", position, len(shape_of("x", x)), 0)
    values = [n if isinstance(n, Value) else x.program.constant(n, "index") for n in given]
    text = f"tensor.extract {x}{format_sizes(x.program, values)} : {x.type}"
    return x.program._emit(text, Type(x.dtype))


def _name_indices(given: Sequence[Value]) -> dict[str, Value]:
    return {f"index {i}": x for i, x in enumerate(given)}


def gather(layout: str, x: Value, *positions: Value) -> Value:
    """`ck.gather`."""
    return Signature.of(layout, {"x": x, **_name_indices(positions)}).emit("gather", [x.dtype])[0]


def scatter(layout: str, x: Value, updates: Value, *positions: Value) -> Value:
    """`ck.scatter`."""
    signature = Signature.of(layout, {"x": x, "updates": updates, **_name_indices(positions)})
    _check_dtypes(x=x, updates=updates)
    operands = f"{join(signature.operands)} : {types(signature.operands)}"
    return x.program._emit(f'ck.scatter "{signature.layout}" {operands}', x.type)


def scan(kind: Scan, layout: str, x: Value, *, over: str, dtype: Any = None) -> Value:
    """`ck.scan`. By default a sum of integers is i64."""
    _checks.choice("kind", kind, Scan)
    signature = Signature.of(layout, {"x": x})
    default = x.dtype if is_float(x.dtype) or kind != "sum" else "i64"
    return signature.emit(f"scan {kind}", [type_name(dtype, default)], over=over)[0]


def top_k(
    layout: str, x: Value, k: int, *, smallest: bool = False, dtype: Any = "i64"
) -> list[Value]:
    """`ck.top_k`: the values, and their positions as `dtype`."""
    signature = Signature.of(layout, {"x": x}, (2,))
    if not _checks.is_integer(k) or k < 0:
        raise ArgumentError(f"k must be an integer of at least 0, but is {k!r}")
    for letter, extent in [*signature.extents.items()]:
        if letter not in signature.results[0] and extent is not None and k > extent:
            raise ArgumentError(f"k must be at most {extent}, but is {k}")
    signature.extents = dict.fromkeys(signature.results[0], k) | signature.extents
    op = "top_k" + " smallest" * _checks.flag("smallest", smallest)
    return signature.emit(op, [x.dtype, type_name(dtype)])


def group(keys: Value, count: int) -> list[Value]:
    """`ck.group`: the sizes of `count` groups, the entries in their order, and their places."""
    shape = shape_of("keys", keys)
    _checks.shape("keys", shape, (None,), "to be grouped")
    made = [Type("i32", extents("count", [count])), *[Type("i32", shape)] * 2]
    return keys.program._emit_all(f"ck.group {keys} : {keys.type} -> {join(made)}", made)
