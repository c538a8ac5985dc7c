"""The values that a correct kernel may hold, as float64 intervals. See docs/numerics.md."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

# In the order of CKType.
DTYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8E4M3FNUZ": torch.float8_e4m3fnuz,
    "f8E5M2FNUZ": torch.float8_e5m2fnuz,
    "f8E4M3FN": torch.float8_e4m3fn,
    "f8E5M2": torch.float8_e5m2,
    "i1": torch.bool,
    "i8": torch.int8,
    "ui8": torch.uint8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "index": torch.int64,
}
FRACTION_BITS = {"f64": 52, "f32": 23, "tf32": 10, "f16": 10, "bf16": 7}


def is_integer(dtype: str) -> bool:
    return "f" not in dtype


def get_unit(dtype: str) -> float:
    """One unit in the last place of 1."""
    return 2.0 ** -(int(dtype[5]) if dtype.startswith("f8") else FRACTION_BITS[dtype])


def get_smallest_normal(dtype: str) -> float:
    return float(torch.finfo(DTYPES.get(dtype, torch.float32)).tiny)


def snap(x: Tensor, dtype: str, direction: Callable[[Tensor], Tensor]) -> Tensor:
    """Moves to a multiple of the type's spacing at `x`."""
    binade = (x.view(torch.int64) & (0x7FF << 52)).view(torch.float64)
    spacing = binade.clamp(get_smallest_normal(dtype), 2.0**1000) * get_unit(dtype)
    return direction(x / spacing) * spacing


def round_float(x: Tensor, dtype: str) -> Tensor:
    """Rounds once, where PyTorch would go through f32. 8-bit floats saturate."""
    if dtype in ("f64", "f32"):
        return x.to(DTYPES[dtype]).double()
    largest = torch.finfo(DTYPES[dtype]).max
    if dtype.startswith("f8"):
        x = x.clamp(-largest, largest)
    x = snap(x, dtype, torch.round)
    return torch.where(x.abs() > largest, x * math.inf, x)


@dataclass(frozen=True)
class Interval:
    """An element with a NaN at either end has no bound. Exact values have `low is high`."""

    low: Tensor
    high: Tensor
    dtype: str

    @staticmethod
    def exact(values: Tensor, dtype: str) -> "Interval":
        return Interval(values, values, dtype)

    @staticmethod
    def around(values: list[Tensor], dtype: str) -> "Interval":
        low = high = values[0]
        for other in values[1:]:
            low, high = torch.minimum(low, other), torch.maximum(high, other)
        return Interval(low, high, dtype)

    @property
    def ends(self) -> list[Tensor]:
        return [self.low] if self.low is self.high else [self.low, self.high]

    @property
    def magnitude(self) -> Tensor:
        return torch.maximum(self.low.abs(), self.high.abs())

    @property
    def typical(self) -> float:
        """The mean magnitude, or 1 where there is none."""
        mean = float(self.low.nan_to_num(0, 0, 0).abs().mean())
        return mean if mean > 1e-9 else 1

    def map(self, function: Callable[[Tensor], Tensor], dtype: str = "") -> "Interval":
        """For a function that never falls."""
        ends = [function(end) for end in self.ends]
        return Interval(ends[0], ends[-1], dtype or self.dtype)

    def combine(self, other: "Interval", op: Callable[[Tensor, Tensor], Tensor]) -> "Interval":
        """For an op whose extremes are at the corners. The result is not yet rounded."""
        return Interval.around([op(a, b) for a in self.ends for b in other.ends], self.dtype)

    def widen(self, error: Tensor) -> "Interval":
        return Interval(self.low - error, self.high + error, self.dtype)

    def to(self, dtype: str) -> "Interval":
        if not is_integer(dtype):
            return self.map(lambda end: round_float(end, dtype), dtype)
        wrapped = self.map(lambda end: end.long().to(DTYPES[dtype]).double(), dtype)
        if self.low is self.high:
            return wrapped
        splits = wrapped.high - wrapped.low != self.high - self.low
        return wrapped.map(lambda end: end.masked_fill(splits, math.nan))

    def find_wrong(self, got: Tensor) -> tuple[str, int]:
        """Says which elements lie outside, if any, and counts those without a bound."""
        if got.shape != self.low.shape:
            return f"the shape is {list(got.shape)}, not {list(self.low.shape)}", 0
        unbounded = self.low.isnan() | self.high.isnan()
        wrong = ~((self.low <= got) & (got <= self.high) | unbounded)
        if not wrong.any():
            return "", int(unbounded.sum())
        places = wrong.nonzero()
        first = tuple(places[0].tolist())
        low, high, value = (float(tensor[first]) for tensor in (self.low, self.high, got))
        return (
            f"{len(places)} of {got.numel()} are wrong ({int(got[wrong].isnan().sum())} NaN), "
            f"within {places.amin(0).tolist()} to {places.amax(0).tolist()}; "
            f"at {list(first)}, {value:.9g} is not in [{low:.9g}, {high:.9g}]"
        ), int(unbounded.sum())
