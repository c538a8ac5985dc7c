from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

__version__: str

def create_memory_file() -> int:
    """As `os.memfd_create`, which conda's Python lacks."""

def find_loaded_hip() -> str:
    """The path of the HIP library that the process has loaded, or an empty text."""

def inspect(tensor: Any, /) -> tuple[int, tuple[int, ...], tuple[int, ...], int, bool] | None:
    """Its type's code, shape, strides, GPU, and whether a kernel can address it; if we read it."""

class Summary:
    """An operator call, read once.

    Its inputs are `a`, `b` and the tensors and numbers among the options, in the order in which
    those apply. `normalize` is given each one that no kernel can take as it is.
    """

    def __init__(
        self,
        structure: tuple[Any, ...],
        a: Any,
        b: Any,
        options: Mapping[str, Any],
        normalize: Callable[[Any], Any],
        /,
    ) -> None: ...
    @property
    def key(self) -> Hashable:
        """All that the kernel depends on, but for the epilogue."""
    @property
    def arguments(self) -> list[Any]:
        """The inputs, with `out` at most once."""
    @property
    def shared(self) -> list[int]:
        """Which inputs are `out`."""

class Program:
    def __init__(self, image: bytes, /) -> None: ...
    @property
    def plan(self) -> str: ...

class Device:
    def __init__(self, library: str | None, ordinal: int, simulated_target: str | None) -> None: ...
    @staticmethod
    def cuda(ordinal: int, /) -> Device: ...
    @property
    def target(self) -> str: ...
    @property
    def target_remark(self) -> str: ...
    def allocate(
        self, ordinal: int, code: int, shape: Sequence[int], strides: Sequence[int] | None
    ) -> Any: ...
    def synchronize(self) -> None: ...
    def runs(self, target: str, /) -> bool: ...

class Module:
    def __init__(self, device: Device, program: Program, /) -> None: ...
    def call(
        self,
        function: int,
        arguments: tuple[Any, ...] | Summary,
        out: Sequence[Any] | None,
        allocate: Callable[[int, tuple[int, ...], tuple[int, ...] | None], Any],
        gpu: int,
        stream: int,
        times: list[tuple[int, float]] | None = None,
    ) -> list[Any]:
        """With `times`, each launch runs alone, and adds its number and its seconds there."""
    @property
    def is_simulated(self) -> bool: ...
