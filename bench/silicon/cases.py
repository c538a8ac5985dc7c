"""The programs that are checked. They are written with the tests' own generators."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from oracle import CHANNELS_LAST, CK_LAYOUTS, FLOAT8, GROUPS_FIRST, Conv, Gemm
from programs import Placement, Program, single_product
from random_programs import ACTIVATIONS, ATTEMPTS, RandomProgram

from . import ROOT
from .folder import Entry

LAYOUTS = ["mk,nk->mn", "mk,kn->mn", "km,kn->mn", "km,nk->mn"]
CONVOLUTIONS = ["conv", "conv_bwd_data", "conv_bwd_weight"]
PLAIN = CHANNELS_LAST.replace("g", "")

# The operands' types, the result's, and the clause.
TYPES = {
    **{t: (t, t, t, "") for t in ["f64", "f32", "f16", "bf16", *FLOAT8]},
    "tf32": ("f32", "f32", "f32", "compute(tf32)"),
    "i8": ("i8", "i8", "i32", ""),
    "i8_wrapped": ("i8", "i8", "i8", ""),
    "ui8_i8": ("ui8", "i8", "i32", ""),
    "fp8_f32": ("f8E4M3FN", "f8E4M3FN", "f32", ""),
    "fp8_bf8": ("f8E4M3FN", "f8E5M2", "f8E4M3FN", ""),
    "bf8_fp8": ("f8E5M2", "f8E4M3FN", "f8E4M3FN", ""),
    "f16_as_fp8": ("f16", "f16", "f16", "compute(f8E4M3FN)"),
    "f16_fp8": ("f16", "f8E4M3FN", "f16", ""),
    "bf16_i8": ("bf16", "i8", "bf16", ""),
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


def to_entry(name: str, program: Program, schedule: str = "") -> Entry:
    inputs = [word.removeprefix("--input=") for word in program.inputs]
    entry = Entry(name, str(program), inputs, schedule=schedule)
    for option, place, numbers in re.findall(r"--(\w+)=(\w+)=(\S+)", " ".join(program.options)):
        if option == "offset":
            entry.offsets[place] = int(numbers)
        else:
            entry.strides[place] = [int(number) for number in numbers.split(",")]
    return entry


def gemm(layout: str, m: int, n: int, k: int, batch: int = 1) -> Gemm:
    if batch > 1:
        layout = re.sub(r"\w+", r"b\g<0>", layout)
    return Gemm(layout, {"b": batch, "m": m, "n": n, "k": k})


def conv(
    op: str, layouts: str, gnkc: Sequence[int], size: Sequence[int], taps: int, by: int
) -> Conv:
    """Pads by half the filter."""
    filters, strides, pads = ((n,) * len(size) for n in (taps, by, taps // 2))
    return Conv(op, layouts, *gnkc, filters, tuple(size), strides, (), pads, pads)


def multiply(name: str, problem: Gemm | Conv, types: str, dynamic: bool = False) -> Entry:
    *dtypes, clauses = TYPES[types]
    return to_entry(name, single_product(problem, *dtypes, clauses=clauses, dynamic=dynamic))


def fuse(problem: Gemm | Conv, dtype: str, activation: str, schedule: str = "") -> Program:
    """The product with a bias along its last axis and an activation, back in the operands' type."""
    program, wide = Program(), "i32" if dtype == "i8" else "f32"
    a, b = (program.argument(dtype, shape) for shape in problem.shapes[:2])
    bias = program.argument(wide if dtype == "i8" else dtype, problem.shapes[2][-1:])
    y = program.product(problem, a, b, wide, schedule=schedule)
    y = program.emit(f"ck.bias {y}, {bias} axes [{len(y.shape) - 1}] : {{type}}, {bias.type}", y)
    y = program.emit(f"ck.activation {activation} {y} : {{type}}", y)
    if dtype == "i8":
        last = f"ck.requant nearest_even {y}, {program.argument('f32')} : {y.type}, f32 -> {{type}}"
    else:
        last = f"arith.truncf {y} : {y.type} to {{type}}"
    return program.returns(program.emit(last, y, dtype))


def name_layout(layout: str) -> str:
    return layout[:5].replace(",", "_")


