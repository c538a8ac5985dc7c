"""Scalar code as a graph: its MLIR, its exact values, and running and shrinking it."""

from dataclasses import dataclass, replace

import numpy as np
import oracle
import scalar_oracle
from scalar_oracle import FORMATS, U64, decode, encode, signed, width_of

MATH_OPS = {"absi", "ctlz", "cttz", "ctpop", "absf", "copysign", "fma", "sqrt", "clampf"}
MATH_OPS |= {"floor", "ceil", "trunc", "round", "roundeven", "isnan", "isinf", "isfinite"}
MATH_OPS |= {"isnormal"}
CASTS = {"extsi", "extui", "trunci", "index_cast", "index_castui", "bitcast", "extf", "truncf"}
CASTS |= {"sitofp", "uitofp", "fptosi", "fptoui"}
# What an input varies along. A product is a GEMM's result, and a scalar is no tensor.
LETTERS = {"element": "mn", "product": "mn", "column": "n", "uniform": "", "scalar": ""}


@dataclass(frozen=True, eq=False)
class Node:
    """An op, a "constant" or an "input"."""

    op: str
    type: str
    operands: tuple = ()
    # A comparison's predicate, a constant's bits, or an input's key in LETTERS.
    detail: object = None
    # An input's element type in memory.
    stored: str = ""

    def walk(self, seen=None):
        """This node and all that it needs, operands first."""
        seen = {} if seen is None else seen
        if self not in seen:
            for operand in self.operands:
                operand.walk(seen)
            seen[self] = None
        return seen

    def substitute(self, old, new):
        made = {old: new}
        for node in self.walk():
            operands = tuple(made[operand] for operand in node.operands)
            is_same = operands == node.operands
            made.setdefault(node, node if is_same else replace(node, operands=operands))
        return made[self]


def from_bits(bits, name):
    return decode(bits, name) if name in FORMATS else bits


def evaluate(result, data):
    """Each node's values, and where the program's result has just one right value."""
    values, known, is_defined = {}, {}, True
    with np.errstate(all="ignore"):
        for node in result.walk():
            operands = [values[operand] for operand in node.operands]
            knowns = [known[operand] for operand in node.operands]
            if node.op in ("input", "constant"):
                bits = data[node] if node.op == "input" else np.full((1, 1, 1), node.detail, U64)
                values[node], known[node] = from_bits(bits, node.type), np.True_
            elif node.op == "select":
                values[node] = np.where(*operands)
                known[node] = knowns[0] & np.where(operands[0], *knowns[1:])
            else:
                types = node.operands[0].type, node.type
                values[node], is_known = scalar_oracle.apply(
                    node.op, node.detail, *types, *operands
                )
                for other in knowns:
                    is_known = is_known & other
                known[node] = is_known
                # A division by 0 is undefined even if nothing takes its result.
                if node.op in scalar_oracle.DIVISIONS:
                    is_defined = is_defined & is_known
    return values, known[result] & is_defined


def to_array(bits, stored):
    dtype = np.dtype(oracle.dtype_of("i64" if stored == "index" else stored))
    return bits.astype(f"u{dtype.itemsize}").view(dtype)


def to_argument(array, is_scalar):
    if is_scalar:
        return array.item() if array.dtype == bool else array
    return np.array(array, order="C")


def spell_op(node, name, names, spell_type):
    op, _, part = node.op.partition("#")
    head = f"{name}{':2' * bool(part)} = {'math' if op in MATH_OPS else 'arith'}.{op}"
    operands, own = [names[operand] for operand in node.operands], spell_type(node.type)
    if op == "constant":
        if node.type in FORMATS:
            text = f"0x{node.detail:X}"
        else:
            text = str(signed(np.array(node.detail, U64), width_of(node.type)))
        return f"{head} {text if own == node.type else f'dense<{text}>'} : {own}"
    source = spell_type(node.operands[-1].type)
    if op == "select":
        return f"{head} {', '.join(operands)} : {spell_type('i1')}, {own}"
    if op == "clampf":
        return f"{head} {operands[0]} to [{operands[1]}, {operands[2]}] : {own}"
    tail = f" to {own}" if op in CASTS else f", {spell_type('i1')}" * (op == "addui_extended")
    return f"{head} {', '.join([node.detail] * bool(node.detail) + operands)} : {source}{tail}"


