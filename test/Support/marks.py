"""Parameters of which only some run without --full."""

import itertools

import pytest


def quick(values, chosen):
    """Those of `values` that are not `chosen` need --full."""
    return [x if x in chosen else pytest.param(x, marks=pytest.mark.full) for x in values]


def quick_pairs(rows, columns, every):
    """All pairs. One in `every` is quick, along diagonals, so that each value has its turn."""
    return [
        pytest.param(row, column, marks=[pytest.mark.full] * bool((i + j) % every))
        for (i, row), (j, column) in itertools.product(enumerate(rows), enumerate(columns))
    ]
