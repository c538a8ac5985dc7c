"""Times each row's kernels and its peers in turns, so that all meet the same clocks."""

import itertools
import json
import math
import re
import statistics
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import cache, partial

import torch
from project import _tools, ck
from torch import Tensor

from . import report
from .call import Call, compile_ahead, describe_device, find_wrong
from .entry import Entry
from .peers import compute_exactly, list_peers
from .pool import Record, Work, run_all
from .rows import Row, list_rows

# A graph repeats a call until it lasts about this long, which hides the graph's own launch.
GRAPH_SECONDS = 1e-3
MOST_CALLS = 50
# Peers round in other places than we do, so they are only held to compute the same function.
PEER_TOLERANCE = 0.01

Action = Callable[[], object]


def time_in_turns(actions: Sequence[Action], rounds: int) -> list[list[float]]:
    """Gives each action's seconds in each round."""
    marks: list[list[tuple[torch.cuda.Event, torch.cuda.Event]]] = [[] for _ in actions]
    for turn, step in itertools.product(range(rounds), range(len(actions))):
        index = (turn + step) % len(actions)
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        actions[index]()
        stop.record()
        marks[index].append((start, stop))
    torch.cuda.synchronize()
    return [[start.elapsed_time(stop) / 1e3 for start, stop in pairs] for pairs in marks]


def capture(action: Action, calls: int) -> torch.cuda.CUDAGraph:
    # torch.cuda.graph would also empty the allocator's cache, which takes longer than the timing.
    graph, stream = torch.cuda.CUDAGraph(), get_side_stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        action()
        stream.synchronize()
        graph.capture_begin()
        for _ in range(calls):
            action()
        graph.capture_end()
    return graph


@cache
def get_side_stream() -> torch.cuda.Stream:
    """One for all, since the libraries keep a workspace for each stream."""
    return torch.cuda.Stream()


def measure(actions: Sequence[Action], options: Namespace) -> list[Record]:
    if options.simulator:
        # Nothing here says how fast a GPU is.
        ends = [time.perf_counter(), *((action(), time.perf_counter())[1] for action in actions)]
        return [{"seconds": b - a, "spread": 0} for a, b in itertools.pairwise(ends)]
    first = time_in_turns([capture(actions[0], 4).replay], 3)[0]
    calls = max(1, min(MOST_CALLS, round(4 * GRAPH_SECONDS / min(first))))
    graphs = [capture(action, calls) for action in actions]
    warm_up = 3
    records = []
    for times in time_in_turns([graph.replay for graph in graphs], warm_up + options.rounds):
        low, median, high = statistics.quantiles(times[warm_up:], n=4)
        records.append({"seconds": median / calls, "spread": (high - low) / median})
    return records


def draw(row: Row, device: str) -> list[Tensor]:
    """Uniform operands, with a bias and a scale under which results neither saturate nor vanish."""

    def uniform(shape: Sequence[int], limit: float, dtype: torch.dtype) -> Tensor:
        return ((torch.rand(shape, device=device) * 2 - 1) * limit).to(dtype)

    is_i8, shapes = row.dtype == "i8", row.problem.shapes
    limit, dtype = (128, torch.int8) if is_i8 else (1, torch.float16)
    deviation = math.sqrt(row.problem.sum_length) * limit**2 / 3
    tensors = [uniform(shape, limit, dtype) for shape in shapes[:2]]
    if row.activation:
        tensors.append(uniform(shapes[2][-1:], deviation, torch.int32 if is_i8 else dtype))
    return [*tensors, torch.tensor(40 / deviation, device=device)] if is_i8 else tensors


