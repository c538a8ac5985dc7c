"""Products with low-bit weights."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from . import _checks, builder
from ._calls import addressable, call
from ._errors import ArgumentError
from ._frameworks import Shape, Tensor
from ._operands import Layout, shape_of
from ._transforms import operator
from ._types import is_float, size_of, type_name
from .builder import Value
from .builder._layouts import indices_of

# GPTQ's first format stores each zero point less one.
Checkpoint = Literal["gptq", "gptq_v2", "awq"]


def _count_blocks(extent: int, size: int) -> int:
    return -(-extent // size)


def _infer_block(shape: Shape, counts: Shape) -> list[int]:
    """Whole blocks, unless the usual ones with a partial last one give as many scales."""
    block = []
    for extent, count in zip(shape, counts, strict=True):
        size = max(extent // max(count, 1), 1)
        if size * count != extent:
            raise ArgumentError(
                f"a scale of shape {counts} does not divide weights of {shape} into whole "
                "blocks; give their size, as in block=(128, 128)"
            )
        if count > 1 and size.bit_count() > 1:
            for usual in (1 << size.bit_length(), 32 * _count_blocks(size, 32)):
                if usual != size and _count_blocks(extent, usual) == count:
                    raise ArgumentError(
                        f"{count} scales along {extent} weights may mean blocks of {size}, or of "
                        f"{usual} with a partial last one; give block"
                    )
        block.append(size)
    return block


def _write_dequant_gemm(
    a: Value,
    q: Value,
    scale: Value,
    zero_point: Value | None,
    block: Sequence[int] | None,
    dtype: Any,
    compute: Any,
) -> list[Value]:
    shape, counts = shape_of("weights", q), shape_of("scale", scale)
    if not len(shape) == len(counts) == 2:
        raise ArgumentError(f"weights and scale must be matrices, but are {shape} and {counts}")
    if not (inputs := shape_of("a", a)):
        raise ArgumentError("a must have at least one axis")
    if block is None:
        block = _infer_block(shape, counts)
    elif not isinstance(block, tuple | list):
        raise ArgumentError(f"block must be a pair, as (1, 128) is, but is {block!r}")
    rows = indices_of(inputs[:-1])
    _checks.extents({"a": (f"{rows}K", inputs), "weights": ("NK", shape)})

    # Weights without their scale would not survive 8 bits, so those take the result's precision.
    is_wide = is_float(a.dtype) and size_of(a.dtype) > 1
    result = type_name(dtype, a.dtype if is_wide else "f32")
    widened = a.dtype if is_wide else "bf16" if result == "bf16" else "f32"
    w = builder.dequant(q, scale, zero_point, block=block, dtype=widened)
    return [builder.gemm(f"{rows}K,NK->{rows}N", a, w, dtype=result, compute=compute)]


def _take_checkpoint(qweight: Tensor, scales: Tensor, qzeros: Tensor | None) -> dict[str, Tensor]:
    """With the words of int32 as bytes."""

    def view_bytes(name: str, x: Any) -> Tensor:
        layout = None if x is None else Layout.of(x := addressable("dequant_gemm", x))
        if not layout or layout.dtype != "i32" or len(layout.shape) != 2 or layout.strides:
            raise ArgumentError(f"a checkpoint's {name} must be a contiguous matrix of int32")
        torch = sys.modules.get("torch")
        return x.view(torch.uint8 if torch and isinstance(x, torch.Tensor) else np.uint8)

    weights, zero_point = view_bytes("qweight", qweight), view_bytes("qzeros", qzeros)
    return {"weights": weights, "scale": scales, "zero_point": zero_point}


@dataclass(frozen=True)
class _Stored:
    """A checkpoint's tensors, with an index for each digit of k and of n."""

    tensors: tuple[Value, Value, Value]
    terms: tuple[str, str, str]
    # The indices of k and of n, from the slowest. `p` counts the two of a pair along k.
    depth: str
    columns: str
    extents: dict[str, int]


