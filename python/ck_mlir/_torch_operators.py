"""The operators as one PyTorch op, for the calls that autograd or a tracer must see.

Its first argument spells the call, with a place for each tensor and number. Dynamo traces `run`.
"""

import ast
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import _operators, _torch_definitions, _transforms
from ._epilogue import Requant
from ._errors import ArgumentError
from ._types import DTYPES, type_name

PRODUCTS = "gemm", "einsum", "conv", "conv_bwd_data", "conv_bwd_weight"
# The keywords before these belong to a product's sum.
LATER = "scale_a scale_b bias scale residual activation epilogue epilogue_inputs requant dtype"


def _encode(x: Any, lists: dict[str, list[Any]]) -> Any:
    if x is None or isinstance(x, bool | str):
        return "literal", x
    if isinstance(x, tuple | list | range):
        return "tuple", [_encode(own, lists) for own in x]
    if isinstance(x, dict):
        return "dict", [(key, _encode(own, lists)) for key, own in x.items()]
    if isinstance(x, Requant):
        return "requant", [
            _encode(own, lists) for own in (x.scale, x.rounding, x.zero_point, x.dtype, x.clamp)
        ]
    # Later versions of Dynamo refuse to ask whether a tensor is a NumPy dtype.
    if not isinstance(x, Tensor) and isinstance(x, torch.dtype | type | np.dtype):
        return "literal", type_name(x)
    x = (
        torch.as_tensor(x)
        if isinstance(x, np.ndarray)
        else x.item()
        if isinstance(x, np.generic)
        else x
    )
    for kind, types in (
        ("tensor", Tensor),
        ("int", (int, torch.SymInt)),
        ("float", (float, torch.SymFloat)),
    ):
        if isinstance(x, types):
            lists[kind].append(x)
            return kind, None
    return "literal", str(x)


def _decode(form: Any, lists: dict[str, Iterator[Any]]) -> Any:
    kind, content = form
    if kind == "dict":
        return {key: _decode(own, lists) for key, own in content}
    if kind in ("tuple", "requant"):
        items = tuple(_decode(own, lists) for own in content)
        return items if kind == "tuple" else Requant(*items)
    return content if kind == "literal" else next(lists[kind])


def _read(call: str, tensors: Sequence[Any], ints: Sequence[Any], floats: Sequence[float]) -> Any:
    """The operator's name, its arguments and its keywords."""
    return _decode(
        ast.literal_eval(call), {"tensor": iter(tensors), "int": iter(ints), "float": iter(floats)}
    )


def _execute(
    call: str, tensors: Sequence[Any], ints: Sequence[int], floats: Sequence[float]
) -> Any:
    name, arguments, keywords = _read(call, tensors, ints, floats)
    return _transforms.OPERATORS[name](*arguments, **keywords)


def _launch(
    call: str, tensors: Sequence[Tensor], ints: Sequence[int], floats: Sequence[float]
) -> list[Tensor]:
    results = _execute(call, [x.detach() for x in tensors], ints, floats)
    return [*results] if isinstance(results, tuple) else [results]


def _describe(
    call: str,
    tensors: Sequence[Tensor],
    ints: Sequence[Any],
    floats: Any,
    fix: Callable[[Any], int],
) -> Any:
    """The results' types, if `fix` gives each size a value."""
    stand_ins = [
        np.broadcast_to(np.zeros((), DTYPES[type_name(x.dtype)]), [*map(fix, x.shape)])
        for x in tensors
    ]
    packed = [
        np.lib.stride_tricks.as_strided(x, strides=(*x.strides[:-1], x.itemsize)[: x.ndim])
        for x in stand_ins
    ]
    return _operators.describe(lambda: _execute(call, packed, [*map(fix, ints)], floats))


def _get_hint(n: Any) -> int:
    """A size's value in the call that is being traced. Unlike `int`, this adds no guard."""
    return int(n.node.hint if isinstance(n, torch.SymInt) and n.node.has_hint() else n)


