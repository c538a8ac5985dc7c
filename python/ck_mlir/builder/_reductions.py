"""`ck.reduce` and its shorthands along whole axes."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, Unpack

from .. import _checks
from .._errors import ArgumentError
from .._types import is_float, real_of, type_name
from ._geometry import PerAxis
from ._ir import Program, Type, Value, join, owner, types
from ._layouts import Signature, indices
from ._windows import Sliding, slide

Aggregate = Literal["sum", "mean", "product", "max", "min", "amax", "argmax", "argmin"]
Fold = Literal["sum", "product", "max", "min", "moments", "argmax", "argmin"]


def reduce(
    layout: str,
    inputs: Sequence[Value],
    body: Callable[..., Value | Sequence[Value]],
    *,
    over: str | None = None,
    windows: str | None = None,
    window: PerAxis | None = None,
    input_size: PerAxis | None = None,
    **sliding: Unpack[Sliding],
) -> list[Value]:
    """`ck.reduce`. `body` is called once, and returns a scalar for each result.

    `windows`, such as "Hhy,Wwx", takes a `window`, and for a gradient the `input_size`.
    """
    signature = Signature.of(layout, {f"input {i}": x for i, x in enumerate(inputs)}, None)
    clauses = ""
    if windows is not None:
        if not re.fullmatch(r"[a-zA-Z]{3}(,[a-zA-Z]{3})*", _checks.text("windows", windows)):
            raise ArgumentError(f"windows has three letters for each axis, but is {windows!r}")
        image, output, taps = windows[0::4], windows[1::4], windows[2::4]
        clauses = f' windows "{windows}"'
        clauses += slide(signature, "an input", (image, output, taps), window, input_size, sliding)
    elif sliding or window is not None or input_size is not None:
        raise ArgumentError("a window and its geometry need windows, such as 'Hhy,Wwx'")
    region, dtypes = signature.program._region([x.dtype for x in inputs], body)
    if len(dtypes) != len(signature.results):
        raise ArgumentError(f"the body returns {len(dtypes)} values, but the layout is {layout!r}")
    return signature.emit("reduce", dtypes, clauses, over=over, region=region)


def fold(kind: Fold, *values: Value) -> list[Value]:
    """`ck.fold`, in the body of a `reduce`. "moments", "argmax" and "argmin" give two values."""
    count = 2 if _checks.choice("kind", kind, Fold).startswith("arg") else 1
    if len(values) != count:
        raise ArgumentError(f"the fold {kind} takes {count} values, but has {len(values)}")
    program, made = owner(*values), [x.type for x in values] * (2 if kind == "moments" else 1)
    return program._emit_all(f"ck.fold {kind} {join(values)} : {types(values)}", made)


def index(program: Program, term: str) -> Value:
    """`ck.index`, in a `reduce` or an attention: the row-major position among those indices."""
    return program._emit(f"ck.index {indices('term', term)}", Type("index"))


def aggregate(kind: Aggregate, layout: str, x: Value, *, dtype: Any = None) -> Value:
    """`ck.aggregate`. By default positions are i64, as is a sum of integers, whose mean is f32."""
    _checks.choice("kind", kind, Aggregate)
    signature = Signature.of(layout, {"x": x})
    widened = (
        {} if is_float(x.dtype) else {"sum": "i64", "product": "i64", "amax": "i64", "mean": "f32"}
    )
    default = "i64" if kind.startswith("arg") else widened.get(kind, x.dtype)
    return signature.emit(f"aggregate {kind}", [type_name(dtype, default)])[0]


def softmax(layout: str, x: Value, *, over: str, dtype: Any = None) -> Value:
    """`ck.softmax`."""
    signature = Signature.of(layout, {"x": x})
    return signature.emit("softmax", [type_name(dtype, x.dtype)], over=over)[0]


def _format_epsilon(epsilon: float) -> str:
    if not _checks.is_real(epsilon) or not 0 <= epsilon < math.inf:
        raise ArgumentError(f"epsilon must be a finite number of at least 0, but is {epsilon!r}")
    return f" epsilon {float(epsilon):.17e}"


def norm(
    layout: str,
    x: Value,
    gamma: Value | None = None,
    beta: Value | None = None,
    *,
    over: str,
    epsilon: float = 1e-5,
    dtype: Any = None,
) -> list[Value]:
    """`ck.norm`. A layout with three results also asks for the mean and the inverse deviation."""
    if beta and not gamma:
        raise ArgumentError("beta needs gamma")
    signature = Signature.of(layout, {"x": x, "gamma": gamma, "beta": beta}, (1, 3))
    dtypes = [type_name(dtype, x.dtype), *[real_of(x.dtype)] * (len(signature.results) - 1)]
    return signature.emit("norm", dtypes, _format_epsilon(epsilon), over=over)


def rms_norm(
    layout: str,
    x: Value,
    gamma: Value | None = None,
    *,
    over: str,
    epsilon: float = 1e-5,
    dtype: Any = None,
) -> list[Value]:
    """`ck.rms_norm`. A layout with two results also asks for the inverse root."""
    signature = Signature.of(layout, {"x": x, "gamma": gamma}, (1, 2))
    dtypes = [type_name(dtype, x.dtype), real_of(x.dtype)][: len(signature.results)]
    return signature.emit("rms_norm", dtypes, _format_epsilon(epsilon), over=over)


def quantize(layout: str, x: Value, dtype: Any, *, over: str) -> list[Value]:
    """`ck.quantize`: the values as `dtype`, and their scales."""
    signature = Signature.of(layout, {"x": x}, (2,))
    return signature.emit("quantize", [type_name(dtype), "f32"], over=over)


def norm_bwd_data(
    layout: str,
    dy: Value,
    x: Value,
    mean: Value,
    inverse: Value,
    gamma: Value | None = None,
    *,
    over: str,
    dtype: Any = None,
) -> Value:
    """`ck.norm_bwd_data`."""
    operands = {"dy": dy, "x": x, "mean": mean, "inverse": inverse, "gamma": gamma}
    signature = Signature.of(layout, operands)
    return signature.emit("norm_bwd_data", [type_name(dtype, x.dtype)], over=over)[0]


def norm_bwd_weight(
    layout: str, dy: Value, x: Value, mean: Value, inverse: Value, *, dtype: Any = None
) -> list[Value]:
    """`ck.norm_bwd_weight`: the gradients for gamma and beta."""
    signature = Signature.of(layout, {"dy": dy, "x": x, "mean": mean, "inverse": inverse}, (2,))
    return signature.emit("norm_bwd_weight", [type_name(dtype, x.dtype)] * 2)
