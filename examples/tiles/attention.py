"""Attention with an online softmax, whose scores never reach memory."""

import math
from typing import Any

import numpy as np
from checking import check, normal, read_target, wide
from ck_mlir import tile
from ck_mlir.tile import Tensor, k, m
from numpy.typing import NDArray


@tile.kernel
def attention(query: Tensor, key: Tensor, value: Tensor, causal: bool = False) -> Tensor:
    """The axes are batch, heads, positions, and the elements of a head."""
    batch, heads, queries, depth = query.shape
    keys, width = value.shape[2:]
    assert key.shape[2] == keys, "each key needs a value"
    # With this factor in the scores, powers of 2 stand for powers of e.
    scale = math.log2(math.e) / math.sqrt(depth)
    result = Tensor.empty((batch, heads, queries, width), query.dtype)

    for b, h, i in tile.grid(batch, heads, queries, step=(1, 1, m)):
        q = query[b, h, i : i + m, :]
        row_max = tile.full((m, 1), -math.inf)
        row_sum = tile.zeros((m, 1))
        acc = tile.zeros((m, width))
        # All of these queries see the keys before `seen`, and none those from `end` on.
        seen = min(keys, i + 1) if causal else keys
        end = min(keys, i + m) if causal else keys

        for j in range(0, end, k):
            scores = q @ key[b, h, j : j + k, :].T
            if j + k > seen:
                columns = j + tile.arange(k)
                visible = columns < keys
                if causal:
                    visible &= columns <= i + tile.arange(m, axis=0)
                scores = tile.where(visible, scores, -math.inf)

            new_max = tile.maximum(row_max, scores.max(axis=1) * scale)
            weights = tile.fast_exp2(tile.fma(scores, scale, -new_max))
            rescale = tile.fast_exp2(row_max - new_max)
            row_max = new_max
            row_sum = row_sum * rescale + weights.sum(axis=1)
            acc = acc * rescale + weights.astype(value.dtype) @ value[b, h, j : j + k, :]

        result[b, h, i : i + m, :] = acc * (1 / row_sum)
    return result


def expected(q: NDArray[Any], key: NDArray[Any], v: NDArray[Any], causal: bool) -> NDArray[Any]:
    scores = wide(q) @ wide(key).swapaxes(2, 3) / math.sqrt(q.shape[3])
    if causal:
        scores = np.where(np.tri(q.shape[2], key.shape[2]) > 0, scores, -np.inf)
    weights = np.exp(scores - scores.max(3, keepdims=True))
    result: NDArray[Any] = weights / weights.sum(3, keepdims=True) @ wide(v)
    return result


def main(target: str | None) -> None:
    q, key, v = normal(2, 2, 139, 64), normal(2, 2, 171, 64), normal(2, 2, 171, 64)
    for name, causal in ("attention", False), ("causal attention", True):
        result = attention(q, key, v, causal, target=target)
        check(name, result, expected(q, key, v, causal), 2e-3)


if __name__ == "__main__":
    main(read_target(__doc__))
