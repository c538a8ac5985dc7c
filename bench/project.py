"""What the benchmarks take from the project: its package, and the tests' problems and oracle."""

import sys

from host import BUILD, ROOT

# Without a build, the installed package serves.
sys.path.insert(0, str(BUILD / "python"))
sys.path.append(str(ROOT / "test/Support"))

import ck_mlir as ck
import oracle
import random_programs
import reductions
from ck_mlir import _tools, builder
from ck_mlir._types import is_float
from ck_mlir.builder import Program, Value
from oracle import Conv, Gemm

__all__ = [
    "Conv",
    "Gemm",
    "Program",
    "Value",
    "_tools",
    "builder",
    "ck",
    "is_float",
    "oracle",
    "random_programs",
    "reductions",
]
