"""libckhipsim.so through ctypes, as a program with a launcher of its own would use it."""

import ctypes
import json
import re
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass

import numpy as np

# Those for which the Triton of the other tests has matrix instructions, and all.
TRITON_TARGETS = ("gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201")
TARGETS = (*TRITON_TARGETS, "gfx1250")
OPTIONS = {
    "checks": 1,
    "print_findings": 0,
    "progress": 1,
    "sample_size": 0,
    "sample_seed": 0,
    "threads": 0,
    "instruction_limit": 0,
    "timing": 0,
    "trace": 0,
    "approximation": 0,
    "wait_states": 1,
}
READ_ONLY, WRITE_FIRST = 1, 2
TIMING_ON, TIMING_ONLY = 1, 2
NEAREST, DOWN, UP, MIXED = range(4)
LAUNCH_FAILURE = 719


def wave_size(target):
    return 64 if target.startswith("gfx9") else 32


def aligned(array):
    """Returns a copy that starts on a cache line, as memory from hipMalloc does."""
    memory = np.empty(array.nbytes + 256, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, memory, -memory.ctypes.data % 256)
    copy[...] = array
    return copy


@dataclass
class Buffer:
    """An array that a kernel may access only in this way. A bare array allows anything."""

    array: np.ndarray
    access: int = 0


@dataclass
class Outcome:
    status: int
    findings: list[str]
    counters: dict
    timing: dict

    @property
    def faults(self):
        return {finding.partition(":")[0] for finding in self.findings}

    def expect_clean(self):
        assert self.status == 0, "\n".join(self.findings)
        return self

    def expect(self, fault, pattern=""):
        """Asserts that the first finding is of this kind and matches the pattern."""
        assert self.status == LAUNCH_FAILURE
        assert self.findings[0].startswith(fault + ":"), self.findings
        assert re.search(pattern, self.findings[0]), self.findings


class Simulator:
    def __init__(self, path):
        self.hip = ctypes.CDLL(str(path))
        for name in ("Findings", "Counters", "Timings", "Trace"):
            getattr(self.hip, "cksimTake" + name).restype = c_char_p
        self.hip.hipGetErrorName.restype = c_char_p

    def call(self, name, *arguments):
        status = getattr(self.hip, name)(*arguments)
        assert status == 0, (name, self.hip.hipGetErrorName(status), self.take_findings())

    def configure(self, target, **options):
        assert options.keys() <= OPTIONS.keys()
        for number, value in enumerate((OPTIONS | options).values()):
            self.call("cksimSetOption", number, c_uint64(value))
        self.call("cksimSetTarget", target.encode())

    def take_findings(self):
        return self.hip.cksimTakeFindings().decode().splitlines()

    def load(self, code, name):
        module, function = c_void_p(), c_void_p()
        self.call("hipModuleLoadData", byref(module), code)
        self.call("hipModuleGetFunction", byref(function), module, name.encode())
        return module, function

    def map(self, array, access=0):
        pointer = c_void_p()
        host = c_void_p(array.ctypes.data)
        self.call("cksimMapHostMemory", byref(pointer), host, c_size_t(array.nbytes))
        self.call("cksimSetAccess", pointer, access)
        return pointer

    def launch(self, function, arguments, grid=1, block=64, lds=0):
        """Launches with `params`. Each argument is a ctypes value."""
        params = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        extents = [(*np.atleast_1d(extent).tolist(), 1, 1)[:3] for extent in (grid, block)]
        status = self.hip.hipModuleLaunchKernel(
            function, *extents[0], *extents[1], lds, None, params, None
        )
        lists = json.loads(self.hip.cksimTakeCounters()), json.loads(self.hip.cksimTakeTimings())
        return Outcome(status, self.take_findings(), *([{}, *entries][-1] for entries in lists))

    def run(self, target, code, arguments, *, name="kernel", grid=1, block=None, lds=0, **options):
        """Runs a kernel on arrays, which it changes in place, and on ctypes values."""
        self.configure(target, **options)
        module, function = self.load(code, name)
        buffers = [Buffer(a) if isinstance(a, np.ndarray) else a for a in arguments]
        values = [self.map(b.array, b.access) if isinstance(b, Buffer) else b for b in buffers]
        outcome = self.launch(function, values, grid, block or wave_size(target), lds)
        for buffer, value in zip(buffers, values, strict=True):
            if isinstance(buffer, Buffer):
                self.call("hipFree", value)
        self.call("hipModuleUnload", module)
        return outcome
