"""The folder of compiled programs that travels to the GPU."""

import dataclasses
import gzip
import hashlib
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

RUNTIME = "libckruntime.so"


@dataclass
class Entry:
    """A program and its call. The name starts with its group, as in `types/f16_conv2d`."""

    name: str
    source: str
    # For each argument: extents, a scalar's value or "random".
    inputs: list[str] = field(default_factory=list)
    # By "arg0" or "result0", in elements.
    strides: dict[str, list[int]] = field(default_factory=dict)
    offsets: dict[str, int] = field(default_factory=dict)
    # Sources to try in turn while the compiler refuses their schedules.
    fallbacks: list[str] = field(default_factory=list)
    # A schedule that the target need not be able to meet.
    schedule: str = ""
    is_timed: bool = False

    key: str = ""
    compiler: str = ""
    error: str = ""

    @property
    def group(self) -> str:
        return self.name.partition("/")[0]

    @property
    def is_refused(self) -> bool:
        return bool(self.schedule) and blames_schedule(self.error)


def blames_schedule(error: str) -> bool:
    return bool(re.search("error:.*schedule", error))


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:20]


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.target = ""
        self.entries: list[Entry] = []
        if (path / "manifest.json").exists():
            manifest = json.loads((path / "manifest.json").read_text())
            self.target = manifest["target"]
            self.entries = [Entry(**fields) for fields in manifest["entries"]]

    def get_file(self, entry: Entry) -> Path:
        suffix = "ptx" if self.target.startswith("sm_") else "hsaco"
        return self.path / f"{entry.key}.{suffix}.gz"

    def read(self, entry: Entry) -> bytes:
        return gzip.decompress(self.get_file(entry).read_bytes())

    def compile(self, entry: Entry, build: Path) -> Entry:
        file = self.get_file(entry)
        commands = [
            [str(build / "bin/ck-opt"), f"--ck-pipeline=target={self.target}"],
            [str(build / "bin/ck-translate"), f"--mlir-to-{file.suffixes[0][1:]}"],
        ]
        for source in [entry.source, *entry.fallbacks]:
            code, error = source.encode(), ""
            for command in commands:
                done = subprocess.run(command, input=code, capture_output=True, check=False)
                code = done.stdout
                if done.returncode:
                    error = done.stderr.decode(errors="replace")[:2000] or f"{command[0]} crashed"
                    break
            if not blames_schedule(error):
                break
        if not error:
            file.write_bytes(gzip.compress(code, 6))
        return dataclasses.replace(entry, source=source, fallbacks=[], error=error)

    def prepare(self, wanted: Sequence[Entry], build: Path, target: str, jobs: int) -> list[Entry]:
        """Compiles what has changed. Programs of other names stay, if they are for `target`."""
        self.path.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(build / "lib" / RUNTIME, self.path / RUNTIME)
        tools = [(build / "bin" / tool).read_bytes() for tool in ("ck-opt", "ck-translate")]
        compiler = digest(*tools)
        earlier = self.entries if target == self.target else []
        known = {entry.key: entry for entry in earlier}
        self.target = target

        def get(entry: Entry) -> Entry:
            entry.compiler = compiler
            entry.key = digest("".join([compiler, target, entry.source, *entry.fallbacks]).encode())
            if (old := known.get(entry.key)) and (old.is_refused or self.get_file(old).exists()):
                return dataclasses.replace(entry, source=old.source, fallbacks=[], error=old.error)
            return self.compile(entry, build)

        entries = []
        with ThreadPoolExecutor(jobs) as pool:
            for entry in pool.map(get, wanted):
                entries.append(entry)
                if sys.stderr.isatty():
                    print(f"{len(entries)} of {len(wanted)}", end="\r", file=sys.stderr)
        names = {entry.name for entry in entries}
        self.entries = [entry for entry in earlier if entry.name not in names] + entries
        manifest = {"target": target, "entries": list(map(dataclasses.asdict, self.entries))}
        (self.path / "manifest.json").write_text(json.dumps(manifest))
        kept = set(map(self.get_file, self.entries))
        for file in self.path.glob("*.gz"):
            if file not in kept and re.fullmatch(r"[0-9a-f]{20}\.(ptx|hsaco)\.gz", file.name):
                file.unlink()
        return entries

    def select(self, pattern: re.Pattern[str], is_timed: bool) -> list[Entry]:
        entries = [e for e in self.entries if e.is_timed == is_timed and pattern.search(e.name)]
        if not entries:
            sys.exit(f"error: no program in {self.path} matches '{pattern.pattern}'; run prepare")
        if stale := sum(entry.compiler != self.entries[-1].compiler for entry in entries):
            print(f"note: {stale} of these programs come from an earlier compiler")
        return entries
