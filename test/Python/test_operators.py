"""The operator functions against NumPy."""

import functools
import re
import types
from xml.etree import ElementTree

import ck_mlir as ck
import numpy as np
import oracle
import pytest
from oracle import CHANNELS_LAST, Conv, Gemm


def test_the_quantized_convolution(rng):
    problem = Conv(
        "conv", "nhwc,kyxc,nhwk", 1, 2, 24, 16, (3, 3), (9, 9), (2, 2), (), (1, 1), (1, 1)
    )
    x, w = (oracle.random(rng, shape, "i8") for shape in problem.shapes[:2])
    bias, scale = oracle.random(rng, 24, "i32"), rng.uniform(5e-4, 1e-3, 24).astype(np.float32)
    ck.take_counters()
    y = ck.conv(
        x,
        w,
        layout="nhwc,kyxc->nhwk",
        stride=2,
        padding=1,
        bias=bias,
        activation="relu",
        requant=ck.Requant(scale, rounding="nearest_even"),
    )
    real = np.maximum(problem(x, w) + bias, 0).astype(np.float32) * scale
    np.testing.assert_array_equal(y, np.minimum(np.rint(real), 127).astype(np.int8), strict=True)
    assert len(ck.take_counters()) == 1


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f64", "f8E4M3FNUZ"])
def test_gemm_honours_strides_and_types(rng, dtype):
    a, b = oracle.random(rng, (2, 33, 50), dtype)[..., 3:43], oracle.random(rng, (21, 40), dtype)
    got = ck.gemm(a, b.T)
    result = "f32" if dtype.startswith("f8") else dtype
    assert oracle.name_of(got) == result
    problem = Gemm("bmk,nk->bmn", {"b": 2, "m": 33, "n": 21, "k": 40})
    oracle.assert_within(got, *oracle.bounds(problem, a, b, result))


class Foreign:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_tensors_that_need_a_copy_or_speak_only_dlpack(rng):
    a, b = oracle.random(rng, (5, 6), "i32"), oracle.random(rng, (6, 7), "i32")
    unaligned = np.frombuffer(b"-" + a.tobytes(), a.dtype, offset=1).reshape(a.shape)
    for same in [a, unaligned, a[::-1].copy()[::-1], a.astype(">i4"), Foreign(a), memoryview(a)]:
        np.testing.assert_array_equal(ck.gemm(same, b), a @ b, strict=True)
    np.testing.assert_array_equal(ck.last_module().gemm(Foreign(a), Foreign(b)), a @ b)


@pytest.mark.parametrize("op", oracle.ROLES)
def test_convolutions_with_zero_points_and_a_flat_bias(rng, op):
    problem = Conv(op, CHANNELS_LAST, 2, 2, 6, 6, (2, 3), (7, 8), (2, 1), (1, 2), (1, 0), (2, 0))
    a, b = oracle.random(rng, problem.shapes[0], "ui8"), oracle.random(rng, problem.shapes[1], "i8")
    bias = oracle.random(rng, 12, "i32")
    size = {"conv_bwd_data": {"input_size": (7, 8)}, "conv_bwd_weight": {"filter_size": [2, 3]}}
    geometry = {"stride": (2, 1), "dilation": (1, 2), "padding": ((1, 2), 0), **size.get(op, {})}
    got = getattr(ck, op)(a, b, layout=problem.layout, zero_points=(99, -4), bias=bias, **geometry)
    spread = [{"g": 2, "k" if op == "conv" else "c": 6}.get(c, 1) for c in problem.terms[2]]
    expected = problem(a - np.int32(99), b + np.int32(4)) + bias.reshape(spread)
    np.testing.assert_array_equal(got, expected)


def test_a_residual_in_place_in_a_slice(rng):
    a, b = oracle.random(rng, (9, 20), "i8"), oracle.random(rng, (20, 8), "i8")
    whole = oracle.random(rng, (9, 12), "i32")
    expected, view = whole.copy(), whole[:, 2:10]
    expected[:, 2:10] += a.astype(np.int32) @ b
    assert ck.einsum("mk, kn -> mn", a, b, residual=view, out=view) is view
    np.testing.assert_array_equal(whole, expected)


def test_scalars_do_not_recompile(rng, private_cache):
    a = oracle.random(rng, (11, 11), "i8")
    for scale in (0.5, 3, np.float32(0.25)):
        expected = (a.astype(np.int32) @ a).astype(np.float32) * np.float32(scale)
        np.testing.assert_array_equal(ck.gemm(a, a, scale=scale), expected, strict=True)
    assert len(list(private_cache.iterdir())) == 1


