"""Layouts such as "mk,kn->mn", and the extents that operands give their indices."""

import dataclasses
import re
import string
from collections.abc import Mapping, Sequence

from .. import _checks
from .._errors import ArgumentError
from ._ir import Extents, Program, Type, Value, join, owner, types


def indices_of(shape: Sequence[object]) -> str:
    """A letter for each axis."""
    return string.ascii_lowercase[: len(shape)]


def shape_along(term: str, extents: Mapping[str, int | None]) -> Extents:
    if missing := [index for index in term if index not in extents]:
        raise ArgumentError(f"no operand gives the extent of {missing[0]!r}")
    return tuple(extents[index] for index in term)


def indices(name: str, text: object) -> str:
    """The quoted text."""
    if not isinstance(text, str) or not re.fullmatch(r"[a-zA-Z]*", text):
        raise ArgumentError(f"{name} must be letters, but is {text!r}")
    return f'"{text}"'


def _count(number: int, noun: str) -> str:
    return f"a {noun}" if number == 1 else f"{'two' if number == 2 else number} {noun}s"


@dataclasses.dataclass
class Signature:
    """An op's layout, checked against its operands."""

    program: Program
    layout: str
    operands: list[Value]
    terms: list[str]
    results: list[str]
    # By index. One operand's static extent wins over another's dynamic one.
    extents: dict[str, int | None]

    @staticmethod
    def of(
        layout: str,
        named: Mapping[str, Value | None],
        results: Sequence[int] | None = (1,),
        free: str = "",
    ) -> "Signature":
        """`results` has the counts that the op allows. Operands may differ along `free`."""
        operands = {name: x for name, x in named.items() if x is not None}
        program, text = owner(*operands.values()), _checks.layout(layout)
        match = re.fullmatch(r"([a-zA-Z,]*)->([a-zA-Z,]*)", text)
        terms, made = (side.split(",") for side in match.groups()) if match else ([], [])
        if len(terms) != len(operands) or (results and len(made) not in results):
            wanted = " or ".join(_count(n, "result") for n in results) if results else "results"
            raise ArgumentError(
                f"a layout, such as 'mk,kn->mn', here has {_count(len(operands), 'term')} "
                f"and {wanted}, but is {layout!r}"
            )
        for term in terms + made:
            if len(set(term)) < len(term):
                raise ArgumentError(f"the term {term!r} of {layout!r} repeats a letter")
        pairs = zip(operands.items(), terms, strict=True)
        extents = _checks.extents({name: (term, x.shape or ()) for (name, x), term in pairs}, free)
        return Signature(program, text, [*operands.values()], terms, made, extents)

    def along(self, operand: int, term: str) -> Extents:
        """That operand's own extents."""
        own = zip(self.terms[operand], self.operands[operand].shape or (), strict=True)
        return shape_along(term, dict(own))

    def emit(
        self,
        op: str,
        dtypes: Sequence[str],
        clauses: str = "",
        *,
        over: str | None = None,
        region: str = "",
    ) -> list[Value]:
        pairs = zip(dtypes, self.results, strict=True)
        made = [Type(dtype, shape_along(term, self.extents)) for dtype, term in pairs]
        head = f'ck.{op} "{self.layout}"' + (
            "" if over is None else f" over {indices('over', over)}"
        )
        tail = f"{types(self.operands)} -> {join(made)} {region}".rstrip()
        return self.program._emit_all(f"{head} {join(self.operands)}{clauses} : {tail}", made)
