"""Holds the back end to eager PyTorch on the sample inputs that PyTorch keeps for its own ops."""

import argparse
import functools
import multiprocessing
import os
import re
import sys
import traceback
import warnings
from collections import Counter

import torch
from torch.utils import _pytree as pytree

from tools import BUILD

sys.path.insert(0, str(BUILD / "python"))

import ck_mlir.torch

# Their results are random, undefined, or not unique.
UNCOMPARABLE = re.compile(
    r"empty|rand|normal(\.|$)|dropout|bernoulli|multinomial|uniform|cauchy|exponential|geometric"
    r"|rrelu|fractional|resize|sparse|linalg|svd|fft|unpool|as_strided|_lowrank|jiterator"
)
TOLERANCES = {torch.float32: 1e-4, torch.float16: 2e-2}


@functools.cache
def list_ops():
    from torch.testing._internal.common_methods_invocations import op_db

    return {op.full_name: op for op in op_db if not UNCOMPARABLE.search(op.full_name)}


def write_function(op, samples, for_gradients):
    """A function of all the samples' tensors, and those."""
    leaves, structure = pytree.tree_flatten([(x.input, x.args, x.kwargs) for x in samples])
    places = [i for i, x in enumerate(leaves) if isinstance(x, torch.Tensor)]

    def function(*tensors):
        given = dict(zip(places, tensors, strict=True))
        calls = pytree.tree_unflatten([given.get(i, x) for i, x in enumerate(leaves)], structure)
        results = pytree.tree_leaves([op(x, *args, **kwargs) for x, args, kwargs in calls])
        return [x for x in results if isinstance(x, torch.Tensor)]

    tensors = [leaves[i].detach() for i in places]
    return function, [x.requires_grad_(for_gradients and x.is_floating_point()) for x in tensors]


def evaluate(function, tensors):
    torch.manual_seed(1)
    tensors = [x.detach().clone().requires_grad_(x.requires_grad) for x in tensors]
    results = function(*tensors)
    outputs = [x for x in results if x.requires_grad]
    if outputs:
        weights = [torch.randn(x.shape).to(x.dtype) for x in outputs]
        inputs = [x for x in tensors if x.requires_grad]
        results += torch.autograd.grad(outputs, inputs, weights, materialize_grads=True)
    return results


def check(name, options):
    """Says "ours", "left" or "untraced", or else what is wrong."""
    from ck_mlir._aten.backend import backend
    from functorch.compile import aot_function, nop

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    op, dtype = list_ops()[name], getattr(torch, options.dtype)
    if not op.supports_dtype(dtype, "cpu"):
        return name, "untraced"
    samples = [*op.sample_inputs("cpu", dtype)]
    samples = samples[:: -max(len(samples) // options.samples, 1)][: options.samples]
    function, tensors = write_function(op, samples, options.gradients and op.supports_autograd)
    try:
        expected = evaluate(function, tensors)
        torch.testing.assert_close(
            evaluate(aot_function(function, nop), tensors), expected, equal_nan=True
        )
    except Exception:
        return name, "untraced"
    torch.compiler.reset()
    traced = torch.compiler.allow_in_graph(function)
    try:
        compiled = torch.compile(lambda *x: traced(*x), backend=backend, dynamic=options.dynamic)
        tolerance = TOLERANCES.get(dtype, 1e-5)
        for got, wanted in zip(evaluate(compiled, tensors), expected, strict=True):
            torch.testing.assert_close(got, wanted, rtol=tolerance, atol=tolerance, equal_nan=True)
    except Exception as error:
        cause = traceback.format_exception(getattr(error, "inner_exception", error), limit=-2)
        return name, f"wrong: {' '.join(''.join(cause).split())[-600:]}"
    left = {f"{x.op}: {x.reason}" for x in ck_mlir.torch.take_report().left}
    return name, f"left: {'; '.join(left)}" if left else "ours"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="?", default="", help="a regular expression for their names")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--samples", type=int, default=4, help="how many of each op")
    parser.add_argument("--gradients", action="store_true")
    parser.add_argument("--dynamic", action="store_true")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many run at once")
    options, counts = parser.parse_args(), Counter()
    names = [name for name in list_ops() if re.search(options.ops, name)]
    with multiprocessing.Pool(options.jobs) as pool:
        for name, outcome in pool.imap_unordered(functools.partial(check, options=options), names):
            counts[outcome.partition(":")[0]] += 1
            if ":" in outcome:
                print(name, outcome, flush=True)
    print(dict(counts))
    return int(counts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
