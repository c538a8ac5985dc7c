"""A program, and how it is called."""

import re
from dataclasses import dataclass, field

from project import ck


@dataclass
class Entry:
    """The name starts with its group, as in `types/f16_conv2d`."""

    name: str
    source: str
    # For each argument: extents, a scalar's value or "random". Without any, all are random.
    inputs: list[str] = field(default_factory=list)
    # By "arg0" or "result0", in elements.
    strides: dict[str, list[int]] = field(default_factory=dict)
    offsets: dict[str, int] = field(default_factory=dict)
    is_in_place: bool = False
    # Sources to try in turn while the compiler refuses their schedules.
    fallbacks: list[str] = field(default_factory=list)
    # A schedule that the target need not be able to meet.
    schedule: str = ""

    @property
    def group(self) -> str:
        return self.name.partition("/")[0]

    @property
    def options(self) -> list[str]:
        """Those of `ck-run` for this call."""
        return [
            *(f"--input={given}" for given in self.inputs),
            *(f"--strides={at}={','.join(map(str, steps))}" for at, steps in self.strides.items()),
            *(f"--offset={at}={offset}" for at, offset in self.offsets.items()),
            *["--in-place"] * self.is_in_place,
        ]

    def compile(self, target: str) -> ck.Module | None:
        """None if the target cannot meet `schedule`."""
        sources = [self.source, *self.fallbacks]
        for attempt, source in enumerate(sources, 1):
            try:
                return ck.compile(source, target)
            except ck.CompileError as error:
                may_refuse = self.schedule or attempt < len(sources)
                if not (may_refuse and re.search("error:.*schedule", str(error))):
                    raise
        return None
