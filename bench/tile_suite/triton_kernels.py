"""The algorithms of examples/tiles in Triton. Every size is a constant, and whole tiles long.

With `tma`, the matrices that are loaded in boxes come as tensor descriptors.
"""

import triton
import triton.language as tl
from comparison.triton_kernels import find_tile


@triton.jit
def box(
    x: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    stride: tl.constexpr,
    rows: tl.constexpr,
    columns: tl.constexpr,
) -> tl.tensor:
    offsets = tl.arange(0, rows)[:, None] * stride + tl.arange(0, columns)[None, :]
    return x + (row * stride + column) + offsets


@triton.jit
def load(
    x: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    stride: tl.constexpr,
    rows: tl.constexpr,
    columns: tl.constexpr,
    tma: tl.constexpr,
) -> tl.tensor:
    return x.load([row, column]) if tma else tl.load(box(x, row, column, stride, rows, columns))


@triton.jit
def load_turned(
    x: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    stride: tl.constexpr,
    rows: tl.constexpr,
    columns: tl.constexpr,
    tma: tl.constexpr,
) -> tl.tensor:
    """On AMD, transposed pointers are much faster than a transposed tile."""
    offsets = tl.arange(0, rows)[None, :] * stride + tl.arange(0, columns)[:, None]
    return x.load([row, column]).T if tma else tl.load(x + (row * stride + column) + offsets)


@triton.jit
def store(
    y: tl.tensor, row: tl.tensor, column: tl.tensor, stride: tl.constexpr, x: tl.tensor
) -> None:
    tl.store(box(y, row, column, stride, x.shape[0], x.shape[1]), x.to(y.dtype.element_ty))


