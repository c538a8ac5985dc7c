"""Writes the quantized network as one ck function, from pixels to logits."""

import dataclasses

import numpy as np
from network import Array, Layer, Network


@dataclasses.dataclass
class Value:
    name: str
    shape: tuple[int, ...]
    dtype: str

    def __str__(self) -> str:
        return self.name

    @property
    def type(self) -> str:
        return f"tensor<{''.join(f'{extent}x' for extent in self.shape)}{self.dtype}>"


class Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []

    def emit(self, text: str, shape: tuple[int, ...], dtype: str) -> Value:
        """The result's type ends the op."""
        result = Value(f"%{len(self.lines)}", shape, dtype)
        self.lines.append(f"  {result} = {text} {result.type}")
        return result

    def constant(self, array: Array | np.float32) -> Value:
        text = f'arith.constant dense<"0x{array.tobytes().hex()}"> :'
        return self.emit(text, array.shape, "i8" if array.dtype == np.int8 else "f32")

    def scale(self, x: Value, factor: Array | np.float32) -> Value:
        s, axes = self.constant(factor), f"axes [{len(x.shape) - 1}]" if factor.ndim else ""
        return self.emit(f"ck.scale {x}, {s} {axes} : {x.type}, {s.type} ->", x.shape, "f32")

    def affine(self, x: Value, factor: Array, shift: Array) -> Value:
        x, b = self.scale(x, factor), self.constant(shift)
        result = Value(f"%{len(self.lines)}", x.shape, "f32")
        axes = f"axes [{len(x.shape) - 1}]"
        self.lines.append(f"  {result} = ck.bias {x}, {b} {axes} : {x.type}, {b.type}")
        return result

    def round(self, x: Value, dtype: str, factor: float = 1) -> Value:
        """To ui8, this is also the ReLU."""
        s = self.constant(np.float32(factor))
        return self.emit(
            f"ck.requant nearest_even {x}, {s} : {x.type}, {s.type} ->", x.shape, dtype
        )

    def convolve(self, x: Value, layer: Layer) -> Value:
        w, (n, height, width, _) = self.constant(layer.weights), x.shape
        pad, stride = [layer.padding] * 2, layer.stride
        sums = self.emit(
            f'ck.conv "nhwc,kyxc->nhwk" {x}, {w} strides {[stride] * 2} pad_begin {pad}'
            f" pad_end {pad} : {x.type}, {w.type} ->",
            (n, height // stride, width // stride, len(layer.weights)),
            "i32",
        )
        return self.affine(sums, layer.scale, layer.bias)


def write(network: Network, size: int) -> str:
    """The images are square, and `size` is a multiple of 32."""
    out, image = Writer(), Value("%image", (1, size, size, 3), "ui8")
    x = out.round(out.affine(image, network.pixel_scale, network.pixel_bias), "i8")
    x = out.round(out.convolve(x, network.stem), "ui8")
    x = out.emit(
        f'ck.pool max "nhwc->nhwc" {x} window [3, 3] strides [2, 2] pad_begin [1, 1]'
        f" pad_end [1, 1] : {x.type} ->",
        (1, size // 4, size // 4, x.shape[3]),
        "ui8",
    )
    for block in network.blocks:
        inner = out.round(out.convolve(x, block.first), "ui8")
        skipped = out.round(out.convolve(x, block.shortcut), "i8") if block.shortcut else x
        x, skipped = out.convolve(inner, block.second), out.scale(skipped, block.shortcut_scale)
        x = out.round(out.emit(f"arith.addf {x}, {skipped} :", x.shape, "f32"), "ui8")

    x = out.emit(f'ck.aggregate mean "nhwc->nc" {x} : {x.type} ->', (1, x.shape[3]), "f32")
    x, last = out.round(x, "ui8", float(network.feature_scale)), network.classifier
    w = out.constant(last.weights)
    x = out.emit(f'ck.gemm "nc,kc->nk" {x}, {w} : {x.type}, {w.type} ->', (1, w.shape[0]), "i32")
    x = out.affine(x, last.scale, last.bias)
    head = f"func.func @resnet18({image}: {image.type}) -> {x.type} {{"
    return "\n".join([head, *out.lines, f"  return {x} : {x.type}", "}\n"])
