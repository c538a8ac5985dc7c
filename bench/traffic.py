"""The bytes that memory-bound operators move on the simulator, over the fewest possible.

python bench/traffic.py [--target gfx942] [--rows REGEX]
"""

import argparse
import json
import math
import re
import tempfile
from pathlib import Path

from host import BUILD, run
from silicon.operators import Operator, list_operators

MEMORY_BOUND = r"softmax|norm|mean|argmax|pool|permute|weights 16x"


def count_fewest_bytes(operator: Operator) -> float:
    """Each operand and result once."""
    layouts = operator.get_layouts(of_results=False) + operator.get_layouts(of_results=True)
    return sum(math.prod(shape) * int(re.sub(r"\D", "", dtype)) / 8 for shape, dtype in layouts)


def measure(operator: Operator, target: str) -> list[float]:
    """What is written, with the reads from memory and then with those from beyond L2."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.json"
        options = "--device=sim", f"--target={target}", "--time-only", f"--report={path}"
        run(BUILD / "bin/ck-run", "-", *options, stdin=operator.to_entry().source.encode())
        counts = [entry["bytes"] for entry in json.loads(path.read_text())["modelled"]["launches"]]
    return [
        sum(count[reads] + count["written"] for count in counts) / count_fewest_bytes(operator)
        for reads in ("read_from_memory", "read_beyond_l2")
    ]


def select(rows: str) -> list[Operator]:
    return [o for o in list_operators() if re.search(rows, o.name) and not o.is_dynamic]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="gfx942")
    parser.add_argument("--rows", default=MEMORY_BOUND)
    arguments = parser.parse_args()
    print("| Row | Memory | Beyond L2 |\n|---|---|---|")
    for operator in select(arguments.rows):
        memory, beyond = measure(operator, arguments.target)
        print(f"| {operator.name.partition('/')[2]} | {memory:.2f} | {beyond:.2f} |", flush=True)
