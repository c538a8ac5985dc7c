"""Normalization, windows, attention, groups and blocks in NumPy, on f64."""

import dataclasses
import itertools

import numpy as np


def softmax(x, axes):
    """Gives zeros where everything is masked."""
    peak = x.max(axes, keepdims=True, initial=-np.inf)
    power = np.exp(x - np.where(peak == -np.inf, 0, peak))
    return power / np.maximum(power.sum(axes, keepdims=True), 1)


def statistics(x, axes, epsilon=1e-5):
    """The mean and the inverse deviation."""
    return x.mean(axes), (x.var(axes) + epsilon) ** -0.5


def normalized(x, axes, mean, inverse):
    return (x - np.expand_dims(mean, axes)) * np.expand_dims(inverse, axes)


def norm(x, axes, gamma=1, beta=0, epsilon=1e-5):
    return normalized(x, axes, *statistics(x, axes, epsilon)) * gamma + beta


def norm_bwd_data(dy, x, axes, mean, inverse, gamma=1):
    unit, dy = normalized(x, axes, mean, inverse), dy * gamma
    along = dy.mean(axes, keepdims=True) + unit * (dy * unit).mean(axes, keepdims=True)
    return (dy - along) * np.expand_dims(inverse, axes)


def norm_bwd_weight(dy, x, axes, mean, inverse, summed):
    return (dy * normalized(x, axes, mean, inverse)).sum(summed), dy.sum(summed)


@dataclasses.dataclass
class Windows:
    """Slides along the axes after the first. Columns have one more axis, first, for the taps."""

    image: tuple
    taps: tuple
    stride: tuple
    pad_begin: tuple
    pad_end: tuple
    dilation: tuple = ()

    def __post_init__(self):
        self.dilation = self.dilation or (1,) * len(self.taps)
        self.padded = np.add(self.image, self.pad_begin) + self.pad_end
        reach = np.multiply(self.dilation, np.subtract(self.taps, 1)) + 1
        self.output = tuple(((self.padded - reach) // self.stride + 1).tolist())
        self.inside = np.s_[:, *map(slice, self.pad_begin, np.add(self.pad_begin, self.image))]

    @property
    def clauses(self):
        names = ["window", "strides", "dilations", "pad_begin", "pad_end"]
        lists = [self.taps, self.stride, self.dilation, self.pad_begin, self.pad_end]
        return " ".join(f"{n} {list(map(int, v))}" for n, v in zip(names, lists, strict=True))

    def views(self, padded):
        for tap in itertools.product(*map(range, self.taps)):
            steps = zip(tap, self.dilation, self.stride, self.output, strict=True)
            yield padded[:, *(slice(f * d, f * d + o * s, s) for f, d, s, o in steps)]

    def blank(self, like, fill):
        return np.full((len(like), *self.padded, *like.shape[1 + len(self.taps) :]), float(fill))

    def unfold(self, x, fill=0):
        padded = self.blank(x, fill)
        padded[self.inside] = x
        return np.stack(list(self.views(padded)))

    def fold(self, columns):
        padded = self.blank(columns[0], 0)
        for view, column in zip(self.views(padded), itertools.cycle(columns)):
            view += column
        return padded[self.inside]

    def pixels(self, like):
        """Each tap's position in its image, and -1 in the padding."""
        rest = (1,) * (like.ndim - 1 - len(self.taps))
        return self.unfold(np.arange(np.prod(self.image)).reshape(1, *self.image, *rest), -1)

    def count(self, like, inside):
        return (self.pixels(like) >= 0).sum(0) if inside else np.prod(self.taps)

    def max(self, x):
        columns = self.unfold(x, -np.inf)
        pixels = np.broadcast_to(self.pixels(x), columns.shape)
        return columns.max(0), np.take_along_axis(pixels, columns.argmax(0)[None], 0)[0]

    def max_bwd(self, dy, positions):
        return self.fold(dy * (self.pixels(dy) == positions))

    def average(self, x, inside=False):
        return self.unfold(x).sum(0) / self.count(x, inside)

    def average_bwd(self, dy, inside=False):
        return self.fold([dy / np.maximum(self.count(dy, inside), 1)])


def attention(q, k, v, scale=None, bias=0, causal=False):
    """The last two axes are the sequence and the head; the others broadcast."""
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = scale * (q @ k.swapaxes(-1, -2)) + bias
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    return softmax(scores, -1) @ v


def padded_groups(a, b, m=None, n=None, k=None):
    """Multiplies "gmk,gkn->gmn", with a list of sizes for some letters."""
    c = np.zeros((len(a), a.shape[1], b.shape[2]))
    for g in range(len(a)):
        rows, columns, depth = (slice(None if s is None else max(int(s[g]), 0)) for s in (m, n, k))
        c[g, rows, columns] = a[g, rows, depth] @ b[g, depth, columns]
    return c


def stacked_groups(a, b, sizes):
    """Multiplies "mk,gkn->mn"."""
    c, start = np.zeros((len(a), b.shape[2])), 0
    for weights, size in zip(b, sizes, strict=True):
        rows = slice(start, start := start + max(int(size), 0))
        c[rows] = a[rows] @ weights
    return c


def dequant(q, scale, zero_point=0):
    blocks = np.ones(np.floor_divide(q.shape, scale.shape))
    return (q - np.kron(zero_point + 0 * scale, blocks)) * np.kron(scale, blocks)
