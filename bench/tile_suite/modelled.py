"""Times both compilers' code for an AMD target on the simulator's timing model."""

import json
import os
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from ctypes import c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import torch
import triton
from comparison.cache import cached, digest
from comparison.machine import CHECKS, TIMING_OFF, TIMING_ONLY, Failure, Machine, describe_code
from comparison.problems import CHIPS
from host import BUILD
from project import _tools, ck
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.cache import triton_key

from . import triton_kernels
from .compiling import compile_ours, spell, split_setting, timed
from .rows import Json, Row, find_error, list_tilings

POINTERS = {"f16": "*fp16", "f32": "*fp32", "i32": "*i32"}
VERSION = triton.__version__, digest(Path(triton_kernels.__file__).read_bytes())


def compile_kernel(
    kernel: "triton.JITFunction", dtypes: list[str], known: Json, workgroups: int, target: str
) -> Json:
    """`known` has the kernel's constants and Triton's options."""
    constants, options = split_setting(kernel.arg_names, known)
    pointers, chip = [POINTERS[dtype] for dtype in dtypes], CHIPS[target]
    signature = dict(zip(kernel.arg_names, pointers + ["constexpr"] * len(constants), strict=True))
    # Triton's launcher derives these hints for aligned tensors of under 2 GiB.
    hints = {
        (i,): [["tt.divisibility", 16], ["tt.pointer_range", 32]] for i in range(len(pointers))
    }
    source, gpu = (
        ASTSource(kernel, signature, constants, hints),
        GPUTarget("hip", target, chip.wave_size),
    )
    triton_key()  # Hashing its installation is no part of a compilation.
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(TRITON_CACHE_DIR=folder, TRITON_DISABLE_LINE_INFO="1")
        os.environ["TRITON_HIP_USE_ASYNC_COPY"] = str(int(known.get("async_copy", False)))
        try:
            compiled, seconds = timed(lambda: triton.compile(source, gpu, options))
        except (triton.TritonError, RuntimeError) as error:
            return {"error": f"{error}\n{error.__cause__ or ''}".strip()}
    # Triton appends two pointers to scratch memory, which these kernels do not use.
    arguments = [*([i, 0] for i in range(len(pointers))), None, None]
    step = {"kernel": kernel.__name__, "grid": [workgroups, 1, 1], "arguments": arguments}
    return {
        "objects": [describe_code(compiled.asm["hsaco"])],
        "step": step | {"lds": compiled.metadata.shared},
        "compile_seconds": seconds,
    }


def compile_triton(row: Row, target: str, setting: Json) -> Json:
    known, workgroups, _ = row.describe(setting, CHIPS[target].dies)
    kernel, dtypes = getattr(triton_kernels, row.example), [*row.dtypes, row.dtypes[0]]
    return compile_kernel(kernel, dtypes, known, workgroups, target)


def recall_triton(row: Row, target: str, setting: Json) -> Json:
    key = VERSION, row, target, setting
    return cached("triton-tiles", key, lambda: compile_triton(row, target, setting))


def list_variants(row: Row, target: str, best: Json) -> list[Json]:
    """The settings that are tried on the best tiling."""
    changes: list[Json] = [{"num_stages": 1}, {"num_stages": 3}]
    if row.example != "scan":
        changes += [{"waves_per_eu": count} for count in (1, 2, 3)]
        changes += [{"matrix_instr_nonkdim": 32}] * (CHIPS[target].wave_size == 64)
        changes += [{"kpack": 2}] * (target == "gfx942")
        changes += [{"async_copy": True, "num_stages": n} for n in (2, 3) if target == "gfx950"]
    return [best | change for change in changes]


def launch_on(
    machine: Machine, code: Json, sizes: Sequence[int], tensors: Sequence[torch.Tensor | None]
) -> None:
    """Copies in the `tensors` that are given, and afterwards back."""

    def copy(to: int, source: int, size: int) -> None:
        machine.call("hipMemcpy", c_void_p(to), c_void_p(source), c_size_t(size), 4)

    with machine.allocate(list(sizes)) as buffers:
        given = [(buffer, x) for buffer, x in zip(buffers, tensors, strict=True) if x is not None]
        for buffer, x in given:
            copy(buffer, x.data_ptr(), x.nbytes)
        machine.launch(code, code["step"], buffers)
        for buffer, x in given:
            copy(x.data_ptr(), buffer, x.nbytes)


