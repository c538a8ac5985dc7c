"""Sets the timing model's figures for Triton's best kernels beside speeds measured on GPUs.

python bench/calibrate.py
"""

import csv
import statistics
from collections import defaultdict

from comparison.machine import Machine
from comparison.problems import WORKLOADS, Case
from comparison.report import format_header, format_line
from comparison.triton_peer import Triton
from host import BUILD
from products import LAYOUTS, gemm


def main() -> None:
    machine, triton = Machine(BUILD), Triton()
    with (WORKLOADS / "published/gemm.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    ratios = defaultdict(list)
    print(format_header(["Target", "Library", "Problem", "Measured, us", "Modelled, us", "Ratio"]))
    for row in rows:
        # bf16 has the rates of f16.
        product = gemm(LAYOUTS[0], int(row["m"]), int(row["n"]), int(row["k"]))
        figures = triton.measure(
            Case(product, row["target"], row["type"].removeprefix("b")), machine
        )
        modelled, library = figures.seconds * 1e6, row["library"]
        if row["clock_mhz"]:
            modelled *= figures.timings[0]["clock_mhz"] / float(row["clock_mhz"])
            library += ", at its sustained clock"
        measured = product.operations / float(row["tflops"]) / 1e6
        ratios[row["target"], library].append(modelled / measured)
        problem = "{m}x{n}x{k} {type}".format(**row)
        times = (f"{measured:.1f}", f"{modelled:.1f}", f"{modelled / measured:.2f}")
        print(format_line([row["target"], library, problem, *times]), flush=True)

    print("\n" + format_header(["Target", "Library", "Rows", "Geometric mean", "Range"]))
    for key, values in ratios.items():
        mean, spread = statistics.geometric_mean(values), f"{min(values):.2f} to {max(values):.2f}"
        print(format_line([*key, len(values), f"{mean:.2f}", spread]))


if __name__ == "__main__":
    main()
