"""Times and runs a peer's code objects on the simulator."""

import base64
import contextlib
import ctypes
import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .cache import Json, cached, digest
from .problems import DTYPES, Array, Case

PRINT_FINDINGS, TIMING = 1, 7
TIMING_OFF, TIMING_ONLY = 0, 2
CHECKS = 0


class Failure(Exception):  # noqa: N818
    """A compiler refused a problem, or its code could not be timed."""


@dataclass(frozen=True)
class Figures:
    """What the simulator says of one call."""

    configuration: str
    timings: list[Json]
    counters: list[Json]
    spills: int

    @property
    def seconds(self) -> float:
        return sum(float(launch["seconds"]) for launch in self.timings)

    @property
    def matrix_busy(self) -> float:
        busy = sum(launch["matrix_busy"] * launch["cycles"] for launch in self.timings)
        return float(busy / sum(launch["cycles"] for launch in self.timings))

    @property
    def main_loop(self) -> Json:
        """That of the longest launch."""
        launches = zip(self.timings, self.counters, strict=True)
        loop: Json = max(launches, key=lambda launch: launch[0]["cycles"])[1].get("main_loop", {})
        return loop

    def get_bytes(self, reads: str) -> int:
        return sum(launch["bytes"][reads] + launch["bytes"]["written"] for launch in self.timings)


def describe_code(code: bytes) -> Json:
    """Returns a code object as an executable holds it, with what its metadata say of kernels."""
    command = [shutil.which("llvm-readelf-22") or "llvm-readelf", "--notes", "-"]
    note = subprocess.run(command, input=code, capture_output=True, check=True).stdout.decode()
    kernels = {}
    for text in re.split(r"^  - (?=\.)", note, flags=re.M)[1:]:
        fields = dict(re.findall(r"^(?: {4})?\.(\w+): +(\S+)$", text, re.M))
        required = re.search(r"\.reqd_workgroup_size:\s+- (\d+)\s+- (\d+)\s+- (\d+)", text)
        block = required.groups() if required else (fields["max_flat_workgroup_size"], 1, 1)
        kernels[fields["name"]] = {
            "block": list(map(int, block)),
            "spills": int(fields["vgpr_spill_count"]) + int(fields["sgpr_spill_count"]),
        }
    return {"bytes": base64.b64encode(code).decode(), "kernels": kernels}


class Machine:
    """The simulator of one build.

    An *executable* has `objects` from `describe_code`, the sizes of its `buffers`, and `steps`.
    The first three buffers are the operands and the result. A step is a `fill` of a buffer's range
    with zeros, or a `kernel` with its `grid`, dynamic `lds` and `arguments`. An argument is an
    int, a null pointer, or a buffer's index and an offset.
    """

    def __init__(self, build: Path) -> None:
        library = build / "lib/libckhipsim.so"
        self.version = digest(library.read_bytes())
        self.hip = ctypes.CDLL(str(library))
        for name in ("cksimTakeFindings", "cksimTakeCounters", "cksimTakeTimings"):
            getattr(self.hip, name).restype = c_char_p
        self.call("cksimSetOption", PRINT_FINDINGS, c_uint64(0))

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.hip, name)(*arguments):
            raise Failure(self.hip.cksimTakeFindings().decode().strip() or f"{name}: {status}")

    @contextlib.contextmanager
    def allocate(self, sizes: list[int]) -> Iterator[list[int]]:
        pointers = [c_void_p() for _ in sizes]
        try:
            for pointer, size in zip(pointers, sizes, strict=True):
                self.call("hipMalloc", byref(pointer), c_size_t(size))
            yield [pointer.value or 0 for pointer in pointers]
        finally:
            for pointer in pointers:
                self.call("hipFree", pointer)

    def launch(self, executable: Json, step: Json, buffers: list[int]) -> None:
        name = step["kernel"]
        code = next(code for code in executable["objects"] if name in code["kernels"])
        values = [
            c_uint32(value)
            if isinstance(value, int)
            else c_void_p(value and buffers[value[0]] + value[1])
            for value in step["arguments"]
        ]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        module, kernel = c_void_p(), c_void_p()
        self.call("hipModuleLoadData", byref(module), base64.b64decode(code["bytes"]))
        try:
            self.call("hipModuleGetFunction", byref(kernel), module, name.encode())
            extents = (*step["grid"], *code["kernels"][name]["block"])
            self.call("hipModuleLaunchKernel", kernel, *extents, step["lds"], None, pointers, None)
        finally:
            self.call("hipModuleUnload", module)

    def reset(self, target: str, timing: int) -> None:
        self.call("cksimSetTarget", target.encode())
        self.call("cksimSetOption", TIMING, c_uint64(timing))
        self.hip.cksimTakeTimings()
        self.hip.cksimTakeCounters()

    def time(self, target: str, executable: Json, configuration: str) -> Figures:
        """Fills are taken to be free, in the peer's favour."""

        def model() -> Json:
            self.reset(target, TIMING_ONLY)
            with self.allocate(executable["buffers"]) as buffers:
                for step in executable["steps"]:
                    if "kernel" in step:
                        self.launch(executable, step, buffers)
            return {
                "timings": json.loads(self.hip.cksimTakeTimings()),
                "counters": json.loads(self.hip.cksimTakeCounters()),
            }

        if "error" in executable:
            raise Failure(executable["error"])
        kernels = [kernel for code in executable["objects"] for kernel in code["kernels"].values()]
        spills = sum(kernel["spills"] for kernel in kernels)
        figures = cached("timings", (self.version, executable), model)
        return Figures(configuration, figures["timings"], figures["counters"], spills)

    def run(self, case: Case, executable: Json, operands: list[Array]) -> Array:
        """Only results count here, so a race that does no harm is not looked for."""
        self.reset(case.target, TIMING_OFF)
        self.call("cksimSetOption", CHECKS, c_uint64(0))
        result = np.empty(case.problem.shapes[2], DTYPES[case.element.result])

        def copy(to: int, source: int, size: int) -> None:
            self.call("hipMemcpy", c_void_p(to), c_void_p(source), c_size_t(size), 4)

        with self.allocate(executable["buffers"]) as buffers:
            for buffer, size in zip(buffers, executable["buffers"], strict=True):
                self.call("hipMemset", c_void_p(buffer), 0xFF, c_size_t(size))
            for buffer, operand in zip(buffers, operands, strict=False):
                copy(buffer, operand.ctypes.data, operand.nbytes)
            for step in executable["steps"]:
                if "kernel" in step:
                    self.launch(executable, step, buffers)
                else:
                    index, offset, size = step["fill"]
                    self.call("hipMemset", c_void_p(buffers[index] + offset), 0, c_size_t(size))
            copy(result.ctypes.data, buffers[2], result.nbytes)
        return result

    def is_right(self, case: Case, executable: Json) -> bool:
        """Compares with NumPy, on integers so small that every type holds their sums."""

        def compare() -> Json:
            random = np.random.default_rng(0)
            a, b = (
                random.integers(-2, 3, shape).astype(DTYPES[case.type])
                for shape in case.problem.shapes[:2]
            )
            result = self.run(case, executable, [a, b])
            return {"right": bool(np.array_equal(result, case.problem(a, b)))}

        return bool(cached("checks", (self.version, case, executable), compare)["right"])
