"""Adds the barrier or wait that some kernels lack, without moving any other instruction."""

import re
import shutil
import subprocess

import numpy as np

from .problems import Kernel

# The encodings of s_barrier and s_endpgm, and the upper halves of s_waitcnt and s_cbranch_scc1.
BARRIER, END, WAIT, BRANCH_IF_SCC = 0xBF8A0000, 0xBF810000, 0xBF8C, 0xBF85


def read_then_wait(first: int) -> tuple[str, str]:
    """The epilogue writes the next rows to LDS while other waves may still be reading the last."""
    old = f"""ds_read_b64 v[{first}:{first + 1}], v137
              ds_read_b64 v[{first + 2}:{first + 3}], v137 offset:16"""
    return old, f"ds_read2_b64 v[{first}:{first + 3}], v137 offset1:2\ns_waitcnt 0xc07f\ns_barrier"


# Old and new assembly, by target and file.
REPAIRS = {
    ("gfx942", "I8gemm_bf16_perTokenI8_BpreShuffle_112x256.co"): [
        read_then_wait(192),
        read_then_wait(196),
    ],
    # Nothing waits for its LDS accesses. A shorter encoding and a no-op make room.
    ("gfx942", "bwd_hd128_dq_convert_bf16_rtna.co"): [
        (
            "s_barrier\nv_lshrrev_b32 v20, 4, v0\nv_and_b32_e64 v21, v20, 1",
            "s_waitcnt 0xc07f\ns_barrier\nv_lshrrev_b32 v20, 4, v0\nv_and_b32_e32 v21, 1, v20",
        ),
        ("s_barrier\ns_nop 1", "s_waitcnt 0xc07f\ns_barrier"),
    ],
}


# These reach a barrier with LDS reads in flight, and overwrite what those read right after it.
UNWAITED_READS = [f"f4gemm_bf16_per1x32Fp4_BpreShuffle_{m}x256.co" for m in (160, 192, 224)]
UNWAITED_READS += [
    f"bwd_hd128_bf16{mask}_a{bits}_rtna.co" for mask in ("", "_causal") for bits in (16, 32)
]


def wait_for_lds_at_barriers(code: bytes) -> bytes:
    """Makes each s_waitcnt beside an s_barrier come first, with an lgkmcnt of 0."""
    words = np.frombuffer(code, "<u4", len(code) // 4).copy()
    for at in np.flatnonzero(words == BARRIER):
        if words[at + 1] >> 16 == WAIT:
            words[[at, at + 1]] = words[at + 1] & 0xFFFFF0FF, words[at]
        elif words[at - 1] >> 16 == WAIT:
            words[at - 1] &= 0xFFFFF0FF
    return words.tobytes() + code[words.nbytes :]


def end_tiles_with_barrier(code: bytes) -> bytes:
    """A wave of gfx950's causal attention fills LDS for its second tile while others may still be
    reading the first's. The wait that makes room for the barrier repeats one just before it.
    """
    words = np.frombuffer(code, "<u4", len(code) // 4).copy()
    for at in np.flatnonzero(words == END):
        if words[at - 2] >> 16 == BRANCH_IF_SCC and words[at - 1] == WAIT << 16:
            words[[at - 2, at - 1]] = BARRIER, words[at - 2] - 1
    return words.tobytes() + code[words.nbytes :]


def assemble(target: str, text: str) -> bytes:
    command = [shutil.which("llvm-mc-22") or "llvm-mc", "-triple=amdgcn", f"-mcpu={target}"]
    listing = subprocess.check_output([*command, "-show-encoding"], input=text, text=True)
    encodings = ",".join(re.findall(r"encoding: \[(.*)\]", listing))
    return bytes(int(byte, 16) for byte in encodings.split(","))


def repair(kernel: Kernel) -> bytes:
    code = kernel.read()
    for old, new in REPAIRS.get((kernel.target, kernel.path.name), ()):
        code = code.replace(assemble(kernel.target, old), assemble(kernel.target, new))
    if kernel.target == "gfx950" and "causal" in kernel.name:
        code = end_tiles_with_barrier(code)
    return wait_for_lds_at_barriers(code) if kernel.path.name in UNWAITED_READS else code
