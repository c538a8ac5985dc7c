"""Finds a function's syntax tree, and opens up the expressions that operators cannot overload."""

import ast
import functools
import linecache
from types import CodeType, FunctionType

# The global through which rewritten expressions reach `_expressions`.
HOOKS = "__ck_expressions"
UNSUPPORTED = (
    ast.AsyncFunctionDef,
    ast.ClassDef,
    ast.Global,
    ast.Match,
    ast.Nonlocal,
    ast.Try,
    ast.TryStar,
    ast.With,
    ast.Yield,
    ast.YieldFrom,
)


def _hook(name: str, at: ast.AST, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())
    return ast.fix_missing_locations(ast.copy_location(ast.Call(function, [*arguments], []), at))


def _delay(node: ast.expr, *parameters: str) -> ast.expr:
    arguments = ast.arguments([], [ast.arg(name) for name in parameters], None, [], [], None, [])
    return ast.copy_location(ast.Lambda(arguments, node), node)


def _factors(node: ast.expr) -> tuple[ast.expr, ast.expr] | None:
    is_product = isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult)
    return (node.left, node.right) if is_product and isinstance(node, ast.BinOp) else None


def _binds(*nodes: ast.expr) -> bool:
    """What `:=` assigns would be lost in a lambda, so Python is left to evaluate it."""
    return any(isinstance(inner, ast.NamedExpr) for node in nodes for inner in ast.walk(node))


class _Rewriter(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.func = _hook("callee", node, node.func)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        if _binds(*node.values):
            return node
        is_and = ast.Constant(isinstance(node.op, ast.And))
        return _hook("connect", node, is_and, *map(_delay, node.values))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return _hook("negate", node, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        if _binds(node.body, node.orelse):
            return node
        return _hook("choose", node, node.test, _delay(node.body), _delay(node.orelse))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if len(node.ops) == 1 or _binds(node):
            return node
        links = []
        for op, operand in zip(node.ops, node.comparators, strict=True):
            test = ast.Compare(ast.Name("x", ast.Load()), [op], [ast.Name("y", ast.Load())])
            links += [_delay(ast.copy_location(test, node), "x", "y"), _delay(operand)]
        return _hook("chain", node, node.left, *links)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        for product, addend in (node.right, node.left), (node.left, node.right):
            if isinstance(node.op, ast.Add) and (factors := _factors(product)):
                return _hook("add_product", node, addend, *factors)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add) and (factors := _factors(node.value)):
            node.value = _hook("product_to_add", node.value, *factors)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        self.generic_visit(node)
        plain = ast.Assign([node.target], node.value) if node.value else ast.Pass()
        return ast.copy_location(plain, node)


@functools.lru_cache(maxsize=64)
def _definitions(source: str) -> dict[tuple[str, int], ast.FunctionDef]:
    """By name and first line."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return {}
    found = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    _Rewriter().visit(tree)
    return {
        (node.name, (node.decorator_list[0] if node.decorator_list else node).lineno): node
        for node in found
    }


def find_definition(function: FunctionType) -> ast.FunctionDef | None:
    code: CodeType = function.__code__
    linecache.checkcache(code.co_filename)
    source = "".join(linecache.getlines(code.co_filename, function.__globals__))
    return _definitions(source).get((code.co_name, code.co_firstlineno))


@functools.lru_cache(maxsize=1024)
def find_unsupported(definition: ast.FunctionDef) -> ast.stmt | ast.expr | None:
    for node in ast.walk(definition):
        if isinstance(node, UNSUPPORTED) or (isinstance(node, ast.Name) and node.id == "super"):
            return node
    return None