@dataclass(frozen=True)
class ScalarProgram:
    """`place` is "map"; "tensors", for ops on whole tensors; "epilogue" or "prologue".

    A GEMM beside the code multiplies by a permutation, so that it changes no value.
    """

    result: Node
    place: str
    # Runs, rows and columns.
    shape: tuple
    # Each input's bits, which broadcast to that shape.
    data: dict
    # The type of the operands that give a product.
    multiplied: str = "i8"
    # Whether code that has only scalar inputs stands before the map.
    hoists: bool = False

    @property
    def inputs(self):
        return [node for node in self.result.walk() if node.op == "input"]

    def tensor_type(self, letters, element):
        sizes = dict(zip("mn", self.shape[1:], strict=True))
        return f"tensor<{''.join(f'{sizes[letter]}x' for letter in letters)}{element}>"

    def gemm_types(self):
        """Of its operands and its result."""
        if self.place == "prologue":
            name = self.result.type
            return name, name if name == "f64" else "f32" if name in FORMATS else "i32"
        name = self.multiplied
        return name, next((x.type for x in self.inputs if x.detail == "product"), None)

    def source(self, name="f"):
        inputs = self.inputs
        operand, sums = self.gemm_types()
        whole = lambda element: self.tensor_type("mn", element)  # noqa: E731
        types = [
            x.stored if x.detail == "scalar" else self.tensor_type(LETTERS[x.detail], x.stored)
            for x in inputs
        ]
        values = [f"%in{i}" for i in range(len(inputs))]
        arguments, body = dict(zip(values, types, strict=True)), []

        def multiply(lhs):
            arguments["%p"] = self.tensor_type("nn", operand)
            signature = f"{whole(operand)}, {arguments['%p']} -> {whole(sums)}"
            body.append(f'%c = ck.gemm "mk,nk->mn" {lhs}, %p : {signature}')
            return "%c"

        for i, x in enumerate(inputs):
            if x.detail == "product":
                arguments[values[i]] = whole(operand)
                values[i] = multiply(values[i])

        is_map = self.place != "tensors"
        names = {x: f"%x{i}" if is_map else values[i] for i, x in enumerate(inputs)}
        outside = {x: values[i] for i, x in enumerate(inputs) if x.detail == "scalar"}
        names |= outside if self.hoists else {}
        code = []
        for i, node in enumerate(self.result.walk()):
            if node.op != "input":
                is_hoisted = self.hoists and all(x in outside for x in node.walk() if x.stored)
                line = spell_op(node, f"%t{i}", names, str if is_map else whole)
                (body if is_hoisted else code).append(line)
                names[node] = f"%t{i}" + "".join(node.op.partition("#")[1:])
        returned, result_type = names[self.result], whole(self.result.type)
        if is_map:
            layout = ",".join(LETTERS[x.detail] for x in inputs)
            signature = f"{', '.join(types)} -> {result_type}"
            body.append(f'%y = ck.map "{layout}->mn" {", ".join(values)} : {signature} {{')
            body.append(f"^bb0({', '.join(f'%x{i}: {x.type}' for i, x in enumerate(inputs))}):")
            body += [f"  {line}" for line in [*code, f"ck.yield {returned} : {self.result.type}"]]
            code, returned = ["}"], "%y"
        body += code
        if self.place == "prologue":
            returned, result_type = multiply(returned), whole(sums)
        listed = ", ".join(f"{value}: {text}" for value, text in arguments.items())
        lines = "".join(f"  {line}\n" for line in [*body, f"return {returned} : {result_type}"])
        return f"func.func @{name}({listed}) -> {result_type} {{\n{lines}}}\n"

    def is_whole(self):
        """Whether the inputs give every letter of the result."""
        return any(LETTERS[x.detail] == "mn" for x in self.inputs)

    @property
    def permutation(self):
        """The order in which a product, exact for its matrix of ones, hands on the columns."""
        return np.random.default_rng(self.shape[2]).permutation(self.shape[2])

    def arguments(self):
        """Returns for each argument its value in each run."""
        runs, _, columns = self.shape
        operand, sums = self.gemm_types()
        arrays = []
        for x in self.inputs:
            bits = np.broadcast_to(self.data[x], self.shape)
            if x.detail == "product":
                value = from_bits(bits, sums)[..., np.argsort(self.permutation)]
                bits = encode(value, operand) if sums in FORMATS else value
            bits = bits[(slice(None), *[0] * (2 - len(LETTERS[x.detail])))]
            arrays.append(to_array(bits, operand if x.detail == "product" else x.stored))
        if sums:
            matrix = np.eye(columns)[self.permutation].astype(oracle.dtype_of(operand))
            arrays.append([matrix] * runs)
        return arrays

    def run(self, function):
        """Calls the compiled program, and describes the first element that is wrong."""
        arrays, sums = self.arguments(), self.gemm_types()[1]
        is_scalar = [x.detail == "scalar" for x in self.inputs] + [False] * bool(sums)
        got = np.stack(
            [
                function(*map(to_argument, arguments, is_scalar))
                for arguments in zip(*arrays, strict=True)
            ]
        )

        values, is_known = evaluate(self.result, self.data)
        name, expected = self.result.type, np.broadcast_to(values[self.result], self.shape)
        if self.place == "prologue":
            got = got[..., np.argsort(self.permutation)]
            if name not in FORMATS:
                expected = scalar_oracle.wrap(signed(expected, width_of(name)), 32)
            name = sums
        got = got.view(f"u{got.itemsize}").astype(U64)
        if name in FORMATS:
            got = decode(got, name)
            is_right = encode(got, "f64") == encode(expected, "f64")
        else:
            is_right = got == expected
        wrong = np.argwhere(~is_right & is_known)
        if not len(wrong):
            return None
        place = tuple(wrong[0])
        at = lambda array: np.broadcast_to(array, self.shape)[place].item()  # noqa: E731
        given = ", ".join(f"0x{at(self.data[x]):X} ({at(values[x])})" for x in self.inputs)
        return f"{len(wrong)} wrong; {given} give {at(got)}, not {at(expected)}"

    def simpler(self):
        """Programs with fewer ops, or fewer kinds of input, on the same data."""
        nodes = list(self.result.walk())
        values, _ = evaluate(self.result, self.data)

        def as_input(node, kind):
            made = Node("input", node.type, detail=kind, stored=node.type)
            bits = self.data.get(node)
            if bits is None:
                bits = encode(values[node], node.type) if node.type in FORMATS else values[node]
            result = self.result.substitute(node, made)
            return replace(self, result=result, data=self.data | {made: bits})

        if self.hoists:
            yield replace(self, hoists=False)
        if self.place != "map":
            products = [x for x in self.inputs if x.detail == "product"]
            yield replace(as_input(products[0], "element") if products else self, place="map")
        inner = [x for x in nodes[:-1] if x.operands and x.type in oracle.DTYPES]
        if self.place != "prologue":
            yield from (replace(self, result=x) for x in inner)
        for node in reversed(inner):
            if kinds := [x.detail for x in node.walk() if x.stored]:
                widest = max(len(LETTERS[kind]) for kind in kinds)
                yield as_input(node, ["uniform", "column", "element"][widest])
        for x in self.inputs:
            if x.detail in ("column", "uniform", "scalar") and x.type in oracle.DTYPES:
                yield as_input(x, "element")


