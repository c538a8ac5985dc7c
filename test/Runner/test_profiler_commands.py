"""ck-profiler: logs, and what the commands of MIOpenDriver and the BLAS benchmarks compute."""

import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from oracle import dtype_of

from tools import BUILD, ROOT, execute

LOG = ROOT / "test/Inputs/profiler/training.log"


def profile(*words, **keywords):
    return execute(BUILD / "bin/ck-profiler", "--instances=1", *words, **keywords)


def to_mlir(line):
    return profile("--print-mlir", line).out


def run(tools, line, results=1):
    """Runs a command's program. Gives its arguments by name and its result, all in f64."""
    program, rng, arguments = to_mlir(line), np.random.default_rng(0), {}
    signature = program[: program.index("\n    -> ")]
    for name, shape, dtype in re.findall(r"%(\w+): tensor<((?:\d+x)*)(\w+)>", signature):
        shape = [*map(int, shape.split("x")[:-1])]
        is_positive = name == "variance" or name.startswith("scale")
        values = rng.uniform(0.5, 1.5, shape) if is_positive else rng.integers(-8, 8, shape)
        is_fraction = not is_positive and dtype[0] != "i"
        arguments[name] = np.asarray(values / 8 if is_fraction else values).astype(dtype_of(dtype))
    result = tools.run(program, arguments.values(), results=results)
    result = result if results > 1 else result.astype(float)
    return {name: array.astype(float) for name, array in arguments.items()}, result


def test_a_log_runs_what_it_can_and_names_the_rest():
    done = profile(LOG, status=1)
    assert re.findall(r"^problem: \S+:(\d+)", done.out, re.M) == ["4", "8", "9", "11", "14", "17"]
    assert len(re.findall("^Best |not timed$", done.out, re.M)) == 6
    assert "no effect: --api_method c, --bias_source d, --scale_type f32_r, " in done.out
    assert re.findall(r"error: \S+:(\d+): ([^.\n]*)", done.err) == [
        ("7", "MIOpenDriver's 'bnormfp16' is not supported"),
        ("16", "rocblas-bench's 'gemv' is not supported"),
        ("18", "ckProfiler's 'softmax' is not supported"),
        ("19", "ckProfiler's 'grouped_gemm' is not supported"),
        ("20", "-W needs a value"),
    ]
    assert "lines without a command: 9" in done.err


def test_other_output_is_no_error():
    commands = "conv -F 1 -n 2", "ckProfiler gemm 1 1 1 1 0 1 8 8 8 -1 -1 -1"
    log = f"Loading\n\x1b[1;32m{commands[0]}\x1b[0m > out.txt; {commands[1]} &\nconv is slow\n"
    output = profile("--print-mlir", "-", input=log.encode()).out
    clean = profile("--print-mlir", "-", input="\n".join(commands).encode()).out
    assert re.sub("-:[12]", "", output) == re.sub("-:[12]", "", clean)
    assert "has no command" in profile("-", input=b"Loading\n", status=1).err


def test_ckprofiler_takes_any_number_for_true():
    sizes = "24 16 32 -1 -1 -1"
    assert profile(f"gemm 1 1 2 3 0 -1 {sizes}").out == profile(f"gemm 1 1 1 2 0 1 {sizes}").out


def test_gemm_universal(tools):
    output = profile("gemm_universal 7 1 0 1 0 1 32 32 4096 -1 -1 -1 0 1 10 512").out
    assert re.findall(r"KBatch (\d+)", output) == ["1", "2", "4", "8", "16", "19", "32", "38"]
    assert "no effect: rotating 512" in output and "datatype = bf16" in output
    given, result = run(tools, "gemm_universal 8 1 1 1 0 1 24 16 32 -1 -1 -1 1")
    assert given["b"].min() == -8
    np.testing.assert_array_equal(result, given["a"] @ given["b"].T)


