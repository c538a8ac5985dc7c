"""Checks and times compiled programs on a GPU, with nothing but the runtime and PyTorch."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Programs are written with the tests' generators.
sys.path.append(str(ROOT / "test/Support"))
