"""Wait states, s_wait_alu and VOPD's banks: code that just keeps a rule, or just breaks it."""

import numpy as np
import pytest
from toolchain import assemble, disassemble, run_tool

F16 = "v_mfma_f32_16x16x16_f16"


@pytest.fixture
def run(sim):
    """Runs assembly whose registers are all zeros."""

    def launch(target, body, edit=lambda code: code, **options):
        setup = [f"v_mov_b32 v{n}, 0" for n in range(64)] + ["s_mov_b64 s[20:21], 0"]
        setup += [f"v_accvgpr_write_b32 a{n}, 0" for n in range(32 * (target == "gfx908"))]
        text = "\n".join([*setup, "s_mov_b32 m0, 0", "s_nop 7", *body.split(";")])
        code = edit(assemble(target, text, lds=256))
        return sim.run(target, code, [np.zeros(64, np.int32) for _ in range(2)], **options)

    return launch


def nops(count):
    return f"s_nop {min(count, 16) - 1};{nops(count - 16)}" if count > 0 else ""


@pytest.mark.parametrize(
    ("target", "first", "count", "second"),
    [
        ("gfx906", "s_setreg_b32 hwreg(1, 0, 2), s20", 2, "s_getreg_b32 s21, hwreg(1)"),
        ("gfx906", "s_mov_b32 m0, 0", 1, "s_movrels_b32 s21, s20"),
        ("gfx942", "s_mov_b32 m0, 0", 1, "global_load_lds_dword v1, s[8:9]"),
        ("gfx906", "v_readfirstlane_b32 s20, v1", 4, "v_readlane_b32 s21, v2, s20"),
        ("gfx90a", "v_cmp_eq_u32 vcc, v1, v2", 4, "v_div_fmas_f32 v3, v4, v5, v6"),
        ("gfx908", "v_not_b32 v1, v2", 2, "v_mov_b32_dpp v3, v1 row_mirror"),
        ("gfx906", "v_cmpx_eq_u32 vcc, v1, v2", 5, "v_mov_b32_dpp v3, v1 row_mirror"),
        ("gfx90a", "global_store_dwordx4 v1, v[4:7], s[8:9]", 1, "v_mov_b32 v7, 1"),
        ("gfx942", "global_store_dwordx3 v1, v[4:6], s[8:9]", 2, "v_mov_b32 v4, 1"),
        (
            "gfx950",
            "v_mov_b32 v2, s8; s_nop 0; v_readfirstlane_b32 s8, v2",
            5,
            "global_load_dword v3, v1, s[8:9]",
        ),
        ("gfx942", "v_readfirstlane_b32 s20, v1", 2, "v_add_u32 v2, s20, v3"),
        ("gfx942", "v_cmpx_eq_u32 vcc, v1, v2", 4, "v_readfirstlane_b32 s20, v3"),
        ("gfx942", "v_not_b32 v1, v2", 1, "v_readlane_b32 s20, v1, 3"),
        ("gfx942", "v_not_b32_sdwa v1, v2 dst_sel:WORD_1", 1, "v_not_b32 v3, v1"),
        ("gfx950", "v_fma_f16 v1, v2, v3, v4 op_sel:[0,0,0,1]", 1, "v_not_b32 v3, v1"),
        ("gfx942", "v_exp_f32 v1, v2", 1, "v_add_f32 v3, v1, v1"),
        ("gfx950", "v_not_b32 v1, v2", 2, "v_permlane32_swap_b32 v3, v1"),
        ("gfx90a", "v_dot4_i32_i8 v1, v2, v3, v4", 3, "v_dot4_i32_i8 v5, v1, v3, v4"),
        ("gfx90a", "v_dot4_i32_i8 v1, v2, v3, v4", 3, "v_dot4_u32_u8 v1, v2, v3, v1"),
        ("gfx908", "v_not_b32 v1, v2", 2, "v_accvgpr_write_b32 a0, v1"),
        ("gfx908", "v_accvgpr_write_b32 a0, v1", 3, "v_accvgpr_read_b32 v2, a0"),
        ("gfx908", "v_mfma_f32_16x16x4f32 a[0:3], v1, v2, a[0:3]", 10, "v_accvgpr_read_b32 v2, a3"),
        ("gfx90a", "v_mfma_f32_32x32x2f32 v[16:31], v1, v2, 0", 19, "ds_write_b32 v1, v31"),
        ("gfx90a", "v_mfma_f64_16x16x4f64 v[8:15], v[2:3], v[4:5], 0", 11, "v_not_b32 v1, v8"),
        ("gfx90a", "v_mfma_f64_16x16x4f64 v[8:15], v[2:3], v[4:5], 0", 18, "ds_write_b32 v1, v8"),
        ("gfx942", "v_not_b32 v3, v1", 2, f"{F16} v[8:11], v[2:3], v[4:5], 0"),
        ("gfx942", f"{F16} v[8:11], v[2:3], v[4:5], 0", 7, "v_not_b32 v1, v8"),
        ("gfx950", f"{F16} v[8:11], v[2:3], v[4:5], 0", 8, "v_not_b32 v11, v1"),
        ("gfx942", f"{F16} v[8:11], v[2:3], v[4:5], v[12:15]", 3, "v_not_b32 v12, v1"),
        ("gfx942", f"{F16} v[8:11], v[2:3], v[4:5], 0", 7, f"{F16} v[12:15], v[8:9], v[4:5], 0"),
        (
            "gfx950",
            f"{F16} v[8:11], v[2:3], v[4:5], 0",
            6,
            f"{F16} v[16:19], v[2:3], v[4:5], v[10:13]",
        ),
        ("gfx942", "v_mfma_f32_16x16x4_f32 v[8:11], v1, v2, 0", 10, "v_not_b32 v1, v8"),
    ],
)
def test_wait_states(run, target, first, count, second):
    run(target, f"{first};{nops(count)}{second}").expect_clean()
    short = f"{first};{nops(count - 1)}{second}"
    run(target, short).expect("wait-states", f"after {count - 1} of the {count} wait states")
    run(target, short, wait_states=0).expect_clean()


