"""tyval on pandas frames: `query` and `eval` in the whole language, and an engine for pandas' own."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from tyval._api.evaluation import evaluate
from tyval._base.errors import ParseError, ShapeError, TypeMismatch, shorten
from tyval._base.optional import importing
from tyval._interop.importers import import_array
from tyval._interop.masks import filled
from tyval._interop.tables import Table, named_inputs

with importing("pandas", "tyval.pandas"):
    import pandas as pd

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from tyval._engine.options import EvaluateArguments

__all__ = ["eval", "query", "register"]

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_ON_BOOLS = {("+", 2): "|", ("*", 2): "&", ("-", 1): "~", ("+", 1): "", ("|", 2): "|", ("&", 2): "&", ("~", 1): "~"}
"""What pandas means by an operator with this many bools. As integers, a query would take them for labels."""


def eval(
    frame: pd.DataFrame, source: str, values: Mapping[str, Any] | None = None, /, **options: Unpack[EvaluateArguments]
) -> Any:
    """`tyval.evaluate` on a frame's columns, its index, and further named `values`.

    The index is `index`, and its levels go by their names, unless a column has that name.
    """
    if not isinstance(frame, pd.DataFrame):
        raise TypeMismatch(f"expected a pandas DataFrame, got {type(frame).__name__}")
    try:
        return evaluate(source, _with_index(frame), values, **options)
    except ParseError as error:
        if error.message.endswith("got '@'"):
            raise error._about("a variable is named without @, and passed in the third argument") from None
        raise


def query(
    frame: pd.DataFrame, source: str, values: Mapping[str, Any] | None = None, /, **options: Unpack[EvaluateArguments]
) -> pd.DataFrame:
    """The rows for which the program is true. As in SQL, a row for which it is None is left out.

    >>> import pandas as pd
    >>> import tyval.pandas
    >>> frame = pd.DataFrame({"land": ["de", "fr"], "cents": [1250, 990]})
    >>> tyval.pandas.query(frame, "upper(land) == 'DE' and cents > least", {"least": 1000})
      land  cents
    0   de   1250
    """
    chosen = eval(frame, source, values, **options)
    if chosen is None or isinstance(chosen, bool):
        chosen = np.full(len(frame), bool(chosen))
    if getattr(getattr(chosen, "dtype", None), "kind", "") != "b":
        given = f"a column of {chosen.dtype}" if hasattr(chosen, "dtype") else shorten(chosen)
        given = "several outputs" if isinstance(chosen, dict | pd.DataFrame) else given
        raise TypeMismatch(f"a query must give a bool for each row, and this gives {given}")
    if chosen.shape != (len(frame),):
        raise ShapeError(f"a query must give a bool for each of {len(frame)} rows, and this gives shape {chosen.shape}")
    if isinstance(chosen, pd.Series) and not chosen.index.equals(frame.index):
        raise ShapeError("the query's result has another index than the frame; align its values first")
    return frame.take(np.flatnonzero(filled(import_array(chosen), False)))


def _with_index(frame: pd.DataFrame) -> Table:
    columns, index = named_inputs(frame), frame.index
    levels = [name for name in dict.fromkeys([*index.names, "index"]) if isinstance(name, str) and name not in columns]

    def column(name: str) -> Any:
        if name in columns:
            return columns[name]
        return pd.Series(index.get_level_values(name) if name in index.names else index.to_flat_index(), index)

    return Table([*dict.fromkeys(columns), *levels], column, "DataFrame")


def register() -> None:
    """Add `engine="tyval"` to pandas' `eval` and `query`. pandas reads the text, and tyval does the arithmetic."""
    from pandas.core.computation.engines import ENGINES
    from pandas.core.computation.expr import BaseExprVisitor

    if ENGINES.get("tyval") is not _Engine:
        ENGINES["tyval"] = _Engine
        pd.DataFrame.eval = _sparing_the_index(pd.DataFrame.eval)
        BaseExprVisitor._maybe_evaluate_binop = _leaving_decimals(BaseExprVisitor._maybe_evaluate_binop)


