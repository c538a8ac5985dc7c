"""Modules that iree-turbine exports and torch-mlir's passes lower to linalg."""

import sys
from pathlib import Path

import numpy as np
import pytest

from tools import execute

pytestmark = pytest.mark.full
TO_LINALG = (
    "--pass-pipeline=builtin.module(torch-function-to-torch-backend-pipeline,"
    "torch-backend-to-linalg-on-tensors-backend-pipeline)"
)


@pytest.mark.parametrize(
    ("layer", "shape", "is_dynamic"),
    [
        ("Conv2d(4, 8, 3, stride=2, padding=1)", (2, 4, 13, 11), False),
        ("Conv2d(4, 8, 3, stride=2, padding=1)", (2, 4, 13, 11), True),
        ("Conv2d(8, 12, 3, padding=2, dilation=2, groups=4)", (2, 8, 9, 9), False),
        ("Conv2d(8, 8, 3, padding=1, groups=8)", (2, 8, 9, 9), False),
        ("Conv1d(4, 8, 5, padding=2)", (2, 4, 20), False),
        ("Conv3d(2, 4, 2, padding=1)", (2, 2, 4, 5, 6), False),
        ("ConvTranspose2d(8, 6, 3, 2, 1, output_padding=1)", (2, 8, 5, 6), False),
        ("ConvTranspose1d(8, 6, 4, 3, dilation=2)", (2, 8, 7), False),
        ("Linear(20, 12)", (2, 3, 5, 20), False),
    ],
)
def test_a_layer_with_bias_and_relu_is_one_kernel(tools, layer, shape, is_dynamic):
    import torch

    torch.manual_seed(0)
    module = torch.nn.Sequential(eval(f"torch.nn.{layer}"), torch.nn.ReLU())
    assert 0.2 < (run_exported(tools, module, shape, is_dynamic) > 0).mean() < 0.8
    assert len(tools.report["launches"]) == 1


@pytest.mark.parametrize(
    ("layer", "is_dynamic", "kernels"),
    [
        ("Softmax(-1)", False, 1),
        ("Softmax(-1)", True, 1),
        ("LayerNorm(10)", False, 1),
        ("LayerNorm(10)", True, 1),
        ("RMSNorm(10)", False, 1),
        ("GroupNorm(2, 4)", False, 2),
        ("MaxPool2d(3, 2, 1, ceil_mode=True)", True, 1),
        ("AdaptiveAvgPool2d(1)", False, 2),
        ("AdaptiveAvgPool2d((4, 3))", False, 4),
        ("AdaptiveMaxPool2d((4, 3))", False, 4),
    ],
)
def test_a_reduction(tools, layer, is_dynamic, kernels):
    import torch

    run_exported(tools, eval(layer, vars(torch.nn)), (2, 4, 9, 10), is_dynamic)
    assert len(tools.report["launches"]) <= kernels


@pytest.mark.parametrize(
    ("is_masked", "is_dynamic"), [(False, False), (True, False), (False, True)]
)
def test_attention_is_one_kernel(tools, is_masked, is_dynamic):
    import torch

    class Attention(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.mask = torch.nn.Parameter(torch.randn(40))

        def forward(self, x):
            scores = x @ x.transpose(-1, -2) / 8
            return (scores + self.mask if is_masked else scores).softmax(-1) @ x

    run_exported(tools, Attention(), (2, 3, 40, 16), is_dynamic)
    assert (len(tools.report["launches"]), tools.report["workspace_bytes"]) == (1, 0)


@pytest.mark.parametrize("fill", [-np.inf, -3.0])
@pytest.mark.parametrize("diagonal", [-2, 0, 3])
def test_a_triangle_needs_no_mask_in_memory(tools, fill, diagonal):
    import torch

    class Attention(torch.nn.Module):
        def forward(self, x):
            first = max(-diagonal, 0) * (fill == -np.inf)
            hidden = torch.ones(40 - first, 40).triu(diagonal + first + 1).bool()
            scores = x[..., first:, :] @ x.transpose(-1, -2) / 8
            return scores.masked_fill(hidden, fill).softmax(-1) @ x

    run_exported(tools, Attention(), (2, 3, 40, 16), False)
    assert (len(tools.report["launches"]), tools.report["workspace_bytes"]) == (1, 0)


def run_exported(tools, module, shape, is_dynamic):
    import torch
    from iree.turbine import aot

    x = torch.randn(shape)
    any_size = torch.export.Dim.AUTO
    dynamic = ({0: any_size, 2: any_size},) if is_dynamic else None
    program = torch.export.export(module, (x,), dynamic_shapes=dynamic)
    # Weights stay constants, and do not become IREE's globals.
    exported = aot.export(program)
    lowered = execute(
        Path(sys.executable).parent / "iree-opt",
        TO_LINALG,
        input=str(exported.mlir_module).encode(),
    ).out
    assert "linalg." in lowered

    got = tools.run(lowered, [x.numpy()])
    expected = module(x).detach().numpy()
    np.testing.assert_allclose(got, expected, 1e-5, 1e-5, strict=True)
    return got
