"""What the simulator can tell beyond the results."""

import ctypes
import json
from typing import Any

from . import _devices


def take_counters() -> list[dict[str, Any]]:
    """Returns, and forgets, the counters of this thread's simulated launches, oldest first."""
    take = ctypes.CDLL(str(_devices.SIMULATOR)).cksimTakeCounters
    take.restype = ctypes.c_char_p
    counters: list[dict[str, Any]] = json.loads(take())
    return counters
