"""Chooses Triton's configurations for a problem, and finds the best of them."""

import ast
import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from project import Conv, Gemm

from .cache import Json, cached, digest
from .machine import Failure, Figures, Machine, describe_code
from .ours import Effort
from .problems import Case, get_size, is_depthwise

TILINGS_TRIED = 6
TYPES = {"f16": "fp16", "f32": "fp32", "i8": "i8", "i32": "i32"}


@dataclass(frozen=True)
class Configuration:
    tile_m: int
    tile_n: int
    tile_k: int
    num_warps: int
    split_k: int = 1
    num_stages: int = 2
    matrix_instr_nonkdim: int = 16
    kpack: int = 1
    waves_per_eu: int = 0
    async_copy: bool = False

    def __str__(self) -> str:
        plain = vars(Configuration(self.tile_m, self.tile_n, self.tile_k, self.num_warps))
        changed = [f"{key}={value}" for key, value in vars(self).items() if value != plain[key]]
        tile = f"{self.tile_m}x{self.tile_n}x{self.tile_k}"
        return " ".join([tile, f"num_warps={self.num_warps}", *changed])


# m, n, the bytes of k, and waves. The first of CDNA's is AMD's own for large products.
SMALL_TILES = [
    (128, 64, 128, 4),
    (64, 128, 128, 4),
    (64, 64, 128, 4),
    (64, 64, 256, 4),
    (32, 64, 256, 4),
    (32, 32, 512, 4),
    (16, 64, 256, 4),
    (16, 32, 512, 2),
    (16, 16, 1024, 1),
]
CDNA_TILES = [
    (256, 256, 128, 8),
    (256, 128, 128, 8),
    (128, 256, 128, 8),
    (128, 128, 128, 4),
    (128, 128, 256, 8),
    (256, 64, 128, 4),
    *SMALL_TILES,
]
RDNA_TILES = [
    (256, 128, 64, 8),
    (128, 256, 64, 8),
    (128, 128, 64, 4),
    (128, 128, 64, 8),
    (128, 128, 128, 8),
    *SMALL_TILES,
]


def is_pointwise(conv: Conv) -> bool:
    return {*conv.filter, *conv.stride} == {1} and conv.padded == conv.input


class Extents(NamedTuple):
    batch: int
    m: int
    n: int
    k: int


def as_gemm(case: Case) -> Extents:
    """For a depthwise convolution, n counts the groups."""
    problem = case.problem
    if isinstance(problem, Gemm):
        return Extents(*(problem.extents[index] for index in "bmnk"))
    m, k = problem.n * math.prod(problem.output), math.prod(problem.filter) * problem.c
    return Extents(1, m, problem.g * problem.k, k)


def count_tiles(gemm: Extents, configuration: Configuration) -> int:
    return math.ceil(gemm.m / configuration.tile_m) * math.ceil(gemm.n / configuration.tile_n)


