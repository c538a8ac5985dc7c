"""Times a cached call from Python. The launch itself does nothing.

PYTHONPATH=build/python python bench/python_call.py
"""

import importlib
import importlib.util
import os
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ck_mlir as ck
import numpy as np
from ck_mlir import _devices

BUILD = Path(os.environ.get("CK_BUILD_DIR", Path(__file__).resolve().parent.parent / "build"))


def show(name: str, call: Callable[[], object]) -> None:
    call()
    count = 2000
    seconds = min(timeit.repeat(call, timer=time.process_time, number=count, repeat=15))
    print(f"  {name}: {seconds / count * 1e6:.1f} CPU us")


def show_all(convert: Callable[[Any], Any]) -> None:
    a, b, c = (convert(np.ones((64, 64), np.float16)) for _ in range(3))
    bias, slope = convert(np.ones(64, np.float16)), 0.5
    show("ck.gemm(a, b)", lambda: ck.gemm(a, b))
    show("into out", lambda: ck.gemm(a, b, out=c))
    show("with bias and GELU", lambda: ck.gemm(a, b, bias=bias, activation="gelu"))
    module = ck.last_module()
    assert module
    show("the same through its module", lambda: module.gemm(a, b, bias))
    show("with a Python epilogue", lambda: ck.gemm(a, b, epilogue=lambda c: np.tanh(c) * slope))

    x, w = convert(np.ones((1, 8, 8, 16), np.int8)), convert(np.ones((16, 3, 3, 16), np.int8))
    offset, scale = convert(np.ones(16, np.int32)), convert(np.ones(16, np.float32))

    def convolve() -> object:
        return ck.conv(
            x,
            w,
            layout="nhwc,kyxc->nhwk",
            stride=2,
            padding=1,
            bias=offset,
            activation="relu",
            requant=ck.Requant(scale, rounding="nearest_even"),
        )

    show("the quantized convolution", convolve)


def main() -> None:
    # The simulator without its kernels. Mapping the tensors into it is still counted.
    _devices.SIMULATOR = BUILD / "test/Runner/libIdleHip.so"
    print("NumPy")
    show_all(lambda x: x)
    a = np.ones((16, 16), np.float16)
    backwards = a[::-1]
    show("with an operand that must be copied", lambda: ck.gemm(a, backwards))
    if importlib.util.find_spec("torch"):
        print("PyTorch")
        show_all(importlib.import_module("torch").from_numpy)


if __name__ == "__main__":
    main()
