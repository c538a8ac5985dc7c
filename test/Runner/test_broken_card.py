"""ck-run on a machine whose card does not open."""

import os

from tools import execute

INPUTS = ["--input=3x5", "--input=1"]
# Shows the process the node of AMD's kernel driver.
NODE = """
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
int access(const char *path, int mode) {
  return strcmp(path, "/dev/kfd") ? faccessat(AT_FDCWD, path, mode, 0) : 0;
}
"""


def test_the_simulator_does_not_silently_stand_in(tools, code_object, tmp_path, monkeypatch):
    library = tmp_path / "node.so"
    execute("g++", "-shared", "-fPIC", "-xc", "-", "-o", library, input=NODE.encode())
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libamdhip64.so").write_text("damaged")
    monkeypatch.setenv("HIP_PATH", str(tmp_path))
    monkeypatch.setenv("LD_PRELOAD", f"{os.environ.get('LD_PRELOAD', '')} {library}")
    refusal = tools.ck_run(code_object, *INPUTS, "--device=auto", status=1).err
    assert "has a GPU, but it does not open" in refusal and "file too short" in refusal
    assert "simulator" in tools.ck_run(code_object, *INPUTS, "--device=sim").out
