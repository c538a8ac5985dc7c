"""Checks and times the project on an AMD GPU, and writes one report."""

import argparse
import importlib.util
import math
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from host import BUILD, ROOT
from silicon import layers, operators
from silicon.entry import Entry

SHOWN_LINES = 400
PARTS = "integration", "tiles", "graphs", "attention", "models", "layers", "tables"
# `scripts/setup --full` installs these.
NEEDS = {"attention": ["torch"], "models": ["torch", "onnx"]}
MODELS = "test/Python/test_torch_compile.py", "test/Python/test_onnx.py"
TIMES = "Measured, us", "Modelled, us", "Modelled over measured"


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


def run_script(*arguments: str | Path) -> tuple[bool, str]:
    passed, output = run([sys.executable, *arguments])
    return passed, quote(output)


def run_tile_kernels(target: str) -> tuple[bool, str]:
    scripts = (x for x in sorted((ROOT / "examples/tiles").glob("*.py")) if x.stem != "checking")
    outcomes, texts = zip(*(run_script(x, f"--target={target}") for x in scripts), strict=True)
    return all(outcomes), "\n".join(texts)


def time_call(source: str, options: Sequence[str]) -> float | None:
    """Microseconds, measured or with --time-only modelled. None if the run fails."""
    with tempfile.TemporaryDirectory() as folder:
        (program := Path(folder, "program.mlir")).write_text(source)
        passed, output = run([BUILD / "bin/ck-run", program, *options])
    found = re.search(r"^(?:modelled )?time: (\S+) us", output, re.M)
    return float(found[1]) if passed and found else None


def model_call(source: str, target: str, *options: str) -> float | None:
    return time_call(source, ["--device=sim", "--time-only", f"--target={target}", *options])


def compare(measured: float | None, modelled: float | None) -> list[str]:
    ratio = measured and modelled and modelled / measured
    return [f"{x:.4g}" if x else "none" for x in (measured, modelled, ratio)]


def tabulate(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(x.replace('|', '&#124;') for x in line)} |" for line in lines)


def list_layers() -> list[Entry]:
    programs = {f"mlp/{n}": layers.build_mlp(n, 4096, 14336) for n in (16, 4096)}
    programs |= {f"experts/{n}": layers.build_experts(n) for n in (16, 4096)}
    programs |= {
        f"gradient/{n}": layers.build_attention_gradients(2, 16, 4096, n) for n in (64, 128)
    }
    static = [x.to_entry() for x in operators.list_operators() if not x.is_dynamic]
    return [*static, *(Entry(name, str(program)) for name, program in programs.items())]


def draw_inputs(entry: Entry, folder: Path) -> list[str]:
    """Random integers would be no group's size and no expert's number."""
    rng, path = np.random.default_rng(0), folder / "integers.npy"
    if entry.group == "experts":
        shape = int(entry.name.partition("/")[2]), layers.CHOSEN
        np.save(path, rng.integers(layers.EXPERTS, size=shape, dtype=np.int32))
        return [f"--input=arg1={path}"]
    if found := re.match(r"other/grouped (\d+)x", entry.name):
        groups = int(re.findall(r"tensor<(\d+)xi32>", entry.source)[0])
        np.save(path, rng.multinomial(int(found[1]), [1 / groups] * groups).astype(np.int32))
        return [f"--input=arg2={path}"]
    return []


def time_layers(gpu: list[str], target: str, selection: re.Pattern[str]) -> tuple[bool, str]:
    rows, passed = [], True
    for entry in (x for x in list_layers() if selection.search(x.name)):
        with tempfile.TemporaryDirectory() as folder:
            inputs = draw_inputs(entry, Path(folder))
            measured = time_call(entry.source, [*gpu, "--benchmark", *inputs])
            rows.append([entry.name, *compare(measured, model_call(entry.source, target, *inputs))])
        passed &= measured is not None
    return passed and bool(rows), tabulate(["Program", *TIMES], rows)


