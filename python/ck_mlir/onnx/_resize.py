"""Resizing, as a weighted sum of gathered elements along each axis in turn."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._graph import elementwise, indexing, reductions
from .._graph.arrays import Array, UnsupportedError
from .._graph.scalars import where, widen
from .._graph.sizes import divide
from ._registry import Known, Node, converts

ROUNDINGS: dict[str, Callable[[Known], Known]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


@dataclasses.dataclass(frozen=True)
class _Method:
    """The op's attributes."""

    mode: str = "nearest"
    coordinate_transformation_mode: str = "half_pixel"
    nearest_mode: str = "round_prefer_floor"
    cubic_coeff_a: float = -0.75
    antialias: int = 0
    exclude_outside: int = 0
    extrapolation_value: float = 0.0

    def locate(self, extent: int, count: int, scale: float, region: Sequence[float]) -> Known:
        """Each output's coordinate in the input."""
        i, length, (start, end) = np.arange(count), extent * scale, region
        centred, share = (i + 0.5) / scale - 0.5, i / (length - 1) if length > 1 else None
        own: Known = {
            "half_pixel": centred,
            "half_pixel_symmetric": centred + extent / 2 * (1 - count / length),
            "pytorch_half_pixel": centred if length > 1 else 0 * i - 0.5,
            "tf_half_pixel_for_nn": centred + 0.5,
            "asymmetric": i / scale,
            "align_corners": i * (extent - 1) / max(count - 1, 1),
            "tf_crop_and_resize": (
                start + (0 * i + 0.5 if share is None else share) * (end - start)
            )
            * (extent - 1),
        }[self.coordinate_transformation_mode]
        return own

    def list_taps(self, places: Known, extent: int, scale: float) -> tuple[Known, Known]:
        """The positions that each output reads, and their weights."""
        stretch, a = min(scale, 1) if self.antialias else 1, self.cubic_coeff_a
        radius = math.ceil((1 if self.mode == "linear" else 2) / stretch)
        positions = np.floor(places)[:, None] + np.arange(1 - radius, radius + 1)
        d = abs(positions - places[:, None]) * stretch
        near, far = ((a + 2) * d - a - 3) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a
        weights = (
            np.maximum(1 - d, 0) if self.mode == "linear" else np.where(d <= 1, near, far * (d < 2))
        )
        weights *= not self.exclude_outside or (positions >= 0) & (positions < extent)
        return positions.clip(0, extent - 1), weights / weights.sum(1, keepdims=True)

    def repeats(self, scale: float) -> bool:
        """Whether each element is just taken `scale` times, whatever the extent."""
        if self.coordinate_transformation_mode not in (
            "half_pixel",
            "asymmetric",
            "pytorch_half_pixel",
        ):
            return False
        if scale == 1 or self.mode != "nearest" or scale % 1:
            return scale == 1
        chosen = ROUNDINGS[self.nearest_mode](self.locate(2, 2 * int(scale), scale, (0, 1)))
        return bool((chosen == np.arange(2).repeat(int(scale))).all())


def _resize_axis(
    node: Node, x: Array, axis: int, places: Known, scale: float, method: _Method
) -> Array:
    extent, wide, later = x.shape[axis], widen(x.dtype), range(1 + axis - x.ndim, 0)
    assert isinstance(extent, int)
    if method.mode == "nearest":
        positions = ROUNDINGS[method.nearest_mode](places).clip(0, extent - 1)
        return indexing.gather(x, {axis: node.lift(positions.astype(np.int32))}, axis)
    positions, weights = method.list_taps(places, extent, scale)
    taps = indexing.gather(x, {axis: node.lift(positions.astype(np.int32))}, axis)
    factors = node.lift(weights.astype(wide.replace("f", "float"))).unsqueeze(*later)
    [sums] = reductions.reduce(
        lambda row, e, w: [row.sum(e * w)], [taps, factors], [axis + 1], [wide]
    )
    return sums.squeeze(axis + 1)


@converts("Resize", "Upsample", known=[1, 2, 3])
def _resize(
    node: Node,
    x: Array,
    roi: Any = None,
    scales: Any = None,
    sizes: Any = None,
    *,
    axes: Sequence[int] | None = None,
    keep_aspect_ratio_policy: str = "stretch",
    **attributes: Any,
) -> Array:
    if unknown := attributes.keys() - {field.name for field in dataclasses.fields(_Method)}:
        raise UnsupportedError(f"the attribute {unknown.pop()!r} is not supported")
    if node.opset < 11:
        roi, scales = None, scales or roi
        attributes |= {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    method, dtype = _Method(**attributes), x.dtype
    axes = [axis % x.ndim for axis in axes or range(x.ndim)]
    extents = [x.shape[axis] for axis in axes]
    if method.mode != "nearest" and not widen(dtype).startswith("f"):
        raise UnsupportedError("integers are resized only to the nearest")
    if sizes:
        scales = [_find_scale(n, m) for n, m in zip(extents, sizes, strict=True)]
        if keep_aspect_ratio_policy != "stretch":
            scales = [(min if keep_aspect_ratio_policy == "not_larger" else max)(scales)] * len(
                axes
            )
            sizes = [int(_get_static(n) * scales[0] + 0.5) for n in extents]
    outside = []
    for i, (axis, extent, scale) in enumerate(zip(axes, extents, scales, strict=True)):
        if method.repeats(scale):
            shape = [*x.shape]
            spread = x.unsqueeze(axis + 1).broadcast(
                [*shape[: axis + 1], int(scale), *shape[axis + 1 :]]
            )
            x = spread.reshape([*shape[:axis], extent * int(scale), *shape[axis + 1 :]])
            continue
        count = sizes[i] if sizes else int(_get_static(extent) * scale)
        is_cropped = method.coordinate_transformation_mode == "tf_crop_and_resize"
        places = method.locate(
            _get_static(extent), count, scale, roi[i :: len(axes)] if is_cropped else (0, 1)
        )
        if len(places) != extent or (places != np.arange(count)).any():
            x = _resize_axis(node, x, axis, places, scale, method)
        if is_cropped:
            outside.append(
                node.lift((places < 0) | (places > extent - 1)).unsqueeze(*range(1, x.ndim - axis))
            )
    for mask in outside:
        x = elementwise.apply(
            where, x.dtype, mask, node.number(method.extrapolation_value, x.dtype), x
        )
    return elementwise.cast(x, dtype)


def _get_static(size: Any) -> int:
    if not isinstance(size, int):
        raise UnsupportedError("a dynamic axis can only have each element repeated; fix its extent")
    return size


def _find_scale(extent: Any, count: Any) -> float:
    whole = divide(count, extent)
    return whole if isinstance(whole, int) else _get_static(count) / _get_static(extent)
