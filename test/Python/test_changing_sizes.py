"""A size that keeps changing becomes dynamic by itself."""

import ck_mlir as ck
import numpy as np
import pytest

WEIGHTS = np.random.default_rng(0).standard_normal((23, 19), np.float32)
CALLS = {
    "gemm": (lambda x: ck.gemm(x, WEIGHTS), lambda x: x @ WEIGHTS),
    "transposed": (lambda x: ck.gemm(x.T, x), lambda x: x.T @ x),
    "softmax": (ck.softmax, lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True)),
    "sum": (lambda x: ck.sum(x, 0, keepdims=True), lambda x: x.sum(0, keepdims=True)),
}


@pytest.mark.parametrize(("ours", "reference"), CALLS.values(), ids=CALLS)
def test_twenty_lengths_take_five_programs(ours, reference):
    rng, modules = np.random.default_rng(1), []
    for length in range(31, 131, 5):
        x = rng.standard_normal((length, 23), np.float32)
        np.testing.assert_allclose(ours(x), reference(x.astype(float)), rtol=1e-5, atol=1e-4)
        modules.append(ck.last_module())
    assert len({*map(id, modules)}) <= 5
