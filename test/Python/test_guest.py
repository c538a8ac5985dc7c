"""The package among a program's threads, forks, signals, caches and libraries."""

import os
import shutil
import sys
import textwrap

import ck_mlir as ck
import numpy as np
import pytest
from ck_mlir import _cache, _devices

from tools import BUILD, execute

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np, ck_mlir as ck

def when(condition, action):
    def wait():
        while not condition():
            time.sleep(0.001)
        action()
    threading.Thread(target=wait, daemon=True).start()

def operands(size):
    '''Two matrices, and an `out` whose NaNs show how far a simulation has come.'''
    a, b = np.random.default_rng(0).integers(-4, 5, (2, size, size)).astype(np.float32)
    return a, b, np.full((size, size), np.nan, np.float32)

def has_begun(out):
    return not np.isnan(out[0, 0])

def check_small():
    a, b, _ = operands(24)
    assert (ck.gemm(a, b) == a @ b).all()
"""
# Minutes of simulation, so that only an interrupt ends it within the timeout.
LONG = """
a, b, out = operands(4096)
def long_call():
    ck.gemm(a, b, out=out, target="gfx1030", schedule={"tile": (32, 32, 16)})
"""
IN_A_THREAD = """
threading.Thread(target=long_call, daemon=True).start()
while not has_begun(out):
    time.sleep(0.001)
"""


def python(*pieces, **options):
    code = "".join(map(textwrap.dedent, [PRELUDE, *pieces]))
    return execute(sys.executable, "-c", code, timeout=120, **options)


@pytest.mark.parametrize(
    "call",
    ["ck.gemm(a, b)", "ck.gemm(a[::-1], b)", "ck.softmax(a)", "ck.gemm(Foreign(), b)"],
)
def test_daemon_threads_may_be_in_a_call_at_exit(call):
    done = python(f"""
        a, b, _ = operands(8)
        class Foreign:
            def __dlpack__(self, **options):
                time.sleep(0.001)
                return a.__dlpack__(**options)
        class Lingering:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)
        def busy():
            while True:
                {call}
        {call}
        for _ in range(3):
            threading.Thread(target=busy, daemon=True).start()
        time.sleep(0.1)
        sys.lingering = Lingering()
    """)
    assert done.err == ""


@pytest.mark.full
def test_a_daemon_thread_may_be_inside_torch_at_exit():
    done = python("""
        import torch
        a = torch.ones(8, 8)
        class Lingering:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)
        def busy():
            while True:
                ck.gemm(a, a)
        ck.gemm(a, a)
        for _ in range(16):
            threading.Thread(target=busy, daemon=True).start()
        sys.lingering = Lingering()
    """)
    assert done.err == ""


def test_the_exit_does_not_wait_for_a_daemons_simulation():
    assert python("check_small()", LONG, IN_A_THREAD).err == ""


def test_the_child_of_a_fork_can_simulate():
    forking = """
        if not os.fork():
            signal.alarm(60)
            check_small()
            os._exit(0)
        assert os.wait()[1] == 0 and np.isnan(out).any()
    """
    python(LONG, IN_A_THREAD, forking)


def test_a_fork_does_not_hold_up_a_compilation():
    python("""
        import subprocess
        read, write = os.pipe()
        class Forking(subprocess.Popen):
            def communicate(self, *arguments, **options):
                if not os.fork():
                    os.close(write)
                    os.read(read, 1)
                    os._exit(0)
                return super().communicate(*arguments, **options)
        subprocess.Popen = Forking
        check_small()
    """)


def test_the_child_of_a_fork_is_refused_its_parents_gpu(monkeypatch):
    monkeypatch.setenv("CK_HIP_LIBRARY", str(_devices.SIMULATOR))
    done = python("""
        check_small()
        if not os.fork():
            check_small()
        os.wait()
        check_small()
    """)
    assert "DeviceError: the GPU was opened before a fork" in done.err


def test_ctrl_c_stops_a_simulation():
    interrupted = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        when(lambda: has_begun(out), lambda: os.kill(os.getpid(), signal.SIGINT))
        try:
            long_call()
        except KeyboardInterrupt:
            check_small()
            print(np.isnan(out).any())
    """
    assert python(LONG, interrupted).out == "True\n"


def test_a_signal_ends_the_wait_for_another_threads_simulation():
    waiting = """
        signal.signal(signal.SIGALRM, lambda *_: sys.exit(7))
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        check_small()
    """
    python("check_small()", LONG, IN_A_THREAD, waiting, status=7)


