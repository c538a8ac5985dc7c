"""Answers prompts with a Llama model, all of it in one code object."""

import argparse
import dataclasses
import itertools
import json
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import ck_mlir as ck
import torch
from huggingface_hub import snapshot_download
from llama import PAGE, Config, Model
from safetensors import SafetensorError
from safetensors.torch import load_file
from transformers import AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# What a configuration must not change, since the program has only this form.
FIXED = {
    "model_type": "llama",
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_scaling": None,
    "rope_interleaved": False,
}


def find_folder(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    return Path(snapshot_download(name, allow_patterns=["*.json", "model.safetensors"]))


def read_config(path: Path) -> Config:
    stored = json.loads(path.read_bytes())
    for name, value in FIXED.items():
        if stored.get(name, value) != value:
            raise ValueError(f"{path}: {name} must be {value!r}, but is {stored[name]!r}")
    names = [field.name for field in dataclasses.fields(Config)]
    if missing := [name for name in names if name not in stored]:
        raise ValueError(f"{path} lacks {missing[0]}")
    return Config(*(stored[name] for name in names))


class Engine:
    def __init__(self, folder: Path, target: str | None, device: str) -> None:
        self.config, self.device = read_config(folder / "config.json"), device
        model, stored = Model(self.config), load_file(folder / "model.safetensors", device)
        if missing := [name for name in model.weights if name not in stored]:
            raise ValueError(f"the weights in {folder} lack {missing[0]}")
        self.weights = [stored[name].bfloat16() for name in model.weights]
        self.module = ck.compile(str(model.program), target)

    def generate(
        self, prompts: Sequence[Sequence[int]], count: int
    ) -> Iterator[tuple[torch.Tensor, list[int]]]:
        """Yields the logits and the likeliest next token of each prompt, `count` times."""
        entries = -(-(max(map(len, prompts)) + count) // PAGE)
        # The sequences' pages alternate, as they would if each were handed out when needed.
        pages = [[*range(b, entries * len(prompts), len(prompts))] for b in range(len(prompts))]
        shape = entries * len(prompts) * PAGE, self.config.num_key_value_heads, self.config.head
        caches = [
            torch.empty(shape, dtype=torch.bfloat16, device=self.device)
            for _ in range(2 * self.config.num_hidden_layers)
        ]
        logits = torch.empty(len(prompts), self.config.vocab_size, device=self.device)
        chosen = torch.empty(len(prompts), dtype=torch.int64, device=self.device)
        new, lengths = prompts, [0] * len(prompts)
        for _ in range(count):
            places = [(b, lengths[b] + i) for b, own in enumerate(new) for i in range(len(own))]
            lengths = [length + len(own) for length, own in zip(lengths, new, strict=True)]
            lists = (
                [*itertools.chain(*new)],
                [position for _, position in places],
                [pages[b][position // PAGE] * PAGE + position % PAGE for b, position in places],
                [0, *itertools.accumulate(map(len, new))],
                lengths,
                pages,
            )
            given = [torch.tensor(own, dtype=torch.int32, device=self.device) for own in lists]
            self.module.step(*given, *caches, *self.weights, out=(*caches, logits, chosen))
            yield logits, chosen.tolist()
            new = [[token] for token in chosen.tolist()]


def answer(options: argparse.Namespace) -> None:
    folder = find_folder(options.model)
    tokenizer, start = AutoTokenizer.from_pretrained(folder), time.perf_counter()
    engine = Engine(folder, options.target, "cuda" if torch.cuda.is_available() else "cpu")
    print(f"compiled for {engine.module.target} in {time.perf_counter() - start:.1f} s")
    if options.save:
        engine.module.save(options.save)

    chats = [[{"role": "user", "content": prompt}] for prompt in options.prompts]
    prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, return_dict=False)
    answers: list[list[int]] = [[] for _ in prompts]
    for _, tokens in engine.generate(prompts, options.tokens):
        for own, token in zip(answers, tokens, strict=True):
            if tokenizer.eos_token_id not in own:
                own.append(token)
        if all(tokenizer.eos_token_id in own for own in answers):
            break
    for own in answers:
        print(tokenizer.decode(own, skip_special_tokens=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", nargs="+", help="each is answered, all in one batch")
    parser.add_argument("--tokens", type=int, default=16, help="the most for each answer")
    parser.add_argument("--target", help="by default the GPU found, else gfx942 on the simulator")
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder")
    parser.add_argument("--save", type=Path, help="where to write the code object")
    options = parser.parse_args()
    if options.tokens < 1:
        parser.error("--tokens must be at least 1")
    try:
        answer(options)
    except (OSError, ValueError, SafetensorError, ck.Error) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
