"""The exact `arith` and `math` ops on arrays, written from their definitions.

An integer of any width is a uint64 whose higher bits are 0. A float of any format is the
float64 of the same value, so a NaN has no known sign or payload.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

U64 = np.uint64


@dataclass(frozen=True)
class Format:
    width: int
    precision: int
    min_exponent: int
    largest: float
    has_infinity: bool = True
    has_minus_zero: bool = True


FORMATS = {
    "f64": Format(64, 53, -1022, float(np.finfo(np.float64).max)),
    "f32": Format(32, 24, -126, (2 - 2.0**-23) * 2.0**127),
    "f16": Format(16, 11, -14, 65504.0),
    "bf16": Format(16, 8, -126, (2 - 2.0**-7) * 2.0**127),
    "f8E5M2": Format(8, 3, -14, 57344.0),
    "f8E4M3FN": Format(8, 4, -6, 448.0, False),
    "f8E5M2FNUZ": Format(8, 3, -15, 57344.0, False, False),
    "f8E4M3FNUZ": Format(8, 4, -7, 240.0, False, False),
    "f4E2M1FN": Format(4, 2, 0, 6.0, False),
    "f8E8M0FNU": Format(8, 1, -127, 2.0**127, False, False),
}


def width_of(name):
    if name in FORMATS:
        return FORMATS[name].width
    return 64 if name == "index" else int(name.lstrip("ui"))


def wrap(x, width):
    return np.asarray(x).astype(U64) & U64(2**width - 1)


def signed(x, width):
    return (x << U64(64 - width)).astype(np.int64) >> np.int64(64 - width)


def round_to(x, name):
    """To nearest even. Overflow gives infinity, or NaN where the format has none."""
    form = FORMATS[name]
    if name == "f64":
        return x
    last_place = np.maximum(np.frexp(x)[1] - 1, form.min_exponent) - form.precision + 1
    x = np.ldexp(np.rint(np.ldexp(x, -last_place)), last_place)
    x = np.where(abs(x) > form.largest, x * np.inf if form.has_infinity else np.nan, x)
    return x if form.has_minus_zero else x + 0.0


def decode(bits, name):
    """The values of bit patterns."""
    form = FORMATS[name]
    if name == "f64":
        return np.ascontiguousarray(bits).view(np.float64)
    if name == "f8E8M0FNU":
        return np.where(bits == 255, np.nan, np.ldexp(1.0, bits.astype(int) - 127))
    sign, rest = np.divmod(bits.astype(int), 2 ** (form.width - 1))
    exponent, fraction = np.divmod(rest, 2 ** (form.precision - 1))
    size = np.ldexp(
        fraction + (exponent > 0) * 2.0 ** (form.precision - 1),
        np.maximum(exponent, 1) + form.min_exponent - form.precision,
    )
    is_infinite = form.has_infinity & (fraction == 0)
    size = np.where(size > form.largest, np.where(is_infinite, np.inf, np.nan), size)
    return np.where(sign, np.where((rest > 0) | form.has_minus_zero, -size, np.nan), size)


def encode(x, name):
    """The bit patterns of values that the format holds. A NaN becomes a quiet one."""
    form = FORMATS[name]
    if name == "f64":
        return np.ascontiguousarray(np.where(np.isnan(x), np.nan, x)).view(U64)
    if name == "f8E8M0FNU":
        return np.where(np.isnan(x), 255, np.frexp(x)[1] + 126).astype(U64)
    sign_bit, leading_one = 2 ** (form.width - 1), 2 ** (form.precision - 1)
    size = np.where(np.isfinite(x), abs(x), form.largest)
    exponent = np.frexp(np.maximum(size, 2.0**form.min_exponent))[1] - 1
    bits = np.ldexp(size, form.precision - 1 - exponent).astype(int)
    bits = bits + (exponent - form.min_exponent) * leading_one + np.isinf(x)
    nan = sign_bit - 1 if form.has_minus_zero else sign_bit
    return np.where(np.isnan(x), nan, bits + np.signbit(x) * sign_bit).astype(U64)


def integer_to_float(size, name):
    if name != "f64":
        # Bits that a float64 would drop are kept as one, which breaks a false tie.
        short = size & ~U64(0x7FF) | (size & U64(0x7FF) != 0).astype(U64) << U64(11)
        size = np.where(size >> U64(53), short, size)
    return size.astype(np.float64)


def fma_of_doubles(x, y, z):
    if not (math.isfinite(x) and math.isfinite(y)):
        return x * y + z
    if not math.isfinite(z):
        return z
    exact = Fraction(x) * Fraction(y) + Fraction(z)
    if exact == 0:
        return x * y + z
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def fma(x, y, z, name):
    if name == "f64":
        return np.frompyfunc(fma_of_doubles, 3, 1)(x, y, z).astype(np.float64)
    # The product is exact. Knuth's two-sum gives the sum's error, by which it is rounded to odd.
    product = x * y
    total = product + z
    part = total - product
    error = (product - (total - part)) + (z - part)
    moves = np.isfinite(total) & (error != 0) & (encode(total, "f64") & U64(1) == 0)
    return np.where(moves, np.nextafter(total, error * np.inf), total)


def high_product(x, y, width):
    """The upper half of an unsigned product."""
    if width <= 32:
        return x * y >> U64(width)
    (a, b), (c, d) = np.divmod(x, U64(2**32)), np.divmod(y, U64(2**32))
    middle = (b * d >> U64(32)) + wrap(a * d, 32) + wrap(b * c, 32)
    high = a * c + (a * d >> U64(32)) + (b * c >> U64(32)) + (middle >> U64(32))
    return high if width == 64 else high << U64(64 - width) | x * y >> U64(width)


def count_ones(x):
    return sum(x >> U64(bit) & U64(1) for bit in range(64))


def bit_length(x):
    return sum((x >> U64(bit) != 0).astype(U64) for bit in range(64))


def compare(predicate, x, y):
    name = {"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal"}
    name |= {"gt": "greater", "ge": "greater_equal"}
    return getattr(np, name[predicate])(x, y)


def divide(op, width, x, y):
    """Also says where the division is defined."""
    is_defined = y != 0
    if op.endswith("si"):
        x, y = signed(x, width), signed(y, width)
        is_defined = is_defined & ((x != -(2 ** (width - 1))) | (y != -1))
    y = np.where(is_defined, y, 1)
    floor, rest = np.divmod(x, y)
    ceiling = floor + (rest != 0)
    toward_zero = np.where(floor < 0, ceiling, floor)
    results = {"div": toward_zero, "rem": x - toward_zero * y, "ceildiv": ceiling}
    return wrap((results | {"floordiv": floor})[op[:-2]], width), is_defined


DIVISIONS = ["divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi"]


def apply_to_integers(op, predicate, source, target, x, y=None):
    width = width_of(source)
    sx, sy = signed(x, width), None if y is None else signed(y, width)
    match op:
        case "addi" | "addui_extended#0":
            return x + y, True
        case "addui_extended#1":
            return wrap(x + y, width) < x, True
        case "subi":
            return x - y, True
        case "muli" | "mului_extended#0" | "mulsi_extended#0":
            return x * y, True
        case "mului_extended#1":
            return high_product(x, y, width), True
        case "mulsi_extended#1":
            return high_product(x, y, width) - y * (sx < 0) - x * (sy < 0), True
        case "andi":
            return x & y, True
        case "ori":
            return x | y, True
        case "xori":
            return x ^ y, True
        case "maxsi":
            return np.maximum(sx, sy), True
        case "minsi":
            return np.minimum(sx, sy), True
        case "maxui":
            return np.maximum(x, y), True
        case "minui":
            return np.minimum(x, y), True
        case "shli":
            return x << wrap(y, 6), y < width
        case "shrui":
            return x >> wrap(y, 6), y < width
        case "shrsi":
            return sx >> wrap(y, 6).astype(np.int64), y < width
        case "absi":
            return abs(sx), True
        case "ctpop":
            return count_ones(x), True
        case "ctlz":
            return U64(width) - bit_length(x), True
        case "cttz":
            return count_ones(wrap(~x & x - U64(1), width)), True
        case "cmpi":
            return compare(predicate[-2:], *((sx, sy) if predicate[0] == "s" else (x, y))), True
        case "extsi" | "index_cast":
            return sx, True
        case "extui" | "trunci" | "index_castui":
            return x, True
        case "sitofp":
            size = integer_to_float(abs(sx).astype(U64), target)
            return np.where(sx < 0, -size, size), True
        case "uitofp":
            return integer_to_float(x, target), True
        case "bitcast":
            return decode(x, target), True
    assert op in DIVISIONS, op
    return divide(op, width, x, y)


def extreme(x, y, sign):
    """The greater for a sign of 1, where -0 is less than +0."""
    x, y = x * sign, y * sign
    return np.where(x == y, np.where(np.signbit(x), y, x), np.maximum(x, y)) * sign


def apply_to_floats(op, predicate, source, target, x, y=None, z=None):
    plain = {"addf": np.add, "subf": np.subtract, "mulf": np.multiply, "divf": np.divide}
    plain |= {"remf": np.fmod, "negf": np.negative, "absf": np.abs, "roundeven": np.rint}
    for name in ("sqrt", "floor", "ceil", "trunc", "isnan", "isinf", "isfinite"):
        plain[name] = getattr(np, name)
    # A float64 has over twice the digits of any other format, so rounding twice does no harm.
    if op in plain:
        return plain[op](x) if y is None else plain[op](x, y), True
    match op:
        case "fma":
            return fma(x, y, z, target), True
        case "maximumf" | "minimumf":
            return extreme(x, y, 1 if op == "maximumf" else -1), True
        case "maxnumf" | "minnumf":
            result = np.where(np.isnan(x) | ((y > x) if op == "maxnumf" else (y < x)), y, x)
            return result, (x != y) | (np.signbit(x) == np.signbit(y))
        case "clampf":
            return extreme(extreme(x, z, -1), y, 1), y < z
        case "copysign":
            return np.copysign(x, y), ~np.isnan(y)
        case "round":
            return np.copysign(np.trunc(abs(x)) + (abs(x - np.trunc(x)) >= 0.5), x), True
        case "isnormal":
            return np.isfinite(x) & (abs(x) >= 2.0 ** FORMATS[source].min_exponent), True
        case "cmpf":
            is_unordered = np.isnan(x) | np.isnan(y)
            if predicate in ("ord", "uno"):
                return is_unordered == (predicate == "uno"), True
            return np.where(is_unordered, predicate[0] == "u", compare(predicate[1:], x, y)), True
        case "extf" | "truncf":
            return x, True
        case "fptosi" | "fptoui":
            end = 2.0 ** (width_of(target) - (op == "fptosi"))
            fits = (np.trunc(x) >= (-end if op == "fptosi" else 0)) & (x < end)
            size = np.where(fits, abs(x), 0).astype(U64)
            return np.where(x < 0, -size, size), fits
    assert op == "bitcast", op
    bits = encode(x, source)
    return decode(bits, target) if target in FORMATS else bits, ~np.isnan(x)


def apply(op, predicate, source, target, *operands):
    """The result of `op` from the type `source` into `target`, and where it has only one."""
    function = apply_to_floats if source in FORMATS else apply_to_integers
    result, is_known = function(op, predicate, source, target, *operands)
    if target in FORMATS:
        return round_to(result, target), is_known
    return wrap(result, width_of(target)), is_known
