"""The operators in PyTorch's own ops, from which autograd derives their gradients."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ._errors import ArgumentError
from ._types import DTYPES, type_name

TORCH_DTYPES = {name: getattr(torch, dtype.name, None) for name, dtype in DTYPES.items()}
ACTIVATIONS = {
    "relu": torch.relu,
    "relu6": functional.relu6,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "gelu": functional.gelu,
    "fast_gelu": functools.partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
    "hard_swish": functional.hardswish,
}


def get_dtype(dtype: Any) -> Any:
    return dtype if isinstance(dtype, torch.dtype) else TORCH_DTYPES[type_name(dtype)]


def _widen(x: Any) -> Any:
    return (
        x.float() if isinstance(x, Tensor) and x.is_floating_point() and x.element_size() < 4 else x
    )


# An epilogue.


class _Elements(np.lib.mixins.NDArrayOperatorsMixin):
    """A tensor that NumPy's functions take without losing its gradient."""

    NAMES = {"power": "pow", "rint": "round", "equal": "eq", "invert": "bitwise_not"}  # noqa: RUF012

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def _apply(self, function: Any, operands: Sequence[Any], **keywords: Any) -> "_Elements":
        return _Elements(
            function(*(x.tensor if isinstance(x, _Elements) else x for x in operands), **keywords)
        )

    def _apply_numpy(self, name: str, operands: Sequence[Any]) -> "_Elements":
        real = torch.promote_types(self.tensor.dtype, torch.float32)
        lifted = (
            x
            if isinstance(x, _Elements | None)
            else self.tensor.new_full(
                (), float(x), dtype=torch.bool if isinstance(x, bool) else real
            )
            for x in operands
        )
        return self._apply(getattr(torch, self.NAMES.get(name, name)), [*lifted])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None) -> Any:
        return self._apply_numpy(ufunc.__name__, inputs)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        return self._apply_numpy(function.__name__, inputs)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        keywords = {key: x.tensor if isinstance(x, cls) else x for key, x in (kwargs or {}).items()}
        return next(x for x in args if isinstance(x, cls))._apply(function, args, **keywords)

    def __getattr__(self, name: str) -> Any:
        return lambda *args, **kwargs: self._apply(getattr(Tensor, name), [self, *args], **kwargs)


def _spread(parameter: Any, x: Tensor, axes: Sequence[int]) -> Any:
    """A number, or a tensor that lies along `axes` of `x`."""
    if not isinstance(parameter, Tensor) or parameter.numel() == 1:
        return parameter.reshape(()) if isinstance(parameter, Tensor) else parameter
    if parameter.ndim == x.ndim and len(axes) != x.ndim:
        return parameter
    order = sorted(range(len(axes)), key=lambda i: axes[i])
    along = parameter.reshape([x.shape[axis] for axis in axes]).permute(order)
    return along.reshape([x.shape[axis] if axis in axes else 1 for axis in range(x.ndim)])


def _requantize(x: Tensor, requant: Any, channels: Sequence[int]) -> Tensor:
    dtype, x = get_dtype(requant.dtype), x * _spread(requant.scale, x, channels)
    if dtype.is_floating_point:
        return x.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max).to(dtype)
    x = x.nan_to_num(0, math.inf, -math.inf)
    x = x.round() if requant.rounding == "nearest_even" else x.trunc()
    x = x if requant.zero_point is None else x + requant.zero_point
    return x.clamp(*requant.clamp or (torch.iinfo(dtype).min, torch.iinfo(dtype).max)).to(dtype)


def finish(
    x: Tensor, channels: Sequence[int], operands: Sequence[Any], steps: dict[str, Any]
) -> Tensor:
    """Applies a product's keywords to its sums."""
    real = torch.promote_types(x.dtype, torch.float32)
    rows = [axis for axis in range(x.ndim) if axis not in channels]
    for key, axes in (
        ("scale_a", rows),
        ("scale_b", channels),
        ("bias", channels),
        ("scale", channels),
    ):
        if key in steps:
            given = _spread(steps[key], x, axes)
            x = (x + given).to(x.dtype) if key == "bias" else (x.to(real) * given).to(real)
    x = (x + steps["residual"]).to(x.dtype) if "residual" in steps else x
    x = ACTIVATIONS[steps["activation"]](x) if "activation" in steps else x
    if "epilogue" in steps:
        inputs = [torch.as_tensor(own, device=x.device) for own in steps.get("epilogue_inputs", ())]
        real = torch.float64 if any([own.dtype == torch.float64 for own in inputs]) else real  # noqa: C419
        inputs = [own if own.dtype == torch.bool else own.to(real) for own in [x, *inputs]]
        # Dynamo turns NumPy's functions into PyTorch's by itself.
        is_wrapped = not torch.compiler.is_dynamo_compiling()
        made = steps["epilogue"](*([_Elements(own) for own in inputs] if is_wrapped else inputs))
        made = made.tensor if isinstance(made, _Elements) else made
        x = torch.as_tensor(made, device=x.device).to(real).expand(x.shape)
    if "requant" in steps:
        x = _requantize(x.to(real), steps["requant"], channels)
    floats = [own for own in operands if own.is_floating_point and own.itemsize > 1]
    is_alike = floats and floats[0] == floats[-1] and "requant" not in steps
    return x.to(
        get_dtype(steps["dtype"]) if "dtype" in steps else floats[0] if is_alike else x.dtype
    )


