"""The layers of language models: attention, rotary embedding and experts."""

from typing import Any

from . import _checks, builder
from ._calls import call
from ._errors import ArgumentError
from ._frameworks import Shape, Tensor
from ._operands import shape_of
from ._transforms import operator
from ._types import is_float, size_of, type_name
from .builder import Value
from .builder._attention import Clauses
from .builder._elementwise import Activation
from .builder._layouts import indices_of


def _split_heads(x: Value, axis: int, split: Shape) -> Value:
    shape = shape_of("x", x)
    groups = [1 + (i == axis) for i in range(len(shape))]
    return builder.expand(x, groups, (*shape[:axis], *split, *shape[axis + 1 :]))


def _write_attention(
    q: Value,
    k: Value,
    v: Value,
    bias: Value | None,
    scale: Value | None,
    causal: bool,
) -> list[Value]:
    queries, keys, values = shape_of("q", q), shape_of("k", k), shape_of("v", v)
    if not 2 <= len(queries) == len(keys) == len(values):
        raise ArgumentError(
            f"q, k and v must have one rank of 2 or more, but are {queries}, {keys} and {values}"
        )
    batch = rows = indices_of(queries[:-2])
    scores, heads = (*queries[:-1], keys[-2]), len(batch) - 1
    is_shared = batch and 0 < keys[heads] < queries[heads] and queries[heads] % keys[heads] == 0
    own = f"{batch[:-1]}G" if is_shared else batch
    _checks.extents(
        {"q": (f"{own}QD", queries), "k": (f"{batch}KD", keys), "v": (f"{batch}KV", values)}
    )
    term = ""
    if bias:
        shape_of("bias", bias)
        bias, term = builder.unbroadcast(bias, f"{batch}QK", scores, "bias")
    if is_shared:
        # Consecutive heads of the queries share one of the keys.
        split, rows = (keys[heads], queries[heads] // keys[heads]), f"{batch}G"
        q = _split_heads(q, heads, split)
        if bias and (axis := term.find(batch[-1])) >= 0:
            bias, term = _split_heads(bias, axis, split), term.replace(batch[-1], rows[-2:])

    clauses: Clauses = {"scale": scale, "causal": causal}
    if bias and bias.dtype == "i1":
        clauses["mask"] = [(term, bias)], lambda keeps: keeps
    elif bias:
        clauses["bias"] = term, bias
    o = builder.attention(f"{rows}QD,{batch}KD,{batch}KV->{rows}QV", q, k, v, **clauses)
    return [builder.collapse(o, [*[1] * heads, 2, 1, 1]) if is_shared else o]


@operator
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    bias: Tensor | None = None,
    scale: float | None = None,
    causal: bool = False,
    target: str | None = None,
    tuning_db: Any = None,
) -> Tensor:
    """`softmax(scale * q @ k.mT + bias) @ v`. `k` and `v` may have fewer heads than `q`.

    A boolean `bias` says which keys take part.
    """
    if scale is not None and not _checks.is_real(scale):
        raise ArgumentError(f"scale must be a number, but is {scale!r}")
    inputs = {
        "q": q,
        "k": k,
        "v": v,
        "bias": bias,
        "scale": None if scale is None else float(scale),
    }
    return call("attention", _write_attention, inputs, (causal,), target, None, tuning_db)


def _result_type(given: Any, a: Value, b: Value) -> str:
    if given is not None:
        return type_name(given)
    floats = [x.dtype for x in (a, b) if is_float(x.dtype)]
    return next((name for name in floats if size_of(name) > 1), "f32" if floats else "i32")


def _narrow_sizes(sizes: Value) -> Value:
    """As i32. What is beyond that must be clamped, like any size that is too large."""
    if sizes.dtype == "i64":
        sizes = builder.apply("arith.minsi", builder.apply("arith.maxsi", sizes, 0), 2**31 - 1)
    return builder.convert(sizes, "i32")


