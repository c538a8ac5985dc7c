"""Compiles an ONNX model, with its weights, to a code object that has the function `main`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from .._errors import Error
from .._files import write_atomically
from ._importer import compile, translate


def _read_shape(text: str) -> tuple[str, list[int | None]]:
    name, _, extents = text.rpartition("=")
    parts = extents.split("x") if extents else []
    if not name or not all(part == "?" or part.isdecimal() for part in parts):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 'image=?x3x224x224'")
    return name, [None if part == "?" else int(part) for part in parts]


def main() -> None:
    parser = argparse.ArgumentParser(
        "ck-onnx", description=__doc__, epilog="--version gives the version."
    )
    parser.add_argument("model", type=Path)
    parser.add_argument(
        "-o",
        type=Path,
        required=True,
        metavar="FILE",
        help="the code object; or a .mlir file, for the program",
    )
    parser.add_argument("--target", help="by default the GPU found, else gfx942")
    parser.add_argument(
        "--shape",
        type=_read_shape,
        action="append",
        default=[],
        metavar="INPUT=8x?x64",
        help="fixes dynamic axes of an input",
    )
    parser.add_argument(
        "--tuning-db", type=Path, metavar="FILE", help="schedules from ck-run --tune"
    )
    parser.add_argument("--strict", action="store_true", help="round wherever the model does")
    options = parser.parse_args()
    is_text = options.o.suffix == ".mlir"
    given: dict[str, Any] = {"shapes": dict(options.shape), "strict": options.strict}
    if len(given["shapes"]) < len(options.shape):
        parser.error("--shape names an input twice")
    if is_text and (options.target or options.tuning_db):
        parser.error("a .mlir file is for any target, so give --target and --tuning-db to ck-opt")
    try:
        if is_text:
            write_atomically(options.o, translate(options.model, **given).encode())
        else:
            compile(options.model, options.target, tuning_db=options.tuning_db, **given).save(
                options.o
            )
    except (Error, OSError) as error:
        sys.exit(f"ck-onnx: error: {error}")
