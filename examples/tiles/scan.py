"""The running sums of each row, with a carry from one tile to the next."""

import numpy as np
from checking import check, normal, read_target, wide
from ck_mlir import tile
from ck_mlir.tile import Tensor, m, n


@tile.kernel
def scan(x: Tensor) -> Tensor:
    rows, columns = x.shape
    y = Tensor.empty((rows, columns), x.dtype)
    for i in tile.grid(rows, step=m):
        carry = tile.zeros((m, 1))
        for j in range(0, columns, n):
            part = x[i : i + m, j : j + n]
            y[i : i + m, j : j + n] = carry + part.cumsum(axis=1)
            carry += part.sum(axis=1)
    return y


def main(target: str | None) -> None:
    x = normal(37, 2501, dtype=np.float32)
    check("scan", scan(x, target=target), wide(x).cumsum(1), 1e-5)


if __name__ == "__main__":
    main(read_target(__doc__))
