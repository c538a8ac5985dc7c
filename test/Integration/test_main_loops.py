"""The assembly of large problems takes the tuned path."""

import codegen
import pytest
from marks import quick

WIDE_LOAD = r"buffer_load_(dwordx4|b128)$"


def main_kernel(name, target="gfx942"):
    return codegen.get_main_kernel(codegen.get_kernels(codegen.PROGRAMS[name], target))


@pytest.mark.parametrize("target", ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"])
@pytest.mark.parametrize(
    ("name", "most_vector"), [("f16 GEMM 4096^3", 8), ("CK's f16 convolution", 25)]
)
def test_loop_is_lean(name, most_vector, target):
    kernel = main_kernel(name, target)
    assert kernel.scratch_bytes == 0
    assert kernel.count("(buffer|global|flat)_load") == kernel.count(WIDE_LOAD) > 0
    assert kernel.vector_per_1000_cycles(target) <= most_vector


@pytest.mark.parametrize(
    ("name", "most_vector"), [("f16 GEMM 4096^3", 1), ("CK's f16 convolution", 8)]
)
def test_loop_is_leanest_on_gfx942(name, most_vector):
    assert main_kernel(name).vector_per_1000_cycles("gfx942") <= most_vector


def test_a_long_epilogue_does_not_spill():
    assert main_kernel("the same with GELU").scratch_bytes == 0


def test_dynamic_sizes_cost_the_loop_little():
    # Without a fixed tile, the static one would fit its own to the chip.
    fixed = "%arg1 {schedule = #ck.schedule<tile = [256, 256, 64], waves = [2, 4]>} :"
    static, dynamic = (
        codegen.get_main_kernel(
            codegen.get_kernels(codegen.PROGRAMS[name].replace("%arg1 :", fixed), "gfx942")
        )
        for name in ("f16 GEMM 4096^3", "the same of any size")
    )
    assert dynamic.matrix_cycles("gfx942") == static.matrix_cycles("gfx942")
    assert dynamic.loop.total() <= 1.1 * static.loop.total()


@pytest.mark.parametrize(
    "target", quick(["gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250"], ["gfx942"])
)
def test_the_loop_has_no_bank_conflicts(tools, target):
    report = tools.verify(codegen.PROGRAMS["f16 GEMM 4096^3"], f"--target={target}", "--sample=2")
    [launch] = report["launches"]
    assert launch["lds"]["bank_conflict_cycles"] == 0 < launch["lds"]["cycles"]
