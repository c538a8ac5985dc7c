"""The shape and the clauses of each product."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from . import _checks
from ._errors import ArgumentError
from ._frameworks import Shape

PerAxis: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | Sequence[int | tuple[int, int]]


@dataclasses.dataclass
class Product:
    layout: str
    shape: Shape
    channel_axes: list[int]
    clauses: str = ""


def _parse(
    layout: str, shapes: Mapping[str, Shape], free: str = ""
) -> tuple[str, list[dict[str, int]], str]:
    """The layout without spaces, each operand's extents by letter, and the result's term.

    The operands need not agree on the `free` letters.
    """
    match = re.fullmatch(r"([a-zA-Z]*),([a-zA-Z]*)->([a-zA-Z]*)", _checks.layout(layout))
    if not match:
        raise ArgumentError(f"a layout has two terms and a result, as 'mk,kn->mn' has: {layout!r}")
    operands = dict(zip(shapes, zip(match.groups(), shapes.values(), strict=False), strict=True))
    _checks.extents(operands, free)
    return match[0], [dict(zip(*pair, strict=True)) for pair in operands.values()], match[3]


def shape_along(term: str, extents: dict[str, int]) -> Shape:
    if missing := [letter for letter in term if letter not in extents]:
        raise ArgumentError(f"no operand gives the extent of {missing[0]!r}")
    return tuple(extents[letter] for letter in term)


def contraction(layout: str | None, shapes: Mapping[str, Shape]) -> Product:
    """Without a layout, it is `a @ b` for a `b` that is a matrix, or has the batch axes of `a`."""
    if layout is None:
        a, b = (len(shape) for shape in shapes.values())
        if a < 1 or b < 2 or b not in (2, a):
            complaint = "cannot multiply the shapes {} and {}; use einsum"
            raise ArgumentError(complaint.format(*shapes.values()))
        rows = ("abcdefghijlopqr"[: max(a - 2, 0)] + "m")[: a - 1]
        layout = f"{rows}k,{rows[: b - 2]}kn->{rows}n"
    layout, (lhs, rhs), term = _parse(layout, shapes)
    channels = [axis for axis, letter in enumerate(term) if letter not in lhs]
    return Product(layout, shape_along(term, lhs | rhs), channels)


def _per_axis(name: str, value: object, rank: int) -> list[object]:
    value = value.tolist() if hasattr(value, "tolist") else value
    values = (
        list(value)
        if isinstance(value, Sequence) and not isinstance(value, str | bytes)
        else [value] * rank
    )
    if len(values) != rank:
        raise ArgumentError(f"{name} must have {rank} entries, but is {value}")
    return values


def integers(name: str, value: object, rank: int, least: int) -> list[int]:
    values = _per_axis(name, value, rank)
    found = [int(x) for x in values if _checks.is_integer(x) and x >= least]
    if len(found) != rank:
        raise ArgumentError(f"{name} takes integers of at least {least}, but has {value!r}")
    return found


@dataclasses.dataclass
class Geometry:
    """How windows slide along the spatial axes of a layout."""

    image: str
    strides: list[int]
    dilations: list[int]
    pads: list[list[int]]

    @staticmethod
    def of(layout: str, stride: PerAxis, padding: Padding, dilation: PerAxis) -> "Geometry":
        image = "dhw" if "d" in layout else "hw" if "h" in layout else "w"
        rank = len(image)
        return Geometry(
            image,
            integers("stride", stride, rank, 1),
            integers("dilation", dilation, rank, 1),
            [integers("padding", pad, 2, 0) for pad in _per_axis("padding", padding, rank)],
        )

    @property
    def taps(self) -> str:
        return "zyx"[-len(self.image) :]

    @property
    def clauses(self) -> str:
        begin, end = map(list, zip(*self.pads, strict=True))
        return f" strides {self.strides} dilations {self.dilations} pad_begin {begin} pad_end {end}"

    def per_axis(self, name: str, value: PerAxis | None, least: int) -> list[int]:
        return integers(name, value, len(self.image), least)

    def output(self, image: Sequence[int], taps: Sequence[int]) -> list[int]:
        axes = zip(image, taps, self.strides, self.dilations, self.pads, strict=True)
        return [max((i + sum(p) - d * (f - 1) - 1) // s + 1, 0) for i, f, s, d, p in axes]

    def check_output(
        self, name: str, given: Shape, image: Sequence[int], taps: Sequence[int]
    ) -> None:
        """A gradient takes a tensor of the size that the forward op gives."""
        if (wanted := tuple(self.output(image, taps))) != given:
            raise ArgumentError(
                f"an input of size {tuple(image)} and a window of {tuple(taps)} give an output "
                f"of size {wanted} with this stride, padding and dilation, but {name} has {given}"
            )

    def has_empty_window(self, image: Sequence[int], taps: Sequence[int]) -> bool:
        """Whether all taps of some window lie in the padding."""
        outputs = self.output(image, taps)
        axes = zip(outputs, image, taps, self.strides, self.dilations, self.pads, strict=True)
        for count, extent, window, stride, dilation, (pad, _) in axes:
            starts = np.arange(count) * stride - pad
            first = np.maximum(-(starts // dilation), 0)
            if ((first >= window) | (starts + first * dilation >= extent)).any():
                return 0 not in outputs
        return False


def convolution(
    op: str,
    shapes: Mapping[str, Shape],
    layout: str,
    stride: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    size: PerAxis | None,
) -> Product:
    geometry = Geometry.of(_checks.layout(layout), stride, padding, dilation)
    image, taps = geometry.image, geometry.taps
    layout, (lhs, rhs), term = _parse(layout, shapes, image)
    if op == "conv":
        sizes = geometry.output(shape_along(image, lhs), shape_along(taps, rhs))
    elif op == "conv_bwd_data":
        sizes = geometry.per_axis("input_size", size, 0)
        geometry.check_output("dy", shape_along(image, lhs), sizes, shape_along(taps, rhs))
    else:
        sizes = geometry.per_axis("filter_size", size, 0)
        geometry.check_output("dy", shape_along(image, lhs), shape_along(image, rhs), sizes)
    extents = lhs | rhs
    extents |= zip(taps if op == "conv_bwd_weight" else image, sizes, strict=True)

    channels = [term.index(c) for c in ("gk" if op == "conv" else "gc") if c in term]
    return Product(layout, shape_along(term, extents), channels, geometry.clauses)
