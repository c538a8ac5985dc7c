"""Reductions, normalizations, scans and top-k along an array's axes."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import builder
from .._types import is_float
from ..builder import Value
from . import elementwise, sizes
from .arrays import Array, Factor, UnsupportedError
from .scalars import Scalar, where, widen

# A top-k takes a pass over the row for each result.
MAX_TOP_K = 256


class Row:
    """In the body of a reduction: the elements along its axes."""

    def __init__(self, letters: str) -> None:
        self.letters = letters

    def fold(self, kind: Any, x: Scalar) -> list[Scalar]:
        """With "argmax" or "argmin", the second result is the position."""
        x = x.to(widen(x.value.dtype))
        program, operands = x.value.program, [x.value]
        if not self.letters:
            other = program.constant(0, x.value.dtype if kind == "moments" else "i64")
            return [x, Scalar(other)]
        if kind.startswith("arg"):
            operands.append(builder.convert(builder.index(program, self.letters), "i64"))
        return [*map(Scalar, builder.fold(kind, *operands))]

    def sum(self, x: Scalar) -> Scalar:
        return self.fold("sum", x)[0]


def reduce(
    function: Callable[..., Sequence[Scalar]],
    arrays: Sequence[Array],
    axes: Sequence[int],
    dtypes: Sequence[str],
    whole: int = 0,
) -> list[Array]:
    """`function` takes a `Row` and an element of each array, and gives a scalar for each type.

    The first `whole` results have all elements. In the others, `axes` have an extent of 1.
    """
    layout, labels = elementwise.align(arrays)
    reduced = sorted({axis % max(len(labels), 1) for axis in axes} & {*labels})
    kept = [None if label in reduced else label for label in labels]
    over = layout.spell(reduced)
    layout.add_extents(over)
    if all(x.shape is None for x in layout.values):
        layout.values[0] = builder.full([], layout.values[0])
    full = layout.list_as_stored(labels)
    terms = [full] * whole + ["".join(x for x in full if x not in over)] * (len(dtypes) - whole)

    def body(*elements: Value) -> list[Value]:
        results = function(Row(over), *elementwise.read(elements[: len(arrays)]))
        return [x.to(dtype).value for x, dtype in zip(results, dtypes, strict=True)]

    results = builder.reduce(layout.format(*terms), layout.values, body, over=over or None)
    return [
        layout.wrap(x, term, labels if number < whole else kept)
        for number, (x, term) in enumerate(zip(results, terms, strict=True))
    ]


def aggregate(kind: str, x: Array, axes: Sequence[int], dtype: str | None = None) -> Array:
    """`kind` is a fold or "mean". It computes in the wide form of `dtype`."""
    dtype = dtype or x.dtype

    def body(row: Row, element: Scalar, number: Scalar) -> list[Scalar]:
        element = element.to(widen(dtype))
        return [row.sum(element) / number] if kind == "mean" else row.fold(kind, element)[:1]

    number = elementwise.measure(x, axes if x.ndim and kind == "mean" else [], widen(dtype))
    return reduce(body, [x, number], axes, [dtype])[0]


def find_extreme(kind: str, x: Array, axes: Sequence[int]) -> list[Array]:
    """The "max" or the "min", and its first position."""
    return reduce(lambda row, e: row.fold(f"arg{kind}", e), [x], axes, [x.dtype, "i64"])


def softmax(x: Array, axes: Sequence[int], dtype: str, *, is_log: bool = False) -> Array:
    def body(row: Row, element: Scalar) -> list[Scalar]:
        centred = element - row.fold("max", element)[0]
        power = centred.call("exp")
        if not is_log:
            return [power * (1 / row.sum(power))]
        # Beside the greatest element's 1, small terms would be lost.
        is_greatest = centred.equals(0)
        ties = row.sum(is_greatest.to(element.value.dtype))
        return [centred - (row.sum(where(is_greatest, 0, power)) + (ties - 1)).call("log1p")]

    return reduce(body, [x], axes, [dtype], whole=1)[0]


def normalize(
    x: Array,
    axes: Sequence[int],
    epsilon: float,
    gamma: Array | None,
    beta: Array | None,
    *,
    is_centred: bool = True,
) -> list[Array]:
    """The result, and the mean and the inverse deviation in the wide type. Or else RMS's."""
    wide = widen(x.dtype)

    def body(row: Row, element: Scalar, number: Scalar, *rest: Scalar) -> list[Scalar]:
        if is_centred:
            mean, variance = row.fold("moments", element)
        else:
            mean, variance = element.like(0), row.sum(element * element) / number
        inverse, given = (variance + epsilon).call("rsqrt"), (own.to(wide) for own in rest)
        y = (element - mean) * inverse
        y = y * next(given) if gamma else y
        return [y + next(given) if beta else y, mean, inverse]

    operands = [x, elementwise.measure(x, axes, wide), *filter(None, (gamma, beta))]
    return reduce(body, operands, axes, [x.dtype, wide, wide], whole=1)


