"""How each family of GEMM kernels is called, and what it should compute.

The order of the arguments and the layouts of the operands are those of AITER's launchers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# By the name of their buffer.
Arrays = dict[str, Array]
BF16 = ml_dtypes.bfloat16


@dataclass(frozen=True)
class Kernel:
    target: str
    name: str
    path: Path
    tile_m: int
    tile_n: int
    splits: bool = False

    @property
    def family(self) -> str:
        """Its folder in hsa/TARGET."""
        return next(path.name for path in self.path.parents if path.parent.name == self.target)

    def read(self) -> bytes:
        return self.path.read_bytes()


@dataclass(frozen=True)
class Buffer:
    """A pointer argument, to the array of this name."""

    name: str
    size: int


@dataclass(frozen=True)
class Call:
    """One launch. Each argument takes a slot of 16 bytes, unless they are packed."""

    kernel: Kernel
    arguments: list[Buffer | int | float]
    grid: tuple[int, int, int]
    block: int = 256
    cluster: tuple[int, int, int] = (1, 1, 1)
    is_packed: bool = False
    dynamic_lds: int = 0


def tiles(extent: int, tile: int) -> int:
    return -(-extent // tile)


def shuffle(weights: Array, rows: int) -> Array:
    """Stores each block of `rows` rows as columns of 16 bytes, as AITER's `shuffle_weight` does."""
    data = weights.view(np.uint8)
    return data.reshape(len(data) // rows, rows, -1, 16).swapaxes(1, 2).copy()


@dataclass(frozen=True)
class Problem(ABC):
    kernel: Kernel

    @property
    @abstractmethod
    def operations(self) -> float: ...

    @abstractmethod
    def list_calls(self) -> list[Call]: ...

    @abstractmethod
    def shrink(self) -> Self:
        """Returns a problem for the same kernel that is quick to simulate."""

    @abstractmethod
    def make_data(self, random: np.random.Generator) -> tuple[Arrays, Arrays]:
        """Returns the buffers that are not all zeros, and NumPy's results."""


@dataclass(frozen=True)
class Gemm(Problem):
    m: int
    n: int
    k: int
    split_k: int = 1

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}" + (f" / {self.split_k}" if self.split_k > 1 else "")

    @property
    def operations(self) -> float:
        return 2 * self.m * self.n * self.k

    @property
    def out(self) -> Buffer:
        return Buffer("out", 2 * self.m * self.n)

    @property
    def tile_counts(self) -> tuple[int, int]:
        return tiles(self.n, self.kernel.tile_n), tiles(self.m, self.kernel.tile_m)

    def shrink(self) -> Self:
        split_k = 2 if self.kernel.splits else 1
        m, n = 2 * self.kernel.tile_m, 2 * self.kernel.tile_n
        return replace(self, m=m, n=n, k=2048 * split_k, split_k=split_k)


class Bf16Gemm(Gemm):
    def list_calls(self) -> list[Call]:
        m, n, k = self.m, self.n, self.k
        operands: list[Buffer | int] = [self.out, 0, Buffer("a", 2 * m * k), Buffer("b", 2 * n * k)]
        strides = [2 * n, 0, 2 * n, 0, 2 * k, 0, 2 * k, 0]
        rest: list[Buffer | int] = [m, n, k, self.split_k, 1, 0, 0, Buffer("semaphores", 4096)]
        arguments = [*operands, 1.0, 0.0, *strides, *rest]
        return [Call(self.kernel, arguments, (*self.tile_counts, self.split_k))]

    def make_data(self, random: np.random.Generator) -> tuple[Arrays, Arrays]:
        a, b = (random.normal(size=(rows, self.k)).astype(BF16) for rows in (self.m, self.n))
        return {"a": a, "b": b}, {"out": a.astype(np.float32) @ b.astype(np.float32).T}


class ScaledGemm(Gemm):
    """The launcher of GEMMs on 8-bit operands."""

    def call_with_scales(self, a_scales: int, b_scales: int, *rest: int) -> list[Call]:
        m, n, k = self.m, self.n, self.k
        operands = [self.out, Buffer("a", m * k), Buffer("b", n * k)]
        scales = [Buffer("a_scales", 4 * a_scales), Buffer("b_scales", 4 * b_scales)]
        sizes = [m, n, k, k, k, 2 * n, self.split_k, *rest]
        columns, rows = self.tile_counts
        grid = (columns * self.split_k, rows, 1)
        return [Call(self.kernel, [*operands, *scales, Buffer("bias", 4 * n), *sizes], grid)]