# Row-major arrays hold the transposes of column-major matrices.
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("MIOpenDriver gemm -v 1 -A 2 -B -0.5", lambda a, b, c: 2 * a @ b.T - c / 2),
        ("gemmfp16 -C 1 -u 1 -b 2", lambda a, b: (a @ b.mT).mT),
        ("hipblaslt-bench --transA T --transB N --precision f16_r", lambda a, b: (a @ b.T).T),
        (
            "hipblaslt-bench --transB T --ldb 50 --alpha 0.5 --beta 2 --bias_vector"
            " --activation_type relu",
            lambda a, b, c, bias: np.maximum(a.T @ b / 2 + 2 * c.T + bias[:, None], 0).T,
        ),
        (
            "hipblaslt-bench --activation_type clamp --activation_arg1=-1 --activation_arg2 0.5",
            lambda a, b: np.clip(a.T @ b.T, -1, 0.5).T,
        ),
        (
            "rocblas-bench -f gemm_ex --transposeA T --a_type i8_r --b_type i8_r -r i32_r"
            " --compute_type i32_r --alpha 3 --beta -2",
            lambda a, b, c: (3 * a @ b.T - 2 * c.T).T,
        ),
        (
            "rocblas-bench -f gemm_strided_batched -r d --batch_count 3 --beta 1",
            lambda a, b, c: (a.mT @ b.mT + c.mT).mT,
        ),
    ],
)
def test_blas_gemms(tools, line, expected):
    given, result = run(tools, f"{line} -m 24 -n 40 -k 16")
    np.testing.assert_array_equal(result, expected(**given))
    assert sorted(result.shape[-2:]) == [24, 40]


