"""Utilities given as arithmetic expressions over the objectives' names."""

import ast
import re
import warnings
from collections.abc import Callable, Sequence
from functools import reduce
from keyword import iskeyword
from typing import Any
from unicodedata import normalize

import numpy as np
from simpleeval import InvalidExpression, SimpleEval

from paretoboard.errors import InputError

MAX_FORMULA_LENGTH = 300  # characters; each costs at most one array operation, which bounds the evaluation time
FORMULA_FIELD = "utility.formula"


def _make_unary(function: Callable) -> Callable:
    return lambda x: function(x)  # a second argument would be NumPy's `out`


FUNCTIONS = {
    "min": lambda *operands: reduce(np.minimum, operands),
    "max": lambda *operands: reduce(np.maximum, operands),
    **{name: _make_unary(getattr(np, name)) for name in ("abs", "sqrt", "log", "exp", "tanh")},
}
OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}


def to_identifier(name: str) -> str:
    """How an objective is written in a formula: `ore 1` is `ore_1`, and `yield`, a Python keyword, is `yield_`."""
    text = re.sub(r"\W|^(?=\d)", "_", normalize("NFKC", name))
    return text + "_" * iskeyword(text)


def _evaluate_constant(node: ast.Constant) -> np.float64:
    if not isinstance(node.value, int | float):
        raise InvalidExpression(f"{node.value!r} is not a number")
    return np.float64(node.value)  # so that 9**9**9 overflows to infinity instead of computing a huge integer


def compile_formula(formula: str, names: Sequence[str]) -> Callable[[np.ndarray], np.ndarray]:
    """Returns a function from values (rows, objectives) to utilities (rows,), -inf where `formula` is undefined."""
    variables = [to_identifier(name) for name in names]
    help_text = f"use numbers, + - * / ^, {', '.join(FUNCTIONS)}, and the objectives {', '.join(variables)}"
    text = re.sub(
        r"\w+", lambda word: to_identifier(word[0]) if word[0] in names and iskeyword(word[0]) else word[0], formula
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            tree: Any = ast.parse(text.strip().replace("^", "**"), mode="eval").body
    except (SyntaxError, ValueError):
        raise InputError(FORMULA_FIELD, f"this is not a complete formula; {help_text}") from None

    def evaluate(values: np.ndarray) -> np.ndarray:
        evaluator = SimpleEval(OPERATORS, FUNCTIONS, dict(zip(variables, values.T, strict=True)))
        allowed = {node: evaluator.nodes[node] for node in (ast.Name, ast.UnaryOp, ast.BinOp, ast.Call)}
        evaluator.nodes = allowed | {ast.Constant: _evaluate_constant}
        try:
            with np.errstate(all="ignore"):
                result = np.zeros(len(values)) + np.asarray(evaluator.eval(formula, tree), dtype=float)
        except InvalidExpression as error:
            cause = str(error).split(" for expression")[0].rstrip(".")
            raise InputError(FORMULA_FIELD, f"{cause}; {help_text}") from None
        except TypeError:
            raise InputError(FORMULA_FIELD, f"a function is given the wrong arguments; {help_text}") from None
        return np.where(np.isfinite(result), result, -np.inf)

    return evaluate
