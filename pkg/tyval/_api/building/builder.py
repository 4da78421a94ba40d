"""`Builder`."""

from __future__ import annotations

import contextlib
import functools
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from tyval._api.building.expression import Expression
from tyval._api.building.functions import BuiltFunction
from tyval._api.building.patterns import Arm, constructor_name, filled, spell_pattern
from tyval._api.building.terms import Fragment, Inner, Layout, Names, Phrase, reached_from
from tyval._api.interpreter import Interpreter, Tensor
from tyval._base.errors import Error, ParseError, Source, TypeMismatch, UnknownName, shorten, unknown_name
from tyval._base.headroom import with_headroom
from tyval._base.host_values import Payload, Variant
from tyval._base.public import public
from tyval._core.runs.run import ieee_defaults
from tyval._engine.ieee import in_ieee
from tyval._engine.options import OptionArguments, read_options
from tyval._interop.forms import holds_codes
from tyval._language.check import functions, known_policy
from tyval._language.check.checked import Checked
from tyval._language.check.program import ProgramChecker
from tyval._language.ir.nodes import Function, Region
from tyval._language.ir.printer import sum_declaration
from tyval._language.ir.spelling import literal, quote_name
from tyval._language.ops import OPS
from tyval._language.syntax import advice, parse, tree
from tyval._language.types import dims
from tyval._language.types.base import Type, tensor_of
from tyval._language.types.family import logical_type_of
from tyval._language.types.formats import FloatFormat
from tyval._language.types.shaped import shapes_in

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

    from tyval._api.program import Program
    from tyval._language.check.weak import Value

_POLICY_FUNCTIONS = {name for name, op in OPS.items() if op.sets_policy}
_REQUIRED: Any = object()


class _LiveChecker(ProgramChecker):
    """Asks for the value of a name when it reaches it, so that a loop's body is made once its parameters have types."""

    bodies: Mapping[str, Callable[[], Value]] = {}

    def value(self, expr: tree.Expr, hint: Type | None = None) -> Value:
        if isinstance(expr, tree.Name) and expr.name in self.bodies:
            return self.bodies[expr.name]()
        return super().value(expr, hint)


