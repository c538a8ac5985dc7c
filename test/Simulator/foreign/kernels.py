"""Triton kernels: products, a convolution and a softmax."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def _span(axis: tl.constexpr, size: tl.constexpr) -> tl.tensor:
    """Return the indices this workgroup owns along one grid axis."""
    return tl.program_id(axis) * size + tl.arange(0, size)


@triton.jit
def _product(
    a: tl.tensor,
    b: tl.tensor,
    rows: tl.tensor,
    cols: tl.tensor,
    shape: tl.tuple,
    strides: tl.tuple,
    part: tl.tensor,
    parts: tl.constexpr,
    tile_k: tl.constexpr,
    acc_type: tl.constexpr,
    masked: tl.constexpr,
    precision: tl.constexpr,
) -> tl.tensor:
    """Return a[rows, :] @ b[:, cols], summed over every `parts`-th K tile."""
    m, n, k = shape
    a_row, a_col, b_row, b_col = strides
    acc = tl.zeros((rows.shape[0], cols.shape[0]), acc_type)
    for start in range(part * tile_k, k, parts * tile_k):
        ks = tl.multiple_of(start, tile_k) + tl.arange(0, tile_k)
        a_at = a + (rows[:, None] * a_row + ks[None, :] * a_col)
        b_at = b + (ks[:, None] * b_row + cols[None, :] * b_col)
        if masked:
            lhs = tl.load(a_at, (rows[:, None] < m) & (ks[None, :] < k), 0.0)
            rhs = tl.load(b_at, (ks[:, None] < k) & (cols[None, :] < n), 0.0)
        else:
            lhs = tl.load(a_at)
            rhs = tl.load(b_at)
        acc = tl.dot(lhs, rhs, acc, input_precision=precision, out_dtype=acc_type)
    return acc


@triton.jit
def gemm(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    bias: tl.tensor,
    scale: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    a_row: tl.tensor,
    a_col: tl.tensor,
    b_row: tl.tensor,
    b_col: tl.tensor,
    c_row: tl.tensor,
    c_col: tl.tensor,
    alpha: tl.tensor,
    zero_point: tl.tensor,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
    split_k: tl.constexpr,
    acc_type: tl.constexpr,
    masked: tl.constexpr,
    precision: tl.constexpr,
    epilogue: tl.constexpr,
) -> None:
    """Multiply two strided matrices; arguments an epilogue does not use are None."""
    rows = _span(0, tile_m)
    cols = _span(1, tile_n)
    part = tl.program_id(2) if split_k > 1 else 0
    shape = (m, n, k)
    strides = (a_row, a_col, b_row, b_col)
    out = _product(
        a, b, rows, cols, shape, strides, part, split_k, tile_k, acc_type, masked, precision
    )
    if epilogue == "requant":
        out = tl.maximum(out + tl.load(bias + cols, cols < n, 0)[None, :], 0)
        scaled = out.to(tl.float32) * tl.load(scale + cols, cols < n, 0.0)[None, :]
        out = tl.minimum(tl.floor(scaled + 0.5).to(tl.int32) + zero_point, 127)
    elif epilogue == "tanh":
        out = libdevice.tanh(alpha * out + tl.load(bias + cols, cols < n, 0.0)[None, :])
    elif epilogue == "silu":
        out = alpha * out + tl.load(bias + cols, cols < n, 0.0)[None, :]
        out = out / (1.0 + tl.exp(-out))
    c_at = c + (rows[:, None] * c_row + cols[None, :] * c_col)
    inside = (rows[:, None] < m) & (cols[None, :] < n) if masked else None
    if split_k > 1:
        tl.atomic_add(c_at, out.to(c.dtype.element_ty), inside, sem="relaxed")
    else:
        tl.store(c_at, out.to(c.dtype.element_ty), inside)


@triton.jit
def gemm_mx(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    a_scale: tl.tensor,
    b_scale: tl.tensor,
    n: tl.tensor,
    k: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
    a_format: tl.constexpr,
    b_format: tl.constexpr,
) -> None:
    """Multiply two K-contiguous microscaled matrices (one scale per 32 elements)."""
    a_pack: tl.constexpr = 2 if a_format == "e2m1" else 1
    b_pack: tl.constexpr = 2 if b_format == "e2m1" else 1
    rows = _span(0, tile_m)[:, None]
    cols = _span(1, tile_n)
    acc = tl.zeros((tile_m, tile_n), tl.float32)
    for step in range(k // tile_k):
        a_ks = step * (tile_k // a_pack) + tl.arange(0, tile_k // a_pack)
        b_ks = step * (tile_k // b_pack) + tl.arange(0, tile_k // b_pack)
        groups = step * (tile_k // 32) + tl.arange(0, tile_k // 32)[None, :]
        lhs = tl.load(a + (rows * (k // a_pack) + a_ks[None, :]))
        rhs = tl.load(b + (cols[None, :] * (k // b_pack) + b_ks[:, None]))
        lhs_scale = tl.load(a_scale + (rows * (k // 32) + groups))
        rhs_scale = tl.load(b_scale + (cols[:, None] * (k // 32) + groups))
        acc = tl.dot_scaled(lhs, lhs_scale, a_format, rhs, rhs_scale, b_format, acc)
    tl.store(c + (rows * n + cols[None, :]), acc)


@triton.jit
def conv2d_nhwc(
    x: tl.tensor,
    w: tl.tensor,
    y: tl.tensor,
    batch: tl.tensor,
    in_h: tl.tensor,
    in_w: tl.tensor,
    in_c: tl.tensor,
    out_h: tl.tensor,
    out_w: tl.tensor,
    out_c: tl.tensor,
    taps_h: tl.constexpr,
    taps_w: tl.constexpr,
    stride: tl.constexpr,
    padding: tl.constexpr,
    dilation: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
    acc_type: tl.constexpr,
) -> None:
    """Convolve as an implicit GEMM: rows are output pixels, columns are filters."""
    pixels = _span(0, tile_m)[:, None]
    filters = _span(1, tile_n)[None, :]
    image = pixels // (out_h * out_w)
    top = pixels // out_w % out_h * stride - padding
    left = pixels % out_w * stride - padding
    acc = tl.zeros((tile_m, tile_n), acc_type)
    for step in range(taps_h * taps_w * tl.cdiv(in_c, tile_k)):
        tap = step % (taps_h * taps_w)
        channels = step // (taps_h * taps_w) * tile_k + tl.arange(0, tile_k)
        row = top + tap // taps_w * dilation
        col = left + tap % taps_w * dilation
        inside = (image < batch) & (row >= 0) & (row < in_h) & (col >= 0) & (col < in_w)
        x_at = x + (((image * in_h + row) * in_w + col) * in_c + channels[None, :])
        w_at = w + ((filters * (taps_h * taps_w) + tap) * in_c + channels[:, None])
        lhs = tl.load(x_at, inside & (channels[None, :] < in_c), 0.0)
        rhs = tl.load(w_at, (filters < out_c) & (channels[:, None] < in_c), 0.0)
        acc = tl.dot(lhs, rhs, acc, out_dtype=acc_type)
    y_at = y + (pixels * out_c + filters)
    tl.store(y_at, acc.to(y.dtype.element_ty), (image < batch) & (filters < out_c))


@triton.jit
def softmax_rows(
    x: tl.tensor,
    y: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    pitch: tl.tensor,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
) -> None:
    """Take the softmax of `tile_m` whole rows per workgroup."""
    rows = _span(0, tile_m)[:, None]
    cols = tl.arange(0, tile_n)[None, :]
    inside = (rows < m) & (cols < n)
    values = tl.load(x + (rows * pitch + cols), inside, -1e4).to(tl.float32)
    weights = tl.exp(values - tl.max(values, 1, keep_dims=True))
    weights /= tl.sum(weights, 1, keep_dims=True)
    tl.store(y + (rows * pitch + cols), weights.to(y.dtype.element_ty), inside)
