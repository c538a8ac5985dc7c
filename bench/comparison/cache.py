"""Keeps the peers' code objects and timings between runs."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]

FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ck-mlir" / "bench"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def cached(kind: str, key: object, compute: Callable[[], Json]) -> Json:
    """The `repr` of `key` must hold all that the result depends on."""
    path = FOLDER / kind / f"{digest(repr(key).encode())}.json"
    if not path.exists():
        text = json.dumps(compute())
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            file.write(text)
        Path(file.name).replace(path)
    result: Json = json.loads(path.read_text())
    return result
