"""PyTorch's and flash-attention's calls, against PyTorch in float64."""

import itertools
import math
import os

import ck_mlir as ck
import pytest

pytestmark = pytest.mark.full


@pytest.fixture
def torch():
    """The tensors are on a card if CK_TEST_DEVICE names one."""
    import torch

    torch.manual_seed(0)
    with torch.device(os.environ.get("CK_TEST_DEVICE", "cpu")):
        yield torch


@pytest.fixture
def flash():
    from ck_mlir import flash_attn

    return flash_attn


@pytest.fixture
def sdpa():
    from ck_mlir.torch import scaled_dot_product_attention

    return scaled_dot_product_attention


def compare(torch, ours, exact, *shapes):
    """Calls both on the same random tensors, and compares results and gradients."""
    tensors = [torch.randn(shape).half().requires_grad_() for shape in shapes]
    doubles = [x.detach().double().requires_grad_() for x in tensors]
    got, expected = ours(*tensors), exact(*doubles)
    do = torch.randn(expected.shape).half()
    got = got, *torch.autograd.grad(got, tensors, do)
    expected = expected, *torch.autograd.grad(expected, doubles, do.double())
    for x, y in zip(got, expected, strict=True):
        assert x.dtype == torch.half
        torch.testing.assert_close(x.double(), y, rtol=4e-3, atol=4e-3 * y.abs().max().item())


