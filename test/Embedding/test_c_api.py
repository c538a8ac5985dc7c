"""libckcompiler.so, through CompilerTest.c, and beside other copies of LLVM."""

import os
import re
import sys

import pytest

from tools import BUILD, ROOT, execute

LIBRARY = BUILD / "lib/libckcompiler.so"
CLIENT = BUILD / "test/Embedding/compiler-test"


def test_functions(tmp_path):
    done = execute(CLIENT, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert (done.out, done.err, list(tmp_path.iterdir())) == ("", "", [])


def test_it_shows_only_its_api():
    assert not re.search("LLVM|MLIR", execute("ldd", LIBRARY).out)
    symbols = execute("nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY).out.split()
    declared = re.findall(r"\b(ck\w+)\(", (ROOT / "include/CK-c/Compiler.h").read_text())
    assert sorted(symbols) == sorted(declared)


@pytest.mark.parametrize("count", [20, pytest.param(1000, marks=pytest.mark.full)])
def test_threads_give_the_same_bytes_and_keep_no_memory(count):
    figures = re.findall(r"heap (\d+) resident (\d+)", execute(CLIENT, count).out)
    (heap, resident), (later_heap, later_resident) = (map(int, pair) for pair in figures)
    print(f"heap {heap} -> {later_heap}, resident {resident} -> {later_resident}")
    # This allows for the allocator's caches, but in the long run not for 100 bytes a call.
    assert later_heap - heap < 64 << 10
    assert later_resident - resident < 16 << 20


BESIDE = """
import ctypes, sys
{}
library = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
source, result = open(sys.argv[2], "rb").read(), ctypes.c_void_p()
size, none = ctypes.c_size_t(len(source)), ctypes.c_size_t(0)
assert library.ckCompile(source, size, b"gfx942", None, none, ctypes.byref(result)) == 0
{}
"""
NEIGHBOURS = {
    "system": (
        "llvm = ctypes.CDLL('libLLVM.so.22.1', ctypes.RTLD_GLOBAL)",
        "llvm.LLVMInitializeAMDGPUTargetInfo()",
    ),
    "iree": (
        "import torch, iree.compiler.ir as ir",
        "ir.Module.parse(source.decode(), ir.Context())",
    ),
}


@pytest.mark.parametrize("name", ["system", pytest.param("iree", marks=pytest.mark.full)])
def test_beside_another_llvm(name):
    script = BESIDE.format(*NEIGHBOURS[name])
    execute(sys.executable, "-c", script, LIBRARY, ROOT / "examples/embedding/model.mlir")
