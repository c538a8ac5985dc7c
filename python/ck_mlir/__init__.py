"""Products, convolutions and reductions with fused epilogues, for GPUs. See docs/python.md."""

from ._compiler import compile
from ._epilogue import Requant
from ._errors import ArgumentError, CodeObjectError, CompileError, DeviceError, Error, KernelFault
from ._layers import attention, experts, grouped_gemm, rotary
from ._module import Function, Module, load
from ._native import __version__ as __version__
from ._operators import conv, conv_bwd_data, conv_bwd_weight, einsum, gemm, last_module
from ._pooling import avg_pool, avg_pool_bwd, col2im, im2col, max_pool, max_pool_bwd
from ._profile import Profile, profile
from ._reductions import (
    amax,
    argmax,
    argmin,
    cumsum,
    mean,
    norm,
    norm_bwd,
    product,
    quantize,
    rms_norm,
    softmax,
    top_k,
)
from ._reductions import max as max
from ._reductions import min as min
from ._reductions import sum as sum
from ._simulator import take_counters
from ._weights import dequant_gemm, prepack

# Without max, min and sum, which would hide Python's own.
__all__ = [
    "ArgumentError",
    "CodeObjectError",
    "CompileError",
    "DeviceError",
    "Error",
    "Function",
    "KernelFault",
    "Module",
    "Profile",
    "Requant",
    "amax",
    "argmax",
    "argmin",
    "attention",
    "avg_pool",
    "avg_pool_bwd",
    "col2im",
    "compile",
    "conv",
    "conv_bwd_data",
    "conv_bwd_weight",
    "cumsum",
    "dequant_gemm",
    "einsum",
    "experts",
    "gemm",
    "grouped_gemm",
    "im2col",
    "last_module",
    "load",
    "max_pool",
    "max_pool_bwd",
    "mean",
    "norm",
    "norm_bwd",
    "prepack",
    "product",
    "profile",
    "quantize",
    "rms_norm",
    "rotary",
    "softmax",
    "take_counters",
    "top_k",
]
