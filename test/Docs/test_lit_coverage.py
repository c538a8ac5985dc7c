"""Each op and each pass is in a lit test."""

import re

import pytest

from tools import BUILD, ROOT, execute

LIT_TESTS = [path.read_text() for path in ROOT.glob("test/**/*.mlir") if "Inputs" not in path.parts]


def list_ops():
    declarations = "".join(path.read_text() for path in BUILD.glob("include/CK/Dialect/**/*.h.inc"))
    return set(re.findall(r'StringLiteral\("(ck(?:_[a-z]+)?\.\w+)"\)', declarations))


def list_passes():
    listed = execute(BUILD / "bin/ck-opt", "--help").out
    return set(re.findall(r"^ {6}--((?:ck|convert)-\S+)", listed, re.M))


@pytest.mark.parametrize(
    ("list_names", "line"),
    [(list_ops, r"^(?!\s*//).*"), (list_passes, r"^// (?:RUN|DEFINE):.*")],
    ids=["ops", "passes"],
)
def test_none_is_missing(list_names, line):
    lines = "\n".join(re.findall(line, "\n".join(LIT_TESTS), re.M))
    used = {word.lstrip("-") for word in re.findall(r"[\w.-]+", lines)}
    names = list_names()
    assert len(names) > 15
    assert sorted(names - used) == []
