"""The tile language. Each kernel is held to NumPy twice: on the CPU reference and the simulator."""

import dataclasses
import math
import re

import ck_mlir as ck
import ml_dtypes
import numpy as np
import pytest
from ck_mlir import builder, tile
from ck_mlir.tile import Tensor, k, m, n
from oracle import dtype_of


@pytest.fixture(params=["reference", "simulator"])
def check(request, tools):
    def run(kernel, *arguments, expected, tolerance=0, **options):
        expected = expected if isinstance(expected, tuple) else (expected,)
        if request.param == "simulator":
            results = kernel(*arguments, **options)
            results = results if isinstance(results, tuple) else (results,)
            found = [(x, x) for x in results]
            assert [x.dtype for x in results] == [x.dtype for x in expected]
        else:
            packed = [x.copy() if isinstance(x, np.ndarray) else x for x in arguments]
            inputs = [x for x in packed if isinstance(x, np.ndarray | np.generic)]
            found = tools.reference(kernel.program(*packed, **options), inputs, len(expected))
            found = found if len(expected) > 1 else [found]
        for ends, wanted in zip(found, expected, strict=True):
            limit = tolerance * np.abs(wanted.astype(float)).max()
            for end in ends[:2]:
                assert end.shape == wanted.shape
                np.testing.assert_allclose(end.astype(float), wanted.astype(float), 0, limit)

    return run


def normal(rng, *shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


def whole(rng, *shape, dtype=np.int32):
    return rng.integers(-50, 50, shape).astype(dtype)


@tile.kernel
def each(function, x: Tensor, y: Tensor, dtype):
    z = Tensor.empty(x.shape, dtype)
    for i, j in tile.grid(*x.shape, step=(m, 24)):
        result = function(x[i : i + m, j : j + 24], y.padded(1)[i : i + m, j : j + 24])
        assert result.dtype == z.dtype, f"the result is {result.dtype}"
        z[i : i + m, j : j + 24] = result
    return z


OPERATORS = {
    "arithmetic": lambda x, y: 3 - x * y + (-x) + abs(y) + x**2,
    "floor division": lambda x, y: x // y + x % y * 100 + 7 // y + x % 4,
    "bits": lambda x, y: (x & y) + (x | 5) + (~x ^ y) + (x << 2) + (x >> 1),
    "comparisons": lambda x, y: (x < y) & ~(x == 3) | (x >= 40) ^ (y != 1),
}


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("dtype", [np.int32, np.int8, np.uint8, np.int64])
def test_integer_operators_are_numpys(check, rng, name, dtype):
    x, y = whole(rng, 19, 30, dtype=dtype), whole(rng, 19, 30, dtype=dtype) | 1
    expected = OPERATORS[name](x, y)
    check(each, OPERATORS[name], x, y, expected.dtype, expected=expected)


@pytest.mark.parametrize(
    "name", ["exp", "exp2", "log", "log2", "sqrt", "sin", "cos", "tanh", "floor", "ceil", "rint"]
)
def test_functions(check, rng, name):
    x = rng.uniform(0.1, 3, (5, 30)).astype(np.float32)
    ours, expected = getattr(tile, name), getattr(np, name)(x)
    check(each, lambda x, _: ours(x), x, x, "f32", expected=expected, tolerance=1e-6)


def test_other_functions(check, rng):
    def ours(x, y):
        chosen = tile.where(x > y, tile.fma(x, y, 2), tile.minimum(x, 0.5) / tile.maximum(y, 1))
        angle = tile.apply("math.atan2", x, y)
        return chosen + tile.fast_exp2(x) + tile.erf(y) + tile.rsqrt(y * y + 1) + angle + 2**y

    x, y = normal(rng, 9, 30), normal(rng, 9, 30)
    expected = np.where(x > y, x * y + 2, np.minimum(x, 0.5) / np.maximum(y, 1)) + np.exp2(x)
    expected += np.vectorize(math.erf)(y) + (y * y + 1) ** -0.5 + np.arctan2(x, y) + 2**y
    check(each, ours, x, y, "f32", expected=expected, tolerance=2e-5)


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        (np.float16, np.float32, np.float32),
        (np.float16, ml_dtypes.bfloat16, np.float32),
        (np.int32, np.float16, np.float16),
        (np.int8, np.uint8, np.int16),
        (np.int8, np.int64, np.int64),
        (np.bool_, np.bool_, np.int32),
        (ml_dtypes.float8_e4m3fn, np.float16, np.float16),
    ],
)
def test_types_promote(check, rng, left, right, result):
    x, y = whole(rng, 3, 30).astype(left), whole(rng, 3, 30).astype(right)
    check(each, lambda x, y: x + y, x, y, result, expected=x.astype(result) + y.astype(result))


