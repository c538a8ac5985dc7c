"""Runs tasks in processes of their own, since a faulting kernel ruins its whole process."""

import multiprocessing
import os
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

Record = dict[str, Any]
Work = Callable[[int], Record]


def serve(start: Callable[[], Work], pipe: Connection) -> None:
    try:
        work = start()
        while (task := pipe.recv()) is not None:
            pipe.send(work(task))
    except Exception as error:
        text = f"{type(error).__name__}: {error}".partition("\n")[0]
        pipe.send({"error": text, "trace": traceback.format_exc(), "is_last": True})
    # The driver's clean-up would wait for a kernel that hangs.
    os._exit(0)


class Worker:
    def __init__(self, start: Callable[[], Work]) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        # Forking spares each worker PyTorch's import. The parent must never touch the GPU.
        self.process = multiprocessing.get_context("fork").Process(
            target=serve, args=(start, theirs)
        )
        self.process.start()
        theirs.close()
        self.task, self.since = 0, 0.0

    def give(self, task: int) -> None:
        self.task, self.since = task, time.monotonic()
        self.pipe.send(task)

    def take(self) -> Record:
        try:
            record: Record = self.pipe.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            return {"error": f"the process ended with {self.process.exitcode}", "is_last": True}
        return record

    def stop(self) -> None:
        self.process.kill()
        self.pipe.close()


def run_all(
    start: Callable[[], Work], tasks: Sequence[int], jobs: int, patience: float, deadline: float
) -> Iterator[tuple[int, Record]]:
    """Yields what each task gave. No task may take over `patience` s, nor outlast `deadline`."""
    waiting = list(reversed(tasks))
    busy: list[Worker] = []
    try:
        while (waiting or busy) and time.monotonic() < deadline:
            while waiting and len(busy) < jobs:
                busy.append(Worker(start))
                busy[-1].give(waiting.pop())
            ready = wait([worker.pipe for worker in busy], timeout=1)
            for worker in busy[:]:
                if worker.pipe in ready:
                    record = worker.take()
                elif time.monotonic() > worker.since + patience:
                    record = {"error": f"no answer in {patience} s", "is_last": True}
                else:
                    continue
                task = worker.task
                if record.pop("is_last", False) or not waiting:
                    worker.stop()
                    busy.remove(worker)
                else:
                    worker.give(waiting.pop())
                yield task, record
    finally:
        for worker in busy:
            worker.stop()
