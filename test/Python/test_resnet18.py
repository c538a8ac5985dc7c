"""examples/resnet18 on photographs, with the pretrained weights."""

import re
import sys
from pathlib import Path

import ck_mlir as ck
import numpy as np
import pytest

from tools import ROOT, execute

pytestmark = pytest.mark.full
EXAMPLE = ROOT / "examples/resnet18"


def photograph(name):
    import skimage

    return Path(skimage.__file__).parent / "data" / name


def compute_in_floats(tensors, image):
    """The network as it was trained."""
    import torch
    from torch.nn import functional

    t = {name: torch.tensor(array) for name, array in tensors.items()}

    def layer(x, conv, norm, stride=1):
        w, parts = t[f"{conv}.weight"], ("running_mean", "running_var", "weight", "bias")
        x = functional.conv2d(x, w, stride=stride, padding=w.shape[2] // 2)
        return functional.batch_norm(x, *(t[f"{norm}.{part}"] for part in parts))

    x = (image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    x = torch.tensor(x, dtype=torch.float32).permute(2, 0, 1)[None]
    x = functional.max_pool2d(layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for name in (f"layer{stage}.{block}" for stage in "1234" for block in "01"):
        stride = 2 if f"{name}.downsample.0.weight" in t else 1
        y = layer(x, f"{name}.conv1", f"{name}.bn1", stride).relu()
        x = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2) if stride == 2 else x
        x = (layer(y, f"{name}.conv2", f"{name}.bn2") + x).relu()
    return functional.linear(x.mean((2, 3)), t["fc.weight"], t["fc.bias"])[0].numpy()


@pytest.mark.parametrize(
    ("name", "target", "best"),
    [("chelsea.png", "gfx942", "cat|tabby"), ("coffee.png", "gfx1100", "espresso|cup")],
)
def test_a_photograph(tmp_path, name, target, best):
    saved, script = tmp_path / "resnet18.hsaco", EXAMPLE / "classify.py"
    out = execute(sys.executable, script, photograph(name), "--target", target, "--save", saved).out
    assert re.search(best, out.splitlines()[1])
    assert "1000 of 1000 logits are exactly those of the CPU" in out
    [function] = ck.load(saved).plan["functions"]
    assert function["arguments"] == [{"type": "ui8", "shape": [1, 224, 224, 3]}]


@pytest.mark.parametrize("name", ["chelsea.png", "coffee.png", "rocket.jpg", "camera.png"])
def test_quantizing_keeps_the_logits(monkeypatch, name):
    monkeypatch.syspath_prepend(EXAMPLE)
    import classify
    import cpu
    import network

    tensors = classify.load_file(classify.hf_hub_download(classify.WEIGHTS, "model.safetensors"))
    image = classify.read_image(photograph(name))
    got, wanted = (
        cpu.compute_logits(network.quantize(tensors), image),
        compute_in_floats(tensors, image),
    )
    assert np.corrcoef(got, wanted)[0, 1] > 0.97
    assert got.argmax() == wanted.argmax()


def test_bad_files_are_errors(tmp_path):
    text, script = tmp_path / "notes.png", EXAMPLE / "classify.py"
    text.write_text("neither an image nor weights")
    assert "cannot identify image" in execute(sys.executable, script, text, status=1).err
    done = execute(sys.executable, script, photograph("coffee.png"), "--weights", text, status=1)
    assert "does not hold the weights" in done.err
