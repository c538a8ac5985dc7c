"""Seeded random programs: any op, size, layout, type, epilogue, target and schedule."""

import math

import numpy as np
from oracle import CK_LAYOUTS, FLOAT8, Conv, Gemm, is_integer
from programs import PACKED, Placement, Program

from tools import TARGETS

# Multiplications per product, which keeps simulating cheaper than compiling.
MAX_WORK = 3_000_000
# Schedules to try. Some programs can meet few, so the last attempt fixes nothing.
ATTEMPTS = 20

OPERAND_TYPES = [
    *[(t, t) for t in ["f16", "f16", "f16", "i8", "i8", "i8", "bf16", "bf16", "f32", "f32", "f64"]],
    *[("ui8", "i8"), ("i8", "ui8"), ("ui8", "ui8"), ("bf16", "i8"), ("f32", "f16")],
    *[("fp8", "fp8"), ("fp8", "fp8"), ("f16", "fp8"), ("any", "any")],
]
ACTIVATIONS = ["relu", "relu6", "tanh", "sigmoid", "gelu", "fast_gelu", "silu", "hard_swish"]


def pick(rng, options):
    return options[rng.integers(len(options))]


def chance(rng, probability):
    return rng.random() < probability


def subset(rng, items, probability):
    return [item for item in items if chance(rng, probability)]


def shuffled(rng, letters):
    return "".join(rng.permutation(list(letters)))


def random_extent(rng, largest, allow_empty=True):
    """Unit, prime, aligned or ragged, and now and then empty."""
    if allow_empty and chance(rng, 0.01):
        return 0
    primes = [2, 3, 5, 7, 13, 17, 31, 37, 67, 127, 131, 257]
    aligned = [4, 8, 16, 24, 32, 48, 64, 96, 128, 192, 256]
    family = pick(rng, [[1], primes, primes, aligned, aligned, aligned, range(1, 300)])
    return pick(rng, [extent for extent in family if extent <= largest] or [largest])


def is_small(problem):
    work = problem.sum_length * math.prod(problem.shapes[2])
    return work <= MAX_WORK and all(math.prod(shape) <= 200_000 for shape in problem.shapes)


def random_gemm(rng):
    batch = "bc"[: pick(rng, [0, 0, 0, 1, 1, 2])]
    m, n, k = (letters[: pick(rng, [1] * 6 + [2, 2, 0])] for letters in ["mo", "np", "kl"])
    terms = [shuffled(rng, batch + m + k), shuffled(rng, batch + n + k)]
    terms.append(shuffled(rng, batch + m + n) if chance(rng, 0.4) else batch + m + n)
    while True:
        extents = {c: random_extent(rng, 5 if c in batch else 300) for c in batch + m + n + k}
        problem = Gemm("{},{}->{}".format(*terms), extents)
        if is_small(problem):
            return problem


def random_conv(rng, op, layouts=None, allow_empty=True):
    rank = pick(rng, [1, 2, 2, 2, 3])
    groups = pick(rng, [1, 1, 2, 3, 8])
    if not layouts:
        layouts = pick(rng, CK_LAYOUTS)
        if chance(rng, 0.25):
            layouts = ",".join(shuffled(rng, term) for term in layouts.split(","))
        if groups == 1 and chance(rng, 0.7):
            layouts = layouts.replace("g", "")

    def per_axis(options):
        return tuple(pick(rng, options) for _ in range(rank))

    while True:
        problem = Conv(
            op,
            layouts,
            groups,
            *(random_extent(rng, largest, allow_empty) for largest in (4, 130, 130)),
            filter=per_axis([1, 1, 2, 3, 3, 3, 4, 5, 7]),
            input=per_axis(range(1, [70, 20, 9][rank - 1])),
            stride=per_axis([1, 1, 1, 2, 2, 3, 4]),
            dilation=per_axis([1, 1, 1, 1, 2, 3]),
            pad_begin=per_axis([0, 0, 1, 1, 2, 4]),
            pad_end=per_axis([0, 0, 1, 1, 2, 4]),
        )
        if min(problem.output) > 0 and is_small(problem):
            return problem


def random_schedule(rng):
    """Each field is sensible, though the target may not be able to meet them together."""
    waves = pick(rng, [(1, 1), (1, 2), (2, 1), (2, 2), (2, 2), (4, 1), (1, 4), (2, 4)])
    tile = [count * pick(rng, [16, 32, 32, 48, 64]) for count in waves]
    tile.append(pick(rng, [16, 32, 32, 64, 64, 128]))
    fields = subset(rng, [f"tile = {tile}", f"waves = {list(waves)}"], 0.6)
    if chance(rng, 0.4):
        fields.append(f"instruction = {pick(rng, ['matrix', 'vector'])}")
    if chance(rng, 0.5):
        fields.append(f"split_k = {pick(rng, [1, 2, 2, 3, 4, 7])}")
        fields += subset(rng, ["atomics = true"], 0.3)
    elif chance(rng, 0.2):
        fields.append("grid = stream_k")
    if "grid = stream_k" not in fields:
        fields += subset(rng, ["grid = persistent"], 0.15)
    pipeline = [
        f"band = {pick(rng, [1, 2, 3, 8])}",
        f"copy = {pick(rng, ['registers', 'direct', 'direct', 'engine'])}",
        f"prefetch = {pick(rng, [1, 2, 3])}",
        f"buffers = {pick(rng, [1, 2, 3])}",
        f"transposing_reads = {pick(rng, ['true', 'false'])}",
        f"loaders = {pick(rng, [1, 2, 4])}",
        f"overlap = {pick(rng, ['none', 'interleave', 'ping_pong'])}",
        f"read_ahead = {pick(rng, ['true', 'false'])}",
    ]
    return ", ".join(fields + subset(rng, pipeline, 0.2))


