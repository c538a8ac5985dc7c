"""How the attention kernels are called, and what they should compute.

The order of the arguments is that of AITER's launchers.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from project import reductions

from .problems import BF16, Array, Arrays, Buffer, Call, Kernel, Problem, tiles

HEAD = 128
SCALE = 1 / math.sqrt(HEAD)
Arguments = list[Buffer | int | float]


@dataclass(frozen=True)
class Attention(Problem):
    """Forward, on bf16 tensors of batch x sequence x heads x 128."""

    batch: int
    heads: int
    key_heads: int
    length: int
    causal: bool

    def __str__(self) -> str:
        return f"{self.batch}x{self.length}x{self.heads}x{HEAD} over {self.key_heads} key heads"

    @property
    def operations(self) -> float:
        return 4 * self.batch * self.heads * self.length**2 * HEAD / (1 + self.causal)

    def get_strides(self, heads: int) -> tuple[int, int, int]:
        """The bytes from one position, head and batch to the next."""
        return 2 * HEAD * heads, 2 * HEAD, 2 * HEAD * heads * self.length

    def get_buffer(self, name: str, heads: int) -> Buffer:
        return Buffer(name, self.batch * self.get_strides(heads)[2])

    def get_grid(self, tile: int, causal: bool = False) -> tuple[int, int, int]:
        """A causal workgroup takes a tile from each end of the sequence."""
        return tiles(tiles(self.length, tile), 1 + causal), self.heads, self.batch

    def list_calls(self) -> list[Call]:
        q, k = self.get_strides(self.heads), self.get_strides(self.key_heads)
        buffers = [self.get_buffer(name, self.heads) for name in ("out", "q")]
        buffers += [self.get_buffer(name, self.key_heads) for name in "kv"]
        order = 3 if self.causal and self.heads % 8 else 5
        arguments: Arguments = [*buffers, 0, SCALE, self.length]
        arguments += [q[0], self.kernel.tile_m * q[0], *q[1:], self.heads // self.key_heads, *k]
        arguments += [order, 0, self.length, HEAD, HEAD, self.heads, *k, *q, *[0] * 14]
        return [Call(self.kernel, arguments, self.get_grid(self.kernel.tile_m, self.causal), 512)]

    def shrink(self) -> Self:
        return replace(self, batch=1, heads=2, key_heads=1, length=1024)

    def make_tensor(self, random: np.random.Generator, heads: int) -> Array:
        return random.normal(size=(self.batch, self.length, heads, HEAD)).astype(BF16)

    def by_head(self, tensor: Array) -> Array:
        """Returns batch x query heads x sequence x 128."""
        return tensor.astype(np.float32).swapaxes(1, 2).repeat(self.heads // tensor.shape[2], 1)

    def make_data(self, random: np.random.Generator) -> tuple[Arrays, Arrays]:
        heads = {"q": self.heads, "k": self.key_heads, "v": self.key_heads}
        buffers = {name: self.make_tensor(random, count) for name, count in heads.items()}
        q, k, v = map(self.by_head, buffers.values())
        return buffers, {"out": reductions.attention(q, k, v, causal=self.causal).swapaxes(1, 2)}


@dataclass(frozen=True)
class AttentionBackward(Attention):
    """`kernel` gives dk and dv for each query head, and adds to dq with atomics.

    Before it, `row_sums` sums out * dout over each row. After it, `finish_dq` converts the sums of
    dq, which take `dq_bytes` each, unless they are already the result.
    """

    row_sums: Kernel
    finish_dq: Kernel | None
    dq_bytes: int

    @property
    def operations(self) -> float:
        """Five products, where the forward pass has two."""
        return 2.5 * super().operations

    def list_calls(self) -> list[Call]:
        heads, length = self.heads, self.length
        # These take the strides in the order head, batch, position.
        q, k = ((s[1], s[2], s[0]) for s in map(self.get_strides, (heads, self.key_heads)))
        rows = 4 * length, 4 * length * heads, 4
        sums = [size // 4 * HEAD * self.dq_bytes for size in rows]
        out, dout, dq, dk, dv, query = (
            self.get_buffer(name, heads) for name in ("out", "dout", "dq", "dk", "dv", "q")
        )
        key, value = (self.get_buffer(name, self.key_heads) for name in "kv")
        lse, row_sums = (Buffer(name, self.batch * rows[1]) for name in ("lse", "row_sums"))
        dq_sums = Buffer("dq_sums", self.batch * sums[1]) if self.finish_dq else dq

        first: Arguments = [out, dout, row_sums, *q, *q, *rows, length, HEAD, 0, 0]
        main: Arguments = [dq_sums, dk, dv, query, key, value, dout, lse, row_sums]
        main += [SCALE, math.log2(math.e), length, self.kernel.tile_n * k[2], *q]
        main += [heads // self.key_heads, *k, q[2], length, HEAD, HEAD, heads, *k, *q, *q[:2], *q]
        main += [rows[0], 0, 0, 0, 0, length, 0, 0]
        calls = [
            Call(self.row_sums, first, self.get_grid(self.row_sums.tile_n)),
            Call(self.kernel, main, self.get_grid(self.kernel.tile_n, self.causal)),
        ]
        if self.finish_dq:
            last: Arguments = [dq_sums, dq, *sums, *q, length, HEAD, 0, 0]
            calls.append(Call(self.finish_dq, last, self.get_grid(self.finish_dq.tile_n)))
        return calls

    def make_data(self, random: np.random.Generator) -> tuple[Arrays, Arrays]:
        buffers, forward = super().make_data(random)
        buffers["dout"] = self.make_tensor(random, self.heads)
        q, k, v, dout = map(self.by_head, buffers.values())
        scores = SCALE * q @ k.swapaxes(2, 3)
        if self.causal:
            scores = np.where(np.tri(self.length, dtype=bool), scores, -np.inf)
        lse = np.log(np.exp(scores).sum(-1, keepdims=True))
        p, dp = np.exp(scores - lse), dout @ v.swapaxes(2, 3)
        ds = SCALE * p * (dp - (p * dp).sum(-1, keepdims=True))
        buffers |= {"out": forward["out"].astype(BF16, order="C"), "lse": lse.astype(np.float32)}
        results = {"dq": ds @ k, "dk": ds.swapaxes(2, 3) @ q, "dv": p.swapaxes(2, 3) @ dout}
        return buffers, {name: result.swapaxes(1, 2) for name, result in results.items()}