def find_fault(program, target):
    """Compiles and runs one program, and says what went wrong."""
    import ck_mlir

    try:
        return program.run(ck_mlir.compile(program.source(), target).f)
    except ck_mlir.Error as error:
        return str(error).strip().splitlines()[0]


def shrink(program, target, fault):
    """A reproducer that still fails, from which no further op can go."""
    candidates = program.simpler()
    while candidate := next(candidates, None):
        is_valid = candidate.is_whole() and (candidate.place == "epilogue") == any(
            x.detail == "product" for x in candidate.inputs
        )
        if is_valid and (found := find_fault(candidate, target)):
            program, fault, candidates = candidate, found, candidate.simpler()
    return f"// {target}: {fault}\n{program.source()}"


def check(programs, target):
    """A reproducer, or None, for each program. They share a module, which saves time."""
    import ck_mlir

    source = "".join(program.source(f"f{i}") for i, program in enumerate(programs))
    try:
        module = ck_mlir.compile(source, target)
        faults = [program.run(module[f"f{i}"]) for i, program in enumerate(programs)]
    except ck_mlir.Error as error:
        faults = [find_fault(program, target) for program in programs]
        if not any(faults):
            raise error
    return [
        fault and shrink(program, target, fault)
        for program, fault in zip(programs, faults, strict=True)
    ]
