"""Turns a Python function of scalars into the body of a ck.map."""

import functools
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from . import builder
from ._errors import ArgumentError
from ._types import real_of
from .builder import Program, Value

UFUNCS = {
    "add": "arith.addf",
    "subtract": "arith.subf",
    "multiply": "arith.mulf",
    "divide": "arith.divf",
    "negative": "arith.negf",
    "maximum": "arith.maximumf",
    "minimum": "arith.minimumf",
    "fmax": "arith.maxnumf",
    "fmin": "arith.minnumf",
    "absolute": "math.absf",
    "power": "math.powf",
    "rint": "math.roundeven",
    **{
        name: f"math.{name}"
        for name in "sqrt exp exp2 expm1 log log2 log1p sin cos tanh floor ceil trunc".split()  # noqa: SIM905
    },
}
COMPARISONS = {
    "less": "olt",
    "less_equal": "ole",
    "greater": "ogt",
    "greater_equal": "oge",
    "equal": "oeq",
    "not_equal": "une",
}
LOGIC = {
    f"{kind}_{name}": f"arith.{name}i"
    for kind in ("bitwise", "logical")
    for name in ("and", "or", "xor")
}
DERIVED: dict[str, Callable[[Any], Any]] = {
    "positive": lambda x: x,
    "square": lambda x: x * x,
    "invert": lambda x: x ^ True,
    "logical_not": lambda x: x ^ True,
}


@functools.cache
def _list_torch_functions() -> dict[str, Callable[..., Any]]:
    # A wheel with only the runtime has no `_graph`.
    from ._graph import activations, scalars

    table: dict[str, Callable[..., Any]] = {**scalars.FUNCTIONS, **scalars.PREDICATES}
    table |= {name: activations.find(name, "f32") for name in activations.NAMES}
    return table | {"clip": table["clamp"], "special_expit": table["sigmoid"]}


class Scalar(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for one element. Operators, and NumPy's and PyTorch's functions, record an op."""

    def __init__(self, body: "Body", value: Value) -> None:
        self.body, self.value = body, value

    def __bool__(self) -> bool:
        raise ArgumentError("an epilogue cannot branch on its values; use numpy.where or maximum")

    def __float__(self) -> float:
        raise ArgumentError("an epilogue's values are not numbers yet; use numpy instead of math")

    def _rebind(self, other: Any) -> Any:
        """As with a number, `x += y` is `x = x + y`."""
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _rebind
    __iand__ = __ior__ = __ixor__ = _rebind

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        body, name = self.body, ufunc.__name__
        if method != "__call__" or options or name not in UFUNCS | COMPARISONS | LOGIC | DERIVED:
            raise ArgumentError(f"an epilogue cannot use numpy.{name} like this")
        if name in DERIVED:
            return DERIVED[name](*inputs)
        if name in LOGIC:
            return Scalar(body, builder.apply(LOGIC[name], *map(body.condition, inputs)))
        if name in COMPARISONS:
            return Scalar(body, builder.compare(COMPARISONS[name], *map(body.number, inputs)))
        return Scalar(body, builder.apply(UFUNCS[name], *map(body.number, inputs)))

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        if options or len(inputs) != 3 or function not in (np.where, np.clip):
            raise ArgumentError(f"an epilogue cannot use numpy.{function.__name__} like this")
        first, second, third = inputs
        if function is np.clip:
            raised = first if second is None else np.maximum(first, second)
            return raised if third is None else np.minimum(raised, third)
        body = self.body
        operands = body.condition(first), body.number(second), body.number(third)
        return Scalar(body, builder.select(*operands))

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        first = next(x for x in (*args, *(kwargs or {}).values()) if isinstance(x, cls))
        return first.body.call_torch(function.__name__, *args, **(kwargs or {}))

    def __getattr__(self, name: str) -> Any:
        """The methods of a torch tensor."""
        if name not in _list_torch_functions():
            raise AttributeError(f"an epilogue's value has no {name!r}")
        return functools.partial(self.body.call_torch, name, self)


class Body:
    """All arithmetic is in `real`."""

    def __init__(self, program: Program, real: str) -> None:
        self.program, self.real = program, real

    def condition(self, x: object) -> Value:
        if isinstance(x, bool | np.bool_):
            return self.program.constant(x, "i1")
        if not isinstance(x, Scalar) or x.value.dtype != "i1":
            raise ArgumentError("an epilogue's condition must be a comparison or a boolean input")
        return x.value

    def number(self, x: object) -> Value:
        # NumPy hands its scalars to a comparison as arrays without axes.
        if isinstance(x, np.ndarray | np.generic) and not x.shape:
            x = x.item()
        if isinstance(x, numbers.Real):
            return self.program.constant(float(x), self.real)
        if not isinstance(x, Scalar):
            raise ArgumentError(
                f"an epilogue cannot use a {type(x).__name__}; pass tensors in epilogue_inputs"
            )
        return builder.convert(x.value, self.real)

    def call_torch(self, name: str, *args: Any, inplace: bool = False, **kwargs: Any) -> Scalar:
        from ._graph import scalars

        def lift(x: Any) -> Any:
            return x if isinstance(x, str | None) else scalars.Scalar(self.number(x))

        function = scalars.where if name == "where" else _list_torch_functions().get(name)
        if function is None or inplace:
            raise ArgumentError(f"an epilogue cannot use torch's {name}{' in place' * inplace}")
        made = function(*map(lift, args), **{key: lift(x) for key, x in kwargs.items()})
        return Scalar(self, made.value)


def trace(function: Callable[..., Any], *elements: Value) -> Value:
    body = Body(elements[0].program, real_of(*(x.dtype for x in elements)))
    return body.number(function(*(Scalar(body, x) for x in elements)))
