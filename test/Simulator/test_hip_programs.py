"""A HIP program from clang runs unchanged, linked to the simulator or preloading it."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from toolchain import cached, llvm_bin, run_tool

INPUTS = Path(__file__).parent / "Inputs"
PROGRAM = INPUTS / "program.hip"
SQUARES = np.arange(512) ** 2
INVALID_VALUE, CAPTURE_UNSUPPORTED = 1, 900


def compile_hip(*options):
    # Headers before ROCm 6.3 need a macro that clang has dropped.
    options += ("-xhip", "-O2", "-nogpulib", "-D__AMDGCN_WAVEFRONT_SIZE=64", "-c", PROGRAM)
    options += ("-include", INPUTS / "device-library.hip")
    sources = [path.read_text() for path in sorted(INPUTS.glob("*.hip"))]
    key = ((llvm_bin() / "clang").stat().st_mtime, options, sources)
    folder = cached(
        "simulator-tests", key, lambda to: run_tool("clang++", *options, "-o", to / "a")
    )
    return folder / "a"


@pytest.fixture(scope="module")
def programs(sim, tmp_path_factory):
    """One with a plain fat binary that links the simulator, and a compressed one that links HIP."""
    folder, library = tmp_path_factory.mktemp("hip"), Path(sim.hip._name)
    plain = compile_hip("--offload-arch=gfx942,gfx1201")
    compressed = compile_hip(
        "--offload-arch=gfx90a:xnack-", "--offload-compress", "-gline-tables-only"
    )
    run_tool("clang++", plain, library, f"-Wl,-rpath,{library.parent}", "-o", folder / "linked")
    run_tool("clang++", compressed, "-lamdhip64", "-o", folder / "preloading")
    return folder


@pytest.fixture
def run(sim, programs):
    def execute(part, target="gfx942", status=0, **variables):
        variables["CK_SIM_TARGET"] = target
        if preloads := target == "gfx90a":
            variables["LD_PRELOAD"] = f"{os.environ.get('LD_PRELOAD', '')} {sim.hip._name}"
        command = [programs / ("preloading" if preloads else "linked"), part]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return execute


def numbers(done):
    assert not done.stderr
    return list(map(int, done.stdout.split()))


@pytest.mark.parametrize("target", ["gfx942", "gfx1201", "gfx90a"])
def test_launches(run, target):
    expected = 5 - (3 * SQUARES + 1).reshape(2, 256)[:, ::-1]
    assert numbers(run("launch", target)) == expected.ravel().tolist()


@pytest.mark.parametrize("target", ["gfx942", "gfx1201", "gfx90a"])
def test_variables_and_a_reset(run, target):
    total = 17 + SQUARES[:128] @ np.tile([0, 2, -3, 5], 32)
    assert numbers(run("variables", target)) == [total, 101, INVALID_VALUE, 100, INVALID_VALUE]


def test_captured_graph_runs_only_when_launched_and_frees_its_memory(run):
    assert numbers(run("capture")) == [*(8 * SQUARES + 7), CAPTURE_UNSUPPORTED, INVALID_VALUE]


def test_graph_follows_its_dependencies_and_refuses_a_cycle(run):
    x = SQUARES.reshape(32, 16).copy()
    for addend in (1, 2):
        x[:2, :3] = 9
        x[10:12, 1:5] = x[:2, :4]
        x = 3 * x + addend
    assert numbers(run("nodes")) == [*x.ravel(), 2, INVALID_VALUE]


def test_pools(run):
    assert numbers(run("pools")) == [*[0x01010101, *[0] * 15] * 32, 2048, 3048]


def test_attributes_and_occupancy(run):
    # 64 KiB of LDS hold three workgroups, and each of 304 CUs holds 2,048 work-items.
    assert numbers(run("attributes")) == [1024, 65536, 3, 2 * 304, 1024]


def test_finding_has_its_source_line_and_can_end_the_program(run):
    lines = PROGRAM.read_text().splitlines()
    number = next(n for n, line in enumerate(lines, 1) if "The race." in line)
    errors = run("race", "gfx90a").stderr
    assert "lds-race" in errors
    assert re.search(rf"`ds_read_b32[^`]*` \(\S*program.hip:{number}\)", errors)
    quiet = {"CK_SIM_EXIT_ON_FINDINGS": "1", "CK_SIM_PRINT_FINDINGS": "0"}
    errors = run("race", status=1, **quiet).stderr
    assert "lds-race" in errors
    assert "program.hip" not in errors
    run("launch", **quiet)


def test_modelled_times_are_printed(run):
    done = run("launch", CK_SIM_PRINT_TIMINGS="1")
    grids = re.findall(
        r"on \((\d), 1, 1\) workgroups of .*: modelled \d.* us, of which \d+ cycles at \d+ MHz",
        done.stderr,
    )
    assert grids == ["4", "2", "8"]
    assert done.stdout == run("launch").stdout


def test_program_without_code_for_the_chip_is_told_what_it_has(run):
    done = run("launch", "gfx950", status=2)
    assert "hipErrorNoBinaryForGpu" in done.stdout
    assert "has code for gfx1201, gfx942, but the simulator presents gfx950" in done.stderr


@pytest.mark.parametrize("options", [(), ("--offload-compress",)], ids=["plain", "compressed"])
def test_bundle_loads_as_a_module_unless_it_is_cut_short(sim, tmp_path, options):
    bundle = compile_hip("--offload-arch=gfx942", "--offload-device-only", *options).read_bytes()
    sim.configure("gfx942")
    module, _ = sim.load(bundle, "_Z5weighPKi")
    sim.call("hipModuleUnload", module)
    for size in (10, 30, 100, len(bundle) // 2):
        (tmp_path / "cut").write_bytes(bundle[:size])
        assert sim.hip.hipModuleLoad(ctypes.byref(module), bytes(tmp_path / "cut"))
        assert "cannot be loaded" in sim.take_findings()[0]
