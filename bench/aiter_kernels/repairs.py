"""Adds the barrier or wait that some kernels lack, without moving any other instruction."""

import re
import shutil
import subprocess

import numpy as np

from .problems import Kernel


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
    # A wave starts to load its second tile into LDS while others may still be reading the first's
    # values. The wait that makes room repeats one just before it.
    ("gfx950", "fwd_hd128_bf16_causal.co"): [
        ("s_cbranch_scc1 -4651\ns_waitcnt 0\ns_endpgm", "s_barrier\ns_cbranch_scc1 -4652\ns_endpgm")
    ],
}


# These reach a barrier with LDS reads in flight, and overwrite what those read right after it.
UNWAITED_READS = [f"f4gemm_bf16_per1x32Fp4_BpreShuffle_{m}x256.co" for m in (160, 192, 224)]


def wait_for_lds_at_barriers(code: bytes) -> bytes:
    """Makes each s_waitcnt beside an s_barrier come first, with an lgkmcnt of 0."""
    words = np.frombuffer(code, "<u4", len(code) // 4).copy()
    for at in np.flatnonzero(words == 0xBF8A0000):
        if words[at + 1] >> 16 == 0xBF8C:
            words[[at, at + 1]] = words[at + 1] & 0xFFFFF0FF, words[at]
        elif words[at - 1] >> 16 == 0xBF8C:
            words[at - 1] &= 0xFFFFF0FF
    return words.tobytes() + code[words.nbytes :]


def assemble(target: str, text: str) -> bytes:
    command = [shutil.which("llvm-mc-22") or "llvm-mc", "-triple=amdgcn", f"-mcpu={target}"]
    listing = subprocess.check_output([*command, "-show-encoding"], input=text, text=True)
    encodings = ",".join(re.findall(r"encoding: \[(.*)\]", listing))
    return bytes(int(byte, 16) for byte in encodings.split(","))


def repair(kernel: Kernel) -> bytes:
    code = kernel.path.read_bytes()
    for old, new in REPAIRS.get((kernel.target, kernel.path.name), ()):
        code = code.replace(assemble(kernel.target, old), assemble(kernel.target, new))
    return wait_for_lds_at_barriers(code) if kernel.path.name in UNWAITED_READS else code
