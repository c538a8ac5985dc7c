"""examples/llm beside the same models in transformers."""

import json
import sys

import ck_mlir as ck
import pytest

from tools import ROOT, execute

pytestmark = pytest.mark.full
EXAMPLE = ROOT / "examples/llm"


@pytest.fixture
def generate(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    import generate

    return generate


def save_random_model(folder, layers):
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    config = {"vocab_size": 300, "hidden_size": 192, "intermediate_size": 256, "rope_theta": 500.0}
    config |= {"num_attention_heads": 6, "num_key_value_heads": 2, "num_hidden_layers": layers}
    config |= {"rms_norm_eps": 1e-5, "tie_word_embeddings": False}
    torch.manual_seed(0)
    model = LlamaForCausalLM(LlamaConfig(**config, initializer_range=0.08))
    for x in model.parameters():
        x.data = (x.data + torch.randn_like(x) * (x.ndim == 1) / 4).bfloat16().float()
    model.save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps(config))
    return model


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_logits_of_a_batch(generate, tmp_path, target):
    """The second sequence reaches a new page while it decodes."""
    import torch

    model = save_random_model(tmp_path, layers=2)
    texts = [torch.randint(300, (length,)).tolist() for length in (37, 15, 1)]
    for logits, tokens in generate.Engine(tmp_path, target, "cpu").generate([*texts], 4):
        wanted = torch.stack([model(torch.tensor([text])).logits[0, -1] for text in texts])
        assert (logits - wanted).norm() < 0.02 * wanted.norm()
        assert tokens == logits.argmax(1).tolist()
        texts = [[*text, token] for text, token in zip(texts, tokens, strict=True)]


def test_kernels_of_a_layer(generate, tmp_path):
    counts = []
    for layers in (1, 2):
        save_random_model(tmp_path / str(layers), layers)
        ck.take_counters()
        for _ in generate.Engine(tmp_path / str(layers), "gfx942", "cpu").generate([[1, 2, 3]], 2):
            counts.append(len(ck.take_counters()))
    assert counts[2] - counts[0] <= 8 and counts[3] - counts[1] <= 8


def test_published_model(generate):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    question, folder = "What is the capital of France?", generate.find_folder(generate.MODEL)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    chat = [{"role": "user", "content": question}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    model = AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    tokens = model.generate(**prompt, max_new_tokens=8, do_sample=False)[0, -8:]
    out = execute(sys.executable, EXAMPLE / "generate.py", question, "--tokens", "8").out
    assert out.splitlines()[1] == tokenizer.decode(tokens, skip_special_tokens=True)
    assert "Paris" in out


def test_other_architectures_are_refused(generate, tmp_path):
    (tmp_path / "config.json").write_text('{"rope_scaling": {"factor": 2}}')
    with pytest.raises(ValueError, match="rope_scaling must be None"):
        generate.Engine(tmp_path, None, "cpu")
