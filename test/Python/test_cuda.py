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
