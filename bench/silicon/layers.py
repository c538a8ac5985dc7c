"""Programs of a language model's layers. They need no PyTorch."""

from project import Program, builder

HIDDEN, WIDTH, EXPERTS, CHOSEN = 2048, 768, 128, 8


def build_mlp(tokens: int, hidden: int, width: int, schedule: str = "") -> Program:
    program = Program()
    shapes = (tokens, hidden), (2 * width, hidden), (hidden, width)
    x, merged, down = (program.argument("bf16", shape) for shape in shapes)
    both = builder.gemm("mk,nk->mn", x, merged)
    gate, up = (builder.slice(both, 1, start, width) for start in (0, width))
    x = builder.convert(builder.apply("arith.mulf", builder.activation("silu", gate), up), "bf16")
    return program.result(builder.gemm("mk,nk->mn", x, down, dtype="bf16", schedule=schedule))


def build_experts(tokens: int, _: str = "") -> Program:
    program = Program()
    x = program.argument("bf16", (tokens, HIDDEN))
    ids, weights = (program.argument(dtype, (tokens, CHOSEN)) for dtype in ("i32", "f32"))
    w1 = program.argument("bf16", (EXPERTS, 2 * WIDTH, HIDDEN))
    w2 = program.argument("bf16", (EXPERTS, HIDDEN, WIDTH))
    return program.result(builder.experts(x, ids, weights, w1, w2))


def build_attention_gradients(batch: int, heads: int, length: int, size: int) -> Program:
    program, layout = Program(), "bhqd,bhkd,bhkv->bhqv"
    q, k, v, do = (program.argument("bf16", (batch, heads, length, size)) for _ in range(4))
    o, lse = builder.attention_with_lse(layout, q, k, v, causal=True)
    for gradient in builder.attention_bwd(layout, q, k, v, o, lse, do, causal=True):
        program.result(gradient)
    return program
