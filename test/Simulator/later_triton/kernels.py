"""Kernels for Triton 3.9, the peer whose code for gfx1250 has WMMA.

This runs in a process of its own, with that Triton on its path. It reads a request as JSON, and
writes the code object and the size of its LDS into a directory.
"""

import json
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def load_tile(base, row, column, rows, columns, height, width, dma):
    if dma:
        tiles = tl.make_tensor_descriptor(base, [rows, columns], [columns, 1], [height, width])
        tile = tiles.load([row, column])
    else:
        down, across = row + tl.arange(0, height)[:, None], column + tl.arange(0, width)[None, :]
        tile = tl.load(base + down * columns + across, (down < rows) & (across < columns), 0.0)
    return tile


@triton.jit
def gemm(a, b, c, m, n, k, depth: tl.constexpr, b_by_rows: tl.constexpr, dma: tl.constexpr):
    top, left = 64 * tl.program_id(0), 64 * tl.program_id(1)
    acc = tl.zeros((64, 64), c.dtype.element_ty)
    for start in range(0, k, depth):
        lhs = load_tile(a, top, start, m, k, 64, depth, dma)
        if b_by_rows:
            rhs = load_tile(b, start, left, k, n, depth, 64, dma)
        else:
            rhs = load_tile(b, left, start, n, k, 64, depth, dma).T
        acc = tl.dot(lhs, rhs, acc, out_dtype=acc.dtype)
    if dma:
        tl.make_tensor_descriptor(c, [m, n], [n, 1], [64, 64]).store([top, left], acc)
    else:
        down, across = top + tl.arange(0, 64)[:, None], left + tl.arange(0, 64)[None, :]
        tl.store(c + down * n + across, acc, (down < m) & (across < n))


@triton.jit
def scaled(a, a_scales, b, b_scales, c, a_format: tl.constexpr, b_format: tl.constexpr):
    """64 by 64 by 256."""
    a_bytes: tl.constexpr = 128 if a_format == "e2m1" else 256
    b_bytes: tl.constexpr = 128 if b_format == "e2m1" else 256
    rows = tl.arange(0, 64)[:, None]
    lhs = tl.load(a + rows * a_bytes + tl.arange(0, a_bytes)[None, :])
    rhs = tl.load(b + rows * b_bytes + tl.arange(0, b_bytes)[None, :]).T
    places = rows * 8 + tl.arange(0, 8)[None, :]
    left, right = tl.load(a_scales + places), tl.load(b_scales + places)
    product = tl.dot_scaled(lhs, left, a_format, rhs, right, b_format)
    tl.store(c + rows * 64 + tl.arange(0, 64)[None, :], product)


@triton.jit
def attention(q, k, v, out, length):
    """One head of size 64."""
    top = 64 * tl.program_id(0)
    queries = load_tile(q, top, 0, length, 64, 64, 64, True)
    row_max = tl.full((64,), -1e30, tl.float32)
    row_sum, acc = tl.zeros((64,), tl.float32), tl.zeros((64, 64), tl.float32)
    for start in range(0, length, 64):
        scores = tl.dot(queries, load_tile(k, start, 0, length, 64, 64, 64, True).T) / 8
        new_max = tl.maximum(row_max, tl.max(scores, 1))
        weights, rescale = tl.exp(scores - new_max[:, None]), tl.exp(row_max - new_max)
        values = load_tile(v, start, 0, length, 64, 64, 64, True)
        acc = tl.dot(weights.to(values.dtype), values, acc * rescale[:, None])
        row_max, row_sum = new_max, row_sum * rescale + tl.sum(weights, 1)
    places = (top + tl.arange(0, 64)[:, None]) * 64 + tl.arange(0, 64)[None, :]
    tl.store(out + places, acc / row_sum[:, None])


def main():
    name, types, constants = json.loads(sys.argv[1])
    kernel = globals()[name]
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    hints = {(index,): [["tt.divisibility", 16]] for index in range(len(types))}
    source = ASTSource(kernel, signature, constants, hints)
    compiled = triton.compile(source, GPUTarget("hip", "gfx1250", 32), {"num_warps": 4})
    (Path(sys.argv[2]) / "code").write_bytes(compiled.asm["hsaco"])
    (Path(sys.argv[2]) / "lds").write_text(str(compiled.metadata.shared))


main()
