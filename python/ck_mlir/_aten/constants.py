"""Takes out of a graph what is the same in every call."""

from collections.abc import Collection

import torch
from torch.fx import Graph, GraphModule, Node

from . import nodes
from .rewrites import fold_batch_norm, inserting_before

aten = torch.ops.aten
# A larger constant is computed in each call, unless it is made of one that is half as large.
MAX_ELEMENTS = 1 << 24
# A program holds these without any memory.
SPLATS = {aten.full.default, aten.scalar_tensor.default, aten.full_like.default}
BATCH_NORM = aten._native_batch_norm_legit_no_training.default
CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def can_fold(node: Node, constant: Collection[Node], most: int = MAX_ELEMENTS) -> bool:
    whole, tensors = nodes.get_whole(node), nodes.list_tensors(node)
    if (
        not nodes.is_op(whole)
        or not tensors
        or not all(x in constant for x in node.all_input_nodes)
    ):
        return False
    inputs = [x for own in node.all_input_nodes for x in nodes.list_tensors(own)]
    limit = max([most, *(2 * x.numel() for x in inputs)])
    return (
        whole.target.namespace in ("aten", "prims")
        and not whole.target._schema.is_mutable
        and torch.Tag.nondeterministic_seeded not in whole.target.tags
        and all(isinstance(x.numel(), int) and x.numel() <= limit for x in tensors)
    )


def _repack_filter(convolution: Node, constant: set[Node]) -> None:
    weight = convolution.args[1]
    example = nodes.get_example(weight)
    order = CHANNELS_LAST.get(example.ndim)
    if (
        convolution not in constant
        and weight in constant
        and order
        and not example.is_contiguous(memory_format=order)
    ):
        with inserting_before(convolution) as add:
            copy = add(aten.clone.default, weight, memory_format=order)
        convolution.update_arg(1, copy)
        constant.add(copy)


def split_constants(module: GraphModule, frozen: Collection[Node], strict: bool) -> GraphModule:
    """Returns a function of the `frozen` arguments. Its results are `module`'s last arguments."""
    graph, constant = module.graph, set(frozen)
    for node in [*graph.nodes]:
        if (node.op == "get_attr" and nodes.list_tensors(node)) or can_fold(node, constant):
            constant.add(node)
    if not strict:
        for node in graph.find_nodes(op="call_function", target=BATCH_NORM):
            fold_batch_norm(node, constant)
    for node in graph.find_nodes(op="call_function", target=aten.convolution.default):
        _repack_filter(node, constant)

    # A result is the caller's to change, so it must not share a constant's memory.
    folded: dict[Node, None] = {}
    for node in reversed(graph.nodes):
        if node not in constant or node in frozen:
            continue
        readers = [x for x in node.users if x not in constant or x not in folded]
        is_cheap = nodes.is_view(node) or node.target in SPLATS
        is_split = any(nodes.get_whole(x) is node for x in readers)
        if not readers or not (nodes.is_returned(node) or is_cheap or is_split):
            folded[node] = None

    prelude = Graph()
    copies = {node: prelude.node_copy(node) for node in frozen}
    for node in graph.nodes:
        if node in constant and node not in frozen:
            copies[node] = prelude.node_copy(node, copies.__getitem__)
    needed = [x for x in reversed(folded) if any(user not in folded for user in x.users)]
    prelude.output([copies[node] for node in needed])
    prelude.eliminate_dead_code()
    function = GraphModule(module, prelude)

    first = next(node for node in graph.nodes if node.op != "placeholder")
    for node in needed:
        with graph.inserting_before(first):
            argument = graph.placeholder(f"folded_{node.name}")
        argument.meta["val"] = node.meta["val"]
        node.replace_all_uses_with(argument)
    for node in folded:
        graph.erase_node(node)
    return function
