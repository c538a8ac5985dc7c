"""Problems from real models, which bench/cliffs.py models and bench/nvidia.py measures."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from products import LAYOUTS, conv
from project import Conv, Program, builder, oracle

DIRECTIONS = {"conv": "forward", "conv_bwd_data": "data", "conv_bwd_weight": "weight"}

# Groups, images, filters and channels of a group; the image's side; the filter's; the stride.
DENSE = {
    "ResNet-50 3x3 at 56": (1, 64, 64, 64, 56, 3, 1),
    "ResNet-50 3x3 at 14": (1, 128, 256, 256, 14, 3, 1),
    "ResNet-50 3x3 by 2": (1, 64, 128, 128, 56, 3, 2),
    "ResNet-50 1x1 at 28": (1, 64, 512, 128, 28, 1, 1),
    "ConvNeXt 1x1 at 7": (1, 256, 3072, 768, 7, 1, 1),
    "Stable Diffusion 3x3": (1, 16, 320, 320, 64, 3, 1),
    "VGG 3x3": (1, 16, 512, 512, 28, 3, 1),
    "DCGAN 4x4 by 2": (1, 32, 256, 128, 64, 4, 2),
}
NARROW = {
    "ConvNeXt 7x7": (128, 64, 1, 1, 56, 7, 1),
    "ConvNeXt 7x7 at 14": (512, 128, 1, 1, 14, 7, 1),
    "MobileNet 3x3": (144, 64, 1, 1, 56, 3, 1),
    "MobileNet 3x3 by 2": (96, 64, 1, 1, 112, 3, 2),
    "EfficientNet 5x5": (240, 128, 1, 1, 28, 5, 1),
    "ResNeXt by 4": (32, 128, 4, 4, 56, 3, 1),
    "ResNeXt by 8": (32, 128, 8, 8, 28, 3, 1),
}
# m, n and k.
ODD = {
    "GPT-2 logits": (LAYOUTS[0], 8192, 50257, 768),
    "BERT logits": (LAYOUTS[0], 4096, 30522, 768),
    "Whisper logits, by columns": (LAYOUTS[1], 1500, 51865, 1280),
    "GPT-2 logits' gradient": (LAYOUTS[1], 8192, 768, 50257),
}
LAYERS = {"Llama-3 8B up": (14336, 4096), "Qwen-2.5 32B up": (27648, 5120)}
NARROW_LAYERS = {"Llama-3 8B out": (4096, 4096), "BERT up": (3072, 768)}
FP8_LAYERS = {"DeepSeek-V3": (4096, 7168, 16384), "Qwen-3 32B": (8192, 6144, 5120)}


def list_convolutions(table: Mapping[str, tuple[int, ...]]) -> Iterator[tuple[str, Conv]]:
    for name, (*gnkc, side, taps, stride) in table.items():
        for op, direction in DIRECTIONS.items():
            problem = conv(op, oracle.CHANNELS_LAST, gnkc, (side, side), taps, stride)
            padding = ((taps - 1) // 2,) * 2
            yield f"{name}, {direction}", replace(problem, pad_begin=padding, pad_end=padding)


def with_dynamic_rows(n: int, k: int, schedule: str = "") -> Program:
    program = Program()
    a, b = program.argument("bf16", [None, k]), program.argument("bf16", [n, k])
    return program.result(builder.gemm(LAYOUTS[0], a, b, dtype="bf16", schedule=schedule))


def with_block_scales(m: int, n: int, k: int, dtype: str, schedule: str = "") -> Program:
    """As DeepSeek's: a scale for 128 of each row of the first operand, and for 128 by 128."""
    program = Program()
    operands = [
        builder.dequant(
            program.argument(dtype, [rows, k]),
            program.argument("f32", [rows // block, k // 128]),
            block=[block, 128],
            dtype="bf16",
        )
        for rows, block in [(m, 1), (n, 128)]
    ]
    return program.result(builder.gemm(LAYOUTS[0], *operands, dtype="bf16", schedule=schedule))


def with_4_bit_weights(m: int, n: int, k: int, schedule: str = "", name: str = "f") -> Program:
    """With a scale and a zero point for each 128."""
    program = Program(name)
    a, weights = program.argument("bf16", [m, k]), program.argument("ui4", [n, k])
    scale, zero = (program.argument(dtype, [n, k // 128]) for dtype in ("bf16", "ui4"))
    b = builder.dequant(weights, scale, zero, block=[1, 128], dtype="bf16")
    return program.result(builder.gemm(LAYOUTS[0], a, b, dtype="bf16", schedule=schedule))
