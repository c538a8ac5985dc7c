"""Whole programs: random graphs beside NumPy, and how many kernels common ones take."""

import sys

import ck_mlir as ck
import numpy as np
import pytest
import random_graphs
from ck_mlir import builder
from marks import quick

from tools import ROOT, execute


@pytest.mark.parametrize("seed", [*quick(range(48), range(8)), 1229, 2990])
def test_random_graph(seed):
    random_graphs.check(seed)


@pytest.mark.full
def test_many_random_graphs():
    execute(sys.executable, ROOT / "test/Support/random_graphs.py", "500", "--first=48")


def linear(x, w, dtype="f16"):
    return builder.gemm("mk,nk->mn", x, w, dtype=dtype)


def gate(a, b):
    return builder.apply("arith.mulf", builder.activation("silu", a), b)


def merged_gate(x, w):
    both = linear(x, w, "f32")
    return gate(*(builder.slice(both, 1, start, 512) for start in (0, 512)))


def split_heads(x, w):
    return builder.transpose(builder.expand(linear(x, w), [2, 2], [4, 64, 4, 64]), [0, 2, 1, 3])


def rotated(x, w, cos, sin):
    heads = builder.expand(linear(x, w, "f32"), [1, 2], [256, 4, 64])
    return builder.rotary("thd,tr,tr->thd", heads, cos, sin, dtype="f16")


def chained(x, w, v):
    return linear(builder.activation("relu", linear(x, w)), v)


def joined(x, w, y):
    return builder.concat([linear(x, w), builder.activation("relu", y)], 1)


X, W = (256, 256), (512, 256)
# What builds the results, the shapes of its f16 arguments, and the launches that it takes.
FUSED = {
    "gate of two weights": (lambda x, w, v: gate(linear(x, w), linear(x, v)), [X, W, W], 1),
    "gate of one weight": (merged_gate, [X, (1024, 256)], 1),
    "three products": (lambda x, *weights: [linear(x, w) for w in weights], [X, W, W, W], 1),
    "slice of a product": (lambda x, w: builder.slice(linear(x, w), 1, 3, 7), [X, W], 1),
    "heads": (split_heads, [X, X], 1),
    "rotary": (rotated, [X, X, (256, 32), (256, 32)], 1),
    "chain": (chained, [(4096, 64), (64, 64), (48, 64)], 1),
    "concatenation": (joined, [X, W, X], 2),
}


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
@pytest.mark.parametrize("name", FUSED)
def test_launches(tools, name, target):
    build, shapes, launches = FUSED[name]
    program = builder.Program()
    made = build(*(program.argument("f16", shape) for shape in shapes))
    for result in made if isinstance(made, list) else [made]:
        program.result(result)
    assert len(tools.verify(program, f"--target={target}")["launches"]) == launches


# The type and the shape of each argument, and what builds the results.
INDEXING = {
    "gather": (
        [("bf16", (50, 40)), ("i64", (3, 9))],
        lambda x, i: [builder.gather("vd,bt->btd", x, i)],
    ),
    "scatter": (
        [("f32", (5000, 7)), ("f32", (3, 7)), ("i32", (3,))],
        lambda *x: [builder.scatter("sd,td,t->sd", *x)],
    ),
    "scan": ([("f16", (5, 700))], lambda x: [builder.scan("sum", "mn->mn", x, over="n")]),
    "top_k": ([("f32", (5, 700))], lambda x: builder.top_k("mn->mk,mk", x, 6)),
    "group": ([("i32", (300,))], lambda x: builder.group(x, 7)),
}


@pytest.mark.parametrize("name", INDEXING)
def test_the_cpu_reference(tools, name):
    kinds, build = INDEXING[name]
    program = builder.Program()
    for result in build(*(program.argument(*kind) for kind in kinds)):
        program.result(result)
    tools.verify(program)


@pytest.mark.parametrize(("in_place", "launches"), [(True, 1), (False, 2)])
def test_only_an_update_elsewhere_copies_the_rest(rng, in_place, launches):
    cache, rows = (rng.standard_normal((count, 24), np.float32) for count in (100, 3))
    slots, wanted = np.array([70, 2, 31], np.int32), cache.copy()
    wanted[slots] = rows
    program = builder.Program("append")
    given = [program.argument(*kind) for kind in (("f32", [None, 24]), ("f32", [3, 24]))]
    written = builder.scatter("sd,td,t->sd", *given, program.argument("i32", [3]))
    module = ck.compile(str(program.result(written, alias=given[0])), "gfx942")
    ck.take_counters()
    got = module.append(cache, rows, slots, out=cache if in_place else np.empty_like(cache))
    np.testing.assert_array_equal(got, wanted)
    assert len(ck.take_counters()) == launches
