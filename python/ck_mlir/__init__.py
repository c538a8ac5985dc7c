"""Matrix products and convolutions with fused epilogues, for AMD GPUs. See docs/python.md."""

from ._compiler import compile
from ._epilogue import Requant
from ._errors import ArgumentError, CodeObjectError, CompileError, DeviceError, Error, KernelFault
from ._module import Function, Module, load
from ._operators import conv, conv_bwd_data, conv_bwd_weight, einsum, gemm, last_module
from ._simulator import take_counters

__all__ = [
    "ArgumentError",
    "CodeObjectError",
    "CompileError",
    "DeviceError",
    "Error",
    "Function",
    "KernelFault",
    "Module",
    "Requant",
    "compile",
    "conv",
    "conv_bwd_data",
    "conv_bwd_weight",
    "einsum",
    "gemm",
    "last_module",
    "load",
    "take_counters",
]
