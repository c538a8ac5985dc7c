"""Times both compilers' code on an NVIDIA card, in turns."""

import functools
import statistics
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from typing import Any

import torch
import triton
from project import ck
from silicon.timing import Action, capture, time_in_turns
from triton.tools.tensor_descriptor import TensorDescriptor

from . import triton_kernels
from .compiling import compile_ours, spell, split_setting, timed
from .rows import ROWS, Json, Row, find_error, list_tilings

# How many of Triton's settings go on from a short timing to the one beside ours.
FINALISTS = 3
CALLS, ROUNDS = 4, 15
DTYPES = {"f16": torch.float16, "f32": torch.float32, "i32": torch.int32}


def list_settings(row: Row) -> list[Json]:
    if row.example == "scan":
        return [tiling | {"num_stages": 3} for tiling in list_tilings(row)]
    # Steps of 32, and tiles of 256 x 256, are for GPUs with less shared memory or more registers.
    tilings = [t for t in list_tilings(row) if t["k"] >= 64 and t["m"] * t["n"] < 256 * 256]
    depths = (2, 3) if row.example in ("attention", "chained_gemm") else (3, 4)
    variants = [{"num_stages": stages, "tma": tma} for stages in depths for tma in (False, True)]
    return [tiling | variant for tiling in tilings for variant in variants]


def bind(row: Row, setting: Json, tensors: Sequence[torch.Tensor]) -> tuple[Any, list[Any], Json]:
    """Triton's kernel, with its arguments and keywords. The last of `tensors` is the result."""
    kernel = getattr(triton_kernels, row.example)
    known, workgroups, boxes = row.describe(setting, dies=1)
    constants, options = split_setting(kernel.arg_names, known)
    arguments = [
        TensorDescriptor.from_tensor(x.view(-1, x.shape[-1]), list(box))
        if box and setting["tma"]
        else x
        for x, box in zip(tensors, [*boxes, None], strict=True)
    ]
    return kernel, arguments, constants | options | {"grid": (workgroups,)}


def warm_up(row: Row, setting: Json) -> None:
    shapes, dtypes = [*row.shapes, row.result], [*row.dtypes, row.dtypes[0]]
    pairs = zip(shapes, dtypes, strict=True)
    tensors = [torch.empty(shape, dtype=DTYPES[dtype], device="cuda") for shape, dtype in pairs]
    kernel, arguments, keywords = bind(row, setting, tensors)
    kernel.warmup(*arguments, **keywords)


@functools.cache
def start_triton() -> None:
    """Opening the card and hashing Triton's installation are no part of a compilation."""
    row = ROWS[-1].shrink()
    warm_up(row, list_settings(row)[-1])


def compile_triton(row: Row, setting: Json) -> Json:
    """Leaves the code in Triton's cache, where the process that times it finds it."""
    start_triton()
    try:
        return {"compile_seconds": timed(lambda: warm_up(row, setting))[1]}
    except (triton.TritonError, RuntimeError) as error:
        return {"error": str(error)[-200:]}


def compile_afresh(row: Row, who: str, target: str, schedule: Json | None) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        return compile_ours(row, who, target, schedule, folder)


def time_all(actions: Sequence[Action], rounds: int) -> list[float]:
    replays = [capture(action, CALLS).replay for action in actions]
    return [statistics.median(times[1:]) / CALLS for times in time_in_turns(replays, rounds + 1)]


def measure(row: Row, ours: dict[str, Json], peers: Sequence[tuple[Json, Json]]) -> Json:
    tensors = row.draw("cuda")
    expected = row.compute(tensors)
    result = torch.empty(row.result, dtype=tensors[0].dtype, device="cuda")

    def is_right(entry: Json, action: Callable[[], object]) -> bool:
        result.fill_(torch.nan)
        try:
            action()
            entry["error"] = find_error(result, expected)
        except (triton.TritonError, ck.Error) as error:
            entry["error"] = str(error)[-200:]
        return not entry["error"]

    candidates: list[tuple[Json, Action]] = []
    for setting, entry in peers:
        kernel, arguments, keywords = bind(row, setting, [*tensors, result])
        action = functools.partial(kernel[keywords.pop("grid")], *arguments, **keywords)
        entry["setting"] = spell(setting)
        if "error" not in entry and is_right(entry, action):
            candidates.append((entry, action))
    times = time_all([action for _, action in candidates], 3)
    for (entry, _), seconds in zip(candidates, times, strict=True):
        entry["seconds"] = seconds
    finalists = sorted(candidates, key=lambda pair: pair[0]["seconds"])[:FINALISTS]
    tried = {entry["setting"]: entry.get("seconds") or entry["error"] for _, entry in peers}

    entrants = list(finalists)
    for entry in ours.values():
        if "error" not in entry:
            inputs = [tensors[0], tensors[1].T] if row.is_turned else tensors
            action = functools.partial(ck.load(entry.pop("code"))[row.example], *inputs, out=result)
            entrants += [(entry, action)] * is_right(entry, action)
    for (entry, _), seconds in zip(
        entrants, time_all([a for _, a in entrants], ROUNDS), strict=True
    ):
        entry["seconds"] = seconds
    if not peers:
        return ours
    best = min((entry for entry, _ in finalists), key=lambda e: e["seconds"], default=peers[0][1])
    return ours | {"triton": best | {"tried": tried}}


def run(pool: Executor, rows: Sequence[Row], target: str, options: Namespace) -> Iterator[Json]:
    """Nothing is timed until all is compiled."""
    ours = [
        {
            who: pool.submit(compile_afresh, row, who, target, options.schedule)
            for who in row.entrants
        }
        for row in rows
    ]
    settings = [list_settings(row) if options.triton else [] for row in rows]
    peers = [
        [(setting, pool.submit(compile_triton, row, setting)) for setting in some]
        for row, some in zip(rows, settings, strict=True)
    ]
    compiled = [
        ({who: f.result() for who, f in own.items()}, [(s, f.result()) for s, f in theirs])
        for own, theirs in zip(ours, peers, strict=True)
    ]
    for row, (own, theirs) in zip(rows, compiled, strict=True):
        yield measure(row, own, theirs)
