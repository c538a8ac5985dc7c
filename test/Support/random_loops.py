"""Random nests of scf.for and scf.if around square tensors of i32, beside NumPy."""

import itertools
import random
from dataclasses import dataclass

import numpy as np

SIZE = 12


@dataclass
class Scope:
    tensors: list
    positions: list
    numbers: list

    def copy(self):
        return Scope(self.tensors[:], self.positions[:], self.numbers[:])


def run(steps, values):
    for step in steps:
        step(values)


class RandomLoops:
    """Each method writes ops, and returns a step that computes their results by name."""

    def __init__(self, seed):
        self.random, self.count, self.lines = random.Random(seed), itertools.count(), []
        self.rows = self.random.choice([SIZE, SIZE, "?"])
        self.type = f"tensor<{self.rows}x{SIZE}xi32>"
        scope = Scope(["%a", "%b"], ["%n"], ["%s"])
        self.lines += [f"%c{i} = arith.constant {i} : index" for i in range(SIZE + 1)]
        self.steps = [*self.block(scope, 1), self.loop(scope, 0), *self.block(scope, 0)]
        self.results = [scope.tensors[-1], *self.random.choices(scope.tensors, k=2)]

    def __str__(self):
        types = ", ".join([self.type] * 3)
        head = f"func.func @f(%a: {self.type}, %b: {self.type}, %n: index, %s: i32) -> ({types}) {{"
        return "\n".join([head, *self.lines, f"return {', '.join(self.results)} : {types}", "}"])

    def __call__(self, a, b, n, s):
        values = {"%a": a, "%b": b, "%n": n, "%s": np.int32(s)}
        values |= {f"%c{i}": i for i in range(SIZE + 1)}
        with np.errstate(over="ignore"):
            run(self.steps, values)
        return [values[name] for name in self.results]

    def name(self):
        return f"%v{next(self.count)}"

    def emit(self, text):
        self.lines.append(f"{(name := self.name())} = {text}")
        return name

    def pick(self, names):
        return names[-1] if self.random.random() < 0.5 else self.random.choice(names)

    def define(self, names, text, compute):
        names.append(name := self.emit(text))
        return lambda values: values.update({name: compute(values)})

    def block(self, scope, depth):
        kinds = [self.add, self.product, self.update, self.offset, self.element, self.turn]
        kinds += [self.loop, self.branch] * (depth < 2)
        count = self.random.randint(0, 3)
        return [kind(scope, depth) for kind in self.random.choices(kinds, k=count)]

    def add(self, scope, _):
        x, y = self.pick(scope.tensors), self.random.choice(scope.tensors)
        return self.define(
            scope.tensors, f"arith.addi {x}, {y} : {self.type}", lambda v: v[x] + v[y]
        )

    def turn(self, scope, depth):
        if self.rows == "?":
            return self.add(scope, depth)
        x, room = self.pick(scope.tensors), self.emit(f"tensor.empty() : {self.type}")
        text = f"ins({x} : {self.type}) outs({room} : {self.type}) permutation = [1, 0]"
        return self.define(scope.tensors, f"linalg.transpose {text}", lambda v: v[x].T)

    def product(self, scope, _):
        x, y = self.pick(scope.tensors), self.random.choice(scope.tensors)
        narrow, square = self.type.replace("i32", "i8"), f"tensor<{SIZE}x{SIZE}xi8>"
        left, right = (self.emit(f"arith.trunci {z} : {self.type} to {narrow}") for z in (x, y))
        right = self.emit(f"tensor.cast {right} : {narrow} to {square}")
        return self.define(
            scope.tensors,
            f'ck.gemm "mk,kn->mn" {left}, {right} : {narrow}, {square} -> {self.type}',
            lambda v: v[x].astype(np.int8).astype(np.int32) @ v[y].astype(np.int8),
        )

    def update(self, scope, _):
        x, y = self.pick(scope.tensors), self.random.choice(scope.tensors)
        i, j = self.pick(scope.positions), self.random.choice(scope.positions)
        cut, row = f"[1, {SIZE}] [1, 1]", f"tensor<{SIZE}xi32>"
        part = self.emit(f"tensor.extract_slice {y}[{j}, 0] {cut} : {self.type} to {row}")

        def compute(v):
            result = v[x].copy()
            result[v[i]] = v[y][v[j]]
            return result

        text = f"tensor.insert_slice {part} into {x}[{i}, 0] {cut} : {row} into {self.type}"
        return self.define(scope.tensors, text, compute)

    def offset(self, scope, _):
        x, s, i = map(self.pick, (scope.tensors, scope.numbers, scope.positions))
        total = self.emit(
            f"arith.addi {s}, {self.emit(f'arith.index_cast {i} : index to i32')} : i32"
        )
        text = f"ck.bias {x}, {total} : {self.type}, i32"
        return self.define(scope.tensors, text, lambda v: v[x] + v[s] + np.int32(v[i]))

    def element(self, scope, _):
        x, i = self.pick(scope.tensors), self.pick(scope.positions)
        text = f"tensor.extract {x}[{i}, %c1] : {self.type}"
        return self.define(scope.numbers, text, lambda v: v[x][v[i], 1])

    def choose(self, scope, kinds):
        return [self.pick(scope.numbers if kind == "i32" else scope.tensors) for kind in kinds]

    def open(self, scope):
        """The types and the names of an op's results, and the scope within it."""
        kinds = [self.type] * self.random.randint(1, 3) + ["i32"] * (self.random.random() < 0.3)
        return kinds, [self.name() for _ in kinds], scope.copy()

    def declare(self, scope, kinds, names):
        for kind, name in zip(kinds, names, strict=True):
            (scope.numbers if kind == "i32" else scope.tensors).append(name)

    def body(self, scope, kinds, depth):
        steps, given = self.block(scope, depth + 1), self.choose(scope, kinds)
        self.lines.append(f"scf.yield {', '.join(given)} : {', '.join(kinds)} }}")

        def compute(values):
            run(steps, values)
            return [values[name] for name in given]

        return compute

    def loop(self, scope, depth):
        kinds, results, inner = self.open(scope)
        initial, carried, i = self.choose(scope, kinds), [self.name() for _ in kinds], self.name()
        first, step = (f"%c{self.random.choice(x)}" for x in ([0, 0, 1], [1, 1, 2]))
        end = self.random.choice([*scope.positions, "%c3", "%c4"])
        pairs = ", ".join(map("{} = {}".format, carried, initial))
        self.lines.append(
            f"{', '.join(results)} = scf.for {i} = {first} to {end} step {step} "
            f"iter_args({pairs}) -> ({', '.join(kinds)}) {{"
        )
        self.declare(inner, kinds, carried)
        inner.positions.append(i)
        body = self.body(inner, kinds, depth)
        self.declare(scope, kinds, results)

        def compute(v):
            state = [v[name] for name in initial]
            for position in range(v[first], v[end], v[step]):
                state = body(v | dict(zip([i, *carried], [position, *state], strict=True)))
            v.update(zip(results, state, strict=True))

        return compute

    def branch(self, scope, depth):
        kinds, results, _ = self.open(scope)
        if self.random.random() < 0.7:
            x, y, kind = self.pick(scope.positions), "%c2", "index"
        else:
            x, y, kind = self.pick(scope.numbers), "%s", "i32"
        condition = self.emit(f"arith.cmpi slt, {x}, {y} : {kind}")
        self.lines.append(f"{', '.join(results)} = scf.if {condition} -> ({', '.join(kinds)}) {{")
        taken = self.body(scope.copy(), kinds, depth)
        self.lines[-1] += " else {"
        other = self.body(scope.copy(), kinds, depth)
        self.declare(scope, kinds, results)
        return lambda v: v.update(
            zip(results, (taken if v[x] < v[y] else other)(dict(v)), strict=True)
        )
