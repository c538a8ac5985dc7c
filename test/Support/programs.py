"""Writes ck programs, along with the ck-run options that describe their arguments."""

import dataclasses
import shlex


@dataclasses.dataclass
class Value:
    """A scalar has no shape. `dynamic` holds the axes that the type leaves open."""

    name: str
    dtype: str
    shape: tuple | None = None
    dynamic: frozenset = frozenset()

    def __str__(self):
        return self.name

    @property
    def type(self):
        if self.shape is None:
            return self.dtype
        extents = ["?" if i in self.dynamic else str(e) for i, e in enumerate(self.shape)]
        return f"tensor<{'x'.join([*extents, self.dtype])}>"


@dataclasses.dataclass
class Placement:
    """Where a tensor lies. `dynamic` holds the strides that the layout leaves open."""

    strides: tuple | None = None
    dynamic: frozenset = frozenset()
    offset: int = 0

    def attributes(self):
        if not self.strides:
            return []
        strides = ["?" if i in self.dynamic else str(s) for i, s in enumerate(self.strides)]
        return [f"ck.layout = strided<[{', '.join(strides)}]>"]

    def options(self, name):
        options = [f"--offset={name}={self.offset}"] if self.offset else []
        if self.strides:
            options.append(f"--strides={name}={','.join(map(str, self.strides))}")
        return options


PACKED = Placement()


def with_attributes(text, attributes):
    return f"{text} {{{', '.join(attributes)}}}" if attributes else text


class Program:
    """One function. `inputs` asks for random arguments, and `options` places them."""

    def __init__(self, name="f"):
        self.name = name
        self.inputs, self.options = [], []
        self.arguments, self.body, self.results = [], [], []
        # Each argument, and the number that it is to be or else "random".
        self.given = []

    def argument(self, dtype, shape=None, dynamic=(), placement=PACKED, value="random"):
        name = f"arg{len(self.arguments)}"
        argument = Value(f"%{name}", dtype, shape, frozenset(dynamic))
        self.arguments.append(
            with_attributes(f"{argument}: {argument.type}", placement.attributes())
        )
        self.inputs.append(f"--input={'x'.join(map(str, shape)) if shape else value}")
        self.options += placement.options(name)
        self.given.append((argument, value))
        return argument

    def emit(self, text, like, dtype=None):
        """Adds an op, in whose text `{type}` stands for its result's type."""
        result = dataclasses.replace(like, name=f"%{len(self.body)}", dtype=dtype or like.dtype)
        self.body.append(f"{result} = {text.replace('{type}', result.type)}")
        return result

    def product(self, problem, a, b, dtype, *, clauses="", schedule="", dynamic=(), geometry=()):
        """`geometry` names the clauses whose values come at run time."""
        given = dict(problem.clauses)
        term, shape = problem.terms[2], problem.shapes[2]
        spatial = [term.index(c) for c in "dhwzyx" if c in term]
        if problem.op.startswith("conv_bwd") and set(spatial) & set(dynamic):
            given["sizes"] = [shape[axis] for axis in spatial]
            geometry = [*geometry, "sizes"]
        words = [f'ck.{problem.op} "{problem.layout}" {a}, {b}']
        for name, values in given.items():
            if name in geometry:
                values = [self.argument("index", value=value) for value in values]
            words.append(f"{name} [{', '.join(map(str, values))}]")
        words += [clauses, schedule and f"{{schedule = #ck.schedule<{schedule}>}}"]
        text = f"{' '.join(filter(None, words))}\n       : {a.type}, {b.type} -> {{type}}"
        return self.emit(text, Value("", dtype, shape, frozenset(dynamic)))

    def returns(self, value, placement=PACKED, alias=None):
        attributes = placement.attributes()
        if alias is None:
            self.options += placement.options(f"result{len(self.results)}")
        else:
            attributes.append(f"ck.alias = {alias.name.removeprefix('%arg')}")
            self.options.append("--in-place")
        self.results.append((value, with_attributes(value.type, attributes)))
        return self

    def __str__(self):
        values = [value for value, _ in self.results]
        returned = f"{', '.join(map(str, values))} : {', '.join(v.type for v in values)}"
        return "\n".join(
            [
                f"func.func @{self.name}(" + ",\n    ".join(self.arguments) + ")",
                f"    -> ({', '.join(text for _, text in self.results)}) {{",
                *(f"  {line}" for line in self.body),
                f"  return {returned}\n}}\n",
            ]
        )

    def reproducer(self, *options):
        command = shlex.join([*map(str, options), *self.inputs, *self.options])
        return f"// RUN: ck-run %s --verify {command}\n{self}"


def single_product(problem, lhs, rhs, result, name="f", dynamic=False, **options):
    """A function that only returns the product. With `dynamic`, nothing of it is static."""
    program = Program(name)
    open_axes = [range(len(shape)) if dynamic else () for shape in problem.shapes]
    a = program.argument(lhs, problem.shapes[0], open_axes[0])
    b = program.argument(rhs, problem.shapes[1], open_axes[1])
    geometry = list(problem.clauses) if dynamic else ()
    return program.returns(
        program.product(problem, a, b, result, dynamic=open_axes[2], geometry=geometry, **options)
    )
