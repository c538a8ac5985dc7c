"""What all Python tests share: where the build is, and the options --full and --gpu."""

import os
import shlex
from pathlib import Path

import pytest

# One test runs per core, so NumPy's own threads would only compete with them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("CK_BUILD_DIR", str(Path(__file__).resolve().parent.parent / "build"))


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked 'full'")
    parser.addoption("--gpu", type=shlex.split, help="ck-run's options for a card, target last")


def pytest_configure(config):
    from tools import Tools

    Tools.gpu = config.getoption("--gpu") or ()


def pytest_terminal_summary(terminalreporter):
    from tools import Tools

    if Tools.gpu:
        terminalreporter.write_line(f"{Tools.gpu_runs} runs were repeated on the GPU")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.fixture(scope="session")
def build_dir():
    return Path(os.environ["CK_BUILD_DIR"]).resolve()


@pytest.fixture
def tools(tmp_path):
    from tools import Tools

    return Tools(tmp_path)


@pytest.fixture
def rng(request):
    """Random numbers that depend on nothing but the test's name."""
    import numpy as np

    return np.random.default_rng(list(request.node.name.encode()))
