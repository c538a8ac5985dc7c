"""bench/compare.py, on rows small enough for a test."""

import csv
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import traffic
from chart import draw_speeds
from comparison.machine import Machine
from comparison.problems import CHECKED, Case, forward, read_workloads
from comparison.triton_peer import Triton

from tools import ROOT


def compare(build_dir, folder, *options):
    command = [sys.executable, ROOT / "bench/compare.py", "--build", build_dir, "--output", folder]
    rows = "--rows=bert_base_proj|yolov10n_g256_i20_f3"
    subprocess.run([*command, "--target=gfx942", "--type=f16", rows, *options], check=True)
    with (folder / "comparison.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def read_labels(path):
    return {text.text for text in ElementTree.parse(path).findall(".//{*}text")}


def test_a_chart_keeps_names_as_text(tmp_path):
    names = {"a<b & $c^$": 0.5, "_x": 2}
    draw_speeds(tmp_path / "chart.svg", "Speed", {"gfx942": {"GEMM": names}})
    assert {*names, "Speed", "gfx942", "GEMM"} <= read_labels(tmp_path / "chart.svg")


def test_fewest_bytes_leave_out_what_a_stride_skips():
    conv = forward(1, 2, 8, 4, (1, 1), (6, 6), (2, 2), (1, 1), (0, 0), (0, 0))
    assert Case(conv, "gfx942", "f16").fewest_bytes == 2 * (2 * 9 * 4 + 8 * 4 + 2 * 9 * 8)
    assert len(read_workloads()) == 123


@pytest.mark.parametrize(
    "operator",
    traffic.select("/512x768|1024x32000|8x131072|groupnorm 2x|mean|max_pool |permute"),
    ids=lambda o: o.name,
)
def test_memory_bound_operators_move_each_byte_once(operator):
    assert 0.99 < traffic.measure(operator, "gfx942")[0] <= 1.1


def test_ours_alone(build_dir, tmp_path):
    gemm, conv = compare(build_dir, tmp_path, "--only-ours")
    assert (gemm["kind"], conv["kind"]) == ("gemm", "conv")
    assert float(gemm["ours_modelled_us"]) > 2
    assert not gemm["modelled_speed"]


@pytest.mark.full
def test_the_tuned_column(build_dir, tmp_path):
    for row in compare(build_dir, tmp_path, "--only-ours", "--tune=3"):
        assert float(row["modelled_default_over_tuned"]) >= 1
    assert "Default over tuned, geometric mean" in (tmp_path / "comparison.md").read_text()


def test_tiles_are_compared_with_published_winners(build_dir):
    command = [sys.executable, ROOT / "bench/tiles.py", "--build", build_dir, "--every=200"]
    last = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split("\n")[
        -2
    ]
    assert last.startswith("| All | 10 |")


@pytest.mark.full
def test_with_the_peers(build_dir, tmp_path):
    for row in compare(build_dir, tmp_path):
        ours, *peers = (float(row[f"{who}_modelled_us"]) for who in ("ours", "triton", "iree"))
        assert float(row["modelled_speed"]) == pytest.approx(min(peers) / ours, rel=0.01)
    assert {"bert_base_proj", "yolov10n_g256_i20_f3_s1"} <= read_labels(tmp_path / "comparison.svg")


@pytest.mark.full
def test_wrong_launch_of_a_peer_is_noticed(build_dir):
    machine, case = Machine(build_dir), Case(CHECKED[0], "gfx942", "f16")
    executable = Triton().list_checked(case)[0]
    assert machine.is_right(case, executable)
    executable["steps"][0]["grid"][0] -= 1
    assert not machine.is_right(case, executable)


def test_cliffs_are_set_beside_their_twins():
    command = [sys.executable, ROOT / "bench/cliffs.py", "--rows=OCP fp8/Qwen-3 32B, 16"]
    out = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    [row] = [line for line in out.splitlines() if "Qwen" in line]
    time, twin, ratio = map(float, row.split("|")[3:6])
    assert time != twin and ratio == pytest.approx(time / twin, abs=0.02)
