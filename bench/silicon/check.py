"""Checks programs with `ck-run --verify` and in graphs, or under compute-sanitizer."""

import json
import re
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from project import _tools, ck

from .call import Call, compile_ahead, describe_device, get_words, make_call
from .cases import list_checked
from .entry import Entry
from .pool import Record, Work, run_all
from .report import format_table

SHOWN_FAILURES = 25
# For compiling, running and the CPU reference together.
PATIENCE_SECONDS = 150


def verify(entry: Entry, source: str, options: Namespace) -> Record:
    device = "cuda" if options.target.startswith("sm_") else "hip"
    command = ["ck-run", "-", "--verify", f"--target={options.target}", f"--device={device}"]
    command += [f"--seed={options.seed}", *entry.options]
    command += [f"--hip-library={options.simulator}"] if options.simulator else []
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        done = subprocess.run(
            [*command, f"--report={report}"],
            executable=_tools.find("ck-run"),
            input=source,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        if done.returncode:
            return {"error": done.stderr.strip() or f"ck-run ended with {done.returncode}"}
        counts = [result["verification"] for result in json.loads(report.read_text())["results"]]
    totals = {key: sum(count[key] for count in counts) for key in ("compared", "unbounded")}
    return {"error": "", **totals}


def check_replay(call: Call, entry: Entry) -> str:
    """A graph must write what a launch does."""
    call.launch()
    launched = [get_words(result).clone() for result in call.results]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call.launch()
    # This wipes what a launch that escaped the capture wrote.
    call.poison()
    graph.replay()
    for result, words in zip(call.results, launched, strict=True):
        if "atomics = true" in entry.schedule:
            # The order of its sums differs from run to run.
            is_same = torch.allclose(result, words.view(result.dtype), rtol=2e-3, atol=1e-3)
        else:
            is_same = torch.equal(get_words(result), words)
        if not is_same:
            return "replayed from a graph, its results differ"
    return ""


def check_entry(entry: Entry, options: Namespace) -> Record:
    record: Record = {"error": "", "device": describe_device(options)}
    try:
        if (module := entry.compile(options.target)) is None:
            return record | {"refused": True}
        # The guard bytes of ck-run would hide a stray read from the sanitizer.
        if not options.sanitized:
            record |= verify(entry, module.compilation.source, options)
        if record["error"] or (entry.group == "random" and not options.sanitized):
            return record
        call = make_call(entry, module, options.device)
        if options.sanitized or options.simulator:
            call.launch()
        else:
            record |= {"error": check_replay(call, entry), "replayed": True}
    except (ck.CompileError, ck.ArgumentError) as error:
        return record | {"error": str(error)}
    if options.device == "cuda":
        torch.cuda.synchronize()
    return record


def summarize(entries: Sequence[Entry], records: dict[str, Record]) -> str:
    groups: dict[str, Counter[str]] = {}
    for entry in entries:
        record = records.get(entry.name)
        counts = groups.setdefault(entry.group, Counter())
        if record is None or record.get("refused"):
            counts["Refused schedule" if record else "Not run"] += 1
            continue
        counts["Failed" if record["error"] else "Passed"] += 1
        counts["Replayed"] += record.get("replayed", 0)
        counts["Elements"] += record.get("compared", 0)
        counts["Without a bound"] += record.get("unbounded", 0)
    titles = ["Passed", "Failed", "Not run", "Refused schedule", "Replayed", "Elements"]
    titles.append("Without a bound")
    lines = [[name, *(counts[title] for title in titles)] for name, counts in groups.items()]
    return format_table(["Group", *titles], lines)


def select(options: Namespace) -> list[Entry]:
    if not (entries := list_checked(options.random, options.filter)):
        sys.exit(f"error: no program matches '{options.filter.pattern}'")
    return entries[options.first :: options.every]


def check(options: Namespace) -> bool:
    entries, records = select(options), dict[str, Record]()

    def start() -> Work:
        torch.set_num_threads(1)
        torch.manual_seed(options.seed)
        return lambda task: check_entry(entries[task], options)

    tasks = range(len(entries))
    if options.sanitized:
        work = start()
        for task in tasks:
            print(f"running {entries[task].name}", flush=True)
            records[entries[task].name] = record = work(task)
            outcome = "refused" if record.get("refused") else "ran"
            print(f"failed: {record['error']}" if record["error"] else outcome, flush=True)
    else:
        for task, record in run_all(
            start, tasks, options.jobs, 2 * PATIENCE_SECONDS, options.deadline
        ):
            records[entries[task].name] = record
        (options.output / "check.json").write_text(json.dumps(records, indent=1))

    failed = [entry.name for entry in entries if records.get(entry.name, {}).get("error")]
    for name in failed[:: max(len(failed) // SHOWN_FAILURES, 1)][:SHOWN_FAILURES]:
        print(f"{name}: {' '.join(records[name]['error'].split())[:240]}")
    names = {record["device"] for record in records.values() if "device" in record}
    print(f"\nChecked on {', '.join(names) or 'no device'}\n\n{summarize(entries, records)}")
    return not failed and len(records) == len(entries)


def sanitize(options: Namespace) -> bool:
    """Each tool sees the same cross-section, which several processes share."""
    compile_ahead(entries := select(options), options)
    count = len(entries)
    shares = min(max(options.jobs // 2, 1), count)
    runs = []
    for tool in ("memcheck", "racecheck"):
        for share in range(shares):
            log: Path = options.output / f"{tool}-{share}.log"
            command = [
                *("compute-sanitizer", f"--tool={tool}", "--error-exitcode=9", "--print-limit=8"),
                *(sys.executable, sys.argv[0], "check", "--sanitized"),
                *(f"--filter={options.filter.pattern}", f"--output={options.output}"),
                *(f"--first={share * options.every}", f"--every={shares * options.every}"),
                *(
                    f"--target={options.target}",
                    f"--random={options.random}",
                    f"--seed={options.seed}",
                ),
            ]
            with log.open("w") as file:
                runs.append((tool, log, subprocess.Popen(command, stdout=file, stderr=file)))

    texts = dict.fromkeys(("memcheck", "racecheck"), "")
    unclean: Counter[str] = Counter()
    for tool, log, process in runs:
        try:
            process.wait(max(options.deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            process.terminate()
        unclean[tool] += process.returncode != 0
        texts[tool] += log.read_text(errors="replace")
        log.unlink()
    lines = []
    for tool, text in texts.items():
        (options.output / f"{tool}.log").write_text(text)
        finding = r"^running (\S+)\n((?:=========(?!.*SUMMARY).*\n){1,3}|failed.*\n)"
        for name, found in re.findall(finding, text, re.M)[:6]:
            print(f"{tool}: {name}\n{found[:600]}")
        totals = re.findall(r"SUMMARY: (\d+)", text)
        ran = len(re.findall("^ran$", text, re.M))
        lines.append([tool, count, ran, sum(map(int, totals)), f"{unclean[tool]} of {shares}"])
    print(format_table(["Tool", "Programs", "Ran", "Findings", "Failed processes"], lines))
    return not any(unclean.values())
