"""GEMM and convolutions."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

from .._errors import ArgumentError
from .._types import is_float, type_name
from ._geometry import Geometry, Padding, PerAxis, sizes, spatial_indices, static
from ._ir import Value, join, owner, shape_of, types
from ._layouts import Signature, indices


class Clauses(TypedDict, total=False):
    """The keywords of every GEMM and convolution."""

    # The result's type: by default the accumulator's.
    dtype: Any
    compute: Any
    zero_points: Sequence[Value] | None
    # The fields of `#ck.schedule`, or their text as `ck-run --list-schedules` shows it.
    schedule: Mapping[str, Any] | str | None


def _format_field(name: str, value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, str):
        return value
    is_flag = name in ("atomics", "transposing_reads", "read_ahead")
    parts = value if isinstance(value, list | tuple) else [value]
    if is_flag and isinstance(value, bool):
        return json.dumps(value)
    if not is_flag and all(hasattr(x, "__index__") and not isinstance(x, bool) for x in parts):
        return json.dumps(value, default=int)
    wanted = "True or False" if is_flag else "a name, an integer or a list of integers"
    raise ArgumentError(f"a schedule's {name} must be {wanted}, but is {value!r}")


def format_schedule(schedule: Mapping[str, Any] | str) -> str:
    if isinstance(schedule, Mapping):
        if strays := [key for key in schedule if not (isinstance(key, str) and key.isidentifier())]:
            raise ArgumentError(f"the keys of schedule must be names, but one is {strays[0]!r}")
        schedule = join(f"{name} = {_format_field(name, x)}" for name, x in schedule.items())
    if not isinstance(schedule, str) or not re.fullmatch(r"[\w\[\],=. -]*", schedule):
        raise ArgumentError(f"a schedule holds names, integers and lists, but is {schedule!r}")
    return f" {{schedule = #ck.schedule<{schedule}>}}"


def _multiply(op: str, signature: Signature, text: str, clauses: Clauses) -> Value:
    if unknown := clauses.keys() - Clauses.__annotations__.keys():
        raise TypeError(f"{op}() got an unexpected keyword argument {unknown.pop()!r}")
    for x in signature.operands:
        shape_of(f"an operand of {op}", x)
    if (compute := clauses.get("compute")) is not None:
        computed = compute if isinstance(compute, tuple | list) else [compute]
        text += f" compute({join(t if t == 'tf32' else type_name(t) for t in computed)})"
    if zeros := clauses.get("zero_points"):
        owner(*signature.operands, *zeros)
        text += f" zero_points({join(zeros)} : {types(zeros)})"
    if schedule := clauses.get("schedule"):
        text += format_schedule(schedule)
    dtypes = [x.dtype for x in signature.operands]
    is_real = compute is not None or any(map(is_float, dtypes))
    accumulator = "f64" if "f64" in dtypes else "f32" if is_real else "i32"
    return signature.emit(op, [type_name(clauses.get("dtype"), accumulator)], text)[0]


def gemm(
    layout: str,
    a: Value,
    b: Value,
    *,
    groups: tuple[str, Value] | None = None,
    **clauses: Unpack[Clauses],
) -> Value:
    """`ck.gemm`. `groups` has the indices whose extents differ by group, and those extents."""
    text = ""
    if groups is not None:
        varying, counts = groups
        owner(a, counts)
        text = f" groups({indices('groups', varying)}, {counts} : {counts.type})"
    return _multiply("gemm", Signature.of(layout, {"a": a, "b": b}), text, clauses)


def conv(
    layout: str,
    x: Value,
    w: Value,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    **clauses: Unpack[Clauses],
) -> Value:
    """`ck.conv`. An axis's padding may be (begin, end)."""
    image, taps = spatial_indices(layout)
    geometry = Geometry.of(len(image), stride, padding, dilation)
    signature = Signature.of(layout, {"x": x, "w": w}, free=image)
    output = geometry.output(signature.along(0, image), signature.along(1, taps))
    signature.extents |= zip(image, output, strict=True)
    return _multiply("conv", signature, geometry.clauses(x.program), clauses)


def conv_bwd_data(
    layout: str,
    dy: Value,
    w: Value,
    *,
    input_size: PerAxis,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    **clauses: Unpack[Clauses],
) -> Value:
    """`ck.conv_bwd_data`. The geometry is the forward op's."""
    image, taps = spatial_indices(layout)
    geometry = Geometry.of(len(image), stride, padding, dilation)
    signature = Signature.of(layout, {"dy": dy, "w": w}, free=image)
    size = sizes("input_size", input_size, len(image), 0)
    geometry.check_output("dy", signature.along(0, image), static(size), signature.along(1, taps))
    signature.extents |= zip(image, static(size), strict=True)
    return _multiply("conv_bwd_data", signature, geometry.clauses(dy.program, size), clauses)


def conv_bwd_weight(
    layout: str,
    dy: Value,
    x: Value,
    *,
    filter_size: PerAxis,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    **clauses: Unpack[Clauses],
) -> Value:
    """`ck.conv_bwd_weight`. The geometry is the forward op's."""
    image, taps = spatial_indices(layout)
    geometry = Geometry.of(len(image), stride, padding, dilation)
    signature = Signature.of(layout, {"dy": dy, "x": x}, free=image)
    size = sizes("filter_size", filter_size, len(image), 0)
    geometry.check_output("dy", signature.along(0, image), signature.along(1, image), static(size))
    signature.extents |= zip(taps, static(size), strict=True)
    return _multiply("conv_bwd_weight", signature, geometry.clauses(dy.program, size), clauses)
