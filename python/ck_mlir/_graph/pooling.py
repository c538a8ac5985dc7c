"""Pooling of arrays that have PyTorch's axes, and its gradients."""

from collections.abc import Sequence
from typing import Any

from .. import builder
from . import elementwise, sizes
from .arrays import Array
from .products import Windows, wrap
from .scalars import Scalar, widen
from .sizes import Size


def _describe(windows: Windows) -> tuple[str, dict[str, Any]]:
    clauses = windows.clauses | {"window": [*map(sizes.emit, windows.taps)]}
    return "nc" + windows.letters[0], clauses


def max_pool(x: Array, windows: Windows, *, with_positions: bool) -> list[Array]:
    """A position counts the pixels of one image."""
    letters, clauses = _describe(windows)
    value, term = x.lay_out(letters)
    layout = f"{term}->{term}" + f",{term}" * with_positions
    shape = [*x.shape[:2], *windows.count(x.shape[2:])]
    y, *rest = (
        wrap(y, term, letters, shape) for y in builder.pool("max", layout, value, **clauses)
    )
    return [y, *(elementwise.cast(positions, "i64") for positions in rest)]


def max_pool_backward(
    dy: Array, positions: Array, windows: Windows, shape: Sequence[Size]
) -> Array:
    letters, clauses = _describe(windows)
    value, term = dy.lay_out(letters)
    clauses |= {"positions": positions.pack(dy.order), "input_size": [*map(sizes.emit, shape[2:])]}
    dx = builder.pool_bwd("max", f"{term},{term}->{term}", value, **clauses)
    return wrap(dx, term, letters, shape)


def add_windows(x: Array, windows: Windows, image: Sequence[Size] | None = None) -> Array:
    """The wide sum of each window. Given the `image`, the gradient of that for the output `x`."""
    letters, clauses = _describe(windows)
    (outputs, taps), (value, term) = windows.letters, x.lay_out(letters)
    pixels = term.translate(str.maketrans(outputs, outputs.upper()))
    [sums] = builder.reduce(
        f"{pixels}->{term}" if image is None else f"{term}->{pixels}",
        [value],
        lambda element: builder.fold("sum", builder.convert(element, widen(x.dtype))),
        over=taps,
        windows=",".join(map("".join, zip(outputs.upper(), outputs, taps, strict=True))),
        input_size=None if image is None else [*map(sizes.emit, image)],
        **clauses,
    )
    return wrap(sums, term, letters, [*x.shape[:2], *(image or windows.count(x.shape[2:]))])


def divide_by_taps(
    y: Array, windows: Windows, image: Sequence[Size], counted: Windows | None, dtype: str
) -> Array:
    """Divides each output by its taps in the image, and in the padding of `counted` if given."""
    none = [0] * len(image)
    before, after = (counted.begin, counted.end) if counted else (none, none)
    operands, number, divisor = [], Array.number, sizes.product([])
    for axis, (taps, step) in enumerate(zip(windows.taps, windows.dilation, strict=True)):
        first, end = windows.begin[axis] - before[axis], windows.end[axis] - after[axis]
        if first == 0 and sizes.maximum(end, 0) == 0:
            divisor *= taps
            continue

        def count(
            i: Scalar, stride: Scalar, *bounds: Scalar, taps: Any = taps, step: Any = step
        ) -> Any:
            low, high = (((x - i * stride).maximum(0) + (step - 1)) / step for x in bounds)
            return high.minimum(taps) - low

        scalars = windows.stride[axis], first, windows.begin[axis] + image[axis] + after[axis]
        positions = elementwise.count_along(y, 2 + axis)
        given = (number(y.program, n, "i64") for n in scalars)
        operands.append(elementwise.apply(count, "i32", positions, *given))

    def divide(x: Scalar, total: Scalar, *counts: Scalar) -> Any:
        for own in counts:
            total = total * own
        return x / total.to(x.value.dtype)

    return elementwise.apply(divide, dtype, y, number(y.program, divisor, "i32"), *operands)
