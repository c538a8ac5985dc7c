"""The programs behind PyTorch's and flash-attention's calls. One serves all lengths.

Their letters are b for sequences, h for the keys' heads, g for the queries' heads that share
one, q and k for positions, d and v for the elements of a head, and p for pages.
"""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

from . import builder
from .builder import Program, Value
from .builder._attention import LISTS, Clauses, Code

# Along these letters, extents are known only at run time.
DYNAMIC = "bqkpe"


class Kind(NamedTuple):
    """What a program knows of a tensor, or of a scalar, which has no term."""

    dtype: str
    term: str | None = None
    shape: tuple[int | None, ...] = ()
    is_dense: bool = False

    def strides(self) -> list[int | None] | None:
        """All are open, but for a last one of 1."""
        strides: list[int | None] = [None] * len(self.shape)
        return ([*strides[:-1], 1] if self.is_dense else strides) or None


@dataclasses.dataclass(frozen=True)
class Switches:
    causal: bool = False
    bottom_right: bool = False
    splits: int = 0
    atomics: bool = False


def _mix(x: Value) -> Value:
    """MurmurHash3's finalizer: each bit of the result depends on all of `x`."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        x = builder.apply("arith.xori", x, builder.apply("arith.shrui", x, shift))
        x = builder.apply("arith.muli", x, factor - 2**32)
    return builder.apply("arith.xori", x, builder.apply("arith.shrui", x, 16))


class _Writer:
    def __init__(self, name: str, inputs: Mapping[str, Kind], switches: Switches) -> None:
        self.program, self.kinds, self.switches = Program(name), inputs, switches
        self.values = {
            label: self.program.argument(kind.dtype)
            if kind.term is None
            else self.program.argument(kind.dtype, kind.shape, strides=kind.strides())
            for label, kind in inputs.items()
        }

    def term(self, label: str) -> str:
        return self.kinds[label].term or ""

    def position(self, letter: str) -> Value:
        return builder.convert(builder.index(self.program, letter), "i32")

    def score(self, s: Value, given: Mapping[str, Value]) -> Value:
        for label in ("q_descale", "k_descale"):
            s = builder.apply("arith.mulf", s, given[label]) if label in given else s
        if cap := given.get("softcap"):
            inverse = builder.apply("arith.divf", 1.0, cap)
            s = builder.apply("math.tanh", builder.apply("arith.mulf", s, inverse))
            s = builder.apply("arith.mulf", s, cap)
        if slope := given.get("slopes"):
            distance = builder.apply("arith.subi", self.position("q"), self.position("k"))
            distance = builder.apply("math.absf", builder.convert(distance, "f32"))
            s = builder.apply("math.fma", distance, builder.apply("arith.negf", slope), s)
        return s

    def factor(self, given: Mapping[str, Value]) -> Value:
        factor = given.get("v_descale") or self.program.constant(1, "f32")
        if not (seed := given.get("seed")):
            return factor
        # Only the last step takes both positions, so the others cost little.
        row = builder.convert(seed, "i32")
        for letter in "bhgq":
            row = _mix(builder.apply("arith.addi", _mix(row), self.position(letter)))
        column = builder.convert(builder.apply("arith.shrui", seed, 32), "i32")
        column = _mix(builder.apply("arith.addi", column, self.position("k")))
        bits = _mix(builder.apply("arith.xori", row, column))
        keeps = builder.compare("uge", builder.apply("arith.shrui", bits, 2), given["threshold"])
        return builder.select(keeps, builder.apply("arith.mulf", factor, given["growth"]), 0.0)

    def code(self, labels: str, has_score: bool) -> Code | None:
        present = [label for label in labels.split() if label in self.values]

        def body(*scalars: Value) -> Value:
            given = dict(zip(present, scalars[has_score:], strict=True))
            return self.score(scalars[0], given) if has_score else self.factor(given)

        inputs = [(self.term(label), self.values[label]) for label in present]
        return (inputs, body) if present else None

    def clauses(self) -> Clauses:
        values, switches = self.values, self.switches
        inputs = {label: (self.term(label), x) for label, x in values.items()}
        return {
            "scale": values.get("scale"),
            "bias": inputs.get("bias"),
            "sink": inputs.get("sink"),
            "along": "q",
            "causal": switches.causal,
            "bottom_right": switches.bottom_right,
            "window": (values["left"], values["right"]) if "left" in values else None,
            "sequences": "b" if values.keys() & {*LISTS, "pages"} else None,
            "query_offsets": values.get("query_offsets"),
            "key_offsets": values.get("key_offsets"),
            "key_lengths": values.get("key_lengths"),
            "pages": inputs.get("pages"),
            "score": self.code("q_descale k_descale softcap slopes", True),
            "mask": ([inputs["mask"]], lambda keeps: keeps) if "mask" in inputs else None,
            "dropout": self.code("v_descale seed threshold growth", False),
            "schedule": {"atomics": True}
            if switches.atomics
            else {"split_k": switches.splits}
            if switches.splits
            else None,
        }


def write(inputs: Mapping[str, Kind], results: Mapping[str, Kind], switches: Switches) -> Program:
    """The forward pass, or with an input "do" the backward one."""
    is_backward = "do" in inputs
    writer = _Writer("attention_bwd" if is_backward else "attention", inputs, switches)
    terms = [writer.term(label) for label in "qkv"]
    layout = f"{','.join(terms)}->{terms[0].replace('d', 'v')}"
    q, k, v = (writer.values[label] for label in "qkv")
    if is_backward:
        o, lse, do = (writer.values[label] for label in ("o", "lse", "do"))
        made = builder.attention_bwd(
            layout, q, k, v, o, lse, do, bias_gradient="dbias" in results, **writer.clauses()
        )
    else:
        made = builder.attention_with_lse(layout, q, k, v, **writer.clauses())
    for x, kind in zip(made, results.values(), strict=True):
        writer.program.result(x, strides=kind.strides())
    return writer.program
