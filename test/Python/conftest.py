import sys

import pytest

from tools import BUILD

sys.path.insert(0, str(BUILD / "python"))


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    """Also lets child processes find the package."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    return tmp_path / "cache/ck-mlir/kernels"
