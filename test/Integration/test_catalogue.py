"""Every function of examples/catalogue/ against NumPy, and the table that points to them."""

import re

import numpy as np
import oracle
import pytest
from catalogue import EXPECTED, FUNCTIONS, expected_results, make_inputs

from tools import ROOT

# One of each kind of kernel. The others are under --full.
QUICK = {
    "gfx942": {"layernorm2d", "max_pool2d", "attention_bias", "gemm_ui4", "convscale_amax"},
    "gfx1100": {"batchnorm_bwd", "column_to_image", "grouped_gemm_fastgelu", "conv_scaleadd_ab"},
    "gfx1250": {"attention_causal", "gemm_ui4"},
    "reference": {"softmax4d", "max_pool2d_bwd", "attention_causal", "grouped_gemm_stacked"},
}


def cases(*places):
    return [
        pytest.param(name, place, marks=() if name in QUICK[place] else pytest.mark.full)
        for name in FUNCTIONS
        for place in places
    ]


def allowed(function, wanted, dtype):
    """The range of `wanted`, once the errors of f32 are added and it is rounded to `dtype`."""
    if oracle.is_integer(dtype):
        return wanted, wanted
    relative = 1e-13 if dtype == "f64" else 4e-6
    if function.file == "attention.mlir":
        # The weights are rounded to f16.
        relative = 2**-11
    error = relative * abs(wanted).max()
    return oracle.convert(wanted - error, dtype), oracle.convert(wanted + error, dtype)


@pytest.mark.parametrize(("name", "target"), cases("gfx942", "gfx1100", "gfx1250"))
def test_function_agrees_with_numpy(tools, rng, name, target):
    function = FUNCTIONS[name]
    inputs = make_inputs(rng, function)
    wanted = expected_results(function, inputs)
    got = tools.run(function.text, inputs, f"--target={target}", "--verify", results=len(wanted))
    got = [got] if len(wanted) == 1 else got
    for result, exact, dtype in zip(got, wanted, function.results, strict=True):
        oracle.assert_within(result, *allowed(function, exact, dtype))
        assert len(np.unique(result.astype(np.float64))) >= min(result.size // 2, 30)
    assert not any(entry["verification"]["unbounded"] for entry in tools.report["results"])


@pytest.mark.parametrize(("name", "place"), cases("reference"))
def test_reference_agrees_with_numpy(tools, rng, name, place):
    function = FUNCTIONS[name]
    inputs = make_inputs(rng, function)
    wanted = expected_results(function, inputs)
    bounds = tools.reference(function.text, inputs, results=len(wanted))
    bounds = [bounds] if len(wanted) == 1 else bounds
    for (low, high, nan), exact, dtype in zip(bounds, wanted, function.results, strict=True):
        least, greatest = allowed(function, exact, dtype)
        oracle.assert_within(np.clip(least.astype(np.float64), low, high), least, greatest)
        assert not nan.any()
        assert np.mean(high - low) < 0.01 * np.mean(abs(exact))


def test_every_function_has_a_meaning_in_numpy():
    assert set(FUNCTIONS) == set(EXPECTED)


def test_the_table_has_every_row_and_only_programs_that_exist():
    page = (ROOT / "docs/catalogue.md").read_text()
    clients = page.partition("## CK's clients")[2].partition("\n## ")[0]
    rows = re.findall(r"^\|(.*?)\| `(\w+)` \|", clients, re.M)
    assert len({source for _, source in rows}) == len(rows) == 108
    assert sum(bool(directory.strip()) for directory, _ in rows) == 30

    links = re.findall(r"\[`(@?[\w.]+)`\]\(\.\./(examples/.*?\.mlir)\)", page)
    assert clients.count("](../examples/") == 108
    for name, path in links:
        assert (ROOT / path).is_file()
        assert name[0] != "@" or f"func.func {name}(" in (ROOT / path).read_text()
    assert {name[1:] for name, _ in links if name[0] == "@"} == set(FUNCTIONS)
