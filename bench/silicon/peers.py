"""The ways in which PyTorch computes a GEMM or a convolution."""

from collections.abc import Callable
from functools import partial

import torch
from project import Conv, Gemm, oracle
from torch import Tensor
from torch.nn import functional

from .row import Function, Peer


def compile_anew(function: Function, **options: object) -> Function:
    """Dynamo would give up on a function that it has compiled for many shapes."""
    torch._dynamo.reset()
    compiled: Function = torch.compile(function, dynamic=False, **options)
    return compiled


def requantize(sums: Tensor, bias: Tensor, scale: Tensor) -> Tensor:
    return ((sums + bias).relu().float() * scale).round().clamp(-128, 127).to(torch.int8)


def list_for_i8(compiles: bool) -> dict[str, Peer]:
    def whole(a: Tensor, b: Tensor, bias: Tensor, scale: Tensor) -> Tensor:
        return requantize(torch._int_mm(a, b.t()), bias, scale)

    if not compiles:
        return {"_int_mm, eager": Peer(whole)}
    epilogue = compile_anew(requantize)
    # Left to itself, the tuner may pick cuBLAS for the product alone, and so lose the fusion.
    fused = {"max_autotune": True, "max_autotune_gemm_backends": "TRITON"}
    return {
        "_int_mm, compiled epilogue": Peer(
            lambda a, b, *rest: epilogue(torch._int_mm(a, b.t()), *rest)
        ),
        "max-autotune": Peer(compile_anew(whole, mode="max-autotune-no-cudagraphs")),
        "max-autotune, Triton": Peer(compile_anew(whole, options=fused)),
    }


def multiply(problem: Gemm, a: Tensor, b: Tensor) -> Tensor:
    first, second = problem.terms[:2]
    return (a if first.endswith("k") else a.mT) @ (b.mT if second.endswith("k") else b)


def list_with_gelu(problem: Gemm, activation: str) -> dict[str, Peer]:
    """The last of them has no fused call."""

    def orient(b: Tensor) -> Tensor:
        return b.mT if problem.terms[1].endswith("k") else b

    gelu = partial(functional.gelu, approximate="none" if activation == "gelu" else "tanh")
    if "b" in problem.layout:
        return {
            "baddbmm, gelu": Peer(lambda a, b, bias: gelu(torch.baddbmm(bias, a, orient(b)))),
            "bmm, add, gelu": Peer(lambda a, b, bias: gelu(torch.bmm(a, orient(b)).add_(bias))),
        }
    # The fused GELU is the tanh form. It stands for erf too, which is to the peer's advantage.
    return {
        "_addmm_activation": Peer(
            lambda a, b, bias: torch._addmm_activation(bias, a, orient(b), use_gelu=True)
        ),
        "addmm, gelu": Peer(lambda a, b, bias: gelu(torch.addmm(bias, a, orient(b)))),
    }


def in_layouts(problem: Conv, function: Function) -> Function:
    """Makes a function of PyTorch's 4D tensors take and give those of `problem`, with no copy."""
    is_first = problem.layouts == oracle.CHANNELS_FIRST

    def to_torch(x: Tensor, is_filter: bool) -> Tensor:
        if x.dim() == 5:
            x = x.flatten(0, 1) if is_filter else x.flatten(1, 2) if is_first else x.flatten(3)
        return x if is_first else x.permute(0, 3, 1, 2)

    def run(a: Tensor, b: Tensor, *rest: Tensor) -> Tensor:
        y: Tensor = function(
            to_torch(a, False), to_torch(b, problem.op != "conv_bwd_weight"), *rest
        )
        return (y if is_first else y.permute(0, 2, 3, 1)).reshape(problem.shapes[2])

    return run


def convolve(problem: Conv) -> Callable[..., Tensor]:
    """In the problem's direction. The forward one takes a bias too."""
    geometry = problem.stride, problem.pad_begin, problem.dilation
    if problem.op == "conv":
        return in_layouts(
            problem, lambda x, w, bias=None: functional.conv2d(x, w, bias, *geometry, problem.g)
        )
    is_data = problem.op == "conv_bwd_data"
    shape = [problem.n, problem.g * problem.c, *problem.input]
    shape = shape if is_data else [problem.g * problem.k, problem.c, *problem.filter]
    is_first = problem.layouts == oracle.CHANNELS_FIRST
    order = torch.contiguous_format if is_first else torch.channels_last

    def differentiate(dy: Tensor, known: Tensor) -> Tensor:
        # Only its shape and its layout count.
        wanted = torch.empty(shape, dtype=dy.dtype, device=dy.device, memory_format=order)
        x, w = (wanted, known) if is_data else (known, wanted)
        gradients: tuple[Tensor, ...] = torch.ops.aten.convolution_backward(
            dy, x, w, None, *geometry, False, [0, 0], problem.g, [is_data, not is_data, False]
        )
        return gradients[not is_data]

    return in_layouts(problem, differentiate)


def list_with_relu(problem: Conv, device: str) -> dict[str, Peer]:
    peers = {"conv2d, relu": Peer(lambda *tensors: convolve(problem)(*tensors).relu_())}
    if device != "cpu":
        name = f"{'miopen' if torch.version.hip else 'cudnn'}_convolution_relu"
        geometry = problem.stride, problem.pad_begin, problem.dilation, problem.g
        fused = getattr(torch, name)
        peers[name] = Peer(in_layouts(problem, lambda *tensors: fused(*tensors, *geometry)))
    return peers
