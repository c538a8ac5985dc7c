"""Each product that has code of its own takes that code, and agrees with NumPy."""

import dataclasses
import re

import numpy as np
import oracle
import pytest
from marks import quick
from oracle import CHANNELS_FIRST, CHANNELS_LAST, Conv, Gemm
from programs import Program, Value, single_product

from tools import BUILD, disassemble, execute

DIRECTIONS = ["conv", "conv_bwd_data", "conv_bwd_weight"]
F16 = "f16", "f16", "f32"
NK = "mk,nk->mn"
# On a chip this small, a small problem pays for a copy or a stencil.
SMALL = "gfx1036"


def show_kernels(tools, program, target):
    steps = "--ck-fuse-epilogues --ck-fuse-kernels --convert-ck-to-kernel --ck-specialize"
    steps = f"--ck-set-target=target={target} {steps} --ck-fold-copies --ck-choose-schedule"
    return execute(BUILD / "bin/ck-opt", *steps.split(), tools.file(program)).out


def run(tools, program, target, inputs):
    """Returns the result and the opcodes."""
    code = tools.compile(program, target)
    return tools.run(code, inputs), " ".join(set().union(*disassemble(code).values()))


def check(tools, rng, problem, target, types=F16, **options):
    """Returns the opcodes."""
    a, b = (oracle.random(rng, problem.shapes[i], types[i]) for i in (0, 1))
    got, opcodes = run(tools, single_product(problem, *types, **options), target, [a, b])
    oracle.assert_within(got, *oracle.bounds(problem, a, b, types[2]))
    return opcodes


def padded_conv(op, layouts, gnkc, side, stride=1):
    return Conv(op, layouts, *gnkc, (3, 3), (side, side), (stride, stride), (), (1, 1), (1, 1))


@pytest.mark.parametrize("op", DIRECTIONS)
def test_channels_first_operands_are_copied(tools, rng, op):
    problem = padded_conv(op, CHANNELS_FIRST, (1, 2, 48, 40), 21)
    assert "ck_kernel.map" in show_kernels(tools, single_product(problem, *F16), SMALL)
    check(tools, rng, problem, SMALL)


def test_a_sample_sees_whole_copies(tools):
    program = single_product(padded_conv("conv", CHANNELS_FIRST, (1, 8, 48, 40), 21), *F16)
    *copies, _ = tools.verify(program, f"--target={SMALL}", "--sample=2")["launches"]
    assert copies and tools.report["results"][0]["sampled"]["elements"] < 8 * 48 * 21 * 21


def test_a_sample_of_a_split_sum_in_clusters(tools):
    schedule = "tile = [32, 32, 64], copy = engine, split_k = 2, cluster = [2, 2]"
    program = single_product(Gemm(NK, dict.fromkeys("mnk", 256)), *F16, schedule=schedule)
    tools.verify(program, "--target=gfx1250", "--sample=5")


def test_a_constant_filter_is_repacked_at_compile_time(tools, rng):
    problem = padded_conv("conv", "ndhwgc,gkczyx,ndhwgk", (1, 1, 24, 32), 6)
    x, w = (oracle.random(rng, shape, "f16") for shape in problem.shapes[:2])
    program = Program()
    image = program.argument("f16", x.shape)
    text = f'arith.constant dense<"0x{w.tobytes().hex()}"> : {{type}}'
    constant = program.emit(text, Value("", "f16", w.shape))
    program.returns(program.product(problem, image, constant, "f32", schedule="split_k = 1"))
    got, opcodes = run(tools, program, "gfx942", [x])
    oracle.assert_within(got, *oracle.bounds(problem, x, w, "f32"))
    assert len(tools.report["launches"]) == 1 and "load_ushort" not in opcodes


