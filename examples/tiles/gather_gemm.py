"""A product of chosen rows, a[indices] @ b, as an expert computes for the tokens sent to it."""

import numpy as np
from checking import check, normal, read_target, rng, wide
from ck_mlir import tile
from ck_mlir.tile import Tensor, k, m, n


@tile.kernel
def gather_gemm(a: Tensor, indices: Tensor, b: Tensor) -> Tensor:
    """An index outside `a`, such as -1, gives a row of zeros."""
    (rows,) = indices.shape
    depth, columns = b.shape
    c = Tensor.empty((rows, columns), a.dtype)
    for i, j in tile.grid(rows, columns, step=(m, n)):
        chosen = indices[i : i + m, None]
        acc = tile.zeros((m, n))
        for p in range(0, depth, k):
            acc += a[chosen, p : p + k] @ b[p : p + k, j : j + n]
        c[i : i + m, j : j + n] = acc
    return c


def main(target: str | None) -> None:
    a, b = normal(90, 200), normal(200, 150)
    indices = rng.integers(-1, 90, 173).astype(np.int32)
    indices[5] = -1
    expected = np.where(indices[:, None] < 0, 0, wide(a)[indices] @ wide(b))
    check("gather_gemm", gather_gemm(a, indices, b, target=target), expected, 1e-3)


if __name__ == "__main__":
    main(read_target(__doc__))
