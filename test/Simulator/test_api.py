"""HIP's API as the simulator presents it, and the functions of CK-c/Simulator.h."""

import contextlib
import ctypes
import os
import pty
import resource
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_float, c_int, c_long, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest
from hipsim import WRITE_FIRST
from toolchain import compile_c, run_tool

SOURCE = """
    __attribute__((visibility("protected"))) GLOBAL int bias = 5;
    KERNEL kernel(GLOBAL int *in, int factor, GLOBAL int *out, long pitch) {
        out[GROUP * pitch + LANE] = in[LANE] * factor + bias;
    }
"""
DEFAULT_COPY = 4


@pytest.fixture
def loaded(sim):
    sim.configure("gfx942")
    module, function = sim.load(compile_c("gfx942", SOURCE), "kernel")
    yield module, function
    sim.call("hipModuleUnload", module)


@pytest.fixture
def malloc(sim):
    pointers = []

    def allocate(size):
        pointers.append(c_void_p())
        sim.call("hipMalloc", byref(pointers[-1]), c_size_t(size))
        return pointers[-1]

    yield allocate
    for pointer in pointers:
        sim.call("hipFree", pointer)


def copy(sim, to, source, size):
    to, source = (c_void_p(x.ctypes.data) if isinstance(x, np.ndarray) else x for x in (to, source))
    return sim.hip.hipMemcpy(to, source, c_size_t(size), DEFAULT_COPY)


def written_runs(sim, pointer, size):
    runs, at, begin, end = [], 0, c_size_t(), c_size_t()
    while at < size:
        rest = c_void_p(pointer.value + at), c_size_t(size - at)
        sim.call("cksimFindWritten", *rest, byref(begin), byref(end))
        runs += [(at + begin.value, at + end.value)] * (begin.value < end.value)
        at += end.value
    return runs


def test_launch_with_a_buffer_of_arguments(sim, loaded, malloc):
    module, function = loaded
    values, results = np.arange(64, dtype=np.int32), np.zeros(64, np.int32)
    source, target, bias, size = malloc(256), malloc(256), c_void_p(), c_size_t()
    assert copy(sim, source, values, 256) == 0
    sim.call("hipModuleGetGlobal", byref(bias), byref(size), module, b"bias")
    assert copy(sim, bias, np.int32([-7]), size.value) == 0

    stream, start, stop, elapsed = c_void_p(), c_void_p(), c_void_p(), c_float(-1)
    sim.call("hipStreamCreate", byref(stream))
    sim.call("hipEventCreate", byref(start))
    sim.call("hipEventCreate", byref(stop))
    buffer = ctypes.create_string_buffer(struct.pack("PiPq", source.value, 3, target.value, 0))
    length = c_size_t(32)
    extra = (c_void_p * 5)(1, ctypes.addressof(buffer), 2, ctypes.addressof(length), 3)
    launch = (function, 1, 1, 1, 64, 1, 1, 0, stream, None, extra)
    sim.call("hipEventRecord", start, stream)
    sim.call("hipModuleLaunchKernel", *launch)
    assert sim.hip.hipEventElapsedTime(byref(elapsed), start, stop) == 400
    sim.call("hipEventRecord", stop, stream)
    sim.call("hipEventElapsedTime", byref(elapsed), start, stop)
    assert elapsed.value > 0
    assert copy(sim, results, target, 256) == 0
    np.testing.assert_array_equal(results, values * 3 - 7)

    # A buffer may end early, as long as nothing depends on the arguments that it lacks.
    length.value = 24
    sim.call("hipModuleLaunchKernel", *launch)
    length.value = 16
    assert sim.hip.hipModuleLaunchKernel(*launch) == 719
    assert "nothing wrote, first read by kernel" in " ".join(sim.take_findings())
    sim.call("hipStreamDestroy", stream)
    assert sim.hip.hipModuleLaunchKernel(*launch) == 400


@pytest.mark.parametrize(
    ("shape", "status", "reason"),
    [
        ({"grid": 0}, 1, "a grid's extents"),
        ({"grid": (1, 65536)}, 1, "a grid's extents"),
        ({"grid": 2**26}, 9, "2^32"),
        ({"block": (64, 17)}, 1, "at most 1024"),
        ({"lds": 65537}, 1, "65537 bytes of LDS"),
    ],
)
def test_launch_beyond_a_limit_is_refused(sim, loaded, shape, status, reason):
    outcome = sim.launch(loaded[1], [c_void_p(), c_int(), c_void_p(), c_long()], **shape)
    assert outcome.status == status
    assert reason in outcome.findings[0]


