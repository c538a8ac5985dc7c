"""Kinds of nodes in a graph of ATen ops."""

import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

SYMBOLS = torch.SymInt, torch.SymFloat, torch.SymBool


def get_example(node: Node) -> Any:
    return node.meta.get("val")


def list_tensors(node: Node) -> list[Tensor]:
    example = get_example(node)
    examples = example if isinstance(example, tuple | list) else [example]
    return [x for x in examples if isinstance(x, Tensor)]


def is_op(node: Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload)


def get_whole(node: Node) -> Node:
    """The op that has `node` among its results."""
    return node.args[0] if node.target is operator.getitem else node


def is_view(node: Node) -> bool:
    whole = get_whole(node)
    return is_op(whole) and (whole.target.is_view or whole.target.name() == "aten::_unsafe_view")


def is_arithmetic(node: Node) -> bool:
    """Whether it computes a number from sizes or other numbers alone."""
    is_number = isinstance(get_example(node), (*SYMBOLS, int, float))
    reads_data = is_op(node) and not node.target.name().startswith("aten::sym_")
    return (
        node.op == "call_function"
        and is_number
        and not reads_data
        and node.target is not operator.getitem
    )


def is_empty(node: Node) -> bool:
    example = get_example(node)
    return isinstance(example, Tensor) and any(isinstance(n, int) and not n for n in example.shape)


def list_views(node: Node) -> Iterator[Node]:
    """`node`, and all that shares its memory."""
    yield node
    for user in node.users:
        if is_view(user):
            yield from list_views(user)


def is_returned(node: Node) -> bool:
    return any(user.op == "output" for view in list_views(node) for user in view.users)


def locate(node: Node) -> str:
    """The innermost line of Python that made it, outside PyTorch."""
    places = [line.strip() for line in (node.stack_trace or "").splitlines() if "File " in line]
    return next((x for x in places[::-1] if "/torch/" not in x), "".join(places[-1:]))
