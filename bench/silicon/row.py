"""What is timed: a program of ours, its exact result, and the ways in which PyTorch computes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from project import Program
from torch import Tensor

from .entry import Entry

# What each group is, and the geometric mean of its speeds that we aim for.
GROUPS = {
    "gemm": ("16-bit GEMM", 1.05),
    "odd": ("GEMM of an odd size", None),
    "dynamic": ("GEMM with dynamic rows", None),
    "fp8": ("fp8 GEMM, scaled by tensor or by row", 1.0),
    "blocks": ("fp8 GEMM with block scales, beside plain fp8", 0.85),
    "f32": ("f32 GEMM", 0.95),
    "tf32": ("tf32 GEMM", 0.95),
    "f64": ("f64 GEMM", 0.95),
    "int4": ("4-bit weights at few rows, beside our bf16", 2.8),
    "weights": ("4- and 8-bit weights, beside PyTorch's or 16-bit ones", None),
    "forward": ("ResNet-50 forward, bias, ReLU", 1.0),
    "backward": ("ResNet-50 backward data", 1.1),
    "int8": ("ResNet-50 in int8 with requant, beside f16", 1.6),
    "nchw": ("Channels-first convolution", 1.1),
    "narrow": ("Depthwise and narrow groups", 1.2),
    "models": ("BERT and LLM GEMMs, bias, tanh GELU", 0.95),
    "erf": ("The same with erf GELU", None),
    "attention": ("Attention, plain and causal", 1.0),
    "gradient": ("Its gradients with atomics", 0.9),
    "reproducible": ("Its reproducible gradients, beside those", 0.7),
    "sparse": ("Windows and packed sequences, beside as many plain scores", 0.8),
    "paged": ("Decoding from pages, beside our contiguous cache", 0.9),
    "decoding": ("Attention for one new token", None),
    "mlp": ("Gated MLP", 1.05),
    "experts": ("Mixture of experts", 1.2),
    "other": ("Other operators", None),
    "softmax": ("Softmax", 1.05),
    "norm": ("Layer, RMS and group normalization", 1.05),
    "i8": ("i8 GEMM, bias, ReLU, requant", 1.4),
    "tiny": ("Problems that only try this script", None),
}

Function = Callable[..., Any]


def keep(*tensors: Tensor) -> Sequence[Tensor]:
    return tensors


@dataclass(frozen=True)
class Peer:
    run: Function
    # Turns the row's tensors into the arguments of `run`, outside the timing.
    prepare: Function = keep
    # Whether it gives the row's result, and not that of a friendlier twin.
    is_same: bool = True


@dataclass(frozen=True)
class Row:
    """The name starts with its group."""

    name: str
    # Takes a schedule, which may be empty.
    build: Callable[[str], Program]
    # Takes a device.
    draw: Callable[[str], Sequence[Tensor]]
    # The results, from the drawn tensors and in float64.
    define: Function
    # Takes a device, and whether `torch.compile` may be used. The fastest counts.
    list_peers: Callable[[str, bool], dict[str, Peer]]
    operations: float = 0
    # Turns the drawn tensors into the program's arguments.
    prepare: Function = keep
    # A result may be off by so many units of itself and of the root mean square along each axis.
    roundings: int = 1
    axes: Sequence[int | None] = (None,)
    # The unit, where sums are coarser than the result's type.
    unit: float = 0

    def to_entry(self, schedule: str = "") -> Entry:
        name = f"{self.name} {schedule}".strip()
        return Entry(name, str(self.build(schedule)), schedule=schedule)


def uniform(shape: Sequence[int], limit: float, dtype: torch.dtype, device: str) -> Tensor:
    return ((torch.rand(shape, device=device) * 2 - 1) * limit).to(dtype)


def in_float64(function: Function) -> Function:
    return lambda *tensors: function(*(x.double() for x in tensors))