def test_bad_handles_and_pointers_are_errors(sim, loaded, malloc):
    pointer, out = malloc(100), c_void_p()
    assert copy(sim, pointer, np.zeros(101, np.uint8), 101) == 1
    assert sim.hip.hipFree(c_void_p(pointer.value + 1)) == 1
    assert sim.hip.hipMalloc(byref(out), c_size_t(2**60)) == 2
    assert sim.hip.hipModuleGetFunction(byref(out), loaded[0], b"absent") == 500
    assert sim.hip.hipModuleUnload(pointer) == 400
    assert sim.launch(pointer, []).status == 400
    assert sim.hip.hipSetDevice(1) == 101
    assert sim.hip.hipGetErrorName(sim.hip.hipGetLastError()) == b"hipErrorInvalidDevice"
    assert sim.hip.cksimSetTarget(b"gfx942:fast") == sim.hip.cksimSetTarget(b"sm_90") == 1


def test_unusable_code_objects_are_refused(sim, tmp_path):
    sim.configure("gfx942")
    code, module = compile_c("gfx942", SOURCE), c_void_p()
    assert sim.hip.hipModuleLoadData(byref(module), b"not a code object") == 200
    assert sim.hip.hipModuleLoadData(byref(module), compile_c("gfx90a", SOURCE)) == 209
    assert "is for gfx90a, but the simulator presents gfx942" in sim.take_findings()[1]
    path = tmp_path / "cut.hsaco"
    for size in range(0, len(code), 97):
        path.write_bytes(code[:size])
        assert sim.hip.hipModuleLoad(byref(module), bytes(path)) == 200
        assert "cannot be loaded" in sim.take_findings()[0]


def test_damaged_code_objects_never_crash(sim, tmp_path):
    sim.configure("gfx942", instruction_limit=1000)
    code, path = np.frombuffer(compile_c("gfx942", SOURCE), np.uint8), tmp_path / "damaged.hsaco"
    rng, module, function, statuses = np.random.default_rng(7), c_void_p(), c_void_p(), set()
    memory = np.zeros(64, np.int32)
    pointer = sim.map(memory)
    for _ in range(600):
        damaged = code.copy()
        damaged[rng.choice(np.flatnonzero(code), 2)] = rng.integers(0, 256, 2)
        path.write_bytes(damaged)
        if status := sim.hip.hipModuleLoad(byref(module), bytes(path)):
            statuses.add(status)
            continue
        if sim.hip.hipModuleGetFunction(byref(function), module, b"kernel") == 0:
            # A damaged list of arguments may be longer, and its entries larger.
            spare = [ctypes.create_string_buffer(bytes(pointer), 1 << 12)] * 64
            statuses.add(sim.launch(function, spare).status)
        sim.call("hipModuleUnload", module)
    sim.take_findings()
    sim.call("hipFree", pointer)
    assert statuses >= {0, 200, 719}


@pytest.mark.parametrize(
    ("target", "wave", "units", "lds"), [("gfx950", 64, 256, 163840), ("gfx1100", 32, 48, 65536)]
)
def test_properties(sim, target, wave, units, lds):
    sim.configure(target + ":xnack-")
    for function, name_offset, wave_offset in (
        ("hipGetDeviceProperties", 396, 276),
        ("hipGetDevicePropertiesR0600", 1160, 308),
    ):
        properties = ctypes.create_string_buffer(1472)
        sim.call(function, properties, 0)
        assert properties.raw[name_offset:].split(b"\0")[0] == target.encode()
        assert struct.unpack_from("i", properties, wave_offset) == (wave,)
    for attribute, expected in ((87, wave), (63, units), (74, lds)):
        value = c_int()
        sim.call("hipDeviceGetAttribute", byref(value), attribute, 0)
        assert value.value == expected


def test_fresh_memory_is_unwritten_and_copies_keep_that(sim, loaded, malloc):
    source, other, out = malloc(256), malloc(256), malloc(256)
    sim.call("hipMemset", source, 1, c_size_t(200))
    assert copy(sim, other, source, 256) == 0
    arguments = [other, c_int(1), out, c_long()]
    sim.launch(loaded[1], arguments).expect("uninitialized", "lane 50")
    sim.call("hipMemsetD32", c_void_p(other.value + 200), 9, c_size_t(14))
    sim.launch(loaded[1], arguments).expect_clean()


def test_host_memory_at_any_alignment_and_size(sim, loaded):
    memory = np.zeros(520, np.uint8)
    source, target = memory[1:257].view(np.int32), memory[259:515].view(np.int32)
    source[:] = np.arange(64)
    pointers = [sim.map(source), sim.map(target, WRITE_FIRST), sim.map(memory[259:514])]
    sim.launch(loaded[1], [pointers[0], c_int(2), pointers[1], c_long()]).expect_clean()
    np.testing.assert_array_equal(target, 2 * source + 5)
    outcome = sim.launch(loaded[1], [pointers[0], c_int(2), pointers[2], c_long()])
    outcome.expect("out-of-bounds", "lane 63")
    for pointer in pointers:
        sim.call("hipFree", pointer)


