"""The ops' definitions in NumPy, written apart from both the compiler and the CPU reference."""

import dataclasses
import itertools
import math

import ml_dtypes
import numpy as np

DTYPES = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "i1": np.bool_,
    "i8": np.int8,
    "ui8": np.uint8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
}
FLOAT8 = [name for name in DTYPES if name.startswith("f8")]
# Kernels read these, and never write them.
STORAGE_ONLY = {
    "i4": ml_dtypes.int4,
    "ui4": ml_dtypes.uint4,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
}


def dtype_of(name):
    return (DTYPES | STORAGE_ONLY)[name]


def is_integer(dtype):
    return "f" not in dtype


def name_of(array):
    return next(name for name, dtype in (DTYPES | STORAGE_ONLY).items() if array.dtype == dtype)


def convert(values, dtype):
    """Converts as a product does: once, wrapping integers and saturating 8-bit floats."""
    values = np.asarray(values, np.float64)
    if is_integer(dtype):
        return values.astype(np.int64).astype(DTYPES[dtype])
    info = ml_dtypes.finfo(DTYPES[dtype])
    if dtype in FLOAT8:
        values = np.clip(values, -float(info.max), float(info.max))
    with np.errstate(over="ignore", invalid="ignore"):
        # ml_dtypes would round to f32 first.
        ulp = np.ldexp(1.0, np.maximum(np.frexp(values)[1] - 1, info.minexp) - info.nmant)
        return (np.rint(values / ulp) * ulp).astype(DTYPES[dtype])


def random(rng, shape, dtype):
    """Uses the type's whole range or precision, but no denormals, which hardware may flush."""
    if dtype in STORAGE_ONLY:
        codes = (124, 130) if dtype == "f8E8M0FNU" else (0, 16)
        return rng.integers(*codes, shape, np.uint8).view(STORAGE_ONLY[dtype])
    if is_integer(dtype):
        info = np.iinfo(DTYPES[dtype])
        return rng.integers(max(info.min, -30000), min(info.max, 30000) + 1, shape, DTYPES[dtype])
    return convert(rng.uniform(2**-6, 1, shape) * rng.choice([-1, 1], shape), dtype)


@dataclasses.dataclass
class Gemm:
    layout: str
    extents: dict

    op = "gemm"

    @property
    def terms(self):
        return self.layout.replace("->", ",").split(",")

    @property
    def shapes(self):
        return [tuple(self.extents[letter] for letter in term) for term in self.terms]

    @property
    def sum_length(self):
        return math.prod(self.extents[c] for c in self.terms[0] if c not in self.terms[2])

    @property
    def operations(self):
        return 2 * math.prod(self.shapes[2]) * self.sum_length

    @property
    def clauses(self):
        return {}

    def __call__(self, a, b):
        return np.einsum(self.layout, a.astype(np.float64), b.astype(np.float64), optimize=True)


# Which of the forward op's tensors each op's operands and result are.
ROLES = {"conv": "xwy", "conv_bwd_data": "ywx", "conv_bwd_weight": "yxw"}


