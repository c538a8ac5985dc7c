"""Appends keys and values to flash-attention's caches, and rotates them and the queries.

The letters are b for sequences, k and q for their new positions, h and H for heads, d for the
elements of one, r for its pairs, p for pages and s for the rows of one.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from . import _devices, _operators, builder
from ._cache import Memo
from ._errors import ArgumentError
from ._frameworks import framework_of
from ._module import Function
from ._torch_attention_programs import Kind
from ._types import type_name
from .builder import Program, Value

TERMS = {
    "k_cache": "pshd",
    "v_cache": "pshd",
    "k": "bkhd",
    "v": "bkhd",
    "lengths": "b",
    "table": "bp",
    "q": "bqHd",
    "cos": "sr",
    "sin": "sr",
}

_functions: Memo[Function] = Memo()


def _positions(lengths: Value, x: Value, step: int) -> Value:
    """For each new token of `x`, `step` further on than the one before it."""

    def body(length: Value, stride: Value) -> Value:
        own = builder.convert(builder.index(x.program, "k"), length.dtype)
        return builder.apply("arith.addi", length, builder.apply("arith.muli", own, stride))

    shape = [builder.dim(x, 0), builder.dim(x, 1)]
    steps = builder.full(shape, x.program.constant(step, lengths.dtype))
    return builder.reduce("b,bk->bk", [lengths, steps], body)[0]


def _locate(positions: Value, cache: Value, table: Value | None) -> list[Value]:
    """The page and the row of each position. Past the table, the row is outside the page."""
    if table is None:

        def sequence(position: Value) -> Value:
            return builder.convert(builder.index(cache.program, "b"), position.dtype)

        return [builder.reduce("bk->bk", [positions], sequence)[0], positions]

    def extent(x: Value) -> Value:
        dynamic = builder.dim(x, 1)
        assert isinstance(dynamic, Value)
        return builder.convert(dynamic, positions.dtype)

    def row(position: Value, size: Value, entries: Value) -> Value:
        is_listed = builder.compare("ult", builder.apply("arith.divui", position, size), entries)
        return builder.select(is_listed, builder.apply("arith.remui", position, size), -1)

    size, entries = extent(cache), extent(table)
    entry = builder.map("bk,->bk", [positions, size], lambda *x: builder.apply("arith.divui", *x))
    rows = builder.map("bk,,->bk", [positions, size, entries], row)
    return [builder.gather("bp,bk->bk", table, entry), rows]


def _write(kinds: Mapping[str, Kind], interleaved: bool, advances: bool) -> Program:
    program = Program("append")
    x = {
        label: program.argument(kind.dtype, kind.shape, strides=kind.strides())
        for label, kind in kinds.items()
    }

    def rotate(y: Value, positions: Value) -> Value:
        cos, sin = (builder.gather("sr,bk->bkr", x[label], positions) for label in ("cos", "sin"))
        return builder.rotary("bkhd,bkr,bkr->bkhd", y, cos, sin, interleaved=interleaved)

    positions = _positions(x["lengths"], x["k"], 1)
    places = _locate(positions, x["k_cache"], x.get("table"))
    keys = rotate(x["k"], positions) if "cos" in x else x["k"]
    for label, new in (("k_cache", keys), ("v_cache", x["v"])):
        written = builder.scatter("pshd,bkhd,bk,bk->pshd", x[label], new, *places)
        program.result(written, strides=kinds[label].strides(), alias=x[label])
    if "cos" in x:
        program.result(rotate(x["q"], _positions(x["lengths"], x["q"], int(advances))))
    return program


def _check(given: Mapping[str, Tensor]) -> None:
    for label in "kv":
        new, cache = given[label], given[f"{label}_cache"]
        wanted = (len(given["lengths"]), given["k"].shape[1], *cache.shape[2:])
        if new.shape != wanted or new.dtype != cache.dtype:
            raise ArgumentError(
                f"{label} must be {cache.dtype} of {wanted}, but is {new.dtype} of {(*new.shape,)}"
            )
    if (cos := given.get("cos")) is not None:
        length = given["k_cache"].shape[1] * (given["table"].shape[1] if "table" in given else 1)
        if cos.shape != given["sin"].shape or len(cos) < length:
            raise ArgumentError(
                f"rotary_cos and rotary_sin need one shape, with {length} rows or more"
            )


def _describe(x: Tensor, term: str) -> Kind:
    shape = tuple(n if own in "hHdr" else None for own, n in zip(term, x.shape, strict=True))
    return Kind(type_name(x.dtype), term, shape, x.stride(-1) == 1)


def _append(
    k_cache: Tensor,
    v_cache: Tensor,
    others: list[Tensor | None],
    interleaved: bool,
    advances: bool,
) -> Tensor:
    named = zip(TERMS, (k_cache, v_cache, *others), strict=True)
    given = {label: x.detach() for label, x in named if x is not None}
    _check(given)
    kinds = {label: _describe(x, TERMS[label]) for label, x in given.items()}
    arguments = (*given.values(),)
    framework = framework_of(arguments)
    target = _devices.default_target(framework.gpu, framework.is_cuda)
    key = (*kinds.items(), interleaved, advances, target)
    if (function := _functions.get(key)) is None:
        program = _write(kinds, interleaved, advances)
        function = _functions[key] = _operators.compile_call(program, target, given)
    _operators.latest.function = function
    rotated = _allocate(k_cache, v_cache, others)
    function._launch(framework, arguments, (*arguments[:2], rotated)[: 2 + ("q" in given)])
    return rotated


def _allocate(k_cache: Tensor, _: Tensor, others: list[Tensor | None], *switches: bool) -> Tensor:
    q = dict(zip([*TERMS][2:], others, strict=True))["q"]
    return k_cache.new_empty(0) if q is None else q.new_empty(q.shape)


# It takes the tensors of TERMS in order, and gives the rotated queries if it has them. With
# `advances` each query is one position further on, and otherwise all are at the first new one.
append = torch.library.custom_op(
    "ck_mlir::append_to_caches",
    _append,
    mutates_args=("k_cache", "v_cache"),
    schema="(Tensor(a!) k_cache, Tensor(b!) v_cache, Tensor?[] others, bool interleaved, "
    "bool advances) -> Tensor",
)
append.register_fake(_allocate)
