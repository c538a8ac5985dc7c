"""Each op and each pass is in a lit test, and each verifier refuses something in one."""

import re

import pytest
from passes import list_passes

from tools import BUILD, ROOT

LIT_TESTS = [path.read_text() for path in ROOT.glob("test/**/*.mlir") if "Inputs" not in path.parts]
OP_CLASSES = [
    declaration
    for path in BUILD.glob("include/CK/Dialect/**/*.h.inc")
    for declaration in re.split(r"^class ", path.read_text(), flags=re.M)
]


def list_ops(classes=OP_CLASSES):
    return re.findall(r'StringLiteral\("(ck(?:_[a-z]+)?\.\w+)"\)', "".join(classes))


def list_verified_ops():
    return list_ops([text for text in OP_CLASSES if re.search(r" verify(Regions)?\(\);", text)])


@pytest.mark.parametrize(
    ("list_names", "line"),
    [
        (list_ops, r"^(?!\s*//).*"),
        (list_verified_ops, r"expected-error(?:-re)? ?@(?:\+1|below).*\n.*"),
        (list_passes, r"^// (?:RUN|DEFINE):.*"),
    ],
    ids=["ops", "verifiers", "passes"],
)
def test_none_is_missing(list_names, line):
    lines = "\n".join(re.findall(line, "\n".join(LIT_TESTS), re.M))
    used = {word.lstrip("-") for word in re.findall(r"[\w.-]+", lines)}
    names = set(list_names())
    assert len(names) > 15
    assert sorted(names - used) == []
