"""Seeded random tile kernels, as MLIR.

Each is right by construction: its stores never meet, and its result does not depend on the open
sizes. For that, a side of a tile is an `Axis`, which knows where in the problem the tile lies.
"""

import contextlib
import dataclasses

import numpy as np
from oracle import FLOAT8, is_integer
from programs import PACKED, Placement, Program, Value
from random_programs import ATTEMPTS, chance, pick, subset

from tools import TARGETS

FLOATS = ["f32"] * 5 + ["f16"] * 3 + ["bf16", "f64"]
INTEGERS = ["i32"] * 4 + ["i8", "i16", "i64"]
WIDE = ["f32", "f64", "i32", "i64"]
FACTORS = [("f16", "f16")] * 8 + [("bf16", "bf16")] * 2 + [("f32", "f32"), ("f16", "f32")]
FACTORS += [(t, t) for t in FLOAT8] + [("f8E4M3FN", "f16"), ("bf16", "f16")]
TILE_EXTENTS = [1, 2, 3, 5, 7, 8, 16, 16, 17, 24, 32, 32, 32, 33, 48, 64, 64, 80]


@dataclasses.dataclass(frozen=True, eq=False)
class Axis:
    """Tiles of `size`, a number or a letter, cover `length`. This one starts at `start`."""

    size: int | str
    length: int
    start: str | None = None

    @property
    def is_open(self):
        return isinstance(self.size, str)


ONE = Axis(1, 1)


@dataclasses.dataclass(frozen=True)
class Tile:
    """A scalar has no sides."""

    name: str
    dtype: str
    sides: tuple = ()
    # Whether a right kernel can give only one value, so that an integer may be made of it.
    is_exact: bool = True

    def __str__(self):
        return self.name

    @property
    def type(self):
        return spell_type(self.dtype, self.sides)


def spell_type(dtype, sides):
    if not sides:
        return dtype
    shape = "x".join("?" if side.is_open else str(side.size) for side in sides)
    letters = "".join(side.size for side in sides if side.is_open)
    return f'tensor<{shape}x{dtype}, "{letters}">' if letters else f"tensor<{shape}x{dtype}>"


def join(items):
    return ", ".join(map(str, items))


def bits_of(dtype):
    return 8 if dtype in FLOAT8 else int(dtype.lstrip("bfui"))


def suffix_of(dtype):
    return "i" if is_integer(dtype) else "f"


def fold_op(kind, dtype):
    names = {"sum": ("addf", "addi"), "max": ("maximumf", "maxsi"), "min": ("minimumf", "minsi")}
    return f"arith.{names[kind][is_integer(dtype)]}"


def identity_of(kind, dtype):
    far = 2 ** (bits_of(dtype) - 1) - 1 if is_integer(dtype) else 1e30
    return {"sum": 0, "max": -far, "min": far}[kind]


