"""Writes the comparison as Markdown, CSV and SVG."""

import csv
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from chart import draw_speeds

from .machine import Figures
from .ours import Effort, Tuning
from .problems import LARGE, Case

OURS = "ours"
PEERS = ("triton", "iree")
KINDS = {"gemm": "GEMM", "conv": "convolution"}


@dataclass
class Row:
    name: str
    case: Case
    figures: dict[str, Figures] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    efforts: dict[str, Effort] = field(default_factory=dict)
    tuning: Tuning | None = None

    @property
    def suite(self) -> str:
        return f"{self.case.target} {self.case.type}"

    @property
    def speed(self) -> float | None:
        """Ours over that of the better peer."""
        times = [self.figures[peer].seconds for peer in PEERS if peer in self.figures]
        return min(times) / self.figures[OURS].seconds if times and OURS in self.figures else None

    def get_traffic(self, reads: str, who: str = OURS) -> float:
        return self.figures[who].get_bytes(reads) / self.case.fewest_bytes

    def to_record(self) -> dict[str, object]:
        case = self.case
        record: dict[str, object] = {"target": case.target, "type": case.type, "name": self.name}
        record |= {"kind": case.problem.op, "memory_bound": case.is_memory_bound}
        record["modelled_speed"] = self.speed and round(self.speed, 3)
        for who, figures in self.figures.items():
            loop = figures.main_loop
            vector = loop.get("vector_per_1000_matrix_cycles")
            columns = {
                "modelled_us": round(figures.seconds * 1e6, 2),
                "modelled_matrix_busy": round(figures.matrix_busy, 3),
                "modelled_memory_bytes": round(self.get_traffic("read_from_memory", who), 2),
                "modelled_beyond_l2_bytes": round(self.get_traffic("read_beyond_l2", who), 2),
                "spills": figures.spills,
                "loop_conflict_cycles": loop.get("lds_bank_conflict_cycles", 0),
                "loop_vector_per_1000": vector and round(vector, 1),
                "configuration": figures.configuration,
            }
            record |= {f"{who}_{key}": value for key, value in columns.items()}
        if self.tuning:
            record["modelled_default_over_tuned"] = round(self.tuning.gain, 3)
            record["tuned_schedule"] = self.tuning.schedule
        for who, effort in self.efforts.items():
            record[f"{who}_compile_cpu_s"] = round(effort.cpu_seconds, 2)
            record[f"{who}_compile_mib"] = round(effort.peak_mib)
        return record | {f"{who}_failure": text for who, text in self.failures.items()}


COLUMNS = {
    "Row": "name",
    "*Ours, us*": "ours_modelled_us",
    "*Triton, us*": "triton_modelled_us",
    "*IREE, us*": "iree_modelled_us",
    "*Speed*": "modelled_speed",
    "*Default over tuned*": "modelled_default_over_tuned",
    "*Matrix busy*": "ours_modelled_matrix_busy",
    "*Memory*": "ours_modelled_memory_bytes",
    "*Beyond L2*": "ours_modelled_beyond_l2_bytes",
    "Spills": "ours_spills",
    "Conflicts": "ours_loop_conflict_cycles",
    "Vector": "ours_loop_vector_per_1000",
    "Compile, s": "ours_compile_cpu_s",
    "Triton's best": "triton_configuration",
}
LEGEND = """\
Columns in italics are modelled, and no GPU was timed. *Speed* is ours over the better peer's. The
columns after it are ours. *Memory* and *Beyond L2* are bytes moved over the fewest possible.
Conflicts (LDS cycles) and Vector (instructions per 1000 matrix cycles) are exact for the main loop
of the workgroups that were timed.
"""


def format_line(cells: Iterable[object]) -> str:
    return "| " + " | ".join("" if cell is None else str(cell) for cell in cells) + " |"


def format_header(titles: Iterable[str] = COLUMNS) -> str:
    return format_line(titles) + "\n" + "|---" * len(list(titles)) + "|"


def format_row(row: Row) -> str:
    record = row.to_record() | {f"{who}_modelled_us": "failed" for who in row.failures}
    return format_line(record.get(key) for key in COLUMNS.values())


