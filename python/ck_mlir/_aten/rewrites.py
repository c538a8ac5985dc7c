"""Patterns of several ATen ops that have a faster form."""

import contextlib
import operator
from collections.abc import Callable, Collection, Iterator
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from . import nodes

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


def fold_batch_norm(norm: Node, constant: Collection[Node]) -> list[Node]:
    """Moves it into the constant weights of the convolution before it. Returns the new nodes."""
    convolution, gamma, beta, mean, variance, _, epsilon = norm.args
    if convolution.target is not aten.convolution.default or len(convolution.users) > 1:
        return []
    _, weight, bias, *_, is_transposed, _, _ = convolution.args
    parameters = [x for x in (weight, bias, gamma, beta, mean, variance) if x is not None]
    if (
        is_transposed
        or not all(x in constant for x in parameters)
        or any(x.target is not operator.getitem or (x.args[1] and x.users) for x in norm.users)
    ):
        return []
    made, example = list[Node](), nodes.get_example(weight)
    wide = torch.promote_types(example.dtype, torch.float32)
    with inserting_before(norm) as insert:

        def add(op: Any, *args: Any, **kwargs: Any) -> Node:
            made.append(insert(op, *args, **kwargs))
            return made[-1]

        def widen(x: Node) -> Node:
            return add(aten._to_copy.default, x, dtype=wide)

        scale = add(aten.rsqrt.default, add(aten.add.Tensor, widen(variance), epsilon))
        scale = add(aten.mul.Tensor, scale, widen(gamma)) if gamma else scale
        shift = add(aten.neg.default, widen(mean))
        shift = add(aten.mul.Tensor, add(aten.add.Tensor, shift, bias) if bias else shift, scale)
        shift = add(aten.add.Tensor, shift, beta) if beta else shift
        scale = add(aten.view.default, scale, [-1, *[1] * (example.ndim - 1)])
        weight = add(
            aten._to_copy.default, add(aten.mul.Tensor, weight, scale), dtype=example.dtype
        )
    convolution.args = (convolution.args[0], weight, shift, *convolution.args[3:])
    norm.prepend(convolution)
    for result in [*norm.users]:
        result.replace_all_uses_with(convolution)
        norm.graph.erase_node(result)
    norm.graph.erase_node(norm)
    return made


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