def test_sample_of_a_huge_grid_touches_only_its_own_memory(sim, loaded, malloc):
    groups, pitch = 2**20, 2**16
    source, out = malloc(256), malloc(groups * pitch)
    sim.call("hipMemset", source, 0, c_size_t(256))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    def sample(size, seed):
        sim.configure("gfx942", sample_size=size, sample_seed=seed)
        sim.call("cksimSetAccess", out, WRITE_FIRST)
        outcome = sim.launch(loaded[1], [source, c_int(), out, c_long(pitch // 4)], grid=groups)
        runs = written_runs(sim, out, groups * pitch)
        assert all(begin % pitch == 0 and end - begin == 256 for begin, end in runs)
        assert outcome.expect_clean().counters["workgroups_run"] == len(runs)
        return [begin // pitch for begin, _ in runs]

    ids = sample(9, 1)
    assert (len(ids), ids[0], ids[-1]) == (9, 0, groups - 1)
    assert sample(9, 1) == ids != sample(9, 2)
    assert sample(1, 0) == [0, groups - 1]
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 200 << 10


def test_sample_keeps_every_y_and_z(sim):
    source = """KERNEL kernel(GLOBAL char (*out)[3][10]) {
        out[__builtin_amdgcn_workgroup_id_z()][__builtin_amdgcn_workgroup_id_y()][GROUP] = 1;
    }"""
    for size in range(2, 12):
        out = np.zeros((2, 3, 10), np.uint8)
        code = compile_c("gfx1201", source)
        sim.run("gfx1201", code, [out], grid=(10, 3, 2), sample_size=size).expect_clean()
        assert (out == out[0, 0]).all()
        assert out[0, 0].sum() == min(size, 10)


def test_threads_get_their_own_findings(sim, loaded):
    def work(index):
        memory = np.zeros(64 - index % 2, np.int32)
        pointer = sim.map(memory)
        outcome = sim.launch(loaded[1], [pointer, c_int(1), pointer, c_long()])
        sim.call("hipFree", pointer)
        return outcome.faults

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(40))) == [set(), {"out-of-bounds"}] * 20


def start_python(sim, program, **options):
    prelude = f"import ctypes, hipsim, toolchain; sim = hipsim.Simulator({sim.hip._name!r})\n"
    command = [sys.executable, "-c", prelude + program]
    return subprocess.Popen(command, cwd=Path(__file__).parent, **options)


WAITING = """
    KERNEL kernel(volatile GLOBAL int *flags) {
        __atomic_fetch_or(&flags[0], 1, __ATOMIC_RELAXED);
        while (!flags[1]) {}
    }
"""


def test_an_interrupt_check_stops_a_launch_and_the_device_stays_usable(sim):
    code, flags = compile_c("gfx942", WAITING), np.zeros(2, np.int32)

    @ctypes.CFUNCTYPE(c_int)
    def once_started():
        return int(flags[0])

    @ctypes.CFUNCTYPE(c_int)
    def release():
        flags[1] = 1
        return sim.hip.hipGetDevice(byref(c_int()))

    try:
        sim.hip.cksimSetInterruptCheck(once_started)
        stopped = sim.run("gfx942", code, [flags], grid=1000, threads=3)
        sim.hip.cksimSetInterruptCheck(release)
        finished = sim.run("gfx942", code, [flags], grid=5, threads=3)
    finally:
        sim.hip.cksimSetInterruptCheck(None)
    assert (sim.hip.hipGetErrorName(stopped.status), stopped.findings) == (
        b"hipErrorLaunchTimeOut",
        [],
    )
    assert finished.expect_clean().counters["workgroups_run"] == 5


def test_a_fork_neither_waits_for_a_launch_nor_inherits_its_lock(sim):
    program = f"""import numpy as np, os, signal, threading, time
code, flags = toolchain.compile_c("gfx942", {WAITING!r}), np.zeros(2, np.int32)
outcomes = []
thread = threading.Thread(target=lambda: outcomes.append(sim.run("gfx942", code, [flags])))
thread.start()
while not flags[0]:
    time.sleep(0.01)
if not os.fork():
    signal.alarm(60)
    flags[:] = 0, 1
    os._exit(sim.run("gfx942", code, [flags]).status or 1 - int(flags[0]))
print(os.wait()[1])
flags[1] = 1
thread.join()
print(outcomes[0].status)"""
    child = start_python(sim, program, stdout=subprocess.PIPE, text=True)
    assert child.communicate()[0].split() == ["0", "0"]


@pytest.mark.parametrize(
    ("target", "expected"), [("gfx1100", "0 ck-mlir simulator (gfx1100)"), ("gfx1", "100")]
)
def test_environment_chooses_the_chip(sim, target, expected):
    program = """name = ctypes.create_string_buffer(64)
print(sim.hip.hipDeviceGetName(name, 64, 0), name.value.decode())"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = start_python(sim, program, env=os.environ | {"CK_SIM_TARGET": target}, **pipes)
    out, errors = process.communicate()
    assert out.strip() == expected
    assert ("CK_SIM_TARGET is 'gfx1'" in errors) == (expected == "100")


def run_in_environment(sim, program, **variables):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return start_python(sim, program, env=os.environ | variables, **pipes).communicate()


def test_environment_sets_options(sim):
    program = """import numpy as np
source = "KERNEL kernel(GLOBAL float *x) { x[GROUP] = __builtin_amdgcn_sqrtf(x[GROUP]); }"
x = np.full(8, 9, np.float32)
function = sim.load(toolchain.compile_c("gfx942", source), "kernel")[1]
outcome = sim.launch(function, [sim.map(x)], grid=8, block=1)
print(outcome.counters["workgroups_run"], "seconds" in outcome.timing, x[0].item())"""
    assert run_in_environment(sim, program)[0].split() == ["8", "False", "3.0"]
    variables = {"CK_SIM_SAMPLE_SIZE": "3", "CK_SIM_TIMING": "on", "CK_SIM_APPROXIMATION": "up"}
    out, _ = run_in_environment(sim, program, **variables)
    assert out.split() == ["3", "True", str(3 + 2**-22)]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("CK_SIM_APPROXIMATION", "mix", "'mix', which is not one of nearest, down, up, mixed"),
        ("CK_SIM_THREADS", "-1", "'-1', which is not a whole number"),
        ("CK_SIM_CHECK", "0", "not one of CK_SIM_TARGET, CK_SIM_CHECKS"),
    ],
)
def test_wrong_environment_leaves_no_device(sim, name, value, message):
    program = "sim.configure('gfx942'); print(sim.hip.hipInit(0))"
    out, errors = run_in_environment(sim, program, **{name: value})
    assert out.strip() == "100"
    assert f"{name} is {message}" in errors


def test_long_launch_shows_progress_on_a_terminal(sim):
    program = """code = toolchain.assemble("gfx942", "", pointers=0)
sim.run("gfx942", code, [], grid=(2**25, 1000), threads=1)"""
    terminal, child_side = pty.openpty()
    process = start_python(sim, program, stderr=child_side)
    os.close(child_side)
    shown = b""
    with contextlib.suppress(OSError):
        while b"workgroups" not in shown:
            shown += os.read(terminal, 256)
    process.kill()
    process.wait()
    os.close(terminal)
    assert b"simulating kernel: " in shown
    assert b"/33554432000 workgroups" in shown


def test_only_the_c_api_is_exported(sim):
    listing = run_tool(
        "llvm-nm", "--dynamic", "--defined-only", "--just-symbol-name", sim.hip._name
    )
    assert {name[:3] for name in listing.split()} == {b"hip", b"__h", b"cks"}
    assert b"LLVM" not in run_tool("llvm-readelf", "--needed-libs", sim.hip._name)


def test_program_written_against_hips_own_headers(sim, tmp_path):
    source = """
        #include <hip/hip_runtime_api.h>
        #include <stdio.h>
        #define TRY(call) if (call != hipSuccess) return puts(hipGetErrorName(hipGetLastError()))
        int main(int argc, char **argv) {
            hipDeviceProp_t p;
            hipModule_t module;
            hipFunction_t function;
            int *in, *out, result, factor = 3;
            long pitch = 0;
            void *params[] = {&in, &factor, &out, &pitch};
            TRY(hipGetDeviceProperties(&p, 0));
            TRY(hipModuleLoad(&module, argv[1]));
            TRY(hipModuleGetFunction(&function, module, "kernel"));
            TRY(hipHostMalloc((void **)&in, 4, 0));
            TRY(hipMalloc((void **)&out, 4));
            *in = 20;
            TRY(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, params, 0));
            TRY(hipMemcpy(&result, out, 4, hipMemcpyDeviceToHost));
            printf("%s %d.%d %d %d %d %d", p.gcnArchName, p.major, p.minor, p.warpSize,
                   p.multiProcessorCount, p.maxGridSize[1], result);
        }
    """
    program, code = tmp_path / "launcher", tmp_path / "kernel.hsaco"
    code.write_bytes(compile_c("gfx1151", SOURCE))
    flags = (sim.hip._name, "-D__HIP_PLATFORM_AMD__", "-xc", "-", "-o", program)
    run_tool("clang", "-Wl,--no-as-needed", *flags, stdin=source.encode())
    environment = {"CK_SIM_TARGET": "gfx1151", "LD_LIBRARY_PATH": Path(sim.hip._name).parent}
    output = subprocess.check_output([program, code], env=os.environ | environment)
    assert output == b"gfx1151 11.5 32 20 65535 65"
