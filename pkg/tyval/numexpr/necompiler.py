"""Compiling ahead of time, and the steps of it that other tools call by numexpr's names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tyval.numexpr import interpreter
from tyval.numexpr._evaluation import evaluate, getContext, look_up, re_evaluate, validate
from tyval.numexpr._kinds import KINDS, kind_of_class, kind_of_dtype
from tyval.numexpr._operands import check, opcode
from tyval.numexpr._parsing import Text
from tyval.numexpr.expressions import (
    ExpressionNode,
    as_node,
    double,
    int_,
    kind_to_type,
    long_,
    postorder,
    type_to_kind,
)

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence

    from tyval._interop.masks import Array

__all__ = [
    "NumExpr", "disassemble", "double", "evaluate", "expressionToAST", "getArguments", "getContext", "getExprNames",
    "getType", "int_", "kind_to_type", "kind_to_typecode", "long_", "re_evaluate", "stringToExpression",
    "typeCompileAst", "type_to_kind", "typecode_to_kind", "validate",
]  # fmt: skip

kind_to_typecode = {name: kind.code for name, kind in KINDS.items()} | {"str": "s", "none": "n"}
typecode_to_kind = {code: name for name, code in kind_to_typecode.items()}


def NumExpr(
    ex: str | ExpressionNode, signature: Iterable[tuple[str, Any]] = (), sanitize: bool = True, **kwargs: Any
) -> interpreter.NumExpr:
    """Compile text, or a tree built from `E`.

    `signature` lists the inputs in order, each with its type, where `float` has 32 bits. Without one, the inputs are
    `numpy.float64`, in alphabetical order.
    """
    optimization = getContext(kwargs)["optimization"]
    pairs = list(signature)
    kinds = {name: kind_of_class(class_) for name, class_ in pairs}
    text = Text(ex, sanitize) if isinstance(ex, str) else None
    tree = text.tree(kinds, optimization) if text else as_node(ex)
    found = {node.value: node.astKind for node in postorder(tree) if node.astType == "variable"}
    if not pairs:
        kinds = dict(sorted(found.items()))
    elif len(kinds) < len(pairs) or set(kinds) not in (set(found), text and set(text.names)):
        raise ValueError(f"the signature names {[name for name, _ in pairs]}, and the expression uses {sorted(found)}")
    return interpreter.NumExpr(tree, kinds)


def disassemble(nex: interpreter.NumExpr) -> list[list[Any]]:
    """A row for each operation, in order: its name and kinds, its result, and its operands."""
    labels: dict[int, Any] = {}
    rows: list[list[Any]] = []
    for node in postorder(nex._tree):
        if node.astType == "variable":
            labels[id(node)] = f"r{nex.input_names.index(node.value) + 1}[{node.value}]".encode()
        elif node.astType == "op":
            labels[id(node)] = b"r0" if node is nex._tree else b"t%d" % (len(rows) + 1)
            rows.append([opcode(node).encode(), *[labels[id(part)] for part in (node, *node.children)]])
        else:
            labels[id(node)] = node.value if node.astType == "raw" else f"c[{node.value!r}]".encode()
    code = kind_to_typecode[nex._tree.astKind]
    return rows or [[f"copy_{code}{code}".encode(), b"r0", labels[id(nex._tree)]]]


def stringToExpression(
    s: str, types: Mapping[str, Any], context: Mapping[str, Any], sanitize: bool = True
) -> ExpressionNode:
    text = Text(s, sanitize)
    kinds = {name: kind_of_class(types[name]) for name in text.names if name in types}
    return text.tree(kinds, context.get("optimization", "none"))


def expressionToAST(ex: ExpressionNode) -> ExpressionNode:
    """numexpr has two sorts of tree. Here one serves as both."""
    return ex


def typeCompileAst(ast: ExpressionNode) -> ExpressionNode:
    """The tree, or a `NotImplementedError` for an operation that does not take its operands."""
    check(ast)
    return ast


def getExprNames(text: str, context: Mapping[str, Any], sanitize: bool = True) -> tuple[list[str], bool]:
    """The variables in alphabetical order, and whether VML would be used, which it never is."""
    return list(Text(text, sanitize).names), False


def getArguments(
    names: Sequence[str], local_dict: Any = None, global_dict: Any = None, _frame_depth: int = 2
) -> list[Array]:
    return [np.asarray(value) for value in look_up(names, local_dict, global_dict, _frame_depth + 1)]


def getType(a: Any) -> type:
    """The entry of a signature for anything that has a `dtype`."""
    return str if a.dtype.kind in "UT" else KINDS[kind_of_dtype(a.dtype)].class_
