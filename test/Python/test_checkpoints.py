"""GPTQ's and AWQ's tensors, as their checkpoints have them."""

import ck_mlir as ck
import ml_dtypes
import numpy as np
import pytest

K, N, GROUP = 384, 72, 128
AWQ_ORDER = [0, 2, 4, 6, 1, 3, 5, 7]


def pack_words(x, order=range(8)):
    """Nibble `i` of a word has element `order[i]` of eight along the last axis."""
    eights = x.astype(np.uint32).reshape(len(x), -1, 8)
    return sum(eights[..., own] << 4 * i for i, own in enumerate(order)).view(np.int32)


def make_checkpoint(rng, packed, dtype):
    """Gives qweight, scales and qzeros, and the weights that they stand for."""
    weights, zeros = rng.integers(0, 16, (K, N)), rng.integers(0, 16, (K // GROUP, N))
    scales = rng.uniform(0.5, 2, zeros.shape).astype(dtype)
    if packed == "awq":
        stored = pack_words(weights, AWQ_ORDER), scales, pack_words(zeros, AWQ_ORDER)
    else:
        stored = pack_words(weights.T).T.copy(), scales, pack_words(zeros)
    whole = weights - np.repeat(zeros + (packed == "gptq"), GROUP, 0)
    return stored, (whole * np.repeat(scales.astype(np.float64), GROUP, 0)).astype(dtype)


@pytest.mark.parametrize("packed", ["gptq", "gptq_v2", "awq"])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_stored_and_prepacked(rng, packed, dtype):
    stored, weights = make_checkpoint(rng, packed, dtype)
    a = rng.uniform(-1, 1, (2, 3, K)).astype(dtype)
    wanted = a.astype(np.float64) @ weights.astype(np.float64)
    for tensors, form in [(stored, packed), (ck.prepack(*stored, packed), "ui4")]:
        got = ck.dequant_gemm(a, *tensors, packed=form, dtype="f32")
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-5 * np.abs(wanted).max())


def test_tensors_of_another_format_are_refused(rng):
    (qweight, scales, qzeros), _ = make_checkpoint(rng, "awq", np.float16)
    a = np.ones((1, K), np.float16)
    for tensors, packed, message in [
        ((qweight, scales, qzeros), "gptq", "need scales of"),
        ((qweight, scales, None), "awq", "qzeros must be a contiguous matrix of int32"),
        ((qweight.T, scales, qzeros), "awq", "qweight must be a contiguous matrix of int32"),
    ]:
        with pytest.raises(ck.ArgumentError, match=message):
            ck.dequant_gemm(a, *tensors, packed=packed)
    with pytest.raises(ck.ArgumentError, match="must end in an axis of 384"):
        ck.dequant_gemm(a[:, 1:], qweight, scales, qzeros, packed="awq")