def test_hipblaslts_scales(tools):
    given, result = run(
        tools,
        "hipblaslt-bench -m 24 -n 40 -k 32 --transA T --a_type f8_r --b_type bf8_fnuz_r -r f32_r"
        " --scaleA --scaleB 2 --scaleC 1 --scaleD 1 --scaleAlpha_vector --beta 1"
        " --activation_type gelu",
    )
    x = given["scaleAlpha_vector"] * given["scaleA"] * (given["b"] @ given["a"].T)
    x = x * given["scaleB"][:, None] + given["scaleC"] * given["c"]
    gelu = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    np.testing.assert_allclose(result, gelu * given["scaleD"], atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(
    ("flags", "strides"),
    [
        ("hipblaslt-bench --lda 4 --ldd 10 --stride_b 0", ["[160, 10, 1]"]),
        ("hipblaslt-bench --stride_b 0 --any_stride", ["[0, 32, 1]"]),
        (
            "rocblas-bench -f gemm_strided_batched --lda 8 --ldb 0 --stride_a 0 --stride_c 0",
            ["[0, 8, 1]", "[2048, 128, 1]"],
        ),
    ],
)
def test_strides_are_raised_as_the_benchmarks_do(flags, strides):
    program = to_mlir(f"{flags} -m 8 -n 16 -k 32 --batch_count 2")
    assert re.findall("strided<(.*?)>", program) == strides


ACTIVATIONS = [
    lambda x: x,
    lambda x: 1 / (1 + np.exp(-x)),
    lambda x: 0.25 * np.tanh(9 * x),
    lambda x: np.maximum(x, 0),
    lambda x: np.log1p(np.exp(x)),
    np.abs,
    lambda x: (9 + 0.25 * x) ** 1.5,
    lambda x: np.clip(x, 0, 9),
    lambda x: np.where(x > 0, x, 9 * x),
    lambda x: np.where(x > 0, x, 9 * np.expm1(x)),
]
FUSIONS = ["cbna", "cna", "na", "cn", "cba", "ca", "cb"]


@pytest.mark.parametrize(
    ("fusion", "activation"),
    [(0, 1), (1, 2), (2, 4), (3, 3), (6, 3), (4, 3), (4, 0), *((5, mode) for mode in range(5, 10))],
)
def test_fusions(tools, fusion, activation):
    given, result = run(
        tools,
        f"CBAInfer -n 2 -c 32 -H 6 -W 5 -k 8 -y 3 -x 2 -F {fusion} -M {fusion % 2}"
        f" -m {activation} -A 9 -B 0.25 -G 1.5",
    )
    parts, x = FUSIONS[fusion], given["a"][:, 0]
    if "c" in parts:
        x = np.einsum("nchwyx,kcyx->nkhw", sliding_window_view(x, (3, 2), (2, 3)), given["b"][0])
    if "b" in parts:
        x = x + given["bias"].reshape(-1, 1, 1)
    if "n" in parts:
        shape = (-1, 1, 1) if fusion % 2 else x.shape[1:]
        mean, variance, gamma, beta = (
            given[name].reshape(shape) for name in ("mean", "variance", "gamma", "beta")
        )
        x = (x - mean) / np.sqrt(variance + 1e-6) * gamma + beta
    if "a" in parts:
        x = ACTIVATIONS[activation](x)
    np.testing.assert_allclose(result[:, 0], x, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize(
    ("mode", "reduce"),
    [("max", np.nanmax), ("avg", np.nanmean), ("avg_in", lambda x, axes: np.nansum(x, axes) / 6)],
)
def test_pooling(tools, mode, reduce):
    # Unlike a convolution's, its -v is along the height.
    given, result = run(tools, f"pool -n 2 -c 3 -H 9 -W 8 -y 3 -x 2 -p 1 -v 2 -u 3 -m {mode} -F 1")
    padded = np.pad(given["a"], [(0, 0), (0, 0), (1, 1), (0, 0)], constant_values=np.nan)
    windows = sliding_window_view(padded, (3, 2), (2, 3))[:, :, ::2, ::3]
    np.testing.assert_allclose(result, reduce(windows, (4, 5)), atol=1e-6)


def test_poolings_descriptors():
    assert to_mlir("pool -W 2x3x4x5x6 -F 1") == to_mlir("pool -d 3 -n 2 -c 3 -D 4 -H 5 -W 6 -F 1")
    for order in ("NHWC", "216x1x24x3"):
        program = to_mlir(f"pool --input 2x3x9x8,{order} -z same -u 2 -v 2 -F 1")
        assert '"nhwc->nhwc"' in program and "-> tensor<2x5x4x3xf32>" in program
        assert "pad_begin [1, 0] pad_end [1, 1]" in program


@pytest.mark.parametrize("mode", ["max", "avg"])
def test_pooling_runs_in_both_directions(mode):
    output = profile(f"poolbfp16 --input 2x8x9x9,NHWC -p 1 -q 1 -u 2 -v 2 -m {mode} -t 1").out
    forward = 2 * 8 * 5 * 5 * (2 if mode == "max" else 1)
    assert re.findall(r"on all (\d+) elements", output) == [str(forward), str(2 * 8 * 9 * 9)]
    times = re.findall(r"GPU Kernel Time (\w+) Pooling Elapsed: \S+ ms \(modelled\)", output)
    assert times == ["Forward", "Backward"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hipblaslt-bench --grouped_gemm -m 8 -m 16", "--grouped_gemm is not supported"),
        ("hipblaslt-bench --scaleA 3", "--scaleA 3 is not supported"),
        ("hipblaslt-bench -r f32_c", "--precision must be one of f16_r"),
        ("hipblaslt-bench --alpha nan", "--alpha must be a finite number"),
        ("hipblaslt-bench -r i8_r --alpha 2", "only a GEMM from i8 to i32"),
        ("hipblaslt-bench --c_type i32_r --beta 1", "c has the type i32"),
        ("hipblaslt-bench --sizeq 4", "'--sizeq' is no flag of hipblaslt-bench"),
        ("rocblas-bench -f gemm_ex -r i8_r --d_type i32_r --alpha 0.5", "must be whole"),
        ("rocblas-bench -f gemmt", "--function must be one of gemm, "),
        ("pool --input 2x3x4", "must have 4 or 5 extents, but has 3"),
        ("pool --input 2x3x4x4,1x2", "has 4 extents, but 2 strides"),
        ("pool --input 2x3x4x4 -n 3", "--batchsize does not go with"),
        ("pool -H 2", "the window spans 3"),
        ("pool -p 3", "--pad_h must be less than the window's 3"),
        ("CBAInfer -F 7", "--fusion_mode must be at most 6"),
    ],
)
def test_what_cannot_run_is_named(line, message):
    assert message in profile(line, status=1).err


def test_what_a_table_does_not_use_is_named():
    table = b"m,n,k,layout_a,layout_b,bacth\n8,8,8,row,col,4\n"
    assert "no effect: the column 'bacth'" in profile("--type=bf16", "-", input=table).out
    command = "gemm 1 1 1 1 0 1 8 8 8 -1 -1 -1"
    for word in (command, "-"):
        done = profile("--type=bf16", word, input=command.encode(), status=1)
        assert "are for a table" in done.err
    with_refused = f"{command}\nckProfiler gemm 1 1\n".encode()
    assert "are for a table" in profile("--type=bf16", "-", input=with_refused, status=1).err
