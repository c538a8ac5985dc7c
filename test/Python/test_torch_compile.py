"""`torch.compile(backend="ck")` and `torch.export`, beside eager PyTorch, on a card if any."""

import copy
import re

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
        return torch.linalg.inv(x @ x.T + torch.eye(6, device=x.device)).relu() @ x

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


def take_source():
    return "".join(module.compilation.source for module in ck.torch.take_report().modules)


@pytest.mark.parametrize(
    ("kind", "is_causal", "bias"),
    [
        ("causal", True, None),
        ("added", True, None),
        ("padded", False, "bk"),
        ("both", True, "bk"),
        ("banded", True, "qk"),
        ("weak", False, "qk"),
    ],
)
@pytest.mark.parametrize("trains", [False, True])
def test_a_mask_is_reduced_to_what_it_says(torch, kind, is_causal, bias, trains):
    def attend(q, k, v, lengths):
        i = torch.arange(20, device=q.device)
        past, exists = (i <= i[:, None])[None, None], (i < lengths[:, None])[:, None, None]
        mask = {
            "causal": lambda: past.expand(2, 1, 20, 20),
            "added": lambda: torch.where(past, 0, torch.finfo(q.dtype).min),
            "padded": lambda: ((i >= 0)[None, None, :, None] & exists).expand(2, 1, 20, 20),
            "both": lambda: past & exists,
            "banded": lambda: past & (i + 5 > i[:, None]),
            "weak": lambda: torch.where(past, 0, -2.0),
        }[kind]()
        mask = torch.where(mask, 0.0, -torch.inf) if mask.dtype == torch.bool else mask
        return ck.torch.scaled_dot_product_attention(q, k, v, mask), mask

    inputs, lengths = torch.randn(3, 2, 2, 20, 16).requires_grad_(trains), torch.tensor([20, 7])
    got = compile_wholly(torch, lambda *given: attend(*given)[0])(*inputs, lengths)
    q, k, v = inputs.double()
    wanted = ((q @ k.mT / 4 + attend(*inputs, lengths)[1]).softmax(-1) @ v).float()
    torch.testing.assert_close(got, wanted)
    if trains:
        dy = torch.randn_like(got)
        torch.testing.assert_close(*(torch.autograd.grad(y, inputs, dy) for y in (got, wanted)))
    lines = [line for line in take_source().splitlines() if "ck.attention" in line]
    assert len(lines) == 1 + trains
    for line in lines:
        assert (" causal" in line) == is_causal
        assert re.findall(r'bias\("(\w*)"', line) == [bias] * bool(bias)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("name", ["sigmoid", "silu", "gelu", "tanh_gelu"])
def test_activations_and_their_gradients_are_good_to_a_rounding(torch, name, dtype):
    functional, dtype = torch.nn.functional, getattr(torch, dtype)
    function = getattr(functional, name, lambda x: functional.gelu(x, approximate="tanh"))
    sizes = torch.cat([torch.linspace(0, 12, 3000), torch.logspace(-4, 4.5, 1000)])
    x = torch.cat([sizes, -sizes]).to(dtype).requires_grad_()
    exact, ones = x.detach().double().requires_grad_(), torch.ones_like(x)
    got, wanted = compile_wholly(torch, lambda x: function(x))(x), function(exact)
    limits = {"rtol": max(0.6 * torch.finfo(dtype).eps, 1e-6), "atol": 4e-7}
    torch.testing.assert_close(got.double(), wanted, **limits)
    if name != "sigmoid":
        slopes = torch.autograd.grad(got, x, ones)[0].double()
        wanted = torch.autograd.grad(wanted, exact, ones.double())[0]
        # The slope crosses zero, where its two terms cancel.
        torch.testing.assert_close(
            slopes, wanted, rtol=limits["rtol"], atol=limits["rtol"] / 50 + 2e-6
        )


@pytest.mark.parametrize("affine", [False, True])
@pytest.mark.parametrize("strict", [False, True])
def test_freezing_moves_batch_normalization_into_the_weights(torch, affine, strict):
    nn = torch.nn
    model = nn.Sequential(
        nn.Conv2d(8, 8, 3, groups=2, bias=affine), nn.BatchNorm2d(8, affine=affine)
    )
    with torch.no_grad():
        for own in (*model[1].parameters(), model[1].running_mean, model[1].running_var):
            own.uniform_(0.5, 2)
        x = torch.randn(2, 8, 6, 6)
        compiled = compile_wholly(torch, model.eval(), freezing=True, strict=strict)
        torch.testing.assert_close(compiled(x), model(x))
        model[1].running_var.mul_(3)
        torch.testing.assert_close(compiled(x), model(x))
    assert ("rsqrt" in take_source()) == strict


