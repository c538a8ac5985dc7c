"""Scalar code in Python's notation, and the elementwise functions that need a formula."""

from collections.abc import Callable
from functools import partialmethod
from typing import Any, TypeAlias

from .. import builder
from .._types import bits_of, is_float, is_unsigned
from ..builder import Value
from .arrays import UnsupportedError


def widen(dtype: str) -> str:
    """The type that scalar code computes in."""
    return "if"[is_float(dtype)] + str(max(bits_of(dtype), 32))


class Scalar:
    """An element of a wide type, or a condition."""

    def __init__(self, value: Value) -> None:
        self.value = value

    @property
    def is_real(self) -> bool:
        return is_float(self.value.dtype)

    def to(self, dtype: str) -> "Scalar":
        # A float outside the range of a narrow integer wraps.
        is_narrow = self.is_real and not is_float(dtype) and 1 < bits_of(dtype) < 32
        value = builder.convert(self.value, "i32") if is_narrow else self.value
        if is_unsigned(value.dtype) and not is_float(dtype) and bits_of(dtype) <= 8:
            value = builder.convert(value, "i32")
        return Scalar(builder.convert(value, dtype))

    def like(self, number: "Number") -> "Scalar":
        if isinstance(number, Scalar):
            return number
        return Scalar(self.value.program.constant(number, self.value.dtype))

    def call(self, name: str, *others: "Number") -> "Scalar":
        """`name` is an op of `math`, or has its dialect."""
        op = name if "." in name else f"math.{name}"
        return Scalar(builder.apply(op, self.value, *(self.like(x).value for x in others)))

    def _apply(self, real: str, integer: str, other: "Number") -> "Scalar":
        if not (name := real if self.is_real else integer):
            raise UnsupportedError(f"it is not defined for {self.value.dtype}")
        return self.call(name if "." in name else f"arith.{name}", other)

    def _reflect(self, method: str, other: "Number") -> Any:
        return getattr(self.like(other), method)(self)

    def _compare(self, real: str, integer: str, other: "Number") -> "Scalar":
        predicate = real if self.is_real else integer
        return Scalar(builder.compare(predicate, self.value, self.like(other).value))

    __add__: Any = partialmethod(_apply, "addf", "addi")
    __sub__: Any = partialmethod(_apply, "subf", "subi")
    __mul__: Any = partialmethod(_apply, "mulf", "muli")
    # Integers are divided toward zero.
    __truediv__: Any = partialmethod(_apply, "divf", "divsi")
    __pow__: Any = partialmethod(_apply, "math.powf", "math.ipowi")
    __and__: Any = partialmethod(_apply, "", "andi")
    __or__: Any = partialmethod(_apply, "", "ori")
    __xor__: Any = partialmethod(_apply, "", "xori")
    __lshift__: Any = partialmethod(_apply, "", "shli")
    __rshift__: Any = partialmethod(_apply, "", "shrsi")
    __radd__: Any = partialmethod(_reflect, "__add__")
    __rsub__: Any = partialmethod(_reflect, "__sub__")
    __rmul__: Any = partialmethod(_reflect, "__mul__")
    __rtruediv__: Any = partialmethod(_reflect, "__truediv__")
    __lt__: Any = partialmethod(_compare, "olt", "slt")
    __le__: Any = partialmethod(_compare, "ole", "sle")
    __gt__: Any = partialmethod(_compare, "ogt", "sgt")
    __ge__: Any = partialmethod(_compare, "oge", "sge")
    equals: Any = partialmethod(_compare, "oeq", "eq")
    differs: Any = partialmethod(_compare, "une", "ne")
    fmod: Any = partialmethod(_apply, "remf", "remsi")
    maximum: Any = partialmethod(_apply, "maximumf", "maxsi")
    minimum: Any = partialmethod(_apply, "minimumf", "minsi")

    def __neg__(self) -> Any:
        return self.call("arith.negf") if self.is_real else 0 - self

    def __abs__(self) -> "Scalar":
        return self.call("absf" if self.is_real else "absi")

    def __invert__(self) -> Any:
        return self ^ (True if self.value.dtype == "i1" else -1)

    def __bool__(self) -> bool:
        raise UnsupportedError("scalar code cannot branch on its values")


Number: TypeAlias = Scalar | float


def where(condition: Scalar, a: Number, b: Number) -> Scalar:
    known = next(x for x in (a, b, condition) if isinstance(x, Scalar))
    return Scalar(
        builder.select(condition.to("i1").value, known.like(a).value, known.like(b).value)
    )


def _has_other_sign(rest: Scalar, divisor: Scalar) -> Any:
    return rest.differs(0) & (rest < 0).differs(divisor < 0)


