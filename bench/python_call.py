"""Times a cached call from Python. The launch itself does nothing.

PYTHONPATH=build/python python bench/python_call.py
"""

import os
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import ck_mlir as ck
import numpy as np
from ck_mlir import _devices

BUILD = Path(os.environ.get("CK_BUILD_DIR", Path(__file__).resolve().parent.parent / "build"))


def show(name: str, call: Callable[[], object]) -> None:
    call()
    count = 5000
    seconds = min(timeit.repeat(call, timer=time.process_time, number=count, repeat=7))
    print(f"{name}: {seconds / count * 1e6:.1f} CPU us")


def main() -> None:
    # The simulator without its kernels. Mapping the tensors into it is still counted.
    _devices.SIMULATOR = BUILD / "test/Runner/libIdleHip.so"
    a, b = np.ones((2, 64, 64), np.float16)
    bias = np.ones(64, np.float16)
    show("ck.gemm(a, b)", lambda: ck.gemm(a, b))
    show("with bias and GELU", lambda: ck.gemm(a, b, bias=bias, activation="gelu"))
    module = ck.last_module()
    assert module
    show("the same through its module", lambda: module.gemm(a, b, bias))


if __name__ == "__main__":
    main()
