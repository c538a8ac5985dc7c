"""Times each kernel of examples/tiles beside the same algorithm in Triton, at its best settings.

python bench/tile_kernels.py --target gfx942 gfx950 gfx1201    # modelled, without a GPU
python bench/tile_kernels.py --target sm_90a                   # measured on the card
"""

import argparse
import json
import multiprocessing
import os
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from comparison.problems import CHIPS
from host import BUILD
from tile_suite import measured, modelled
from tile_suite.rows import ROWS, Json

HEADER = """\
| Target | Problem | Ours, us | Triton, us | Our speed | Built-in, us | Our speed | Compile s: ours | Triton | Triton's best |
|---|---|---|---|---|---|---|---|---|---|"""  # noqa: E501


def format_row(record: Json) -> str:
    def figure(who: str, key: str, scale: float, digits: int) -> str:
        entry = record.get(who, {})
        if entry.get("error"):
            return "fails"
        return f"{entry[key] * scale:.{digits}f}" if key in entry else ""

    def speed(who: str) -> str:
        pair = [record.get(name, {}) for name in (who, "ours")]
        if any(entry.get("error") or "seconds" not in entry for entry in pair):
            return ""
        return f"{pair[0]['seconds'] / pair[1]['seconds']:.2f}"

    cells = [f"{record['target']}, {record['timing']}", record["row"]]
    cells.append(figure("ours", "seconds", 1e6, 1))
    for who in "triton", "built-in":
        cells += [figure(who, "seconds", 1e6, 1), speed(who)]
    cells += [figure(who, "compile_seconds", 1, 2) for who in ("ours", "triton")]
    return f"| {' | '.join([*cells, record.get('triton', {}).get('setting', '')])} |"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--target", nargs="+", default=["gfx942"], help=f"an NVIDIA one, or of {', '.join(CHIPS)}")
    add("--filter", type=re.compile, default="", metavar="REGEX", help="of 'example/size'")
    add("--schedule", type=json.loads, help="ours, as in '{\"tile\": [128, 1, 64]}'")
    add("--no-triton", dest="triton", action="store_false", help="time only our own kernels")
    add("--jobs", type=int, default=min(len(os.sched_getaffinity(0)), 16), help="compilations")
    add("--output", type=Path, default=BUILD / "bench", help="where tiles.json and tiles.md go")
    options = parser.parse_args()
    if unknown := [t for t in options.target if t not in CHIPS and not t.startswith("sm_")]:
        parser.error(f"there is no timing model of {unknown[0]}")
    options.rows = [row for row in ROWS if options.filter.search(row.name)]
    if not options.rows:
        parser.error(f"no row matches '{options.filter.pattern}'")
    return options


def main() -> None:
    options, records, failures = parse_options(), [], []
    options.output.mkdir(parents=True, exist_ok=True)
    print(HEADER)
    # Forking spares each worker PyTorch's import. They all start before the card is opened.
    pool = ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork"))
    with tempfile.TemporaryDirectory() as folder, pool:
        os.environ["TRITON_CACHE_DIR"] = folder
        for target in options.target:
            timing, run = (
                ("modelled", modelled.run) if target in CHIPS else ("measured", measured.run)
            )
            for row, entries in zip(
                options.rows, run(pool, options.rows, target, options), strict=True
            ):
                records.append({"target": target, "timing": timing, "row": row.name} | entries)
                print(format_row(records[-1]), flush=True)
                failures += [
                    f"{target} {row.name}: {who}: {entry['error']}"
                    for who, entry in entries.items()
                    if entry.get("error")
                ]
                (options.output / "tiles.json").write_text(json.dumps(records, indent=1))
    (options.output / "tiles.md").write_text("\n".join([HEADER, *map(format_row, records), ""]))
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
