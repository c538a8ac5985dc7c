"""Every tool and library gives the project's version, and each --help is about its tool."""

import ctypes
import os
import re
import sys
import tomllib

import pytest

from tools import BUILD, ROOT, execute

VERSION = re.search(r"project\(ck_mlir VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
# One option of each tool's own.
TOOLS = {
    "ck-bundle": "--compress",
    "ck-iree": "--iree-compile",
    "ck-lsp-server": "--lit-test",
    "ck-opt": "--ck-pipeline",
    "ck-profiler": "--instances",
    "ck-run": "--verify",
    "ck-translate": "--mlir-to-hsaco",
}


def run_python(code, *arguments):
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    return execute(sys.executable, "-c", code, *arguments, env=environment).out


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tools_version(tool):
    assert execute(BUILD / "bin" / tool, "--version").out.startswith(
        f"{tool} (ck-mlir) {VERSION}\nLLVM 22."
    )


@pytest.mark.parametrize("tool", TOOLS)
def test_help_begins_with_the_tools_own_options(tool):
    text = execute(BUILD / "bin" / tool, "--help").out
    first_category = re.split(r"^\w+ [Oo]ptions:$", text, flags=re.M)[1]
    assert TOOLS[tool] in first_category
    assert "--help-hidden" in text
    hidden = execute(BUILD / "bin" / tool, "--help-hidden").out
    for option in ("--x86-asm-syntax", "--amdgpu-dpp-combine", "--polly"):
        assert option in hidden and option not in text


@pytest.mark.parametrize(
    ("library", "function"),
    [
        ("ckcompiler", "ckCompilerGetVersion"),
        ("ckruntime", "ckRuntimeGetVersion"),
        ("ckhipsim", "cksimGetVersion"),
    ],
)
def test_a_librarys_version(library, function):
    get_version = ctypes.CDLL(BUILD / f"lib/lib{library}.so")[function]
    get_version.restype = ctypes.c_char_p
    assert get_version().decode() == VERSION


def test_the_packages_version():
    assert run_python("import ck_mlir; print(ck_mlir.__version__)") == f"{VERSION}\n"
    entry = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]["ck-onnx"]
    module, function = entry.split(":")
    code = f"import {module}; {module}.{function}()"
    assert run_python(code, "--version") == f"ck-onnx (ck-mlir) {VERSION}\n"
