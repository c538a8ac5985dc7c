"""Programs of the builder, run on the simulator against NumPy."""

import re

import ck_mlir as ck
import ml_dtypes
import numpy as np
import oracle
import pytest
import reductions
from ck_mlir import builder as b
from ck_mlir.builder import Program

from tools import ROOT

N = None


def run(program, *arguments, **options):
    return ck.compile(str(program), "gfx942")[program.name](*arguments, **options)


def returning(*values):
    for value in values:
        value.program.result(value)
    return values[0].program


def test_every_public_op_has_a_function():
    ops = set(re.findall(r"^## `ck\.(\w+)`", (ROOT / "docs/ops.md").read_text(), re.M))
    assert len(ops) > 20
    assert ops - set(b.__all__) == {"yield"}


def test_a_layer_with_dynamic_extents_and_constants(rng):
    problem = oracle.Conv(
        "conv", "nhwc,kyxc,nhwk", 1, 3, 8, 4, (3, 3), (9, 7), (2, 1), (), (1, 0), (1, 2)
    )
    x, w = (oracle.random(rng, shape, "i8") for shape in problem.shapes[:2])
    bias = oracle.random(rng, (8,), "i32")
    program = Program('a "name" \\ é')
    image, stride = program.argument("i8", (N, N, 7, 4)), program.argument("index")
    y = b.conv(problem.layout, image, program.constant(w), stride=(stride, 1), padding=(1, (0, 2)))
    assert y.type == b.Type("i32", (N, N, 7, 8))
    y = b.activation("relu", b.bias(y, program.constant(bias), axes=[-1]))
    program.result(b.requant(y, 2**-9, zero_point=3, clamp=(5, 200), dtype=np.uint8))
    expected = np.clip(np.rint(np.maximum(problem(x, w) + bias, 0) / 512) + 3, 5, 200)
    np.testing.assert_array_equal(run(program, x, 2), expected.astype(np.uint8), strict=True)


def test_gradients_take_sizes_at_run_time(rng):
    program, problem = Program(), ("nhwc,kyxc,nhwk", 1, 2, 8, 4, (3, 2), (8, 7), (2, 2))
    data, weight = (oracle.Conv(op, *problem) for op in ("conv_bwd_data", "conv_bwd_weight"))
    dy, w, x = (oracle.random(rng, shape, "i8") for shape in data.shapes)
    dy_, w_, x_ = (
        program.argument("i8", (2 if i else 8, N, N, c)) for i, c in ((1, 8), (0, 4), (1, 4))
    )
    image, taps = ([b.dim(each, 1), b.dim(each, 2)] for each in (x_, w_))
    program.result(b.conv_bwd_data(data.layout, dy_, w_, stride=2, input_size=image))
    program.result(b.conv_bwd_weight(weight.layout, dy_, x_, stride=2, filter_size=taps))
    dx, dw = run(program, dy, w, x)
    np.testing.assert_array_equal(dx, data(dy, w))
    np.testing.assert_array_equal(dw, weight(dy, x))


def test_a_reduction_with_a_body(rng):
    def body(element, gamma):
        wide = b.convert(element, "f32")
        [total] = b.fold("sum", b.apply("arith.mulf", wide, wide))
        factor = b.apply("math.rsqrt", b.apply("arith.divf", total, 40))
        scaled = b.apply("arith.mulf", b.apply("arith.mulf", wide, factor), gamma)
        _, best = b.fold("argmax", wide, b.convert(b.index(program, "n"), "i32"))
        return scaled, best, b.fold("moments", wide)[1]

    program = Program()
    inputs = [program.argument("f16", (N, 40)), program.argument("f32", (N,))]
    results = b.reduce("mn,n->mn,m,m", inputs, body, over="n")
    assert [str(x.type) for x in results] == ["tensor<?x40xf32>", "tensor<?xi32>", "tensor<?xf32>"]
    x, gamma = oracle.random(rng, (5, 40), "f16"), oracle.random(rng, (40,), "f32")
    y, best, variance = run(returning(*results), x, gamma)
    x = x.astype(np.float64)
    np.testing.assert_allclose(y, x / np.sqrt((x * x).mean(1, keepdims=True)) * gamma, rtol=1e-5)
    np.testing.assert_array_equal(best, x.argmax(1))
    np.testing.assert_allclose(variance, x.var(1), rtol=1e-5)