def test_numbers_take_the_type_beside_them(check, rng):
    x, counts = normal(rng, 3, 30, dtype=np.float16), whole(rng, 3, 30, dtype=np.int8)
    check(each, lambda x, _: np.float64(0.1) * x, x, x, "f16", expected=np.float16(0.1) * x)
    halves = (counts / 2 + 0.5).astype(np.float32)
    check(each, lambda x, _: x / 2 + 0.5, counts, x, "f32", expected=halves)
    check(each, lambda x, _: x.view("i16"), x, x, "i16", expected=x.view(np.int16))


def test_subscripts_are_numpys(check, rng):
    @tile.kernel
    def pick(x: Tensor, v: Tensor):
        y, z = Tensor.empty((4, 5, 3), "f32"), Tensor.empty((4,), "f32")
        for b in tile.grid(4):
            box = x[b, 1:6, 2, ...] + v[:5, None] * v[2:5] + x[b, 0, :, 1].max() + v[b]
            y[b] = box + x[0, 0, b + 1 : b + 4, 0] + x[b, :, 1, 2].T.sum(axis=0)
            z[b] = box.min()
        return y, z

    x, v = whole(rng, 4, 7, 8, 3, dtype=np.float32), whole(rng, 6, dtype=np.float32)
    boxes = x[:, 1:6, 2] + v[:5, None] * v[2:5] + (x[:, 0, :, 1].max(1) + v[:4])[:, None, None]
    rest = np.array([x[0, 0, b + 1 : b + 4, 0] + x[b, :, 1, 2].sum() for b in range(4)])
    check(pick, x, v, expected=(boxes + rest[:, None], boxes.min((1, 2))), tolerance=1e-6)


def test_padding_and_a_loop_that_is_unrolled(check, rng):
    @tile.kernel
    def pool(x: Tensor, reach: int):
        y = Tensor.empty(x.shape, x.dtype)
        for i, j in tile.grid(*x.shape, step=(3, n)):
            best = -math.inf
            # The comprehension's n must not hide the open size.
            for shift in [n - reach for n in range(2 * reach + 1)]:  # noqa: F402
                best = max(best, x.padded(-9)[i : i + 3, j + shift : j + n + shift])
            y[i : i + 3, j : j + n] = best
        return y

    x = normal(rng, 7, 50).T[:, ::2] - 9
    padded = np.pad(x, [(0, 0), (2, 2)], constant_values=-9)
    check(pool, x, 2, expected=np.max([padded[:, s : s + 4] for s in range(5)], 0))
    assert "scf.for" not in str(pool.program(x, 2))


def test_gathers_scatters_and_atomics(check, rng):
    @tile.kernel
    def shuffle(x: Tensor, order: Tensor, bins: Tensor, start: Tensor):
        rows, width = x.shape
        moved, turned = Tensor.empty(x.shape, x.dtype), Tensor.empty((width, rows), x.dtype)
        picked, sums = Tensor.empty((rows,), x.dtype), start.copy()
        best = Tensor.full((1, width), -99, x.dtype)
        for i in tile.grid(rows, step=8):
            places, own = order.padded(-1)[i : i + 8], bins.padded(-1)[i : i + 8, None]
            part = x.padded(-99)[i : i + 8]
            moved[places, :] = part
            turned[:, places] = x[places].T + moved.ndim
            picked[i : i + 8] = x[places, own.T]
            sums.atomic("sum")[own] = part
            best.atomic("max")[0] = part.max(axis=0)
        return moved, turned, picked, sums, best

    x, start, order, bins = (
        whole(rng, 21, 5),
        whole(rng, 4, 5),
        rng.permutation(21),
        whole(rng, 21) % 4,
    )
    sums = start.copy()
    np.add.at(sums, bins, x)
    expected = x[np.argsort(order)], x.T + 2, x[order, bins], sums, x.max(0, keepdims=True)
    check(shuffle, x, order, bins, start, expected=expected)