@triton.jit
def gemm(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    rows: tl.constexpr,
    columns: tl.constexpr,
    depth: tl.constexpr,
    turned: tl.constexpr,
    m: tl.constexpr,
    n: tl.constexpr,
    k: tl.constexpr,
    dies: tl.constexpr,
    tma: tl.constexpr,
) -> None:
    i, j = find_tile(rows // m, columns // n, dies)
    acc = tl.zeros((m, n), tl.float32)
    for p in range(0, depth, k):
        lhs = load(a, i * m, p, depth, m, k, tma)
        if turned:
            rhs = load_turned(b, j * n, p, depth, n, k, tma)
        else:
            rhs = load(b, p, j * n, columns, k, n, tma)
        acc = tl.dot(lhs, rhs, acc)
    store(c, i * m, j * n, columns, acc)


@triton.jit
def gated_mlp(
    x: tl.tensor,
    gate: tl.tensor,
    up: tl.tensor,
    y: tl.tensor,
    rows: tl.constexpr,
    columns: tl.constexpr,
    depth: tl.constexpr,
    m: tl.constexpr,
    n: tl.constexpr,
    k: tl.constexpr,
    dies: tl.constexpr,
    tma: tl.constexpr,
) -> None:
    i, j = find_tile(rows // m, columns // n, dies)
    gated, lifted = tl.zeros((m, n), tl.float32), tl.zeros((m, n), tl.float32)
    for p in range(0, depth, k):
        inputs = load(x, i * m, p, depth, m, k, tma)
        gated = tl.dot(inputs, load(gate, p, j * n, columns, k, n, tma), gated)
        lifted = tl.dot(inputs, load(up, p, j * n, columns, k, n, tma), lifted)
    store(y, i * m, j * n, columns, gated / (1 + tl.exp(-gated)) * lifted)


@triton.jit
def gather_gemm(
    a: tl.tensor,
    indices: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    stored: tl.constexpr,
    rows: tl.constexpr,
    columns: tl.constexpr,
    depth: tl.constexpr,
    m: tl.constexpr,
    n: tl.constexpr,
    k: tl.constexpr,
    dies: tl.constexpr,
    tma: tl.constexpr,
) -> None:
    i, j = find_tile(rows // m, columns // n, dies)
    chosen = tl.load(indices + i * m + tl.arange(0, m))[:, None]
    is_inside = (chosen >= 0) & (chosen < stored)
    at = a + (tl.maximum(chosen, 0) * depth + tl.arange(0, k)[None, :])
    acc = tl.zeros((m, n), tl.float32)
    for p in range(0, depth, k):
        acc = tl.dot(tl.load(at, is_inside, 0), load(b, p, j * n, columns, k, n, tma), acc)
        at += k
    store(c, i * m, j * n, columns, acc)


@triton.jit
def chained_gemm(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    d: tl.tensor,
    depth: tl.constexpr,
    hidden: tl.constexpr,
    width: tl.constexpr,
    m: tl.constexpr,
    k: tl.constexpr,
    tma: tl.constexpr,
) -> None:
    i = tl.program_id(0) * m
    tl.assume(i >= 0)
    inputs = load(a, i, 0, depth, m, depth, tma)
    acc = tl.zeros((m, width), tl.float32)
    for p in range(0, hidden, k):
        between = tl.maximum(tl.dot(inputs, load(b, 0, p, hidden, depth, k, tma)), 0)
        acc = tl.dot(between.to(tl.float16), load(c, p, 0, width, k, width, tma), acc)
    store(d, i, 0, width, acc)


@triton.jit
def attend(
    state: tl.tuple,
    q: tl.tensor,
    memory: tl.tuple,
    i: tl.tensor,
    begin: tl.tensor,
    end: tl.tensor,
    k: tl.constexpr,
    is_masked: tl.constexpr,
    tma: tl.constexpr,
) -> tl.tuple:
    acc, row_max, row_sum = state
    key, value, first = memory
    m: tl.constexpr = q.shape[0]
    depth: tl.constexpr = q.shape[1]
    scale: tl.constexpr = 1.4426950408889634 / depth**0.5
    for step in range(begin, end, k):
        j = tl.multiple_of(step, k)
        scores = tl.dot(q, load_turned(key, first + j, 0, depth, k, depth, tma))
        if is_masked:
            visible = j + tl.arange(0, k)[None, :] <= i + tl.arange(0, m)[:, None]
            scores = tl.where(visible, scores, float("-inf"))
        new_max = tl.maximum(row_max, tl.max(scores, 1) * scale)
        weights = tl.exp2(scores * scale - new_max[:, None])
        rescale = tl.exp2(row_max - new_max)
        row_max, row_sum = new_max, row_sum * rescale + tl.sum(weights, 1)
        values = load(value, first + j, 0, depth, k, depth, tma)
        acc = tl.dot(weights.to(tl.float16), values, acc * rescale[:, None])
    return acc, row_max, row_sum


@triton.jit
def attention(
    query: tl.tensor,
    key: tl.tensor,
    value: tl.tensor,
    result: tl.tensor,
    rows: tl.constexpr,
    length: tl.constexpr,
    depth: tl.constexpr,
    causal: tl.constexpr,
    dies: tl.constexpr,
    m: tl.constexpr,
    k: tl.constexpr,
    tma: tl.constexpr,
) -> None:
    """The tiles that need a mask have a loop of their own, and the longest rows start first."""
    tiles: tl.constexpr = length // m
    index = tl.program_id(0)
    # Each die takes whole heads, whose keys then stay in its cache.
    if rows // m % dies == 0:
        index = index % dies * (rows // m // dies) + index // dies
    i, first = (tiles - 1 - index % tiles) * m, index // tiles * length
    tl.assume(i >= 0)
    tl.assume(first >= 0)
    q, memory = load(query, first + i, 0, depth, m, depth, tma), (key, value, first)
    zeros = tl.zeros((m,), tl.float32)
    state = tl.zeros((m, depth), tl.float32), zeros - float("inf"), zeros
    if causal:
        state = attend(state, q, memory, i, 0, i // k * k, k, False, tma)
        state = attend(state, q, memory, i, i // k * k, i + m, k, True, tma)
    else:
        state = attend(state, q, memory, i, 0, length, k, False, tma)
    store(result, first + i, 0, depth, state[0] * (1 / state[2])[:, None])


@triton.jit
def scan(
    x: tl.tensor, y: tl.tensor, columns: tl.constexpr, m: tl.constexpr, n: tl.constexpr
) -> None:
    i = tl.program_id(0) * m
    tl.assume(i >= 0)
    carry = tl.zeros((m, 1), tl.float32)
    for j in range(0, columns, n):
        part = load(x, i, j, columns, m, n, False)
        store(y, i, j, columns, carry + tl.cumsum(part, 1))
        carry += tl.sum(part, 1)[:, None]