def launch(machine: Machine, row: Row, code: Json, tensors: Sequence[torch.Tensor | None]) -> None:
    shapes, dtypes = [*row.shapes, row.result], [*row.dtypes, row.dtypes[0]]
    sizes = [int(np.prod(s)) * int(t[1:]) // 8 for s, t in zip(shapes, dtypes, strict=True)]
    launch_on(machine, code, sizes, tensors)


def model_triton(machine: Machine, row: Row, target: str, code: Json) -> Json:
    def model() -> Json:
        machine.reset(target, TIMING_ONLY)
        known = [torch.from_numpy(row.draw_indices()) if t == "i32" else None for t in row.dtypes]
        try:
            launch(machine, row, code, [*known, None])
        except Failure as failure:
            return {"error": str(failure).partition("\n")[0]}
        return {"seconds": json.loads(machine.hip.cksimTakeTimings())[0]["seconds"]}

    return code if "error" in code else cached("timings", (machine.version, row, code), model)


def check_triton(machine: Machine, row: Row, target: str, code: Json) -> str:
    """Only results count here, so a race that does no harm is not looked for."""

    def check() -> Json:
        machine.reset(target, TIMING_OFF)
        machine.call("cksimSetOption", CHECKS, c_uint64(0))
        tensors = row.draw("cpu")
        result = torch.full(row.result, torch.nan, dtype=tensors[0].dtype)
        launch(machine, row, code, [*tensors, result])
        return {"error": find_error(result, row.compute(tensors))}

    return str(
        (code if "error" in code else cached("checks", (machine.version, code), check))["error"]
    )


def search_triton(pool: Executor, machine: Machine, row: Row, target: str) -> Json:
    """The best tiling, and then two rounds of single changes to the best setting."""
    tried: dict[str, Json] = {}
    settings = [
        tiling | {"num_stages": 2, "matrix_instr_nonkdim": 16} for tiling in list_tilings(row)
    ]
    if target == "gfx950" and row.example != "scan":
        # Asynchronous copies favour other tiles.
        settings += [setting | {"async_copy": True, "num_stages": 3} for setting in settings]
    for _ in range(3):
        settings = [setting for setting in settings if spell(setting) not in tried]
        codes = pool.map(recall_triton, [row] * len(settings), [target] * len(settings), settings)
        for setting, code in zip(settings, codes, strict=True):
            tried[spell(setting)] = model_triton(machine, row, target, code) | {"fields": setting}
        if not (working := [entry for entry in tried.values() if "seconds" in entry]):
            return {"error": next(iter(tried.values()))["error"]}
        best = min(working, key=lambda entry: entry["seconds"])
        settings = list_variants(row, target, best["fields"])

    small = pool.submit(recall_triton, row.shrink(), target, best["fields"]).result()
    # The cache may be old, so the best one is compiled again beside ours.
    fresh = pool.submit(compile_triton, row, target, best["fields"]).result()
    return {
        "seconds": best["seconds"],
        "compile_seconds": fresh["compile_seconds"],
        "setting": spell(best["fields"]),
        "error": check_triton(machine, row.shrink(), target, small),
        "tried": {name: entry.get("seconds") for name, entry in tried.items()},
    }


def model_ours(row: Row, who: str, target: str, schedule: Json | None) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        if "error" in (entry := compile_ours(row, who, target, schedule, folder)):
            return entry
        code, report, indices = (Path(folder, name) for name in ("f.hsaco", "f.json", "f.npy"))
        code.write_bytes(entry.pop("code"))
        if "i32" in row.dtypes:
            np.save(indices, row.draw_indices())
        inputs = [f"--input={indices if dtype == 'i32' else 'random'}" for dtype in row.dtypes]
        try:
            _tools.run("ck-run", str(code), "--time-only", f"--report={report}", *inputs, stdin=b"")
        except ck.Error as error:
            return {"error": str(error).partition("\n")[0]}
        return entry | {"seconds": json.loads(report.read_text())["modelled"]["seconds_per_call"]}


def run(pool: Executor, rows: Sequence[Row], target: str, options: Namespace) -> Iterator[Json]:
    machine = Machine(BUILD)
    for row in rows:
        ours = {
            who: pool.submit(model_ours, row, who, target, options.schedule) for who in row.entrants
        }
        peer = {"triton": search_triton(pool, machine, row, target)} if options.triton else {}
        yield {who: future.result() for who, future in ours.items()} | peer
