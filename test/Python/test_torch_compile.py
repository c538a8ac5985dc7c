"""`torch.compile(backend="ck")` and `torch.export`, beside eager PyTorch, on a card if any."""

import copy

import ck_mlir as ck
import pytest

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore::DeprecationWarning")]


@pytest.fixture
def torch():
    import ck_mlir.torch
    import torch

    torch.manual_seed(0)
    torch.compiler.reset()
    ck_mlir.torch.take_report()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    with device, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield torch


def compile_wholly(torch, model, dynamic=None, **options):
    return torch.compile(
        model, backend="ck", fullgraph=True, dynamic=dynamic, options={"fallback": False} | options
    )


def make_convolutions(torch):
    nn = torch.nn
    block = nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
    head = nn.Conv2d(8, 8, 3, 2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5)
    return nn.Sequential(*block, *head), torch.randn(4, 3, 12, 12)


def make_transformer(torch):
    nn = torch.nn
    layer = nn.TransformerEncoderLayer(32, 2, 48, dropout=0, batch_first=True)
    return nn.Sequential(layer, nn.Flatten(), nn.Linear(6 * 32, 5)), torch.randn(4, 6, 32)


@pytest.mark.parametrize("make", [make_convolutions, make_transformer])
def test_training_follows_eagers(torch, make):
    (model, x), labels = make(torch), torch.randint(5, [4])

    def train(model, call):
        optimizer, losses = torch.optim.SGD(model.parameters(), 0.05), []
        for _ in range(3):
            optimizer.zero_grad()
            losses.append(torch.nn.functional.cross_entropy(call(x), labels))
            losses[-1].backward()
            optimizer.step()
        return losses, model.state_dict()

    ours = copy.deepcopy(model)
    got = train(ours, compile_wholly(torch, ours))
    torch.testing.assert_close(got, train(model, model), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("freezing", [False, True])
def test_one_graph_serves_any_batch(torch, freezing):
    model, x = make_convolutions(torch)
    model(x)
    compiled = compile_wholly(torch, model.eval(), freezing=freezing)
    torch._dynamo.mark_dynamic(x, 0)
    with torch.no_grad():
        for own in (x, torch.randn(7, 3, 12, 12)):
            torch.testing.assert_close(compiled(own), model(own))
    assert len(ck.torch.take_report().modules) == 1


def test_autocast(torch):
    model, x = make_convolutions(torch)
    with torch.no_grad():
        exact = model.eval()(x)
        with torch.autocast(x.device.type, torch.bfloat16):
            got = compile_wholly(torch, model)(x)
    assert got.dtype == torch.bfloat16
    torch.testing.assert_close(got.float(), exact, rtol=2**-6, atol=2**-7)


def test_updates_in_place(torch):
    def update(cache, x):
        cache[:, 2:5] = x @ x.T
        x.mul_(2)
        return cache.sum(1)

    wanted = torch.randn(3, 8), torch.randn(3, 4)
    got = copy.deepcopy(wanted)
    torch.testing.assert_close(compile_wholly(torch, update)(*got), update(*wanted))
    torch.testing.assert_close(got, wanted)


def test_what_we_lack_stays_in_pytorch_and_is_reported(torch):
    def f(x):
        return torch.linalg.inv(x @ x.T + torch.eye(6)).relu() @ x

    x = torch.randn(6, 6)
    torch.testing.assert_close(torch.compile(f, backend="ck")(x), f(x))
    report = str(ck.torch.take_report())
    assert "linalg_inv" in report
    assert "test_torch_compile.py" in report
    torch.compiler.reset()
    with pytest.raises(Exception, match="linalg_inv"):
        compile_wholly(torch, f)(x)


def test_an_exported_program_is_a_code_object(torch, tmp_path):
    model, x = make_convolutions(torch)
    model(x)
    batch = torch.export.Dim("batch", max=16)
    program = torch.export.export(model.eval(), (x,), dynamic_shapes=[{0: batch}])
    ck.torch.compile_exported(program).save(tmp_path / "model.hsaco")
    main = ck.load(tmp_path / "model.hsaco").main
    with torch.no_grad():
        for own in (x[:1], torch.randn(7, 3, 12, 12)):
            torch.testing.assert_close(main(own), model(own))
    with pytest.raises(ck.ArgumentError, match="at most 16"):
        main(torch.randn(17, 3, 12, 12))


@pytest.mark.parametrize(
    "name", ["resnet50", "convnext", "efficientnet", "vit", "bert", "llama", "unet"]
)
def test_a_network_runs_wholly_in_our_kernels(torch, name):
    import networks

    model, inputs = networks.build(name, is_small=True)
    with torch.no_grad():
        got, wanted = compile_wholly(torch, model)(*inputs), model(*inputs)
    torch.testing.assert_close(got, wanted, rtol=0, atol=2e-4 * float(wanted.abs().max()))