def _write_grouped_gemm(a: Value, b: Value, sizes: Value, dtype: Any) -> list[Value]:
    lhs, rhs, counts = shape_of("a", a), shape_of("b", b), shape_of("sizes", sizes)
    if len(lhs) not in (2, 3) or len(rhs) != 3:
        raise ArgumentError(f"a must be (m, k) or (g, m, k) and b (g, k, n), not {lhs} and {rhs}")
    group = "g" * (len(lhs) - 2)
    if not counts or counts[1:] not in ((), (3,)) or (counts[1:] and not group):
        raise ArgumentError(f"sizes must be (g,), or (g, 3) if a is (g, m, k), not {counts}")
    operands = {"a": (f"{group}mk", lhs), "b": ("gkn", rhs), "sizes": ("gs"[: len(counts)], counts)}
    _checks.extents(operands)
    if is_float(sizes.dtype) or sizes.dtype == "i1":
        raise ArgumentError(f"sizes must be integers, but are {sizes.dtype}")
    layout, groups = (
        f"{group}mk,gkn->{group}mn",
        ("mnk" if counts[1:] else "m", _narrow_sizes(sizes)),
    )
    return [builder.gemm(layout, a, b, groups=groups, dtype=_result_type(dtype, a, b))]


@operator
def grouped_gemm(
    a: Tensor,
    b: Tensor,
    sizes: Tensor,
    *,
    dtype: Any = None,
    target: str | None = None,
    tuning_db: Any = None,
) -> Tensor:
    """`a[g] @ b[g]` for each group, of `sizes[g]` rows, or of the m, n and k in `sizes[g]`.

    If `a` is a matrix, the groups' rows follow each other. The rest of the result is 0.
    """
    inputs = {"a": a, "b": b, "sizes": sizes}
    return call("grouped_gemm", _write_grouped_gemm, inputs, (dtype,), target, None, tuning_db)


def _write_rotary(x: Value, cos: Value, sin: Value, interleaved: bool) -> list[Value]:
    shape, angles = shape_of("x", x), shape_of("cos", cos)
    if not shape or not angles or shape_of("sin", sin) != angles:
        raise ArgumentError(
            f"x needs an axis, and so do cos and sin, of one shape; cos has {angles}"
        )
    term, pairs = indices_of(shape), (*shape[:-1], angles[-1])
    (cos, own), (sin, _) = (
        builder.unbroadcast(y, f"{term[:-1]}R", pairs, "cos") for y in (cos, sin)
    )
    return [builder.rotary(f"{term},{own},{own}->{term}", x, cos, sin, interleaved=interleaved)]


@operator
def rotary(
    x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool = False, target: str | None = None
) -> Tensor:
    """Turns pairs along the last axis of `x`. `cos` and `sin` have an entry for each pair along
    their last axis, and their other axes broadcast."""
    return call("rotary", _write_rotary, {"x": x, "cos": cos, "sin": sin}, (interleaved,), target)


def _dequantize(name: str, w: Value, scale: Value | None, dtype: str) -> Value:
    if not scale:
        return w
    shape, blocks = shape_of(name, w), shape_of(f"{name}_scale", scale)
    if len(blocks) != len(shape) or any(
        count < 1 or n % count for n, count in zip(shape, blocks, strict=True)
    ):
        raise ArgumentError(f"the shape of {name}_scale must divide {shape}, but is {blocks}")
    block = [n // count for n, count in zip(shape, blocks, strict=True)]
    return builder.dequant(w, scale, block=block, dtype=dtype)


def _write_experts(
    x: Value,
    ids: Value,
    weights: Value,
    w1: Value,
    w2: Value,
    w1_scale: Value | None,
    w2_scale: Value | None,
    activation: Activation,
) -> list[Value]:
    w1, w2 = _dequantize("w1", w1, w1_scale, x.dtype), _dequantize("w2", w2, w2_scale, x.dtype)
    return [builder.experts(x, ids, weights, w1, w2, activation=activation)]


@operator
def experts(
    x: Tensor,
    ids: Tensor,
    weights: Tensor,
    w1: Tensor,
    w2: Tensor,
    *,
    activation: Activation = "silu",
    w1_scale: Tensor | None = None,
    w2_scale: Tensor | None = None,
    packed: str | None = None,
    target: str | None = None,
) -> Tensor:
    """A mixture of experts: token `t` goes to the experts `ids[t]`, whose results are weighted.

    `w1[e]` has the rows of the gate and then as many others, and `w2[e]` a row for each column of
    `x`. Low-bit weights have scales for blocks, and may be `packed` as in `dequant_gemm`.
    """
    inputs = {"x": x, "ids": ids, "weights": weights, "w1": w1, "w2": w2}
    inputs |= {"w1_scale": w1_scale, "w2_scale": w2_scale}
    pairs = None if packed is None else {"w1": packed, "w2": packed}
    return call("experts", _write_experts, inputs, (activation,), target, pairs)
