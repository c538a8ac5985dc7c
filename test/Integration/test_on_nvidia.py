"""ck-run and ck-profiler on an NVIDIA card, against the CPU reference."""

import json
import re
import sys
from pathlib import Path

import pytest
import random_programs
from catalogue import FUNCTIONS, make_inputs
from random_reductions import RandomReduction

from tools import BUILD, ROOT, Tools, execute

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="there is no NVIDIA GPU"),
]


@pytest.fixture
def card(tmp_path):
    return Tools(tmp_path, "cuda")


@pytest.fixture(params=["own", "sm_80"])
def target(request, card):
    """Every card takes the PTX of sm_80, if it has the shared memory."""
    if request.param != "own":
        return request.param
    card.reported_run(ROOT / "examples/gated.mlir")
    return card.report["target"]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_catalogue(card, rng, name):
    function = FUNCTIONS[name]
    card.run(function.text, make_inputs(rng, function), "--verify", results=len(function.results))
    assert card.report["device"] == "cuda"


@pytest.mark.parametrize("seed", range(150))
def test_random_reduction(card, target, seed):
    reproducer = random_programs.check(card, seed, RandomReduction, target)
    assert not reproducer, reproducer


def test_random_graphs(target):
    execute(sys.executable, ROOT / "test/Support/random_graphs.py", "500", f"--target={target}")


def test_attention_features(target):
    script = ROOT / "test/Support/attention_cases.py"
    execute(sys.executable, script, "40", f"--target={target}", "--device=cuda")


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32"])
@pytest.mark.parametrize("clause", ["", "causal"])
@pytest.mark.parametrize("head", [192, 256, 328, 512, 584, 1032, "?"])
def test_attention_with_long_heads(card, target, dtype, clause, head):
    for batch, rows in [(2, 150), (70, 130)]:
        x, given = f"tensor<{batch}x{rows}x{head}x{dtype}>", 136 if head == "?" else head
        program = f"""func.func @f(%q: {x}, %k: {x}, %v: {x}) -> {x} {{
          %o = ck.attention "bqd,bkd,bkv->bqv" %q, %k, %v {clause} : {x}, {x}, {x} -> {x}
          return %o : {x}
        }}"""
        card.verify(program, f"--target={target}", *[f"--input={batch}x{rows}x{given}"] * 3)
        assert card.report["workspace_bytes"] == 0


@pytest.mark.parametrize(
    "shape", ["3x1x1x50257", "40x1x1x65536", "2x4000x6x10", "1x13001x32x4", "2x9000x32x20"]
)
def test_few_long_groups(card, target, shape):
    x, row = f"tensor<{shape}xf16>", "tensor<{0}x{2}xf32>".format(*shape.split("x"))
    program = f"""func.func @f(%x: {x}, %y: {x}) -> ({x}, {row}, {row}, {x}) {{
      %n:3 = ck.norm "nhgc->nhgc,ng,ng" over "hc" %x : {x} -> {x}, {row}, {row}
      %s = ck.softmax "nhgc->nhgc" over "hc" %y : {x} -> {x}
      return %n#0, %n#1, %n#2, %s : {x}, {row}, {row}, {x}
    }}"""
    card.verify(program, f"--target={target}")


@pytest.mark.parametrize("stored", ["i4", "ui8", "f4E2M1FN"])
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize(
    ("layout", "m", "k", "schedule"),
    [
        ("mk,nk->mn", 300, 224, "prefetch = 3, split_k = 1"),
        ("km,nk->mn", 16, 2080, "split_k = 3"),
        ("mk,kn->nm", 1500, 96, "grid = persistent, tile = [64, 64, 32], waves = [1, 4]"),
        ("km,nk->mn", 77, 512, "grid = stream_k, prefetch = 2"),
    ],
)
def test_loaders_dequantize_for_wgmma(card, stored, dtype, layout, m, k, schedule):
    card.reported_run(ROOT / "examples/gated.mlir")
    if card.report["target"] != "sm_90a":
        pytest.skip("only Hopper has wgmma")
    lhs, rhs, result = re.split(",|->", layout)

    def spell(term, element, block=1):
        extents = {"m": m, "n": 1312, "k": k // block}
        return f"tensor<{extents[term[0]]}x{extents[term[1]]}x{element}>"

    a, q, s, w = spell(lhs, dtype), spell(rhs, stored), spell(rhs, dtype, 32), spell(rhs, dtype)
    block, c = [32 if letter == "k" else 1 for letter in rhs], spell(result, "f32")
    card.verify(f"""func.func @f(%a: {a}, %q: {q}, %s: {s}) -> {c} {{
      %w = ck.dequant %q, %s block {block} : {q}, {s} -> {w}
      %c = ck.gemm "{layout}" %a, %w {{schedule = #ck.schedule<copy = engine, {schedule}>}}
          : {a}, {w} -> {c}
      return %c : {c}
    }}""")
    is_split = "split_k = 3" in schedule or "stream_k" in schedule
    assert is_split or card.report["workspace_bytes"] == 0, "no weight reaches memory"


def test_tuning(card):
    database = card.new_path(".json")
    card.reported_run(ROOT / "examples/gated.mlir", "--tune", "--tuning-db", database)
    assert json.loads(database.read_text())["entries"]


def test_the_profiler_measures():
    done = execute(BUILD / "bin/ck-profiler", "gemm", 1, 1, 1, 2, 0, 1, 512, 512, 512, -1, -1, -1)
    assert "Best Perf" in done.out
    assert "modelled" not in done.out
