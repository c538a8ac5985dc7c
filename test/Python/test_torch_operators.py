"""The operators as PyTorch's users expect them: differentiable and capturable."""

import ck_mlir as ck
import pytest

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore::DeprecationWarning")]


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    torch.compiler.reset()
    return torch


def convolve(t, x, w, b):
    y = t.nn.functional.conv2d(x, w, b, padding="same")
    return y.relu()


def activate(t, x):
    functional = t.nn.functional
    gelus = functional.gelu(x) + functional.gelu(x, approximate="tanh")
    return t.sigmoid(x) * x.sigmoid() + functional.silu(x) * gelus


# The operands' shapes, our call and PyTorch's.
CASES = {
    "gemm": (
        [(9, 12), (12, 7), (7,)],
        lambda t, a, b, c: ck.gemm(a, b, bias=c, activation="gelu"),
        lambda t, a, b, c: t.nn.functional.gelu(a @ b + c),
    ),
    "batch": ([(3, 9, 12), (12, 7)], lambda t, a, b: ck.gemm(a, b), lambda t, a, b: a @ b),
    "twice": ([(9, 9)], lambda t, a: ck.gemm(a, a), lambda t, a: a @ a),
    "scales": (
        [(9, 12), (12, 7), (9, 1), (1, 7), (7,)],
        lambda t, a, b, s, r, c: ck.gemm(a, b, scale_a=s, scale_b=r, bias=c),
        lambda t, a, b, s, r, c: a @ b * s * r + c,
    ),
    "epilogue": (
        [(9, 12), (12, 7), (9, 7)],
        lambda t, a, b, c: ck.gemm(a, b, epilogue=lambda x, y: t.relu(x) * y, epilogue_inputs=[c]),
        lambda t, a, b, c: t.relu(a @ b) * c,
    ),
    "activations": (
        [(9, 12), (12, 7)],
        lambda t, a, b: ck.gemm(a, b, epilogue=lambda x: activate(t, x)),
        lambda t, a, b: activate(t, a @ b),
    ),
    "einsum": (
        [(3, 9, 12), (7, 12)],
        lambda t, a, b: ck.einsum("bmk,nk->bnm", a, b),
        lambda t, a, b: t.einsum("bmk,nk->bnm", a, b),
    ),
    "conv": (
        [(2, 3, 9, 8), (4, 3, 3, 3), (4,)],
        lambda t, x, w, b: ck.conv(
            x, w, layout="nchw,kcyx->nkhw", padding="same", bias=b, activation="relu"
        ),
        convolve,
    ),
    "softmax": ([(9, 12)], lambda t, x: ck.softmax(x), lambda t, x: x.softmax(-1)),
    "layer_norm": (
        [(9, 12), (12,), (12,)],
        lambda t, x, w, b: ck.norm(x, w, b),
        lambda t, x, w, b: t.nn.functional.layer_norm(x, [12], w, b),
    ),
    "keepdims": (
        [(9, 12)],
        lambda t, x: ck.sum(x, 1, keepdims=True),
        lambda t, x: x.sum(1, keepdim=True),
    ),
}
each_case = pytest.mark.parametrize(("shapes", "ours", "theirs"), CASES.values(), ids=CASES)


@each_case
@pytest.mark.parametrize("is_compiled", [False, True])
def test_gradients(torch, is_compiled, shapes, ours, theirs):
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    if is_compiled:
        ours = torch.compile(ours, backend="aot_eager", fullgraph=True)
    got, wanted = ours(torch, *inputs), theirs(torch, *inputs)
    torch.testing.assert_close(got, wanted)
    weights = torch.randn_like(wanted)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, weights) for y in (got, wanted)))


@each_case
def test_export(torch, shapes, ours, theirs):
    class Model(torch.nn.Module):
        def forward(self, *inputs):
            return ours(torch, *inputs)

    program = torch.export.export(Model(), tuple(map(torch.randn, shapes)))
    assert "ck_mlir.operator" in str(program.graph)
    inputs = [*map(torch.randn, shapes)]
    wanted = theirs(torch, *inputs)
    torch.testing.assert_close(program.module()(*inputs), wanted)
    torch.testing.assert_close(ours(torch, *inputs), wanted)


def test_a_symbolic_size_stays_symbolic(torch):
    graphs, w = [], torch.randn(12, 7)

    def backend(graph, _):
        graphs.append(graph)
        return graph

    compiled = torch.compile(lambda x: ck.gemm(x, w), backend=backend, dynamic=True, fullgraph=True)
    for rows in (5, 9, 20):
        x = torch.randn(rows, 12)
        torch.testing.assert_close(compiled(x), x @ w)
    assert len(graphs) == 1
