"""Makes and edits code objects with LLVM's tools. What they make is cached by content."""

import ctypes
import fcntl
import functools
import hashlib
import os
import re
import shutil
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hipsim import wave_size

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ck-mlir"
S_NOP = struct.pack("<I", 0xBF800000)


@functools.cache
def llvm_bin():
    """Returns the directory in which LLVM 22's tools have their plain names."""
    return Path(shutil.which("llvm-mc-22") or shutil.which("llvm-mc")).resolve().parent


def run_tool(name, *arguments, stdin=None):
    result = subprocess.run(
        [llvm_bin() / name, *map(str, arguments)], input=stdin, capture_output=True, check=False
    )
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def cached(kind, key, build):
    """Returns the directory that `build` fills, once for each key, however many processes ask."""
    directory = CACHE / kind / hashlib.sha256(repr(key).encode()).hexdigest()[:24]
    directory.parent.mkdir(parents=True, exist_ok=True)
    with directory.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            with tempfile.TemporaryDirectory(dir=directory.parent) as staging:
                (Path(staging) / "out").mkdir()
                build(Path(staging) / "out")
                (Path(staging) / "out").rename(directory)
    return directory


def link(tool, arguments, source):
    """Compiles or assembles `source` and returns the path of a shared object."""

    def build(directory):
        run_tool(tool, *arguments, "-o", directory / "a.o", stdin=source.encode())
        run_tool("ld.lld", "-shared", directory / "a.o", "-o", directory / "a.so")

    version = (llvm_bin() / tool).stat().st_mtime
    return cached("simulator-tests", (tool, version, arguments, source), build) / "a.so"


def compile_c(target, source, *flags):
    """Compiles C in which KERNEL marks kernels, and returns the code object."""
    prelude = """
        #define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
        #define GLOBAL __attribute__((address_space(1)))
        #define LDS static __attribute__((address_space(3), loader_uninitialized))
        #define LANE __builtin_amdgcn_workitem_id_x()
        #define GROUP __builtin_amdgcn_workgroup_id_x()
        #define FENCE(order) __builtin_amdgcn_fence(__ATOMIC_##order, "workgroup")
        #define SYNC() (FENCE(RELEASE), __builtin_amdgcn_s_barrier(), FENCE(ACQUIRE))
    """
    arguments = ("--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib", "-O2", "-c")
    arguments += ("-mcode-object-version=5", "-fconvergent-functions", *flags, "-xc", "-")
    return link("clang", arguments, prelude + source).read_bytes()


def compile_for_host(source):
    flags = ("-O1", "-ffp-contract=off", "-fexcess-precision=16", "-fwrapv", "-shared", "-fPIC")

    def build(directory):
        run_tool(
            "clang", *flags, "-xc", "-", "-lm", "-o", directory / "a.so", stdin=source.encode()
        )

    return ctypes.CDLL(str(cached("simulator-tests", (flags, source), build) / "a.so"))


def assemble(target, body, *, pointers=2, lds=0, vgprs=128, sgprs=64, directives="", metadata=""):
    """Wraps assembly in a kernel whose arguments are pointers.

    The body finds them from s[8:9] on, the workgroup's x id in s2 (before gfx12) and the
    work-item's in v0.
    """
    if target in ("gfx90a", "gfx942", "gfx950"):
        directives += f"\n.amdhsa_accum_offset {min(vgprs, 128)}"
    if wave_size(target) == 32:
        directives += "\n.amdhsa_wavefront_size32 1"
    if "denorm_mode_32" not in directives:
        directives += "\n.amdhsa_float_denorm_mode_32 3"
    arguments = [
        f"{{.offset: {8 * i}, .size: 8, .value_kind: global_buffer}}" for i in range(pointers)
    ]
    source = f"""
        .amdhsa_code_object_version 5
        .text
        .protected kernel
        .globl kernel
        .p2align 8
        .type kernel,@function
        kernel:
            s_load_dwordx8 s[8:15], s[0:1], 0
            {"s_wait_kmcnt 0" if target.startswith("gfx12") else "s_waitcnt lgkmcnt(0)"}
            {body}
            s_endpgm
        .size kernel, . - kernel
        .rodata
        .p2align 6
        .amdhsa_kernel kernel
            .amdhsa_user_sgpr_kernarg_segment_ptr 1
            .amdhsa_group_segment_fixed_size {lds}
            .amdhsa_next_free_vgpr {vgprs}
            .amdhsa_next_free_sgpr {sgprs}
            {directives}
        .end_amdhsa_kernel
        .amdgpu_metadata
        {{amdhsa.version: [1, 2], amdhsa.kernels: [{{
            {metadata} .name: kernel, .symbol: kernel.kd, .args: [{", ".join(arguments)}],
            .kernarg_segment_size: {8 * pointers}, .kernarg_segment_align: 8,
            .group_segment_fixed_size: {lds}, .private_segment_fixed_size: 0,
            .wavefront_size: {wave_size(target)}, .max_flat_workgroup_size: 1024,
            .sgpr_count: {sgprs}, .vgpr_count: {vgprs}}}]}}
        .end_amdgpu_metadata
    """
    arguments = ("-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-filetype=obj")
    return link("llvm-mc", arguments, source).read_bytes()


@dataclass(frozen=True)
class Line:
    """A disassembled instruction, and where its bytes lie in the file."""

    text: str
    offset: int
    size: int


def disassemble(code):
    listing = run_tool("llvm-objdump", "-h", "-d", "-", stdin=code).decode()
    start = int(re.search(r"\.text +\w+ (\w+)", listing)[1], 16)
    table, count = struct.unpack_from("<Q", code, 40)[0], struct.unpack_from("<H", code, 60)[0]
    places = dict(struct.unpack_from("<QQ", code, table + 64 * i + 16) for i in range(count))
    return [
        Line(text, int(address, 16) - start + places[start], 4 * len(words.split()))
        for text, address, words in re.findall(
            r"^\t(.*?) *// (\w+):((?: [0-9A-F]{8})+)", listing, re.MULTILINE
        )
    ]


def erase(code, *lines):
    """Returns the code object with these instructions turned into s_nop."""
    edited = bytearray(code)
    for line in lines:
        edited[line.offset : line.offset + line.size] = S_NOP * (line.size // 4)
    return bytes(edited)
