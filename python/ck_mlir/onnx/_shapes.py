"""Arithmetic on shapes, which the host does."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from .._graph import sizes
from .._graph.sizes import Size, Symbolic
from ._registry import Known


def make_known(content: Any) -> Known:
    """Of int64, unless it has a symbolic size."""
    array = np.asarray(content, object)
    return array if any(isinstance(x, Symbolic) for x in array.flat) else array.astype(np.int64)


def _each(function: Callable[[Size, Size], Size]) -> Callable[..., Any]:
    return lambda *xs: functools.reduce(
        np.frompyfunc(function, 2, 1), (x.astype(object) for x in xs)
    )


def _equal(a: Known, b: Known) -> Any:
    """Exporters test a shape for -1, which no size is."""
    pairs = [*zip(*(x.flat for x in np.broadcast_arrays(a, b)), strict=True)]
    if all(m == n or -1 in (m, n) or Symbolic not in (type(m), type(n)) for m, n in pairs):
        return np.reshape([m == n for m, n in pairs], np.broadcast_shapes(a.shape, b.shape))
    return None


def _slice(x: Known, starts: Known, ends: Known, _: Any = None, steps: Any = (1,)) -> Any:
    return x[starts[0] : ends[0] : steps[0]] if x.ndim == 1 else None


# These take the inputs and the attributes. One that gives None leaves the op to a kernel.
OPS: dict[str, Callable[..., Any]] = {
    "Add": _each(lambda a, b: a + b),
    "Sub": _each(lambda a, b: a - b),
    "Mul": _each(lambda a, b: a * b),
    "Div": _each(sizes.divide_toward_zero),
    "Mod": lambda a, b, fmod=0: None if fmod else _each(lambda m, n: m % n)(a, b),
    "Min": _each(sizes.minimum),
    "Max": _each(sizes.maximum),
    "Neg": np.negative,
    "Cast": lambda x, to, **_: x if to == onnx.TensorProto.INT64 else None,
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Equal": _equal,
    "Gather": lambda x, indices, axis=0: np.take(x, indices, axis),
    "Identity": lambda x: x,
    "ReduceProd": lambda x, axes=None, keepdims=1, **_: (
        np.prod(x, keepdims=bool(keepdims)) if x.ndim == 1 else None
    ),
    "Reshape": lambda x, shape, allowzero=0: None if 0 in shape else x.reshape(shape),
    "Slice": _slice,
    "Split": lambda x, split=None, **_: (
        None if split is None or x.ndim != 1 else tuple(np.split(x, np.cumsum(split)[:-1]))
    ),
    "Squeeze": lambda x, axes=None: x.squeeze(None if axes is None else tuple(axes)),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, tuple(np.ravel(axes))),
    "Where": np.where,
}
