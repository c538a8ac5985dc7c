"""The back end of `torch.compile`."""

import collections
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import GraphModule, Node

from .. import _checks
from .._errors import ArgumentError, CompileError
from .._module import Module
from . import nodes
from .constants import split_constants
from .decompositions import list_decompositions
from .lowering import Settings, choose_device, lower
from .partition import COPY
from .registry import get_precisions

MODES = None, "default", "reduce-overhead"
# Instances of one class share a graph, each with weights of its own.
MAX_INSTANCES = 256


class Left(NamedTuple):
    """An op that stays in PyTorch."""

    op: str
    reason: str
    place: str


@dataclasses.dataclass
class Report:
    """The code of the graphs that were compiled, and the ops that stay in PyTorch."""

    modules: list[Module]
    left: list[Left]

    def __str__(self) -> str:
        counts = collections.Counter(self.left)
        lines = [
            f"{n} x {op}: {reason}\n    {place}".rstrip()
            for (op, reason, place), n in counts.items()
        ]
        return "\n".join(lines or ["Nothing was left to PyTorch."])


_reports: collections.deque[Report] = collections.deque(maxlen=1024)


def take_report() -> Report:
    reports = [_reports.popleft() for _ in range(len(_reports))]
    return Report(
        [x for own in reports for x in own.modules], [x for own in reports for x in own.left]
    )


def list_left(left: Mapping[Node, str]) -> list[Left]:
    """Without the ops that run no kernel of PyTorch's."""
    return [
        Left(str(node.target), reason, nodes.locate(node))
        for node, reason in left.items()
        if nodes.list_tensors(node)
        and not (
            nodes.is_view(node) or nodes.is_empty(node) or str(node.target).startswith("ck_mlir.")
        )
    ]


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    freezing: bool = False
    fallback: bool = True


class _Graph:
    """Called as AOTAutograd does, with one list that it may empty."""

    def __init__(self, module: GraphModule, frozen: Sequence[int], options: Options) -> None:
        self._boxed_call = True
        self.module, self.options, self.device = module, options, choose_device(module.graph)
        arguments = module.graph.find_nodes(op="placeholder")
        self.frozen = [i for i in frozen if not any(x.target is COPY for x in arguments[i].users)]
        self.prelude = split_constants(module, [arguments[i] for i in self.frozen])
        self.constants: dict[tuple[int, ...], tuple[Any, ...]] = {}
        self.variants = {get_precisions(self.device): self._compile()}

    def _compile(self) -> GraphModule:
        with unset_fake_temporarily():
            lowered, code, left = lower(self.module, self.options)
        report = Report([code] if code else [], list_left(left))
        if report.left and not self.options.fallback:
            raise CompileError(f"these ops would stay in PyTorch:\n{report}")
        _reports.append(report)
        return lowered

    def _fold(self, weights: list[Any]) -> Any:
        """Computes the constants again for other weights, or for ones that were changed."""
        key = tuple(map(id, weights))
        state = [(x.data_ptr(), x.is_inference() or x._version) for x in weights]
        if (known := self.constants.get(key)) is None or known[0] != state:
            if len(self.constants) == MAX_INSTANCES:
                self.constants.clear()
            with torch.inference_mode(False), torch.no_grad():
                known = self.constants[key] = state, self.prelude(*weights), weights
        return known[1]

    def __call__(self, arguments: list[Any]) -> Any:
        precisions = get_precisions(self.device)
        if (lowered := self.variants.get(precisions)) is None:
            lowered = self.variants[precisions] = self._compile()
        given = [*arguments, *self._fold([arguments[i] for i in self.frozen])]
        arguments.clear()
        return lowered.forward(*given)


def _capture(
    graph: _Graph, module: GraphModule, inputs: list[Any], fixed: Sequence[int], kind: str
) -> Any:
    """Replays the graph's launches, with the mechanism that Inductor has for it."""
    from torch._dynamo.backends import cudagraphs
    from torch._inductor.cudagraph_trees import cudagraphify_impl

    replay = cudagraphify_impl(
        graph,
        inputs,
        fixed,
        device_index=graph.device.index,
        is_backward=kind == "backward",
        is_inference=kind == "inference",
        stack_traces=cudagraphs.get_stack_traces(module),
    )
    replay._boxed_call = True
    return replay


def _compile_graph(
    kind: str, options: Options, mode: str | None, module: GraphModule, inputs: list[Any]
) -> Any:
    from torch._dynamo.backends import cudagraphs

    weights = torch._guards.TracingContext.get().fw_metadata.static_input_indices
    if kind == "backward":
        weights = range(cudagraphs.count_tangents(module))
    captures = mode == "reduce-overhead" and not cudagraphs.check_for_skip(module, len(weights))
    graph = _Graph(module, weights if options.freezing and kind == "inference" else (), options)
    return _capture(graph, module, inputs, weights, kind) if captures else graph


def _read_options(given: Mapping[str, Any]) -> Options:
    from torch._inductor import config

    known = [field.name for field in dataclasses.fields(Options)]
    if unknown := given.keys() - known:
        raise ArgumentError(f"the options are {', '.join(known)}, and not {unknown.pop()!r}")
    options = Options(**{"freezing": bool(config.freezing), **given})
    _checks.target(options.target)
    for name in ("freezing", "fallback"):
        _checks.flag(name, getattr(options, name))
    return options


def backend(
    module: GraphModule,
    inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """What `torch.compile(model, backend="ck")` calls."""
    if mode not in MODES:
        raise ArgumentError(f"the modes are 'default' and 'reduce-overhead', and not {mode!r}")
    own = _read_options(options or {})
    compiled: Callable[..., Any] = aot_autograd(
        fw_compiler=partial(_compile_graph, "forward", own, mode),
        bw_compiler=partial(_compile_graph, "backward", own, mode),
        inference_compiler=partial(_compile_graph, "inference", own, mode),
        decompositions=list_decompositions(),
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )(module, inputs)
    return compiled