class I8Gemm(ScaledGemm):
    def list_calls(self) -> list[Call]:
        return self.call_with_scales(self.m, self.n)

    def make_data(self, random: np.random.Generator) -> tuple[Arrays, Arrays]:
        a, b = (random.integers(-128, 128, (rows, self.k), np.int8) for rows in (self.m, self.n))
        a_scales, b_scales = (random.uniform(0.005, 0.02, len(x)).astype("f4") for x in (a, b))
        bias = random.normal(0, 30, self.n).astype(np.float32)
        buffers = {"a": a, "b": shuffle(b, 16), "a_scales": a_scales, "b_scales": b_scales}
        out = (a * a_scales[:, None]) @ (b.T * b_scales) + bias
        return buffers | {"bias": bias}, {"out": out}


class Fp8Gemm(ScaledGemm):
    """A has a scale for each 128 elements of a row, and B for each block of 128 x 128."""

    def list_calls(self) -> list[Call]:
        n, k = tiles(self.n, 128), tiles(self.k, 128)
        return self.call_with_scales(self.m * k, n * k, self.m, n, k)

    def make_data(self, random: np.random.Generator) -> tuple[Arrays, Arrays]:
        is_fnuz = self.kernel.target == "gfx942"
        fp8 = ml_dtypes.float8_e4m3fnuz if is_fnuz else ml_dtypes.float8_e4m3fn
        a, b = (random.normal(size=(rows, self.k)).astype(fp8) for rows in (self.m, self.n))
        a_scales, b_scales = (
            random.uniform(0.5, 2, (rows, self.k // 128)).astype(np.float32)
            for rows in (self.m, self.n // 128)
        )
        left = a.astype(np.float32) * a_scales.repeat(128, 1)
        right = b.astype(np.float32) * b_scales.repeat(128, 0).repeat(128, 1)
        buffers = {"a": a, "b": shuffle(b, 16), "a_scales": a_scales.T.copy(), "b_scales": b_scales}
        return buffers, {"out": left @ right.T}


class Fp4Gemm(Gemm):
    """MXFP4: each 32 elements of a row share a power of two."""

    def list_calls(self) -> list[Call]:
        m, n, k = self.m, self.n, self.k
        pitch = tiles(k, 256) * 8
        operands: list[Buffer | int] = [
            self.out,
            0,
            Buffer("a", m * k // 2),
            Buffer("b", n * k // 2),
        ]
        strides = [n, 0, n, 0, k, 0, k, 0]
        scales = [
            Buffer(f"{x}_scales", tiles(r, 256) * 256 * pitch) for x, r in (("a", m), ("b", n))
        ]
        rest: list[Buffer | int] = [
            m,
            n,
            k,
            *scales,
            pitch,
            0,
            pitch,
            0,
            self.split_k.bit_length() - 1,
        ]
        arguments = [*operands, 1.0, 0.0, *strides, *rest]
        return [Call(self.kernel, arguments, (*self.tile_counts, self.split_k))]

    def make_data(self, random: np.random.Generator) -> tuple[Arrays, Arrays]:
        def make(rows: int) -> tuple[Array, Array, Array]:
            codes = random.integers(0, 16, (rows, self.k), np.uint8)
            scales = random.integers(125, 129, (tiles(rows, 256) * 256, self.k // 32), np.uint8)
            values = codes.view(ml_dtypes.float4_e2m1fn).astype(np.float32)
            values *= np.exp2(scales[:rows].astype(np.float32) - 127).repeat(32, 1)
            blocks = scales.reshape(-1, 2, 16, self.k // 256, 2, 4).transpose(0, 3, 5, 2, 4, 1)
            return codes[:, ::2] | codes[:, 1::2] << 4, blocks.copy(), values

        (a, a_scales, left), (b, b_scales, right) = make(self.m), make(self.n)
        buffers = {"a": a, "b": shuffle(b, 16), "a_scales": a_scales, "b_scales": b_scales}
        return buffers, {"out": left @ right.T}


# By the folder of their code objects.
GEMMS: dict[str, Callable[[Kernel, int, int, int, int], Gemm]] = {
    "bf16gemm": Bf16Gemm,
    "i8gemm": I8Gemm,
    "fp8gemm_blockscale": Fp8Gemm,
    "f4gemm": Fp4Gemm,
}
