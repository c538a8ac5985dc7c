"""What the examples share: the command line, random data, and the comparison with NumPy."""

import argparse
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

rng = np.random.default_rng(0)


def read_target(description: str | None) -> str | None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--target", help="such as gfx950; by default the GPU found, else gfx942")
    target: str | None = parser.parse_args().target
    return target


def normal(*shape: int, scale: float = 1, dtype: DTypeLike = np.float16) -> NDArray[Any]:
    return (scale * rng.standard_normal(shape)).astype(dtype)


def wide(x: NDArray[Any]) -> NDArray[np.float64]:
    return x.astype(np.float64)


def check(name: str, result: NDArray[Any], expected: NDArray[Any], tolerance: float) -> None:
    """`tolerance` is a fraction of the largest expected magnitude."""
    error = np.abs(wide(result) - expected).max() / np.abs(expected).max()
    if result.shape != expected.shape or not error <= tolerance:
        raise SystemExit(f"{name}: differs from NumPy by {error:.1e}, more than {tolerance:.0e}")
    print(f"{name}: {result.shape} agrees with NumPy to {error:.1e}")
