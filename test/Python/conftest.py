import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tools import BUILD

# Without a build, the installed package is tested.
sys.path.insert(0, str(BUILD / "python"))


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    """Also lets child processes find the package."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(Path(find_spec("ck_mlir").origin).parents[1]))
    return tmp_path / "cache/ck-mlir/kernels"
