"""What the modelled and the measured run share: compiling our programs, and timing a compiler."""

import os
import resource
from collections.abc import Callable, Sequence
from typing import TypeVar

from project import ck

from .rows import Json, Row

T = TypeVar("T")
SETTINGS = "num_warps", "num_stages", "matrix_instr_nonkdim", "kpack", "waves_per_eu"


def count_cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(action: Callable[[], T]) -> tuple[T, float]:
    start = count_cpu_seconds()
    return action(), count_cpu_seconds() - start


def compile_ours(row: Row, who: str, target: str, schedule: Json | None, folder: str) -> Json:
    """From the Python function to a code object, with a cache in `folder` that is empty."""
    os.environ["XDG_CACHE_HOME"] = folder
    try:
        module, seconds = timed(lambda: ck.compile(row.write(who, schedule), target))
    except ck.Error as error:
        return {"error": str(error).partition("\n")[0]}
    setting = " ".join(module.compilation.schedules())
    return {"code": bytes(module), "compile_seconds": seconds, "setting": setting}


def split_setting(parameters: Sequence[str], known: Json) -> tuple[Json, Json]:
    """The constants that a Triton kernel takes, and the options of its compiler."""
    constants = {name: known[name] for name in parameters if name in known}
    return constants, {name: known[name] for name in SETTINGS if name in known}


def spell(setting: Json) -> str:
    others = [f"{name}={value}" for name, value in setting.items() if value and name not in "mnk"]
    return " ".join(["{m}x{n}x{k}".format(**setting), *others])
