"""Tells whether two builds give the same code objects, and how long each takes to compile them.

The programs are the examples, the catalogue among them, and the rows of workloads/models.
`scripts/compare-code COMMIT` builds a commit and runs this.
"""

import argparse
import hashlib
import itertools
import json
import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypedDict

ROOT = Path(__file__).resolve().parent.parent
TARGETS = "gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1030", "sm_90a"
TABLE_OPTIONS = {
    "gemm": [["--type=f16"], ["--type=i8"]],
    "conv": [
        ["--type=f16", f"--direction={direction}", "--layout=channels_last"]
        for direction in ("fwd", "bwd_data", "bwd_weight")
    ],
}


class Record(TypedDict):
    cpu_seconds: float
    digests: dict[str, str]


def list_programs(tools: Path) -> dict[str, bytes]:
    programs = {
        str(path.relative_to(ROOT)): path.read_bytes()
        for path in sorted((ROOT / "examples").rglob("*.mlir"))
    }
    for table in sorted((ROOT / "workloads/models").glob("*.csv")):
        for options in TABLE_OPTIONS[table.stem.rpartition("-")[2]]:
            command = [str(tools / "ck-profiler"), "--print-mlir", *options, str(table)]
            for row, text in enumerate(subprocess.check_output(command).split(b"// -----")):
                programs[f"{table.name} {' '.join(options)} row {row + 1}"] = text
    return programs


def compile_program(tools: Path, text: bytes, target: str) -> bytes:
    """Returns the code object, or else the error."""
    form = "--mlir-to-ptx" if target.startswith("sm_") else "--mlir-to-hsaco"
    for tool, option in ("ck-opt", f"--ck-pipeline=target={target}"), ("ck-translate", form):
        done = subprocess.run([tools / tool, option], input=text, capture_output=True, check=False)
        if done.returncode != 0:
            print(f"{tool} failed for {target}: {done.stderr.decode()[:300]}", file=sys.stderr)
            return done.stderr
        text = done.stdout
    return text


def record(source: Path) -> Record:
    """Compiles with the tools in a folder, or reads what `--save` wrote."""
    if source.is_file():
        saved: Record = json.loads(source.read_text())
        return saved
    programs = list_programs(source)
    cases = list(itertools.product(programs, TARGETS))
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        objects = pool.map(lambda case: compile_program(source, programs[case[0]], case[1]), cases)
        digests = {
            " for ".join(case): hashlib.sha256(code).hexdigest()
            for case, code in zip(cases, objects, strict=True)
        }
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return {"cpu_seconds": seconds, "digests": digests}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("new", type=Path, help="a folder with ck-opt and the other tools")
    parser.add_argument("--against", type=Path, help="another such folder, or a saved file")
    parser.add_argument("--save", type=Path, help="a file for the digests of the first folder")
    options = parser.parse_args()
    new = record(options.new)
    print(f"{len(new['digests'])} code objects in {new['cpu_seconds']:.1f} CPU seconds")
    if options.save:
        options.save.write_text(json.dumps(new, indent=0))
    if not options.against:
        return 0
    old = record(options.against)
    different = [case for case, code in new["digests"].items() if old["digests"].get(case) != code]
    for case in different:
        print(f"differs: {case}")
    print(f"{len(different)} differ from those of {old['cpu_seconds']:.1f} CPU seconds")
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
