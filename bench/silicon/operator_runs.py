"""Checks each operator against float64 PyTorch, and times it beside PyTorch's own."""

import json
import math
import statistics
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from .folder import Entry, Folder
from .intervals import DTYPES, get_unit, is_integer
from .operators import GOALS, Operator, list_operators
from .pool import Record, Work, run_all
from .report import find_best, format_number, format_table
from .runtime import Device, Module, Value
from .timing import load_ahead, measure

Function = Callable[..., Any]
# The runtime's number for i4.
TYPE_I4 = len(DTYPES)


def attend(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    attention = partial(functional.scaled_dot_product_attention, is_causal=causal)
    if q.dtype != torch.float64:
        return attention(q, k, v)
    # The scores of all batches would not fit the memory.
    return torch.stack([attention(*parts) for parts in zip(q, k, v, strict=True)])


def on_channels_first(function: Function) -> Function:
    return lambda x, *rest: function(x.permute(0, 3, 1, 2), *rest).permute(0, 2, 3, 1)


def multiply_groups(a: Tensor, b: Tensor, sizes: Tensor) -> Tensor:
    if a.dtype != torch.float64:
        return torch._grouped_mm(a, b.mT, sizes.cumsum(0, dtype=torch.int32))
    parts = a.split(sizes.long().tolist())
    return torch.cat([part @ weights.T for part, weights in zip(parts, b, strict=True)])


def multiply_with_amax(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    c = a @ b.T if a.dtype == torch.float64 else torch.mm(a, b.T, out_dtype=torch.float32)
    return c, torch.linalg.vector_norm(c, math.inf)


def dequantize(q: Tensor, scales: Tensor) -> Tensor:
    """In the type of the scales."""
    return q * scales.repeat_interleave(q.shape[1] // scales.shape[1], 1)


DEFINITIONS: dict[str, Function] = {
    "softmax": lambda x: x.softmax(-1),
    "layernorm": lambda x, g, b: functional.layer_norm(x, g.shape, g, b),
    "attention": partial(attend, causal=False),
    "causal": partial(attend, causal=True),
    "batchnorm": on_channels_first(
        lambda x, g, b: functional.batch_norm(x, None, None, g, b, True)
    ),
    "mean": lambda x: x.mean((0, 1, 2), dtype=torch.promote_types(x.dtype, torch.float32)),
    "argmax": lambda x: x.argmax(-1),
    "max_pool": on_channels_first(lambda x: functional.max_pool2d(x, 3, 2, 1)),
    "permute": lambda x: x.permute(0, 3, 1, 2).contiguous(),
    "amax": multiply_with_amax,
    "grouped": multiply_groups,
}


def list_peers(kind: str, inputs: list[Tensor]) -> dict[str, Callable[[], object]]:
    if kind.endswith("_weights"):
        return {"mm on 16-bit weights": partial(torch.mm, inputs[0], dequantize(*inputs[1:]).T)}
    run = partial(DEFINITIONS[kind], *inputs)
    if kind not in ("attention", "causal"):
        return {"eager": run}

    def run_on(backend: SDPBackend) -> None:
        with sdpa_kernel(backend):
            run()

    backends = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}
    return {name: partial(run_on, backend) for name, backend in backends.items()}


def draw(operator: Operator, shape: list[int], dtype: str) -> Tensor:
    if operator.kind == "grouped" and dtype == "i32":
        rows = operator.get_layouts(of_results=False)[0][0][0]
        return torch.randint(shape[0], [rows], device="cuda").bincount().int()
    if is_integer(dtype):
        half = 1 << int(dtype[1:]) - 1
        return torch.randint(-half, half, shape, device="cuda", dtype=torch.int8)
    return torch.randn(shape, device="cuda").to(DTYPES[dtype])


def describe(tensor: Tensor, dtype: str) -> tuple[Value, Tensor]:
    """Also gives the memory, which for i4 is a packed copy."""
    memory = tensor[..., 0::2] & 15 | tensor[..., 1::2] << 4 if dtype == "i4" else tensor
    number = TYPE_I4 if dtype == "i4" else list(DTYPES).index(dtype)
    value = Value(number, tensor.dim(), memory.data_ptr())
    value.shape[: tensor.dim()], value.strides[: tensor.dim()] = tensor.shape, tensor.stride()
    return value, memory


def find_wrong(got: Tensor, expected: Tensor, dtype: str) -> str:
    """A float may be off by 4 roundings of itself and of the typical magnitude, and f32 by 256."""
    unit = 0 if is_integer(dtype) else max(4 * get_unit(dtype), 256 * get_unit("f32"))
    expected = expected.double()
    smallest = 0 if is_integer(dtype) else torch.finfo(got.dtype).tiny * torch.finfo(got.dtype).eps
    typical = expected.square().mean(-1, keepdim=True).sqrt() if expected.dim() else 0
    wrong = ~((got - expected).abs() <= unit * (expected.abs() + typical) + smallest)
    return f"{int(wrong.sum())} of {wrong.numel()} elements are wrong" if wrong.any() else ""


def run_operator(device: Device, operator: Operator, entry: Entry, rounds: int) -> Record:
    given, made = operator.get_layouts(of_results=False), operator.get_layouts(of_results=True)
    inputs = [draw(operator, *layout) for layout in given]
    poison = {True: -1, False: math.nan}
    results = [
        torch.full(s, poison[is_integer(t)], dtype=DTYPES[t], device="cuda") for s, t in made
    ]
    described = [describe(x, t) for x, (_, t) in zip(inputs + results, given + made, strict=True)]
    values = [value for value, _ in described]
    module, arguments = Module(device, entry), values[: len(inputs)]
    size = module.query(arguments, len(results))[1]
    workspace = describe(device.allocate(size).fill_(0xFF), "ui8")
    launch = partial(module.launch, arguments, values[len(inputs) :], workspace[0])

    launch()
    device.wait()
    if operator.kind.endswith("_weights"):
        expected = inputs[0].double() @ dequantize(*inputs[1:]).double().T
    else:
        expected = DEFINITIONS[operator.kind](*(x.double() for x in inputs))
    expected = expected if isinstance(expected, tuple) else [expected]
    checks = zip(results, expected, made, strict=True)
    error = "; ".join(filter(None, (find_wrong(got, y, t) for got, y, (_, t) in checks)))
    del expected, checks

    peers = list_peers(operator.kind, inputs)
    ours, *theirs = measure(device, [launch, *peers.values()], rounds)
    timed = {name: figure | {"error": ""} for name, figure in zip(peers, theirs, strict=True)}
    return ours | {"error": error, "peers": timed, "device": device.name}


def summarize(records: dict[str, Record]) -> str:
    lines: list[list[object]] = []
    speeds: dict[str, list[float]] = {group: [] for group in GOALS}
    for name, record in records.items():
        if record["error"]:
            lines.append([name, "", "", "", record["error"][:200]])
            continue
        peer, seconds = find_best(record["peers"])
        speed = seconds / record["seconds"]
        speeds.get(name.partition("/")[0], []).append(speed)
        times = [format_number(time * 1e6, 1) for time in (record["seconds"], seconds)]
        lines.append([name, *times, format_number(speed, 2), peer])
    means = [
        [
            group,
            len(some),
            f"{statistics.geometric_mean(some):.2f}",
            GOALS[group],
            f"{min(some):.2f}",
        ]
        for group, some in speeds.items()
        if some
    ]
    rows = format_table(["Row", "Ours, us", "Peer, us", "Speed", "Best peer"], lines)
    groups = format_table(["Group", "Rows", "Speed, geometric mean", "Goal", "Worst"], means)
    return f"{rows}\n\n{groups}"


def run_operators(folder: Folder, options: Namespace) -> bool:
    entries = {entry.name: entry for entry in folder.select(options.filter, is_timed=True)}
    operators = [operator for operator in list_operators() if operator.name in entries]
    load_ahead(folder, [entries[operator.name] for operator in operators], options)

    def start() -> Work:
        device = Device(folder, None)
        torch.manual_seed(options.seed)

        def work(task: int) -> Record:
            torch.cuda.empty_cache()
            if error := (entry := entries[operators[task].name]).error:
                return {"error": f"compiling: {error}"}
            return run_operator(device, operators[task], entry, options.rounds)

        return work

    outcomes = run_all(start, range(len(operators)), 1, 100, options.deadline)
    records = {operators[task].name.partition("/")[2]: record for task, record in outcomes}
    card = next((record["device"] for record in records.values() if "device" in record), "no GPU")
    text = f"{summarize(records)}\n\nTimed on {card}, with PyTorch {torch.__version__}\n"
    (options.output / "operators.json").write_text(json.dumps(records, indent=1))
    (options.output / "operators.md").write_text(text)
    print(text)
    return len(records) == len(operators) and not any(r["error"] for r in records.values())
