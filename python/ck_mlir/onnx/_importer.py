"""Walks a model's graph, and writes it as a program."""

import inspect
import os
from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import ModelProto, NodeProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from .. import _checks, _compiler, builder
from .._errors import ArgumentError, CompileError
from .._graph import sizes
from .._graph.arrays import Array, UnsupportedError
from .._graph.compiling import find_culprits, naming
from .._graph.sizes import Size, Symbolic
from .._module import Module
from .._types import DTYPES
from ..builder import Program
from . import _shapes
from ._folding import fold_batch_norms
from ._quantization import Quantized
from ._registry import CONVERTERS, Known, Node, read_type

Source: TypeAlias = ModelProto | bytes | str | os.PathLike[str]
Shapes: TypeAlias = Mapping[str, Sequence[int | None]]

# Before this opset, broadcasting and many attributes had other rules.
OLDEST_OPSET = 7
# A constant that grows to more elements than this is computed by a kernel.
MAX_GROWN = 1 << 12
GROWING = {"ConstantOfShape": 0, "Expand": 1}
# What ONNX, Python and NumPy raise when a model breaks ONNX's own rules.
MALFORMED = (
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)
NEVER_FOLDED = "DequantizeLinear", "Bernoulli", "Multinomial", "Random", "Dropout", "If"


class UnknownValueError(CompileError):
    """An op needs a tensor's values at compile time. `inputs` are the model's that give those."""

    inputs: frozenset[str] = frozenset()


