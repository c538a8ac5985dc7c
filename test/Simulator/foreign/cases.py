"""Lists the code objects to build for each target."""

import functools
import itertools
from collections.abc import Iterator

from problems import Case, Problem, Tuning, conv_problem, gemm_problem, mx_problem, softmax_problem

CDNA = ("gfx908", "gfx90a", "gfx942", "gfx950")
RDNA = ("gfx1030", "gfx1100", "gfx1201")

NamedProblem = tuple[str, Problem, Tuning]


def _pairs(first: str, second: str) -> list[str]:
    return [first, second, f"{first}_{second}", f"{second}_{first}"]


def _plain_gemm(edge: int, elements: str, depth: int, precision: str = "ieee") -> Problem:
    """Describe an unmasked GEMM of 2 x 3 square tiles and four K steps."""
    shape, tile = (2 * edge, 3 * edge, 4 * depth), (edge, edge, depth)
    return gemm_problem(elements, shape, tile, precision=precision)


def _mfma_cases(target: str) -> Iterator[NamedProblem]:
    """Yield one GEMM for each MFMA instruction that Triton selects on `target`."""
    depths = {"f32": 16, "f16": 32, "bf16": 32, "i8": 64}
    if target == "gfx942":
        depths |= dict.fromkeys(_pairs("e4m3fnuz", "e5m2fnuz"), 32)
    if target == "gfx950":
        depths |= dict.fromkeys(_pairs("e4m3", "e5m2"), 32)
    for size in (16, 32):
        # The 16x16 cases use buffer instructions, the 32x32 cases global ones.
        tuning = Tuning(matrix_instr_nonkdim=size, buffer_ops=size == 16)
        edge = 2 * size
        plain = functools.partial(_plain_gemm, edge)
        for elements, depth in depths.items():
            yield f"gemm_{elements}_mfma{size}", plain(elements, depth), tuning
        if target != "gfx908" and size == 16:
            yield "gemm_f64_mfma16", plain("f64", 16), tuning
        if target == "gfx90a" and size == 16:
            yield "gemm_bf16_mfma16_short_k", plain("bf16", 8), tuning
        if target == "gfx942":
            yield f"gemm_tf32_mfma{size}", plain("f32", 16, precision="tf32"), tuning
        if target == "gfx950":
            # A short K tile selects the gfx942 instructions, a long one f8f6f4.
            for elements, depth in (("f16", 256), ("bf16", 256), ("i8", 512)):
                name = f"gemm_{elements}_mfma{size}_short_k"
                yield name, plain(elements, depth // size), tuning
            for elements in _pairs("e4m3", "e5m2"):
                name = f"gemm_{elements}_mfma{size}_long_k"
                yield name, plain(elements, 2048 // size), tuning
            for elements in ("e4m3_e5m2", "e2m1_e2m1", "e4m3_e2m1"):
                problem = mx_problem(elements, (2 * edge, 3 * edge, 384), (edge, edge, 128))
                yield f"gemm_mx_{elements}_mfma{size}", problem, tuning
    # Tiles four rows or four columns wide select the 16-block 4x4 instructions.
    for elements in ("f32", "f16", "bf16", "i8"):
        depth = 32 if elements == "f32" else 64
        if elements in ("f32", "bf16"):
            problem = gemm_problem(elements, (12, 128, 3 * depth), (4, 64, depth))
        else:
            problem = gemm_problem(elements, (128, 12, 3 * depth), (64, 4, depth))
        yield f"gemm_{elements}_mfma4", problem, Tuning(num_warps=1, num_stages=1)


def _rdna_cases(target: str) -> Iterator[NamedProblem]:
    """Yield one GEMM for each WMMA, dot or FMA form that Triton selects on `target`."""
    wmma = {
        "gfx1030": [],
        "gfx1100": ["f16", "bf16", "i8"],
        "gfx1201": ["f16", "bf16", "i8", "e4m3", "e5m2"],  # mixed fp8 does not compile
    }[target]
    for elements in wmma:
        problem = gemm_problem(elements, (64, 96, 128), (32, 32, 32))
        yield f"gemm_{elements}_wmma", problem, Tuning()
        problem = gemm_problem(elements, (128, 96, 128), (64, 32, 32), order="crr")
        yield f"gemm_{elements}_wmma_transposed", problem, Tuning(buffer_ops=False)
    # Tiles narrower than 16 fall back to the vector ALU even where WMMA exists.
    for elements in ("f64", "f32", "f16", "bf16", "i8"):
        problem = gemm_problem(elements, (64, 24, 64), (32, 8, 16))
        yield f"gemm_{elements}_valu", problem, Tuning(buffer_ops=elements != "f32")


def _common_cases(target: str) -> Iterator[NamedProblem]:
    """Yield the masked, fused, atomic and cross-lane cases that every target gets."""
    default, flat = Tuning(), Tuning(buffer_ops=False)
    tile = (32, 32, 16 if target == "gfx1030" else 32)
    deep = (32, 32, 32 if target in RDNA else 64)

    problem = gemm_problem("f16", (70, 45, 107), tile, out="f16", order="rrr", pad=3)
    yield "gemm_f16_ragged", problem, default
    problem = gemm_problem("bf16", (48, 80, 112), tile, out="bf16", order="crc", pad=16)
    yield "gemm_bf16_ragged", problem, flat
    problem = gemm_problem("i8", (75, 80, 208), deep, out="i8", epilogue="requant")
    yield "gemm_i8_requant", problem, default
    problem = gemm_problem("f16", (64, 96, 96), tile, epilogue="tanh")
    yield "gemm_f16_tanh", problem, flat
    problem = gemm_problem("bf16", (64, 64, 96), tile, out="bf16", epilogue="silu")
    yield "gemm_bf16_silu", problem, default
    problem = gemm_problem("f16", (50, 64, 304), tile, split_k=3)
    yield "gemm_f16_split_k", problem, default
    problem = gemm_problem("i8", (64, 64, 384), deep, split_k=2)
    yield "gemm_i8_split_k", problem, flat
    problem = conv_problem("f16", (2, 7, 9, 48), (48, 3, 3), tile, out="f16")
    yield "conv2d_f16", problem, default
    yield "softmax_f32", softmax_problem("f32", (5, 777), 1, pad=2), flat
    if target in ("gfx942", "gfx950"):
        # The tile and schedule of a production GEMM, on a small problem.
        problem = gemm_problem("f16", (512, 256, 256), (256, 256, 64), out="f16")
        tuning = Tuning(num_warps=8, matrix_instr_nonkdim=16, waves_per_eu=2)
        yield "gemm_f16_large_tile", problem, tuning
    if target == "gfx950":
        problem = gemm_problem("f16", (128, 128, 256), (64, 64, 64), order="rrr")
        yield "gemm_f16_async_buffer", problem, Tuning(async_copy=True)
        yield "gemm_f16_async_global", problem, Tuning(async_copy=True, buffer_ops=False)
        problem = gemm_problem("i8", (128, 128, 256), (64, 64, 64), order="crr")
        yield "gemm_i8_transposed", problem, default


def all_cases() -> Iterator[Case]:
    """Yield every case of every target."""
    for target in CDNA + RDNA:
        specific = _mfma_cases(target) if target in CDNA else _rdna_cases(target)
        for name, problem, tuning in itertools.chain(specific, _common_cases(target)):
            yield Case(target, name, problem, tuning)
