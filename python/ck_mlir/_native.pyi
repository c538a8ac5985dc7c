from collections.abc import Callable, Sequence
from typing import Any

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
    def runs(self, target: str, /) -> bool: ...

class Module:
    def __init__(self, device: Device, program: Program, /) -> None: ...
    def call(
        self,
        function: int,
        arguments: tuple[Any, ...],
        out: Sequence[Any] | None,
        allocate: Callable[[int, tuple[int, ...], tuple[int, ...] | None], Any],
        gpu: int,
        stream: int,
    ) -> list[Any]: ...