def test_a_python_epilogue(rng):
    a, b = oracle.random(rng, (17, 9), "i8"), oracle.random(rng, (9, 5), "i8")
    row, gate = oracle.random(rng, 5, "f16"), oracle.random(rng, (17, 5), "f32")

    def epilogue(c, row, gate, alpha):
        c = c * alpha + row
        c *= gate
        return np.where((c > 0) & (gate < 0.5), np.clip(c, 0.25, 3), slope * np.tanh(c))

    # The function sees that the slope has changed.
    for slope in (0.1, -2):  # noqa: B007
        inputs = row, gate, np.float32(1e-4)
        got = ck.gemm(a, b, epilogue=epilogue, epilogue_inputs=inputs)
        sums = (a.astype(np.int32) @ b).astype(np.float32)
        np.testing.assert_allclose(got, epilogue(sums, *inputs), rtol=1e-6, strict=True)


def test_epilogue_inputs_broadcast(rng):
    a, b = oracle.random(rng, (2, 5, 6), "i8"), oracle.random(rng, (6, 7), "i8")
    row = oracle.random(rng, (2, 5, 3), "f32")[..., 1:2]
    inputs = [row, *(oracle.random(rng, shape, "f32") for shape in [(2, 1, 7), (1, 7), (1, 1)])]

    def epilogue(c, *factors):
        return c * factors[0] * factors[1] * factors[2] * factors[3]

    ck.take_counters()
    got = ck.gemm(a, b, epilogue=epilogue, epilogue_inputs=inputs)
    np.testing.assert_allclose(got, epilogue(a.astype(np.int32) @ b, *inputs), rtol=1e-6)
    assert len(ck.take_counters()) == 1


def test_an_epilogue_takes_numpy_as_people_write_it(rng):
    a, b = oracle.random(rng, (9, 4), "i8"), oracle.random(rng, (4, 8), "i8")

    def epilogue(c):
        small = np.logical_and(~(np.float32(2000) < c), np.True_)
        return np.where(small, np.clip(+c, -3000, None), np.square(c) * np.array(0.5))

    expected = epilogue((a.astype(np.int32) @ b).astype(np.float32))
    np.testing.assert_allclose(ck.gemm(a, b, epilogue=epilogue), expected, rtol=1e-6)


def test_zero_points_as_models_keep_them(rng):
    a, b = oracle.random(rng, (5, 6), "ui8"), oracle.random(rng, (6, 7), "i8")
    zb = oracle.random(rng, 7, "i8")
    for za, same in [(np.array(200, np.uint8), 200), (None, 0)]:
        requant = ck.Requant(2**-9, zero_point=np.array(9, np.int8))
        sums = (a.astype(int) - same) @ (b.astype(int) - zb)
        got = ck.gemm(a, b, zero_points=(za, zb), requant=requant, epilogue_inputs=None)
        np.testing.assert_array_equal(got, np.clip(np.rint(sums / 512) + 9, -128, 127))


def test_out_as_a_second_view_or_through_dlpack(rng):
    a, b = oracle.random(rng, (5, 6), "i8"), oracle.random(rng, (6, 7), "i8")
    y = oracle.random(rng, (2, 5, 7), "i32")
    product = a.astype(np.int32) @ b
    expected = y[0] + 2 * product
    ck.gemm(a, b, residual=y[0], out=y[1])
    ck.gemm(a, b, residual=y[1], out=y[1])
    np.testing.assert_array_equal(y[1], expected)
    out = Foreign(y[0])
    assert ck.gemm(a, b, out=out) is out
    np.testing.assert_array_equal(y[0], product)


def test_numpys_default_types_and_a_scale_of_one_element(rng):
    a, b = oracle.random(rng, (5, 6), "i8"), oracle.random(rng, (6, 7), "i8")
    sums, bias = a.astype(int) @ b, rng.integers(-999, 999, 7)
    ck.take_counters()
    got = ck.gemm(a, b, bias=bias, requant=ck.Requant(np.array([2.0**-8])))
    np.testing.assert_array_equal(got, np.clip(np.rint((sums + bias) / 256), -128, 127))
    for same in (bias, bias / 4, list(bias / 8)):
        got = ck.gemm(a.astype(np.float32), b.astype(np.float32), bias=same, scale=np.array([2]))
        np.testing.assert_array_equal(got, ((sums + same) * 2).astype(np.float32), strict=True)
    assert len(ck.take_counters()) == 4


def test_one_tensor_as_out_residual_and_epilogue_input(rng):
    a, b = oracle.random(rng, (5, 6), "f32"), oracle.random(rng, (6, 7), "f32")
    y, gate = oracle.random(rng, (5, 7), "f32"), oracle.random(rng, 7, "f32")
    for _ in range(2):
        expected = (a @ b + y) * y + gate
        options = {"epilogue": lambda c, y, gate: c * y + gate, "epilogue_inputs": [y[:], gate]}
        ck.gemm(a, b, residual=y, out=y, **options)
        np.testing.assert_allclose(y, expected, atol=1e-5)


