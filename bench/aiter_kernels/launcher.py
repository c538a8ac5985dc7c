"""Runs and times AITER's kernels on the simulator."""

import ctypes
import json
import struct
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np
from comparison.cache import Json
from comparison.machine import TIMING_OFF, TIMING_ONLY, Machine

from .problems import BF16, Array, Buffer, Problem

WAIT_STATES = 10


def pack(argument: Buffer | int | float, addresses: dict[str, int]) -> bytes:
    if isinstance(argument, float):
        return struct.pack("<f12x", argument)
    return struct.pack(
        "<Q8x", addresses[argument.name] if isinstance(argument, Buffer) else argument
    )


def get_sizes(problem: Problem) -> dict[str, int]:
    return {x.name: x.size for x in problem.call().arguments if isinstance(x, Buffer)}


def launch(machine: Machine, problem: Problem, code: bytes, addresses: dict[str, int]) -> None:
    call, module, function = problem.call(), c_void_p(), c_void_p()
    arguments = b"".join(pack(argument, addresses) for argument in call.arguments)
    buffer, size = ctypes.create_string_buffer(arguments), c_size_t(len(arguments))
    extra = (c_void_p * 5)(1, ctypes.addressof(buffer), 2, ctypes.addressof(size), 3)
    machine.call("hipModuleLoadData", byref(module), code)
    try:
        machine.call("hipModuleGetFunction", byref(function), module, problem.kernel.name.encode())
        extents = (*call.grid, call.block, 1, 1)
        machine.call("hipModuleLaunchKernel", function, *extents, 0, None, None, extra)
    finally:
        machine.call("hipModuleUnload", module)


def run(
    machine: Machine,
    problem: Problem,
    code: bytes,
    data: dict[str, Array],
    checks_wait_states: bool,
) -> Array:
    """Returns the elements of the result. A finding is a Failure."""
    machine.reset(problem.kernel.target, TIMING_OFF)
    machine.call("cksimSetOption", WAIT_STATES, c_uint64(checks_wait_states))
    sizes = get_sizes(problem)

    def copy(to: int, source: int, size: int) -> None:
        machine.call("hipMemcpy", c_void_p(to), c_void_p(source), c_size_t(size), 4)

    with machine.allocate(list(sizes.values())) as pointers:
        addresses = dict(zip(sizes, pointers, strict=True))
        for name, size in sizes.items():
            array = data.get(name, np.zeros(size, np.uint8))
            copy(addresses[name], array.ctypes.data, size)
        launch(machine, problem, code, addresses)
        result = np.empty(sizes["out"] // 2, BF16)
        copy(result.ctypes.data, addresses["out"], result.nbytes)
    return result.astype(np.float32)


def time(machine: Machine, problem: Problem) -> Json:
    machine.reset(problem.kernel.target, TIMING_ONLY)
    sizes = get_sizes(problem)
    with machine.allocate(list(sizes.values())) as pointers:
        addresses = dict(zip(sizes, pointers, strict=True))
        launch(machine, problem, problem.kernel.path.read_bytes(), addresses)
    timing: Json = json.loads(machine.hip.cksimTakeTimings())[0]
    return timing
