"""bench/nvidia.py, with the simulator in the place of a GPU."""

import json
import os
import sys

import pytest

from tools import BUILD, ROOT, execute

pytestmark = pytest.mark.full

SIMULATOR = f"--simulator={BUILD}/lib/libckhipsim.so"
IDLE = f"--simulator={BUILD}/test/Runner/libIdleHip.so"
CASES = (
    r"gated|zero_points|i32_binary|constants|f16_result_odd|dynamic/i8_conv_bwd_data_c13"
    r"|gemm_copy_engine|random/[0-5]$"
)


@pytest.fixture
def script(tmp_path):
    """Runs a command, and gives its output and its records."""

    def run(command, *words, status=0):
        done = execute(
            *(sys.executable, ROOT / "bench/nvidia.py", command, "--target=gfx942", *words),
            f"--output={tmp_path}",
            env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")},
            status=status,
        )
        return done.out, json.loads((tmp_path / f"{command}.json").read_text())

    return run


def test_right_programs_pass(script):
    _, records = script("check", SIMULATOR, f"--filter={CASES}")
    assert records.pop("schedules/gemm_copy_engine")["refused"]
    assert len(records) == 12
    for record in records.values():
        assert record["compared"]
        assert not record["error"] and not record["unbounded"]


def test_a_card_that_computes_nothing_fails(script):
    _, records = script("check", IDLE, "--filter=gated|f16_result_odd", status=1)
    assert ["wrong" in record["error"] for record in records.values()] == [True, True]
    _, records = script("time", IDLE, "--filter=tiny/(gemm|i8)", "--peers=none", status=1)
    assert ["wrong" in record["ours"][""]["error"] for record in records.values()] == [True, True]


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


def test_rows_are_timed_beside_peers_that_compute_the_same(script, tmp_path):
    given = tmp_path / "given.json"
    given.write_text(json.dumps({"tiny/gemm": ["split_k = 2", "tile = [7, 7, 7]"]}))
    out, records = script(
        "time", SIMULATOR, "--filter=tiny/", "--peers=eager", f"--schedules={given}"
    )
    assert "say nothing of a GPU" in out
    assert len(records) == 13
    for record in records.values():
        assert {run["error"] for run in record["peers"].values()} == {""}
    runs = json.loads((tmp_path / "schedules.json").read_text())
    assert [run["schedule"] for run in runs if run["row"] == "tiny/gemm"] == ["", "split_k = 2"]
    chart = (tmp_path / "time.svg").read_text()
    assert all(f">{name.partition('/')[2]}<" in chart for name in records)
