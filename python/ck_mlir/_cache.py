"""What was compiled before, in memory and on disk.

An entry on disk starts with its own hash, so a damaged one is only a miss. Its time of
modification says when it was last used.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Hashable
from pathlib import Path
from typing import TypeVar

from ._errors import Error
from ._files import write_atomically

HASH_SIZE = hashlib.sha256().digest_size
MAX_REMEMBERED = 4096
DEFAULT_MEGABYTES = 256
# Entries, and what a writer that was killed leaves behind.
OUR_FILES = re.compile(r"[0-9a-f]{64}|\.ck-[0-9a-f]{16}")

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
    with contextlib.suppress(OSError):
        os.utime(_path(key))
    return entry[HASH_SIZE:] if entry == _seal(key, entry[HASH_SIZE:]) else None


def _limit() -> int:
    text = os.environ.get("CK_CACHE_MB") or str(DEFAULT_MEGABYTES)
    if not text.strip().isdecimal():
        raise Error(f"CK_CACHE_MB must be a whole number of megabytes, but is {text!r}")
    return int(text) * 10**6


def _trim(folder: Path, limit: int) -> None:
    """Keeps the entries last used. Other processes may be adding and removing some."""
    entries = []
    with os.scandir(folder) as files:
        for file in files:
            with contextlib.suppress(FileNotFoundError):
                if OUR_FILES.fullmatch(file.name):
                    status = file.stat()
                    size = max(status.st_size, 512 * status.st_blocks)
                    entries.append((status.st_mtime_ns, size, file.name))
    for _, size, name in sorted(entries, reverse=True):
        if (limit := limit - size) < 0:
            (folder / name).unlink(missing_ok=True)


def write(key: str, image: bytes) -> None:
    limit = _limit()
    # A full or read-only disk, or a user without a home, only makes the next process slower.
    with contextlib.suppress(OSError, RuntimeError):
        path = _path(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        if HASH_SIZE + len(image) <= limit:
            write_atomically(path, _seal(key, image))
        _trim(path.parent, limit)
