"""What users stored with a release opens in every later one. Never regenerate these samples."""

import base64
import json
import shutil

import numpy as np
import pytest

from tools import BUILD, ROOT, execute

INPUTS = ROOT / "test/Inputs"


def llvm(name, *arguments):
    execute(shutil.which(f"{name}-22") or name, *arguments)


@pytest.mark.parametrize(
    ("name", "excerpt"),
    [
        ("version-1", "compute(f8E5M2FNUZ, f8E4M3FNUZ)"),
        ("tile-version-1", 'step ("m", "n")'),
    ],
)
def test_programs(name, excerpt):
    text = execute(BUILD / "bin/ck-opt", INPUTS / f"programs/{name}.mlir").out
    bytecode = base64.decodebytes((INPUTS / f"programs/{name}.base64").read_bytes())
    assert execute(BUILD / "bin/ck-opt", input=bytecode).out == text
    assert excerpt in text


@pytest.mark.parametrize("name", ["4.base64", "5.base64", "6.base64", "generic.mlir"])
@pytest.mark.parametrize("program", ["unversioned", "attention"])
def test_programs_with_fewer_operand_lists_are_upgraded(program, name):
    """MLIR's bytecode versions 4, 5 and 6 each store an op's operand lists differently."""
    text = execute(BUILD / "bin/ck-opt", INPUTS / f"programs/{program}.mlir").out
    stored = (INPUTS / f"programs/{program}-{name}").read_bytes()
    stored = base64.decodebytes(stored) if name.endswith("base64") else stored
    assert execute(BUILD / "bin/ck-opt", input=stored).out == text
    upgraded = execute(BUILD / "bin/ck-opt", "--emit-bytecode", input=stored).stdout
    assert execute(BUILD / "bin/ck-opt", input=upgraded).out == text


def test_a_code_object(tools, rng):
    unlinked, code_object = tools.new_path(".o"), tools.new_path(".hsaco")
    target = "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj"
    llvm("llvm-mc", *target, INPUTS / "code-objects/version-1.s", "-o", unlinked)
    llvm("ld.lld", "-shared", unlinked, "-o", code_object)
    x = rng.integers(-1000, 1000, (300, 4), np.int32)
    np.testing.assert_array_equal(tools.run(code_object, [x, -7]), x * -7 + [1, 20, 300, 4000])

    plan = json.loads(tools.ck_run(code_object, "--print-plan").out)
    later = tools.replace_plan(code_object, plan | {"version": 1000})
    assert f"{later}: the launch plan has version 1000" in tools.ck_run(later, status=1).err


def test_a_plan_with_tensor_maps(tools):
    assert '"tensor_map"' in tools.ck_run(INPUTS / "code-objects/version-1.ptx", "--print-plan").out
