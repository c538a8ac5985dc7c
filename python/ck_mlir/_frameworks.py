"""Where a call's tensors are, and how to make more like them."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from . import _devices
from ._errors import DeviceError
from ._transforms import check_foreign, is_torch
from ._types import BY_CODE

# A NumPy array, a torch tensor, or any other object that speaks DLPack.
Tensor: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]
DLPACK_CUDA, DLPACK_ROCM = 2, 10


class Framework:
    """NumPy."""

    # The GPU that the tensors are on, or -1 for the host.
    gpu = -1
    is_cuda = False

    def allocate(self, code: int, shape: Shape, strides: Shape | None) -> Tensor:
        dtype = BY_CODE[code]
        if strides is None or 0 in shape:
            return np.empty(shape, dtype)
        span = 1 + sum((extent - 1) * step for extent, step in zip(shape, strides, strict=True))
        steps = [step * dtype.itemsize for step in strides]
        return np.ndarray(shape, dtype, np.zeros(span, dtype).view(np.uint8), 0, steps)

    def allocator(self, code: int, shape: Shape) -> Callable[[], Tensor]:
        """The quickest way to make many packed tensors alike."""
        return functools.partial(np.empty, shape, BY_CODE[code])

    def stream(self) -> int:
        return 0

    def adopt(self, result: Tensor) -> Tensor:
        """Gives a fresh result on a GPU the framework's own type."""
        return result

    def wait(self) -> None:
        """Waits for a GPU, unless the framework's later work follows ours anyway."""


class Foreign(Framework):
    """Any other tensors on a GPU. DLPack has them ready for the default stream."""

    def __init__(self, gpu: int, is_cuda: bool, namespace: Any) -> None:
        self.gpu, self.is_cuda, self.namespace = gpu, is_cuda, namespace
        self.device = _devices.gpu(gpu, is_cuda)

    def allocate(self, code: int, shape: Shape, strides: Shape | None) -> Tensor:
        return self.device.allocate(self.gpu, code, shape, strides)

    def allocator(self, code: int, shape: Shape) -> Callable[[], Tensor]:
        return functools.partial(self.allocate, code, shape, None)

    def adopt(self, result: Tensor) -> Tensor:
        return self.namespace.from_dlpack(result) if self.namespace else result

    def wait(self) -> None:
        self.device.synchronize()


class Torch(Framework):
    def __init__(self, device: Any) -> None:
        self.torch, self.device = sys.modules["torch"], device
        if device.type == "cuda":
            self.gpu, self.is_cuda = device.index, not self.torch.version.hip
        elif device.type != "cpu":
            raise DeviceError(
                f"tensors must be on the host or an AMD or NVIDIA GPU, not on {device}"
            )
        self.dtypes = [getattr(self.torch, dtype.name, None) for dtype in BY_CODE]

    def allocate(self, code: int, shape: Shape, strides: Shape | None) -> Tensor:
        if strides is None:
            return self.torch.empty(size=shape, dtype=self.dtypes[code], device=self.device)
        return self.torch.empty_strided(shape, strides, dtype=self.dtypes[code], device=self.device)

    def allocator(self, code: int, shape: Shape) -> Callable[[], Tensor]:
        # The pattern takes the room of one element.
        pattern = self.allocate(code, (), None).expand(shape)
        return functools.partial(self.torch.empty_like, pattern)

    def stream(self) -> int:
        return 0 if self.gpu < 0 else int(self.torch.cuda.current_stream(self.device).cuda_stream)


NUMPY = Framework()
_torch_on = functools.cache(Torch)


def capsule_of(x: Any, is_written: bool) -> Any:
    """For `_native`: the DLPack capsule of `x`, or else `x`."""
    check_foreign(x)
    if hasattr(x, "__dlpack__"):
        # Only the later version says whether a tensor is read-only, and the earlier is quicker.
        for is_versioned in (is_written, not is_written):
            with contextlib.suppress(Exception):
                return x.__dlpack__(max_version=(1, 0)) if is_versioned else x.__dlpack__()
    return x


def framework_of(arguments: Iterable[Any]) -> Framework:
    """That of the first tensor, passing over those of torch that may be numbers on the host."""
    fallback = NUMPY
    for argument in arguments:
        if type(argument) is np.ndarray:
            return NUMPY
        if is_torch(argument):
            fallback = _torch_on(argument.device)
            if argument.ndim or argument.is_cuda:
                break
        elif hasattr(argument, "__dlpack_device__"):
            check_foreign(argument)
            kind, ordinal = argument.__dlpack_device__()
            if kind in (DLPACK_CUDA, DLPACK_ROCM):
                has_namespace = hasattr(argument, "__array_namespace__")
                namespace = argument.__array_namespace__() if has_namespace else None
                return Foreign(ordinal, kind == DLPACK_CUDA, namespace)
    return fallback
