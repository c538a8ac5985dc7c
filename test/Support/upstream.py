"""Builds programs with upstream's tools alone, and calls them through MLIR's C interface."""

import ctypes
import itertools
import math
import re
import shutil
from pathlib import Path

import numpy as np
from oracle import DTYPES, STORAGE_ONLY

from tools import execute

TO_LLVM = (
    "func.func(llvm-request-c-wrappers),expand-strided-metadata,lower-affine,convert-scf-to-cf,"
    "arith-expand,{},reconcile-unrealized-casts"
)
TO_LOOPS = (
    "func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith{include-apply-rescale},"
    "tosa-to-tensor,cse,convert-elementwise-to-linalg),"
    "one-shot-bufferize{bufferize-function-boundaries copy-before-write "
    "allow-return-allocs-from-loops "
    "function-boundary-type-conversion=identity-layout-map},convert-linalg-to-loops"
)
# LLVM has no floats of 8 bits or less. These passes fail on f64, and round fptosi to nearest.
EMULATE_FLOATS = "convert-math-to-apfloat,convert-arith-to-apfloat"
SMALL_FLOATS = re.compile(r"f[48]E\dM")


def find_tool(name):
    return shutil.which(f"{name}-22") or shutil.which(name)


def build(source, passes, library, *libraries):
    lowered = execute(
        find_tool("mlir-opt"), f"--pass-pipeline=builtin.module({passes})", input=source.encode()
    )
    llvm = execute(find_tool("mlir-translate"), "--mlir-to-llvmir", input=lowered.stdout)
    link = ["-x", "none", *libraries, *(f"-Wl,-rpath,{path.parent}" for path in libraries), "-lm"]
    options = ["-w", "-shared", "-fPIC", "-o", library, "-x", "ir", "-", *link]
    execute(find_tool("clang"), *options, input=llvm.stdout)
    return ctypes.CDLL(str(library))


def build_for_cpu(source, library):
    """From linalg or TOSA, as plain loops."""
    folder = Path(find_tool("mlir-opt")).resolve().parents[1] / "lib"
    support = [folder / f"libmlir_{name}.so" for name in ("c_runner_utils", "apfloat_wrappers")]
    passes = [
        *[EMULATE_FLOATS] * bool(SMALL_FLOATS.search(source)),
        "convert-math-to-llvm,convert-math-to-libm",
    ]
    to_llvm = TO_LLVM.format(",".join([*passes, "convert-to-llvm"]))
    return build(source, f"{TO_LOOPS},{to_llvm}", library, *support)


def describe(array, address=None):
    """A memref's descriptor."""
    address = address or array.ctypes.data
    words = [address, address, 0, *array.shape, *(s // array.itemsize for s in array.strides)]
    return (ctypes.c_int64 * len(words))(*words)


def pass_scalar(x):
    """In the kind of register that its type takes."""
    is_float = x.dtype.name in ("bfloat16", "float16", "float32", "float64")
    register = ctypes.c_double if is_float else ctypes.c_int64
    return register.from_buffer_copy(x.tobytes().ljust(8, b"\0"))


def call_all(library, name, inputs, like):
    """Returns the results, which have the ranks and types of those in `like`."""
    inputs = [x if isinstance(x, np.generic) else np.array(x, order="C") for x in inputs]
    words = (ctypes.c_int64 * sum(3 + 2 * x.ndim for x in like))()
    arguments = [pass_scalar(x) if isinstance(x, np.generic) else describe(x) for x in inputs]
    library[f"_mlir_ciface_{name}"](words, *arguments)
    left, results = iter(words), []
    for x in like:
        _, address, offset, *sizes = itertools.islice(left, 3 + 2 * x.ndim)
        shape = sizes[: x.ndim]
        data = ctypes.string_at(address + offset * x.itemsize, x.itemsize * math.prod(shape))
        results.append(np.frombuffer(data, x.dtype).reshape(shape))
    return results


def call(library, name, inputs, like):
    return call_all(library, name, [*map(np.asarray, inputs)], [like])[0]


def argument_types(source, name, dynamic_shapes=()):
    """The shape and element type of each argument. Those with a `?` take the next given shape."""
    signature = re.search(rf"func\.func @{name}\((.*?)\)\s+->", source)[1]
    given, types = iter(dynamic_shapes), []
    for extents, dtype in re.findall(r"tensor<((?:[\d?]+x)*)(\w+)>", signature):
        extents = next(given) if "?" in extents else extents
        assert dtype in DTYPES | STORAGE_ONLY
        types.append((tuple(map(int, re.findall(r"\d+", extents))), dtype))
    return types