def run_benchmark(gpu: list[str], target: str, table: Path, instances: int) -> tuple[bool, str]:
    profiler = BUILD / "bin/ck-profiler"
    passed, output = run([profiler, *gpu, f"--instances={instances}", table])
    printed = subprocess.run([profiler, "--print-mlir", table], capture_output=True, text=True)
    programs = (x.strip() for x in printed.stdout.split("// -----"))
    sources = {x.partition("\n")[0].removeprefix("// "): x for x in programs}
    rows = []
    for part in output.split("\nproblem: ")[1:]:
        title = part.partition("\n")[0]
        times = re.findall(r"^Perf: +(\S+) ms, (\S+) TFlops.*<(.*)>", part, re.M)
        times = [(float(ms) * 1e3, *rest) for ms, *rest in times]
        best, *rest = min(times, default=(math.nan, "", "none ran"))
        default = compare(times[0][0] if times else None, model_call(sources[title], target))
        rows.append([title.rpartition(" ")[2], *default, f"{best:.4g}", *rest])
    header = ["Problem", *TIMES, "Best, us", "Best, TFLOP/s", "Best schedule"]
    faults = re.findall(r"^.*(?:is wrong|error:).*$", output, re.M)
    return passed, "\n".join([tabulate(header, rows), "", quote("\n".join(faults))]).strip()


def main() -> bool:
    parser = argparse.ArgumentParser(prog="scripts/gpu-report", description=__doc__)
    add = parser.add_argument
    add("--output", type=Path, default=BUILD / "gpu-report.md", metavar="FILE")
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--random", type=int, default=200, metavar="N", help="graphs, and cases of attention")
    add("--layers", type=re.compile, default="", metavar="REGEX", help="selects those to time")
    add("--tests", default="", metavar="EXPRESSION", help="selects tests, as pytest's -k does")
    add("--table", type=Path, action="append", help="by default those of workloads/models")
    add("--instances", type=int, default=4, metavar="N", help="schedules for each problem")
    add("--hip-library", type=Path, metavar="PATH", help="instead of the installed one")
    options = parser.parse_args()
    library = options.hip_library and options.hip_library.resolve()
    gpu = ["--device=hip", *([f"--hip-library={library}"] if library else [])]

    # The Python package takes host tensors to the card.
    os.environ |= {"PYTHONPATH": str(BUILD / "python"), "CK_DEVICE": "auto"}
    os.environ |= {"CK_HIP_LIBRARY": str(library)} if library else {}

    target = find_target(gpu)
    parts = [f"# ck-mlir on {target}", describe_machine(target, library)]
    outcomes = []

    def write() -> None:
        (draft := options.output.with_suffix(".draft")).write_text("\n\n".join(parts) + "\n")
        draft.replace(options.output)

    def record(title: str, passed: bool, text: str) -> None:
        """Writes what there is so far, since a fault may take the machine down."""
        outcomes.append(passed)
        parts.extend([f"## {title}: {'passed' if passed else 'FAILED'}", text])
        write()

    random = str(options.random), f"--target={target}"
    steps: dict[str, tuple[str, Callable[[], tuple[bool, str]]]] = {
        "integration": ("Integration tests", lambda: run_tests(gpu, target, options.tests)),
        "tiles": ("Tile kernels", lambda: run_tile_kernels(target)),
        "graphs": ("Random graphs", lambda: run_script("test/Support/random_graphs.py", *random)),
        "attention": ("Attention", lambda: run_script("test/Support/attention_cases.py", *random)),
        "models": ("Models", lambda: run_script("-m", "pytest", "--full", "--tb=short", *MODELS)),
        "layers": ("Layers", lambda: time_layers(gpu, target, options.layers)),
    }
    for name, (title, step) in steps.items():
        missing = [x for x in NEEDS.get(name, ()) if not importlib.util.find_spec(x)]
        if name in options.parts and missing:
            parts.append(f"## {title}: not run, for lack of {', '.join(missing)}")
        elif name in options.parts:
            record(title, *step())
    tables = options.table or sorted((ROOT / "workloads/models").glob("*.csv"))
    for table in tables * ("tables" in options.parts):
        record(table.name, *run_benchmark(gpu, target, table.resolve(), options.instances))
    write()
    print(f"\n{'All passed' if all(outcomes) else 'Some failed'}. Please send us {options.output}")
    return all(outcomes)


if __name__ == "__main__":
    sys.exit(not main())
