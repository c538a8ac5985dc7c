"""Rotary embedding, and a mixture of experts."""

from typing import Any

from .. import _checks
from .._errors import ArgumentError
from .._types import size_of, type_name
from ._elementwise import Activation
from ._ir import Type, Value, join, owner, shape_of, types
from ._layouts import Signature


def rotary(
    layout: str, x: Value, cos: Value, sin: Value, *, interleaved: bool = False, dtype: Any = None
) -> Value:
    """`ck.rotary`."""
    signature = Signature.of(layout, {"x": x, "cos": cos, "sin": sin})
    pairs, length = shape_of("cos", cos)[-1:], shape_of("x", x)[-1:]
    if None in (*pairs, *length):
        raise ArgumentError("x and cos need static last axes")
    if pairs and length and 2 * (pairs[0] or 0) > (length[0] or 0):
        raise ArgumentError(f"x has no room for {pairs[0]} pairs among {length[0]} elements")
    op = "rotary" + " interleaved" * _checks.flag("interleaved", interleaved)
    return signature.emit(op, [type_name(dtype, x.dtype)])[0]


def experts(
    x: Value,
    ids: Value,
    weights: Value,
    w1: Value,
    w2: Value,
    *,
    activation: Activation = "silu",
    dtype: Any = None,
) -> Value:
    """`ck.experts`. The result has the type of `x`, or for 8-bit floats bf16."""
    named = {"x": x, "ids": ids, "weights": weights, "w1": w1, "w2": w2}
    program = owner(*named.values())
    _checks.choice("activation", activation, Activation)
    terms = zip(named.items(), ("th", "tj", "tj", "eIh", "ehi"), strict=True)
    extents = _checks.extents({name: (term, shape_of(name, own)) for (name, own), term in terms})
    if extents["i"] is not None and extents["I"] != 2 * extents["i"]:
        raise ArgumentError(
            f"experts of width {extents['i']} need twice as many rows in w1, not {extents['I']}"
        )
    default = x.dtype if size_of(x.dtype) > 1 else "bf16"
    made = Type(type_name(dtype, default), (extents["t"], extents["h"]))
    operands = f"{join(named.values())} : {types(named.values())}"
    return program._emit(f"ck.experts {activation} {operands} -> {made}", made)
