"""Counts what the main loops of large problems execute, and times their compilation.

python bench/codegen.py [--target gfx942]
"""

import argparse
import csv
import re
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from host import BUILD, DEMO, REPEATS, ROOT, cpu_seconds, run
from products import LAYOUTS, UNGROUPED, build_plain, conv, gemm, multiply
from project import Program, builder


@dataclass(frozen=True)
class Kernel:
    """What the assembly says. The main loop is the one with the most multiplications."""

    loop: Counter[str]
    registers: int
    scratch_bytes: int

    def count(self, pattern: str) -> int:
        return sum(n for opcode, n in self.loop.items() if re.match(pattern, opcode))

    def matrix_cycles(self, target: str) -> int:
        with (ROOT / "test/Inputs/matrix-layouts/instructions.csv").open(newline="") as file:
            rows = [row for row in csv.DictReader(file) if row["target"] == target]
        return sum(self.loop[row["name"]] * int(row["cycles"]) for row in rows)

    def vector_per_1000_cycles(self, target: str) -> float:
        return 1000 * self.count("v_(?!mfma|wmma)") / self.matrix_cycles(target)


def build_with_gelu() -> Program:
    program = Program()
    a, b = (program.argument("f16", shape) for shape in GEMM.shapes[:2])
    return program.result(builder.activation("gelu", multiply(GEMM, a, b, dtype="f16")))


GEMM = gemm(LAYOUTS[0], 4096, 4096, 4096)
CONV = conv("conv", UNGROUPED, (1, 128, 256, 192), (71, 71), 3, 2)
PROGRAMS = {
    "f16 GEMM 4096^3": str(build_plain(GEMM, ["f16"] * 3)),
    "the same with GELU": str(build_with_gelu()),
    "the same of any size": str(build_plain(GEMM, ["f16"] * 3, dynamic=True)),
    "CK's f16 convolution": str(build_plain(CONV, ["f16"] * 3)),
    "the same in i8": str(build_plain(CONV, ["i8"] * 3)),
    "the demo's convolution": DEMO.read_text(),
}


def translate(source: str, target: str, *options: str | Path) -> bytes:
    lowered = run(BUILD / "bin/ck-opt", f"--ck-pipeline=target={target}", stdin=source.encode())
    return run(BUILD / "bin/ck-translate", *options, stdin=lowered)


def parse_kernel(assembly: str) -> Kernel:
    loops = re.findall(r"^(\.LBB\w+):(?=(.*?^\ts_cbranch\w+ \1$))", assembly, re.M | re.S)
    bodies = [Counter(re.findall(r"^\t([a-z]\w+)", body, re.M)) for _, body in loops]
    resources = dict(re.findall(r"^; (\w+): (\d+)", assembly, re.M))
    registers = int(resources.get("TotalNumVgprs", resources["NumVgprs"]))
    kernels = [Kernel(body, registers, int(resources["ScratchSize"])) for body in bodies]
    return max(kernels, key=lambda kernel: kernel.count("v_(mfma|wmma)"))


def get_kernels(source: str, target: str) -> list[Kernel]:
    assembly = translate(source, target, "--mlir-to-asm").decode()
    return [parse_kernel(text) for text in re.split(r"^\w+: +; @", assembly, flags=re.M)[1:]]


def get_main_kernel(kernels: list[Kernel]) -> Kernel:
    """Of several variants, the one for large aligned problems: the first with the largest tile."""
    return max(kernels, key=lambda kernel: kernel.count("v_(mfma|wmma)"))


def time_compilation(source: str, target: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = cpu_seconds()
        translate(source, target, "--mlir-to-hsaco", "-o", Path(folder) / "out.hsaco")
        return cpu_seconds() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="gfx942", help="a chip with matrix instructions")
    target = parser.parse_args().target
    print("| Program | Kernels | CPU s | Registers | Spilled | Loop | Matrix | Loads | Vector |")
    print("|---" * 9 + "|")
    for name, source in PROGRAMS.items():
        kernels = get_kernels(source, target)
        kernel = get_main_kernel(kernels)
        seconds = min(time_compilation(source, target) for _ in range(REPEATS))
        print(
            f"| {name} | {len(kernels)} | {seconds:.2f} | {kernel.registers} "
            f"| {kernel.scratch_bytes} | {kernel.loop.total()} | {kernel.count('v_(mfma|wmma)')} "
            f"| {kernel.count('buffer_load')} | {kernel.vector_per_1000_cycles(target):.1f} |"
        )


if __name__ == "__main__":
    main()
