"""The functions that convert ATen's ops. Each has its op's own parameters, after a `Call`."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.fx import Node

from .._graph.arrays import Array
from .._graph.sizes import Size
from .._types import type_name
from ..builder import Program

F = TypeVar("F", bound=Callable[..., Any])

# By an op's name, with or without its overload.
CONVERTERS: dict[str, Callable[..., Any]] = {}


def converts(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        for name in names:
            CONVERTERS[name if "::" in name else f"aten::{name}"] = function
        return function

    return register


def find_converter(op: Any) -> Callable[..., Any] | None:
    if not isinstance(op, torch._ops.OpOverload):
        return None
    name = op._schema.name
    return CONVERTERS.get(f"{name}.{op._overloadname}") or CONVERTERS.get(name)


@dataclasses.dataclass(frozen=True)
class Call:
    """A node that is being converted."""

    program: Program
    node: Node
    # Gives the size for one of PyTorch's.
    size: Callable[[Any], Size]

    @property
    def example(self) -> Any:
        """The first result, as a fake tensor."""
        value = self.node.meta["val"]
        return next(x for x in value if x is not None) if isinstance(value, tuple | list) else value

    @property
    def shape(self) -> list[Size]:
        return [*map(self.size, self.example.shape)]

    @property
    def dtype(self) -> str:
        return type_name(self.example.dtype)

    def uses(self, result: int) -> bool:
        return any(user.args[1] == result and user.users for user in self.node.users)

    def lift(self, x: Any, dtype: str | None = None) -> Array:
        return x if isinstance(x, Array) else Array.number(self.program, x, dtype or self.dtype)

    def get_compute(self, x: Array, kind: str) -> str | None:
        """Follows PyTorch's switch for the f32 operands of a "matmul" or a "conv"."""
        is_allowed = get_precisions(self.example.device)[kind == "conv"] == "tf32"
        return "tf32" if is_allowed and x.dtype == "f32" else None


def get_precisions(device: torch.device) -> tuple[str, str]:
    """Those of matrix products and of convolutions."""
    backends = torch.backends
    if device.type == "cuda":
        return backends.cuda.matmul.fp32_precision, backends.cudnn.conv.fp32_precision
    return backends.mkldnn.matmul.fp32_precision, backends.mkldnn.conv.fp32_precision
