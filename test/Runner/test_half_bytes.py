"""4-bit tensors reach a kernel two to a byte, from ck-run and from Python."""

import json

import ml_dtypes
import numpy as np
import pytest

from tools import AS_GPU, BUILD

TYPES = {"i4": ml_dtypes.int4, "ui4": ml_dtypes.uint4, "f4E2M1FN": ml_dtypes.float4_e2m1fn}
BYTES = np.random.default_rng(4).integers(0, 256, (3, 5), np.uint8)
HALVES = np.stack([BYTES & 15, BYTES >> 4], axis=-1).reshape(3, 10)
COPY = """
func.func @copy(%x: tensor<3x5xui8>) -> tensor<3x5xui8> {
  %y = tensor.cast %x : tensor<3x5xui8> to tensor<3x5xui8>
  return %y : tensor<3x5xui8>
}"""


def show_bytes(tools, name):
    """A code object that returns the memory of its 3x10 argument."""
    code_object = tools.compile(COPY)
    plan = json.loads(tools.ck_run(code_object, "--print-plan").out)
    plan["functions"][0]["arguments"] = [{"type": name, "shape": [3, 10]}]
    return tools.replace_plan(code_object, plan)


@pytest.mark.parametrize("name", TYPES)
def test_ck_run(tools, name):
    code_object, output = show_bytes(tools, name), tools.new_path(".npy")
    for array in (HALVES.view(TYPES[name]), BYTES):
        for given in (array, np.asfortranarray(array)):
            np.testing.assert_array_equal(tools.run(code_object, [given]), BYTES)
    tools.ck_run(
        code_object, f"--input={tools.file(BYTES)}", *AS_GPU, "--offset=arg0=3", "--output", output
    )
    np.testing.assert_array_equal(np.load(output), BYTES)
    assert len(np.unique(tools.run(code_object, []))) > 10

    for wrong, complaint in [
        (HALVES.view(np.int8), f"holds int8, but {name} is expected"),
        (HALVES, f"must be tensor<3x10x{name}>, but is tensor<3x20x{name}>"),
    ]:
        assert complaint in tools.ck_run(code_object, "--input", tools.file(wrong), status=1).err


@pytest.mark.parametrize("name", TYPES)
def test_python(tools, monkeypatch, name):
    monkeypatch.syspath_prepend(BUILD / "python")
    import ck_mlir as ck

    copy = ck.load(show_bytes(tools, name)).copy
    np.testing.assert_array_equal(copy(HALVES.view(TYPES[name])), BYTES)
    np.testing.assert_array_equal(copy(BYTES), BYTES)
    for wrong, complaint in [
        (np.asfortranarray(BYTES), "last axis must be contiguous"),
        (HALVES.view(TYPES[name])[::-1], "none negative"),
        (HALVES.view(np.int8), "but is tensor<3x10xi8>"),
    ]:
        with pytest.raises(ck.ArgumentError, match=complaint):
            copy(wrong)
