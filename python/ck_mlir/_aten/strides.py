"""The order in memory of a fake tensor's axes."""

from typing import Any

from torch.fx.experimental.symbolic_shapes import statically_known_true


def _is_equal(a: Any, b: Any) -> bool:
    return bool(statically_known_true(a == b))


def _find_dense_order(x: Any) -> list[int] | None:
    left, order, stride = [*range(x.ndim)], list[int](), 1
    while left:
        fits = (i for i in left[::-1] if _is_equal(x.shape[i], 1) or _is_equal(x.stride(i), stride))
        if (axis := next(fits, None)) is None:
            return None
        left.remove(axis)
        order.insert(0, axis)
        stride *= x.shape[axis]
    return order


def is_dense(x: Any) -> bool:
    return _find_dense_order(x) is not None


def find_order(x: Any) -> list[int]:
    """From the slowest axis to the fastest. A tensor with gaps keeps the order that it has."""
    return _find_dense_order(x) or [*range(x.ndim)]
