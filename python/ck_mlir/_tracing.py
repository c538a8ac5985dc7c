"""Turns a Python function of scalars into the body of a ck.map."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from ._errors import ArgumentError
from ._types import is_float, size_of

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


class Scalar(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for one element. Operators, NumPy's ufuncs, `where` and `clip` record an op."""

    def __init__(self, body: "Body", name: str, dtype: str) -> None:
        self.body, self.name, self.dtype = body, name, dtype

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
            return body.emit(f"{LOGIC[name]} {', '.join(map(body.condition, inputs))} : i1", "i1")
        operands = f"{', '.join(map(body.number, inputs))} : {body.real}"
        if name in COMPARISONS:
            return body.emit(f"arith.cmpf {COMPARISONS[name]}, {operands}", "i1")
        return body.emit(f"{UFUNCS[name]} {operands}", body.real)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        if options or len(inputs) != 3 or function not in (np.where, np.clip):
            raise ArgumentError(f"an epilogue cannot use numpy.{function.__name__} like this")
        first, second, third = inputs
        if function is np.clip:
            raised = first if second is None else np.maximum(first, second)
            return raised if third is None else np.minimum(raised, third)
        body = self.body
        operands = f"{body.condition(first)}, {body.number(second)}, {body.number(third)}"
        return body.emit(f"arith.select {operands} : {body.real}", body.real)


class Body:
    """All arithmetic is in `real`."""

    def __init__(self, real: str) -> None:
        self.real = real
        self.lines: list[str] = []

    def emit(self, text: str, dtype: str) -> Scalar:
        name = f"%t{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return Scalar(self, name, dtype)

    def condition(self, x: object) -> str:
        if isinstance(x, bool | np.bool_):
            return self.emit(f"arith.constant {str(x).lower()}", "i1").name
        if not isinstance(x, Scalar) or x.dtype != "i1":
            raise ArgumentError("an epilogue's condition must be a comparison or a boolean input")
        return x.name

    def number(self, x: object) -> str:
        # NumPy hands its scalars to a comparison as arrays without axes.
        if isinstance(x, np.ndarray | np.generic) and not x.shape:
            x = x.item()
        if isinstance(x, numbers.Real):
            bits = np.array(x, f">f{size_of(self.real)}").tobytes().hex()
            return self.emit(f"arith.constant 0x{bits} : {self.real}", self.real).name
        if not isinstance(x, Scalar):
            raise ArgumentError(
                f"an epilogue cannot use a {type(x).__name__}; pass tensors in epilogue_inputs"
            )
        if x.dtype == self.real:
            return x.name
        op = "extf" if is_float(x.dtype) else "uitofp" if x.dtype in ("i1", "ui8") else "sitofp"
        cast = f"arith.{op} {x.name} : {x.dtype.removeprefix('u')} to {self.real}"
        return self.emit(cast, self.real).name


def trace(function: Callable[..., Any], dtypes: list[str]) -> tuple[str, str]:
    """The region, and the type that it yields."""
    body = Body("f64" if "f64" in dtypes else "f32")
    scalars = [Scalar(body, f"%in{i}", dtype) for i, dtype in enumerate(dtypes)]
    result = body.number(function(*scalars))
    arguments = ", ".join(f"{x.name}: {x.dtype.removeprefix('u')}" for x in scalars)
    lines = [f"{{\n  ^bb0({arguments}):", *body.lines, f"ck.yield {result} : {body.real}\n  }}"]
    return "\n    ".join(lines), body.real