class Body:
    """Writes a kernel's ops, and declares the tensors that they touch."""

    def __init__(self, rng, program):
        self.rng, self.program = rng, program
        self.is_dynamic, self.is_strided = chance(rng, 0.3), chance(rng, 0.3)
        self.lines, self.count = [], 0
        # What each open region has made, outermost first.
        self.scopes = [[]]
        self.inputs = []

    def fresh(self):
        self.count += 1
        return f"%t{self.count}"

    def write(self, line):
        self.lines.append("  " * (len(self.scopes) + 1) + line)

    def emit(self, text, dtype, sides=(), is_exact=True):
        """In `text`, `{type}` stands for the result's type."""
        made = Tile(self.fresh(), dtype, tuple(sides), is_exact)
        self.write(f"{made} = {text.replace('{type}', made.type)}")
        return made

    @contextlib.contextmanager
    def region(self, head):
        self.write(f"{head} {{")
        self.scopes.append([])
        yield
        self.scopes.pop()
        self.write("}")

    def constant(self, number, dtype, sides=()):
        text = str(number) if is_integer(dtype) else f"{number:.6e}"
        if sides and not any(side.is_open for side in sides) and chance(self.rng, 0.5):
            return self.emit(f"arith.constant dense<{text}> : {{type}}", dtype, sides)
        return self.broadcast(self.emit(f"arith.constant {text} : {dtype}", dtype), sides)

    def broadcast(self, x, sides):
        if x.sides == tuple(sides):
            return x
        return self.emit(
            f"ck_tile.broadcast {x} : {x.type} -> {{type}}", x.dtype, sides, x.is_exact
        )

    def apply(self, op, x, *others, is_exact=True):
        others = [y if isinstance(y, Tile) else self.constant(y, x.dtype, x.sides) for y in others]
        is_exact &= all(y.is_exact for y in (x, *others))
        return self.emit(f"{op} {join([x, *others])} : {{type}}", x.dtype, x.sides, is_exact)

    def compare(self, predicate, x, y):
        y = y if isinstance(y, Tile) else self.constant(y, x.dtype, x.sides)
        text = f"arith.cmp{suffix_of(x.dtype)} {predicate}, {x}, {y} : {x.type}"
        return self.emit(text, "i1", x.sides)

    def select(self, condition, x, y):
        y = y if isinstance(y, Tile) else self.constant(y, x.dtype, x.sides)
        text = f"arith.select {condition}, {x}, {y} : {condition.type}, {{type}}"
        return self.emit(text, x.dtype, x.sides, x.is_exact and y.is_exact)

    def cast(self, op, x, dtype):
        return self.emit(f"arith.{op} {x} : {x.type} to {{type}}", dtype, x.sides, x.is_exact)

    def convert(self, x, dtype):
        """A value is first brought into a range that no type overflows in."""
        if x.dtype == dtype:
            return x
        if is_integer(x.dtype) and is_integer(dtype):
            wider = "extui" if x.dtype == "i1" else pick(self.rng, ["extsi", "extui"])
            return self.cast("trunci" if bits_of(dtype) < bits_of(x.dtype) else wider, x, dtype)
        if is_integer(x.dtype):
            small = self.apply("arith.remsi", self.convert(x, "i32"), 5)
            return self.convert(self.cast("sitofp", small, "f32"), dtype)
        if bits_of(x.dtype) < 32:
            return self.convert(self.cast("extf", x, "f32"), dtype)
        if dtype in ("f32", "f64"):
            return self.cast("extf" if dtype == "f64" else "truncf", x, dtype)
        x = self.convert(x, "f32")
        x = self.apply("arith.mulf", x, 3) if is_integer(dtype) else x
        x = self.apply("arith.minimumf", self.apply("arith.maximumf", x, -6), 6)
        return self.cast("fptosi" if is_integer(dtype) else "truncf", x, dtype)

    def transpose(self, x):
        text = f"ck_tile.transpose {x} : {x.type} -> {{type}}"
        return self.emit(text, x.dtype, x.sides[::-1], x.is_exact)

    def index(self, axis, offset=0):
        if axis.start is None:
            return self.constant(offset, "index")
        start = Tile(axis.start, "index")
        return self.apply("arith.addi", start, offset) if offset else start

    def coordinates(self, sides, side):
        """Each element's place along the whole axis."""
        narrow = [axis if i == side else ONE for i, axis in enumerate(sides)]
        shape = narrow if chance(self.rng, 0.7) else sides
        counts = self.emit(f"ck_tile.iota along {side} : {{type}}", "i32", shape)
        start = self.broadcast(self.cast("index_cast", self.index(sides[side]), "i32"), shape)
        return self.broadcast(self.apply("arith.addi", counts, start), sides)

    def mask(self, x, side, value):
        """Replaces what lies past the end of an axis."""
        inside = self.compare("slt", self.coordinates(x.sides, side), x.sides[side].length)
        return self.select(inside, x, value)

    def place(self, shape):
        if not self.is_strided or chance(self.rng, 0.4) or not shape:
            return PACKED
        strides, step = [0] * len(shape), pick(self.rng, [1, 1, 1, 2])
        order = range(len(shape))[::-1]
        for axis in self.rng.permutation(order) if chance(self.rng, 0.5) else order:
            strides[axis] = step
            step *= shape[axis] + pick(self.rng, [0, 0, 1, 8])
        dynamic = subset(self.rng, range(len(shape)), 0.5 * self.is_dynamic)
        return Placement(tuple(strides), frozenset(dynamic), pick(self.rng, [0, 0, 1, 8]))

    def argument(self, dtype, shape, placement=None):
        dynamic = subset(self.rng, range(len(shape)), 0.6 * self.is_dynamic)
        return self.program.argument(dtype, tuple(shape), dynamic, placement or self.place(shape))

    def bind(self, outer):
        self.inputs.append((inner := dataclasses.replace(outer, name=self.fresh()), outer))
        return inner

    def input(self, dtype, shape):
        """Now and then another op has computed it."""
        x = self.argument("ui8" if dtype == "i8" and chance(self.rng, 0.2) else dtype, shape)
        if dtype in ("f32", "f16") and chance(self.rng, 0.05):
            x = self.program.emit(f"math.absf {x} : {{type}}", x)
        return self.bind(x)

    def number(self, value):
        """An index, which may be known only at run time."""
        if self.is_dynamic and chance(self.rng, 0.6):
            return Tile(self.bind(self.program.argument("index", value=value)).name, "index")
        return self.constant(value, "index")

    def along(self, axes, usual):
        return "" if axes == usual and chance(self.rng, 0.9) else f" along {axes}"


