"""The back end of `torch.compile`."""

import collections
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch._dynamo.backends import cudagraphs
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
from .masks import simplify
from .partition import COPY
from .registry import get_precisions
from .rewrites import join_scatters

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
        if not self.modules and not self.left:
            return "No kernel was compiled. With fullgraph=True, torch.compile says what it skips."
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
    strict: bool = False
    fallback: bool = True


def _can_capture(module: GraphModule, fixed: set[int]) -> bool:
    """A replay reads copies of the arguments that are not `fixed`, and so cannot update them."""
    arguments = len(module.graph.find_nodes(op="placeholder"))
    return cudagraphs.find_input_mutations(module.graph) <= fixed and not cudagraphs.check_for_skip(
        module, arguments
    )


class _Graph:
    """Called as AOTAutograd does, with one list that it may empty."""

    def __init__(
        self, kind: str, options: Options, mode: str | None, module: GraphModule, inputs: list[Any]
    ) -> None:
        self._boxed_call = True
        self.kind, self.module, self.options = kind, module, options
        self.device = choose_device(module.graph)
        # The arguments that keep their addresses from call to call.
        self.fixed = {*torch._guards.TracingContext.get().fw_metadata.static_input_indices}
        if kind == "backward":
            self.fixed = {*range(cudagraphs.count_tangents(module))}
        self.captures = mode == "reduce-overhead" and _can_capture(module, self.fixed)
        arguments = module.graph.find_nodes(op="placeholder")
        weights = sorted(self.fixed) if options.freezing and kind == "inference" else []
        self.frozen = [i for i in weights if not any(x.target is COPY for x in arguments[i].users)]
        join_scatters(module.graph)
        self.prelude = split_constants(module, [arguments[i] for i in self.frozen], options.strict)

        # A weight that only the constants read is passed no further.
        arguments = module.graph.find_nodes(op="placeholder")
        self.fixed |= {*range(len(inputs), len(arguments))}
        dropped = {i for i in self.frozen if not arguments[i].users}
        self.passed = [i for i in range(len(arguments)) if i not in dropped]
        for i in dropped:
            module.graph.erase_node(arguments[i])
        self.constants: dict[tuple[int, ...], tuple[Any, ...]] = {}
        self.variants = {get_precisions(self.device): self._compile()}

    def _compile(self) -> Callable[[list[Any]], Any]:
        with unset_fake_temporarily():
            lowered, code, left = lower(self.module, self.options)
        report = Report([code] if code else [], list_left(left))
        if report.left and not self.options.fallback:
            raise CompileError(f"these ops would stay in PyTorch:\n{report}")
        _reports.append(report)

        def run(arguments: list[Any]) -> Any:
            given = [*arguments]
            arguments.clear()
            return lowered.forward(*given)

        return self._capture(run) if self.captures else run

    def _capture(self, run: Callable[[list[Any]], Any]) -> Any:
        """Replays the launches, with the mechanism that Inductor has for it."""
        from torch._inductor.cudagraph_trees import cudagraphify_impl

        # It keeps a graph for each value of the arguments that are integers here.
        examples = map(nodes.get_example, self.module.graph.find_nodes(op="placeholder"))
        return cudagraphify_impl(
            run,
            [0 if isinstance(x, torch.SymInt) else x for x in examples],
            [place for place, i in enumerate(self.passed) if i in self.fixed],
            device_index=self.device.index,
            is_backward=self.kind == "backward",
            is_inference=self.kind == "inference",
            stack_traces=cudagraphs.get_stack_traces(self.module),
        )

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
        if (run := self.variants.get(precisions)) is None:
            run = self.variants[precisions] = self._compile()
        arguments += self._fold([arguments[i] for i in self.frozen])
        arguments[:] = [arguments[i] for i in self.passed]
        return run(arguments)


def _compile_inference(options: Options, mode: str | None, module: GraphModule, inputs: Any) -> Any:
    simplify(module.graph)
    return _Graph("inference", options, mode, module, inputs)


def _partition(joint: GraphModule, *args: Any, **kwargs: Any) -> Any:
    simplify(joint.graph)
    return min_cut_rematerialization_partition(joint, *args, **kwargs)


def _read_options(given: Mapping[str, Any]) -> Options:
    from torch._inductor import config

    known = [field.name for field in dataclasses.fields(Options)]
    if unknown := given.keys() - known:
        raise ArgumentError(f"the options are {', '.join(known)}, and not {unknown.pop()!r}")
    options = Options(**{"freezing": bool(config.freezing), **given})
    _checks.target(options.target)
    for name in ("freezing", "strict", "fallback"):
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
        fw_compiler=partial(_Graph, "forward", own, mode),
        bw_compiler=partial(_Graph, "backward", own, mode),
        inference_compiler=partial(_compile_inference, own, mode),
        decompositions=list_decompositions(),
        partition_fn=_partition,
        keep_inference_input_mutations=True,
    )(module, inputs)
    return compiled