def normalize_groups(
    x: Array, groups: int, epsilon: float, gamma: Array | None, beta: Array | None
) -> list[Array]:
    """The channels are axis 1. The statistics have an axis for the batch and one for the groups."""
    batch, channels, *image = x.shape
    parts = groups, channels // groups
    gamma, beta = (own and own.reshape([*parts, *[1] * len(image)]) for own in (gamma, beta))
    axes = range(2, x.ndim + 1)
    y, *statistics = normalize(x.reshape([batch, *parts, *image]), axes, epsilon, gamma, beta)
    return [y.reshape(x.shape), *(own.squeeze(*axes) for own in statistics)]


def apply_statistics(
    x: Array, mean: Array, variance: Array, epsilon: float, gamma: Array | None, beta: Array | None
) -> Array:
    """Batch normalization at inference, along axis 1."""
    wide = widen(x.dtype)

    def body(element: Scalar, *parameters: Scalar) -> Any:
        own_mean, own_variance, own_gamma, own_beta = (own.to(wide) for own in parameters)
        factor = (own_variance + epsilon).call("rsqrt") * own_gamma
        return (element - own_mean).call("fma", factor, own_beta)

    one, zero = (Array.number(x.program, n, wide).unsqueeze(0) for n in (1, 0))
    parameters = (mean, variance, gamma or one, beta or zero)
    spread = (own.unsqueeze(*range(1, x.ndim - 1)) for own in parameters)
    return elementwise.apply(body, x.dtype, x, *spread)


def _lay_out(x: Array, axis: int) -> tuple[Array, str, str]:
    """`x` with `axis` stored, the term of its value, and the letter of that axis."""
    x = x.merge(axis)
    term = "abcdefghijklmnop"[: len(x.value.shape or ())]
    return x, term, term[x.axes[axis][0].axis or 0]


def accumulate(x: Array, axis: int, dtype: str) -> Array:
    """The running sums."""
    if not x.ndim or not x.axes[axis]:
        return elementwise.cast(x, dtype)
    x, term, letter = _lay_out(elementwise.cast(x, dtype if is_float(dtype) else "i64"), axis)
    sums = builder.scan("sum", f"{term}->{term}", x.value, over=letter)
    return elementwise.cast(Array(sums, x.axes), dtype)


def top_k(x: Array, k: sizes.Size, axis: int, *, smallest: bool) -> list[Array]:
    if not isinstance(k, int) or not 0 < k <= MAX_TOP_K:
        raise UnsupportedError(f"k must be a constant from 1 to {MAX_TOP_K}")
    if k == 1:
        return find_extreme("min" if smallest else "max", x, [axis])
    x, term, letter = _lay_out(x, axis)
    made, axes = term.replace(letter, "K"), [*x.axes]
    axes[axis] = (Factor(k, term.index(letter)),)
    results = builder.top_k(f"{term}->{made},{made}", x.value, k, smallest=smallest)
    return [Array(value, tuple(axes)) for value in results]
