"""A pass that runs alone or out of order compiles correctly, or says where and why it cannot."""

import numpy as np
import pytest
from passes import is_refused, list_passes, list_pipeline, opt

from tools import BUILD, execute

# Integer sums are exact in any order. Between them, these have a split sum, a
# workspace, a constant, an epilogue, a kernel without a product and run-time sizes.
PROGRAMS = {
    "static": """
func.func @f(%a: tensor<32x256xi8>, %b: tensor<32x256xi8>) -> tensor<32x32xi32> {
  %0 = ck.gemm "mk,nk->mn" %a, %b {schedule = #ck.schedule<split_k = 2>}
     : tensor<32x256xi8>, tensor<32x256xi8> -> tensor<32x32xi32>
  %c = arith.constant dense<7> : tensor<32xi32>
  %1 = ck.bias %0, %c axes [1] : tensor<32x32xi32>, tensor<32xi32>
  %2 = ck.activation relu %1 : tensor<32x32xi32>
  return %2 : tensor<32x32xi32>
}""",
    "dynamic": """
func.func @f(%x: tensor<?x9x9x16xi8>, %w: tensor<16x3x3x16xi8>) -> tensor<?x5x5x16xi32> {
  %0 = ck.conv "nhwc,kyxc->nhwk" %x, %w strides [2, 2] pad_begin [1, 1] pad_end [1, 1]
     : tensor<?x9x9x16xi8>, tensor<16x3x3x16xi8> -> tensor<?x5x5x16xi32>
  %1 = arith.muli %0, %0 : tensor<?x5x5x16xi32>
  return %1 : tensor<?x5x5x16xi32>
}""",
    "gradient": """
func.func @f(%y: tensor<2x5x16xi8>, %w: tensor<16x3x8xi8>) -> tensor<2x11x8xi32> {
  %0 = ck.conv_bwd_data "nwk,kxc->nwc" %y, %w strides [2]
     : tensor<2x5x16xi8>, tensor<16x3x8xi8> -> tensor<2x11x8xi32>
  return %0 : tensor<2x11x8xi32>
}""",
    "attention": """
func.func @f(%x: tensor<40x32xf16>) -> tensor<40x32xf16> {
  %0 = ck.norm "mn->mn" over "n" %x : tensor<40x32xf16> -> tensor<40x32xf16>
  %1 = ck.attention "qd,kd,kv->qv" %0, %x, %x causal
     : tensor<40x32xf16>, tensor<40x32xf16>, tensor<40x32xf16> -> tensor<40x32xf16>
  return %1 : tensor<40x32xf16>
}""",
}
INPUTS = {"dynamic": ["--input=2x9x9x16", "--input=random"]}
CASES = [
    ("static", "gfx942"),
    *(
        pytest.param(*case, marks=pytest.mark.full)
        for case in [
            ("static", "sm_90a"),
            ("dynamic", "gfx1100"),
            ("gradient", "gfx950"),
            ("attention", "gfx942"),
        ]
    ),
]


@pytest.mark.full
@pytest.mark.parametrize(("name", "target"), CASES)
def test_every_pass_alone_on_every_level(name, target):
    levels = [PROGRAMS[name].encode()]
    for step in list_pipeline(target):
        levels.append(opt(step, source=levels[-1]).stdout)
    for level in dict.fromkeys(levels):
        for step in {*list_passes(), "canonicalize", "cse"} - {"ck-apply-tuning"}:
            is_refused(opt(f"--{step}", source=level, status=None))


def list_orders(steps, is_thorough):
    for i in range(len(steps)):
        yield steps[:i] + steps[i + 1 :]
        if is_thorough:
            yield steps[: i + 1] + steps[i:]
            yield steps[:i] + steps[i : i + 2][::-1] + steps[i + 2 :]
            yield [*steps[:i], "--canonicalize", *steps[i:]]
            yield [*steps[:i], "--ck-set-target=target=gfx1201", *steps[i:]]


@pytest.mark.parametrize(("name", "target"), CASES)
def test_steps_left_out_repeated_or_swapped(tools, request, name, target):
    options = [*INPUTS.get(name, ()), "--output", output := tools.new_path(".npy")]
    tools.verify(PROGRAMS[name], *options)
    expected, seen = np.load(output), set()
    for order in list_orders(list_pipeline(target), request.config.getoption("--full")):
        lowered = opt(*order, source=PROGRAMS[name].encode(), status=None)
        if is_refused(lowered) or lowered.stdout in seen:
            continue
        seen.add(lowered.stdout)
        is_ptx = 'ck.target = "sm_' in lowered.out
        command = BUILD / "bin/ck-translate", "--mlir-to-ptx" if is_ptx else "--mlir-to-hsaco"
        translated = execute(*command, input=lowered.stdout, status=None)
        if is_refused(translated) or is_ptx:
            continue
        (code_object := tools.new_path(".hsaco")).write_bytes(translated.stdout)
        tools.reported_run(code_object, *options)
        np.testing.assert_array_equal(np.load(output), expected, str(order))
    assert len(seen) > 1
