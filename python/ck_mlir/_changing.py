"""Finds the sizes that keep changing from call to call, so that one program can serve them all."""

import dataclasses
from collections import Counter, deque
from collections.abc import Hashable, Sequence

from . import _checks
from ._cache import Memo
from ._operands import Layout
from .builder._ir import Extents

# A network's layers often differ in one size too, and are faster with it static.
STATIC_CALLS = 4
# A batch and a length, or a height and a width.
MAX_SIZES = 2
MAX_REMEMBERED = 64


@dataclasses.dataclass
class _Family:
    """Calls that differ only in extents and strides, which each lists in one row."""

    static: deque[Extents] = dataclasses.field(default_factory=lambda: deque(maxlen=MAX_REMEMBERED))
    dynamic: list[Extents] = dataclasses.field(default_factory=list)

    def loosen(self, row: Extents, extents: int) -> Extents | None:
        """The first `extents` of the row are extents."""
        if known := next((x for x in self.dynamic if _checks.agree(x, row)), None):
            return known
        if row in self.static:
            return None
        common = Counter(
            tuple(m if m == n else None for m, n in zip(row, other, strict=True))
            for other in self.static
            if len({pair for pair in zip(row[:extents], other, strict=False) if len({*pair}) > 1})
            <= MAX_SIZES
        )
        for pattern, count in common.most_common(1):
            if count >= STATIC_CALLS:
                self.dynamic.append(pattern)
                return pattern
        self.static.append(row)
        return None


_families: Memo[_Family] = Memo()


def loosen(name: Hashable, layouts: Sequence[Layout]) -> list[Layout] | None:
    """The layouts with None for what keeps changing, if anything does."""
    # An extent of 1 broadcasts, so it stays.
    key = name, *((x.dtype, *(min(n or 0, 2) for n in x.shape), x.strides is None) for x in layouts)
    if key not in _families:
        _families[key] = _Family()
    extents = [n for x in layouts for n in x.shape]
    row = (*extents, *(n for x in layouts for n in x.strides or ()))
    if (pattern := _families[key].loosen(row, len(extents))) is None:
        return None
    numbers = iter(pattern)
    shapes = [tuple(next(numbers) for _ in x.shape) for x in layouts]
    return [
        Layout(x.dtype, shape, x.strides and tuple(next(numbers) for _ in x.strides))
        for x, shape in zip(layouts, shapes, strict=True)
    ]
