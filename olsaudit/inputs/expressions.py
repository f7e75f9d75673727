"""The expression language of filters, derived columns and formula factors.

Text is parsed with `ast` and walked against an allow-list. It is never compiled or run.
"""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np
import pandas as pd

from olsaudit.errors import AuditError, suggest
from olsaudit.inputs.table import Table, as_levels, is_text, tidy
from olsaudit.numerics import Array

MAX_LENGTH = 20_000
MAX_DEPTH = 150

STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
NAME = r"`[^`]+`|[^\W\d][\w.\u0300-\u036f]*"
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
TOKEN = re.compile(rf"({STRING}|{NUMBER})|({NAME})(\s*(?:\(|=(?!=)))?|(%in%|[!~]=|&&?|\|\|?|[!~^])")
# R's and Stata's spellings.
SYNONYMS = {
    "&": "and", "&&": "and", "|": "or", "||": "or", "!": "not", "~": "not", "^": "**",
    "~=": "!=", "!=": "!=", "%in%": "in", "TRUE": "True", "FALSE": "False", "true": "True",
    "false": "False", **{word: word for word in ("and", "or", "not", "in", "True", "False")},
}  # fmt: skip
ALIASES = {
    "ln": "log", "arcsinh": "asinh", "is.na": "isna", "missing": "isna", "ifelse": "where",
    "cond": "where", "pmin": "min", "pmax": "max", "minimum": "min", "maximum": "max",
    "factor": "C", "as.factor": "C", "i": "C",
}  # fmt: skip

ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide, ast.Mod: np.mod,
    # IEEE makes NaN ** 0 and 1 ** NaN equal 1, but missing must stay missing.
    ast.Pow: lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, np.power(a, b)),
}  # fmt: skip
COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
NUMERIC_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p, "exp": np.exp,
    "sqrt": np.sqrt, "abs": np.abs, "asinh": np.arcsinh, "floor": np.floor, "ceil": np.ceil,
    "min": np.minimum, "max": np.maximum,
    "where": lambda test, a, b: np.where(np.isnan(test), np.nan, np.where(test != 0, a, b)),
}  # fmt: skip
ARITY = dict.fromkeys([*NUMERIC_FUNCTIONS, "I", "isna"], 1) | {"min": 2, "max": 2, "where": 3}
ALLOWED = (
    ast.Name, ast.Constant, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Call, ast.List,
    ast.Load, ast.And, ast.Or, ast.Not, ast.USub, ast.UAdd, ast.In, ast.NotIn,
    *ARITHMETIC, *COMPARISONS,
)  # fmt: skip


@dataclass(frozen=True)
class Expression:
    text: str
    tree: ast.expr
    variables: tuple[str, ...]

    @property
    def column(self) -> str | None:
        """The column's name, if that is all there is to it."""
        return self.tree.id if isinstance(self.tree, ast.Name) else None

    def evaluate(self, table: Table) -> pd.Series:
        with np.errstate(all="ignore"):  # undefined values are dropped and counted later
            value = _Evaluator(table).value(self.tree)
        if isinstance(value, pd.Series):
            return value
        return pd.Series(value, index=pd.RangeIndex(table.length), name=self.text, copy=False)


def column(name: str) -> Expression:
    return Expression(name, ast.Name(name), (name,))


