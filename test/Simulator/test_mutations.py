"""Deleting any one wait or barrier of our main loops is reported, or is shown not to matter."""

import dataclasses
import itertools
import json
import re

import numpy as np
import pytest
from hazards import branch_target, find_hazard
from hipsim import READ_ONLY, WRITE_FIRST, Buffer
from marks import quick, quick_pairs
from toolchain import disassemble, erase

from tools import BUILD, TARGETS, Tools, execute

GEMM = 'gemm "mk,nk->mn" %a, %b'
GEMM_TYPES = "128x1024xf16", "128x1024xf16", "128x128xf16"
# The op, its schedule, and the types of its operands and result. Each is one tile.
PROGRAMS = {
    "gemm": (GEMM, "tile = [128, 128, 32], waves = [2, 2], loaders = 0,", *GEMM_TYPES),
    "gemm-transposed": (
        'gemm "km,kn->mn" %a, %b',
        "tile = [128, 128, 32], waves = [2, 2],",
        *("256x128xf16", "256x128xf16", "128x128xf32"),
    ),
    "conv": (
        'conv "nhwc,kyxc->nhwk" %a, %b pad_begin [1, 1] pad_end [1, 1]',
        "tile = [128, 64, 64], waves = [2, 2],",
        *("1x9x9x128xi8", "64x3x3x128xi8", "1x9x9x64xi32"),
    ),
}
NOP_PROGRAMS = PROGRAMS | {
    "attention": (
        'attention "qd,kd,kv->qv" %a, %b, %b',
        None,
        *("16x64xf16", "128x64xf16", "16x64xf16"),
    ),
    "gemm-f32": (GEMM, "tile = [32, 32, 16], waves = [1, 1],", *["32x32xf32"] * 3),
    "gemm-f64": (GEMM, "tile = [32, 32, 16], waves = [1, 1],", *["32x32xf64"] * 3),
}


def write_program(op, schedule, *types):
    a, b, c = (f"tensor<{name}>" for name in types)
    attributes = f"{{schedule = #ck.schedule<{schedule} split_k = 1>}}" if schedule else ""
    operands = ", ".join([a] + [b] * op.count("%b"))
    return f"""func.func @f(%a: {a}, %b: {b}) -> {c} {{
        %c = ck.{op} {attributes} : {operands} -> {c}
        return %c : {c}
    }}"""


def random_tensor(rng, name):
    *shape, element = name.split("x")
    dtype = f"{element[0]}{int(element[1:]) // 8}"
    return rng.integers(-9, 9, list(map(int, shape))).astype(dtype)


def find_main_loop(lines):
    """Returns the instructions of the loops that hold a barrier."""
    jumps = ((branch_target(lines, end), end) for end in range(len(lines)))
    loops = [lines[start : end + 1] for start, end in jumps if start is not None and start < end]
    loops = [loop for loop in loops if any("s_barrier" in line.text for line in loop)]
    return list(dict.fromkeys(line for loop in loops for line in loop))


def prepare(sim, tmp_path, target, name):
    """Returns a program's code object, and a function that runs an edited copy of it."""
    tools = Tools(tmp_path)
    path = tools.compile(write_program(*NOP_PROGRAMS[name]), target)
    tools.reported_run(path)
    (launch,) = tools.report["launches"]
    code, rng = path.read_bytes(), np.random.default_rng(9)
    a, b, c = (random_tensor(rng, tensor) for tensor in NOP_PROGRAMS[name][2:])
    buffers = [Buffer(a, READ_ONLY), Buffer(b, READ_ONLY), Buffer(c, WRITE_FIRST)]
    (planned,) = json.loads(tools.ck_run(path, "--print-plan").out)["functions"][0]["launches"]
    arguments = [buffers[x["index"] + 2 * (x["kind"] == "result")] for x in planned["arguments"]]

    shape = {"block": launch["workgroup_size"], "name": launch["kernel"]}
    return code, lambda edited: sim.run(target, edited, arguments, **shape)


