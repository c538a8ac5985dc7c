"""Times the host's side: simulating and verifying the demo, checking a launch, and a cold build.

python bench/host.py demo launch
python bench/host.py cold-build
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("CK_BUILD_DIR", ROOT / "build"))
DEMO = ROOT / "examples/quantization/conv2d_fwd_bias_relu_perchannel_quantization.mlir"
REPEATS = 3


def run(*command: str | Path, stdin: bytes | None = None) -> bytes:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def cpu_seconds() -> float:
    """Of the commands that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(*command: str | Path) -> tuple[float, float]:
    """The command's wall-clock and CPU seconds."""
    wall, cpu = time.perf_counter(), cpu_seconds()
    run(*command)
    return time.perf_counter() - wall, cpu_seconds() - cpu


def compile_program(source: Path, output: Path) -> Path:
    lowered = run(BUILD / "bin/ck-opt", "--ck-pipeline=target=gfx942", source)
    run(BUILD / "bin/ck-translate", "--mlir-to-hsaco", "-o", output, stdin=lowered)
    return output


def demo(folder: Path) -> None:
    ck_run, report = BUILD / "bin/ck-run", folder / "report.json"
    code_object = compile_program(DEMO, folder / "demo.hsaco")
    times = []
    for _ in range(REPEATS):
        run(ck_run, code_object, "--device=sim", "--benchmark", "--report", report)
        times.append(json.loads(report.read_text())["simulation_seconds"])
    print(f"simulating the demo's convolution, with checks: {min(times):.2f} s")
    wall, cpu = min(measure(ck_run, DEMO, "--device=sim", "--verify") for _ in range(REPEATS))
    print(f"compiling, simulating and verifying it: {wall:.2f} s, {cpu:.2f} CPU s")


def launch(folder: Path) -> None:
    run("ninja", "-C", BUILD, "launch-overhead")
    code_object = compile_program(ROOT / "examples/runtime/gemm.mlir", folder / "gemm.hsaco")
    print(run(BUILD / "bench/launch-overhead", code_object).decode(), end="")


def cold_build(folder: Path) -> None:
    os.environ["CCACHE_DISABLE"] = "1"
    run("cmake", "-S", ROOT, "-B", folder, "--preset=default")
    wall, cpu = measure("ninja", "-C", folder, f"-j{os.cpu_count()}")
    print(f"building everything without ccache: {wall / 60:.1f} min, {cpu / 60:.1f} CPU min")


def main() -> None:
    benchmarks = {"demo": demo, "launch": launch, "cold-build": cold_build}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=benchmarks)
    names = parser.parse_args().names
    print(f"on {os.cpu_count()} cores")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            benchmarks[name](Path(folder))


if __name__ == "__main__":
    main()
