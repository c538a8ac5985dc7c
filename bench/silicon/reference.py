"""Evaluates a program's text in float64 PyTorch, sharing nothing with the compiler.

It reads the ops that the checked programs use, and refuses the rest. Each argument is drawn when an
op first needs it, at a magnitude that suits the op: a scale that saturated every result would hide
a wrong sum.
"""

import ast
import math
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from .folder import Entry
from .intervals import DTYPES, Interval, get_smallest_normal, get_unit, is_integer, round_float
from .products import Product, round_operand, sum_floats, sum_integers

Function = Callable[[Tensor], Tensor]

# Those that are not monotonic come with the place of their minimum.
ACTIVATIONS: dict[str, tuple[Function, float | None]] = {
    "tanh": (torch.tanh, None),
    "sigmoid": (torch.sigmoid, None),
    "gelu": (functional.gelu, -0.75179152),
    "fast_gelu": (lambda x: functional.gelu(x, approximate="tanh"), -0.75246142),
    "silu": (functional.silu, -1.27846454),
    "hard_swish": (functional.hardswish, -1.5),
}
EXACT: dict[str, Callable[..., Tensor]] = {
    **dict.fromkeys(["addf", "addi"], torch.add),
    **dict.fromkeys(["subf", "subi"], torch.sub),
    **dict.fromkeys(["maximumf", "maxsi"], torch.maximum),
    **dict.fromkeys(["minimumf", "minsi"], torch.minimum),
    **dict.fromkeys(["mulf", "muli"], torch.mul),
    **dict.fromkeys(["remf", "remsi"], torch.fmod),
    **dict.fromkeys(["truncf", "extf", "sitofp", "extsi", "trunci"], torch.clone),
    **dict.fromkeys(["trunc", "fptosi"], torch.trunc),
    "divf": torch.div,
    "divsi": lambda x, y: (x / y).trunc(),
    "floordivsi": lambda x, y: (x / y).floor(),
    "negf": torch.neg,
    "floor": torch.floor,
    "ceil": torch.ceil,
    "roundeven": torch.round,
    "round": lambda x: (x + x.sign() / 2).trunc(),
    "copysign": torch.copysign,
}
# OpenCL's limit in units of the last place, and the domain that is drawn from.
LIBRARY = {
    **dict.fromkeys(["exp", "exp2", "expm1"], (3, -9, 9)),
    **dict.fromkeys(["log", "log2", "log10", "log1p"], (3, 0.01, 40)),
    **dict.fromkeys(["sin", "cos", "tan"], (5, -300, 300)),
    **dict.fromkeys(["sinh", "cosh", "tanh", "atan", "asinh", "atan2"], (6, -9, 9)),
    **dict.fromkeys(["asin", "acos", "atanh"], (5, -0.95, 0.95)),
    **dict.fromkeys(["erf", "erfc"], (16, -4, 4)),
    **dict.fromkeys(["rsqrt", "cbrt"], (2, 0.01, 40)),
    "acosh": (4, 1.1, 40),
    "sqrt": (0, 0.01, 40),
    "powf": (16, 0.1, 4),
}
SPELLINGS: dict[str, Callable[..., Tensor]] = {"powf": torch.pow, "cbrt": lambda x: x ** (1 / 3)}

NAME = r"%\w+"
TYPE = r"(?:tensor<((?:[\d?]+x)*))?(b?f\d\w*|u?i\d+|index)>?"


@dataclass(frozen=True)
class Parameter:
    """A scalar has no shape."""

    place: str
    dtype: str
    shape: list[int] | None
    literal: str | None


def find_list(text: str, keyword: str) -> list[str] | None:
    match = re.search(rf"\b{keyword} \[(.*?)\]", text)
    return match[1].split(", ") if match else None


def spread(x: Interval, term: str, whole: str) -> Interval:
    """Gives `x` the axes of `whole`, of extent 1 where it has none."""
    order = "".join(c for c in whole if c in term)
    index = tuple(slice(None) if c in term else None for c in whole)
    return x.map(lambda end: torch.einsum(f"{term}->{order}", end)[index])


