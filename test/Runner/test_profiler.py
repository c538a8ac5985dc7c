"""ck-profiler: ckProfiler's and MIOpenDriver's commands, and files of problems."""

import itertools
import re

import numpy as np
import pytest
from oracle import Conv

from tools import AS_GPU, BUILD, ROOT, execute


def profile(*words, status=0, instances=1, **keywords):
    command = BUILD / "bin/ck-profiler", f"--instances={instances}"
    return execute(*command, *words, status=status, **keywords)


def to_mlir(line, *options):
    return profile("--print-mlir", *options, *line.split()).out


def read(tmp_path, content, status=0):
    path = tmp_path / "problems"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    done = profile("--print-mlir", path, status=status)
    return done.err if status else re.sub(r"// \S+:\d+ ?", "// ", done.out)


CONV = "2 2 2 16 8 3 2 7 6 2 1 1 2 1 0 0 1"
# The numbers of type and layout codes, and the arguments after them.
OPERATIONS = {
    "gemm": (5, 4, "1 2 0 1 40 24 48 -1 -1 -1"),
    "gemm_splitk": (7, 4, "1 2 0 1 40 24 256 -1 -1 -1 2"),
    "gemm_universal": (10, 4, "1 2 0 1 40 24 256 -1 -1 -1 2 1 2 0"),
    "batched_gemm": (4, 4, "1 1 0 1 40 24 48 64 64 32 -1 4000 -1 3"),
    "conv_fwd": (4, 2, f"1 2 0 1 {CONV}"),
    "grouped_conv_fwd": (9, 4, f"0 1 2 0 1 {CONV}"),
    "grouped_conv_bwd_data": (4, 4, f"1 2 0 1 {CONV}"),
    "grouped_conv_bwd_weight": (7, 5, f"1 1 0 1 {CONV} 2"),
}


def check_codes(operation, codes):
    text = "".join(f"{operation} {t} {layout} {OPERATIONS[operation][2]}\n" for t, layout in codes)
    output = profile("-", input=text.encode()).out
    assert len(re.findall("^verified: 1 instances, on all", output, re.M)) == len(codes)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_the_last_codes_verify(operation):
    types, layouts, _ = OPERATIONS[operation]
    check_codes(operation, [(types - 1, layouts - 1)])


@pytest.mark.full
@pytest.mark.parametrize("operation", OPERATIONS)
def test_every_code_verifies(operation):
    check_codes(operation, list(itertools.product(*map(range, OPERATIONS[operation][:2]))))


def test_words_are_where_cks_scripts_take_them():
    lines = profile("gemm 3 1 1 1 0 1 64 48 32 40 -1 -1", instances=3).out.splitlines()
    words = lines[-1].split()
    assert [words[i] for i in (5, 8, 11, 14, 17, 20, 23, 26, 29)] == [
        *("int8", "RowMajor", "ColumnMajor", "64", "48", "32", "40", "32", "48")
    ]
    assert float(words[33]) == pytest.approx(2 * 64 * 48 * 32 / float(words[31]) / 1e9, rel=1e-4)
    assert float(words[35]) == pytest.approx(6656 / float(words[31]) / 1e6, rel=1e-4)
    assert words[37].startswith("ck_mlir<") and words[-1] == "(modelled)"
    times = [float(line.split()[1]) for line in lines if re.match(r"Perf: .{10} ms, ", line)]
    assert len(times) == 3 and min(times) == float(words[31])

    words = profile("gemm_splitk 1 0 0 1 0 1 64 48 256 -1 -1 -1 4").out.split("Best")[1]
    assert ("Best" + words).split()[30:38:7] == ["KBatch", "TFlops,"]
    output = profile("batched_gemm", 1, 0, *OPERATIONS["batched_gemm"][2].split()).out
    assert output.splitlines()[-1].split()[5] == "TFlops,"
    output = profile("grouped_conv_bwd_weight", 1, 2, 0, 1, 0, 1, *CONV.split(), 2).out
    assert re.search(r"\ntflops: [\d.e-]+ \(modelled\)\nGB/s: .*, SplitK 2\n$", output)


