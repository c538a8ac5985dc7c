"""AITER's GEMMs for gfx1250, which run in clusters of workgroups and have no published times."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import ml_dtypes
import numpy as np

from .checkout import read_table
from .problems import Array, Arrays, Buffer, Call, Gemm, Kernel

TARGET = "gfx1250"
# The kernels are persistent, with one workgroup for each WGP.
WORKGROUPS = 256
WAVES = 4


def store_in_blocks(data: Array, rows: int, columns: int) -> Array:
    return data.reshape(len(data) // rows, rows, -1, columns).swapaxes(1, 2).copy()


@dataclass(frozen=True)
class Format:
    """Elements of `bits`, of which each `block` in a row share a scale."""

    name: str
    bits: int
    block: int = 32

    def make(self, random: np.random.Generator, rows: int, k: int) -> tuple[Array, Array, Array]:
        """Returns the bytes of a random matrix, its scales as AITER stores them, and its values."""
        if self.bits == 8:
            elements = random.normal(size=(rows, k)).astype(ml_dtypes.float8_e4m3fn)
            data = elements.view(np.uint8)
        else:
            codes = random.integers(0, 16, (rows, k), np.uint8)
            elements, data = (
                codes.view(ml_dtypes.float4_e2m1fn),
                codes[:, ::2] | codes[:, 1::2] << 4,
            )
        kind = ml_dtypes.float8_e8m0fnu if self.block == 32 else ml_dtypes.float8_e4m3fn
        scales = random.uniform(0.25, 2, (rows, k // self.block)).astype(kind)
        values = elements.astype(np.float32) * scales.astype(np.float32).repeat(self.block, 1)
        return data, store_in_blocks(scales.view(np.uint8), 32, 128 // self.block), values


MXFP8, MXFP4, NVFP4 = Format("mxfp8", 8), Format("mxfp4", 4), Format("nvfp4", 4, 16)


@dataclass(frozen=True)
class ClusteredGemm(Gemm):
    a: Format = MXFP8
    b: Format = MXFP8
    cluster: tuple[int, int, int] = (1, 1, 1)

    def shrink(self) -> Self:
        across, down, _ = self.cluster
        return replace(self, m=down * self.kernel.tile_m, n=across * self.kernel.tile_n, k=2048)

    def list_calls(self) -> list[Call]:
        m, n, k, (across, down, _) = self.m, self.n, self.k, self.cluster
        pitches = k * self.a.bits // 8, k * self.b.bits // 8, k // self.a.block, k // self.b.block
        names = "a", "b", "a_scales", "b_scales"
        buffers = [Buffer(x, r * p) for x, r, p in zip(names, (m, n, m, n), pitches, strict=True)]
        arguments: list[Buffer | int | float] = [self.out, *buffers, 2 * n, *pitches, m, n, k]
        if self.kernel.family == "f4gemm":
            # Four clusters by four, given as logarithms, after NVFP4's scales of whole tensors.
            arguments += [1.0, 1.0, 2, 2] if self.a == NVFP4 else [2, 2]
            grid = 4 * across, 4 * down, 1
        else:
            arguments += [1]
            grid = WORKGROUPS // down, down, 1
        return [Call(self.kernel, arguments, grid, 32 * WAVES, self.cluster, is_packed=True)]

    def make_data(self, random: np.random.Generator) -> tuple[Arrays, Arrays]:
        a, a_scales, left = self.a.make(random, self.m, self.k)
        b, b_scales, right = self.b.make(random, self.n, self.k)
        a = store_in_blocks(a, 2, 128) if self.a.bits == 8 else store_in_blocks(a, 16, 16)
        buffers = {"a": a, "b": store_in_blocks(b, 16, 16)}
        return buffers | {"a_scales": a_scales, "b_scales": b_scales}, {"out": left @ right.T}


def list_gemms(checkout: Path, m: int, n: int, k: int) -> Iterator[ClusteredGemm]:
    """Yields this problem for each kernel whose result is bf16."""
    for family in ("mxfp8fp4gemm", "f4gemm"):
        table = checkout / "hsa" / TARGET / family / f"{family}.csv"
        for row in read_table(table):
            if row.get("outtype", "bf16") != "bf16":
                continue
            if family == "f4gemm":
                a = b = {"mxfp4": MXFP4, "nvfp4": NVFP4}[row["intype"]]
            else:
                a, b = MXFP8, (MXFP8, MXFP4)[int(row["b_intype"])]
            tile = int(row["tile_m"]), int(row["tile_n"])
            kernel = Kernel(TARGET, row["knl_name"], table.with_name(row["co_name"]), *tile)
            cluster = int(row["cluster_x"]), int(row["cluster_y"]), 1
            yield ClusteredGemm(kernel, m, n, k, 1, a, b, cluster)