def _remainder(x: Scalar, y: Scalar) -> Scalar:
    rest = x.fmod(y)
    return where(_has_other_sign(rest, y), rest + y, rest)


def _floor_divide(x: Scalar, y: Scalar) -> Scalar:
    rest = x.fmod(y)
    whole = _round("roundeven")((x - rest) / y)
    whole = where(_has_other_sign(rest, y), whole - 1, whole)
    return where(y.equals(0), x / y, whole) if x.is_real else whole


def _clamp(x: Scalar, min: Number | None = None, max: Number | None = None) -> Any:
    x = x if min is None else x.maximum(min)
    return x if max is None else x.minimum(max)


def _softplus(x: Scalar, beta: Number = 1, threshold: Number = 20) -> Scalar:
    scaled = x * beta
    return where(scaled > threshold, x, scaled.call("exp").call("log1p") / beta)


def _round(name: str) -> Callable[[Scalar], Scalar]:
    return lambda x: x.call(name) if x.is_real else x


def _classify(name: str) -> Callable[[Scalar], Scalar]:
    return lambda x: x.call(name) if x.is_real else x.differs(x)


def _call(name: str) -> Callable[..., Scalar]:
    return lambda x, *others: x.call(name, *others)


def _divide(x: Scalar, y: Any, rounding_mode: str | None = None) -> Any:
    ways: dict[str | None, Callable[[], Any]] = {
        None: lambda: x / y,
        "trunc": lambda: _round("trunc")(x / y),
        "floor": lambda: _floor_divide(x, y),
    }
    return ways[rounding_mode]()


_LIBRARY = """sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh
    tanh asinh acosh atanh erf erfc atan2 copysign"""

# These have PyTorch's names and keywords.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _call(name) for name in _LIBRARY.split()},
    **{name: _round(name) for name in ("floor", "ceil", "trunc")},
    "round": _round("roundeven"),
    "add": lambda x, y, alpha=None: x + (y if alpha is None else y * alpha),
    "sub": lambda x, y, alpha=None: x - (y if alpha is None else y * alpha),
    "mul": lambda x, y: x * y,
    "div": _divide,
    "floor_divide": _floor_divide,
    "fmod": lambda x, y: x.fmod(y),
    "remainder": _remainder,
    "pow": lambda x, y: x**y,
    "neg": lambda x: -x,
    "abs": abs,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "sign": lambda x: where(x > 0, x.like(1), where(x < 0, x.like(-1), 0)),
    "maximum": lambda x, y: x.maximum(y),
    "minimum": lambda x, y: x.minimum(y),
    "fmax": lambda x, y: x.call("arith.maxnumf", y) if x.is_real else x.maximum(y),
    "fmin": lambda x, y: x.call("arith.minnumf", y) if x.is_real else x.minimum(y),
    "clamp": _clamp,
    "clamp_min": _clamp,
    "clamp_max": lambda x, max: x.minimum(max),
    "hardtanh": lambda x, min_val=-1, max_val=1: _clamp(x, min_val, max_val),
    "relu": lambda x: x.maximum(0),
    "relu6": lambda x: _clamp(x, 0, 6),
    "leaky_relu": lambda x, negative_slope=0.01: where(x > 0, x, x * negative_slope),
    "softplus": _softplus,
    "mish": lambda x: x * _softplus(x).call("tanh"),
    "hardsigmoid": lambda x: _clamp(x + 3, 0, 6) / 6,
    "hardswish": lambda x: x * _clamp(x + 3, 0, 6) / 6,
    "elu": lambda x, alpha=1, scale=1, input_scale=1: (
        where(x > 0, x, (x * input_scale).call("expm1") * alpha) * scale
    ),
    "bitwise_and": lambda x, y: x & y,
    "bitwise_or": lambda x, y: x | y,
    "bitwise_xor": lambda x, y: x ^ y,
    "bitwise_not": lambda x: ~x,
}
# The operands of these are promoted among themselves, and not to the result's type.
PREDICATES: dict[str, Callable[..., Any]] = {
    "eq": lambda x, y: x.equals(y),
    "ne": lambda x, y: x.differs(y),
    "lt": lambda x, y: x < y,
    "le": lambda x, y: x <= y,
    "gt": lambda x, y: x > y,
    "ge": lambda x, y: x >= y,
    "logical_and": lambda x, y: x.to("i1") & y.to("i1"),
    "logical_or": lambda x, y: x.to("i1") | y.to("i1"),
    "logical_xor": lambda x, y: x.to("i1") ^ y.to("i1"),
    "logical_not": lambda x: ~x.to("i1"),
    "isnan": _classify("isnan"),
    "isinf": _classify("isinf"),
}
