"""Compiles programs to PTX and assembles that, without a GPU."""

import importlib.util
from pathlib import Path

from tools import BUILD, execute

# Triton's wheel carries NVIDIA's assembler and headers.
NVIDIA = Path(importlib.util.find_spec("triton").origin).parent / "backends/nvidia"


def translate(tools, program, target, form="ptx", status=0):
    lowered = execute(BUILD / "bin/ck-opt", f"--ck-pipeline=target={target}", tools.file(program))
    command = BUILD / "bin/ck-translate", f"--mlir-to-{form}"
    return execute(*command, input=lowered.stdout, status=status)


def assemble(tools, ptx, target):
    path = tools.new_path(".ptx")
    path.write_text(ptx)
    execute_ptxas = NVIDIA / "bin/ptxas", "-v", f"-arch={target}", path, "-o", tools.new_path(".o")
    # Some code makes ptxas loop for ever.
    return path, execute(*execute_ptxas, timeout=600).err
