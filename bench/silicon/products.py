"""The products by their definitions, and the bounds on their sums."""

import itertools
import math
from dataclasses import dataclass

import torch
from torch import Tensor

from .intervals import Interval, get_smallest_normal, is_integer, snap

# Which of the forward op's tensors each op's operands and result are.
ROLES = {"conv": "xwy", "conv_bwd_data": "ywx", "conv_bwd_weight": "yxw"}


@dataclass(frozen=True)
class Product:
    """`clauses` has a convolution's geometry, and `sizes` for a gradient."""

    op: str
    terms: list[str]
    clauses: dict[str, list[int]]

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        if self.op == "gemm":
            return torch.einsum("{},{}->{}".format(*self.terms), a, b)
        return self.convolve(a, b)

    def count_terms(self, a: Tensor, b: Tensor) -> int:
        """Of each sum, at most."""
        if self.op == "conv_bwd_weight":
            term, shape = self.terms[0], a.shape
        else:
            term, shape = self.terms[1], b.shape
        return math.prod(n for c, n in zip(term, shape, strict=True) if c not in self.terms[2])

    def convolve(self, a: Tensor, b: Tensor) -> Tensor:
        """One matrix product for each tap, on a window of the padded image."""
        first, second, result = list(ROLES[self.op])
        term = dict(zip(ROLES[self.op], self.terms, strict=True))
        image = [c for c in "dhw" if c in term["x"]]
        taps = "zyx"[-len(image) :]
        strides, dilations, before, after = (
            self.clauses.get(name, [int(not name.startswith("pad"))] * len(image))
            for name in ("strides", "dilations", "pad_begin", "pad_end")
        )
        tensors = {first: a, second: b}
        size = {role: dict(zip(term[role], t.shape, strict=True)) for role, t in tensors.items()}
        size[result] = size[first] | size[second]
        for i, (c, tap) in enumerate(zip(image, taps, strict=True)):
            if result == "y":
                reach = dilations[i] * (size["w"][tap] - 1) + 1
                size["y"][c] = (size["x"][c] + before[i] + after[i] - reach) // strides[i] + 1
            else:
                size[result][c if result == "x" else tap] = self.clauses["sizes"][i]
        tensors[result] = a.new_zeros([size[result][c] for c in term[result]])

        def cut(role: str, parts: dict[str, slice | int]) -> tuple[slice | int, ...]:
            return tuple(parts.get(c, slice(None)) for c in term[role])

        margins = {c: before[i] + after[i] for i, c in enumerate(image)}
        padded = a.new_zeros([size["x"][c] + margins.get(c, 0) for c in term["x"]])
        inside = cut(
            "x", {c: slice(p, p + size["x"][c]) for c, p in zip(image, before, strict=True)}
        )
        padded[inside] = tensors["x"]
        equation = "".join(c for c in "{},{}->{}".format(*self.terms) if c not in taps)
        for at in itertools.product(*(range(size["w"][c]) for c in taps)):
            axes = zip(image, at, dilations, strides, strict=True)
            window = cut("x", {c: slice(f * d, f * d + size["y"][c] * s, s) for c, f, d, s in axes})
            weights = tensors["w"][cut("w", dict(zip(taps, at, strict=True)))]
            views = {"x": padded[window], "w": weights, "y": tensors["y"]}
            views[result] += torch.einsum(equation, views[first], views[second])
        return padded[inside] if result == "x" else tensors[result]


def round_operand(x: Interval, compute: str) -> Interval:
    if compute == "tf32":
        return Interval(snap(x.low, compute, torch.floor), snap(x.high, compute, torch.ceil), "f32")
    return x.to(compute)


def allow_flush(x: Interval) -> Interval:
    """Hardware may read a denormal operand as zero."""
    if is_integer(x.dtype):
        return x
    smallest = get_smallest_normal("f16" if x.dtype.startswith("f8") else x.dtype)
    low, high = (end.masked_fill(end.abs() < smallest, 0) for end in (x.low, x.high))
    if all(map(torch.equal, (low, high), (x.low, x.high))):
        return x
    return Interval(torch.minimum(low, x.low), torch.maximum(high, x.high), x.dtype)


def sum_integers(product: Product, a: Interval, b: Interval) -> Interval:
    if a.dtype == "i32":
        # Its halves keep the sums within the 53 bits of float64.
        upper = (a.low / 65536).floor()
        total = product(upper, b.low) % 65536 * 65536 + product(a.low - upper * 65536, b.low)
    else:
        total = product(a.low, b.low)
    sums = Interval.exact(total, "i32")
    if a.low is not a.high:
        sums = sums.widen(product(a.high - a.low, b.magnitude))
    if b.low is not b.high:
        sums = sums.widen(product(a.magnitude, b.high - b.low))
    return sums.to("i32")


def sum_floats(product: Product, a: Interval, b: Interval) -> Interval:
    """The documented bound, made stricter: the whole sum stands for the largest partial one."""
    dtype = "f64" if "f64" in (a.dtype, b.dtype) else "f32"
    unit = 2.0**-51 if dtype == "f64" else 2.0**-23
    a, b = allow_flush(a), allow_flush(b)
    count = max(product.count_terms(a.low, b.low), 1)
    total = product((a.low + a.high) / 2, (b.low + b.high) / 2)
    mass = product(a.magnitude, b.magnitude)
    partial = torch.minimum(mass, total.abs() + 2 * mass / math.sqrt(count))
    error = unit * (mass + count * partial) + 2 * count * get_smallest_normal(dtype)
    if a.low is not a.high:
        error += product((a.high - a.low) / 2, b.magnitude)
    if b.low is not b.high:
        error += product(a.magnitude, (b.high - b.low) / 2)
    return Interval.exact(total, dtype).widen(error)
