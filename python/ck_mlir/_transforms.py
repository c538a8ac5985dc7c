"""Keeps autograd and tracers from overlooking a kernel.

A kernel reads and writes memory behind its framework's back. Whatever records the framework's
ops would see only the allocation of the result, and go on with no gradient or with garbage.
"""

import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import numpy as np

from ._errors import ArgumentError

F = TypeVar("F", bound=Callable[..., Any])
UNSEEN = "cannot see this call; use ck_mlir.torch, or wrap the call in a torch.library.custom_op"

# The operators by name, as they run when nothing has to see them.
OPERATORS: dict[str, Callable[..., Any]] = {}


class WatchedError(ArgumentError):
    """Autograd, or a tracer of PyTorch's ops, must see this call."""


def is_torch(x: Any) -> bool:
    torch = None if type(x) is np.ndarray else sys.modules.get("torch")
    return torch is not None and isinstance(x, torch.Tensor)


def operator(function: F) -> F:
    """Makes the calls that are watched through an op of PyTorch's."""
    name = function.__name__
    OPERATORS[name] = function

    @functools.wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        compiler = sys.modules.get("torch.compiler") if "torch._dynamo" in sys.modules else None
        if not (compiler and compiler.is_dynamo_compiling()):
            try:
                return function(*arguments, **keywords)
            except WatchedError:
                if keywords.get("out") is not None:
                    raise
        elif keywords.get("out") is not None:
            return function(*arguments, **keywords)
        from . import _torch_operators

        return _torch_operators.run(name, arguments, keywords)

    return cast(F, wrapper)


def untraced(function: F) -> F:
    """Makes torch.compile break its graph around the whole of `function`."""

    @functools.wraps(function)
    def wrapper(*arguments: Any) -> Any:
        compiler = sys.modules.get("torch.compiler") if "torch._dynamo" in sys.modules else None
        if compiler and compiler.is_dynamo_compiling():
            return compiler.disable(function)(*arguments)
        return function(*arguments)

    return cast(F, wrapper)


def _refuse_tracers(torch: Any) -> None:
    """An operator can go through an op of PyTorch's for those that watch ops."""
    core = torch._C
    if core._is_tracing():
        raise ArgumentError(f"torch.jit.trace {UNSEEN}")
    if core._are_functorch_transforms_active():
        raise ArgumentError(f"a transform of torch.func {UNSEEN}")
    if core._len_torch_dispatch_stack() or core._len_torch_function_stack():
        keys = core._TorchDispatchModeKey
        if core._get_dispatch_mode(keys.FAKE):
            raise WatchedError(f"a trace with fake tensors, such as torch.export's {UNSEEN}")
        if (
            core._get_dispatch_mode(keys.PROXY)
            or core._get_dispatch_mode(keys.FUNCTIONAL)
            or torch._ops._len_torch_dispatch_stack_pre_dispatch()
        ):
            raise WatchedError(f"a trace of torch.fx {UNSEEN}")


def check(arguments: Iterable[Any]) -> list[Any]:
    """Refuses a call that is traced or has tangents. Returns the tensors that need gradients."""
    needing: list[Any] = []
    if (torch := sys.modules.get("torch")) is None:
        return needing
    plain, forward = torch.Tensor, None
    for x in arguments:
        if (kind := type(x)) is not plain and not issubclass(kind, plain):
            continue
        if forward is None:
            forward = sys.modules["torch.autograd.forward_ad"]
            _refuse_tracers(torch)
        if kind is not plain and x._python_dispatch:
            raise ArgumentError(f"a {kind.__name__} has no memory that a kernel could use")
        if forward._current_level >= 0 and forward.unpack_dual(x).tangent is not None:
            raise ArgumentError("this call would drop a tangent; use ck_mlir.torch, or detach")
        if x.requires_grad and torch.is_grad_enabled():
            needing.append(x)
    return needing


def check_operator(arguments: Iterable[Any], name: str) -> None:
    """Like `check`, but a gradient counts as being watched."""
    if needing := check(arguments):
        is_recorded = is_torch(
            next(x for x in arguments if getattr(x, "ndim", 0) or x is needing[0])
        )
        raise (WatchedError if is_recorded else ArgumentError)(str(_refusal(name)))


def check_foreign(x: Any) -> None:
    """The same for another framework's tensor, whose gradient can only be refused."""
    jax = sys.modules.get("jax.core")
    if jax and isinstance(x, jax.Tracer):
        raise ArgumentError("JAX's transforms cannot see this call; wrap it in jax.pure_callback")
    if getattr(x, "requires_grad", None) is True:
        raise ArgumentError(f"this call would drop the gradient of a {type(x).__name__}")


def _refusal(name: str) -> ArgumentError:
    return ArgumentError(
        f"{name} has no gradient, but an input requires one; use ck_mlir.torch, "
        "or else torch.no_grad or detach"
    )


def check_writing(out: Iterable[Any], name: str, needing: list[Any]) -> None:
    """Autograd must notice that a tensor it saved has changed."""
    if needing:
        raise _refusal(name)
    if not (tensors := [*filter(is_torch, out)]):
        return
    if check(tensors):
        raise ArgumentError("out requires a gradient, which only ck_mlir.torch records")
    sys.modules["torch"].autograd.graph.increment_version(tensors)


@functools.cache
def _barrier() -> Any:
    import torch

    class NoGradient(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(ctx: Any, name: str, results: list[Any], *inputs: Any) -> tuple[Any, ...]:
            ctx.operator = name
            return tuple(results)

        @staticmethod
        def backward(ctx: Any, *gradients: Any) -> None:
            raise _refusal(ctx.operator)

    return NoGradient


def refuse_gradients(results: list[Any], name: str, needing: list[Any]) -> list[Any]:
    """As with PyTorch's ops that have no derivative, only a backward pass through them raises."""
    if not all(map(is_torch, results)):
        raise _refusal(name)
    return list(_barrier().apply(name, results, *needing))
