"""Times whole networks through `torch.compile` on a card, beside Inductor, both as graphs.

Each network and back end gets a process and empty caches of its own, so the first call is cold.
"""

import argparse
import itertools
import multiprocessing
import os
import statistics
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "test/Support"))

import networks

BACKENDS = "ck", "inductor"
CACHES = "XDG_CACHE_HOME", "TORCHINDUCTOR_CACHE_DIR", "CUDA_CACHE_PATH"
Figures = dict[str, float]


def measure_distance(got: list[torch.Tensor], wanted: list[torch.Tensor]) -> float:
    a, b = (torch.cat([x.detach().float().flatten() for x in own]) for own in (got, wanted))
    return float((a - b).norm() / b.norm())


class Contestant:
    """A network in bf16, for inference with frozen weights or for training under autocast."""

    def __init__(self, name: str, backend: str, options: argparse.Namespace) -> None:
        from torch._inductor import config

        config.freezing = not options.train
        self.options, layout = options, torch.channels_last
        with torch.device(options.device):
            model, inputs = networks.build(name, is_small=options.small)
        self.model = model.to(memory_format=layout).train(options.train)
        self.inputs = [x.to(memory_format=layout) if x.ndim == 4 else x for x in inputs]
        self.wanted = [x.clone() for x in self.run(self.model, is_mixed=False)]
        if not options.train:
            self.model.bfloat16()
            self.inputs = [x.bfloat16() if x.is_floating_point() else x for x in self.inputs]
        self.compiled = torch.compile(self.model, backend=backend, mode="reduce-overhead")

    def run(self, model: torch.nn.Module, *, is_mixed: bool) -> list[torch.Tensor]:
        """The result, or the gradients."""
        mixed = torch.autocast(self.options.device, torch.bfloat16, enabled=is_mixed)
        if not self.options.train:
            with torch.no_grad():
                return [model(*self.inputs)]
        with mixed:
            result = model(*self.inputs)
        weights = [*self.model.parameters()]
        gradients = torch.autograd.grad(result.float().square().mean(), weights, allow_unused=True)
        return [x for x in gradients if x is not None]

    def step(self) -> list[torch.Tensor]:
        torch.compiler.cudagraph_mark_step_begin()
        return self.run(self.compiled, is_mixed=self.options.train)

    def time_steps(self, count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            self.step()
        torch.get_device_module(self.options.device).synchronize()
        return (time.perf_counter() - start) / count

    def list_kernels(self) -> Iterator[str]:
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            self.time_steps(1)
        events = [x for x in profile.events() if x.device_type == torch.autograd.DeviceType.CUDA]
        for event in sorted(events, key=lambda x: x.time_range.start):
            yield f"{event.time_range.start:.1f} {event.time_range.end:.1f} {event.name}\n"


def save_profile(contestant: Contestant, stem: Path) -> None:
    import ck_mlir.torch

    stem.with_suffix(".txt").write_text("".join(contestant.list_kernels()))
    for number, module in enumerate(ck_mlir.torch.take_report().modules):
        stem.with_suffix(f".{number}.mlir").write_text(module.compilation.source)


def measure(
    options: argparse.Namespace,
    ready: threading.Barrier,
    turn: threading.Lock,
    job: tuple[str, str],
) -> Figures:
    """Seconds of the first call and of a later one, and the error relative to eager f32."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ.update(dict.fromkeys(CACHES, folder))
        try:
            contestant = Contestant(*job, options)
            first = contestant.time_steps(1)
            contestant.time_steps(3)
        except Exception:
            traceback.print_exc()
            return {}
        finally:
            ready.wait()
        with turn:
            later = min(contestant.time_steps(options.steps) for _ in range(4))
            error = measure_distance(contestant.step(), contestant.wanted)
            if options.profile:
                save_profile(contestant, options.profile / "-".join(job))
    return {"first": first, "later": later, "error": error}


def measure_all(options: argparse.Namespace) -> Iterator[tuple[tuple[str, str], Figures]]:
    """The processes of a batch compile together, and then have the card one at a time."""
    jobs = [*itertools.product(options.names, options.backends)]
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager:
        for start in range(0, len(jobs), options.jobs):
            batch = jobs[start : start + options.jobs]
            work = partial(measure, options, manager.Barrier(len(batch)), manager.Lock())
            with ProcessPoolExecutor(len(batch), context) as pool:
                yield from zip(batch, pool.map(work, batch), strict=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", default=[*networks.NETWORKS])
    add("--train", action="store_true", help="a forward and a backward pass")
    add("--small", action="store_true", help="the sizes that the tests use")
    add("--device", default="cuda")
    add("--backends", nargs="+", choices=BACKENDS, default=BACKENDS)
    add("--steps", type=int, default=20, help="how many are timed together")
    add("--jobs", type=int, default=1, help="processes that compile at once, and share the cores")
    add("--profile", type=Path, metavar="FOLDER", help="gets each launch's times, and our programs")
    options = parser.parse_args()
    if options.profile:
        options.profile.mkdir(parents=True, exist_ok=True)
    figures, speeds = {}, []
    for (name, backend), own in measure_all(options):
        figures[name, backend] = own
        line = ", ".join(f"{key} {value:.4g}" for key, value in own.items()) or "failed"
        if (ours := figures.get((name, "ck"))) and (peer := figures.get((name, "inductor"))):
            speeds.append(peer["later"] / ours["later"])
            line += f"; our speed {speeds[-1]:.2f}"
        print(f"{name:12} {backend:8} {line}", flush=True)
    if speeds:
        print(f"Geometric mean of the speed: {statistics.geometric_mean(speeds):.2f}")
    return int(not all(figures.values()))


if __name__ == "__main__":
    sys.exit(main())