def test_a_handler_that_returns_leaves_the_result_whole():
    python("""
        check_small()
        a, b, out = operands(512)
        handled = []
        signal.signal(signal.SIGUSR1, lambda *_: handled.append(check_small()))
        when(lambda: has_begun(out), lambda: os.kill(os.getpid(), signal.SIGUSR1))
        ck.gemm(a, b, out=out, target="gfx1030")
        while not handled:
            time.sleep(0.001)
        assert (out == a @ b).all()
    """)


def test_the_disk_cache_keeps_what_was_used_last(private_cache, monkeypatch, rng):
    monkeypatch.setenv("CK_CACHE_MB", "1")
    images = {letter * 64: rng.bytes(300_000) for letter in "abcd"}
    first, second, third, fourth = images
    for age, key in enumerate([first, second, third]):
        _cache.write(key, images[key])
        os.utime(private_cache / key, (age, age))
    (private_cache / "notes").write_bytes(bytes(2_000_000))
    assert _cache.read(first) == images[first]
    _cache.write(fourth, images[fourth])
    _cache.write("e" * 64, bytes(1_000_001))
    assert {path.name for path in private_cache.iterdir()} == {first, third, fourth, "notes"}

    monkeypatch.setenv("CK_CACHE_MB", "1 GB")
    with pytest.raises(ck.Error, match="CK_CACHE_MB must be a whole number"):
        _cache.write(second, images[second])


@pytest.fixture
def broken_card(tmp_path, monkeypatch):
    """Gives this machine the node of one vendor's card, whose driver fails."""

    def fail(ordinal, is_cuda):
        raise ck.DeviceError("the driver's reason")

    def install(is_cuda):
        monkeypatch.setattr(_devices, "NODES", {is_cuda: tmp_path, not is_cuda: tmp_path / "no"})

    monkeypatch.setattr(_devices, "gpu", fail)
    monkeypatch.setattr(_devices, "_failures", {})
    monkeypatch.setattr(_devices, "host_gpus", _devices.host_gpus.__wrapped__)
    return install


def test_a_card_that_does_not_open_is_an_error(broken_card, monkeypatch):
    broken_card(is_cuda=False)
    x = np.arange(77, dtype=np.int32)
    for target in (None, "gfx1102"):
        with pytest.raises(ck.DeviceError, match="AMD GPU, but it does not open: the driver's"):
            ck.sum(x, target=target)
    monkeypatch.setenv("CK_DEVICE", "sim")
    _devices._failures.clear()
    assert ck.sum(x) == x.sum()


def test_another_vendors_broken_card_does_not_stop_a_named_target(broken_card):
    broken_card(is_cuda=True)
    x = np.arange(78, dtype=np.int32)
    for target in (None, "sm_80"):
        with pytest.raises(ck.DeviceError, match="NVIDIA GPU, but it does not open"):
            ck.sum(x, target=target)
    assert ck.sum(x, target="gfx942") == x.sum()


OPEN_HIP = """
    from ck_mlir import _devices
    _devices.gpu(0, False)
    print(*{line.split()[-1] for line in open("/proc/self/maps") if "libamdhip64" in line})
"""


@pytest.fixture
def install_hip(tmp_path, monkeypatch):
    """A copy of the simulator stands in for each installation of HIP."""
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{os.environ['PYTHONPATH']}")

    def install(folder, name="libamdhip64.so"):
        (tmp_path / folder / "lib").mkdir(parents=True)
        (tmp_path / folder / "__init__.py").write_text("raise ImportError")
        return str(shutil.copy(BUILD / "lib/libckhipsim.so", tmp_path / folder / "lib" / name))

    return install


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("torch", "libamdhip64.so"),
        ("_rocm_sdk_core", "libamdhip64.so.7"),
        ("prefix", "libamdhip64.so.6"),
    ],
)
def test_hip_is_found_where_it_was_installed(install_hip, tmp_path, monkeypatch, folder, name):
    monkeypatch.setenv("HIP_PATH", str(tmp_path / "prefix"))
    path = install_hip(folder, name)
    assert python(OPEN_HIP).out.split() == [path]


def test_a_second_copy_of_hip_is_never_loaded(install_hip, monkeypatch):
    other, first = install_hip("torch"), install_hip("vendored", "libamdhip64-1a2b3c.so.7")
    loading = f"import ctypes; ctypes.CDLL({first!r})"
    assert python(loading, OPEN_HIP).out.split() == [first]
    monkeypatch.setenv("CK_HIP_LIBRARY", other)
    assert f"already has {first}" in python(loading, OPEN_HIP, status=1).err


def test_a_hip_that_does_not_load_says_why(tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libamdhip64.so.6").write_text("damaged")
    monkeypatch.setenv("HIP_PATH", str(tmp_path))
    assert "libamdhip64.so.6: file too short" in python(OPEN_HIP, status=1).err
