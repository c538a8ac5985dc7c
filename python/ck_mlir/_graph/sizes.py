"""Extents as polynomials, so that a reshape can tell which axes it merges and splits."""

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from .. import builder
from ..builder import Value


@dataclasses.dataclass(frozen=True, order=True)
class _Variable:
    name: str
    emit: Callable[[], Value] = dataclasses.field(compare=False)


Monomial: TypeAlias = tuple[_Variable, ...]


class Symbolic:
    """An integer that the host computes in each call. Equal polynomials compare equal."""

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = dict(sorted(terms.items(), key=lambda term: (len(term[0]), term[0])))

    @staticmethod
    def of(value: Value | int) -> "Size":
        return _variable(value.name, lambda: value) if isinstance(value, Value) else value

    @functools.cached_property
    def value(self) -> Value:
        parts: list[Value | int] = []
        for monomial, coefficient in self.terms.items():
            factors = [x.emit() for x in monomial] + [coefficient] * (coefficient != 1)
            parts.append(
                functools.reduce(functools.partial(builder.apply, "arith.muli"), factors or [1])
            )
        total = functools.reduce(functools.partial(builder.apply, "arith.addi"), parts)
        assert isinstance(total, Value)
        return total

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbolic) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(tuple(self.terms.items()))

    def __repr__(self) -> str:
        terms = self.terms.items()
        return "+".join("*".join([str(n), *(x.name for x in own)]) for own, n in terms)

    def __add__(self, other: "Size") -> "Size":
        return _collect([*self.terms.items(), *_terms(other).items()])

    def __mul__(self, other: "Size") -> "Size":
        return _collect(
            (tuple(sorted(a + b)), m * n)
            for a, m in self.terms.items()
            for b, n in _terms(other).items()
        )

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Size":
        return self * -1

    def __sub__(self, other: "Size") -> "Size":
        return self + -other

    def __rsub__(self, other: "Size") -> "Size":
        return -self + other

    def __floordiv__(self, other: "Size") -> "Size":
        exact = divide(self, other)
        return _apply("floordivsi", self, other) if exact is None else exact

    def __rfloordiv__(self, other: "Size") -> "Size":
        return _apply("floordivsi", other, self)

    def __mod__(self, other: "Size") -> "Size":
        return self - self // other * other

    def __rmod__(self, other: "Size") -> "Size":
        return other - other // self * self


Size: TypeAlias = int | Symbolic


def _terms(size: Size) -> dict[Monomial, int]:
    return size.terms if isinstance(size, Symbolic) else {(): int(size)}


def _collect(terms: Iterable[tuple[Monomial, int]]) -> Size:
    sums: Counter[Monomial] = Counter()
    for monomial, coefficient in terms:
        sums[monomial] += coefficient
    left = {monomial: n for monomial, n in sums.items() if n}
    return Symbolic(left) if any(left) else left.get((), 0)


def _variable(name: str, emit: Callable[[], Value]) -> Symbolic:
    return Symbolic({(_Variable(name, functools.cache(emit)),): 1})


def _apply(op: str, a: Size, b: Size) -> Size:
    return _variable(f"{op}({a}, {b})", lambda: builder.apply(f"arith.{op}", emit(a), emit(b)))


def emit(size: Size) -> Value | int:
    return size.value if isinstance(size, Symbolic) else int(size)


def static(size: Size) -> int | None:
    return None if isinstance(size, Symbolic) else int(size)


def product(sizes: Iterable[Size]) -> Size:
    return math.prod(sizes)


def divide(dividend: Size, divisor: Size) -> Size | None:
    """The quotient, if the division is exact for all values of the variables."""
    if divisor == 0:
        return None
    quotient: Size = 0
    monomial, coefficient = [*_terms(divisor).items()][-1]
    while dividend != 0:
        leading, own = [*_terms(dividend).items()][-1]
        if own % coefficient or Counter(monomial) - Counter(leading):
            return None
        rest = tuple(sorted((Counter(leading) - Counter(monomial)).elements()))
        step = _collect([(rest, own // coefficient)])
        quotient, dividend = quotient + step, dividend - step * divisor
    return quotient


def _is_at_most(a: Size, b: Size) -> bool:
    """Whether that holds for all extents."""
    terms = _terms(b - a)
    are_extents = all("(" not in x.name for monomial in terms for x in monomial)
    return are_extents and min(terms.values()) >= 0


def minimum(a: Size, b: Size) -> Size:
    return a if _is_at_most(a, b) else b if _is_at_most(b, a) else _apply("minsi", a, b)


def maximum(a: Size, b: Size) -> Size:
    return b if _is_at_most(a, b) else a if _is_at_most(b, a) else _apply("maxsi", a, b)


def divide_toward_zero(a: Size, b: Size) -> Size:
    if (exact := divide(a, b)) is not None:
        return exact
    if isinstance(a, int) and isinstance(b, int) and b:
        return abs(a) // abs(b) * (-1 if a * b < 0 else 1)
    return a // b if _is_at_most(0, a) and _is_at_most(0, b) else _apply("divsi", a, b)


def wrap_around(position: Size, extent: Size) -> Size:
    """Makes a negative position count from the end."""
    return position + extent * minimum(maximum(-position, 0), 1)


def refine(first: Iterable[Size], second: Iterable[Size]) -> list[Size] | None:
    """The coarsest factors of which both lists are products of neighbours, if there are any."""
    a, b, common = [*first], [*second], list[Size]()
    while a and b:
        if (quotient := divide(a[0], b[0])) is None:
            a, b = b, a
            quotient = divide(a[0], b[0])
        if quotient is None:
            return [*common, a[0]] if a == b == [0] else None
        common.append(b.pop(0))
        a[:1] = [quotient] * (quotient != 1)
    return None if a or b else common
