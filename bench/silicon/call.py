"""One call of a program, on buffers that show every stray or missing write."""

import math

import torch
from torch import Tensor

from .intervals import DTYPES, is_integer
from .reference import Reference
from .runtime import Device, Module, RefusedError, Value, describe_scalar

GUARD_BYTES = 4096
WORDS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class Buffer:
    """A tensor amid poison. Its image is made and read where the reference's values lie."""

    def __init__(self, call: "Call", place: str, dtype: str, shape: list[int]) -> None:
        entry, self.place = call.reference.entry, place
        self.dtype, self.shape, size = DTYPES[dtype], shape, DTYPES[dtype].itemsize
        packed = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        self.strides = entry.strides.get(place, packed)
        self.start = call.guard // size + entry.offsets.get(place, 0)
        span = 1 + sum(max(n - 1, 0) * step for n, step in zip(shape, self.strides, strict=True))
        # A NaN in every float type. The workspace may hold floats.
        is_float = place == "workspace" or not is_integer(dtype)
        poison = 0x80 if dtype.endswith("UZ") else 0xFF if is_float else 0xA5
        count = (self.start + span) * size + call.guard
        self.image = torch.full([count], poison, dtype=torch.uint8, device=call.reference.device)
        self.memory = call.device.allocate(count)
        address = call.device.get_address(self.memory) + self.start * size
        self.value = Value(list(DTYPES).index(dtype), len(shape), address)
        self.value.shape[: len(shape)] = shape
        self.value.strides[: len(shape)] = self.strides

    def get_words(self, content: Tensor) -> Tensor:
        words = content.view(WORDS[self.dtype.itemsize])
        return words[self.start :].as_strided(self.shape, self.strides)

    def get_elements(self, content: Tensor) -> Tensor:
        return self.get_words(content).view(self.dtype)

    def fill(self, values: Tensor) -> None:
        distinct = tuple(slice(None if stride else 1) for stride in self.strides)
        words = values[distinct].to(self.dtype).view(WORDS[self.dtype.itemsize])
        self.get_words(self.image)[distinct] = words

    def take(self, is_written: bool) -> tuple[Tensor, str]:
        """Gives the content, and says if bytes changed that must not."""
        content = self.memory.to(self.image.device)
        expected = self.image
        if is_written:
            expected = expected.clone()
            self.get_words(expected).copy_(self.get_words(content))
        if torch.equal(content, expected):
            return content, ""
        changed = (content != expected).nonzero()
        first = int(changed[0]) - self.start * self.dtype.itemsize
        return (
            content,
            f"{len(changed)} stray bytes were written, the first at {self.place}{first:+}",
        )


class Call:
    def __init__(
        self, device: Device, module: Module, reference: Reference, guard: int = GUARD_BYTES
    ) -> None:
        self.device, self.module, self.reference, self.guard = device, module, reference, guard
        self.inputs: dict[int, Buffer] = {}
        self.arguments: list[Value] = []
        for i, parameter in enumerate(reference.parameters.values()):
            if parameter.shape is None:
                self.arguments.append(describe_scalar(reference.arguments[i], parameter.dtype))
                continue
            self.inputs[i] = Buffer(self, parameter.place, parameter.dtype, parameter.shape)
            self.inputs[i].fill(reference.arguments[i])
            self.arguments.append(self.inputs[i].value)

        shapes, size = module.query(self.arguments, len(reference.results))
        if shapes != (expected := [list(result.low.shape) for result in reference.results]):
            raise RefusedError(f"the results' shapes are {shapes}, not {expected}")
        self.outputs = [
            self.inputs.pop(reference.aliases[i])
            if i in reference.aliases
            else Buffer(self, f"result{i}", result.dtype, shapes[i])
            for i, result in enumerate(reference.results)
        ]
        self.workspace = Buffer(self, "workspace", "ui8", [size])
        self.unbounded = 0

    def reset(self) -> None:
        for buffer in [*self.inputs.values(), *self.outputs, self.workspace]:
            buffer.memory.copy_(buffer.image)

    def launch(self, arguments: list[Value] | None = None) -> None:
        results = [buffer.value for buffer in self.outputs]
        self.module.launch(arguments or self.arguments, results, self.workspace.value)

    def find_fault(self) -> str:
        self.device.wait()
        faults = [buffer.take(is_written=False)[1] for buffer in self.inputs.values()]
        faults.append(self.workspace.take(is_written=True)[1])
        self.unbounded = 0
        for buffer, expected in zip(self.outputs, self.reference.results, strict=True):
            content, stray = buffer.take(is_written=True)
            wrong, unbounded = expected.find_wrong(buffer.get_elements(content).double())
            faults += [wrong and f"{buffer.place}: {wrong}", stray]
            self.unbounded += unbounded
        return "; ".join(filter(None, faults))

    def check(self) -> str:
        self.reset()
        self.launch()
        return self.find_fault()