def _leaving_decimals(own_visit: Callable[..., Any]) -> Callable[..., Any]:
    """pandas keeps objects from any engine: it refuses their arithmetic, and finds no Decimal equal to 0.07."""

    @functools.wraps(own_visit)
    def visit(self: Any, op: Any, op_class: Any, lhs: Any, rhs: Any, *args: Any, **kwargs: Any) -> Any:
        is_ours = self.engine == "tyval" and (_has_decimals(lhs) or _has_decimals(rhs))
        if is_ours and (node := op(lhs, rhs)).op not in ("in", "not in"):
            return node
        return own_visit(self, op, op_class, lhs, rhs, *args, **kwargs)

    return visit


def _has_decimals(node: Any) -> bool:
    if hasattr(node, "operands"):
        return any(map(_has_decimals, node.operands))
    is_column = isinstance(node.value, pd.Series | np.ndarray)
    return bool(pd.api.types.infer_dtype(node.value if is_column else [node.value]) == "decimal")


def _sparing_the_index(own_eval: Callable[..., Any]) -> Callable[..., Any]:
    """pandas copies a frame's index several times in case the text names it, which takes longer than most queries."""

    @functools.wraps(own_eval)
    def frame_eval(self: Any, expr: Any, *, level: int = 0, **kwargs: Any) -> Any:
        if kwargs.get("engine") != "tyval" or "inplace" in kwargs or _may_name_an_axis(self, expr):
            return own_eval(self, expr, level=level + 1, **kwargs)
        resolvers = (*kwargs.pop("resolvers", ()), self._get_cleaned_column_resolvers())
        return pd.eval(expr, level=level + 1, resolvers=resolvers, **{"target": self, **kwargs})

    return frame_eval


def _may_name_an_axis(frame: Any, text: Any) -> bool:
    names = [str(name) for axis in frame.axes for name in axis.names if name is not None]
    if not (isinstance(text, str) and all(name.isidentifier() for name in names)):
        return True
    return any(name in text for name in ("index", "columns", "level_", *names))


class _Engine:
    """What pandas asks of an engine: it is made from a parsed expression, and evaluates it."""

    has_neg_frac = True

    def __init__(self, expr: Any) -> None:
        self._root = expr.terms

    def evaluate(self) -> Any:
        from pandas.core.computation.align import align_terms

        if not hasattr(self._root, "operands"):
            return self._root.value
        terms: dict[str, Any] = {}
        source, _ = _spelled(self._root, terms)
        labelled = [term.value for term in terms.values() if isinstance(term.value, pd.Series | pd.DataFrame)]
        if not labelled:
            return evaluate(source, _values(terms))
        if all(value.ndim == 1 and value.index.equals(labelled[0].index) for value in labelled):
            # pandas' own alignment is slow even when there is nothing to align.
            class_, axes = labelled[0]._constructor, {"index": labelled[0].index}
        else:
            class_, axes = align_terms(self._root)[:2]
        result = class_(evaluate(source, _values(terms)), **axes, copy=False)
        names = {value.name for value in labelled if value.ndim == 1}
        if result.ndim == 1 and len(names) == 1:
            result.name = names.pop()
        return result


def _values(terms: Mapping[str, Any]) -> dict[str, Any]:
    """Without their labels, which agree by now."""
    return {
        name: term.value._values if isinstance(term.value, pd.Series) else term.value for name, term in terms.items()
    }


def _spelled(node: Any, terms: dict[str, Any]) -> tuple[str, bool]:
    """pandas' tree as tyval text, and whether it gives bools. Its variables get names of our own, and join `terms`."""
    if not hasattr(node, "operands"):
        if type(node).__name__ == "Constant" and type(node.value) in (int, float):
            return f"({node.value!r})", False
        name = str(node.name).removeprefix("__pd_eval_local_")
        name = name if name.isidentifier() and not name.startswith("BACKTICK_QUOTED") else "value"
        while name in terms and terms[name].value is not node.value:
            name += "_"
        terms.setdefault(name, node)
        return f"`{name}`", node.type is bool or getattr(node.type, "kind", None) == "b"
    operands, are_bools = zip(*[_spelled(operand, terms) for operand in node.operands], strict=True)
    if node.op.isidentifier():
        return f"{node.op}({', '.join(operands)})", False
    is_logic = all(are_bools) and (node.op, len(operands)) in _ON_BOOLS
    symbol = _ON_BOOLS[node.op, len(operands)] if is_logic else node.op
    text = f"({symbol}{operands[0]})" if len(operands) == 1 else f"({operands[0]} {symbol} {operands[1]})"
    return text, is_logic or symbol in _COMPARISONS
