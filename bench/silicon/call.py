"""Calls a function through the package, on PyTorch's memory and its current stream."""

import math
from argparse import Namespace
from collections.abc import Sequence

import numpy as np
import torch
from project import ck, oracle
from torch import Tensor

from .entry import Entry
from .pool import Work, run_all

WORDS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def get_dtype(name: str) -> torch.dtype:
    return getattr(torch, np.dtype(oracle.dtype_of(name)).name)


def get_words(x: Tensor) -> Tensor:
    return x.view(WORDS[x.dtype.itemsize])


def describe_device(options: Namespace) -> str:
    if options.simulator:
        return f"the simulator as {options.target}"
    return str(torch.cuda.get_device_name())


class Call:
    """A module's only function, with its arguments and the tensors that it writes."""

    def __init__(self, module: ck.Module, arguments: Sequence[object]) -> None:
        [self.function], self.arguments = module.functions.values(), arguments
        made = self.function(*arguments)
        self.results: tuple[Tensor, ...] = made if isinstance(made, tuple) else (made,)

    def launch(self) -> None:
        self.function(*self.arguments, out=self.results)

    def poison(self) -> None:
        """Sets all bits, so that an element which a launch leaves out shows."""
        for result in self.results:
            get_words(result).fill_(-1)


def place(entry: Entry, at: str, dtype: str, shape: Sequence[int], device: str) -> Tensor:
    """Random data with the entry's strides and offset, in an allocation that ends where it does."""
    if dtype == "ui4":
        return torch.randint(256, [*shape[:-1], shape[-1] // 2], dtype=torch.uint8, device=device)
    packed = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    strides, offset = entry.strides.get(at, packed), entry.offsets.get(at, 0)
    span = 1 + sum(max(n - 1, 0) * step for n, step in zip(shape, strides, strict=True))
    values = torch.rand(offset + span, device=device) * 2 - 1
    values = (values * 30000).int() if oracle.is_integer(dtype) else values
    return values.to(get_dtype(dtype)).as_strided(shape, strides, offset)


def make_call(entry: Entry, module: ck.Module, device: str) -> Call:
    [function], arguments = module.plan["functions"], list[object]()
    for i, argument in enumerate(function["arguments"]):
        given, dtype = entry.inputs[i] if entry.inputs else "random", argument["type"]
        if "shape" in argument:
            shape = argument["shape"] if given == "random" else [*map(int, given.split("x"))]
            arguments.append(place(entry, f"arg{i}", dtype, shape, device))
        elif oracle.is_integer(dtype):
            arguments.append(3 if given == "random" else int(given))
        else:
            arguments.append(0.01 if given == "random" else float(given))
    call = Call(module, arguments)
    call.results = tuple(
        place(entry, f"result{i}", result["type"], made.shape, device)
        for i, (result, made) in enumerate(zip(function["results"], call.results, strict=True))
    )
    return call


def find_wrong(
    got: Tensor,
    expected: Tensor,
    roundings: int,
    axes: Sequence[int | None] = (None,),
    unit: float = 0,
) -> str:
    """A float may be off by that many roundings, or `unit`, of itself and each axis's RMS."""
    expected, bound = expected.double(), 0
    if got.dtype.is_floating_point:
        limits = torch.finfo(got.dtype)
        sums = torch.finfo(torch.float64 if got.dtype == torch.float64 else torch.float32)
        unit = max(unit, roundings * limits.eps, 256 * sums.eps)
        typical = sum(
            expected.square().mean(axis, keepdim=True).sqrt() for axis in axes if expected.dim()
        )
        bound = unit * (expected.abs() + typical) + limits.tiny * limits.eps
    if got.shape != expected.shape:
        return f"the result has the shape {got.shape}, not {expected.shape}"
    wrong = ~((got - expected).abs() <= bound)
    return f"{int(wrong.sum())} of {wrong.numel()} elements are wrong" if wrong.any() else ""


def compile_ahead(entries: Sequence[Entry], options: Namespace) -> None:
    """On all cores, into the package's cache and that of NVIDIA's driver, which compiles PTX.

    Whatever fails here fails again when its turn comes, and is reported then.
    """

    def start() -> Work:
        def work(task: int) -> dict[str, object]:
            if (module := entries[task].compile(options.target)) and options.device == "cuda":
                module._load(0, options.target.startswith("sm_"))
            return {}

        return work

    if (jobs := min(options.jobs, len(entries) // 4)) > 1:
        for _ in run_all(start, range(len(entries)), jobs, 120, options.deadline):
            pass
