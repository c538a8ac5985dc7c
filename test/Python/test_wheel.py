"""Builds the wheels, and uses them far from the checkout."""

import os
import re
import shutil
import sys
from pathlib import Path

import ck_mlir
import pytest

from tools import ROOT, execute

pytestmark = pytest.mark.full

EXAMPLE = ROOT / "examples/quantization/conv2d_fwd_bias_relu_perchannel_quantization.mlir"
# Without the tests' private cache, in which the scripts would install their tools anew.
SCRIPTS_ENVIRONMENT = os.environ.copy()


def make_environment(python, folder):
    """Gives a function that runs a command of a new virtual environment."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    execute(python, "-m", "venv", folder / "venv", env=environment)

    def run(command, *arguments, **options):
        program = folder / "venv/bin" / command
        done = execute(program, *arguments, cwd=folder, env=environment, **options)
        return done.err if done.returncode else done.out

    return run


def find_later_python():
    """One with the stable ABI, from where the scripts take theirs."""
    script = f"source {ROOT}/scripts/wheels.sh; find_python 3.12 >&2; echo $python"
    return run_script("bash", "-c", script)[-1]


def run_script(*command):
    return execute(*command, env=SCRIPTS_ENVIRONMENT).out.splitlines()


def test_the_releases_wheels(tmp_path):
    pythons = [sys.executable]
    if sys.version_info < (3, 12) and shutil.which("micromamba"):
        pythons.append(find_later_python())
    wheels = run_script(ROOT / "scripts/build-wheels", tmp_path / "dist", *pythons)[-len(pythons) :]
    tags = ["cp311-cp311", "cp312-abi3"] if sys.version_info < (3, 12) else ["cp312-abi3"]
    for python, wheel, tag in zip(pythons, wheels, tags, strict=False):
        assert Path(wheel).name == f"ck_mlir-{ck_mlir.__version__}-{tag}-manylinux_2_34_x86_64.whl"
        (tmp_path / tag).mkdir()
        check_wheel(python, wheel, tmp_path / tag)


def check_wheel(python, wheel, tmp_path):
    run = make_environment(python, tmp_path)
    run("pip", "install", wheel)
    for tool in ("ck-iree", "ck-lsp-server", "ck-onnx", "ck-opt", "ck-profiler", "ck-run"):
        assert run(tool, "--version").startswith(f"{tool} (ck-mlir) {ck_mlir.__version__}\n")
    assert "install ck-mlir[onnx]" in run("ck-onnx", "model.onnx", status=1)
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

    [package] = tmp_path.glob("venv/lib/*/site-packages/ck_mlir")
    for binary in [*package.glob("bin/*"), *package.glob("*.so"), package / "lib/libckhipsim.so"]:
        for path in re.findall(r"=> (\S+)", execute("ldd", binary).out):
            is_basic = re.search(r"/lib(c|m|gcc_s|stdc\+\+)\.so", path)
            assert is_basic or Path(path).resolve().is_relative_to(package), (binary, path)

    notices = {path.stem: path.read_text() for path in package.glob("licenses/*")}
    assert "LLVM Exceptions" in notices["LLVM"]
    bundled = {"nanobind", "robin-map", "nlohmann-json", "ROCm-Device-Libs", "zlib", "zstd"}
    assert all("copyright" in notices[name].lower() for name in bundled | {"Apache-2.0"})
    libraries = {path.name.partition(".")[0] for path in package.glob("lib/*")}
    assert libraries <= {"libckhipsim", "libz", "libzstd"}, "the others have no notice"


def test_pip_builds_the_runtime_alone_from_the_last_commit(tmp_path):
    run = make_environment(sys.executable, tmp_path)
    settings = "install.components=runtime", "build.targets=_native"
    run("pip", "install", f"git+{ROOT.as_uri()}", *(f"-C{setting}" for setting in settings))
    code = "import ck_mlir as ck; ck.sum([1, 2, 4])"
    assert "has only the runtime" in run("python", "-c", code, status=1)


def test_a_wheel_is_packed_from_the_build(tmp_path):
    wheel = run_script(ROOT / "scripts/pack-python", sys.executable, tmp_path)[-1]
    site = tmp_path / "site"
    execute(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wheel)
    environment = os.environ | {"PYTHONPATH": str(site)}
    assert "exactly" in execute(site / "bin/ck-run", EXAMPLE, "--verify", env=environment).out
    code = "import ck_mlir as ck; print(ck.__path__[0], ck.sum([1, 2, 4]))"
    assert execute(sys.executable, "-c", code, env=environment).out == f"{site}/ck_mlir 7\n"