def test_argmax_and_a_store_of_a_column(check, rng):
    @tile.kernel
    def argmax(x: Tensor, order: Tensor):
        y, moved = Tensor.empty(x.shape[:1], "i64"), Tensor.empty(x.shape[:1], x.dtype)
        for i in tile.grid(x.shape[0], step=m):
            best, at = -math.inf, 0
            for j in range(0, x.shape[1], n):
                part = x.padded(-math.inf)[i : i + m, j : j + n]
                top = part.max(axis=1)
                first = tile.where(part == top, j + tile.arange(n), 1 << 30).min(axis=1)
                best, at = tile.maximum(best, top), tile.where(top > best, first, at)
            y[i : i + m] = at
            moved[order.padded(-1)[i : i + m]] = best
        return y, moved

    x, order = normal(rng, 13, 700, dtype=np.float16), rng.permutation(13)
    check(argmax, x, order, expected=(x.argmax(1), x.max(1)[np.argsort(order)]))


def test_a_wide_access_stops_at_the_last_row_of_its_tile(rng):
    @tile.kernel
    def rows(x: Tensor):
        y = Tensor.full(x.shape, 7, x.dtype)
        for j in tile.grid(x.shape[1], step=8):
            y[0:33, j : j + 8] = x[0:33, j : j + 8]
        return y

    x, out = normal(rng, 16, 64).T, np.zeros((16, 64), np.float32).T
    np.testing.assert_array_equal(rows(x, out=out), np.where(np.arange(64)[:, None] < 33, x, 7))


@pytest.mark.parametrize("group", [32, 48])
def test_an_open_size_divides_the_groups_that_it_steps_through(check, rng, group):
    @tile.kernel
    def scaled(a: Tensor, b: Tensor, scales: Tensor):
        c = Tensor.empty((a.shape[0], b.shape[1]), "f32")
        for i, j in tile.grid(*c.shape, step=(m, n)):
            acc = tile.zeros((m, n))
            for p in range(0, a.shape[1], k):
                acc += a[i : i + m, p : p + k] @ (
                    b[p : p + k, j : j + n] * scales[p // group, j : j + n]
                )
            c[i : i + m, j : j + n] = tile.clip(acc, -60, 50)
        return c

    a, b, scales = normal(rng, 16, 1100), normal(rng, 1100, 50), normal(rng, 35, 50)
    expected = np.clip(a @ (b * scales.repeat(group, 0)[:1100]), -60, 50)
    check(scaled, a, b, scales, expected=expected, tolerance=1e-3)
    with pytest.raises(ck.CompileError, match=f"groups of {group}, so its size 'k' must divide"):
        scaled(a, b, scales, schedule={"tile": (16, 16, 64)})


def test_tensors_without_axes(check, rng):
    @tile.kernel
    def total(x: Tensor, factor: Tensor):
        y = Tensor.full((), 100, "i32")
        for i in tile.grid(x.shape[0], step=n):
            y.atomic("sum")[()] = x[i : i + n].sum() * factor[()]
        return y

    x = whole(rng, 700)
    check(total, x, np.array(3, np.int32), expected=np.array(100 + 3 * x.sum(), np.int32))


def test_scans(check, rng):
    @tile.kernel
    def scans(x: Tensor):
        y = Tensor.empty((3, *x.shape), "i32")
        for _ in tile.grid(1):
            y[0], y[1], y[2] = x[:].cumsum(0), x[:].cummax(1), x[:].cummin(-1)
        return y

    x = whole(rng, 7, 33, dtype=np.int8)
    expected = x.cumsum(0), np.maximum.accumulate(x, 1), np.minimum.accumulate(x, 1)
    check(scans, x, expected=np.array(expected, np.int32))


@dataclasses.dataclass
class Counter:
    total: object = 0

    def add(self, x, condition):
        if condition:
            self.total += x


def collatz(x, steps):
    for _ in range(steps):
        x = x // 2 if x % 2 == 0 else 3 * x + 1
    return x


def control(x, length):
    """Runs as it is on NumPy's integers, and on the GPU."""
    pair, items, counter, first, count = (0, 1), [0, {"odd": 0}], Counter(), True, 0
    for p in range(length):
        value = x[p]
        if first:
            first = False
        elif 0 < value <= 20 and not p % 3:
            pair = pair[1], pair[0] + value
        else:
            items[0] += value
            items[1]["odd"] ^= value & 1
        counter.add(value, value > 0 or p == 2)
        count += 1
    for p in range(length - 1, 1, -2):
        count = count * 2 + x[p]
    for p in reversed(range(1, length, 3)):
        count = min(count * 3 - p, 10000, abs(count) + 500)
    return *pair, items[0], items[1]["odd"], counter.total, count, collatz(abs(x[0]) + 1, length)


def test_control_flow_is_pythons(check, rng):
    @tile.kernel
    def run(x: Tensor, lengths: Tensor):
        y = Tensor.empty((x.shape[0], 7), "i32")
        for b in tile.grid(x.shape[0]):
            for i, result in enumerate(control(Row(x, b), lengths[b])):
                y[b, i] = result
        return y

    @dataclasses.dataclass
    class Row:
        tensor: Tensor
        row: object

        def __getitem__(self, p):
            return self.tensor[self.row, p]

    x, lengths = whole(rng, 9, 14), np.arange(0, 18, 2, dtype=np.int32).clip(0, 14)
    expected = [control(row.tolist(), length) for row, length in zip(x, lengths, strict=True)]
    check(run, x, lengths, expected=np.array(expected, np.int32))


@tile.kernel
def product(a: Tensor, b: Tensor, alpha: tile.Scalar, bias: Tensor | None = None):
    c = Tensor.empty((a.shape[0], b.shape[1]), "f32")
    assert a.shape[1] == b.shape[0], "the depths differ"
    for i, j in tile.grid(*c.shape, step=(m, n)):
        acc = 0
        for p in range(0, a.shape[1], k):
            acc = a[i : i + m, p : p + k] @ b[p : p + k, j : j + n] + acc
        c[i : i + m, j : j + n] = alpha * acc + (0 if bias is None else bias[j : j + n])
    return c


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.int8])
def test_products(check, rng, dtype):
    a, b = whole(rng, 37, 70, dtype=dtype), whole(rng, 45, 70, dtype=dtype).T
    bias = normal(rng, 45)
    expected = a.astype(np.float32) @ b.astype(np.float32) / 4 + bias
    check(product, a, b, np.float32(0.25), bias, expected=expected, tolerance=1e-4)
    assert str(product.program(a, b, 1.0)).count("arith.add") == 1


