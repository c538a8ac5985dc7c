"""A line on the terminal while a tool takes long."""

import contextlib
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from typing import BinaryIO

QUIET_SECONDS, STEP_SECONDS = 1.0, 0.2
# What `ck-translate --progress` prints.
LINE = re.compile(r"^compiled \d+ of \d+ kernels\n", re.M)


def _draw(messages: BinaryIO, is_done: threading.Event) -> None:
    start, has_drawn = time.monotonic(), False
    while not is_done.wait(STEP_SECONDS if has_drawn else QUIET_SECONDS):
        text = os.pread(messages.fileno(), 1 << 20, 0).decode(errors="replace")
        state = (LINE.findall(text) or ["fusing and scheduling"])[-1].rstrip()
        seconds, has_drawn = time.monotonic() - start, True
        print(f"\r\33[Kck-mlir: {state} ({seconds:.0f} s)", end="", file=sys.stderr, flush=True)
    if has_drawn:
        print("\r\33[K", end="", file=sys.stderr, flush=True)


@contextlib.contextmanager
def show(messages: BinaryIO) -> Iterator[None]:
    """`messages` is the file that the tool's standard error goes to."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    is_done = threading.Event()
    drawer = threading.Thread(target=_draw, args=(messages, is_done), daemon=True)
    drawer.start()
    try:
        yield
    finally:
        is_done.set()
        drawer.join()
