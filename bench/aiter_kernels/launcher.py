"""Runs and times AITER's kernels on the simulator."""

import ctypes
import json
import struct
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np
from comparison.cache import Json
from comparison.machine import TIMING_OFF, TIMING_ONLY, Machine

from .problems import BF16, Arrays, Buffer, Call, Kernel, Problem

WAIT_STATES = 10
CLUSTER = 4


def pack(argument: Buffer | int | float, addresses: dict[str, int], is_packed: bool) -> bytes:
    if isinstance(argument, Buffer):
        data = struct.pack("<Q", addresses[argument.name])
    else:
        data = struct.pack(
            "<f" if isinstance(argument, float) else "<I" if is_packed else "<Q", argument
        )
    return data if is_packed else data.ljust(16, b"\0")


def get_sizes(problem: Problem) -> dict[str, int]:
    arguments = (x for call in problem.list_calls() for x in call.arguments)
    return {x.name: x.size for x in arguments if isinstance(x, Buffer)}


def launch(machine: Machine, call: Call, code: bytes, addresses: dict[str, int]) -> None:
    module, function = c_void_p(), c_void_p()
    arguments = b"".join(pack(argument, addresses, call.is_packed) for argument in call.arguments)
    buffer, size = ctypes.create_string_buffer(arguments), c_size_t(len(arguments))
    extra = (c_void_p * 5)(1, ctypes.addressof(buffer), 2, ctypes.addressof(size), 3)
    machine.call("hipModuleLoadData", byref(module), code)
    try:
        machine.call("hipModuleGetFunction", byref(function), module, call.kernel.name.encode())
        # A hipLaunchAttribute, and the HIP_LAUNCH_CONFIG that points to it.
        cluster = ctypes.create_string_buffer(struct.pack("<Q3I52x", CLUSTER, *call.cluster))
        extents = (*call.grid, call.block, 1, 1)
        count = call.cluster != (1, 1, 1)
        config = struct.pack(
            "<7I12xQI", *extents, call.dynamic_lds, ctypes.addressof(cluster), count
        )
        machine.call("hipDrvLaunchKernelEx", config, function, None, extra)
    finally:
        machine.call("hipModuleUnload", module)


def run(
    machine: Machine,
    problem: Problem,
    load: Callable[[Kernel], bytes],
    data: tuple[Arrays, Arrays],
    checks_wait_states: bool,
) -> Arrays:
    """Takes what `make_data` gave, and returns the kernels' results. A finding is a Failure."""
    machine.reset(problem.kernel.target, TIMING_OFF)
    machine.call("cksimSetOption", WAIT_STATES, c_uint64(checks_wait_states))
    sizes, (inputs, expected) = get_sizes(problem), data
    results = {name: np.empty(array.shape, BF16) for name, array in expected.items()}

    def copy(to: int, source: int, size: int) -> None:
        machine.call("hipMemcpy", c_void_p(to), c_void_p(source), c_size_t(size), 4)

    with machine.allocate(list(sizes.values())) as pointers:
        addresses = dict(zip(sizes, pointers, strict=True))
        for name, size in sizes.items():
            array = inputs.get(name, np.zeros(size, np.uint8))
            copy(addresses[name], array.ctypes.data, size)
        for call in problem.list_calls():
            launch(machine, call, load(call.kernel), addresses)
        for name, result in results.items():
            copy(result.ctypes.data, addresses[name], result.nbytes)
    return {name: result.astype(np.float32) for name, result in results.items()}


def time(machine: Machine, problem: Problem) -> list[Json]:
    """Returns the timing of each launch."""
    machine.reset(problem.kernel.target, TIMING_ONLY)
    sizes = get_sizes(problem)
    with machine.allocate(list(sizes.values())) as pointers:
        addresses = dict(zip(sizes, pointers, strict=True))
        for call in problem.list_calls():
            launch(machine, call, call.kernel.read(), addresses)
    timings: list[Json] = json.loads(machine.hip.cksimTakeTimings())
    return timings