@public
class Builder:
    """Makes a `Program` from Python calls. Each is checked as it is made, by the rules for text.

    Every built-in function is a method, such as `builder.softmax(x, axis=0)`. The options are those of `compile`,
    and `interpreter` lends its registered types.

    >>> builder = tv.Builder()
    >>> x = builder.input("x", "f64")
    >>> builder.output("root", builder.cond(x > 0, builder.sqrt(x), 0))
    >>> builder.build()(9.0)
    3.0
    """

    def __init__(self, interpreter: Interpreter | None = None, /, **options: Unpack[OptionArguments]) -> None:
        self._interpreter, self._options = interpreter or Interpreter(), read_options(options)
        if self._options.returns is not None:
            raise TypeError("a builder has no closing expression for `returns`; convert an output with astype")
        self._checker = _LiveChecker(self._options.overflow, self._options.strict, self._options.limits, {})
        self._checker.function = self._main = Function("main", (), None)
        self._policy = known_policy(self._options.overflow)
        self._values: dict[Phrase, Value] = {}
        self._declarations: list[str] = []
        self._taken: set[str] = set()
        self._called = {"abs", "complex", *_POLICY_FUNCTIONS}
        """The functions that the text may call so far. One of the program's own may hide any other built-in."""
        self._arrays: dict[Phrase, tuple[Type, Any]] = {}
        self._outputs: dict[str, Phrase] = {}
        self._functions: list[BuiltFunction] = []
        self._owners: dict[Phrase, Function] = {}
        """For each name that only one function sees, that function."""

    def input(self, name: str, type: object, default: Any = _REQUIRED) -> Expression:
        """The program's next input. A default is Python data, such as a number, text or a list."""
        type_, initial = self._type(type), [] if default is _REQUIRED else [" = ", *self._spell(default)]
        if not all(isinstance(piece, str) for piece in initial):
            raise TypeMismatch(f"a default is Python data, such as a number or a list, not {shorten(default)}")
        main = self._main
        variables = [variable for variable in _variables_in([type_]) if variable not in main.shape_variables]
        self._claim(name, *variables)
        main.shape_variables += tuple(variables)
        self._declarations.append(f"input {quote_name(name)}: {type_}{''.join(map(str, initial))}")
        return self._leaf(self._checker.build.param(name, type_), name, main)

    def extern(self, name: str, type: object) -> Expression:
        """A constant that the payload supplies."""
        type_ = self._type(type)
        if _variables_in([type_]):
            raise TypeMismatch(f"an extern's type has no shape variables, unlike {type_}; write ? for an open length")
        self._claim(name)
        self._declarations.append(f"extern {quote_name(name)}: {type_}")
        return self._leaf(self._checker.build.extern(name, type_), name)

    def extern_function(self, name: str, parameters: Mapping[str, object], result: object) -> Callable[..., Expression]:
        """A call that the payload implements. Shape variables in its types are its own."""
        self._declarations.append(f"extern {self._declare(name, parameters, result, ())}")
        return functools.partial(self._call, name)

    def function(
        self, name: str, parameters: Mapping[str, object], result: object, *, static: Collection[str] = ()
    ) -> BuiltFunction:
        """A `fn`, to be called, and to be given a body with its `define`. Shape variables in its types are its own."""
        heading = self._declare(name, parameters, result, [static] if isinstance(static, str) else static)
        self._functions.append(BuiltFunction(self, self._checker.functions[name], heading))
        return self._functions[-1]

    def sum_type(self, name: str, /, **constructors: Sequence[object]) -> Type:
        """A sum, from each constructor's field types. A `Variant` of operands is then a value of it."""
        cases = []
        for case, fields in constructors.items():
            if not isinstance(fields, list | tuple):
                raise TypeMismatch(f"the fields of {shorten(case)} are a list of types, not {shorten(fields)}")
            listed = ", ".join(str(self._type(field)) for field in fields)
            cases.append(constructor_name(Variant(case)) + f"({listed})" * bool(fields))
        _require_names([name])
        with self._checking() as checker:
            for case in constructors.keys() & (checker.constructors.keys() | checker.functions.keys()):
                raise ParseError(f"{shorten(case)} is already a constructor or a function")
            checker._declare_types(parse(Source(f"type {quote_name(name)} = {' | '.join(cases)}; ()")).types)
        return checker.named_types[name]

    def match(self, subject: Any, /, *arms: tuple[Any, Any]) -> Expression:
        """The result of the first `(pattern, result)` that fits.

        A pattern is a `Variant`, a tuple, a literal or `...`. A result that is a Python function gets what stands at
        each `...`, from left to right.
        """
        pieces: list[Any] = ["match ", *self._spell(subject), " { "]
        for arm in arms:
            if not isinstance(arm, tuple | list) or len(arm) != 2:
                raise TypeMismatch(f"an arm is a pair of a pattern and a result, not {shorten(arm)}")
            pattern, result = spell_pattern(arm[0]), arm[1]
            if callable(result):
                pieces += [Arm(pattern, result), ", "]
            else:
                pieces += [*filled(pattern, "_" * len(pattern)), " => ", self._arm(result), ", "]
        return self._make([*pieces, "}"])

    def constant(self, value: Any, type: object = None) -> Expression:
        """Python numbers and lists of them are weak, like literals. A NumPy value or a `Tensor` keeps its type."""
        if not isinstance(value, np.ndarray | np.generic | Tensor):
            made = self._make(self._spell(value))
        else:
            is_coded = type is not None and holds_codes(value, self._type(type).element)
            tensor = (
                value if isinstance(value, Tensor) else Tensor(value, self._type(type).element if is_coded else None)
            )
            type_ = tensor_of(tensor.dtype, tensor.shape)
            made = self._leaf(self._checker.build.extern("", type_))
            self._arrays[made._term] = type_, tensor.get(tensor.dtype).copy()
        return made if type is None else made.astype(type)

    def dim(self, name: str) -> Expression:
        """The value of a shape variable of the inputs, or of the function that is being defined."""
        if name not in self._checker.function.shape_variables:
            raise unknown_name("shape variable", name, self._checker.function.shape_variables)
        return self._leaf(self._checker.build.dim(dims.variable(name)), name, self._checker.function)

    def cond(self, condition: Any, then: Any, otherwise: Any) -> Expression:
        """`then if condition else otherwise`. What only one arm uses runs only where that arm is chosen."""
        return self._make([self._arm(then), " if ", *self._spell(condition), " else ", self._arm(otherwise)])

    def and_(self, left: Any, right: Any) -> Expression:
        """`left and right`. What only `right` uses runs only where `left` leaves the answer open."""
        return self._make([*self._spell(left), " and ", self._arm(right)])

    def or_(self, left: Any, right: Any) -> Expression:
        """`left or right`. What only `right` uses runs only where `left` leaves the answer open."""
        return self._make([*self._spell(left), " or ", self._arm(right)])

    def not_(self, operand: Any) -> Expression:
        """`not operand`."""
        return self._make(["not ", *self._spell(operand)])

    def is_none(self, operand: Any) -> Expression:
        """`operand is None`."""
        return self._make([*self._spell(operand), " is None"])

    def is_in(self, item: Any, collection: Any) -> Expression:
        """`item in collection`."""
        return self._make([*self._spell(item), " in ", *self._spell(collection)])

    @contextlib.contextmanager
    def overflow(self, policy: Literal["raise", "wrap", "saturate"]) -> Iterator[None]:
        """A context whose operations have this overflow policy: "raise", "wrap" or "saturate"."""
        outer, self._policy = self._policy, known_policy(policy)
        try:
            yield
        finally:
            self._policy = outer

    def output(self, name: str, value: Any) -> None:
        """Add the program's next output."""
        term = self.constant(value)._term
        self._claim(name)
        self._outputs[name] = term

    @in_ieee
    def build(self) -> Program:
        """The program so far. What no output needs is left out."""
        if not self._outputs:
            raise ParseError("a program needs an output")
        options, own = self._options, self._options.payload or Payload()
        params = [param.attr for function in self._checker.functions.values() for param in function.body.params]
        variables = [name for function in self._checker.functions.values() for name in function.shape_variables]
        names = Names({*self._taken, *own.constants, *params, *variables})
        main, bodies = Layout(self._outputs, names), {}
        self._require_in_reach(main.reached, self._main)
        for built in self._functions:
            if built._body is None:
                raise ParseError(f"the function {shorten(built._function.name)} has no body; give it one with define")
            bodies[built._heading] = Layout({"": built._body}, names)
        reached = main.reached.union(*(body.reached for body in bodies.values()))
        arrays = {names(term): entry for term, entry in self._arrays.items() if term in reached}
        lines = [sum_declaration(type_) for type_ in self._sums()] + self._declarations
        lines += [f"extern {name}: {type_}" for name, (type_, _) in arrays.items()]
        lines += with_headroom(
            lambda: (
                [f"{heading} = {body.expression(options.overflow)}" for heading, body in bodies.items()]
                + main.statements(options.overflow)
            )
        )
        if arrays:
            constants = {name: array for name, (_, array) in arrays.items()}
            options = options._replace(payload=Payload({**own.constants, **constants}, own.calls))
        return self._interpreter.compile("\n".join(lines), **options._asdict())

    def __getattr__(self, name: str) -> Callable[..., Expression]:
        if name in _POLICY_FUNCTIONS:
            raise AttributeError(f"a builder has no {name}; make the operations inside `with builder.overflow(...)`")
        if not functions.find(name):
            raise AttributeError(f"unknown function {shorten(name)}{advice.for_typo(name, dir(self))}")
        if name in self._checker.functions:
            raise AttributeError(f"the program's own function {shorten(name)} hides the built-in one")
        return functools.partial(self._call, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for name in functions.names() if name not in _POLICY_FUNCTIONS)]

    def _type(self, spec: object) -> Type:
        type_ = self._interpreter._type(spec, *self._sums())
        self._checker._adopt_sums(type_)
        return type_

    def _sums(self) -> list[Type]:
        return [type_ for type_ in self._checker.named_types.values() if type_.kind == "sum"]

    def _declare(self, name: str, parameters: Mapping[str, object], result: object, static: Collection[str]) -> str:
        """Make a function known to the checker, and give its heading."""
        _require_names([name, *parameters])
        checker, types = self._checker, {key: self._type(spec) for key, spec in parameters.items()}
        if name in checker.functions or name in checker.constructors or name in self._called:
            raise ParseError(f"{shorten(name)} is already a function")
        for key in set(static).difference(types):
            raise unknown_name("parameter", str(key), types)
        variables = _variables_in([*types.values(), result := self._type(result)])
        brackets = f"[{', '.join(variables)}]" * bool(variables)

        def heading(marked: Collection[str]) -> str:
            listed = ", ".join(f"{'static ' * (key in marked)}{quote_name(key)}: {t}" for key, t in types.items())
            return f"fn {quote_name(name)}{brackets}({listed}) -> {result}"

        with self._checking():
            checker._check_functions(parse(Source(f"extern {heading(())}")).functions, {})
        return heading(static)

    def _body_of(self, function: Function, make: Callable[..., Any]) -> Phrase:
        assert function.result is not None
        outer, self._checker.function = self._checker.function, function
        try:
            body = self.constant(make(*[self._leaf(param, param.attr, function) for param in function.body.params]))
            self._require_in_reach(reached_from([body._term]), function)
            with self._checking() as checker:
                checker.declared(Checked(body._value, (0, 0)), function.result)
        finally:
            self._checker.function = outer
        return body._term

    def _require_in_reach(self, terms: Iterable[Phrase], function: Function) -> None:
        own = {*function.shape_variables, *(param.attr for param in function.body.params)}
        for term in terms:
            if self._owners.get(term, function) is not function:
                place = "an output" if function is self._main else f"the function {shorten(function.name)}"
                raise UnknownName(f"{place} cannot see {shorten(term.name or 'that value')}; pass it as an argument")
            if term.name in own and term not in self._owners:
                raise ParseError(f"{shorten(term.name)} in {shorten(function.name)} hides the extern of that name")

    def _claim(self, *names: str) -> None:
        _require_names(names)
        for name in names:
            if name in self._taken or names.count(name) > 1:
                raise ParseError(f"the name {shorten(name)} is already in use")
        self._taken.update(names)

    def _leaf(self, value: Value, name: str | None = None, owner: Function | None = None) -> Expression:
        term = Phrase(name=name)
        if owner:
            self._owners[term] = owner
        self._values[term] = value
        return Expression(self, term, value)

    def _arm(self, value: Any) -> Inner:
        return Inner(self._spell(value))

    def _spell(self, value: Any) -> list[Fragment]:
        """An operand, in a form that binds tighter than any operator."""
        if isinstance(value, np.ndarray | np.generic | Tensor):
            value = self.constant(value)
        if isinstance(value, Expression):
            if value._builder is not self:
                raise TypeMismatch("this expression belongs to another builder")
            return [value._term]
        if isinstance(value, Variant):
            return [constructor_name(value), *self._spell(value.fields)]
        if isinstance(value, list | tuple):
            items = [piece for item in value for piece in (*self._spell(item), ", ")]
            return ["[", *items[:-1], "]"] if isinstance(value, list) else ["(", *items, ")"]
        if isinstance(value, dict):
            entries = [
                piece for key, item in value.items() for piece in (*self._spell(key), ": ", *self._spell(item), ", ")
            ]
            return ["{", *entries, "}"]
        if isinstance(value, set | frozenset):
            # A program's text must not depend on the seed of Python's hashes.
            return ["set(", *self._spell(sorted(value, key=_place_in_set)), ")"]
        if isinstance(value, Type | np.dtype | FloatFormat | type):
            value = Type(value).name
        if value is None or isinstance(value, bool):
            return [repr(value)]
        if isinstance(value, complex):
            return ["complex(", *self._spell(value.real), ", ", *self._spell(value.imag), ")"]
        if isinstance(value, str | bytes):
            return [literal(value).code]
        if isinstance(value, int | float):
            # An input may take the name `inf` or `nan` later.
            code = literal(int(value) if isinstance(value, int) else float(value), ("inf", "nan")).code
            return [code if code[0].isdigit() else f"({code})"]
        if (logical := logical_type_of(value)) and logical._family:
            return [f"({literal(logical._family.to_text(logical, value)).code} as {logical._meant})"]
        raise TypeMismatch(f"a {type(value).__name__} cannot be an operand: {shorten(value)}")

    def _call(self, name: str, /, *args: Any, **keywords: Any) -> Expression:
        return self._apply(name, "", args, keywords)

    def _apply(self, name: str, stated: str, args: Sequence[Any], keywords: Mapping[str, Any]) -> Expression:
        parameters = found.parameters if (found := functions.find(name)) else ()
        op = None if name in self._checker.functions else OPS.get(name)
        self._called.add(name)
        pieces: list[Any] = [f"{quote_name(name)}{stated}("]
        for at, (keyword, value) in enumerate([*((None, arg) for arg in args), *keywords.items()]):
            parameter = keyword or (parameters[at] if at < len(parameters) else None)
            pieces += [", " * bool(at), f"{quote_name(keyword)}=" if keyword else ""]
            if op and parameter in op.arms:
                pieces.append(self._arm(value))
            elif isinstance(value, BuiltFunction):
                pieces.append(quote_name(value._function.name))
            elif callable(value) and not isinstance(value, type):
                pieces.append((value, op.lambda_arity if op else 1))
            else:
                pieces += self._spell(value)
        return self._make([*pieces, ")"])

    def _make(self, pieces: list[Any]) -> Expression:
        value = self._check(pieces)
        term = Phrase(pieces, self._policy)
        self._values[term] = value
        return Expression(self, term, value)

    def _check(self, pieces: list[Any]) -> Value:
        """The checker's value for a form. An `Arm`, or a Python function with its arity, becomes an `Inner`."""
        scope: dict[str, Value] = {}
        bodies: dict[str, Callable[[], Value]] = {}

        def make_body(at: int, function: Callable[..., Any], names: Sequence[str], arm: Arm | None) -> Value:
            params = [self._leaf(self._checker.scope[name], None, self._checker.function) for name in names]
            body, terms = self._spell(function(*params)), [param._term for param in params]
            pieces[at] = Inner([*filled(arm.pattern, terms), " => ", Inner(body)]) if arm else Inner(body, terms)
            return self._check(body)

        def written(at: int, piece: Any) -> str:
            if isinstance(piece, Inner):
                return "".join([written(at, part) for part in piece.pieces])
            if isinstance(piece, Phrase):
                scope[name := f"operand{len(scope)}"] = self._values[piece]
                return name
            if isinstance(piece, str):
                return piece
            if isinstance(piece, Arm):
                names = [f"field{index}" for index in range(piece.pattern.count(None))]
                bodies[f"body{at}"] = functools.partial(make_body, at, piece.body, names, piece)
                return f"{''.join(map(str, filled(piece.pattern, names)))} => body{at}"
            names = ["state", "item"][-piece[1] :]
            bodies[f"body{at}"] = functools.partial(make_body, at, piece[0], names, None)
            return f"lambda {', '.join(names)}: body{at}"

        text = "".join([written(at, piece) for at, piece in enumerate(pieces)])
        with self._checking() as checker:
            checker.scope, checker.bodies = scope, bodies
            checker.spare_work += 4 * len(text)
            closing = parse(Source(text), self._options.limits).closing
            assert closing is not None
            return checker.value(closing)

    @contextlib.contextmanager
    def _checking(self) -> Iterator[_LiveChecker]:
        checker = self._checker
        saved = checker.function, checker.scope, checker.bodies, checker.policy
        checker.policy = self._policy
        checker.named_types |= {type_.name: type_ for type_ in self._interpreter._meanings}
        try:
            with ieee_defaults(), checker.build.inside(Region()):
                yield checker
        except Error as error:
            # The place of the mistake is the Python call, which the traceback shows.
            error._span = error.line = error.column = None
            error._place = ""
            raise
        finally:
            checker.function, checker.scope, checker.bodies, checker.policy = saved


def _place_in_set(item: Any) -> tuple[int, str]:
    return (item._term.serial, "") if isinstance(item, Expression) else (0, repr(item))


def _require_names(names: Iterable[object]) -> None:
    for name in names:
        if not isinstance(name, str) or not name or not name.isprintable():
            raise TypeError(f"a name is printable text, not {shorten(name)}")


def _variables_in(types: Iterable[Type]) -> list[str]:
    return sorted(dims.variables([dim for type_ in types for shape in shapes_in(type_) for dim in shape]))
