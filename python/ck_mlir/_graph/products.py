"""Contractions, convolutions and attention of arrays."""

import dataclasses
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

from .. import builder
from .._types import bits_of, is_float
from ..builder import Value
from . import elementwise, indexing, reductions, sizes
from .arrays import Array, Layout, UnsupportedError
from .scalars import widen
from .sizes import Size

Labels = Sequence[Hashable]


def _spread(x: Array, labels: Labels, order: Labels) -> Array:
    """`x` with an axis for each of `order`."""
    x = x.transpose(labels.index(label) for label in order if label in labels)
    return x.unsqueeze(*(i for i, label in enumerate(order) if label not in labels))


def contract(
    a: Array, of_a: Labels, b: Array, of_b: Labels, result: Labels, **clauses: Any
) -> Array:
    """The sums over the labels that `result` lacks, in the accumulator's type."""
    summed = [label for label in dict.fromkeys([*of_a, *of_b]) if label not in result]
    order = [*result, *summed]
    a, b, axes = _spread(a, of_a, order), _spread(b, of_b, order), range(len(result), len(order))
    has_matrix_unit = all(is_float(x.dtype) or bits_of(x.dtype) == 8 for x in (a, b))
    is_shared = all(bool(a.axes[axis]) == bool(b.axes[axis]) for axis in axes)
    has_sum = any(a.axes[axis] for axis in axes) or clauses.get("zero_points")
    if not (has_matrix_unit and is_shared and has_sum):
        wide = widen(a.dtype)
        [sums] = reductions.reduce(lambda row, x, y: [row.sum(x * y)], [a, b], axes, [wide])
        return sums.squeeze(*axes)
    a, b = (x.merge(*(i for i in axes if any(f.axis is None for f in x.axes[i]))) for x in (a, b))
    layout = Layout([(a, order), (b, order)])
    term = layout.list_in_order(result)
    return layout.wrap(builder.gemm(layout.format(term), *layout.values, **clauses), term, result)


def matmul(a: Array, b: Array, **clauses: Any) -> Array:
    """As NumPy's."""
    of_a = [*range(2 - a.ndim, 0), "m", "k"][-a.ndim :]
    of_b = [*range(2 - b.ndim, 0), "k", "n"][: b.ndim] if b.ndim > 1 else ["k"]
    result = [*range(2 - max(a.ndim, b.ndim), 0), *"m" * (a.ndim > 1), *"n" * (b.ndim > 1)]
    # GEMMs that share a kernel need the summed elements along one axis.
    stored = [factor.axis for factor in a.axes[-1]]
    if all(x is not None and x + 1 == y for x, y in itertools.pairwise(stored)):
        a = a.merge(-1)
    return contract(a, of_a, b, of_b, result, **clauses)