@pytest.mark.parametrize("block", [5, m], ids=["number", "open"])
def test_a_size_as_a_parameter_and_a_helper_that_fills_a_list(check, rng, block):
    @tile.kernel
    def add_up(x: Tensor, block):
        y = Tensor.empty(x.shape[:1], x.dtype)
        for i in tile.grid(x.shape[0], step=block):
            totals = [0, 0]

            def walk(i=i):
                for j in range(x.shape[1]):
                    totals[0] += x[i : i + block, j]  # noqa: B023
                    totals[1] += 1  # noqa: B023

            walk()
            y[i : i + block] = sum(totals)
        return y

    x = whole(rng, 23, 6)
    check(add_up, x, block, expected=(x.sum(1) + 6).astype(np.int32))


def test_one_kernel_calls_another(check, rng):
    @tile.kernel
    def cube(a: Tensor):
        return product(product(a, a, 1), a, 2)

    a = rng.integers(-3, 4, (20, 20)).astype(np.float32)
    check(cube, a, expected=2 * a @ a @ a, tolerance=1e-2)


def test_dynamic_extents_among_other_ops(rng):
    program = builder.Program("layer")
    a, b = program.argument("f16", (None, None)), program.argument("f16", (None, 40))
    hidden = product(builder.activation("relu", a), b, 0.5, schedule={"tile": (32, 32, 16)})
    layer = ck.compile(str(program.result(builder.softmax("mn->mn", hidden, over="n")))).layer
    for rows, depth in (5, 16), (70, 33):
        x, w = normal(rng, rows, depth, dtype=np.float16), normal(rng, depth, 40, dtype=np.float16)
        powers = np.exp(np.maximum(x, 0).astype(float) @ w / 2)
        np.testing.assert_allclose(layer(x, w), powers / powers.sum(1, keepdims=True), 1e-4)
    with pytest.raises(ck.ArgumentError, match="the depths differ"):
        layer(x, w[:-1])


def test_out_and_in_place(rng):
    @tile.kernel
    def set_row(cache: Tensor, row: Tensor, at: tile.Scalar):
        updated = cache.copy()
        for j in tile.grid(cache.shape[1], step=n):
            updated[at, j : j + n] = row[j : j + n]
        return updated

    cache, row = normal(rng, 6, 50), normal(rng, 50)
    before, expected = cache.copy(), np.where(np.arange(6)[:, None] == 4, row, cache)
    np.testing.assert_array_equal(set_row(cache, row, 4), expected)
    np.testing.assert_array_equal(cache, before)
    wide = np.zeros((50, 12), np.float32)
    set_row(cache, row, 4, out=wide.T[::2])
    np.testing.assert_array_equal(wide.T[::2], expected)
    assert not wide.T[1::2].any()
    assert set_row(cache, row, 4, out=cache) is cache
    np.testing.assert_array_equal(cache, expected)
    with pytest.raises(ck.ArgumentError, match=r"out must be f32 \(6, 50\), not f16"):
        set_row(cache, row, 4, out=cache.astype(np.float16))


