"""IR below the public dialects is right if it verifies, and never aborts a pass."""

import random
import re

import numpy as np
import pytest
from passes import is_refused, list_pipeline, opt

from tools import ROOT


def test_kernel_written_with_layouts(tools):
    rng = np.random.default_rng(0)
    a, b, w = rng.integers(-3, 4, (3, 16, 16)).astype(np.float16)
    program = tools.compile(ROOT / "test/Inputs/programs/two-matmuls-on-waves.mlir")
    expected = np.maximum(a.astype(np.float32) @ b.T, 0) @ w.T
    np.testing.assert_array_equal(tools.run(program, [a, b, w]), expected)


PROGRAMS = {
    "gemm": """
func.func @f(%a: tensor<64x200xf16>, %b: tensor<200x64xf16>) -> tensor<64x64xf16> {
  %0 = ck.gemm "mk,kn->mn" %a, %b {schedule = #ck.schedule<tile = [64, 32, 32], split_k = 1>}
     : tensor<64x200xf16>, tensor<200x64xf16> -> tensor<64x64xf16>
  return %0 : tensor<64x64xf16>
}""",
    "conv": """
func.func @f(%x: tensor<1x9x16xui8>, %w: tensor<16x3x16xi8>) -> tensor<1x9x16xi32> {
  %0 = ck.conv "nwc,kxc->nwk" %x, %w pad_begin [1] pad_end [1]
     : tensor<1x9x16xui8>, tensor<16x3x16xi8> -> tensor<1x9x16xi32>
  return %0 : tensor<1x9x16xi32>
}""",
    "softmax": """
func.func @f(%x: tensor<3x2048xf32>) -> tensor<3x2048xf32> {
  %0 = ck.softmax "mn->mn" over "n" %x : tensor<3x2048xf32> -> tensor<3x2048xf32>
  return %0 : tensor<3x2048xf32>
}""",
    "attention": """
func.func @f(%x: tensor<80x32xf16>) -> tensor<80x32xf16> {
  %0 = ck.attention "qd,kd,kv->qv" %x, %x, %x causal
     : tensor<80x32xf16>, tensor<80x32xf16>, tensor<80x32xf16> -> tensor<80x32xf16>
  return %0 : tensor<80x32xf16>
}""",
    "tiles": (ROOT / "test/Dialect/Tile/ops.mlir").read_text(),
}
# The passes after which a level is complete.
LEVELS = [
    "--convert-ck-to-kernel",
    "--ck-assign-workspace",
    "--convert-tile-to-wave",
    "--ck-allocate-shared-memory",
    "--convert-wave-to-lane",
]
SYNONYMS = [
    ["thread", "register"],
    ["true", "false"],
    ["m", "n", "k", "step", "batch", "split"],
    ["f16", "bf16", "f32", "i8", "i32", "i64"],
    ["sum", "max", "min", "argmax"],
    ["plain", "ldmatrix", "ldmatrix_trans", "ds_read_tr"],
    ["registers", "direct", "engine"],
    ["d0", "d1", "d2", "s0"],
]


def mutate(text, rng):
    """Changes a number, a word or an attribute, in one place or wherever its context recurs."""
    lines = [line for line in text.splitlines() if re.search(r"ck(_\w+)?\.", line)]
    while True:
        line = rng.choice(lines)
        found = rng.choice(list(re.finditer(r"\{\w+\}|(?<![%#\w])\d+|\b[a-z_]\w*", line)))
        word = found[0]
        if word.isdigit():
            choices = [0, 1, 3, -1, int(word) + 1, int(word) * 2, int(word) // 2]
        elif word.startswith("{"):
            choices = [""]
        else:
            choices = next((words for words in SYNONYMS if word in words), [])
        if choices := [str(choice) for choice in choices if str(choice) != word]:
            break
    reach = rng.choice([12, len(line)])
    before, after = line[max(found.start() - reach, 0) : found.start()], line[found.end() :][:reach]
    return text.replace(before + word + after, before + rng.choice(choices) + after)


@pytest.mark.parametrize(
    ("name", "target", "count"),
    [
        ("gemm", "gfx950", 12),
        ("attention", "sm_90a", 6),
        *(
            pytest.param(name, target, 60, marks=pytest.mark.full)
            for name in PROGRAMS
            for target in ("gfx942", "sm_90a")
        ),
    ],
)
def test_mutations_compile_or_are_refused(name, target, count):
    steps, outcomes = list_pipeline(target), set()
    for level in LEVELS:
        end = next(i for i, step in enumerate(steps) if step.startswith(level)) + 1
        text = opt(*steps[:end], source=PROGRAMS[name].encode()).out
        for seed in range(count):
            mutant = mutate(text, random.Random(f"{name} {target} {level} {seed}"))
            done = opt(*steps[end:], source=mutant.encode(), status=None, timeout=120)
            assert done.returncode in (0, 1), f"{level}, seed {seed}:\n{done.err[:1500]}"
            outcomes.add(is_refused(done))
    assert outcomes == {False, True}
