"""Ragged, dynamic, strided, unaligned and empty tensors, against NumPy.

ck-run poisons results and workspace, and reports any store to a gap or a guard byte.
"""

import dataclasses

import numpy as np
import oracle
import pytest
from marks import quick
from oracle import CHANNELS_FIRST, CHANNELS_LAST, Conv, Gemm
from programs import Placement, Program, single_product

LAYOUTS = ["mk,kn->mn", "mk,nk->mn", "km,kn->mn", "km,nk->mn"]
RAGGED = [(1, 1, 1), (259, 131, 67), (1, 130, 33), (70, 1, 257), (33, 65, 1)]


def check(tools, rng, program, problem, types, *options, scalars=()):
    a, b = (oracle.random(rng, problem.shapes[i], types[i]) for i in (0, 1))
    got = tools.run(program, [a, b, *scalars], *options)
    oracle.assert_within(got, *oracle.bounds(problem, a, b, types[2]))


def gemm(layout, sizes):
    return Gemm(layout, dict(zip("mnk", sizes, strict=True)))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("types", [("f16", "f16", "f16"), ("i8", "i8", "i32")], ids=["f16", "i8"])
def test_ragged_and_unit_gemms(tools, rng, types, layout):
    for sizes in RAGGED:
        problem = gemm(layout, sizes)
        check(tools, rng, single_product(problem, *types), problem, types)


@pytest.mark.parametrize(("layout", "target"), [(LAYOUTS[1], "gfx942"), (LAYOUTS[2], "gfx1100")])
def test_one_code_object_serves_all_sizes_and_addresses(tools, rng, layout, target):
    types = "f16", "f16", "f32"
    program = single_product(gemm(layout, (1, 1, 1)), *types, dynamic=True)
    code_object = tools.compile(program, target)
    for sizes in [*RAGGED, (0, 8, 8), (8, 0, 8), (8, 8, 0), (16, 16, 9000)]:
        check(tools, rng, code_object, gemm(layout, sizes), types)

    aligned, kernels = gemm(layout, (128, 128, 128)), []
    for options in [[], ["--offset=arg0=1"], ["--offset=arg1=4"], ["--offset=result0=1"]]:
        check(tools, rng, code_object, aligned, types, *options)
        kernels.append(tools.report["launches"][0]["kernel"])
    # AMD's wide accesses take any address, so sizes alone choose the variant.
    assert len(set(kernels)) == 1
    check(tools, rng, code_object, gemm(layout, (127, 127, 127)), types)
    assert tools.report["launches"][0]["kernel"] != kernels[0]


@pytest.mark.parametrize("op", quick(oracle.ROLES, ["conv"]))
@pytest.mark.parametrize("layouts", [CHANNELS_LAST, CHANNELS_FIRST], ids=["last", "first"])
def test_convolutions_with_everything_dynamic(tools, rng, op, layouts):
    problems = [
        Conv(op, layouts, 2, 2, 32, 16, (3, 3), (8, 8), (), (), (1, 1), (1, 1)),
        Conv(op, layouts, 3, 1, 5, 7, (2, 4), (13, 11), (3, 2), (2, 1), (0, 3), (2, 1)),
        Conv(op, layouts, 6, 2, 1, 1, (9, 9), (10, 12), (2, 4), (1, 2), (4, 4), (4, 4)),
        Conv(op, layouts, 1, 0, 4, 4, (1, 1), (3, 3)),
    ]
    types = "i8", "i8", "i32"
    code_object = tools.compile(single_product(problems[0], *types, dynamic=True))
    for problem in problems:
        scalars = [value for clause in problem.clauses.values() for value in clause]
        scalars += {"conv": (), "conv_bwd_data": problem.input}.get(op, problem.filter)
        check(tools, rng, code_object, problem, types, scalars=scalars)


@pytest.mark.parametrize(
    "problem",
    [
        Gemm("bmk,bnk->bmn", {"b": 3, "m": 33, "n": 20, "k": 48}),
        Gemm("gmokl,lnkgp->pmgno", {"g": 2, "m": 5, "o": 6, "n": 4, "p": 3, "k": 7, "l": 8}),
        Gemm("k,k->", {"k": 1000}),
        Gemm("m,n->mn", {"m": 19, "n": 23}),
        Conv("conv", CHANNELS_LAST, 32, 2, 1, 1, (3, 3), (14, 14), (2, 2), (), (1, 1), (1, 1)),
        Conv("conv", "cwnhd,xkzcy,hkdwn", 1, 2, 9, 8, (2, 3, 2), (5, 6, 7), (1, 2, 3), (2, 1, 1)),
        Conv("conv", CHANNELS_FIRST, 2, 2, 24, 16, (3, 3), (12, 16), (), (), (1, 1), (1, 1)),
    ],
    ids=["batched", "contraction", "dot", "outer", "depthwise", "any_order", "channels_first"],
)
def test_any_axes_without_a_transposing_kernel(tools, rng, problem):
    types = "f16", "f16", "f32"
    check(tools, rng, single_product(problem, *types, schedule="split_k = 1"), problem, types)
    assert len(tools.report["launches"]) == 1


