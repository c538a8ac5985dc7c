"""ck-run --tune, and the database that it writes and the compiler reads."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from oracle import Gemm
from programs import Program, single_product

from tools import AS_GPU, BUILD, ROOT, Tools, execute

SAMPLE = ROOT / "test/Inputs/tuning/version-1.json"
SAMPLE_PROGRAM = SAMPLE.with_suffix(".mlir")


def gemm(m=256, **options):
    return single_product(Gemm("mk,nk->mn", {"m": m, "n": 128, "k": 256}), *["f16"] * 3, **options)


def tune(tools, program, database, *options, budget=2, **keywords):
    search = "--tune", f"--tune-budget={budget}", f"--tuning-db={database}"
    return tools.reported_run(program, *search, *options, **keywords)


def entries(database):
    return json.loads(database.read_text())["entries"]


def apply(database, program=SAMPLE_PROGRAM, target="gfx942", status=0):
    passes = f"--ck-set-target=target={target}", f"--ck-apply-tuning=database={database}"
    return execute(BUILD / "bin/ck-opt", program, *passes, status=status)


def test_the_winner_is_the_fastest_and_is_compiled_again(tools, tmp_path):
    database = tmp_path / "tuned.json"
    done = tune(tools, gemm(), database, "--verify", budget=6)
    [search], [entry] = tools.report["tuning"], entries(database)
    assert re.findall(r"^ +(\d)/6 +[\d.]+ us  #ck", done.out, re.M) == list("123456")
    assert "modelled" in done.out and entry["timing"] == "modelled"
    assert tools.report["results"][0]["verification"]["compared"] == 256 * 128
    # The first that is listed is the default, and gives it its name.
    assert len(search["candidates"]) == 6 and "tile" in search["candidates"][0]["schedule"]
    best = min(search["candidates"], key=lambda candidate: candidate["seconds"])
    assert (entry["schedule"], entry["seconds"]) == (best["schedule"], best["seconds"])
    assert len({re.search(r"tile = \[.*?\]", c["schedule"])[0] for c in search["candidates"]}) >= 3

    # Any of the candidates, once in the file, gives the kernel that was timed.
    slowest = max(search["candidates"], key=lambda candidate: candidate["seconds"])
    assert slowest["seconds"] > search["default_seconds"]
    database.write_text(database.read_text().replace(best["schedule"], slowest["schedule"]))
    tools.reported_run(gemm(name="other"), "--time-only", f"--tuning-db={database}")
    assert tools.report["modelled"]["seconds_per_call"] == slowest["seconds"]
    tools.reported_run(tools.compile(gemm(), f"gfx942 tuning-db={database}"), "--time-only")
    assert tools.report["modelled"]["seconds_per_call"] == slowest["seconds"]


def test_fixed_fields_stay(tools):
    program = gemm(schedule="waves = [2, 1], split_k = 2")
    for target in ("gfx942", "sm_90a"):
        key, *schedules = tools.ck_run(
            program, "--list-schedules", f"--target={target}"
        ).out.splitlines()
        assert key.startswith("// ck.gemm mk,nk->mn")
        assert len(set(schedules)) == len(schedules) > 5
        assert all("waves = [2, 1]" in line and "split_k = 2" in line for line in schedules)


def test_two_products_of_dynamic_shape(tools, tmp_path):
    program = Program()
    x = program.argument("f16", (300, 64), [0])
    for n, k in ((96, 64), (32, 96)):
        problem = Gemm("mk,nk->mn", {"m": 300, "n": n, "k": k})
        x = program.product(problem, x, program.argument("f16", (n, k)), "f16", dynamic=[0])
    program.returns(x)
    tune(tools, program, tmp_path / "tuned.json", *program.inputs, budget=1)
    assert len(entries(tmp_path / "tuned.json")) == 2


def test_measured_times_outrank_modelled_ones(tools, tmp_path):
    database = tmp_path / "tuned.json"
    search = "--tune", "--tune-budget=2", f"--tuning-db={database}"
    assert "by measured time" in tools.ck_run(gemm(32), *AS_GPU, *search).out
    before = database.read_bytes()
    assert "not kept" in tune(tools, gemm(32), database, budget=1).out
    assert database.read_bytes() == before


def test_tuners_share_a_file_and_keep_what_it_has(tmp_path):
    database, sample = tmp_path / "tuned.json", json.loads(SAMPLE.read_text())
    sample["entries"][0]["note"] = "größer"
    database.write_text(json.dumps(sample))

    def run(m):
        (tmp_path / str(m)).mkdir()
        tune(Tools(tmp_path / str(m)), gemm(m), database, budget=1)

    with ThreadPoolExecutor() as pool:
        list(pool.map(run, (16, 32, 48)))
    assert len(entries(database)) == 5
    assert all(entry in entries(database) for entry in sample["entries"])


@pytest.mark.parametrize("form", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_version_1_is_read(tmp_path, form):
    database = tmp_path / "copy.json"
    database.write_bytes(form(SAMPLE.read_text()).encode())
    done = apply(database, target="gfx942:xnack-")
    assert not done.err
    assert re.findall("#ck.schedule<.*?>", done.out) == [e["schedule"] for e in entries(SAMPLE)]
    assert "tile =" not in apply(database, target="gfx90a").out


@pytest.mark.parametrize(
    ("wrong", "reason"), [("[96, 17, 64]", "cannot meet"), ("[96, 16, 64], tide = 1", "tide")]
)
def test_a_schedule_that_cannot_be_met_is_passed_over(tools, tmp_path, wrong, reason):
    database = tmp_path / "stale.json"
    database.write_text(SAMPLE.read_text().replace("[96, 16, 64]", wrong))
    done = apply(database)
    assert re.search(f"warning: .* is passed over: .*{reason}", done.err)
    assert re.findall(r"tile = \[\d+", done.out) == ["tile = [32"]
    tools.verify(SAMPLE_PROGRAM, "--function=gemm", f"--tuning-db={database}")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "has version 2, from a later release"),
        ('"version": 1,', '"version": 1', "is not JSON: [4:"),
        ("ck-mlir tuning", "some other", "its 'format' is not"),
        ('"target"', '"chip"', "entry 1 needs the text 'target'"),
    ],
)
def test_a_bad_file_is_refused_and_left_alone(tools, tmp_path, old, new, message):
    database, text = tmp_path / "bad.json", SAMPLE.read_text().replace(old, new)
    database.write_text(text)
    for done in (apply(database, status=1), tune(tools, gemm(), database, status=1)):
        assert f"'{database}'" in done.err and message in done.err
        assert "tuning product" not in done.out
    assert database.read_text() == text


def test_misuse(tools, tmp_path):
    database = tmp_path / "tuned.json"
    assert "No such file" in tools.ck_run(gemm(), f"--tuning-db={database}", status=1).err
    assert "at least 1" in tune(tools, gemm(), database, budget=0, status=1).err
    assert "program's source" in tune(tools, tools.compile(gemm()), database, status=1).err
    done = tune(tools, gemm(), tmp_path / "missing/tuned.json", status=1)
    assert "cannot write" in done.err and "tuning product" not in done.out
    assert not database.exists()
