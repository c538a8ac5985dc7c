import pytest

from tools import Tools

SUBTRACT = """
func.func @subtract(%a: tensor<?x?xi32> {ck.layout = strided<[?, 1]>}, %s: i32)
    -> (tensor<?x?xi32> {ck.layout = strided<[?, 1]>}) {
  %0 = ck.map "mn,->mn" %a, %s : tensor<?x?xi32>, i32 -> tensor<?x?xi32> {
  ^bb0(%x: i32, %y: i32):
    %d = arith.subi %x, %y : i32
    ck.yield %d : i32
  }
  return %0 : tensor<?x?xi32>
}
"""


@pytest.fixture(scope="session")
def source():
    return SUBTRACT


@pytest.fixture(scope="session")
def code_object(tmp_path_factory):
    return Tools(tmp_path_factory.mktemp("subtract")).compile(SUBTRACT)