def test_a_gpus_time_is_not_marked_as_modelled():
    output = profile(*AS_GPU, "gemm 1 1 1 1 0 1 32 32 32 -1 -1 -1 0 1").out
    assert "Best Perf" in output and "modelled" not in output


def test_splits_are_swept():
    output = profile("gemm_splitk 1 1 0 1 0 1 32 32 4096 -1 -1 -1 0").out
    assert re.findall(r"KBatch (\d+)", output) == list(
        map(str, [1, 2, 4, 8, 12, 16, 19, 20, 32, 38])
    )


def test_logged_tensors_are_the_convolution_that_was_asked_for():
    output = profile("grouped_conv_bwd_data", 0, 2, 1, 1, 1, 0, *CONV.split()).out
    geometry = (3, 2), (7, 6), (2, 1), (1, 2), (1, 0), (0, 1)
    problem = Conv("conv_bwd_data", "ngcdhw,gkzyxc,ngkdhw", 2, 2, 16, 8, *geometry)
    logged = re.findall(r"^(?:a|b|result) : (.*)", output, re.M)
    a, b, result = (
        np.array(text.split(","), float).reshape(shape)
        for text, shape in zip(logged, problem.shapes, strict=True)
    )
    assert set(a.flat) == set(range(-5, 5))
    np.testing.assert_array_equal(result, problem(a, b))


def test_fp8_is_the_targets_own():
    line = f"grouped_conv_bwd_weight 3 2 1 1 0 1 {CONV} -1"
    assert "compute(f8E5M2FNUZ, f8E4M3FNUZ)\n" in to_mlir(line)
    assert "compute(f8E5M2, f8E4M3FN)\n" in to_mlir(line, "--target=gfx950")


MIOPEN = "convfp16 -n 2 -c 16 -H 9 -W 8 -k 12 -y 3 -x 2 -p 1 -q 0 -u 2 -v 1 -l 1 -j 1 -g 2"


def test_miopen_lines(tools):
    log = f"MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver {MIOPEN} -m conv -F 1 -t 1"
    pasted = profile("--print-mlir", log).out
    assert pasted == to_mlir(f"{MIOPEN} -F 1")
    same = to_mlir("grouped_conv_fwd 1 3 0 1 1 0 1 2 2 2 6 8 3 2 9 8 2 1 1 1 1 0 1 0")
    assert pasted == f"// Forward\n{same}"
    tools.verify(pasted)

    output = profile(*MIOPEN.split(), "-t", 1, "-b", 1, "--in_layout", "NHWC").out
    assert len(re.findall(r"Conv. Elapsed: \S+ ms \(average\) \(modelled\)", output)) == 3
    assert output.count("verified") == 3
    image, weights, result = 2 * 16 * 9 * 8, 12 * 8 * 3 * 2, 2 * 12 * 5 * 7
    sizes = f"3x2u2, 2, 16, 5, 7, 3, 2, 12, {2 * result * 8 * 3 * 2}"
    assert f"stats: fwd-conv{sizes}, {2 * (image + weights)}, {2 * result}, " in output
    assert f"stats: bwdw-conv{sizes}, {2 * (image + result)}, {2 * weights}, " in output
    assert "pad_begin [2, 0] pad_end [2, 0]" in to_mlir("conv -H 9 -y 5 -x 2 -z same -F 1")
    transposed = to_mlir(f"{MIOPEN} -m trans -Y 1 -F 1")
    assert '"ngkhw,gkcyx->ngchw"' in transposed and "-> tensor<2x2x6x18x9xf16>" in transposed
    assert "tensor<100x1x32x3x30x30xf32>" in to_mlir("conv -_ 3 -! 5 -# 1 -$ 0 -F 1")


