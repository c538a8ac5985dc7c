"""Drives the command-line tools, with files in a folder of the test's own."""

import itertools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from struct import pack_into, unpack_from

import numpy as np
from oracle import DTYPES

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CK_BUILD_DIR", ROOT / "build")).resolve()
TARGETS = ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"]
# Makes ck-run treat the simulator as a card, and copy its data there.
AS_GPU = ["--device=hip", f"--hip-library={BUILD}/lib/libckhipsim.so"]


def execute(*command, status=0, **options):
    """Runs a command, which must end with `status` unless that is None."""
    command = [str(word) for word in command]
    done = subprocess.run(command, capture_output=True, **options)
    done.out, done.err = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
    assert status in (None, done.returncode), (
        f"{' '.join(command)}\nended with {done.returncode}:\n{done.out}{done.err}"
    )
    return done


class Tools:
    # ck-run's options for a card, which end with its target, and how many runs it has repeated.
    gpu = ()
    gpu_runs = 0

    def __init__(self, folder, device="sim"):
        self.folder, self.device = Path(folder), device
        self.numbers = itertools.count()
        # The report of the latest run.
        self.report = None

    def new_path(self, suffix):
        return self.folder / f"{next(self.numbers)}{suffix}"

    def file(self, content):
        """Saves a program or an array. A path stays as it is."""
        if isinstance(content, Path):
            return content
        if isinstance(content, np.ndarray | np.generic):
            path = self.new_path(".npy")
            np.save(path, content)
        else:
            path = self.new_path(".mlir")
            path.write_text(str(content))
        return path

    def compile(self, program, target="gfx942"):
        path = self.new_path(".hsaco")
        lowered = execute(
            BUILD / "bin/ck-opt", f"--ck-pipeline=target={target}", self.file(program)
        )
        execute(BUILD / "bin/ck-translate", "--mlir-to-hsaco", "-o", path, input=lowered.stdout)
        return path

    def replace_plan(self, code_object, plan):
        """Appends the plan to the file, and points the section's header at it."""
        image, text = bytearray(code_object.read_bytes()), json.dumps(plan).encode()
        (headers,), (count,) = unpack_from("Q", image, 0x28), unpack_from("H", image, 0x3C)
        for place in range(headers + 0x18, headers + 64 * count, 64):
            if image.startswith(b'{"', unpack_from("Q", image, place)[0]):
                pack_into("QQ", image, place, len(image), len(text))
        changed = self.new_path(".hsaco")
        changed.write_bytes(image + text)
        return changed

    def ck_run(self, program, *options, **keywords):
        return execute(BUILD / "bin/ck-run", self.file(program), *options, **keywords)

    def reported_run(self, program, *options, **keywords):
        path = self.new_path(".json")
        done = self.ck_run(
            program, f"--device={self.device}", "--report", path, *options, **keywords
        )
        self.report = json.loads(path.read_text()) if path.exists() else None
        if self.gpu and done.returncode == 0:
            self.repeat_on_gpu(self.file(program), [str(word) for word in options], keywords)
        return done

    def repeat_on_gpu(self, path, options, keywords):
        """The card's results replace the simulator's, whose report stays for its counters."""
        *gpu, target = self.gpu
        is_ours = target.partition(":")[0] == f"--target={self.report['target']}"
        is_fixed = path.suffix == ".hsaco" or any(word.startswith("--target") for word in options)
        if re.search("--(sample|time-only|trace)", " ".join(options)) or (is_fixed and not is_ours):
            return
        words = [*options, *gpu] if is_fixed else [*options, *gpu, target]
        done = self.ck_run(path, *words, **keywords | {"status": None})
        # A schedule that was written for another chip need not suit this one.
        if is_ours or done.returncode != 1 or not re.search("error:.*schedule", done.err):
            assert done.returncode == 0, f"on the GPU: {' '.join(words)}\n{done.out}{done.err}"
            Tools.gpu_runs += 1

    def run(self, program, inputs, *options, results=1):
        """Returns the result, or the list of several. Python numbers are passed as literals."""
        paths = [self.new_path(".npy") for _ in range(results)]
        words = [f"--input={x if type(x) in (int, float) else self.file(x)}" for x in inputs]
        self.reported_run(program, *words, *(f"--output={path}" for path in paths), *options)
        arrays = []
        for path, entry in zip(paths, self.report["results"], strict=True):
            dtype = DTYPES[re.fullmatch(r"tensor<(?:\d+x)*(.*)>", entry["type"])[1]]
            array = np.load(path)
            arrays.append(array.view(dtype) if array.dtype.kind == "V" else array)
            assert arrays[-1].dtype == dtype
        return arrays[0] if results == 1 else arrays

    def verify(self, program, *options):
        """Compares with the CPU reference, on random data, and returns the report."""
        described = [*getattr(program, "inputs", ()), *getattr(program, "options", ())]
        self.reported_run(program, "--verify", *described, *options)
        assert all(entry["verification"]["unbounded"] == 0 for entry in self.report["results"])
        return self.report

    def reference(self, program, inputs, results=1):
        """For each result, the CPU reference's (least, greatest, whether NaN is allowed)."""
        paths = [self.new_path(".npy") for _ in range(results)]
        files = [self.file(np.asarray(x)) for x in inputs]
        execute(BUILD / "test/Reference/ck-test-reference", self.file(program), *files, *paths)
        bounds = [tuple(np.moveaxis(np.load(path), -1, 0)) for path in paths]
        return bounds[0] if results == 1 else bounds


def disassemble(code_object):
    """Maps each kernel's name to the set of its opcodes."""
    listing = execute(shutil.which("llvm-objdump-22") or "llvm-objdump", "-d", code_object).out
    pieces = re.split(r"^\w+ <(.*)>:$", listing, flags=re.M)
    return {
        name: set(re.findall(r"^\t(\w+)", code, flags=re.M))
        for name, code in zip(pieces[1::2], pieces[2::2], strict=True)
    }
