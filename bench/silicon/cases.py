"""The programs that are checked."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from host import ROOT
from products import (
    LAYOUTS,
    UNGROUPED,
    Problem,
    build_fused,
    build_plain,
    conv,
    gemm,
    list_geometry,
    multiply,
)
from project import Program, Value, builder, oracle, random_programs

from .entry import Entry

CONVOLUTIONS = ["conv", "conv_bwd_data", "conv_bwd_weight"]

# The operands' types, the result's, and what they are rounded to.
TYPES: dict[str, tuple[str, str, str, str | None]] = {
    **{t: (t, t, t, None) for t in ["f64", "f32", "f16", "bf16", *oracle.FLOAT8]},
    "tf32": ("f32", "f32", "f32", "tf32"),
    "i8": ("i8", "i8", "i32", None),
    "i8_wrapped": ("i8", "i8", "i8", None),
    "ui8_i8": ("ui8", "i8", "i32", None),
    "fp8_f32": ("f8E4M3FN", "f8E4M3FN", "f32", None),
    "fp8_bf8": ("f8E4M3FN", "f8E5M2", "f8E4M3FN", None),
    "bf8_fp8": ("f8E5M2", "f8E4M3FN", "f8E4M3FN", None),
    "f16_as_fp8": ("f16", "f16", "f16", "f8E4M3FN"),
    "f16_fp8": ("f16", "f8E4M3FN", "f16", None),
    "bf16_i8": ("bf16", "i8", "bf16", None),
}
SCHEDULES = [
    *(f"tile = {tile}" for tile in ([64, 64, 64], [128, 256, 64], [256, 128, 64], [128, 96, 32])),
    *(f"waves = {waves}" for waves in ([2, 2], [4, 1], [8, 1], [4, 2])),
    *("instruction = vector", "split_k = 3", "split_k = 3, atomics = true"),
    *(f"grid = {grid}" for grid in ("tiles", "persistent", "stream_k")),
    *(f"copy = {copy}" for copy in ("registers", "direct", "engine")),
    *(f"overlap = {overlap}" for overlap in ("none", "interleave", "ping_pong")),
    *("band = 3", "prefetch = 1", "prefetch = 2", "buffers = 1", "buffers = 2", "buffers = 4"),
    *("transposing_reads = true", "transposing_reads = false", "loaders = 0", "loaders = 4"),
    *("read_ahead = true", "read_ahead = false"),
    *(f"cluster = {cluster}" for cluster in ([2, 1], [1, 2], [2, 2], "[2, 1], split_k = 2")),
]
DYNAMIC_EXAMPLES = {
    "dgrad": ["2x9x7x40", "40x3x3x24", "17", "13", "2"],
    "gemm_tanh_requant": ["300x208", "136x208", "random", "random"],
    "gemm": ["70x45", "45x91", "random"],
}
UNARY = """exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh atan asinh asin acos atanh
acosh erf erfc rsqrt cbrt sqrt floor ceil trunc round roundeven"""
BINARY = (
    """math.powf math.atan2 math.copysign arith.divf arith.remf arith.maximumf arith.minimumf"""
)
INTEGER = "addi subi muli divsi floordivsi remsi maxsi minsi"


def plain(name: str, problem: Problem, types: str, dynamic: bool = False) -> Entry:
    program = build_plain(problem, TYPES[types][:3], dynamic=dynamic, compute=TYPES[types][3])
    inputs = ["x".join(map(str, shape)) for shape in problem.shapes[:2]]
    inputs += [str(number) for numbers in list_geometry(problem) for number in numbers]
    return Entry(name, str(program), inputs if dynamic else [])


def fused(name: str, problem: Problem, dtype: str, activation: str, schedule: str = "") -> Entry:
    return Entry(name, str(build_fused(problem, dtype, activation, schedule)))


def name_layout(layout: str) -> str:
    return layout[:5].replace(",", "_")


def list_examples() -> Iterator[Entry]:
    for path in sorted((ROOT / "examples").rglob("*.mlir")):
        source = path.read_text()
        # These have several functions, and tests of their own.
        if "linalg." in source or path.parent.name == "catalogue":
            continue
        if "?" not in source or path.stem in DYNAMIC_EXAMPLES:
            inputs = DYNAMIC_EXAMPLES[path.stem] if "?" in source else []
            yield Entry(f"examples/{path.stem}", source, inputs)


def list_types() -> Iterator[Entry]:
    for types in TYPES:
        for rank, size in enumerate([(45,), (9, 10), (4, 5, 6)], 1):
            problem = conv("conv", oracle.GROUPS_FIRST, (2, 2, 40, 128), size, 3, 2)
            yield plain(f"types/{types}_conv{rank}d", problem, types)
        yield plain(f"types/{types}_gemm", gemm(LAYOUTS[0], 96, 80, 256), types)
    for types in ("f32", "f16", "bf16", "i8"):
        for layout in LAYOUTS[1:]:
            yield plain(f"types/{types}_{name_layout(layout)}", gemm(layout, 96, 80, 256), types)
        for op, layouts in zip(CONVOLUTIONS[1:], oracle.CK_LAYOUTS[::3], strict=True):
            problem = conv(op, layouts, (2, 2, 40, 24), (9, 10), 3, 2)
            yield plain(f"types/{types}_{op}", problem, types)
    problem, program = conv("conv", oracle.CHANNELS_LAST, (2, 2, 40, 64), (9, 10), 3, 1), Program()
    x, w = program.argument("ui8", problem.shapes[0]), program.argument("i8", problem.shapes[1])
    zeros = program.argument("i32"), program.argument("i32", (2, 40))
    program.result(multiply(problem, x, w, zero_points=zeros))
    yield Entry("types/zero_points", str(program), ["random", "random", "117", "random"])


def list_shapes() -> Iterator[Entry]:
    sizes = [
        (1, 1, 1),
        (1, 768, 512),
        (384, 2, 1024),
        (130, 70, 1),
        (257, 131, 67),
        (16, 520, 2048),
    ]
    for i, (m, n, k) in enumerate([*sizes, (0, 8, 8), (64, 64, 0), (200, 264, 328)]):
        for types, layout in (("f16", LAYOUTS[i % 4]), ("i8", LAYOUTS[(i + 1) % 4])):
            yield plain(f"shapes/{types}_{m}x{n}x{k}", gemm(layout, m, n, k), types)
    for op in CONVOLUTIONS:
        yield plain(f"shapes/{op}_stem", conv(op, UNGROUPED, (1, 2, 64, 3), (38, 38), 7, 2), "f16")
        problem = conv(op, oracle.CHANNELS_LAST, (96, 2, 1, 1), (14, 14), 3, 1)
        yield plain(f"shapes/{op}_depthwise", problem, "f16")
    for types in ("f16", "i8"):
        for m, n, k in [(512, 384, 256), (257, 131, 67), (16, 64, 8192)]:
            name, problem = f"dynamic/{types}_{m}x{n}x{k}", gemm(LAYOUTS[0], m, n, k)
            yield plain(name, problem, types, dynamic=True)
        for op in CONVOLUTIONS:
            for channels in (64, 13):
                problem = conv(op, UNGROUPED, (1, 3, 2 * channels, channels), (15, 14), 3, 2)
                yield plain(f"dynamic/{types}_{op}_c{channels}", problem, types, dynamic=True)
        for m, n, k, parts in [(64, 64, 16384, ""), (130, 70, 4099, "split_k = 7")]:
            name, problem = f"split/{types}_{m}x{n}x{k}", gemm(LAYOUTS[0], m, n, k)
            yield fused(name, problem, types, "relu", parts)


def list_placements() -> Iterator[Entry]:
    # The strides, those that the program declares, and the offset.
    placements: dict[str, tuple[list[int], Sequence[int | None] | None, int]] = {
        "padded": ([272, 1], [272, 1], 0),
        "odd": ([257, 1], [257, 1], 0),
        "open": ([320, 1], [None, 1], 0),
        "every_other": ([512, 2], [512, 2], 0),
        "offset_1": ([], None, 1),
        "offset_16": ([], None, 16),
    }
    for name, (strides, declared, offset) in placements.items():
        for types in ("f16", "i8"):
            for moved, places in (("operands", ["arg0", "arg1"]), ("result", ["result0"])):
                program, layouts = Program(), dict.fromkeys(places, declared)
                a, b = (
                    program.argument(types, (256, 256), strides=layouts.get(f"arg{i}"))
                    for i in (0, 1)
                )
                y = builder.gemm(LAYOUTS[0], a, b, dtype=TYPES[types][2])
                yield Entry(
                    f"placed/{types}_{moved}_{name}",
                    str(program.result(y, strides=layouts.get("result0"))),
                    strides=dict.fromkeys(places if strides else [], strides),
                    offsets=dict.fromkeys(places if offset else [], offset),
                )


def apply_each(name: str, dtype: str, arity: int, ops: Sequence[Callable[..., Value]]) -> Entry:
    program = Program()
    for op in ops:
        program.result(op(*(program.argument(dtype, (1000,)) for _ in range(arity))))
    return Entry(f"scalar/{dtype}_{name}", str(program))


def apply_unary(op: str, x: Value) -> Value:
    """Random floats lie in [-1, 1], where acosh has no values."""
    return builder.apply(f"math.{op}", builder.apply("arith.addf", x, 2) if op == "acosh" else x)


def list_scalar_code() -> Iterator[Entry]:
    activations: list[Any] = random_programs.ACTIVATIONS
    for dtype in ("f64", "f32", "f16", "bf16"):
        yield apply_each("unary", dtype, 1, [partial(apply_unary, op) for op in UNARY.split()])
        yield apply_each("binary", dtype, 2, [partial(builder.apply, op) for op in BINARY.split()])
        yield apply_each(
            "activations", dtype, 1, [partial(builder.activation, a) for a in activations]
        )
    yield apply_each(
        "binary", "i32", 2, [partial(builder.apply, f"arith.{op}") for op in INTEGER.split()]
    )

    program, weights = Program(), np.random.default_rng(0).uniform(-1, 1, (65, 64))
    a, b = program.argument("f16", (128, 64)), program.constant(weights[1:].astype(np.float16))
    bias = program.constant(weights[0].astype(np.float32))
    program.result(builder.bias(builder.gemm(LAYOUTS[0], a, b), bias, axes=[1]))
    yield Entry("scalar/constants", str(program))


def list_medium() -> Iterator[Entry]:
    """Aligned, and with more tiles than a large GPU runs at once or with long sums."""
    for types in ("f16", "bf16", "tf32", "f32", "f64", "i8", "fp8_f32"):
        for layout in LAYOUTS:
            name = f"medium/{types}_{name_layout(layout)}"
            yield plain(name, gemm(layout, 1040, 784, 1104), types)
        yield plain(f"medium/{types}_batched", gemm(LAYOUTS[0], 384, 384, 64, 12), types)
        for op in CONVOLUTIONS:
            for taps, by in ((3, 1), (3, 2), (1, 1), (1, 2)):
                if taps == 3 or types == "f16":
                    problem = conv(op, UNGROUPED, (1, 8, 256, 128), (28, 27), taps, by)
                    yield plain(f"medium/{types}_{op}_f{taps}_s{by}", problem, types)
    for op in CONVOLUTIONS:
        problem = conv(op, oracle.CHANNELS_LAST, (2, 2, 64, 64), (6, 14, 14), 3, 1)
        yield plain(f"medium/f16_{op}_3d_grouped", problem, "f16")
    for op in CONVOLUTIONS:
        for side, by in ((13, 1), (28, 2)):
            problem = conv(op, oracle.CHANNELS_FIRST, (1, 16, 256, 256), (side, side), 3, by)
            yield plain(f"medium/f16_{op}_channels_first_s{by}", problem, "f16")
    # Copies of these operands pay.
    for types in ("bf16", "tf32", "i8", "fp8_f32"):
        yield plain(f"medium/{types}_repacked", gemm(LAYOUTS[3], 2051, 2048, 1029), types)
    for dtype, activation in (("f16", "fast_gelu"), ("bf16", "gelu"), ("i8", "relu")):
        problem = gemm(LAYOUTS[0], 2560, 2304, 320)
        yield fused(f"medium/{dtype}_many_tiles", problem, dtype, activation)
        problem = conv("conv", UNGROUPED, (1, 16, 64, 64), (56, 56), 3, 1)
        yield fused(f"medium/{dtype}_conv_many_tiles", problem, dtype, activation)


def list_schedules() -> Iterator[Entry]:
    problems = {
        "gemm": gemm(LAYOUTS[1], 1680, 1552, 448),
        "conv": conv("conv", UNGROUPED, (1, 8, 128, 64), (28, 27), 3, 1),
    }
    for schedule in SCHEDULES:
        for kind, problem in problems.items():
            name = f"schedules/{kind}_{'_'.join(re.findall(r'[a-z0-9]+', schedule))}"
            yield Entry(name, str(build_fused(problem, "f16", "relu", schedule)), schedule=schedule)


def list_random(count: int, pattern: re.Pattern[str]) -> Iterator[Entry]:
    for seed in range(count):
        if pattern.search(name := f"random/{seed}"):
            case = random_programs.RandomProgram(seed)
            program, attempts = (
                case.program,
                range(1, random_programs.ATTEMPTS if case.schedule else 1),
            )
            entry = Entry(
                name, str(program), [word.removeprefix("--input=") for word in program.inputs]
            )
            entry.fallbacks = [
                str(random_programs.RandomProgram(seed, n).program) for n in attempts
            ]
            entry.is_in_place = "--in-place" in program.options
            for option, at, numbers in re.findall(
                r"--(\w+)=(\w+)=(\S+)", " ".join(program.options)
            ):
                if option == "offset":
                    entry.offsets[at] = int(numbers)
                else:
                    entry.strides[at] = [int(number) for number in numbers.split(",")]
            yield entry


def list_checked(random: int, pattern: re.Pattern[str]) -> list[Entry]:
    groups = [list_examples, list_types, list_shapes, list_placements, list_scalar_code]
    entries = [entry for group in [*groups, list_medium, list_schedules] for entry in group()]
    return [*(e for e in entries if pattern.search(e.name)), *list_random(random, pattern)]
