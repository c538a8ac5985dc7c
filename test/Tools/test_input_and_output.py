"""Every tool reads programs as users save them, and replaces its output whole or not at all."""

import json
import resource
import signal
import subprocess

import pytest

from tools import BUILD, ROOT, execute

SOURCE = (ROOT / "test/Inputs/code-objects/small.mlir").read_text()
OPT, TRANSLATE, IREE, RUN = (BUILD / f"bin/ck-{x}" for x in ("opt", "translate", "iree", "run"))
FILTERS = {"opt": [OPT], "translate": [TRANSLATE, "--mlir-to-hsaco"], "iree": [IREE]}
DEEP = 100_000


@pytest.fixture(scope="module")
def lowered():
    return execute(OPT, "--ck-pipeline", input=SOURCE.encode()).out


@pytest.fixture(params=FILTERS)
def tool(request, lowered):
    """A command, and a program that it takes."""
    return FILTERS[request.param], lowered if request.param == "translate" else SOURCE


def test_every_form_of_a_program_gives_the_same_bytes(tool):
    command, text = tool
    windows = "\ufeff" + text.replace("\n", "\r\n")
    bytecode = execute(OPT, "--emit-bytecode", input=text.encode()).stdout
    expected = execute(*command, input=text.encode()).stdout
    for form in (windows.encode(), windows.encode("utf-16-le"), bytecode):
        assert execute(*command, input=form).stdout == expected


def test_bytecode_with_a_widely_aligned_resource(tools):
    blob = "0x00010000" + "".join(f"{i:02}000000" for i in range(4))
    text = SOURCE.replace("dense<[1, 20, 300, 4000]>", "dense_resource<b>")
    text += f'{{-# dialect_resources: {{ builtin: {{ b: "{blob}" }} }} #-}}'
    bytecode = execute(OPT, "--emit-bytecode", input=text.encode()).stdout
    done = execute(RUN, "-", "--input=2x4", "--input=3", "--verify", input=bytecode)
    assert "8 elements exactly" in done.out


def test_a_failure_spares_the_old_output(tool, tmp_path):
    command, text = tool
    folder = tmp_path / "100% 'é'"
    folder.mkdir()
    (output := folder / "out").write_text("old")
    output.chmod(0o660)

    def run(text, path=output, **options):
        return execute(*command, "-o", path, input=text.encode(), **options)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    assert "<stdin>:1:" in run("func.func @(", status=1).err
    assert "cannot write" in run(text, status=1, preexec_fn=limit_file_size).err
    assert "No space" in run(text, "/dev/full", status=1).err
    assert output.read_text() == "old"
    run(text)
    assert output.read_bytes() == run(text, "-").stdout
    assert output.stat().st_mode & 0o777 == 0o660
    assert list(folder.iterdir()) == [output]


def test_a_kill_leaves_nothing_behind(tools):
    """ck-run has written the result, and is held up on a pipe that nobody empties."""
    (folder := tools.folder / "results").mkdir()
    (output := folder / "y.npy").write_text("old")
    program = ROOT / "examples/gated.mlir"
    command = [RUN, program, "--device=sim", "--output", output, "--trace=/dev/stderr"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, bufsize=0, pipesize=4096) as process:
        assert process.stderr.read(1) == b"{"
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert list(folder.iterdir()) == [output]
    assert output.read_text() == "old"


def with_attribute(text):
    return f"module attributes {{a.b = {text}}} {{}}"


