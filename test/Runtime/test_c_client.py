"""The runtime's C API, through examples/runtime/gemm.c."""

import os

from tools import BUILD, ROOT, execute


def test_client(tools):
    code_object = tools.compile(ROOT / "examples/runtime/gemm.mlir", "gfx90a:xnack-")
    command = BUILD / "test/Runtime/gemm-client", code_object, BUILD / "lib/libckhipsim.so"

    def run_on(chip, status):
        return execute(*command, env=os.environ | {"CK_SIM_TARGET": chip}, status=status)

    lines = run_on("gfx90a:sramecc+:xnack-", 0).out.splitlines()
    assert lines[1] == "the result is right"
    assert "does not take this problem" in lines[2]
    assert "70" in lines[2]
    assert "69" in lines[2]
    assert "but the device is gfx942" in run_on("gfx942", 1).err


def test_threads_share_a_module(tools):
    code_object = tools.compile(ROOT / "test/Inputs/code-objects/small.mlir")
    execute(BUILD / "test/Runtime/launch-threads", code_object, BUILD / "lib/libckhipsim.so")


def test_the_runtime_needs_no_llvm_and_exports_only_its_api():
    library = BUILD / "lib/libckruntime.so"
    assert "LLVM" not in execute("ldd", library).out
    symbols = execute("nm", "-D", "--defined-only", "--format=just-symbols", library).out.split()
    header = (ROOT / "include/CK-c/Runtime.h").read_text()
    assert symbols
    assert [name for name in symbols if f"{name}(" not in header] == []
