"""Elementwise ops, and those that make a tensor of numbers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.fx import Node

from .._graph import activations, elementwise, scalars
from .._graph.arrays import Array, UnsupportedError
from .._graph.scalars import Scalar, widen
from .._types import is_float, type_name
from .registry import Call, converts


def _apply(
    call: Call, function: Callable[..., Any], common: str, *args: Any, **kwargs: Any
) -> Array:
    """As in PyTorch, tensors become `common`, and numbers the type that it computes in."""
    wide, given = widen(common), dict[Any, Any](enumerate(args)) | kwargs
    arrays = {key: call.lift(x, wide) for key, x in given.items() if not isinstance(x, str | None)}

    def body(*elements: Scalar) -> Any:
        own = dict(given)
        for key, x in zip(arrays, elements, strict=True):
            is_exact = arrays[key].dtype == common or not isinstance(given[key], Array)
            own[key] = (x if is_exact else x.to(common)).to(wide)
        positional = [own.pop(i) for i in range(len(args))]
        return function(*positional, **own)

    return elementwise.apply(body, call.dtype, *arrays.values())


def _compute(function: Callable[..., Any], call: Call, *args: Any, **kwargs: Any) -> Array:
    return _apply(call, function, call.dtype, *args, **kwargs)


def _compare(function: Callable[..., Any], call: Call, *args: Any) -> Array:
    examples = [x.meta["val"] if isinstance(x, Node) else x for x in call.node.args]
    stand_ins = {torch.SymInt: 1, torch.SymFloat: 1.0, torch.SymBool: True}
    first, last = (stand_ins.get(type(x), x) for x in (examples[0], examples[-1]))
    common = type_name(torch.result_type(first, last))
    # A number is rounded to a float type, but keeps its value beside integers.
    lifted = [call.lift(x, common) for x in args] if is_float(common) else args
    return _apply(call, function, common, *lifted)


def _activate(name: str, call: Call, *args: Any, **kwargs: Any) -> Array:
    return _compute(activations.find(name, call.dtype), call, *args, **kwargs)


for _name in activations.NAMES:
    converts(_name)(partial(_activate, _name))
for _name, _function in scalars.FUNCTIONS.items():
    converts(_name)(partial(_compute, _function))
for _name, _function in scalars.PREDICATES.items():
    converts(_name)(partial(_compare, _function))


converts("true_divide")(partial(_compute, scalars.FUNCTIONS["div"]))


@converts("round")
def _round(call: Call, x: Array) -> Array:
    return _compute(scalars.FUNCTIONS["round"], call, x)


@converts("pow")
def _pow(call: Call, x: Any, y: Any) -> Array:
    if not is_float(call.dtype) and not (isinstance(y, int) and y >= 0):
        raise UnsupportedError("an integer's exponent must be a constant of at least 0")
    return _compute(scalars.FUNCTIONS["pow"], call, x, y)


@converts("bitwise_not")
def _invert(call: Call, x: Array) -> Array:
    return elementwise.apply(lambda element: ~element, call.dtype, x)


@converts("where.self")
def _where(call: Call, condition: Array, a: Any, b: Any) -> Array:
    chosen = (elementwise.cast(call.lift(x), call.dtype) for x in (a, b))
    return elementwise.apply(scalars.where, call.dtype, condition, *chosen)


@converts("clone", "alias", "detach", "lift_fresh_copy", "_to_copy", "prims::convert_element_type")
def _copy(call: Call, x: Array, *_: Any, **__: Any) -> Array:
    """The result's type and strides say all that the keywords do."""
    return x


@converts("copy")
def _copy_into(call: Call, _: Array, source: Array, non_blocking: bool = False) -> Array:
    return source.reshape(source.shape[max(source.ndim - len(call.shape), 0) :]).broadcast(
        call.shape
    )


@converts("scalar_tensor")
def _make_scalar(call: Call, number: Any, **_: Any) -> Array:
    return call.lift(number)


@converts("full", "full_like", "fill")
def _fill(call: Call, _: Any, number: Any, **__: Any) -> Array:
    return call.lift(number).broadcast(call.shape)


@converts("empty", "empty_strided", "empty_permuted", "empty_like", "new_empty_strided")
def _make_empty(call: Call, *_: Any, **__: Any) -> Array:
    return _fill(call, None, 0)


@converts("arange")
def _arange(call: Call, *bounds: Any, **_: Any) -> Array:
    wide = "f64" if is_float(call.dtype) else "i64"
    start, step = bounds[0] if len(bounds) > 1 else 0, bounds[2] if len(bounds) > 2 else 1
    return elementwise.apply(
        lambda i, first, apart: first.to(wide) + i.to(wide) * apart.to(wide),
        call.dtype,
        elementwise.count(call.program, call.shape[0]),
        *(call.lift(x, wide) for x in (start, step)),
    )


@converts("prims::iota")
def _iota(call: Call, length: Any, *, start: Any, step: Any, **_: Any) -> Array:
    return _arange(call, start, None, step)
