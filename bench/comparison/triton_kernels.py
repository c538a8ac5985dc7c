"""The kernels that Triton is given, and their compilation. Every size is a constant."""

import os
import re
import resource
import tempfile
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.cache import triton_key


@triton.jit
def find_tile(tiles_m: tl.constexpr, tiles_n: tl.constexpr, dies: tl.constexpr) -> tl.tuple:
    """Gives each die a run of tiles, which go down bands of four rows."""
    tiles: tl.constexpr = tiles_m * tiles_n
    index = tl.program_id(0)
    if dies > 1 and tiles_m > 1 and tiles_n > 1:
        die = index % dies
        index = die * (tiles // dies) + tl.minimum(die, tiles % dies) + index // dies
    if tiles_n == 1:
        row, column = index, 0
    elif tiles_m <= 4:
        row, column = index % tiles_m, index // tiles_m
    else:
        first, place = index // (4 * tiles_n) * 4, index % (4 * tiles_n)
        height = 4 if tiles_m % 4 == 0 else tl.minimum(tiles_m - first, 4)
        row, column = first + place % height, place // height
    tl.assume(row >= 0)
    tl.assume(column >= 0)
    return row, column


@triton.jit
def find_span(tile: tl.tensor, size: tl.constexpr, extent: tl.constexpr) -> tl.tuple:
    """Returns a tile's indices, and indices to load from: an edge wraps round, to need no mask."""
    indices = tile * size + tl.arange(0, size)
    return indices, indices if extent % size == 0 else indices % extent


@triton.jit
def store_tile(
    c: tl.tensor, acc: tl.tensor, rows: tl.tensor, cols: tl.tensor, m: tl.constexpr, n: tl.constexpr
) -> None:
    at = c + (rows[:, None] * n + cols[None, :])
    if m % acc.shape[0] == 0 and n % acc.shape[1] == 0:
        tl.store(at, acc.to(c.dtype.element_ty))
    else:
        tl.store(at, acc.to(c.dtype.element_ty), (rows[:, None] < m) & (cols[None, :] < n))


@triton.jit
def gemm(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    batch: tl.constexpr,
    m: tl.constexpr,
    n: tl.constexpr,
    k: tl.constexpr,
    a_m: tl.constexpr,
    a_k: tl.constexpr,
    b_k: tl.constexpr,
    b_n: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
    split_k: tl.constexpr,
    dies: tl.constexpr,
) -> None:
    """With `split_k`, each part has a result of its own in `c`."""
    row, column = find_tile((m + tile_m - 1) // tile_m, (n + tile_n - 1) // tile_n, dies)
    rows, a_rows = find_span(row, tile_m, m)
    cols, b_cols = find_span(column, tile_n, n)
    image = tl.program_id(1) if batch > 1 else 0
    part = tl.program_id(2) if split_k > 1 else 0
    ks = part * (k // split_k) + tl.arange(0, tile_k)
    a_at = a + image * (m * k) + (a_rows[:, None] * a_m + ks[None, :] * a_k)
    b_at = b + image * (n * k) + (ks[:, None] * b_k + b_cols[None, :] * b_n)
    acc = tl.zeros((tile_m, tile_n), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for start in range(0, k // split_k, tile_k):
        if k % tile_k == 0:
            lhs, rhs = tl.load(a_at), tl.load(b_at)
        else:
            lhs = tl.load(a_at, ks[None, :] < k - start, 0)
            rhs = tl.load(b_at, ks[:, None] < k - start, 0)
        acc = tl.dot(lhs, rhs, acc, out_dtype=acc.dtype)
        a_at += tile_k * a_k
        b_at += tile_k * b_k
    store_tile(c + (part * batch + image) * (m * n), acc, rows, cols, m, n)


@triton.jit
def add_parts(
    parts: tl.tensor, c: tl.tensor, size: tl.constexpr, split_k: tl.constexpr, tile: tl.constexpr
) -> None:
    at = tl.program_id(0) * tile + tl.arange(0, tile)
    total = tl.load(parts + at, at < size)
    for part in tl.static_range(1, split_k):
        total += tl.load(parts + part * size + at, at < size)
    tl.store(c + at, total.to(c.dtype.element_ty), at < size)


@triton.jit
def find_windows(pixels: tl.tensor, geometry: tl.constexpr) -> tl.tuple:
    """Returns where the output pixels' windows start: along each axis, and in the input."""
    size: tl.constexpr = geometry[0]
    out: tl.constexpr = geometry[1]
    stride: tl.constexpr = geometry[3]
    pad: tl.constexpr = geometry[5]
    z = pixels // (out[1] * out[2]) % out[0] * stride[0] - pad[0]
    y = pixels // out[2] % out[1] * stride[1] - pad[1]
    x = pixels % out[2] * stride[2] - pad[2]
    image = pixels // (out[0] * out[1] * out[2])
    return z, y, x, ((image * size[0] + z) * size[1] + y) * size[2] + x


@triton.jit
def find_tap(tap: tl.tensor, windows: tl.tuple, geometry: tl.constexpr) -> tl.tuple:
    """Returns a tap's distance from its window's start, and whether it lies in the input."""
    size: tl.constexpr = geometry[0]
    taps: tl.constexpr = geometry[2]
    dilation: tl.constexpr = geometry[4]
    is_padded: tl.constexpr = geometry[6]
    z = tap // (taps[1] * taps[2]) * dilation[0] if taps[0] > 1 else 0
    y = tap // taps[2] % taps[1] * dilation[1]
    x = tap % taps[2] * dilation[2]
    inside = tl.full(windows[0].shape, 1, tl.int1)
    if is_padded[0]:
        inside &= (windows[0] + z).to(tl.uint32) < size[0]
    if is_padded[1]:
        inside &= (windows[1] + y).to(tl.uint32) < size[1]
    if is_padded[2]:
        inside &= (windows[2] + x).to(tl.uint32) < size[2]
    return (z * size[1] + y) * size[2] + x, inside


@triton.jit
def conv(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.constexpr,
    n: tl.constexpr,
    k: tl.constexpr,
    channels: tl.constexpr,
    geometry: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
    split_k: tl.constexpr,
    dies: tl.constexpr,
) -> None:
    """An implicit GEMM. Where a step lies within one tap, that tap is found by scalar code."""
    row, column = find_tile((m + tile_m - 1) // tile_m, (n + tile_n - 1) // tile_n, dies)
    rows, pixels = find_span(row, tile_m, m)
    cols, filters = find_span(column, tile_n, n)
    part = tl.program_id(2) if split_k > 1 else 0
    windows = find_windows(pixels[:, None], geometry)
    ks = tl.arange(0, tile_k)
    b_at = b + part * (k // split_k) + (ks[:, None] + filters[None, :] * k)
    starts = windows[3] * channels
    acc = tl.zeros((tile_m, tile_n), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    steps: tl.constexpr = (k // split_k + tile_k - 1) // tile_k
    for index in range(steps):
        step = part * steps + index
        tl.assume(step >= 0)
        if channels % tile_k == 0:
            distance, inside = find_tap(step // (channels // tile_k), windows, geometry)
            shift = distance * channels + step % (channels // tile_k) * tile_k
            lhs = tl.load(a + ((starts + ks[None, :]) + shift), inside, 0)
            rhs = tl.load(b_at)
        else:
            flat = step * tile_k + ks
            distance, inside = find_tap(flat[None, :] // channels, windows, geometry)
            shift = distance * channels + flat[None, :] % channels
            lhs = tl.load(a + (starts + shift), inside & (flat[None, :] < k), 0)
            rhs = tl.load(b_at, flat[:, None] < k, 0)
        acc = tl.dot(lhs, rhs, acc, out_dtype=acc.dtype)
        b_at += tile_k
    store_tile(c + part * (m * n), acc, rows, cols, m, n)


@triton.jit
def depthwise(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.constexpr,
    n: tl.constexpr,
    k: tl.constexpr,
    geometry: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    dies: tl.constexpr,
) -> None:
    """Sums the `k` taps of `m` pixels by `n` channels directly."""
    tiles_n: tl.constexpr = n // tile_n
    tiles: tl.constexpr = (m + tile_m - 1) // tile_m * tiles_n
    die = tl.program_id(0) % dies
    index = die * (tiles // dies) + tl.minimum(die, tiles % dies) + tl.program_id(0) // dies
    tl.assume(index >= 0)
    rows, pixels = find_span(index // tiles_n, tile_m, m)
    cols = index % tiles_n * tile_n + tl.arange(0, tile_n)
    windows = find_windows(pixels[:, None], geometry)
    starts = windows[3] * n + cols[None, :]
    acc = tl.zeros((tile_m, tile_n), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for tap in tl.static_range(k):
        distance, inside = find_tap(tap, windows, geometry)
        values = tl.load(a + (starts + distance * n), inside, 0)
        # Loaded in the shape of the values, the weights need no trip through LDS.
        weights = tl.load(tl.broadcast_to(b + (tap * n + cols[None, :]), acc.shape))
        acc += values.to(acc.dtype) * weights.to(acc.dtype)
    store_tile(c, acc, rows, cols, m, n)


def get_cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def compile_kernel(
    name: str, pointers: list[str], constants: dict[str, Any], options: dict[str, Any]
) -> dict[str, Any]:
    """`options` are Triton's, with `target`, `wave_size` and `async_copy`."""
    kernel = {"gemm": gemm, "conv": conv, "depthwise": depthwise, "add_parts": add_parts}[name]
    signature = {
        argument: f"*{pointers[index]}" if index < len(pointers) else "constexpr"
        for index, argument in enumerate(kernel.arg_names)
    }
    # Triton's launcher derives these hints for aligned tensors of under 2 GiB.
    hint = [["tt.divisibility", 16], ["tt.pointer_range", 32]]
    hints = {(index,): hint for index in range(len(pointers))}
    target = GPUTarget("hip", options["target"], options["wave_size"])
    triton_key()  # Hashing its installation is no part of a compilation.
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRITON_CACHE_DIR"] = folder
        os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
        os.environ["TRITON_HIP_USE_ASYNC_COPY"] = str(int(options.get("async_copy", False)))
        start = get_cpu_seconds()
        try:
            compiled = triton.compile(
                ASTSource(kernel, signature, constants, hints), target, options
            )
        except (triton.TritonError, RuntimeError) as error:
            return {"error": f"{error}\n{error.__cause__ or ''}".strip()}
        seconds = get_cpu_seconds() - start
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {
        "code": compiled.asm["hsaco"],
        "lds": compiled.metadata.shared,
        "cpu_seconds": seconds,
        "peak_mib": int(peak[0]) / 1024,
    }