@pytest.mark.parametrize(
    ("target", "body"),
    [
        ("gfx942", f"{F16} v[8:11], v[2:3], v[4:5], v[8:11];" * 2),
        ("gfx90a", "v_dot4_i32_i8 v1, v2, v3, v1;" * 2),
        ("gfx942", "v_add_co_u32 v1, vcc, v2, v3; v_addc_co_u32 v4, vcc, v5, v6, vcc"),
        ("gfx942", "v_cmp_eq_u32 vcc, v1, v2; v_cndmask_b32 v3, v4, v5, vcc"),
        ("gfx942", "v_exp_f32 v1, v2; v_log_f32 v3, v1"),
        ("gfx90a", "v_exp_f32 v1, v2; v_add_f32 v3, v1, v1"),
        ("gfx942", "global_store_dwordx2 v1, v[4:5], s[8:9]; v_mov_b32 v4, 1"),
        ("gfx942", "v_readfirstlane_b32 s20, v1; s_mov_b32 s20, 1; v_not_b32 v2, s20"),
        ("gfx1030", "v_not_b32 v1, v2; v_mov_b32_dpp v3, v1 row_mirror"),
        ("gfx1100", ".long 0x7E04AB02, 0x7F04AB82"),  # v_sqrt_f16 on each half of v2.
        ("gfx1151", "v_exp_f32 v1, v2; v_add_f32 v3, v1, v1"),
        ("gfx1201", "s_mov_b32 s20, 1; v_mov_b32 v1, s20"),
    ],
)
def test_what_needs_no_wait(run, target, body):
    run(target, body).expect_clean()


def test_hazard_is_followed_round_a_loop_and_reported_only_if_reached(run):
    loop = """again: v_mov_b32_dpp v3, v1 row_mirror; s_add_u32 s20, s20, 1; s_cmp_lt_u32 s20, 2
              v_not_b32 v1, v2; {} s_cbranch_scc1 again"""
    run("gfx942", loop.format("s_nop 0;")).expect_clean()
    run("gfx942", loop.format("")).expect("wait-states", "reads v1 after 1 of the 2.*v_not_b32")
    run("gfx942", f"s_branch past; {loop.format('')}; past:").expect_clean()


