"""Where a call's tensors are, and how to make more like them."""

import functools
import sys
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from ._errors import ArgumentError, DeviceError
from ._types import BY_CODE

# A NumPy array, a torch tensor, or any other object on the host that speaks DLPack.
Tensor: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]


class Framework:
    """NumPy."""

    # The GPU that the tensors are on, or -1 for the host.
    gpu = -1

    def allocate(self, code: int, shape: Shape, strides: Shape | None) -> Tensor:
        dtype = BY_CODE[code]
        if strides is None or 0 in shape:
            return np.empty(shape, dtype)
        span = 1 + sum((extent - 1) * step for extent, step in zip(shape, strides, strict=True))
        steps = [step * dtype.itemsize for step in strides]
        return np.ndarray(shape, dtype, np.zeros(span, dtype).view(np.uint8), 0, steps)

    def export(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return arguments

    def stream(self) -> int:
        return 0


class Torch(Framework):
    def __init__(self, device: Any) -> None:
        self.torch, self.device = sys.modules["torch"], device
        if device.type == "cuda":
            self.gpu = device.index
        elif device.type != "cpu":
            raise DeviceError(
                f"tensors must be on the host or an AMD or NVIDIA GPU, not on {device}"
            )
        self.dtypes = [getattr(self.torch, dtype.name) for dtype in BY_CODE]

    def allocate(self, code: int, shape: Shape, strides: Shape | None) -> Tensor:
        options = {"dtype": self.dtypes[code], "device": self.device}
        if strides is None:
            return self.torch.empty(shape, **options)
        return self.torch.empty_strided(shape, strides, **options)

    def export(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        """DLPack takes no tensor that requires a gradient."""
        return tuple(x.detach() if getattr(x, "requires_grad", False) else x for x in arguments)

    def stream(self) -> int:
        return 0 if self.gpu < 0 else int(self.torch.cuda.current_stream(self.device).cuda_stream)


NUMPY = Framework()
_torch_on = functools.cache(Torch)


def _is_torch(x: Any) -> bool:
    torch = None if type(x) is np.ndarray else sys.modules.get("torch")
    return torch is not None and isinstance(x, torch.Tensor)


def resolve_negations(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """A torch view may have a negation pending, which DLPack drops."""
    if "torch" not in sys.modules:
        return arguments
    return tuple([x.resolve_neg() if _is_torch(x) else x for x in arguments])


def prepare_writing(results: Iterable[Any]) -> None:
    """Autograd must notice that a tensor it saved has changed."""
    for x in filter(_is_torch, results):
        torch = sys.modules["torch"]
        if x.is_neg():
            raise ArgumentError("out must not be a negated view")
        if x.requires_grad and torch.is_grad_enabled():
            raise ArgumentError("out requires a gradient, which only ck_mlir.torch records")
        torch.autograd.graph.increment_version(x)


def framework_of(arguments: Iterable[Any]) -> Framework:
    """That of the first tensor, passing over those of torch that may be numbers on the host."""
    fallback = NUMPY
    for argument in arguments:
        if type(argument) is np.ndarray:
            return NUMPY
        if _is_torch(argument):
            fallback = _torch_on(argument.device)
            if argument.ndim or argument.is_cuda:
                break
    return fallback
