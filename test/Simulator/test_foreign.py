"""The simulator runs another compiler's kernels correctly, and raises no false alarm."""

import re

import pytest
from foreign_cases import launch, verify
from hipsim import TRITON_TARGETS
from toolchain import disassemble

COUNTS = dict(zip(TRITON_TARGETS, (21, 23, 33, 54, 14, 20, 24), strict=True))

# Triton 3.6.0 swaps A and B of these MFMAs but not their types: triton-lang/triton#9567.
WRONG_OPCODE = [
    (target, f"gemm_{a}_{b}_mfma{size}")
    for target, types in (("gfx942", ("e4m3fnuz", "e5m2fnuz")), ("gfx950", ("e4m3", "e5m2")))
    for a, b in (types, types[::-1])
    for size in (16, 32)
]
UNWAITED_STORE = [("gfx1100", f"gemm_{kind}_wmma_transposed") for kind in ("f16", "bf16", "i8")]


@pytest.mark.parametrize("target", TRITON_TARGETS)
def test_kernels_are_right_and_clean(sim, foreign, target):
    cases = {key: case for key, case in foreign.items() if key[0] == target}
    assert len(cases) == COUNTS[target]
    for key, case in cases.items():
        if key not in WRONG_OPCODE + UNWAITED_STORE:
            outcome, tensors = launch(sim, case)
            outcome.expect_clean()
            verify(case, tensors)


@pytest.mark.parametrize("key", WRONG_OPCODE, ids="-".join)
def test_mixed_fp8_kernels_are_right_once_their_opcode_is(sim, foreign, key):
    case = foreign[key]
    outcome, tensors = launch(sim, case)
    outcome.expect_clean()
    with pytest.raises(AssertionError):
        verify(case, tensors)

    # The opcodes of bf8_fp8 and fp8_bf8 end in binary 01 and 10.
    code = bytearray(case["code"])
    for line in disassemble(case["code"]):
        if line.text.startswith("v_mfma"):
            code[line.offset + 2] ^= 3
    outcome, tensors = launch(sim, case, bytes(code))
    outcome.expect_clean()
    verify(case, tensors)


@pytest.mark.parametrize("key", UNWAITED_STORE, ids="-".join)
def test_store_that_crosses_a_barrier_is_a_true_finding(sim, foreign, key):
    """The loop ends with LDS stores, and reaches its first barrier without waiting for them."""
    case = foreign[key]
    launch(sim, case)[0].expect("lds-race", "ds_store_b128.*had not waited for at the barrier")
    verify(case, launch(sim, case, checks=0)[1])

    lines = disassemble(case["code"])
    barrier = next(i for i, line in enumerate(lines) if line.text == "s_barrier")
    wait = next(line for line in lines[barrier::-1] if line.text.startswith("s_waitcnt"))
    assert re.fullmatch(r"s_waitcnt vmcnt\(\d+\)", wait.text)
    # With lgkmcnt(0) added to that wait, nothing is left to report.
    code = bytearray(case["code"])
    code[wait.offset] &= 0x0F
    code[wait.offset + 1] &= 0xFC
    outcome, tensors = launch(sim, case, bytes(code))
    outcome.expect_clean()
    verify(case, tensors)


@pytest.mark.parametrize("name", ["gemm_f16_split_k", "gemm_f16_large_tile"])
def test_results_do_not_depend_on_threads_or_checks(sim, foreign, name):
    runs = [
        launch(sim, foreign["gfx942", name], threads=threads, checks=checks)
        for threads, checks in ((1, 1), (2, 1), (7, 1), (7, 0))
    ]
    assert len({tensors["c"].memory.tobytes() for _, tensors in runs}) == 1
    assert all(outcome == runs[0][0] for outcome, _ in runs)
