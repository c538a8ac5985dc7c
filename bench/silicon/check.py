"""Checks programs against the reference, plainly or under compute-sanitizer."""

import json
import re
import subprocess
import sys
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch

from .call import GUARD_BYTES, Call
from .folder import Entry, Folder
from .pool import Record, Work, run_all
from .reference import Reference
from .report import format_table
from .runtime import Device, Module, RefusedError

SHOWN_FAILURES = 25


def check_replay(call: Call) -> str:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call.launch()
    # This wipes what a launch that escaped the capture wrote.
    call.reset()
    graph.replay()
    fault = call.find_fault()
    return fault and f"replayed from a graph: {fault}"


def check_entry(device: Device, entry: Entry, options: Namespace) -> Record:
    reference = Reference(entry, "cpu", options.seed)
    try:
        # Guards would hide a stray read from the sanitizer.
        call = Call(
            device, Module(device, entry), reference, 0 if options.sanitized else GUARD_BYTES
        )
        fault = ""
        for repeat in range(options.repeat):
            if fault := call.check():
                fault = f"in run {repeat + 1}: {fault}" if repeat else fault
                break
        replays = entry.group != "random" and not (fault or device.simulator or options.sanitized)
        if replays:
            fault = check_replay(call)
    except RefusedError as error:
        return {"error": str(error)}
    elements = sum(result.low.numel() for result in reference.results)
    counts = {"elements": elements, "unbounded": call.unbounded, "replayed": replays and not fault}
    return {"error": fault, "device": device.name, **counts}


def summarize(entries: Sequence[Entry], records: dict[str, Record]) -> str:
    groups: dict[str, Counter[str]] = {}
    for entry in entries:
        record = records.get(entry.name)
        counts = groups.setdefault(entry.group, Counter())
        if record is None:
            counts["Refused schedule" if entry.is_refused else "Not run"] += 1
            continue
        counts["Failed" if record["error"] else "Passed"] += 1
        counts["Replayed"] += record.get("replayed", 0)
        counts["Elements"] += record.get("elements", 0)
        counts["Without a bound"] += record.get("unbounded", 0)
    titles = ["Passed", "Failed", "Not run", "Refused schedule", "Replayed", "Elements"]
    titles.append("Without a bound")
    lines = [[name, *(counts[title] for title in titles)] for name, counts in groups.items()]
    return format_table(["Group", *titles], lines)


def check(folder: Folder, options: Namespace) -> bool:
    entries = folder.select(options.filter, is_timed=False)[options.first :: options.every]
    records: dict[str, Record] = {
        entry.name: {"error": f"compiling: {entry.error}"}
        for entry in entries
        if entry.error and not entry.is_refused
    }

    def start() -> Work:
        torch.set_num_threads(1)
        device = Device(folder, options.simulator, patience=20 if options.sanitized else 1)
        return lambda task: check_entry(device, entries[task], options)

    tasks = [i for i, entry in enumerate(entries) if not entry.error]
    if options.sanitized:
        work = start()
        for task in tasks:
            print(f"running {entries[task].name}", flush=True)
            records[entries[task].name] = record = work(task)
            print(f"failed: {record['error']}" if record["error"] else "passed", flush=True)
    else:
        for task, record in run_all(start, tasks, options.jobs, 120, options.deadline):
            records[entries[task].name] = record
        (options.output / "check.json").write_text(json.dumps(records, indent=1))

    failed = [entry.name for entry in entries if records.get(entry.name, {}).get("error")]
    for name in failed[:: max(len(failed) // SHOWN_FAILURES, 1)][:SHOWN_FAILURES]:
        print(f"{name}: {' '.join(records[name]['error'].split())[:240]}")
    names = {record["device"] for record in records.values() if "device" in record}
    print(f"\nChecked on {', '.join(names) or 'no device'}\n\n{summarize(entries, records)}")
    return not failed and all(entry.name in records for entry in entries if not entry.is_refused)


def sanitize(folder: Folder, options: Namespace) -> bool:
    """Each tool sees the same cross-section, which several processes share."""
    shares = max(options.jobs // 2, 1)
    count = sum(not e.error for e in folder.select(options.filter, False)[:: options.every])
    shares = min(shares, count)
    runs = []
    for tool in ("memcheck", "racecheck"):
        for share in range(shares):
            log: Path = options.output / f"{tool}-{share}.log"
            command = [
                *("compute-sanitizer", f"--tool={tool}", "--error-exitcode=9", "--print-limit=8"),
                *(sys.executable, sys.argv[0], "check", str(folder.path), "--sanitized"),
                *(f"--filter={options.filter.pattern}", f"--output={options.output}"),
                *(f"--first={share * options.every}", f"--every={shares * options.every}"),
                "--repeat=1",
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
        passed = len(re.findall("^passed$", text, re.M))
        lines.append([tool, count, passed, sum(map(int, totals)), f"{unclean[tool]} of {shares}"])
    print(format_table(["Tool", "Programs", "Right", "Findings", "Failed processes"], lines))
    return not any(unclean.values())
