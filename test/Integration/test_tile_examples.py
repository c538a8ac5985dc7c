"""Each script of examples/tiles agrees with NumPy, from one source on every target."""

import ast
import json
import os
import sys

import pytest

from tools import BUILD, ROOT, TARGETS, execute

FOLDER = ROOT / "examples/tiles"
NAMES = ["attention", "chained_gemm", "gather_gemm", "gated_mlp", "gemm", "scan"]
QUICK = "gfx942", "gfx1201"


@pytest.mark.parametrize(
    "target", [pytest.param(t, marks=[pytest.mark.full] * (t not in QUICK)) for t in TARGETS]
)
@pytest.mark.parametrize("name", NAMES)
def test_example(tmp_path, name, target):
    settings = {"PYTHONPATH": BUILD / "python", "XDG_CACHE_HOME": tmp_path, "CK_DEVICE": "sim"}
    command = sys.executable, FOLDER / f"{name}.py", f"--target={target}"
    assert "agrees with NumPy" in execute(*command, env=os.environ | settings).out


@pytest.mark.parametrize(("name", "most"), [("gemm", 25), ("attention", 70)])
def test_the_kernel_is_short(name, most):
    tree = ast.parse((FOLDER / f"{name}.py").read_text())
    [kernel] = [node for node in tree.body if getattr(node, "name", "") == name]
    assert kernel.end_lineno - kernel.decorator_list[0].lineno < most


@pytest.mark.full
def test_the_benchmark_runs_and_checks_its_peer(tmp_path):
    options = "--target=gfx942", "--filter=chained", "--jobs=1", f"--output={tmp_path}"
    execute(sys.executable, ROOT / "bench/tile_kernels.py", *options)
    [record] = json.loads((tmp_path / "tiles.json").read_text())
    assert record["timing"] == "modelled" and record["triton"]["error"] == ""
    assert record["triton"]["seconds"] == min(filter(None, record["triton"]["tried"].values()))
    assert record["ours"]["seconds"] > 0
