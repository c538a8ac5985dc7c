"""Convolutions, `linear` and attention as in torch.nn.functional, and whole models."""

import math
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from . import _checks, _operators, _torch_attention, _torch_ops
from ._errors import ArgumentError
from ._module import Module

if TYPE_CHECKING:
    from ._aten.backend import Report

__all__ = [
    "compile_exported",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "linear",
    "scaled_dot_product_attention",
    "take_report",
]

Ints = int | Sequence[int]

# A convolution ties three tensors together: the input x, the filter w and the output y. Each op
# makes one from the other two, and its gradients are the other ops.
OPERANDS = {"y": ("x", "w"), "x": ("y", "w"), "w": ("y", "x")}


CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def _allocate(a: Tensor, b: Tensor, shape: Sequence[int]) -> Tensor:
    """As in PyTorch, the result has its channels last if an operand has."""
    order = CHANNELS_LAST.get(len(shape), torch.contiguous_format)
    if not any(x.is_contiguous(memory_format=order) and not x.is_contiguous() for x in (a, b)):
        order = torch.contiguous_format
    return torch.empty(shape, dtype=a.dtype, device=a.device, memory_format=order)


def _autocast(x: Any) -> Any:
    """What torch.autocast does to the arguments of PyTorch's own products."""
    if x is None or not x.is_floating_point() or x.dtype == torch.float64:
        return x
    kind = x.device.type
    is_enabled = kind in ("cpu", "cuda") and torch.is_autocast_enabled(kind)
    return x.to(torch.get_autocast_dtype(kind)) if is_enabled else x


