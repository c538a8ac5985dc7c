"""Divides a graph into our programs and what stays in PyTorch.

They take turns, in stages. A view or a number costs nothing, so whoever needs one computes it.
"""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.fx import Graph, Node

from .._errors import ArgumentError
from .._types import type_name
from . import nodes
from .registry import find_converter
from .writer import find_binders, is_polynomial

COPY = torch.ops.aten.copy_.default


def find_obstacle(node: Node, device: torch.device | None) -> str | None:
    """Why no program can hold the op `node`, as far as that shows without trying."""
    if node.target is not COPY and not find_converter(node.target):
        return "there is no converter for it"
    for own in (node, *node.all_input_nodes):
        for x in nodes.list_tensors(own):
            is_number = own is not node and x.device.type == "cpu" and not x.ndim
            if device not in (None, x.device) and not is_number:
                return f"it has a tensor on {x.device}, and the kernels run on {device}"
            if x.layout != torch.strided or x.is_neg():
                return "it has a tensor that is not plain"
            try:
                type_name(x.dtype)
            except ArgumentError as error:
                return str(error)
    return None


def _list_unknowns(expression: Any) -> Iterator[Any]:
    if expression.is_Symbol or not is_polynomial(expression):
        yield expression
    else:
        for operand in expression.args:
            yield from _list_unknowns(operand)


@dataclasses.dataclass
class Stage:
    """Our ops, the updates of arguments that end them, and the results that others read."""

    ops: list[Node] = dataclasses.field(default_factory=list)
    updates: list[Node] = dataclasses.field(default_factory=list)
    results: list[Node] = dataclasses.field(default_factory=list)
    # PyTorch's ops that follow.
    others: list[Node] = dataclasses.field(default_factory=list)


class Partition:
    def __init__(self, graph: Graph, left: Mapping[Node, str]) -> None:
        self.left, self.binders = left, find_binders(graph)
        self.list_sources = functools.cache(self._list_sources)
        working = [x for x in graph.nodes if x.op == "call_function" and not self.is_free(x)]
        levels = self._find_levels(working, graph.output_node())
        stages = [Stage() for _ in range(max(levels.values()) // 2 + 1)]
        read = {
            source
            for node, level in levels.items()
            for source in self.list_sources(node, self.is_ours(node))
            if levels.get(source) != level
        }
        for node in filter(levels.__contains__, working):
            stage = stages[levels[node] // 2]
            if not self.is_ours(node):
                stage.others.append(node)
            else:
                (stage.updates if node.target is COPY else stage.ops).append(node)
                stage.results += [node] * (node in read)
        self.stages = stages[::-1]

    def is_ours(self, node: Node) -> bool:
        return node.op == "call_function" and nodes.get_whole(node) not in self.left

    def is_free(self, node: Node) -> bool:
        return nodes.is_arithmetic(node) or (nodes.is_view(node) and self.is_ours(node))

    def _list_sources(self, node: Node, is_ours: bool) -> frozenset[Node]:
        """The nodes that cost something, and that `node` reads through those that do not."""
        inputs = node.all_input_nodes
        if is_ours:
            examples = [*map(nodes.get_example, inputs)]
            sizes = [*examples, *(n for x in nodes.list_tensors(node) for n in x.shape)]
            expressions = [n.node.expr for n in sizes if isinstance(n, torch.SymInt)]
            unknowns = [x for expression in expressions for x in _list_unknowns(expression)]
            inputs = [
                *(
                    x
                    for x in inputs
                    if not isinstance(nodes.get_example(x), torch.SymInt) and not nodes.is_empty(x)
                ),
                *(x for x in map(self.binders.get, unknowns) if x not in (None, node)),
            ]
        return frozenset().union(
            *(
                self.list_sources(x, is_ours and not nodes.is_arithmetic(x))
                if self.is_free(x)
                else {x}
                for x in inputs
            )
        )

    def _find_levels(self, working: list[Node], output: Node) -> dict[Node, int]:
        """Counted from the end: even ones are PyTorch's. Each op runs as late as it can.

        PyTorch's ops keep their order, and with it their random numbers.
        """
        levels, foreign = {output: 0}, 0
        least = dict.fromkeys(self.list_sources(output, False), 0)
        for node in working[::-1]:
            is_ours = self.is_ours(node)
            if is_ours and node.target is not COPY and node not in least:
                continue
            level = max(least.get(node, 0), 0 if is_ours else foreign)
            levels[node] = level = level + (level % 2 != is_ours)
            foreign = foreign if is_ours else level
            earlier = self.list_sources(node, is_ours)
            if node.target is COPY:
                # All that reads the argument comes before its update.
                readers = (user for view in nodes.list_views(node.args[0]) for user in view.users)
                earlier |= {x for x in readers if x in least or not self.is_ours(x)}
            for source in earlier:
                least[source] = max(least.get(source, 0), level)
        # The results of one op belong together.
        return {x: levels[nodes.get_whole(x)] for x in levels}
