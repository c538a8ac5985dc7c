"""What follows a product: its keyword arguments, and the ops that they stand for."""

import dataclasses
import math
import string
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from . import _checks
from ._errors import ArgumentError
from ._frameworks import Shape, Tensor
from ._source import Layout, Source, Value
from ._tracing import trace
from ._types import is_float, size_of, type_name

Activation = Literal["relu", "relu6", "tanh", "sigmoid", "gelu", "fast_gelu", "silu", "hard_swish"]
Rounding = Literal["nearest_even", "toward_zero"]


@dataclasses.dataclass(frozen=True, init=False)
class Requant:
    """`clamp(round(x * scale) + zero_point)`. The scale is a number, or one per channel."""

    scale: float | Tensor
    rounding: Rounding = "nearest_even"
    zero_point: int | Tensor | None = None
    dtype: Any = "i8"
    clamp: tuple[int, int] | None = None

    # A frozen dataclass's own takes a tenth of a cached call's time.
    def __init__(
        self,
        scale: float | Tensor,
        rounding: Rounding = "nearest_even",
        zero_point: int | Tensor | None = None,
        dtype: Any = "i8",
        clamp: tuple[int, int] | None = None,
    ) -> None:
        fields = self.__dict__
        fields["scale"], fields["rounding"], fields["zero_point"] = scale, rounding, zero_point
        fields["dtype"], fields["clamp"] = dtype, clamp


class Options(TypedDict, total=False):
    """The keyword arguments of every operator, in the order in which they apply."""

    compute: Any
    zero_points: tuple[int | Tensor | None, int | Tensor | None] | None
    bias: float | Tensor | None
    scale: float | Tensor | None
    residual: Tensor | None
    activation: Activation | None
    epilogue: Callable[..., Any] | None
    epilogue_inputs: Sequence[float | Tensor] | None
    requant: Requant | None
    dtype: Any
    out: Tensor | None
    schedule: Mapping[str, Any] | None
    target: str | None


def _is_pair(x: object) -> bool:
    return isinstance(x, tuple | list) and len(x) == 2


def _check_requant(requant: object) -> None:
    if not isinstance(requant, Requant) or requant.scale is None:
        raise ArgumentError(f"requant must be a Requant with a scale, but is {requant!r}")
    _checks.choice("the rounding of requant", requant.rounding, Rounding)
    clamp: Any = requant.clamp
    ends = clamp.tolist() if hasattr(clamp, "tolist") else clamp
    if clamp is not None and not (_is_pair(ends) and all(map(_checks.is_integer, ends))):
        raise ArgumentError(f"the clamp of requant must be two integers, but is {clamp!r}")


def check_options(options: Options) -> None:
    """Checks what needs no shapes."""
    amounts = {"bias": options.get("bias"), "scale": options.get("scale")}
    compute = options.get("compute")
    if isinstance(compute, tuple | list) and len(compute) not in (1, 2):
        raise ArgumentError(f"compute must be a type or a pair of types, but is {compute!r}")
    if (zeros := options.get("zero_points")) is not None:
        if not _is_pair(zeros):
            raise ArgumentError(f"zero_points must be a pair, but is {zeros!r}")
        amounts |= {"the first zero point": zeros[0], "the second zero point": zeros[1]}
    if (activation := options.get("activation")) is not None:
        _checks.choice("activation", activation, Activation)
    if (epilogue := options.get("epilogue")) is not None and not callable(epilogue):
        raise ArgumentError(f"epilogue must be a function, but is {epilogue!r}")
    if (inputs := options.get("epilogue_inputs")) is not None:
        if not isinstance(inputs, tuple | list) or any(x is None for x in inputs):
            raise ArgumentError("epilogue_inputs must be a list of tensors and numbers")
        if inputs and epilogue is None:
            raise ArgumentError("epilogue_inputs needs an epilogue")
    if (requant := options.get("requant")) is not None:
        _check_requant(requant)
        amounts["the scale of requant"] = requant.scale
        amounts["the zero point of requant"] = requant.zero_point
    # Elsewhere, `bias=True` asks for a bias, and does not add 1.
    for name, amount in amounts.items():
        if _checks.is_flag(amount):
            raise ArgumentError(f"{name} must be a number or a tensor, but is {amount}")