def _read_attribute(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return value.decode() if isinstance(value, bytes) else value


def _read_initializer(tensor: onnx.TensorProto) -> Any:
    try:
        return numpy_helper.to_array(tensor)
    except MALFORMED as error:
        raise CompileError(f"the initializer {tensor.name!r} cannot be read: {error}") from None


def _describe_type(x: Any) -> onnx.TypeProto:
    dtype = x.dtype if isinstance(x, np.ndarray) else DTYPES[x.dtype]
    code = onnx.TensorProto.INT64 if dtype.kind == "O" else helper.np_dtype_to_tensor_dtype(dtype)
    return helper.make_tensor_type_proto(code, [n if isinstance(n, int) else None for n in x.shape])


class _Importer:
    def __init__(
        self, program: Program, opsets: Mapping[str, int], values: ChainMap[str, Any], strict: bool
    ) -> None:
        self.program, self.opsets, self.values, self.strict = program, opsets, values, strict
        self.lifted: dict[str, Array] = {}
        # The model's inputs that each value is computed from.
        self.origins: dict[str, frozenset[str]] = {}

    def run(self, graph: onnx.GraphProto, *, is_model: bool = False) -> list[Any]:
        if graph.sparse_initializer:
            raise CompileError("sparse initializers are not supported")
        self.values.update({x.name: _read_initializer(x) for x in graph.initializer})
        nodes = graph.node if self.strict else fold_batch_norms(graph, self.values)
        for number, node in enumerate(nodes):
            if missing := [name for name in node.input if name and name not in self.values]:
                raise CompileError(
                    f"{_name(node, number)} reads {missing[0]!r}, which nothing before it gives"
                )
            origin = frozenset[str]().union(*(self.origins.get(name, ()) for name in node.input))
            results = self._convert_named(node, number) if is_model else self._convert(node)
            results = results if isinstance(results, list | tuple) else [results]
            for name, result in zip(node.output, results, strict=False):
                self.values[name], self.origins[name] = result, origin
        if missing := [x.name for x in graph.output if self.values.get(x.name) is None]:
            raise CompileError(f"no node gives the output {missing[0]!r}")
        return [self.values[output.name] for output in graph.output]

    def _convert_named(self, node: NodeProto, number: int) -> Any:
        try:
            with naming(self.program, _name(node, number)):
                return self._convert(node)
        except UnknownValueError as error:
            error.args = (f"{_name(node, number)} cannot be compiled: {error}",)
            raise
        except ArgumentError as error:
            raise CompileError(f"{_name(node, number)} cannot be compiled: {error}") from None
        except MALFORMED as error:
            cause = self._find_fault(node) or f"its inputs or attributes do not fit it: {error!r}"
            raise CompileError(f"{_name(node, number)} cannot be compiled: {cause}") from error

    def _find_fault(self, node: NodeProto) -> str | None:
        """What ONNX's checker says of a node. It is asked only after a failure, to save time."""
        context = onnx.checker.C.CheckerContext()
        context.ir_version, context.opset_imports = onnx.IR_VERSION, dict(self.opsets)
        try:
            onnx.checker.check_node(node, context)
            onnx.shape_inference.infer_shapes(self._isolate(node, self.opsets), True, True)
        except MALFORMED as error:
            return " ".join(str(error).split())
        return None

    def _get_known(self, name: str) -> Known:
        if isinstance(x := self.values[name], np.ndarray):
            return x
        error = UnknownValueError(f"the values of {name!r} must be known, but depend on a tensor's")
        error.inputs = self.origins.get(name, frozenset())
        raise error

    def _convert(self, node: NodeProto) -> Any:
        op, inputs = node.op_type, [self.values[name] if name else None for name in node.input]
        attributes = {attribute.name: _read_attribute(attribute) for attribute in node.attribute}
        if node.domain not in ("", "ai.onnx"):
            return self._expand(node)
        if op == "If":
            branch = attributes[
                "then_branch" if self._get_known(node.input[0]).item() else "else_branch"
            ]
            return self._enter(self.opsets, self.values.new_child()).run(branch)
        is_known = all(isinstance(x, np.ndarray | None) for x in inputs)
        if is_known and (folded := self._fold(node, inputs, attributes)) is not None:
            return folded
        if op not in CONVERTERS:
            return self._expand(node)

        converter, own = CONVERTERS[op], Node(self.program, self.opsets[""], [*node.output])
        for i, (name, x) in enumerate(zip(node.input, inputs, strict=True)):
            if name and i in converter.known:
                inputs[i] = self._get_known(name).tolist()
            elif name and (i not in converter.raw or (self.strict and isinstance(x, Quantized))):
                inputs[i] = self._lift(own, name, x)
        try:
            inspect.signature(converter.function).bind(own, *inputs, **attributes)
        except TypeError as error:
            raise UnsupportedError(f"this form of it is not supported: {error}") from None
        return converter.function(own, *inputs, **attributes)

    def _lift(self, node: Node, name: str, x: Any) -> Array:
        """A constant is written once. Each reader of a quantized tensor dequantizes it anew."""
        if isinstance(x, np.ndarray) and name not in self.lifted:
            self.lifted[name] = node.lift(x)
        return self.lifted.get(name) or node.lift(x)

    def _fold(self, node: NodeProto, inputs: list[Any], attributes: dict[str, Any]) -> Any:
        op = node.op_type
        if any(x is not None and x.dtype == object for x in inputs):
            made = _shapes.OPS[op](*inputs, **attributes) if op in _shapes.OPS else None
            if made is None or getattr(made, "dtype", None) == np.bool_:
                return made
            return [*map(_shapes.make_known, made if isinstance(made, tuple) else [made])]
        if op.startswith(NEVER_FOLDED) or (
            op in GROWING and inputs[GROWING[op]].prod() > MAX_GROWN
        ):
            return None
        given = {name: x for name, x in zip(node.input, inputs, strict=True) if name}
        try:
            results = ReferenceEvaluator(self._isolate(node, self.opsets)).run(None, given)
        except (ValueError, TypeError, IndexError, RuntimeError) as error:
            raise ArgumentError(f"its constant inputs give no result: {error}") from None
        if not all(isinstance(x, np.ndarray | np.generic) and x.dtype != object for x in results):
            raise UnsupportedError("the type of its result is not supported")
        return [*map(np.asarray, results)]

    def _isolate(self, node: NodeProto, opsets: Mapping[str, int]) -> ModelProto:
        names = dict.fromkeys(filter(None, node.input))
        inputs = [helper.make_value_info(name, _describe_type(self.values[name])) for name in names]
        outputs = [*map(helper.make_empty_tensor_value_info, filter(None, node.output))]
        return helper.make_model(
            helper.make_graph([node], node.op_type, inputs, outputs),
            opset_imports=[helper.make_opsetid(*entry) for entry in opsets.items()],
        )

    def _expand(self, node: NodeProto) -> list[Any]:
        """Converts the body that ONNX defines for the op."""
        opsets = dict(self.opsets)
        if node.domain in opsets and onnx.defs.has(node.op_type, opsets[node.domain], node.domain):
            # An op may have got its body in a later opset than its own.
            schema = onnx.defs.get_schema(node.op_type, opsets[node.domain], node.domain)
            first = min(schema.function_opset_versions, default=0)
            opsets[node.domain] = max(opsets[node.domain], first)
        model = onnx.inliner.inline_selected_functions(
            self._isolate(node, opsets), [(node.domain, node.op_type)], inline_schema_functions=True
        )
        if any(
            (own.domain, own.op_type) == (node.domain, node.op_type) for own in model.graph.node
        ):
            raise UnsupportedError(
                f"the op {'.'.join(filter(None, [node.domain, node.op_type]))} is not supported"
            )
        results = iter(self._enter(_read_opsets(model), self.values.new_child()).run(model.graph))
        return [next(results) if name else None for name in node.output]

    def _enter(self, opsets: Mapping[str, int], values: ChainMap[str, Any]) -> "_Importer":
        inner = _Importer(self.program, opsets, values, self.strict)
        inner.origins = dict(self.origins)
        return inner


def _name(node: NodeProto, number: int) -> str:
    return f"the {node.op_type} node {repr(node.name) if node.name else number}"


def _read_opsets(model: ModelProto) -> dict[str, int]:
    return {"" if x.domain == "ai.onnx" else x.domain: x.version for x in model.opset_import}


def load(source: Source) -> ModelProto:
    """With its external weights, and with its own functions inlined."""
    if not isinstance(source, ModelProto | bytes | str | os.PathLike):
        raise ArgumentError(
            f"a model is a ModelProto, its bytes or a path, not a {type(source).__name__}"
        )
    try:
        model = (
            source
            if isinstance(source, ModelProto)
            else onnx.load_from_string(source)
            if isinstance(source, bytes)
            else onnx.load(source)
        )
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise CompileError(f"the model cannot be read: {error}") from None
    if not model.graph.output:
        raise CompileError("the model has no graph with outputs")
    if any(map(onnx.external_data_helper.uses_external_data, model.graph.initializer)):
        raise ArgumentError("the model's weights are in other files; pass its path")
    if (opset := _read_opsets(model).get("", OLDEST_OPSET)) < OLDEST_OPSET and any(
        x.name in ("broadcast", "is_test", "consumed_inputs")
        for node in model.graph.node
        for x in node.attribute
    ):
        raise CompileError(
            f"opset {opset} is too old; convert the model with onnx.version_converter"
        )
    if any(x.domain in ("", "ai.onnx") for x in model.graph.node) and "" not in _read_opsets(model):
        raise CompileError("the model does not say which opset of ONNX it uses")
    if opset > onnx.defs.onnx_opset_version():
        raise CompileError(f"opset {opset} needs a later release of the package onnx")
    return onnx.inliner.inline_local_functions(model) if model.functions else model


def list_inputs(model: ModelProto) -> list[onnx.ValueInfoProto]:
    weights = {x.name for x in model.graph.initializer}
    return [x for x in model.graph.input if x.name not in weights]


def _declare(
    program: Program, info: onnx.ValueInfoProto, shapes: Shapes, named: dict[str, Size]
) -> Array:
    kind, given = info.type.tensor_type, shapes.get(info.name)
    if not info.type.HasField("tensor_type"):
        raise ArgumentError("it is no tensor")
    if given is None and not kind.HasField("shape"):
        raise ArgumentError("its rank is unknown; give it in `shapes`")
    dims = [*kind.shape.dim]
    own = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None for dim in dims
    ]
    if given is not None and kind.HasField("shape"):
        _checks.shape("the shape given", given, own, "as in the model")
        given = [m if n is None else n for m, n in zip(own, given, strict=True)]
    value = program.argument(read_type(kind.elem_type), own if given is None else given)
    shape = [Symbolic.of(builder.dim(value, axis)) for axis in range(len(value.shape or ()))]
    for axis, dim in enumerate(dims):
        if dim.dim_param and isinstance(size := shape[axis], Symbolic):
            if (first := named.setdefault(dim.dim_param, size)) is not size:
                agree = builder.compare("eq", size.value, sizes.emit(first))
                builder.require(agree, f"the axes that are named {dim.dim_param!r} must be equal")
            shape[axis] = first
    return Array.of(value, shape)


