"""A gated layer, silu(x @ gate) * (x @ up), whose two accumulators share each load of x."""

import numpy as np
from checking import check, normal, read_target, wide
from ck_mlir import tile
from ck_mlir.tile import Tensor, Tile, k, m, n


def silu(x: Tile) -> Tile:
    return x / (1 + tile.exp(-x))


@tile.kernel
def gated_mlp(x: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    rows, depth = x.shape
    columns = gate.shape[1]
    y = Tensor.empty((rows, columns), x.dtype)
    for i, j in tile.grid(rows, columns, step=(m, n)):
        gated = lifted = tile.zeros((m, n))
        for p in range(0, depth, k):
            inputs = x[i : i + m, p : p + k]
            gated += inputs @ gate[p : p + k, j : j + n]
            lifted += inputs @ up[p : p + k, j : j + n]
        y[i : i + m, j : j + n] = silu(gated) * lifted
    return y


def main(target: str | None) -> None:
    x, gate, up = normal(147, 200), normal(200, 171, scale=0.1), normal(200, 171, scale=0.1)
    gated = wide(x) @ wide(gate)
    expected = gated / (1 + np.exp(-gated)) * (wide(x) @ wide(up))
    check("gated_mlp", gated_mlp(x, gate, up, target=target), expected, 1e-3)


if __name__ == "__main__":
    main(read_target(__doc__))
