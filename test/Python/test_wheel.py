"""Builds the wheel from the last commit, and uses it far from the checkout."""

import os
import re
import shutil
import sys

import pytest

from tools import ROOT, execute

EXAMPLE = ROOT / "examples/quantization/conv2d_fwd_bias_relu_perchannel_quantization.mlir"


@pytest.mark.full
def test_wheel(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    venv = tmp_path / "venv"
    execute(sys.executable, "-m", "venv", venv, env=environment)

    def run(command, *arguments):
        return execute(venv / "bin" / command, *arguments, cwd=tmp_path, env=environment).out

    run("pip", "install", f"git+{ROOT.as_uri()}")
    shutil.copy(EXAMPLE, tmp_path / "conv.mlir")
    assert "663552 elements exactly" in run("ck-run", "conv.mlir", "--verify")
    assert "llvm.func" in run("ck-opt", "--ck-pipeline", "conv.mlir")
    assert "--mlir-to-hsaco" in run("ck-translate", "--help")
    shutil.copy(ROOT / "test/Embedding/Inputs/quantized.mlir", tmp_path)
    assert "flow.dispatch" in run("ck-iree", "quantized.mlir")
    assert "--lit-test" in run("ck-lsp-server", "--help")
    assert "ck-profiler" in run("ck-profiler", "--help")
    manual = (ROOT / "docs/python.md").read_text()
    run("python", "-c", manual.split("```python\n")[1].split("```")[0])

    [package] = venv.glob("lib/*/site-packages/ck_mlir")
    for binary in [*package.glob("bin/*"), *package.glob("*.so"), package / "lib/libckhipsim.so"]:
        for path in re.findall(r"=> (\S+)", execute("ldd", binary).out):
            is_basic = re.search(r"/lib(c|m|gcc_s|stdc\+\+)\.so", path)
            assert is_basic or path.startswith(str(package)), (binary, path)

    notices = {path.stem: path.read_text() for path in package.glob("licenses/*")}
    assert "LLVM Exceptions" in notices["LLVM"]
    bundled = {"nanobind", "robin-map", "nlohmann-json", "ROCm-Device-Libs", "zlib", "zstd"}
    assert all("copyright" in notices[name].lower() for name in bundled | {"Apache-2.0"})
    libraries = {path.name.partition(".")[0] for path in package.glob("lib/*")}
    assert libraries <= {"libckhipsim", "libz", "libzstd"}, "the others have no notice"


@pytest.mark.full
def test_a_wheel_is_packed_from_the_build(tmp_path):
    wheel = execute(ROOT / "scripts/pack-python", sys.executable, tmp_path).out.splitlines()[-1]
    site = tmp_path / "site"
    execute(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wheel)
    environment = os.environ | {"PYTHONPATH": str(site)}
    assert "exactly" in execute(site / "bin/ck-run", EXAMPLE, "--verify", env=environment).out
    code = "import ck_mlir as ck; print(ck.__path__[0], ck.sum([1, 2, 4]))"
    assert execute(sys.executable, "-c", code, env=environment).out == f"{site}/ck_mlir 7\n"