def shorten(code, nop, following):
    """Takes one wait state away. `s_nop 0` trades places with the next instruction."""
    edited, end = bytearray(code), following.offset + following.size
    if code[nop.offset]:
        edited[nop.offset] -= 1
    else:
        edited[nop.offset : end] = (
            code[following.offset : end] + code[nop.offset : following.offset]
        )
    return bytes(edited)


def list_needed_nops(name, target):
    """Whether each s_nop is needed. LLVM pads in four places where the simulator asks nothing."""
    source = write_program(*NOP_PROGRAMS[name]).encode()
    lowered = execute(BUILD / "bin/ck-opt", f"--ck-pipeline=target={target}", input=source).stdout
    text = execute(BUILD / "bin/ck-translate", "--mlir-to-asm", input=lowered).out
    padding = [
        r"ASMSTART\n.*ASMEND\n(.*\n)?\ts_nop 0\n",
        r"\ts_\w+ m0, .*\n\ts_nop 0\n(?=\tbuffer_load.* lds)",
        r"\tv_cmp_.*\n(\ts_nop 1|.*\n\ts_nop 0)\n(?=\tv_cndmask)",
        # This ends a clause that XNACK could replay.
        r"\tbuffer_load.*\n\ts_nop 0\n(?=\tbuffer_load)",
    ]
    spare = {match.end() for pattern in padding for match in re.finditer(pattern, text)}
    return [match.end() not in spare for match in re.finditer(r"\ts_nop \d+\n", text)]


@pytest.mark.parametrize("target", quick(["gfx908", "gfx90a", "gfx942", "gfx950"], ["gfx950"]))
def test_shortened_nop(sim, tmp_path, target):
    reported = 0
    for name in NOP_PROGRAMS:
        code, run = prepare(sim, tmp_path, target, name)
        run(code).expect_clean()
        lines = disassemble(code)
        nops = [pair for pair in itertools.pairwise(lines) if pair[0].text.startswith("s_nop")]
        # More of them fill the section after the kernel's end.
        for is_needed, (nop, following) in zip(list_needed_nops(name, target), nops, strict=False):
            if is_needed:
                assert "wait-states" in run(shorten(code, nop, following)).faults, (name, nop)
                reported += 1
    assert reported > 5


@pytest.mark.parametrize(("target", "name"), quick_pairs(TARGETS, PROGRAMS, 3))
def test_main_loop(sim, tmp_path, target, name):
    code, run_edited = prepare(sim, tmp_path, target, name)

    def run(*deleted):
        return run_edited(erase(code, *deleted))

    run().expect_clean()
    lines = disassemble(code)
    assert find_hazard(lines, target) is None
    loop = find_main_loop(lines)

    barriers = [line for line in loop if line.text.startswith("s_barrier")]
    assert barriers
    if target.startswith("gfx12"):
        for half in barriers:
            assert "barrier-mismatch" in run(half).faults, half
    size = 2 if target.startswith("gfx12") else 1
    for first in range(0, len(barriers), size):
        assert "lds-race" in run(*barriers[first : first + size]).faults, barriers[first]

    waits = [line for line in loop if re.match(r"s_wait(cnt |cnt_vscnt|_\w+cnt)", line.text)]
    reported = [wait for wait in waits if run(wait).faults & {"missing-wait", "lds-race"}]
    assert reported
    copies = any(line.text.endswith(" lds") for line in loop)
    for_copies = "tensorcnt|asynccnt" + "|vmcnt" * copies
    for wait in waits:
        mutant = [dataclasses.replace(x, text="s_nop 0") if x == wait else x for x in lines]
        # The second opinion does not follow copies to LDS, so no wait for them may be redundant.
        is_needed = find_hazard(mutant, target) is not None or re.search(for_copies, wait.text)
        assert bool(is_needed) == (wait in reported), wait
