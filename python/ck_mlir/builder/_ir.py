"""Types, values, and the function that they belong to."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from .. import _checks
from .._errors import ArgumentError
from .._types import DTYPES, bits_of, is_float, is_unsigned, type_name

# None is an extent or a stride that is known only at run time.
Extents: TypeAlias = tuple[int | None, ...]


def _spell(number: int | None) -> str:
    return "?" if number is None else str(number)


def quote(text: str) -> str:
    """An MLIR string that holds exactly `text`."""
    plain = set(range(0x20, 0x7F)) - set(b'"\\')
    return '"' + "".join(chr(c) if c in plain else f"\\{c:02X}" for c in text.encode()) + '"'


def join(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def extents(name: str, given: object) -> Extents:
    if not isinstance(given, Sequence) or not all(
        n is None or (_checks.is_integer(n) and n >= 0) for n in given
    ):
        raise ArgumentError(f"{name} must list integers of at least 0, or None, but is {given!r}")
    return tuple(None if n is None else int(n) for n in given)


@dataclasses.dataclass(frozen=True)
class Type:
    """A scalar has no shape. MLIR's scalars have no sign, so only we know that one is unsigned."""

    dtype: str
    shape: Extents | None = None

    def __str__(self) -> str:
        if self.shape is None:
            return self.dtype.removeprefix("u")
        return f"tensor<{'x'.join([*map(_spell, self.shape), self.dtype])}>"


@dataclasses.dataclass(frozen=True)
class TileType(Type):
    """A tile in a kernel. `letters` has the open size of each extent that is None."""

    letters: str = ""

    def __str__(self) -> str:
        body = "x".join([*map(_spell, self.shape or ()), self.dtype.removeprefix("u")])
        return f'tensor<{body}, "{self.letters}">' if self.letters else f"tensor<{body}>"


class Block(list[str]):
    """The lines of a function or of a region. It may read the values of its `parent`."""

    def __init__(self, parent: "Block | None" = None, *, reuses: bool = False) -> None:
        super().__init__()
        self.parent = parent
        # Where all ops with one result are pure, each is written once. These are by their text.
        self.known: dict[str, Value] | None = {} if reuses else None

    def visible(self) -> Iterator["Block"]:
        yield self
        if self.parent is not None:
            yield from self.parent.visible()

    def sees(self, x: "Value") -> bool:
        return any(x.block is block for block in self.visible())


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Value:
    """A tensor or a scalar of a program."""

    program: "Program"
    block: Block
    name: str
    type: Type

    @property
    def dtype(self) -> str:
        return self.type.dtype

    @property
    def shape(self) -> Extents | None:
        return self.type.shape

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<{self.name}: {self.type} of {self.program.name!r}>"


def types(values: Iterable[Value]) -> str:
    return join(value.type for value in values)


def owner(*operands: object) -> "Program":
    """The program that an op on these operands joins, if it may read them all."""
    values = [x for x in operands if isinstance(x, Value)]
    if strays := [x for x in operands if not isinstance(x, Value)]:
        raise ArgumentError(
            f"an op takes values of a program, not a {type(strays[0]).__name__}; "
            "use Program.argument or Program.constant"
        )
    if not values:
        raise ArgumentError("an op needs at least one value of a program")
    program = values[0].program
    for x in values:
        if x.program is not program:
            raise ArgumentError(f"{values[0]!r} and {x!r} belong to different programs")
        if not program._blocks[-1].sees(x):
            raise ArgumentError(
                f"{x!r} cannot be read here: values enter a body as its arguments, "
                "and leave it as its results"
            )
    return program


def shape_of(name: str, x: Value) -> Extents:
    owner(x)
    if x.shape is None:
        raise ArgumentError(f"{name} must be a tensor")
    return x.shape


def _format_scalar(number: Any, dtype: str) -> str:
    if is_float(dtype) and _checks.is_real(number):
        # Bits spell infinities and NaNs too.
        with np.errstate(over="ignore"):
            return "0x" + np.array(float(number), DTYPES[dtype]).tobytes()[::-1].hex()
    if dtype == "i1" and (_checks.is_flag(number) or number in (0, 1)):
        return str(int(number))
    if not is_float(dtype) and dtype != "i1" and _checks.is_integer(number):
        least = 0 if is_unsigned(dtype) else -(1 << bits_of(dtype) - 1)
        if least <= number < least + (1 << bits_of(dtype)):
            return str(number)
    raise ArgumentError(f"{number!r} is no value of the type {dtype}")


def _format_elements(array: np.ndarray[Any, Any]) -> str:
    if not array.size:
        return "dense<>"
    if array.dtype == np.bool_:
        return f"dense<{array.astype(np.uint8).tolist()}>"
    return f'dense<"0x{array.tobytes().hex()}">'


def _declare(declared: Type, strides: Sequence[int | None] | None, *attributes: str) -> str:
    if strides is not None:
        steps = extents("strides", strides)
        if declared.shape is None or len(steps) != len(declared.shape):
            raise ArgumentError(f"a {declared} cannot have the strides {steps}")
        attributes = (f"ck.layout = strided<[{join(map(_spell, steps))}]>", *attributes)
    return f"{declared} {{{join(attributes)}}}" if attributes else str(declared)


