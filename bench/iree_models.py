"""Sets blocks of common networks through ck-iree beside stock IREE, both on the simulator.

python bench/iree_models.py check    runs small ones, and compares the results
python bench/iree_models.py times    models large ones
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from comparison.cache import Json, cached, digest
from comparison.iree_peer import FUSE_PADDING
from comparison.problems import CHIPS
from comparison.report import format_header, format_line
from host import BUILD
from iree_suite.models import list_models

IREE = Path(sys.executable).parent
SIMULATOR = BUILD / "lib/libckhipsim.so"
OPTIMIZE = "--iree-opt-level=O3"
INTEGERS = "--iree-global-opt-enable-qdq-to-integer-math"
CHANNELS_LAST = (
    "--iree-preprocessing-pass-pipeline="
    "builtin.module(util.func(iree-preprocessing-convert-conv-to-channels-last))"
)
# Stock IREE gets the best of these.
SETTINGS = {"defaults": [], "O3": [OPTIMIZE]}
CONVOLUTION_SETTINGS = {
    "O3, fused padding": [OPTIMIZE, FUSE_PADDING],
    "O3, channels last": [OPTIMIZE, FUSE_PADDING, CHANNELS_LAST],
}
INTEGER_SETTINGS = {"O3, integers": [OPTIMIZE, FUSE_PADDING, INTEGERS]}
# Of the largest element: two steps of the int8 model's result.
TOLERANCE = 0.02


@dataclass(frozen=True)
class Runner:
    source: Path
    target: str

    def compile_stock(self, flags: list[str]) -> Path:
        binary = self.source.with_suffix(".vmfb")
        device = "--iree-hal-target-device=hip", f"--iree-rocm-target={CHIPS[self.target].product}"
        command = [IREE / "iree-compile", self.source, "-o", binary, *device, *flags]
        subprocess.run(command, check=True, capture_output=True)  # type: ignore[arg-type]
        return binary

    def compile_ours(self) -> Path:
        binary = self.source.with_suffix(".vmfb")
        options = f"--target={self.target}", f"--iree-compile={IREE}/iree-compile"
        subprocess.run([BUILD / "bin/ck-iree", self.source, "-o", binary, *options], check=True)
        return binary

    def run(self, binary: Path, **settings: str) -> str:
        """Returns what the simulator printed."""
        [function] = re.findall(r"func\.func @(main\w*)", self.source.read_text())
        command = [f"{IREE}/iree-run-module", f"--module={binary}", f"--function={function}"]
        command += ["--device=hip", f"--hip_dylib_path=file:{SIMULATOR}"]
        command += [f"--input=@{self.source.parent}/x.npy", f"--output=@{self.source.parent}/y.npy"]
        environment = os.environ | settings | {"CK_SIM_TARGET": self.target}
        return subprocess.run(
            command, env=environment, check=True, capture_output=True, text=True
        ).stderr

    def compute(self, binary: Path, **settings: str) -> np.typing.NDArray[np.float64]:
        self.run(binary, **settings)
        return np.asarray(np.load(self.source.parent / "y.npy"), np.float64)

    def time(self, binary: Path) -> list[tuple[str, float]]:
        """Each launch's microseconds, apart from those that run once, when the model is loaded."""
        log = self.run(binary, CK_SIM_TIMING="only", CK_SIM_PRINT_TIMINGS="1")
        launches = re.findall(r"kernel (\S+) .* modelled (\S+) us", log)
        return [(name, float(time)) for name, time in launches if "initializer" not in name]

    def time_stock(self, flags: list[str]) -> list[tuple[str, float]]:
        """Empty if IREE fails."""

        def compute() -> Json:
            try:
                return {"launches": self.time(self.compile_stock(flags))}
            except subprocess.CalledProcessError:
                return {"launches": []}

        files = [digest(path.read_bytes()) for path in (self.source, SIMULATOR)]
        key = version("iree-base-compiler"), files, self.target, flags
        return list(map(tuple, cached("iree-models", key, compute)["launches"]))


def check(name: str, runner: Runner) -> bool:
    # Some of IREE's own kernels store one value from several workgroups.
    stock = runner.compute(runner.compile_stock([]), CK_SIM_CHECKS="0")
    ours = runner.compute(runner.compile_ours())
    difference = abs(ours - stock).max() / abs(stock).max()
    print(format_line([name, f"{difference:.2%}"]), flush=True)
    return bool(difference <= TOLERANCE)


def add_up(launches: list[tuple[str, float]]) -> float:
    return sum(time for _, time in launches)


def compare_times(name: str, runner: Runner, *, lists_kernels: bool) -> None:
    text, stock = runner.source.read_text(), {}
    settings = SETTINGS | (CONVOLUTION_SETTINGS if re.search(r"\.(Conv|conv)", text) else {})
    for label, flags in (settings | (INTEGER_SETTINGS if "QuantizeLinear" in text else {})).items():
        if launches := runner.time_stock(flags):
            stock[label] = launches
        else:
            print(f"{name}: stock IREE fails with {label}", file=sys.stderr)
    best, ours = (
        min(stock, key=lambda label: add_up(stock[label])),
        runner.time(runner.compile_ours()),
    )
    cells = [f"{add_up(launches):.0f} ({len(launches)})" for launches in (stock[best], ours)]
    print(
        format_line([name, best, *cells, f"{add_up(stock[best]) / add_up(ours):.2f}"]), flush=True
    )
    for launches in (stock[best], ours) if lists_kernels else ():
        times = defaultdict(list)
        for kernel, time in launches:
            times[kernel].append(time)
        for kernel, own in times.items():
            print(f"    {sum(own):9.1f} us in {len(own):2} of {kernel}")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["check", "times"])
    parser.add_argument("--models", default="", help="a regular expression for their names")
    parser.add_argument("--target", default="gfx942", choices=CHIPS)
    parser.add_argument("--kernels", action="store_true", help="also list each kernel's time")
    options = parser.parse_args()
    is_check, agree = options.action == "check", True
    titles = ["IREE's settings", "IREE, us (launches)", "With ck-iree", "Speed"]
    print(format_header(["Model", *(["Largest difference"] if is_check else titles)]))
    for name, model in list_models(are_small=is_check).items():
        if not re.search(options.models, name):
            continue
        with tempfile.TemporaryDirectory() as folder:
            runner = Runner(Path(folder) / "model.mlir", options.target)
            np.save(Path(folder) / "x.npy", model.save(runner.source))
            if is_check:
                agree &= check(name, runner)
            else:
                compare_times(name, runner, lists_kernels=options.kernels)
    return int(not agree)


if __name__ == "__main__":
    sys.exit(main())
