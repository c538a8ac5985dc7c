"""Writes some nodes of a graph as a program."""

import functools
import inspect
import operator
from collections.abc import Callable, Mapping
from typing import Any

import sympy
import torch
from torch import Tensor
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from .. import builder
from .._errors import ArgumentError
from .._graph import elementwise, sizes
from .._graph.arrays import Array, UnsupportedError
from .._graph.compiling import naming
from .._graph.sizes import Size, Symbolic
from .._types import type_name
from ..builder import Program, Value
from . import nodes
from .registry import Call, find_converter
from .strides import find_order, is_dense

# By the names of sympy's and PyTorch's classes.
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "Max": sizes.maximum,
    "Min": sizes.minimum,
    "Pow": lambda base, exponent: sizes.product([base] * exponent),
    "PowByNatural": lambda base, exponent: sizes.product([base] * exponent),
}
SCALAR_TYPES = {torch.SymInt: "index", torch.SymFloat: "f64", torch.SymBool: "i1"}


def is_polynomial(expression: Any) -> bool:
    """Whether a program can compute it from its symbols."""
    if expression.is_Integer or expression.is_Symbol:
        return True
    name = type(expression).__name__
    has_exponent = not name.startswith("Pow") or (
        expression.args[1].is_Integer and expression.args[1] >= 0
    )
    return name in OPERATORS and bool(has_exponent) and all(map(is_polynomial, expression.args))


def find_binders(graph: Graph) -> dict[Any, Node]:
    """The first node that has each expression as its value, or as an extent."""
    binders: dict[Any, Node] = {}
    for node in graph.nodes:
        example = nodes.get_example(node)
        for size in example.shape if isinstance(example, Tensor) else [example]:
            if isinstance(size, torch.SymInt):
                binders.setdefault(size.node.expr, node)
    return binders


class Writer:
    """A node that `read` is asked for, and that was not converted, becomes an argument."""

    def __init__(self, name: str, binders: Mapping[Any, Node], device: torch.device | None) -> None:
        self.program, self.binders, self.device = Program(name), binders, device
        self.values: dict[Node, Any] = {}
        self.symbols: dict[Any, Size] = {}
        # Each argument's node, and the order of its axes. A scalar has none.
        self.inputs: dict[Node, list[int] | None] = {}
        self.arguments: dict[Node, Value] = {}
        # The arguments' extents that are polynomials.
        self.extents: dict[Any, tuple[Value, int]] = {}

    def size(self, size: Any) -> Size:
        expression = size.node.expr if isinstance(size, torch.SymInt) else sympy.sympify(size)
        if expression.is_Integer:
            return int(expression)
        if expression in self.symbols:
            return self.symbols[expression]
        if not expression.is_Symbol and is_polynomial(expression):
            own: Size = functools.reduce(
                OPERATORS[type(expression).__name__], map(self.size, expression.args)
            )
            return own
        if (binder := self.binders.get(expression)) is None or binder in self.inputs:
            return self._solve(expression)
        self.declare(binder)
        return self.size(expression)

    def _solve(self, symbol: Any) -> Size:
        """From an extent such as `4 * symbol + 1`."""
        for extent, (value, axis) in self.extents.items():
            rest, factor = extent.subs(symbol, 0), extent.coeff(symbol)
            if rest.is_Integer and factor.is_Integer and extent == factor * symbol + rest:
                given = Symbolic.of(builder.dim(value, axis)) - int(rest)
                is_whole = builder.compare("eq", sizes.emit(given % int(factor)), 0)
                builder.require(is_whole, f"a size was exported to have the form {extent}")
                return self.symbols.setdefault(symbol, given // int(factor))
        raise UnsupportedError(f"no argument gives the size {symbol}")

    def _add_argument(self, node: Node, is_packed: bool) -> Value:
        example, self.inputs[node] = nodes.get_example(node), None
        if not isinstance(example, Tensor):
            value = self.program.argument(SCALAR_TYPES[type(example)])
            if value.dtype == "index":
                self.symbols.setdefault(example.node.expr, Symbolic.of(value))
            return value
        if self.device not in (None, example.device):
            return self.program.argument(example.dtype)
        strides = [n if isinstance(n, int) else None for n in example.stride()]
        order = self.inputs[node] = [*range(example.ndim)] if is_packed else find_order(example)
        extents = [sympy.sympify(example.shape[axis]) for axis in order]
        value = self.program.argument(
            example.dtype,
            [int(n) if n.is_Integer else None for n in extents],
            strides=None if is_packed or is_dense(example) else strides,
        )
        for axis, extent in enumerate(extents):
            if extent not in self.symbols and (extent.is_Symbol or not is_polynomial(extent)):
                self.symbols[extent] = Symbolic.of(builder.dim(value, axis))
            elif not extent.is_Integer:
                self.extents[extent] = value, axis
        return value

    def declare(self, *given: Node, are_packed: bool = False) -> None:
        """Unless they are packed, the arguments have their axes in the order of memory."""
        self.arguments |= {node: self._add_argument(node, are_packed) for node in given}
        for node in given:
            value, order = self.arguments[node], self.inputs[node] or []
            if value.dtype == "index":
                self.values[node] = Symbolic.of(value)
                continue
            shape = [self.size(nodes.get_example(node).shape[axis]) for axis in order]
            self.values[node] = Array.of(value, shape).transpose(map(order.index, sorted(order)))

    def read(self, node: Node) -> Any:
        example = nodes.get_example(node)
        if node in self.values:
            return self.values[node]
        if isinstance(example, int | float):
            return example
        if isinstance(example, torch.SymInt) and is_polynomial(example.node.expr):
            return self.size(example)
        if nodes.is_empty(node):
            zero = Array.number(self.program, 0, type_name(example.dtype))
            return zero.broadcast([*map(self.size, example.shape)])
        self.declare(node)
        return self.values[node]

    def convert(self, node: Node) -> None:
        """Raises an `ArgumentError` that says why, if it cannot."""
        if nodes.is_empty(node):
            return
        args, kwargs = map_arg((node.args, node.kwargs), self.read)
        if node.target is operator.getitem:
            made = args[0][args[1]]
        else:
            function, call = find_converter(node.target), Call(self.program, node, self.size)
            assert function is not None
            try:
                _get_signature(function).bind(call, *args, **kwargs)
            except TypeError as error:
                raise ArgumentError(f"this form is not converted: {error}") from None
            with naming(self.program, node.name):
                made = function(call, *args, **kwargs)
        if isinstance(example := nodes.get_example(node), Tensor):
            with naming(self.program, nodes.get_whole(node).name):
                made = elementwise.cast(made, type_name(example.dtype))
                made = made.assume([*map(self.size, example.shape)])
        self.values[node] = made

    def add_result(self, node: Node, order: list[int], alias: Node | None = None) -> None:
        with naming(self.program, nodes.get_whole(node).name):
            self.program.result(self.read(node).pack(order), alias=alias and self.arguments[alias])


_get_signature = functools.cache(inspect.signature)
