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
from typing import Any

import torch
from project import _tools, ck
from torch import Tensor

from . import attention_rows, layer_rows, operator_rows, product_rows, quantized_rows, report
from .call import Call, compile_ahead, describe_device, find_wrong
from .entry import Entry
from .pool import Record, Work, run_all
from .row import GROUPS, Function, Row

# A graph repeats a call until it lasts about this long, which hides the graph's own launch.
GRAPH_SECONDS = 1e-3
MOST_CALLS = 50
# Peers round in other places than we do, so they are only held to compute the same function.
PEER_TOLERANCE = 0.01

Action = Callable[[], Any]
# One call, on each of several copies of its inputs.
Rotation = Sequence[Action]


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


def measure(contestants: Sequence[Rotation], options: Namespace) -> list[Record]:
    if options.simulator:
        # Nothing here says how fast a GPU is.
        ends = [time.perf_counter(), *((own[0](), time.perf_counter())[1] for own in contestants)]
        return [{"seconds": b - a, "spread": 0} for a, b in itertools.pairwise(ends)]
    first = time_in_turns([capture(contestants[0][0], 4).replay], 3)[0]
    calls = max(1, min(MOST_CALLS, round(4 * GRAPH_SECONDS / min(first))))
    counts = [math.ceil(calls / len(own)) * len(own) for own in contestants]
    graphs = [
        capture(partial(lambda turns: next(turns)(), itertools.cycle(own)), count)
        for own, count in zip(contestants, counts, strict=True)
    ]
    warm_up = 3
    rounds = time_in_turns([graph.replay for graph in graphs], warm_up + options.rounds)
    records = []
    for times, count in zip(rounds, counts, strict=True):
        low, median, high = statistics.quantiles(times[warm_up:], n=4)
        records.append({"seconds": median / count, "spread": (high - low) / median})
    return records


def count_copies(tensors: Sequence[Tensor], options: Namespace) -> int:
    """So many copies of a call's inputs that none is still in the L2 cache when its turn comes."""
    if options.simulator:
        return 1
    cache: int = torch.cuda.get_device_properties().L2_cache_size
    return min(math.ceil(2 * cache / sum(x.nbytes for x in tensors)), MOST_CALLS)


def rotate(function: Function, arguments: Sequence[object], options: Namespace) -> Rotation:
    count = count_copies([x for x in arguments if isinstance(x, Tensor)], options)
    copies = ([x.clone() if isinstance(x, Tensor) else x for x in arguments] for _ in range(count))
    return [partial(function, *copy) for copy in copies]


def as_tuple(results: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return results if isinstance(results, tuple) else (results,)


def find_distant(results: Sequence[Tensor], expected: Sequence[Tensor]) -> str:
    pairs = zip(results, expected, strict=True)
    distance = max(float((got - y).norm() / y.norm()) for got, y in pairs)
    return "" if distance < PEER_TOLERANCE else f"is off by {distance:.2g}"


def time_row(row: Row, entries: Sequence[Entry], options: Namespace) -> Record:
    tensors = row.draw(options.device)
    torch.backends.cudnn.benchmark = False
    expected = [y.double() for y in as_tuple(row.define(*tensors))]
    torch.backends.cudnn.benchmark = True

    def check(call: Call) -> str:
        pairs = zip(call.results, expected, strict=True)
        found = (find_wrong(got, y, row.roundings, row.axes, row.unit) for got, y in pairs)
        return "; ".join(filter(None, found))

    ours: dict[str, Record] = {}
    peers: dict[str, Record] = {}
    timed: list[tuple[Record, Rotation]] = []
    calls: dict[str, Call] = {}
    arguments = [x if x.dim() else x.item() for x in row.prepare(*tensors)]
    for entry in entries:
        try:
            if (module := entry.compile(options.target)) is None:
                continue
            call = calls[entry.schedule] = Call(module, arguments)
        except (ck.CompileError, ck.ArgumentError) as error:
            ours[entry.schedule] = {"error": str(error)}
            continue
        ours[entry.schedule] = {"error": check(call)}
        launch = partial(call.function, out=call.results)
        timed.append((ours[entry.schedule], rotate(launch, arguments, options)))
        call.poison()

    offered = (
        {} if options.peers == "none" else row.list_peers(options.device, options.peers == "all")
    )
    for name, peer in offered.items():
        try:
            rotation = rotate(peer.run, peer.prepare(*tensors), options)
            results = as_tuple(rotation[0]())
        except RuntimeError as error:
            peers[name] = {"error": str(error)[:400]}
            continue
        peers[name] = {"error": find_distant(results, expected) if peer.is_same else ""}
        timed.append((peers[name], rotation))

    if timed:
        figures = measure([rotation for _, rotation in timed], options)
        for (record, _), figure in zip(timed, figures, strict=True):
            record |= figure
    # What the replays left must be right too.
    for schedule, call in calls.items():
        ours[schedule]["error"] = ours[schedule]["error"] or check(call)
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
    source = row.to_entry().source
    if any(schedule and row.to_entry(schedule).source == source for schedule in schedules):
        sys.exit(f"error: the row {row.name} takes no schedule")
    if options.listed:
        schedules += [s for s in list_varied(source, options) if row.to_entry(s).source != source]
    return [row.to_entry(schedule) for schedule in dict.fromkeys(["", *schedules])]


def list_rows() -> list[Row]:
    """In the order of the groups, the last of which have peers that take long to compile."""
    families = product_rows, quantized_rows, attention_rows, layer_rows, operator_rows
    rows = [row for family in families for row in family.list_rows()]
    return sorted(rows, key=lambda row: [*GROUPS].index(row.name.partition("/")[0]))


def time_all(options: Namespace) -> bool:
    rows = [row for row in list_rows() if options.filter.search(row.name)]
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
        records[rows[task].name] = record | {"operations": rows[task].operations}
        (options.output / "time.json").write_text(json.dumps(records, indent=1))
    report.write_timings(records, options.output, f"PyTorch {torch.__version__}")
    if missing := len(rows) - len(records):
        print(f"{missing} rows were not reached in time")
    return not missing and not any(map(report.find_faults, records.values()))
