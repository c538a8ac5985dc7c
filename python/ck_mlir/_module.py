"""Code objects and their functions. Nothing here needs the compiler."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _devices, _native, _profile, _transforms
from ._errors import ArgumentError, CodeObjectError, Error
from ._files import write_atomically
from ._frameworks import Framework, Tensor, framework_of

if TYPE_CHECKING:
    from ._compiler import Compilation

# Code that has run on a GPU's own tensors is never unloaded, since a stream or a captured graph
# may launch it at any time. A code object that comes again finds itself here.
_resident: dict[tuple[bytes, int, bool], _native.Module] = {}


class Function:
    """Called with tensors and scalars, it returns its result, or a tuple of several.

    `out` gives the tensors to write instead, or None for a new one. Tensors on a GPU are used
    where they are, and the kernels go to torch's current stream. With any other tensors, the call
    waits for the results.
    """

    def __init__(self, module: "Module", index: int, name: str) -> None:
        self._module, self._index, self.name = module, index, name

    def __call__(self, *arguments: Any, out: Tensor | tuple[Tensor, ...] | None = None) -> Any:
        return self._call(arguments, out)

    @_transforms.untraced
    def _call(self, arguments: tuple[Any, ...], out: Any) -> Any:
        needing = _transforms.check(arguments)
        if out is not None:
            out = out if isinstance(out, tuple | list) else (out,)
            _transforms.check_writing(out, self.name, needing)
        framework = framework_of(arguments)
        results = self._launch(framework, arguments, out)
        if out is None and framework.gpu >= 0:
            results = [*map(framework.adopt, results)]
        if needing:
            results = _transforms.refuse_gradients(results, self.name, needing)
        return results[0] if len(results) == 1 else tuple(results)

    def _launch(
        self, framework: Framework, arguments: tuple[Any, ...] | _native.Summary, out: Any
    ) -> list[Tensor]:
        gpu = framework.gpu
        loaded = self._module._loaded.get(gpu) or self._module._load(gpu, framework.is_cuda)
        if _profile.active:
            times: list[tuple[int, float]] = []
            results = loaded.call(self._index, arguments, out, framework.allocate, gpu, 0, times)
            _profile.record(self._module.plan["functions"][self._index], times, loaded.is_simulated)
            return results
        if gpu < 0:
            return loaded.call(self._index, arguments, out, framework.allocate, gpu, 0)
        stream = framework.stream()
        results = loaded.call(self._index, arguments, out, framework.allocate, gpu, stream)
        framework.wait()
        return results

    def __repr__(self) -> str:
        return f"<ck_mlir.Function {self.name!r} for {self._module.target}>"


class Module:
    """A code object. Its functions are attributes, and items for any name."""

    def __init__(self, image: bytes, compilation: "Compilation | None" = None) -> None:
        self._image, self._compilation = image, compilation
        self._program = _native.Program(image)
        self._loaded: dict[int, _native.Module] = {}
        self.plan: dict[str, Any] = json.loads(self._program.plan)
        self.target: str = self.plan["target"]
        self.functions = {
            entry["name"]: Function(self, index, entry["name"])
            for index, entry in enumerate(self.plan["functions"])
        }

    def _load(self, gpu: int, is_cuda: bool) -> _native.Module:
        key = self._image, gpu, is_cuda
        if (loaded := _resident.get(key)) is None:
            loaded = _native.Module(_devices.choose(self.target, gpu, is_cuda), self._program)
        if gpu >= 0:
            loaded = _resident.setdefault(key, loaded)
        return self._loaded.setdefault(gpu, loaded)

    def __getitem__(self, name: str) -> Function:
        return self.functions[name]

    def __getattr__(self, name: str) -> Function:
        functions: dict[str, Function] = vars(self).get("functions", {})
        if name not in functions:
            raise AttributeError(f"there is no function {name!r}; the module has {[*functions]}")
        # Later look-ups find it at once.
        setattr(self, name, functions[name])
        return functions[name]

    def __bytes__(self) -> bytes:
        return self._image

    def __repr__(self) -> str:
        return f"<ck_mlir.Module for {self.target} with {[*self.functions]}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path), self._image)

    @property
    def compilation(self) -> "Compilation":
        """How the code was made: its source, IR, schedules, assembly and resources."""
        if self._compilation is None:
            raise Error("a loaded code object does not carry its source")
        return self._compilation


def load(file: str | os.PathLike[str] | bytes | bytearray | memoryview) -> Module:
    """Reads a code object from a path, or takes its bytes."""
    if isinstance(file, bytes | bytearray | memoryview):
        return Module(bytes(file))
    if not isinstance(file, str | os.PathLike):
        raise ArgumentError(f"load takes a path or bytes, not a {type(file).__name__}")
    try:
        return Module(Path(file).read_bytes())
    except CodeObjectError as error:
        raise CodeObjectError(f"{file}: {error}") from None
