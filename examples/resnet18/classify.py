"""Classifies an image with ResNet-18 in int8, all of it in one code object."""

import argparse
import json
import sys
import time
from pathlib import Path

import ck_mlir as ck
import cpu
import network
import numpy as np
import program
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors import SafetensorError
from safetensors.numpy import load_file

WEIGHTS = "timm/resnet18.a1_in1k"
# A model whose configuration names the classes of ImageNet.
CLASS_NAMES = "microsoft/resnet-50"
SIZE, CROPPED_SHARE = 224, 0.95


def read_image(path: Path) -> network.Array:
    """The middle of the image, upright and as the network was evaluated."""
    with Image.open(path) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    half = min(image.size) * CROPPED_SHARE / 2
    x, y = image.width / 2, image.height / 2
    box = (x - half, y - half, x + half, y + half)
    return np.array(image.convert("RGB").resize((SIZE, SIZE), Image.Resampling.BICUBIC, box))


def read_network(path: Path | None) -> network.Network:
    path = path or Path(hf_hub_download(WEIGHTS, "model.safetensors"))
    try:
        return network.quantize(load_file(path))
    except (KeyError, ValueError, SafetensorError) as error:
        raise OSError(f"{path} does not hold the weights of ResNet-18: {error}") from None


def read_class_names() -> dict[str, str]:
    """None if they cannot be had: the classes' numbers are shown anyway."""
    try:
        return dict(
            json.loads(Path(hf_hub_download(CLASS_NAMES, "config.json")).read_text())["id2label"]
        )
    except OSError:
        return {}


def classify(options: argparse.Namespace) -> int:
    image, quantized = read_image(options.image), read_network(options.weights)
    start = time.perf_counter()
    module = ck.compile(program.write(quantized, SIZE), options.target)
    compiled = time.perf_counter()
    [logits] = module.resnet18(image[None])
    print(f"compiled for {module.target} in {compiled - start:.1f} s", end=", ")
    print(f"and ran in {time.perf_counter() - compiled:.1f} s")
    if options.save:
        module.save(options.save)

    names, powers = read_class_names(), np.exp(logits - logits.max())
    for number in np.argsort(-logits)[:5]:
        share = powers[number] / powers.sum()
        print(f"{share:6.1%}  logit {logits[number]:6.2f}  {number:3} {names.get(str(number), '')}")
    wrong = np.count_nonzero(logits != cpu.compute_logits(quantized, image))
    print(f"{len(logits) - wrong} of {len(logits)} logits are exactly those of the CPU")
    return 2 if wrong else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path)
    parser.add_argument("--target", help="by default the GPU found, else gfx942 on the simulator")
    parser.add_argument("--weights", type=Path, help=f"a .safetensors file, instead of {WEIGHTS}")
    parser.add_argument("--save", type=Path, help="where to write the code object")
    try:
        return classify(parser.parse_args())
    except (OSError, Image.DecompressionBombError, ck.Error) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
