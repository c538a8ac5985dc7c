"""A contraction in linalg, so that other compilers can be given the problems that we are."""

from collections.abc import Sequence

from project import Value, builder, is_float


def contract(
    a: Value,
    b: Value,
    made: builder.Type,
    subscripts: Sequence[Sequence[str]],
    summed: Sequence[str],
) -> Value:
    """`linalg.generic`. Each operand and the static result have an affine expression per axis."""
    program, loops = a.program, ", ".join([*subscripts[2], *summed])
    maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(each)})>" for each in subscripts)
    kinds = ", ".join(['"parallel"'] * len(subscripts[2]) + ['"reduction"'] * len(summed))
    zero, suffix = program.constant(0, made.dtype), "f" if is_float(made.dtype) else "i"
    empty = program._emit(f"tensor.empty() : {made}", made)
    fill = f"linalg.fill ins({zero} : {zero.type}) outs({empty} : {made}) -> {made}"
    start = program._emit(fill, made)

    def body(x: Value, y: Value, total: Value) -> Value:
        product = builder.apply(
            f"arith.mul{suffix}", builder.convert(x, made.dtype), builder.convert(y, made.dtype)
        )
        return builder.apply(f"arith.add{suffix}", total, product)

    region, _ = program._region([a.dtype, b.dtype, made.dtype], body, "linalg.yield")
    head = f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"
    operands = f"ins({a}, {b} : {a.type}, {b.type}) outs({start} : {made})"
    return program._emit(f"{head} {operands} {region} -> {made}", made)
