"""The `arith` and `math` ops, on scalars or on each element of tensors."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from .. import _checks
from .._errors import ArgumentError
from .._types import bits_of, is_float, is_unsigned, type_name
from . import _elementwise
from ._ir import TileType, Type, Value, join, owner, quote
from ._layouts import indices_of

# A number takes the type of the operands beside it.
Operand: TypeAlias = Value | float


def _table(dialect: str, *names_by_arity: str) -> dict[str, int]:
    rows = enumerate(names_by_arity, 1)
    return {f"{dialect}.{name}": arity for arity, names in rows for name in names.split()}


FLOAT_CLASSES = _table("math", "isnan isinf isfinite isnormal")
FLOAT_OPS = (
    _table("arith", "negf", "addf subf mulf divf remf maximumf minimumf maxnumf minnumf")
    | _table(
        "math",
        """absf sqrt rsqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan
        sinh cosh tanh asinh acosh atanh erf erfc floor ceil trunc round roundeven""",
        "powf atan2 copysign",
        "fma clampf",
    )
    | FLOAT_CLASSES
)
INTEGER_OPS = _table(
    "arith",
    "",
    """addi subi muli divsi divui ceildivsi ceildivui floordivsi remsi remui andi ori xori
    shli shrsi shrui maxsi maxui minsi minui""",
) | _table("math", "absi ctlz cttz ctpop", "ipowi")
FLOAT_PREDICATES = "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno"
INTEGER_PREDICATES = "eq ne slt sle sgt sge ult ule ugt uge"


def _common_dtype(op: str, operands: Sequence[Operand]) -> str:
    values = [x for x in operands if isinstance(x, Value)]
    owner(*values or operands)
    if len({x.dtype for x in values}) > 1:
        raise ArgumentError(
            f"{op} takes operands of one type, but has {join(x.dtype for x in values)}; use convert"
        )
    return values[0].dtype


def _each(
    operands: Sequence[Operand], dtype: str, result: str, spell: Callable[[list[Value], Type], str]
) -> Value:
    """Adds the op that `spell` writes, given its operands and its result's type."""
    values = [x for x in operands if isinstance(x, Value)]
    program = owner(*values)
    tensors = [x for x in values if x.shape is not None and not isinstance(x.type, TileType)]
    # On tensors, `arith` takes neither signs, nor scalars, nor a mix of static and dynamic extents.
    dtypes = [result, *(x.dtype for x in values)]
    is_plain = len(tensors) == len(operands) and len({x.shape for x in tensors}) == 1
    if tensors and not (is_plain and not any(is_unsigned(t) or bits_of(t) == 4 for t in dtypes)):
        term = indices_of(tensors[0].shape or ())

        def body(*scalars: Value) -> Value:
            rest = iter(scalars)
            inner = [next(rest) if isinstance(x, Value) else x for x in operands]
            return _each(inner, dtype, result, spell)

        terms = ",".join("" if x.shape is None else term for x in values)
        return _elementwise.map(f"{terms}->{term}", values, body)
    values = [x if isinstance(x, Value) else program.constant(x, dtype) for x in operands]
    made = dataclasses.replace(values[0].type, dtype=result)
    return program._emit(spell(values, made), made)


def apply(op: str, *operands: Operand, fastmath: str = "") -> Value:
    """An op whose operands have one type, such as "arith.addf", with flags such as "afn,arcp"."""
    if (arity := (FLOAT_OPS | INTEGER_OPS).get(op)) is None:
        raise ArgumentError(f"{op!r} is no arith or math op whose operands have one type")
    if len(operands) != arity:
        raise ArgumentError(f"{op} takes {arity} operands, but has {len(operands)}")
    dtype = _common_dtype(op, operands)
    if is_float(dtype) != (op in FLOAT_OPS):
        raise ArgumentError(
            f"{op} takes {'floats' if op in FLOAT_OPS else 'integers'}, not {dtype}"
        )

    def spell(xs: list[Value], _: Type) -> str:
        text = f"{xs[0]} to [{join(xs[1:])}]" if op == "math.clampf" else join(xs)
        flags = f" fastmath<{fastmath}>" if fastmath else ""
        return f"{op} {text}{flags} : {xs[0].type}"

    return _each(operands, dtype, "i1" if op in FLOAT_CLASSES else dtype, spell)


def compare(predicate: str, x: Operand, y: Operand) -> Value:
    """`arith.cmpf` or `arith.cmpi`, with one of its predicates, such as "olt" or "slt"."""
    dtype = _common_dtype("compare", [x, y])
    op, known = ("cmpf", FLOAT_PREDICATES) if is_float(dtype) else ("cmpi", INTEGER_PREDICATES)
    if predicate not in known.split():
        raise ArgumentError(f"{dtype} is compared by one of {known}, not by {predicate!r}")
    return _each(
        [x, y], dtype, "i1", lambda xs, _: f"arith.{op} {predicate}, {join(xs)} : {xs[0].type}"
    )


def select(condition: Value, x: Operand, y: Operand) -> Value:
    """`x` where the i1 `condition` holds, and else `y`. One of the two must be a value."""
    owner(condition)
    if condition.dtype != "i1":
        raise ArgumentError(f"a condition must be i1, but is {condition!r}")
    dtype = _common_dtype("select", [x, y])

    def spell(xs: list[Value], made: Type) -> str:
        return f"arith.select {join(xs)} : {xs[0].type}, {made}"

    return _each([condition, x, y], dtype, dtype, spell)


def _cast(op: str, x: Value, dtype: str) -> Value:
    return _each([x], dtype, dtype, lambda xs, made: f"arith.{op} {xs[0]} : {xs[0].type} to {made}")


def convert(x: Value, dtype: Any) -> Value:
    """As a C cast: floats round to nearest or are cut to integers, and integers wrap."""
    owner(x)
    source, target = x.dtype, type_name(dtype)
    if source == target:
        return x
    if target == "i1":
        return compare("une" if is_float(source) else "ne", x, 0)
    if "index" in (source, target):
        if "i64" not in (source, target):
            return convert(convert(x, "i64"), target)
        return _cast("index_cast", x, target)
    sign = "u" if is_unsigned(source) or source == "i1" else "s"
    if is_float(source) != is_float(target):
        to_integer = "fptoui" if is_unsigned(target) else "fptosi"
        return _cast(to_integer if is_float(source) else f"{sign}itofp", x, target)
    if bits_of(source) == bits_of(target):
        return convert(convert(x, "f32"), target) if is_float(source) else bitcast(x, target)
    kind = "f" if is_float(source) else "i"
    if bits_of(source) > bits_of(target):
        return _cast(f"trunc{kind}", x, target)
    return _cast("extf" if is_float(source) else f"ext{sign}i", x, target)


def bitcast(x: Value, dtype: Any) -> Value:
    """The same bits as another type."""
    owner(x)
    if bits_of(x.dtype) != bits_of(target := type_name(dtype)):
        raise ArgumentError(f"{x.dtype} and {target} differ in their number of bits")
    return _cast("bitcast", x, target)


def require(condition: Value, message: str) -> None:
    """`cf.assert`: a call is refused with `message` unless this condition on its sizes holds."""
    program = owner(condition)
    if condition.type != Type("i1"):
        raise ArgumentError(f"a condition must be an i1 scalar, but is {condition!r}")
    program._emit_all(f"cf.assert {condition}, {quote(_checks.text('message', message))}", [])
