"""ONNX's back-end interface: `prepare`, `run_model`, `run_node` and `supports_device`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from .._cache import Memo
from .._errors import ArgumentError
from .._module import Module
from . import _importer


class Prepared(base.BackendRep):  # type: ignore[misc]
    """An input that gives a shape or an axis counts as a constant, so each value of it compiles."""

    def __init__(
        self, model: onnx.ModelProto, target: str | None = None, tuning_db: Any = None
    ) -> None:
        self._model, self._options = _importer.load(model), (target, tuning_db)
        self._inputs = _importer.list_inputs(self._model)
        self._known: set[str] = set()
        self._modules: Memo[Module] = Memo()

    def _compile(self, given: Mapping[str, Any]) -> Module:
        while True:
            known = {name: np.asarray(given[name]) for name in sorted(self._known)}
            shapes = {
                x.name: given[x.name].shape
                for x in self._inputs
                if x.type.HasField("tensor_type") and not x.type.tensor_type.HasField("shape")
            }
            key = *shapes.items(), *((name, x.shape, x.tobytes()) for name, x in known.items())
            if key in self._modules:
                return self._modules[key]
            try:
                self._modules[key] = _importer.build(
                    _importer.write(self._model, shapes, known, strict=False), *self._options
                )
            except _importer.UnknownValueError as error:
                if error.inputs <= self._known:
                    raise
                self._known |= error.inputs

    def run(self, inputs: Any) -> Any:
        """Takes the inputs in order or by name. The outputs can be read in both ways too."""
        names = [x.name for x in self._inputs]
        if not isinstance(inputs, Mapping):
            inputs = inputs if isinstance(inputs, list | tuple) else [inputs]
            inputs = dict(zip([*names, *range(len(inputs))], inputs, strict=False))
        if inputs.keys() != {*names}:
            raise ArgumentError(f"the model takes the {len(names)} inputs {names}, not {[*inputs]}")
        given = {
            name: np.asarray(x, order="C") if isinstance(x, np.ndarray | np.generic) else x
            for name, x in inputs.items()
        }
        function = self._compile(given)["main"]
        results = function(*(given[name] for name in names if name not in self._known))
        outputs = [x.name for x in self._model.graph.output]
        return base.namedtupledict("Outputs", outputs)(*(results if outputs[1:] else [results]))


def supports_device(device: str) -> bool:
    """Tensors of the host run on a GPU if there is one, and else on the simulator."""
    return device.partition(":")[0] == "CPU"


def prepare(model: onnx.ModelProto, device: str = "CPU", **options: Any) -> Prepared:
    """The options are `target` and `tuning_db`."""
    if not supports_device(device):
        raise ArgumentError(
            f"the device must be 'CPU', whatever GPU runs the kernels, not {device!r}"
        )
    return Prepared(model, **options)


def run_model(model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Any) -> Any:
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Any,
    device: str = "CPU",
    outputs_info: Any = None,
    *,
    opset_version: int | None = None,
    **options: Any,
) -> Any:
    given = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
    graph = helper.make_graph(
        [node],
        node.op_type,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in given.items()
        ],
        [*map(helper.make_empty_tensor_value_info, filter(None, node.output))],
    )
    opset = helper.make_opsetid("", opset_version or onnx.defs.onnx_opset_version())
    return run_model(helper.make_model(graph, opset_imports=[opset]), given, device, **options)
