"""A contraction in linalg, so that other compilers can be given the problems that we are."""

from collections.abc import Sequence

from .._types import is_float
from ._ir import Type, Value, join, owner, shape_of, types
from ._scalars import apply, convert


def pad(x: Value, low: Sequence[int], high: Sequence[int]) -> Value:
    """`tensor.pad` with zeros."""
    shape, program = shape_of("x", x), x.program
    axes = zip(low, shape, high, strict=True)
    made = Type(x.dtype, tuple(None if n is None else a + n + b for a, n, b in axes))
    region, _ = program._region(
        ["index"] * len(shape), lambda *_: program.constant(0, x.dtype), "tensor.yield"
    )
    head = f"tensor.pad {x} low{list(low)} high{list(high)}"
    return program._emit(f"{head} {region} : {x.type} to {made}", made)


def contract(
    a: Value, b: Value, made: Type, subscripts: Sequence[Sequence[str]], summed: Sequence[str]
) -> Value:
    """`linalg.generic`. Each operand and the static result have an affine expression per axis."""
    program, loops = owner(a, b), join([*subscripts[2], *summed])
    maps = join(f"affine_map<({loops}) -> ({join(each)})>" for each in subscripts)
    kinds = join(['"parallel"'] * len(subscripts[2]) + ['"reduction"'] * len(summed))
    zero, suffix = program.constant(0, made.dtype), "f" if is_float(made.dtype) else "i"
    empty = program._emit(f"tensor.empty() : {made}", made)
    fill = f"linalg.fill ins({zero} : {zero.type}) outs({empty} : {made}) -> {made}"
    start = program._emit(fill, made)

    def body(x: Value, y: Value, total: Value) -> Value:
        product = apply(f"arith.mul{suffix}", convert(x, made.dtype), convert(y, made.dtype))
        return apply(f"arith.add{suffix}", total, product)

    region, _ = program._region([a.dtype, b.dtype, made.dtype], body, "linalg.yield")
    head = f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"
    operands = f"ins({a}, {b} : {types([a, b])}) outs({start} : {made})"
    return program._emit(f"{head} {operands} {region} -> {made}", made)
