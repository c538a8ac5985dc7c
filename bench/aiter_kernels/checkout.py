"""Finds the kernels of an AITER checkout that have published times."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .problems import GEMMS, Attention, Kernel, Problem

TARGETS = ("gfx942", "gfx950")


@dataclass(frozen=True)
class Measurement:
    problem: Problem
    seconds: float
    compute_units: int


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return [{k.lower(): v for k, v in row.items() if k} for row in csv.DictReader(file)]


def find_gemm_kernels(checkout: Path) -> Iterator[Kernel]:
    for target in TARGETS:
        for folder in GEMMS:
            for table in (checkout / "hsa" / target / folder).glob("*.csv"):
                for row in read_table(table):
                    tile = (int(row.get(f"tile_{axis}") or row[f"tile{axis}"]) for axis in "mn")
                    path, (m, n) = table.with_name(row["co_name"]), tile
                    yield Kernel(target, row["knl_name"], path, m, n, row["splitk"] == "1")


def read_gemms(checkout: Path) -> Iterator[Measurement]:
    """Reads the tuning tables, which give each shape's fastest kernel."""
    kernels = {(kernel.target, kernel.name): kernel for kernel in find_gemm_kernels(checkout)}
    for table in sorted((checkout / "aiter/configs").glob("**/*_tuned_gemm*.csv")):
        for row in read_table(table):
            kernel = kernels.get((row.get("gfx", ""), row.get("kernelname", "")))
            if not kernel or row.get("outdtype") == "torch.float32":
                continue
            family, split_k = kernel.path.parent.name, int(row["splitk"])
            split_k = 2**split_k if family == "f4gemm" else max(split_k, 1)
            m, n, k = (int(row[axis]) for axis in "mnk")
            problem = GEMMS[family](kernel, m, n, k, split_k if kernel.splits else 1)
            yield Measurement(problem, float(row["us"]) * 1e-6, int(row["cu_num"]))


def find_attention_kernel(checkout: Path, target: str, causal: bool) -> Kernel:
    """The table of times does not say how gfx942 rounded. This takes AITER's default."""
    folder = checkout / "hsa" / target / "fmha_v3_fwd"
    name = "fwd_hd128_bf16" + "_causal" * causal + "_rtna" * (target == "gfx942") + ".co"
    row = next(row for row in read_table(folder / "fmha_fwd.csv") if row["co_name"] == name)
    path = folder / "MI300" / name if target == "gfx942" else folder / name
    return Kernel(target, row["knl_name"], path, int(row["ts_qo"]), int(row["ts_kv"]))


def read_attention(checkout: Path) -> Iterator[Measurement]:
    """Reads the forward pass's TFLOP/s on an MI300X and an MI355X."""
    for line in (checkout / "op_tests/cpp/mha/README.md").read_text().splitlines():
        cells = [cell.strip() for cell in line.strip("| ").split("|")]
        if len(cells) != 13 or not cells[0].isdigit():
            continue
        batch, heads, key_heads, length, key_length, head_size, causal = map(int, cells[:7])
        if key_length != length or head_size != 128:
            continue
        for target, units, tflops in zip(TARGETS, (304, 256), cells[7:9], strict=True):
            kernel = find_attention_kernel(checkout, target, bool(causal))
            problem = Attention(kernel, batch, heads, key_heads, length, bool(causal))
            yield Measurement(problem, problem.operations / float(tflops) / 1e12, units)


def read_measurements(checkout: Path) -> list[Measurement]:
    return [*read_gemms(checkout), *read_attention(checkout)]
