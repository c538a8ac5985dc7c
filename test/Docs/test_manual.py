"""The manual's examples run, its links lead somewhere, and its references are current."""

import itertools
import os
import re
import runpy
import shutil
import sys

import numpy as np
import pytest

from tools import BUILD, ROOT, execute

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
OP_PAGES = [ROOT / "docs/ops.md", ROOT / "docs/tile-ops.md"]
COMMAND = r"^ {4,}((?:ck-[a-z]+|mlir-opt|iree-[a-z-]+) (?:.*\\\n)*.*)$"
# They tune, profile or need IREE.
LONG = {"ck-profiler", "embedding", "tuning"}
CONV = ROOT / "examples/quantization/conv2d_fwd_bias_relu_perchannel_quantization.mlir"


def list_examples(page):
    """Each fenced block as (language, text), and each command of a tool as ("sh", text)."""
    pattern = rf"^```(\S*)\n((?s:.*?))^```$|{COMMAND}"
    found = re.finditer(pattern, page.read_text(), re.M)
    return [("sh", match[3]) if match[3] else (match[1], match[2]) for match in found]


def find_block(page, language):
    return next(text for kind, text in list_examples(ROOT / page) if kind == language)


def imports_torch(text):
    return "import torch\n" in text


def add_files(folder, page):
    """What examples name without showing it."""
    for name in ("examples", "workloads"):
        (folder / name).symlink_to(ROOT / name)
    (folder / "build").symlink_to(BUILD)
    (folder / "conv.mlir").write_text(find_block("README.md", "mlir"))
    shutil.copy(ROOT / "examples/gated.mlir", folder / "gemm.mlir")
    shutil.copy(ROOT / "examples/gated.mlir", folder / "program.mlir")
    for name in ("model.mlir", "exported.mlir"):
        shutil.copy(ROOT / "examples/embedding/model.mlir", folder / name)
    if page.stem in ("ck-run", "tuning"):
        run(folder, "ck-opt --ck-pipeline conv.mlir | ck-translate --mlir-to-hsaco -o conv.hsaco")

    source = (folder / ("model.mlir" if page.stem == "embedding" else "conv.mlir")).read_text()
    signature = source[source.index("func.func") :].partition(")")[0]
    for name, shape, kind, bits in re.findall(r"%(\w+): tensor<([\dx]+)x(.)(\d+)>", signature):
        np.save(folder / name, np.ones([*map(int, shape.split("x"))], f"{kind}{int(bits) // 8}"))


def run(folder, command):
    tools = shutil.which("mlir-opt-22") or shutil.which("mlir-opt")
    folders = BUILD / "bin", os.path.split(os.path.realpath(tools))[0], os.environ["PATH"]
    # IREE is given the simulator as the manual says.
    simulator = f"--hip_dylib_path=file:{BUILD}/lib/libckhipsim.so"
    command = command.replace("iree-run-module", f"iree-run-module {simulator}")
    environment = os.environ | {
        "PATH": os.pathsep.join(map(str, folders)),
        "PYTHONPATH": str(BUILD / "python"),
        "XDG_CACHE_HOME": str(folder / "cache"),
    }
    execute("bash", "-eo", "pipefail", "-c", command, cwd=folder, env=environment)


def mark(page):
    return pytest.param(page, id=page.stem, marks=[pytest.mark.full] * (page.stem in LONG))


@pytest.mark.parametrize("page", [mark(p) for p in PAGES if p not in OP_PAGES and list_examples(p)])
def test_commands_and_programs(tmp_path, page):
    add_files(tmp_path, page)
    script, commands = "", []
    for language, text in list_examples(page):
        if language == "mlir" and "return" in text:
            name = re.match(r"// (\S+\.mlir)$", text, re.M)
            (tmp_path / (name := name[1] if name else "example.mlir")).write_text(text)
            run(tmp_path, f"ck-opt --ck-pipeline {name} -o /dev/null")
        elif language == "sh":
            # A command may read what the Python before it wrote.
            if re.search(r'open\("\w+\.mlir", "w"\)', script):
                commands.append(text)
            else:
                run(tmp_path, text)
        elif language == "python" and not imports_torch(text):
            script += text
    if script:
        (tmp_path / "example.py").write_text(script)
        run(tmp_path, f"{sys.executable} example.py")
    for command in commands:
        run(tmp_path, command)


