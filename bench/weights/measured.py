"""Times schedules on a card, all in one process: opening the card takes a second."""

import os
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from functools import partial

from silicon import timing
from silicon.call import compile_ahead, make_call
from silicon.entry import Entry

from . import samples

ROUNDS = 7


def time_all(problems: Sequence[list[samples.Row]], target: str) -> Iterator[samples.Row]:
    """Gives each row its time. The schedules of a problem take turns, on the same tensors."""
    options = Namespace(target=target, device="cuda", simulator=None, rounds=ROUNDS)
    options.jobs, options.deadline = len(os.sched_getaffinity(0)), time.monotonic() + 3600
    entries = [[Entry(row["problem"], samples.write_row(row)) for row in rows] for rows in problems]
    compile_ahead([entry for some in entries for entry in some], options)
    for rows, some in zip(problems, entries, strict=True):
        modules = [entry.compile(target) for entry in some]
        functions = [f for module in modules if module for f in module.functions.values()]
        if not (first := next(iter(modules), None)):
            continue
        call = make_call(some[0], first, "cuda")
        launches = [
            timing.rotate(partial(f, out=call.results), call.arguments, options) for f in functions
        ]
        for row, figure in zip(rows, timing.measure(launches, options), strict=True):
            yield row | {"us": f"{figure['seconds'] * 1e6:.2f}"}
