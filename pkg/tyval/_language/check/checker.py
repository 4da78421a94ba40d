"""The walk over expressions, and what it knows on the way. The typing rules are in the neighbouring modules."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, Any

from tyval._base.errors import Error, LimitError, ParseError, TypeMismatch, shorten, unknown_name
from tyval._base.limits import most_tokens
from tyval._language.check import (
    branches,
    calls,
    comparisons,
    containers,
    doubts,
    exact,
    modules,
    pointwise,
)
from tyval._language.check.checked import Checked
from tyval._language.check.coercion import as_bool, coerce, collection_from, convert, extract, fields_of, settle
from tyval._language.check.weak import Fields, Literal, Value, Weak, WrittenNone
from tyval._language.check.written_types import resolve_type
from tyval._language.ir.builder import NodeBuilder
from tyval._language.ir.nodes import Function, Node, Region
from tyval._language.ops import OPS
from tyval._language.syntax import tree
from tyval._language.syntax.tokens import MODULES
from tyval._language.types import dims
from tyval._language.types.base import Type
from tyval._language.types.scalars import BOOL, BYTES, F64, STR, UNIT, is_number

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence

    from tyval._base.ambiguity import Doubt
    from tyval._base.errors import Span, UnknownName
    from tyval._base.limits import Limits
    from tyval._language.check.generics import Generics

_OPERATORS = {
    op.symbol: op for op in OPS.values() if op.symbol and op.overloads and len(op.overloads[0].parameters) == 2
}
_CONST = OPS["const"]
_CONSTANTS = {"pi": math.pi, "inf": math.inf, "nan": math.nan}
_CONSTANT_TYPES = {bool: BOOL, str: STR, bytes: BYTES, tuple: UNIT}
_MAX_WEAK_FIELDS = 2**12
_NO_PLACE_FOR_LAMBDA = "a lambda is only a `key`, or an argument of tabulate, map, filter, fold, scan or iterate"


class Checker:
    __slots__ = (
        "build", "calls", "constructors", "doubts", "function", "functions", "generics", "limits", "lists",
        "named_types", "open_cases", "out_of_reach", "policy", "scope", "spare_work", "strict",
    )  # fmt: skip

    function: Function
    """The one whose body is being checked."""

    def __init__(self, policy: str, strict: bool, limits: Limits, named_types: Mapping[str, Type]) -> None:
        self.policy, self.strict, self.limits = policy, strict, limits
        self.build = NodeBuilder(Region())
        self.scope: dict[str, Value] = {}
        self.out_of_reach: Mapping[str, str] = {}
        """For names that the program has but this place cannot see, why not."""
        self.named_types = dict(named_types)
        self.constructors: dict[str, tuple[Type, int]] = {}
        self.functions: dict[str, Function] = {}
        self.generics: Generics | None = None
        self.calls: list[Node] = []
        self.doubts: list[tuple[Doubt, Sequence[Node]]] = []
        """Each with the values that it is about, or with none if the text alone shows it."""
        self.lists: set[Node] = set()
        """The tensors that are written as single values between brackets."""
        self.open_cases = 0
        """How many `if`s of chains are around this place. `Limits.nesting` does not count them."""
        self.spare_work = min(most_tokens(limits), 2**20) + 2**12

    def value(self, expr: tree.Expr, hint: Type | None = None) -> Value:
        """Check an expression. `hint` is the type of the declared place that it flows into, if there is one."""
        if type(expr) is tree.Name:
            value = self.scope.get(expr.name) or self._ambient(expr)
            if type(value) is not Node or value.type.fields:
                self._pay_for_use(value, expr)
            return value
        if type(expr) is tree.Constant:
            if type_ := _CONSTANT_TYPES.get(type(expr.value)):
                return Node(_CONST, (), type_, expr.value, expr.span)
            return (WrittenNone if expr.value is None else Literal)(expr.value, expr.span, expr.numeral)
        build = self.build
        outer, build.span = build.span, expr.span
        try:
            return self._chain(expr, hint) if isinstance(expr, tree.Link) else self._form(expr, hint)
        except Error as error:
            error._at(build.span)
            raise
        finally:
            build.span = outer

    def node(self, expr: tree.Expr) -> Node:
        return settle(self, self.value(expr))

    def declared(self, expr: tree.Expr, type_: Type, *, allows_columns: bool = False) -> Node:
        """Check an expression that flows into a place of a declared type."""
        value = self.value(expr, type_)
        with self.at(expr.span):
            return coerce(self, value, type_, allows_columns=allows_columns)

    def for_truth(self, expr: tree.Expr) -> Value:
        """Check an expression of which only the truth matters."""
        return self.value(expr, BOOL if _is_logic(expr) else None)

    def condition(self, expr: tree.Expr, role: str) -> Node:
        value = self.for_truth(expr)
        if isinstance(value, Node) and value.type.element is BOOL:
            return value
        with self.at(expr.span):
            return as_bool(self, value, role)

    def at(self, span: Span | None) -> _At:
        """A context in which new nodes and errors point at `span`."""
        return _At(self.build, span)

    def type_of(self, written: tree.WrittenType) -> Type:
        type_ = resolve_type(written, self.named_types, self.function.shape_variables)
        self.require_natural_dims(type_, written.span)
        return type_

    def require_natural_dims(self, type_: Type, span: Span | None) -> None:
        for field in type_.fields if type_.has_tensor else ():
            self.require_natural_dims(field, span)
        for dim in type_.shape:
            self.require_natural(dim, span)

    def require_natural(self, dim: dims.Dim, span: Span | None) -> None:
        """Have the sign of a dimension checked once the shape variables are bound."""
        if isinstance(dim, dims.Polynomial) and dims.may_be_negative(dim):
            self.function.obligations.append((dim, span))

    def spend(self, work: int, what: str) -> None:
        """Account for checking that the length of the source does not bound. A unit is about one character's worth."""
        self.spare_work -= work
        if self.spare_work < 0:
            raise LimitError(f"{what} expands to too much code", field="source_bytes")

    def _pay_for_use(self, value: Value, name: tree.Name) -> None:
        """A name may stand for a large tuple or table, and each use costs time in proportion."""
        if isinstance(value, Node):
            size = value.type._leaves
        else:
            size = value.size if isinstance(value, Fields) else len(value.numbers) // 32
        if size >= 8:
            with self.at(name.span):
                self.spend(size // 8, f"the use of {shorten(name.name)}")

    def within(self, names: Iterable[tuple[str, Value]], body: tree.Expr, hint: Type | None) -> Value:
        """Check `body` with more names in scope."""
        hidden = self._shadow(names)
        value = self.value(body, hint)
        self._restore(hidden)
        return value

    def with_target(self, target: tree.Expr, value: Value, check: Callable[[], Node]) -> Node:
        """What `check` gives while a name, or a tuple of them, stands for the value."""
        hidden = self._shadow(self._destructure(target, value))
        made = check()
        self._restore(hidden)
        return made

    def _shadow(self, names: Iterable[tuple[str, Value]]) -> list[tuple[str, Value | None]]:
        hidden = []
        for name, value in names:
            if name != "_":
                hidden.append((name, self.scope.get(name)))
                self.scope[name] = value
        return hidden

    def _restore(self, hidden: list[tuple[str, Value | None]]) -> None:
        for name, value in reversed(hidden):
            if value is None:
                del self.scope[name]
            else:
                self.scope[name] = value

    def bound_by(self, binding: tree.Bind, *, allows_columns: bool) -> list[tuple[str, Value]]:
        """Check a binding, and give each of its names with its value."""
        if binding.type:
            value: Value = self.declared(binding.value, self.type_of(binding.type), allows_columns=allows_columns)
        else:
            value = self.value(binding.value)
        return self._destructure(binding.target, value)

    def _destructure(self, target: tree.Expr, value: Value) -> list[tuple[str, Value]]:
        if isinstance(target, tree.Name):
            return [(target.name, value)] * (target.name != "_")
        assert isinstance(target, tree.Tuple)
        with self.at(target.span):
            if len(value.type.fields) != len(target.items) or not target.items:
                raise TypeMismatch(f"expected a tuple of {len(target.items)}, got {value.type}", source=value.type)
            fields = self.fields(value)
        return [
            pair for item, field in zip(target.items, fields, strict=True) for pair in self._destructure(item, field)
        ]

    def fields(self, aggregate: Value) -> list[Value]:
        """A tuple's fields, in such a form that the use of any one makes them all run."""
        if isinstance(aggregate, Fields) and not aggregate.is_constant:
            self.spend(aggregate.size // 2, "this tuple")
            return aggregate.after(fields_of(self, settle(self, aggregate)))
        return list(fields_of(self, aggregate))

    def _ambient(self, name: tree.Name) -> Value:
        if name.name in self.constructors:
            return self.value(tree.Apply(name, None, [], {}, name.span))
        if name.name in _CONSTANTS:
            return Literal(_CONSTANTS[name.name], name.span)
        raise self._unknown(name)

    def _unknown(self, name: tree.Name) -> UnknownName:
        from tyval._language.syntax import advice

        hint = advice.for_name(name.name)
        error = unknown_name("name", name.name, [*self.scope, *self.constructors], name.span, hint)
        reason = self.out_of_reach.get(name.name)
        if not reason and ";" not in error.message and (name.name in self.functions or calls.is_built_in(name.name)):
            reason = f"the function of that name is called as {name.name}(...)"
        if reason:
            error.message = f"unknown name {shorten(name.name)}; {reason}"
        return error

    def _chain(self, expr: tree.Link, hint: Type | None) -> Value:
        links = [expr]
        while isinstance(expr.left, tree.Link):
            expr = expr.left
            links.append(expr)
        if type(first := expr.left) is tree.Name and first.name in MODULES and modules.is_meant(self, first.name, expr):
            value = modules.member(self, first.name, links.pop())
        else:
            value = self.value(first)
        build = self.build
        conditions = set(itertools.takewhile(_is_logic, links)) if hint is BOOL else ()
        for link in reversed(links):
            build.span = link.span
            if type(link) is tree.Binary and (op := _OPERATORS.get(link.symbol)):
                right = self.value(link.right)
                if (type(value) is Node and value.type._nests) or (type(right) is Node and right.type._nests):
                    sides = containers.beside_sets(self, (link.left, value), (link.right, right))
                    value = containers.combine(self, op, *sides)
                else:
                    value = pointwise.uniform(self, op, value, right) or pointwise.apply(self, op, (value, right))
            elif type(link) is tree.Binary and link.symbol in ("and", "or"):
                value = branches.short_circuit(self, link.symbol, value, link.left, link.right, link in conditions)
            else:
                value = self._link(link, value)
        return value

    def _link(self, link: tree.Link, left: Value) -> Value:
        if type(link) is tree.Member and type(left) is Node and left.type.kind == "record":
            return containers.field_of(self, left, link.name)
        if isinstance(link, tree.Comparison):
            return self._comparisons(left, link.left, link.steps, link.span[0])
        if isinstance(link, tree.As):
            return convert(self, left, self.type_of(link.type))
        if isinstance(link, tree.Binary):
            return calls.built_in(self, "matmul", [Checked(left, link.left.span), link.right], {}, None)
        if isinstance(link, tree.Method):
            return calls.method(self, link, left)
        from tyval._language.check import indexing

        if isinstance(link, tree.Member):
            return indexing.member(self, left, link.name)
        assert isinstance(link, tree.Index)
        indexing.refuse_numpy_field(self, left, link)
        indexed = indexing.index(self, left, link.items)
        if not (isinstance(indexed, Node) and indexed.op is OPS["select_rows"]):
            doubts.about_brackets(self, left, link)
        return indexed

    def _comparisons(self, left: Value, written: tree.Expr, steps: list[tuple[str, tree.Expr]], start: int) -> Node:
        symbol, operand = steps[0]
        if len(steps) == 1 and symbol.endswith("in") and type(operand) is tree.Apply:
            from tyval._language.check.functions.comprehensions import within_range

            if holds := within_range(self, left, operand):
                return holds if symbol == "in" else self.build.apply("invert", holds)
        if len(steps) == 1 and symbol.endswith("in") and type(operand) is tree.Tuple and _are_texts(operand.items):
            right: Value = Fields(list(map(self.value, operand.items)))  # they are only looked through
        else:
            right = self.value(operand)
        if tree.Block in (type(written), type(operand)) and not symbol.endswith("in"):
            left, right = containers.beside_sets(self, (written, left), (operand, right))
        if len(steps) == 1:
            holds = comparisons.relate(self, symbol, left, right)
            doubts.about_comparison(self, symbol, (left, right), (written, operand))
            return holds
        with self.at((start, operand.span[1])):
            holds = comparisons.relate(self, symbol, left, right)
            doubts.about_comparison(self, symbol, (left, right), (written, operand))
        with self.build.inside(Region()) as rest, self.at((operand.span[0], steps[-1][1].span[1])):
            rest.results = (self._comparisons(right, operand, steps[1:], operand.span[0]),)
        return self.build.branch("and", holds, (rest,))

    def _form(self, expr: tree.Expr, hint: Type | None) -> Value:
        match expr:
            case tree.Apply():
                return calls.apply(self, expr, hint)
            case tree.Unary():
                return self._unary(expr)
            case tree.Conditional(otherwise=tree.Conditional()):
                from tyval._language.check.else_chains import chain

                return chain(self, expr, hint)
            case tree.Conditional():
                return branches.conditional(self, expr.condition, expr.then, expr.otherwise, hint)
            case Checked():
                return expr.value
            case tree.Tuple():
                return self._tuple(expr.items, hint)
            case tree.Block():
                return self._block(expr, hint)
            case tree.Tensor():
                from tyval._language.check.indexing import tensor_literal

                return tensor_literal(self, expr.items, hint)
            case tree.Template():
                from tyval._language.check.formatting import interpolate

                return interpolate(self, expr.items, hint)
            case tree.Match():
                from tyval._language.check.patterns import check_match

                return check_match(self, expr, hint)
            case tree.Comprehension():
                from tyval._language.check.functions.comprehensions import collected

                return collected(self, expr, hint)
            case tree.Set() | tree.Dict():
                return containers.between_braces(self, expr, hint)
            case tree.Lambda():
                raise ParseError(_NO_PLACE_FOR_LAMBDA)
        raise TypeMismatch("expected a value, got a type")

    def _unary(self, expr: tree.Unary) -> Value:
        if expr.symbol == "not":
            return self.build.apply("invert", self.condition(expr.operand, "the operand of `not`"))
        operand = self.value(expr.operand)
        if expr.symbol != "+":
            return pointwise.apply(self, OPS["neg" if expr.symbol == "-" else "invert"], (operand,))
        operand = extract(self, operand, F64)
        if isinstance(operand, Weak) and not isinstance(operand, Fields):
            return operand
        if is_number(operand.type.element) or exact.is_exact(operand):
            return operand
        if operand.type.element is not BOOL:
            raise TypeMismatch(f"`+x` takes a number, not {operand.type.element}", source=operand.type.element)
        return pointwise.call(self, "add", operand, Literal(0, expr.span))

    def _tuple(self, items: list[tree.Expr], hint: Type | None) -> Value:
        hints: Iterable[Any] = hint.fields if hint and len(hint.fields) == len(items) else [None] * len(items)
        fields = [self.value(item, field_hint) for item, field_hint in zip(items, hints, strict=True)]
        if any(isinstance(field, Weak) for field in fields):
            made = Fields(fields)
            # Weak tuples that hold each other could double in size with each binding.
            if made.size <= max(_MAX_WEAK_FIELDS, len(fields) + 1) and made.depth <= self.limits.nesting:
                self.spend(made.size - len(fields), "this tuple")
                return made
        return self.build.make_tuple([settle(self, field) for field in fields])

    def _block(self, block: tree.Block, hint: Type | None) -> Value:
        hidden = []
        for binding in block.bindings:
            hidden += self._shadow(self.bound_by(binding, allows_columns=self.function.result is None))
        value = self.value(block.result, hint)
        self._restore(hidden)
        if hint and hint.kind == "set" and not block.bindings and value.type.element is hint.part:
            return collection_from(self, [settle(self, value)], hint)
        return value


def _is_logic(expr: tree.Expr) -> bool:
    return type(expr) is tree.Binary and expr.symbol in ("and", "or")


def _are_texts(items: list[tree.Expr]) -> bool:
    return all(type(item) is tree.Constant and type(item.value) is str for item in items)


class _At:
    __slots__ = ("build", "other")

    def __init__(self, build: NodeBuilder, span: Span | None) -> None:
        self.build, self.other = build, span or build.span

    def __enter__(self) -> None:
        self.build.span, self.other = self.other, self.build.span

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Error):
            error._at(self.build.span)
        self.build.span = self.other