class Program:
    """One function. `str` gives its MLIR, and the texts of several can be joined."""

    def __init__(self, name: str = "f") -> None:
        if not isinstance(name, str) or not name:
            raise ArgumentError(f"a program's name must be a text, but is {name!r}")
        self.name = name
        self.arguments: list[Value] = []
        self.results: list[Value] = []
        self._parameters: list[str] = []
        self._returned: list[str] = []
        # The function's block, and then those of the bodies that are being built.
        self._blocks = [Block()]
        self._count = 0
        # The programs that this one calls, directly or not, by name.
        self._callees: dict[str, Program] = {}
        # Gives what follows the next op: its location, or nothing.
        self._locate: Callable[[], str] = str

    def argument(
        self,
        dtype: Any,
        shape: Sequence[int | None] | None = None,
        *,
        strides: Sequence[int | None] | None = None,
    ) -> Value:
        """The next argument: without a shape, a scalar. Without strides, a tensor is packed."""
        declared = Type(type_name(dtype), None if shape is None else extents("shape", shape))
        value = self._define(self._blocks[0], f"%arg{len(self.arguments)}", declared)
        self._parameters.append(f"{value}: {_declare(declared, strides)}")
        self.arguments.append(value)
        return value

    def constant(self, content: Any, dtype: Any = None) -> Value:
        """A scalar of a number and its type, or a tensor of a NumPy array."""
        if isinstance(content, np.ndarray):
            made = Type(type_name(content.dtype), content.shape)
            if dtype is not None and type_name(dtype) != made.dtype:
                raise ArgumentError(f"the array holds {made.dtype}, not {type_name(dtype)}")
            text = _format_elements(content)
        elif dtype is None and not isinstance(content, np.generic):
            raise ArgumentError("a constant is a NumPy array, or a number with its dtype")
        else:
            made = Type(type_name(content.dtype if dtype is None else dtype))
            text = _format_scalar(content, made.dtype)
        return self._emit(f"arith.constant {text} : {made}", made)

    def result(
        self, x: Value, *, strides: Sequence[int | None] | None = None, alias: Value | None = None
    ) -> "Program":
        """Adds a result. It may share the buffer of the argument `alias`."""
        shape_of("a result", x)
        if x.program is not self:
            raise ArgumentError(f"{x!r} is no value of {self.name!r}")
        if alias is not None and alias not in self.arguments:
            raise ArgumentError(f"alias must be an argument of {self.name!r}, but is {alias!r}")
        shared = [] if alias is None else [f"ck.alias = {self.arguments.index(alias)}"]
        self._returned.append(_declare(x.type, strides, *shared))
        self.results.append(x)
        return self

    def call(self, callee: "Program", *arguments: Value) -> list[Value]:
        """`func.call`. The text of this program then has that of `callee` too."""
        if (given := [x.type for x in arguments]) != [x.type for x in callee.arguments]:
            raise ArgumentError(
                f"{callee.name!r} takes ({types(callee.arguments)}), but is given ({join(given)})"
            )
        owner(*self.arguments, *arguments)
        for name, program in ({callee.name: callee} | callee._callees).items():
            if name == self.name or self._callees.setdefault(name, program) is not program:
                raise ArgumentError(f"two programs have the name {name!r}")
        tail = f"({types(arguments)}) -> ({types(callee.results)})"
        text = f"func.call {callee._symbol()}({join(arguments)}) : {tail}"
        return self._emit_all(text, [x.type for x in callee.results])

    def __str__(self) -> str:
        return "".join(
            callee._format("private ") for callee in self._callees.values()
        ) + self._format("")

    def _symbol(self) -> str:
        is_plain = self.name.isascii() and self.name.isidentifier()
        return f"@{self.name if is_plain else quote(self.name)}"

    def _format(self, visibility: str) -> str:
        if not self.results:
            raise ArgumentError(f"the program {self.name!r} has no result; call its result()")
        signature = f"({join(self._parameters)}) -> ({join(self._returned)})"
        head = f"func.func {visibility}{self._symbol()}{signature} {{"
        end = f"return {join(self.results)} : {types(self.results)}"
        return "\n  ".join([head, *self._blocks[0], end]) + "\n}\n"

    def _define(self, block: Block, name: str | None, made: Type) -> Value:
        if made.shape is None and is_unsigned(made.dtype) and block is self._blocks[0]:
            raise ArgumentError(f"outside a body, a scalar cannot be {made.dtype}; use i32")
        self._count += name is None
        return Value(self, block, name or f"%{self._count - 1}", made)

    def _emit_all(self, text: str, made: Sequence[Type]) -> list[Value]:
        block = self._blocks[-1]
        values = [self._define(block, None, each) for each in made]
        block.append((f"{join(values)} = {text}" if values else text) + self._locate())
        return values

    def _emit(self, text: str, made: Type) -> Value:
        block = self._blocks[-1]
        if block.known is None:
            return self._emit_all(text, [made])[0]
        # The text of a tile's type has no sign.
        key = f"{made.dtype} {text}"
        for outer in block.visible():
            if outer.known and key in outer.known:
                return outer.known[key]
        return block.known.setdefault(key, self._emit_all(text, [made])[0])

    def _region(
        self, dtypes: Sequence[str], body: Callable[..., Any], terminator: str = "ck.yield"
    ) -> tuple[str, list[str]]:
        """Calls `body` with a scalar of each type. Gives the region, and the types it yields."""
        block = Block()
        scalars = [self._define(block, None, Type(dtype)) for dtype in dtypes]
        self._blocks.append(block)
        try:
            given = body(*scalars)
            yielded = list(given) if isinstance(given, tuple | list) else [given]
            if not all(isinstance(x, Value) and x.shape is None for x in yielded):
                raise ArgumentError(f"a body must return scalar values, but returns {given!r}")
            owner(*scalars, *yielded)
        finally:
            self._blocks.pop()
        head = f"{{\n  ^bb0({join(f'{x}: {x.type}' for x in scalars)}):" if scalars else "{"
        end = f"{terminator} {join(yielded)} : {types(yielded)}\n  }}"
        return "\n    ".join([head, *block, end]), [x.dtype for x in yielded]
