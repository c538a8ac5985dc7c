"""A mistake in a kernel gets an error at its own line, which `#!` marks here."""

import runpy
import textwrap

import ck_mlir as ck
import pytest
from ck_mlir import tile
from ck_mlir.builder import Type

KERNEL = """
from ck_mlir import tile
from ck_mlir.tile import Tensor, k, m, n

@tile.kernel
def f(x: Tensor, d: Tensor):
    y, z = Tensor.empty((8, 8), "f32"), Tensor.empty((8, 8), "i32")
{before}
    for i in tile.grid(8, step=m):
        t = x[i : i + m, :]
{inside}
        y[i : i + m, :] = t
{after}
    return y
"""

INSIDE = {
    "t + x[:3, :] #!": r"the shapes \(m, 8\) and \(3, 8\) do not broadcast",
    "t @ t #!": r"as many columns on its left as rows on its right, but has \(m, 8\) and \(m, 8\)",
    "t @ 2 #!": "takes two tiles",
    "t.astype('i32') @ x[:] #!": "multiplies floats by floats, or i8 by i8, but has i32 and f32",
    "t % 2 #!": "'%' takes integers",
    "i // 0 #!": "by zero",
    "t + x #!": "this is a Tensor; load a tile",
    "t.astype('i8') + 300 #!": "300 is no value of the type i8",
    "t.astype('i4') #!": "a tile cannot hold i4",
    "t.astype('quad') #!": "the type quad is not supported",
    "t.sum(axis=2) #!": "axes 0 and 1",
    "i.cumsum(0) #!": "this is a scalar",
    "t[0] #!": "a tile cannot be indexed",
    "float(i) #!": "Python needs a number here",
    "max(t) #!": r"x.max\(axis\)",
    "tile.where(t, 1, 2) #!": "must be a comparison",
    "tile.zeros((m,)) #!": "two extents",
    "tile.zeros((i, 8)) #!": "a constant integer, or one of the open sizes",
    "tile.full((1, 8), t) #!": "does not broadcast",
    "tile.apply('math.nope', t) #!": "no arith or math op",
    "x[i : i + 2 * m] #!": "the length of a slice must be a constant",
    "d[0, :] #!": "the length of a slice must be a constant",
    "x[:-1] #!": "must be from 1 to 65536, but is -1",
    "x[-1] #!": "does not count from the end",
    "x[-3:] #!": "does not count from the end",
    "x[::2] #!": "cannot have a step",
    "x[0, 0, 0] #!": "the tensor has 2 axes",
    "x[:, :, None] #!": "a tile has two axes",
    "x[0.5] #!": "an index must be an integer",
    "x[t] #!": "a row or a column of integers",
    "x[tile.arange(4), tile.arange(4, 0)] #!": "need one shape",
    "x[0] = 1 #!": "an argument cannot be stored to",
    "z[0] += 1 #!": "cannot both load from a tensor and store to it",
    "z[i : i + m] = t #!": "cannot fill a tensor of i32 with f32",
    "y[0] = t #!": r"cannot fill \(1, 8\) with a \(m, 8\) tile",
    "y.atomic('max')[0] = 1 #!": "an atomic max needs a tensor of i32 or i64",
    "Tensor.empty((1,), 'f32') #!": "outside a grid",
    "assert i > 0 #!": "must be before the grid",
    "[p for p in range(i)] #!": "only a 'for' statement",
    "if t > 0: #!\n  pass": "a tile is not one condition",
    "while i > 0: #!\n  pass": "a 'while' cannot run on the GPU",
    "for j in tile.grid(2): #!\n  pass": "cannot be inside another",
    "for p in range(0, i, 0): #!\n  pass": "must not be 0",
    "for p in range(4):\n  break #!": "'break' cannot leave",
    "if i > 0:\n  continue #!": "'continue' cannot leave",
    "if i > 0:\n  return y #!": "'return' cannot leave",
    "if i > 0:\n  u = t\nu + 1 #!": "'u' needs one type and shape on both sides .* and unassigned",
    "t if i > 0 else t.T #!": "this expression needs one type and shape",
    "for p in range(4):\n  u = t\nu + 1 #!": "'u' has a value only inside a loop",
    "for p in range(4):\n  t = t.astype('f16') #!": "'t' must keep its type and shape in a loop",
    "u = []\nfor p in range(4): #!\n  u.append(t)": "cannot gain or lose items",
    "u = [t]\nfor p in range(4): #!\n  u[0] = t.T": "the item 0 must keep its type",
    "def g(u):\n  return u @ u #!\ng(t)": "as many columns",
    "with open(''): #!\n  pass": "cannot hold this",
}
BEFORE = {
    "x[0, 0] #!": "a load must be inside a loop over tile.grid",
    "tile.zeros((8, 8)) #!": "for a tensor, use Tensor.full",
    "Tensor.empty((m, 8), 'f32') #!": "the open size m must be inside",
    "Tensor.empty((-1, 8), 'f32') #!": "integers of at least 0",
    "if d.shape[1] > 4: #!\n  pass": "must be inside a loop over tile.grid",
    "for j in tile.grid(2): #!\n  pass": "stores nothing",
    "tile.grid(2, 2, step=(1,)) #!": "a step for each extent",
}
CASES = [
    *(({"inside": code}, message) for code, message in INSIDE.items()),
    *(({"before": code}, message) for code, message in BEFORE.items()),
    ({"after": "t + 1 #!"}, "'t' is assigned in a grid"),
    ({"before": "u = 0", "inside": "u += 1", "after": "u + 1 #!"}, "'u' is assigned in a grid"),
]


def trace(path, source):
    path.write_text(source)
    return runpy.run_path(path)["f"].program(Type("f32", (8, 8)), Type("f32", (8, None)))


@pytest.mark.parametrize(("parts", "message"), CASES, ids=lambda x: x if isinstance(x, str) else "")
def test_mistake(tmp_path, parts, message):
    depths = {"before": 4, "inside": 8, "after": 4}
    source = KERNEL.format(
        **{k: textwrap.indent(parts.get(k, ""), " " * depths[k]) for k in depths}
    )
    line = source[: source.index("#!")].count("\n") + 1
    with pytest.raises(ck.CompileError, match=rf"^\S*kernel.py:{line}:\d+: error: .*{message}"):
        trace(tmp_path / "kernel.py", source)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("return y", "return 1", "must return a tensor"),
        ("d: Tensor", "out: Tensor", "every kernel has the keyword 'out'"),
        ("d: Tensor", "*d", "must be named"),
    ],
)
def test_wrong_function(tmp_path, old, new, message):
    source = KERNEL.format(before="", inside="", after="").replace(old, new)
    with pytest.raises(ck.CompileError, match=rf"kernel.py:5:1: error: .*{message}"):
        trace(tmp_path / "kernel.py", source)


def test_pythons_own_errors_keep_their_line(tmp_path):
    with pytest.raises(NameError) as caught:
        trace(tmp_path / "kernel.py", KERNEL.format(before="    nothing", inside="", after=""))
    assert (caught.traceback[-1].name, caught.traceback[-1].lineno + 1) == ("f", 8)


def test_outside_a_kernel():
    with pytest.raises(ck.CompileError, match=r"only in a function under @tile\.kernel"):
        tile.zeros((1, 1))
    with pytest.raises(ck.CompileError, match="must be a 'def' in a file"):
        tile.kernel(lambda x: x)
