"""torch tensors on an NVIDIA GPU."""

from pathlib import Path

import ck_mlir as ck
import numpy as np
import pytest

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="there is no NVIDIA GPU"),
]


def test_tensors_are_used_in_place_and_a_graph_replays():
    import torch

    a, b = (torch.randint(-128, 128, (n, 4096), dtype=torch.int8, device="cuda") for n in (72, 40))
    result = ck.gemm(a, b.T)
    assert result.is_cuda and torch.equal(result.double(), a.double() @ b.double().T)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = ck.gemm(a, b.T)
    a.random_(-128, 128)
    graph.replay()
    assert torch.equal(result.double(), a.double() @ b.double().T)

    on_host = ck.gemm(a.cpu().numpy(), b.cpu().numpy().T)
    np.testing.assert_array_equal(on_host, result.cpu().numpy())


def test_the_current_stream_is_used():
    import torch

    a, b = (torch.zeros(2048, 2048, dtype=torch.int8, device="cuda") for _ in range(2))
    ck.gemm(a, b.T)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # Another stream would see the operands before they are drawn.
        torch.cuda._sleep(200_000_000)
        result = ck.gemm(a.random_(-128, 128), b.random_(-128, 128).T)
    torch.cuda.synchronize()
    assert torch.equal(result.double(), a.double() @ b.double().T)


def test_gradients_agree_with_torch():
    import ck_mlir.torch
    import torch

    shapes = (4, 16, 13, 11), (24, 16, 3, 3), (24,)
    ours = [torch.randn(shape, device="cuda", requires_grad=True) for shape in shapes]
    theirs = [x.detach().double().requires_grad_() for x in ours]
    ck_mlir.torch.conv2d(*ours, stride=2, padding=1).square().sum().backward()
    torch.nn.functional.conv2d(*theirs, stride=2, padding=1).square().sum().backward()
    for got, wanted in zip(ours, theirs, strict=True):
        assert (got.grad - wanted.grad).abs().max() < 1e-5 * wanted.grad.abs().max()