@pytest.mark.parametrize("layouts", [CHANNELS_LAST, CHANNELS_FIRST])
@pytest.mark.parametrize("op", DIRECTIONS)
@pytest.mark.parametrize(("channels", "stride"), [(1, 1), (2, 1), (1, 2)])
def test_narrow_groups(tools, rng, op, layouts, channels, stride):
    problem = padded_conv(op, layouts, (64 // channels, 4, channels, channels), 29, stride)
    if stride == 1:
        assert "unrolled" in show_kernels(tools, single_product(problem, *F16), SMALL)
    check(tools, rng, problem, SMALL)


@pytest.mark.parametrize("op", DIRECTIONS)
def test_an_infinity_stays_in_its_group(tools, rng, op):
    problem = padded_conv(op, CHANNELS_LAST, (16, 4, 4, 4), 15)
    a, b = (oracle.random(rng, shape, "f16") for shape in problem.shapes[:2])
    ends = oracle.bounds(problem, a, b, "f32")
    a[..., 5, :] = np.inf
    got, _ = run(tools, single_product(problem, *F16), SMALL, [a, b])
    axis = problem.terms[2].index("g")
    oracle.assert_within(*(np.delete(array, 5, axis) for array in (got, *ends)))


@pytest.mark.parametrize("layout", [NK, "mk,kn->mn"])
def test_an_odd_side_keeps_wide_stores(tools, rng, layout):
    opcodes = check(tools, rng, Gemm(layout, {"m": 40, "n": 1037, "k": 64}), "gfx942")
    assert "buffer_store_dwordx4" in opcodes


def test_dynamic_rows_take_tiles_that_suit_them(tools, rng):
    program = Program()
    a, b = program.argument("f16", (1, 256), [0]), program.argument("f16", (4096, 256))
    problem = Gemm(NK, {"m": 1, "n": 4096, "k": 256})
    code = tools.compile(program.returns(program.product(problem, a, b, "f32", dynamic=[0])))
    kernels = set()
    for rows in (1, 70, 600):
        problem = dataclasses.replace(problem, extents=problem.extents | {"m": rows})
        a, b = (oracle.random(rng, shape, "f16") for shape in problem.shapes[:2])
        oracle.assert_within(tools.run(code, [a, b]), *oracle.bounds(problem, a, b, "f32"))
        kernels.add(tools.report["launches"][0]["kernel"])
    assert len(kernels) == 3


def test_an_assertion_spares_variants(tools):
    def count_variants(assertion):
        text = f"""func.func @f(%a: tensor<?x4096xf16>, %b: tensor<4096x4096xf16>)
            -> tensor<?x4096xf16> {{
          %zero = arith.constant 0 : index
          %most = arith.constant 16 : index
          %rows = tensor.dim %a, %zero : tensor<?x4096xf16>
          %few = arith.cmpi sle, %rows, %most : index
          {assertion}
          %c = ck.gemm "{NK}" %a, %b
              : tensor<?x4096xf16>, tensor<4096x4096xf16> -> tensor<?x4096xf16>
          return %c : tensor<?x4096xf16>
        }}"""
        return show_kernels(tools, text, "gfx942").count("ck_kernel.matmul")

    assert count_variants('cf.assert %few, "too many rows"') <= 2 < count_variants("")


def test_ocp_fp8_is_recoded_on_gfx942(tools, rng):
    problem = Gemm(NK, {"m": 256, "n": 40, "k": 128})
    a, b = (oracle.random(rng, shape, "f8E4M3FN") for shape in problem.shapes[:2])
    # Each row has another code: both zeros, denormals, the largest values and NaN.
    a[:, 3] = np.arange(256, dtype=np.uint8).view(a.dtype)
    got, opcodes = run(tools, single_product(problem, *["f8E4M3FN"] * 2, "f32"), "gfx942", [a, b])
    is_nan = np.isnan(a[:, 3])
    assert "fp8_fp8" in opcodes and np.isnan(got[is_nan]).all()
    ends = oracle.bounds(problem, a, b, "f32")
    oracle.assert_within(*(array[~is_nan] for array in (got, *ends)))


def count_blocks(shape, block):
    return tuple(-(-extent // size) for extent, size in zip(shape, block, strict=True))


def dequantize(program, shape, stored, scale_type, block):
    x = program.argument(stored, shape)
    scale = program.argument(scale_type, count_blocks(shape, block))
    text = f"ck.dequant {x}, {scale} block {block} : {x.type}, {scale.type} -> {{type}}"
    return program.emit(text, x, "bf16")


def scaled_product(rng, problem, stored, scale_type, blocks, **options):
    """The program, its inputs, and the two operands with their scales but no rounding."""
    program, operands, inputs, exact = Program(), [], [], []
    for shape, block in zip(problem.shapes, blocks, strict=False):
        operands.append(dequantize(program, shape, stored, scale_type, block))
        counts = count_blocks(shape, block)
        inputs += [oracle.random(rng, shape, stored), oracle.random(rng, counts, scale_type)]
        spread = np.kron(inputs[-1].astype(np.float64), np.ones(block))[: shape[0], : shape[1]]
        exact.append(inputs[-2].astype(np.float64) * spread)
    return program.returns(program.product(problem, *operands, "f32", **options)), inputs, exact


def assert_is_product(got, problem, a, b):
    oracle.assert_within(
        got, *oracle.bounds(problem, a, b, "f32", (problem.sum_length + 4) / 2**23)
    )


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1201", "gfx1250"])
@pytest.mark.parametrize("blocks", [([1, 128], [128, 128]), ([1, 384], [1, 384])])
def test_scales_go_to_partial_sums(tools, rng, target, blocks):
    problem = Gemm(NK, {"m": 70, "n": 200, "k": 384})
    program, inputs, exact = scaled_product(rng, problem, "f8E4M3FN", "f32", blocks)
    got, opcodes = run(tools, program, target, inputs)
    assert re.search("fp8_fp8|f8f6f4", opcodes)
    assert_is_product(got, problem, *exact)


def test_a_compute_type_asks_for_the_rounding(tools, rng):
    problem, blocks = Gemm(NK, {"m": 70, "n": 200, "k": 384}), ([1, 128], [128, 128])
    program, inputs, exact = scaled_product(
        rng, problem, "f8E4M3FN", "f32", blocks, clauses="compute(bf16)"
    )
    rounded = (oracle.convert(x.astype(np.float32), "bf16") for x in exact)
    assert_is_product(run(tools, program, "gfx950", inputs)[0], problem, *rounded)


@pytest.mark.parametrize("stored", ["f8E4M3FN", "f4E2M1FN"])
@pytest.mark.parametrize(
    ("target", "copy"), [("gfx950", "registers"), ("gfx1250", "registers"), ("gfx1250", "engine")]
)
def test_mx_scales_go_to_the_instruction(tools, rng, stored, target, copy):
    problem, blocks = Gemm(NK, {"m": 70, "n": 200, "k": 640}), [[1, 32]] * 2
    program, inputs, exact = scaled_product(
        rng, problem, stored, "f8E8M0FNU", blocks, schedule=f"copy = {copy}"
    )
    got, opcodes = run(tools, program, target, inputs)
    assert "_scale_f32_16x16x128_f8f6f4" in opcodes
    assert_is_product(got, problem, *exact)


@pytest.mark.parametrize("stored", quick(["f8E4M3FN", "f4E2M1FN"], ["f4E2M1FN"]))
@pytest.mark.parametrize(("target", "launches"), [("gfx950", 3), ("gfx1250", 1)])
def test_a_large_mx_product(tools, stored, target, launches):
    """Its scales are repacked where that pays, and are copied beside the operands."""
    problem, program = Gemm(NK, {"m": 5000, "n": 5000, "k": 7168}), Program()
    operands = [
        dequantize(program, shape, stored, "f8E8M0FNU", [1, 32]) for shape in problem.shapes[:2]
    ]
    program.returns(program.product(problem, *operands, "bf16"))
    report = tools.verify(program, f"--target={target}", "--sample=2")
    assert len(report["launches"]) == launches
    assert report["launches"][-1]["lds"]["bank_conflict_cycles"] == 0
    assert not any(kernel["vgpr_spills"] for kernel in report["kernels"].values())


def test_rows_may_share_their_mx_scales(tools, rng):
    problem, blocks = Gemm(NK, {"m": 16, "n": 16, "k": 256}), [[16, 32]] * 2
    program, inputs, exact = scaled_product(
        rng, problem, "f8E4M3FN", "f8E8M0FNU", blocks, schedule="copy = registers"
    )
    assert_is_product(run(tools, program, "gfx1250", inputs)[0], problem, *exact)


@pytest.mark.parametrize("layout", [NK, "km,kn->mn"])
@pytest.mark.parametrize("dtype", ["bf16", "i8"])
@pytest.mark.parametrize("cluster", [[1, 1], [2, 1], [2, 4]])
def test_tensor_dma(tools, rng, layout, dtype, cluster):
    problem = Gemm(layout, {"m": 112, "n": 240, "k": 336})
    schedule = f"tile = [32, 64, 64], copy = engine, cluster = {cluster}"
    types = dtype, dtype, "i32" if dtype == "i8" else "f32"
    opcodes = check(tools, rng, problem, "gfx1250", types, schedule=schedule)
    assert "tensor_load_to_lds" in opcodes and "ds_store" not in opcodes
    assert ("ds_load_tr" in opcodes) == (layout != NK)


@pytest.mark.parametrize(
    ("target", "schedule", "message"),
    [
        ("gfx942", "cluster = [2, 1]", "gfx942 has no clusters"),
        ("gfx1250", "cluster = [8, 4]", "a power of two of workgroups up to 16, but this has 32"),
        ("gfx1250", "cluster = [2, 1], grid = persistent", "needs 'grid = tiles'"),
        ("gfx1250", "cluster = [1, 4], tile = [64, 128, 64]", "needs a multiple of 4 tiles"),
    ],
)
def test_a_cluster_that_cannot_be_had(tools, target, schedule, message):
    program = single_product(Gemm(NK, dict.fromkeys("mnk", 256)), *F16, schedule=schedule)
    assert message in tools.ck_run(program, f"--target={target}", status=1).err


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
@pytest.mark.parametrize("stored", ["ui4", "i8"])
def test_weights_bypass_shared_memory(tools, rng, target, stored):
    problem, program = Gemm(NK, {"m": 5, "n": 72, "k": 640}), Program()
    a, weights = (
        program.argument("bf16", (5, 640)),
        dequantize(program, (72, 640), stored, "bf16", [1, 128]),
    )
    schedule = "tile = [16, 64, 128], waves = [1, 2], copy = registers, loaders = 0, prefetch = 2"
    program.returns(program.product(problem, a, weights, "f32", schedule=schedule))
    lowered = execute(
        BUILD / "bin/ck-opt",
        *(f"--ck-pipeline=target={target}", "--mlir-print-ir-after=convert-kernel-to-wave"),
        tools.file(program),
    )
    assert lowered.err.count("ck_wave.alloc_shared") == 1
    kinds = ((5, 640), "bf16"), ((72, 640), stored), ((72, 5), "bf16")
    x, q, scales = inputs = [oracle.random(rng, *kind) for kind in kinds]
    exact = q.astype(np.float64) * np.repeat(scales.astype(np.float64), 128, 1)
    assert_is_product(run(tools, program, target, inputs)[0], problem, x, exact.astype(x.dtype))
