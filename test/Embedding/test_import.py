"""Imported programs give what upstream's lowering of them to loops gives, in few kernels."""

import re
from pathlib import Path

import numpy as np
import oracle
import pytest
import upstream

INPUTS = Path(__file__).parent / "Inputs"
SOURCES = {name: (INPUTS / name).read_text() for name in ("linalg.mlir", "reductions.mlir")}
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