NESTED = {
    "regions": lambda n: "module {" * n + "}" * n,
    "arrays": lambda n: with_attribute("[" * n + "]" * n),
    "types": lambda n: with_attribute("tuple<() -> (" * (n // 2) + "i1" + ")>" * (n // 2)),
    "negations": lambda n: with_attribute(f"affine_map<(d) -> ({'- ' * n}d)>"),
    "sums": lambda n: with_attribute(f"affine_map<(d)[s] -> (d{' mod s + d' * (n // 2)})>"),
    "aliases": lambda n: (
        "#a0 = 1\n" + "".join(f"#a{i + 1} = [#a{i}]\n" for i in range(n)) + with_attribute(f"#a{n}")
    ),
}


@pytest.mark.parametrize("kind", NESTED)
def test_nesting_is_limited(kind):
    def give_little_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))

    execute(OPT, input=NESTED[kind](250).encode(), preexec_fn=give_little_stack)
    for command in [*FILTERS.values(), [RUN, "-"]]:
        error = execute(*command, input=NESTED[kind](DEEP).encode(), status=1).err
        assert "<stdin>:" in error
        assert "nests deeper than the limit of 256" in error


def test_a_results_number_is_limited():
    text = b"func.func @f() -> f32 { return %x#2147483648 : f32 }"
    assert ":1:34: a result's number can be at most" in execute(OPT, input=text, status=1).err


def test_brackets_that_do_not_nest_are_not_counted():
    sets = ", ".join(["affine_set<(d) : (d <= 4, d >= -1, d < = 9)>"] * 300)
    brackets = "([{<" * 300
    text = f"// {brackets}\n" + with_attribute(f'[{sets}, "\\"{brackets}"]')
    execute(OPT, input=text.encode())


@pytest.mark.parametrize("place", ["document", "schedule"])
def test_nesting_in_a_tuning_database(tools, place):
    sample = ROOT / "test/Inputs/tuning/version-1"
    database = json.loads(sample.with_suffix(".json").read_text())
    database["entries"][1]["schedule"] = "[" * DEEP
    path = tools.new_path(".json")
    path.write_text("[" * DEEP if place == "document" else json.dumps(database))
    flag = f"--ck-apply-tuning=database={path}"
    done = execute(OPT, flag, sample.with_suffix(".mlir"), status=int(place == "document"))
    assert "nests deeper than the limit" in done.err


@pytest.mark.parametrize("name", ['a "b" \\ c\n', "свёртка 卷积", "0", "%s{0}", "*/", ""])
def test_names_stay_text(tools, name):
    escaped = "".join(f"\\{byte:02X}" for byte in name.encode())
    program = SOURCE.replace("@affine", f'@"{escaped}"')
    tools.verify(program, "--input=2x4", "--input=3", f"--function={name}")
    assert tools.report["function"] == name
    for target in ("gfx942", "sm_80"):
        plan = json.loads(tools.ck_run(program, "--print-plan", f"--target={target}").out)
        assert plan["functions"][0]["name"] == name


def test_a_redirected_standard_output_is_not_replaced(tools):
    log = tools.new_path(".log")
    script = '(echo head; "$0" "$1" -o /dev/stdout; echo tail) >> "$2"'
    execute("bash", "-c", script, OPT, tools.file(SOURCE), log)
    first, *middle, last = log.read_text().splitlines()
    assert (first, last) == ("head", "tail")
    assert "func.func" in "".join(middle)


def test_a_dangling_link_gets_its_file(tools, tmp_path):
    (link := tmp_path / "link").symlink_to("file")
    execute(OPT, tools.file(SOURCE), "-o", link)
    assert link.is_symlink()
    assert "func.func" in (tmp_path / "file").read_text()


def test_two_outputs_cannot_share_a_file(tools, tmp_path):
    outputs = f"--output={tmp_path}/same", f"--report={tmp_path}/./same"
    done = tools.ck_run(SOURCE, "--input=2x4", "--input=1", *outputs, status=1)
    assert "is named for two outputs" in done.err
    assert not (tmp_path / "same").exists()


def test_a_tuning_database_with_a_number_that_overflows(tools):
    entry = '{"target": "gfx942", "product": "p", "schedule": "s", "notes": [{"x": 8e506}]}'
    text = f'{{"format": "ck-mlir tuning database", "version": 1, "entries": [{entry}]}}'
    (path := tools.new_path(".json")).write_text(text)
    done = execute(OPT, f"--ck-pipeline=tuning-db={path}", tools.file(SOURCE), status=1)
    assert "entry 1 has a number that is too large" in done.err
