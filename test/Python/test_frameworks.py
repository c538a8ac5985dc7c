"""ck_mlir against PyTorch and ONNX Runtime."""

import ck_mlir as ck
import numpy as np
import oracle
import pytest

pytestmark = pytest.mark.full


@pytest.fixture
def torch():
    import ck_mlir.torch  # noqa: F401
    import torch

    torch.manual_seed(0)
    return torch


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e4m3fnuz", "float8_e5m2", "int8"])
def test_torch_tensors_in_and_out(torch, dtype):
    a, b = (torch.randint(-3, 4, (rows, 24)).to(getattr(torch, dtype)) for rows in (19, 7))
    got = ck.gemm(a[2:], b.T, dtype=torch.float32)
    torch.testing.assert_close(got, a[2:].float() @ b.float().T, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        ("conv1d", [(6, 11), (4, 6, 4), (4,)], {"padding": "same", "dilation": 3}),
        ("conv2d", [(2, 6, 9, 8), (4, 3, 3, 2), (4,)], {"stride": 2, "padding": 1, "groups": 2}),
        ("conv3d", [(1, 2, 4, 5, 6), (3, 2, 2, 3, 1)], {"stride": (1, 2, 3), "padding": "valid"}),
        ("conv_transpose1d", [(2, 3, 5), (3, 4, 3)], {"stride": 3, "output_padding": 2}),
        (
            "conv_transpose2d",
            [(2, 4, 5, 4), (4, 3, 3, 3), (6,)],
            {"stride": 2, "padding": 1, "output_padding": 1, "groups": 2, "dilation": (1, 2)},
        ),
        ("linear", [(2, 3, 10), (7, 10), (7,)], {}),
        ("linear", [(10,), (10,)], {}),
        ("linear", [(3, 10), (7, 10), (3, 1)], {}),
        (
            "conv_transpose2d",
            [(2, 3, 4), (2, 3, 2, 2), (3,)],
            {"stride": np.int64(1), "output_padding": (2, 1), "dilation": 3},
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_values_and_gradients_follow_torch(torch, name, shapes, options):
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    outcomes = []
    for functional in (ck.torch, torch.nn.functional):
        y = getattr(functional, name)(*inputs, **options)
        outcomes.append([y, *torch.autograd.grad(y.sin().sum(), inputs)])
    torch.testing.assert_close(*outcomes, rtol=1e-12, atol=1e-12)


def test_channels_last_and_autocast(torch):
    x = torch.randint(-3, 4, (2, 4, 5, 6)).float().to(memory_format=torch.channels_last)
    w, m = (torch.randint(-3, 4, shape).float() for shape in [(6, 4, 3, 3), (5, 4)])
    with torch.autocast("cpu"):
        ours, theirs = (
            (functional.conv2d(x, w), functional.linear(m, m))
            for functional in (ck.torch, torch.nn.functional)
        )
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0, check_stride=True)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [({"groups": 0}, "groups"), ({"stride": 0}, "stride"), ({"dilation": 4}, "too small")],
)
def test_a_wrong_geometry(torch, options, complaint):
    with pytest.raises(ck.ArgumentError, match=complaint):
        ck.torch.conv1d(torch.ones(2, 5), torch.ones(2, 2, 3), **options)


def test_wrong_shapes_are_named(torch):
    x, w = torch.ones(2, 5), torch.ones(3, 2, 3)
    for call, complaint in [
        (lambda: ck.torch.linear(x, x.T), "input must be"),
        (lambda: ck.torch.linear(x, x, x[0]), r"bias of shape \(5,\) does not fit \(2, 2\)"),
        (lambda: ck.torch.linear(x.numpy(), x), "input must be a torch tensor"),
        (lambda: ck.torch.conv1d(x.T, w[..., :1]), "takes 2 channels"),
        (lambda: ck.torch.conv_transpose1d(x, w), "takes 3 channels"),
        (lambda: ck.torch.conv1d(x, w, x[0]), r"bias must have the shape \(3,\)"),
    ]:
        with pytest.raises(ck.ArgumentError, match=complaint):
            call()


def test_negated_views_and_tensors_without_axes(torch):
    real, b = torch.randn(2, 4, 4)
    negated = torch.complex(real, real).conj().imag
    for a in (torch.complex(real, real).imag, negated):
        torch.testing.assert_close(ck.gemm(a, b), a @ b)
    torch.testing.assert_close(ck.last_module().gemm(b.numpy(), negated), (b @ negated).numpy())
    torch.testing.assert_close(ck.einsum(",->", b[0, 0], b[0, 1]), b[0, 0] * b[0, 1])


