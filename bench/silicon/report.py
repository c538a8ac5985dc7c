"""Writes timings as Markdown, JSON and SVG."""

import json
import math
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from chart import draw_speeds
from comparison.report import format_header, format_line

from .pool import Record
from .row import GROUPS


def format_table(titles: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    return "\n".join([format_header(titles), *map(format_line, lines)])


def find_faults(record: Record) -> list[str]:
    if "error" in record:
        return [record["error"]]
    ours = record["ours"].items()
    return [f"{schedule} {run['error']}".strip() for schedule, run in ours if run["error"]]


def find_best(runs: dict[str, Record]) -> tuple[str, float]:
    times = {name: run["seconds"] for name, run in runs.items() if not run["error"]}
    return min(times.items(), key=lambda item: item[1], default=("", math.nan))


def get_default(record: Record) -> float:
    """The seconds with no schedule given, if its result was right."""
    return find_best({k: run for k, run in record.get("ours", {}).items() if not k})[1]


def get_speed(record: Record) -> float:
    return find_best(record.get("peers", {}))[1] / get_default(record)


def format_number(number: float, digits: int) -> str:
    return "" if math.isnan(number) else f"{number:.{digits}f}"


def format_rows(records: dict[str, Record]) -> str:
    lines = []
    for name, record in records.items():
        ours, (peer, theirs) = get_default(record), find_best(record.get("peers", {}))
        rate = (record["operations"] or math.nan) / ours / 1e12
        figures = [(ours * 1e6, 1), (rate, 0), (theirs * 1e6, 1)]
        cells = [format_number(*figure) for figure in [*figures, (get_speed(record), 2)]]
        lines.append([name, *cells, peer])
    return format_table(["Row", "Ours, us", "TOP/s", "Peer, us", "Speed", "Best peer"], lines)


def group_speeds(records: dict[str, Record]) -> dict[str, dict[str, float]]:
    groups: dict[str, dict[str, float]] = {group: {} for group in GROUPS}
    for name, record in records.items():
        group, _, row = name.partition("/")
        groups[group][row] = get_speed(record)
    return {group: speeds for group, speeds in groups.items() if speeds}


def format_summary(records: dict[str, Record]) -> str:
    groups = [(*GROUPS[group], speeds) for group, speeds in group_speeds(records).items()]
    # PyTorch has no fused kernel for a batch, so those rows flatter us.
    fused = {
        name.removeprefix("models/"): get_speed(record)
        for name, record in records.items()
        if name.startswith("models/") and "_addmm_activation" in record.get("peers", {})
    }
    lines = []
    for title, goal, every in [*groups, ("BERT and LLM GEMMs that have no batch", None, fused)]:
        if speeds := {row: speed for row, speed in every.items() if not math.isnan(speed)}:
            mean, worst = statistics.geometric_mean(speeds.values()), min(speeds.values())
            row = next(row for row, speed in speeds.items() if speed == worst)
            count = f"{len(speeds)} of {len(every)}"
            lines.append([title, count, f"{mean:.3f}", goal, f"{worst:.2f} ({row})"])
    return format_table(["Group", "Rows", "Speed, geometric mean", "Goal", "Worst"], lines)


def write_timings(records: dict[str, Record], folder: Path, software: str) -> None:
    card = next((record["device"] for record in records.values() if "device" in record), "no GPU")
    title = f"Timed on {card}, with {software}"
    if card.startswith("the simulator"):
        title += ". These are the host's times, and say nothing of a GPU"
    sections = [format_rows(records)]
    schedules = [
        {"row": name, "schedule": schedule, "seconds": run["seconds"]}
        for name, record in records.items()
        for schedule, run in record.get("ours", {}).items()
        if not run["error"]
    ]
    if any(run["schedule"] for run in schedules):
        (folder / "schedules.json").write_text(json.dumps(schedules, indent=1))
        bests = [(name, r, *find_best(r.get("ours", {}))) for name, r in records.items()]
        lines = [[name, format_number(get_default(r) / t, 2), best] for name, r, best, t in bests]
        sections.append(format_table(["Row", "Default over best", "Best schedule"], lines))
    faults = [f"{name}: {fault}" for name, r in records.items() for fault in find_faults(r)]
    faults += [
        f"{name}: the peer '{peer}' does not count: {run['error']}"
        for name, record in records.items()
        for peer, run in record.get("peers", {}).items()
        if run["error"]
    ]
    if faults:
        sections.append("\n".join(f"- {' '.join(fault.split())[:240]}" for fault in faults[:15]))
    text = "\n\n".join([*sections, title, format_summary(records)])
    (folder / "time.md").write_text(text + "\n")
    groups = {
        group: {row: speed for row, speed in speeds.items() if not math.isnan(speed)}
        for group, speeds in group_speeds(records).items()
    }
    draw_speeds(folder / "time.svg", "Speed over the best that PyTorch offers", {card: groups})
    print(text)
