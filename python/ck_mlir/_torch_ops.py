"""Registers products as PyTorch ops that every transform can differentiate.

torch.library's own `register_autograd` drops tangents without a word, and fails under torch.func.
So each op gets an autograd kernel of our own, which works on one level of nested transforms as
those of PyTorch's ops do.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

_library = torch.library.Library("ck_mlir", "FRAGMENT")


def define(
    name: str,
    kernel: Callable[..., Tensor],
    fake: Callable[..., Tensor],
    backward: Callable[..., tuple[Tensor | None, ...]],
) -> Any:
    """An op of `(a, b, bias, *rest)` that is linear in `a` and in `b`, and adds along axis 1.

    `backward(needed, gradient, a, b, *rest)` gives the gradients of `a` and `b`, where needed.
    """
    _library.define(
        name + torch.library.infer_schema(kernel, mutates_args=()),
        tags=(torch.Tag.pt2_compliant_tag,),
    )
    op = getattr(torch.ops.ck_mlir, name).default

    def run(*arguments: Any) -> Tensor:
        return kernel(*(x.detach() if isinstance(x, Tensor) else x for x in arguments))

    torch.library.register_kernel(op, None, run, lib=_library)
    torch.library.register_fake(op, fake, lib=_library)

    def run_below(arguments: tuple[Any, ...]) -> Tensor:
        with torch._C._AutoDispatchBelowAutograd():
            return op(*arguments)

    class Derivatives(_SingleLevelFunction):  # type: ignore[misc]
        @staticmethod
        def forward(ctx: Any, modes: tuple[bool, bool], *arguments: Any) -> Tensor:
            ctx.save_for_backward(*arguments[:2])
            ctx.save_for_forward(*arguments[:2])
            ctx.set_materialize_grads(False)
            ctx.rest = arguments[3:]
            # Outer transforms go on recording.
            with torch.set_grad_enabled(modes[0]), forward_ad._set_fwd_grad_enabled(modes[1]):
                return run_below(arguments)

        @staticmethod
        def backward(ctx: Any, gradient: Tensor | None) -> tuple[Tensor | None, ...]:
            if gradient is None:
                return (None,) * (4 + len(ctx.rest))
            _, *needed, for_bias = ctx.needs_input_grad[:4]
            factors = backward(needed, gradient, *ctx.saved_tensors, *ctx.rest)
            bias = gradient.sum([0, *range(2, gradient.ndim)]) if for_bias else None
            return None, *factors, bias, *[None] * len(ctx.rest)

        @staticmethod
        def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> Tensor:
            of_a, of_b, of_bias = tangents[:3]
            # Outer transforms differentiate the tangent too, and this one must not.
            with forward_ad._set_fwd_grad_enabled(True):
                a, b = (forward_ad.unpack_dual(x, level=0).primal for x in ctx.saved_tensors)
                pairs = [
                    (x, y) for x, y in ((of_a, b), (a, of_b)) if x is not None and y is not None
                ]
                if not pairs:
                    pairs = [(torch.zeros_like(a), torch.zeros_like(b))]
                tangent = op(*pairs[0], of_bias, *ctx.rest)
                return tangent + op(*pairs[1], None, *ctx.rest) if pairs[1:] else tangent

    def differentiate(*arguments: Any) -> Tensor:
        tensors = [x for x in arguments[:3] if x is not None]
        modes = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()
        if not (modes[0] and any(x.requires_grad for x in tensors)) and (
            forward_ad._current_level < 0
        ):
            return run_below(arguments)
        with enable_single_level_autograd_function():
            return Derivatives.apply(modes, *arguments)

    _library.impl(name, differentiate, "Autograd")
    return op