def _convolve(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None,
    made: str,
    shape: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
) -> Tensor:
    """`padding` has all beginnings, then all ends."""
    rank = len(stride)
    image, taps = "dhw"[-rank:], "zyx"[-rank:]
    terms = {"x": "ngc" + image, "w": "gkc" + taps, "y": "ngk" + image}

    def grouped(role: str, tensor: Tensor) -> Tensor:
        axis = terms[role].index("g")
        if tensor.shape[axis] % groups:
            raise ArgumentError(f"{tensor.shape[axis]} channels do not divide into {groups} groups")
        return tensor.unflatten(axis, (groups, tensor.shape[axis] // groups))

    first, second = OPERANDS[made]
    result = _allocate(a, b, shape)
    options: dict[str, Any] = {
        "layout": f"{terms[first]},{terms[second]}->{terms[made]}",
        "stride": tuple(stride),
        "padding": tuple(zip(padding[:rank], padding[rank:], strict=True)),
        "dilation": tuple(dilation),
        "bias": bias,
        "out": grouped(made, result),
    }
    a, b, size = grouped(first, a), grouped(second, b), tuple(shape[2:])
    if made == "y":
        _operators.conv(a, b, **options)
    elif made == "x":
        _operators.conv_bwd_data(a, b, input_size=size, **options)
    else:
        _operators.conv_bwd_weight(a, b, filter_size=size, **options)
    return result


def _fake_convolution(
    a: Tensor, b: Tensor, bias: Tensor | None, made: str, shape: list[int], *_: Any
) -> Tensor:
    return _allocate(a, b, shape)


def _convolution_backward(
    needed: list[bool], gradient: Tensor, a: Tensor, b: Tensor, made: str, _: Any, *geometry: Any
) -> tuple[Tensor | None, ...]:
    known = dict(zip(OPERANDS[made], (a, b), strict=True)) | {made: gradient}
    return tuple(
        _convolution(*(known[r] for r in OPERANDS[role]), None, role, known[role].shape, *geometry)
        if is_needed
        else None
        for role, is_needed in zip(OPERANDS[made], needed, strict=True)
    )


_convolution = _torch_ops.define("convolution", _convolve, _fake_convolution, _convolution_backward)


def _multiply(x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
    result: Tensor = _operators.einsum("mk,nk->mn", x, w, bias=bias, dtype=x.dtype)
    return result


def _fake_linear(x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
    return x.new_empty(x.shape[0], w.shape[0])


def _linear_backward(
    needed: list[bool], gradient: Tensor, x: Tensor, w: Tensor
) -> tuple[Tensor | None, ...]:
    return (
        _linear(gradient, w.T, None) if needed[0] else None,
        _linear(gradient.T, x.T, None) if needed[1] else None,
    )


_linear = _torch_ops.define("linear", _multiply, _fake_linear, _linear_backward)


def _check_tensors(input: Tensor, weight: Tensor, bias: Tensor | None) -> None:
    for name, x in (("input", input), ("weight", weight), ("bias", bias)):
        if not isinstance(x, Tensor) and (name != "bias" or x is not None):
            raise ArgumentError(f"{name} must be a torch tensor, not a {type(x).__name__}")


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `torch.nn.functional.linear`, in our kernels, and with autograd."""
    _check_tensors(input, weight, bias)
    if not input.ndim or weight.ndim not in (1, 2) or input.shape[-1] != weight.shape[-1]:
        raise ArgumentError(
            f"input must be (..., k) and weight (n, k), but they are {tuple(input.shape)} and "
            f"{tuple(weight.shape)}"
        )
    if bias is not None:
        shape = (*input.shape[:-1], *weight.shape[:-1])
        ends = zip(bias.shape[::-1], shape[::-1], strict=False)
        if bias.ndim > max(len(shape), 1) or any(own != 1 and own != n for own, n in ends):
            raise ArgumentError(f"a bias of shape {tuple(bias.shape)} does not fit {shape}")
    input, weight, bias = map(_autocast, (input, weight, bias))
    if bias is not None and bias.ndim > 1:
        product = linear(input, weight)
        return (product + bias).to(product.dtype)
    rows, columns = input[None].flatten(0, -2), torch.atleast_2d(weight)
    result: Tensor = _linear(rows, columns, bias if bias is None else bias.expand(columns.shape[0]))
    return result.reshape((*input.shape[:-1], *weight.shape[:-1]))


def _share_heads(name: str, x: Tensor, heads: int, wanted: int) -> Tensor:
    if not x.shape[-3] or heads % x.shape[-3]:
        raise ArgumentError(f"{heads} heads of the query cannot share {x.shape[-3]} of the {name}")
    return x if x.shape[-3] == wanted else x.repeat_interleave(wanted // x.shape[-3], -3)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """The gradients are reproducible under `torch.use_deterministic_algorithms`."""
    _torch_attention.check_tensors(None, query=query, key=key, value=value)
    rank = max(x.ndim for x in (query, key, value))
    q, k, v = (_autocast(x)[(None,) * (max(rank, 4) - x.ndim)] for x in (query, key, value))
    heads, shared = q.shape[-3], math.lcm(k.shape[-3], v.shape[-3])
    if enable_gqa:
        k, v = _share_heads("key", k, heads, shared), _share_heads("value", v, heads, shared)
    try:
        batch = torch.broadcast_shapes(*(x.shape[:-3] for x in (q, k, v)))
        [shared] = torch.broadcast_shapes(k.shape[-3:-2], v.shape[-3:-2])
        heads = heads if enable_gqa else torch.broadcast_shapes([heads], [shared])[0]
        if attn_mask is not None:
            attn_mask.expand((*batch, heads, q.shape[-2], k.shape[-2])[-rank:])
    except RuntimeError:
        shapes = [tuple(x.shape) for x in (query, key, value, attn_mask) if x is not None]
        raise ArgumentError(f"the shapes {shapes} do not broadcast") from None

    def flatten(x: Tensor, own: int) -> Tensor:
        return x.expand(*batch, own, -1, -1).flatten(0, -4)

    extras = {}
    if attn_mask is not None:
        mask = _autocast(attn_mask)[(None,) * (q.ndim - attn_mask.ndim)]
        mask = flatten(mask, -1) if math.prod(mask.shape[:-3]) != 1 else mask.flatten(0, -4)
        extras["mask" if mask.dtype == torch.bool else "bias"] = mask
    options = _torch_attention.Options(
        scale,
        dropout=dropout_p,
        causal=bool(is_causal),
        deterministic=torch.are_deterministic_algorithms_enabled(),
    )
    operands = flatten(q, heads), flatten(k, shared), flatten(v, shared)
    o = _torch_attention.attend(*operands, options, **extras)[0]
    return o.reshape((*batch, *o.shape[1:])[-rank:])


def _spread(name: str, value: Ints, rank: int, least: int) -> list[int]:
    values: list[Any] = list(value) if isinstance(value, tuple | list) else [value]
    if not all(_checks.is_integer(x) and x >= least for x in values):
        raise ArgumentError(f"{name} takes integers of at least {least}, but has {value}")
    if len(values) not in (1, rank):
        raise ArgumentError(f"{name} must have 1 or {rank} entries, but is {value}")
    return [*map(int, values)] * (rank // len(values))


def _check_ranks(rank: int, input: Tensor, weight: Tensor, bias: Tensor | None) -> None:
    _check_tensors(input, weight, bias)
    if weight.ndim != rank + 2 or input.ndim not in (rank + 1, rank + 2):
        shapes = tuple(input.shape), tuple(weight.shape)
        raise ArgumentError(f"the shapes {shapes} do not fit a convolution in {rank} dimensions")


def _apply(
    x: Tensor, w: Tensor, bias: Tensor | None, made: str, shape: list[int], *rest: Any
) -> Tensor:
    """`shape` lacks the batch axis, which `x` may lack too."""
    if torch.jit.is_tracing():
        raise ArgumentError("torch.jit.trace cannot record a convolution's sizes; use torch.export")
    groups = rest[-1]
    if min(shape[1:]) < 1:
        raise ArgumentError(f"the input {tuple(x.shape)} is too small: it gives {tuple(shape)}")
    channels = w.shape[1] * groups if made == "y" else w.shape[0]
    if x.shape[1 - w.ndim] != channels:
        raise ArgumentError(
            f"a weight of shape {tuple(w.shape)} with groups={groups} takes {channels} channels, "
            f"but the input has the shape {tuple(x.shape)}"
        )
    if bias is not None:
        _checks.shape("bias", tuple(bias.shape), (shape[0],), "for the channels")
    x, w, bias = map(_autocast, (x, w, bias))
    batched = x if x.ndim == w.ndim else x[None]
    result: Tensor = _convolution(batched, w, bias, made, [batched.shape[0], *shape], *rest)
    return result if x.ndim == w.ndim else result[0]


def _name(function: Callable[..., Tensor], name: str) -> Callable[..., Tensor]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"As `torch.nn.functional.{name}`, in our kernels, and with autograd."
    return function


def _make_conv(rank: int) -> Callable[..., Tensor]:
    def function(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
    ) -> Tensor:
        _check_ranks(rank, input, weight, bias)
        [groups] = _spread("groups", groups, 1, 1)
        strides = _spread("stride", stride, rank, 1)
        dilations = _spread("dilation", dilation, rank, 1)
        reach = [d * (f - 1) for d, f in zip(dilations, weight.shape[2:], strict=True)]
        if padding == "same" and max(strides) == 1:
            pads = [r // 2 for r in reach] + [r - r // 2 for r in reach]
        elif isinstance(padding, str) and padding != "valid":
            raise ArgumentError(f"padding={padding!r} is not possible with stride={stride}")
        else:
            pads = _spread("padding", 0 if isinstance(padding, str) else padding, rank, 0) * 2
        sizes = [
            (extent + pads[i] + pads[rank + i] - reach[i] - 1) // strides[i] + 1
            for i, extent in enumerate(input.shape[-rank:])
        ]
        shape = [weight.shape[0], *sizes]
        return _apply(input, weight, bias, "y", shape, strides, pads, dilations, groups)

    return _name(function, f"conv{rank}d")


def _make_conv_transpose(rank: int) -> Callable[..., Tensor]:
    def function(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        dilation: Ints = 1,
    ) -> Tensor:
        _check_ranks(rank, input, weight, bias)
        [groups] = _spread("groups", groups, 1, 1)
        strides = _spread("stride", stride, rank, 1)
        dilations = _spread("dilation", dilation, rank, 1)
        pads = _spread("padding", padding, rank, 0)
        extra = _spread("output_padding", output_padding, rank, 0)
        # A gradient's kernel writes less than a stride past the last tap. The rest is only bias.
        beyond = [max(e - p - s + 1, 0) for e, p, s in zip(extra, pads, strides, strict=True)]
        shape, ends = [weight.shape[1] * groups], []
        for i, (extent, taps) in enumerate(zip(input.shape[-rank:], weight.shape[2:], strict=True)):
            covered = (extent - 1) * strides[i] + dilations[i] * (taps - 1) + 1
            shape.append(covered - 2 * pads[i] + extra[i] - beyond[i])
            ends.append(max(pads[i] - extra[i], 0))
        geometry = strides, pads + ends, dilations, groups
        if not any(beyond):
            return _apply(input, weight, bias, "x", shape, *geometry)
        sums = _apply(input, weight, None, "x", shape, *geometry)
        result = torch.nn.functional.pad(sums, [n for end in beyond[::-1] for n in (0, end)])
        return result if bias is None else (result + bias.reshape(-1, *[1] * rank)).to(result.dtype)

    return _name(function, f"conv_transpose{rank}d")


conv1d, conv2d, conv3d = map(_make_conv, (1, 2, 3))
conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_make_conv_transpose, (1, 2, 3))


def take_report() -> "Report":
    """What `torch.compile` has compiled with the back end "ck" since the last call.

    Its `left` has each op that stays in PyTorch, with the reason. Its `modules` have the code.
    """
    from ._aten import backend

    return backend.take_report()


def compile_exported(
    program: "torch.export.ExportedProgram",
    target: str | None = None,
    *,
    strict: bool = False,
    tuning_db: str | os.PathLike[str] | None = None,
) -> Module:
    """Compiles all of `program`, with its weights, as the function `main`.

    That takes the program's inputs and then the buffers that it updates, all packed. It gives the
    outputs and then what it updates, which may be written in place. `strict` keeps batch
    normalization out of the weights.
    """
    from ._aten import export

    _checks.flag("strict", strict)
    return export.compile_exported(program, target, strict, tuning_db)
