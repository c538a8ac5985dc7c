"""The programs beyond plain products that are checked and timed on a card."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

from project import Program, Value, builder

from .entry import Entry

Body = Callable[..., Value | Sequence[Value]]


@dataclass
class Operator:
    """`kind` names its definition in PyTorch. `body` makes the results of the arguments."""

    group: str
    label: str
    kind: str
    body: Body
    # The arguments' shapes with their element types, as in "8x4xf16".
    tensors: Sequence[str]
    # Whether the program takes the sizes at run time.
    is_dynamic: bool = False

    @property
    def name(self) -> str:
        return f"{self.group}/{self.label}"

    @property
    def layouts(self) -> list[tuple[list[int], str]]:
        split = [tensor.split("x") for tensor in self.tensors]
        return [(list(map(int, parts[:-1])), parts[-1]) for parts in split]

    def build(self) -> Program:
        program = Program()
        for shape, dtype in self.layouts:
            program.argument(dtype, [None] * len(shape) if self.is_dynamic else shape)
        made = self.body(*program.arguments)
        for result in [made] if isinstance(made, Value) else made:
            program.result(result)
        return program

    def to_entry(self) -> Entry:
        return Entry(self.name, str(self.build()))


def other(kind: str, body: Body, *tensors: str) -> Operator:
    return Operator("other", f"{kind} {tensors[0]}", kind, body, tensors)


def normalize_rms(x: Value, gamma: Value) -> list[Value]:
    def body(element: Value, weight: Value) -> Value:
        wide = builder.convert(element, "f32")
        [squares] = builder.fold("sum", times(wide, wide))
        mean = builder.apply("arith.addf", times(squares, 1 / length), 1e-5)
        normal = times(wide, builder.apply("math.rsqrt", mean))
        return builder.convert(times(normal, builder.convert(weight, "f32")), x.dtype)

    times = partial(builder.apply, "arith.mulf")
    length = cast(tuple[int, int], x.shape)[1]
    return builder.reduce("mn,n->mn", [x, gamma], body, over="n")


def list_rows() -> Iterator[Operator]:
    softmax = partial(builder.softmax, "mn->mn", over="n")
    norm = partial(builder.norm, "mn,n,n->mn", over="n")
    shapes = [(262144, 128), (98304, 512), (32768, 768), (16384, 1024), (8192, 4096), (4096, 8192)]
    shapes += [(2048, 16384), (1024, 32000), (512, 50257), (512, 768), (8, 131072)]
    shapes += [(98304, 197), (4096, 5001), (256, 128256), (64, 50257)]
    rows = [(m, n, "f16", False) for m, n in shapes]
    rows += [(8192, 4096, "bf16", False), (8192, 4096, "f32", False), (16384, 1000, "f32", False)]
    rows += [(512, 32000, "f32", False)]
    for m, n, dtype, is_dynamic in [*rows, (32768, 768, "f16", True), (8192, 4096, "f16", True)]:
        x, line = f"{m}x{n}x{dtype}", f"{n}x{dtype}"
        label = x + "_dynamic" * is_dynamic
        yield Operator("softmax", label, "softmax", softmax, [x], is_dynamic)
        yield Operator("norm", label, "layernorm", norm, [x, line, line], is_dynamic)
    for m, n in [(16384, 4096), (4096, 8192), (32, 5120)]:
        tensors = f"{m}x{n}xbf16", f"{n}xbf16"
        yield Operator("norm", f"RMS {tensors[0]}", "rmsnorm", normalize_rms, tensors)
    by_groups = partial(builder.norm, "ngchw,gc,gc->ngchw", over="chw")
    for n, c, side in [(16, 10, 64), (2, 40, 16), (1, 4, 512)]:
        x, line = f"{n}x32x{c}x{side}x{side}xf16", f"32x{c}xf16"
        yield Operator("norm", f"groups {x}", "groupnorm", by_groups, [x, line, line])


def list_attention() -> Iterator[Operator]:
    attend = partial(builder.attention, "bhqd,bhkd,bhkv->bhqv")
    for x in ["4x16x4096x128xf16", "2x3x333x40xf16", "2x8x2048x512xf16"]:
        yield Operator("other", x, "attention", attend, [x] * 3)
        yield Operator("other", f"{x} causal", "causal", partial(attend, causal=True), [x] * 3)
    # One new token, with a head of queries for each of keys, or with four.
    for heads, queries, keys in [("1x32", 1, 4096), ("4x8", 4, 16384), ("32x32", 1, 1024)]:
        q, k = (f"{heads}x{rows}x128xf16" for rows in (queries, keys))
        yield Operator("decoding", f"{q} by {keys}", "attention", attend, [q, k, k])


def multiply_with_amax(a: Value, b: Value) -> list[Value]:
    c = builder.gemm("mk,nk->mn", a, b)
    return [c, builder.aggregate("amax", "mn->", c)]


def multiply_groups(a: Value, b: Value, sizes: Value) -> Value:
    return builder.gemm("mk,gnk->mn", a, b, groups=("m", sizes), dtype=a.dtype)


def multiply_weights(a: Value, q: Value, scales: Value) -> Value:
    weights = builder.dequant(q, scales, block=(1, 128), dtype=a.dtype)
    return builder.gemm("mk,nk->mn", a, weights, dtype=a.dtype)


def list_others() -> Iterator[Operator]:
    image, channels = "64x56x56x256xf16", "256xf16"
    norm = partial(builder.norm, "nhwc,c,c->nhwc", over="nhw")
    yield other("batchnorm", norm, image, channels, channels)
    yield other("mean", partial(builder.aggregate, "mean", "nhwc->c", dtype="f32"), image)
    yield other("argmax", partial(builder.aggregate, "argmax", "mn->m"), "1024x32000xf32")
    pool = partial(builder.pool, "max", "nhwc->nhwc", window=3, stride=2, padding=1)
    yield other("max_pool", pool, image)
    yield other("permute", lambda x: builder.map("nhwc->nchw", [x], lambda a: a), image)
    yield other("amax", multiply_with_amax, "4096x512xf16", "4000x512xf16")
    yield other("grouped", multiply_groups, "16384x2048xbf16", "40x2048x2048xbf16", "40xi32")
    for stored, m, dtype in itertools.product(["i4", "i8"], [16, 2048], ["f16", "bf16"]):
        tensors = f"{m}x4096x{dtype}", f"4096x4096x{stored}", f"4096x32x{dtype}"
        kind = f"{stored}_weights"
        yield Operator("weights", f"{stored} {tensors[0]}", kind, multiply_weights, tensors)


def list_operators() -> list[Operator]:
    return [*list_rows(), *list_attention(), *list_others()]