SETTINGS = {"offset": 1}


def test_what_a_kernel_reads_is_compiled_in(rng, monkeypatch):
    def shift(x, _):
        return x * factor + SETTINGS["offset"]

    x, factor = whole(rng, 2, 30), 2
    np.testing.assert_array_equal(each(shift, x, x, "i32"), x * 2 + 1)
    factor = 3
    np.testing.assert_array_equal(each(shift, x, x, "i32"), x * 3 + 1)
    monkeypatch.setitem(SETTINGS, "offset", 5)
    np.testing.assert_array_equal(each(shift, x, x, "i32"), x * 3 + 5)


def test_a_scalar_is_not_compiled_in(rng):
    a = normal(rng, 8, 8)
    product(a, a, 1.0)
    module = ck.last_module()
    np.testing.assert_allclose(product(a, a, alpha=-2.0), -2 * a @ a, atol=1e-5)
    assert ck.last_module() is module


@pytest.mark.full
def test_torch_tensors():
    import torch

    a = torch.randn(20, 30, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(product(a, a.T, 2.0), 2 * a @ a.T, atol=1e-4, rtol=0)
    with pytest.raises(ck.ArgumentError, match="no gradient"):
        product(a.requires_grad_(), a.T, 2.0).sum().backward()


def test_ops_and_the_compilers_errors_point_into_the_source(rng):
    a = normal(rng, 8, 8)
    line = product.__wrapped__.__code__.co_firstlineno
    lines = str(product.program(a, a, 1.0)).splitlines()
    assert all(text.endswith((")", "{")) for text in lines[1:-2])
    loads = [text.rpartition(" ")[2] for text in lines if "ck_tile.load" in text]
    assert loads == [f'loc("{__file__}":{line + 7}:{column})' for column in (19, 45)]
    with pytest.raises(
        ck.CompileError, match=f"{re.escape(__file__)}:{line + 4}:5: error: .*split"
    ):
        product(a, a, 1.0, schedule={"split_k": 2})


def test_schedules_and_remarks(rng):
    @tile.kernel
    def symmetric(a: Tensor):
        c = Tensor.empty(a.shape, "f32")
        for _ in tile.grid(1):
            square = a[:] @ a[:]
            c[:] = square + square.T
        return c

    a = whole(rng, 64, 64, dtype=np.float16)
    product(a, a, 1.0, schedule={"tile": (32, 16, 64)})
    assert "tile = [32, 16, 64], waves" in ck.last_module().compilation.schedules()[0]
    square = a.astype(float) @ a
    np.testing.assert_allclose(symmetric(a), square + square.T, atol=1)
    [remark, *_] = ck.last_module().compilation.remarks()
    assert remark.startswith(__file__) and "another layout" in remark


def test_the_picture(rng):
    product(normal(rng, 64, 32), normal(rng, 32, 64), 1.0, target="gfx942")
    assert "in LDS" in str(ck.last_module().compilation.picture())


def test_wrong_arguments(rng):
    a = normal(rng, 8, 8)
    for arguments, message in [
        ((a, 2, 1.0), "b must be a tensor, but is a int"),
        ((a, a, a), "alpha must be a number, but is a ndarray"),
        ((a, a[1:], 1.0), r"test_tile.py:\d+:5: error: the depths differ"),
    ]:
        with pytest.raises(ck.ArgumentError, match=message):
            product(*arguments)
    with pytest.raises(TypeError, match=r"product\(\): missing .* 'alpha'"):
        product(a, a)


@pytest.mark.parametrize("dtype", ["ui8", "i8", "bf16", "f64"])
def test_a_full_tensor_keeps_what_is_not_stored_to(dtype):
    @tile.kernel
    def border(x: Tensor):
        y = Tensor.full((x.shape[0], 9), 200 if dtype == "ui8" else -7, dtype)
        for i in tile.grid(x.shape[0], step=4):
            y[i : i + 4, 0:8] = x[i : i + 4, 0:8]
        return y

    x = np.arange(40).reshape(5, 8).astype(dtype_of(dtype))
    wanted = np.pad(
        x.astype(float), [(0, 0), (0, 1)], constant_values=200 if dtype == "ui8" else -7
    )
    np.testing.assert_array_equal(border(x).astype(float), wanted)
