"""Patterns of several ATen ops that have a faster form."""

import contextlib
import operator
from collections.abc import Callable, Collection, Iterator
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from . import nodes
from .registry import find_converter

aten = torch.ops.aten


@contextlib.contextmanager
def inserting_before(place: Node, origin: Node | None = None) -> Iterator[Callable[..., Node]]:
    """Gives a function that adds an op, with its fake result and the source line of `origin`."""
    origin = origin or place

    def add(op: Any, *args: Any, **kwargs: Any) -> Node:
        node = place.graph.call_function(op, args, kwargs)
        examples, keywords = map_arg((args, kwargs), nodes.get_example)
        node.meta |= {key: origin.meta[key] for key in ["partitioner_tag"] if key in origin.meta}
        node.meta["val"], node.stack_trace = op(*examples, **keywords), origin.stack_trace
        return node

    with place.graph.inserting_before(place), nodes.list_tensors(origin)[0].fake_mode:
        yield add


def merge_duplicates(graph: Graph) -> None:
    """Only among our own ops, which draw no random numbers. Results keep memory of their own."""
    known: dict[tuple[Any, str], Node] = {}
    for node in [*graph.nodes]:
        if not find_converter(node.target) or not isinstance(nodes.get_example(node), torch.Tensor):
            continue
        first = known.setdefault((node.target, repr((node.args, node.kwargs))), node)
        if first is not node and not nodes.is_returned(node) and node.target.namespace == "aten":
            node.replace_all_uses_with(first)
            graph.erase_node(node)


def _can_take_scales(x: Node, constant: Collection[Node]) -> bool:
    """Whether `x` is a convolution whose weights may be scaled. Those of f16 could overflow."""
    if x.target is not aten.convolution.default or len(x.users) > 1:
        return False
    _, weight, bias, *_, is_transposed, _, _ = x.args
    is_wide = nodes.get_example(weight).dtype != torch.float16
    return is_wide and not is_transposed and weight in constant and (not bias or bias in constant)


def fold_batch_norm(norm: Node, constant: set[Node]) -> None:
    """Makes it a scale and a shift, and moves those into a convolution before it."""
    x, gamma, beta, mean, variance, _, epsilon = norm.args
    if (
        x in constant
        or not all(own in constant for own in (gamma, beta, mean, variance) if own)
        or any(
            own.target is not operator.getitem or (own.args[1] and own.users) for own in norm.users
        )
    ):
        return
    example = nodes.get_example(x)
    wide = torch.promote_types(example.dtype, torch.float32)
    with inserting_before(norm) as add:

        def fold(op: Any, *args: Any, **kwargs: Any) -> Node:
            constant.add(made := add(op, *args, **kwargs))
            return made

        def widen(own: Node) -> Node:
            return fold(aten._to_copy.default, own, dtype=wide)

        scale = fold(aten.rsqrt.default, fold(aten.add.Tensor, widen(variance), epsilon))
        scale = fold(aten.mul.Tensor, scale, widen(gamma)) if gamma else scale
        shift = fold(aten.mul.Tensor, fold(aten.neg.default, widen(mean)), scale)
        shift = fold(aten.add.Tensor, shift, beta) if beta else shift
        units = [1] * (example.ndim - 2)
        if _can_take_scales(x, constant):
            image, weight, bias, *rest = x.args
            if bias:
                shift = fold(aten.add.Tensor, shift, fold(aten.mul.Tensor, bias, scale))
            weight = fold(aten.mul.Tensor, weight, fold(aten.view.default, scale, [-1, 1, *units]))
            weight = fold(aten._to_copy.default, weight, dtype=example.dtype)
            x.args, y = (image, weight, shift, *rest), x
            norm.prepend(x)
        else:
            scale, shift = (fold(aten.view.default, own, [-1, *units]) for own in (scale, shift))
            y = add(aten.add.Tensor, add(aten.mul.Tensor, x, scale), shift)
            y = add(aten._to_copy.default, y, dtype=example.dtype)
    y.meta["val"] = nodes.get_example(norm)[0]
    for result in [*norm.users]:
        result.replace_all_uses_with(y)
        norm.graph.erase_node(result)
    norm.graph.erase_node(norm)


def _list_scatters(total: Node) -> list[Node] | None:
    """The terms of a sum, if each is zeros with one part replaced."""
    if total.target in (aten.slice_scatter.default, aten.select_scatter.default):
        base = total.args[0]
        is_zero = base.target is aten.full.default and base.args[1] == 0
        return [total] if is_zero else None
    if total.target is not aten.add.Tensor or total.kwargs or len(total.all_input_nodes) != 2:
        return None
    left, right = (_list_scatters(x) if len(x.users) == 1 else None for x in total.args)
    return left and right and left + right


def _locate_part(scatter: Node, total: torch.Tensor) -> tuple[int, range] | None:
    dim, *place = scatter.args[2:] or (0,)
    example = nodes.get_example(scatter)
    if (
        scatter.kwargs
        or (str(example.shape), example.dtype) != (str(total.shape), total.dtype)
        or nodes.get_example(scatter.args[1]).dtype != total.dtype
        or not all(isinstance(n, int | None) for n in (*place, total.shape[dim]))
    ):
        return None
    positions = range(total.shape[dim])
    if scatter.target is aten.select_scatter.default:
        return dim % total.ndim, positions[place[0] :][:1]
    return dim % total.ndim, positions[slice(*(*place, None, None)[:3])]


def join_scatters(graph: Graph) -> None:
    """The gradients of slices that cover a tensor become a concatenation, which is no kernel."""
    for total in reversed(graph.find_nodes(op="call_function", target=aten.add.Tensor)):
        if not total.users or not (scatters := _list_scatters(total)):
            continue
        example = nodes.get_example(total)
        places = [place for x in scatters if (place := _locate_part(x, example))]
        if len(places) < len(scatters) or len({dim for dim, _ in places}) > 1:
            continue
        dim, order = places[0][0], sorted(range(len(places)), key=lambda i: places[i][1].start)
        if [n for i in order for n in places[i][1]] != [*range(example.shape[dim])]:
            continue
        with inserting_before(total) as add:
            parts = [
                add(aten.unsqueeze.default, x.args[1], dim)
                if x.target is aten.select_scatter.default
                else x.args[1]
                for x in map(scatters.__getitem__, order)
            ]
        total.target, total.args = aten.cat.default, (parts, dim)