TORCH_EXAMPLES = [
    pytest.param(text, id=page.stem)
    for page in PAGES
    for kind, text in list_examples(page)
    if kind == "python" and imports_torch(text)
]


@pytest.mark.full
@pytest.mark.parametrize("text", TORCH_EXAMPLES)
def test_programs_that_need_pytorch(tmp_path, text):
    """Each stands alone, and checks its own results."""
    (tmp_path / "example.py").write_text(text)
    run(tmp_path, f"{sys.executable} example.py")


EXCERPTS = [text for kind, text in list_examples(ROOT / "docs/architecture.md") if kind == "text"]


@pytest.mark.parametrize("excerpt", EXCERPTS, ids=lambda text: text.split()[2])
def test_the_tour_is_current(excerpt):
    title, _, shown = excerpt.partition("\n")
    flags = "--ck-pipeline", f"--mlir-print-ir-after={title.removeprefix('// after ')}"
    source = find_block("docs/architecture.md", "mlir").encode()
    rest = execute(BUILD / "bin/ck-opt", *flags, "--mlir-disable-threading", input=source).err
    for piece in re.split(r"\.\.\.|\n", shown):
        assert piece.strip() in rest
        rest = rest[rest.index(piece.strip()) + len(piece.strip()) :]


def test_the_launch_plan_is_read(tools):
    text = "// ck.plan: " + find_block("docs/launch-plan.md", "json").replace("\n", "")
    assert '"double_0"' in tools.ck_run(text, "--print-plan").out


def test_the_tuning_database_is_applied(tools):
    (path := tools.new_path(".json")).write_text(find_block("docs/tuning.md", "json"))
    types = "tensor<256x512xf16>", "tensor<128x512xf16>", "tensor<256x128xf32>"
    program = """func.func @f(%a: {0}, %b: {1}) -> {2} {{
      %c = ck.gemm "mk,nk->mn" %a, %b : {0}, {1} -> {2}
      %d = ck.activation relu %c : {2}
      return %d : {2} }}""".format(*types)
    done = execute(BUILD / "bin/ck-opt", f"--ck-apply-tuning=database={path}", tools.file(program))
    assert "tile = [64, 32, 64]" in done.out


def test_the_library_example_compiles():
    include, _, body = find_block("docs/library.md", "c++").partition("\n")
    source = f"{include}\n#include <iostream>\n"
    source += f"void f(void *a, void *b, void *c, long m, long n, long k, void *stream) {{{body}}}"
    folders = f"-I{ROOT}/include", f"-I{ROOT}/library/include"
    execute("g++", "-std=c++17", "-fsyntax-only", *folders, "-xc++", "-", input=source.encode())


OP_EXAMPLES = [text for page in OP_PAGES for kind, text in list_examples(page) if kind == "mlir"]


@pytest.mark.parametrize(
    "text", OP_EXAMPLES, ids=lambda text: re.search(r"ck(_tile)?\.\w+", text)[0]
)
def test_op_example(text):
    """What it uses becomes arguments, whose types the parser's complaints reveal."""
    defined = re.findall(r"^[^=\"\n]*=|\^.*|%\w+ = |kernel \(.*?\)", text, re.M)
    types = dict.fromkeys(re.findall(r"%\w+", text), "none")
    for name in re.findall(r"%\w+", " ".join(defined)):
        types.pop(name, None)
    for _ in range(len(types) + 1):
        arguments = ", ".join(f"{name}: {kind}" for name, kind in types.items())
        source = f"func.func @f({arguments}) {{\n{text}return }}".encode()
        error = execute(BUILD / "bin/ck-opt", input=source, status=None).err
        if not (wanted := re.search(r"'(%\w+)' expects different type.*: '(.*)' vs", error)):
            break
        types[wanted[1]] = wanted[2]
    assert not error or "op expects parent op" in error


def test_the_references_are_current():
    for path, text in runpy.run_path(ROOT / "scripts/reference.py")["make_pages"]().items():
        is_current = path.read_text() == text
        assert is_current, f"run 'python scripts/reference.py' to bring {path.name} up to date"


def list_anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_paths(page):
    text = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in list_anchors(target), f"{file}#{anchor}"
    folders = "bench|cmake|examples|include|lib|python|scripts|test|tools|workloads"
    paths = re.findall(rf"`((?:{folders})/[\w./-]*)`", text)
    assert list(itertools.filterfalse(lambda path: (ROOT / path).exists(), paths)) == []
