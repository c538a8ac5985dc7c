"""Random graphs of 3 to 30 ops, beside NumPy.

The data are small whole numbers, and no sum outgrows an f32. So each op has one right result,
which must come out bit for bit. Ops that round otherwise end a graph, and have a tolerance.
"""

import argparse
import dataclasses
import math
import multiprocessing
import os
import random
import string
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import ml_dtypes
import numpy as np

from tools import BUILD, TARGETS

# Without a build, the installed package is tested.
sys.path.insert(0, str(BUILD / "python"))

import ck_mlir as ck
from ck_mlir import builder

DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32}
DTYPES |= {"i32": np.int32, "i64": np.int64}
EXTENTS = [1, 2, 3, 4, 5, 7, 8, 12, 16, 24, 32, 33, 48, 64, 70]
MOST_ELEMENTS, LARGEST = 40000, 60


@dataclasses.dataclass(eq=False)
class Node:
    value: builder.Value
    array: np.ndarray
    # The argument that this is an update of.
    origin: "Node | None" = None
    # Of a result that is not exact, as a share of its largest magnitude.
    tolerance: float = 0.0

    @property
    def shape(self):
        return self.array.shape

    @property
    def dtype(self):
        return self.value.dtype

    @property
    def wide(self):
        return self.array.astype(np.float64)

    @property
    def term(self):
        return string.ascii_lowercase[: self.array.ndim]


class UnfitError(Exception):
    """The op that was drawn does not suit its operand."""


def need(condition):
    if not condition:
        raise UnfitError


def along(axis, index):
    return (slice(None),) * axis + (index,)


