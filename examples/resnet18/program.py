"""Builds the quantized network as one ck function, from pixels to logits."""

from ck_mlir import builder
from ck_mlir.builder import Program, Value
from network import Array, Layer, Network


def affine(x: Value, factor: Array, shift: Array) -> Value:
    """With a factor and a shift for each channel."""
    x = builder.scale(x, x.program.constant(factor), axes=[-1])
    return builder.bias(x, x.program.constant(shift), axes=[-1])


def quantize(x: Value, dtype: str, factor: float = 1) -> Value:
    """To ui8, this is also the ReLU."""
    return builder.requant(x, factor, dtype=dtype)


def convolve(x: Value, layer: Layer) -> Value:
    w = x.program.constant(layer.weights)
    sums = builder.conv("nhwc,kyxc->nhwk", x, w, stride=layer.stride, padding=layer.padding)
    return affine(sums, layer.scale, layer.bias)


def write(network: Network, size: int) -> str:
    """The images are square."""
    program = Program("resnet18")
    image = program.argument("ui8", (1, size, size, 3))
    x = quantize(affine(image, network.pixel_scale, network.pixel_bias), "i8")
    x = quantize(convolve(x, network.stem), "ui8")
    [x] = builder.pool("max", "nhwc->nhwc", x, window=3, stride=2, padding=1)
    for block in network.blocks:
        inner = quantize(convolve(x, block.first), "ui8")
        skipped = quantize(convolve(x, block.shortcut), "i8") if block.shortcut else x
        x, skipped = (
            convolve(inner, block.second),
            builder.scale(skipped, float(block.shortcut_scale)),
        )
        x = quantize(builder.apply("arith.addf", x, skipped), "ui8")

    x = builder.aggregate("mean", "nhwc->nc", x)
    x, last = quantize(x, "ui8", float(network.feature_scale)), network.classifier
    x = builder.gemm("nc,kc->nk", x, program.constant(last.weights))
    return str(program.result(affine(x, last.scale, last.bias)))
