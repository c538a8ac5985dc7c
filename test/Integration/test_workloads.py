"""The problems of workloads/, against the CPU reference and with the simulator's checks on.

Of a large problem only a sample of tiles is run; its test's name then ends in `sampled`.
"""

import csv
import itertools
import math
import operator

import pytest
from oracle import CHANNELS_FIRST, CHANNELS_LAST, CK_LAYOUTS, GROUPS_FIRST, Conv, Gemm
from programs import single_product

from tools import ROOT

# Problems with more multiplications or elements than these are sampled.
MAX_WORK, MAX_ELEMENTS = 100_000_000, 2_000_000

# What the default suite runs: one case each of these rows.
CROSS_SECTION = {
    *("bwd_data_xdl_2d_02", "bwd_data_xdl_2d_04", "bwd_data_xdl_2d_10", "bwd_data_xdl_2d_11"),
    *("bwd_data_xdl_3d_04", "bwd_data_wmma_2d_06", "bwd_data_wmma_3d_03", "vector_rejects_c257"),
    *("bwd_weight_1d_02", "bwd_weight_2d_07", "bwd_weight_3d_03", "stride_exceeds_filter"),
    *("bwd_data_large_3d_01", "over_2_gib", "fwd_large_2d_02", "fwd_large_3d_01"),
    *("one_sided_padding", "ragged_k", "very_tall"),
}


def read(pattern):
    for path in sorted((ROOT / "workloads").glob(pattern)):
        with path.open(newline="") as file:
            yield from csv.DictReader(file)


def conv_of(row, op, layouts):
    lists = ["filter", "input", "stride", "dilation", "pad_begin", "pad_end"]
    geometry = [tuple(map(int, row[column].split("x"))) for column in lists]
    return Conv(op, layouts, *(int(row[column]) for column in "gnkc"), *geometry)


def gemm_of(row):
    a = "mk" if row["layout_a"] == "row" else "km"
    b = "kn" if row["layout_b"] == "row" else "nk"
    return Gemm(f"b{a},b{b}->bmn", {"b": int(row["batch"])} | {c: int(row[c]) for c in "mnk"})


def count_tiles_to_run(problem):
    """0 stands for all."""
    elements = math.prod(problem.shapes[2])
    if elements <= MAX_ELEMENTS and elements * problem.sum_length <= MAX_WORK:
        return 0
    return min(max(MAX_WORK // 2 // (128 * 128 * problem.sum_length), 3), 32)


def case(row, problem, dtype, target="gfx942", split_k=None, tier="full"):
    """`tier` is "default", "full", or "exhaustive" for a case that the others nearly cover."""
    words = [row["name"], problem.terms[2], problem.terms[1], dtype, target]
    words += [f"split{split_k}"] if split_k else []
    words += ["sampled"] if count_tiles_to_run(problem) else []
    marks = {"default": [], "full": ["full"], "exhaustive": ["full", "exhaustive"]}[tier]
    marks = [getattr(pytest.mark, name) for name in marks]
    return pytest.param(problem, dtype, target, split_k, id="-".join(words), marks=marks)


def forward_cases():
    def tier(row, is_first=True):
        return "default" if is_first and row["name"] in CROSS_SECTION else "full"

    for row in read("ck/gemm_test.csv"):
        for dtype in ["f32", "f16", "bf16", "i8"]:
            yield case(row, gemm_of(row), dtype)
    for row in read("ck/gemm_standalone*.csv"):
        yield case(row, gemm_of(row), "f16")
    for row in read("ck/gemm_quantization.csv"):
        yield case(row, gemm_of(row), "i8")
    for row in read("regressions/gemm.csv"):
        yield case(row, gemm_of(row), row["dtype"], tier=tier(row))

    settings = [("f16", CHANNELS_LAST), ("f32", CHANNELS_LAST), ("bf16", CHANNELS_FIRST)]
    settings.append(("i8", GROUPS_FIRST))
    for row in read("ck/conv_fwd_*.csv"):
        for i, (dtype, layouts) in enumerate(settings):
            yield case(row, conv_of(row, "conv", layouts), dtype, tier=tier(row, i == 0))
    for row in read("regressions/conv.csv"):
        if row["op"] == "fwd":
            layouts = CHANNELS_LAST if row["layout"] == "channels_last" else CHANNELS_FIRST
            yield case(row, conv_of(row, "conv", layouts), row["dtype"], tier=tier(row))


def backward_cases():
    """Each row in every setting. The forward large cases get the same, split-K apart."""
    rows = [(row, "conv_bwd_data") for row in read("ck/conv_bwd_data_*.csv")]
    rows += [(row, "conv_bwd_weight") for row in read("ck/conv_bwd_weight_*.csv")]
    rows += [(r, "conv_" + r["op"]) for r in read("regressions/conv.csv") if r["op"] != "fwd"]
    chips = [(dtype, "gfx942") for dtype in ["f32", "f16", "bf16"]]
    chips += itertools.product(["f16", "i8"], ["gfx1100", "gfx1201"])
    plans = list(itertools.product(CK_LAYOUTS, [1, 2]))

    for number, (row, op) in enumerate(rows):
        for (i, chip), (j, (layouts, split_k)) in itertools.product(
            *map(enumerate, (chips, plans))
        ):
            # Eight cases show a row every type, target, layout and split once at least.
            tier = "full" if i == (j + number) % len(chips) else "exhaustive"
            if tier == "full" and j == number % len(plans) and row["name"] in CROSS_SECTION:
                tier = "default"
            yield case(row, conv_of(row, op, layouts), *chip, split_k, tier)
    for row in read("ck/conv_fwd_large_cases.csv"):
        for chip in chips[3:]:
            yield case(row, conv_of(row, "conv", CHANNELS_LAST), *chip)


@pytest.mark.parametrize(
    ("problem", "dtype", "target", "split_k"), [*forward_cases(), *backward_cases()]
)
def test_workload(tools, problem, dtype, target, split_k):
    schedule = f"split_k = {split_k}" if split_k else ""
    program = single_product(problem, dtype, dtype, dtype, schedule=schedule)
    report = tools.verify(program, f"--target={target}", f"--sample={count_tiles_to_run(problem)}")
    [result] = report["results"]
    assert result["verification"]["compared"] > 0
    # Stores that an overflow had dropped would simply be missing from the sample.
    if "sampled" in result and problem.op != "conv_bwd_data":
        assert result["sampled"]["first"] == [0] * len(problem.shapes[2])
        assert result["sampled"]["last"] == [extent - 1 for extent in problem.shapes[2]]
    elif "sampled" in result and not any(map(operator.mod, problem.input, problem.stride)):
        # With other sizes the last phase is short, and its last tile may rightly store nothing.
        assert result["sampled"]["last"][problem.terms[2].index("n")] == problem.n - 1
