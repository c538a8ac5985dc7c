"""Models Triton 3.9's large GEMMs on gfx1250, in its own language and in Gluon, at the best
of some settings.

The Triton of the other benchmarks has no WMMA for this chip, so this one lives apart:

    pip install --no-deps --target FOLDER triton==3.9.0
    cd bench && python -m comparison.cdna5_peer FOLDER
"""

import argparse
import base64
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import ml_dtypes
import numpy as np
from aiter_kernels import launcher
from aiter_kernels.problems import BF16, Array, Arrays, Buffer, Call, Gemm, Kernel
from host import BUILD

from .cache import FOLDER, Json, cached, digest
from .machine import Failure, Machine
from .report import format_header, format_line

KERNELS = Path(__file__).with_name("cdna5_peer_kernels.py")
SHAPES = [(4096, 4096, 4096), (8192, 8192, 8192)]
# Of the largest element of a bf16 result.
TOLERANCE = 0.01


@dataclass(frozen=True)
class Format:
    """`element` is Triton's name for what it loads, and `scaled` that for `dot_scaled`."""

    element: str
    dtype: type
    bits: int
    scaled: str = ""


FORMATS = {
    "bf16": Format("bf16", BF16, 16),
    "fp8": Format("fp8e4nv", ml_dtypes.float8_e4m3fn, 8),
    "mxfp8": Format("fp8e4nv", ml_dtypes.float8_e4m3fn, 8, "e4m3"),
    "mxfp4": Format("u8", ml_dtypes.float4_e2m1fn, 4, "e2m1"),
}


@dataclass(frozen=True)
class Settings:
    """The tile is that of a whole cluster of `num_ctas` workgroups."""

    tile_m: int = 256
    tile_n: int = 256
    k_bytes: int = 128
    num_warps: int = 8
    num_stages: int = 3
    num_ctas: int = 1
    tensor_dma: bool = True
    gluon: bool = False

    def __str__(self) -> str:
        return " ".join(f"{key}={value}" for key, value in vars(self).items())


def list_neighbours(best: Settings) -> Iterator[Settings]:
    yield replace(best, num_warps=12 - best.num_warps)
    for k_bytes, stages in ((128, 3), (128, 4), (256, 2)):
        yield replace(best, k_bytes=k_bytes, num_stages=stages)
    if best.gluon:
        for side in (1, 2, 4):
            yield replace(best, tile_m=256 * side, tile_n=256 * side, num_ctas=side * side)
    else:
        # With clusters, Triton fails to compile this kernel.
        yield replace(best, tensor_dma=not best.tensor_dma)
        yield replace(best, tile_n=384 - best.tile_n)