class Graph:
    def __init__(self, seed):
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.program, self.arguments, self.nodes, self.read = builder.Program(), [], [], set()
        self.dtype = self.random.choice(["f16", "f16", "bf16", "bf16", "f32"])
        self.dynamism = self.random.choice([0, 0, 0, 0.3])
        self.callees, self.ends = 0, []
        self.nodes.append(self.argument(self.draw_shape()))
        count = min(self.random.randint(3, 30) for _ in range(2))
        ops = [name for name in dir(self) if name.startswith("add_")]
        while count > 0:
            read = set(self.read)
            try:
                made = getattr(self, self.random.choice(ops))(self.pick())
            except UnfitError:
                self.read = read
                continue
            count -= 1
            for node in made if isinstance(made, list) else [made]:
                (self.ends if node.tolerance else self.nodes).append(self.tame(node))
        self.choose_results()

    def chance(self, probability):
        return self.random.random() < probability

    def extent(self):
        return self.random.choice(EXTENTS)

    def draw_shape(self):
        while (
            math.prod(
                shape := [self.extent() for _ in range(self.random.choice([1, 2, 2, 2, 3, 3, 4]))]
            )
            > 9000
        ):
            pass
        return shape

    def pick(self):
        node = self.nodes[-1] if self.chance(0.6) else self.random.choice(self.nodes)
        self.read.add(node)
        return node

    def axis(self, x, static=False):
        axes = [i for i, n in enumerate(x.value.shape) if n is not None or not static]
        need(axes)
        return self.random.choice(axes)

    def argument(self, shape, dtype=None, array=None, static=False):
        dtype = dtype or self.dtype
        need(math.prod(shape) <= 4 * MOST_ELEMENTS)
        array = np.asarray(
            self.rng.integers(-4, 5, shape) if array is None else array, DTYPES[dtype]
        )
        if self.nodes and array.size < 3000 and self.chance(0.15):
            return Node(self.program.constant(array), array)
        declared = [None if not static and self.chance(self.dynamism) else n for n in shape]
        node = Node(self.program.argument(dtype, declared), array)
        node.origin = node
        self.arguments.append(node)
        return node

    def partner(self, shape, dtype):
        """An earlier value of that type, or else a new argument."""
        known = [x for x in self.nodes if x.shape == tuple(shape) and x.dtype == dtype]
        if not known or self.chance(0.3):
            return self.argument(shape, dtype)
        self.read.add(node := self.random.choice(known))
        return node

    def indices(self, shape, extent, distinct=False):
        """Some are out of range, and some of those far."""
        dtype = self.random.choice(["i32", "i64"])
        choices = [*range(-1, extent + 1), 2**31 - 1, -(2**31) if dtype == "i32" else 2**32]
        choices += [-2 - i for i in range(math.prod(shape) - len(choices))] * distinct
        return self.argument(shape, dtype, self.rng.choice(choices, shape, replace=not distinct))

    def size(self, number):
        """A constant, or a run-time value."""
        if not self.chance(self.dynamism):
            return number
        self.arguments.append(node := Node(self.program.argument("index"), np.int64(number)))
        return node.value

    def make(self, value, array, origin=None):
        need(np.size(array) <= MOST_ELEMENTS)
        return Node(value, np.asarray(array).astype(DTYPES[value.dtype]), origin)

    def tame(self, x):
        """Keeps the next sums exact."""
        if x.tolerance or np.abs(x.wide).max(initial=0) <= LARGEST:
            return x
        value = builder.map(
            f"{x.term}->{x.term}",
            [x.value],
            lambda e: builder.convert(
                builder.apply("arith.remsi", builder.convert(e, "i32"), 7), x.dtype
            ),
        )
        return self.make(value, np.fmod(x.wide, 7))

    def choose_results(self):
        results = [x for x in self.nodes[1:] if x not in self.read or self.chance(0.1)] + self.ends
        self.results, self.aliases = results[-8:] or self.nodes[-1:], []
        for x in self.results:
            is_shared = x.origin and x.origin not in self.aliases and self.chance(0.8)
            self.aliases.append(x.origin if is_shared else None)
            self.program.result(x.value, alias=x.origin.value if is_shared else None)

    # Views and copies.

    def cut(self, extent):
        step = self.random.choice([1, 1, 1, 1, 2, 3])
        size = self.random.randint(1, -(-extent // step))
        return self.random.randint(0, extent - 1 - (size - 1) * step), size, step

    def take(self, x, axis, start, size, step=1):
        array = x.array[along(axis, slice(start, start + size * step, step))]
        return self.make(builder.slice(x.value, axis, start, size, step), array)

    def offset(self, number):
        """A constant, or a value from the host or from device memory."""
        if self.chance(0.8):
            return self.size(number)
        stored = self.argument((2,), "i32", [0, number], static=True)
        return builder.convert(builder.element(stored.value, 1), "index")

    def add_slice(self, x):
        axis = self.axis(x)
        start, size, step = self.cut(x.shape[axis])
        value = builder.slice(x.value, axis, self.offset(start), self.size(size), step)
        return self.make(value, x.array[along(axis, slice(start, start + size * step, step))])

    def add_flip(self, x):
        axis = self.axis(x)
        return self.make(builder.flip(x.value, axis), np.flip(x.array, axis))

    def add_insertion(self, x):
        axis = self.axis(x)
        if self.chance(0.5):
            start, size, step = self.cut(x.shape[axis])
            whole, part = x, self.partner((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype)
        else:
            start, size, step = (
                self.random.choice([0, 1, 8]),
                x.shape[axis],
                self.random.choice([1, 1, 2]),
            )
            shape = (
                *x.shape[:axis],
                start + size * step + self.random.choice([0, 8]),
                *x.shape[axis + 1 :],
            )
            whole, part = self.argument(shape, x.dtype), x
        array = whole.array.copy()
        array[along(axis, slice(start, start + size * step, step))] = part.array
        value = builder.insert_slice(whole.value, part.value, axis, self.offset(start), step)
        return self.make(value, array, whole.origin)

    def add_concat(self, x):
        axis, parts = self.axis(x), [x]
        for _ in range(self.random.randint(1, 2)):
            size = x.shape[axis] if self.chance(0.6) else self.extent()
            parts.append(self.partner((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype))
        self.random.shuffle(parts)
        value = builder.concat([part.value for part in parts], axis)
        return self.make(value, np.concatenate([part.array for part in parts], axis))

    def scalar(self, dtype):
        """A number, and the same as a constant or from device memory."""
        if self.chance(0.6):
            return (number := self.random.choice([0, 0, 1, -3])), number
        stored = self.argument((3,), dtype, static=True)
        return stored.array[2], builder.element(stored.value, 2)

    def add_pad(self, x):
        amounts = [[self.random.choice([0, 0, 1, 3]) for _ in range(2)] for _ in x.shape]
        number, value = self.scalar(x.dtype)
        padding = [tuple(map(self.size, pair)) for pair in amounts]
        need(x.shape)
        array = np.pad(x.wide, amounts, constant_values=float(number))
        return self.make(builder.pad(x.value, padding, value), array)

    def add_transpose(self, x):
        need(x.array.ndim > 1)
        order = self.random.sample(range(x.array.ndim), x.array.ndim)
        return self.make(builder.transpose(x.value, order), x.array.transpose(order))

    def split(self, x, axis, inner):
        shape = [builder.dim(x.value, i) for i in range(x.array.ndim)]
        shape[axis : axis + 1] = x.shape[axis] // inner, inner
        value = builder.expand(x.value, [1 + (i == axis) for i in range(x.array.ndim)], shape)
        return self.make(value, x.array.reshape(*x.shape[:axis], -1, inner, *x.shape[axis + 1 :]))

    def add_expansion(self, x):
        axis = self.axis(x, static=True)
        need(x.array.ndim < 4)
        divisors = [n for n in range(1, x.shape[axis] + 1) if x.shape[axis] % n == 0]
        return self.split(x, axis, self.random.choice(divisors))

    def add_collapse(self, x):
        need(x.array.ndim > 1)
        axis = self.random.randrange(x.array.ndim - 1)
        value = builder.collapse(x.value, [1 + (i == axis) for i in range(x.array.ndim - 1)])
        return self.make(value, x.array.reshape(*x.shape[:axis], -1, *x.shape[axis + 2 :]))

    # Indices from memory.

    def gather(self, x, axis, positions):
        own = "PQ"[: positions.array.ndim]
        layout = f"{x.term},{own}->{x.term.replace(x.term[axis], own)}"
        is_inside = (positions.array >= 0) & (positions.array < x.shape[axis])
        array = np.take(x.array, np.where(is_inside, positions.array, 0), axis)
        array = np.array(array)
        array[along(axis, ~is_inside)] = 0
        return self.make(builder.gather(layout, x.value, positions.value), array)

    def add_gather(self, x):
        axis = self.axis(x)
        shape = [self.extent() for _ in range(self.random.randint(1, min(2, 5 - x.array.ndim)))]
        need(math.prod(shape) * x.array.size <= MOST_ELEMENTS * x.shape[axis])
        return self.gather(x, axis, self.indices(shape, x.shape[axis]))

    def add_upsampling(self, x):
        axis, factor = self.axis(x), self.random.choice([1.5, 2, 3])
        nearest = (np.arange(int(x.shape[axis] * factor)) / factor).astype(int)
        return self.gather(x, axis, self.argument(nearest.shape, "i32", nearest))

    def add_gather_along(self, x):
        axis = self.axis(x)
        positions = self.indices(
            (*x.shape[:axis], self.extent(), *x.shape[axis + 1 :]), x.shape[axis]
        )
        own = x.term.replace(x.term[axis], "P")
        is_inside = (positions.array >= 0) & (positions.array < x.shape[axis])
        array = np.take_along_axis(x.wide, np.where(is_inside, positions.array, 0), axis)
        value = builder.gather(f"{x.term},{own}->{own}", x.value, positions.value)
        return self.make(value, np.where(is_inside, array, 0))

    def scatter(self, whole, updates, axis, positions):
        own = whole.term.replace(whole.term[axis], "P")
        layout = f"{whole.term},{own},P->{whole.term}"
        is_inside = (positions.array >= 0) & (positions.array < whole.shape[axis])
        array = whole.array.copy()
        array[along(axis, positions.array[is_inside])] = updates.array[along(axis, is_inside)]
        return self.make(
            builder.scatter(layout, whole.value, updates.value, positions.value),
            array,
            whole.origin,
        )

    def add_scatter(self, x):
        axis = self.axis(x)
        other = (*x.shape[:axis], self.extent(), *x.shape[axis + 1 :])
        whole, updates = (x, self.partner(other, x.dtype))[:: self.random.choice([1, -1])]
        return self.scatter(
            whole,
            updates,
            axis,
            self.indices(updates.shape[axis : axis + 1], whole.shape[axis], distinct=True),
        )

    # Arithmetic.

    def combine(self, x, y, term=None):
        name, function = self.random.choice(
            [("add", np.add), ("sub", np.subtract), ("mul", np.multiply)]
        )
        op = f"arith.{name}{'i' if x.dtype[0] == 'i' else 'f'}"
        term = x.term if term is None else term
        value = builder.map(
            f"{x.term},{term}->{x.term}", [x.value, y.value], partial(builder.apply, op)
        )
        shape = [n if letter in term else 1 for letter, n in zip(x.term, x.shape, strict=True)]
        return self.make(value, function(x.wide, y.wide.reshape(shape)))

    def add_map(self, x):
        axes = [i for i in range(x.array.ndim) if self.chance(0.8)]
        y = self.partner([x.shape[i] for i in axes], x.dtype)
        return self.combine(x, y, "".join(x.term[i] for i in axes))

    def add_scalar(self, x):
        need(x.dtype[0] != "i")
        number, value = self.scalar(x.dtype)
        return self.make(builder.apply("arith.addf", x.value, value), x.wide + float(number))

    def add_cast(self, x):
        dtype = self.random.choice([self.dtype, self.dtype, "f32", "i32"])
        need(dtype != x.dtype)
        return self.make(builder.convert(x.value, dtype), x.wide)

    def add_call(self, x):
        self.callees += 1
        callee = builder.Program(f"helper{self.callees}")
        inner = Node(callee.argument(x.dtype, x.value.shape), x.array)
        axis = self.axis(x)
        made = [self.combine(inner, inner), self.take(inner, axis, *self.cut(x.shape[axis]))]
        for node in made:
            callee.result(node.value)
        values = self.program.call(callee, x.value)
        return [Node(value, node.array) for value, node in zip(values, made, strict=True)]

    def add_reduction(self, x):
        axis = self.axis(x)
        kind, function = self.random.choice(
            [("sum", np.sum), ("max", np.max), ("product", np.prod)]
        )
        need(x.array.ndim > 1 and np.abs(x.wide).sum(axis).max() < 60000)
        need(kind != "product" or np.log(np.maximum(np.abs(x.wide), 1)).sum(axis).max() < 11)
        layout = f"{x.term}->{x.term.replace(x.term[axis], '')}"
        return self.make(
            builder.aggregate(kind, layout, x.value, dtype=x.dtype), function(x.wide, axis)
        )

    def add_scan(self, x):
        axis = self.axis(x)
        kind, function = self.random.choice([("sum", np.add), ("sum", np.add), ("max", np.maximum)])
        need(np.abs(x.wide).sum(axis).max() < 60000)
        value = builder.scan(kind, f"{x.term}->{x.term}", x.value, over=x.term[axis], dtype=x.dtype)
        return self.make(value, function.accumulate(x.wide, axis))

    def top_k(self, x, axis, k, smallest=False):
        own = x.term.replace(x.term[axis], "K")
        made = builder.top_k(f"{x.term}->{own},{own}", x.value, k, smallest=smallest, dtype="i32")
        order = np.argsort(x.wide if smallest else -x.wide, axis, kind="stable")[
            along(axis, slice(k))
        ]
        return [
            self.make(made[0], np.take_along_axis(x.wide, order, axis)),
            self.make(made[1], order),
        ]

    def add_top_k(self, x):
        axis = self.axis(x)
        return self.top_k(x, axis, self.random.randint(1, min(x.shape[axis], 6)), self.chance(0.3))

    def project(self, x, columns, dtype=None):
        """`x` times weights, along its last axis."""
        need(x.dtype[0] != "i" and x.array.ndim > 1)
        is_turned = self.chance(0.3)
        w = self.argument(
            (columns, x.shape[-1])[:: -1 if is_turned else 1], x.dtype, static=self.chance(0.8)
        )
        array = x.wide @ (w.wide if is_turned else w.wide.T)
        need(np.abs(array).max() < 60000)
        layout = f"{x.term},{('N' + x.term[-1])[:: -1 if is_turned else 1]}->{x.term[:-1]}N"
        return self.make(builder.gemm(layout, x.value, w.value, dtype=dtype or x.dtype), array)

    def add_gemm(self, x):
        return self.project(x, self.extent(), self.random.choice([x.dtype, "f32"]))

    def add_chain(self, x):
        return self.project(self.tame(self.project(x, self.extent())), self.extent())

    def add_gathering_gemm(self, x):
        return (
            self.add_gemm(self.gather(x, 0, self.indices([self.extent()], x.shape[0])))
            if x.shape
            else need(False)
        )

    def add_gate(self, x):
        columns = self.extent()
        if self.chance(0.5):
            gate, up = (self.project(x, columns, "f32") for _ in range(2))
        else:
            both = self.project(x, 2 * columns, "f32")
            need(both.value.shape[-1] is not None)
            gate, up = (self.take(both, x.array.ndim - 1, start, columns) for start in (0, columns))
        need(np.abs(gate.wide * up.wide).max() < 2**24)
        gate = self.make(builder.activation("relu", gate.value), np.maximum(gate.wide, 0))
        return self.combine(gate, up)

    def rotate(self, x, pairs, interleaved=False):
        need(x.dtype[0] != "i" and x.array.ndim > 1 and x.value.shape[-1] and pairs)
        cos, sin = (self.argument((x.shape[0], pairs), "f32", static=True) for _ in range(2))
        value = builder.rotary(
            f"{x.term},aR,aR->{x.term}", x.value, cos.value, sin.value, interleaved=interleaved
        )
        halves = (
            (slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2))
            if interleaved
            else (slice(pairs), slice(pairs, 2 * pairs))
        )
        array, (a, b) = x.wide, (x.wide[..., half] for half in halves)
        c, s = (y.wide.reshape(-1, *[1] * (x.array.ndim - 2), pairs) for y in (cos, sin))
        array[..., halves[0]], array[..., halves[1]] = a * c - b * s, b * c + a * s
        need(np.abs(array).max() < 60000)
        return self.make(value, array)

    def add_rotary(self, x):
        need(x.shape)
        return self.rotate(x, x.shape[-1] // self.random.choice([2, 2, 4]), self.chance(0.3))

    def add_spelled_rotary(self, x):
        axis = self.axis(x, static=True)
        need((half := x.shape[axis] // 2) * 2 == x.shape[axis])
        first, second = (self.take(x, axis, start, half) for start in (0, half))
        parts = [self.combine(second, second), first]
        value = builder.concat([part.value for part in parts], axis)
        return self.combine(
            self.tame(self.make(value, np.concatenate([part.array for part in parts], axis))), x
        )

    def add_heads(self, x):
        """Keys and values on their way into caches."""
        need(x.array.ndim == 2)
        heads, head, slots = (
            self.random.randint(1, 3),
            self.random.choice([8, 16, 64]),
            self.extent(),
        )
        keys, values = (self.project(x, heads * head) for _ in range(2))
        need(keys.value.shape[1] and values.value.shape[1])
        keys, values = (
            self.rotate(self.split(keys, 1, head), head // 2),
            self.split(values, 1, head),
        )
        positions = self.indices(x.shape[:1], slots, distinct=True)
        caches = [self.argument((slots, heads, head), x.dtype) for _ in range(2)]
        return [
            self.scatter(cache, new, 0, positions)
            for cache, new in zip(caches, (keys, values), strict=True)
        ]

    def add_convolution(self, x):
        need(x.dtype[0] != "i" and x.array.ndim == 3)
        channels, taps = self.random.choice([3, 16, 24]), self.random.choice([1, 3])
        w = self.argument((channels, x.shape[1], taps), x.dtype)
        padded = np.pad(x.wide, [(0, 0), (0, 0), (taps // 2,) * 2])
        array = np.einsum(
            "ncwx,kcx->nkw", np.lib.stride_tricks.sliding_window_view(padded, taps, 2), w.wide
        )
        need(np.abs(array).max() < 60000)
        if self.chance(0.5):
            value = builder.conv("ncw,kcx->nkw", x.value, w.value, padding=taps // 2, dtype=x.dtype)
        else:
            value = builder.conv(
                "ncw,kcx->nkw", builder.pad(x.value, [0, 0, taps // 2]), w.value, dtype=x.dtype
            )
        made = self.tame(self.make(value, array))
        return self.add_convolution(made) if self.chance(0.4) else made

    def add_experts(self, x):
        need(x.dtype[0] != "i" and x.array.ndim == 2 and x.value.shape[1] and x.shape[0] < 200)
        count, width = self.random.choice([1, 3, 8, 20]), self.extent()
        slots, hidden = self.random.randint(1, min(count, 4)), x.shape[1]
        scores = self.argument((x.shape[0], count), "f32", static=True)
        weights, ids = self.top_k(scores, 1, slots)
        if self.chance(0.4):
            ids = self.argument(
                ids.shape, "i64", self.rng.integers(-1, count + 1, ids.shape), static=True
            )
        shapes = (count, 2 * width, hidden), (count, hidden, width)
        w1, w2 = (
            self.argument(shape, x.dtype, self.rng.integers(-1, 2, shape), static=True)
            for shape in shapes
        )

        def rounded(array):
            need(np.abs(array).max() < 60000)
            return array.astype(DTYPES[x.dtype]).astype(np.float64)

        is_known = (ids.array >= 0) & (ids.array < count)
        chosen = np.where(is_known, ids.array, 0)
        both = rounded(np.einsum("th,tjnh->tjn", x.wide, w1.wide[chosen]))
        gated = rounded(np.maximum(both[..., :width], 0) * both[..., width:])
        outputs = rounded(np.einsum("tjn,tjhn->tjh", gated, w2.wide[chosen]))
        value = builder.experts(
            x.value, ids.value, weights.value, w1.value, w2.value, activation="relu"
        )
        return self.make(value, rounded(np.einsum("tjh,tj->th", outputs, weights.wide * is_known)))

    def add_rms_norm(self, x):
        need(x.dtype[0] != "i" and x.shape and self.chance(0.5))
        total = self.combine(x, self.partner(x.shape, x.dtype))
        [value] = builder.rms_norm(f"{x.term}->{x.term}", total.value, over=x.term[-1], dtype="f32")
        array = total.wide / np.sqrt(np.mean(total.wide**2, -1, keepdims=True) + 1e-5)
        if self.chance(0.5):
            return [total, Node(value, array, tolerance=1e-5)]
        values, scales = builder.quantize(
            f"{x.term}->{x.term},{x.term[:-1]}", value, "i8", over=x.term[-1]
        )
        scale = np.abs(array).max(-1, keepdims=True) / 127
        scale[scale == 0] = 1
        return [
            total,
            Node(values, array / scale, tolerance=0.501 / 127),
            Node(scales, scale[..., 0], tolerance=1e-5),
        ]


def check(seed, target=None):
    """Runs the graph twice if it has aliases: with results of their own, and in place."""
    graph = Graph(seed)
    function = ck.compile(str(graph.program), target or TARGETS[seed % len(TARGETS)]).f
    for is_in_place in {False, any(graph.aliases)}:
        inputs = {
            x: x.array.copy() if x.value.shape is not None else int(x.array)
            for x in graph.arguments
        }
        results = tuple(
            inputs[alias]
            if alias and is_in_place
            else np.full(x.shape, 99, DTYPES.get(x.dtype, np.int8))
            for x, alias in zip(graph.results, graph.aliases, strict=True)
        )
        function(*inputs.values(), out=results if len(results) > 1 else results[0])
        for number, (x, result) in enumerate(zip(graph.results, results, strict=True)):
            allowed = x.tolerance * np.abs(x.wide).max()
            note = f"result {number}, {'in place' if is_in_place else 'apart'}"
            np.testing.assert_allclose(result.astype(np.float64), x.wide, 0, allowed, err_msg=note)
        for x, given in inputs.items():
            assert (is_in_place and x in graph.aliases) or np.array_equal(given, x.array)


def describe_failure(seed, target):
    try:
        check(seed, target)
    except (ck.Error, AssertionError):
        return f"seed {seed}: {traceback.format_exc(limit=0)[:1500]}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help="how many graphs to run")
    parser.add_argument("--first", type=int, default=0, help="the first one's seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many run at once")
    parser.add_argument("--target", help="by default AMD's take turns; a card runs its own")
    parser.add_argument("--print", action="store_true", help="only print the programs")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    if options.print:
        return print(*(Graph(seed).program for seed in seeds))
    failures = 0
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        for failure in filter(
            None, pool.map(partial(describe_failure, target=options.target), seeds)
        ):
            failures += 1
            print(failure, flush=True)
    print(f"{len(seeds) - failures} of {len(seeds)} graphs passed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
