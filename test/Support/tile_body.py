"""Writes the ops of a tile kernel's body as text, for random_tiles.py."""

import contextlib
import dataclasses

from oracle import FLOAT8, is_integer
from programs import PACKED, Placement
from random_programs import chance, pick, subset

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
