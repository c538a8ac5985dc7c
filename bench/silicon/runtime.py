"""Calls libckruntime.so on PyTorch's memory and its current stream."""

import ctypes
import os
import time
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

import torch
from torch import Tensor

from .folder import RUNTIME, Entry, Folder
from .intervals import DTYPES

DRIVER_HIP, DRIVER_CUDA = 0, 1
STATUS_DEVICE_ERROR = 5
HANG_SECONDS = 10


class RefusedError(Exception):
    """The runtime did not take a call, and the device is unharmed."""


class Value(ctypes.Structure):
    _fields_ = (
        ("type", c_int32),
        ("rank", c_int32),
        ("data", c_void_p),
        ("bits", c_uint64),
        ("shape", c_int64 * 16),
        ("strides", c_int64 * 16),
    )


def describe_scalar(value: Tensor, dtype: str) -> Value:
    content = bytes(value.to(DTYPES[dtype]).reshape(1).view(torch.uint8).tolist())
    return Value(list(DTYPES).index(dtype), -1, None, int.from_bytes(content, "little"))


class Device:
    """The first GPU, or the simulator on the host's memory."""

    def __init__(self, folder: Folder, simulator: Path | None, patience: float = 1) -> None:
        self.folder, self.patience = folder, patience
        self.runtime = ctypes.CDLL(str(folder.path / RUNTIME))
        self.runtime.ckGetLastError.restype = c_char_p
        self.simulator = None
        if simulator:
            os.environ["CK_SIM_TARGET"] = folder.target
            self.simulator = ctypes.CDLL(str(simulator))
            self.place, self.name = "cpu", f"the simulator as {folder.target}"
        else:
            self.place, self.name = "cuda", torch.cuda.get_device_name()
        self.handle = c_void_p()
        driver = DRIVER_CUDA if folder.target.startswith("sm_") else DRIVER_HIP
        self.call("ckDeviceCreate", driver, simulator and bytes(simulator), 0, byref(self.handle))
        self.compute_units = self.runtime.ckDeviceGetComputeUnits(self.handle)

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self.runtime, function)(*arguments):
            kind = RuntimeError if status == STATUS_DEVICE_ERROR else RefusedError
            raise kind(f"{function}: {self.runtime.ckGetLastError().decode()}")

    def allocate(self, size: int) -> Tensor:
        """Aligned to 256 bytes, as a GPU's memory is anyway."""
        spare = 256 if self.simulator else 0
        memory = torch.empty(size + spare, dtype=torch.uint8, device=self.place)
        return memory[-memory.data_ptr() % 256 :][:size]

    def get_address(self, memory: Tensor) -> int:
        if not self.simulator:
            return int(memory.data_ptr())
        address = c_void_p()
        if self.simulator.cksimMapHostMemory(
            byref(address), c_void_p(memory.data_ptr()), c_size_t(memory.numel())
        ):
            raise RuntimeError("the simulator cannot map a tensor")
        return address.value or 0

    def wait(self) -> None:
        """Unlike PyTorch's own, this gives up on a kernel that hangs."""
        if self.simulator:
            return
        event = torch.cuda.Event()
        event.record()
        deadline = time.monotonic() + HANG_SECONDS * self.patience
        while not event.query():
            if time.monotonic() > deadline:
                raise RuntimeError(f"the kernel hangs: no end in {HANG_SECONDS * self.patience} s")
            time.sleep(1e-4)


class Module:
    """A program on the device, for as long as the process lives."""

    def __init__(self, device: Device, entry: Entry) -> None:
        self.device, self.handle, self.function = device, c_void_p(), c_void_p()
        code, program = device.folder.read(entry), c_void_p()
        device.call("ckProgramCreate", code, c_size_t(len(code)), byref(program))
        device.call("ckProgramGetFunction", program, None, byref(self.function))
        device.call("ckModuleCreate", device.handle, program, byref(self.handle))

    @staticmethod
    def pack(values: Sequence[Value]) -> tuple[ctypes.Array[Value], c_size_t]:
        return (Value * len(values))(*values), c_size_t(len(values))

    def query(self, arguments: Sequence[Value], results: int) -> tuple[list[list[int]], int]:
        """Gives the results' shapes and the bytes of workspace."""
        described, size = self.pack([Value()] * results), c_size_t()
        head = self.function, self.device.compute_units
        self.device.call("ckFunctionQuery", *head, *self.pack(arguments), *described, byref(size))
        return [value.shape[: value.rank] for value in described[0]], size.value

    def launch(
        self, arguments: Sequence[Value], results: Sequence[Value], workspace: Value
    ) -> None:
        stream = 0 if self.device.simulator else torch.cuda.current_stream().cuda_stream
        self.device.call(
            "ckModuleLaunch",
            *(self.handle, self.function, *self.pack(arguments), *self.pack(results)),
            *(c_void_p(workspace.data), c_size_t(workspace.shape[0]), c_void_p(stream)),
        )
