"""GEMMs of 8-bit floats, and of low-bit weights."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import shapes
import torch
from products import LAYOUTS, build_plain, gemm
from project import Program, builder, ck
from torch import Tensor

from .row import Peer, Row, in_float64, uniform

# m, n and k.
FP8_GEMMS = shapes.FP8_LAYERS | {
    "Llama-3 8B up": (2048, 14336, 4096),
    "Llama-3 8B out, 512": (512, 4096, 4096),
    "Llama-3 70B out, 128": (128, 8192, 8192),
    "DeepSeek-V3 down, 16": (16, 7168, 18432),
}
BLOCK = 128


def draw_scales(shape: Sequence[int], device: str) -> Tensor:
    return torch.rand(shape, device=device) + 0.5


def multiply_scaled(a: Tensor, b: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    if rows.dim():
        rows, columns = rows[:, None], columns[None]
    return torch._scaled_mm(a, b.T, rows, columns, out_dtype=torch.bfloat16)


def with_scales(name: str, m: int, n: int, k: int, by_row: bool) -> Row:
    def build(schedule: str) -> Program:
        program = Program()
        a, b = (program.argument("f8E4M3FN", [rows, k]) for rows in (m, n))
        y = builder.gemm(LAYOUTS[0], a, b, schedule=schedule)
        for axis, rows in enumerate((m, n)):
            scale = program.argument("f32", [rows] if by_row else None)
            y = builder.scale(y, scale, [axis] * by_row)
        return program.result(builder.convert(y, "bf16"))

    def draw(device: str) -> list[Tensor]:
        operands = [uniform([rows, k], 4, torch.float8_e4m3fn, device) for rows in (m, n)]
        return operands + [draw_scales([rows] * by_row, device) for rows in (m, n)]

    define = in_float64(lambda a, b, rows, columns: a @ b.T * rows[..., None] * columns)
    peers = {"_scaled_mm": Peer(multiply_scaled)}
    return Row(name, build, draw, define, lambda *_: peers, 2 * m * n * k)


def with_block_scales(name: str, m: int, n: int, k: int) -> Row:
    def draw(device: str) -> list[Tensor]:
        a, b = (uniform([rows, k], 4, torch.float8_e4m3fn, device) for rows in (m, n))
        s, t = (draw_scales([rows, k // BLOCK], device) for rows in (m, n // BLOCK))
        return [a, s, b, t]

    def define(a: Tensor, s: Tensor, b: Tensor, t: Tensor) -> Tensor:
        t = t.repeat_interleave(BLOCK, 0)
        return (a * s.repeat_interleave(BLOCK, 1)) @ (b * t.repeat_interleave(BLOCK, 1)).T

    twin = Peer(multiply_scaled, lambda a, s, b, t: (a, b, s[0, 0], t[0, 0]), is_same=False)
    build = partial(shapes.with_block_scales, m, n, k, "f8E4M3FN")
    peers = {"_scaled_mm by tensor": twin}
    return Row(name, build, draw, in_float64(define), lambda *_: peers, 2 * m * n * k)


def pack(x: Tensor) -> Tensor:
    return x[..., 0::2] & 15 | x[..., 1::2] << 4


def dequantize(weights: Tensor, scales: Tensor, zeros: Tensor) -> Tensor:
    """In the type of the scales."""
    whole = weights.to(scales.dtype) - zeros.repeat_interleave(BLOCK, 1)
    return whole * scales.repeat_interleave(BLOCK, 1)


def prepare_int4pack(a: Tensor, weights: Tensor, scales: Tensor, zeros: Tensor) -> Sequence[object]:
    """PyTorch has the first weight in a byte's high half, and computes `(w - 8) * s + z`."""
    packed = torch._convert_weight_to_int4pack(weights[:, 0::2] << 4 | weights[:, 1::2], 8)
    both = torch.stack([scales, (8 - zeros.to(scales.dtype)) * scales], -1)
    return a, packed, BLOCK, both.transpose(0, 1).contiguous()


def with_4_bit_weights(name: str, m: int, n: int, k: int) -> Row:
    def draw(device: str) -> list[Tensor]:
        weights, zeros = (
            torch.randint(16, [n, length], device=device, dtype=torch.uint8)
            for length in (k, k // BLOCK)
        )
        scales = (draw_scales(zeros.shape, device) / 8).bfloat16()
        return [uniform([m, k], 1, torch.bfloat16, device), weights, scales, zeros]

    peers = {
        "_weight_int4pack_mm": Peer(torch._weight_int4pack_mm, prepare_int4pack),
        "mm on 16-bit weights": Peer(torch.mm, lambda a, *rest: (a, dequantize(*rest).T)),
    }
    return Row(
        name,
        partial(shapes.with_4_bit_weights, m, n, k),
        draw,
        lambda a, *rest: a.double() @ dequantize(*rest).double().T,
        lambda *_: peers,
        2 * m * n * k,
        lambda a, weights, scales, zeros: (a, pack(weights), scales, pack(zeros)),
    )


def beside_our_bf16(name: str, m: int, n: int, k: int) -> Row:
    def list_peers(*_: object) -> dict[str, Peer]:
        source = str(build_plain(gemm(LAYOUTS[0], m, n, k), ["bf16"] * 3))
        [function] = ck.compile(source).functions.values()
        return {"our bf16": Peer(function, lambda a, *rest: (a, dequantize(*rest)))}

    return replace(with_4_bit_weights(name, m, n, k), list_peers=list_peers)


def list_rows() -> Iterator[Row]:
    for name, (m, n, k) in FP8_GEMMS.items():
        yield with_scales(f"fp8/{name}", m, n, k, by_row=False)
        yield with_scales(f"fp8/{name}, by row", m, n, k, by_row=True)
        yield with_block_scales(f"blocks/{name}", m, n, k)
    for name, (n, k) in (shapes.LAYERS | {"Llama-3 70B down": (8192, 28672)}).items():
        for m in (1, 16):
            yield beside_our_bf16(f"int4/{name}, {m}", m, n, k)
        for m in (4, 128, 2048):
            yield with_4_bit_weights(f"weights/{name}, {m}", m, n, k)
