"""Finds the GPUs and the simulator."""

import functools
import os
from pathlib import Path

from . import _native
from ._errors import DeviceError

SIMULATOR = Path(__file__).parent / "lib/libckhipsim.so"
DEFAULT_TARGET = "gfx942"


@functools.cache
def gpu(ordinal: int) -> _native.Device:
    return _native.Device(os.environ.get("CK_HIP_LIBRARY"), ordinal, None)


@functools.cache
def host_gpu() -> _native.Device | None:
    """The GPU that tensors on the host are sent to."""
    if "CK_HIP_LIBRARY" in os.environ:
        return gpu(0)
    # Loading HIP takes a while, so first look for a driver.
    if not (Path("/dev/kfd").exists() or Path("/dev/dxg").exists()):
        return None
    try:
        return gpu(0)
    except DeviceError:
        return None


def default_target(ordinal: int = -1) -> str:
    device = gpu(ordinal) if ordinal >= 0 else host_gpu()
    return device.target if device else DEFAULT_TARGET


def choose(target: str, ordinal: int) -> _native.Device:
    """For tensors on that GPU, or with -1 on the host."""
    if ordinal >= 0:
        return gpu(ordinal)
    device = host_gpu()
    return device if device and device.runs(target) else _native.Device(str(SIMULATOR), 0, target)
