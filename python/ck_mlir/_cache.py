"""Code objects on disk. An entry starts with its own hash, so a damaged one is only a miss."""

import contextlib
import hashlib
import os
from pathlib import Path

from ._files import write_atomically

HASH_SIZE = hashlib.sha256().digest_size


def _path(key: str) -> Path:
    root = os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()
    return Path(root, "ck-mlir/kernels", key)


def _seal(key: str, image: bytes) -> bytes:
    return hashlib.sha256(key.encode() + image).digest() + image


def read(key: str) -> bytes | None:
    try:
        entry = _path(key).read_bytes()
    except (OSError, RuntimeError):
        return None
    return entry[HASH_SIZE:] if entry == _seal(key, entry[HASH_SIZE:]) else None


def write(key: str, image: bytes) -> None:
    # A full or read-only disk, or a user without a home, only makes the next process slower.
    with contextlib.suppress(OSError, RuntimeError):
        _path(key).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(_path(key), _seal(key, image))