def wmma(result, a, size):
    return f"v_wmma_f32_16x16x16_f16 v[{result}:{result + 7}], v[{a}:{a + size - 1}], " + (
        f"v[56:{55 + size}], 0"
    )


@pytest.mark.parametrize(
    ("target", "first", "enough", "too_little", "second"),
    [
        ("gfx1100", wmma(8, 0, 8), "v_nop", "s_nop 7", wmma(16, 8, 8)),
        ("gfx1201", wmma(8, 0, 4), "v_not_b32 v30, v31", "s_nop 7", wmma(16, 12, 4)),
        (
            "gfx1201",
            "v_cmpx_eq_u32 v1, v2",
            "v_mov_b32 v3, v3",
            "s_nop 7",
            "v_permlane16_b32 v3, v4, 0, 0",
        ),
        *(
            ("gfx1100", "v_exp_f32 v1, v2", enough, too_little, "v_add_f32 v3, v1, v1")
            for enough, too_little in [
                ("s_waitcnt_depctr 0xfff", "s_delay_alu instid0(TRANS32_DEP_1)"),
                ("v_not_b32 v4, v5;" * 6, "v_not_b32 v4, v5;" * 5),
                ("v_log_f32 v4, v5;" * 2, "v_log_f32 v4, v5"),
            ]
        ),
        *(
            ("gfx1201", first, f"s_wait_alu {enough:#x}", f"s_wait_alu {others:#x}", second)
            for first, enough, others, second in [
                ("v_mov_b32 v1, s21; s_mov_b32 s20, 1", 0xFFFE, 0xF1FD, "s_mov_b32 s22, s20"),
                ("v_mov_b32 v1, s20; s_mov_b32 s20, 1", 0xFFFE, 0xF1FD, "v_mov_b32 v1, s20"),
                (
                    "v_mov_b32 v1, s20; v_readlane_b32 s20, v2, 0",
                    0xF1FF,
                    0xFFFC,
                    "v_not_b32 v1, s20",
                ),
                (
                    "v_cmp_eq_u32 vcc_lo, v1, v2; v_cndmask_b32 v3, v4, v5, vcc_lo;"
                    "v_cmp_lt_u32 vcc_lo, v1, v2",
                    0xFFFD,
                    0xF1FE,
                    "v_cndmask_b32 v3, v4, v5, vcc_lo",
                ),
            ]
        ),
    ],
)
def test_rdna_hazards(run, target, first, enough, too_little, second):
    run(target, f"{first};{enough};{second}").expect_clean()
    run(target, f"{first};{too_little};{second}").expect("wait-states", second.split()[0])


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
@pytest.mark.parametrize(
    ("pair", "shift"),
    [
        ("v_dual_add_f32 v10, v4, v20 :: v_dual_mul_f32 v11, v{}, v21", 32),
        ("v_dual_add_f32 v10, v20, v4 :: v_dual_mul_f32 v11, v21, v{}", 41),
        ("v_dual_fmac_f32 v10, v20, v4 :: v_dual_fmamk_f32 v11, v21, 2.5, v{}", 41),
        ("v_dual_mov_b32 v10, v4 :: v_dual_mov_b32 v11, v{}", 32),
    ],
)
def test_dual_issue_banks_are_those_that_the_assembler_knows(run, target, pair, shift):
    """The assembler refuses a conflict, so the register is put into the machine code."""

    def assembles(text):
        try:
            run_tool("llvm-mc", "-triple=amdgcn", f"-mcpu={target}", stdin=text.encode())
        except AssertionError:
            return False
        return True

    for register in range(4, 9):

        def edit(code, register=register):
            line = next(line for line in disassemble(code) if line.text.startswith("v_dual"))
            word = int.from_bytes(code[line.offset : line.offset + 8], "little")
            word ^= (5 ^ register) << shift
            return code[: line.offset] + word.to_bytes(8, "little") + code[line.offset + 8 :]

        outcome = run(target, pair.format(5), edit)
        # RDNA4's guide lets both halves read one register, which the assembler does not know.
        is_shared = (target, register) == ("gfx1201", 4) and "fmamk" not in pair
        is_legal = is_shared or assembles(pair.format(register))
        assert outcome.faults == (set() if is_legal else {"dual-issue"})