class Reference:
    def __init__(self, entry: Entry, device: str, seed: int) -> None:
        self.entry, self.device = entry, device
        self.generator = torch.Generator(device).manual_seed(zlib.crc32(entry.name.encode()) + seed)
        self.values: dict[str, Interval] = {}
        self.parameters: dict[str, Parameter] = {}
        self.open_map = ""

        text = re.sub(r"\s+", " ", re.sub(r"//.*", "", entry.source))
        head, *statements = re.split(rf" (?={NAME} = |return |ck\.yield )", text)
        for i, (name, extents, dtype) in enumerate(self.find_typed(head)):
            given = entry.inputs[i] if entry.inputs and entry.inputs[i] != "random" else None
            if extents is None:
                self.parameters[name] = Parameter(f"arg{i}", dtype, None, given)
            else:
                shape = [int(extent) for extent in (given or extents).split("x") if extent]
                self.parameters[name] = Parameter(f"arg{i}", dtype, shape, None)
        for statement in statements[:-1]:
            self.evaluate(statement)
        self.results = [self.get(name) for name in re.findall(NAME, statements[-1])]
        self.arguments = [self.get(name).low for name in self.parameters]
        # Only the last result of a checked program shares a buffer.
        alias = re.search(r"ck\.alias = (\d+)", head)
        self.aliases = {len(self.results) - 1: int(alias[1])} if alias else {}
        self.values.clear()

    @staticmethod
    def find_typed(text: str) -> list[tuple[str, str | None, str]]:
        return [(m[1], m[2], m[3]) for m in re.finditer(rf"({NAME}): {TYPE}", text)]

    def draw(self, parameter: Parameter, span: tuple[float, float] | None) -> Tensor:
        dtype, shape = parameter.dtype, parameter.shape or []
        if parameter.literal is not None:
            return torch.tensor(float(parameter.literal), dtype=torch.float64, device=self.device)
        strides = self.entry.strides.get(parameter.place, [1] * len(shape))
        distinct = [n if stride else min(n, 1) for n, stride in zip(shape, strides, strict=True)]
        x = torch.rand(distinct, generator=self.generator, dtype=torch.float64, device=self.device)
        if is_integer(dtype):
            low, high = span or (-30000, 30000)
            limits = torch.iinfo(DTYPES[dtype])
            low, high = max(math.floor(low), limits.min), min(math.ceil(high), limits.max)
            return (low + x * (high + 1 - low)).floor().expand(shape)
        low, high = span or (-1, 1)
        x = low + x * (high - low)
        # Values near zero would be denormal in some types, and a scalar so small tests little.
        least = high / (64 if shape else 2) if low < 0 else 0
        x = torch.where(x.abs() < least, x + x.sign() * least, x)
        return round_float(x, dtype).expand(shape)

    def get(self, name: str, span: tuple[float, float] | None = None) -> Interval:
        if name not in self.values:
            parameter = self.parameters[name]
            self.values[name] = Interval.exact(self.draw(parameter, span), parameter.dtype)
        return self.values[name]

    def get_near(self, name: str, typical: float) -> Interval:
        return self.get(name, (-2 * typical, 2 * typical))

    def get_along(self, name: str, typical: float, text: str, x: Interval) -> Interval:
        whole = "abcdefghijklmnop"[: x.low.dim()]
        term = "".join(whole[int(axis)] for axis in find_list(text, "axes") or [])
        return spread(self.get_near(name, typical), term, whole)

    def evaluate(self, statement: str) -> None:
        if statement.startswith("ck.yield"):
            self.values[self.open_map] = self.get(re.findall(NAME, statement)[0])
            return
        name, _, op, text = statement.split(" ", 3)
        text, _, block = text.partition(" { ^bb0")
        names = re.findall(NAME, text)
        extents, dtype = re.findall(TYPE, text.rpartition(" : ")[2])[-1]
        dialect, op = op.split(".")
        if op == "map":
            self.open_map = name
            *terms, whole = re.split(",|->", text.split('"')[1])
            for inner, outer, term in zip(re.findall(NAME, block), names, terms, strict=True):
                self.values[inner] = spread(self.get(outer), term, whole)
            return
        if op == "constant":
            literal = ast.literal_eval(re.sub("dense<|>", "", text.partition(" : ")[0]))
            values = torch.tensor(literal, dtype=torch.float64, device=self.device)
            value = Interval.exact(values.expand([int(n) for n in extents.split("x")[:-1]]), dtype)
        elif dialect != "ck":
            value = self.compute(op, names, dtype)
        elif op == "activation":
            value = self.activate(text.split()[0], self.get_near(names[0], 3))
        elif op == "bias":
            x = self.get(names[0])
            dtype = x.dtype
            value = x.combine(self.get_along(names[1], x.typical / 2, text, x), torch.add)
        elif op in ("scale", "requant"):
            value = self.rescale(op, names, text, dtype)
        else:
            value = self.multiply(op, names, text, extents.split("x"))
        self.values[name] = value.to(dtype)

    def multiply(self, op: str, names: list[str], text: str, extents: list[str]) -> Interval:
        terms = re.split(",|->", text.split('"')[1])
        clauses = {
            key: [int(self.get(word).low) if word[0] == "%" else int(word) for word in words]
            for key in ("strides", "dilations", "pad_begin", "pad_end", "sizes")
            if (words := find_list(text, key))
        }
        if op.startswith("conv_bwd") and "sizes" not in clauses:
            clauses["sizes"] = [int(extents[terms[2].index(c)]) for c in "dhwzyx" if c in terms[2]]
        product, a, b = Product(op, terms, clauses), self.get(names[0]), self.get(names[1])
        if compute := re.search(r"compute\((.*?)\)", text):
            types = compute[1].split(", ")
            a, b = round_operand(a, types[0]), round_operand(b, types[-1])
        if not (is_integer(a.dtype) and is_integer(b.dtype)):
            return sum_floats(product, a, b)
        if points := re.search(rf"zero_points\(({NAME}), ({NAME})", text):
            za, zb = (self.get_near(name, 50) for name in points.groups())
            if zb.low.dim():
                own = {"conv": "gk", "conv_bwd_data": "gc", "conv_bwd_weight": "gc"}
                term = "".join(c for c in own.get(op, "") if c in terms[1])
                term = term or "".join(c for c in terms[1] if c not in terms[0])
                shape = [b.low.shape[terms[1].index(c)] for c in term]
                zb = spread(zb.map(lambda end: end.reshape(shape)), term, terms[1])
            a, b = a.combine(za, torch.sub), b.combine(zb, torch.sub)
        return sum_integers(product, a, b)

    def rescale(self, op: str, names: list[str], text: str, dtype: str) -> Interval:
        x = self.get(names[0])
        wide = "f64" if x.dtype == "f64" else "f32"
        typical = (30 if op == "requant" else 1) / x.typical
        scale = self.get_along(names[1], typical, text, x)
        zero = self.get_near(names[2], 20) if len(names) > 2 else None
        if zero and op == "scale":
            x = x.combine(zero, torch.sub).to("i32")
        x = x.to(wide).combine(scale, torch.mul).to(wide)
        if not is_integer(dtype):
            return x
        x = x.map(torch.trunc if text.startswith("toward_zero") else torch.round)
        if zero:
            x = x.combine(zero, torch.add)
        limits = torch.iinfo(DTYPES[dtype])
        low, high = map(int, find_list(text, "clamp") or [limits.min, limits.max])
        return x.map(lambda end: end.clamp(low, high))

    @staticmethod
    def activate(kind: str, x: Interval) -> Interval:
        if kind in ("relu", "relu6"):
            return x.map(lambda end: end.clamp(0, 6 if kind == "relu6" else None))
        function, lowest = ACTIVATIONS[kind]
        wide = "f64" if x.dtype == "f64" else "f32"
        if lowest is None:
            y = x.map(function)
        else:
            places = [*x.ends, torch.full_like(x.low, lowest).clamp(x.low, x.high)]
            y = Interval.around([function(place) for place in places], x.dtype)
        # These are x times a factor of at most 1, whose error is absolute where it cancels.
        size = y.magnitude if lowest is None else x.magnitude
        return y.widen(12 * get_unit(wide) * size + get_smallest_normal(wide))

    def compute(self, op: str, names: list[str], dtype: str) -> Interval:
        if op in LIBRARY:
            units, *span = LIBRARY[op]
            operands = [self.get(name, (span[0], span[1])) for name in names]
            if any(len(x.ends) > 1 for x in operands):
                raise NotImplementedError(f"math.{op} of an inexact value")
            y = (SPELLINGS.get(op) or getattr(torch, op))(*(x.low for x in operands))
            # PyTorch's own f64 functions are good to about one unit.
            units = {"f64": units + 2, "f32": units}.get(dtype, min(units, 2))
            flushed = torch.where(y.abs() < get_smallest_normal(dtype), y.abs(), 0)
            return Interval.exact(y, dtype).widen(units * get_unit(dtype) * y.abs() + flushed)
        x = self.get_near(names[0], 50)
        if len(names) == 1:
            return Interval.around([EXACT[op](end) for end in x.ends], dtype)
        divides = op in ("divsi", "floordivsi", "remsi")
        y = self.get(names[1], (1, 20)) if divides else self.get_near(names[1], min(x.typical, 50))
        return x.combine(y, EXACT[op])
