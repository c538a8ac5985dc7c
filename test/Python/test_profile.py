"""The table of kernels and their times, and the line that shows progress."""

import io
import sys
import threading

import ck_mlir as ck
import numpy as np


def test_a_profile_has_each_launch_within_it():
    rng = np.random.default_rng(0)
    small, large = (rng.standard_normal((n, 64)).astype(np.float16) for n in (8, 4096))
    with ck.profile() as profile:
        for x in (small, large, small):
            ck.softmax(x)
    ck.softmax(small)
    first, second, _ = profile.launches
    assert 0 < first.seconds < second.seconds
    assert str(profile).splitlines()[-1].split()[:2] == ["All", "3"]


def test_a_terminal_shows_how_far_a_compilation_is(monkeypatch, tmp_path):
    drawn = threading.Event()

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def flush(self):
            drawn.set()

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(ck._progress, "QUIET_SECONDS", 0)
    (path := tmp_path / "messages").write_text("compiled 4 of 9 kernels\ncompiled 8 of 9 kernels\n")
    with path.open("rb") as messages, ck._progress.show(messages):
        assert drawn.wait(60)
    assert "compiled 8 of 9 kernels" in terminal.getvalue()
    assert terminal.getvalue().endswith("\r\33[K")