def describe_extreme(values: dict[str, float], is_least: bool = False) -> str:
    if not values:
        return ""
    name = (min if is_least else max)(values, key=values.__getitem__)
    return f"{values[name]:.2f} ({name})"


def describe_efforts(efforts: list[Effort]) -> str:
    if not efforts:
        return ""
    seconds = [effort.cpu_seconds for effort in efforts]
    peak = max(effort.peak_mib for effort in efforts)
    return f"mean {statistics.mean(seconds):.2f} s, most {max(seconds):.2f} s, {peak:.0f} MiB"


def summarize(suite: Sequence[Row]) -> dict[str, object]:
    rows = [row for row in suite if row.name not in LARGE]
    ours = [row for row in rows if OURS in row.figures]
    speeds = {row.name: row.speed for row in rows if row.speed}
    summary: dict[str, object] = {"Rows": len(rows)}
    for kind, title in KINDS.items():
        some = [row.speed for row in rows if row.speed and row.case.problem.op == kind]
        mean = f"{statistics.geometric_mean(some):.3f}" if some else ""
        summary[f"*Speed on {title}, geometric mean*"] = mean
    summary["*Worst speed*"] = describe_extreme(speeds, is_least=True)
    summary["*Rows under 0.9*"] = sum(speed < 0.9 for speed in speeds.values()) if speeds else ""
    if gains := {row.name: row.tuning.gain for row in rows if row.tuning}:
        mean = f"{statistics.geometric_mean(gains.values()):.3f}"
        summary["*Default over tuned, geometric mean*"] = mean
        summary["*Most gained by tuning*"] = describe_extreme(gains)
    for title, reads in (("memory", "read_from_memory"), ("beyond L2", "read_beyond_l2")):
        traffic = {row.name: row.get_traffic(reads) for row in ours if row.case.is_memory_bound}
        summary[f"*Most bytes over the fewest, {title}*"] = describe_extreme(traffic)
    summary["Rows with spills"] = sum(row.figures[OURS].spills > 0 for row in ours)
    summary["Rows with conflicts in the main loop"] = sum(
        row.figures[OURS].main_loop.get("lds_bank_conflict_cycles", 0) > 0 for row in ours
    )
    summary["Compiling, ours"] = describe_efforts([row.efforts[OURS] for row in ours])
    both = [row for row in suite if len(row.efforts) == 2]
    for who in (OURS, "triton"):
        summary[f"Compiling a sample, {who}"] = describe_efforts([row.efforts[who] for row in both])
    failed = {who: sum(who in row.failures for row in rows) for who in (OURS, *PEERS)}
    summary["Failures"] = ", ".join(f"{who} {n}" for who, n in failed.items() if n) or "none"
    return summary


def group_by_suite(rows: Sequence[Row]) -> dict[str, list[Row]]:
    suites: dict[str, list[Row]] = {}
    for row in rows:
        suites.setdefault(row.suite, []).append(row)
    return suites


def format_summary(rows: Sequence[Row]) -> str:
    summaries = {name: summarize(suite) for name, suite in group_by_suite(rows).items()}
    titles = dict.fromkeys(title for summary in summaries.values() for title in summary)
    lines = [format_line([title, *(s.get(title) for s in summaries.values())]) for title in titles]
    return "\n".join([format_header(["", *summaries]), *lines])


def draw(rows: Sequence[Row], path: Path) -> None:
    panels: dict[str, dict[str, dict[str, float]]] = {}
    for row in rows:
        if row.speed:
            groups = panels.setdefault(row.suite, {title: {} for title in KINDS.values()})
            groups[KINDS[row.case.problem.op]][row.name] = row.speed
    draw_speeds(path, "Modelled speed over the better of Triton and IREE", panels)


def write_all(rows: Sequence[Row], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    sections = ["# Ours, Triton and IREE on the simulator", LEGEND + "\n" + format_summary(rows)]
    for name, suite in group_by_suite(rows).items():
        sections += [f"## {name}", "\n".join([format_header(), *map(format_row, suite)])]
    (folder / "comparison.md").write_text("\n\n".join(sections) + "\n")
    draw(rows, folder / "comparison.svg")

    records = [row.to_record() for row in rows]
    with (folder / "comparison.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for r in records for key in r)))
        writer.writeheader()
        writer.writerows(records)
