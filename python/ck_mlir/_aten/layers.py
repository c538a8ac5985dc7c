"""Products, reductions, normalizations and pooling."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .._graph import elementwise, pooling, products, reductions
from .._graph.arrays import Array, UnsupportedError
from .._graph.products import Attention, Convolution, Windows
from .._graph.scalars import Scalar, widen
from .._graph.sizes import Size
from .._torch_attention import EXTRAS, Options
from .._types import is_float
from .registry import Call, converts

Sizes = Sequence[Size]


@converts("mm", "bmm", "mv", "dot")
def _multiply(call: Call, a: Array, b: Array, out_dtype: Any = None) -> Array:
    # Rows in another order than the result's are copied, which the kernel that makes them can do.
    stored = [x.axis for x in a.axes[-2] if x.axis is not None] if a.ndim > 1 else []
    a = a if stored == sorted(stored) else a.merge(-2)
    return products.matmul(a, b, compute=call.get_compute(a, "matmul"))


@converts("addmm.default", "baddbmm.default")
def _add_product(
    call: Call, c: Array, a: Array, b: Array, *, beta: float = 1, alpha: float = 1
) -> Array:
    def body(total: Scalar, addend: Scalar) -> Any:
        total, addend = total if alpha == 1 else total * alpha, addend.to(total.value.dtype)
        return total if beta == 0 else total + (addend if beta == 1 else addend * beta)

    return elementwise.apply(body, call.dtype, _multiply(call, a, b), c)


def _spread(values: Sizes, rank: int) -> list[Size]:
    return [*values] * (rank // len(values))


def _slide(taps: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes) -> Windows:
    stride, padding, dilation = (_spread(x, len(taps)) for x in (stride, padding, dilation))
    return Windows(taps, stride, dilation, padding, padding)


@converts("convolution")
def _convolve(
    call: Call,
    x: Array,
    w: Array,
    bias: Array | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
) -> Array:
    convolution = Convolution(_slide(w.shape[2:], stride, padding, dilation), groups)
    compute = call.get_compute(x, "conv")
    if transposed:
        sums = convolution.transposed(x, w, call.shape[2:], compute=compute)
    else:
        sums = convolution.compute(call.shape, {"compute": compute}, x=x, w=w)
    return products.add_bias(sums, bias, call.dtype)


@converts("convolution_backward")
def _convolve_backward(
    call: Call,
    dy: Array,
    x: Array,
    w: Array,
    bias_sizes: Any,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
    output_mask: Sequence[bool],
) -> list[Array | None]:
    windows = _slide(w.shape[2:], stride, padding, dilation)
    windows = windows.covering(dy.shape[2:], x.shape[2:]) if transposed else windows
    compute: Callable[..., Array] = partial(
        Convolution(windows, groups).compute, clauses={"compute": call.get_compute(x, "conv")}
    )
    given, own = ("x", "y") if transposed else ("y", "x")
    return [
        compute(x.shape, w=w, **{given: dy}) if output_mask[0] else None,
        compute(w.shape, **{given: dy, own: x}) if output_mask[1] else None,
        _aggregate("sum", call, dy, [0, *range(2, dy.ndim)]) if output_mask[2] else None,
    ]


def _list_axes(x: Array, dim: int | Sequence[int] | None) -> Sequence[int]:
    return [dim] if isinstance(dim, int) else dim or range(x.ndim)


def _drop(x: Array, axes: Sequence[int], keepdim: bool) -> Array:
    return x if keepdim or not x.ndim else x.squeeze(*axes)


def _aggregate(
    kind: str, call: Call, x: Array, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Array:
    axes = _list_axes(x, dim)
    x = elementwise.cast(x, call.dtype) if dtype else x
    return _drop(reductions.aggregate(kind, x, axes, call.dtype), axes, keepdim)


converts("sum")(partial(_aggregate, "sum"))
converts("mean")(partial(_aggregate, "mean"))
converts("prod")(partial(_aggregate, "product"))
converts("amax", "max.default")(partial(_aggregate, "max"))
converts("amin", "min.default")(partial(_aggregate, "min"))


@converts("any")
def _any(call: Call, x: Array, dim: Any = None, keepdim: bool = False) -> Array:
    axes = dim if dim == [] else _list_axes(x, dim)
    [found] = reductions.reduce(
        lambda row, e: [row.fold("max", e.to("i1"))[0] > 0], [x], axes, ["i1"]
    )
    return _drop(found, axes, keepdim)


def _find(kind: str, call: Call, x: Array, dim: int | None = None, keepdim: bool = False) -> Any:
    axes = _list_axes(x, dim)
    return [_drop(own, axes, keepdim) for own in reductions.find_extreme(kind, x, axes)]


converts("max.dim")(partial(_find, "max"))
converts("min.dim")(partial(_find, "min"))
converts("argmax")(lambda call, x, dim=None, keepdim=False: _find("max", call, x, dim, keepdim)[1])
converts("argmin")(lambda call, x, dim=None, keepdim=False: _find("min", call, x, dim, keepdim)[1])


@converts("var_mean.correction")
def _find_moments(
    call: Call, x: Array, dim: Any = None, *, correction: float | None = None, keepdim: bool = False
) -> list[Array]:
    axes, lost = _list_axes(x, dim), 1 if correction is None else correction

    def body(row: reductions.Row, element: Scalar, count: Scalar) -> list[Scalar]:
        mean, variance = row.fold("moments", element)
        return [variance * (count / (count - lost).maximum(0)) if lost else variance, mean]

    count = elementwise.measure(x, axes if x.ndim else [], widen(x.dtype))
    return [
        _drop(own, axes, keepdim)
        for own in reductions.reduce(body, [x, count], axes, [x.dtype] * 2)
    ]


converts("var.correction")(lambda *args, **kwargs: _find_moments(*args, **kwargs)[0])


@converts("_softmax")
def _softmax(call: Call, x: Array, dim: int, half_to_float: bool) -> Array:
    return reductions.softmax(x, [dim], call.dtype)


@converts("_log_softmax")
def _log_softmax(call: Call, x: Array, dim: int, half_to_float: bool) -> Array:
    return reductions.softmax(x, [dim], call.dtype, is_log=True)


@converts("native_layer_norm")
def _layer_norm(
    call: Call, x: Array, shape: Sizes, weight: Array | None, bias: Array | None, eps: float
) -> list[Array]:
    return reductions.normalize(x, range(-len(shape), 0), eps, weight, bias)


@converts("native_group_norm")
def _group_norm(
    call: Call, x: Array, weight: Array | None, bias: Array | None, *rest: Any
) -> list[Array]:
    return reductions.normalize_groups(x, rest[-2], rest[-1], weight, bias)


@converts("_native_batch_norm_legit_no_training")
def _batch_norm(
    call: Call,
    x: Array,
    weight: Array | None,
    bias: Array | None,
    mean: Array,
    variance: Array,
    momentum: float,
    eps: float,
) -> list[Array]:
    inverse = elementwise.apply(lambda e: (e + eps).call("rsqrt"), widen(x.dtype), variance)
    return [reductions.apply_statistics(x, mean, variance, eps, weight, bias), mean, inverse]


@converts("cumsum")
def _cumsum(call: Call, x: Array, dim: int, *, dtype: Any = None) -> Array:
    return reductions.accumulate(elementwise.cast(x, call.dtype), dim, call.dtype)


@converts("topk")
def _top_k(
    call: Call, x: Array, k: Size, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Array]:
    return reductions.top_k(x, k, dim, smallest=not largest)


def _describe_pooling(
    rank: int, x: Array, output: Sizes, taps: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes
) -> tuple[Windows, Windows]:
    """The windows as they are written, and with the padding that rounding up adds."""
    windows = _slide(_spread(taps, rank), stride or taps, padding, dilation)
    is_kept = windows.count(x.shape[-rank:]) == [*output[-rank:]]
    return windows, windows if is_kept else windows.covering(x.shape[-rank:], output[-rank:])


def _with_batch(x: Array, rank: int) -> Array:
    return x if x.ndim == rank + 2 else x.unsqueeze(0)


def _max_pool(
    rank: int,
    call: Call,
    x: Array,
    kernel_size: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    dilation: Sizes = (1,),
    ceil_mode: bool = False,
) -> list[Array]:
    _, windows = _describe_pooling(rank, x, call.shape, kernel_size, stride, padding, dilation)
    results = pooling.max_pool(_with_batch(x, rank), windows, with_positions=call.uses(1))
    return [own if x.ndim == own.ndim else own.squeeze(0) for own in results]


def _max_pool_backward(rank: int, call: Call, dy: Array, x: Array, *rest: Any) -> Array:
    _, windows = _describe_pooling(rank, x, dy.shape, *rest[:4])
    dy, positions, batched = (_with_batch(own, rank) for own in (dy, rest[-1], x))
    return pooling.max_pool_backward(dy, positions, windows, batched.shape).reshape(x.shape)


def _average_pool(
    rank: int,
    call: Call,
    x: Array,
    kernel_size: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    dy: Array | None = None,
) -> Array:
    """With `dy`, its gradient."""
    if not is_float(x.dtype):
        raise UnsupportedError("only floats are averaged")
    output, image = dy.shape if dy else call.shape, x.shape[-rank:]
    written, windows = _describe_pooling(rank, x, output, kernel_size, stride, padding, [1])

    def divide(y: Array, dtype: str) -> Array:
        if divisor_override:
            return elementwise.apply(lambda e: e / divisor_override, dtype, y)
        return pooling.divide_by_taps(
            y, windows, image, written if count_include_pad else None, dtype
        )

    if dy:
        made = pooling.add_windows(divide(_with_batch(dy, rank), widen(x.dtype)), windows, image)
    else:
        made = divide(pooling.add_windows(_with_batch(x, rank), windows), x.dtype)
    return made if x.ndim == made.ndim else made.squeeze(0)


def _average_pool_backward(rank: int, call: Call, dy: Array, *rest: Any) -> Array:
    return partial(_average_pool, dy=dy)(rank, call, *rest)


for _rank in (2, 3):
    converts(f"max_pool{_rank}d_with_indices")(partial(_max_pool, _rank))
    converts(f"max_pool{_rank}d_with_indices_backward")(partial(_max_pool_backward, _rank))
    converts(f"avg_pool{_rank}d")(partial(_average_pool, _rank))
    converts(f"avg_pool{_rank}d_backward")(partial(_average_pool_backward, _rank))


def _describe_attention(
    operands: Sequence[Array], extras: Sequence[Array | None], options: Options, **clauses: Any
) -> Attention:
    given = {name: x for name, x in zip(EXTRAS, extras, strict=True) if x}
    plain = Options(options.scale, causal=options.causal, deterministic=options.deterministic)
    if options != plain or given.keys() - {"bias", "mask"} or operands[0].ndim != 4:
        raise UnsupportedError("it runs as a call of its own")
    q, k, v = operands
    return Attention(q, k, v, scale=options.scale, causal=options.causal, **given, **clauses)


@converts("ck_mlir::attention")
def _attend(call: Call, q: Array, k: Array, v: Array, extras: Any, *fields: Any) -> list[Array]:
    # Heads that a model has repeated for grouped queries are read once.
    repeats = {x.axes[1][-1] if x.ndim == 4 and x.axes[1] else None for x in (k, v)}
    if len(repeats) == 1 and (last := repeats.pop()) and last.axis is None:
        k, v = (Array(x.value, (x.axes[0], x.axes[1][:-1], *x.axes[2:])) for x in (k, v))
    return _describe_attention([q, k, v], extras, Options(*fields)).forward(with_lse=call.uses(1))


@converts("ck_mlir::attention_bwd")
def _attend_backward(
    call: Call, saved: Sequence[Array], for_bias: bool, extras: Any, *fields: Any
) -> list[Array]:
    if for_bias:
        raise UnsupportedError("it runs as a call of its own")
    options = Options(*fields)
    schedule = None if options.deterministic else {"atomics": True}
    return _describe_attention(saved[:3], extras, options, schedule=schedule).backward(*saved[3:])


@converts("ck_mlir::linear")
def _linear(call: Call, x: Array, w: Array, bias: Array | None) -> Array:
    return products.add_bias(products.matmul(x, w.transpose([1, 0])), bias, call.dtype)


@converts("ck_mlir::convolution")
def _convolve_ours(
    call: Call, a: Array, b: Array, bias: Array | None, made: str, shape: Sizes, *geometry: Any
) -> Array:
    stride, padding, dilation, groups = geometry
    given = dict(zip((role for role in "yxw" if role != made), (a, b), strict=True))
    taps = (given["w"].shape if "w" in given else shape)[2:]
    windows = Windows(taps, stride, dilation, padding[: len(taps)], padding[len(taps) :])
    sums = Convolution(windows, groups).compute(shape, {}, **given)
    return products.add_bias(sums, bias, call.dtype)
