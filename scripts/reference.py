"""Writes the references of ops and passes in docs/ from ODS. Run it after changing that."""

import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOTE = "<!-- Written by scripts/reference.py from include/CK/**/*.td. Edit those. -->"
# These are of use only to C++ code.
DETAILS = r"^(Traits|Interfaces|Effects): .*$|^#### (Attributes|Parameters):\n\n(.+\n)+"


def generate(kind: str, file: Path, *options: str) -> str:
    tblgen = Path(shutil.which("mlir-tblgen-22") or shutil.which("mlir-tblgen") or "").resolve()
    folders = ROOT / "include", tblgen.parent.parent / "include"
    command = [os.fspath(tblgen), f"-gen-{kind}-doc", os.fspath(file), *options]
    text = subprocess.check_output([*command, *(f"-I{folder}" for folder in folders)], text=True)
    text = re.sub(DETAILS, "", text.partition("\n")[2], flags=re.M)
    return re.sub(r"^(### .*) \(ck::[\w:]+\)$", r"\1", text, flags=re.M)


def list_sections(kind: str, files: list[Path], marker: str) -> list[str]:
    """Each definition once, by name."""
    texts = [generate(kind, file) for file in files if re.search(marker, file.read_text(), re.M)]
    parts = {part.strip() for text in texts for part in re.split(r"^(?=### )", text, flags=re.M)}
    return sorted(re.sub(r"^###", "##", part, flags=re.M) for part in parts if part)


def describe_dialect(file: Path) -> str:
    """Its description, which follows its summary."""
    text = generate("dialect", file, "-dialect=ck_tile")
    return text.partition("_\n")[2].partition("[TOC]")[0].strip()


def make_page(title: str, introduction: str, sections: list[str]) -> str:
    text = "\n\n".join([f"# {title}", NOTE, introduction, *sections])
    return re.sub(r"\n{3,}", "\n\n", re.sub(r" +$", "", text, flags=re.M)) + "\n"


def make_pages() -> dict[Path, str]:
    dialect = sorted((ROOT / "include/CK/Dialect/CK/IR").glob("*.td"))
    tiles = ROOT / "include/CK/Dialect/Tile/IR"
    passes = sorted((ROOT / "include/CK").rglob("*.td"))
    return {
        ROOT / "docs/ops.md": make_page(
            "The ck ops",
            "[Programs](programs.md) says how they fit together, and [numerics](numerics.md) gives "
            "their exact meaning.",
            list_sections("op", dialect, r"^def \w+Op\b"),
        ),
        ROOT / "docs/tile-ops.md": make_page(
            "The ck_tile ops",
            "This is the [tile language](tiles.md) in MLIR. Its bytecode has a version, and later "
            f"releases read it.\n\n{describe_dialect(tiles / 'TileBase.td')}",
            list_sections("op", [tiles / "TileOps.td"], r"^def \w+Op\b"),
        ),
        ROOT / "docs/passes.md": make_page(
            "Passes",
            "These are `ck-opt`'s own. [Architecture](architecture.md#passes) has the order in "
            "which `--ck-pipeline` runs them.",
            list_sections("pass", passes, r"\bPass<"),
        ),
    }


if __name__ == "__main__":
    for path, page in make_pages().items():
        path.write_text(page)
