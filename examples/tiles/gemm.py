"""A matrix product, whose tile sizes the compiler chooses."""

from checking import check, normal, read_target, wide
from ck_mlir import tile
from ck_mlir.tile import Tensor, k, m, n


@tile.kernel
def gemm(a: Tensor, b: Tensor) -> Tensor:
    rows, depth = a.shape
    columns = b.shape[1]
    assert b.shape[0] == depth, "b needs a row for each column of a"
    c = Tensor.empty((rows, columns), a.dtype)
    for i, j in tile.grid(rows, columns, step=(m, n)):
        acc = tile.zeros((m, n))
        for p in range(0, depth, k):
            acc += a[i : i + m, p : p + k] @ b[p : p + k, j : j + n]
        c[i : i + m, j : j + n] = acc
    return c


def main(target: str | None) -> None:
    a, b = normal(203, 331), normal(331, 150)
    check("gemm", gemm(a, b, target=target), wide(a) @ wide(b), 1e-3)


if __name__ == "__main__":
    main(read_target(__doc__))
