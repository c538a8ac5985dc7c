"""Programs whose ops carry the names of a graph's nodes."""

import contextlib
import re
import urllib.parse
from collections.abc import Iterator

from .._errors import CompileError
from ..builder import Program


@contextlib.contextmanager
def naming(program: Program, name: str) -> Iterator[None]:
    """The compiler's messages then name the node that the ops come from."""
    quoted = urllib.parse.quote(name, safe=" /'")
    location = f' loc("{quoted}")'
    program._locate = lambda: location
    try:
        yield
    finally:
        program._locate = str


def find_culprits(error: CompileError) -> dict[str, str]:
    """The nodes that the compiler refused, each with its reason."""
    found = re.findall(r'error: loc\("(.*?)"\): (.*)', str(error))
    return {urllib.parse.unquote(name): reason for name, reason in found}