def test_autograd_notices_a_write_to_out(torch):
    a, saved, weight = torch.randn(4, 4), torch.randn(4, 4), torch.randn(4, 4, requires_grad=True)
    loss = (weight * saved).sum()
    ck.gemm(a, a, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(ck.ArgumentError, match="requires a gradient"):
        ck.gemm(a.numpy(), a, out=weight)


def test_the_ops_are_registered_properly(torch):
    x, w = torch.randn(2, 4, 6, requires_grad=True), torch.randn(3, 4, 2, requires_grad=True)
    arguments = x, w, None, "y", [2, 3, 5], [1], [0, 0], [1], 1
    torch.library.opcheck(torch.ops.ck_mlir.convolution, arguments)
    torch.library.opcheck(torch.ops.ck_mlir.linear, (x[0], x[1].detach(), None))


def test_a_small_cnn_trains_as_in_torch(torch):
    images, labels = torch.randn(8, 3, 12, 12), torch.randint(0, 5, (8,))
    shapes = [(8, 3, 3, 3), (8,), (16, 4, 3, 3), (16,), (5, 16 * 6 * 6), (5,)]
    initial = [0.1 * torch.randn(shape) for shape in shapes]

    def train(functional):
        weights = [tensor.clone().requires_grad_() for tensor in initial]
        optimizer, losses = torch.optim.SGD(weights, lr=0.1), []
        for _ in range(6):
            x = functional.conv2d(images, *weights[0:2], padding=1).relu()
            x = functional.conv2d(x, *weights[2:4], stride=2, padding=1, groups=2).relu()
            logits = functional.linear(x.flatten(1), *weights[4:6])
            loss = torch.nn.functional.cross_entropy(logits, labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        return losses

    ck.take_counters()
    ours = train(ck.torch)
    assert len(ck.take_counters()) >= 6 * 8
    np.testing.assert_allclose(ours, train(torch.nn.functional), rtol=1e-5)
    assert ours[-1] < 0.7 * ours[0]


def run_onnx(op, inputs, **attributes):
    import onnx
    import onnxruntime

    names = [f"in{i}" for i in range(len(inputs))]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(op, names, ["out"], **attributes)],
        op,
        [],
        [onnx.helper.make_tensor_value_info("out", onnx.TensorProto.UINT8, None)],
        [
            onnx.numpy_helper.from_array(np.asarray(x), n)
            for x, n in zip(inputs, names, strict=True)
        ],
    )
    opset = [onnx.helper.make_opsetid("", 13)]
    model = onnx.helper.make_model(graph, opset_imports=opset, ir_version=8)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {})[0]


@pytest.mark.parametrize("op", ["QLinearConv", "QLinearMatMul"])
def test_quantized_ops_match_onnx_runtime(rng, op):
    """Weights are unsigned too: with signed ones, ONNX Runtime's AVX2 code saturates."""
    shapes = [(2, 16, 15, 15), (32, 16, 3, 3)] if op == "QLinearConv" else [(200, 144), (144, 32)]
    x, w = (oracle.random(rng, shape, "ui8") for shape in shapes)
    x_scale, y_scale = np.float32(0.02), np.float32(0.3)
    w_scale = rng.uniform(0.005, 0.015, 32).astype(np.float32)
    # ONNX Runtime's convolution wants one zero point for all filters.
    w_zero = np.full(32, 121, np.uint8) if op == "QLinearConv" else rng.integers(110, 140, 32, "u1")
    inputs = [x, x_scale, np.uint8(131), w, w_scale, w_zero, y_scale, np.uint8(125)]
    options = {
        "zero_points": (131, w_zero.astype(np.int32)),
        "requant": ck.Requant(x_scale * w_scale / y_scale, zero_point=125, dtype=np.uint8),
    }
    if op == "QLinearConv":
        bias = oracle.random(rng, 32, "i32")
        expected = run_onnx(op, [*inputs, bias], strides=[2, 2], pads=[1, 1, 1, 1])
        got = ck.conv(x, w, layout="nchw,kcyx->nkhw", stride=2, padding=1, bias=bias, **options)
    else:
        expected, got = run_onnx(op, inputs), ck.gemm(x, w, **options)

    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert len(np.unique(expected)) > 200
    difference = abs(got.astype(int) - expected)
    assert difference.max() <= 1
    assert difference.mean() < 0.001
