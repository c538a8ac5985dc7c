"""Runs the integration tests and the benchmark on an AMD GPU, and writes one report."""

import argparse
import os
import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from host import BUILD, ROOT

SHOWN_LINES = 400


def run(command: Sequence[str | Path]) -> tuple[bool, str]:
    """Shows the output as it comes, and returns it."""
    lines = []
    with subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        while process.stdout and (piece := os.read(process.stdout.fileno(), 4096)):
            sys.stdout.buffer.write(piece)
            sys.stdout.flush()
            lines.append(piece)
    return process.returncode == 0, b"".join(lines).decode(errors="replace")


def quote(text: str) -> str:
    lines = text.replace(str(ROOT), ".").replace(str(Path.home()), "~").splitlines()
    return "\n".join(f"    {line}" for line in lines[-SHOWN_LINES:])


def find_target(gpu: list[str]) -> str:
    _, output = run([BUILD / "bin/ck-run", "examples/gated.mlir", *gpu])
    if not (found := re.search(r"^device: .*\((gfx.*)\)", output, re.M)):
        sys.exit("error: there is no AMD GPU to report on")
    return found[1]


def describe_machine(target: str, library: Path | None) -> str:
    version = Path(os.environ.get("ROCM_PATH", "/opt/rocm")) / ".info/version"
    cards = sorted(Path("/sys/class/drm").glob("card*/device/product_name"))
    command = ["git", "describe", "--always", "--dirty"]
    facts = {
        "Target": target,
        "Cards": ", ".join(card.read_text().strip() for card in cards),
        "ROCm": version.read_text().strip() if version.exists() else "",
        "HIP library": library.name if library else "the installed one",
        "Linux": platform.release(),
        "ck-mlir": subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip(),
    }
    return "\n".join(f"- {name}: {fact or 'unknown'}" for name, fact in facts.items())


def run_tests(gpu: list[str], target: str, selection: str) -> tuple[bool, str]:
    options = f"--gpu={shlex.join([*gpu, f'--target={target}'])}", "-k", selection, "--tb=short"
    passed, output = run([sys.executable, "-m", "pytest", "test/Integration", *options])
    return passed, quote(output)


def run_benchmark(gpu: list[str], table: Path, instances: int) -> tuple[bool, str]:
    passed, output = run([BUILD / "bin/ck-profiler", *gpu, f"--instances={instances}", table])
    lines = [
        "| Problem | Default, ms | Best, ms | Best, TFLOP/s | Best schedule |",
        "|---|---|---|---|---|",
    ]
    for part in output.split("\nproblem: ")[1:]:
        name = part.partition("\n")[0].rpartition(" ")[2].replace("|", "\\|")
        times = re.findall(r"^Perf: +(\S+) ms, (\S+) TFlops.*<(.*)>", part, re.M)
        best = min(times, key=lambda time: float(time[0]), default=("", "", "none ran"))
        lines.append(f"| {' | '.join([name, times[0][0] if times else '', *best])} |")
    faults = re.findall(r"^.*(?:is wrong|error:).*$", output, re.M)
    return passed, "\n".join([*lines, "", quote("\n".join(faults))]).strip()


def main() -> bool:
    parser = argparse.ArgumentParser(prog="scripts/gpu-report", description=__doc__)
    add = parser.add_argument
    add("--output", type=Path, default=BUILD / "gpu-report.md", metavar="FILE")
    add("--tests", default="", metavar="EXPRESSION", help="selects tests, as pytest's -k does")
    add("--table", type=Path, action="append", help="by default those of workloads/models")
    add("--instances", type=int, default=4, metavar="N", help="schedules for each problem")
    add("--hip-library", type=Path, metavar="PATH", help="instead of the installed one")
    options = parser.parse_args()
    library = options.hip_library and options.hip_library.resolve()
    gpu = ["--device=hip", *([f"--hip-library={library}"] if library else [])]

    target = find_target(gpu)
    parts = [f"# ck-mlir on {target}", describe_machine(target, library)]
    outcomes = []

    def record(title: str, passed: bool, text: str) -> None:
        """Writes what there is so far, since a fault may take the machine down."""
        outcomes.append(passed)
        parts.extend([f"## {title}: {'passed' if passed else 'FAILED'}", text])
        (draft := options.output.with_suffix(".draft")).write_text("\n\n".join(parts) + "\n")
        draft.replace(options.output)

    record("Integration tests", *run_tests(gpu, target, options.tests))
    for table in options.table or sorted((ROOT / "workloads/models").glob("*.csv")):
        record(table.name, *run_benchmark(gpu, table.resolve(), options.instances))
    print(f"\n{'All passed' if all(outcomes) else 'Some failed'}. Please send us {options.output}")
    return all(outcomes)


if __name__ == "__main__":
    sys.exit(not main())
