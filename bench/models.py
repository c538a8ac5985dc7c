"""Times whole networks through `torch.compile` on a card, beside Inductor, both as graphs.

Each network and back end gets a process and empty caches of its own, so the first call is cold.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "test/Support"))

import networks

BACKENDS = "ck", "inductor"


def measure(name: str, backend: str, options: argparse.Namespace) -> dict[str, float]:
    """Seconds of the first call and of a later one, and the error relative to eager f32."""
    from torch._inductor import config

    model, inputs = networks.build(name, is_small=options.small)
    model, inputs = model.to(options.device), [x.to(options.device) for x in inputs]
    model = model.to(memory_format=torch.channels_last)
    inputs = [x.to(memory_format=torch.channels_last) if x.ndim == 4 else x for x in inputs]
    config.freezing = not options.train
    with torch.no_grad():
        wanted = model(*inputs)
    if not options.train:
        model = model.bfloat16()
        inputs = [x.bfloat16() if x.is_floating_point() else x for x in inputs]
    compiled = torch.compile(model.train(options.train), backend=backend, mode="reduce-overhead")

    def step() -> torch.Tensor:
        torch.compiler.cudagraph_mark_step_begin()
        mixed = torch.autocast(options.device, torch.bfloat16, enabled=options.train)
        with torch.set_grad_enabled(options.train), mixed:
            result = compiled(*inputs)
        if options.train:
            model.zero_grad()
            result.float().square().mean().backward()
        return result

    def time_steps(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            step()
        torch.get_device_module(options.device).synchronize()
        return (time.perf_counter() - start) / count

    first = time_steps(1)
    later = min(time_steps(options.steps) for _ in range(4))
    figures = {"first": first, "later": later}
    if not options.train:
        figures["error"] = float((step() - wanted).norm() / wanted.norm())
    return figures


def measure_alone(name: str, backend: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        caches = dict.fromkeys(["XDG_CACHE_HOME", "TORCHINDUCTOR_CACHE_DIR"], folder)
        command = [sys.executable, *sys.argv, "--only", name, backend]
        output = subprocess.check_output(command, env=os.environ | caches, text=True)
    return dict(json.loads(output.splitlines()[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*networks.NETWORKS])
    parser.add_argument("--train", action="store_true", help="a forward and a backward pass")
    parser.add_argument("--small", action="store_true", help="the sizes that the tests use")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--steps", type=int, default=20, help="how many are timed together")
    parser.add_argument("--only", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only:
        print(json.dumps(measure(options.only[0], options.only[1], options)))
        return
    speeds = []
    for name in options.names:
        ours, theirs = (measure_alone(name, backend) for backend in BACKENDS)
        speeds.append(theirs["later"] / ours["later"])
        figures = (f"{key} {ours[key]:.3g} and {theirs[key]:.3g}" for key in ours)
        print(f"{name}: speed {speeds[-1]:.2f}", *figures, sep=", ", flush=True)
    print(f"Geometric mean of the speed: {statistics.geometric_mean(speeds):.2f}")


if __name__ == "__main__":
    main()
