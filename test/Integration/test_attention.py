"""Attention against NumPy, and with more clauses against the CPU reference."""

import json

import numpy as np
import oracle
import pytest
import reductions
from expectations import expect

TARGETS = ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"]
TOLERANCES = {"f16": 2e-3, "bf16": 2e-2, "f32": 1e-5}


def attend(q, k, v, *clauses, **named):
    return reductions.attention(*(x.astype(np.float64) for x in (q, k, v)), *clauses, **named)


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


@pytest.mark.parametrize("target", ["gfx942", "gfx1030", "gfx1100"])
@pytest.mark.parametrize(
    ("dtype", "sizes"),
    [
        ("f16", (128, 128, 128, 128)),
        ("bf16", (33, 71, 40, 200)),
        ("f16", (1, 1, 1, 1)),
        ("f16", (70, 90, 584, 300)),
    ],
)
def test_sizes(tools, rng, target, dtype, sizes):
    inputs = draw(rng, dtype, [], *sizes)
    check(tools, target, "qd,kd,kv->qv", "", inputs, attend(**inputs))


@pytest.mark.parametrize("target", ["gfx942", "gfx1030"])
def test_bias_that_hides_keys(tools, rng, target):
    inputs, scale = draw(rng, "f32", [2], 20, 90, 16, 8), np.float32(-0.3)
    bias = rng.normal(size=(20, 90)).astype(np.float32)
    bias[3], bias[4, :80], bias[5, 1:] = -np.inf, -np.inf, np.finfo(np.float32).min
    expected = attend(**inputs, scale=scale, bias=bias)
    inputs |= {"s": scale, "d": bias}
    clauses = 'scale %s bias("qk", %d : $d)'
    check(tools, target, "bqd,bkd,bkv->bqv", clauses, inputs, expected)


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


@pytest.mark.parametrize(("target", "dtype"), [("gfx942", "bf16"), ("gfx1100", "f32")])
def test_heads_of_any_length(tools, rng, target, dtype):
    tensor, tolerance = f"tensor<2x?x?x{dtype}>", TOLERANCES[dtype]
    source = f"""func.func @f(%q: {tensor}, %k: {tensor}, %v: {tensor}) -> {tensor} {{
      %o = ck.attention "bqd,bkd,bkv->bqv" %q, %k, %v : {tensor}, {tensor}, {tensor} -> {tensor}
      return %o : {tensor}
    }}"""
    program = tools.compile(source, target)
    for keys, head, value in [(90, 64, 64), (70, 200, 136), (33, 71, 5), (20, 0, 8), (1100, 72, 8)]:
        inputs = draw(rng, dtype, [2], 40, keys, head, value)
        got = tools.run(program, inputs.values()).astype(np.float64)
        expected = attend(**inputs, scale=max(head, 1) ** -0.5)
        np.testing.assert_allclose(got, expected, tolerance, tolerance)
        assert (tools.report["workspace_bytes"] == 0) == (keys < 1024)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("queries", "keys", "value"), [(1, 1100, 64), (70, 1281, 200)])
def test_few_queries_split_their_keys(tools, rng, target, queries, keys, value):
    inputs = draw(rng, "f16", [2], queries, keys, 32, value)
    bias = rng.normal(size=(2, keys)).astype(np.float32) * 3
    # Whole parts are hidden, or have only a mask of the lowest number.
    bias[0, :700], bias[1, 300:] = -np.inf, np.finfo(np.float32).min
    expected = attend(**inputs, bias=bias[:, None])
    clause = 'bias("bk", %d : $d)'
    check(tools, target, "bqd,bkd,bkv->bqv", clause, inputs | {"d": bias}, expected, launches=2)


def test_split_keys_for_a_single_result(tools, rng):
    q, k, v = "tensor<1x8xf16>", "tensor<?x8xf16>", "tensor<?x1xf16>"
    program = f"""func.func @f(%q: {q}, %k: {k}, %v: {v}) -> tensor<1x1xf32> {{
      %o = ck.attention "qd,kd,kv->qv" %q, %k, %v : {q}, {k}, {v} -> tensor<1x1xf32>
      return %o : tensor<1x1xf32>
    }}"""
    inputs = draw(rng, "f16", [], 1, 1500, 8, 1)
    inputs["v"] += 3
    np.testing.assert_allclose(tools.run(program, inputs.values()), attend(**inputs), 2e-3)


def test_keys_are_split_at_run_time(tools, rng):
    tensor = "tensor<?x?x32xf16>"
    program = tools.compile(f"""
    func.func @f(%q: {tensor}, %k: {tensor}, %v: {tensor}) -> {tensor} {{
      %o = ck.attention "bqd,bkd,bkv->bqv" %q, %k, %v : {tensor}, {tensor}, {tensor} -> {tensor}
      %y = arith.negf %o : {tensor}
      return %y : {tensor}
    }}""")
    # The last of 32 parts has no keys.
    for queries, keys, launches in [(3, 8300, 2), (130, 1024, 2), (3, 1000, 1)]:
        inputs = draw(rng, "f16", [2], queries, keys, 32, 32)
        got = tools.run(program, inputs.values())
        np.testing.assert_allclose(got, -attend(**inputs), 2e-3, 2e-3)
        assert len(tools.report["launches"]) == launches