# The other operators. Each gives its results, or None for one without a gradient.


def _list_axes(x: Tensor, axis: Any) -> list[int]:
    return [own % x.ndim for own in (range(x.ndim) if axis is None else np.ravel(axis).tolist())]


def _aggregate(function: Callable[..., Tensor]) -> Callable[..., list[Tensor | None]]:
    def define(x: Tensor, axis: Any = None, *, keepdims: bool = False) -> list[Tensor | None]:
        axes = _list_axes(x, axis)
        rows = x.movedim(axes, [*range(len(axes))])[None].flatten(0, len(axes))
        shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
        return [function(rows, 0).reshape(shape)]

    return define


def _softmax(x: Tensor, axis: Any = -1) -> list[Tensor]:
    return [(x - x.logsumexp(_list_axes(x, axis), keepdim=True)).exp()]


def _rms_norm(
    x: Tensor,
    gamma: Any = None,
    *,
    epsilon: float = 1e-5,
    residual: Any = None,
    quantize: Any = None,
) -> list[Tensor]:
    if quantize:
        raise ArgumentError("a quantized result has no gradient; use torch.no_grad or detach")
    x = x if residual is None else x + residual
    y = x * (x.square().mean(-1, keepdim=True) + epsilon).rsqrt()
    return [y if gamma is None else y * gamma, *[x] * (residual is not None)]


def _norm(
    x: Tensor,
    gamma: Any = None,
    beta: Any = None,
    *,
    axis: Any = -1,
    epsilon: float = 1e-5,
    activation: str | None = None,
    statistics: bool = False,
) -> list[Tensor]:
    axes = _list_axes(x, axis)
    variance, mean = torch.var_mean(x, axes, correction=0, keepdim=True)
    inverse = (variance + epsilon).rsqrt()
    y = (x - mean) * inverse * (1 if gamma is None else gamma) + (0 if beta is None else beta)
    y = ACTIVATIONS[activation](y) if activation else y
    return [y, *[mean.squeeze(axes), inverse.squeeze(axes)] * statistics]


def _attention(
    q: Tensor, k: Tensor, v: Tensor, *, bias: Any = None, scale: Any = None, causal: bool = False
) -> list[Tensor]:
    from .torch import scaled_dot_product_attention as attend

    return [attend(q, k, v, bias, is_causal=causal, scale=scale, enable_gqa=True)]


def _rotary(x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool = False) -> list[Tensor]:
    pairs, axis = cos.shape[-1], -1 if interleaved else -2
    a, b = x[..., : 2 * pairs].unflatten(-1, (pairs, 2) if interleaved else (2, pairs)).unbind(axis)
    turned = torch.stack([a * cos - b * sin, b * cos + a * sin], axis).flatten(-2)
    return [torch.cat([turned, x[..., 2 * pairs :]], -1)]


def _take_windows(
    x: Tensor, window: Any, layout: str, fill: float, **geometry: Any
) -> tuple[Tensor, str]:
    """Adds an axis for each tap's letter, after the others."""
    term = layout.replace(" ", "").partition("->")[0]
    image = [letter for letter in "dhw" if letter in term]
    stride = window if geometry.get("stride") is None else geometry["stride"]
    given = window, stride, geometry.get("dilation", 1), geometry.get("padding", 0)
    lists = [own if isinstance(own, tuple) else [own] * len(image) for own in given]
    for letter, taps, step, apart, pad in zip(image, *lists, strict=True):
        axis = term.index(letter)
        amounts = [0, 0] * (x.ndim - 1 - axis) + [*(pad if isinstance(pad, tuple) else (pad, pad))]
        x = functional.pad(x, amounts, value=fill).unfold(axis, (taps - 1) * apart + 1, step)[
            ..., ::apart
        ]
    return x, term + "zyx"[-len(image) :]


