"""Activations and their gradients, as scalar code.

They run in a GEMM's epilogue, where each instruction counts. A result of 16 bits therefore gets
shorter formulas, which are good to about 15 bits.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import builder
from .._types import bits_of
from .scalars import Scalar

LOG2_E = math.log2(math.e)
# A minimax fit to log2(erfc(a / sqrt(2)) / 2), from the highest power on. It keeps falling, so any
# large `a` gives a tail of 0.
TAIL = -0.000416753643, 0.00669159357, -0.0509316156, -0.460714902, -1.15069012, -1
# GELU's approximation is x * sigmoid(x * (LINEAR + CUBIC * x * x)).
LINEAR = math.sqrt(8 / math.pi)
CUBIC = LINEAR * 0.044715


class Basis(NamedTuple):
    """What the activations are made of."""

    exp: Callable[[Scalar, float], Any]
    invert: Callable[[Scalar], Any]
    # The standard normal distribution.
    cdf: Callable[[Scalar], Any]

    def sigmoid(self, x: Scalar) -> Any:
        return self.invert(self.exp(x, -1) + 1)

    def silu(self, x: Scalar) -> Any:
        return x * self.sigmoid(x)

    def silu_backward(self, dy: Scalar, x: Scalar) -> Any:
        gate = self.sigmoid(x)
        return dy * gate * x.call("fma", 1 - gate, 1)

    def gelu(self, x: Scalar, approximate: str = "none") -> Any:
        if approximate == "tanh":
            return x * self.sigmoid(x * (x * x).call("fma", CUBIC, LINEAR))
        return x * self.cdf(x)

    def gelu_backward(self, dy: Scalar, x: Scalar, approximate: str = "none") -> Any:
        if approximate == "tanh":
            gate = self.sigmoid(x * (x * x).call("fma", CUBIC, LINEAR))
            slope = gate * (1 - gate) * (x * x).call("fma", 3 * CUBIC, LINEAR)
            return dy * x.call("fma", slope, gate)
        return dy * (x * self.exp(x * x, -0.5)).call("fma", (2 * math.pi) ** -0.5, self.cdf(x))


def _find_short_cdf(x: Scalar) -> Any:
    size = abs(x)
    power = functools.reduce(lambda total, c: total.call("fma", size, c), TAIL[1:], x.like(TAIL[0]))
    return (0.5 - power.call("exp2")).call("copysign", x) + 0.5


FULL = Basis(
    lambda x, factor: (x * factor).call("exp"),
    lambda x: 1 / x,
    lambda x: (x * math.sqrt(0.5)).call("erf").call("fma", 0.5, 0.5),
)
SHORT = Basis(
    lambda x, factor: (x * (factor * LOG2_E)).call("exp2"),
    lambda x: Scalar(builder.apply("arith.divf", 1, x.value, fastmath="afn")),
    _find_short_cdf,
)
NAMES = "sigmoid", "silu", "silu_backward", "gelu", "gelu_backward"


def find(name: str, dtype: str) -> Callable[..., Any]:
    """The function with PyTorch's `name` and keywords, for a result of `dtype`."""
    function: Callable[..., Any] = getattr(SHORT if bits_of(dtype) <= 16 else FULL, name)
    return function
