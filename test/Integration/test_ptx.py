"""Without a GPU: ptxas assembles every family of NVIDIA kernels, and none spills."""

import json
import re

import pytest
import random_graphs
import shapes
from marks import quick_pairs
from oracle import CHANNELS_FIRST, CHANNELS_LAST, Conv, Gemm
from products import build_fused
from programs import single_product
from ptx_tools import assemble, translate
from silicon.operators import list_operators

from tools import ROOT

F16, I8 = ("f16",) * 3, ("i8", "i8", "i32")


def gemm(layout="mk,nk->mn", m=2048, n=2048, k=2048):
    return Gemm(layout, {"m": m, "n": n, "k": k})


def conv(op, layouts=CHANNELS_LAST, groups=1, k=128, c=128, size=28, stride=1):
    geometry = (3, 3), (size, size), (stride, stride), (1, 1), (1, 1), (1, 1)
    return Conv(op, layouts, groups, 128, k, c, *geometry)


def operator(name):
    return next(o for o in list_operators() if o.name == name).to_entry().source


# A program, and what its PTX must have for sm_80 and for sm_90a.
FAMILIES = {
    "f16": (single_product(gemm(), *F16), r"cp\.async\.cg.*mma\.sync", r"wgmma\S*f16"),
    "transposed": (single_product(gemm("km,kn->mn"), *["bf16"] * 3), r"x4\.trans", "1, 1, 1, 1;"),
    "skinny": (single_product(gemm(m=8), *F16, schedule="copy = direct"), "ldmatrix", "ldmatrix"),
    "tf32": (single_product(gemm(), *["f32"] * 3, clauses="compute(tf32)"), "k8", r"wgmma\S*tf32"),
    "i8": (single_product(gemm(), "ui8", "i8", "i32"), r"k32\S*u8\.s8", r"wgmma\S*u8\.s8"),
    "fp8": (single_product(gemm(), "f8E4M3FN", "f8E5M2", "f16"), "m16n8k16", r"wgmma\S*e4m3\.e5m2"),
    "f64": (single_product(gemm(), *["f64"] * 3), r"m8n8k4\S*f64", r"m16n8k8\S*f64"),
    "f32": (single_product(gemm("mk,kn->mn"), *["f32"] * 3), *[r"cp\.async.*fma\.rn\.f32"] * 2),
    "strict fp8": (
        single_product(gemm(), "f8E4M3FN", "f8E4M3FN", "f16", clauses="compute(f16)"),
        *[r"^(?!.*e4m3\.e4m3).*mma\S*f16"] * 2,
    ),
    "block scales": (
        str(shapes.with_block_scales(2048, 2048, 2048, "f8E4M3FN")),
        "mma",
        r"wgmma\S*e4m3",
    ),
    "i8 by columns": (single_product(gemm("km,kn->mn", *[4096] * 3), *I8), "mma", r"wgmma\S*s8"),
    "requant": (str(build_fused(gemm(), "i8", "relu")), *[r"cvt\.pack\.sat\.s8"] * 2),
    # Half-computed elements would spill across the branches around TMA's stores.
    "gelu": (str(build_fused(gemm(m=256, n=32000), "f16", "fast_gelu")), "ex2", "bulk_group"),
    # ptxas pairs single narrowings ahead of the wait for wgmma, and then serializes it.
    "few rows": (single_product(gemm(m=16, n=4096, k=4096), *["bf16"] * 3), "mma", "wgmma"),
    "i4 to bf16": (str(shapes.with_4_bit_weights(16, 8192, 4096)), "mma", r"lop3.*mul\S*bf16x2"),
    "dp4a": (single_product(gemm(), *I8, schedule="instruction = vector"), "dp4a", "dp4a"),
    "atomics": (
        single_product(gemm(m=64, n=64), *F16, schedule="split_k = 4, atomics = true"),
        *["red.global.add.f32"] * 2,
    ),
    "dynamic": (single_product(gemm(), *F16, dynamic=True), "mma.sync", "cp.async.bulk.tensor"),
    "forward": (single_product(conv("conv"), *F16), "cp.async", "im2col"),
    "backward": (single_product(conv("conv_bwd_data", stride=2), *F16), "cp.async", "im2col"),
    "weights": (single_product(conv("conv_bwd_weight"), *F16), "cp.async", "noinc.*|wgmma"),
    "channels first": (single_product(conv("conv", CHANNELS_FIRST), *F16), "mma", "mma.sync"),
    "three channels": (single_product(conv("conv", c=3, size=112), *F16), *["cp.async.ca"] * 2),
    "depthwise": (single_product(conv("conv", groups=64, k=1, c=1), *F16), "fma", "fma"),
    "tanh": (
        ROOT / "examples/quantization/conv2d_fwd_bias_tanh_perchannel_quantization.mlir",
        *["mma"] * 2,
    ),
    "columns": (single_product(conv("conv_bwd_data", c=3, size=112), *F16), "mma", "mma"),
    "softmax": (operator("softmax/32768x768xf16"), "shfl", "shfl"),
    "odd rows": (operator("softmax/512x50257xf16"), *[r"ld\.global\.v4.*st\.global\.v4"] * 2),
    "layernorm": (operator("norm/8192x4096xf16"), "shfl", "shfl"),
    "long rows": (operator("norm/512x50257xf16"), "shfl", "shfl"),
    "long rows of f32": (operator("norm/512x32000xf32"), "shfl", "shfl"),
    "few long rows": (operator("softmax/8x131072xf16"), "shfl", "shfl"),
    # No query is in registers, which ptxas would overwrite.
    "attention": (operator("other/4x16x4096x128xf16 causal"), "mma", r"}, %rd\d+, %rd\d+, 0,"),
    "grouped": (operator("other/grouped 16384x2048xbf16"), "mma", "wgmma"),
    "i4": (operator("weights/i4 16x4096xf16"), "mma", "mma"),
    "i8 to bf16": (operator("weights/i8 2048x4096xbf16"), "mma", "wgmma"),
    "i4, many rows": (operator("weights/i4 2048x4096xf16"), "f16x2.*mma", "wgmma"),
}


