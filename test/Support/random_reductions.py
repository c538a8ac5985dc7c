"""Seeded random programs around a reduction, an attention, a grouped GEMM or low-bit weights."""

import math

from oracle import is_integer
from programs import Value
from random_programs import RandomProgram, chance, pick, random_extent, shuffled, subset
from reductions import Windows

FLOATS = ["f16", "f16", "bf16", "f32", "f32", "f64"]
MAX_ELEMENTS = 60_000


class RandomReduction(RandomProgram):
    """Takes the place of the product, and keeps what may follow one."""

    def add_product(self):
        self.schedule, self.may_differ, self.extents, self.open = "", True, {}, set()
        kinds = [self.aggregate, self.softmax, self.norm, self.norm_bwd, self.windows, self.windows]
        kinds += [self.attention, self.groups, self.low_bit, self.block_scaled]
        return pick(self.rng, kinds)()

    def letters(self, letters, largest=300, allow_empty=True):
        """Gives each an extent, and may leave it to run time."""
        while True:
            extents = [random_extent(self.rng, largest, allow_empty) for _ in letters]
            if math.prod(extents) <= MAX_ELEMENTS:
                break
        self.extents |= zip(letters, extents, strict=True)
        self.open |= set(subset(self.rng, letters, self.is_dynamic and 0.7))
        return shuffled(self.rng, letters) if chance(self.rng, 0.3) else letters

    def describe(self, dtype, term):
        dynamic = frozenset(axis for axis, letter in enumerate(term) if letter in self.open)
        return Value("", dtype, tuple(self.extents[letter] for letter in term), dynamic)

    def operand(self, dtype, term):
        like = self.describe(dtype, term)
        return self.tensor(dtype, like.shape, like.dynamic), term

    def prologue(self, dtype, term):
        x, _ = self.operand(dtype, term)
        if chance(self.rng, 0.3) and dtype != "ui8":
            bias, axes = self.broadcast(x, dtype)
            x = self.program.emit(f"ck.bias {x}, {bias}{axes} : {{type}}, {bias.type}", x)
        return x, term

    def emit(self, op, operands, results, over=None, clauses=""):
        """Returns the first result, and has the function return the others."""
        name = f"%{len(self.program.body)}"
        values = [self.describe(*result) for result in results]
        for i, value in enumerate(values):
            value.name = f"{name}#{i}"
        layout = "->".join(",".join(term for _, term in side) for side in (operands, results))
        head = f'ck.{op} "{layout}"' + ("" if over is None else f' over "{over}"')
        self.program.body.append(
            f"{name}:{len(values)} = {head} {', '.join(str(x) for x, _ in operands)} {clauses}\n"
            f"       : {', '.join(x.type for x, _ in operands)}"
            f" -> {', '.join(value.type for value in values)}"
        )
        for value in values[1:]:
            self.program.returns(value)
        return values[0]

    def axes(self, allow_empty=True):
        """All letters, those to reduce and the rest."""
        rank = self.rng.integers(1, 5)
        term = self.letters("abcd"[:rank], 300, allow_empty)
        if rank < 3 and chance(self.rng, 0.4):
            self.extents[pick(self.rng, term)] = pick(
                self.rng, [768, 1000, 2051, 4096, 20_000, 26_001, 40_000]
            )
            self.extents |= {
                c: e % 11 + 1 for c, e in self.extents.items() if rank > 1 and e <= 300
            }
        over = "".join(subset(self.rng, term, 0.5)) or term[-1]
        return term, over, "".join(letter for letter in term if letter not in over)

    def aggregate(self):
        kind = pick(self.rng, ["sum", "mean", "max", "min", "amax", "argmax", "argmin"])
        term, _, kept = self.axes(allow_empty=kind == "sum")
        dtype = result = pick(self.rng, [*FLOATS, "i8", "ui8", "i32"])
        if kind.startswith("arg") or (is_integer(dtype) and kind in ("sum", "amax")):
            result = "i32"
        elif kind in ("sum", "mean") and dtype != "f64":
            result = "f32"
        return self.emit(f"aggregate {kind}", [self.prologue(dtype, term)], [(result, kept)])

    def softmax(self):
        (term, over, _), dtype = self.axes(), pick(self.rng, FLOATS)
        result = shuffled(self.rng, term) if chance(self.rng, 0.2) else term
        return self.emit("softmax", [self.prologue(dtype, term)], [(dtype, result)], over)

    def norm(self):
        (term, over, kept), dtype = self.axes(allow_empty=False), pick(self.rng, FLOATS)
        operands, weights = [self.prologue(dtype, term)], "".join(subset(self.rng, term, 0.5))
        operands += [self.operand("f32", weights) for _ in range(pick(self.rng, [0, 1, 2, 2]))]
        results = [(dtype, term)] + [("f32", kept)] * pick(self.rng, [0, 2])
        return self.emit("norm", operands, results, over, "epsilon 0.01")

    def norm_bwd(self):
        (term, over, kept), dtype = self.axes(allow_empty=False), pick(self.rng, FLOATS)
        operands = [self.prologue(dtype, term), self.operand(dtype, term)]
        operands += [self.operand("f32", kept) for _ in range(2)]
        weights = pick(self.rng, [kept, over])
        if chance(self.rng, 0.5):
            sums = self.emit("norm_bwd_weight", operands, [("f32", weights)] * 2)
            self.program.returns(sums)
        operands.append(self.operand(dtype, weights))
        return self.emit("norm_bwd_data", operands, [(dtype, term)], over)

    def windows(self):
        rng, rank = self.rng, pick(self.rng, [1, 2, 2, 3])
        spatial, taps = "dhw"[-rank:], "zyx"[-rank:]
        window, stride, dilation = (rng.integers(1, end, rank) for end in (4, 4, 3))
        # Each window has a tap in the image.
        pads = [rng.integers(0, window) for _ in range(2)]
        image = dilation * window + rng.integers(0, 24 // rank**2 + 1, rank)
        sliding = Windows(*(tuple(x.tolist()) for x in (image, window, stride, *pads, dilation)))
        self.letters("n", 3), self.letters("c", 70)
        self.extents |= zip(
            spatial.upper() + spatial + taps,
            sliding.image + sliding.output + sliding.taps,
            strict=True,
        )
        output = pick(rng, [f"n{spatial}c", f"n{spatial}c", f"nc{spatial}"])
        images = "".join(c.upper() if c in spatial else c for c in output)
        columns = pick(rng, [f"n{spatial}{taps}c", f"nc{taps}{spatial}"])
        op = pick(rng, ["pool", "pool", "pool_bwd", "pool_bwd", "im2col", "col2im"])
        kind = pick(rng, ["max", "max", "average", "average_inside"]) if "pool" in op else ""
        is_forward, clauses = op in ("pool", "im2col"), sliding.clauses
        if self.is_dynamic and chance(rng, 0.7):
            self.open |= set(spatial + spatial.upper())
            sizes = [str(self.program.argument("index", value=e)) for e in sliding.image]
            clauses += "" if is_forward else f" sizes [{', '.join(sizes)}]"

        dtype = pick(rng, FLOATS if "average" in kind else [*FLOATS, "i8"])
        sides = [images, output if kind else columns][:: 1 if is_forward else -1]
        operands, results = [self.prologue(dtype, sides[0])], [(dtype, sides[1])]
        if kind == "max" and not is_forward:
            x = self.operand(dtype, images)
            positions = self.describe("i32", output)
            self.emit("pool max", [x], [(dtype, output), ("i32", output)], None, sliding.clauses)
            self.spell_images(spatial)
            positions.name = f"%{len(self.program.body) - 1}#1"
            operands.append((positions, output))
        elif kind == "max" and chance(rng, 0.5):
            results.append(("i32", output))
        value = self.emit(f"{op} {kind}".strip(), operands, results, None, clauses)
        self.spell_images(spatial)
        return value

    def spell_images(self, spatial):
        """Images have capitals only here, where their extents differ from the output's."""
        head, layout, rest = self.program.body[-1].split('"', 2)
        self.program.body[-1] = f'{head}"{layout.lower()}"{rest}'

    def attention(self):
        rng, dtype = self.rng, pick(self.rng, ["f16", "f16", "bf16", "f32"])
        self.letters("bg", 3), self.letters("qk", 200)
        self.extents |= {c: pick(rng, [8, 16, 32, 40, 64, 64, 128, 13, 264, 520]) for c in "dv"}
        if chance(rng, 0.2):
            self.extents |= {"q": self.extents["q"] % 20, "k": int(rng.integers(1000, 2200))}
        self.open |= set(subset(rng, "dv", self.is_dynamic and 0.2))
        rows, keys = pick(rng, [("bq", "bk"), ("qb", "kb"), ("bgq", "bk"), ("q", "k")])
        terms = [
            f"{rows}d",
            pick(rng, [f"{keys}d", f"d{keys}"]),
            pick(rng, [f"{keys}v", f"v{keys}"]),
        ]
        operands, clauses = [self.operand(dtype, term) for term in terms], ""
        if chance(rng, 0.5):
            clauses += f" scale {self.program.argument('f32')}"
        if chance(rng, 0.4):
            bias, term = self.operand(
                pick(rng, [dtype, "f32"]), "".join(subset(rng, rows + "k", 0.7))
            )
            clauses += f' bias("{term}", {bias} : {bias.type})'
        clauses += " causal" if chance(rng, 0.4) else ""
        return self.emit("attention", operands, [(dtype, f"{rows}v")], None, clauses)

    def groups(self):
        rng, dtype = self.rng, pick(self.rng, ["f16", "bf16", "f32", "i8"])
        self.letters("g", 7), self.letters("mnk", 100)
        named, group = pick(rng, [("m", ""), ("m", "g"), ("mnk", "g"), ("k", "g"), ("nm", "g")])
        operands = [self.operand(dtype, group + shuffled(rng, "mk"))]
        operands.append(self.operand(dtype, "g" + shuffled(rng, "nk")))
        shape = (self.extents["g"], len(named))[: 1 if len(named) == 1 else 2]
        limits = [self.extents[c] // (1 if group else max(shape[0] - 1, 1)) + 3 for c in named]
        values = rng.integers(-1, limits, shape).tolist() if shape[0] else ""
        sizes = self.program.emit(
            f"arith.constant dense<{values}> : {{type}}", Value("", "i32", shape)
        )
        result = ("i32" if dtype == "i8" else "f32", group + "mn")
        return self.emit(
            "gemm", operands, [result], None, f'groups("{named}", {sizes} : {sizes.type})'
        )

    def low_bit(self):
        rng, dtype = self.rng, pick(self.rng, ["f16", "f16", "bf16", "f32"])
        self.letters("mN", 100), self.letters("K", 5)
        block = {"n": pick(rng, [1, 1, 1, 16]), "k": pick(rng, [1, 8, 32, 32, 64, 128])}
        self.extents["N"] = -(-self.extents["N"] // block["n"])
        for letter, size in block.items():
            self.extents[letter] = size * self.extents[letter.upper()]
            self.open |= {letter} if letter.upper() in self.open else set()
        term, stored = shuffled(rng, "nk"), pick(rng, ["i4", "ui4", "f4E2M1FN", "i8", "f8E4M3FN"])
        q, _ = self.operand(stored, term)
        scale, _ = self.operand(pick(rng, [dtype, "f32", "f8E8M0FNU"]), term.upper())
        zeros = [self.operand(stored, term.upper())[0]] if chance(rng, 0.4) else []
        w = self.program.emit(
            f"ck.dequant {q}, {scale}{''.join(f' zero_point {z}' for z in zeros)}"
            f" block {[block[letter] for letter in term]}"
            f" : {', '.join(x.type for x in [q, scale, *zeros])} -> {{type}}",
            q,
            dtype,
        )
        return self.emit("gemm", [self.operand(dtype, "mk"), (w, term)], [("f32", "mn")])

    def block_scaled(self):
        rng = self.rng
        self.target = pick(rng, ["gfx950", self.target])
        self.letters("mn", 150), self.letters("K", 40)
        self.extents["k"] = 32 * self.extents["K"]
        self.open |= {"k"} if "K" in self.open else set()
        operands = []
        for rows in "mn":
            term = shuffled(rng, rows + "k") if chance(rng, 0.3) else rows + "k"
            q, _ = self.operand(pick(rng, ["f4E2M1FN", "f8E4M3FN", "f8E5M2"]), term)
            scale, _ = self.operand("f8E8M0FNU", term.replace("k", "K"))
            block = [32 if letter == "k" else 1 for letter in term]
            text = f"ck.dequant {q}, {scale} block {block} : {q.type}, {scale.type} -> {{type}}"
            operands.append((self.program.emit(text, q, "bf16"), term))
        return self.emit("gemm", operands, [("f32", shuffled(rng, "mn"))])