def _allocate(
    call: str, tensors: Sequence[Tensor], ints: Sequence[Any], floats: Any
) -> list[Tensor]:
    """An extent that follows a symbolic size in a second trial is that size. Else all are fixed."""
    sizes = [
        n for n in itertools.chain(ints, *(x.shape for x in tensors)) if isinstance(n, torch.SymInt)
    ]
    symbols = sorted({symbol for n in sizes for symbol in n.node.expr.free_symbols}, key=str)
    made = _describe(call, tensors, ints, floats, _get_hint)
    shapes: list[Any] = [x.shape for x in made]
    if sizes:
        create = sizes[0].node.shape_env.create_symintnode
        others = {
            symbol: _get_hint(create(symbol, hint=None)) * (i + 2) + 64 * i
            for i, symbol in enumerate(symbols)
        }

        def change(n: Any) -> int:
            return int(n.node.expr.subs(others)) if isinstance(n, torch.SymInt) else int(n)

        known = {(_get_hint(n), change(n)): n for n in sizes}
        try:
            pairs = zip(made, _describe(call, tensors, ints, floats, change), strict=True)
            shapes = [
                [m if m == n else known[m, n] for m, n in zip(x.shape, y.shape, strict=True)]
                for x, y in pairs
            ]
        except (ArgumentError, KeyError):
            _describe(call, tensors, ints, floats, int)
    device = next((x.device for x in tensors if x.ndim), tensors[0].device)
    return [
        torch.empty(shape, dtype=_torch_definitions.get_dtype(x.dtype), device=device)
        for x, shape in zip(made, shapes, strict=True)
    ]


_operator = torch.library.custom_op(
    "ck_mlir::operator",
    _launch,
    mutates_args=(),
    schema="(str call, Tensor[] tensors, SymInt[] ints, float[] floats) -> Tensor[]",
)
_operator.register_fake(_allocate)


