"""What follows a product: its keyword arguments, and the ops that they stand for."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypedDict

from . import _checks, builder
from ._errors import ArgumentError
from ._frameworks import Shape, Tensor
from ._operands import Layout, coerce, shape_of
from ._tracing import trace
from ._types import is_float, real_of, size_of, type_name
from .builder import Value
from .builder._elementwise import Activation, Rounding
from .builder._layouts import indices_of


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
    scale_a: float | Tensor | None
    scale_b: float | Tensor | None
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
    tuning_db: Any
    dynamic: bool | None
    target: str | None


KEYWORDS = """These keywords apply in this order, and make one kernel:

compute: a type or a pair of types to round the operands to, such as "tf32".
zero_points: (za, zb), which are taken from 8-bit operands. zb may be per channel.
scale_a, scale_b: multiply the sum. Each is a number, or per row and per channel.
bias: is added. It is a number, or per channel.
scale: multiplies. It is a number, or per channel.
residual: a tensor of the result's shape, which is added.
activation: "relu", "relu6", "tanh", "sigmoid", "gelu", "fast_gelu", "silu" or "hard_swish".
epilogue, epilogue_inputs: a function of the value so far, and of these tensors and numbers.
requant: a `Requant`, which quantizes the result.
dtype: the result's type.
out: the tensor to write.

schedule: the fields of a schedule, as in {"tile": (128, 128, 32)}.
tuning_db: a file of schedules that `ck-run --tune` wrote.
dynamic: False keeps all sizes static, however often they change.
target: by default the GPU found, else gfx942.
"""


def _is_pair(x: object) -> bool:
    return isinstance(x, tuple | list) and len(x) == 2


def _check_requant(requant: object) -> None:
    if not isinstance(requant, Requant) or requant.scale is None:
        raise ArgumentError(f"requant must be a Requant with a scale, but is {requant!r}")
    _checks.choice("the rounding of requant", requant.rounding, Rounding)
    if requant.clamp is not None:
        _checks.integer_pair("the clamp of requant", requant.clamp)


def check_options(options: Options) -> None:
    """Checks what needs no shapes."""
    amounts = {name: options.get(name) for name in ("scale_a", "scale_b", "bias", "scale")}
    if options.get("dynamic") not in (None, False):
        raise ArgumentError(f"dynamic must be False or None, but is {options['dynamic']!r}")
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

    take: Callable[[str], Value]
    # Likewise, for what must be a scalar even if it is given as a tensor without axes.
    take_integer: Callable[[], Value]
    value: Value
    # The result's axes along which there is one value per channel.
    channel_axes: list[int]

    @property
    def shape(self) -> Shape:
        return shape_of("the result", self.value)

    @property
    def real(self) -> str:
        return real_of(self.value.dtype)

    def per_channel(self, name: str, scalar_type: str) -> tuple[Value, list[int]]:
        """The next argument, and the axes that it spans."""
        operand = self.take(scalar_type)
        if not operand.shape:
            return operand, []
        channels = tuple(self.shape[axis] for axis in self.channel_axes)
        if operand.shape != channels and set(operand.shape) == {1}:
            return builder.collapse(operand, []), []
        if len(channels) > 1 and operand.shape == (math.prod(channels),):
            operand = builder.expand(operand, [len(channels)], channels)
        if operand.shape != channels:
            raise ArgumentError(f"{name} must have the shape {channels}, but has {operand.shape}")
        return operand, self.channel_axes

    def take_scale(self, name: str) -> tuple[Value, list[int]]:
        scale, axes = self.per_channel(name, self.real)
        return scale if is_float(scale.dtype) else coerce(scale, self.real), axes

    def scale_sum(self, name: str, axes: list[int]) -> None:
        """By a scale that lies along `axes`, or has all axes of the result and broadcasts."""
        scale, term = self.take(self.real), indices_of(self.shape)
        if scale.shape == tuple(self.shape[axis] for axis in axes):
            own = "".join(term[axis] for axis in axes)
        elif set(scale.shape or ()) <= {1} or len(scale.shape or ()) == len(term):
            scale, own = builder.unbroadcast(scale, term, self.shape, name)
        else:
            wanted = tuple(self.shape[axis] for axis in axes)
            raise ArgumentError(f"{name} must have the shape {wanted}, but has {scale.shape}")
        scale = scale if is_float(scale.dtype) else coerce(scale, self.real)
        self.value = builder.scale(self.value, scale, [*map(term.index, own)], dtype=self.real)

    def add(self, operand: Value, axes: Sequence[int]) -> None:
        # NumPy's default types are wider than any sum but that of f64.
        if size_of(operand.dtype) >= 4 or operand.dtype in ("i1", "i16"):
            operand = coerce(operand, self.value.dtype)
        self.value = builder.bias(self.value, operand, axes)

    def map(self, function: Callable[..., Any], num_inputs: int) -> None:
        inputs = [self.value, *(self.take(self.real) for _ in range(num_inputs))]
        term = indices_of(self.shape)
        read = [builder.unbroadcast(x, term, self.shape, "an epilogue input") for x in inputs]
        operands, terms = zip(*read, strict=True)
        self.value = builder.map(f"{','.join(terms)}->{term}", operands, partial(trace, function))

    def requantize(self, requant: Requant) -> None:
        scale, axes = self.take_scale("the scale of requant")
        zero = None if requant.zero_point is None else self.take_integer()
        if zero and zero.shape is not None:
            raise ArgumentError("the zero point of requant must be one integer")
        self.value = builder.requant(
            self.value,
            scale,
            axes,
            rounding=requant.rounding,
            zero_point=zero,
            clamp=requant.clamp,
            dtype=requant.dtype,
        )

    def convert(self, dtype: str) -> None:
        """As a product converts its sum."""
        source = self.value.dtype
        if dtype == source:
            return
        if is_float(dtype):
            self.value = builder.scale(self.value, 1.0, dtype=dtype)
        elif source == "i32" and dtype == "i8":
            self.value = builder.convert(self.value, dtype)
        else:
            raise ArgumentError(f"the result is {source}; making it {dtype} takes requant")

    def build(self, options: Options, operand_types: list[str]) -> Value:
        """Takes the inputs in the order of `_native.Summary`."""
        rows = [axis for axis in range(len(self.shape)) if axis not in self.channel_axes]
        for name, axes in (("scale_a", rows), ("scale_b", self.channel_axes)):
            if options.get(name) is not None:
                self.scale_sum(name, axes)
        if options.get("bias") is not None:
            self.add(*self.per_channel("bias", self.value.dtype))
        if options.get("scale") is not None:
            self.value = builder.scale(self.value, *self.take_scale("scale"), dtype=self.real)
        if options.get("residual") is not None:
            residual = self.take(self.value.dtype)
            if residual.shape != self.shape:
                raise ArgumentError(
                    f"residual must have the shape {self.shape}, but has {residual.shape}"
                )
            self.add(residual, range(len(self.shape)))
        if activation := options.get("activation"):
            self.value = builder.activation(activation, self.value)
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
        self.convert(type_name(dtype, self.value.dtype))
        return self.value
