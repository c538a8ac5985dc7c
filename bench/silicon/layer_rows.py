"""The gated MLP and the mixture of experts, beside PyTorch's best."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from .layers import CHOSEN, EXPERTS, HIDDEN, WIDTH, build_experts, build_mlp
from .peers import compile_anew
from .row import Function, Peer, Row, in_float64


def draw(device: str, *shape: int, deviation: float = 1) -> Tensor:
    return (torch.randn(shape, device=device) * deviation).bfloat16()


def gated_mlp(x: Tensor, merged: Tensor, down: Tensor) -> Tensor:
    gate, up = functional.linear(x, merged).chunk(2, -1)
    return functional.linear(functional.silu(gate) * up, down)


def draw_mlp(tokens: int, hidden: int, width: int, device: str) -> list[Tensor]:
    merged = draw(device, 2 * width, hidden, deviation=hidden**-0.5)
    return [
        draw(device, tokens, hidden),
        merged,
        draw(device, hidden, width, deviation=width**-0.5),
    ]


def define_experts(x: Tensor, ids: Tensor, weights: Tensor, w1: Tensor, w2: Tensor) -> Tensor:
    y = torch.zeros_like(x, dtype=torch.float64)
    for e in ids.unique():
        tokens, places = torch.where(ids == e)
        own = in_float64(gated_mlp)(x[tokens], w1[e], w2[e])
        y.index_add_(0, tokens, own * weights[tokens, places, None])
    return y


def grouped_experts(x: Tensor, ids: Tensor, weights: Tensor, w1: Tensor, w2: Tensor) -> Tensor:
    keys, order = ids.flatten().sort()
    experts = torch.arange(len(w1), dtype=ids.dtype, device=ids.device)
    ends = torch.searchsorted(keys, experts, right=True, out_int32=True)
    gate, up = torch._grouped_mm(x[order // ids.shape[1]], w1.mT, ends).chunk(2, -1)
    rows = torch._grouped_mm(functional.silu(gate) * up, w2.mT, ends)
    places = torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device=x.device))
    return (rows[places.view(ids.shape)] * weights[..., None]).sum(1).to(x.dtype)


def draw_experts(tokens: int, device: str) -> list[Tensor]:
    logits, ids = torch.randn(tokens, EXPERTS, device=device).topk(CHOSEN)
    w1 = draw(device, EXPERTS, 2 * WIDTH, HIDDEN, deviation=HIDDEN**-0.5)
    w2 = draw(device, EXPERTS, HIDDEN, WIDTH, deviation=WIDTH**-0.5)
    return [draw(device, tokens, HIDDEN), ids.int(), logits.softmax(1), w1, w2]


def list_peers(run: Function, _: str, compiles: bool) -> dict[str, Peer]:
    return {"eager": Peer(run)} | ({"torch.compile": Peer(compile_anew(run))} if compiles else {})


def list_rows() -> Iterator[Row]:
    for hidden, width in [(4096, 14336), (2048, 8192), (576, 1536)]:
        for tokens in (16, 256, 4096):
            yield Row(
                f"mlp/{tokens}x{hidden}x{width}",
                partial(build_mlp, tokens, hidden, width),
                partial(draw_mlp, tokens, hidden, width),
                in_float64(gated_mlp),
                partial(list_peers, gated_mlp),
                operations=6 * tokens * hidden * width,
                roundings=4,
            )
    for tokens in (16, 256, 4096):
        yield Row(
            f"experts/{tokens}",
            partial(build_experts, tokens),
            partial(draw_experts, tokens),
            define_experts,
            partial(list_peers, grouped_experts),
            operations=6 * tokens * CHOSEN * HIDDEN * WIDTH,
            roundings=8,
        )
