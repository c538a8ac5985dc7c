"""Every program in examples/, as written, against NumPy."""

import numpy as np
import oracle
import pytest
from oracle import CHANNELS_LAST, Conv, Gemm

from tools import ROOT, disassemble

EXAMPLES = ROOT / "examples"
CLIENTS = sorted((EXAMPLES / "quantization").glob("*.mlir"))
CLIENT_CONV = Conv(
    "conv", CHANNELS_LAST, 4, 4, 32, 64, (3, 3), (71, 71), (2, 2), (), (1, 1), (1, 1)
)
CLIENT_GEMM = Gemm("mk,nk->mn", dict.fromkeys("mnk", 1024))


def assert_quantized(got, real, exactly):
    """tanh may differ in its last bit, which can move a result by one."""
    difference = abs(got.astype(int) - np.clip(real, -128, 127).astype(int))
    assert difference.max() <= (0 if exactly else 1)
    assert difference.mean() < 0.001


def test_there_are_seven_clients():
    assert len(CLIENTS) == 7


@pytest.mark.parametrize("path", CLIENTS, ids=lambda path: path.stem)
def test_quantization_client(tools, rng, path):
    problem = CLIENT_GEMM if "gemm" in path.stem else CLIENT_CONV
    inputs = [oracle.random(rng, shape, "i8") for shape in problem.shapes[:2]]
    sums = problem(*inputs).astype(np.int32)
    if "bias" in path.stem:
        inputs.append(rng.integers(-100_000, 100_000, (4, 32), np.int32))
        sums += inputs[-1]

    has_tanh = "tanh" in path.stem
    spread = rng.uniform(0.5, 1.5, (4, 32)) if "perchannel" in path.stem else 1
    inputs.append(np.float32(spread * (1 if has_tanh else 50) / sums.std()))
    real = (np.maximum(sums, 0) if "relu" in path.stem else sums).astype(np.float32) * inputs[-1]
    if has_tanh:
        inputs.append(np.float32(129.5))
        real = np.tanh(real) * inputs[-1]

    code_object = tools.compile(path)
    got = tools.run(code_object, inputs)
    assert len(np.unique(got)) == (128 if "relu" in path.stem else 256)
    assert_quantized(got, real, exactly=not has_tanh)
    [launch] = tools.report["launches"]
    assert any(op.startswith("v_mfma_i32") for op in disassemble(code_object)[launch["kernel"]])


def test_the_demo_verifies_exactly(tools):
    path = EXAMPLES / "quantization/conv2d_fwd_bias_relu_perchannel_quantization.mlir"
    [result] = tools.verify(path, "--target=gfx1100", "--output", tools.folder / "y.npy")["results"]
    assert result["verification"]["exact"] == 4 * 36 * 36 * 4 * 32
    # The random scales were fitted to the data.
    assert len(np.unique(np.load(tools.folder / "y.npy"))) == 128


def test_gemm_tanh_requant_takes_any_size(tools, rng):
    code_object = tools.compile(EXAMPLES / "gemm_tanh_requant.mlir")
    for m, n, k in [(256, 128, 128), (301, 67, 133), (1, 1, 1), (5, 3, 0), (0, 4, 4)]:
        a, b = oracle.random(rng, (m, k), "i8"), oracle.random(rng, (n, k), "i8")
        t = 2.0**-16
        got = tools.run(code_object, [a, b, t, 127])
        real = np.rint(np.tanh((a.astype(int) @ b.T.astype(int)).astype(np.float32) * t) * 127)
        assert got.shape == (m, n)
        if got.size:
            assert_quantized(got, real, exactly=False)


def test_gated(tools, rng):
    problem = Gemm("mk,kn->mn", {"m": 512, "n": 128, "k": 256})
    a, b = (oracle.random(rng, shape, "f16") for shape in problem.shapes[:2])
    bias, gate = oracle.random(rng, 128, "f32"), oracle.random(rng, (512, 128), "f32")
    got = tools.run(EXAMPLES / "gated.mlir", [a, b, bias, gate])
    ends = [((end + bias) * gate).astype(np.float16) for end in oracle.bounds(problem, a, b, "f32")]
    oracle.assert_within(got, np.minimum(*ends), np.maximum(*ends))
    assert len(tools.report["launches"]) == 1


def test_dgrad(tools, rng):
    code_object = tools.compile(EXAMPLES / "dgrad.mlir")
    for n, k, c, h, w, s in [(2, 32, 64, 14, 14, 2), (1, 5, 3, 9, 12, 1), (3, 17, 8, 11, 6, 4)]:
        geometry = (3, 3), (h, w), (s, s), (), (1, 1), (1, 1)
        problem = Conv("conv_bwd_data", "nhwc,kyxc,nhwk", 1, n, k, c, *geometry)
        dy, weights = (oracle.random(rng, shape, "bf16") for shape in problem.shapes[:2])
        got = tools.run(code_object, [dy, weights, h, w, s])
        oracle.assert_within(got, *oracle.bounds(problem, dy, weights, "bf16"))


def test_the_readme_program(tools):
    source = (ROOT / "README.md").read_text().split("```mlir\n")[1].split("```")[0]
    report = tools.verify(source, "--target=gfx1100")
    assert len(report["launches"]) == 1
    assert report["results"][0]["verification"]["exact"] == 4 * 36 * 36 * 32
