"""Under autograd and tracers, a call gives the right value or raises."""

import io
import itertools

import ck_mlir as ck
import numpy as np
import pytest

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

MATRIX = "tensor<6x6xf32>"
SOURCE = f"""func.func @f(%x: {MATRIX}, %s: f32) -> {MATRIX} {{
  %y = ck.scale %x, %s : {MATRIX}, f32 -> {MATRIX}
  return %y : {MATRIX}
}}"""
# Each way for a tensor `x` to enter a call, and PyTorch's own form of it.
CALLS = {
    "operand": (lambda x, c: ck.gemm(x, c), lambda x, c: x @ c),
    "bias": (lambda x, c: ck.gemm(c, c, bias=x[0]), lambda x, c: c @ c + x[0]),
    "layer": (lambda x, c: ck.softmax(x), lambda x, c: x.softmax(-1)),
    "tensor": (lambda x, c: ck.compile(SOURCE).f(x, 2), lambda x, c: 2 * x),
    "scalar": (lambda x, c: ck.compile(SOURCE).f(c, x[0, 0]), lambda x, c: c * x[0, 0]),
}
OPERATORS, FUNCTIONS = ["operand", "bias", "layer"], ["tensor", "scalar"]


def each(names):
    return pytest.mark.parametrize(("ours", "theirs"), [CALLS[x] for x in names], ids=names)


@pytest.fixture
def torch():
    import ck_mlir.torch  # noqa: F401
    import torch

    torch.manual_seed(0)
    return torch


@each(FUNCTIONS)
def test_a_backward_pass_through_a_function_raises(torch, ours, theirs):
    x, c = torch.randn(6, 6, requires_grad=True), torch.randn(6, 6)
    with torch.no_grad():
        assert not ours(x, c).requires_grad
    y = ours(x, c)
    torch.testing.assert_close(y, theirs(x, c))
    with pytest.raises(ck.ArgumentError, match="has no gradient"):
        (x + y).sum().backward()


def test_a_gradient_that_no_result_can_carry_is_refused_at_once(torch):
    x, c = torch.randn(6, 6, requires_grad=True), torch.randn(6, 6)
    for call in (
        lambda: ck.gemm(c.numpy(), x),
        lambda: ck.gemm(x, c, out=torch.empty(6, 6)),
        lambda: ck.gemm(c, c, bias=[*x[0]]),
    ):
        with pytest.raises(ck.ArgumentError, match="gradient"):
            call()


def with_dual(torch, f, x):
    with torch.autograd.forward_ad.dual_level():
        y = f(torch.autograd.forward_ad.make_dual(x, x.cos()))
        return torch.autograd.forward_ad.unpack_dual(y).tangent


def with_make_fx(**options):
    def trace(torch, f, x):
        from torch.fx.experimental.proxy_tensor import make_fx

        return make_fx(lambda x: f(x), _allow_non_fake_inputs=True, **options)(x)(x.cos())

    return trace


def with_export(torch, f, x):
    class Model(torch.nn.Module):
        def forward(self, x):
            return f(x)

    return torch.export.export(Model(), (x,)).module()(x.cos())


def with_jit(torch, f, x):
    file = io.BytesIO()
    torch.jit.save(torch.jit.trace(f, (x,), check_trace=False), file)
    return torch.jit.load(io.BytesIO(file.getvalue()))(x.cos())


TRANSFORMS = {
    "dual": with_dual,
    "jvp": lambda torch, f, x: torch.func.jvp(f, (x,), (x.cos(),))[1],
    "grad": lambda torch, f, x: torch.func.grad(lambda x: f(x).sin().sum())(x),
    "vmap": lambda torch, f, x: torch.vmap(f)(torch.stack([x, x.cos()])),
    "functionalize": lambda torch, f, x: torch.func.functionalize(f)(x),
    "jit": with_jit,
    "make_fx": with_make_fx(),
    "pre_dispatch": with_make_fx(pre_dispatch=True),
    "symbolic": with_make_fx(tracing_mode="symbolic"),
    "export": with_export,
}
TRACERS = "make_fx", "pre_dispatch", "symbolic", "export"


@pytest.mark.parametrize(("name", "call"), [*itertools.product(TRANSFORMS, CALLS)])
def test_a_transform_sees_a_call_or_is_refused(torch, name, call):
    transform, (ours, theirs) = TRANSFORMS[name], CALLS[call]
    x, c = torch.randn(2, 6, 6)
    # A cached call takes a shorter way.
    torch.testing.assert_close(ours(x, c), theirs(x, c))
    if name in TRACERS and call in OPERATORS:
        got = transform(torch, lambda x: ours(x, c), x)
        torch.testing.assert_close(got, theirs(x.cos(), c))
    else:
        with pytest.raises(ck.ArgumentError, match=r"cannot see this call|drop a tangent"):
            transform(torch, lambda x: ours(x, c), x)


