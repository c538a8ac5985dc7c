"""compile, load and the cache."""

import json
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import ck_mlir as ck
import numpy as np
import oracle
import pytest

from tools import BUILD, ROOT, execute

SOURCE = """
func.func @both(%x: tensor<?x3xi32> {ck.layout = strided<[?, 1]>}, %s: bf16, %b: i8)
    -> (tensor<?x3xi32> {ck.layout = strided<[5, 1]>}, tensor<?x3xf32>) {
  %0 = ck.bias %x, %b : tensor<?x3xi32>, i8
  %1 = ck.scale %x, %s : tensor<?x3xi32>, bf16 -> tensor<?x3xf32>
  return %0, %1 : tensor<?x3xi32>, tensor<?x3xf32>
}
"""
CALL = """
import numpy as np
x = np.arange(12, dtype=np.int32).reshape(4, 3)
whole = np.full((4, 5), 77, np.int32)
_, scaled = module.both(x, 0.5, -3, out=(whole[:, :3], np.empty((4, 3), np.float32)))
assert (whole[:, :3] == x - 3).all() and (whole[:, 3:] == 77).all() and (scaled == x / 2).all()
"""
X = np.zeros((4, 3), np.int32)


def python(code, **options):
    return execute(sys.executable, "-c", f"import ck_mlir as ck\n{code}", **options)


def test_saving_keeps_the_mode_and_names_the_users_path(tmp_path):
    module, path = ck.compile(SOURCE, target="gfx1100"), tmp_path / "private.hsaco"
    path.touch(0o600)
    module.save(path)
    assert (path.stat().st_mode & 0o777, path.read_bytes()) == (0o600, bytes(module))
    with pytest.raises(FileNotFoundError, match=r"missing/x\.hsaco"):
        module.save(tmp_path / "missing/x.hsaco")


def test_a_target_is_no_list_of_options():
    with pytest.raises(ck.ArgumentError, match="must be a name"):
        ck.compile(SOURCE, target="gfx942 tuning-db=d.json")