def test_frozen_f16_weights_do_not_overflow(torch):
    model = torch.nn.Sequential(torch.nn.Conv2d(4, 4, 1, bias=False), torch.nn.BatchNorm2d(4))
    with torch.no_grad():
        model[0].weight.mul_(3000)
        model[1].running_var.fill_(1e-5)
        x = (torch.randn(2, 4, 3, 3) / 500).half()
        got = compile_wholly(torch, model.eval().half(), freezing=True)(x)
        torch.testing.assert_close(got.float(), model.float()(x.float()), rtol=2e-3, atol=0)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_frozen_convolution_of_a_weight(torch, dtype):
    nn, dtype = torch.nn, getattr(torch, dtype)
    model = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8)).eval().to(dtype)
    model.image, x = nn.Parameter(torch.randn(1, 8, 4, 4).to(dtype)), torch.randn(2, 8, 4, 4)
    with torch.no_grad():
        got = compile_wholly(torch, lambda x: x + model(model.image), freezing=True)(x)
        torch.testing.assert_close(got, x + model(model.image))


def test_equal_ops_keep_their_own_random_numbers_and_memory(torch):
    def f(x):
        draws = [torch.empty_like(x).exponential_() for _ in range(2)]
        return draws[0] - draws[1], (x + 1).T, (x + 1).T

    difference, first, second = torch.compile(f, backend="ck")(torch.randn(4, 5))
    assert difference.all()
    assert not torch.equal(first.add_(1), second)


@pytest.mark.parametrize("norm_first", [False, True])
@pytest.mark.parametrize("masks", ["", "keys", "pairs", "keys and pairs"])
def test_an_encoder_layer_in_inference(torch, norm_first, masks):
    activation = "gelu" if norm_first else "relu"
    layer = torch.nn.TransformerEncoderLayer(
        32, 2, 48, activation=activation, batch_first=True, norm_first=norm_first
    ).eval()
    pairs = torch.ones(6, 6, dtype=torch.bool).triu(2) if "pairs" in masks else None
    keys = torch.arange(6) >= torch.tensor([[6], [3]]) if "keys" in masks else None
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.add_(torch.randn_like(parameter) / 10)
        inputs = torch.randn(2, 6, 32), pairs, keys
        got = torch.compile(layer, backend="ck", options={"fallback": False})(*inputs)
        torch.testing.assert_close(got, layer(*inputs))
    assert "ck.attention" in take_source()


def test_an_exported_transformer_whose_batch_is_a_multiple(torch):
    model, x = make_transformer(torch)
    batch = 2 * torch.export.Dim("pairs", max=8)
    program = torch.export.export(model.eval(), (x,), dynamic_shapes=[{0: batch}])
    main, x = ck.torch.compile_exported(program).main, torch.randn(6, 6, 32)
    torch.testing.assert_close(main(x), model(x))
    with pytest.raises(ck.ArgumentError, match="to have the form 2"):
        main(x[:5])


def test_the_report_says_when_nothing_was_compiled(torch):
    assert str(ck.torch.take_report()).startswith("No kernel was compiled")


@pytest.mark.parametrize(
    ("parts", "is_joined"),
    [
        (lambda x: (x[2], x[0], x[-2]), True),
        (lambda x: (x[..., 4:], x[..., :4]), True),
        (lambda x: (x[0], x[1]), False),
        (lambda x: (x[..., 3:7], x[..., :4]), False),
        (lambda x: (x[..., ::2], x[..., 1::2]), False),
    ],
)
def test_gradients_of_slices_that_cover_a_tensor_are_concatenated(torch, parts, is_joined):
    def f(x):
        return torch.stack([part.sin() * (i + 1) for i, part in enumerate(parts(x))]).sum()

    x = torch.randn(3, 5, 8, requires_grad=True)
    got, wanted = (torch.autograd.grad(own(x), x) for own in (compile_wholly(torch, f), f))
    torch.testing.assert_close(got, wanted)
    backward = ck.torch.take_report().modules[1]
    assert ("tensor.concat" in backward.compilation.source) == is_joined


def test_repeated_heads_are_read_once(torch):
    def attend(q, k, v):
        k, v = (x[:, :, None].expand(2, 2, 3, 12, 16).flatten(1, 2) for x in (k, v))
        return torch.nn.functional.scaled_dot_product_attention(q, k, v)

    inputs = torch.randn(2, 6, 12, 16), *torch.randn(2, 2, 2, 12, 16)
    torch.testing.assert_close(compile_wholly(torch, attend)(*inputs), attend(*inputs))
    assert re.search(
        r"ck.attention .*, tensor<2x2x12x16xf32>, tensor<2x2x12x16xf32> ->", take_source()
    )