def test_a_reduction_along_windows_and_its_gradient(rng):
    program, windows = Program(), reductions.Windows((9,), (3,), (2,), (1,), (1,))
    sliding = {"over": "x", "windows": "Wwx", "window": 3, "stride": 2, "padding": 1}
    image = program.argument("i32", (2, 9, 4))
    [y] = b.reduce("nWc->nwc", [image], lambda a: b.fold("sum", a), **sliding)
    [dx] = b.reduce("nwc->nWc", [y], lambda a: b.fold("sum", a), input_size=9, **sliding)
    x = oracle.random(rng, (2, 9, 4), "i32")
    sums, spread = run(returning(y, dx), x)
    np.testing.assert_array_equal(sums, windows.unfold(x).sum(0))
    np.testing.assert_array_equal(spread, windows.fold([sums]))


def test_views(rng):
    program, x = Program(), oracle.random(rng, (6, 4, 10), "f32")
    given = program.argument("f32", (N, 4, 10))
    rows = b.dim(given, 0)
    b.require(b.compare("eq", b.apply("arith.remsi", rows, 2), 0), 'the "rows" must be even')
    views = [
        b.collapse(given, [2, 1]),
        b.expand(given, [1, 1, 2], (rows, 4, 2, 5)),
        b.reshape(given, (8, b.apply("arith.muli", rows, 5))),
        b.transpose(given, [2, 0, 1]),
        b.reshape(b.cast_shape(given, (6, N, 10)), (24, 10)),
    ]
    assert [view.shape for view in views] == [(N, 10), (N, 4, 2, 5), (8, N), (10, N, 4), (24, 10)]
    returning(*(b.apply("arith.negf", view) for view in views))
    expected = [x.reshape(24, 10), x.reshape(6, 4, 2, 5), x.reshape(8, 30), x.transpose(2, 0, 1)]
    for got, want in zip(run(program, x), [*expected, x.reshape(24, 10)], strict=True):
        np.testing.assert_array_equal(got, -want, strict=True)
    with pytest.raises(ck.ArgumentError, match='the "rows" must be even'):
        run(program, x[:5])


def test_strides_and_an_alias(rng):
    program = Program()
    c, row = program.argument("f32", (N, 8), strides=(N, 1)), program.argument("f32", (1, 8))
    row, term = b.unbroadcast(row, "mn", c.shape)
    y = b.map(f"mn,{term}->mn", [c, row], lambda x, y: b.select(b.compare("olt", x, y), x, -np.inf))
    program.result(y, strides=(N, 1), alias=c)
    whole, limits = oracle.random(rng, (5, 12), "f32"), oracle.random(rng, (1, 8), "f32")
    expected = whole.copy()
    expected[:, :8][whole[:, :8] >= limits] = -np.inf
    run(program, whole[:, :8], limits, out=whole[:, :8])
    np.testing.assert_array_equal(whole, expected)