@pytest.mark.parametrize(("target", "name"), quick_pairs(["sm_80", "sm_90a"], FAMILIES, 4))
def test_family(tools, target, name):
    program, *expected = FAMILIES[name]
    ptx = translate(tools, program, target).out
    assert re.search(expected[target == "sm_90a"], ptx, re.S)
    log = assemble(tools, ptx, target)[1]
    assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}
    # Serialized multiplies and ignored register counts are such warnings.
    assert not re.search(r"warning|\(C75\d\d\)", log)


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(8, 100))]
)
def test_random_graph(tools, seed):
    """Modules of many kernels are compiled in parts, whose declarations must not clash."""
    target = ("sm_80", "sm_90a")[seed % 2]
    ptx = translate(tools, random_graphs.Graph(seed).program, target).out
    assert "warning" not in assemble(tools, ptx, target)[1]


@pytest.mark.parametrize("layout", ["mk,nk->mn", "km,kn->mn"])
def test_a_cluster_shares_its_loads(tools, layout):
    program = single_product(gemm(layout), *F16, schedule="cluster = [2, 1], copy = engine")
    ptx = translate(tools, program, "sm_90a").out
    assert re.search(r"\.reqnctapercluster 2, 1, 1.*multicast::cluster", ptx, re.S)
    # A descriptor of wgmma has no room for the rank that a shared address has in a cluster.
    assert re.search(r"and\.b32.*2621\d\d|bfe\.u32.*4, 14|and\.b32.*16383|and\.b32.*261120", ptx)
    assemble(tools, ptx, "sm_90a")


def test_ptx_carries_its_plan_and_constants(tools):
    program = """func.func @"größe"(%x: tensor<4xf32>) -> tensor<4xf32> {
      %c = arith.constant dense<[1.0, 2.0, 3.0, 5.0]> : tensor<4xf32>
      %y = arith.addf %x, %c : tensor<4xf32>
      return %y : tensor<4xf32>
    }"""
    path = assemble(tools, translate(tools, program, "sm_80").out, "sm_80")[0]
    plan = json.loads(tools.ck_run(path, "--print-plan").out)
    assert (plan["target"], plan["functions"][0]["name"]) == ("sm_80", "größe")


def test_each_vendor_has_its_own_format(tools):
    program = FAMILIES["dp4a"][0]
    assert "whose code object is PTX" in translate(tools, program, "sm_80", "hsaco", status=1).err
    assert "has no PTX" in translate(tools, program, "gfx942", status=1).err


@pytest.mark.parametrize("fixed", ["[256, 256, 64]", "[192, 256, 64], waves = [12, 1]"])
def test_fixed_tile_that_wgmma_cannot_hold(tools, fixed):
    program = single_product(gemm(), *F16, schedule=f"tile = {fixed}")
    assemble(tools, translate(tools, program, "sm_90a").out, "sm_90a")


def test_sm_86_keeps_to_its_shared_memory(tools):
    ptx = translate(tools, single_product(gemm(), *F16), "sm_86").out
    assemble(tools, ptx, "sm_86")
    assert 0 < max(map(int, re.findall(r'"shared[a-z_]*":\s*(\d+)', ptx))) <= 99 << 10
