"""C expressions of a, b and c that between them need most opcodes, and operands for them."""

from dataclasses import dataclass

import numpy as np

DTYPES = {
    f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}") for kind in "iu" for bits in (8, 16, 32, 64)
}
DTYPES |= {f"f{bits}": np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)}
INTEGERS = [name for name in DTYPES if name[0] != "f"]
FLOATS = [name for name in DTYPES if name[0] == "f"]

PRELUDE = """
    typedef signed char i8; typedef short i16; typedef int i32; typedef long i64;
    typedef unsigned char u8; typedef unsigned short u16;
    typedef unsigned u32; typedef unsigned long u64;
    typedef _Float16 f16; typedef float f32; typedef double f64;
    #define VECTOR(T, n) T __attribute__((ext_vector_type(n)))
    #define E(name, ...) __builtin_elementwise_##name(__VA_ARGS__)
    #define SHIFT(x) ((x) & (sizeof(x) * 8 - 1))
    #define DIVISOR(x) ((x) == 0 || (x) == (typeof(x))-1 ? 3 : (x))
"""

INTEGER_LANEWISE = [
    "a + b - c", "a * b + c", "(a & b) | c", "a ^ b ^ c", "~(a ^ b)", "(a & b) | (~a & c)",
    "E(min, a, b)", "E(max, E(max, a, b), c)", "E(max, E(min, a, b), c)", "E(add_sat, a, b)",
    "E(sub_sat, a, b)", "a << (b & 7)", "a >> (b & 7)", "(a << 3) + b",
]  # fmt: skip
INTEGER_SCALAR = [
    "a / DIVISOR(b)", "a % DIVISOR(b)", "a / 7", "a >> SHIFT(b)", "a << SHIFT(b)", "a >> 3 & 15",
    "a < b ? a : c", "a >= b && a != c", "a == 5 || b > 100", "a < 0 ? -a : a", "a | b | c",
    "E(bitreverse, a)", "E(popcount, a)", "E(fshl, a, b, c)", "E(fshr, a, a, b)",
    "a < 3 ? 3 : a > 90 ? 90 : a", "a ? __builtin_clzl(a) : 7",
    "a ? __builtin_ctz(a | 1 << 30) : 7", "__builtin_bswap64(a) >> (64 - 8 * sizeof a)",
    "(__int128)a * b >> 8 * sizeof a", "(u32)(a & 0xffffff) * (u32)(b & 0xffffff) + (u32)c",
    "((i32)a << 8 >> 8) * ((i32)b << 8 >> 8) + c", "(i8)a + (u16)b * (i8)(c >> 8)",
    "__builtin_add_overflow(a, b, &c) + c", "__builtin_mul_overflow(a, b, &c)",
    "(a & ((1u << (b & 31)) - 1)) + c * 1234",
]  # fmt: skip
FLOAT_LANEWISE = [
    "a + b", "a - b", "-a * b", "a / b", "E(fma, a, -b, E(abs, c))", "a * 0.5f16 + 1",
    "a * 3.25f16", "E(floor, a)", "E(ceil, a)", "E(trunc, a)", "E(roundeven, a)", "E(round, a)",
    "E(sqrt, a)", "E(copysign, a, b)", "E(minimum, a, b)", "E(maximum, E(maximum, a, b), c)",
    # Adding zero hides which of two zeros was chosen, which C leaves open.
    "E(minnum, a, b) + 0", "E(maxnum, E(maxnum, a, b), c) + 0", "E(minnum, E(maxnum, a, b), c) + 0",
]  # fmt: skip
FLOAT_SCALAR = [
    "a < b ? a : c", "a <= b", "!(a > b)", "a != b", "__builtin_islessgreater(a, b)",
    "__builtin_isunordered(a, b)", "__builtin_isinf(a) + 2 * __builtin_isnormal(b)",
    "__builtin_isfpclass(a, 0x154)", "1 / a", "__builtin_ldexp(a, __builtin_isnan(b) + 3)",
    "E(minnum, E(maxnum, a, (typeof(a))0), (typeof(a))1) + 0",
]  # fmt: skip


@dataclass(frozen=True)
class Expression:
    text: str
    operand: str
    result: str
    width: int = 1

    def type_of(self, element):
        return element if self.width == 1 else f"VECTOR({element}, {self.width})"

    def statement(self):
        """Returns C that sets out[i] from in[3 * i] and the two operands after it."""
        operand, result = self.type_of(self.operand), self.type_of(self.result)
        return f"""
            typedef {operand} Operand; typedef {result} Result;
            GLOBAL Operand *operands = in; GLOBAL Result *results = out;
            Operand a = operands[3 * i], b = operands[3 * i + 1], c = operands[3 * i + 2];
            results[i] = {self.text};
        """


def all_expressions():
    for name in INTEGERS:
        yield from (Expression(text, name, name) for text in INTEGER_LANEWISE + INTEGER_SCALAR)
    for name in FLOATS:
        yield from (Expression(text, name, name) for text in FLOAT_LANEWISE + FLOAT_SCALAR)
    for name, width in (("i8", 4), ("u8", 4), ("i16", 2), ("u16", 4)):
        yield from (Expression(text, name, name, width) for text in INTEGER_LANEWISE)
        yield Expression(
            "__builtin_shufflevector(a, b, " + ("3, 0", "5, 0, 3, 6")[width // 4] + ")",
            name,
            name,
            width,
        )
    for name in ("f16", "f32"):
        yield from (Expression(text, name, name, 2) for text in FLOAT_LANEWISE)
        yield Expression("a.yx * b.xx - c.yy", name, name, 2)
    for source in DTYPES:
        for result in DTYPES:
            # An integer out of range is undefined in C.
            limit = (
                min(np.iinfo(DTYPES[result]).max // 2, 60000 if source == "f16" else 2**62)
                if result in INTEGERS
                else 0
            )
            low = -limit if result[0] == "i" else 0
            guarded = source in FLOATS and result in INTEGERS
            yield Expression(
                f"a > {low} && a < {limit} ? a : 1" if guarded else "a", source, result
            )
    yield Expression("E(fma, (f32)a, (f32)b, -(f32)c)", "f16", "f32")
    yield Expression("E(fma, (f32)a, (f32)b, 2.0f) * 1.0f", "f16", "f32")
    for source, result in (
        ("f32", "f16"),
        ("f16", "f32"),
        ("u8", "f32"),
        ("i8", "f16"),
        ("i32", "i8"),
    ):
        yield Expression(f"__builtin_convertvector(a, VECTOR({result}, 4))", source, result, 4)


def random_operands(rng, name, count):
    """Returns a mixture of any bit patterns, small numbers and the type's edge cases."""
    dtype = DTYPES[name]
    patterns = rng.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype)
    if name in INTEGERS:
        info = np.iinfo(dtype)
        small = rng.integers(-8, 120, count).astype(dtype)
        edges = np.array([0, 1, 5, info.min, info.max, info.max - 1, info.max // 2 + 1], dtype)
    else:
        info = np.finfo(dtype)
        # The hardware's IEEE mode gives signalling NaNs a meaning that C does not.
        patterns[np.isnan(patterns)] = np.nan
        small = (rng.integers(-40, 40, count) / rng.choice([2, 4, 7], count)).astype(dtype)
        edges = np.array(
            [0, 1, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal], dtype
        )
        edges = np.concatenate([edges, -edges])
    return np.choose(
        rng.choice([0, 0, 1, 1, 2], count), [patterns, small, rng.choice(edges, count)]
    )
