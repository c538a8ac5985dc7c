"""Finds the GPUs and the simulator."""

import contextlib
import functools
import os
from pathlib import Path

from . import _native
from ._errors import DeviceError

SIMULATOR = Path(__file__).parent / "lib/libckhipsim.so"
DEFAULT_TARGET = "gfx942"


@functools.cache
def gpu(ordinal: int, is_cuda: bool) -> _native.Device:
    if is_cuda:
        return _native.Device.cuda(ordinal)
    return _native.Device(os.environ.get("CK_HIP_LIBRARY"), ordinal, None)


@functools.cache
def host_gpus() -> list[_native.Device]:
    """Those that tensors on the host may be sent to: each vendor's first."""
    if "CK_HIP_LIBRARY" in os.environ:
        return [gpu(0, False)]
    devices = []
    # Loading a driver's library takes a while, so first look for a card.
    for is_cuda, node in ((False, "/dev/kfd"), (True, "/dev/nvidiactl")):
        if Path(node).exists() or Path("/dev/dxg").exists():
            with contextlib.suppress(DeviceError):
                devices.append(gpu(0, is_cuda))
    return devices


def default_target(ordinal: int = -1, is_cuda: bool = False) -> str:
    devices = [gpu(ordinal, is_cuda)] if ordinal >= 0 else host_gpus()
    return devices[0].target if devices else DEFAULT_TARGET


def choose(target: str, ordinal: int, is_cuda: bool) -> _native.Device:
    """For tensors on that GPU, or with -1 on the host."""
    if ordinal >= 0:
        return gpu(ordinal, is_cuda)
    for device in host_gpus():
        if device.runs(target):
            return device
    if target.startswith("sm_"):
        raise DeviceError(f"{target} needs an NVIDIA GPU that runs it, and has no simulator")
    return _native.Device(str(SIMULATOR), 0, target)