def guess_cycles(case: Case, configuration: Configuration) -> float:
    """A rough figure, which only picks the configurations that are worth compiling."""
    gemm, chip, c = as_gemm(case), case.chip, configuration
    turns = math.ceil(gemm.batch * count_tiles(gemm, c) * c.split_k / chip.units)
    multiplying = 2 * c.tile_m * c.tile_n * c.tile_k / chip.get_operations_per_clock(case.type)
    loaded = (c.tile_m + c.tile_n) * c.tile_k * get_size(case.type)
    resident = max(1, min(turns, chip.lds_bytes // loaded, 16 // c.num_warps))
    step = max(multiplying + loaded / 64, 800 / resident)
    steps = math.ceil(gemm.k / c.split_k / c.tile_k)
    adding = 5500 + 8 * c.split_k * gemm.batch * gemm.m * gemm.n / chip.bytes_per_clock
    return turns * (steps * step + 1000 / resident) + adding * (c.split_k > 1)


def list_depthwise_tilings(case: Case) -> list[Configuration]:
    """From a quarter of a vector for each lane to four vectors."""
    channels = math.gcd(as_gemm(case).n, 128)
    lanes = 4 * case.chip.wave_size
    return [Configuration(lanes * each // channels, channels, 1, 4) for each in (2, 4, 8, 16, 32)]


def list_tilings(case: Case) -> list[Configuration]:
    if is_depthwise(case.problem):
        return list_depthwise_tilings(case)
    gemm, is_cdna = as_gemm(case), case.chip.wave_size == 64
    # A step should lie within one tap, unless there are too few channels for that.
    run = case.problem.c if isinstance(case.problem, Conv) else gemm.k
    longest = math.gcd(run, 1024) if run % 32 == 0 else 32
    tilings = []
    for m, n, k_bytes, waves in CDNA_TILES if is_cdna else RDNA_TILES:
        k = min(k_bytes // get_size(case.type), longest)
        whole = Configuration(m, n, k, waves, waves_per_eu=2 * (is_cdna and waves == 8))
        splits = [replace(whole, split_k=s) for s in (2, 3, 4, 6, 8, 16) if gemm.k % (s * k) == 0]
        tilings += [whole, *sorted(splits, key=lambda c: guess_cycles(case, c))[:1]]
    ranked = sorted(dict.fromkeys(tilings), key=lambda c: guess_cycles(case, c))
    unsplit = [c for c in ranked if c.split_k == 1][:2]
    fills_chip = 3 * gemm.batch * count_tiles(gemm, tilings[0]) >= case.chip.units
    largest = tilings[:1] if is_cdna and fills_chip and min(gemm.m, gemm.n) > 128 else []
    return list(dict.fromkeys([*ranked[:TILINGS_TRIED], *unsplit, *largest]))


def list_variants(case: Case, best: Configuration) -> list[Configuration]:
    """The settings that are tried on the best tiling."""
    if is_depthwise(case.problem):
        return []
    variants = [replace(best, num_stages=3)]
    if case.chip.wave_size == 64 and min(best.tile_m, best.tile_n) >= 64:
        variants.append(replace(best, matrix_instr_nonkdim=32))
    if case.target == "gfx942":
        variants.append(replace(best, kpack=2))
    if case.target == "gfx950":
        variants += [replace(best, async_copy=True, num_stages=stages) for stages in (2, 3)]
    return variants


def get_geometry(conv: Conv) -> tuple[tuple[int, ...], ...]:
    """As `find_windows` and `find_tap` take it, with three axes."""
    missing = 3 - len(conv.input)
    is_padded = tuple(int(a != b) for a, b in zip(conv.input, conv.padded, strict=True))
    sizes = (conv.input, conv.output, conv.filter, conv.stride, conv.dilation)
    return (
        *((1,) * missing + axes for axes in sizes),
        *((0,) * missing + axes for axes in (conv.pad_begin, is_padded)),
    )


Request = tuple[str, list[str], Json, Json]


def describe_product(case: Case, configuration: Configuration) -> Request:
    problem, gemm, options = case.problem, as_gemm(case), dict(vars(configuration))
    constants = {"m": gemm.m, "n": gemm.n, "k": gemm.k, "dies": case.chip.dies}
    constants |= {key: options.pop(key) for key in ("tile_m", "tile_n", "tile_k", "split_k")}
    result = case.element.accumulator if configuration.split_k > 1 else case.element.result
    pointers = [TYPES[case.type], TYPES[case.type], TYPES[result]]
    options |= {"target": case.target, "wave_size": case.chip.wave_size}
    if is_depthwise(problem):
        del constants["tile_k"], constants["split_k"]
        return "depthwise", pointers, constants | {"geometry": get_geometry(problem)}, options
    if isinstance(problem, Conv) and not is_pointwise(problem):
        extra = {"channels": problem.c, "geometry": get_geometry(problem)}
        return "conv", pointers, constants | extra, options
    lhs, rhs = problem.terms[:2] if isinstance(problem, Gemm) else ("mk", "nk")
    a_m, a_k = (gemm.k, 1) if lhs.endswith("k") else (1, gemm.m)
    b_k, b_n = (gemm.n, 1) if rhs.endswith("n") else (1, gemm.k)
    strides = {"batch": gemm.batch, "a_m": a_m, "a_k": a_k, "b_k": b_k, "b_n": b_n}
    return "gemm", pointers, constants | strides, options


def compile_in_worker(request: Request) -> Json:
    from .triton_kernels import compile_kernel

    return compile_kernel(*request)


def start_worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


class Triton:
    """Compiles in one long-lived process, which starts only if the cache lacks something."""

    name = "triton"

    def __init__(self) -> None:
        source = ast.parse(Path(__file__).with_name("triton_kernels.py").read_text())
        self.version = (version("triton"), digest(ast.dump(source).encode()))
        self.worker = start_worker()

    def compile_kernel(self, request: Request) -> Json:
        def compute() -> Json:
            try:
                done = self.worker.submit(compile_in_worker, request).result()
            except BrokenProcessPool:
                self.worker = start_worker()
                return {"error": "Triton crashed"}
            return done if "error" in done else describe_code(done["code"]) | {"lds": done["lds"]}

        return cached("triton", (self.version, request), compute)

    def compile(self, case: Case, configuration: Configuration) -> Json:
        gemm, parts = as_gemm(case), configuration.split_k
        grid = [count_tiles(gemm, configuration), gemm.batch, parts]
        buffers = case.tensor_bytes
        launches = [(describe_product(case, configuration), grid, [0, 1, 3 if parts > 1 else 2])]
        if parts > 1:
            size, element = gemm.batch * gemm.m * gemm.n, case.element
            buffers.append(parts * size * get_size(element.accumulator))
            request = (
                "add_parts",
                [TYPES[element.accumulator], TYPES[element.result]],
                {"size": size, "split_k": parts, "tile": 1024},
                {"target": case.target, "wave_size": case.chip.wave_size, "num_warps": 4},
            )
            launches.append((request, [math.ceil(size / 1024), 1, 1], [3, 2]))

        executable: Json = {"objects": [], "buffers": buffers, "steps": []}
        for request, grid, used in launches:
            code = self.compile_kernel(request)
            if "error" in code:
                return code
            # Triton appends two pointers to scratch memory, which these kernels do not use.
            arguments = [*([index, 0] for index in used), None, None]
            executable["objects"].append(code)
            executable["steps"].append(
                {"kernel": request[0], "grid": grid, "lds": code["lds"], "arguments": arguments}
            )
        return executable

    def list_checked(self, case: Case) -> list[Json]:
        """One executable with split sums, if that is a candidate, and one without."""
        kinds = {c.split_k > 1: c for c in reversed(list_tilings(case))}
        return [self.compile(case, configuration) for configuration in kinds.values()]

    def search(self, case: Case, machine: Machine) -> tuple[Configuration, Figures]:
        results, failure = {}, Failure()

        def find_best(configurations: list[Configuration]) -> Configuration:
            nonlocal failure
            for c in configurations:
                try:
                    results[c] = machine.time(case.target, self.compile(case, c), str(c))
                except Failure as error:
                    failure = error
            if not results:
                raise failure
            return min(results, key=lambda c: results[c].seconds)

        best = find_best(list_variants(case, find_best(list_tilings(case))))
        return best, results[best]

    def measure(self, case: Case, machine: Machine) -> Figures:
        return self.search(case, machine)[1]

    def time_compilation(self, cases: list[Case], machine: Machine) -> list[Effort]:
        """Compiles the best kernels again, in a new process, whose start is not counted."""
        requests = [describe_product(case, self.search(case, machine)[0]) for case in cases]
        with start_worker() as worker:
            done = worker.map(compile_in_worker, requests)
            return [Effort(kernel["cpu_seconds"], kernel["peak_mib"]) for kernel in done]
