"""ck-run's options, and its answer to bad ones."""

import json
from pathlib import Path

import numpy as np
import oracle
import pytest
from programs import single_product

from tools import AS_GPU, ROOT

INPUTS = ["--input=3x5", "--input=1"]
GATED = ROOT / "examples/gated.mlir"


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ([], "argument 0 of 'subtract': tensor<?x?xi32> needs a .npy file or a shape"),
        ([*INPUTS, "--input=2"], "has 2 arguments, but there are 3 --input"),
        (["--input=2=1"], "'subtract' has no argument '2'; it has arg0, arg1"),
        (["--input=x=3x5"], "A code object keeps no names"),
        (["--input=0=3x5", "--input=arg0=3x5"], "--input arg0=3x5: arg0 already has an input"),
        (
            ["--input=3x5x2", "--input=1"],
            "expected tensor<?x?xi32>, but '3x5x2' is tensor<3x5x2xi32>",
        ),
        (["--input=absent.npy", "--input=1"], "cannot read 'absent.npy'"),
        (["--input=3x5", "--input=1.5"], "argument 1 of 'subtract': '1.5' is not a value"),
        (["--input=3x5", "--input=2147483648"], "is not a value of type i32"),
        (["--input=9999999999x9999999999", "--input=1"], "too large"),
        ([*INPUTS, "--output=a", "--output=b"], "has 1 results, but there are 2 --output"),
        ([*INPUTS, "--function=add"], "no function 'add'; the program has 'subtract'"),
        ([*INPUTS, "--target=gfx1100"], "is for gfx942, but --target is gfx1100"),
        ([*INPUTS, "--verify"], "needs the program's source"),
        ([*INPUTS, "--strides=arg0=5,2"], "must have strides [?, 1], but has [5, 2]"),
        ([*INPUTS, "--strides=arg0=5"], "expected 2 strides"),
        ([*INPUTS, "--strides=arg1=5"], "arg1 is no tensor of 'subtract'"),
        ([*INPUTS, "--strides=result0=4,1"], "overlaps itself"),
        ([*INPUTS, "--offset=arg0=-1"], "expected a number from 0"),
        ([*INPUTS, "--in-place"], "no result of 'subtract' has ck.alias"),
        ([*INPUTS, "--sample=2", "--output=a"], "nothing for --output to write"),
        ([*INPUTS, "--time-only", "--output=a"], "--time-only computes no results"),
        ([*INPUTS, "--query", "--output=a"], "nothing to verify, time or write"),
        ([*INPUTS, "--print-plan", "--benchmark"], "nothing to verify, time or write"),
        ([*INPUTS, "--query", "--print-plan"], "give only one of"),
        ([*INPUTS, "--tune-budget=3"], "needs --tune"),
        ([*INPUTS, "--time-only", "--device=hip"], "--time-only needs the simulator"),
        ([*INPUTS, "--trace=t.json", "--device=hip"], "--trace needs the simulator"),
        ([*INPUTS, "--device=cuda"], "CUDA"),
        ([*INPUTS, "--device=hip", "--hip-library=./absent.so"], "cannot load HIP"),
        ([*INPUTS, "--frobnicate"], "Unknown command line argument"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "",
)
def test_bad_options(tools, code_object, options, complaint):
    assert complaint in tools.ck_run(code_object, *options, status=1, cwd=tools.folder).err


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ('"mk,kn->mn"', '"mk,kn-mn"', ":4:10: error"),
        ("256x128xf16", "255x128xf16", ":4:10: error"),
        ("256x128xf16", "256x128xf80", ":4:10: error"),
        ("arith.mulf", "arith.times", ":9:10: error"),
    ],
    ids=["layout", "shape", "type", "op"],
)
def test_bad_programs_are_located(tools, old, new, place):
    path = tools.file(GATED.read_text().replace(old, new))
    assert f"{path}{place}" in tools.ck_run(path, status=1).err


def test_bad_files(tools, source, code_object):
    truncated = tools.new_path(".hsaco")
    truncated.write_bytes(code_object.read_bytes()[:-100])
    for program, options, complaint in [
        (Path("absent.mlir"), [], "cannot read 'absent.mlir'"),
        (tools.folder, [], "cannot read"),
        (truncated, [], f"{truncated}: the code object is truncated"),
        ("", [], "has no functions"),
        (source + source.replace("@subtract", "@other"), [], "'subtract', 'other'"),
        (source, ["--target=gfx9000"], "gfx9000"),
        (GATED, ["--input=512x255", *["--input=random"] * 3], "but is tensor<512x255xf16>"),
        (ROOT / "examples/dgrad.mlir", [], "needs a .npy file or a shape"),
    ]:
        assert complaint in tools.ck_run(program, *options, status=1).err


def test_random_data_follows_the_seed(tools, code_object):
    def draw(seed):
        tools.ck_run(code_object, *INPUTS, f"--seed={seed}", "--output", tools.folder / "y.npy")
        return np.load(tools.folder / "y.npy").tolist()

    assert draw(1) == draw(1) != draw(2)


def test_print_plan(tools, code_object):
    text = tools.ck_run(code_object, "--print-plan").out
    plan = json.loads(text)
    assert text.startswith('{\n  "functions": [\n') and '["dim", 0, 0]' in json.dumps(plan)
    assert (plan["version"], plan["target"]) == (1, "gfx942")
    assert [function["name"] for function in plan["functions"]] == ["subtract"]


