"""`ck.attention` and its gradient."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict, Unpack

from .. import _checks
from .._errors import ArgumentError
from .._types import size_of, type_name
from ._ir import Program, Type, Value, join, owner, shape_of, types
from ._layouts import Signature, indices, shape_along
from ._products import format_schedule

# A term and a tensor. In scalar code, an empty term and a scalar too.
Input: TypeAlias = tuple[str, Value]
# The inputs of scalar code, and its body.
Code: TypeAlias = tuple[Sequence[Input], Callable[..., Value]]

LISTS = ("query_offsets", "query_lengths", "key_offsets", "key_lengths")


class Clauses(TypedDict, total=False):
    """The keywords of attention and its gradient. docs/attention.md explains them."""

    scale: Value | float | None
    bias: Input | None
    sink: Input | None
    along: str | None
    causal: bool
    bottom_right: bool
    window: tuple[Value | int, Value | int] | None
    sequences: str | None
    query_offsets: Value | None
    query_lengths: Value | None
    key_offsets: Value | None
    key_lengths: Value | None
    pages: Input | None
    score: Code | None
    mask: Code | None
    dropout: Code | None
    schedule: Mapping[str, Any] | str | None
    # The results' type: by default the operands', or bf16 for 8-bit floats.
    dtype: Any


def _format_clauses(program: Program, clauses: Mapping[str, Any]) -> str:
    text = ""
    if (scale := clauses.get("scale")) is not None:
        scale = scale if isinstance(scale, Value) else program.constant(scale, "f32")
        if owner(scale) is not program or scale.type != Type("f32"):
            raise ArgumentError(f"scale must be an f32 scalar, but is {scale!r}")
        text += f" scale {scale}"
    for name in ("bias", "sink", "pages"):
        if (given := clauses.get(name)) is not None:
            term, x = given
            owner(*program.arguments, x)
            text += f" {name}({indices(f'the term of {name}', term)}, {x} : {x.type})"
    for name in ("along", "sequences"):
        if (letter := clauses.get(name)) is not None:
            text += f" {name} {indices(name, letter)}"
    for name in ("causal", "bottom_right"):
        text += f" {name}" * _checks.flag(name, clauses.get(name, False))
    if (window := clauses.get("window")) is not None:
        if len(window) != 2 or not all(
            x.type == Type("index") if isinstance(x, Value) else _checks.is_integer(x)
            for x in window
        ):
            raise ArgumentError(f"window must be two integers or indices, but is {window!r}")
        text += f" window [{join(window)}]"
    for name in LISTS:
        if (x := clauses.get(name)) is not None:
            owner(*program.arguments, x)
            text += f" {name}({x} : {x.type})"
    return text + (format_schedule(schedule) if (schedule := clauses.get("schedule")) else "")


def _format_code(program: Program, clauses: Mapping[str, Any]) -> str:
    text = ""
    for name in ("score", "mask", "dropout"):
        if (code := clauses.get(name)) is None:
            continue
        inputs, body = code
        values = [x for _, x in inputs]
        owner(*program.arguments, *values)
        terms = ",".join(indices(f"a term of {name}", term)[1:-1] for term, _ in inputs)
        text += f' {name}("{terms}", {join(values)} : {types(values)})' if inputs else f" {name}"
        dtypes = ["f32"] * (name == "score") + [x.dtype for x in values]
        text += " " + program._region(dtypes, body)[0]
    return text


def _emit(
    op: str, signature: Signature, saved: Sequence[Value], made: Sequence[Type], clauses: Clauses
) -> list[Value]:
    if unknown := clauses.keys() - Clauses.__annotations__.keys():
        raise TypeError(f"{op}() got an unexpected keyword argument {unknown.pop()!r}")
    operands = [*signature.operands, *saved]
    program = owner(*operands)
    bias = clauses.get("bias")
    if bias and not clauses.get("sequences"):
        scores = dict(zip("qk", zip(signature.terms, operands, strict=False), strict=False))
        scores["bias"] = bias
        _checks.extents({name: (own, shape_of(name, x)) for name, (own, x) in scores.items()})
    head = f'ck.{op} "{signature.layout}" {join(operands)}{_format_clauses(program, clauses)}'
    tail = f"{types(operands)} -> {join(made)}{_format_code(program, clauses)}"
    return program._emit_all(f"{head} : {tail}", made)


def _result_dtype(signature: Signature, clauses: Clauses) -> str:
    wide = (x.dtype for x in signature.operands if size_of(x.dtype) > 1)
    return type_name(clauses.get("dtype"), next(wide, "bf16"))


def _attend(layout: str, named: Mapping[str, Value], count: int, clauses: Clauses) -> list[Value]:
    signature = Signature.of(layout, named)
    [term] = signature.results
    rows = "".join(letter for letter in term if letter in signature.terms[0])
    made = [
        Type(_result_dtype(signature, clauses), shape_along(term, signature.extents)),
        Type("f32", shape_along(rows, signature.extents)),
    ]
    return _emit("attention", signature, [], made[:count], clauses)


def attention(layout: str, q: Value, k: Value, v: Value, **clauses: Unpack[Clauses]) -> Value:
    """`ck.attention`."""
    return _attend(layout, {"q": q, "k": k, "v": v}, 1, clauses)[0]


def attention_with_lse(
    layout: str, q: Value, k: Value, v: Value, **clauses: Unpack[Clauses]
) -> list[Value]:
    """`ck.attention` with both its results."""
    return _attend(layout, {"q": q, "k": k, "v": v}, 2, clauses)


def attention_bwd(
    layout: str,
    q: Value,
    k: Value,
    v: Value,
    o: Value,
    lse: Value,
    do: Value,
    *,
    bias_gradient: bool = False,
    **clauses: Unpack[Clauses],
) -> list[Value]:
    """`ck.attention_bwd`: the gradients of `q`, `k` and `v`, and if asked for that of the bias."""
    signature = Signature.of(layout, {"q": q, "k": k, "v": v})
    extents, dtype = dict(signature.extents), _result_dtype(signature, clauses)
    if pages := clauses.get("pages"):
        sequences, entries = shape_of("pages", pages[1])
        extents[pages[0][-1]] = (
            None if sequences is None or entries is None else sequences * entries
        )
    made = [Type(dtype, shape_along(term, extents)) for term in signature.terms]
    if _checks.flag("bias_gradient", bias_gradient):
        if not (bias := clauses.get("bias")):
            raise ArgumentError("bias_gradient needs a bias")
        made.append(bias[1].type)
    return _emit("attention_bwd", signature, [o, lse, do], made, clauses)
