"""torch tensors on an NVIDIA GPU."""

import contextlib
import copy
import gc
import sys
from pathlib import Path

import ck_mlir as ck
import numpy as np
import pytest

from tools import execute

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


def test_a_graph_replays_after_its_kernels_have_left_the_caches():
    import torch

    a, b = (torch.randint(-128, 128, (n, 2048), dtype=torch.int8, device="cuda") for n in (56, 24))
    options = {"schedule": {"split_k": 2}}
    ck.gemm(a, b.T, **options)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = ck.gemm(a, b.T, **options)
    ck._operators._kernels.clear()
    ck._compiler._compile.cache_clear()
    # Other code would now take the place of the unloaded.
    ck.softmax(a.float())
    gc.collect()
    ck.sum(a, 1)
    a.random_(-128, 128)
    graph.replay()
    assert torch.equal(result.double(), a.double() @ b.double().T)


@pytest.mark.parametrize("target", [None, "sm_80"])
@pytest.mark.parametrize("shape", [(960, 512), (576, 200)])
def test_fp8_activations_and_partial_blocks(target, shape):
    import torch

    torch.manual_seed(0)
    (n, k), fp8 = shape, torch.float8_e4m3fn
    a, q = (torch.randn(rows, k, device="cuda").to(fp8) for rows in (16, n))
    scale = 1e-4 * (0.5 + torch.rand(-(-n // 128), -(-k // 128), device="cuda"))
    spread = scale.repeat_interleave(128, 0).repeat_interleave(128, 1)[:n, :k]
    wanted = a.double() @ (q.double() * spread).T
    for dtype, tolerance in [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)]:
        # Without `compute`, Hopper keeps 14 bits of a sum, which a bf16 result does not show.
        strict = {"compute": dtype} if dtype == torch.float32 else {}
        got = ck.dequant_gemm(a, q, scale, block=(128, 128), dtype=dtype, target=target, **strict)
        assert (got - wanted).abs().max() < tolerance * wanted.abs().max()


def test_tangents_agree_with_torch_or_are_refused():
    import ck_mlir.torch
    import torch

    x, w, dx, dw = torch.randn(4, 32, 32, dtype=torch.float64, device="cuda")
    got, wanted = (
        torch.func.jvp(functional.linear, (x, w), (dx, dw))
        for functional in (ck_mlir.torch, torch.nn.functional)
    )
    torch.testing.assert_close(got, wanted)
    with pytest.raises(ck.ArgumentError, match="cannot see this call"):
        torch.func.jvp(ck.gemm, (x, w), (dx, dw))
    ck.gemm(x, w.requires_grad_()).backward(dx)
    torch.testing.assert_close(w.grad, x.T @ dx)


def test_another_frameworks_tensors_with_a_workspace():
    import torch

    class Foreign:
        def __init__(self, x):
            self.__dlpack_device__, self.x = x.__dlpack_device__, x

        def __dlpack__(self, **options):
            return self.x.__dlpack__(**options)

    a, b = (torch.randint(-128, 128, (n, 2048), dtype=torch.int8, device="cuda") for n in (56, 24))
    result = ck.gemm(Foreign(a), Foreign(b.T), schedule={"split_k": 2})
    assert torch.equal(torch.from_dlpack(result).double(), a.double() @ b.double().T)


def test_forks_and_daemon_threads():
    code = """if True:
        import os, threading, time, numpy as np, ck_mlir as ck
        a = np.ones((64, 64), np.float32)
        def busy():
            while True:
                ck.gemm(a, a)
        ck.gemm(a, a)
        threading.Thread(target=busy, daemon=True).start()
        time.sleep(0.2)
        if not os.fork():
            try:
                ck.gemm(a, a)
            except ck.DeviceError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """
    assert "opened before a fork" in execute(sys.executable, "-c", code, timeout=120).out


def test_a_hidden_card_is_not_silently_replaced_by_the_simulator(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    command = sys.executable, "-c", "import ck_mlir as ck; print(ck.sum([1, 2, 4]))"
    assert "does not open: CUDA finds no GPU" in execute(*command, status=1).err
    monkeypatch.setenv("CK_DEVICE", "sim")
    assert execute(*command).out == "7\n"


def test_compiled_training_replays_as_a_graph():
    import torch

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(40, 72), torch.nn.GELU(), torch.nn.Linear(72, 8))
    compiled = torch.compile(model.cuda(), backend="ck", mode="reduce-overhead")
    for step in range(5):
        x, weights = torch.randn(24, 40, device="cuda"), [*model.parameters()]
        with ck.profile() if step == 4 else contextlib.nullcontext() as profile:
            got = torch.autograd.grad(compiled(x).square().sum(), weights)
        torch.testing.assert_close(got, torch.autograd.grad(model(x).square().sum(), weights))
        del got
    # A replay does not pass through our launcher.
    assert not profile.launches


def test_replays_follow_sizes_updates_and_frozen_weights():
    import torch

    torch.manual_seed(0)
    layer = torch.nn.Linear(40, 72).cuda().requires_grad_(False)
    options = {"backend": "ck", "mode": "reduce-overhead", "dynamic": True}

    def apply(x):
        return x @ (layer.weight * 2).T + torch.arange(72, device="cuda")

    def update(x):
        return layer(x.mul_(2))

    for function in (apply, update):
        compiled = torch.compile(function, **options)
        for step, rows in enumerate([24, 24, 24, 9, 9, 9, 24, 24]):
            if step == 7:
                layer.weight.neg_()
            x = torch.randn(rows, 40, device="cuda")
            own = x.clone()
            with torch._inductor.config.patch(freezing=True):
                torch.testing.assert_close((compiled(own), own), (function(x), x))


@pytest.mark.parametrize("is_convolution", [False, True])
def test_compiled_code_follows_the_tf32_switches(monkeypatch, is_convolution):
    import torch

    torch.manual_seed(0)
    nn, backends = torch.nn, torch.backends
    model = (nn.Conv2d(64, 64, 3) if is_convolution else nn.Linear(64, 64)).cuda()
    x, compiled = torch.randn(4, 64, 64, 64, device="cuda"), torch.compile(model, backend="ck")
    wanted, errors = copy.deepcopy(model).double()(x.double()), []
    for allowed in (False, True):
        monkeypatch.setattr(
            backends.cudnn if is_convolution else backends.cuda.matmul, "allow_tf32", allowed
        )
        errors.append(float((compiled(x) - wanted).norm() / wanted.norm()))
    assert errors[0] < 1e-6
    assert 1e-5 < errors[1] < 2e-3
