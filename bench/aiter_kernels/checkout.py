"""Finds the kernels of an AITER checkout that have published times."""

import csv
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .attention import Attention, AttentionBackward
from .problems import GEMMS, Kernel, Problem

TARGETS = ("gfx942", "gfx950")
# Of attention: the batch, query heads, key heads and length, and whether it is causal.
Shape = tuple[int, int, int, int, bool]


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
            family, split_k = kernel.family, int(row["splitk"])
            split_k = 2**split_k if family == "f4gemm" else max(split_k, 1)
            m, n, k = (int(row[axis]) for axis in "mnk")
            problem = GEMMS[family](kernel, m, n, k, split_k if kernel.splits else 1)
            yield Measurement(problem, float(row["us"]) * 1e-6, int(row["cu_num"]))


@functools.cache
def find_attention_kernel(folder: Path, target: str, name: str) -> Kernel:
    rows = (row for table in folder.glob("*.csv") for row in read_table(table))
    row = next(row for row in rows if row["co_name"] == f"{name}.co")
    path = next(path for path in (folder / "MI300", folder) if path.is_dir()) / row["co_name"]
    tile = int(row["ts_qo"]), int(row.get("ts_kv") or row["ts"])
    return Kernel(target, row["knl_name"], path, *tile)


def list_attention(checkout: Path, target: str, shape: Shape) -> Iterator[Problem]:
    """Forward, and backward with dq summed in bf16 and in f32.

    The table of times does not say how gfx942 rounded. This takes AITER's default.
    """

    def find(direction: str, name: str) -> Kernel:
        folder = checkout / "hsa" / target / f"fmha_v3_{direction}"
        return find_attention_kernel(folder, target, f"{direction}_hd128_{name}")

    mask, rounding = "_causal" * shape[-1], "_rtna" * (target == "gfx942")
    yield Attention(find("fwd", f"bf16{mask}{rounding}"), *shape)
    shuffle = find("bwd", "dq_shuffle") if target == "gfx950" else None
    for bits, finish in ((16, shuffle), (32, find("bwd", f"dq_convert_bf16{rounding}"))):
        kernel = find("bwd", f"bf16{mask}_a{bits}{rounding or '_psskddv'}")
        yield AttentionBackward(kernel, *shape, find("bwd", "odo_bf16"), finish, bits // 8)


def read_attention(checkout: Path) -> Iterator[Measurement]:
    """Reads the TFLOP/s of each pass on an MI300X and an MI355X."""
    for line in (checkout / "op_tests/cpp/mha/README.md").read_text().splitlines():
        cells = [cell.strip() for cell in line.strip("| ").split("|")]
        if len(cells) != 13 or not cells[0].isdigit():
            continue
        batch, heads, key_heads, length, key_length, head_size, causal = map(int, cells[:7])
        if key_length != length or head_size != 128:
            continue
        shape = batch, heads, key_heads, length, bool(causal)
        for target, units, speeds in zip(
            TARGETS, (304, 256), (cells[7::2], cells[8::2]), strict=True
        ):
            for problem, tflops in zip(
                list_attention(checkout, target, shape), speeds, strict=True
            ):
                yield Measurement(problem, problem.operations / float(tflops) / 1e12, units)


def read_measurements(checkout: Path) -> list[Measurement]:
    return [*read_gemms(checkout), *read_attention(checkout)]