@dataclasses.dataclass
class Conv:
    """`layouts` has the terms of the forward op's input, filter and output.

    A term may leave out a letter whose extent is 1.
    """

    op: str
    layouts: str
    g: int
    n: int
    k: int
    c: int
    filter: tuple
    input: tuple
    stride: tuple = ()
    dilation: tuple = ()
    pad_begin: tuple = ()
    pad_end: tuple = ()

    def __post_init__(self):
        rank = len(self.input)
        self.stride = self.stride or (1,) * rank
        self.dilation = self.dilation or (1,) * rank
        self.pad_begin = self.pad_begin or (0,) * rank
        self.pad_end = self.pad_end or (0,) * rank
        self.padded = tuple(map(sum, zip(self.pad_begin, self.input, self.pad_end, strict=True)))
        self.output = tuple(
            (self.padded[i] - self.reach(i)) // self.stride[i] + 1 for i in range(rank)
        )
        # The letters are given for three dimensions, and those not needed are dropped.
        unused = "dh"[: 3 - rank] + "zy"[: 3 - rank]
        terms = "".join(c for c in self.layouts if c not in unused).split(",")
        image, taps = "dhw"[-rank:], "zyx"[-rank:]
        self.term = dict(zip("xwy", terms, strict=True))
        self.plain_term = {"x": "gnc" + image, "w": "gkc" + taps, "y": "gnk" + image}
        self.plain_shape = {
            "x": (self.g, self.n, self.c, *self.input),
            "w": (self.g, self.k, self.c, *self.filter),
            "y": (self.g, self.n, self.k, *self.output),
        }

    def reach(self, axis):
        return self.dilation[axis] * (self.filter[axis] - 1) + 1

    @property
    def terms(self):
        return [self.term[role] for role in ROLES[self.op]]

    @property
    def layout(self):
        return "{},{}->{}".format(*self.terms)

    @property
    def shapes(self):
        return [
            tuple(self.plain_shape[role][self.plain_term[role].index(c)] for c in self.term[role])
            for role in ROLES[self.op]
        ]

    @property
    def sum_length(self):
        if self.op == "conv_bwd_weight":
            return self.n * math.prod(self.output)
        return (self.c if self.op == "conv" else self.k) * math.prod(self.filter)

    @property
    def operations(self):
        return 2 * math.prod(self.plain_shape["y"]) * self.c * math.prod(self.filter)

    @property
    def clauses(self):
        return {
            "strides": self.stride,
            "dilations": self.dilation,
            "pad_begin": self.pad_begin,
            "pad_end": self.pad_end,
        }

    def to_plain(self, role, array):
        """Orders the axes as g, n or k, channel, then the spatial ones."""
        term = self.term[role]
        order = [term.index(c) for c in self.plain_term[role] if c in term]
        return array.astype(np.float64).transpose(order).reshape(self.plain_shape[role])

    def from_plain(self, role, array):
        plain, term = self.plain_term[role], self.term[role]
        kept = [c for c in plain if c in term]
        array = array[tuple(slice(None) if c in term else 0 for c in plain)]
        return array.transpose([kept.index(c) for c in term])

    def __call__(self, a, b):
        first, second, result = ROLES[self.op]
        t = {
            first: self.to_plain(first, a),
            second: self.to_plain(second, b),
            result: np.zeros(self.plain_shape[result]),
        }
        x = np.pad(t["x"], [(0, 0)] * 3 + list(zip(self.pad_begin, self.pad_end, strict=True)))
        w, y = t["w"], t["y"]
        y_rows = y.reshape(self.g, self.n, self.k, math.prod(self.output))
        for tap in itertools.product(*map(range, self.filter)):
            steps = zip(tap, self.dilation, self.stride, self.output, strict=True)
            window = x[(..., *(slice(f * d, f * d + o * s, s) for f, d, s, o in steps))]
            x_rows = window.reshape(self.g, self.n, self.c, math.prod(self.output))
            weights = w[(..., *tap)][:, None]
            if result == "y":
                y += (weights @ x_rows).reshape(y.shape)
            elif result == "x":
                window += (weights.swapaxes(2, 3) @ y_rows).reshape(window.shape)
            else:
                w[(..., *tap)] = (y_rows @ x_rows.swapaxes(2, 3)).sum(1)
        inside = (slice(p, p + i) for p, i in zip(self.pad_begin, self.input, strict=True))
        return self.from_plain(result, {"x": x[(..., *inside)], "w": w, "y": y}[result])


CHANNELS_LAST = "ndhwgc,gkzyxc,ndhwgk"
GROUPS_FIRST = "gndhwc,gkzyxc,gndhwk"
CHANNELS_FIRST = "ngcdhw,gkczyx,ngkdhw"
# The layouts of Composable Kernel's backward tests.
CK_LAYOUTS = [GROUPS_FIRST, CHANNELS_LAST, "ngcdhw,gkzyxc,ngkdhw", CHANNELS_FIRST]


def bounds(problem, a, b, dtype, relative_error=0):
    """The least and greatest correct results, by the worst case of summing in any order."""
    exact = problem(a, b)
    if not is_integer(name_of(a)) or not is_integer(name_of(b)):
        unit = 2**-51 if np.float64 in (a.dtype, b.dtype) else 2**-23
        relative_error += (problem.sum_length + 1) * unit
    error = relative_error * problem(abs(a.astype(np.float64)), abs(b.astype(np.float64)))
    return convert(exact - error, dtype), convert(exact + error, dtype)


def assert_within(got, low, high):
    assert got.shape == low.shape
    got, low, high = (array.astype(np.float64) for array in (got, low, high))
    wrong = np.argwhere(~((low <= got) & (got <= high)))
    first = tuple(wrong[0]) if len(wrong) else None
    assert first is None, (
        f"{len(wrong)} of {got.size} are wrong; at {first}, "
        f"{got[first]} is not in [{low[first]}, {high[first]}]"
    )
