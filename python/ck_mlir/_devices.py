"""Finds the GPUs and the simulator."""

import functools
import os
from pathlib import Path

from . import _hip, _native
from ._errors import DeviceError

SIMULATOR = Path(__file__).parent / "lib/libckhipsim.so"
DEFAULT_TARGET = "gfx942"
# The file that each vendor's kernel driver makes, by whether the vendor is NVIDIA.
NODES = {False: Path("/dev/kfd"), True: Path("/dev/nvidiactl")}
WSL_NODE = Path("/dev/dxg")

# Why `host_gpus` could not open a card that is there, likewise.
_failures: dict[bool, str] = {}


@functools.cache
def gpu(ordinal: int, is_cuda: bool) -> _native.Device:
    if is_cuda:
        return _native.Device.cuda(ordinal)
    return _native.Device(_hip.choose_library(), ordinal, None)


@functools.cache
def host_gpus() -> list[_native.Device]:
    """Those that tensors on the host may be sent to: each vendor's first."""
    if (choice := os.environ.get("CK_DEVICE") or "auto") not in ("auto", "sim"):
        raise DeviceError(f"CK_DEVICE must be 'auto' or 'sim', but is {choice!r}")
    if choice == "sim":
        return []
    if os.environ.get("CK_HIP_LIBRARY"):
        return [gpu(0, False)]
    devices = []
    # Loading a driver's library takes a while, so first look for a card.
    for is_cuda, node in NODES.items():
        try:
            if node.exists() or WSL_NODE.exists():
                devices.append(gpu(0, is_cuda))
        except DeviceError as error:
            # WSL's node says nothing of the vendor, so its failure tells nothing.
            if node.exists():
                _failures[is_cuda] = str(error)
    return devices


def _raise_failure(is_cuda: bool) -> None:
    if is_cuda in _failures:
        raise DeviceError(
            f"this machine has an {'NVIDIA' if is_cuda else 'AMD'} GPU, but it does not open: "
            f"{_failures[is_cuda]}. CK_DEVICE=sim asks for the simulator"
        )


def default_target(ordinal: int = -1, is_cuda: bool = False) -> str:
    if devices := [gpu(ordinal, is_cuda)] if ordinal >= 0 else host_gpus():
        return devices[0].target
    for vendor in NODES:
        _raise_failure(vendor)
    return DEFAULT_TARGET


def choose(target: str, ordinal: int, is_cuda: bool) -> _native.Device:
    """For tensors on that GPU, or with -1 on the host."""
    if ordinal >= 0:
        return gpu(ordinal, is_cuda)
    for device in host_gpus():
        if device.runs(target):
            return device
    _raise_failure(target.startswith("sm_"))
    if target.startswith("sm_"):
        found = "".join(f"; the GPU is {d.target}{d.target_remark}" for d in host_gpus())
        raise DeviceError(f"{target} needs an NVIDIA GPU that runs it, and has no simulator{found}")
    return _native.Device(str(SIMULATOR), 0, target)
