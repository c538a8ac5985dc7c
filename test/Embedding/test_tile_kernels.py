"""A tile kernel goes wherever ck ops go."""

import ctypes
import json

import numpy as np
import oracle
import pytest
from test_iree import Model

from tools import BUILD, ROOT, execute

PROGRAM = ROOT / "test/Inputs/programs/tile-among-ops.mlir"


@pytest.fixture
def case(rng):
    a, b = oracle.random(rng, (70, 32), "f16"), oracle.random(rng, (48, 32), "f16")
    return [a, b], np.maximum((a.astype(float) @ b.T.astype(float)).cumsum(1), 0)


def test_the_c_api(tools, case):
    library, source = ctypes.CDLL(BUILD / "lib/libckcompiler.so"), PROGRAM.read_bytes()
    library.ckCompilationGetSchedule.restype = ctypes.c_char_p
    library.ckCompilationGetCode.restype = ctypes.c_void_p
    size = ctypes.c_size_t
    program = source, size(len(source)), b"gfx942"
    listed, compiled, length = ctypes.c_void_p(), ctypes.c_void_p(), size()

    assert library.ckListSchedules(*program, size(3), ctypes.byref(listed)) == 0
    assert library.ckCompilationGetNumProducts(listed) == 2
    third = [library.ckCompilationGetSchedule(listed, size(i), size(2)) for i in range(2)]
    schedules = (ctypes.c_char_p * 2)(*third)
    assert library.ckCompile(*program, schedules, size(2), ctypes.byref(compiled)) == 0
    code, path = (
        library.ckCompilationGetCode(compiled, ctypes.byref(length)),
        tools.new_path(".hsaco"),
    )
    path.write_bytes(ctypes.string_at(code, length.value))
    for compilation in listed, compiled:
        library.ckCompilationDestroy(compilation)
    np.testing.assert_allclose(tools.run(path, case[0]), case[1], atol=1e-3)


def test_tuning(tools, tmp_path):
    database = tmp_path / "tuned.json"
    options = "--input=70x32", "--input=random", "--verify", f"--tuning-db={database}"
    tools.reported_run(PROGRAM.read_text(), *options, "--tune", "--tune-budget=3")
    entries = json.loads(database.read_text())["entries"]
    [entry] = [x for x in entries if x["product"].startswith("ck_tile")]
    tried = [x["schedule"] for x in tools.report["tuning"][1]["candidates"]]
    assert len(set(tried)) == 3 and entry["schedule"] in tried
    passes = "--ck-set-target", f"--ck-apply-tuning=database={database}"
    assert entry["schedule"] in execute(BUILD / "bin/ck-opt", PROGRAM, *passes).out


@pytest.mark.full
def test_iree(tools, case):
    model = Model(tools, PROGRAM.read_text())
    np.testing.assert_allclose(model.run_with_log(case[0]), case[1], atol=1e-3)
    assert len(model.our_kernels) == 3
