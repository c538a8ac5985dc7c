"""Blocks of common networks, as IREE's front ends import them."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

Array = np.typing.NDArray[Any]


def attend(q: Tensor, k: Tensor, v: Tensor, *, is_causal: bool, is_eager: bool) -> Tensor:
    """Takes and gives batch, position, head and element."""
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    if not is_eager:
        return functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal).transpose(1, 2)
    scores = q @ k.mT / q.shape[-1] ** 0.5
    if is_causal:
        scores = scores.masked_fill(torch.ones(scores.shape[-2:]).triu(1).bool(), -1e4)
    return (scores.softmax(-1) @ v).transpose(1, 2)


class Bert(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, *, is_eager: bool = False) -> None:
        super().__init__()
        self.is_eager = is_eager
        self.q, self.k, self.v, self.o = (nn.Linear(width, width) for _ in range(4))
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.first, self.second = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (layer(x).unflatten(-1, (-1, 64)) for layer in (self.q, self.k, self.v))
        seen = attend(q, k, v, is_causal=False, is_eager=self.is_eager)
        x = self.first(x + self.o(seen.flatten(2)))
        return self.second(x + self.mlp(x))


class Llama(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, length: int, *, is_eager: bool = False) -> None:
        super().__init__()
        self.is_eager, inner = is_eager, width * 11 // 4
        self.q, self.k, self.v, self.o = (nn.Linear(width, width, False) for _ in range(4))
        self.gate, self.up = (nn.Linear(width, inner, False) for _ in range(2))
        self.down = nn.Linear(inner, width, False)
        self.gammas = nn.ParameterList(torch.rand(width) + 0.5 for _ in range(2))
        angles = torch.arange(length)[:, None, None] / 1e4 ** (torch.arange(64) % 32 / 32)
        self.cos, self.sin = nn.Buffer(angles.cos()), nn.Buffer(angles.sin())

    def norm(self, x: Tensor, number: int) -> Tensor:
        wide = x.float()
        unit = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)
        return self.gammas[number] * unit.to(x.dtype)

    def rotate(self, x: Tensor) -> Tensor:
        return x * self.cos + torch.cat((-x[..., 32:], x[..., :32]), -1) * self.sin

    def forward(self, x: Tensor) -> Tensor:
        y = self.norm(x, 0)
        q, k, v = (layer(y).unflatten(-1, (-1, 64)) for layer in (self.q, self.k, self.v))
        seen = attend(self.rotate(q), self.rotate(k), v, is_causal=True, is_eager=self.is_eager)
        x = x + self.o(seen.flatten(2))
        y = self.norm(x, 1)
        return x + self.down(functional.silu(self.gate(y)) * self.up(y))


def conv_norm(inputs: int, outputs: int, taps: int, stride: int = 1, groups: int = 1) -> nn.Module:
    norm = nn.BatchNorm2d(outputs)
    norm.running_mean.normal_(0, 0.1)
    norm.running_var.uniform_(0.25, 0.5)
    conv = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, groups=groups, bias=False)
    return nn.Sequential(conv, norm)


class Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, *layers: nn.Module, skip: nn.Module | None = None) -> None:
        super().__init__()
        self.layers, self.skip = nn.Sequential(*layers), skip or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x) + self.skip(x)


def build_mobilenet(width: int) -> nn.Module:
    """Two inverted residuals of MobileNetV2, the first with a stride."""

    def layers(inputs: int, stride: int) -> list[nn.Module]:
        wide = 6 * inputs
        depthwise = conv_norm(wide, wide, 3, stride, wide)
        return [
            conv_norm(inputs, wide, 1),
            nn.ReLU6(),
            depthwise,
            nn.ReLU6(),
            conv_norm(wide, 32, 1),
        ]

    return nn.Sequential(*layers(width, 2), Residual(*layers(32, 1)))


def build_resnet18(width: int) -> nn.Module:
    layers = [conv_norm(3, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    for stride in (1, 1, 2, 1, 2, 1, 2, 1):
        inputs, width = width, width * stride
        skip = conv_norm(inputs, width, 1, 2) if stride == 2 else None
        inner = conv_norm(inputs, width, 3, stride), nn.ReLU(), conv_norm(width, width, 3)
        layers += [Residual(*inner, skip=skip), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 1000))


def build_decoder(width: int) -> nn.Module:
    """Of a U-Net."""
    up = nn.ConvTranspose2d(width, width // 2, 4, 2, 1)
    return nn.Sequential(
        up, nn.GroupNorm(8, width // 2), nn.SiLU(), nn.Conv2d(width // 2, 16, 3, 1, 1)
    )


def export_with_turbine(module: nn.Module, x: Tensor, path: Path) -> Tensor:
    from iree.turbine import aot

    aot.export(module.half(), x.half()).save_mlir(path)
    return x.half()


def export_in_int8(module: nn.Module, x: Tensor, path: Path) -> Tensor:
    """By way of ONNX, with ONNX Runtime's QDQ quantization."""
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
        left: Iterator[dict[str, Array]] = iter([{"x": x.numpy()}])

        def get_next(self) -> dict[str, Array] | None:
            return next(self.left, None)

    onnx = path.with_suffix(".onnx")
    torch.onnx.export(module, (x,), onnx, input_names=["x"], dynamo=False, opset_version=17)
    quantization.quantize_static(onnx, onnx, Samples())
    importer = sys.executable, "-m", "iree.compiler.tools.import_onnx"
    subprocess.run([*importer, onnx, "-o", path], check=True)
    return x


@dataclass(frozen=True)
class Model:
    build: Callable[[], nn.Module]
    shape: tuple[int, ...]
    export: Callable[[nn.Module, Tensor, Path], Tensor] = export_with_turbine

    def save(self, path: Path) -> Array:
        """Writes the model's MLIR, and returns an input for it."""
        torch.manual_seed(0)
        return np.asarray(self.export(self.build().eval(), torch.randn(self.shape), path))


def list_models(*, are_small: bool) -> dict[str, Model]:
    """The small ones are quick to simulate."""
    bert, llama = ((2, 40, 128), (1, 48, 128)) if are_small else ((8, 512, 768), (1, 2048, 2048))
    batch, size, width = (1, 64, 16) if are_small else (16, 224, 64)
    image = batch, 3, size, size
    return {
        "bert": Model(partial(Bert, bert[2]), bert),
        "bert-eager": Model(partial(Bert, bert[2], is_eager=True), bert),
        "llama": Model(partial(Llama, llama[2], llama[1]), llama),
        "llama-eager": Model(partial(Llama, llama[2], llama[1], is_eager=True), llama),
        "mobilenet": Model(partial(build_mobilenet, 24), (2 * batch, 24, size // 4, size // 4)),
        "resnet18": Model(partial(build_resnet18, width), image),
        "resnet18-int8": Model(partial(build_resnet18, width), image, export_in_int8),
        "decoder": Model(
            partial(build_decoder, 2 * width), (batch, 2 * width, size // 8, size // 8)
        ),
    }
