"""What was compiled before, in memory and on disk.

An entry on disk starts with its own hash, so a damaged one is only a miss.
"""

import contextlib
import hashlib
import os
from collections.abc import Hashable
from pathlib import Path
from typing import TypeVar

from ._files import write_atomically

HASH_SIZE = hashlib.sha256().digest_size
MAX_REMEMBERED = 4096

T = TypeVar("T")


class Memo(dict[Hashable, T]):
    """Starts afresh when it is full, so that a lookup need not record anything."""

    def __setitem__(self, key: Hashable, value: T) -> None:
        if len(self) >= MAX_REMEMBERED:
            self.clear()
        super().__setitem__(key, value)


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
