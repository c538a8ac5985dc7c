"""Draws each row's speed over a peer's."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

# By group, and then by row.
Speeds = Mapping[str, Mapping[str, float]]

TICKS = [0.25, 0.5, 1, 2, 4]
# The names of more rows would overlap, so then only groups are named.
MOST_NAMES = 150


# Names stay text, which a reader can search, and a `$` in one starts no formula.
@matplotlib.rc_context({"svg.fonttype": "none", "text.parse_math": False})
def draw_speeds(path: Path, title: str, panels: Mapping[str, Speeds]) -> None:
    """A bar for each row, coloured by its group."""
    figure = Figure(figsize=(14, 0.5 + 4 * len(panels)), layout="constrained")
    figure.suptitle(title)
    for position, (name, groups) in enumerate(panels.items(), 1):
        axes, labels = figure.add_subplot(len(panels), 1, position), list[str]()
        middles = []
        for group, speeds in groups.items():
            rows = sorted(speeds, key=speeds.__getitem__)
            places = range(len(labels), len(labels) + len(rows))
            axes.bar(places, [speeds[row] - 1 for row in rows], bottom=1, label=group)
            middles.append((places.start + places.stop - 1) / 2)
            labels += rows
        axes.set_yscale("log", base=2)
        axes.set(title=name, ylim=(TICKS[0], TICKS[-1]), axisbelow=True, xmargin=0.005)
        axes.set_yticks(TICKS, [f"{tick:g}" for tick in TICKS])
        axes.grid(axis="y")
        if len(labels) > MOST_NAMES:
            axes.set_xticks(middles, list(groups), rotation=90)
            continue
        axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=5)
        if groups:
            axes.legend(loc="upper left", ncols=min(len(groups), 8))
    figure.savefig(path, metadata={"Date": None})
