"""Products, pooling, reductions and normalizations."""

import dataclasses
import functools
import string
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .._graph import elementwise, indexing, pooling, products, reductions, sizes
from .._graph.arrays import Array, UnsupportedError
from .._graph.products import Convolution, Windows
from .._graph.scalars import FUNCTIONS, Scalar, where, widen
from .._graph.sizes import Size
from .._types import type_name
from ._quantization import Quantized, multiply, quantize
from ._registry import Node, converts, read_type

Ints = Sequence[int]


def _multiply_matrices(node: Node, a: Any, b: Any) -> Array:
    channels = -1 if len(b.shape) > 1 else None
    return multiply(node, products.matmul, a, b, (channels, -1), a.shape[-1])


@converts("MatMul", raw=[0, 1])
def _matmul(node: Node, a: Any, b: Any) -> Array:
    return elementwise.cast(_multiply_matrices(node, a, b), type_name(a.dtype))


@converts("MatMulInteger", raw=[2, 3])
def _matmul_integers(node: Node, a: Array, b: Array, of_a: Any = None, of_b: Any = None) -> Array:
    return _multiply_matrices(
        node, Quantized.of(a, None, of_a, -2), Quantized.of(b, None, of_b, -1)
    )


def _requantize(node: Node, x: Array, scale: Any, zero_point: Any) -> Array:
    return quantize(node, x, elementwise.cast(node.lift(scale), "f32"), zero_point)


@converts("QLinearMatMul", raw=[1, 2, 4, 5, 6, 7])
def _matmul_quantized(node: Node, a: Array, *rest: Any) -> Array:
    a_scale, a_zero, b, b_scale, b_zero = rest[:5]
    left, right = Quantized.of(a, a_scale, a_zero, -2), Quantized.of(b, b_scale, b_zero, -1)
    return _requantize(node, _multiply_matrices(node, left, right), *rest[5:])


@converts("Gemm", raw=[0, 1])
def _gemm(
    node: Node,
    a: Any,
    b: Any,
    c: Array | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,  # noqa: N803
    transB: int = 0,  # noqa: N803
) -> Array:
    is_turned = transA and len(a.shape) > 1

    def product(x: Array, y: Array, **clauses: Any) -> Array:
        x, y = x.move(-1, -2) if is_turned else x, y.move(1, 0) if transB else y
        return products.matmul(x, y, **clauses)

    sums = multiply(node, product, a, b, (1 - transB, -1), b.shape[transB])

    def finish(total: Scalar, *addend: Scalar) -> Any:
        real = total.value.dtype if total.is_real or alpha == beta == 1 else "f64"
        total = total.to(real) if alpha == 1 else total.to(real) * alpha
        return (
            total + (addend[0].to(real) if beta == 1 else addend[0].to(real) * beta)
            if addend
            else total
        )

    return elementwise.apply(finish, type_name(a.dtype), sums, *([c] if c and beta else []))


def _read_term(term: str, rank: int) -> list[Any]:
    """The axes of an ellipsis count from its end."""
    before, dots, after = term.partition("...")
    return [*before, *range(len(before + after) - rank if dots else 0, 0), *after]


def _take_diagonals(x: Array, labels: list[Any]) -> tuple[Array, list[Any]]:
    for label in {own for own in labels if labels.count(own) > 1}:
        axes = [axis for axis, own in enumerate(labels) if own == label]
        x = indexing.gather(
            x, dict.fromkeys(axes, elementwise.count(x.program, x.shape[axes[0]])), 0
        )
        labels = [label, *(own for own in labels if own != label)]
    return x, labels


@converts("Einsum")
def _einsum(node: Node, *inputs: Array, equation: str) -> Array:
    given, arrow, made = equation.replace(" ", "").partition("->")
    terms = zip(inputs, given.split(","), strict=True)
    operands = [_take_diagonals(x, _read_term(term, x.ndim)) for x, term in terms]
    batch = len({label for _, labels in operands for label in labels if isinstance(label, int)})
    made = (
        made
        if arrow
        else "..." + "".join(x for x in sorted(string.ascii_letters) if given.count(x) == 1)
    )
    result = _read_term(made, batch + len(made.replace("...", "")))
    (x, labels), *rest = operands
    if not rest:
        summed = [axis for axis, label in enumerate(labels) if label not in result]
        x = reductions.aggregate("sum", x, summed).squeeze(*summed) if summed else x
        return x.transpose(map([own for own in labels if own in result].index, result))
    for i, (y, own) in enumerate(rest):
        later = [*result, *(label for _, others in rest[i + 1 :] for label in others)]
        kept = [label for label in dict.fromkeys(later) if label in labels + own]
        x, labels = elementwise.cast(products.contract(x, labels, y, own, kept), y.dtype), kept
    return x


