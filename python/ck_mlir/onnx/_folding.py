"""Moves batch normalization into the weights of the convolution before it."""

import collections
from collections.abc import Iterator, MutableMapping
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, helper


def _list_reads(graph: GraphProto) -> Iterator[str]:
    yield from (output.name for output in graph.output)
    for node in graph.node:
        yield from node.input
        for attribute in node.attribute:
            yield from _list_reads(attribute.g)


def _fold(convolution: NodeProto, norm: NodeProto, values: MutableMapping[str, Any]) -> bool:
    """Gives `convolution` new weights, which are added to `values`."""
    attributes = {x.name: helper.get_attribute_value(x) for x in norm.attribute}
    names = [*norm.input[1:], *filter(None, convolution.input[1:])]
    if (
        attributes.get("training_mode")
        or not norm.output
        or any(norm.output[1:])
        or len(norm.input) != 5
        or len(names) not in (5, 6)
        or not all(isinstance(values.get(name), np.ndarray) for name in names)
    ):
        return False
    gamma, beta, mean, variance, weight, *bias = (values[x].astype(np.float64) for x in names)
    if any(x.shape != weight.shape[:1] for x in (gamma, beta, mean, variance, *bias)):
        return False
    scale = gamma / np.sqrt(variance + attributes.get("epsilon", 1e-5))
    made = {
        f"{norm.output[0]}\0weight": (weight.T * scale).T.astype(values[names[4]].dtype),
        f"{norm.output[0]}\0bias": ((sum(bias) - mean) * scale + beta).astype(
            np.promote_types(values[names[4]].dtype, np.float32)
        ),
    }
    # A narrow type may not hold the scaled weights.
    if not all(np.isfinite(x).all() for x in made.values()):
        return False
    values.update(made)
    convolution.input[1:] = made
    return True


def fold_batch_norms(graph: GraphProto, values: MutableMapping[str, Any]) -> list[NodeProto]:
    """The graph's nodes, with an Identity for each normalization that was moved."""
    nodes, reads = [*graph.node], collections.Counter(_list_reads(graph))
    places = {
        name: i
        for i, x in enumerate(nodes)
        for name in x.output[:1]
        if (x.op_type, x.domain) == ("Conv", "")
    }
    for number, norm in enumerate(graph.node):
        if (norm.op_type, norm.domain) != ("BatchNormalization", "") or not norm.input:
            continue
        if (place := places.get(norm.input[0])) is None or reads[norm.input[0]] > 1:
            continue
        convolution = NodeProto()
        convolution.CopyFrom(nodes[place])
        if _fold(convolution, norm, values):
            nodes[place] = convolution
            nodes[number] = helper.make_node("Identity", norm.input[:1], norm.output[:1], norm.name)
    return nodes
