"""The command-line tools that the package carries.

Compiling in a process of its own keeps our LLVM apart from PyTorch's and ROCm's.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from typing import BinaryIO

from . import _hip, _native, _progress
from ._errors import CompileError

FOLDER = Path(__file__).parent / "bin"


def find(name: str) -> Path:
    """A wheel has one program for all, which acts as the tool that it is called as."""
    for path in (FOLDER / name, FOLDER / "ck-tools"):
        if path.exists():
            return path
    raise CompileError("this installation of ck_mlir has only the runtime, and cannot compile")


def _memory_file(content: bytes = b"") -> BinaryIO:
    file = os.fdopen(_native.create_memory_file(), "w+b")
    file.write(content)
    file.seek(0)
    return file


def run(name: str, *options: str, stdin: bytes) -> tuple[bytes, str]:
    """Returns the tool's standard output and standard error."""
    # With files and posix_spawn, there is no pipe for another thread's fork to keep open.
    with (
        _memory_file(stdin) as source,
        _memory_file() as output,
        _memory_file() as errors,
        _progress.show(errors),
    ):
        status = subprocess.run(
            [name, *options],
            executable=find(name),
            stdin=source,
            stdout=output,
            stderr=errors,
            close_fds=False,
        ).returncode
        output.seek(0)
        errors.seek(0)
        messages = _progress.LINE.sub("", errors.read().decode(errors="replace"))
        if status:
            raise CompileError(messages.rstrip() or f"{name} ended with status {status}")
        return output.read(), messages


def main() -> None:
    """Becomes the tool that this script is named after."""
    name = Path(sys.argv[0]).name
    if not os.environ.keys() & {"HIP_PATH", "ROCM_PATH"} and (hip := _hip.find_installed()):
        os.environ["HIP_PATH"] = str(hip.parents[1])
    os.execv(find(name), [str(FOLDER / name), *sys.argv[1:]])


def main_of_onnx() -> None:
    """`ck-onnx` is on the path even without ONNX, and then gives its version or what it lacks."""
    parser = argparse.ArgumentParser("ck-onnx", add_help=False)
    version = f"ck-onnx (ck-mlir) {_native.__version__}"
    parser.add_argument("--version", action="version", version=version)
    parser.parse_known_args()
    try:
        from .onnx import _command
    except ModuleNotFoundError as error:
        sys.exit(f"ck-onnx: error: {error}; install ck-mlir[onnx]")
    _command.main()
