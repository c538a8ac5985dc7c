"""Compiles and times a problem with this project's tools."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from products import build_plain
from project import oracle

from .machine import Failure, Figures
from .problems import Case, is_depthwise

# A child's peak memory starts from its parent's, so a small process stands between.
METER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status)
"""


@dataclass(frozen=True)
class Effort:
    """What a compilation took."""

    cpu_seconds: float
    peak_mib: float


@dataclass(frozen=True)
class Tuning:
    """The default schedule's time over that of the best that `--tune` found."""

    gain: float
    schedule: str


def write_program(case: Case) -> str:
    problem = case.problem
    if is_depthwise(problem):
        problem = replace(problem, layouts=oracle.CHANNELS_LAST)
    return str(build_plain(problem, case.types))


def run(*command: str | Path) -> Effort:
    done = subprocess.run(
        [sys.executable, "-S", "-c", METER, *command], capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise Failure(done.stderr.strip() or f"{command[0]} failed")
    return Effort(*map(float, done.stdout.split()[-2:]))


def measure(case: Case, build: Path) -> tuple[Figures, Effort]:
    with tempfile.TemporaryDirectory() as folder:
        names = ("source.mlir", "lowered.mlir", "code.hsaco", "report.json")
        source, lowered, code, report = (Path(folder) / name for name in names)
        source.write_text(write_program(case))
        efforts = [
            run(build / "bin/ck-opt", f"--ck-pipeline=target={case.target}", source, "-o", lowered),
            run(build / "bin/ck-translate", "--mlir-to-hsaco", lowered, "-o", code),
        ]
        run(build / "bin/ck-run", code, "--time-only", "--report", report)
        figures = json.loads(report.read_text())

    launches = figures["launches"]
    kernels = [figures["kernels"][name] for name in {launch["kernel"] for launch in launches}]
    configuration = " + ".join(
        "{}x{}x{} of {}".format(*launch["grid"], launch["workgroup_size"][0]) for launch in launches
    )
    spills = sum(kernel["vgpr_spills"] + kernel["sgpr_spills"] for kernel in kernels)
    return (
        Figures(configuration, figures["modelled"]["launches"], launches, spills),
        Effort(sum(e.cpu_seconds for e in efforts), max(e.peak_mib for e in efforts)),
    )


def tune(case: Case, build: Path, budget: int) -> Tuning:
    with tempfile.TemporaryDirectory() as folder:
        source, report = Path(folder) / "source.mlir", Path(folder) / "report.json"
        source.write_text(write_program(case))
        options = f"--target={case.target}", "--device=sim", f"--report={report}"
        search = "--tune", f"--tune-budget={budget}", f"--tuning-db={folder}/winners.json"
        run(build / "bin/ck-run", source, *options, *search)
        [product] = json.loads(report.read_text())["tuning"]
    return Tuning(product["default_seconds"] / product["seconds"], product["schedule"])
