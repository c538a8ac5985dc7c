import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

pytest.register_assert_rewrite("hipsim", "foreign_cases")

from hipsim import Simulator  # noqa: E402
from toolchain import cached, llvm_bin  # noqa: E402


@pytest.fixture(scope="module")
def sim(build_dir):
    yield (simulator := Simulator(build_dir / "lib" / "libckhipsim.so"))
    # The Python package's tests share this library, and so its options.
    simulator.configure("gfx942")


@pytest.fixture(scope="session")
def foreign():
    """Triton's kernels by (target, name): the manifest's entry, with the code object added."""
    generator = Path(__file__).parent / "foreign"

    def build(directory):
        path = f"{llvm_bin()}{os.pathsep}{os.environ['PATH']}"
        command = [sys.executable, generator / "generate.py", directory]
        subprocess.run(command, check=True, env=os.environ | {"PATH": path})

    sources = [path.read_text() for path in sorted(generator.glob("*.py"))]
    directory = cached("foreign", (version("triton"), sources), build)
    cases = json.loads((directory / "manifest.json").read_text())["cases"]
    return {
        (case["target"], case["name"]): case | {"code": (directory / case["file"]).read_bytes()}
        for case in cases
    }
