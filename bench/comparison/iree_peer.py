"""Compiles a problem with IREE, and reads its launches from the HAL program."""

import re
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from project import Conv, Gemm, Program, builder

from .cache import Json, cached
from .linalg import contract
from .machine import Failure, Figures, Machine, describe_code
from .problems import Case, is_depthwise

# By default, padding is a copy of the input.
FUSE_PADDING = "--iree-dispatch-creation-enable-fuse-padding-into-linalg-consumer-ops"
TIME_LIMIT_SECONDS = 600


def get_indices(problem: Gemm | Conv) -> tuple[list[list[str]], list[str]]:
    """Returns the indices of the operands and the result, and those that are summed."""
    if isinstance(problem, Gemm):
        return [list(term) for term in problem.terms], ["k"]
    places, taps = "dhw"[-len(problem.input) :], "zyx"[-len(problem.input) :]
    axes = zip(places, problem.stride, taps, problem.dilation, strict=True)
    window = [f"{place} * {stride} + {tap} * {step}" for place, stride, tap, step in axes]
    if is_depthwise(problem):
        return [["n", *window, "g"], [*taps, "g"], ["n", *places, "g"]], [*taps]
    return [["n", *window, "c"], ["k", *taps, "c"], ["n", *places, "k"]], [*taps, "c"]


def write_program(case: Case) -> str:
    problem, program = case.problem, Program()
    a, b = (program.argument(case.element.operand, shape) for shape in problem.shapes[:2])
    if isinstance(problem, Conv) and problem.padded != problem.input:
        a = builder.pad(a, [(0, 0), *zip(problem.pad_begin, problem.pad_end, strict=True), (0, 0)])
    accumulator = builder.Type(case.element.accumulator, problem.shapes[2])
    sums = contract(a, b, accumulator, *get_indices(problem))
    return str(program.result(builder.convert(sums, case.element.result)))


def parse_launches(hal: str) -> Json:
    """Returns the buffers and steps of a function with one command buffer."""

    def get_numbers(text: str) -> list[int]:
        """A constant's name has its value."""
        return [int(number) for number in re.findall(r"%c(-?\d+)", text)]

    def find(pattern: str) -> list[str]:
        return re.findall(pattern, hal, re.S)

    tables = find(r"queue\.execute\.indirect.*?bindings\(\[(.*?)\]\) flags")
    if len(tables) != 1:
        raise Failure(f"IREE's program has {len(tables)} command buffers, not one")
    order = [find(rf"(%\w+) = hal\.buffer_view\.buffer<%arg{index} ")[0] for index in (0, 1)]
    order += find(r"hal\.buffer_view\.create buffer\((%\w+) : !hal\.buffer\)\[%c0,")
    slots = re.findall(r"\((%\w+) : !hal\.buffer\)\[%c0, %c(\d+)\w*\]", tables[0])
    order += [name for name, _ in slots if name not in order]
    buffer_of_slot = [order.index(name) for name, _ in slots]

    kernels = dict(re.findall(r"(%\w+) = hal\.executable\.lookup\.function .*::@(\w+)\)", hal))
    steps: list[Json] = []
    for op, text in re.findall(r"hal\.command_buffer\.(?!finalize)(\w+)<(.*?) flags\(", hal, re.S):
        if op == "dispatch":
            head, bindings = text.split("bindings(")
            numbers = get_numbers(bindings)
            pointers = [
                [buffer_of_slot[numbers[i]], numbers[i + 1]] for i in range(0, len(numbers), 3)
            ]
            counts = get_numbers(head)
            name = kernels[re.findall(r"\)\[(%\w+)\]", head)[0]]
            steps.append(
                {"kernel": name, "grid": counts[:3], "lds": 0, "arguments": pointers + counts[3:]}
            )
        elif op == "fill_buffer" and get_numbers(text)[3:] == [0]:
            slot, offset, size, _ = get_numbers(text)
            steps.append({"fill": [buffer_of_slot[slot], offset, size]})
        elif op != "execution_barrier":
            raise Failure(f"IREE's program has a {op}, which this harness lacks")
    return {"buffers": [int(dict(slots)[name]) for name in order], "steps": steps}


def run_compiler(program: str, flags: list[str]) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "iree.compiler.tools.scripts.iree_compile", "-", *flags]
        command += ["--iree-hal-target-device=hip", "--compile-to=hal", "--mlir-disable-threading"]
        command += [f"--iree-hal-dump-executable-binaries-to={folder}"]
        command += ["--mlir-elide-elementsattrs-if-larger=16"]
        try:
            done = subprocess.run(
                command,
                input=program,
                capture_output=True,
                text=True,
                check=False,
                timeout=TIME_LIMIT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return {"error": f"IREE took over {TIME_LIMIT_SECONDS} s"}
        if done.returncode:
            return {"error": done.stderr[:500] or "IREE crashed"}
        objects = [
            describe_code(path.read_bytes()) for path in sorted(Path(folder).glob("*.hsaco"))
        ]
        return {"objects": objects, "hal": done.stdout}


class Iree:
    name = "iree"

    def __init__(self) -> None:
        self.version = version("iree-base-compiler")

    def compile(self, case: Case, flags: list[str]) -> Json:
        program, flags = write_program(case), [f"--iree-rocm-target={case.chip.product}", *flags]
        done = cached("iree", (self.version, program, flags), lambda: run_compiler(program, flags))
        if "error" in done:
            return done
        return {"objects": done["objects"]} | parse_launches(done["hal"])

    def compile_all(self, case: Case) -> dict[str, Json]:
        executables = {"defaults": self.compile(case, [])}
        if isinstance(case.problem, Conv) and case.problem.padded != case.problem.input:
            executables["fused padding"] = self.compile(case, [FUSE_PADDING])
        return executables

    def list_checked(self, case: Case) -> list[Json]:
        return list(self.compile_all(case).values())

    def measure(self, case: Case, machine: Machine) -> Figures:
        results, failure = [], Failure()
        for name, executable in self.compile_all(case).items():
            try:
                results.append(machine.time(case.target, executable, name))
            except Failure as error:
                failure = error
        if not results:
            raise failure
        return min(results, key=lambda figures: figures.seconds)
