"""Compiles small Triton kernels to AMD code objects, as test data for the simulator.

A compiler and a simulator written together can share a mistake and still agree. These kernels
hold the simulator to another compiler's reading of the hardware.

Writes <target>/<case>.hsaco and manifest.json. Needs Triton 3.6.0, and llvm-objcopy,
llvm-objdump and llvm-readelf on PATH. No GPU is needed: nothing is executed.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import triton
from cases import CDNA, all_cases
from problems import ELEMENTS, Case, Json, Problem, Tensor
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


def compile_case(case: Case) -> triton.compiler.CompiledKernel:
    """Compile with the specialisations Triton's launcher would derive from the values."""
    problem, tuning = case.problem, case.tuning
    signature, constants, hints = {}, dict(problem.constants), {}
    aligned = [["tt.divisibility", 16]]
    for index, name in enumerate(problem.kernel.arg_names):
        value = problem.arguments.get(name)
        if isinstance(value, Tensor):
            signature[name] = "*" + ELEMENTS[value.element].triton
            hints[index,] = aligned + [["tt.pointer_range", 32]] * tuning.buffer_ops
        elif isinstance(value, float):
            signature[name] = "fp32"
        elif value is None or value == 1:
            signature[name] = "constexpr"
            constants.setdefault(name, value)
        else:
            signature[name] = "i32"
            hints[index,] = aligned if value % 16 == 0 else []
    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    os.environ["TRITON_HIP_USE_ASYNC_COPY"] = str(int(tuning.async_copy))
    return triton.compile(
        ASTSource(problem.kernel, signature, constants, hints),
        target=GPUTarget("hip", case.target, 64 if case.target in CDNA else 32),
        options=dict(vars(tuning)),
    )


def run_tool(*command: str | Path) -> str:
    """Run a program and return what it printed."""
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def read_opcodes(path: Path, symbol: str) -> set[str]:
    """Return the mnemonics in a kernel, with both halves of dual-issue instructions."""
    listing = run_tool("llvm-objdump", f"--disassemble-symbols={symbol}", path)
    if "<unknown>" in listing or "\t.long" in listing:
        raise ValueError(f"{path}: an instruction did not disassemble")
    mnemonics = set(re.findall(r"(?:^\t| :: )([a-z]\w+)", listing, re.MULTILINE))
    return mnemonics - {"s_code_end"}  # padding after the kernel


def read_note(path: Path) -> tuple[dict[str, str], list[dict[str, str]]]:
    """Return the kernel's fields and its argument list from the metadata note."""
    note = run_tool("llvm-readelf", "--notes", path)
    fields = dict(re.findall(r"^  [ -] \.(\w+): +(\S+)$", note, re.MULTILINE))
    arguments = [
        dict(re.findall(r"\.(\w+): +(\S+)", entry))
        for entry in re.findall(r"^ {6}- .*\n(?: {8}.*\n)*", note, re.MULTILINE)
    ]
    return fields, arguments


def describe_arguments(
    problem: Problem, signature: Mapping[str, str], slots: list[dict[str, str]]
) -> list[Json]:
    """Pair the launch values with the note's argument slots, checking that they agree."""
    passed = [name for name, kind in signature.items() if kind != "constexpr"]
    described = []
    for name, slot in zip([*passed, "global_scratch", "profile_scratch"], slots, strict=True):
        value = problem.arguments.get(name)
        entry: Json = {"name": name, "offset": int(slot["offset"]), "size": int(slot["size"])}
        if value is None:
            entry["kind"] = "null_pointer"
        elif isinstance(value, Tensor):
            entry["kind"] = "tensor"
        else:
            entry |= {"kind": "float32" if isinstance(value, float) else "int32", "value": value}
        expected = ("by_value", 4) if "value" in entry else ("global_buffer", 8)
        if (slot["value_kind"], entry["size"]) != expected:
            raise ValueError(f"argument {name} does not match the metadata note: {slot}")
        described.append(entry)
    return described


def build_case(case: Case, directory: Path) -> Json:
    """Write one code object; return its manifest entry."""
    compiled = compile_case(case)
    problem, metadata = case.problem, compiled.metadata
    file = f"{case.target}/{case.name}.hsaco"
    path = directory / file
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(compiled.asm["hsaco"])
    run_tool("llvm-objcopy", "--remove-section=.comment", path)  # the linker's build banner

    fields, slots = read_note(path)
    threads = metadata.num_warps * metadata.warp_size
    noted = (fields["name"], int(fields["max_flat_workgroup_size"]), int(fields["wavefront_size"]))
    if noted != (metadata.name, threads, metadata.warp_size):
        raise ValueError(f"{file}: the launch does not match the metadata note: {noted}")
    if metadata.profile_scratch_size:
        raise ValueError(f"{file}: the kernel needs a scratch buffer")
    opcodes = read_opcodes(path, metadata.name)
    tensors = {name: v for name, v in problem.arguments.items() if isinstance(v, Tensor)}
    tiles = {name: v for name, v in problem.constants.items() if name.startswith("tile_")}
    return {
        "target": case.target,
        "name": case.name,
        "file": file,
        "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        "symbol": metadata.name,
        "grid": problem.grid,
        "workgroup_size": (threads, 1, 1),
        "wavefront_size": metadata.warp_size,
        "dynamic_lds_bytes": metadata.shared,
        "static_lds_bytes": int(fields["group_segment_fixed_size"]),
        "private_bytes": int(fields["private_segment_fixed_size"]),
        "kernarg_bytes": int(fields["kernarg_segment_size"]),
        "arguments": describe_arguments(problem, compiled.src.signature, slots),
        "tensors": {name: tensor.describe() for name, tensor in tensors.items()},
        "operation": problem.operation,
        "tolerance": problem.tolerance,
        "matrix_instructions": sorted(op for op in opcodes if op.startswith(("v_mfma", "v_wmma"))),
        "dot_instructions": sorted(op for op in opcodes if re.match(r"v_(dual_)?dot", op)),
        "compiled_with": tiles | vars(case.tuning),
    }


def main() -> None:
    """Build every case into the directory named on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        entries = [build_case(case, directory) for case in all_cases()]
    manifest = {"compiler": f"Triton {triton.__version__}", "cases": entries}
    (directory / "manifest.json").write_text(json.dumps(manifest) + "\n")


if __name__ == "__main__":
    main()
