"""Builds programs op by op, and infers the type of each result. See docs/python.md."""

from ._attention import attention, attention_bwd, attention_with_lse
from ._elementwise import activation, bias, dequant, map, requant, scale
from ._ir import Program, Type, Value
from ._products import conv, conv_bwd_data, conv_bwd_weight, gemm
from ._reductions import (
    aggregate,
    fold,
    index,
    norm,
    norm_bwd_data,
    norm_bwd_weight,
    reduce,
    softmax,
)
from ._scalars import apply, bitcast, compare, convert, require, select
from ._shapes import cast_shape, collapse, dim, expand, reshape, transpose, unbroadcast
from ._windows import col2im, im2col, pool, pool_bwd

__all__ = [
    "Program",
    "Type",
    "Value",
    "activation",
    "aggregate",
    "apply",
    "attention",
    "attention_bwd",
    "attention_with_lse",
    "bias",
    "bitcast",
    "cast_shape",
    "col2im",
    "collapse",
    "compare",
    "conv",
    "conv_bwd_data",
    "conv_bwd_weight",
    "convert",
    "dequant",
    "dim",
    "expand",
    "fold",
    "gemm",
    "im2col",
    "index",
    "map",
    "norm",
    "norm_bwd_data",
    "norm_bwd_weight",
    "pool",
    "pool_bwd",
    "reduce",
    "requant",
    "require",
    "reshape",
    "scale",
    "select",
    "softmax",
    "transpose",
    "unbroadcast",
]