def test_a_second_call_writes_no_source(rng, monkeypatch):
    a, zeros = oracle.random(rng, (6, 6), "i8"), oracle.random(rng, 6, "i8")

    def call_all():
        return [
            ck.gemm(a[::-1], Foreign(a), bias=[1, 2, 3, 4, 5, 6], zero_points=(None, zeros)),
            ck.conv(a[None], a[None], layout="nwc,kxc->nwk", padding=[1], schedule={"split_k": 1}),
            ck.gemm(a, a, epilogue=lambda c: np.maximum(c, abs(-OFFSET))),
        ]

    first = call_all()
    monkeypatch.setattr(ck._operators, "_write", None)
    np.testing.assert_equal(call_all(), first)


OFFSET = 1.0


def test_an_epilogue_follows_all_that_it_reads(monkeypatch):
    zeros, settings, values = np.zeros((2, 2), np.float32), types.SimpleNamespace(), [0]

    def helper(c):
        return c + OFFSET

    def through_a_default(c, offset=0):
        return c + offset

    for value in (2.0, 3.0):
        monkeypatch.setitem(globals(), "OFFSET", value)
        settings.offset = values[0] = value
        through_a_default.__defaults__ = (value,)
        for epilogue in (
            lambda c: helper(c),
            lambda c: c + settings.offset,
            lambda c: c + values[0],
            through_a_default,
            functools.partial(through_a_default, offset=np.float32(value)),
        ):
            assert ck.gemm(zeros, zeros, epilogue=epilogue)[0, 0] == value


def test_a_schedule_may_hold_numpy_values():
    schedule = {"tile": np.array([32, 16, 16]), "split_k": np.int64(1)}
    np.testing.assert_array_equal(ck.gemm(A, A, schedule=schedule), A @ A)
    assert "tile = [32, 16, 16], split_k = 1" in ck.last_module().compilation.source


