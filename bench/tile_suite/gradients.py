"""Models Triton's backward pass of attention in f16, with the best setting for each kernel."""

import itertools
import json
import math
from concurrent.futures import Executor
from ctypes import c_uint64
from functools import partial
from pathlib import Path

import torch
import triton
from comparison.cache import cached, digest
from comparison.machine import CHECKS, TIMING_OFF, TIMING_ONLY, Failure, Machine

from . import triton_gradients
from .modelled import compile_kernel, launch_on
from .rows import Json, Shape, find_error

DTYPES = [*["f16"] * 4, "f32", "f32", "f16", "f16"]
# The rows that a workgroup keeps, those of a step, and warps.
TILES = [
    (128, 32, 8),
    (128, 16, 8),
    (64, 32, 8),
    (64, 32, 4),
    (64, 16, 4),
    (32, 32, 4),
    (32, 32, 2),
]
TILES += [(64, 64, 8), (64, 64, 4), (128, 64, 8), (256, 16, 16), (32, 16, 2)]
VERSION = triton.__version__, digest(Path(triton_gradients.__file__).read_bytes())


def recall(shape: Shape, target: str, setting: Json) -> Json:
    known = setting | {"length": shape[-2], "depth": shape[-1]}
    workgroups = math.prod(shape[:-1]) // setting["kept"]
    make = partial(compile_kernel, triton_gradients.gradients, DTYPES, known, workgroups, target)
    return cached("triton-gradients", (VERSION, shape, target, setting), make)


def list_sizes(shape: Shape) -> list[int]:
    return [math.prod(shape[:-1]) * (4 if dtype == "f32" else 2 * shape[-1]) for dtype in DTYPES]


def model(machine: Machine, shape: Shape, target: str, code: Json) -> float:
    def run() -> Json:
        machine.reset(target, TIMING_ONLY)
        try:
            launch_on(machine, code, list_sizes(shape), [None] * len(DTYPES))
        except Failure:
            return {}
        return {"seconds": json.loads(machine.hip.cksimTakeTimings())[0]["seconds"]}

    found = {} if "error" in code else cached("timings", (machine.version, shape, code), run)
    return float(found.get("seconds", math.inf))


def check(machine: Machine, shape: Shape, target: str, setting: Json) -> None:
    q, k, v, do = (torch.randn(shape).half().float().requires_grad_() for _ in range(4))
    scores = q @ k.mT * shape[-1] ** -0.5
    scores = scores + torch.full_like(scores, -math.inf).triu(1) if setting["causal"] else scores
    o = scores.softmax(-1) @ v
    expected = torch.autograd.grad(o, (k, v) if setting["for_keys"] else (q,), do)
    results = [torch.full(shape, math.nan, dtype=torch.half) for _ in range(2)]
    columns = scores.logsumexp(-1) / math.log(2), (o * do).sum(-1)
    machine.reset(target, TIMING_OFF)
    machine.call("cksimSetOption", CHECKS, c_uint64(0))
    tensors = [*(x.half() for x in (q, k, v, do)), *columns, *results]
    launch_on(machine, recall(shape, target, setting), list_sizes(shape), tensors)
    if error := "".join(map(find_error, results, expected)):
        raise Failure(f"Triton's gradient with {setting} {error}")


def search(pool: Executor, machine: Machine, shape: Shape, causal: bool, target: str) -> float:
    """The sums of `do * o` are taken to be free, in Triton's favour."""
    seconds = 0.0
    for for_keys in (True, False):
        settings = [
            {"kept": kept, "step": step, "num_warps": warps, "num_stages": stages}
            | {"causal": causal, "for_keys": for_keys}
            for (kept, step, warps), stages in itertools.product(TILES, (1, 2))
        ]
        codes = pool.map(partial(recall, shape, target), settings)
        times = [model(machine, shape, target, code) for code in codes]
        check(machine, (1, 256, shape[-1]), target, settings[times.index(min(times))])
        seconds += min(times)
    return seconds
