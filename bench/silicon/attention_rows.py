"""Attention in both directions, beside PyTorch's back ends or beside a plainer twin of our own."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from project import Program, Value, builder, ck
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from .row import Function, Peer, Row

LAYOUT = "bhqd,bhkd,bhkv->bhqv"
BACKENDS = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}
# As in FlashAttention's benchmark, all rows have about these tokens, and this width of all heads.
TOKENS, WIDTH = 16384, 2048
HEADS, LENGTHS = (64, 128, 256), (197, 512, 1024, 4096, 16384)
# The float64 scores that one step of a definition may hold.
MOST_SCORES = 2**28


def draw(shapes: list[tuple[int, ...]], device: str) -> list[Tensor]:
    return [torch.randn(shape, device=device, dtype=torch.bfloat16) for shape in shapes]


def define(*tensors: Tensor, causal: bool, left: int = -1) -> tuple[Tensor, ...]:
    """The result of q, k and v, or given that result and its gradient too, their gradients."""
    count, length = tensors[0].shape[-2], tensors[1].shape[-2]
    hidden = torch.ones(count, length, dtype=torch.bool, device=tensors[0].device)
    hidden = hidden.triu(1) | hidden.tril(-left - 1 if left >= 0 else -count)
    step, parts = max(MOST_SCORES // (count * length), 1), []
    for own in zip(*(x.flatten(0, -3).split(step) for x in tensors), strict=True):
        q, k, v, *saved = (x.double() for x in own)
        scale = q.shape[-1] ** -0.5
        scores = (q * scale) @ k.mT
        p = (scores.masked_fill(hidden, -torch.inf) if causal else scores).softmax(-1)
        if saved:
            o, do = saved
            ds = p * (do @ v.mT - (o * do).sum(-1, keepdim=True))
        parts.append((ds @ k * scale, ds.mT @ q * scale, p.mT @ do) if saved else (p @ v,))
    results = map(torch.cat, zip(*parts, strict=True))
    return tuple(y.view(x.shape) for y, x in zip(results, tensors, strict=False))


def build(op: Function, kinds: list[Any], schedule: str = "") -> Program:
    """A kind is the shape of a bf16 tensor, or a type and a shape."""
    program = Program()
    pairs = (kind if isinstance(kind[0], str) else ("bf16", kind) for kind in kinds)
    made = op(*(program.argument(*pair) for pair in pairs), schedule=schedule)
    for result in made if isinstance(made, list) else [made]:
        program.result(result)
    return program


def compile_twin(op: Function, kinds: list[Any]) -> Function:
    return ck.compile(str(build(op, kinds)), "sm_90a")["f"]


def attend_on(backend: SDPBackend, causal: bool, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    with sdpa_kernel(backend):
        return functional.scaled_dot_product_attention(q, k, v, is_causal=causal)


def name_of(shape: tuple[int, ...], causal: bool) -> str:
    return "x".join(map(str, shape)) + " causal" * causal


def count_operations(shape: tuple[int, ...], causal: bool) -> float:
    batch, heads, length, head = shape
    return 4 * batch * heads * length**2 * head / (1 + causal)


def forward(shape: tuple[int, ...], causal: bool) -> Row:
    return Row(
        f"attention/{name_of(shape, causal)}",
        partial(build, partial(builder.attention, LAYOUT, causal=causal), [shape] * 3),
        partial(draw, [shape] * 3),
        partial(define, causal=causal),
        lambda *_: {name: Peer(partial(attend_on, way, causal)) for name, way in BACKENDS.items()},
        count_operations(shape, causal),
        roundings=4,
        axes=(-1,),
    )


def backward(shape: tuple[int, ...], causal: bool, atomics: bool) -> Row:
    kinds = [*[shape] * 4, ("f32", shape[:-1]), shape]

    def write(*values: Value, schedule: str, atomics: bool = atomics) -> list[Value]:
        schedule = ", ".join(filter(None, [schedule, "atomics = true" * atomics]))
        return builder.attention_bwd(LAYOUT, *values, causal=causal, schedule=schedule)

    def prepare(q: Tensor, k: Tensor, v: Tensor, do: Tensor) -> list[Tensor]:
        attend = partial(builder.attention_with_lse, LAYOUT, causal=causal)
        return [q, k, v, *compile_twin(attend, kinds[:3])(q, k, v), do]

    def define_gradients(*tensors: Tensor) -> tuple[Tensor, ...]:
        q, k, v, o, _, do = prepare(*tensors)
        return define(q, k, v, o, do, causal=causal)

    def record(backend: SDPBackend, *tensors: Tensor) -> tuple[Any, Tensor]:
        operands = (x.detach().requires_grad_() for x in tensors[:3])
        return attend_on(backend, causal, *operands).grad_fn, tensors[3]

    def list_peers(*_: Tensor) -> dict[str, Peer]:
        if not atomics:
            return {
                "ours with atomics": Peer(
                    compile_twin(partial(write, atomics=True), kinds), prepare
                )
            }
        run = torch.no_grad()(lambda node, do: node(do)[:3])
        return {name: Peer(run, partial(record, way)) for name, way in BACKENDS.items()}

    return Row(
        f"{'gradient' if atomics else 'reproducible'}/{name_of(shape, causal)}",
        partial(build, write, kinds),
        partial(draw, [shape] * 4),
        define_gradients,
        list_peers,
        2.5 * count_operations(shape, causal),
        prepare,
        roundings=8,
        # The first causal rows are far larger than the others, or else exactly 0.
        axes=(-1, None),
    )


def paged(batch: int, groups: int, length: int, page: int) -> Row:
    """The tensors are drawn with the keys of a sequence in order."""
    heads, head, entries = 8, 128, length // page
    q, cache = (batch, heads, groups, head), (batch * entries, page, heads, head)
    lists = [("i32", (batch,)), ("i32", (batch, entries))]

    def write(
        q: Value,
        k: Value,
        v: Value,
        lengths: Value,
        *table: Value,
        schedule: str,
    ) -> Value:
        first = "p" if table else "b"
        return builder.attention(
            f"bhqd,{first}khd,{first}khv->bhqv", q, k, v, sequences="b", key_lengths=lengths,
            pages=("bp", table[0]) if table else None, schedule=schedule,
        )  # fmt: skip

    def lay_out(q: Tensor, *caches: Tensor) -> list[Tensor]:
        lengths = torch.full((batch,), length, dtype=torch.int32, device=q.device)
        return [q, *(x.transpose(1, 2).contiguous() for x in caches), lengths]

    def scatter(*tensors: Tensor) -> list[Tensor]:
        q, k, v, lengths = lay_out(*tensors)
        table = torch.randperm(cache[0], device=q.device)
        caches = (x.view(cache)[table.argsort()] for x in (k, v))
        return [q, *caches, lengths, table.view(batch, entries).int()]

    whole = (batch, length, heads, head)
    return Row(
        f"paged/{name_of(q, False)} by {length} in pages of {page}",
        partial(build, write, [q, cache, cache, *lists]),
        partial(draw, [q, *[(batch, heads, length, head)] * 2]),
        partial(define, causal=False),
        lambda *_: {
            "ours contiguous": Peer(compile_twin(write, [q, whole, whole, lists[0]]), lay_out)
        },
        prepare=scatter,
        roundings=4,
        axes=(-1,),
    )


def windowed(head: int, width: int) -> Row:
    """The twin has no mask, and as many scores as the window leaves."""
    shape = (1, WIDTH // head, TOKENS, head)
    keys = round((width - width * (width - 1) / (2 * TOKENS)) / 8) * 8
    attend, fewer = partial(builder.attention, LAYOUT), (*shape[:2], keys, head)

    def cut(q: Tensor, *others: Tensor) -> list[Tensor]:
        return [q, *(x[:, :, :keys].contiguous() for x in others)]

    return Row(
        f"sparse/{name_of(shape, True)} in a window of {width}",
        partial(build, partial(attend, causal=True, window=(width - 1, 0)), [shape] * 3),
        partial(draw, [shape] * 3),
        partial(define, causal=True, left=width - 1),
        lambda *_: {"ours dense": Peer(compile_twin(attend, [shape, fewer, fewer]), cut, False)},
        roundings=4,
        axes=(-1,),
    )


def packed(head: int, lengths: list[int]) -> Row:
    """The twin has one length for all keys, and as many scores."""
    shape, total = (WIDTH // head, sum(lengths), head), sum(lengths)
    keys = round(sum(n * n for n in lengths) / total / 8) * 8
    offsets = [0, *itertools.accumulate(lengths)]

    def write(q: Value, k: Value, v: Value, *starts: Value, schedule: str) -> Value:
        own: Any = (
            {"sequences": "b", "query_offsets": starts[0], "key_offsets": starts[0]}
            if starts
            else {}
        )
        return builder.attention("hqd,hkd,hkv->hqv", q, k, v, schedule=schedule, **own)

    def define_each(*tensors: Tensor) -> Tensor:
        parts = zip(*(x.split(lengths, 1) for x in tensors), strict=True)
        return torch.cat([define(*own, causal=False)[0] for own in parts], 1)

    def cut(q: Tensor, *others: Tensor) -> list[Tensor]:
        return [q, *(x[:, :keys].contiguous() for x in others)]

    fewer = (shape[0], keys, head)
    return Row(
        f"sparse/{name_of(shape, False)} in {len(lengths)} sequences",
        partial(build, write, [shape, shape, shape, ("i32", (len(offsets),))]),
        partial(draw, [shape] * 3),
        define_each,
        lambda *_: {"ours dense": Peer(compile_twin(write, [shape, fewer, fewer]), cut, False)},
        prepare=lambda *own: [*own, torch.tensor(offsets, dtype=torch.int32, device=own[0].device)],
        roundings=4,
        axes=(-1,),
    )


def list_rows() -> Iterator[Row]:
    for head, length, causal in itertools.product(HEADS, LENGTHS, (False, True)):
        shape = TOKENS // length, WIDTH // head, length, head
        yield forward(shape, causal)
        yield backward(shape, causal, atomics=True)
        yield backward(shape, causal, atomics=False)
    for page, (batch, groups, length) in itertools.product(
        (16, 256), ((4, 4, 16384), (64, 8, 2048))
    ):
        yield paged(batch, groups, length, page)
    for head in HEADS:
        yield from (windowed(head, width) for width in (1024, 4096))
        yield packed(head, [1024 + 97 * i for i in range(11)])
        yield packed(head, [1500, 7001, 1024, 4100, 2759])
