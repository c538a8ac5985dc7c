"""The shape and the clauses of each product."""

import dataclasses
import numbers
import re
from collections.abc import Sequence
from typing import TypeAlias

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


def _parse(layout: str, shapes: list[Shape]) -> tuple[str, list[dict[str, int]], str]:
    """The layout without spaces, each operand's extents by letter, and the result's term."""
    match = re.fullmatch(r"([a-zA-Z]*),([a-zA-Z]*)->([a-zA-Z]*)", layout.replace(" ", ""))
    if not match:
        raise ArgumentError(f"a layout has two terms and a result, as 'mk,kn->mn' has: {layout!r}")
    extents = []
    for term, shape in zip(match.groups(), shapes, strict=False):
        if len(term) != len(shape):
            raise ArgumentError(f"the term {term!r} does not fit an operand of shape {shape}")
        extents.append(dict(zip(term, shape, strict=True)))
    return match[0], extents, match[3]


def shape_along(term: str, extents: dict[str, int]) -> Shape:
    if missing := [letter for letter in term if letter not in extents]:
        raise ArgumentError(f"no operand gives the extent of {missing[0]!r}")
    return tuple(extents[letter] for letter in term)


def contraction(layout: str | None, shapes: list[Shape]) -> Product:
    """Without a layout, it is `a @ b` for a `b` that is a matrix, or has the batch axes of `a`."""
    if layout is None:
        a, b = (len(shape) for shape in shapes)
        if a < 1 or b < 2 or b not in (2, a):
            raise ArgumentError("cannot multiply the shapes {} and {}; use einsum".format(*shapes))
        rows = ("abcdefghijlopqr"[: max(a - 2, 0)] + "m")[: a - 1]
        layout = f"{rows}k,{rows[: b - 2]}kn->{rows}n"
    layout, (lhs, rhs), term = _parse(layout, shapes)
    channels = [axis for axis, letter in enumerate(term) if letter not in lhs]
    return Product(layout, shape_along(term, lhs | rhs), channels)


def _per_axis(name: str, value: object, rank: int) -> list[object]:
    value = value.tolist() if hasattr(value, "tolist") else value
    values = list(value) if isinstance(value, Sequence) else [value] * rank
    if len(values) != rank:
        raise ArgumentError(f"{name} must have {rank} entries, but is {value}")
    return values


def _integers(name: str, value: object, rank: int, least: int) -> list[int]:
    values = _per_axis(name, value, rank)
    integers = [int(x) for x in values if isinstance(x, numbers.Integral) and int(x) >= least]
    if len(integers) != rank:
        raise ArgumentError(f"{name} takes integers of at least {least}, but has {value}")
    return integers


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
            _integers("stride", stride, rank, 1),
            _integers("dilation", dilation, rank, 1),
            [_integers("padding", pad, 2, 0) for pad in _per_axis("padding", padding, rank)],
        )

    @property
    def taps(self) -> str:
        return "zyx"[-len(self.image) :]

    @property
    def clauses(self) -> str:
        begin, end = map(list, zip(*self.pads, strict=True))
        return f" strides {self.strides} dilations {self.dilations} pad_begin {begin} pad_end {end}"

    def per_axis(self, name: str, value: PerAxis | None, least: int) -> list[int]:
        return _integers(name, value, len(self.image), least)

    def output(self, image: Sequence[int], taps: Sequence[int]) -> list[int]:
        axes = zip(image, taps, self.strides, self.dilations, self.pads, strict=True)
        return [max((i + sum(p) - d * (f - 1) - 1) // s + 1, 0) for i, f, s, d, p in axes]


def convolution(
    op: str,
    shapes: list[Shape],
    layout: str,
    stride: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    size: PerAxis | None,
) -> Product:
    layout, (lhs, rhs), term = _parse(layout, shapes)
    geometry = Geometry.of(layout, stride, padding, dilation)
    image, taps = geometry.image, geometry.taps
    if op == "conv":
        sizes = geometry.output(shape_along(image, lhs), shape_along(taps, rhs))
    else:
        sizes = geometry.per_axis("the size", size, 0)
    extents = lhs | rhs
    extents |= zip(taps if op == "conv_bwd_weight" else image, sizes, strict=True)

    channels = [term.index(c) for c in ("gk" if op == "conv" else "gc") if c in term]
    return Product(layout, shape_along(term, extents), channels, geometry.clauses)
