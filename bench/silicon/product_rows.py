"""GEMMs and convolutions whose operands have one type."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import shapes
import torch
from comparison import problems
from products import LAYOUTS, UNGROUPED, Problem, build_fused, build_plain, conv, gemm
from project import Conv, Gemm, oracle
from torch import Tensor

from . import peers
from .call import get_dtype
from .row import Function, Peer, Row, in_float64, uniform

# The layout, m, n and k.
GEMMS = {
    "4096": (0, 4096, 4096, 4096),
    "8192": (0, 8192, 8192, 8192),
    "1024": (0, 1024, 1024, 1024),
    "Llama-3 8B qkv": (0, 8192, 6144, 4096),
    "Llama-3 8B down": (0, 2048, 4096, 14336),
    "Llama-3 8B up, data gradient": (1, 8192, 4096, 14336),
    "Llama-3 8B up, weight gradient": (2, 14336, 4096, 8192),
    "Llama-3 8B up, 1": (0, 1, 14336, 4096),
    "Llama-3 8B out, 16": (0, 16, 4096, 4096),
    "Llama-3 8B down, 64": (0, 64, 4096, 14336),
    "Llama-3 70B up, 256": (0, 256, 28672, 8192),
    "GPT-2 up": (1, 16384, 3072, 768),
    "GPT-2 down, weight gradient": (2, 3072, 768, 16384),
    "BERT out": (0, 4096, 768, 768),
    "ViT-L qkv": (0, 12608, 3072, 1024),
    "Stable Diffusion out at 64": (0, 8192, 320, 320),
    "Stable Diffusion out at 16": (0, 512, 1280, 1280),
    "SDXL up": (0, 2048, 10240, 1280),
    "FLUX down": (0, 4608, 3072, 12288),
    "Whisper up": (0, 1500, 5120, 1280),
}
WIDE_GEMMS = {
    "4096": (0, 4096, 4096, 4096),
    "4096, by columns": (1, 4096, 4096, 4096),
    "BERT up": (0, 8192, 3072, 768),
    "GPT-2 down": (1, 4096, 768, 3072),
    "ViT-L up, weight gradient": (2, 4096, 1024, 6304),
}


def get_function(problem: Problem) -> Function:
    if isinstance(problem, Gemm):
        return partial(peers.multiply, problem)
    return peers.convolve(problem)


def plain(name: str, problem: Problem, dtype: str = "f16") -> Row:
    stored, compute = ("f32", "tf32") if dtype == "tf32" else (dtype, None)
    function = get_function(problem)

    def run(a: Tensor, b: Tensor) -> object:
        torch.backends.cuda.matmul.allow_tf32 = dtype == "tf32"
        return function(a, b)

    return Row(
        name,
        lambda schedule: build_plain(problem, [stored] * 3, compute=compute, schedule=schedule),
        lambda device: [uniform(x, 1, get_dtype(stored), device) for x in problem.shapes[:2]],
        in_float64(function),
        lambda *_: {"mm" if problem.op == "gemm" else "convolution": Peer(run)},
        problem.operations,
        # Truncating both operands to 11 bits makes a sum shorter by less than two of their units.
        unit=2**-8 if dtype == "tf32" else 0,
    )


def with_dynamic_rows(name: str, m: int, n: int, k: int) -> Row:
    static = plain(name, gemm(LAYOUTS[0], m, n, k), "bf16")
    return replace(static, build=partial(shapes.with_dynamic_rows, n, k))


def draw_with_bias(problem: Problem, dtype: str, device: str) -> Sequence[Tensor]:
    """With a bias and a scale under which results neither saturate nor vanish."""
    limit, bias = (128, torch.int32) if dtype == "i8" else (1, get_dtype(dtype))
    deviation = math.sqrt(problem.sum_length) * limit**2 / 3
    tensors = [uniform(shape, limit, get_dtype(dtype), device) for shape in problem.shapes[:2]]
    tensors.append(uniform(problem.shapes[2][-1:], deviation, bias, device))
    return [*tensors, torch.tensor(40 / deviation, device=device)] if dtype == "i8" else tensors


def fused(name: str, problem: Problem, activation: str = "relu") -> Row:
    """A GEMM with a bias and a GELU, or a convolution with a bias and ReLU."""

    def list_peers(device: str, _: bool) -> dict[str, Peer]:
        if isinstance(problem, Gemm):
            return peers.list_with_gelu(problem, activation)
        return peers.list_with_relu(problem, device)

    return Row(
        name,
        partial(build_fused, problem, "f16", activation),
        partial(draw_with_bias, problem, "f16"),
        in_float64([*list_peers("cpu", False).values()][-1].run),
        list_peers,
        problem.operations,
    )


def requantized(name: str, problem: Problem) -> Row:
    """PyTorch has no 8-bit convolution on a GPU, so the peer of one is that in f16."""

    def define(a: Tensor, b: Tensor, *rest: Tensor) -> Tensor:
        # float64 holds these sums exactly.
        return peers.requantize(get_function(problem)(a.double(), b.double()).round().int(), *rest)

    def to_f16(x: Tensor, w: Tensor, bias: Tensor, _: Tensor) -> Sequence[Tensor]:
        return (x / 128).half(), (w / 128).half(), (bias / 128**2).half()

    def list_peers(device: str, compiles: bool) -> dict[str, Peer]:
        if isinstance(problem, Gemm):
            return peers.list_for_i8(compiles)
        twins = peers.list_with_relu(problem, device).items()
        return {f"{label} in f16": Peer(twin.run, to_f16, is_same=False) for label, twin in twins}

    build = partial(build_fused, problem, "i8", "relu")
    draw = partial(draw_with_bias, problem, "i8")
    return Row(name, build, draw, define, list_peers, problem.operations)


def list_gemms() -> Iterator[Row]:
    for name, (layout, m, n, k) in GEMMS.items():
        yield plain(f"gemm/{name}", gemm(LAYOUTS[layout], m, n, k), "bf16")
    for dtype in ("f32", "tf32", "f64"):
        for name, (layout, m, n, k) in WIDE_GEMMS.items():
            yield plain(f"{dtype}/{name}", gemm(LAYOUTS[layout], m, n, k), dtype)
    for name, sizes in shapes.ODD.items():
        yield plain(f"odd/{name}", gemm(*sizes), "bf16")
    for name, (n, k) in shapes.NARROW_LAYERS.items():
        for m in (1, 48, 300, 4096):
            yield with_dynamic_rows(f"dynamic/{name}, {m}", m, n, k)
    for m, n, k in [(4096, 4096, 4096), (3840, 4096, 4096), (1024, 1024, 1024)]:
        yield requantized(f"i8/{m}x{n}x{k}", gemm(LAYOUTS[0], m, n, k))


def list_convolutions() -> Iterator[Row]:
    def first(problem: Conv) -> Conv:
        return replace(problem, layouts=oracle.CHANNELS_FIRST)

    for name, problem in shapes.list_convolutions(shapes.DENSE):
        yield plain(f"nchw/{name}", first(problem))
    for name, problem in shapes.list_convolutions(shapes.NARROW):
        yield plain(f"narrow/{name}, NHWC", problem)
        yield plain(f"narrow/{name}, NCHW", first(problem))
    example = conv("conv", UNGROUPED, (1, 128, 256, 192), (71, 71), 3, 2)
    yield fused("other/CK's example convolution", example)


def list_layers() -> Iterator[Row]:
    for name, problem in problems.read_workloads().items():
        if problem.op == "gemm" and re.match("bert|llama|gpt|whisper", name):
            yield fused(f"models/{name}", problem, "fast_gelu")
            yield fused(f"erf/{name}", problem, "gelu")
        elif problem.op == "conv" and (layer := name.removeprefix("resnet50_")) != name:
            yield fused(f"forward/{layer}", problem)
            yield plain(f"backward/{layer}", replace(problem, op="conv_bwd_data"))
            yield requantized(f"int8/{layer}", problem)


def list_tiny() -> Iterator[Row]:
    yield plain("tiny/gemm", gemm(LAYOUTS[0], 64, 48, 32))
    yield fused("tiny/gelu", gemm(LAYOUTS[1], 64, 48, 32), "fast_gelu")
    yield fused("tiny/batched", gemm(LAYOUTS[0], 64, 48, 32, 2), "gelu")
    yield requantized("tiny/i8", gemm(LAYOUTS[0], 64, 48, 32))
    dense = conv("conv", UNGROUPED, (1, 2, 16, 8), (9, 8), 3, 2)
    yield fused("tiny/forward", dense)
    yield requantized("tiny/int8", dense)
    yield plain("tiny/backward", replace(dense, op="conv_bwd_data"))
    for name, problem in shapes.list_convolutions({"groups": (4, 2, 2, 3, 8, 3, 1)}):
        yield plain(f"tiny/{name}, NHWC", problem)
        yield plain(f"tiny/{name}, NCHW", replace(problem, layouts=oracle.CHANNELS_FIRST))


def list_rows() -> list[Row]:
    return [*list_gemms(), *list_convolutions(), *list_layers(), *list_tiny()]