def _save(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    ctx.call, tensors, *ctx.numbers = inputs
    ctx.save_for_backward(*tensors)


def _differentiate(ctx: Any, gradients: list[Tensor]) -> tuple[Any, ...]:
    needed, is_nested = ctx.needs_input_grad[1], torch.is_grad_enabled()
    with torch.enable_grad():
        # One tensor may be given twice, or be computed from another.
        tensors = [x.view_as(x) for x in ctx.saved_tensors]
        name, arguments, keywords = _read(ctx.call, tensors, *ctx.numbers)
        if name not in PRODUCTS:
            results = _torch_definitions.compute(name, arguments, keywords)
    if name in PRODUCTS:
        found = _differentiate_product(name, arguments, keywords, gradients[0], needed)
    else:
        pairs = [
            (x, dx.to(x.dtype))
            for x, dx in zip(results, gradients, strict=True)
            if x is not None and x.requires_grad
        ]
        wanted = [*itertools.compress(tensors, needed)]
        own = iter(
            torch.autograd.grad(
                [x for x, _ in pairs],
                wanted,
                [dx for _, dx in pairs],
                create_graph=is_nested,
                allow_unused=True,
            )
        )
        found = [next(own) if is_needed else None for is_needed in needed]
    return None, found, *([] if not numbers else None for numbers in ctx.numbers)


_operator.register_autograd(_differentiate, setup_context=_save)

# The tensors that each product reads, and the one that it makes.
ROLES = {"conv": "xwy", "conv_bwd_data": "ywx", "conv_bwd_weight": "yxw"}


def _read_layout(name: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> list[str]:
    """The terms of the operands and of the result."""
    a, b = arguments[-2:]
    layout = (
        _operators.get_matmul_layout(a.shape, b.shape)
        if name == "gemm"
        else arguments[0]
        if name == "einsum"
        else keywords["layout"]
    )
    return [*layout.replace(" ", "").replace("->", ",").split(",")]


def _differentiate_product(
    name: str,
    arguments: Sequence[Any],
    keywords: dict[str, Any],
    gradient: Tensor,
    needed: Sequence[bool],
) -> list[Tensor | None]:
    """Each gradient is another product, of the result's gradient and the other operand."""
    roles, (a, b) = ROLES.get(name, "abc"), arguments[-2:]
    wide = [x.dtype for x in (a, b) if x.is_floating_point() and x.element_size() > 1]
    tensors = dict(
        zip(roles, (a, b, gradient.to(wide[0] if wide else torch.bfloat16)), strict=True)
    )
    terms = dict(zip(roles, _read_layout(name, arguments, keywords), strict=True))
    shared: dict[str, Any] = {
        key: keywords[key]
        for key in ("stride", "padding", "dilation", "target", "dynamic")
        if key in keywords
    }
    shared["compute"] = "tf32" if keywords.get("compute") == "tf32" else None
    found: list[Tensor | None] = [None] * len(needed)
    for i, role in itertools.compress(enumerate(roles[:2]), needed):
        op = next((op for op, own in ROLES.items() if own[-1] == role), "einsum")
        read = ROLES.get(op, roles.replace(role, ""))[:2]
        layout, x = f"{terms[read[0]]},{terms[read[1]]}->{terms[role]}", tensors[role]
        operands, options = [tensors[own] for own in read], shared | {"dtype": x.dtype}
        if op != "einsum":
            size = [
                x.shape[terms[role].index(letter)] for letter in "dhwzyx" if letter in terms[role]
            ]
            options |= {"layout": layout} | {
                "x": {"input_size": size},
                "w": {"filter_size": size},
                "y": {},
            }[role]
        found[i] = run(op, [layout] * (op == "einsum") + operands, options)
    return found


def _has_gradient(x: Any) -> bool:
    if isinstance(x, tuple | list):
        return any([_has_gradient(own) for own in x])  # noqa: C419
    return isinstance(x, Tensor) and x.requires_grad and torch.is_grad_enabled()


def _call(name: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
    lists: dict[str, list[Any]] = {"tensor": [], "int": [], "float": []}
    call = repr(_encode((name, arguments, keywords), lists))
    results = _operator(call, lists["tensor"], lists["int"], lists["float"])
    return tuple(results) if len(results) > 1 else results[0]


def run(name: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
    """A product's epilogue stays in its kernel, unless it is Python's or needs a gradient."""
    if name not in PRODUCTS:
        return _call(name, arguments, keywords)
    keywords = dict(keywords)
    for key in ["layout"] * (name == "einsum") + [*_operators.OPERANDS.get(name, "ab")]:
        arguments = [*arguments, keywords.pop(key)] if key in keywords else arguments
    if keywords.get("out") is not None:
        raise ArgumentError("autograd and tracers cannot see a call with out; use its result")
    later = {key: keywords[key] for key in LATER.split() if keywords.get(key) is not None}
    is_plain = len(later) == ("dtype" in later)
    if "epilogue" not in later and (is_plain or not _has_gradient([*arguments, *later.values()])):
        return _call(name, arguments, keywords)
    a, b = arguments[-2:]
    is_real = a.is_floating_point() or b.is_floating_point() or keywords.get("compute")
    wide = "f64" if torch.float64 in (a.dtype, b.dtype) else "f32" if is_real else "i32"
    own = {key: x for key, x in keywords.items() if key not in later} | {"dtype": wide}
    first, _, term = _read_layout(name, arguments, keywords)
    letters = {"conv": "gk", "conv_bwd_data": "gc", "conv_bwd_weight": "gc"}.get(name)
    channels = [term.index(x) for x in letters or term if x in term and (letters or x not in first)]
    return _torch_definitions.finish(
        _call(name, arguments, own), channels, [a.dtype, b.dtype], later
    )
