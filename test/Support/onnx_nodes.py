"""Runs ONNX's own node tests through the back end, and says which ops pass all of theirs."""

import argparse
import functools
import multiprocessing
import os
import re
import sys
import traceback
import warnings
from collections import Counter, defaultdict

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node

from tools import BUILD

sys.path.insert(0, str(BUILD / "python"))

import ck_mlir as ck
from ck_mlir.onnx import backend


@functools.cache
def list_cases():
    """Those of one node. The others are the same ones, with their functions expanded."""
    with warnings.catch_warnings(action="ignore"):
        cases = node.collect_testcases(None)
    return {x.name: x for x in cases if len(x.model.graph.node) == 1 and "_expanded" not in x.name}


def read(x):
    return numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x


def check(name):
    """Says "passed", or why the case is refused for its "type" or its "op", or is "wrong"."""
    case = list_cases()[name]
    try:
        prepared = backend.prepare(case.model)
        for inputs, outputs in case.data_sets:
            for got, wanted in zip(
                prepared.run([*map(read, inputs)]), map(read, outputs), strict=True
            ):
                assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), (
                    f"{got.dtype} {got.shape}"
                )
                # As in ONNX's runner.
                relative = max(case.rtol, 2**-6) if got.dtype.name == "bfloat16" else case.rtol
                np.testing.assert_allclose(
                    got.astype(float), wanted.astype(float), relative, case.atol
                )
    except ck.CompileError as error:
        is_type = re.search(r"the type .* is not supported|it is no tensor", str(error))
        return name, "type" if is_type else "op", str(error)
    except Exception as error:
        return name, "wrong", " ".join("".join(traceback.format_exception(error, limit=-1)).split())
    return name, "passed", ""


def run(pattern="", jobs=None):
    """For each op, the outcome of each case."""
    outcomes = defaultdict(list)
    names = [name for name in list_cases() if re.search(pattern, name)]
    with multiprocessing.Pool(jobs) as pool:
        for outcome in pool.imap(check, names, 4):
            outcomes[list_cases()[outcome[0]].model.graph.node[0].op_type].append(outcome)
    return outcomes


def list_claimed(outcomes):
    """The ops that pass all cases on types that kernels have."""
    kinds = {op: {kind for _, kind, _ in own} for op, own in outcomes.items()}
    return sorted(op for op, own in kinds.items() if own - {"type"} == {"passed"})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="?", default="", help="a regular expression for their names")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many run at once")
    options = parser.parse_args()
    outcomes = run(options.cases, options.jobs)
    cases = [outcome for own in outcomes.values() for outcome in own]
    for name, kind, cause in cases:
        if kind in ("op", "wrong"):
            print(kind, name, cause[:500])
    print(*list_claimed(outcomes), dict(Counter(kind for _, kind, _ in cases)))
    return int(any(kind == "wrong" for _, kind, _ in cases))


if __name__ == "__main__":
    sys.exit(main())