def list_examples() -> Iterator[Entry]:
    for path in sorted((ROOT / "examples").rglob("*.mlir")):
        source = path.read_text()
        # The reference knows only products and elementwise ops, in one function.
        if "linalg." in source or path.parent.name == "catalogue":
            continue
        if "?" not in source or path.stem in DYNAMIC_EXAMPLES:
            inputs = DYNAMIC_EXAMPLES[path.stem] if "?" in source else []
            yield Entry(f"examples/{path.stem}", source, inputs)


def list_types() -> Iterator[Entry]:
    for types in TYPES:
        for rank, size in enumerate([(45,), (9, 10), (4, 5, 6)], 1):
            problem = conv("conv", GROUPS_FIRST, (2, 2, 40, 128), size, 3, 2)
            yield multiply(f"types/{types}_conv{rank}d", problem, types)
        yield multiply(f"types/{types}_gemm", gemm(LAYOUTS[0], 96, 80, 256), types)
    for types in ("f32", "f16", "bf16", "i8"):
        for layout in LAYOUTS[1:]:
            yield multiply(f"types/{types}_{name_layout(layout)}", gemm(layout, 96, 80, 256), types)
        for op, layouts in zip(CONVOLUTIONS[1:], CK_LAYOUTS[::3], strict=True):
            problem = conv(op, layouts, (2, 2, 40, 24), (9, 10), 3, 2)
            yield multiply(f"types/{types}_{op}", problem, types)
    problem, program = conv("conv", CHANNELS_LAST, (2, 2, 40, 64), (9, 10), 3, 1), Program()
    x, w = program.argument("ui8", problem.shapes[0]), program.argument("i8", problem.shapes[1])
    za, zb = program.argument("i32", value=117), program.argument("i32", (2, 40))
    y = program.product(problem, x, w, "i32", clauses=f"zero_points({za}, {zb} : i32, {zb.type})")
    yield to_entry("types/zero_points", program.returns(y))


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
            yield multiply(f"shapes/{types}_{m}x{n}x{k}", gemm(layout, m, n, k), types)
    for op in CONVOLUTIONS:
        yield multiply(f"shapes/{op}_stem", conv(op, PLAIN, (1, 2, 64, 3), (38, 38), 7, 2), "f16")
        problem = conv(op, CHANNELS_LAST, (96, 2, 1, 1), (14, 14), 3, 1)
        yield multiply(f"shapes/{op}_depthwise", problem, "f16")
    for types in ("f16", "i8"):
        for m, n, k in [(512, 384, 256), (257, 131, 67), (16, 64, 8192)]:
            name, problem = f"dynamic/{types}_{m}x{n}x{k}", gemm(LAYOUTS[0], m, n, k)
            yield multiply(name, problem, types, dynamic=True)
        for op in CONVOLUTIONS:
            for channels in (64, 13):
                problem = conv(op, PLAIN, (1, 3, 2 * channels, channels), (15, 14), 3, 2)
                yield multiply(f"dynamic/{types}_{op}_c{channels}", problem, types, dynamic=True)
        for m, n, k, parts in [(64, 64, 16384, ""), (130, 70, 4099, "split_k = 7")]:
            name, problem = f"split/{types}_{m}x{n}x{k}", gemm(LAYOUTS[0], m, n, k)
            yield to_entry(name, fuse(problem, types, "relu", parts))


def list_placements() -> Iterator[Entry]:
    problem = gemm(LAYOUTS[0], 256, 256, 256)
    placements = {
        "padded": Placement((272, 1)),
        "odd": Placement((257, 1)),
        "open": Placement((320, 1), frozenset({0})),
        "every_other": Placement((512, 2)),
        "offset_1": Placement(offset=1),
        "offset_16": Placement(offset=16),
    }
    for name, placement in placements.items():
        for types in ("f16", "i8"):
            for moved in ("operands", "result"):
                program, (lhs, rhs, result, _) = Program(), TYPES[types]
                operands = placement if moved == "operands" else Placement()
                a, b = (program.argument(t, (256, 256), (), operands) for t in (lhs, rhs))
                y = program.product(problem, a, b, result)
                program.returns(y, placement if moved == "result" else Placement())
                yield to_entry(f"placed/{types}_{moved}_{name}", program)


def apply_each(name: str, dtype: str, ops: Sequence[tuple[str, int]]) -> Entry:
    program = Program()
    for op, count in ops:
        operands = [program.argument(dtype, (1000,)) for _ in range(count)]
        program.returns(
            program.emit(f"{op} {', '.join(map(str, operands))} : {{type}}", operands[0])
        )
    return to_entry(f"scalar/{dtype}_{name}", program)