def write(model: ModelProto, shapes: Shapes, known: Mapping[str, Known], strict: bool) -> Program:
    """The inputs that are `known` are no arguments."""
    _checks.flag("strict", strict)
    importer = _Importer(Program("main"), _read_opsets(model), ChainMap(dict(known)), strict)
    program, named = importer.program, dict[str, Size]()
    if unknown := shapes.keys() - (names := [x.name for x in list_inputs(model)]):
        raise ArgumentError(f"the model's inputs are {names}, and not {unknown.pop()!r}")
    for info in list_inputs(model):
        if info.name not in known:
            try:
                importer.values[info.name] = _declare(program, info, shapes, named)
            except ArgumentError as error:
                raise CompileError(f"the input {info.name!r} cannot be compiled: {error}") from None
            importer.origins[info.name] = frozenset([info.name])
    for info, x in zip(model.graph.output, importer.run(model.graph, is_model=True), strict=True):
        try:
            with naming(program, f"the output {info.name!r}"):
                program.result(Node(program, 0, []).lift(x).pack())
        except MALFORMED as error:
            raise CompileError(f"the output {info.name!r} cannot be compiled: {error}") from None
    return program


def build(program: Program, target: str | None, tuning_db: Any) -> Module:
    try:
        return _compiler.compile(str(program), target, tuning_db=tuning_db)
    except CompileError as error:
        lines = [f"{name} cannot be compiled: {why}" for name, why in find_culprits(error).items()]
        raise CompileError("\n".join(lines) or str(error)) from None


def translate(model: Source, *, shapes: Shapes | None = None, strict: bool = False) -> str:
    """The MLIR of the program that `compile` would compile."""
    return str(write(load(model), shapes or {}, {}, strict))


def compile(
    model: Source,
    target: str | None = None,
    *,
    shapes: Shapes | None = None,
    strict: bool = False,
    tuning_db: str | os.PathLike[str] | None = None,
) -> Module:
    """Compiles `model`, with its weights, as the function `main`, which takes its inputs in order.

    `shapes` fixes dynamic axes of inputs, by name. An extent of None stays as it is. `strict`
    keeps batch normalization out of the weights, and multiplies dequantized values as floats.
    """
    return build(write(load(model), shapes or {}, {}, strict), target, tuning_db)
