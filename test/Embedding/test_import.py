"""Imported programs give what upstream's lowering of them to loops gives, in few kernels."""

import re
from pathlib import Path

import numpy as np
import oracle
import pytest
import upstream
from expectations import expect

INPUTS = Path(__file__).parent / "Inputs"
FILES = "linalg.mlir", "reductions.mlir", "companions.mlir"
SOURCES = {name: (INPUTS / name).read_text() for name in FILES}
CASES = {
    name: (file, int(kernels), shapes.split())
    for file, source in SOURCES.items()
    for kernels, shapes, name in re.findall(r"// kernels (\d+)(.*)\nfunc\.func @(\w+)", source)
}


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loops")
    return {file: upstream.build_for_cpu(SOURCES[file], folder / f"{file}.so") for file in SOURCES}


def test_every_program_is_a_case():
    assert len(CASES) == "".join(SOURCES.values()).count("func.func")


@pytest.mark.parametrize("name", CASES)
def test_program(tools, rng, loops, name):
    file, kernels, shapes = CASES[name]
    types = upstream.argument_types(SOURCES[file], name, shapes)
    inputs = [oracle.random(rng, *type) for type in types]
    got = tools.run(INPUTS / file, inputs, "--function", name, "--verify")
    assert len(tools.report["launches"]) == kernels
    expected = upstream.call(loops[file], name, inputs, got)
    tolerance = 2e-5 if got.dtype.kind == "f" else 0
    np.testing.assert_allclose(got, expected, tolerance, tolerance, strict=True)


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_quantized_network(tools, rng, target):
    program = INPUTS / "quantized.mlir"
    types = upstream.argument_types(program.read_text(), "main")
    inputs = [oracle.random(rng, *type) for type in types]
    got = tools.run(tools.compile(program, target), inputs)
    assert len(tools.report["launches"]) == 2
    loops = upstream.build_for_cpu(program.read_text(), tools.new_path(".so"))
    np.testing.assert_array_equal(got, upstream.call(loops, "main", inputs, got))
    assert len(np.unique(got)) > 100


def test_sizes_that_disagree_are_refused(tools):
    inputs = ["--input=9x8", "--input=3x2", "--input=6x7"]
    done = tools.ck_run(INPUTS / "linalg.mlir", "--function=no_channels", *inputs, status=1)
    assert re.search(r"6 in .* and 7 by the input", done.err)


def test_assertions_become_checks(tools):
    inputs = [f"--input={shape}" for shape in ("2x8x0x6", "12x2x3x3", "12", "2x12x0x3")]
    done = tools.ck_run(INPUTS / "linalg.mlir", "--function=grouped", *inputs, status=1)
    assert "the image is too small" in done.err


INF, LARGEST = np.inf, float(np.finfo(np.float32).max)
BOUNDS = "min_val = 0xFF7FFFFF : f32, max_val = 0x7F7FFFFF : f32"
WINDOW = "kernel = array<i64: 1, 2>, stride = array<i64: 1, 2>, pad = array<i64: 0, 0, 1, 1>"


@pytest.mark.parametrize(
    ("op", "x", "expected"),
    [
        ("reduce_max %x {axis = 1 : i32}", [[-INF, -INF], [-INF, 3]], [[-INF], [3]]),
        ("reduce_min %x {axis = 1 : i32}", [[INF, INF], [INF, 3]], [[INF], [3]]),
        ("argmax %x {axis = 1 : i32}", [[-INF, -LARGEST], [-INF, -INF]], [1, 0]),
        (
            f"max_pool2d %x {{{WINDOW}}}",
            [[[[-INF], [-INF], [-INF], [2]]]],
            [[[[-INF], [-INF], [2]]]],
        ),
        (f"clamp %x {{{BOUNDS}}}", [-INF, INF], [-LARGEST, LARGEST]),
    ],
    ids=["max", "min", "argmax", "pool", "clamp"],
)
def test_tosa_extremes_of_infinities(tools, op, x, expected):
    x, expected = np.float32(x), np.array(expected, np.int32 if "argmax" in op else np.float32)
    expect(tools, "gfx942", f"%r0 = tosa.{op} : ($x) -> $r0", {"x": x}, expected)


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (f"max_pool2d %x {{{WINDOW}, nan_mode = IGNORE}}", [np.nan, -INF, np.nan, 2]),
        ("reduce_max %x {axis = 3 : i32, nan_mode = IGNORE}", None),
        ("reduce_min %x {axis = 3 : i32, nan_mode = IGNORE}", None),
    ],
    ids=["pool", "max", "min"],
)
def test_tosa_extremes_of_only_nan(tools, op, expected):
    x = np.float32([np.nan, np.nan, -INF, np.nan, np.nan, 2]).reshape(1, 1, 6, 1)
    if expected is None:
        x, expected = x.reshape(1, 1, 3, 2), [np.nan, -INF, 2]
    expected = np.float32(expected).reshape(1, 1, -1, 1)
    expect(tools, "gfx942", f"%r0 = tosa.{op} : ($x) -> $r0", {"x": x}, expected)