def test_fake_tensors_are_refused(torch):
    from torch._subclasses import FakeTensorMode

    x = FakeTensorMode().from_tensor(torch.ones(6, 6))
    with pytest.raises(ck.ArgumentError, match="FakeTensor has no memory"):
        ck.gemm(x, x)


@each(FUNCTIONS)
def test_torch_compile_runs_a_function_between_its_graphs(torch, ours, theirs):
    torch.compiler.reset()
    compiled = torch.compile(lambda x, c: ours(x.sin(), c) + 1, backend="aot_eager")
    for x, c in torch.randn(2, 2, 6, 6):
        torch.testing.assert_close(compiled(x, c), theirs(x.sin(), c) + 1)
    with pytest.raises(ck.ArgumentError, match="has no gradient"):
        compiled(x.requires_grad_(), c).sum().backward()


def test_a_users_own_op_may_hold_a_call(torch):
    @torch.library.custom_op("ck_test::square", mutates_args=())
    def square(x: torch.Tensor) -> torch.Tensor:
        return ck.gemm(x, x)

    square.register_fake(torch.empty_like)
    x = torch.randn(6, 6)
    for name in ("jit", "make_fx", "pre_dispatch", "export", "vmap"):
        got, wanted = (
            TRANSFORMS[name](torch, f, x) for f in (lambda x: square(x), lambda x: x @ x)
        )
        torch.testing.assert_close(got, wanted)


LAYERS = {
    "linear": lambda functional, x: functional.linear(x, x.sin(), x[0]),
    "bias": lambda functional, x: functional.linear(x.detach(), x.detach(), x[0]),
    "conv": lambda functional, x: functional.conv1d(x, x.sin()[:2, :, None], x[0, :2], 2, 1),
    "transposed": lambda functional, x: functional.conv_transpose1d(x, x[:, None, :3], x[0, :1]),
}
NESTED = {
    "hessian": lambda torch, f, x: torch.func.hessian(lambda x: f(x).sin().sum())(x),
    "jvp of jvp": lambda torch, f, x: TRANSFORMS["jvp"](
        torch, lambda x: TRANSFORMS["jvp"](torch, f, x), x
    ),
    "grad of jvp": lambda torch, f, x: TRANSFORMS["grad"](
        torch, lambda x: TRANSFORMS["jvp"](torch, f, x), x
    ),
    "grad of grad": lambda torch, f, x: TRANSFORMS["grad"](
        torch, lambda x: TRANSFORMS["grad"](torch, f, x), x
    ),
    "jvp of a trace": lambda torch, f, x: TRANSFORMS["jvp"](torch, torch.jit.trace(f, (x,)), x),
    "compile": lambda torch, f, x: torch.autograd.grad(
        torch.compile(f, backend="aot_eager", fullgraph=True)(x.requires_grad_()).sin().sum(), x
    ),
}


UNTRACEABLE = {*itertools.product(["jit", "jvp of a trace"], ["conv", "transposed"])}


@pytest.mark.parametrize(
    ("name", "kind"), sorted({*itertools.product(TRANSFORMS | NESTED, LAYERS)} - UNTRACEABLE)
)
@pytest.mark.filterwarnings("ignore:There is a performance drop", "ignore:Converting a tensor")
def test_our_layers_follow_torchs_under_every_transform(torch, name, kind):
    torch.compiler.reset()
    layer = LAYERS[kind]
    x, transform = torch.randn(4, 4, dtype=torch.float64), (TRANSFORMS | NESTED)[name]
    got = transform(torch, lambda x: layer(ck.torch, x), x.clone())
    torch.testing.assert_close(got, transform(torch, lambda x: layer(torch.nn.functional, x), x))


@pytest.mark.parametrize(("name", "kind"), sorted(UNTRACEABLE))
def test_jit_trace_refuses_our_convolutions(torch, name, kind):
    with pytest.raises(ck.ArgumentError, match="cannot record a convolution"):
        (TRANSFORMS | NESTED)[name](torch, lambda x: LAYERS[kind](ck.torch, x), torch.ones(4, 4))


def test_jaxs_transforms_are_refused():
    import jax

    x = jax.device_put(np.arange(36, dtype=np.float32).reshape(6, 6), jax.devices("cpu")[0])
    np.testing.assert_array_equal(ck.gemm(x, x), np.asarray(x) @ np.asarray(x))
    for transform in (jax.grad, jax.jit, jax.jacfwd):
        for call in (lambda x: ck.gemm(x, x), ck.softmax, lambda x: ck.compile(SOURCE).f(x, 2)):
            with pytest.raises(ck.ArgumentError, match="JAX's transforms"):
                transform(lambda x, call=call: call(x).sum() + x.sum())(x)