class RandomProgram:
    """Program number `seed`. Another `attempt` changes nothing but its schedule."""

    def __init__(self, seed, attempt=0):
        self.rng = rng = np.random.default_rng(seed)
        self.target = pick(rng, TARGETS)
        self.attempt = attempt
        self.program = Program()
        self.is_dynamic = chance(rng, 0.25)
        self.schedule = ""
        if chance(rng, 0.5) and attempt < ATTEMPTS - 1:
            self.schedule = random_schedule(np.random.default_rng([seed, attempt, 1]))
        # An argument that the result may share, with its placement.
        self.residual = None
        # Whether correct kernels may differ in the value so far.
        self.may_differ = False

        value = self.add_product()
        for _ in range(pick(rng, [0, 1, 1, 2, 3])):
            value = self.add_elementwise(value)
        if chance(rng, 0.1):
            self.program.returns(value, self.place(value.shape, is_result=True))
            value = self.add_elementwise(value)
            self.residual = None
        if chance(rng, 0.1) and value.shape:
            value = self.add_second_product(value)
            self.residual = None

        if self.residual and self.residual[0].type == value.type and chance(rng, 0.7):
            self.program.returns(value, self.residual[1], alias=self.residual[0])
        else:
            self.program.returns(value, self.place(value.shape, is_result=True))

    def place(self, shape, is_result=False):
        rng = self.rng
        offset = pick(rng, [1, 2, 3, 4, 8]) if chance(rng, 0.1) else 0
        if not shape or chance(rng, 0.75):
            return Placement(offset=offset)
        order = list(range(len(shape)))
        if chance(rng, 0.3):
            rng.shuffle(order)
        strides, step = [0] * len(shape), pick(rng, [1, 1, 1, 1, 2])
        for axis in reversed(order):
            strides[axis] = step
            step = step * max(shape[axis], 1) + pick(rng, [0, 0, 0, 1, 8, 16])
        if not is_result and chance(rng, 0.2):
            strides[rng.integers(len(shape))] = 0
        dynamic = subset(rng, range(len(shape)), pick(rng, [0, 0.5, 1]))
        return Placement(tuple(strides), frozenset(dynamic), offset)

    def tensor(self, dtype, shape, dynamic=()):
        return self.program.argument(dtype, shape, dynamic, self.place(shape))

    def draw_problem(self):
        op = pick(self.rng, ["gemm", "gemm", "conv", "conv", "conv_bwd_data", "conv_bwd_weight"])
        return random_gemm(self.rng) if op == "gemm" else random_conv(self.rng, op)

    def add_product(self):
        rng, problem = self.rng, self.draw_problem()
        families = {
            "fp8": FLOAT8,
            "any": ["f64", "f32", "f16", "bf16", "i8", "ui8", "i32", *FLOAT8],
        }
        types = [pick(rng, families.get(name, [name])) for name in pick(rng, OPERAND_TYPES)]

        letters = sorted(set("".join(problem.terms)))
        open_letters = subset(rng, letters, self.is_dynamic and pick(rng, [0.4, 1]))
        geometry = subset(rng, list(problem.clauses), self.is_dynamic and 0.5)
        dynamic = [[i for i, c in enumerate(term) if c in open_letters] for term in problem.terms]
        a, b = (self.tensor(types[i], problem.shapes[i], dynamic[i]) for i in (0, 1))

        clauses = ""
        if set(types) <= {"i8", "ui8"} and chance(rng, 0.4):
            clauses = self.zero_points(problem)
        elif not any(map(is_integer, types)) and chance(rng, 0.15):
            computed = [pick(rng, ["tf32", "tf32", "f16", "bf16", *FLOAT8]) for _ in range(2)]
            clauses = f"compute({', '.join(computed[: pick(rng, [1, 1, 2])])})"

        self.may_differ = not all(map(is_integer, types))
        if all(map(is_integer, types)):
            dtype = pick(rng, ["i32", "i32", "i32", "i8", "ui8", "f32", "bf16"])
        else:
            own = [t for t in types if not is_integer(t) and set(types).isdisjoint({"i32"})]
            dtype = pick(rng, ["f32", "f32", "bf16", *own, *own])
        return self.program.product(
            problem,
            a,
            b,
            dtype,
            clauses=clauses,
            schedule=self.schedule,
            dynamic=dynamic[2],
            geometry=geometry,
        )

    def zero_points(self, problem):
        if problem.op == "gemm":
            channels = [c for c in problem.terms[1] if c not in problem.terms[0]]
        else:
            channels = [c for c in ("gk" if problem.op == "conv" else "gc") if c in problem.layout]
        shape = tuple(problem.shapes[2][problem.terms[2].index(c)] for c in channels)
        za = self.program.argument("i32", value=pick(self.rng, [0, 3, 100, 128, -77, 1000]))
        zb = self.program.argument("i32", pick(self.rng, [None, shape, (math.prod(shape),)]))
        return f"zero_points({za}, {zb} : i32, {zb.type})"

    def broadcast(self, x, dtype):
        """A scalar, or a tensor along some axes of `x`, and the clause that says which."""
        axes = subset(self.rng, range(len(x.shape)), 0.4)
        if not axes:
            return self.program.argument(dtype), ""
        dynamic = [i for i, axis in enumerate(axes) if axis in x.dynamic]
        return self.tensor(dtype, tuple(x.shape[axis] for axis in axes), dynamic), f" axes {axes}"

    def add_elementwise(self, x):
        rng, emit = self.rng, self.program.emit
        kind = pick(rng, ["bias", "scale", "activation", "requant", "residual"])
        if kind in ("bias", "residual") and is_integer(x.dtype) and self.may_differ:
            # Where a difference of one decides whether a sum wraps, any result would be right.
            kind = "scale"
        if kind == "activation":
            function = "relu" if is_integer(x.dtype) else pick(rng, ACTIVATIONS)
            self.may_differ |= function not in ("relu", "relu6")
            return emit(f"ck.activation {function} {x} : {{type}}", x)
        if kind == "residual" and x.dtype in ["i8", "i32", "f16", "bf16", "f32", "f64"]:
            placement = pick(rng, [PACKED, self.place(x.shape, is_result=True)])
            other = self.program.argument(x.dtype, x.shape, x.dynamic, placement)
            self.residual = other, placement
            op = pick(rng, ["addi", "subi"] if is_integer(x.dtype) else ["addf", "subf", "mulf"])
            return emit(f"arith.{op} {x}, {other} : {{type}}", x)
        if kind in ("bias", "residual"):
            bias, axes = self.broadcast(x, x.dtype)
            return emit(f"ck.bias {x}, {bias}{axes} : {{type}}, {bias.type}", x)

        scale, clauses = self.broadcast(x, "f32")
        if kind == "scale":
            head, dtype = "ck.scale", pick(rng, ["f32", "f32", "f16", "bf16"])
            takes_zero_point = is_integer(x.dtype)
        else:
            rounding = pick(rng, ["toward_zero", "nearest_even"])
            dtype = pick(rng, ["i8", "i8", "ui8", pick(rng, FLOAT8)])
            head = f"ck.requant {rounding if is_integer(dtype) else 'nearest_even'}"
            takes_zero_point = is_integer(dtype)
            if is_integer(dtype) and chance(rng, 0.2):
                clauses += " clamp [2, 101]"
        if takes_zero_point and chance(rng, 0.4):
            clauses += f" zero_point {self.program.argument('i32')}"
        return emit(f"{head} {x}, {scale}{clauses} : {x.type}, {scale.type} -> {{type}}", x, dtype)

    def add_second_product(self, x):
        """Multiplies along the last axis."""
        term = "abcdefgh"[: len(x.shape)]
        extents = dict(zip(term, x.shape, strict=True), z=random_extent(self.rng, 20))
        problem = Gemm(f"{term},z{term[-1]}->{term[:-1]}z", extents)
        last = len(term) - 1
        weights = self.tensor(x.dtype, problem.shapes[1], [1] if last in x.dynamic else [])
        dtype = "i32" if is_integer(x.dtype) else "f32"
        return self.program.product(problem, x, weights, dtype, dynamic=x.dynamic - {last})


def check(tools, seed, family=RandomProgram, target=None):
    """Returns None if program `seed` verifies, or else a reproducer with the symptom."""
    for attempt in range(ATTEMPTS):
        case = family(seed, attempt)
        program, options = case.program, [f"--target={target or case.target}", f"--seed={seed}"]
        done = tools.reported_run(
            program, "--verify", *options, *program.inputs, *program.options, status=None
        )
        errors = [line.partition("error:")[2] for line in done.err.splitlines()]
        if not (case.schedule and done.returncode == 1 and "schedule" in "".join(errors)):
            break
    symptom = done.err or f"exit status {done.returncode}"
    if done.returncode == 0:
        if not any(entry["verification"]["unbounded"] for entry in tools.report["results"]):
            return None
        symptom = "the reference has no bound for some elements"
    comments = "".join(f"// {line[:200]}\n" for line in symptom.splitlines()[:12])
    return f"{program.reproducer(*options)}{comments}"
