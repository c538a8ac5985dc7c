"""The command-line tools that the package carries.

Compiling in a process of its own keeps our LLVM apart from PyTorch's and ROCm's.
"""

import os
import subprocess
import sys
from pathlib import Path

from ._errors import CompileError

FOLDER = Path(__file__).parent / "bin"


def find(name: str) -> Path:
    """A wheel has one program for all, which acts as the tool that it is called as."""
    for path in (FOLDER / name, FOLDER / "ck-tools"):
        if path.exists():
            return path
    raise CompileError("this installation of ck_mlir has only the runtime, and cannot compile")


def run(name: str, *options: str, stdin: bytes) -> tuple[bytes, str]:
    """Returns the tool's standard output and standard error."""
    done = subprocess.run([name, *options], executable=find(name), input=stdin, capture_output=True)
    messages = done.stderr.decode(errors="replace")
    if done.returncode:
        raise CompileError(messages.rstrip() or f"{name} ended with status {done.returncode}")
    return done.stdout, messages


def main() -> None:
    """Becomes the tool that this script is named after."""
    name = Path(sys.argv[0]).name
    os.execv(find(name), [str(FOLDER / name), *sys.argv[1:]])
