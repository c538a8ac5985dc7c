"""Two products in one kernel, relu(a @ b) @ c. The matrix between them never reaches memory."""

import numpy as np
from checking import check, normal, read_target, wide
from ck_mlir import tile
from ck_mlir.tile import Tensor, k, m


@tile.kernel
def chained_gemm(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """A tile holds whole rows of `a` and of `c`, so those should be short."""
    rows = a.shape[0]
    hidden, width = c.shape
    d = Tensor.empty((rows, width), a.dtype)
    for i in tile.grid(rows, step=m):
        inputs = a[i : i + m, :]
        acc = tile.zeros((m, width))
        for p in range(0, hidden, k):
            between = tile.maximum(inputs @ b[:, p : p + k], 0)
            acc += between.astype(c.dtype) @ c[p : p + k, :]
        d[i : i + m, :] = acc
    return d


def main(target: str | None) -> None:
    a, b, c = normal(211, 72), normal(72, 301, scale=0.1), normal(301, 40)
    expected = np.maximum(wide(a) @ wide(b), 0) @ wide(c)
    check("chained_gemm", chained_gemm(a, b, c, target=target), expected, 1e-3)


if __name__ == "__main__":
    main(read_target(__doc__))