def test_save_load_and_call_from_threads(tmp_path, rng):
    ck.compile(SOURCE, target="gfx1100").save(tmp_path / "both.hsaco")
    module = ck.load(tmp_path / "both.hsaco")
    assert (module.target, list(module.functions)) == ("gfx1100", ["both"])
    assert ck.load(bytearray(bytes(module))).plan == module.plan
    inputs = [oracle.random(rng, (rows, 8), "i32")[:, 1:4] for rows in range(0, 400, 25)]
    with ThreadPoolExecutor(4) as pool:
        outcomes = pool.map(lambda x: module.both(x, 1.5, -128), inputs)
        for x, (shifted, scaled) in zip(inputs, outcomes, strict=True):
            np.testing.assert_array_equal(shifted, x - 128, strict=True)
            np.testing.assert_array_equal(scaled, x * 1.5)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((X, 1), "'both' has 3 arguments, but was given 2"),
        ((X, 1, 1, 1), "argument 3 of 'both' is one too many"),
        ((X.astype(np.int64), 1, 1), "must be tensor<?x3xi32>, but is tensor<4x3xi64>"),
        ((X.astype(">i4"), 1, 1), "has the unsupported type >i4"),
        ((X[::-1], 1, 1), "none negative"),
        (([1, 2, 3], 1, 1), "argument 0 of 'both' must be a tensor"),
        ((X, "1", 1), "argument 1 of 'both' must be a scalar that fits in bf16"),
        ((X, 1, 128), "fits in i8"),
        ((X, 1, 1.5), "fits in i8"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_wrong_arguments(arguments, complaint):
    with pytest.raises(ck.ArgumentError, match=re.escape(complaint)):
        ck.compile(SOURCE).both(*arguments)


def test_the_source_may_be_bytes_or_bytecode():
    bytecode = execute(BUILD / "bin/ck-opt", "--emit-bytecode", input=SOURCE.encode()).stdout
    for source in (SOURCE.encode("utf-8-sig"), bytecode):
        assert ck.compile(source).plan == ck.compile(SOURCE).plan


def test_other_errors(tmp_path):
    with pytest.raises(ck.CompileError, match=r":4:8: error: .*ck\.bios"):
        ck.compile(SOURCE.replace("ck.bias", "ck.bios"))
    module = ck.compile(SOURCE)
    with pytest.raises(AttributeError, match=r"\['both'\]"):
        _ = module.neither
    with pytest.raises(ck.ArgumentError, match="result 0 of 'both' must be writable"):
        module.both(X, 1, 1, out=(np.broadcast_to(X, X.shape), X))
    (tmp_path / "cut.hsaco").write_bytes(bytes(module)[:-9])
    with pytest.raises(ck.CodeObjectError, match=r"cut\.hsaco: the code object is truncated"):
        ck.load(tmp_path / "cut.hsaco")


def test_a_finding_is_an_exception(tools):
    """The plan is changed to make kernels store to their input."""
    module = ck.compile(SOURCE)
    plan = json.loads(json.dumps(module.plan).replace('"kind": "result"', '"kind": "argument"'))
    for launch in plan["functions"][0]["launches"]:
        for argument in launch["arguments"]:
            if argument["kind"] == "argument":
                argument["index"] = 0
    module.save(tools.folder / "good.hsaco")
    broken = ck.load(tools.replace_plan(tools.folder / "good.hsaco", plan))
    with pytest.raises(ck.KernelFault, match="both_"):
        broken.both(X, 1, 1)
    assert not X.any()


def test_the_disk_cache_is_shared_and_survives_damage(private_cache):
    code = f"module = ck.compile({SOURCE!r}){CALL}"
    with ThreadPoolExecutor() as pool:
        list(pool.map(python, [code, code]))
    [entry] = private_cache.iterdir()
    content = entry.read_bytes()

    python(f"import subprocess; subprocess.run = None\n{code}")
    entry.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    python(code)
    assert entry.read_bytes() == content

    shutil.rmtree(private_cache)
    private_cache.write_text("a file in the folder's place")
    python(code)


def test_the_runtime_half_works_alone(tmp_path, monkeypatch):
    """Without the compiler's parts and the simulator; another copy of that stands in for a GPU."""
    package = tmp_path / "site/ck_mlir"
    ignored = shutil.ignore_patterns(
        "bin", "lib", "tile", "onnx", "_aten", "_graph", "*torch*", "flash_attn.py", "__pycache__"
    )
    shutil.copytree(BUILD / "python/ck_mlir", package, ignore=ignored)
    assert sum(file.stat().st_size for file in package.rglob("*")) < 600_000
    ck.compile(SOURCE).save(tmp_path / "both.hsaco")

    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    code = f"module = ck.load({str(tmp_path / 'both.hsaco')!r}){CALL}"
    assert "no GPU for gfx942, and no simulator" in python(code, status=1).err
    monkeypatch.setenv("CK_HIP_LIBRARY", str(BUILD / "lib/libckhipsim.so"))
    python(code)
    assert "has only the runtime" in python("ck.compile('')", status=1).err


def test_a_tuning_database_is_read_as_it_now_is(tmp_path):
    sample = ROOT / "test/Inputs/tuning/version-1.json"
    text = sample.with_suffix(".mlir").read_text()
    source, database = text[text.index("func.func @gemm") :], tmp_path / "with a space.json"
    images = {bytes(ck.compile(source, "gfx942"))}
    for tile in ("[96, 16, 64]", "[32, 16, 64]"):
        database.write_text(sample.read_text().replace("[96, 16, 64]", tile))
        module = ck.compile(source, "gfx942", tuning_db=database)
        assert tile in module.compilation.schedules()[0]
        images.add(bytes(module))
    assert len(images) == 3
    database.write_text(sample.read_text().replace("[96, 16, 64]", "[96, 17, 64]"))
    with pytest.warns(UserWarning, match="is passed over"):
        assert bytes(ck.compile(source, "gfx942", tuning_db=database)) in images


def test_an_operator_reads_a_tuning_database(tmp_path):
    (database := tmp_path / "broken.json").write_text("{")
    with pytest.raises(ck.CompileError, match=r"broken\.json"):
        ck.gemm(np.ones((8, 8), np.float16), np.ones((8, 8), np.float16), tuning_db=database)


def test_nvidia_targets_give_ptx(monkeypatch):
    module = ck.compile(SOURCE, "sm_90a")
    assert ck.load(bytes(module)).target == "sm_90a"
    assert ".entry" in module.compilation.assembly()
    monkeypatch.setattr(ck._devices, "host_gpus", list)
    with pytest.raises(ck.DeviceError, match="needs an NVIDIA GPU"):
        module.both(np.zeros((4, 3), np.int32), 0.5, 1)