class Expressions(Body):
    """Makes a value of any sides and type, from as many ops as `depth` allows."""

    def __init__(self, rng, program):
        super().__init__(rng, program)
        # Indices that do not depend on an open size.
        self.counters = []
        self.loops = 0

    def fixed_axis(self):
        size = pick(self.rng, TILE_EXTENTS)
        return Axis(size, size)

    def value(self, dtype, sides, depth, exact=False):
        rng, exact = self.rng, exact or is_integer(dtype)
        known = [x for scope in self.scopes for x in scope if (x.dtype, x.sides) == (dtype, sides)]
        if (known := [x for x in known if x.is_exact or not exact]) and chance(rng, 0.35):
            return pick(rng, known)
        ways = [self.load] * 3 + [self.gather] * bool(sides)
        if depth > 0:
            ways = [self.load, self.chosen, self.branch, *[self.converted] * 2]
            ways += [self.arithmetic] * 4 * (dtype not in FLOAT8)
            ways += [self.gather, self.repeated, self.repeated, self.turned] * bool(sides)
            can_sum = dtype in WIDE and (is_integer(dtype) or not exact)
            ways += [self.product] * 4 * (can_sum and bool(sides) and dtype != "i64")
            ways += [self.scanned] * (can_sum and bool(sides))
            ways += [self.reduced] * 5 * (can_sum and (not sides or ONE in sides))
            ways += [self.loop] * 2 * (can_sum and self.loops < 2)
        x = pick(rng, ways)(dtype, sides, depth - 1, exact)
        self.scopes[-1].append(x)
        return x

    def other_type(self):
        return pick(self.rng, [*FLOATS, *INTEGERS, "i1", pick(self.rng, FLOAT8)])

    def stray_axes(self, count):
        """The extents and indices of axes that a tile does not run along."""
        axes = []
        for _ in range(count):
            extent = pick(self.rng, [1, 2, 3])
            index = pick(self.rng, [-1, extent] if chance(self.rng, 0.05) else range(extent))
            if self.counters and chance(self.rng, 0.6):
                axes.append(
                    (extent, self.apply("arith.remsi", pick(self.rng, self.counters), extent))
                )
            else:
                axes.append((extent, self.constant(index, "index")))
        return axes

    def span(self, axis, is_plain):
        """The extent of a tensor along `axis`, and the tile's position there."""
        if is_plain or chance(self.rng, 0.6):
            return axis.length, self.index(axis)
        extent = max(axis.length + pick(self.rng, [-9, -1, 0, 1, 8]), 1)
        return extent, self.index(axis, pick(self.rng, [-8, -3, -1, 0, 1, 2, 8]))

    def padding(self, dtype):
        if chance(self.rng, 0.7):
            return ""
        number = pick(
            self.rng, [1] if dtype == "i1" else [-1, 2] if is_integer(dtype) else [-0.5, 2]
        )
        return f" pad {self.constant(number, dtype)} : {dtype}"

    def load(self, dtype, sides, depth=0, exact=True, is_plain=False):
        """A plain one is zero past the end of each axis."""
        rng = self.rng
        if not sides and dtype in ("f32", "f16", "i32") and chance(rng, 0.3):
            return Tile(self.bind(self.program.argument(dtype)).name, dtype)
        running = [side for side in sides if side is not ONE]
        running = list(sides) if chance(rng, 0.3) else running
        axes = [self.span(side, is_plain) for side in running]
        axes = self.stray_axes(pick(rng, [0, 0, 0, 1, 2]) or not axes) + axes
        order = list(rng.permutation(len(axes))) if chance(rng, 0.35) else list(range(len(axes)))
        along = [order.index(i) for i in range(len(axes) - len(running), len(axes))]
        shape, position = zip(*(axes[i] for i in order), strict=True)
        tensor = self.input(dtype, shape)
        usual = list(range(len(axes))[-2:]) if sides else []
        clauses = (self.along(along, usual) if sides else "") + (
            "" if is_plain else self.padding(dtype)
        )
        text = f"ck_tile.load {tensor}[{join(position)}]{clauses} : {tensor.type} -> {{type}}"
        return self.emit(text, dtype, sides)

    def row_indices(self, rows, extent):
        """Mostly inside an axis of `extent`, and -1 past the end of `rows`."""
        dtype, sides = pick(self.rng, ["i32", "i32", "i64"]), (rows, ONE)
        if chance(self.rng, 0.5):
            tensor = self.bind(self.argument(dtype, [rows.length]))
            place = f"{tensor}[{self.index(rows)}] pad {self.constant(-1, dtype)} : {dtype}"
            return self.emit(f"ck_tile.load {place} : {tensor.type} -> {{type}}", dtype, sides)
        spread = self.apply("arith.muli", self.coordinates(sides, 0), pick(self.rng, [1, 3, 7]))
        indices = self.apply("arith.subi", self.apply("arith.remsi", spread, extent + 2), 1)
        indices = self.mask(indices, 0, -1)
        return self.cast("extsi", indices, dtype) if dtype == "i64" else indices

    def gather(self, dtype, sides, depth=0, exact=True, is_plain=False):
        rng, (rows, columns) = self.rng, sides
        extents = [pick(rng, [1, 5, 19, 40]) for _ in range(pick(rng, [1, 1, 1, 2]))]
        axes = self.stray_axes(pick(rng, [0, 0, 1]))
        axes += [(extent, self.row_indices(rows, extent)) for extent in extents]
        clause = ""
        if columns is not ONE or chance(rng, 0.3):
            at = len(axes) if chance(rng, 0.75) else int(rng.integers(len(axes)))
            axes.insert(at, self.span(columns, is_plain))
            clause = self.along([at], [len(axes) - 1])
        shape, position = zip(*axes, strict=True)
        tensor = self.input(dtype, shape)
        clause += "" if is_plain else self.padding(dtype)
        types = f"{tensor.type}[{join(x.type for x in position)}]"
        text = f"ck_tile.gather {tensor}[{join(position)}]{clause} : {types} -> {{type}}"
        return self.emit(text, dtype, sides)

    def condition(self, sides, depth):
        dtype = pick(self.rng, ["f32", "f16", "i32"])
        if not sides and self.counters and chance(self.rng, 0.6):
            rest = self.apply(
                "arith.remsi", pick(self.rng, self.counters), pick(self.rng, [2, 3, 5])
            )
            return self.compare(pick(self.rng, ["eq", "ne"]), rest, 0)
        if sides and chance(self.rng, 0.3):
            return self.compare("sle", self.coordinates(sides, 0), self.coordinates(sides, 1))
        predicates = ["slt", "sge", "ugt"] if is_integer(dtype) else ["olt", "oge", "ule"]
        x, y = (self.value(dtype, sides, min(depth, d), True) for d in (1, 0))
        return self.compare(pick(self.rng, predicates), x, 0 if x == y else y)

    def chosen(self, dtype, sides, depth, exact):
        condition = self.condition(sides if chance(self.rng, 0.85) else (), depth)
        return self.select(condition, *(self.value(dtype, sides, d, exact) for d in (depth, 0)))

    def converted(self, dtype, sides, depth, exact):
        if dtype == "i1":
            return self.condition(sides, depth)
        if dtype == "i32" and sides and chance(self.rng, 0.3):
            return self.coordinates(sides, pick(self.rng, [0, 1]))
        source = "f32" if not is_integer(dtype) and chance(self.rng, 0.6) else self.other_type()
        return self.convert(self.value(source, sides, depth, exact), dtype)

    def arithmetic(self, dtype, sides, depth, exact):
        rng, x = self.rng, self.value(dtype, sides, depth, exact)
        if is_integer(dtype):
            ops = ["andi", "ori", "xori"] + ["addi", "subi", "muli", "maxsi", "minui"] * (
                dtype != "i1"
            )
            if dtype != "i1" and chance(rng, 0.2):
                return self.apply(
                    f"arith.{pick(rng, ['shrsi', 'shli', 'floordivsi', 'remsi'])}", x, 3
                )
        elif chance(rng, 0.3):
            if exact or chance(rng, 0.3):
                return self.apply(pick(rng, ["arith.negf", "math.absf", "math.floor"]), x)
            if dtype == "f32" and chance(rng, 0.5):
                x = self.apply("arith.negf", self.apply("math.absf", x))
                flags = pick(rng, ["", " fastmath<afn>"])
                return self.emit(f"math.exp2 {x}{flags} : {{type}}", dtype, sides, False)
            return self.apply(pick(rng, ["math.tanh", "math.erf"]), x, is_exact=False)
        else:
            ops = ["addf", "addf", "subf", "mulf", "maximumf", "minimumf", "divf"]
        op, y = pick(rng, ops), self.value(dtype, sides, pick(rng, [0, depth]), exact)
        if op == "divf":
            y = self.apply("arith.addf", self.apply("math.absf", y), 1)
        return self.apply(f"arith.{op}", x, y)

    def repeated(self, dtype, sides, depth, exact):
        source = pick(self.rng, [(), *[(sides[0], ONE), (ONE, sides[1])] * 2])
        return self.broadcast(self.value(dtype, source, depth, exact), sides)

    def turned(self, dtype, sides, depth, exact):
        return self.transpose(self.value(dtype, sides[::-1], depth, exact))

    def branch(self, dtype, sides, depth, exact):
        condition, made = self.condition((), 0), Tile(self.fresh(), dtype, sides, exact)
        for head in f"{made} = scf.if {condition} -> ({made.type})", "else":
            with self.region(head):
                x = self.value(dtype, sides, pick(self.rng, [0, depth]), exact)
                self.write(f"scf.yield {x} : {x.type}")
        return made

    def factor(self, dtype, sides, depth, inner):
        """It is zero past the end of its side `inner`."""
        rng = self.rng
        if chance(rng, 0.2):
            return self.transpose(self.factor(dtype, sides[::-1], depth, 1 - inner))
        if chance(rng, 0.6):
            read = self.gather if chance(rng, 0.15) else self.load
            return read(dtype, sides, is_plain=True)
        source = "i32" if dtype == "i8" else "f32"
        x = self.value(pick(rng, [source, dtype]), sides, depth)
        return self.convert(self.mask(x, inner, 0) if sides[inner].is_open else x, dtype)

    def multiply(self, acc, inner, depth):
        types = {"i32": ("i8", "i8"), "f64": pick(self.rng, [("f64", "f64"), ("f32", "f64")])}
        lhs, rhs = types.get(acc.dtype) or pick(self.rng, FACTORS)
        a = self.factor(lhs, (acc.sides[0], inner), depth, 1)
        b = self.factor(rhs, (inner, acc.sides[1]), min(depth, 1), 0)
        text = f"ck_tile.mma {a}, {b}, {acc} : {a.type}, {b.type} -> {{type}}"
        return self.emit(text, acc.dtype, acc.sides, is_integer(acc.dtype))

    def start(self, dtype, sides):
        is_zero = chance(self.rng, 0.7)
        return self.constant(0, dtype, sides) if is_zero else self.value(dtype, sides, 0)

    def product(self, dtype, sides, depth, exact):
        if self.loops < 2 and chance(self.rng, 0.5):
            return self.loop(dtype, sides, depth, exact, is_product=True)
        return self.multiply(self.start(dtype, sides), self.fixed_axis(), depth)

    def fold(self, kind, x, side):
        sides = (
            () if side is None else tuple(ONE if i == side else s for i, s in enumerate(x.sides))
        )
        clause = "" if side is None else f" along {side}"
        text = f"ck_tile.reduce {kind} {x}{clause} : {x.type} -> {{type}}"
        return self.emit(text, x.dtype, sides, is_integer(x.dtype))

    def fold_along(self, kind, dtype, sides, axis, depth):
        side = None if not sides else pick(self.rng, [i for i in (0, 1) if sides[i] is ONE])
        wide = tuple(axis if i == side else s for i, s in enumerate(sides))
        x = self.value(dtype, wide or (self.fixed_axis(), axis), depth)
        if axis.is_open:
            x = self.mask(x, x.sides.index(axis), identity_of(kind, dtype))
        return self.fold(kind, x, side)

    def reduced(self, dtype, sides, depth, exact):
        kind = pick(self.rng, ["sum", "max", "min"])
        return self.fold_along(kind, dtype, sides, self.fixed_axis(), depth)

    def scan(self, kind, x, side):
        text = f"ck_tile.scan {kind} {x} along {side} : {{type}}"
        return self.emit(text, x.dtype, x.sides, is_integer(x.dtype))

    def scanned(self, dtype, sides, depth, exact):
        x, fixed = self.value(dtype, sides, depth), [i for i in (0, 1) if not sides[i].is_open]
        kind = pick(self.rng, ["sum", "sum", "max", "min"])
        return self.scan(kind, x, pick(self.rng, fixed)) if fixed else x

    @contextlib.contextmanager
    def stepping(self, initial, can_be_empty=True):
        """Gives the loop's axis, a list of its variables to update, and its results."""
        rng = self.rng
        size = "k" if chance(rng, 0.5) else pick(rng, TILE_EXTENTS)
        trips = pick(rng, [1, 2, 3, 5, 9] if not self.loops else [1, 2])
        length = max(trips * (16 if size == "k" else size) - pick(rng, [0, 0, 1, 5]), 1)
        axis = Axis(size, min(length, 200), self.fresh())
        step = (
            self.emit('ck_tile.size "k"', "index") if size == "k" else self.constant(size, "index")
        )
        end = self.number(0 if can_be_empty and chance(rng, 0.03) else axis.length)
        if chance(rng, 0.2):
            tensor = self.input("f32", [axis.length])
            end = self.emit(
                f"tensor.dim {tensor}, {self.constant(0, 'index')} : {tensor.type}", "index"
            )
        head = f"scf.for {axis.start} = {self.constant(0, 'index')} to {end} step {step}"
        inner, results = (
            [Tile(self.fresh(), x.dtype, x.sides, is_integer(x.dtype)) for x in initial]
            for _ in range(2)
        )
        pairs = join(f"{x} = {y}" for x, y in zip(inner, initial, strict=True))
        types = join(x.type for x in initial)
        counters, self.loops = self.counters, self.loops + 1
        self.counters = counters + [Tile(axis.start, "index")] * (not axis.is_open)
        with self.region(f"{join(results)} = {head} iter_args({pairs}) -> ({types})"):
            yield axis, inner, results
            self.write(f"scf.yield {join(inner)} : {types}")
        self.counters, self.loops = counters, self.loops - 1

    def update(self, x, axis, depth, is_product):
        rng, kind = self.rng, pick(self.rng, ["sum", "sum", "max", "min"])
        can_multiply, can_fold = x.sides and x.dtype != "i64", not x.sides or ONE in x.sides
        if can_multiply and (is_product or not can_fold) and (axis.is_open or chance(rng, 0.8)):
            if not axis.is_open and not is_integer(x.dtype) and chance(rng, 0.3):
                scale = self.apply("math.tanh", self.value(x.dtype, (x.sides[0], ONE), 1))
                x = self.apply("arith.mulf", x, self.broadcast(scale, x.sides))
            return self.multiply(x, axis, depth)
        if can_fold and (axis.is_open or chance(rng, 0.7)):
            term = self.fold_along(kind, x.dtype, x.sides, axis, depth)
            return self.apply(fold_op(kind, x.dtype), x, term)
        if axis.is_open:
            return x
        # Later ops may then read the variable, even as a factor.
        self.scopes[-1].append(x)
        return self.apply(fold_op(kind, x.dtype), x, self.value(x.dtype, x.sides, depth))

    def loop(self, dtype, sides, depth, exact, is_product=False):
        others = [sides, (), *[(sides[0], ONE)] * 2] if sides else [()]
        shapes = [sides, *(pick(self.rng, others) for _ in range(pick(self.rng, [0, 0, 1, 2])))]
        initial = [self.start(dtype, shape) for shape in shapes]
        with self.stepping(initial) as (axis, variables, results):
            for i, x in enumerate(variables):
                variables[i] = self.update(
                    x, axis, depth if i == 0 else 0, is_product and x.sides == sides
                )
        total = results[0]
        for x in results[1:]:
            total = self.apply(f"arith.add{suffix_of(dtype)}", total, self.broadcast(x, sides))
        return total


