"""The fuzzers build, and a short run of each finds nothing."""

import pytest
from fuzz import SEEDS, fuzz

from tools import execute


@pytest.mark.full
def test_a_short_run_is_clean(build_dir, tmp_path):
    execute("ninja", "-C", build_dir, "fuzzers")
    for name in SEEDS:
        assert fuzz(name, "-runs=20000", "-seed=1", folder=tmp_path) == 0, name


@pytest.mark.full
def test_damaged_onnx_models_are_refused_or_compiled(tmp_path):
    import onnx_models

    assert not onnx_models.fuzz(tmp_path, runs=500, seed=1)
