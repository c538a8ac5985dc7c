"""Describes a kernel's arguments, its launch and what it must compute."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import triton
import triton.language as tl
from kernels import conv2d_nhwc, gemm, gemm_mx, softmax_rows

Json = dict[str, Any]
Triple = tuple[int, int, int]
Pair = tuple[int, int]


class Element(NamedTuple):
    """An element type: its NumPy / ml_dtypes name, Triton name and width."""

    numpy: str
    triton: str
    bits: int


ELEMENTS = {
    "f64": Element("float64", "fp64", 64),
    "f32": Element("float32", "fp32", 32),
    "f16": Element("float16", "fp16", 16),
    "bf16": Element("bfloat16", "bf16", 16),
    "i32": Element("int32", "i32", 32),
    "i8": Element("int8", "i8", 8),
    "e4m3": Element("float8_e4m3fn", "fp8e4nv", 8),
    "e5m2": Element("float8_e5m2", "fp8e5", 8),
    "e4m3fnuz": Element("float8_e4m3fnuz", "fp8e4b8", 8),
    "e5m2fnuz": Element("float8_e5m2fnuz", "fp8e5b16", 8),
    "e2m1": Element("float4_e2m1fn", "u8", 4),
    "e8m0": Element("float8_e8m0fnu", "u8", 8),
}

# By output type: two units in the last place of a narrow result, plus an allowance for
# the order of the sum and for hardware that flushes subnormal inputs.
TOLERANCES: dict[str, dict[str, float]] = {
    "f64": {"rtol": 1e-12, "atol": 1e-12},
    "f32": {"rtol": 1e-5, "atol": 2e-4},
    "f16": {"rtol": 2**-9, "atol": 2e-4},
    "bf16": {"rtol": 2**-6, "atol": 2e-4},
    "i32": {"rtol": 0, "atol": 0},
    "i8": {"rtol": 0, "atol": 0},
}


@dataclass(frozen=True)
class Tensor:
    """A buffer argument. Strides count elements."""

    role: Literal["input", "output", "inout"]
    element: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    fill: Json | None = None

    def describe(self) -> Json:
        """Return the manifest entry."""
        element = ELEMENTS[self.element]
        last = sum((n - 1) * s for n, s in zip(self.shape, self.strides, strict=True))
        return {
            "role": self.role,
            "dtype": element.numpy,
            "shape": self.shape,
            "strides": self.strides,
            "bytes": triton.cdiv((last + 1) * element.bits, 8),
            "fill": self.fill,
        }


@dataclass(frozen=True)
class Problem:
    """A kernel, the values it is launched with, and what it must compute."""

    kernel: triton.JITFunction
    arguments: Mapping[str, Tensor | int | float | None]
    constants: Json
    grid: Triple
    operation: Json
    tolerance: Mapping[str, float]


@dataclass(frozen=True)
class Tuning:
    """Compiler choices that change the code but not the result."""

    num_warps: int = 4
    num_stages: int = 2
    matrix_instr_nonkdim: int = 0
    kpack: int = 1
    waves_per_eu: int = 0
    buffer_ops: bool = True  # promise tensors under 2 GiB, which allows buffer_load/store
    async_copy: bool = False  # load straight from memory into LDS


@dataclass(frozen=True)
class Case:
    """One code object to build."""

    target: str
    name: str
    problem: Problem
    tuning: Tuning = field(default_factory=Tuning)


def _uniform(low: float, high: float) -> Json:
    return {"kind": "uniform", "low": low, "high": high}


def _integers(low: int, high: int, step: float = 1) -> Json:
    return {"kind": "integers", "low": low, "high": high, "step": step}


def _operand_fill(element: str) -> Json:
    if element == "i8":
        return _integers(-128, 127)
    if ELEMENTS[element].bits <= 8:
        # Coarse values keep every partial sum exact, whatever the adder's real width.
        return _integers(-16, 16, 0.125)
    return _uniform(-1, 1)


def _accumulator(element: str) -> str:
    return {"i8": "i32", "f64": "f64"}.get(element, "f32")


def _triton_type(element: str) -> tl.dtype:
    return tl.str_to_ty(ELEMENTS[element].triton, None)


def _matrix_strides(shape: Pair, order: str, pad: int) -> Pair:
    return (shape[1] + pad, 1) if order == "r" else (1, shape[0] + pad)


def _dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(itertools.accumulate(shape[:0:-1], int.__mul__, initial=1))[::-1]


def _tile_constants(tile: Triple) -> Json:
    return dict(zip(("tile_m", "tile_n", "tile_k"), tile, strict=True))


GEMM_FORMULAS = {
    "none": "c = a @ b",
    "requant": (
        "c = min(floor(max(a @ b + bias, 0) * scale + 0.5) + zero_point, 127)"
        "; bias and scale are per column"
    ),
    "tanh": "c = tanh(alpha * (a @ b) + bias); bias is per column",
    "silu": "c = t / (1 + exp(-t)) where t = alpha * (a @ b) + bias; bias is per column",
}


def gemm_problem(
    elements: str,
    shape: Triple,
    tile: Triple,
    *,
    out: str | None = None,
    order: str = "rcr",
    pad: int = 0,
    epilogue: str = "none",
    split_k: int = 1,
    precision: str = "ieee",
) -> Problem:
    """Describe a GEMM.

    `elements` is one operand type, or two joined by "_". `order` gives row- or
    column-major for a, b and c, and `pad` lengthens their leading dimensions.
    """
    a_type, _, b_type = elements.partition("_")
    acc = _accumulator(a_type)
    out = out or acc
    m, n, k = shape
    a_strides, b_strides, c_strides = (
        _matrix_strides(extent, major, pad)
        for extent, major in zip(((m, k), (k, n), (m, n)), order, strict=True)
    )
    # tf32 keeps 11 significant bits, so inputs with no more than that are unaffected.
    fill = _integers(-1024, 1024, 2**-10) if precision == "tf32" else _operand_fill(a_type)
    c = Tensor("output", out, (m, n), c_strides)
    operation: Json = {"kind": "gemm", "epilogue": epilogue, "accumulate": split_k > 1}
    operation["formula"] = GEMM_FORMULAS[epilogue]
    if split_k > 1:
        c = Tensor("inout", out, (m, n), c_strides, _integers(-8, 8))
        operation["formula"] = "c = c + a @ b; workgroups along z add their shares atomically"
    arguments: dict[str, Tensor | int | float | None] = {
        "a": Tensor("input", a_type, (m, k), a_strides, fill),
        "b": Tensor("input", b_type or a_type, (k, n), b_strides, fill),
        "c": c,
        **dict(zip("mnk", shape, strict=True)),
        **dict(zip(("a_row", "a_col"), a_strides, strict=True)),
        **dict(zip(("b_row", "b_col"), b_strides, strict=True)),
        **dict(zip(("c_row", "c_col"), c_strides, strict=True)),
        **dict.fromkeys(("bias", "scale", "alpha", "zero_point")),
    }
    if epilogue == "requant":
        arguments["bias"] = Tensor("input", "i32", (n,), (1,), _integers(-20000, 60000))
        # With these scales, float32 is exact for every result that does not saturate.
        arguments["scale"] = Tensor("input", "f32", (n,), (1,), _integers(33, 131, 2**-16))
        arguments["zero_point"] = -37
    elif epilogue != "none":
        arguments["bias"] = Tensor("input", "f32", (n,), (1,), _uniform(-1, 1))
        arguments["alpha"] = 0.375
    constants = _tile_constants(tile) | {
        "split_k": split_k,
        "acc_type": _triton_type(acc),
        "masked": any(size % step for size, step in zip(shape, tile, strict=True)),
        "precision": precision,
        "epilogue": epilogue,
    }
    grid = (triton.cdiv(m, tile[0]), triton.cdiv(n, tile[1]), split_k)
    return Problem(gemm, arguments, constants, grid, operation, TOLERANCES[out])


def mx_problem(elements: str, shape: Triple, tile: Triple) -> Problem:
    """Describe a microscaled GEMM whose shape is a multiple of its tile."""
    a_type, b_type = elements.split("_")
    m, n, k = shape
    fill = _integers(-12, 12, 0.5)
    scale_fill = {"kind": "powers_of_two", "low": -2, "high": 1}
    arguments: dict[str, Tensor | int] = {
        "a": Tensor("input", a_type, (m, k), (k, 1), fill),
        "b": Tensor("input", b_type, (k, n), (1, k), fill),
        "c": Tensor("output", "f32", (m, n), (n, 1)),
        "a_scale": Tensor("input", "e8m0", (m, k // 32), (k // 32, 1), scale_fill),
        "b_scale": Tensor("input", "e8m0", (n, k // 32), (k // 32, 1), scale_fill),
        "n": n,
    }
    constants = _tile_constants(tile) | {"k": k, "a_format": a_type, "b_format": b_type}
    formula = "c[i,j] = sum over k of a[i,k] * a_scale[i,k//32] * b[k,j] * b_scale[j,k//32]"
    operation = {"kind": "gemm_mx", "formula": formula}
    grid = (m // tile[0], n // tile[1], 1)
    return Problem(gemm_mx, arguments, constants, grid, operation, TOLERANCES["f32"])


def conv_problem(
    element: str,
    image: tuple[int, int, int, int],
    filters: Triple,
    tile: Triple,
    *,
    out: str | None = None,
    stride: int = 1,
    padding: int = 1,
    dilation: int = 1,
) -> Problem:
    """Describe a convolution of an NHWC `image` by (count, height, width) `filters`."""
    acc = _accumulator(element)
    out = out or acc
    batch, in_h, in_w, in_c = image
    out_c, taps_h, taps_w = filters
    out_h, out_w = (
        (size + 2 * padding - dilation * (taps - 1) - 1) // stride + 1
        for size, taps in ((in_h, taps_h), (in_w, taps_w))
    )
    weights = (*filters, in_c)
    result = (batch, out_h, out_w, out_c)
    fill = _operand_fill(element)
    arguments: dict[str, Tensor | int] = {
        "x": Tensor("input", element, image, _dense_strides(image), fill),
        "w": Tensor("input", element, weights, _dense_strides(weights), fill),
        "y": Tensor("output", out, result, _dense_strides(result)),
        **dict(zip(("batch", "in_h", "in_w", "in_c"), image, strict=True)),
        **dict(zip(("out_h", "out_w", "out_c"), result[1:], strict=True)),
    }
    window = {"stride": stride, "padding": padding, "dilation": dilation}
    constants = _tile_constants(tile) | window | {"taps_h": taps_h, "taps_w": taps_w}
    constants["acc_type"] = _triton_type(acc)
    formula = (
        "y[n,p,q,f] = sum over r,s,c of w[f,r,s,c] * x[n, p*stride - padding + r*dilation,"
        " q*stride - padding + s*dilation, c]; x is 0 outside its bounds"
    )
    operation = {"kind": "conv2d_nhwc", **window, "formula": formula}
    grid = (triton.cdiv(batch * out_h * out_w, tile[0]), triton.cdiv(out_c, tile[1]), 1)
    return Problem(conv2d_nhwc, arguments, constants, grid, operation, TOLERANCES[out])


def softmax_problem(element: str, shape: Pair, rows_per_group: int, pad: int = 0) -> Problem:
    """Describe a softmax along the rows of a matrix."""
    m, n = shape
    strides = _matrix_strides(shape, "r", pad)
    arguments: dict[str, Tensor | int] = {
        "x": Tensor("input", element, shape, strides, _uniform(-3, 3)),
        "y": Tensor("output", element, shape, strides),
        "m": m,
        "n": n,
        "pitch": strides[0],
    }
    constants = {"tile_m": rows_per_group, "tile_n": triton.next_power_of_2(n)}
    formula = "y[i,j] = exp(x[i,j]) / sum over l of exp(x[i,l])"
    operation = {"kind": "softmax_rows", "formula": formula}
    grid = (triton.cdiv(m, rows_per_group), 1, 1)
    tolerance = TOLERANCES[element] | {"atol": 1e-7}
    return Problem(softmax_rows, arguments, constants, grid, operation, tolerance)