class Kernel(Expressions):
    def __init__(self, rng, program):
        super().__init__(rng, program)
        self.batch = Axis(1, pick(rng, [2, 3]), self.fresh()) if chance(rng, 0.3) else None
        self.rows, self.columns = self.grid_axis("m"), self.grid_axis("n")
        if chance(rng, 0.3):
            self.columns = self.fixed_axis()
        axes = self.batch, self.rows, self.columns
        self.grid = [axis for axis in axes if axis and axis.start]
        self.counters = [Tile(axis.start, "index") for axis in self.grid if not axis.is_open]
        # For each, the memref, the initial tensor, and what `Program.returns` takes.
        self.outputs = []
        ways = [self.store] * 5 + [self.scatter, self.store_atomically, self.store_narrow]
        for _ in range(pick(rng, [1, 1, 1, 2, 3])):
            pick(rng, [*ways, self.store_in_loop])(pick(rng, [1, 2, 2, 3, 3, 4]))

    def grid_axis(self, letter):
        rng = self.rng
        if chance(rng, 0.4):
            return Axis(letter, pick(rng, [1, 7, 31, 64, 70, 129]), self.fresh())
        size = pick(rng, [*TILE_EXTENTS, 128])
        length = size * pick(rng, [1, 2, 3] if size < 48 else [1, 2]) - pick(rng, [0, 0, 1, 3])
        return Axis(size, max(length, 1), self.fresh())

    def output(self, dtype, shape, is_whole):
        """Unless the kernel writes all of it, it starts as an argument."""
        rng, program, placement = self.rng, self.program, self.place(shape)
        dtype = "ui8" if dtype == "i8" and chance(rng, 0.2) else dtype
        if is_whole and chance(rng, 0.9):
            dynamic = subset(rng, range(len(shape)), 0.6 * self.is_dynamic)
            sizes = join(program.argument("index", value=shape[axis]) for axis in dynamic)
            like = Value("", dtype, tuple(shape), frozenset(dynamic))
            initial, alias = program.emit(f"tensor.empty({sizes}) : {{type}}", like), None
        else:
            initial = self.argument(dtype, shape, placement)
            has_alias = any(alias for *_, alias in self.outputs)
            alias = initial if not has_alias and chance(rng, 0.3) else None
        self.outputs.append((name := self.fresh(), initial, placement, alias))
        return name, initial.type.replace("tensor", "memref")

    def write_box(self, x, atomic=""):
        rng, running = self.rng, [side for side in x.sides if side is not ONE]
        offsets = [pick(rng, [-2, -1, 1, 8]) if chance(rng, 0.15) else 0 for _ in running]
        offsets = [max(n, 1 - side.length) for n, side in zip(offsets, running, strict=True)]
        axes = [(s.length + n, self.index(s, n)) for s, n in zip(running, offsets, strict=True)]
        if self.batch or not axes:
            axes.insert(0, self.span(self.batch or ONE, is_plain=True))
        order = list(rng.permutation(len(axes))) if chance(rng, 0.25) else list(range(len(axes)))
        along = [order.index(i) for i in range(len(axes) - len(running), len(axes))]
        shape, position = zip(*(axes[i] for i in order), strict=True)
        name, memref = self.output(x.dtype, shape, not atomic and max(offsets, default=0) <= 0)
        clause = self.along(along, list(range(len(axes))[-2:])) if x.sides else ""
        self.write(
            f"ck_tile.store {atomic}{x}, {name}[{join(position)}]{clause} : {x.type} -> {memref}"
        )

    def result_type(self):
        return "f32" if chance(self.rng, 0.5) else self.other_type()

    def store(self, depth):
        sides = (self.rows, self.columns)[:: pick(self.rng, [1, 1, 1, -1])]
        self.write_box(self.value(self.result_type(), sides, depth))

    @contextlib.contextmanager
    def only_first(self, axes):
        """Only the first tile along these axes of the grid runs the body."""
        with contextlib.ExitStack() as stack:
            for axis in axes:
                if axis.start:
                    stack.enter_context(
                        self.region(f"scf.if {self.compare('eq', self.index(axis), 0)}")
                    )
            yield

    def store_narrow(self, depth):
        sides = pick(self.rng, [(self.rows, ONE), (ONE, self.columns), ()])
        with self.only_first([axis for axis in (self.rows, self.columns) if axis not in sides]):
            self.write_box(self.value(pick(self.rng, WIDE), sides, depth))

    def atomic_kind(self, dtype):
        return "max" if is_integer(dtype) and chance(self.rng, 0.4) else "sum"

    def store_atomically(self, depth):
        kind = self.atomic_kind(dtype := pick(self.rng, ["f32", *WIDE]))
        x = self.value(dtype, (self.rows, self.columns), depth)
        side = pick(self.rng, [0, 1, None, "none"])
        if side != "none":
            for masked in (0, 1) if side is None else (side,):
                x = self.mask(x, masked, identity_of(kind, dtype))
            x = self.fold(kind, x, side)
        self.write_box(x, f"atomic {kind} ")

    def scatter(self, depth):
        rng, rows, atomic = self.rng, self.rows, ""
        if chance(rng, 0.5):
            atomic = f"atomic {self.atomic_kind(dtype := pick(rng, WIDE))} "
            indices = self.row_indices(rows, extent := pick(rng, [1, 5, 19]))
        else:
            dtype, stride = self.result_type(), pick(rng, [-1, 1, 2])
            extent = abs(stride) * rows.length
            indices = self.apply("arith.muli", self.coordinates((rows, ONE), 0), stride)
            indices = self.apply("arith.addi", indices, extent - 1) if stride < 0 else indices
        x = self.value(dtype, (rows, self.columns), depth)
        axes = [self.span(self.batch, is_plain=True)] if self.batch else []
        axes.append((extent, indices))
        at = len(axes) if chance(rng, 0.75) else 0
        axes.insert(at, self.span(self.columns, is_plain=True))
        shape, position = zip(*axes, strict=True)
        name, memref = self.output(dtype, shape, is_whole=False)
        place = f"{name}[{join(position)}]{self.along([at], [len(axes) - 1])}"
        types = f"{x.type} -> {memref}[{join(index.type for index in position)}]"
        self.write(f"ck_tile.scatter {atomic}{x}, {place} : {types}")

    def store_in_loop(self, depth):
        """A scan with a carry."""
        kind, dtype = pick(self.rng, ["sum", "sum", "max"]), pick(self.rng, ["f32", *WIDE])
        side, op = pick(self.rng, [0, 1, 1]), fold_op(kind, dtype)
        with self.only_first([self.columns]):
            narrow = (self.rows, ONE)[:: 1 if side else -1]
            initial = [self.constant(identity_of(kind, dtype), dtype, narrow)]
            with self.stepping(initial, can_be_empty=False) as (axis, carry, _):
                sides = (self.rows, axis)[:: 1 if side else -1]
                x = self.value(dtype, sides, min(depth, 2))
                self.write_box(
                    self.apply(op, self.scan(kind, x, side), self.broadcast(carry[0], sides))
                )
                carry[0] = self.apply(op, carry[0], self.fold(kind, x, side))

    def letters(self):
        text = "\n".join(self.lines)
        steps = [axis.size for axis in self.grid]
        return [c for c in "mnk" if c in steps or f'ck_tile.size "{c}"' in text]

    def finish(self, schedule):
        program, rng = self.program, self.rng
        extents = [
            program.argument("index", value=axis.length)
            if self.is_dynamic and chance(rng, 0.7)
            else axis.length
            for axis in self.grid
        ]
        steps = [f'"{axis.size}"' if axis.is_open else axis.size for axis in self.grid]
        results = [dataclasses.replace(x, name=self.fresh()) for _, x, *_ in self.outputs]
        starts = join(axis.start for axis in self.grid)
        lines = [
            f"{join(results)} = ck_tile.kernel ({starts}) in ({join(extents)}) step ({join(steps)})"
        ]
        for keyword, pairs in ("ins", self.inputs), ("outs", self.outputs):
            listed = ",\n        ".join(f"{inner} = {x} : {x.type}" for inner, x, *_ in pairs)
            lines += [f"    {keyword}({listed})"] * bool(pairs)
        lines += [f"    attributes {{schedule = #ck.schedule<{schedule}>}}"] * bool(schedule)
        program.body += [*lines[:-1], "\n".join([f"{lines[-1]} {{", *self.lines, "  }"])]
        for x, (*_, placement, alias) in zip(results, self.outputs, strict=True):
            if x.dtype == "f32" and not alias and chance(rng, 0.1):
                x = program.emit(f"arith.negf {x} : {{type}}", x)
            program.returns(x, placement, alias)


