"""ResNet-18 in int8: weights with a scale per channel, activations with one per tensor.

The activations' ranges follow from the statistics of the batch normalizations, so no images are
needed to calibrate them. Activations after a ReLU are unsigned.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
# How many deviations from its mean the widest channel may go before it is clipped.
REACH = 4


@dataclasses.dataclass
class Layer:
    """`sums * scale + bias`, in steps of the result. `weights` are i8, with channels last."""

    weights: Array
    scale: Array
    bias: Array
    stride: int = 1

    @property
    def padding(self) -> int:
        return int(self.weights.shape[1]) // 2


@dataclasses.dataclass
class Block:
    """`relu(second(relu(first(x))) + shortcut(x) * shortcut_scale)`"""

    first: Layer
    second: Layer
    shortcut: Layer | None
    shortcut_scale: np.float32


@dataclasses.dataclass
class Network:
    """A pixel becomes an i8 by `pixel_scale` and `pixel_bias`, and a mean by `feature_scale`."""

    pixel_scale: Array
    pixel_bias: Array
    stem: Layer
    blocks: list[Block]
    feature_scale: np.float32
    classifier: Layer


def _quantize(weights: Array, bias: Array, step: float, result_step: float, stride: int) -> Layer:
    """`step` is what one unit of the input is worth."""
    rows = weights.reshape(len(weights), -1)
    unit = np.maximum(abs(rows).max(1), 1e-30) / 127
    whole = np.rint(rows / unit[:, None]).astype(np.int8).reshape(weights.shape)
    scale = (unit * step / result_step).astype(np.float32)
    return Layer(whole, scale, (bias / result_step).astype(np.float32), stride)


@dataclasses.dataclass
class _Normalized:
    """A convolution with its batch normalization, whose result has this mean and deviation."""

    weights: Array
    bias: Array
    mean: Array
    deviation: Array

    @staticmethod
    def read(tensors: Mapping[str, Array], conv: str, norm: str) -> "_Normalized":
        gamma, beta = tensors[f"{norm}.weight"], tensors[f"{norm}.bias"]
        variance = tensors[f"{norm}.running_var"]
        factor = gamma / np.sqrt(variance + 1e-5)
        weights = tensors[f"{conv}.weight"].transpose(0, 2, 3, 1) * factor[:, None, None, None]
        bias = beta - tensors[f"{norm}.running_mean"] * factor
        return _Normalized(weights, bias, beta, abs(factor) * np.sqrt(variance))

    @property
    def high(self) -> Array:
        return np.asarray(self.mean + REACH * self.deviation)

    def quantize(self, step: float, result_step: float, stride: int = 1) -> Layer:
        return _quantize(self.weights, self.bias, step, result_step, stride)


def quantize(tensors: Mapping[str, Array]) -> Network:
    """Takes the tensors under the names that timm and torchvision give them."""
    pixel_step = float((np.maximum(MEAN, 1 - MEAN) / DEVIATION).max()) / 127
    conv = _Normalized.read(tensors, "conv1", "bn1")
    high = conv.high
    step = float(high.max()) / 255
    stem, blocks = conv.quantize(pixel_step, step, stride=2), []

    for name in (f"layer{stage}.{block}" for stage in range(1, 5) for block in range(2)):
        first, second = (
            _Normalized.read(tensors, f"{name}.conv{i}", f"{name}.bn{i}") for i in "12"
        )
        shortcut, shortcut_step = None, step
        if f"{name}.downsample.0.weight" in tensors:
            conv = _Normalized.read(tensors, f"{name}.downsample.0", f"{name}.downsample.1")
            high = conv.high
            shortcut_step = float((abs(conv.mean) + REACH * conv.deviation).max()) / 127
            shortcut = conv.quantize(step, shortcut_step, stride=2)
        high = np.maximum(high, 0) + np.maximum(second.high, 0)
        inner_step, result_step = float(first.high.max()) / 255, float(high.max()) / 255
        blocks.append(
            Block(
                first.quantize(step, inner_step, stride=2 if shortcut else 1),
                second.quantize(inner_step, result_step),
                shortcut,
                np.float32(shortcut_step / result_step),
            )
        )
        step = result_step

    # A mean over the image stays far below the largest activation.
    finer = 4
    return Network(
        (1 / (255 * DEVIATION * pixel_step)).astype(np.float32),
        (-MEAN / DEVIATION / pixel_step).astype(np.float32),
        stem,
        blocks,
        np.float32(finer),
        _quantize(tensors["fc.weight"], tensors["fc.bias"], step / finer, 1, 1),
    )
