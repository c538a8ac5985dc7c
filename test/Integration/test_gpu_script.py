"""bench/nvidia.py, with the simulator in the place of a GPU."""

import gzip
import json
import os
import shutil
import sys

import pytest

from tools import BUILD, ROOT, execute

pytestmark = pytest.mark.full

SIMULATOR = f"--simulator={BUILD}/lib/libckhipsim.so"
CASES = r"gated|zero_points|i32_binary|constants|f16_result_odd|random/[0-5]$|tiny/"


def script(*words, status=0):
    return execute(sys.executable, ROOT / "bench/nvidia.py", *words, status=status)


def prepare(folder, *options):
    return script("prepare", folder, f"--build={BUILD}", "--target=gfx942", *options)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    schedules = folder / "given.json"
    schedules.write_text(json.dumps({"tiny/gemm": ["split_k = 2", "tile = [7, 7, 7]"]}))
    done = prepare(folder, f"--filter={CASES}", f"--schedules={schedules}")
    assert "19 programs: 0 failed, 1 schedules cannot be met" in done.out
    return folder


def test_right_programs_pass(prepared, tmp_path):
    script("check", prepared, SIMULATOR, f"--output={tmp_path}")
    records = json.loads((tmp_path / "check.json").read_text())
    assert len(records) == 11
    assert not any(record["error"] or record["unbounded"] for record in records.values())


def test_only_what_changed_is_compiled(prepared):
    times = {file: file.stat().st_mtime_ns for file in prepared.glob("*.gz")}
    prepare(prepared, "--filter=gated")
    assert times == {file: file.stat().st_mtime_ns for file in prepared.glob("*.gz")}


@pytest.mark.parametrize(
    ("name", "right", "wrong", "symptom"),
    [
        ("examples/gated", "arith.addf", "arith.subf", "are wrong"),
        ("types/zero_points", "pad_begin [1, 1] pad_end [1, 1]", None, "are wrong"),
        ("placed/f16_result_odd", "257", "256", "stride"),
    ],
)
def test_a_wrong_kernel_fails_alone(tools, prepared, tmp_path, name, right, wrong, symptom):
    folder = shutil.copytree(prepared, tmp_path / "copy")
    entries = json.loads((folder / "manifest.json").read_text())["entries"]
    entry = next(entry for entry in entries if entry["name"] == name)
    assert right in entry["source"]
    code = tools.compile(entry["source"].replace(right, wrong or "pad_begin [2, 1] pad_end [0, 1]"))
    (folder / f"{entry['key']}.hsaco.gz").write_bytes(gzip.compress(code.read_bytes()))
    script("check", folder, SIMULATOR, "--filter=examples|types|placed", status=1)
    records = json.loads((folder / "results/check.json").read_text())
    assert symptom in records.pop(name)["error"]
    assert [record["error"] for record in records.values()] == ["", ""]


def test_a_crash_or_a_hang_loses_no_other_result():
    from silicon.pool import run_all

    def work(task):
        if task == 1:
            os._exit(3)
        if task == 2:
            raise RuntimeError("an illegal address")
        while task == 3:
            os.read(os.pipe()[0], 1)
        return {"error": ""}

    records = dict(run_all(lambda: work, range(6), 2, 3, float("inf")))
    assert [records[task]["error"] for task in range(6)] == [
        *("", "the process ended with 3", "RuntimeError: an illegal address"),
        *("no answer in 3 s", "", ""),
    ]


def test_rows_are_timed_beside_peers_that_compute_the_same(prepared, tmp_path):
    done = script(
        "time", prepared, SIMULATOR, "--peers=eager", "--schedules", f"--output={tmp_path}"
    )
    assert "say nothing of a GPU" in done.out
    records = json.loads((tmp_path / "time.json").read_text())
    assert len(records) == 6
    for record in records.values():
        assert {run["error"] for run in record["peers"].values()} == {""}
    runs = json.loads((tmp_path / "schedules.json").read_text())
    assert [run["schedule"] for run in runs if run["row"] == "tiny/gemm"] == ["", "split_k = 2"]
    assert (tmp_path / "time.svg").read_text().count("<title>") == 6
