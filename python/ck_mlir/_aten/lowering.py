"""Replaces our parts of a graph by calls of a code object."""

import dataclasses
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, GraphModule, Node

from .. import _devices
from .._compiler import compile
from .._errors import ArgumentError, CompileError
from .._frameworks import framework_of
from .._graph.compiling import find_culprits
from .._module import Function, Module
from . import nodes
from .partition import COPY, Partition, Stage, find_obstacle
from .strides import find_order, is_dense
from .writer import Writer


@dataclasses.dataclass(frozen=True)
class Settings:
    target: str | None = None
    tuning_db: Any = None


def _is_identity(order: Sequence[int]) -> bool:
    return [*order] == sorted(order)


class _Launcher:
    """Calls one function, whose tensors have their axes in the order of memory."""

    def __init__(self, function: Function, writer: Writer, stage: Stage) -> None:
        self.__name__, self.function = function.name, function
        self.framework = framework_of([torch.empty(1, device=writer.device)])
        orders, results = [*writer.inputs.values()], map(nodes.get_example, stage.results)
        self.numbers = [
            i for i, x in enumerate(writer.inputs) if orders[i] is None and nodes.list_tensors(x)
        ]
        self.arguments = [(i, own) for i, own in enumerate(orders) if own and not _is_identity(own)]
        self.results = [
            (i, [*map(order.index, sorted(order))])
            for i, order in enumerate(map(find_order, results))
            if not _is_identity(order)
        ]
        self.updated = [[*writer.inputs].index(update.args[0]) for update in stage.updates]
        self.fresh = [None] * len(stage.results)

    def __call__(self, *given: Any) -> list[Tensor]:
        arguments = [*given]
        for i, order in self.arguments:
            arguments[i] = given[i].permute(order)
        for i in self.numbers:
            arguments[i] = given[i].item()
        out = [*self.fresh, *(arguments[i] for i in self.updated)] if self.updated else None
        results = self.function._launch(self.framework, tuple(arguments), out)
        for i, order in self.results:
            results[i] = results[i].permute(order)
        return results


def write_stage(writer: Writer, partition: Partition, stage: Stage, left: dict[Node, str]) -> None:
    """Adds to `left` the nodes that it cannot convert."""

    def convert(node: Node) -> None:
        for source in node.all_input_nodes:
            is_view = nodes.is_view(source) and partition.is_ours(source)
            if is_view and source not in writer.values and not nodes.is_empty(source):
                convert(source)
        if node.target is not COPY and nodes.get_whole(node) not in left:
            try:
                writer.convert(node)
            except ArgumentError as error:
                left[nodes.get_whole(node)] = str(error)

    for node in stage.ops + stage.updates:
        convert(node)


def _add_results(writer: Writer, stage: Stage) -> None:
    for node in stage.results:
        writer.add_result(node, find_order(nodes.get_example(node)))
    for update in stage.updates:
        argument, source = update.args[:2]
        writer.read(argument)
        writer.values[update] = writer.read(source)
        writer.add_result(update, find_order(nodes.get_example(argument)), argument)


def _prepare_update(update: Node) -> str | None:
    """Says why this update of an argument stays in PyTorch."""
    argument, source = (nodes.get_example(x) for x in update.args[:2])
    update.replace_all_uses_with(update.args[0])
    if update.args[0].op != "placeholder" or not is_dense(argument) or nodes.is_empty(update):
        return "it updates a tensor that has gaps"
    if (argument.dtype, str(argument.shape), argument.device) != (
        source.dtype,
        str(source.shape),
        source.device,
    ):
        return "it converts what it copies"
    return None


def choose_device(graph: Graph) -> torch.device:
    devices = [x.device for node in graph.nodes for x in nodes.list_tensors(node)]
    return next((device for device in devices if device.type == "cuda"), torch.device("cpu"))


def _connect(module: GraphModule, partition: Partition, launchers: dict[int, Any]) -> GraphModule:
    graph = Graph()
    copies = {x: graph.node_copy(x) for x in module.graph.find_nodes(op="placeholder")}

    def get(node: Node) -> Node:
        if node not in copies:
            copies[node] = graph.node_copy(node, get)
        return copies[node]

    for number, stage in enumerate(partition.stages):
        if number in launchers:
            launcher, inputs = launchers[number]
            call = graph.call_function(launcher, tuple(map(get, inputs)))
            for i, node in enumerate(stage.results):
                copies[node] = graph.call_function(operator.getitem, (call, i))
        for node in stage.others:
            get(node)
    get(module.graph.output_node())
    return GraphModule(module, graph)


def lower(
    module: GraphModule, settings: Settings
) -> tuple[GraphModule, Module | None, dict[Node, str]]:
    """The graph with our calls, their code, and the ops that stay in PyTorch with the reasons."""
    device, left = choose_device(module.graph), dict[Node, str]()
    for node in module.graph.nodes:
        if (
            node.op != "call_function"
            or node.target is operator.getitem
            or nodes.is_arithmetic(node)
        ):
            continue
        reason = _prepare_update(node) if node.target is COPY else None
        if reason := reason or find_obstacle(node, device):
            left[node] = reason
    framework = framework_of([torch.empty(1, device=device)])
    target = settings.target or _devices.default_target(framework.gpu, framework.is_cuda)
    while True:
        partition, known = Partition(module.graph, dict(left)), len(left)
        writers: dict[int, Writer] = {}
        for number, stage in enumerate(partition.stages):
            if stage.ops or stage.updates:
                writers[number] = Writer(f"graph{len(writers)}", partition.binders, device)
                write_stage(writers[number], partition, stage, left)
        if len(left) > known:
            continue
        if not writers:
            return _connect(module, partition, {}), None, left
        for number, writer in writers.items():
            _add_results(writer, partition.stages[number])
        source = "".join(str(writer.program) for writer in writers.values())
        try:
            code = compile(source, target, tuning_db=settings.tuning_db)
        except CompileError as error:
            left |= _blame(error, module.graph, partition)
            continue
        launchers = {
            number: (
                _Launcher(code[writer.program.name], writer, partition.stages[number]),
                writer.inputs,
            )
            for number, writer in writers.items()
        }
        return _connect(module, partition, launchers), code, left


def _blame(error: CompileError, graph: Graph, partition: Partition) -> dict[Node, str]:
    """The ops to leave to PyTorch. Raises `error` if it names none, as for an unknown target."""
    updates = [node for stage in partition.stages for node in stage.updates]
    if updates and "may share the buffer" in str(error):
        return dict.fromkeys(updates, "a kernel reads the tensor that it would update")
    culprits = find_culprits(error)
    blamed = {
        x: culprits[x.name] for x in graph.nodes if x.name in culprits and partition.is_ours(x)
    }
    if not blamed:
        raise error
    return blamed
