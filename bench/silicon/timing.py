"""Times each row's kernels and its peers in turns, so that all meet the same clocks."""

import itertools
import json
import statistics
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import cache, partial

import torch

from . import report
from .call import Call
from .folder import Entry, Folder
from .intervals import DTYPES
from .peers import list_peers
from .pool import Record, Work, run_all
from .reference import Reference
from .rows import Row, list_rows
from .runtime import Device, Module, RefusedError

# A graph repeats a call until it lasts about this long, which hides the graph's own launch.
GRAPH_SECONDS = 1e-3
MOST_CALLS = 50
# Peers round in other places than we do, so they are only held to compute the same function.
PEER_TOLERANCE = 0.01

Action = Callable[[], object]


def time_in_turns(device: Device, actions: Sequence[Action], rounds: int) -> list[list[float]]:
    """Gives each action's seconds in each round."""
    marks: list[list[tuple[torch.cuda.Event, torch.cuda.Event]]] = [[] for _ in actions]
    for turn, step in itertools.product(range(rounds), range(len(actions))):
        index = (turn + step) % len(actions)
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        actions[index]()
        stop.record()
        marks[index].append((start, stop))
    device.wait()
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


def measure(device: Device, actions: Sequence[Action], rounds: int) -> list[Record]:
    if device.simulator:
        # Nothing here says how fast a GPU is.
        ends = [time.perf_counter(), *((action(), time.perf_counter())[1] for action in actions)]
        return [{"seconds": b - a, "spread": 0} for a, b in itertools.pairwise(ends)]
    first = time_in_turns(device, [capture(actions[0], 4).replay], 3)[0]
    calls = max(1, min(MOST_CALLS, round(4 * GRAPH_SECONDS / min(first))))
    graphs = [capture(action, calls) for action in actions]
    warm_up = 3
    records = []
    for times in time_in_turns(device, [graph.replay for graph in graphs], warm_up + rounds):
        low, median, high = statistics.quantiles(times[warm_up:], n=4)
        records.append({"seconds": median / calls, "spread": (high - low) / median})
    return records


def time_row(device: Device, row: Row, entries: Sequence[Entry], options: Namespace) -> Record:
    reference = Reference(entries[0], device.place, options.seed)
    ours: dict[str, Record] = {}
    peers: dict[str, Record] = {}
    timed: list[tuple[Record, Action]] = []
    calls: dict[str, Call] = {}
    for entry in entries:
        ours[entry.schedule] = record = {"error": entry.error and f"compiling: {entry.error}"}
        if entry.error:
            continue
        try:
            calls[entry.schedule] = call = Call(device, Module(device, entry), reference)
            record["error"] = call.check()
        except RefusedError as error:
            record["error"] = str(error)
            continue
        except RuntimeError as error:
            raise RuntimeError(f"{entry.name}: {error}") from error
        timed.append((record, call.launch))

    types = [DTYPES[parameter.dtype] for parameter in reference.parameters.values()]
    tensors = [x.to(dtype) for x, dtype in zip(reference.arguments, types, strict=True)]
    expected = reference.results[0].low
    offered = (
        {} if options.peers == "none" else list_peers(row, device.place, options.peers == "all")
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
        figures = measure(device, [action for _, action in timed], options.rounds)
        for (record, _), figure in zip(timed, figures, strict=True):
            record |= figure
    # What the replays left must be right too.
    for schedule, call in calls.items():
        ours[schedule]["error"] = ours[schedule]["error"] or call.find_fault()
    return {"device": device.name, "ours": ours, "peers": peers}


def load_ahead(folder: Folder, entries: Sequence[Entry], options: Namespace) -> None:
    """NVIDIA's driver compiles PTX as it loads it, and caches the result for other processes."""

    def start() -> Work:
        device = Device(folder, None)
        return lambda task: {"loaded": bool(Module(device, entries[task]))}

    jobs = min(options.jobs, len(entries) // 4)
    if jobs > 1 and folder.target.startswith("sm_"):
        tasks = [i for i, entry in enumerate(entries) if not entry.error]
        for _ in run_all(start, tasks, jobs, 60, options.deadline):
            pass


def time_all(folder: Folder, options: Namespace) -> bool:
    entries = [e for e in folder.select(options.filter, is_timed=True) if not e.is_refused]
    entries = [entry for entry in entries if options.schedules or not entry.schedule]
    by_row = {
        name: [entry for entry in entries if entry.name.partition(" ")[0] == name]
        for name in list_rows()
    }
    rows = [row for row in list_rows().values() if by_row[row.name]][:: options.every]
    load_ahead(folder, [entry for row in rows for entry in by_row[row.name]], options)

    def start() -> Work:
        device = Device(folder, options.simulator)

        def work(task: int) -> Record:
            began = time.monotonic()
            record = time_row(device, rows[task], by_row[rows[task].name], options)
            if not device.simulator:
                torch.cuda.empty_cache()
            return record | {"took": round(time.monotonic() - began, 1)}

        return work

    records: dict[str, Record] = {}
    for task, record in run_all(start, range(len(rows)), 1, 200, options.deadline):
        records[rows[task].name] = record | {"operations": rows[task].operations}
        (options.output / "time.json").write_text(json.dumps(records, indent=1))
    report.write_timings(records, options.output, f"PyTorch {torch.__version__}")
    if missing := len(rows) - len(records):
        print(f"{missing} rows were not reached in time")
    return not missing and not any(map(report.find_faults, records.values()))
