"""Seeded random products of the kinds that have code of their own."""

import math

from oracle import CHANNELS_FIRST, CHANNELS_LAST, FLOAT8, Conv, Gemm
from programs import Value
from random_programs import RandomProgram, chance, pick, random_extent, subset

# On chips this small, small problems pay for copies and stencils.
SMALL_TARGETS = ["gfx1036", "gfx1153"]
CONVOLUTIONS = ["conv", "conv", "conv_bwd_data", "conv_bwd_weight"]
LAYOUTS = ["mk,nk->mn", "mk,nk->mn", "mk,kn->mn", "km,kn->mn", "mk,nk->nm"]
MAX_WORK = 6_000_000


def draw_conv(rng, layouts, groups, channels):
    rank = pick(rng, [1, 2, 2, 2, 2, 3])

    def per_axis(options):
        return tuple(pick(rng, options) for _ in range(rank))

    op = pick(rng, CONVOLUTIONS)
    while True:
        c = pick(rng, channels)
        problem = Conv(
            op,
            layouts,
            pick(rng, groups),
            pick(rng, [1, 2, 3, 4]),
            pick(rng, [c, c, pick(rng, channels)]),
            c,
            filter=per_axis([1, 2, 3, 3, 3, 5, 7]),
            input=per_axis(range(3, [400, 34, 11][rank - 1])),
            stride=per_axis([1, 1, 1, 2, 2, 3]),
            dilation=per_axis([1, 1, 1, 2]),
            pad_begin=per_axis([0, 1, 1, 2, 3]),
            pad_end=per_axis([0, 1, 1, 2, 3]),
        )
        if min(problem.output) > 0 and MAX_WORK / 12 <= problem.operations / 2 <= MAX_WORK:
            return problem


