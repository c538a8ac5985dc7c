"""Finds what a model's attention mask really says.

Libraries spell out a mask for each query and key, although most are causal, or the same for all
queries. Attention is up to twice as fast if it knows that.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Graph, Node
from torch.fx.node import map_arg
from torch.utils._python_dispatch import _disable_current_modes

from .._torch_attention import EXTRAS, Options
from . import nodes
from .constants import can_fold
from .rewrites import inserting_before, merge_duplicates

aten = torch.ops.aten
BIAS = [*EXTRAS].index("bias")
# The largest constant that is computed to be looked at.
MAX_ELEMENTS = 1 << 28
# What hides a score, by the bytes of its type. PyTorch itself may add the least f16.
HIDDEN = {2: -65504, 4: -1e30, 8: -1e30}
VIEWS = aten.expand.default, aten.alias.default
CONJUNCTIONS = aten.bitwise_and.Tensor, aten.logical_and.default


class _Masks:
    def __init__(self, graph: Graph) -> None:
        self.constant: set[Node] = set()
        for node in graph.nodes:
            if can_fold(node, self.constant, MAX_ELEMENTS):
                self.constant.add(node)
        self.evaluate = functools.cache(self._evaluate)
        self.is_causal = False

    def _evaluate(self, node: Node) -> Any:
        args, kwargs = map_arg((node.args, node.kwargs), self.evaluate)
        return node.target(*args, **kwargs)

    def find_number(self, node: Node, scores: Any = None) -> Any:
        """The value of all elements of a constant. A mask of `scores` may also hide the future."""
        if node not in self.constant or not nodes.get_example(node).numel():
            return None
        with unset_fake_temporarily(), _disable_current_modes():
            x: Tensor = self.evaluate(node)
            x = x[tuple(slice(None if stride else 1) for stride in x.stride())]
            first = x[(0,) * x.ndim].item()
            if (x == first).all():
                return first
            if x.shape[-2:] != scores:
                return None
            hidden = x[(*[0] * (x.ndim - 1), -1)].item()
            if hidden is not False and hidden > first + HIDDEN.get(x.itemsize, -math.inf):
                return None
            future = torch.ones(scores, dtype=torch.bool, device=x.device).triu(1)
            if not (x == torch.full_like(x, first).masked_fill(future, hidden)).all():
                return None
        self.is_causal = True
        return first

    def shrink(self, add: Callable[..., Node], node: Node, scores: Any) -> Node:
        """A node that broadcasts to `node`, apart from what `is_causal` hides of `scores`."""
        example = nodes.get_example(node)
        if not isinstance(example, Tensor) or not example.ndim:
            return node
        if (number := self.find_number(node, scores)) is not None:
            keywords = {"dtype": example.dtype, "device": example.device}
            made = add(aten.full.default, [1] * example.ndim, number, **keywords)
            self.constant.add(made)
            return made
        if node.target in VIEWS and nodes.get_example(node.args[0]).ndim == example.ndim:
            return self.shrink(add, node.args[0], scores)
        if node.target is aten.where.self:
            # With a finite bias, a query that may see no key still sees the future.
            hides = self.find_number(node.args[2]) == -math.inf
            args = self.shrink(add, node.args[0], scores if hides else None), *node.args[1:]
        elif node.target in CONJUNCTIONS and example.dtype == torch.bool:
            args = tuple(self.shrink(add, x, scores) for x in node.args)
        else:
            return node
        return node if args == node.args else add(node.target, *args)


def simplify(graph: Graph) -> None:
    """Merges equal ops first, since each layer of a model computes its mask anew."""
    merge_duplicates(graph)
    _simplify_masks(graph)


def _simplify_masks(graph: Graph) -> None:
    masks, known = None, dict[tuple[Node, str], tuple[Node | None, bool]]()
    ours = torch.ops.ck_mlir
    for node in [*graph.nodes]:
        if node.target is ours.attention.default:
            (q, k, _), place = node.args[:3], 3
        elif node.target is ours.attention_bwd.default and not node.args[1]:
            (q, k, *_), place = node.args[0], 2
        else:
            continue
        extras, options = [*node.args[place]], Options(*node.args[place + 1 :])
        if not (bias := extras[BIAS]) or sum(map(bool, extras)) > 1 or options.bottom_right:
            continue
        scores = tuple(nodes.get_example(x).shape[-2] for x in (q, k))
        if (key := (bias, str(scores))) not in known:
            masks = masks or _Masks(graph)
            masks.is_causal = False
            with inserting_before(bias.next, bias) as add:
                is_static = all(isinstance(n, int) for n in scores)
                small = masks.shrink(add, bias, scores if is_static else None)
            known[key] = None if masks.find_number(small) == 0 else small, masks.is_causal
        extras[BIAS], is_causal = known[key]
        options = options._replace(causal=options.causal or is_causal)
        node.args = (*node.args[:place], extras, *options)
