"""Random expressions on tiles, for random_tiles.py."""

import contextlib

from oracle import FLOAT8, is_integer
from random_programs import chance, pick
from tile_body import (
    FACTORS,
    FLOATS,
    INTEGERS,
    ONE,
    TILE_EXTENTS,
    WIDE,
    Axis,
    Body,
    Tile,
    fold_op,
    identity_of,
    join,
    suffix_of,
)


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
