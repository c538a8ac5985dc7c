"""The quantized network in NumPy. Its sums are exact, and it rounds where the kernels do."""

import numpy as np
from network import Array, Layer, Network
from numpy.lib.stride_tricks import sliding_window_view


def _round(x: Array, dtype: type[np.int8 | np.uint8]) -> Array:
    """To an unsigned type, this is also the ReLU."""
    return np.asarray(np.clip(np.rint(x), np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)


def _windows(x: Array, size: int, stride: int) -> Array:
    """The axes are h, w, c, y and x."""
    padded = np.pad(x, [(size // 2,) * 2] * 2 + [(0, 0)])
    return sliding_window_view(padded, (size, size), (0, 1))[::stride, ::stride]


def _finish(sums: Array, layer: Layer) -> Array:
    return np.asarray(sums.astype(np.float32) * layer.scale + layer.bias)


def _convolve(x: Array, layer: Layer) -> Array:
    windows = _windows(x.astype(np.float64), layer.weights.shape[1], layer.stride)
    return _finish(np.tensordot(windows, layer.weights, ([3, 4, 2], [1, 2, 3])), layer)


def compute_logits(network: Network, image: Array) -> Array:
    x = _round(image.astype(np.float32) * network.pixel_scale + network.pixel_bias, np.int8)
    x = _windows(_round(_convolve(x, network.stem), np.uint8), 3, 2).max((3, 4))
    for block in network.blocks:
        inner = _round(_convolve(x, block.first), np.uint8)
        skipped = _round(_convolve(x, block.shortcut), np.int8) if block.shortcut else x
        skipped = skipped.astype(np.float32) * block.shortcut_scale
        x = _round(_convolve(inner, block.second) + skipped, np.uint8)
    means = x.sum((0, 1)).astype(np.float32) / np.float32(x.shape[0] * x.shape[1])
    features = _round(means * network.feature_scale, np.uint8)
    return _finish(network.classifier.weights @ features.astype(np.int64), network.classifier)
