"""Checks each operator against float64 PyTorch, and times it beside PyTorch's own."""

import json
import math
import statistics
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from project import ck, oracle
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from .call import Call, compile_ahead, describe_device, find_wrong, get_dtype
from .operators import GOALS, Operator, list_operators
from .pool import Record, Work, run_all
from .report import find_best, format_number, format_table
from .timing import measure

Function = Callable[..., Any]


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


def draw(operator: Operator, shape: list[int], dtype: str, device: str) -> Tensor:
    if operator.kind == "grouped" and dtype == "i32":
        return torch.randint(shape[0], operator.layouts[0][0][:1], device=device).bincount().int()
    if oracle.is_integer(dtype):
        half = 1 << int(dtype[1:]) - 1
        return torch.randint(-half, half, shape, device=device, dtype=torch.int8)
    return torch.randn(shape, device=device).to(get_dtype(dtype))


def pack(x: Tensor, dtype: str) -> Tensor:
    return (x[..., 0::2] & 15 | x[..., 1::2] << 4).view(torch.uint8) if dtype == "i4" else x


def run_operator(operator: Operator, options: Namespace) -> Record:
    inputs = [draw(operator, *layout, options.device) for layout in operator.layouts]
    arguments = [pack(x, dtype) for x, (_, dtype) in zip(inputs, operator.layouts, strict=True)]
    call = Call(ck.compile(operator.to_entry().source, options.target), arguments)
    call.poison()
    call.launch()
    if operator.kind.endswith("_weights"):
        expected = inputs[0].double() @ dequantize(*inputs[1:]).double().T
    else:
        expected = DEFINITIONS[operator.kind](*(x.double() for x in inputs))
    checks = zip(call.results, expected if isinstance(expected, tuple) else [expected], strict=True)
    error = "; ".join(filter(None, (find_wrong(got, y, roundings=4, axis=-1) for got, y in checks)))
    del expected, checks

    peers = list_peers(operator.kind, inputs)
    ours, *theirs = measure([call.launch, *peers.values()], options)
    timed = {name: figure | {"error": ""} for name, figure in zip(peers, theirs, strict=True)}
    return ours | {"error": error, "peers": timed, "device": describe_device(options)}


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


def run_operators(options: Namespace) -> bool:
    operators = [o for o in list_operators() if options.filter.search(o.name)][:: options.every]
    if not operators:
        sys.exit(f"error: no operator matches '{options.filter.pattern}'")
    compile_ahead([operator.to_entry() for operator in operators], options)

    def start() -> Work:
        torch.manual_seed(options.seed)

        def work(task: int) -> Record:
            torch.cuda.empty_cache()
            return run_operator(operators[task], options)

        return work

    outcomes = run_all(start, range(len(operators)), 1, 100, options.deadline)
    records = {operators[task].name.partition("/")[2]: record for task, record in outcomes}
    card = next((record["device"] for record in records.values() if "device" in record), "no GPU")
    text = f"{summarize(records)}\n\nTimed on {card}, with PyTorch {torch.__version__}\n"
    (options.output / "operators.json").write_text(json.dumps(records, indent=1))
    (options.output / "operators.md").write_text(text)
    print(text)
    return len(records) == len(operators) and not any(r["error"] for r in records.values())
