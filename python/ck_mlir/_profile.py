"""The time of each kernel."""

import contextlib
import ctypes
import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from . import _devices

SIMULATOR_TIMING = 7


class Launch(NamedTuple):
    kernel: str
    # The node of the model that the kernel was made for, if it has a name.
    op: str
    seconds: float
    is_modelled: bool


@dataclasses.dataclass
class Profile:
    """Its text is a table with a row for each kernel, from the slowest on."""

    launches: list[Launch] = dataclasses.field(default_factory=list)

    def __str__(self) -> str:
        kernels = defaultdict(list)
        for launch in self.launches:
            kernels[launch.kernel].append(launch)
        total = sum(launch.seconds for launch in self.launches)
        width = max(map(len, ["Kernel", *kernels]))
        lines = [f"{'Kernel':{width}}  Launches  Time, us  Share  First op"]
        for own in sorted(kernels.values(), key=lambda own: -sum(x.seconds for x in own)):
            seconds = sum(launch.seconds for launch in own)
            figures = f"{len(own):8}  {seconds * 1e6:8.1f}  {seconds / total:5.0%}"
            lines.append(f"{own[0].kernel:{width}}  {figures}  {own[0].op}".rstrip())
        kind = "modelled" if any(launch.is_modelled for launch in self.launches) else "measured"
        return "\n".join(
            [*lines, f"{'All':{width}}  {len(self.launches):8}  {total * 1e6:8.1f}  {kind}"]
        )


# Those that are being taken. Autograd launches from threads of its own, so all threads count.
active: list[Profile] = []


def _list_launches(body: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for entry in body["launches"]:
        yield from _list_launches(entry) if "repeat" in entry else [entry]


def record(function: dict[str, Any], times: list[tuple[int, float]], is_modelled: bool) -> None:
    """`function` is from the launch plan, and each time has its launch's number."""
    entries = [*_list_launches(function)]
    for profile in active:
        profile.launches += (
            Launch(entries[i]["kernel"], unquote(entries[i].get("op", "")), seconds, is_modelled)
            for i, seconds in times
        )


def _set_timing(is_on: bool) -> None:
    if _devices.SIMULATOR.exists():
        simulator = ctypes.CDLL(str(_devices.SIMULATOR))
        simulator.cksimSetOption(SIMULATOR_TIMING, ctypes.c_uint64(is_on))


@contextlib.contextmanager
def profile() -> Iterator[Profile]:
    """Times each of our launches within it. On a GPU, each then runs alone."""
    _set_timing(True)
    active.append(taken := Profile())
    try:
        yield taken
    finally:
        active[:] = (other for other in active if other is not taken)
        _set_timing(bool(active))
