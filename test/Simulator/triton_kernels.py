"""Triton kernels other than products. Each reads `x` and writes `y`, both 64 x 64."""

import triton
import triton.language as tl


@triton.jit
def _tile():
    return tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]


@triton.jit
def attention(x, y):
    q = tl.load(x + _tile())
    top = tl.full((64,), float("-inf"), tl.float32)
    total, out = tl.zeros((64,), tl.float32), tl.zeros((64, 64), tl.float32)
    for start in range(0, 64, 32):
        keys = start + tl.arange(0, 32)
        k = tl.load(x + keys[:, None] * 64 + tl.arange(0, 64)[None, :])
        scores = tl.dot(q, tl.trans(k)) / 8
        scores = tl.where(keys[None, :] <= tl.arange(0, 64)[:, None], scores, float("-inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total = total * decay + tl.sum(weights, 1)
        out = tl.dot(weights.to(k.dtype), k, out * decay[:, None])
        top = new_top
    tl.store(y + _tile(), out / total[:, None])


@triton.jit
def layer_norm(x, y):
    values = tl.load(x + _tile()).to(tl.float32)
    values -= tl.sum(values, 1, keep_dims=True) / 64
    scale = tl.rsqrt(tl.sum(values * values, 1, keep_dims=True) / 64 + 1e-5)
    tl.store(y + _tile(), tl.erf(values * scale))


@triton.jit
def scan(x, y):
    tl.store(y + _tile(), tl.cumsum(tl.cumsum(tl.load(x + _tile()), 0), 1, reverse=True))


@triton.jit
def sort(x, y):
    tl.store(y + _tile(), tl.sort(tl.load(x + _tile())))


@triton.jit
def arg_extremes(x, y):
    values = tl.load(x + _tile())
    tl.store(y + _tile(), tl.argmax(values, 1)[:, None] * 64 + tl.argmin(values, 0)[None, :])


@triton.jit
def transpose_and_gather(x, y):
    values = tl.load(x + _tile())
    tl.store(y + _tile(), tl.gather(tl.trans(values), values.to(tl.int32) & 63, 1))


@triton.jit
def histogram(x, y):
    counts = tl.histogram(tl.load(x + tl.arange(0, 4096)) & 63, 64)
    tl.store(y + _tile(), counts[None, :])


@triton.jit
def scatter_max(x, y):
    values = tl.load(x + _tile())
    tl.atomic_max(y + _tile() % 7, values)


@triton.jit
def scatter_add(x, y):
    tl.atomic_add(y + _tile() % 512, tl.load(x + _tile()))


@triton.jit
def convert(x, y):
    tl.store(y + _tile(), tl.load(x + _tile()).to(y.dtype.element_ty))


@triton.jit
def divide(x, y):
    values = tl.load(x + _tile())
    tl.store(y + _tile(), values * 1000003 // (_tile() + 1) % 1009)
