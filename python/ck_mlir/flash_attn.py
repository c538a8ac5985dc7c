"""Attention with the signatures of flash-attention. See docs/attention.md."""

from typing import Any

import torch
from torch import Tensor

from . import _checks, _torch_caches
from ._errors import ArgumentError
from ._torch_attention import Options, attend, check_tensors

__all__ = ["flash_attn_func", "flash_attn_varlen_func", "flash_attn_with_kvcache"]


def _options(
    scale: float | None, causal: bool, window: tuple[int, int], softcap: float, **others: Any
) -> Options:
    if len(window) != 2 or not all(map(_checks.is_integer, window)):
        raise ArgumentError(f"window_size must be two integers, but is {window!r}")
    if not _checks.is_real(softcap) or not softcap >= 0:
        raise ArgumentError(f"softcap must be a number of at least 0, but is {softcap!r}")
    left, right = window
    return Options(
        scale, softcap, left=left, right=right, causal=bool(causal), bottom_right=True, **others
    )


def _attend(
    q: Tensor, k: Tensor, v: Tensor, options: Options, slopes: Tensor | None, **extras: Any
) -> tuple[Tensor, Tensor]:
    if slopes is not None:
        slopes = torch.atleast_2d(slopes).float()
    q, k, v = (x.transpose(-2, -3) for x in (q, k, v))
    o, lse = attend(q, k, v, options, slopes=slopes, **extras)
    return o.transpose(-2, -3), lse


def _refuse_probabilities(is_wanted: bool, dropout_p: float) -> None:
    if is_wanted and dropout_p:
        raise ArgumentError("return_attn_probs gives the log-sum-exp, but no mask of dropout")


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    *,
    learnable_sink: Tensor | None = None,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
) -> Any:
    """Attention on tensors of (batch, length, heads, elements)."""
    check_tensors(4, q=q, k=k, v=v)
    _refuse_probabilities(return_attn_probs, dropout_p)
    options = _options(
        softmax_scale, causal, window_size, softcap, dropout=dropout_p, deterministic=deterministic
    )
    descales = {"q_descale": q_descale, "k_descale": k_descale, "v_descale": v_descale}
    o, lse = _attend(q, k, v, options, alibi_slopes, sink=learnable_sink, **descales)
    return (o, lse, None) if return_attn_probs else o


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Tensor | None = None,
    *,
    learnable_sink: Tensor | None = None,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
) -> Any:
    """Attention on packed sequences, in tensors of (tokens, heads, elements).

    The kernels find the sequences from the offsets alone, and need neither maximum.
    """
    check_tensors(3, q=q)
    check_tensors(3 if block_table is None else 4, k=k, v=v)
    check_tensors(1, cu_seqlens_q=cu_seqlens_q, cu_seqlens_k=cu_seqlens_k)
    _refuse_probabilities(return_attn_probs, dropout_p)
    options = _options(
        softmax_scale, causal, window_size, softcap, dropout=dropout_p, deterministic=deterministic
    )
    extras = {"q_descale": q_descale, "k_descale": k_descale, "v_descale": v_descale}
    if block_table is None:
        extras |= {"key_offsets": cu_seqlens_k}
    else:
        check_tensors(2, block_table=block_table)
        extras |= {"key_lengths": cu_seqlens_k.diff(), "pages": block_table}
    o, lse = _attend(
        q, k, v, options, alibi_slopes, sink=learnable_sink, query_offsets=cu_seqlens_q, **extras
    )
    return (o, lse, None) if return_attn_probs else o


def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: int | Tensor | None = None,
    cache_batch_idx: Tensor | None = None,
    cache_leftpad: Tensor | None = None,
    block_table: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    alibi_slopes: Tensor | None = None,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
    *,
    learnable_sink: Tensor | None = None,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
) -> Any:
    """Attention on caches of (batch, length, heads, elements), or with a table on their pages.

    `k` and `v` are first written to the caches, from the positions `cache_seqlens` on.
    """
    check_tensors(4, q=q, k_cache=k_cache, v_cache=v_cache)
    options = _options(softmax_scale, causal, window_size, softcap, splits=num_splits)
    if cache_batch_idx is not None:
        if block_table is not None:
            raise ArgumentError("cache_batch_idx cannot go with a block_table")
        check_tensors(1, cache_batch_idx=cache_batch_idx)
        block_table = cache_batch_idx[:, None]
    if block_table is not None:
        check_tensors(2, block_table=block_table)
    lengths = cache_seqlens
    if lengths is not None and not isinstance(lengths, Tensor):
        lengths = torch.full(q.shape[:1], lengths, dtype=torch.int32, device=q.device)
    rotates = rotary_cos is not None or rotary_sin is not None
    if rotates or k is not None or v is not None:
        if k is None or v is None or lengths is None:
            raise ArgumentError("appending and rotary embedding need k, v and cache_seqlens")
        check_tensors(4, k=k, v=v)
        check_tensors(1, cache_seqlens=lengths)
        if rotates:
            check_tensors(2, rotary_cos=rotary_cos, rotary_sin=rotary_sin)
        others = [k, v, lengths, block_table, q if rotates else None, rotary_cos, rotary_sin]
        advances = options.causal or max(options.left, options.right) >= 0
        rotated = _torch_caches.append(k_cache, v_cache, others, bool(rotary_interleaved), advances)
        q, lengths = rotated if rotates else q, lengths + k.shape[1]
    if lengths is not None and cache_leftpad is not None:
        lengths = lengths - cache_leftpad
    extras = {"q_descale": q_descale, "k_descale": k_descale, "v_descale": v_descale}
    extras |= {"key_offsets": cache_leftpad, "key_lengths": lengths, "pages": block_table}
    o, lse = _attend(q, k_cache, v_cache, options, alibi_slopes, sink=learnable_sink, **extras)
    return (o, lse) if return_softmax_lse else o