def _slide(
    image: Sequence[Size],
    taps: Sequence[Size],
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
    kernel_shape: Ints = (),
    **others: Any,
) -> Windows:
    if others:
        raise UnsupportedError(f"the attribute {others.popitem()[0]!r} is not supported")
    ones, pads = [1] * len(taps), pads or [0] * 2 * len(taps)
    windows = Windows(
        taps, strides or ones, dilations or ones, pads[: len(taps)], pads[len(taps) :]
    )
    if not auto_pad.startswith("SAME"):
        return windows
    output = [(n + step - 1) // step for n, step in zip(image, windows.stride, strict=True)]
    return _divide_padding(windows, windows.covering(image, output).end, auto_pad)


def _divide_padding(windows: Windows, totals: Sequence[Size], auto_pad: str) -> Windows:
    less, more = [n // 2 for n in totals], [n - n // 2 for n in totals]
    begin, end = (less, more) if auto_pad == "SAME_UPPER" else (more, less)
    return dataclasses.replace(windows, begin=begin, end=end)


def _convolve(node: Node, x: Any, w: Any, group: int = 1, **attributes: Any) -> Array:
    convolution = Convolution(_slide(x.shape[2:], w.shape[2:], **attributes), group)
    return multiply(node, convolution.forward, x, w, (0, 1), sizes.product(w.shape[1:]))


@converts("Conv", raw=[0, 1])
def _conv(node: Node, x: Any, w: Any, bias: Array | None = None, **attributes: Any) -> Array:
    return products.add_bias(_convolve(node, x, w, **attributes), bias, type_name(x.dtype))


@converts("ConvInteger", raw=[2, 3])
def _conv_integers(
    node: Node, x: Array, w: Array, of_x: Any = None, of_w: Any = None, **attributes: Any
) -> Array:
    return _convolve(
        node, Quantized.of(x, None, of_x, 1), Quantized.of(w, None, of_w, 0), **attributes
    )


@converts("QLinearConv", raw=[1, 2, 4, 5, 6, 7])
def _conv_quantized(node: Node, x: Array, *rest: Any, **attributes: Any) -> Array:
    x_scale, x_zero, w, w_scale, w_zero = rest[:5]
    operands = Quantized.of(x, x_scale, x_zero, 1), Quantized.of(w, w_scale, w_zero, 0)
    sums = _convolve(node, *operands, **attributes)
    if bias := rest[7] if rest[7:] else None:
        scales = node.lift(rest[0]).reshape([]), node.lift(rest[3])
        sums = products.add_bias(
            sums,
            elementwise.apply(lambda b, s, t: b.to("f32") * (s * t), "f32", bias, *scales),
            "f32",
        )
    return _requantize(node, sums, *rest[5:7])


@converts("ConvTranspose")
def _conv_transpose(
    node: Node,
    y: Array,
    w: Array,
    bias: Array | None = None,
    *,
    group: int = 1,
    auto_pad: str = "NOTSET",
    output_padding: Ints = (),
    output_shape: Ints = (),
    **attributes: Any,
) -> Array:
    windows, output = _slide((), w.shape[2:], **attributes), y.shape[2:]
    axes = zip(
        output, windows.stride, windows.reach, output_padding or [0] * len(output), strict=True
    )
    whole = [(n - 1) * step + reach + extra for n, step, reach, extra in axes]
    image: Sequence[Size] = output_shape[-len(output) :]
    if auto_pad.startswith("SAME") and not image:
        image = [n * step for n, step in zip(output, windows.stride, strict=True)]
    if image:
        totals = [sizes.maximum(n - m, 0) for n, m in zip(whole, image, strict=True)]
        windows = _divide_padding(windows, totals, auto_pad)
    else:
        image = [n - b - e for n, b, e in zip(whole, windows.begin, windows.end, strict=True)]
    return products.add_bias(Convolution(windows, group).transposed(y, w, image), bias, y.dtype)


def _round_up(windows: Windows, image: Sequence[Size], ceil_mode: int) -> Windows:
    """Adds the last, partial window, unless that would start in the padding."""
    if not ceil_mode:
        return windows
    axes = zip(image, windows.begin, windows.end, windows.reach, windows.stride, strict=True)
    output = [
        sizes.minimum(n + b + e - reach + step - 1, n + b - 1) // step + 1
        for n, b, e, reach, step in axes
    ]
    return windows.covering(image, output)


@converts("MaxPool")
def _max_pool(
    node: Node,
    x: Array,
    *,
    kernel_shape: Ints,
    ceil_mode: int = 0,
    storage_order: int = 0,
    **attributes: Any,
) -> list[Array]:
    image = x.shape[2:]
    windows = _round_up(_slide(image, kernel_shape, **attributes), image, ceil_mode)
    y, *positions = pooling.max_pool(x, windows, with_positions=any(node.outputs[1:]))
    if not positions:
        return [y]

    def locate(position: Scalar, n: Scalar, c: Scalar, channels: Scalar, *extents: Scalar) -> Any:
        own = position.like(0) if storage_order else position
        for extent in extents[::-1] if storage_order else ():
            own, position = own * extent + position.fmod(extent), position / extent
        return functools.reduce(FUNCTIONS["mul"], extents, n * channels + c) + own

    counts = (elementwise.count_along(y, axis) for axis in (0, 1))
    numbers = (node.number(n, "i64") for n in x.shape[1:])
    return [y, elementwise.apply(locate, "i64", *positions, *counts, *numbers)]


@converts("AveragePool")
def _average_pool(
    node: Node,
    x: Array,
    *,
    kernel_shape: Ints,
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    **attributes: Any,
) -> Array:
    written = _slide(x.shape[2:], kernel_shape, **attributes)
    windows = _round_up(written, x.shape[2:], ceil_mode)
    sums = pooling.add_windows(x, windows)
    return pooling.divide_by_taps(
        sums, windows, x.shape[2:], written if count_include_pad else None, x.dtype
    )


@converts("LRN")
def _normalize_locally(
    node: Node, x: Array, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1
) -> Array:
    squares = elementwise.apply(lambda e: e * e, widen(x.dtype), x).move(1, -1)
    rows = squares.reshape([x.shape[0], sizes.product(x.shape[2:]), x.shape[1]])
    sums = pooling.add_windows(rows, Windows([size], [1], [1], [(size - 1) // 2], [size // 2]))
    near = sums.reshape(squares.shape).move(-1, 1)
    return elementwise.apply(
        lambda e, total: e / (bias + total * (alpha / size)) ** beta, x.dtype, x, near
    )


def _reduce(
    kind: str,
    node: Node,
    x: Array,
    axes: Ints | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Array:
    if not axes and noop_with_empty_axes:
        return x
    axes = axes or range(x.ndim)
    if kind in ("max", "min") and any(x.shape[axis] == 0 for axis in axes) and x.dtype == "i1":
        made = node.number(kind == "min", "i1").broadcast(
            reductions.aggregate("sum", x, axes).shape
        )
    else:
        made = reductions.aggregate(kind, x, axes)
    return made if keepdims else made.squeeze(*axes)


for _op, _kind in {
    "Sum": "sum",
    "Mean": "mean",
    "Prod": "product",
    "Max": "max",
    "Min": "min",
}.items():
    converts(f"Reduce{_op}", known=[1])(partial(_reduce, _kind))
converts("GlobalAveragePool")(lambda node, x: _reduce("mean", node, x, range(2, x.ndim)))
converts("GlobalMaxPool")(lambda node, x: _reduce("max", node, x, range(2, x.ndim)))


def _find(
    kind: str, node: Node, x: Array, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Array:
    _, found = reductions.find_extreme(
        kind, indexing.flip(x, axis) if select_last_index else x, [axis]
    )
    if select_last_index:
        found = elementwise.apply(
            FUNCTIONS["sub"], "i64", node.number(x.shape[axis] - 1, "i64"), found
        )
    return found if keepdims else found.squeeze(axis)


converts("ArgMax")(partial(_find, "max"))
converts("ArgMin")(partial(_find, "min"))


def _list_axes(node: Node, x: Array, axis: int | None) -> Ints:
    """Before opset 13, a softmax takes all axes from `axis` on."""
    if node.opset >= 13:
        return [-1 if axis is None else axis]
    return range((1 if axis is None else axis) % x.ndim, x.ndim)


@converts("Softmax")
def _softmax(node: Node, x: Array, *, axis: int | None = None) -> Array:
    return reductions.softmax(x, _list_axes(node, x, axis), x.dtype)


@converts("LogSoftmax")
def _log_softmax(node: Node, x: Array, *, axis: int | None = None) -> Array:
    return reductions.softmax(x, _list_axes(node, x, axis), x.dtype, is_log=True)


@converts("Hardmax")
def _hardmax(node: Node, x: Array, *, axis: int | None = None) -> Array:
    axes = _list_axes(node, x, axis)
    rows = x.reshape([*x.shape[: axes[0]], sizes.product(x.shape[axes[0] :])]) if axes[1:] else x
    _, found = reductions.find_extreme("max", rows, axes[:1])
    positions = elementwise.count_along(rows, axes[0])
    return elementwise.apply(lambda i, j: i.equals(j), x.dtype, found, positions).reshape(x.shape)


@converts("TopK", known=[1])
def _top_k(
    node: Node, x: Array, k: Any, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> list[Array]:
    return reductions.top_k(x, np.ravel(k).tolist()[0], axis, smallest=not largest)


@converts("CumSum", known=[1])
def _cumsum(node: Node, x: Array, axis: Any, *, exclusive: int = 0, reverse: int = 0) -> Array:
    axis = np.ravel(axis).item() % x.ndim
    x = indexing.flip(x, axis) if reverse else x
    if exclusive:
        shift = [(1, -1) if i == axis else (0, 0) for i in range(x.ndim)]
        x = indexing.pad(x, shift, node.number(0, x.dtype))
    sums = reductions.accumulate(x, axis, x.dtype)
    return indexing.flip(sums, axis) if reverse else sums


@converts("LayerNormalization")
def _layer_norm(
    node: Node,
    x: Array,
    scale: Array,
    bias: Array | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Array]:
    y, *statistics = reductions.normalize(x, range(axis % x.ndim, x.ndim), epsilon, scale, bias)
    return [y, *(elementwise.cast(own, read_type(stash_type)) for own in statistics)]


@converts("RMSNormalization")
def _rms_norm(
    node: Node,
    x: Array,
    scale: Array,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Array:
    y, *_ = reductions.normalize(
        x, range(axis % x.ndim, x.ndim), epsilon, scale, None, is_centred=False
    )
    return elementwise.cast(y, scale.dtype)


def _normalize_channels(
    x: Array, axes: Ints, epsilon: float, scale: Array, bias: Array
) -> list[Array]:
    return reductions.normalize(
        x, axes, epsilon, *(own.unsqueeze(*range(1, x.ndim - 1)) for own in (scale, bias))
    )


@converts("InstanceNormalization")
def _instance_norm(
    node: Node, x: Array, scale: Array, bias: Array, *, epsilon: float = 1e-5
) -> Array:
    return _normalize_channels(x, range(2, x.ndim), epsilon, scale, bias)[0]


@converts("BatchNormalization")
def _batch_norm(
    node: Node,
    x: Array,
    scale: Array,
    bias: Array,
    *running: Array,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,
) -> list[Array]:
    if not spatial or (any(node.outputs[1:]) and not training_mode):
        raise UnsupportedError("this form of an old opset is not supported")
    if not training_mode:
        return [reductions.apply_statistics(x, running[0], running[1], epsilon, scale, bias)]
    axes = [0, *range(2, x.ndim)]
    moments = reductions.reduce(
        lambda row, e: row.fold("moments", e), [x], axes, [widen(x.dtype)] * 2
    )
    mean, variance = (own.squeeze(*axes) for own in moments)
    updated = (
        elementwise.apply(
            lambda a, b: a * momentum + b.to(a.value.dtype) * (1 - momentum), old.dtype, old, new
        )
        for old, new in zip(running, (mean, variance), strict=True)
    )
    return [reductions.apply_statistics(x, mean, variance, epsilon, scale, bias), *updated]


@converts("LpNormalization")
def _normalize_lengths(node: Node, x: Array, *, axis: int = -1, p: int = 2) -> Array:
    def divide(row: reductions.Row, e: Scalar) -> list[Scalar]:
        length = row.sum(abs(e)) if p == 1 else row.sum(e * e).call("sqrt")
        return [where(length.equals(0), length, e / length)]

    return reductions.reduce(divide, [x], [axis], [x.dtype], whole=1)[0]
