"""From source text to a module, and a look at the steps between."""

import dataclasses
import functools
import hashlib
import os
import re
import warnings
from pathlib import Path

from . import _cache, _checks, _devices, _tools
from ._errors import ArgumentError
from ._module import Module
from ._picture import Picture, draw

# Our name for each figure, and its key in AMD's metadata.
RESOURCES = {
    "vgprs": "vgpr_count",
    "agprs": "agpr_count",
    "sgprs": "sgpr_count",
    "vgpr_spills": "vgpr_spill_count",
    "sgpr_spills": "sgpr_spill_count",
    "lds_bytes": "group_segment_fixed_size",
    "scratch_bytes": "private_segment_fixed_size",
    "wave_size": "wavefront_size",
    "workgroup_size": "max_flat_workgroup_size",
}


@dataclasses.dataclass(frozen=True)
class Compilation:
    """A program and its target. Each method runs the compiler again."""

    source: str
    target: str
    tuning_db: str | None = None

    def _lower(self, *options: str) -> tuple[bytes, str]:
        pipeline = f"--ck-pipeline=target={self.target}"
        if self.tuning_db:
            quote = "'" if '"' in self.tuning_db else '"'
            pipeline += f" tuning-db={quote}{self.tuning_db}{quote}"
        text = self.source.encode(errors="surrogateescape")
        flags = "--emit-bytecode", "--mlir-print-op-on-diagnostic=false"
        return _tools.run("ck-opt", pipeline, *flags, *options, stdin=text)

    def _translate(self, form: str) -> bytes:
        lowered, messages = self._lower()
        for warning in re.findall(r"warning: (.* is passed over: .*)", messages):
            warnings.warn(warning, stacklevel=4)
        return _tools.run("ck-translate", f"--mlir-to-{form}", "--progress", stdin=lowered)[0]

    def _is_ptx(self) -> bool:
        return self.target.startswith("sm_")

    def ir(self) -> list[tuple[str, str]]:
        """Each pass that changed the program, and the IR after it. Both are internal."""
        dumps = self._lower(
            "--mlir-print-ir-after-all",
            "--mlir-print-ir-after-change",
            "--mlir-print-ir-module-scope",
            "--mlir-disable-threading",
        )[1]
        pieces = re.split(r"^// -----// IR Dump After \S+ \(([\w-]+)\).*\n", dumps, flags=re.M)
        return list(zip(pieces[1::2], pieces[2::2], strict=True))

    def schedules(self) -> list[str]:
        """The `#ck.schedule` attributes that the compiler settled on."""
        stages = dict(self.ir())
        chosen = stages.get("ck-schedule-tiles") or stages.get("ck-choose-schedule", "")
        return list(dict.fromkeys(re.findall(r"#ck\.schedule<[^>]*>", chosen)))

    def remarks(self) -> list[str]:
        """What the compiler says of costly code, each with its file, line and column."""
        lines = self._lower()[1].splitlines()
        return list(dict.fromkeys(line for line in lines if " remark: " in line))

    def picture(self, banks: int = 32) -> Picture:
        """The first product's tiles, coloured by thread and by LDS bank."""
        if not _checks.is_integer(banks) or banks < 1:
            raise ArgumentError(f"banks must be an integer of at least 1, but is {banks!r}")
        return draw(dict(self.ir()).get("ck-pipeline-loops", ""), banks)

    def llvm_ir(self) -> str:
        return self._translate("llvmir").decode()

    def assembly(self) -> str:
        return self._translate("ptx" if self._is_ptx() else "asm").decode()

    def resources(self) -> dict[str, dict[str, int]]:
        """Each kernel's registers, LDS and scratch memory. PTX has none of them yet."""
        kernels = {}
        for entry in self.assembly().partition("amdhsa.kernels:")[2].split("\n  - ")[1:]:
            fields = dict(re.findall(r"^(?: {4})?\.(\w+): +(.*)$", entry, flags=re.M))
            if "name" in fields:
                figures = {name: int(fields.get(key, 0)) for name, key in RESOURCES.items()}
                kernels[fields["name"]] = figures
        return kernels


@functools.cache
def _compiler_version() -> bytes:
    """Changes with every build, and not only with every release."""
    digest = hashlib.sha256()
    for name in ("ck-opt", "ck-translate"):
        # The first page has the build id, which is a hash of the whole program.
        with _tools.find(name).open("rb") as program:
            digest.update(program.read(4096))
    return digest.digest()


@functools.lru_cache(maxsize=1024)
def _compile(source: str, target: str, tuning_db: str | None, winners: bytes) -> Module:
    """`winners` is the database's digest, so that a change of it counts."""
    compilation = Compilation(source, target, tuning_db)
    request = f"{target}\0{source}".encode(errors="surrogateescape")
    key = hashlib.sha256(_compiler_version() + winners + request).hexdigest()
    image = _cache.read(key)
    if image is None:
        image = compilation._translate("ptx" if compilation._is_ptx() else "hsaco")
        _cache.write(key, image)
    return Module(image, compilation)


def compile(
    source: str | bytes | bytearray | memoryview,
    target: str | None = None,
    *,
    tuning_db: str | os.PathLike[str] | None = None,
) -> Module:
    """Compiles MLIR text or bytecode for `target`: by default the GPU found, else gfx942.

    `tuning_db` is a file of schedules that `ck-run --tune` wrote.
    """
    if isinstance(source, bytes | bytearray | memoryview):
        source = bytes(source).decode(errors="surrogateescape")
    if not isinstance(source, str):
        raise ArgumentError(f"the source must be text or bytes, not a {type(source).__name__}")
    target = _checks.target(target) or _devices.default_target()
    if tuning_db is None:
        return _compile(source, target, None, b"")
    if not isinstance(tuning_db, str | os.PathLike):
        raise ArgumentError(f"tuning_db must be a path, but is {tuning_db!r}")
    path = Path(tuning_db).absolute()
    if "'" in str(path) and '"' in str(path):
        raise ArgumentError(f"a pass option cannot hold both kinds of quote, as {path} does")
    return _compile(source, target, str(path), hashlib.sha256(path.read_bytes()).digest())
