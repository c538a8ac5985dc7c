"""Builds one step of a Llama model as one ck function, from tokens to the next tokens.

A step takes any number of sequences, each with any number of new tokens, so the same code reads a
prompt and decodes. The letters are t for tokens, b for sequences, c for channels, h for the keys'
heads, g for the queries' heads that share one, and d for the elements of a head.
"""

import dataclasses

import numpy as np
from ck_mlir import builder
from ck_mlir.builder import Program, Value

PAGE = 16
DTYPE = "bf16"


@dataclasses.dataclass(frozen=True)
class Config:
    """Named as in a checkpoint's config.json."""

    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    rms_norm_eps: float
    rope_theta: float
    tie_word_embeddings: bool

    @property
    def head(self) -> int:
        return self.hidden_size // self.num_attention_heads


class Model:
    """The function's arguments are the lists of `__init__`, all caches, and then the `weights`."""

    def __init__(self, config: Config) -> None:
        self.config, self.program = config, Program("step")
        self.weights: list[str] = []
        # For each token: its number, its position in its sequence, and its row of the caches.
        tokens, positions, self.slots = (self.program.argument("i32", [None]) for _ in range(3))
        # For each sequence: its first token, its length with the new tokens, and its pages.
        self.starts, self.lengths = (self.program.argument("i32", [None]) for _ in range(2))
        self.pages = self.program.argument("i32", [None, None])
        cache = [None, config.num_key_value_heads, config.head]
        caches = [self.program.argument(DTYPE, cache) for _ in range(2 * config.num_hidden_layers)]

        self.cos, self.sin = self.angles(positions)
        table = self.weight("model.embed_tokens", config.vocab_size, config.hidden_size)
        # The residual stream is f32: a few of its channels are far larger than the others.
        x = builder.convert(builder.gather("vc,t->tc", table, tokens), "f32")
        for i in range(config.num_hidden_layers):
            x = self.attention(f"model.layers.{i}", x, *caches[2 * i : 2 * i + 2])
            x = self.mlp(f"model.layers.{i}", x)

        ends = builder.slice(self.starts, 0, 1, builder.dim(self.lengths, 0))
        x = builder.gather("tc,b->bc", x, builder.apply("arith.subi", ends, 1))
        if not config.tie_word_embeddings:
            table = self.weight("lm_head", config.vocab_size, config.hidden_size)
        logits = builder.gemm("bc,vc->bv", self.norm("model.norm", x), table)
        self.program.result(logits).result(builder.aggregate("argmax", "bv->b", logits))

    def weight(self, name: str, *shape: int) -> Value:
        self.weights.append(f"{name}.weight")
        return self.program.argument(DTYPE, shape)

    def angles(self, positions: Value) -> list[Value]:
        exponents = np.arange(0, self.config.head, 2, dtype=np.float32) / self.config.head
        speeds = self.program.constant(1 / self.config.rope_theta**exponents)
        angles = builder.map(
            "t,r->tr",
            [positions, speeds],
            lambda t, speed: builder.apply("arith.mulf", builder.convert(t, "f32"), speed),
        )
        return [builder.apply(name, angles) for name in ("math.cos", "math.sin")]

    def norm(self, name: str, x: Value) -> Value:
        gamma, epsilon = self.weight(name, self.config.hidden_size), self.config.rms_norm_eps
        return builder.rms_norm("tc,c->tc", x, gamma, over="c", epsilon=epsilon, dtype=DTYPE)[0]

    def linear(self, name: str, x: Value, width: int) -> Value:
        inner = builder.dim(x, 1)
        assert isinstance(inner, int)
        return builder.gemm("tc,nc->tn", x, self.weight(name, width, inner))

    def heads(self, name: str, x: Value, count: int) -> Value:
        rows = self.linear(name, x, count * self.config.head)
        return builder.expand(rows, [1, 2], [builder.dim(x, 0), count, self.config.head])

    def rotate(self, x: Value) -> Value:
        return builder.rotary("thd,tr,tr->thd", x, self.cos, self.sin, dtype=DTYPE)

    def append(self, cache: Value, rows: Value) -> Value:
        """Writes `rows` to the cache in place, and gives it as pages."""
        written = builder.scatter("shd,thd,t->shd", cache, rows, self.slots)
        self.program.result(written, alias=cache)
        slots, *head = (builder.dim(cache, axis) for axis in range(3))
        assert isinstance(slots, Value)
        pages = builder.apply("arith.divui", slots, PAGE)
        return builder.expand(written, [2, 1, 1], [pages, PAGE, *head])

    def attention(self, layer: str, x: Value, keys: Value, values: Value) -> Value:
        heads, shared = self.config.num_attention_heads, self.config.num_key_value_heads
        name, y = f"{layer}.self_attn", self.norm(f"{layer}.input_layernorm", x)
        q = self.rotate(self.heads(f"{name}.q_proj", y, heads))
        k = self.rotate(self.heads(f"{name}.k_proj", y, shared))
        v = builder.convert(self.heads(f"{name}.v_proj", y, shared), DTYPE)
        grouped = [builder.dim(x, 0), shared, heads // shared, self.config.head]
        o = builder.attention(
            "thgd,pkhd,pkhv->thgv",
            builder.expand(q, [1, 2, 1], grouped),
            self.append(keys, k),
            self.append(values, v),
            along="t",
            causal=True,
            bottom_right=True,
            sequences="b",
            query_offsets=self.starts,
            key_lengths=self.lengths,
            pages=("bp", self.pages),
        )
        y = self.linear(f"{name}.o_proj", builder.collapse(o, [1, 3]), self.config.hidden_size)
        return builder.apply("arith.addf", x, y)

    def mlp(self, layer: str, x: Value) -> Value:
        name, y = f"{layer}.mlp", self.norm(f"{layer}.post_attention_layernorm", x)
        gate = self.linear(f"{name}.gate_proj", y, self.config.intermediate_size)
        up = self.linear(f"{name}.up_proj", y, self.config.intermediate_size)
        y = builder.convert(
            builder.apply("arith.mulf", builder.activation("silu", gate), up), DTYPE
        )
        y = self.linear(f"{name}.down_proj", y, self.config.hidden_size)
        return builder.apply("arith.addf", x, y)