def random_schedule(rng, letters):
    sizes = [pick(rng, [8, 16, 24, 32, 32, 48, 64, 64]) if c in letters else 1 for c in "mnk"]
    waves = pick(rng, [[1, 1], [1, 2], [2, 1], [2, 2], [4, 1]])
    fields = subset(rng, [f"tile = {sizes}"], 0.7) + subset(rng, [f"waves = {waves}"], 0.4)
    others = [
        f"instruction = {pick(rng, ['matrix', 'vector'])}",
        "grid = persistent",
        f"band = {pick(rng, [1, 2, 3])}",
        f"copy = {pick(rng, ['registers', 'direct', 'engine'])}",
        f"prefetch = {pick(rng, [1, 2, 3])}",
        f"buffers = {pick(rng, [1, 2, 3])}",
        f"loaders = {pick(rng, [1, 4])}",
        f"overlap = {pick(rng, ['none', 'interleave', 'ping_pong'])}",
    ]
    return join(fields + subset(rng, others, 0.12))


class RandomTileProgram:
    """Program number `seed`. Another `attempt` changes nothing but its schedule."""

    def __init__(self, seed, attempt=0):
        rng = np.random.default_rng([seed, 2])
        self.target, self.program, self.schedule = pick(rng, TARGETS), Program(), ""
        is_scheduled = chance(rng, 0.25)
        kernel = Kernel(rng, self.program)
        if is_scheduled and attempt < ATTEMPTS - 1:
            self.schedule = random_schedule(
                np.random.default_rng([seed, attempt]), kernel.letters()
            )
        kernel.finish(self.schedule)