def define(torch, q, k, v, sink=None, causal=False, window_size=(-1, -1), softcap=0, slopes=None):
    """flash-attention's meaning, on (..., length, heads, elements)."""
    k, v = (x.repeat_interleave(q.shape[-2] // x.shape[-2], -2) for x in (k, v))
    s = torch.einsum("...qhd,...khd->...hqk", q, k) / math.sqrt(q.shape[-1])
    s = (s / softcap).tanh() * softcap if softcap else s
    ahead = torch.arange(k.shape[-3]) - torch.arange(-q.shape[-3], 0)[:, None] - k.shape[-3]
    s = s if slopes is None else s - slopes[..., None, None] * ahead.abs()
    left, right = (math.inf if x < 0 else x for x in window_size)
    s = s.where((ahead >= -left) & (ahead <= (0 if causal else right)), -math.inf)
    extra = torch.full(q.shape[-2:-1], -1e30, dtype=q.dtype) if sink is None else sink
    weights = torch.cat([s, extra[:, None, None].expand(*s.shape[:-1], 1)], -1).softmax(-1)
    return torch.einsum("...hqk,...khv->...qhv", weights[..., :-1], v)


@pytest.mark.parametrize(
    ("shapes", "options"),
    [
        ([(2, 2, 70, 32)] * 3, {"is_causal": True}),
        ([(40, 32), (50, 32), (50, 32)], {"scale": 0.3}),
        ([(2, 4, 40, 32), (2, 2, 90, 32), (2, 1, 90, 32)], {"enable_gqa": True}),
        ([(2, 2, 2, 40, 32), (2, 1, 50, 32), (1, 2, 50, 32)], {}),
        ([(2, 2, 40, 32), (2, 2, 50, 32), (2, 2, 50, 32), (2, 1, 50)], {}),
    ],
)
def test_pytorch_signature(torch, sdpa, shapes, options):
    theirs = torch.nn.functional.scaled_dot_product_attention
    compare(torch, lambda *x: sdpa(*x, **options), lambda *x: theirs(*x, **options), *shapes)


def test_boolean_mask_keeps_nan_out(torch, sdpa):
    q, k, v = torch.randn(3, 2, 2, 60, 32).half()
    keeps = (torch.rand(2, 1, 60, 60) < 0.7) & (torch.arange(60) < 45)
    expected = torch.nn.functional.scaled_dot_product_attention(
        q.double(), k.double(), v.double(), keeps
    )
    k[:, :, 45:] = v[:, :, 45:] = math.nan
    torch.testing.assert_close(sdpa(q, k, v, keeps).double(), expected, rtol=2e-3, atol=2e-3)


def test_dropout(torch, sdpa):
    """Values of one-hot rows show the weights that one seed drops."""

    def attend(*tensors):
        torch.manual_seed(1)
        return sdpa(*tensors, dropout_p=0.25)

    zeros, rows = torch.zeros(2, 2, 64, 64).half(), torch.eye(64).half().expand(2, 2, -1, -1)
    keeps = attend(zeros, zeros, rows) != 0
    assert abs(keeps.float().mean() - 0.75) < 0.015
    for axis in range(4):
        assert abs((keeps == keeps.roll(1, axis)).float().mean() - 0.625) < 0.02
    assert not torch.equal(keeps, sdpa(zeros, zeros, rows, dropout_p=0.25) != 0)
    compare(
        torch,
        attend,
        lambda q, k, v: (q @ k.mT / 8).softmax(-1) * keeps / 0.75 @ v,
        *[zeros.shape] * 3,
    )


def test_a_new_length_compiles_nothing(torch, sdpa):
    modules = set()
    for batch, queries, keys in [(1, 1, 1), (2, 50, 33), (1, 3, 1300), (3, 130, 130)]:
        q, k, v = (torch.randn(batch, 2, n, 32).half() for n in (queries, keys, keys))
        expected = (q.double() @ k.double().mT / math.sqrt(32)).softmax(-1) @ v.double()
        torch.testing.assert_close(sdpa(q, k, v).double(), expected, rtol=2e-3, atol=2e-3)
        modules.add(ck.last_module())
    assert len(modules) == 1


def test_torch_compile_takes_it_whole(torch, sdpa):
    compiled = torch.compile(
        lambda *x: sdpa(*x, is_causal=True), backend="aot_eager", fullgraph=True
    )
    theirs = torch.nn.functional.scaled_dot_product_attention
    compare(torch, compiled, lambda *x: theirs(*x, is_causal=True), *[(2, 2, 70, 32)] * 3)


@pytest.mark.parametrize("deterministic", [False, True])
def test_flash_attn_func(torch, flash, deterministic):
    slopes, options = torch.rand(2, 4) / 8, {"window_size": (30, 5), "softcap": 3.0}

    def ours(q, k, v, sink):
        own = {"alibi_slopes": slopes, "learnable_sink": sink, "deterministic": deterministic}
        return flash.flash_attn_func(q, k, v, **options, **own)

    shapes = (2, 70, 4, 32), (2, 90, 2, 32), (2, 90, 2, 32), (4,)
    compare(torch, ours, lambda *x: define(torch, *x, slopes=slopes, **options), *shapes)


@pytest.mark.parametrize("is_paged", [False, True])
def test_flash_attn_varlen_func(torch, flash, is_paged):
    queries, keys = [30, 0, 70, 5], [30, 9, 41, 48]
    offsets = [torch.tensor([0, *itertools.accumulate(own)]).int() for own in (queries, keys)]
    # Two sequences share a page.
    table = (
        torch.tensor([[3, 0, -1], [5, -1, -1], [3, 1, 6], [2, 4, 7]]).int() if is_paged else None
    )

    def ours(*tensors):
        return flash.flash_attn_varlen_func(
            *tensors, *offsets, 70, 48, causal=True, block_table=table
        )

    def split(x):
        if table is None:
            return x.split(keys)
        return [x[pages.long()].flatten(0, 1)[:n] for pages, n in zip(table, keys, strict=True)]

    def exact(q, k, v):
        sequences = zip(q.split(queries), split(k), split(v), strict=True)
        return torch.cat([define(torch, *own, causal=True) for own in sequences])

    cache = (9, 16, 1, 32) if is_paged else (sum(keys), 1, 32)
    compare(torch, ours, exact, (sum(queries), 2, 32), cache, cache)


@pytest.mark.parametrize("splits", [0, 3])
def test_flash_attn_with_kvcache(torch, flash, splits):
    q, (k, v) = torch.randn(2, 2, 4, 32).half(), torch.randn(2, 3, 200, 2, 32).half()
    rows, starts, ends = torch.tensor([[2, 0], [7, 0], [150, 33]]).int()
    parts = [
        [x[i, a:b].double() for x in (k, v)] for i, a, b in zip(rows, starts, ends, strict=True)
    ]
    expected = [
        define(torch, own, *cache, causal=True)
        for own, cache in zip(q.double(), parts, strict=True)
    ]
    for x in (k, v):
        x[1] = x[2, :7] = x[2, 150:] = x[0, 33:] = math.nan
    caches = {"cache_seqlens": ends, "cache_batch_idx": rows, "cache_leftpad": starts}
    got, lse = flash.flash_attn_with_kvcache(
        q, k, v, **caches, causal=True, num_splits=splits, return_softmax_lse=True
    )
    torch.testing.assert_close(got.double(), torch.stack(expected), rtol=2e-3, atol=2e-3)
    last = (k[0, :33, 1].double() @ q[1, 1, 3].double() / math.sqrt(32)).logsumexp(0)
    torch.testing.assert_close(lse[1, 3, 1].double(), last, rtol=1e-5, atol=1e-5)


def rotate(torch, x, cos, sin, interleaved):
    """As complex numbers. `x` has positions, heads and elements."""
    r, turn = cos.shape[1], torch.complex(cos.double(), sin.double())[:, None]
    pairs = (slice(0, 2 * r, 2), slice(1, 2 * r, 2)) if interleaved else (slice(r), slice(r, 2 * r))
    x = x.double()
    turned = torch.complex(x[..., pairs[0]], x[..., pairs[1]]) * turn
    x[..., pairs[0]], x[..., pairs[1]] = turned.real, turned.imag
    return x


@pytest.mark.parametrize(
    ("cache", "pairs", "interleaved", "causal"),
    [("plain", 0, False, True), ("paged", 16, False, True), ("indexed", 8, True, False)],
)
def test_appending_and_rotating(torch, flash, cache, pairs, interleaved, causal):
    q, (k, v) = torch.randn(2, 3, 4, 32).half(), torch.randn(2, 2, 3, 2, 32).half()
    table = {"plain": [[0], [1]], "indexed": [[2], [0]], "paged": [[5, 1, 3], [0, 4, 2]]}[cache]
    table, lengths = torch.tensor(table).int(), torch.tensor([14, 31]).int()
    caches = torch.randn(2, table.max() + 1, 48 // table.shape[1], 2, 32).half()
    angles = torch.randn(48, pairs) * 3
    cos, sin = angles.cos().half(), angles.sin().half()

    wanted, expected = caches.clone(), []
    for b, n in enumerate(lengths):
        rows = caches[:, table[b]].flatten(1, 2)
        rows[0, n : n + 3] = rotate(torch, k[b], cos[n : n + 3], sin[n : n + 3], interleaved)
        rows[1, n : n + 3] = v[b]
        wanted[:, table[b]] = rows.unflatten(1, (table.shape[1], -1))
        own = slice(n, n + (3 if causal else 1))
        turned = rotate(torch, q[b], cos[own], sin[own], interleaved).half().double()
        expected.append(define(torch, turned, *rows[:, : n + 3].double(), causal=causal))

    options = {"cache_seqlens": lengths, "causal": causal, "rotary_interleaved": interleaved}
    options |= {"rotary_cos": cos, "rotary_sin": sin} if pairs else {}
    options |= {"paged": {"block_table": table}, "indexed": {"cache_batch_idx": table[:, 0]}}.get(
        cache, {}
    )
    got = flash.flash_attn_with_kvcache(q, *caches, k, v, **options)
    torch.testing.assert_close(caches, wanted)
    torch.testing.assert_close(got.double(), torch.stack(expected), rtol=2e-3, atol=2e-3)


def test_appending_past_the_table_writes_nothing(torch, flash):
    q, k, v = torch.randn(3, 1, 3, 2, 32).half()
    caches = torch.randn(2, 3, 16, 2, 32).half()
    wanted = caches.clone()
    wanted[0, 2, 15], wanted[1, 2, 15] = k[0, 0], v[0, 0]
    table = torch.tensor([[2]]).int()
    flash.flash_attn_with_kvcache(q, *caches, k, v, cache_seqlens=15, block_table=table)
    assert torch.equal(caches, wanted)


def test_fp8_with_scales(torch, flash):
    tensors, scales = (
        torch.randn(3, 2, 50, 2, 32).to(torch.float8_e4m3fn),
        torch.rand(3, 2, 2) + 0.5,
    )
    got = flash.flash_attn_func(
        *tensors, q_descale=scales[0], k_descale=scales[1], v_descale=scales[2]
    )
    expected = define(torch, *tensors.double() * scales[:, :, None, :, None])
    assert got.dtype == torch.bfloat16
    torch.testing.assert_close(got.double(), expected, rtol=2e-2, atol=2e-2)


def test_cache_beyond_4_gib(torch, flash):
    """Only the pages that are used are ever touched."""
    cache = torch.empty(2**17 + 40, 256, 1, 64, dtype=torch.half)
    table = torch.tensor([[2**17 + 33, 5], [2**16 + 1, 2**17]]).int()
    q, used = torch.randn(2, 1, 4, 64).half(), torch.randn(2, 2, 256, 1, 64).half()
    cache[table.long()] = used
    got = flash.flash_attn_with_kvcache(q, cache, cache, cache_seqlens=300, block_table=table)
    keys = used.flatten(1, 2)[:, :300].double()
    torch.testing.assert_close(
        got.double(), define(torch, q.double(), keys, keys), rtol=2e-3, atol=2e-3
    )


def test_mistakes_are_named(torch, flash, sdpa):
    x = torch.randn(2, 4, 6, 8).half()
    for call, message in [
        (lambda: sdpa(x, x[:, :3], x[:, :3]), "do not broadcast"),
        (
            lambda: sdpa(x, x[:, :3], x[:, :3], enable_gqa=True),
            "4 heads of the query cannot share 3",
        ),
        (lambda: sdpa(x, x, x, torch.ones(5, 6).bool()), "do not broadcast"),
        (lambda: sdpa(x, x[..., :4], x), "do not fit"),
        (lambda: sdpa(x, x, x.float()), "one element type"),
        (lambda: sdpa(x, x, x, dropout_p=1.5), "between 0 and 1"),
        (lambda: flash.flash_attn_func(x[0], x, x), "q must have 4 axes"),
        (lambda: flash.flash_attn_func(x, x, x, alibi_slopes=torch.ones(5)), "slopes"),
        (lambda: flash.flash_attn_with_kvcache(x, x, x, x, x), "need k, v and cache_seqlens"),
        (lambda: flash.flash_attn_with_kvcache(x, x, x, x, x[1:], cache_seqlens=0), "v must be"),
        (
            lambda: flash.flash_attn_with_kvcache(x, x, x, x, x, x[0, 1:, 0], x[0, 1:, 0], 0),
            "with 4 rows or more",
        ),
    ]:
        with pytest.raises(ck.ArgumentError, match=message):
            call()
