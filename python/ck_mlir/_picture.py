"""Draws where a tile's elements are: in which thread's registers, and in which bank of LDS."""

import dataclasses
import itertools
import re
from collections.abc import Iterator

from ._errors import Error
from ._types import size_of

CELL, MARGIN = 7, 24
# Beyond this corner of a tile, the pattern repeats or moves on to other waves.
MAX_ROWS, MAX_COLUMNS = 64, 128


@dataclasses.dataclass
class Grid:
    """A number for each element. Numbers a `period` apart get the same colour."""

    title: str
    unit: str
    period: int
    numbers: list[list[int]]


@dataclasses.dataclass
class Picture:
    """A notebook shows it; `svg` is the same as text."""

    grids: list[Grid]

    def _elements(self) -> Iterator[str]:
        top = 0
        for grid in self.grids:
            top += MARGIN
            yield f'<text y="{top - 8}">{grid.title}</text>'
            for row in grid.numbers:
                left = 0
                for number, run in itertools.groupby(row):
                    width, hue = CELL * len(list(run)), 360 * (number % grid.period) // grid.period
                    yield (
                        f'<rect x="{left}" y="{top}" width="{width}" height="{CELL}" stroke="white"'
                        f' fill="hsl({hue},70%,60%)"><title>{grid.unit} {number}</title></rect>'
                    )
                    left += width
                top += CELL

    @property
    def svg(self) -> str:
        height = sum(MARGIN + CELL * len(grid.numbers) for grid in self.grids)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{CELL * MAX_COLUMNS}" '
            f'height="{height}" font-family="sans-serif" font-size="13" stroke-width="0.5">'
            f"{''.join(self._elements())}</svg>"
        )

    def _repr_svg_(self) -> str:
        return self.svg


def _threads(digits: str, count: int) -> list[int]:
    """What each row, or each column, of a #ck_wave.layout adds to the thread's number."""
    threads = [0]
    for owner, size, weight in re.findall(r"(\w+) (\d+):(\d+)", digits):
        step = int(weight) if owner == "thread" else 0
        threads = [thread + digit * step for digit in range(int(size)) for thread in threads]
    return threads[:count]


def _lanes(layout: str, tile: str) -> Grid:
    rows, columns = re.findall(r"\[(.*?)\]", layout)
    across = _threads(columns, MAX_COLUMNS)
    numbers = [[row + column for column in across] for row in _threads(rows, MAX_ROWS)]
    return Grid(f"Accumulator, {tile}, by thread", "thread", 64, numbers)


def _banks(name: str, shared: tuple[str, ...], banks: int) -> Grid:
    rows, columns, dtype = int(shared[0]), int(shared[1]), shared[2]
    _, fast, panel, *swizzle = map(int, re.findall(r"\d+", shared[3]))

    def bank(row: int, column: int) -> int:
        along, across, length = (column, row, rows) if fast else (row, column, columns)
        element = (along // panel * length + across) * panel + along % panel
        offset = place = element * size_of(dtype)
        for bit, mask in enumerate(swizzle):
            place ^= mask * (offset >> bit & 1)
        return place // 4 % banks

    numbers = [
        [bank(row, column) for column in range(min(columns, MAX_COLUMNS))]
        for row in range(min(rows, MAX_ROWS))
    ]
    return Grid(f"{name} in LDS, {rows}x{columns}x{dtype}, by bank", "bank", banks, numbers)


def draw(tile_program: str, banks: int) -> Picture:
    """Shows the first kernel with a product."""
    for kernel in tile_program.split("ck_plan.kernel"):
        if sums := re.search(r"ck_wave\.mma .*tensor<(\w+), (#\w+)>$", kernel, flags=re.M):
            [layout] = re.findall(rf"^{sums[2]} = (.*)", tile_program, flags=re.M)
            shared = re.findall(r"alloc_shared .*<(\d+) by (\d+), (\w+)(.*)>", kernel)
            operands = [_banks(name, tile, banks) for name, tile in zip("AB", shared, strict=False)]
            return Picture([_lanes(layout, sums[1]), *operands])
    raise Error("the program has no product to draw")