def test_a_look_inside(rng):
    a = oracle.random(rng, (64, 64), "f16")
    schedule = {"tile": (32, 64, 32), "instruction": "matrix"}
    ck.gemm(a, a, activation="gelu", schedule=schedule, target="gfx1100")
    compilation = ck.last_module().compilation
    assert "ck.activation gelu" in compilation.source
    assert "epilogue" in dict(compilation.ir())["ck-fuse-epilogues"]
    assert all("tile = [32, 64, 32], waves" in chosen for chosen in compilation.schedules())
    assert compilation.schedules()
    assert "llvm.amdgcn.wmma" in compilation.llvm_ir()
    assert "v_wmma_f32_16x16x16_f16" in compilation.assembly()
    resources = compilation.resources()[ck.take_counters()[-1]["kernel"]]
    assert resources["wave_size"] == 32
    assert resources["vgprs"] > 0

    picture = compilation.picture()
    threads, banks, _ = (np.array(grid.numbers) for grid in picture.grids)
    assert sorted(threads.shape) == [32, 64]
    # Every thread holds as many sums, and every bank as many elements.
    assert set(np.bincount(threads.ravel())) == {threads.size // resources["workgroup_size"]}
    assert set(np.bincount(banks.ravel())) == {banks.size // 32}
    assert ElementTree.fromstring(picture._repr_svg_()).tag.endswith("svg")


A = np.ones((4, 4), np.float32)


@pytest.mark.parametrize(
    ("call", "error", "complaint"),
    [
        (lambda: ck.gemm(A, A[:3]), ck.ArgumentError, "axis 1 of a and axis 0 of b"),
        (lambda: ck.gemm(A, A[0]), ck.ArgumentError, "use einsum"),
        (lambda: ck.gemm(A, 2), ck.ArgumentError, "must be tensors"),
        (lambda: ck.gemm(A, A.astype(complex)), ck.ArgumentError, "complex128 is not supported"),
        (lambda: ck.gemm(A, A, bias=A[0, :3]), ck.ArgumentError, "bias must have the shape (4,)"),
        (lambda: ck.gemm(A, A, activation="swish"), ck.ArgumentError, "hard_swish"),
        (lambda: ck.gemm(A, A, dtype="i8"), ck.ArgumentError, "takes requant"),
        (lambda: ck.gemm(A, A, out=A), ck.ArgumentError, "overlaps argument 0"),
        (lambda: ck.gemm(A, A, out=A[:3]), ck.ArgumentError, "out must have the shape"),
        (lambda: ck.gemm(A, A, out=A.copy()[::-1]), ck.ArgumentError, "not reversed"),
        (lambda: ck.gemm(A, A, out=[0]), ck.ArgumentError, "out must be a tensor"),
        (lambda: ck.gemm(A, A, zero_points=3), ck.ArgumentError, "must be a pair"),
        (lambda: ck.gemm(A, A, requant=0.5), ck.ArgumentError, "must be a Requant"),
        (lambda: ck.gemm(A, A, epilogue=max, epilogue_inputs=A), ck.ArgumentError, "a list"),
        (lambda: ck.gemm(A, A, epilogue=max, epilogue_inputs=[None]), ck.ArgumentError, "a list"),
        (lambda: ck.gemm(A, A, epilogue=max, epilogue_inputs=[A[:2]]), ck.ArgumentError, "(2, 4)"),
        (lambda: ck.gemm(A, A, epilogue=lambda c: np.exp(c, out=c)), ck.ArgumentError, "like this"),
        (lambda: ck.gemm(A, A, schedule=[1]), ck.ArgumentError, "must be a dict"),
        (lambda: ck.gemm(A, A, schedule={"tile": {1}}), ck.ArgumentError, "but is {1}"),
        (lambda: ck.gemm(A, A, bias=True), ck.ArgumentError, "bias must be a number or a tensor"),
        (lambda: ck.gemm(A, A, activation=""), ck.ArgumentError, "activation must be one of"),
        (lambda: ck.gemm(A, A, epilogue=0), ck.ArgumentError, "epilogue must be a function"),
        (lambda: ck.gemm(A, A, compute=()), ck.ArgumentError, "a type or a pair"),
        (lambda: ck.gemm(A, A, target=False), ck.ArgumentError, "must be a name"),
        (lambda: ck.gemm(A, A, schedule={1: 1}), ck.ArgumentError, "must be names"),
        (lambda: ck.gemm(A, A, schedule={"split_k": True}), ck.Error, "split_k"),
        (lambda: ck.gemm(A, A, schedule={"atomics": 2}), ck.Error, "atomics"),
        (lambda: ck.gemm(A, A, requant=ck.Requant(1, "up")), ck.ArgumentError, "rounding"),
        (lambda: ck.gemm(A, A, requant=ck.Requant(1, clamp=(0, 6.5))), ck.ArgumentError, "clamp"),
        (lambda: ck.gemm(A, A, zero_points=(1, 1)), ck.ArgumentError, "cannot take a of f32"),
        (lambda: ck.einsum(None, A, A), ck.ArgumentError, "two terms and a result"),
        (lambda: ck.einsum(7, A, A), ck.ArgumentError, "layout must be a text"),
        (lambda: ck.compile("", tuning_db=1), ck.ArgumentError, "must be a path"),
        (lambda: ck.load(1), ck.ArgumentError, "a path or bytes"),
        (
            lambda: ck.conv(A[None], A[None, :, :3], layout="nwc,kxc->nwk"),
            ck.ArgumentError,
            "axis 2 of x and axis 2 of w",
        ),
        (
            lambda: ck.conv_bwd_data(A[None], A[:, None], layout="nwk,kxc->nwc", input_size=9),
            ck.ArgumentError,
            "output of size (9,) with this stride, padding and dilation, but dy has (4,)",
        ),
        (
            lambda: ck.conv_bwd_weight(A[None], A[None], layout="nwk,nwc->kxc", filter_size=2),
            ck.ArgumentError,
            "but dy has (4,)",
        ),
        (lambda: ck.gemm(np.ma.masked_less(A, 0), A), ck.ArgumentError, "ignore the mask"),
        (lambda: ck.gemm(A, A, schedule={"split_k": 1.5}), ck.ArgumentError, "but is 1.5"),
        (lambda: ck.gemm(A, None), ck.ArgumentError, "must be tensors"),
        (lambda: ck.compile(None), ck.ArgumentError, "must be text or bytes"),
        (lambda: ck.gemm(A, A, bais=1), TypeError, "'bais'"),
        (lambda: ck.gemm(A, A, target="gfx9000"), ck.CompileError, "gfx9000"),
        (lambda: ck.gemm(A, A, epilogue=lambda c: max(c, 0)), ck.ArgumentError, "cannot branch"),
        (lambda: ck.gemm(A, A, epilogue=lambda c: c + A), ck.ArgumentError, "epilogue_inputs"),
        (lambda: ck.einsum("mk,kn", A, A), ck.ArgumentError, "two terms and a result"),
        (lambda: ck.einsum("mk,kn->mz", A, A), ck.ArgumentError, "'z'"),
        (lambda: ck.conv(A, A, layout="nwc,kxc->nwk"), ck.ArgumentError, "does not fit"),
        (
            lambda: ck.conv(A[None], A[None], layout="nwc,kxc->nwk", stride=0),
            ck.ArgumentError,
            "stride takes integers of at least 1",
        ),
    ],
)
def test_mistakes(call, error, complaint):
    with pytest.raises(error, match=re.escape(complaint)):
        call()
