"""The backward pass of attention in Triton: one kernel for dK and dV, and one for dQ.

Both take each query's log-sum-exp in base 2, and its `sum(do * o)`.
"""

import triton
import triton.language as tl


@triton.jit
def locate(
    tensor: tl.tensor, first: tl.tensor, rows: tl.constexpr, depth: tl.constexpr
) -> tl.tensor:
    return (
        tensor
        + first * depth
        + (tl.arange(0, rows)[:, None] * depth + tl.arange(0, depth)[None, :])
    )


@triton.jit
def gradients(
    query: tl.tensor,
    key: tl.tensor,
    value: tl.tensor,
    do: tl.tensor,
    shifts: tl.tensor,
    sums: tl.tensor,
    result: tl.tensor,
    of_value: tl.tensor,
    length: tl.constexpr,
    depth: tl.constexpr,
    causal: tl.constexpr,
    for_keys: tl.constexpr,
    kept: tl.constexpr,
    step: tl.constexpr,
) -> None:
    """A workgroup keeps `kept` keys or queries. The tiles with a mask have a loop of their own."""
    tiles: tl.constexpr = length // kept
    scale: tl.constexpr = depth**-0.5
    tile, first = tl.program_id(0) % tiles, tl.program_id(0) // tiles * length
    own = (tile if for_keys else tiles - 1 - tile) * kept
    tl.assume(own >= 0)
    tl.assume(first >= 0)
    a = tl.load(locate(key if for_keys else query, first + own, kept, depth))
    b = tl.load(locate(value if for_keys else do, first + own, kept, depth))
    rows = own + tl.arange(0, kept)
    if not for_keys:
        shift, total = (
            tl.load(shifts + first + rows)[:, None],
            tl.load(sums + first + rows)[:, None],
        )
    acc, values = tl.zeros((kept, depth), tl.float32), tl.zeros((kept, depth), tl.float32)
    for masks in tl.static_range(1 + causal):
        begin = own if masks else own + kept if causal and for_keys else 0
        end = own + kept if masks else own if causal and not for_keys else length
        for other in range(begin, end, step):
            x = tl.load(locate(query if for_keys else key, first + other, step, depth))
            y = tl.load(locate(do if for_keys else value, first + other, step, depth))
            columns = other + tl.arange(0, step)[None, :]
            if for_keys:
                shift, total = tl.load(shifts + first + columns), tl.load(sums + first + columns)
            p = tl.exp2(tl.dot(a, x.T) * (scale * 1.4426950408889634) - shift)
            if masks:
                p = tl.where(
                    columns >= rows[:, None] if for_keys else columns <= rows[:, None], p, 0.0
                )
            if for_keys:
                values = tl.dot(p.to(y.dtype), y, values)
            acc = tl.dot((p * (tl.dot(b, y.T) - total)).to(x.dtype), x, acc)
    tl.store(locate(result, first + own, kept, depth), (acc * scale).to(a.dtype))
    if for_keys:
        tl.store(locate(of_value, first + own, kept, depth), values.to(a.dtype))