def syntax_tree(text: str) -> ast.expr:
    """Parse with any column name allowed. Calls carry their function's plain name."""
    if len(text) > MAX_LENGTH:
        raise AuditError(f"an expression is over {MAX_LENGTH:,} characters long", "Split it up.")
    names: list[str] = []

    def substitute(token: re.Match[str]) -> str:
        literal, name, follows, symbol = token.groups()
        if literal:
            return literal
        if (name or symbol) in SYNONYMS:
            return f" {SYNONYMS[name or symbol]} {follows or ''}"
        if follows and follows.strip() == "(":
            name = re.sub(r"^(np|numpy)\.", "", name)
            name = ALIASES.get(name, name)
        names.append(name.strip("`"))
        return f" _{len(names) - 1}{follows or ''}"

    try:
        tree = ast.parse(f"({TOKEN.sub(substitute, text)}\n)", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise AuditError(
            f"cannot read the expression `{text[:200]}`",
            "Test equality with ==, put text in quotes and names with spaces in backticks, and "
            "check the brackets.",
        ) from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names[int(node.id[1:])]
        elif isinstance(node, ast.keyword) and node.arg:
            node.arg = names[int(node.arg[1:])]
    return tree


def function_name(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


@cache
def parse(text: str) -> Expression:
    return checked(text, syntax_tree(text))


def checked(text: str, tree: ast.expr) -> Expression:
    variables: dict[str, None] = {}

    def refuse(what: str, fix: str) -> AuditError:
        return AuditError(f"{what} in `{text[:200]}`", fix)

    def visit(node: ast.AST, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise refuse(f"operations nest over {MAX_DEPTH} deep", "Split it up with [derive].")
        if isinstance(node, ast.Compare):
            node.comparators = [_as_list(op, side) for op, side in zip(node.ops, node.comparators)]
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call):
            name, children = function_name(node) or "?", list(node.args)
            if name not in ARITY:
                raise refuse(
                    f"`{name}` is not an allowed function", suggest(name, ARITY, "functions")
                )
            if len(node.args) != ARITY[name] or node.keywords:
                raise refuse(f"`{name}` takes {ARITY[name]} plain argument(s)", "Check the call.")
        elif isinstance(node, ast.Name):
            variables[node.id] = None
        elif not isinstance(node, ALLOWED) or not _is_plain(node):
            raise refuse(
                "there is syntax that a spec may not use",
                "Use columns, numbers, quoted text, arithmetic, comparisons, and, or, not and "
                "in [...]. Test for a missing value with isna(x).",
            )
        for child in children:
            if not (isinstance(node, ast.Compare) and _is_literal_list(child)):
                visit(child, depth + 1)

    visit(tree, 0)
    return Expression(text, tree, tuple(variables))


def _as_list(op: ast.cmpop, side: ast.expr) -> ast.expr:
    if not isinstance(op, ast.In | ast.NotIn):
        return ast.Tuple() if isinstance(side, ast.List) else side
    if isinstance(side, ast.Call) and function_name(side) == "c":
        return ast.List(side.args)
    return ast.List(side.elts if isinstance(side, ast.List | ast.Tuple | ast.Set) else [side])


def _is_plain(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        value = node.value
        return isinstance(value, str | float) or (isinstance(value, int) and abs(value) < 10**300)
    return not isinstance(node, ast.List)


def _is_literal_list(node: ast.AST) -> bool:
    return isinstance(node, ast.List) and all(literal(item) is not None for item in node.elts)


def literal(node: ast.expr) -> Any:
    """The value of a number or quoted text, else None."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        value = literal(node.operand)
        return -value if isinstance(value, int | float) else None
    return node.value if isinstance(node, ast.Constant) and _is_plain(node) else None


@dataclass
class _Evaluator:
    """Truth values are 1, 0 and NaN, so that a missing value stays missing."""

    table: Table

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return self.table.column(name)
            case _ if literal(node) is not None:
                return literal(node)
            case ast.BinOp(left, op, right):
                return ARITHMETIC[type(op)](self.number(left), self.number(right))
            case ast.UnaryOp(ast.Not(), operand):
                return 1 - self.truth(operand)
            case ast.UnaryOp(op, operand):
                return self.number(operand) * (-1 if isinstance(op, ast.USub) else 1)
            case ast.BoolOp(op, values):
                return _connect([self.truth(value) for value in values], isinstance(op, ast.Or))
            case ast.Compare(left, ops, rights):
                links = zip([left, *rights], ops, rights)
                return _connect([self.compare(*link) for link in links], either=False)
        assert isinstance(node, ast.Call)
        name = function_name(node)
        if name == "I":
            return self.value(node.args[0])
        if name == "isna":
            return as_levels(self.series(node.args[0])).isna().to_numpy(np.float64)
        return NUMERIC_FUNCTIONS[str(name)](*map(self.number, node.args))

    def series(self, node: ast.expr) -> pd.Series:
        value = self.value(node)
        if isinstance(value, pd.Series):
            return value
        return pd.Series(value, index=pd.RangeIndex(self.table.length))

    def number(self, node: ast.expr) -> Any:
        value = self.value(node)
        if isinstance(value, str):
            raise AuditError(f"the text '{value}' is used as a number", "Remove its quotes.")
        return self.table.numbers(value) if isinstance(value, pd.Series) else np.float64(value)

    def truth(self, node: ast.expr) -> Any:
        return np.sign(np.abs(self.number(node)))

    def compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Array:
        if literal(left) is not None and not isinstance(right, ast.List):
            values = self.series(right)
            values, (constant,) = self.align(values, [literal(left)])
            return _truth(COMPARISONS[type(op)](constant, values), values.isna())
        values = self.series(left)
        if isinstance(right, ast.List):
            values, constants = self.align(values, [literal(item) for item in right.elts])
            return _truth(values.isin(constants) ^ isinstance(op, ast.NotIn), values.isna())
        if literal(right) is not None:
            values, (constant,) = self.align(values, [literal(right)])
            return _truth(COMPARISONS[type(op)](values, constant), values.isna())
        pair = [values, self.series(right)]
        if all(is_text(side) and not self.table.holds_numbers(side) for side in pair):
            pair = [as_levels(side.astype("string[pyarrow]")) for side in pair]
        elif pair[0].dtype.kind + pair[1].dtype.kind not in ("MM", "ii"):
            pair = [pd.Series(self.table.numbers(side)) for side in pair]
        return _truth(COMPARISONS[type(op)](*pair), pair[0].isna() | pair[1].isna())

    def align(self, values: pd.Series, constants: list[Any]) -> tuple[pd.Series, list[Any]]:
        """A column and constants as the same kind of thing, with long identifiers kept exact."""
        quoted = any(isinstance(constant, str) for constant in constants)
        long = any(isinstance(c, int) and abs(c) >= 10**15 for c in constants)
        if is_text(values) and (quoted or long):
            return as_levels(values.astype("string[pyarrow]")), [tidy(str(c)) for c in constants]
        if long and values.dtype.kind in "iu":
            return values, constants
        try:
            if values.dtype.kind == "M":
                return values, [pd.Timestamp(str(c), tz=values.dt.tz) for c in constants]
            numbers = [float({"true": 1, "false": 0}.get(str(c).lower(), c)) for c in constants]
        except ValueError as error:
            raise AuditError(
                f"`{values.name}` is compared with text that is not one of its kind of value",
                "Compare labelled columns by their codes, and dates with text such as '2020-01-31'.",
            ) from error
        if values.dtype == np.float32:  # so that x == 0.1 finds the 0.1 that Stata stored
            numbers = [float(np.float32(number)) for number in numbers]
        return pd.Series(self.table.numbers(values)), numbers


def _truth(result: pd.Series, missing: pd.Series) -> Array:
    return np.where(missing, np.nan, result.to_numpy(np.float64, na_value=np.nan))


def _connect(parts: list[Any], either: bool) -> Any:
    """`or` is true if any part is, and `and` false if any part is, whatever else is missing."""
    decided = reduce(np.logical_or, [part == either for part in parts])
    return np.where(decided, float(either), reduce(np.minimum, parts))
