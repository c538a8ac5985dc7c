"""The definitions and the peers of the operators beyond plain products."""

import math
from collections.abc import Iterator
from functools import partial

import torch
from project import oracle
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from .attention_rows import BACKENDS
from .call import get_dtype
from .operators import Operator, list_operators
from .peers import compile_anew
from .quantized_rows import pack
from .row import Function, Peer, Row, in_float64


def attend(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    attention = partial(functional.scaled_dot_product_attention, is_causal=causal)
    if q.dtype != torch.float64:
        return attention(q, k, v)
    # The scores of all batches would not fit the memory.
    return torch.stack([attention(*parts) for parts in zip(q, k, v, strict=True)])


def on_channels_first(function: Function) -> Function:
    return lambda x, *rest: function(x.permute(0, 3, 1, 2), *rest).permute(0, 2, 3, 1)


def multiply_groups(a: Tensor, b: Tensor, sizes: Tensor) -> Tensor:
    if a.dtype != torch.float64:
        return torch._grouped_mm(a, b.mT, sizes.cumsum(0, dtype=torch.int32))
    parts = a.split(sizes.long().tolist())
    return torch.cat([part @ weights.T for part, weights in zip(parts, b, strict=True)])


def multiply_with_amax(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    c = a @ b.T if a.dtype == torch.float64 else torch.mm(a, b.T, out_dtype=torch.float32)
    return c, torch.linalg.vector_norm(c, math.inf)


def dequantize(q: Tensor, scales: Tensor) -> Tensor:
    """In the type of the scales."""
    return q * scales.repeat_interleave(q.shape[1] // scales.shape[1], 1)


DEFINITIONS: dict[str, Function] = {
    "softmax": lambda x: x.softmax(-1),
    "layernorm": lambda x, g, b: functional.layer_norm(x, g.shape, g, b),
    "rmsnorm": lambda x, g: functional.rms_norm(x, g.shape, g, 1e-5),
    "groupnorm": lambda x, g, b: functional.group_norm(
        x.flatten(1, 2), len(g), g.flatten(), b.flatten()
    ).view(x.shape),
    "attention": partial(attend, causal=False),
    "causal": partial(attend, causal=True),
    "batchnorm": on_channels_first(
        lambda x, g, b: functional.batch_norm(x, None, None, g, b, True)
    ),
    "mean": lambda x: x.mean((0, 1, 2), dtype=torch.promote_types(x.dtype, torch.float32)),
    "argmax": lambda x: x.argmax(-1),
    "max_pool": on_channels_first(lambda x: functional.max_pool2d(x, 3, 2, 1)),
    "permute": lambda x: x.permute(0, 3, 1, 2).contiguous(),
    "amax": multiply_with_amax,
    "grouped": multiply_groups,
}


def list_peers(kind: str, _: str, compiles: bool) -> dict[str, Peer]:
    if kind.endswith("_weights"):
        return {"mm on 16-bit weights": Peer(torch.mm, lambda a, *rest: (a, dequantize(*rest).T))}
    run = DEFINITIONS[kind]
    if kind in ("softmax", "layernorm", "rmsnorm", "groupnorm") and compiles:
        return {"eager": Peer(run), "torch.compile": Peer(compile_anew(run))}
    if kind not in ("attention", "causal"):
        return {"eager": Peer(run)}

    def run_on(backend: SDPBackend, *tensors: Tensor) -> object:
        with sdpa_kernel(backend):
            return run(*tensors)

    backends = BACKENDS | {"efficient": SDPBackend.EFFICIENT_ATTENTION}
    return {name: Peer(partial(run_on, backend)) for name, backend in backends.items()}


def draw(operator: Operator, shape: list[int], dtype: str, device: str) -> Tensor:
    if operator.kind == "grouped" and dtype == "i32":
        return torch.randint(shape[0], operator.layouts[0][0][:1], device=device).bincount().int()
    if oracle.is_integer(dtype):
        half = 1 << int(dtype[1:]) - 1
        return torch.randint(-half, half, shape, device=device, dtype=torch.int8)
    return torch.randn(shape, device=device).to(get_dtype(dtype))


def to_row(operator: Operator) -> Row:
    def prepare(*tensors: Tensor) -> list[Tensor]:
        pairs = zip(tensors, operator.layouts, strict=True)
        return [pack(x).view(torch.uint8) if dtype == "i4" else x for x, (_, dtype) in pairs]

    def multiply_weights(a: Tensor, *rest: Tensor) -> Tensor:
        return a.double() @ dequantize(*rest).double().T

    definition = DEFINITIONS.get(operator.kind)
    return Row(
        operator.name,
        lambda _: operator.build(),
        lambda device: [draw(operator, *layout, device) for layout in operator.layouts],
        in_float64(definition) if definition else multiply_weights,
        partial(list_peers, operator.kind),
        prepare=prepare,
        roundings=4,
        axes=(-1,),
    )


def list_rows() -> Iterator[Row]:
    return map(to_row, list_operators())