@dataclasses.dataclass(frozen=True)
class Windows:
    """How a convolution or a pooling slides along each spatial axis."""

    taps: Sequence[Size]
    stride: Sequence[Size]
    dilation: Sequence[Size]
    begin: Sequence[Size]
    end: Sequence[Size]

    @property
    def letters(self) -> tuple[str, str]:
        """Those of the image and of the filter."""
        if not 1 <= len(self.taps) <= 3:
            raise UnsupportedError("windows slide along 1 to 3 axes")
        return "dhw"[-len(self.taps) :], "zyx"[-len(self.taps) :]

    @property
    def reach(self) -> list[Size]:
        return [(taps - 1) * step + 1 for taps, step in zip(self.taps, self.dilation, strict=True)]

    @property
    def clauses(self) -> dict[str, Any]:
        stride, dilation, begin, end = (
            [*map(sizes.emit, own)] for own in (self.stride, self.dilation, self.begin, self.end)
        )
        return {"stride": stride, "dilation": dilation, "padding": [*zip(begin, end, strict=True)]}

    @property
    def are_points(self) -> bool:
        return {*self.taps, *self.stride} == {1} and {*self.begin, *self.end} == {0}

    def count(self, image: Sequence[Size]) -> list[Size]:
        axes = zip(image, self.begin, self.end, self.reach, self.stride, strict=True)
        return [(n + begin + end - reach) // step + 1 for n, begin, end, reach, step in axes]

    def covering(self, image: Sequence[Size], output: Sequence[Size]) -> "Windows":
        """With the padding at the end that gives `output`."""
        axes = zip(image, output, self.begin, self.reach, self.stride, strict=True)
        end = [sizes.maximum((m - 1) * step + reach - n - b, 0) for n, m, b, reach, step in axes]
        return dataclasses.replace(self, end=end)


def wrap(value: Value, term: str, letters: str, shape: Sequence[Size]) -> Array:
    """An array whose axes have `letters` and `shape`, of a value that has them as in `term`."""
    stored = Array.of(value, [shape[letters.index(letter)] for letter in term])
    return stored.transpose(map(term.index, letters))


@dataclasses.dataclass(frozen=True)
class Convolution:
    """Its tensors have PyTorch's axes: "x" is the image, "w" the filter and "y" the output."""

    windows: Windows
    groups: int

    def _split(self, role: str, shape: Sequence[Size]) -> tuple[str, list[Size]]:
        """The letters and the extents, with an axis for the groups if there are several."""
        image, taps = self.windows.letters
        letters = {"x": "ngc" + image, "w": "gkc" + taps, "y": "ngk" + image}[role]
        if self.groups == 1:
            return letters.replace("g", ""), [*shape]
        axis = letters.index("g")
        return letters, [*shape[:axis], self.groups, shape[axis] // self.groups, *shape[axis + 1 :]]

    def compute(self, shape: Sequence[Size], clauses: dict[str, Any], **given: Array) -> Array:
        """The third tensor, of `shape`, from the other two. It has its channels last."""
        [role] = {*"xwy"} - given.keys()
        arrays = []
        for name in sorted(given, key="yxw".index):
            letters, extents = self._split(name, given[name].shape)
            arrays.append((given[name].reshape(extents), letters))
        letters, extents = self._split(role, shape)
        channels = letters[-len(self.windows.taps) - 1 - (role != "w" and "g" in letters) :]
        channels = channels[: -len(self.windows.taps)]
        term = "".join(x for x in letters if x not in channels) + channels
        if self.windows.are_points:
            (a, of_a), (b, of_b) = arrays
            sums = contract(a, of_a, b, of_b, term, **clauses)
            return sums.transpose(map(term.index, letters)).reshape(shape)

        values, terms = zip(*(x.lay_out(own) for x, own in arrays), strict=True)
        layout, size = f"{','.join(terms)}->{term}", [*map(sizes.emit, shape[2:])]
        op: Any = {"y": builder.conv, "x": builder.conv_bwd_data, "w": builder.conv_bwd_weight}[
            role
        ]
        clauses = clauses | {"y": {}, "x": {"input_size": size}, "w": {"filter_size": size}}[role]
        value = op(layout, *values, **self.windows.clauses, **clauses)
        return wrap(value, term, letters, extents).reshape(shape)

    def forward(self, x: Array, w: Array, **clauses: Any) -> Array:
        shape = [x.shape[0], w.shape[0], *self.windows.count(x.shape[2:])]
        return self.compute(shape, clauses, x=x, w=w)

    def transposed(self, y: Array, w: Array, image: Sequence[Size], **clauses: Any) -> Array:
        # The gradient's kernel writes less than a stride past the last tap. The rest is zero.
        axes = zip(
            image,
            y.shape[2:],
            self.windows.stride,
            self.windows.reach,
            self.windows.begin,
            strict=True,
        )
        reached = [
            sizes.minimum(n, m * step + reach - 1 - begin) for n, m, step, reach, begin in axes
        ]
        own = Convolution(self.windows.covering(reached, y.shape[2:]), self.groups)
        x = own.compute([y.shape[0], w.shape[1] * self.groups, *reached], clauses, y=y, w=w)
        amounts = [(0, n - m) for n, m in zip(image, reached, strict=True)]
        return indexing.pad(x, [(0, 0), (0, 0), *amounts], Array.number(x.program, 0, x.dtype))


def add_bias(sums: Array, bias: Array | None, dtype: str) -> Array:
    """`bias` lies along axis 1."""
    if bias is None:
        return elementwise.cast(sums, dtype)
    spread = bias.unsqueeze(*range(1, sums.ndim - 1))
    return elementwise.apply(lambda x, b: x + b.to(sums.dtype), dtype, sums, spread)


class Attention:
    """Of tensors with axes for the batch, the heads, the positions and the elements."""

    def __init__(self, q: Array, k: Array, v: Array, **clauses: Any) -> None:
        """`bias` and `mask` among `clauses` are arrays that broadcast to the scores."""
        self.heads = k.shape[1], q.shape[1] // k.shape[1]
        self.arrays = self._group(q), k, v
        self.clauses: dict[str, Any] = clauses | {"along": "q"}
        self.letters = "bhgqd", "bhkd", "bhkv"
        pairs = zip(self.arrays, self.letters, strict=True)
        self.values, self.terms = zip(*(x.lay_out(own) for x, own in pairs), strict=True)
        self.result = self.terms[0].replace("d", "") + "v"
        self.layout = f"{','.join(self.terms)}->{self.result}"
        self.rows = "".join(letter for letter in self.result if letter != "v")
        for name in ("bias", "mask"):
            if (x := clauses.get(name)) is None:
                continue
            x = self._group(x.broadcast([*q.shape[:3], k.shape[2]]))
            stored = [axis for axis in range(x.ndim) if not x.repeats(axis)]
            value, term = x.transpose(stored).lay_out("".join("bhgqk"[axis] for axis in stored))
            self.clauses[name] = (term, value) if name == "bias" else ([(term, value)], lambda e: e)

    def _group(self, x: Array) -> Array:
        return x.reshape([x.shape[0], *self.heads, *x.shape[2:]])

    def _ungroup(self, x: Array) -> Array:
        return x.reshape([x.shape[0], sizes.product(self.heads), *x.shape[3:]])

    def forward(self, *, with_lse: bool) -> list[Array]:
        q, _, v = self.arrays
        if with_lse:
            o, *lse = builder.attention_with_lse(self.layout, *self.values, **self.clauses)
        else:
            o, lse = builder.attention(self.layout, *self.values, **self.clauses), []
        results = [wrap(o, self.result, "bhgqv", [*q.shape[:-1], v.shape[-1]])]
        results += [wrap(x, self.rows, "bhgq", q.shape[:-1]) for x in lse]
        return [*map(self._ungroup, results)]

    def backward(self, o: Array, lse: Array, do: Array) -> list[Array]:
        terms = (o, self.result), (lse, self.rows), (do, self.result)
        saved = [self._group(x).pack(map("bhgqv".index, term)) for x, term in terms]
        values = builder.attention_bwd(self.layout, *self.values, *saved, **self.clauses)
        parts = zip(values, self.terms, self.letters, self.arrays, strict=True)
        dq, dk, dv = (wrap(value, term, letters, x.shape) for value, term, letters, x in parts)
        return [self._ungroup(dq), dk, dv]
