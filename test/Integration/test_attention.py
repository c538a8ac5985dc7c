"""The kernel that keeps the scores in registers, against NumPy."""

import numpy as np
import oracle
import pytest
from expectations import expect

TARGETS = ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"]
TOLERANCES = {"f16": 2e-3, "bf16": 2e-2, "f32": 1e-5}


def attend(q, k, v, scale=None, bias=0, causal=False):
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    scores = q @ k.swapaxes(-1, -2) * (scale or q.shape[-1] ** -0.5) + bias
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-1e300))
    return weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1)


def draw(rng, dtype, batch, queries, keys, head, value):
    shapes = {"q": (queries, head), "k": (keys, head), "v": (keys, value)}
    return {
        name: rng.normal(size=(*batch, *shape)).astype(oracle.DTYPES[dtype])
        for name, shape in shapes.items()
    }


def check(tools, target, layout, clauses, inputs, expected, launches=1):
    body = f'%r0 = ck.attention "{layout}" %q, %k, %v {clauses} : $q, $k, $v -> $r0'
    expected = np.ascontiguousarray(expected).astype(inputs["q"].dtype)
    tolerance = TOLERANCES[oracle.name_of(expected)]
    expect(tools, target, body, inputs, expected, rtol=tolerance, atol=tolerance)
    assert len(tools.report["launches"]) == launches
    assert (tools.report["workspace_bytes"] == 0) == (launches == 1)


@pytest.mark.parametrize("target", TARGETS)
def test_causal(tools, rng, target):
    inputs = draw(rng, "f16", [2], 150, 170, 64, 64)
    check(tools, target, "bqd,bkd,bkv->bqv", "causal", inputs, attend(**inputs, causal=True))


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
@pytest.mark.parametrize(
    ("dtype", "sizes"),
    [("f16", (128, 128, 128, 128)), ("bf16", (33, 71, 40, 200)), ("f16", (1, 1, 1, 1))],
)
def test_sizes(tools, rng, target, dtype, sizes):
    inputs = draw(rng, dtype, [], *sizes)
    check(tools, target, "qd,kd,kv->qv", "", inputs, attend(**inputs))


@pytest.mark.parametrize(("target", "launches"), [("gfx942", 1), ("gfx1030", 3)])
def test_bias_that_hides_keys(tools, rng, target, launches):
    inputs, scale = draw(rng, "f32", [2], 20, 90, 16, 8), np.float32(-0.3)
    bias = rng.normal(size=(20, 90)).astype(np.float32)
    bias[3], bias[4, :80], bias[5, 1:] = -np.inf, -np.inf, np.finfo(np.float32).min
    expected = attend(**inputs, scale=scale, bias=bias)
    inputs |= {"s": scale, "d": bias}
    clauses = 'scale %s bias("qk", %d : $d)'
    check(tools, target, "bqd,bkd,bkv->bqv", clauses, inputs, expected, launches)


@pytest.mark.parametrize("clause", ["", "causal"])
def test_shared_keys_and_other_layouts(tools, rng, clause):
    q, k, v = draw(rng, "f16", [3], 40, 56, 32, 24).values()
    expected = attend(q, k[0], v[0], causal=bool(clause)).transpose(2, 0, 1)
    inputs = {"q": q, "k": k[0].T.copy(), "v": v[0].T.copy()}
    check(tools, "gfx950", "gqd,dk,vk->vgq", clause, inputs, expected)


def test_any_length(tools, rng):
    tensor = "tensor<?x?x32xf16>"
    program = tools.compile(f"""
    func.func @f(%q: {tensor}, %k: {tensor}, %v: {tensor}) -> {tensor} {{
      %o = ck.attention "bqd,bkd,bkv->bqv" %q, %k, %v causal
         : {tensor}, {tensor}, {tensor} -> {tensor}
      return %o : {tensor}
    }}""")
    for queries, keys in [(300, 300), (5, 77), (140, 3), (4, 0)]:
        inputs = draw(rng, "f16", [2], queries, keys, 32, 32)
        got = tools.run(program, inputs.values())
        np.testing.assert_allclose(got, attend(**inputs, causal=True), 2e-3, 2e-3)