@pytest.mark.parametrize("clause", ["mask", "causal"])
def test_keys_that_no_query_sees_may_be_nan(tools, rng, clause):
    inputs, keeps = draw(rng, "f16", [], 40, 128, 32, 32), rng.random((40, 128)) < 0.7
    keeps[:, 48:] = False
    expected = attend(
        **inputs, causal=clause == "causal", bias=np.where(keeps | (clause == "causal"), 0, -np.inf)
    )
    inputs["k"][48:] = inputs["v"][48:] = np.nan
    code = 'mask("qk", %m : $m) { ^bb0(%keeps: i1): ck.yield %keeps : i1 }' * (clause == "mask")
    head = f'ck.attention "qd,kd,kv->qv" %q, %k, %v {"" if code else clause}'
    body = f"%r0 = {head} : $q, $k, $v -> $r0 {code}"
    expect(
        tools,
        "gfx942",
        body,
        inputs | {"m": keeps},
        expected.astype(np.float16),
        rtol=2e-3,
        atol=2e-3,
    )


def test_long_heads_keep_their_scores_in_memory(tools, rng):
    inputs = draw(rng, "f16", [], 256, 260, 264, 272)
    check(tools, "gfx942", "qd,kd,kv->qv", "", inputs, attend(**inputs), launches=3)


def test_wait_states_after_a_branch_around_the_mask(tools):
    """LLVM sees the longer path to the loop's head first, and that ends up with an `s_nop`."""
    tools.verify(
        write(True, "qd,kd,kv->qv", "150x192", "200x192", "causal", value=128), "--target=gfx942"
    )


SCORE = """score("g", %slopes : tensor<2xf32>) {
^bb0(%s: f32, %slope: f32):
  %j = ck.index "k"
  %0 = arith.index_cast %j : index to i32
  %1 = arith.sitofp %0 : i32 to f32
  %2 = math.sin %1 : f32
  %3 = math.tanh %s : f32
  %4 = math.fma %2, %slope, %3 : f32
  ck.yield %4 : f32
}"""
PACKED = 'along "q" sequences "b" query_offsets(%queries : tensor<4xi32>)'
# The layout, the query's and the key's extents, the clauses, and scalar code.
CLAUSES = {
    "window": ("gqd,kd,kv->gqv", "2x90x32", "130x32", "bottom_right window [20, 3]", SCORE),
    "packed": (
        "qgd,kd,kv->qgv",
        "150x2x32",
        "200x32",
        f'{PACKED} key_offsets(%keys : tensor<4xi32>) causal sink("g", %slopes : tensor<2xf32>)',
        "",
    ),
    "paged": (
        "qgd,pkd,pkv->qgv",
        "40x2x32",
        "12x24x32",
        f'{PACKED} key_lengths(%lengths : tensor<3xi64>) pages("bp", %table : tensor<3x4xi32>)',
        'dropout("g", %slopes : tensor<2xf32>) { ^bb0(%f: f32): ck.yield %f : f32 }',
    ),
}
LISTS = """%slopes: tensor<2xf32>, %queries: tensor<4xi32>, %keys: tensor<4xi32>,
           %lengths: tensor<3xi64>, %table: tensor<3x4xi32>"""


def write(is_backward, layout, queries, keys, clauses, code="", value=32):
    rows, columns = (extents.rpartition("x")[0] for extents in (queries, keys))
    q, k, v, o = (
        f"tensor<{x}xbf16>" for x in (queries, keys, f"{columns}x{value}", f"{rows}x{value}")
    )
    types = {"%q": q, "%k": k, "%v": v}
    results = [o, f"tensor<{rows}xf32>"]
    if is_backward:
        types |= {"%o": o, "%lse": results[1], "%do": o}
        results = [q, k, v]
    names, made = ", ".join(f"%r{i}" for i in range(len(results))), ", ".join(results)
    return f"""func.func @f({", ".join(map(": ".join, types.items()))}, {LISTS}) -> ({made}) {{
      {names} = ck.attention{"_bwd" * is_backward} "{layout}" {", ".join(types)} {clauses}
        : {", ".join(types.values())} -> {made} {code}
      return {names} : {made}
    }}"""


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
@pytest.mark.parametrize("is_backward", [False, True])
@pytest.mark.parametrize("name", CLAUSES)
def test_clauses(tools, name, is_backward, target):
    tools.verify(write(is_backward, *CLAUSES[name]), f"--target={target}")


@pytest.mark.parametrize("atomics", ["false", "true"])
def test_only_a_schedule_allows_atomics(tools, atomics):
    schedule = f"{{schedule = #ck.schedule<atomics = {atomics}>}}"
    report = tools.verify(
        write(True, "qd,kd,kv->qv", "100x32", "300x32", schedule), "--target=gfx942"
    )
    added = sum(launch["global"]["atomics"]["bytes_requested"] for launch in report["launches"])
    assert (added > 0) == (atomics == "true")


@pytest.mark.parametrize("is_backward", [False, True])
def test_tuning(tools, tmp_path, is_backward):
    database = tmp_path / "tuned.json"
    program = write(is_backward, "qd,kd,kv->qv", "200x32", "130x32", "causal")
    tools.verify(program, "--tune", "--tune-budget=3", f"--tuning-db={database}")
    [entry] = json.loads(database.read_text())["entries"]
    assert entry["product"].startswith("ck.attention")
    assert "tile = " in entry["schedule"]