def list_scalar_code() -> Iterator[Entry]:
    for dtype in ("f64", "f32", "f16", "bf16"):
        yield apply_each("unary", dtype, [(f"math.{op}", 1) for op in UNARY.split()])
        yield apply_each("binary", dtype, [(op, 2) for op in BINARY.split()])
        yield apply_each("activations", dtype, [(f"ck.activation {a}", 1) for a in ACTIVATIONS])
    yield apply_each("binary", "i32", [(f"arith.{op}", 2) for op in INTEGER.split()])

    problem, program = gemm(LAYOUTS[0], 128, 64, 64), Program()
    a = program.argument("f16", (128, 64))
    weights = [[(i * i * 7 + j * 13 + i * j) % 33 / 16 - 1 for j in range(64)] for i in range(64)]
    like = Program().argument
    b = program.emit(f"arith.constant dense<{weights}> : {{type}}", like("f16", (64, 64)))
    bias = program.emit(f"arith.constant dense<{weights[1]}> : {{type}}", like("f32", (64,)))
    y = program.product(problem, a, b, "f32")
    y = program.emit(f"ck.bias {y}, {bias} axes [1] : {{type}}, {bias.type}", y)
    yield to_entry("scalar/constants", program.returns(y))


def list_medium() -> Iterator[Entry]:
    """Aligned, and with more tiles than a large GPU runs at once or with long sums."""
    for types in ("f16", "bf16", "tf32", "i8", "fp8_f32"):
        for layout in LAYOUTS:
            name = f"medium/{types}_{name_layout(layout)}"
            yield multiply(name, gemm(layout, 1040, 784, 1104), types)
        yield multiply(f"medium/{types}_batched", gemm(LAYOUTS[0], 384, 384, 64, 12), types)
        for op in CONVOLUTIONS:
            for taps, by in ((3, 1), (3, 2), (1, 1), (1, 2)):
                if taps == 3 or types == "f16":
                    problem = conv(op, PLAIN, (1, 8, 256, 128), (28, 27), taps, by)
                    yield multiply(f"medium/{types}_{op}_f{taps}_s{by}", problem, types)
    for op in CONVOLUTIONS:
        problem = conv(op, CHANNELS_LAST, (2, 2, 64, 64), (6, 14, 14), 3, 1)
        yield multiply(f"medium/f16_{op}_3d_grouped", problem, "f16")
    for dtype, activation in (("f16", "fast_gelu"), ("bf16", "gelu"), ("i8", "relu")):
        problem = gemm(LAYOUTS[0], 2560, 2304, 320)
        yield to_entry(f"medium/{dtype}_many_tiles", fuse(problem, dtype, activation))
        problem = conv("conv", PLAIN, (1, 16, 64, 64), (56, 56), 3, 1)
        yield to_entry(f"medium/{dtype}_conv_many_tiles", fuse(problem, dtype, activation))


def list_schedules() -> Iterator[Entry]:
    problems = {
        "gemm": gemm(LAYOUTS[1], 1680, 1552, 448),
        "conv": conv("conv", PLAIN, (1, 8, 128, 64), (28, 27), 3, 1),
    }
    for schedule in SCHEDULES:
        for kind, problem in problems.items():
            name = f"schedules/{kind}_{'_'.join(re.findall(r'[a-z0-9]+', schedule))}"
            yield to_entry(name, fuse(problem, "f16", "relu", schedule), schedule=schedule)


def list_random(count: int, pattern: re.Pattern[str]) -> Iterator[Entry]:
    for seed in range(count):
        if pattern.search(name := f"random/{seed}"):
            case = RandomProgram(seed)
            attempts = range(1, ATTEMPTS if case.schedule else 1)
            fallbacks = [str(RandomProgram(seed, attempt).program) for attempt in attempts]
            yield replace(to_entry(name, case.program), fallbacks=fallbacks)


def list_checked(random: int, pattern: re.Pattern[str]) -> list[Entry]:
    groups = [list_examples, list_types, list_shapes, list_placements, list_scalar_code]
    entries = [entry for group in [*groups, list_medium, list_schedules] for entry in group()]
    return [*(e for e in entries if pattern.search(e.name)), *list_random(random, pattern)]
