"""The GEMMs that Triton 3.9 is given for gfx1250. A is m by k and B is n by k, both row-major.

This runs in a process of its own, with that Triton on its path: a request comes as JSON on
standard input, and the code object goes to standard output.
"""

# Triton has no types, and its kernels are not Python as mypy knows it.
# mypy: allow-untyped-decorators, disable-error-code="assignment"

import base64
import json
import sys
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language.amd import cdna5


@triton.jit
def gemm(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    a_scales: tl.tensor,
    b_scales: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
    scaled_format: tl.constexpr,
    tensor_dma: tl.constexpr,
) -> None:
    """The tiles divide the matrices. With a `scaled_format`, each 32 of a row share a scale."""
    packing: tl.constexpr = 2 if scaled_format == "e2m1" else 1
    step: tl.constexpr = tile_k // packing
    pitch = tl.multiple_of(k // packing, 16)
    top, left = tl.program_id(1) * tile_m, tl.program_id(0) * tile_n
    rows, cols = top + tl.arange(0, tile_m), left + tl.arange(0, tile_n)
    if tensor_dma:
        a_tiles = tl.make_tensor_descriptor(a, [m, pitch], [pitch, 1], [tile_m, step])
        b_tiles = tl.make_tensor_descriptor(b, [n, pitch], [pitch, 1], [tile_n, step])
    else:
        a_at = a + (rows[:, None] * pitch + tl.arange(0, step)[None, :])
        b_at = b + (cols[None, :] * pitch + tl.arange(0, step)[:, None])
    runs, scale_pitch = tl.arange(0, tile_k // 32)[None, :], tl.multiple_of(k // 32, 16)
    a_scale_at = a_scales + (rows[:, None] * scale_pitch + runs)
    b_scale_at = b_scales + (cols[:, None] * scale_pitch + runs)

    acc = tl.zeros((tile_m, tile_n), tl.float32)
    steps = k // tile_k
    tl.assume(steps > 3)
    for index in range(steps):
        if tensor_dma:
            lhs, rhs = a_tiles.load([top, index * step]), b_tiles.load([left, index * step]).T
        else:
            lhs, rhs = tl.load(a_at), tl.load(b_at)
            a_at += step
            b_at += step
        if scaled_format != "":
            lhs_scales, rhs_scales = tl.load(a_scale_at), tl.load(b_scale_at)
            acc = tl.dot_scaled(lhs, lhs_scales, scaled_format, rhs, rhs_scales, scaled_format, acc)
            a_scale_at += tile_k // 32
            b_scale_at += tile_k // 32
        else:
            acc = tl.dot(lhs, rhs, acc)
    if tensor_dma:
        c_tiles = tl.make_tensor_descriptor(c, [m, n], [n, 1], [tile_m, tile_n])
        c_tiles.store([top, left], acc.to(tl.bfloat16))
    else:
        tl.store(c + (rows[:, None] * n + cols[None, :]), acc.to(tl.bfloat16))


@gluon.jit
def start_copies(tiles: gl.tuple, buffers: gl.tuple, corner: gl.tuple, index: gl.tensor) -> None:
    """Past the end of k, they read nothing."""
    for x in gl.static_range(len(tiles)):
        start = index * tiles[x].block_shape[1]
        slot = buffers[x].index(index % buffers[x].shape[0])
        cdna5.tdm.async_load(tiles[x], [corner[x % 2], start], slot)


@gluon.jit
def read_part(
    buffers: gl.tuple,
    index: gl.tensor,
    part: gl.constexpr,
    parts: gl.constexpr,
    layouts: gl.constexpr,
) -> gl.tuple:
    """Returns the operands of one WMMA's depth."""
    values = ()
    for x in gl.static_range(len(buffers)):
        slot = buffers[x].index(index % buffers[x].shape[0])
        piece = slot.slice(part * (slot.shape[1] // parts), slot.shape[1] // parts, 1)
        if x == 1:
            values += (piece.permute([1, 0]).load(layouts[x]),)
        else:
            values += (piece.load(layouts[x]),)
    return values


@gluon.jit
def multiply(x: gl.tuple, acc: gl.tensor, scaled_format: gl.constexpr) -> gl.tensor:
    if scaled_format != "":
        acc = cdna5.wmma_scaled(x[0], x[2], scaled_format, x[1], x[3], scaled_format, acc)
    else:
        acc = cdna5.wmma(x[0], x[1], acc)
    return acc


@gluon.jit
def gluon_gemm(
    a: gl.tensor,
    b: gl.tensor,
    c: gl.tensor,
    a_scales: gl.tensor,
    b_scales: gl.tensor,
    m: gl.tensor,
    n: gl.tensor,
    k: gl.tensor,
    tile_m: gl.constexpr,
    tile_n: gl.constexpr,
    tile_k: gl.constexpr,
    scaled_format: gl.constexpr,
    stages: gl.constexpr,
    parts: gl.constexpr,
    blocks: gl.constexpr,
    in_lds: gl.constexpr,
    in_registers: gl.constexpr,
) -> None:
    """The same, pipelined by hand: tensor copies fill a ring, and operands are read one ahead.

    `blocks` and the layouts are those of A, B, their scales and C.
    """
    packing: gl.constexpr = 2 if scaled_format == "e2m1" else 1
    count: gl.constexpr = 4 if scaled_format != "" else 2
    corner = gl.program_id(1) * tile_m, gl.program_id(0) * tile_n
    pointers, rows = (a, b, a_scales, b_scales), (m, n)
    tiles, buffers = (), ()
    for x in gl.static_range(count):
        pitch = k // (packing if x < 2 else 32)
        tiles += (
            cdna5.tdm.make_tensor_descriptor(
                pointers[x], [rows[x % 2], pitch], [pitch, 1], blocks[x], in_lds[x]
            ),
        )
        buffers += (
            gl.allocate_shared_memory(
                tiles[x].dtype, [stages, blocks[x][0], blocks[x][1]], in_lds[x]
            ),
        )

    for first in gl.static_range(stages):
        start_copies(tiles, buffers, corner, first)
    cdna5.tdm.async_wait((stages - 1) * count)
    operands = read_part(buffers, 0, 0, parts, in_registers)
    acc = gl.zeros((tile_m, tile_n), gl.float32, in_registers[4])
    for index in range(k // tile_k):
        for part in gl.static_range(1, parts):
            following = read_part(buffers, index, part, parts, in_registers)
            acc = multiply(operands, acc, scaled_format)
            operands = following
        cdna5.tdm.async_wait((stages - 2) * count)
        if gl.num_ctas() > 1:
            cdna5.cluster.arrive()
            cdna5.cluster.wait()
        start_copies(tiles, buffers, corner, index + stages)
        following = read_part(buffers, index + 1, 0, parts, in_registers)
        acc = multiply(operands, acc, scaled_format)
        operands = following
    cdna5.tdm.async_wait(0)

    result = gl.allocate_shared_memory(gl.bfloat16, [tile_m, tile_n], in_lds[4])
    result.store(acc.to(gl.bfloat16))
    c_tiles = cdna5.tdm.make_tensor_descriptor(c, [m, n], [n, 1], [tile_m, tile_n], in_lds[4])
    cdna5.tdm.async_store(c_tiles, [corner[0], corner[1]], result)
    cdna5.tdm.async_wait(0)


def choose_layouts(request: dict[str, Any]) -> dict[str, Any]:
    """Returns the constants that only `gluon_gemm` has. Waves and workgroups form squares."""
    constants, options = request["constants"], request["options"]
    m, n, k = (constants[f"tile_{axis}"] for axis in "mnk")
    packing = 2 if constants["scaled_format"] == "e2m1" else 1
    depth, size = (32, 2) if request["element"] == "bf16" else (128, 1)

    def split(count: int) -> list[list[int]]:
        bits = range(count.bit_length() - 1)
        return [[bit % 2 << bit // 2, (1 - bit % 2) << bit // 2] for bit in bits]

    waves, cluster = split(options["num_warps"]), split(options["num_ctas"])
    sums, factors = (
        gl.amd.AMDWMMALayout(3, True, waves, [], [16, 16, depth // divisor], cluster)
        for divisor in (1, packing)
    )
    in_registers = [gl.DotOperandLayout(side, factors, 16 // size) for side in (0, 1)]
    in_registers += [
        cdna5.get_wmma_scale_layout(in_registers[side], [rows, 4]) if depth > 32 else None
        for side, rows in enumerate((m, n))
    ]

    def pad(rows: int, columns: int, size: int, bases: list[list[int]]) -> object:
        if columns * size < 16:
            return gl.SwizzledSharedLayout(1, 1, 1, [1, 0], bases)
        return gl.PaddedSharedLayout.with_identity_for(
            [[columns, 16 // size]], [rows, columns], [1, 0], bases
        )

    sides = [(rows, [[base[side], 0] for base in cluster]) for side, rows in enumerate((m, n))]
    in_lds = [
        pad(rows, columns, size, bases)
        for columns in (k // packing, k // 32)
        for rows, bases in sides
    ]
    return {
        "stages": options["num_stages"],
        "parts": k // depth,
        "blocks": gl.constexpr(tuple((r, c) for c in (k // packing, k // 32) for r in (m, n))),
        "in_lds": gl.constexpr((*in_lds, gl.SwizzledSharedLayout(1, 1, 1, [1, 0], cluster))),
        "in_registers": gl.constexpr((*in_registers, sums)),
    }


def main() -> None:
    request = json.load(sys.stdin)
    types = [f"*{request['element']}"] * 2 + ["*bf16", "*u8", "*u8", "i32", "i32", "i32"]
    constants, kernel, make_source = request["constants"], gemm, ASTSource
    if request["gluon"]:
        constants, kernel, make_source = (
            constants | choose_layouts(request),
            gluon_gemm,
            GluonASTSource,
        )
        del constants["tensor_dma"]
    signature = dict.fromkeys(kernel.arg_names, "constexpr")
    signature |= dict(zip(kernel.arg_names, types, strict=False))
    # Triton's launcher derives these hints for aligned tensors of under 2 GiB.
    hints = {
        (index,): [["tt.divisibility", 16]] + [["tt.pointer_range", 32]] * name.startswith("*")
        for index, name in enumerate(types)
    }
    source = make_source(kernel, signature, constants, hints)
    compiled = triton.compile(source, GPUTarget("hip", "gfx1250", 32), request["options"])
    code = base64.b64encode(compiled.asm["hsaco"]).decode()
    json.dump({"code": code, "lds": compiled.metadata.shared}, sys.stdout)


if __name__ == "__main__":
    main()
