"""ck-run notices a kernel that misbehaves. A changed launch plan makes a good one do so."""

import json

import pytest

from tools import AS_GPU, BUILD

INPUTS = ["--input=300x300", "--input=1"]


def with_launches(tools, code_object, change):
    """`change` gets each launch, and a function that makes a constant."""
    plan = json.loads(tools.ck_run(code_object, "--print-plan").out)
    [function] = plan["functions"]

    def constant(number):
        function["values"].append(["const", number])
        return len(function["values"]) - 1

    for launch in function["launches"]:
        change(launch, constant)
    return tools.replace_plan(code_object, plan)


def result_of(launch):
    return next(argument for argument in launch["arguments"] if argument["kind"] == "result")


def one_workgroup(launch, constant):
    launch["grid"][0] = constant(1)


def shifted_result(launch, constant):
    result_of(launch)["offset"] = constant(16)


def result_over_input(launch, constant):
    result_of(launch)["kind"] = "argument"


@pytest.mark.parametrize(
    ("change", "options", "complaint"),
    [
        (one_workgroup, [], "of the 90000 elements of result 0"),
        (shifted_result, [], "the simulator found"),
        (result_over_input, [], "the simulator found"),
        (shifted_result, AS_GPU, "wrote at byte 360000 of result 0"),
        (result_over_input, AS_GPU, "wrote at byte 0 of argument 0"),
        (shifted_result, [*AS_GPU, "--strides=result0=320,1"], "wrote at byte 1200 of result 0"),
    ],
    ids=["unwritten", "sim_guard", "sim_input", "gpu_guard", "gpu_input", "gpu_gap"],
)
def test_stray_and_missing_stores(tools, code_object, change, options, complaint):
    broken, output = with_launches(tools, code_object, change), tools.folder / "y.npy"
    done = tools.ck_run(broken, *INPUTS, *options, "--output", output, status=2)
    assert complaint in done.err
    assert not output.exists()


def test_a_store_to_a_gap(tools, source):
    """The plan of a function with a packed result is made to accept strides."""
    packed = source.replace("(tensor<?x?xi32> {ck.layout = strided<[?, 1]>})", "tensor<?x?xi32>")
    code_object = tools.compile(packed)
    plan = json.loads(tools.ck_run(code_object, "--print-plan").out)
    plan["functions"][0]["results"][0]["strides"] = [None, 1]
    done = tools.ck_run(
        tools.replace_plan(code_object, plan), *INPUTS, "--strides=result0=320,1", status=2
    )
    assert "wrote at byte 1200 of result 0, which is a gap" in done.err


def test_a_wrong_result(tools, source):
    idle, report = BUILD / "test/Runner/libIdleHip.so", tools.folder / "report.json"
    options = "--device=hip", f"--hip-library={idle}", "--verify", "--report", report
    done = tools.ck_run(source, "--input=3x5", "--input=1", *options, status=2)
    assert "in result 0, 15 of 15 elements:\n  [0, 0] is -1, but must be " in done.err
    assert json.loads(report.read_text())["results"][0]["verification"]["wrong"] == 15
