"""How the windows of a convolution or a pooling slide over an image."""

import dataclasses
from collections.abc import Sequence
from typing import TypeAlias

from .. import _checks
from .._errors import ArgumentError
from ._ir import Extents, Program, Type, Value, join, owner

# A constant, or an `index` scalar.
Size: TypeAlias = int | Value
PerAxis: TypeAlias = Size | Sequence[Size]
Padding: TypeAlias = Size | Sequence[Size | tuple[Size, Size]]


def _per_axis(name: str, value: object, rank: int) -> list[object]:
    value = value.tolist() if hasattr(value, "tolist") else value
    is_list = isinstance(value, Sequence) and not isinstance(value, str | bytes)
    values = list(value) if is_list and isinstance(value, Sequence) else [value] * rank
    if len(values) != rank:
        raise ArgumentError(f"{name} must have {rank} entries, but is {value}")
    return values


def sizes(name: str, value: object, rank: int, least: int) -> list[Size]:
    found: list[Size] = []
    for x in _per_axis(name, value, rank):
        if isinstance(x, Value) and x.type == Type("index"):
            found.append(x)
        elif _checks.is_integer(x) and x >= least:
            found.append(int(x))
        else:
            kind = "index scalars" if isinstance(x, Value) else f"integers of at least {least}"
            raise ArgumentError(f"{name} takes {kind}, but has {value!r}")
    return found


def static(given: Sequence[Size]) -> Extents:
    return tuple(None if isinstance(size, Value) else size for size in given)


def format_sizes(program: Program, given: Sequence[Size]) -> str:
    for size in given:
        if isinstance(size, Value) and owner(size) is not program:
            raise ArgumentError(f"{size!r} is no value of {program.name!r}")
    return f"[{join(given)}]"


def spatial_indices(layout: str) -> tuple[str, str]:
    """Those of the image and of the filter."""
    image = "dhw" if "d" in _checks.layout(layout) else "hw" if "h" in layout else "w"
    return image, "zyx"[-len(image) :]


def _count_windows(*numbers: int | None) -> int | None:
    known = [n for n in numbers if n is not None]
    if len(known) < len(numbers):
        return None
    extent, taps, stride, dilation, begin, end = known
    return max((extent + begin + end - dilation * (taps - 1) - 1) // stride + 1, 0)


@dataclasses.dataclass
class Geometry:
    """Each field is a clause, with an entry for each spatial axis."""

    strides: list[Size]
    dilations: list[Size]
    pad_begin: list[Size]
    pad_end: list[Size]

    @staticmethod
    def of(rank: int, stride: PerAxis, padding: Padding, dilation: PerAxis) -> "Geometry":
        steps = sizes("stride", stride, rank, 1), sizes("dilation", dilation, rank, 1)
        pads = [sizes("padding", pad, 2, 0) for pad in _per_axis("padding", padding, rank)]
        return Geometry(*steps, [pad[0] for pad in pads], [pad[1] for pad in pads])

    def clauses(self, program: Program, result: Sequence[Size] = ()) -> str:
        """`result` has a gradient's spatial extents, which its type holds if they are static."""
        lists = vars(self) | ({"sizes": result} if None in static(result) else {})
        return "".join(f" {name} {format_sizes(program, each)}" for name, each in lists.items())

    def output(self, image: Extents, taps: Extents) -> Extents:
        return tuple(map(_count_windows, image, taps, *map(static, vars(self).values())))

    def check_output(self, name: str, given: Extents, image: Extents, taps: Extents) -> None:
        """A gradient takes a tensor of the size that the forward op gives."""
        if not _checks.agree(given, wanted := self.output(image, taps)):
            raise ArgumentError(
                f"an input of size {image} and a window of {taps} give an output "
                f"of size {wanted} with this stride, padding and dilation, but {name} has {given}"
            )