def test_conversions_and_constants(rng):
    sources = ["i1", "i8", "ui8", "i32", "f16", "bf16", "f64", "f8E5M2", "ui4", "i4"]
    targets = ["i1", "i8", "ui8", "i16", "i64", "f16", "bf16", "f32"]
    program, arguments, expected = Program(), [], []
    for source in sources:
        x = rng.integers(0, 2 if source == "i1" else 100, 16).astype(np.float32) * 1.25
        x = oracle.random(rng, 16, source) if source[-2:] in ("i8", "i4") else x
        arguments.append(x := x.astype(oracle.dtype_of(source)))
        given = program.argument(source, (16,))
        for target in targets:
            exact = x.astype(np.float64)
            program.result(b.convert(given, target))
            expected.append(exact != 0 if target == "i1" else oracle.convert(exact, target))
    for dtype in ("i1", "ui8", "bf16", "i64"):
        x = rng.integers(0, 2 if dtype == "i1" else 250, (3, 5)).astype(oracle.DTYPES[dtype]).T
        program.result(b.convert(program.constant(x), "f32"))
        expected.append(x.astype(np.float32))
    for got, want in zip(run(program, *arguments), expected, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


def test_each_scalar_op_is_spelled_as_mlir_reads_it(tools):
    program = Program()
    for table, dtype in ((b._scalars.FLOAT_OPS, "f32"), (b._scalars.INTEGER_OPS, "i32")):
        x = program.argument(dtype, (4,))
        returning(*(b.apply(op, *[x] * arity) for op, arity in table.items()))
    text = ck._tools.run("ck-opt", stdin=str(program).encode())[0].decode()
    assert len(re.findall(r"= (?:arith|math)\.", text)) == len(program.results) > 70


def test_an_epilogue_reads_uint4_without_a_sign(rng):
    a, q = np.zeros((4, 8), np.float32), rng.integers(0, 16, (4, 8)).astype(ml_dtypes.uint4)
    got = ck.gemm(a, np.zeros((8, 8), np.float32), epilogue=lambda c, q: c + q, epilogue_inputs=[q])
    np.testing.assert_array_equal(got, q.astype(np.float32))


def leak(x):
    kept = []
    b.map("mn->mn", [x], lambda a: kept.append(a) or a)
    return b.apply("arith.negf", kept[0])


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda x: b.gemm("mk,kn->mn", x, x), "axis 1 of a and axis 0 of b must be equally long"),
        (lambda x: b.gemm("mk,nk->mz", x, x), "no operand gives the extent of 'z'"),
        (lambda x: b.gemm("mm,nk->mn", x, x), "repeats a letter"),
        (lambda x: b.gemm("mk,nk->mn", x, np.ones((4, 8))), "use Program.argument"),
        (lambda x: b.gemm("mk,nk->mn", x, Program().argument("f32", (4, 8))), "different programs"),
        (lambda x: b.gemm("mk,nk->mn", x, x, schedule={"grid": "a>}"}), "a schedule holds names"),
        (lambda x: b.softmax("mn->mn", x, over='n"'), "over must be letters"),
        (lambda x: b.bias(x, x, axes=[1]), "b must have the shape (8,)"),
        (lambda x: b.bias(x, 1, axes=[2]), "axes must name axes of (4, 8)"),
        (lambda x: b.apply("arith.addi", x, x), "arith.addi takes integers, not f32"),
        (lambda x: b.apply("arith.addf", x), "takes 2 operands"),
        (lambda x: b.apply("arith.addf", x, b.convert(x, "f16")), "f32, f16; use convert"),
        (lambda x: b.compare("slt", x, 0), "not by 'slt'"),
        (lambda x: b.reshape(x, (5, 6)), "cannot take the shape (5, 6)"),
        (lambda x: b.collapse(x, [3]), "do not make up the shape (4, 8)"),
        (lambda x: b.transpose(x, [0, 0]), "each axis of (4, 8) once"),
        (lambda x: b.map("mn->mn", [x], lambda a: 1.0), "must return scalar values"),
        (lambda x: b.map("mn->mn", [x], lambda a: b.apply("arith.addf", a, x)), "cannot be read"),
        (leak, "cannot be read here"),
        (lambda x: b.reduce("mn->mn", [x], lambda a: a, stride=2), "need windows"),
        (lambda x: x.program.constant(128, "i8"), "128 is no value of the type i8"),
        (lambda x: x.program.constant(0.5, "i32"), "0.5 is no value of the type i32"),
        (lambda x: x.program.argument("ui8"), "a scalar cannot be ui8"),
        (lambda x: x.program.argument("f32", (-1,)), "integers of at least 0, or None"),
        (lambda x: x.program.result(x, strides=(1,)), "cannot have the strides (1,)"),
        (lambda x: x.program.result(x, alias=b.convert(x, "f16")), "alias must be an argument"),
        (lambda x: str(x.program), "has no result"),
    ],
)
def test_mistakes(mistake, complaint):
    with pytest.raises(ck.ArgumentError, match=re.escape(complaint)):
        mistake(Program().argument("f32", (4, 8)))
