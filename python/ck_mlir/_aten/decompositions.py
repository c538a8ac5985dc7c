"""What PyTorch rewrites for us, so that the converters stay few."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions, get_decompositions

from .. import _torch_attention
from .. import torch as functional
from .registry import find_converter

aten = torch.ops.aten
# These are not among the core decompositions.
FURTHER = """_adaptive_avg_pool2d _batch_norm_no_update _batch_norm_with_update
    _batch_norm_with_update_functional _native_batch_norm_legit _native_batch_norm_legit_functional
    _softmax_backward_data _upsample_nearest_exact1d _upsample_nearest_exact2d addmv all
    batch_norm_backward cudnn_batch_norm cudnn_batch_norm_backward grid_sampler_2d
    linalg_vector_norm miopen_batch_norm miopen_batch_norm_backward native_batch_norm
    native_batch_norm_backward native_group_norm_backward native_layer_norm_backward
    reflection_pad1d reflection_pad2d
    replication_pad1d replication_pad2d std_mean upsample_bicubic2d upsample_bilinear2d
    upsample_linear1d upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_trilinear3d
    adaptive_max_pool2d adaptive_max_pool3d dist narrow_copy permute_copy unbind_copy
    view_copy"""
# PyTorch's own kernels for these are better than their parts, or draw other random numbers.
KEPT = """embedding_dense_backward index_add upsample_nearest2d_backward unfold_backward col2im
    native_dropout bernoulli rrelu_with_noise"""
ATTENTIONS = "flash_attention efficient_attention cudnn_attention flash_attention_for_cpu"


def _list_extras(bias: Tensor | None) -> list[Tensor | None]:
    return [bias if name == "bias" else None for name in _torch_attention.EXTRAS]


def _bind(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments by name, if we take this attention. Dropout keeps PyTorch's random numbers."""
    names = (argument.name.removesuffix("_") for argument in op._schema.arguments)
    given = dict(zip(names, args, strict=False)) | kwargs
    if (
        given.get("dropout_p")
        or given["query"].dtype == torch.float64
        or given.get("return_debug_mask")
    ):
        return None
    bias = given.get("attn_bias", given.get("attn_mask"))
    bias = bias if bias is None else bias[(None,) * (4 - bias.ndim)]
    options = _torch_attention.Options(
        given.get("scale"),
        causal=given.get("is_causal", False),
        deterministic=torch.are_deterministic_algorithms_enabled(),
    )
    return given | {"bias": bias, "rest": (_list_extras(bias), *options)}


def _attend(op: Any, *args: Any, **kwargs: Any) -> Any:
    """Only the backward op reads the results after the first, so ours need not be the vendor's."""
    if (given := _bind(op, args, kwargs)) is None:
        return NotImplemented
    o, lse = torch.ops.ck_mlir.attention(
        given["query"], given["key"], given["value"], *given["rest"]
    )
    if "efficient" in op.name():
        o = o.transpose(1, 2).contiguous().transpose(1, 2)
    others = (
        lse.new_empty(0) if own.type == torch.TensorType.get() else 0
        for own in op._schema.returns[2:]
    )
    return o, lse, *others


def _attend_backward(op: Any, *args: Any, **kwargs: Any) -> Any:
    if (given := _bind(op, args, kwargs)) is None:
        return NotImplemented
    saved = [given[name] for name in ("query", "key", "value", "out", "logsumexp", "grad_out")]
    for_bias = given.get("grad_input_mask", [False])[-1]
    gradients = torch.ops.ck_mlir.attention_bwd(saved, for_bias, *given["rest"])
    dbias = gradients[3].sum_to_size(given["attn_bias"].shape) if for_bias else None
    return (*gradients[:3], dbias)[: len(op._schema.returns)]


def _normalize_batch(decompose: Callable[..., Any], *args: Any) -> Any:
    """A vendor's batch normalization at inference, as the op that has a converter."""
    if args[5]:
        return decompose(*args)
    y, *_ = aten._native_batch_norm_legit_no_training(*args[:5], *args[6:])
    return y, *decompose(*args)[1:]


def _encode(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    """The one op that `nn.TransformerEncoderLayer` becomes in inference."""
    if x.dtype == torch.float64:
        return NotImplemented
    project, output, (use_gelu, norm_first, epsilon) = rest[:2], rest[2:4], rest[4:7]
    norms, up, down = (rest[7:9], rest[9:11]), rest[11:13], rest[13:15]
    mask, mask_type = (*rest, None, None)[15:17]
    if mask is not None:
        mask = mask[:, None, None] if mask_type == 1 else mask[(None,) * (4 - mask.ndim)]
        mask = torch.zeros_like(mask, dtype=x.dtype).masked_fill(mask != 0, -torch.inf)
    nn, extras = torch.nn.functional, _list_extras(mask)

    def attend(x: Tensor) -> Tensor:
        q, k, v = nn.linear(x, *project).unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        o, _ = torch.ops.ck_mlir.attention(q, k, v, extras, *_torch_attention.Options())
        return nn.linear(o.transpose(1, 2).flatten(2), *output)

    def feed(x: Tensor) -> Tensor:
        return nn.linear((nn.gelu if use_gelu else nn.relu)(nn.linear(x, *up)), *down)

    for block, affine in zip((attend, feed), norms, strict=True):
        norm = functools.partial(
            nn.layer_norm, normalized_shape=[width], weight=affine[0], bias=affine[1], eps=epsilon
        )
        x = x + block(norm(x)) if norm_first else norm(x + block(x))
    return x


@functools.cache
def list_decompositions() -> dict[Any, Callable[..., Any]]:
    table = dict(core_aten_decompositions())
    table |= get_decompositions([getattr(aten, name) for name in FURTHER.split()])
    kept = {getattr(aten, name) for name in KEPT.split()}
    table = {
        op: function
        for op, function in table.items()
        if op.overloadpacket not in kept
        and torch.Tag.nondeterministic_seeded not in op.tags
        and not find_converter(op)
    }
    for name in ATTENTIONS.split():
        for suffix, function in (("", _attend), ("_backward", _attend_backward)):
            op = getattr(aten, f"_scaled_dot_product_{name}{suffix}").default
            table[op] = functools.partial(function, op)
    table[aten._transformer_encoder_layer_fwd.default] = _encode
    for op in (aten.cudnn_batch_norm.default, aten.miopen_batch_norm.default):
        table[op] = functools.partial(_normalize_batch, table[op]) if op in table else None
    return {op: function for op, function in table.items() if function}


def list_export_decompositions() -> dict[Any, Callable[..., Any]]:
    """An exported program still has the ops that autograd would have rewritten."""

    def attend(*args: Tensor, **kwargs: Any) -> Tensor:
        return functional.scaled_dot_product_attention(*args, **kwargs)

    table = dict(torch.export.default_decompositions())
    table = {
        op: own for op, own in table.items() if op.namespace == "aten" and not find_converter(op)
    }
    return table | list_decompositions() | {aten.scaled_dot_product_attention.default: attend}
