"""Finds the HIP library that pip has installed."""

import importlib.util
import os
from pathlib import Path

from . import _native

# The packages that carry HIP in their `lib`: PyTorch for ROCm, and ROCm's own wheels.
PACKAGES = ("torch", "_rocm_sdk_core")


def find_installed() -> Path | None:
    """Imports nothing. A later `import torch` loads this very file, and so no second copy."""
    for name in PACKAGES:
        spec = importlib.util.find_spec(name)
        for folder in (spec and spec.submodule_search_locations) or ():
            if found := sorted(Path(folder, "lib").glob("libamdhip64*.so*")):
                return found[0]
    return None


def choose_library() -> str | None:
    """None leaves it to the runtime, which takes the loaded copy or else the system's."""
    if named := os.environ.get("CK_HIP_LIBRARY"):
        return named
    installed = None if _native.find_loaded_hip() else find_installed()
    return str(installed) if installed else None
