"""A program of `torch.export` as one function of a code object."""

import copy
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node

from .. import builder
from .._compiler import compile
from .._errors import ArgumentError, CompileError
from .._graph import sizes
from .._graph.arrays import Array
from .._graph.compiling import find_culprits
from .._module import Module
from .._types import DTYPES, type_name
from . import nodes
from .backend import Left, Report
from .constants import split_constants
from .decompositions import list_export_decompositions
from .lowering import write_stage
from .masks import simplify
from .partition import Partition, Stage, find_obstacle
from .strides import find_order
from .writer import Writer


def _embed(writer: Writer, node: Node, x: torch.Tensor) -> None:
    order = find_order(x)
    stored = x.detach().permute(order).contiguous().cpu()
    content = stored.flatten().view(torch.uint8).numpy().view(DTYPES[type_name(x.dtype)])
    array = Array.constant(writer.program, content.reshape(stored.shape))
    writer.values[node] = array.transpose(map(order.index, range(x.ndim)))


def _require_ranges(writer: Writer, ranges: Any) -> None:
    """The trace holds only for these sizes. It takes any size to be at least 2, and works for 1."""
    for symbol in ranges.keys() & writer.symbols.keys():
        size, bounds = sizes.emit(writer.size(symbol)), ranges[symbol]
        if bounds.lower > 2:
            least = builder.compare("sge", size, int(bounds.lower))
            builder.require(least, f"a size was exported to be at least {bounds.lower}")
        if bounds.upper.is_Integer:
            most = builder.compare("sle", size, int(bounds.upper))
            builder.require(most, f"a size was exported to be at most {bounds.upper}")


def _refuse(left: dict[Node, str]) -> None:
    if left:
        listed = [Left(str(x.target), reason, nodes.locate(x)) for x, reason in left.items()]
        raise CompileError(f"these ops cannot be compiled:\n{Report([], listed)}")


def compile_exported(program: Any, target: str | None, strict: bool, tuning_db: Any) -> Module:
    if not isinstance(program, torch.export.ExportedProgram):
        raise ArgumentError(f"this takes a result of torch.export, not a {type(program).__name__}")
    # A view holds only for the strides that were traced, and our attention gives others.
    program = program.run_decompositions({})
    for node in program.graph.find_nodes(op="call_function", target=torch.ops.aten.view.default):
        node.target = torch.ops.aten.reshape.default
    program.graph_module.recompile()
    program = program.run_decompositions(list_export_decompositions())
    module, signature = copy.copy(program.graph_module), program.graph_signature
    arguments = dict(
        zip(module.graph.find_nodes(op="placeholder"), signature.input_specs, strict=True)
    )
    by_name = {spec.target or spec.arg.name: node for node, spec in arguments.items()}
    updates = [
        spec.target for spec in signature.output_specs if spec.kind != OutputKind.USER_OUTPUT
    ]
    inputs = [node for node, spec in arguments.items() if spec.kind == InputKind.USER_INPUT]
    inputs += [by_name[name] for name in updates if by_name[name] not in inputs]
    stored = program.state_dict | program.constants
    weights = {node: stored[spec.target] for node, spec in arguments.items() if node not in inputs}
    simplify(module.graph)
    with torch.no_grad():
        folded = split_constants(module, weights, strict)(*weights.values())
    weights |= zip(module.graph.find_nodes(op="placeholder")[len(arguments) :], folded, strict=True)

    returned = module.graph.output_node().args[0]
    if not all(isinstance(x, Node) and nodes.list_tensors(x) for x in returned):
        raise ArgumentError("each output of the program must be a tensor")
    partition = Partition(module.graph, {})
    ops = [node for stage in partition.stages for node in stage.ops]
    used = [
        node for node in module.graph.nodes if node in ops or (nodes.is_view(node) and node.users)
    ]
    _refuse({x: why for x in used if nodes.get_whole(x) is x and (why := find_obstacle(x, None))})

    writer, left = Writer("main", {}, None), dict[Node, str]()
    writer.binders = {size: x for size, x in partition.binders.items() if x in inputs}
    variables = (
        x for x in inputs if not isinstance(nodes.get_example(x), int | float | str | None)
    )
    writer.declare(*variables, are_packed=True)
    _require_ranges(writer, program.range_constraints)
    for node, x in weights.items():
        if node.users:
            _embed(writer, node, x)
    write_stage(writer, partition, Stage([*ops, *(x for x in returned if nodes.is_view(x))]), left)
    _refuse(left)
    aliases = [*map(by_name.__getitem__, updates), *[None] * (len(returned) - len(updates))]
    for node, alias in sorted(zip(returned, aliases, strict=True), key=lambda pair: bool(pair[1])):
        writer.add_result(node, [*range(nodes.get_example(node).ndim)], alias)
    try:
        return compile(str(writer.program), target, tuning_db=tuning_db)
    except CompileError as error:
        culprits = find_culprits(error)
        _refuse({node: culprits[node.name] for node in ops if node.name in culprits})
        raise