def _pool(x: Tensor, window: Any, layout: str, fill: float, fold: Any, **geometry: Any) -> Tensor:
    windows, term = _take_windows(x, window, layout, fill, **geometry)
    made = layout.replace(" ", "").rpartition("->")[2]
    return fold(windows.flatten(x.ndim)).permute([term.index(letter) for letter in made])


def _max_pool(
    x: Tensor, window: Any, *, layout: str, positions: bool = False, **geometry: Any
) -> list[Any]:
    return [
        _pool(x, window, layout, -math.inf, lambda taps: taps.max(-1)[0], **geometry),
        *[None] * positions,
    ]


def _avg_pool(
    x: Tensor, window: Any, *, layout: str, count_padding: bool = True, **geometry: Any
) -> list[Tensor]:
    sums, counts = (
        _pool(own, window, layout, fill, lambda taps: taps.sum(-1), **geometry)
        for own, fill in ((x, 0), (torch.ones_like(x), float(count_padding)))
    )
    return [sums / counts]


def _im2col(
    x: Tensor, window: Any, *, layout: str, stride: Any = 1, **geometry: Any
) -> list[Tensor]:
    windows, term = _take_windows(x, window, layout, 0, stride=stride, **geometry)
    return [windows.permute([term.index(x) for x in layout.replace(" ", "").rpartition("->")[2]])]


def _grouped_gemm(a: Tensor, b: Tensor, sizes: Tensor) -> list[Tensor]:
    def below(limits: Tensor, extent: int) -> Tensor:
        return torch.arange(extent, device=a.device) < limits[:, None]

    if a.ndim == 2:
        ends = sizes.clamp(0).cumsum(0)
        rows = below(ends, len(a)) & ~below(ends - sizes.clamp(0), len(a))
        return [sum(a.where(own[:, None], 0) @ w for own, w in zip(rows, b, strict=True))]
    m, (k, n) = a.shape[1], b.shape[1:]
    rows = below(sizes if sizes.ndim == 1 else sizes[:, 0], m)[:, :, None]
    if sizes.ndim == 2:
        terms = below(sizes[:, 2], k)
        a, b = (
            a.where(terms[:, None], 0),
            b.where(terms[:, :, None] & below(sizes[:, 1], n)[:, None], 0),
        )
    return [a.where(rows, 0) @ b]


def _experts(
    x: Tensor,
    ids: Tensor,
    weights: Tensor,
    w1: Tensor,
    w2: Tensor,
    *,
    activation: str = "silu",
    **packing: Any,
) -> list[Tensor]:
    if any(packing.values()):
        raise ArgumentError(
            "experts of quantized weights have no gradient; use torch.no_grad or detach"
        )
    y = torch.zeros_like(x)
    for expert, (first, second) in enumerate(zip(w1, w2, strict=True)):
        gate, up = (x @ first.T).chunk(2, -1)
        share = weights.where(ids == expert, 0).sum(-1, keepdim=True)
        y = y + ACTIVATIONS[activation](gate) * up @ second.T * share
    return [y]


DEFINITIONS: dict[str, Callable[..., Sequence[Tensor | None]]] = {
    "sum": _aggregate(torch.sum),
    "mean": _aggregate(torch.mean),
    "product": _aggregate(torch.prod),
    "max": _aggregate(torch.amax),
    "min": _aggregate(torch.amin),
    "amax": _aggregate(lambda x, axis: x.abs().amax(axis)),
    "cumsum": lambda x, axis=-1: [x.cumsum(axis)],
    "top_k": lambda x, k, axis=-1, smallest=False: [
        x.sort(dim=axis, descending=not smallest, stable=True)[0].narrow(axis, 0, k),
        None,
    ],
    "softmax": _softmax,
    "rms_norm": _rms_norm,
    "norm": _norm,
    "attention": _attention,
    "rotary": _rotary,
    "max_pool": _max_pool,
    "avg_pool": _avg_pool,
    "im2col": _im2col,
    "grouped_gemm": _grouped_gemm,
    "experts": _experts,
}


def compute(
    name: str, arguments: Sequence[Any], keywords: dict[str, Any]
) -> Sequence[Tensor | None]:
    """In f32 or f64, but for attention, which has kernels for its gradients."""
    if name not in DEFINITIONS:
        raise ArgumentError(
            f"{name} has no gradient, but an input requires one; use torch.no_grad or detach"
        )
    widen: Callable[[Any], Any] = (lambda x: x) if name == "attention" else _widen
    own = {
        key: widen(x) for key, x in keywords.items() if key not in ("dtype", "target", "tuning_db")
    }
    return DEFINITIONS[name](*map(widen, arguments), **own)
