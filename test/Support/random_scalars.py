"""Seeded scalar code, with data for which its result is defined to the last bit.

Back ends go wrong where they take several ops as one instruction, so most rules here write
an idiom that they look for: masked products, byte shuffles, a comparison with its selection.
"""

import random
from dataclasses import replace

import numpy as np
import oracle
from scalar_oracle import DIVISIONS, FORMATS, U64, encode, round_to, width_of, wrap
from scalar_programs import LETTERS, Node, ScalarProgram, evaluate, from_bits

STORED_INTEGERS = ["i8", "i16", "i32", "i32", "i64"]
WIDE_FLOATS = ["f16", "f16", "bf16", "bf16", "f32", "f32", "f32", "f64"]
SHAPES = [(24, 40), (16, 64), (7, 13), (4, 256), (33, 2)]
# Uniform operands have one value in each run.
RUNS, TRIED_RUNS = 6, 10

INTEGER_PREDICATES = ["eq", "ne", *(sign + p for sign in "su" for p in ("lt", "le", "gt", "ge"))]
FLOAT_PREDICATES = [order + p for order in "ou" for p in ("eq", "ne", "lt", "le", "gt", "ge")]
FLOAT_PREDICATES += ["ord", "uno"]
INTEGER_EXTREMES = ["maxsi", "minsi", "maxui", "minui"]
FLOAT_EXTREMES = ["maximumf", "minimumf", "maxnumf", "minnumf"]
SHIFTS = ["shli", "shrui", "shrsi"]
SPECIAL_FLOATS = [0.0, 1.0, 2.0, 0.5, 4.0, np.inf, np.nan, 0.0, 1.0, 255.0, 127.0, 1 / 2 / np.pi]


def special_floats(name):
    form = FORMATS[name]
    normal = 2.0**form.min_exponent
    denormal = normal * 2.0 ** (1 - form.precision)
    below_one = 1 - 2.0**-form.precision
    return [*SPECIAL_FLOATS, form.largest, normal, denormal, normal - denormal, below_one]


def float_bits(values, name):
    with np.errstate(all="ignore"):
        return encode(round_to(np.asarray(values, np.float64), name), name)


