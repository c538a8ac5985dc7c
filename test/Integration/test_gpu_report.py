"""bench/gpu_report.py, with the simulator in the place of a card."""

import os
import re
import sys

import pytest

from tools import BUILD, ROOT, execute


def report(folder, library, status, *parts):
    (table := folder / "tiny.csv").write_text("name,m,n,k,layout_a,layout_b\nx,32,32,32,row,col\n")
    execute(
        *(sys.executable, ROOT / "bench/gpu_report.py", f"--hip-library={BUILD / library}"),
        *("--tests=test_the_readme_program or test_gated", "--table", table, "--instances=2"),
        *("--output", folder / "report.md", "--random=2", "--layers=softmax/512x768"),
        *("--parts", "integration", "graphs", "tables", *parts),
        env=os.environ | {"CK_SIM_TARGET": "gfx1100"},
        status=status,
    )
    return (folder / "report.md").read_text()


@pytest.mark.full
def test_a_good_card_passes(tmp_path):
    text = report(tmp_path, "lib/libckhipsim.so", 0, "tiles", "layers")
    assert text.startswith("# ck-mlir on gfx1100")
    assert "2 runs were repeated on the GPU" in text
    assert "2 of 2 graphs passed" in text and "## Tile kernels: passed" in text
    assert re.search(r"^\| softmax/512x768xf16( \| [\d.e+-]+){3} \|$", text, re.M)
    assert re.search(r"^\| x( \| [\d.e+-]+){5} \| tile = ", text, re.M)


@pytest.mark.full
def test_a_card_that_computes_nothing_fails(tmp_path):
    text = report(tmp_path, "test/Runner/libIdleHip.so", status=1)
    assert "2 failed" in text
    assert "## Random graphs: FAILED" in text
    assert "## tiny.csv: FAILED" in text
    assert "is wrong" in text
