"""Runs clang-tidy on the given sources, skipping those that are known to be clean.

A clean result is remembered under a hash of the tool, its configuration, the compile
command and every file that the source includes. The checkout's own path is left out
of the hash, so other clones and worktrees share the results.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ["CK_BUILD_DIR"]).resolve()
CACHE = Path(os.environ["CK_CACHE_DIR"]) / "tidy"
# The target of the precompiled header that stands in for the build's.
HEADERS = "CKPrecompiledForTidy"
JOBS = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or os.cpu_count() or 1)


@dataclass(frozen=True)
class Unit:
    source: Path
    command: str
    # Ninja's names for the object and for the precompiled header, if there is one.
    outputs: list[str]


def capture(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def portable(text: str) -> str:
    return text.replace(str(BUILD), "<build>").replace(str(ROOT), "<root>")


@functools.cache
def digest(path: Path) -> str:
    content = path.read_text(errors="surrogateescape")
    return hashlib.sha256(portable(content).encode(errors="surrogateescape")).hexdigest()


def read_units() -> dict[Path, Unit]:
    units = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = entry["command"].split()
        outputs = [words[words.index("-o") + 1]]
        outputs += [os.path.relpath(word, BUILD) for word in words if word.endswith(".pch")]
        source = Path(entry["file"]).resolve()
        # The compiler's path is left out: it depends on how the build was configured.
        units[source] = Unit(source, " ".join(words[1:]), outputs)
    return units


def cache_entry(unit: Unit, version: str) -> Path:
    listing = capture("ninja", "-C", BUILD, "-t", "deps", *unit.outputs).splitlines()
    inputs = {(BUILD / line.strip()).resolve() for line in listing if line.startswith(" ")}
    inputs |= {folder / ".clang-tidy" for folder in unit.source.parents}
    inputs.add(unit.source)
    hashes = sorted(
        f"{portable(str(path))} {digest(path)}"
        for path in inputs
        if path.suffix != ".pch" and path.is_file()
    )
    key = "\n".join([version, portable(unit.command), *hashes])
    return CACHE / hashlib.sha256(key.encode()).hexdigest()


def is_clean(unit: Unit, version: str) -> bool:
    entry = cache_entry(unit, version)
    if entry.exists():
        return True
    print(f"clang-tidy {unit.source.relative_to(ROOT)}", flush=True)
    flags = re.sub(r" -[oc] \S+", "", unit.command).replace("CKPrecompiled.", f"{HEADERS}.")
    command = ["clang-tidy", "--quiet", str(unit.source), "--", *shlex.split(flags)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=BUILD)
    if result.returncode:
        print(result.stdout, result.stderr, sep="", flush=True)
        return False
    entry.touch()
    return True


def main(names: list[str]) -> int:
    subprocess.run(["ninja", "-C", BUILD, "--quiet", "build.ninja"], check=True)
    known = read_units()
    sources = [Path(name).resolve() for name in names]
    if strays := [str(source) for source in sources if source not in known]:
        print("error: no target builds", *strays, file=sys.stderr)
        return 1
    units = [known[source] for source in sources]

    # Building brings generated headers, and Ninja's record of includes, up to date.
    objects = [HEADERS, *(unit.outputs[0] for unit in units)]
    if subprocess.run(["ninja", "-C", BUILD, "--quiet", f"-j{JOBS}", *objects]).returncode:
        return 1
    CACHE.mkdir(parents=True, exist_ok=True)
    version = capture("clang-tidy", "--version").splitlines()[0]
    with ThreadPoolExecutor(JOBS) as pool:
        results = list(pool.map(lambda unit: is_clean(unit, version), units))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
