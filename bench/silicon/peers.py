"""The ways in which PyTorch computes a row. The fastest counts."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from .rows import Row

# Takes the program's arguments, and gives its result in its layout.
Peer = Callable[..., Tensor]


def requantize(sums: Tensor, bias: Tensor, scale: Tensor) -> Tensor:
    return ((sums + bias).relu().float() * scale).round().clamp(-128, 127).to(torch.int8)


def list_for_i8(compiles: bool) -> dict[str, Peer]:
    def whole(a: Tensor, b: Tensor, bias: Tensor, scale: Tensor) -> Tensor:
        return requantize(torch._int_mm(a, b.t()), bias, scale)

    if not compiles:
        return {"_int_mm, eager": whole}
    torch._dynamo.reset()
    epilogue = torch.compile(requantize, dynamic=False)
    # Left to itself, the tuner may pick cuBLAS for the product alone, and so lose the fusion.
    fused = {"max_autotune": True, "max_autotune_gemm_backends": "TRITON"}
    return {
        "_int_mm, compiled epilogue": lambda a, b, *rest: epilogue(torch._int_mm(a, b.t()), *rest),
        "max-autotune": torch.compile(whole, dynamic=False, mode="max-autotune-no-cudagraphs"),
        "max-autotune, Triton": torch.compile(whole, dynamic=False, options=fused),
    }


def list_for_gemm(row: Row) -> dict[str, Peer]:
    def orient(b: Tensor) -> Tensor:
        return b.mT if row.problem.terms[1].endswith("k") else b

    def gelu(x: Tensor) -> Tensor:
        return functional.gelu(x, approximate="none" if row.activation == "gelu" else "tanh")

    if not row.activation:
        return {"mm": lambda a, b: torch.mm(a, orient(b))}
    if "b" in row.problem.layout:
        return {
            "baddbmm, gelu": lambda a, b, bias: gelu(torch.baddbmm(bias, a, orient(b))),
            "bmm, add, gelu": lambda a, b, bias: gelu(torch.bmm(a, orient(b)).add_(bias)),
        }
    # The fused GELU is the tanh form. It stands for erf too, which is to the peer's advantage.
    return {
        "_addmm_activation": lambda a, b, bias: torch._addmm_activation(
            bias, a, orient(b), use_gelu=True
        ),
        "addmm, gelu": lambda a, b, bias: gelu(torch.addmm(bias, a, orient(b))),
    }


def list_for_conv(row: Row, device: str, dtype: torch.dtype) -> dict[str, Peer]:
    problem = row.problem
    geometry = problem.stride, problem.pad_begin, problem.dilation

    def on_channels_last(function: Peer) -> Peer:
        return lambda a, b, *rest: function(
            a.permute(0, 3, 1, 2), b.permute(0, 3, 1, 2), *rest
        ).permute(0, 2, 3, 1)

    if problem.op == "conv":
        peers: dict[str, Peer] = {
            "conv2d, relu": lambda x, w, bias: functional.conv2d(x, w, bias, *geometry).relu_()
        }
        if device != "cpu":
            name = f"{'miopen' if torch.version.hip else 'cudnn'}_convolution_relu"
            peers[name] = lambda x, w, bias: getattr(torch, name)(x, w, bias, *geometry, 1)
    else:
        x = torch.empty(problem.shapes[2], dtype=dtype, device=device).permute(0, 3, 1, 2)
        peers = {
            "convolution_backward": lambda dy, w: torch.ops.aten.convolution_backward(
                dy, x, w, None, *geometry, False, [0, 0], 1, [True, False, False]
            )[0]
        }
    return {name: on_channels_last(peer) for name, peer in peers.items()}


def list_peers(row: Row, device: str, compiles: bool) -> dict[str, Peer]:
    torch.backends.cudnn.benchmark = True
    if row.problem.op != "gemm":
        return list_for_conv(row, device, torch.float16)
    return list_for_i8(compiles) if row.dtype == "i8" else list_for_gemm(row)


def compute_exactly(row: Row, a: Tensor, b: Tensor, *rest: Tensor) -> Tensor:
    """With the sums in float64, which holds those of i8 exactly."""
    if row.dtype == "i8":
        return requantize((a.double() @ b.double().t()).int(), *rest)
    if row.problem.op == "gemm":
        unfused = [*list_for_gemm(row).values()][-1]
    else:
        unfused = next(iter(list_for_conv(row, a.device.type, torch.float64).values()))
    return unfused(*(x.double() for x in (a, b, *rest)))