def _describe_checkpoint(weights: Value, scale: Value, zeros: Value, packed: Checkpoint) -> _Stored:
    rows, nibbles = shape_of("qweight", weights)
    k, n = (rows, nibbles) if packed == "awq" else (8 * rows, nibbles // 8)
    groups = shape_of("scales", scale)[0] if scale.shape else 0
    if scale.shape != (groups, n) or zeros.shape != (groups, n) or not groups or k % (8 * groups):
        words = shape_of("qzeros", zeros)[0], shape_of("qzeros", zeros)[1] // 8
        raise ArgumentError(
            f"{packed}'s weights of k = {k} and n = {n} need scales of (groups, n) and qzeros of "
            f"(groups, n / 8), with groups of a multiple of 8, but have {scale.shape} and {words}"
        )
    extents = {"g": groups, "w": k // groups // 8, "y": 4, "p": 2, "a": n // 8, "b": 2, "c": 4}
    # A word of GPTQ's has eight values of k. One of AWQ's has the columns 0, 2, 4, 6, 1, 3, 5, 7.
    terms = ("gwypabc", "gacb", "gabc") if packed == "awq" else ("gwacbyp", "gacb", "gacb")
    weights, scale, zeros = (
        builder.reshape(x, [extents[index] for index in term])
        for x, term in zip((weights, scale, zeros), terms, strict=True)
    )
    return _Stored((weights, scale, zeros), terms, "gwyp", "acb", extents)


def _write_checkpoint_gemm(
    a: Value,
    weights: Value,
    scale: Value,
    zeros: Value,
    packed: Checkpoint,
    dtype: Any,
    compute: Any,
) -> list[Value]:
    stored, inputs = _describe_checkpoint(weights, scale, zeros, packed), shape_of("a", a)
    depth, columns = ([stored.extents[i] for i in term] for term in (stored.depth, stored.columns))
    if inputs[-1:] != (math.prod(depth),):
        raise ArgumentError(f"a must end in an axis of {math.prod(depth)}, but is {inputs}")
    if not is_float(a.dtype) or size_of(a.dtype) == 1:
        raise ArgumentError(f"with {packed}, a must be floats of 16 bits or more, not {a.dtype}")
    real = "f64" if a.dtype == "f64" else "f32"

    def dequantize(weight: Value, factor: Value, zero: Value) -> Value:
        zero = builder.convert(zero, real)
        zero = builder.apply("arith.addf", zero, 1) if packed == "gptq" else zero
        whole = builder.apply("arith.subf", builder.convert(weight, real), zero)
        product = builder.apply("arith.mulf", whole, builder.convert(factor, real))
        return builder.convert(product, a.dtype)

    term = stored.terms[0]
    w = builder.map(f"{','.join(stored.terms)}->{term}", stored.tensors, dequantize)
    rows = builder.reshape(a, [math.prod(inputs[:-1]), *depth])
    layout = f"m{stored.depth},{term}->m{stored.columns}"
    y = builder.gemm(layout, rows, w, dtype=type_name(dtype, a.dtype), compute=compute)
    return [builder.reshape(y, [*inputs[:-1], math.prod(columns)])]


def _write_prepack(weights: Value, scale: Value, zeros: Value, packed: Checkpoint) -> list[Value]:
    stored = _describe_checkpoint(weights, scale, zeros, packed)
    (weights, scale, zeros), terms, columns = stored.tensors, stored.terms, stored.columns

    def join(weight: Value, place: Value) -> Value:
        shifted = builder.apply("arith.muli", builder.convert(weight, "i32"), place)
        return builder.convert(builder.fold("sum", shifted)[0], "ui8")

    def widen(zero: Value) -> Value:
        return builder.apply("arith.addi", builder.convert(zero, "ui8"), int(packed == "gptq"))

    places = weights.program.constant(np.array([1, 16], np.int32))
    results = [
        *builder.reduce(f"{terms[0]},p->{columns}gwy", [weights, places], join, over="p"),
        builder.map(f"{terms[1]}->{columns}g", [scale], lambda x: x),
        builder.map(f"{terms[2]}->{columns}g", [zeros], widen),
    ]
    return [builder.collapse(x, [3, len(shape_of("x", x)) - 3]) for x in results]


def prepack(
    qweight: Tensor,
    scales: Tensor,
    qzeros: Tensor,
    packed: Checkpoint,
    *,
    target: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """A checkpoint's weights, scales and zero points as `dequant_gemm` reads them fastest.

    Pass them to it with `packed="ui4"`.
    """
    options = (_checks.choice("packed", packed, Checkpoint),)
    inputs, pairs = (
        _take_checkpoint(qweight, scales, qzeros),
        {"weights": "ui4", "zero_point": "ui4"},
    )
    made: tuple[Tensor, Tensor, Tensor] = call(
        "prepack", _write_prepack, inputs, options, target, pairs
    )
    return made


@operator
def dequant_gemm(
    a: Tensor,
    weights: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    block: tuple[int, int] | None = None,
    packed: Any = None,
    dtype: Any = None,
    compute: Any = None,
    target: str | None = None,
    tuning_db: Any = None,
) -> Tensor:
    """`a @ ((weights - zero_point) * scale).T`, with a scale and a zero point for each block.

    `block` has a block's extents; the last along an axis may be partial. By default whole blocks
    are inferred from the shape of `scale`. With `packed`, a 4-bit type, the weights are uint8
    that hold two of it each. With "gptq", "gptq_v2" or "awq", the three tensors are a
    checkpoint's `qweight`, `scales` and `qzeros`. `compute` is as in `gemm`.
    """
    inputs = {"a": a, "weights": weights, "scale": scale, "zero_point": zero_point}
    if isinstance(packed, str) and packed in get_args(Checkpoint):
        if block is not None:
            raise ArgumentError(
                f"the scales of {packed} say what a block is, so block must be None"
            )
        inputs |= _take_checkpoint(weights, scale, zero_point)
        pairs = {"weights": "ui4", "zero_point": "ui4"}
        return call(
            "dequant_gemm",
            _write_checkpoint_gemm,
            inputs,
            (packed, dtype, compute),
            target,
            pairs,
            tuning_db,
        )
    pairs = {} if packed is None else {"weights": type_name(packed)}
    return call(
        "dequant_gemm",
        _write_dequant_gemm,
        inputs,
        (block, dtype, compute),
        target,
        pairs,
        tuning_db,
    )