def test_command_files_as_people_save_them(tmp_path):
    clean = read(tmp_path, f"{MIOPEN} -F 2\ngemm 1 1 1 1 0 1 8 8 8 -1 -1 -1\n")
    saved = (
        "\ufeff# my layers\r\n\r\nMIOpen(HIP): Info [get_device_name] gfx942\r\n"
        f"  ./bin/miopendriver {MIOPEN.replace('convfp16', 'ConvFP16')} \\\r\n\t-F 2;  # note\r\n"
        "./bin/ckProfiler GEMM 1 1 1 1 0 1 8 8 8 -1 -1 -1"
    )
    assert read(tmp_path, saved) == clean
    assert read(tmp_path, saved[1:].encode("utf-16")) == clean


TABLE = """name,g,n,k,c,filter,input,stride,dilation,pad_begin,pad_end,op
first,1,2,8,4,3x3,9x8,2x1,1x1,1x0,1x0,bwd_data
second,2,1,8,4,3,1024,1,1,0,0,
"""


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "sep=;\n" + text.replace(",", " ; ") + ";;;\n",
        lambda text: "Layers of ours\n\n" + text.replace(",", "\t").replace("\n", "\n\n# note\n"),
        lambda text: "Conv\ngemm 2024 shapes\n" + text,
        lambda text: text.upper().replace("FIRST", "first").replace("SECOND", "second"),
        lambda text: re.sub(r"\w+", r'"\g<0>"', text).replace("1024", "1024.0"),
        lambda text: "\n".join(",".join(line.split(",")[::-1]) for line in text.split()),
    ],
)
def test_tables_as_people_save_them(tmp_path, change):
    clean = read(tmp_path, TABLE)
    assert "ck.conv_bwd_data" in clean and "tensor<1x1022x2x8xf16>" in clean
    assert read(tmp_path, change(TABLE)) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1024", "1.024", ":3: input must be a whole number in plain digits, but is '1.024'"),
        ("1024", "1,024", ":3: op must be one of fwd, bwd_data, bwd_weight, but is '0'"),
        ("2x1", "2", ":2: stride has 1 values, but input has 2"),
        ("stride,", "", ":1: the header lacks the column 'stride'"),
        ("op", "K", ":1: the header has the column 'k' twice"),
        ("9x8", "9x2", ":2: the filter spans 3, more than the padded input's 2"),
    ],
)
def test_what_is_ambiguous_names_its_line(tmp_path, old, new, message):
    assert message in read(tmp_path, TABLE.replace(old, new), status=1)


def test_every_workload_is_read():
    files = [p for p in ROOT.glob("workloads/*/*.csv") if p.parent.name != "published"]
    assert len(files) > 15
    for path in files:
        rows = len(path.read_text().splitlines()) - 1
        assert profile("--print-mlir", path).out.count("func.func") == rows


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gemm 1 1 1", "gemm takes 14 arguments or 12, but has 3"),
        ("gemm 5 1 1 1 0 1 8 8 8 -1 -1 -1", "type of gemm must be 0 to 4, but is 5"),
        ("gemm 1 1 1 1 0 1 8 0 8 -1 -1 -1", "N must be at least 1"),
        ("gemm 1 1 1 1 0 1 8 8 8 -1 -1 4", "must not overlap itself"),
        ("conv_fwd 1 1 1 1 0 1 4", "must be the rank"),
        ("gem 1", "none of the operations gemm, gemm_splitk"),
        ("conv -c 3 -g 2", "--group_count 2 does not divide --in_channels 3"),
        ("conv -n 2 -n 3", "--batchsize is both 2 and 3"),
        ("conv -Z 1", "--tensor_vect 1 is not supported"),
        ("conv -I NCDHW", "--in_layout must be an order of NCHW"),
        ("conv -n", "-n needs a value"),
    ],
)
def test_bad_commands(line, message):
    assert message in profile(*line.split(), status=1).err