class Generator:
    def __init__(self, seed, place):
        self.random = random.Random(seed)
        self.pick, self.place = self.random.choice, place
        self.nodes, self.budget = [], self.pick([3, 5, 8, 12, 20])
        self.kinds = self.pick([["element"], ["element"] * 3 + [*LETTERS][2:], [*LETTERS][2:]])
        self.integers = STORED_INTEGERS + self.pick([[], [], ["i1"]])
        self.floats = WIDE_FLOATS + self.pick([[], [], [], oracle.FLOAT8])
        if place == "tensors":
            self.kinds = ["element"]
        elif self.chance(0.3):
            self.integers += [f"i{self.random.randint(2, 63)}" for _ in range(2)]
            self.integers += [self.pick(["i24", "index"])]
        # Few types make long chains of one, and many make casts.
        if self.chance(0.5):
            self.integers = self.random.sample(self.integers, 2)
            self.floats = self.random.sample(self.floats, 2)
        # Few rules meet each other often, and so do whole bytes.
        self.rules = [INTEGER_RULES, FLOAT_RULES]
        if self.chance(0.6):
            self.rules = [self.random.sample(every, self.pick([2, 3, 5])) for every in self.rules]
        self.takes_bytes = self.chance(0.25)

    def chance(self, probability):
        return self.random.random() < probability

    def make(self, op, name, *operands, detail=None, stored=""):
        self.nodes.append(Node(op, name, operands, detail, stored))
        return self.nodes[-1]

    def binary(self, ops, x, y):
        op = ops if isinstance(ops, str) else self.pick(ops)
        y = y if isinstance(y, Node) else self.constant(x.type, y)
        if op in ("addi", "muli", "andi", "ori", "addf", "mulf") and self.chance(0.5):
            x, y = y, x
        return self.make(op, x.type, x, y)

    def constant(self, name, value=None):
        width = width_of(name)
        if name in FORMATS:
            if value is None:
                other = self.pick([self.random.gauss(0, 9), 2.0 ** self.random.randint(-33, 65)])
                value = self.pick([other, *self.random.sample(special_floats(name), 3)])
                value *= self.pick([1, 1, -1])
            return self.make("constant", name, detail=float_bits([value], name).item())
        if value is None:
            power = 2 ** self.bit_count(width)
            small, large = self.random.randint(-16, 64), self.random.randrange(power)
            value = self.pick([0, 1, -1, small, large, power, power - 1, -power, power // 2 - 1])
        return self.make("constant", name, detail=value % 2**width)

    def bit_count(self, width):
        """From 1 to `width`, and often where an instruction's operand ends."""
        if self.takes_bytes and width >= 8:
            return 8 * self.random.randint(1, width // 8)
        usual = [n for n in (1, 4, 7, 8, 8, 15, 16, 16, 23, 24, 24, 25, 31, 32, 32) if n <= width]
        return self.pick(usual) if self.chance(0.65) else self.random.randint(1, width)

    def input(self, name, kind=None):
        kind = kind or self.pick(self.kinds)
        if self.place != "tensors" and kind != "product" and self.chance(0.05):
            if kind == "scalar" and name not in FORMATS:
                return self.convert(self.make("input", "index", detail=kind, stored="index"), name)
            if kind == "element" and name not in FORMATS:
                stored = self.pick(["ui8", "i4", "ui4"])
                narrow = self.make("input", stored.lstrip("u"), detail=kind, stored=stored)
                return self.convert(narrow, name)
            if kind == "element":
                stored = self.pick(["f4E2M1FN", "f8E8M0FNU"])
                narrow = self.make("input", stored, detail=kind, stored=stored)
                return self.convert(self.make("extf", "f32", narrow), name)
        stored = name if name in oracle.DTYPES else "i64"
        return self.convert(self.make("input", stored, detail=kind, stored=stored), name)

    def convert(self, x, name):
        source, target = width_of(x.type), width_of(name)
        if x.type == name:
            return x
        if "index" in (x.type, name):
            if x.type in FORMATS or name in FORMATS:
                return self.convert(self.convert(x, "i64"), name)
            return self.make(self.pick(["index_cast", "index_castui"]), name, x)
        if x.type in FORMATS and name in FORMATS:
            if source == target:
                return self.convert(self.convert(x, self.pick(["f32", "f32", "f64"])), name)
            return self.make("extf" if source < target else "truncf", name, x)
        if x.type in FORMATS:
            return self.make(self.pick(["fptosi", "fptoui"]), name, x)
        if name in FORMATS:
            return self.make(self.pick(["sitofp", "uitofp"]), name, x)
        return self.make(self.pick(["extsi", "extui"]) if source < target else "trunci", name, x)

    def value(self, name, depth):
        """Any code that gives this type."""
        earlier = [x for x in self.nodes if x.type == name and x.op != "constant"]
        if earlier and self.chance(0.2):
            return self.pick(earlier)
        if depth <= 0 or self.budget <= 0:
            inputs = [x for x in earlier if x.op == "input"]
            if inputs and self.chance(0.25 + 0.1 * len(inputs)):
                return self.pick(inputs)
            return self.input(name)
        self.budget -= 1
        rules = self.rules[name in FORMATS]
        if name == "i1" and self.chance(0.8):
            rules = CONDITION_RULES
        return self.pick(rules)(self, name, lambda t=name: self.value(t, depth - self.pick([1, 2])))

    def operand(self, name, more):
        return self.constant(name) if self.chance(0.35) else more(name)

    # Rules for any type. Each takes the type, and a function that makes an operand.

    def compare(self, x, y):
        if x.type in FORMATS:
            return self.make("cmpf", "i1", x, y, detail=self.pick(FLOAT_PREDICATES))
        return self.make("cmpi", "i1", x, y, detail=self.pick(INTEGER_PREDICATES))

    def negate(self, x):
        if x.type in FORMATS and self.chance(0.7):
            return self.make("negf", x.type, x)
        op = "subf" if x.type in FORMATS else "subi"
        return self.make(op, x.type, self.constant(x.type, 0), x)

    def selection(self, name, more):
        arms = self.operand(name, more), self.operand(name, more)
        return self.make("select", name, more("i1"), *arms)

    def compared_selection(self, name, more):
        """An extreme, a magnitude or a saturation, or one operand off."""
        x, y = more(), self.operand(name, more)
        change = self.pick(["addf", "subf", "mulf"] if name in FORMATS else ["addi", "subi"])
        others = [
            lambda: self.operand(name, more),
            lambda: self.negate(self.pick([x, y])),
            lambda: self.binary(change, *self.random.sample([x, y], 2)),
        ]
        arms = [arm if self.chance(0.6) else self.pick(others)() for arm in (x, y)]
        compared = self.random.sample([x, y], 2)
        return self.make("select", name, self.compare(*compared), *self.random.sample(arms, 2))

    def extremes(self, name, more):
        """A clamp, a median, or an extreme of three."""
        ops = FLOAT_EXTREMES if name in FORMATS else INTEGER_EXTREMES
        first = self.random.randrange(4)
        op, opposite = ops[first], ops[first ^ 1]
        x, y, z = more(), self.operand(name, more), self.operand(name, more)
        match self.random.randrange(4):
            case 0:
                y, z = (self.constant(name, v) for v in ((0, 1), (1, 0))[first % 2])
            case 1:
                z = self.binary(op, self.binary(opposite, x, y), z)
                return self.binary(opposite, self.binary(op, x, y), z) if self.chance(0.5) else z
        return self.binary([op, opposite, opposite, self.pick(ops)], self.binary(op, x, y), z)

    def cast(self, name, more):
        source = self.pick(self.floats if (name in FORMATS) == self.chance(0.7) else self.integers)
        x = more(source)
        if source in FORMATS and name not in FORMATS and self.chance(0.4):
            limit = 2.0 ** (self.bit_count(width_of(name)) - 1)
            x = self.binary(["maxnumf", "maximumf"], x, self.pick([0, -limit]))
            x = self.binary(["minnumf", "minimumf"], x, limit - 1)
        return self.convert(x, name)

    def bitcast(self, name, more):
        width = width_of(name)
        others = [t for t in [*oracle.DTYPES] if width_of(t) == width and t not in (name, "ui8")]
        return (
            self.make("bitcast", name, more(self.pick(others)))
            if others and name != "index"
            else more()
        )

    def in_another_type(self, name, more):
        """An op between casts, which an optimizer will want to do without them."""
        family = self.floats if name in FORMATS else self.integers
        wide, narrow = self.pick([*family, "f32" if name in FORMATS else "i32"]), self.pick(family)

        def converted(other=wide):
            return self.convert(more(self.pick([narrow, narrow, name])), other)

        rule = self.pick(FLOAT_RULES[:9] if name in FORMATS else INTEGER_RULES[:12])
        return self.convert(rule(self, wide, converted), name)

    # Integers.

    def integer_op(self, name, more):
        ops = ["addi", "addi", "subi", "muli", "andi", "ori", "xori", self.pick(INTEGER_EXTREMES)]
        return self.binary(ops, *self.random.sample([more(), self.operand(name, more)], 2))

    def count_bits(self, name, more):
        return self.make(self.pick(["absi", "absi", "ctlz", "cttz", "ctpop"]), name, more())

    def shift(self, name, more):
        width, x = width_of(name), more() if self.chance(0.85) else self.constant(name)
        if x.op != "constant" and self.chance(0.6):
            return self.binary(SHIFTS, x, self.bit_count(width) % width)
        mask = 2 ** ((width).bit_length() - 1) - 1
        amount = self.binary("andi", more(), mask) if self.chance(0.8) else more()
        return self.binary(SHIFTS, x, amount)

    def field(self, name, more, bits=None):
        """Some bits of a value, with or without their sign."""
        width = width_of(name)
        bits = min(bits or self.bit_count(width), width)
        if bits in (8, 16, 32) and bits < width and self.chance(0.4):
            return self.convert(more(f"i{bits}"), name)
        start = self.pick([0, 0, 8, 16, 24, 32, self.random.randrange(width)])
        start = min(start, width - bits)
        if self.chance(0.35):
            top = self.binary("shli", more(), width - bits - start)
            return self.binary(["shrsi", "shrsi", "shrui"], top, width - bits)
        return self.binary("andi", self.binary(SHIFTS[1:], more(), start), 2**bits - 1)

    def mask(self, name, more):
        width = width_of(name)
        mask = 2 ** self.bit_count(width) - 1 << self.pick([0, 0, self.bit_count(width)])
        return self.binary(["andi", "andi", "ori", "xori"], more(), self.pick([mask, ~mask]))

    def sum_of_products(self, name, more):
        bits = self.pick([None, 4, 8, 8, 16, 24, 24, 32])
        words = [more() for _ in range(2)]

        def factor(side):
            if self.chance(0.1):
                return self.operand(name, more)
            return self.field(name, lambda t=name: self.convert(words[side], t), bits)

        total = self.operand(name, more) if self.chance(0.7) else None
        for _ in range(self.pick([1, 1, 1, 2, 2, 4])):
            product = self.binary("muli", factor(0), factor(1))
            total = self.binary(["addi"] * 5 + ["subi"], total, product) if total else product
            words = words if self.chance(0.6) else [more() for _ in range(2)]
        if self.chance(0.25):
            return self.binary(SHIFTS[1:], total, self.bit_count(width_of(name)) % width_of(name))
        return total

    def division(self, name, more):
        x, y = (self.field(name, more) if self.chance(0.6) else more() for _ in range(2))
        if self.chance(0.3):
            y = self.constant(name, self.pick([None, self.random.randint(-300, 999)]))
        return self.binary(DIVISIONS, x, y)

    def extended(self, name, more):
        op = self.pick(["mului_extended", "mulsi_extended", "addui_extended"])
        x = self.field(name, more) if self.chance(0.4) else more()
        y = self.field(name, more) if self.chance(0.4) else self.operand(name, more)
        low = self.make(f"{op}#0", name, x, y)
        high = self.convert(self.make(f"{op}#1", "i1" if "add" in op else name, x, y), name)
        return high if self.chance(0.7) else self.binary(["addi", "xori"], low, high)

    def shuffle(self, name, more):
        """Fields of one or two values, moved and joined."""
        width, bits = width_of(name), self.pick([8, 8, 16])
        words, total = [more(), more()], self.constant(name, 0)
        for start in range(0, width, bits):
            if self.chance(min(0.85, 3 * bits / width)):
                part = self.field(name, lambda t=name: self.convert(self.pick(words), t), bits)
                total = self.binary(["ori"] * 4 + ["addi"], total, self.binary("shli", part, start))
        return total

    def overlay(self, name, more):
        """Two values that are shifted or extended, and then joined although they overlap."""
        parts = (
            self.pick([G.shift, G.shift, G.field, G.cast, G.mask])(self, name, more) for _ in "ab"
        )
        return self.binary(["ori", "ori", "ori", "andi", "addi", "xori"], *parts)

    def funnel_shift(self, name, more):
        width, x = width_of(name), more()
        y = self.pick([x, more()])
        if self.chance(0.5):
            left = self.bit_count(width) % width
            right = -left % width
        else:
            amount = more()
            left = self.binary("andi", amount, width - 1)
            right = self.binary("andi", self.negate(amount), width - 1)
        return self.binary("ori", self.binary("shli", x, left), self.binary("shrui", y, right))

    def bit_insert(self, name, more):
        mask = self.operand(name, more)
        kept = self.binary("andi", more(), self.binary("xori", mask, -1))
        return self.binary(["ori", "xori"], kept, self.binary("andi", more(), mask))

    def with_condition(self, name, more):
        carry = self.convert(more("i1"), name)
        return self.binary(["addi", "subi", "andi", "ori", "muli"], more(), carry)

    # Conditions.

    def comparison(self, _, more):
        name = self.pick(self.integers + self.floats)
        return self.compare(more(name), self.operand(name, more))

    def range_check(self, _, more):
        """Two comparisons of one value, or with one bound."""
        name = self.pick(self.integers + self.floats)
        x, y = more(name), self.operand(name, more)
        other = (x, self.operand(name, more)) if self.chance(0.7) else (more(name), y)
        return self.binary(["andi", "ori", "xori"], self.compare(x, y), self.compare(*other))

    def float_class(self, _, more):
        op = self.pick(["isnan", "isinf", "isfinite", "isnormal"])
        return self.make(op, "i1", more(self.pick(self.floats)))

    # Floats.

    def modified(self, name, more):
        """Often negated or a magnitude, which instructions take for free."""
        x = self.operand(name, more)
        x = self.make("absf", name, x) if self.chance(0.1) else x
        return self.negate(x) if self.chance(0.15) else x

    def float_op(self, name, more):
        ops = ["addf", "subf", "mulf", "mulf", "divf", "copysign", self.pick(FLOAT_EXTREMES)]
        operands = self.random.sample([more(), self.modified(name, more)], 2)
        return self.binary("remf" if self.chance(0.06) else ops, *operands)

    def float_function(self, name, more):
        ops = ["negf", "negf", "absf", "sqrt", "floor", "ceil", "trunc", "round", "roundeven"]
        return self.make(self.pick(ops), name, more())

    def multiply_add(self, name, more):
        x, y, z = more(), self.modified(name, more), self.modified(name, more)
        if self.chance(0.5):
            return self.make("fma", name, x, y, z)
        terms = self.random.sample([self.binary("mulf", x, y), z], 2)
        return self.binary(["addf", "subf"], *terms)

    def float_idiom(self, name, more):
        x = more()
        match self.random.randrange(6):
            case 0:
                fraction = self.binary("subf", x, self.make("floor", name, x))
                return self.binary(FLOAT_EXTREMES, fraction, special_floats(name)[-1])
            case 1:
                divisor = self.pick([x, self.make("sqrt", name, x), self.negate(x)])
                return self.binary("divf", self.constant(name, self.pick([1, -1])), divisor)
            case 2:
                powers = (self.constant(name, 2.0 ** self.random.randint(-20, 20)) for _ in "ab")
                return self.binary("mulf", x, self.make("select", name, more("i1"), *powers))
            case 3:
                return self.binary(["addf", "subf"], self.binary("addf", x, x), more())
            case 4:
                bounds = self.operand(name, more), self.operand(name, more)
                return self.make("clampf", name, x, *bounds)
        return self.negate(self.pick(FLOAT_RULES)(self, name, more))

    def from_field(self, name, more):
        source = self.pick(self.integers)
        return self.convert(self.field(source, lambda t=source: more(t)), name)


G = Generator
SHARED_RULES = [G.compared_selection, G.extremes, G.selection]
LAST_RULES = [G.cast, G.cast, G.cast, G.bitcast, G.in_another_type, G.in_another_type]
INTEGER_RULES = [G.integer_op] * 3 + [G.shift, G.shift, G.sum_of_products, G.division, G.extended]
INTEGER_RULES += [G.count_bits, *SHARED_RULES, G.field, G.mask, G.shuffle, G.funnel_shift]
INTEGER_RULES += [G.overlay, G.overlay, G.bit_insert, G.with_condition, G.integer_op, *LAST_RULES]
FLOAT_RULES = [G.float_op] * 4 + [G.float_function, G.multiply_add, *SHARED_RULES]
FLOAT_RULES += [G.float_function, G.float_idiom, G.from_field, *LAST_RULES]
CONDITION_RULES = [G.comparison, G.comparison, G.comparison, G.range_check, G.float_class]


def draw_bits(rng, name, shape, constants):
    """Each element comes from one of several distributions, and most of those are edges."""
    width = width_of(name)
    noise = rng.integers(0, 2**64, shape, U64)
    if width < 8 or name == "f8E8M0FNU":
        return wrap(noise, width)
    nudge = rng.choice([0, 0, 0, 1, -1], shape).astype(U64)
    shift, sign = rng.integers(0, width, shape, U64), rng.choice([1, -1], shape)
    if name in FORMATS:
        few_digits = rng.integers(0, 2 ** rng.choice([2, 4, 5, 9, 12, 25], shape))
        kinds = [
            rng.normal(size=shape) * 2.0 ** rng.choice([0, 0, 3, 8, -8, 16, 31], shape),
            np.ldexp(few_digits * 1.0, rng.integers(-30, 8, shape)),
            rng.integers(0, 20, shape) / 2,
            rng.choice(special_floats(name), shape),
        ]
        kinds = list(float_bits(np.stack(kinds) * sign, name))
        kinds += [kinds[1] + nudge, kinds[3] + nudge, noise]
    else:
        power = U64(1) << shift
        kinds = [noise, noise, noise, noise >> U64(64 - width) >> shift, noise & U64(15)]
        kinds += [power + nudge, power - (noise & U64(0x3FFF)), noise | power - U64(1)]
        kinds = [kind * sign.astype(U64) for kind in kinds]
    if constants:
        kinds.append(rng.choice(np.array(constants, U64), shape) + nudge)
    return wrap(np.choose(rng.integers(0, len(kinds), shape), kinds), width)


def is_ordinary(values, name):
    """Whether a product with 1 and a sum with zeros give these values back on any chip."""
    if name not in FORMATS:
        return np.True_
    smallest = 2.0 ** max(FORMATS[name].min_exponent, -14 if width_of(name) == 8 else -1022)
    return np.isfinite(values) & ((abs(values) >= smallest) | (encode(values, "f64") == 0))


def draw_data(rng, program):
    """The program with data on which it is defined, or None if there seem to be none."""
    (_, rows, columns), result = program.shape, program.result
    shape, data, is_good = (TRIED_RUNS, rows, columns), {}, True
    for x in program.inputs:
        name = program.multiplied if x.detail == "product" else x.type
        extents = zip(shape, " mn", strict=True)
        own = tuple(n if letter in " " + LETTERS[x.detail] else 1 for n, letter in extents)
        constants = [c.detail for c in result.walk() if c.op == "constant" and c.type == name]
        bits = draw_bits(rng, name, own, constants)
        # Comparisons need equal operands now and then.
        for other in data:
            if other.type == x.type == name and data[other].size <= bits.size:
                bits = np.where(rng.random(own) < 0.1, data[other], bits)
        if x.detail == "product" and name in FORMATS:
            values = from_bits(bits, name)
            bits = encode(np.where(is_ordinary(values, name), values, 0.0), x.type)
        elif x.detail == "product" and name == "i8":
            bits = wrap(bits.astype(np.int8), 32)
        data[x] = bits
    values, is_good = evaluate(result, data)
    if program.place == "prologue":
        is_good = is_good & is_ordinary(values[result], result.type)
    is_good = np.broadcast_to(is_good, shape)

    # Each undefined element is replaced by a defined one, of its own column if it has any.
    runs = np.flatnonzero(is_good.any((1, 2)))[:RUNS]
    if not len(runs):
        return None
    has_good = is_good[runs].any(1)
    donors = np.argmax(has_good[:, None] * (1 + rng.random((columns, columns))), 2)
    column = np.where(has_good, np.arange(columns), donors)[:, None]
    run, row = runs[:, None, None], np.arange(rows)[:, None]
    is_good = is_good[run, row, column]
    order = np.argsort(~is_good, 1, kind="stable")
    row = np.take_along_axis(order, row % is_good.sum(1, keepdims=True), 1)
    data = {x: np.broadcast_to(bits, shape)[run, row, column] for x, bits in data.items()}
    expected = np.broadcast_to(values[result], shape)[run, row, column]
    if len(np.unique(expected)) < 2:
        return None
    return replace(program, shape=expected.shape, data=data)


def generate(seed):
    rng = np.random.default_rng(seed)
    place = str(rng.choice(["map", "tensors", "epilogue", "prologue"], p=[0.6, 0.1, 0.15, 0.15]))
    while True:
        g = Generator(int(rng.integers(2**62)), place)
        multiplied = g.pick(["i8", "i8", "i32", "f16", "bf16", "f32"])
        if place == "epilogue":
            sums = "f32" if multiplied in FORMATS else "i32"
            first = g.input(sums, "product")
        else:
            first = g.input(g.pick(g.integers + g.floats), "element")
        g.convert(first, g.pick(g.integers + g.floats))
        name = g.pick([t for t in g.integers + g.floats if t in oracle.DTYPES] + ["i1"])
        result = g.value(name, g.pick([1, 2, 3, 4, 6]))
        if place == "prologue" and name in ("i1", "i16", "i64"):
            result = g.convert(result, g.pick(["i8", "i32"]))
        # Code that is all uniform, or that missed the product, still meets each element.
        needed = "product" if place == "epilogue" else "element"
        if not any(x.detail == needed for x in result.walk()):
            other = g.convert(first, result.type)
            if result.type in FORMATS:
                result = g.binary(["addf", "mulf", "copysign"], result, other)
            else:
                result = g.binary(["addi", "xori"], result, other)
        shape = g.pick(SHAPES)
        if shape[1] % 2 and any(width_of(x.type) == 4 and x.stored for x in result.walk()):
            continue
        program = ScalarProgram(result, place, (RUNS, *shape), {}, multiplied, g.chance(0.2))
        if result.operands and (program := draw_data(rng, program)):
            return program