class RandomFastPath(RandomProgram):
    """Narrow groups, channels first, odd sizes, dynamic rows, scales, weights, or clusters."""

    def add_product(self):
        rng = self.rng
        self.kind = pick(rng, ["narrow", "narrow", "channels first", "odd", "rows", "8 bits"])
        if chance(rng, 0.3):
            return pick(rng, [self.add_weights, self.add_weights, self.add_large])()
        if self.kind == "8 bits" or (self.kind == "rows" and chance(rng, 0.3)):
            return pick(rng, [self.add_scaled, self.add_scaled, self.add_clustered])()
        if self.kind == "rows":
            return self.add_dynamic_rows()
        if self.kind != "odd":
            self.schedule = ""
            self.is_dynamic &= chance(rng, 0.5)
            if chance(rng, 0.7):
                self.target = pick(rng, SMALL_TARGETS)
        return super().add_product()

    def draw_problem(self):
        rng = self.rng
        if self.kind == "narrow":
            layouts = pick(rng, [CHANNELS_LAST, CHANNELS_FIRST])
            return draw_conv(rng, layouts, [3, 6, 8, 16, 20, 32, 64], [1, 1, 1, 2, 3, 4, 8])
        if self.kind == "channels first":
            return draw_conv(rng, CHANNELS_FIRST, [1, 1, 2], [16, 17, 24, 32, 40])
        sides = [int(rng.integers(129, 1200)), random_extent(rng, 70, allow_empty=False)]
        rng.shuffle(sides)
        depth = random_extent(rng, 70, allow_empty=False)
        return Gemm(pick(rng, LAYOUTS), {"m": sides[0], "n": sides[1], "k": depth})

    def multiply(self, problem, a, b, dynamic=()):
        self.may_differ = True
        dtype = pick(self.rng, ["f32", "bf16"])
        return self.program.product(problem, a, b, dtype, schedule=self.schedule, dynamic=dynamic)

    def add_dynamic_rows(self):
        rng, dtype = self.rng, pick(self.rng, ["f16", "bf16"])
        extents = {"m": random_extent(rng, 300), "n": pick(rng, [48, 128, 200]), "k": 256}
        a = self.program.argument(dtype, (extents["m"], 256), [0])
        b = self.program.argument(dtype, (extents["n"], 256))
        self.schedule = ""
        return self.multiply(Gemm(LAYOUTS[0], extents), a, b, dynamic=[0])

    def add_weights(self):
        """Integers, which lanes dequantize as they load them if no other wave has their rows."""
        rng, dtype = self.rng, pick(self.rng, ["f16", "bf16"])
        stored, block = pick(rng, ["i4", "ui4", "ui4", "i8", "ui8"]), pick(rng, [32, 64, 128])
        m, n = pick(rng, [1, 5, 16, 24, 70]), 2 * random_extent(rng, 100, allow_empty=False)
        k = block * int(rng.integers(1, 9))
        fields = [f"waves = [1, {pick(rng, [1, 2, 4])}]", "copy = registers", "loaders = 0"]
        fields += subset(rng, [f"prefetch = {pick(rng, [1, 2, 3])}", "split_k = 2"], 0.4)
        self.schedule = ", ".join(fields) if self.attempt == 0 and chance(rng, 0.7) else ""
        a, q = self.program.argument(dtype, (m, k)), self.program.argument(stored, (n, k))
        operands = [q, self.program.argument(dtype, (n, k // block))]
        text = f"ck.dequant {q}, {operands[1]}"
        if chance(rng, 0.6):
            kind = pick(rng, [stored, stored, stored[:-1] + "8", "ui8"])
            operands.append(self.program.argument(kind, (n, k // block)))
            text += f" zero_point {operands[2]}"
        text += f" block [1, {block}] : {', '.join(x.type for x in operands)} -> {{type}}"
        weights = self.program.emit(text, Value("", dtype, (n, k)))
        return self.multiply(Gemm(LAYOUTS[0], {"m": m, "n": n, "k": k}), a, weights)

    def add_large(self):
        """Whole tiles and ragged ones of the types that Hopper has paths of their own for."""
        rng = self.rng
        dtype = pick(rng, ["f8E4M3FN", "f8E5M2", "bf16", "f32", "f64"])
        self.schedule = pick(rng, ["", "copy = engine"]) if self.attempt == 0 else ""
        extents = {side: 16 * int(rng.integers(3, 14)) for side in "mnk"}
        problem = Gemm(pick(rng, LAYOUTS), extents)
        operands = [self.program.argument(dtype, shape) for shape in problem.shapes[:2]]
        return self.multiply(problem, *operands)

    def add_clustered(self):
        rng, self.target = self.rng, "gfx1250"
        cluster = pick(rng, [[1, 2], [2, 1], [2, 2], [4, 2]])
        fields = ["tile = [64, 64, 64]", "copy = engine", f"cluster = {cluster}"]
        fields += subset(rng, ["split_k = 2", "band = 4", "buffers = 3"], 0.3)
        # Another target may have been asked for, which has no clusters.
        self.schedule = ", ".join(fields) if self.attempt == 0 else ""
        m, n = (64 * count * pick(rng, [1, 2, 3]) - pick(rng, [0, 16]) for count in cluster)
        problem = Gemm(pick(rng, LAYOUTS[:4]), {"m": m, "n": n, "k": 16 * int(rng.integers(8, 20))})
        dtype = pick(rng, ["f16", "bf16", "f8E4M3FN"])
        operands = [self.program.argument(dtype, shape) for shape in problem.shapes[:2]]
        return self.multiply(problem, *operands)

    def add_scaled(self):
        rng, is_mx = self.rng, chance(self.rng, 0.5)
        self.target = pick(rng, ["gfx950", "gfx1250", *["gfx942", "gfx1201"] * (not is_mx)])
        stored = pick(rng, ["f8E4M3FN", "f8E4M3FN", *FLOAT8, *["f4E2M1FN"] * (4 * is_mx)])
        depth = 32 if is_mx else pick(rng, [64, 128, 128, 1024])
        k = pick(rng, [128, 256, 384, 512, 1024, 160])
        extents = {side: random_extent(rng, 150, allow_empty=False) for side in "mn"}
        if self.schedule and chance(rng, 0.5):
            self.schedule = f"copy = {'direct' if self.target == 'gfx950' else 'engine'}"
        operands = []
        for rows in extents.values():
            block = [1 if is_mx else pick(rng, [1, 1, 16, 128]), min(depth, k)]
            shape = math.ceil(rows / block[0]), math.ceil(k / block[1])
            x = self.program.argument(stored, (rows, k))
            scale = self.program.argument("f8E8M0FNU" if is_mx else "f32", shape)
            text = f"ck.dequant {x}, {scale} block {block} : {x.type}, {scale.type} -> {{type}}"
            operands.append(self.program.emit(text, Value("", "bf16", (rows, k))))
        return self.multiply(Gemm(LAYOUTS[0], extents | {"k": k}), *operands)