@dataclasses.dataclass
class Epilogue:
    """Applies the options to `value`. `take` gives the next input, and needs a scalar's type."""

    source: Source
    take: Callable[[str], Value]
    # Likewise, for what must be a scalar even if it is given as a tensor without axes.
    take_integer: Callable[[], Value]
    value: Value
    # The result's axes along which there is one value per channel.
    channel_axes: list[int]

    @property
    def shape(self) -> Shape:
        return self.value.shape or ()

    @property
    def real(self) -> str:
        return "f64" if self.value.dtype == "f64" else "f32"

    def apply(self, text: str, dtype: str | None = None) -> None:
        self.value = self.source.emit(text, dtype or self.value.dtype, self.shape)

    def per_channel(self, name: str, scalar_type: str) -> tuple[Value, str]:
        """The next argument, and its `axes` clause."""
        operand = self.take(scalar_type)
        if not operand.shape:
            return operand, ""
        channels = tuple(self.shape[axis] for axis in self.channel_axes)
        if operand.shape != channels and set(operand.shape) == {1}:
            text = f"tensor.collapse_shape {operand} [] : {operand.type} into $"
            return self.source.emit(text, operand.dtype, ()), ""
        if len(channels) > 1 and operand.shape == (math.prod(channels),):
            groups = f"[{list(range(len(channels)))}] output_shape {list(channels)}"
            text = f"tensor.expand_shape {operand} {groups} : {operand.type} into $"
            operand = self.source.emit(text, operand.dtype, channels)
        if operand.shape != channels:
            raise ArgumentError(f"{name} must have the shape {channels}, but has {operand.shape}")
        return operand, f" axes {self.channel_axes}"

    def add(self, operand: Value, axes: str) -> None:
        # NumPy's default types are wider than any sum but that of f64.
        if size_of(operand.dtype) >= 4 or operand.dtype in ("i1", "i16"):
            operand = self.source.cast(operand, self.value.dtype)
        self.apply(f"ck.bias {self.value}, {operand}{axes} : $, {operand.type}")

    def multiply(self, head: str, scale: Value, clauses: str, dtype: str) -> None:
        if not is_float(scale.dtype):
            scale = self.source.cast(scale, self.real)
        types = f"{self.value.type}, {scale.type} -> $"
        self.apply(f"{head} {self.value}, {scale}{clauses} : {types}", dtype)

    def map(self, function: Callable[..., Any], num_inputs: int) -> None:
        inputs = [self.value, *(self.take(self.real) for _ in range(num_inputs))]
        letters = string.ascii_lowercase[: len(self.shape)]
        read = [self.source.broadcast("an epilogue input", x, letters, self.shape) for x in inputs]
        operands, terms = zip(*read, strict=True)
        layout = f"{','.join(terms)}->{letters}"
        region, dtype = trace(function, [x.dtype for x in operands])
        names, types = ", ".join(map(str, operands)), ", ".join(x.type for x in operands)
        self.apply(f'ck.map "{layout}" {names} : {types} -> $ {region}', dtype)

    def requantize(self, requant: Requant) -> None:
        scale, clauses = self.per_channel("the scale of requant", self.real)
        if requant.zero_point is not None:
            if (zero := self.take_integer()).shape is not None:
                raise ArgumentError("the zero point of requant must be one integer")
            clauses += f" zero_point {zero}"
        if requant.clamp is not None:
            clauses += f" clamp {[int(end) for end in requant.clamp]}"
        self.multiply(f"ck.requant {requant.rounding}", scale, clauses, type_name(requant.dtype))

    def convert(self, dtype: str) -> None:
        """As a product converts its sum."""
        source = self.value
        if dtype == source.dtype:
            return
        if is_float(dtype):
            one = self.source.emit("arith.constant 1.0 : $", self.real, None)
            self.multiply("ck.scale", one, "", dtype)
        elif source.dtype == "i32" and dtype == "i8":
            self.apply(f"arith.trunci {source} : {source.type} to $", dtype)
        else:
            raise ArgumentError(f"the result is {source.dtype}; making it {dtype} takes requant")

    def build(self, options: Options, operand_types: list[str]) -> Value:
        """Takes the inputs in the order of `_native.Summary`."""
        if options.get("bias") is not None:
            self.add(*self.per_channel("bias", self.value.dtype))
        if options.get("scale") is not None:
            self.multiply("ck.scale", *self.per_channel("scale", self.real), self.real)
        if options.get("residual") is not None:
            residual = self.take(self.value.dtype)
            if residual.shape != self.shape:
                raise ArgumentError(
                    f"residual must have the shape {self.shape}, but has {residual.shape}"
                )
            self.add(residual, f" axes {list(range(len(self.shape)))}" if self.shape else "")
        if activation := options.get("activation"):
            self.apply(f"ck.activation {activation} {self.value} : $")
        if (function := options.get("epilogue")) is not None:
            self.map(function, len(options.get("epilogue_inputs") or ()))
        if requant := options.get("requant"):
            self.requantize(requant)

        dtype = options.get("dtype")
        if dtype is None and options.get("out") is not None:
            dtype = Layout.of(options["out"]).dtype
        floats = {name for name in operand_types if is_float(name) and size_of(name) > 1}
        if dtype is None and not requant and len(floats) == 1:
            dtype = floats.pop()
        self.convert(self.value.dtype if dtype is None else type_name(dtype))
        return self.value
