"""Writes files whole or not at all."""

import secrets
import shutil
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    # A pipe or a device cannot be replaced, and holds nothing to spare.
    if path.exists() and not path.is_file():
        path.write_bytes(content)
        return
    destination = path.resolve()
    temporary = destination.with_name(f".ck-{secrets.token_hex(8)}")
    try:
        temporary.write_bytes(content)
        if destination.exists():
            shutil.copymode(destination, temporary)
        temporary.replace(destination)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)