def time_row(row: Row, entries: Sequence[Entry], options: Namespace) -> Record:
    tensors = draw(row, options.device)
    expected = compute_exactly(row, *tensors).double()
    ours: dict[str, Record] = {}
    peers: dict[str, Record] = {}
    timed: list[tuple[Record, Action]] = []
    calls: dict[str, Call] = {}
    for entry in entries:
        try:
            if (module := entry.compile(options.target)) is None:
                continue
            call = Call(module, [x if x.dim() else x.item() for x in tensors])
        except (ck.CompileError, ck.ArgumentError) as error:
            ours[entry.schedule] = {"error": str(error)}
            continue
        calls[entry.schedule] = call
        ours[entry.schedule] = {"error": find_wrong(call.results[0], expected, roundings=1)}
        timed.append((ours[entry.schedule], call.launch))
        call.poison()

    offered = (
        {} if options.peers == "none" else list_peers(row, options.device, options.peers == "all")
    )
    for name, peer in offered.items():
        try:
            distance = float((peer(*tensors) - expected).norm() / expected.norm())
        except RuntimeError as error:
            peers[name] = {"error": str(error)[:400]}
            continue
        peers[name] = {"error": "" if distance < PEER_TOLERANCE else f"is off by {distance:.2g}"}
        timed.append((peers[name], partial(peer, *tensors)))

    if timed:
        figures = measure([action for _, action in timed], options)
        for (record, _), figure in zip(timed, figures, strict=True):
            record |= figure
    # What the replays left must be right too.
    for schedule, call in calls.items():
        ours[schedule]["error"] = ours[schedule]["error"] or find_wrong(
            call.results[0], expected, 1
        )
    return {"device": describe_device(options), "ours": ours, "peers": peers}


def list_varied(source: str, options: Namespace) -> list[str]:
    """The chooser's best for each tile, then the second best for each, and so on."""
    words = "-", "--list-schedules", f"--target={options.target}"
    listed = _tools.run("ck-run", *words, stdin=source.encode())[0].decode()
    by_tile: dict[str, list[str]] = {}
    for schedule in re.findall(r"^#ck\.schedule<(.*)>$", listed, re.M):
        by_tile.setdefault(",".join(schedule.split(",")[:2]), []).append(schedule)
    # A third of the choices are variations.
    tiles = list(by_tile.values())[: -(-2 * options.listed // 3)]
    turns = itertools.chain.from_iterable(itertools.zip_longest(*tiles))
    return list(filter(None, turns))[: options.listed]


def list_entries(row: Row, options: Namespace) -> list[Entry]:
    given = json.loads(options.schedules.read_text()) if options.schedules else {}
    schedules = [s for rows, some in given.items() if re.search(rows, row.name) for s in some]
    if options.listed:
        schedules += list_varied(row.to_entry().source, options)
    return [row.to_entry(schedule) for schedule in dict.fromkeys(["", *schedules])]


def time_all(options: Namespace) -> bool:
    rows = [row for name, row in list_rows().items() if options.filter.search(name)]
    # The tiny rows come only when asked for.
    rows = [row for row in rows if options.filter.pattern or "tiny/" not in row.name]
    if not (rows := rows[:: options.every]):
        sys.exit(f"error: no row matches '{options.filter.pattern}'")
    by_row = {row.name: list_entries(row, options) for row in rows}
    compile_ahead([entry for entries in by_row.values() for entry in entries], options)

    def start() -> Work:
        torch.manual_seed(options.seed)

        def work(task: int) -> Record:
            began = time.monotonic()
            record = time_row(rows[task], by_row[rows[task].name], options)
            if not options.simulator:
                torch.cuda.empty_cache()
            return record | {"took": round(time.monotonic() - began, 1)}

        return work

    records: dict[str, Record] = {}
    for task, record in run_all(start, range(len(rows)), 1, 200, options.deadline):
        records[rows[task].name] = record | {"operations": rows[task].problem.operations}
        (options.output / "time.json").write_text(json.dumps(records, indent=1))
    report.write_timings(records, options.output, f"PyTorch {torch.__version__}")
    if missing := len(rows) - len(records):
        print(f"{missing} rows were not reached in time")
    return not missing and not any(map(report.find_faults, records.values()))
