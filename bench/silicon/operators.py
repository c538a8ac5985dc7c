"""The programs beyond plain products that are checked and timed on a card."""

import itertools
import string
from collections.abc import Iterator
from dataclasses import dataclass

from .folder import Entry

GOALS = {"softmax": 1.0, "layernorm": 1.0, "attention": 0.7, "decoding": 0.7}


@dataclass
class Operator:
    """`kind` names its definition in PyTorch. In `body`, `$x` is the type of `%x`."""

    group: str
    label: str
    kind: str
    body: str
    # Shapes with their element types, as in "8x4xf16". Those named r0, r1... are results.
    tensors: dict[str, str]
    # Whether the program takes the sizes at run time.
    is_dynamic: bool = False

    @property
    def name(self) -> str:
        return f"operators/{self.group}/{self.label}"

    def get_layouts(self, of_results: bool) -> list[tuple[list[int], str]]:
        split = [t.split("x") for name, t in self.tensors.items() if (name[0] == "r") == of_results]
        return [(list(map(int, parts[:-1])), parts[-1]) for parts in split]

    def to_entry(self) -> Entry:
        def spell(tensor: str) -> str:
            *extents, element = tensor.split("x")
            return (
                f"tensor<{'x'.join([*('?' if self.is_dynamic else e for e in extents), element])}>"
            )

        types = {name: spell(tensor) for name, tensor in self.tensors.items()}
        results = [name for name in types if name[0] == "r"]
        arguments = ", ".join(f"%{name}: {types[name]}" for name in types if name not in results)
        returned = ", ".join(types[name] for name in results)
        source = (
            f"func.func @f({arguments}) -> ({returned}) {{\n"
            f"{string.Template(self.body).substitute(types)}\n"
            f"return {', '.join('%' + name for name in results)} : {returned}\n}}\n"
        )
        return Entry(self.name, source, is_timed=True)


def list_rows() -> Iterator[Operator]:
    softmax = '%r0 = ck.softmax "mn->mn" over "n" %x : $x -> $r0'
    norm = '%r0 = ck.norm "mn,n,n->mn" over "n" %x, %g, %b : $x, $g, $b -> $r0'
    shapes = [(262144, 128), (98304, 512), (32768, 768), (16384, 1024), (8192, 4096), (4096, 8192)]
    shapes += [(2048, 16384), (1024, 32000), (512, 50257), (512, 768), (8, 131072)]
    shapes += [(98304, 197), (4096, 5001), (256, 128256), (64, 50257)]
    rows = [(m, n, "f16", False) for m, n in shapes]
    rows += [(8192, 4096, "bf16", False), (8192, 4096, "f32", False), (16384, 1000, "f32", False)]
    rows += [(512, 32000, "f32", False)]
    for m, n, dtype, is_dynamic in [*rows, (32768, 768, "f16", True), (8192, 4096, "f16", True)]:
        x, line = f"{m}x{n}x{dtype}", f"{n}x{dtype}"
        label = x + "_dynamic" * is_dynamic
        yield Operator("softmax", label, "softmax", softmax, {"x": x, "r0": x}, is_dynamic)
        tensors = {"x": x, "g": line, "b": line, "r0": x}
        yield Operator("layernorm", label, "layernorm", norm, tensors, is_dynamic)


def list_attention() -> Iterator[Operator]:
    shapes = ["4x16x4096x128xf16", "16x16x1024x128xbf16", "4x32x4096x64xf16", "32x12x512x64xf16"]
    for x in [*shapes, "2x3x333x40xf16", "2x16x2048x256xf16"]:
        for clause in ("", "causal"):
            body = (
                f'%r0 = ck.attention "bhqd,bhkd,bhkv->bhqv" %q, %k, %v {clause} : $q, $k, $v -> $r0'
            )
            tensors = dict.fromkeys(["q", "k", "v", "r0"], x)
            group = "attention" if x in shapes else "other"
            yield Operator(group, f"{x} {clause}".strip(), clause or "attention", body, tensors)
    # One new token, with a head of queries for each of keys, or with four.
    body = '%r0 = ck.attention "bhqd,bhkd,bhkv->bhqv" %q, %k, %v : $q, $k, $v -> $r0'
    for heads, queries, keys in [("1x32", 1, 4096), ("4x8", 4, 16384), ("32x32", 1, 1024)]:
        q, k = (f"{heads}x{rows}x128xf16" for rows in (queries, keys))
        tensors = {"q": q, "k": k, "v": k, "r0": q}
        yield Operator("decoding", f"{q} by {keys}", "attention", body, tensors)


def list_others() -> Iterator[Operator]:
    def other(kind: str, body: str, **tensors: str) -> Operator:
        return Operator("other", f"{kind} {next(iter(tensors.values()))}", kind, body, tensors)

    image, pooled, channels = "64x56x56x256xf16", "64x28x28x256xf16", "256xf16"
    norm = '%r0 = ck.norm "nhwc,c,c->nhwc" over "nhw" %x, %g, %b : $x, $g, $b -> $r0'
    yield other("batchnorm", norm, x=image, g=channels, b=channels, r0=image)
    mean = '%r0 = ck.aggregate mean "nhwc->c" %x : $x -> $r0'
    yield other("mean", mean, x=image, r0="256xf32")
    argmax = '%r0 = ck.aggregate argmax "mn->m" %x : $x -> $r0'
    yield other("argmax", argmax, x="1024x32000xf32", r0="1024xi64")
    window = "window [3, 3] strides [2, 2] pad_begin [1, 1] pad_end [1, 1]"
    pool = f'%r0 = ck.pool max "nhwc->nhwc" %x {window} : $x -> $r0'
    yield other("max_pool", pool, x=image, r0=pooled)
    permute = '%r0 = ck.map "nhwc->nchw" %x : $x -> $r0 { ^bb0(%a: f16): ck.yield %a : f16 }'
    yield other("permute", permute, x=image, r0="64x256x56x56xf16")

    amax = """%r0 = ck.gemm "mk,nk->mn" %a, %b : $a, $b -> $r0
              %r1 = ck.aggregate amax "mn->" %r0 : $r0 -> $r1"""
    yield other("amax", amax, a="4096x512xf16", b="4000x512xf16", r0="4096x4000xf32", r1="f32")
    grouped = '%r0 = ck.gemm "mk,gnk->mn" %a, %b groups("m", %s : $s) : $a, $b -> $r0'
    rows = "16384x2048xbf16"
    yield other("grouped", grouped, a=rows, b="40x2048x2048xbf16", s="40xi32", r0=rows)
    for stored, m, dtype in itertools.product(["i4", "i8"], [16, 2048], ["f16", "bf16"]):
        weights = f"tensor<4096x4096x{dtype}>"
        body = f"""%w = ck.dequant %q, %s block [1, 128] : $q, $s -> {weights}
                   %r0 = ck.gemm "mk,nk->mn" %a, %w : $a, {weights} -> $r0"""
        a, q, s = f"{m}x4096x{dtype}", f"4096x4096x{stored}", f"4096x32x{dtype}"
        yield other(f"{stored}_weights", body, a=a, q=q, s=s, r0=a)


def list_operators() -> list[Operator]:
    return [*list_rows(), *list_attention(), *list_others()]
