"""Convolutions and `linear` with the signatures of torch.nn.functional, and with autograd."""

import numbers
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _operators
from ._errors import ArgumentError

__all__ = [
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "linear",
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


@torch.library.custom_op("ck_mlir::convolution", mutates_args=())
def _convolution(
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


@_convolution.register_fake
def _(a: Tensor, b: Tensor, bias: Tensor | None, made: str, shape: list[int], *_: Any) -> Tensor:
    return _allocate(a, b, shape)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.rest = inputs[3:]


def _convolution_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    made, _, *geometry = ctx.rest
    known = dict(zip(OPERANDS[made], ctx.saved_tensors, strict=True)) | {made: gradient}
    gradients = [
        _convolution(*(known[r] for r in OPERANDS[role]), None, role, known[role].shape, *geometry)
        if is_needed
        else None
        for role, is_needed in zip(OPERANDS[made], ctx.needs_input_grad, strict=False)
    ]
    bias = gradient.sum([0, *range(2, gradient.ndim)]) if ctx.needs_input_grad[2] else None
    return *gradients, bias, *[None] * len(ctx.rest)


_convolution.register_autograd(_convolution_backward, setup_context=_save)


@torch.library.custom_op("ck_mlir::linear", mutates_args=())
def _linear(x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
    result: Tensor = _operators.einsum("mk,nk->mn", x, w, bias=bias, dtype=x.dtype)
    return result


@_linear.register_fake
def _(x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
    return x.new_empty(x.shape[0], w.shape[0])


def _linear_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    x, w = ctx.saved_tensors
    for_x, for_w, for_bias = ctx.needs_input_grad
    return (
        _linear(gradient, w.T, None) if for_x else None,
        _linear(gradient.T, x.T, None) if for_w else None,
        gradient.sum(0) if for_bias else None,
    )


_linear.register_autograd(_linear_backward, setup_context=_save)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    input, weight, bias = map(_autocast, (input, weight, bias))
    if bias is not None and bias.ndim > 1:
        return linear(input, weight).add_(bias)
    rows, columns = input[None].flatten(0, -2), torch.atleast_2d(weight)
    result: Tensor = _linear(rows, columns, bias if bias is None else bias.expand(len(columns)))
    return result.reshape((*input.shape[:-1], *weight.shape[:-1]))


def _spread(name: str, value: Ints, rank: int, least: int) -> list[int]:
    values: list[Any] = list(value) if isinstance(value, Sequence) else [value]
    if not all(isinstance(x, numbers.Integral) and int(x) >= least for x in values):
        raise ArgumentError(f"{name} takes integers of at least {least}, but has {value}")
    if len(values) not in (1, rank):
        raise ArgumentError(f"{name} must have 1 or {rank} entries, but is {value}")
    return [*map(int, values)] * (rank // len(values))


def _check_ranks(rank: int, input: Tensor, weight: Tensor) -> None:
    if weight.ndim != rank + 2 or input.ndim not in (rank + 1, rank + 2):
        shapes = tuple(input.shape), tuple(weight.shape)
        raise ArgumentError(f"the shapes {shapes} do not fit a convolution in {rank} dimensions")


def _apply(
    x: Tensor, w: Tensor, bias: Tensor | None, made: str, shape: list[int], *rest: Any
) -> Tensor:
    """`shape` lacks the batch axis, which `x` may lack too."""
    if min(shape[1:]) < 1:
        raise ArgumentError(f"the input {tuple(x.shape)} is too small: it gives {tuple(shape)}")
    x, w, bias = map(_autocast, (x, w, bias))
    batched = x if x.ndim == w.ndim else x[None]
    result: Tensor = _convolution(batched, w, bias, made, [batched.shape[0], *shape], *rest)
    return result if x.ndim == w.ndim else result[0]


class _Conv:
    def __init__(self, rank: int) -> None:
        self.rank = rank

    def __call__(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
    ) -> Tensor:
        rank = self.rank
        _check_ranks(rank, input, weight)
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


class _ConvTranspose:
    def __init__(self, rank: int) -> None:
        self.rank = rank

    def __call__(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        dilation: Ints = 1,
    ) -> Tensor:
        rank = self.rank
        _check_ranks(rank, input, weight)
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
        return result if bias is None else result.add_(bias.reshape(-1, *[1] * rank))


conv1d, conv2d, conv3d = _Conv(1), _Conv(2), _Conv(3)
conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_ConvTranspose, (1, 2, 3))
