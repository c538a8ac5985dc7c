"""With line tables, a finding names the line of the user's program."""

import os
import re

import pytest

from tools import BUILD, ROOT, execute

INPUTS = ["--input=300x300", "--input=1"]


def compile_with_lines(tools, path, target="gfx942"):
    code_object = tools.new_path(".hsaco")
    options = f"--ck-pipeline=target={target}", "--mlir-print-debuginfo"
    lowered = execute(BUILD / "bin/ck-opt", *options, path).stdout
    options = "--mlir-to-hsaco", "--line-tables", "-o", code_object
    execute(BUILD / "bin/ck-translate", *options, input=lowered)
    return code_object


def test_finding_names_the_line(tools, source):
    """The simulator is told to take a wave as endless after a few instructions."""
    path, env = tools.file(source), os.environ | {"CK_SIM_INSTRUCTION_LIMIT": "20"}
    line = 1 + next(n for n, text in enumerate(source.splitlines()) if "ck.map" in text)
    place = re.compile(rf"endless-kernel: .*` \(\S*{path.name}:{line}\)")

    def find(program, *options):
        return tools.ck_run(program, *INPUTS, "--device=sim", *options, status=2, env=env).err

    assert place.search(find(path, "--line-tables"))
    assert place.search(find(compile_with_lines(tools, path)))
    plain = find(path)
    assert "endless-kernel" in plain
    assert f"{path.name}:" not in plain


def test_compressed_tables_and_a_false_size(tools, source):
    path, env = tools.file(source), os.environ | {"CK_SIM_INSTRUCTION_LIMIT": "20"}
    code_object = compile_with_lines(tools, path)
    execute("llvm-objcopy", "--compress-debug-sections=zlib", code_object)

    def find():
        return tools.ck_run(code_object, *INPUTS, "--device=sim", status=2, env=env).err

    assert f"{path.name}:" in find()
    # An Elf64_Chdr of zlib, whose third field is the size, and the stream's first byte.
    header = rb"(?s)(?<=\x01\0{7})..\0{6}(?=\x01\0{7}\x78)"
    damaged, count = re.subn(header, (1 << 62).to_bytes(8, "little"), code_object.read_bytes())
    assert count
    code_object.write_bytes(damaged)
    finding = find()
    assert "endless-kernel" in finding
    assert f"{path.name}:" not in finding


def test_code_object_cannot_get_them_later(tools, code_object):
    done = tools.ck_run(code_object, *INPUTS, "--line-tables", status=1)
    assert "--line-tables needs the program's source" in done.err


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_results_stay_right(tools, target):
    path = ROOT / "examples/quantization/conv2d_fwd_bias_relu_perchannel_quantization.mlir"
    tools.reported_run(path, f"--target={target}", "--line-tables", "--verify", "--sample=2")
    assert tools.report["results"][0]["verification"]["compared"] > 0