def test_strides_come_from_the_caller(tools, rng):
    problem, program = gemm("mk,kn->mn", (37, 40, 24)), Program()
    open_rows = Placement((1, 1), frozenset([0]))
    a, b = (program.argument("i8", shape, (), open_rows) for shape in problem.shapes[:2])
    program.returns(program.product(problem, a, b, "i32"), Placement((1, 1), frozenset([0, 1])))
    code_object = tools.compile(program)

    a, b = (oracle.random(rng, shape, "i8") for shape in problem.shapes[:2])
    for lda, ldb, result in [(32, 48, "48,1"), (25, 41, "83,2"), (24, 40, "1,37"), (0, 40, "40,1")]:
        rows = np.tile(a[:1], (37, 1)) if lda == 0 else a
        strides = [
            f"--strides={s}" for s in (f"arg0={lda},1", f"arg1={ldb},1", f"result0={result}")
        ]
        np.testing.assert_array_equal(tools.run(code_object, [rows, b], *strides), problem(rows, b))


@pytest.mark.parametrize("op", ["gemm", *oracle.ROLES])
@pytest.mark.parametrize("atomics", [False, True])
def test_split_k_runs_the_epilogue_once(tools, rng, op, atomics):
    problem = Conv(op, CHANNELS_LAST, 1, 4, 72, 72, (3, 3), (9, 9), (2, 2), (), (1, 1), (1, 1))
    problem = gemm("mk,nk->mn", (40, 24, 1000)) if op == "gemm" else problem
    program = Program()
    a, b = (program.argument("bf16", shape) for shape in problem.shapes[:2])
    schedule = f"split_k = 3, atomics = {str(atomics).lower()}"
    y = program.product(problem, a, b, "bf16", schedule=schedule)
    bias = program.argument("bf16")
    program.returns(program.emit(f"ck.bias {y}, {bias} : {{type}}, bf16", y))

    a, b = (oracle.random(rng, shape, "bf16") for shape in problem.shapes[:2])
    ends = [end + end.dtype.type(3) for end in oracle.bounds(problem, a, b, "bf16")]
    oracle.assert_within(tools.run(program, [a, b, 3]), *ends)
    assert tools.report["workspace_bytes"] > 0


def test_few_tiles_split_their_sum_reproducibly(tools, rng):
    problem = gemm("mk,nk->mn", (32, 32, 32768))
    code_object = tools.compile(single_product(problem, "f16", "f16", "f32"))
    inputs = [oracle.random(rng, shape, "f16") for shape in problem.shapes[:2]]
    first, second = (tools.run(code_object, inputs) for _ in range(2))
    assert np.prod(tools.report["launches"][0]["grid"]) > 4
    assert first.tobytes() == second.tobytes()
    oracle.assert_within(first, *oracle.bounds(problem, *inputs, "f32"))


def test_backward_data_multiplies_no_inserted_zeros(tools):
    forward = Conv(
        "conv", CHANNELS_LAST, 1, 8, 64, 64, (3, 3), (32, 32), (2, 2), (), (1, 1), (1, 1)
    )
    # Steps are not rounded up to a depth of prefetch.
    cycles, schedule = [], "split_k = 1, prefetch = 1"
    for problem in (forward, dataclasses.replace(forward, op="conv_bwd_data")):
        program = single_product(problem, "f16", "f16", "f16", schedule=schedule)
        [launch] = tools.verify(program)["launches"]
        cycles.append(launch["matrix_cycles"])
    assert 0 < cycles[1] <= 1.25 * cycles[0]


@pytest.mark.parametrize(
    ("problem", "types"),
    [
        (
            Conv(
                "conv_bwd_data",
                CHANNELS_LAST,
                1,
                2,
                64,
                3,
                (7, 7),
                (91, 86),
                (2, 2),
                (),
                (3, 3),
                (3, 2),
            ),
            ("f16", "f16", "f16"),
        ),
        (
            Conv(
                "conv_bwd_data",
                CHANNELS_FIRST,
                2,
                1,
                256,
                2,
                (5,),
                (25000,),
                (3,),
                (2,),
                (4,),
                (1,),
            ),
            ("i8", "i8", "i32"),
        ),
    ],
)
def test_the_gradient_of_few_channels_goes_through_columns(tools, rng, problem, types):
    check(tools, rng, single_product(problem, *types), problem, types)
    assert len(tools.report["launches"]) == 2


def test_the_last_band_of_tiles_may_be_short(tools, rng):
    # The rows are a multiple of the band's height, but their tiles are not.
    problem, types = Gemm("amk,nk->amn", {"a": 4, "m": 24, "n": 127, "k": 8}), ("i8", "i8", "i32")
    program = Program()
    a, b = (program.argument("i8", shape, [0]) for shape in problem.shapes[:2])
    schedule = "tile = [128, 64, 32]"
    program.returns(program.product(problem, a, b, "i32", schedule=schedule, dynamic=[0, 2]))
    check(tools, rng, program, problem, types)


def test_a_lane_keeps_its_own_bounds_beside_a_shifted_step(tools):
    # LLVM would add each lane's row to the step's on the scalar unit.
    geometry = (5, 3), (12, 15), (2, 4), (3, 1), (4, 4), (1, 2)
    problem = Conv("conv_bwd_weight", "nhwc,kyxc,nhwk", 1, 1, 67, 1, *geometry)
    schedule = "tile = [32, 64, 64], waves = [1, 1], split_k = 4"
    tools.verify(single_product(problem, "f16", "f16", "f32", schedule=schedule), "--target=gfx90a")
