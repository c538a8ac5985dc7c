"""Builds programs with upstream's tools alone, and calls them through MLIR's C interface."""

import ctypes
import re
import shutil
from pathlib import Path

import numpy as np
from oracle import DTYPES

from tools import execute

TO_LLVM = (
    "expand-strided-metadata,lower-affine,convert-scf-to-cf,arith-expand,"
    "func.func(llvm-request-c-wrappers),{},reconcile-unrealized-casts"
)
TO_LOOPS = (
    "func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith{include-apply-rescale},"
    "tosa-to-tensor,cse),"
    "one-shot-bufferize{bufferize-function-boundaries copy-before-write "
    "function-boundary-type-conversion=identity-layout-map},convert-linalg-to-loops"
)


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
    support = Path(find_tool("mlir-opt")).resolve().parents[1] / "lib/libmlir_c_runner_utils.so"
    return build(source, f"{TO_LOOPS},{TO_LLVM.format('convert-to-llvm')}", library, support)


def describe(array, address=None):
    """A memref's descriptor."""
    address = address or array.ctypes.data
    words = [address, address, 0, *array.shape, *(s // array.itemsize for s in array.strides)]
    return (ctypes.c_int64 * len(words))(*words)


def call(library, name, inputs, like):
    """Returns the one result, which has the rank and type of `like`."""
    inputs = [np.asarray(x) for x in inputs]
    result = describe(like)
    library[f"_mlir_ciface_{name}"](result, *map(describe, inputs))
    shape = result[3 : 3 + like.ndim]
    data = ctypes.string_at(
        result[1] + result[2] * like.itemsize, like.itemsize * int(np.prod(shape))
    )
    return np.frombuffer(data, like.dtype).reshape(shape)


def argument_types(source, name, dynamic_shapes=()):
    """The shape and element type of each argument. Those with a `?` take the next given shape."""
    signature = re.search(rf"func\.func @{name}\((.*?)\)\s+->", source)[1]
    given, types = iter(dynamic_shapes), []
    for extents, dtype in re.findall(r"tensor<((?:[\d?]+x)*)(\w+)>", signature):
        extents = next(given) if "?" in extents else extents
        assert dtype in DTYPES
        types.append((tuple(map(int, re.findall(r"\d+", extents))), dtype))
    return types
