"""Seeded random tile kernels, as MLIR.

Each is right by construction: its stores never meet, and its result does not depend on the open
sizes. For that, a side of a tile is an `Axis`, which knows where in the problem the tile lies.
"""

import contextlib
import dataclasses

import numpy as np
from oracle import is_integer
from programs import Program, Value
from random_programs import ATTEMPTS, chance, pick, subset
from tile_body import (
    ONE,
    TILE_EXTENTS,
    WIDE,
    Axis,
    Tile,
    fold_op,
    identity_of,
    join,
)
from tile_expressions import Expressions

from tools import TARGETS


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