def test_report_and_benchmark(tools):
    done = tools.reported_run(GATED, "--benchmark")
    assert done.out.startswith("device: simulator (gfx942")
    assert "says nothing of a GPU's time" in done.out
    [launch] = tools.report["launches"]
    resources = tools.report["kernels"][launch["kernel"]]
    assert resources["vgprs"] > 0
    assert resources["lds_bytes"] > 0
    assert launch["matrix_cycles"] > 0
    assert "seconds_per_call" not in tools.report


def test_modelled_time_needs_no_run(tools, tmp_path):
    assert "modelled time" in tools.reported_run(GATED, "--benchmark").out
    after_a_run = tools.report["modelled"]
    trace = tmp_path / "trace.json"
    done = tools.reported_run(GATED, "--time-only", f"--trace={trace}")
    assert "simulating took" not in done.out
    modelled = tools.report["modelled"]
    assert modelled == after_a_run
    assert f"modelled time: {modelled['seconds_per_call'] * 1e6:.2f} us" in done.out
    assert 0 < modelled["launches"][0]["matrix_busy"] < 1
    assert any("v_mfma" in event["name"] for event in json.loads(trace.read_text())["traceEvents"])


def test_time_only_takes_no_memory(tools, source):
    tools.reported_run(source, "--input=100000x100000", "--input=1", "--time-only")
    moved = tools.report["modelled"]["launches"][0]["bytes"]
    assert moved["written"] == pytest.approx(4e10, rel=0.1)


def test_sampling_says_so(tools, source):
    done = tools.reported_run(source, "--input=3000x3000", "--input=1", "--sample=3", "--verify")
    [result] = tools.report["results"]
    assert "sampled: 3 tiles" in done.out
    assert 0 < result["sampled"]["elements"] == result["verification"]["compared"] < 3000 * 300


def test_the_path_for_gpus(tools, code_object, rng):
    """The simulator stands in for HIP, so data is copied as it would be to a card."""
    a, output = oracle.random(rng, (70, 33), "i32"), tools.folder / "y.npy"
    placed = "--strides=arg0=35,1", "--strides=result0=40,1", "--offset=result0=3"
    files = "--input", tools.file(a), "--input=-9", "--output", output
    done = tools.ck_run(code_object, *AS_GPU, *placed, *files)
    assert done.out.startswith("device: HIP (gfx942")
    np.testing.assert_array_equal(np.load(output), a + 9)
    assert "us per call" in tools.ck_run(code_object, *AS_GPU, *INPUTS, "--benchmark").out


def test_auto_takes_a_gpu_only_if_it_fits(tools, source):
    for target, device in [("gfx942", "HIP"), ("gfx1100", "simulator")]:
        done = tools.ck_run(source, AS_GPU[1], f"--target={target}", *INPUTS)
        assert done.out.startswith(f"device: {device} ({target}")


def backward_data(k=192, c=192, taps=1, **geometry):
    layouts = "nhwgc,gkyxc,nhwgk"
    return oracle.Conv("conv_bwd_data", layouts, 2, 4, k, c, (taps, taps), (28, 28), **geometry)


def test_query_says_what_a_code_object_takes(tools):
    """As CK's interface tests ask it of an instance for 1x1 filters without stride or padding."""
    program = """
      func.func @f(%dy: tensor<?x?x?x2x?xf16>, %w: tensor<2x?x1x1x?xf16>, %h: index, %v: index)
          -> tensor<?x?x?x2x?xf16> {
        %dx = ck.conv_bwd_data "nhwgk,gkyxc->nhwgc" %dy, %w sizes [%h, %v]
            : tensor<?x?x?x2x?xf16>, tensor<2x?x1x1x?xf16> -> tensor<?x?x?x2x?xf16>
        return %dx : tensor<?x?x?x2x?xf16>
      }"""
    code_object = tools.compile(program)

    def ask(problem, status):
        shapes = [f"--input={'x'.join(map(str, shape))}" for shape in problem.shapes[:2]]
        sizes = ["--input=28"] * 2
        return tools.ck_run(code_object, "--query", *shapes, *sizes, status=status).out

    assert ask(backward_data(), 0).startswith("yes\nresult 0: tensor<4x28x28x2x192xf16>\nworkspace")
    assert "must be tensor<2x?x1x1x?xf16>" in ask(backward_data(taps=3), 1)
    assert "14" in ask(backward_data(stride=(2, 2)), 1)
    assert "30" in ask(backward_data(pad_begin=(1, 1), pad_end=(1, 1)), 1)
    # CK refuses these for their vector widths.
    assert ask(backward_data(k=129), 0).startswith("yes")
    assert ask(backward_data(c=257), 0).startswith("yes")


@pytest.mark.parametrize(("tile", "answer"), [([64, 64, 32], "yes"), ([1024, 1024, 256], "no: ")])
def test_query_says_whether_a_schedule_fits(tools, tile, answer):
    program = single_product(backward_data(), "f16", "f16", "f16", schedule=f"tile = {tile}")
    said = tools.ck_run(program, "--query", status=0 if answer == "yes" else 1).out
    assert said.startswith(answer)
    assert answer == "yes" or "schedule" in said