@dataclass(frozen=True)
class TritonGemm(Gemm):
    format: Format = FORMATS["bf16"]
    num_warps: int = 4
    num_ctas: int = 1
    lds: int = 0

    def list_calls(self) -> list[Call]:
        m, n, k, (across, down) = self.m, self.n, self.k, self.tile_counts
        a, b = (Buffer(x, rows * k * self.format.bits // 8) for x, rows in (("a", m), ("b", n)))
        scales = Buffer("a_scales", m * k // 32), Buffer("b_scales", n * k // 32)
        # Triton appends two pointers to scratch memory, which these kernels do not use.
        arguments: list[Buffer | int | float] = [a, b, self.out, *scales, m, n, k, *[0] * 5]
        grid, cluster = (across * self.num_ctas, down, 1), (self.num_ctas, 1, 1)
        return [Call(self.kernel, arguments, grid, 32 * self.num_warps, cluster, True, self.lds)]

    def make_data(self, random: np.random.Generator) -> tuple[Arrays, Arrays]:
        buffers = {}

        def make(name: str, rows: int) -> Array:
            elements: Array = random.normal(0, 2, (rows, self.k)).astype(self.format.dtype)
            codes = elements.view(np.uint8)
            buffers[name] = codes[:, ::2] | codes[:, 1::2] << 4 if self.format.bits == 4 else codes
            if not self.format.scaled:
                return elements.astype(np.float32)
            scales = random.integers(125, 129, (rows, self.k // 32), np.uint8)
            buffers[f"{name}_scales"] = scales
            factors: Array = np.exp2(scales - np.float32(127)).repeat(32, 1)
            return elements.astype(np.float32) * factors

        out = make("a", self.m) @ make("b", self.n).T
        return buffers, {"out": out}


def compile_gemm(triton: Path, format: Format, settings: Settings) -> TritonGemm:
    """Returns the kernel with a problem of one tile."""
    options, tile_k = dict(vars(settings)), 8 * settings.k_bytes // format.bits
    constants = {key: options.pop(key) for key in ("tile_m", "tile_n", "tensor_dma")}
    constants |= {"tile_k": tile_k, "scaled_format": format.scaled}
    del options["k_bytes"]
    request = {"element": format.element, "gluon": options.pop("gluon")}
    request |= {"constants": constants, "options": options}

    def run_triton() -> Json:
        with tempfile.TemporaryDirectory() as folder:
            environment = os.environ | {"PYTHONPATH": str(triton), "TRITON_CACHE_DIR": folder}
            done = subprocess.run(
                [sys.executable, "-P", KERNELS],
                input=json.dumps(request),
                env=environment,
                capture_output=True,
                text=True,
                check=False,
            )
        return (
            {"error": done.stderr.partition("nanobind")[0].strip()}
            if done.returncode
            else dict(json.loads(done.stdout))
        )

    release = [path.name for path in triton.glob("triton-*.dist-info")]
    done = cached("triton", (release, KERNELS.read_text(), request), run_triton)
    if "error" in done:
        raise Failure(done["error"].rpartition("\n")[2] or "Triton crashed")
    code = base64.b64decode(done["code"])
    path = FOLDER / "triton" / f"{digest(code)}.hsaco"
    path.write_bytes(code)
    tile = settings.tile_m, settings.tile_n
    kernel = Kernel("gfx1250", "gluon_gemm" if settings.gluon else "gemm", path, *tile)
    return TritonGemm(
        kernel, *tile, 2048, 1, format, settings.num_warps, settings.num_ctas, done["lds"]
    )


def search(
    machine: Machine, triton: Path, format: Format, shape: tuple[int, int, int]
) -> tuple[Settings, Json]:
    """Changes one setting at a time, for as long as that shortens the modelled time."""
    timings: dict[Settings, Json] = {}

    def get_seconds(settings: Settings) -> float:
        if settings not in timings:
            try:
                m, n, k = shape
                problem = replace(compile_gemm(triton, format, settings), m=m, n=n, k=k)
                (timings[settings],) = launcher.time(machine, problem)
            except Failure as failure:
                timings[settings] = {"seconds": math.inf}
                print(f"note: {settings}: {str(failure).splitlines()[0]}", file=sys.stderr)
        return float(timings[settings]["seconds"])

    def descend(best: Settings) -> Settings:
        better = min([best, *list_neighbours(best)], key=get_seconds)
        return best if better == best else descend(better)

    best = min(descend(Settings()), descend(Settings(gluon=True)), key=get_seconds)
    return best, timings[best]


def check(machine: Machine, problem: TritonGemm) -> None:
    """A missing wait state is only noted, since it would cost a cycle at most."""
    data = problem.make_data(np.random.default_rng(0))
    try:
        results = launcher.run(machine, problem, Kernel.read, data, True)
    except Failure as failure:
        # LLVM counts a tensor copy as a vector instruction when it pads a WMMA.
        print(f"note: {str(failure).splitlines()[0]}", file=sys.stderr)
        results = launcher.run(machine, problem, Kernel.read, data, False)
    result, expected = results["out"], data[1]["out"]
    if not abs(result - expected).max() <= TOLERANCE * abs(expected).max():
        raise Failure("its result is wrong")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where that Triton is installed")
    parser.add_argument("--format", choices=FORMATS, action="append", help="by default all")
    arguments = parser.parse_args()
    if not (arguments.folder / "triton").is_dir():
        parser.error(f"{arguments.folder} has no Triton")
    machine, triton = Machine(BUILD), arguments.folder.resolve()
    titles = ["Format", "Problem", "Modelled us", "TFLOP/s", "Matrix units busy", "Settings"]
    print(format_header(titles))
    for name in arguments.format or FORMATS:
        for shape in SHAPES:
            best, timing = search(machine, triton, FORMATS[name], shape)
            try:
                check(machine, compile_gemm(triton, FORMATS[name], best))
            except Failure as failure:
                sys.exit(f"error: {name} with {best}: {failure}")
            seconds = timing["seconds"]
            cells = [name, "x".join(map(str, shape)), f"{seconds * 1e6:.1f}"]
            cells += [
                f"{2 * math.prod(shape) / seconds / 1e12:.0f}",
                f"{timing['matrix_busy']:.1%}",
            ]
            print(format_line([*cells, best]), flush=True)


if __name__ == "__main__":
    main()
