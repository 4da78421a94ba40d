"""`Builder`."""

from __future__ import annotations

import contextlib
import functools
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from tyval._core.run import ieee_defaults
from tyval.boundary.forms import holds_codes
from tyval.building.expression import Expression
from tyval.building.terms import Inner, Layout, Piece, Term
from tyval.check import functions
from tyval.check.program import ProgramChecker
from tyval.data import Payload
from tyval.errors import Error, ParseError, Source, TypeMismatch, shorten, unknown_name
from tyval.interpreter import Interpreter, Tensor
from tyval.ir.nodes import Function, Region
from tyval.ir.spelling import literal, quote_name
from tyval.limits import with_headroom
from tyval.ops import POLICIES
from tyval.options import OptionArguments, read_options
from tyval.syntax import parse, tree
from tyval.types import dims
from tyval.types.base import Type, tensor_of
from tyval.types.formats import FloatFormat
from tyval.types.shaped import shapes_in

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping, Sequence

    from tyval.check.weak import Value
    from tyval.program import Program

_GUARDED = {"where": ("x", "y"), "default_or": ("fallback",)}
_POLICY_FUNCTIONS = ("checked", "wrapping", "saturating")
_REQUIRED: Any = object()


class _LiveChecker(ProgramChecker):
    """Asks for the value of a name when it reaches it, so that a loop's body is made once its parameters have types."""

    bodies: Mapping[str, Callable[[], Value]] = {}

    def value(self, expr: tree.Expr, hint: Type | None = None) -> Value:
        if isinstance(expr, tree.Name) and expr.name in self.bodies:
            return self.bodies[expr.name]()
        return super().value(expr, hint)


class Builder:
    """Makes a `Program` from Python calls. Each is checked as it is made, by the rules for text.

    Every built-in function is a method, such as `builder.softmax(x, axis=0)`. The options are those of `compile`,
    and `interpreter` lends its registered types.
    """

    def __init__(self, interpreter: Interpreter | None = None, /, **options: Unpack[OptionArguments]) -> None:
        self._interpreter, self._options = interpreter or Interpreter(), read_options(options)
        if self._options.returns is not None:
            raise TypeError("a builder has no closing expression for `returns`; convert an output with astype")
        self._checker = _LiveChecker(self._options.overflow, self._options.strict, self._options.limits, {})
        self._checker.function = Function("main", (), None)
        self._policy = _known_policy(self._options.overflow)
        self._values: dict[Term, Value] = {}
        self._declarations: list[str] = []
        self._taken: set[str] = set()
        self._arrays: dict[Term, tuple[Type, Any]] = {}
        self._outputs: dict[str, Term] = {}

    def input(self, name: str, type: object, default: Any = _REQUIRED) -> Expression:
        """The program's next input. A default is Python data, such as a number, text or a list."""
        type_, initial = self._type(type), [] if default is _REQUIRED else [" = ", *self._spell(default)]
        if not all(isinstance(piece, str) for piece in initial):
            raise TypeMismatch(f"a default is Python data, such as a number or a list, not {shorten(default)}")
        found = dims.variables([dim for shape in shapes_in(type_) for dim in shape])
        main = self._checker.function
        variables = sorted(found.difference(main.shape_variables))
        self._claim(name, *variables)
        main.shape_variables += tuple(variables)
        self._declarations.append(f"input {quote_name(name)}: {type_}{''.join(map(str, initial))}")
        return self._leaf(self._checker.build.param(name, type_), name)

    def extern(self, name: str, type: object) -> Expression:
        """A constant that the payload supplies."""
        type_ = self._type(type)
        if dims.variables([dim for shape in shapes_in(type_) for dim in shape]):
            raise TypeMismatch(f"an extern's type has no shape variables, unlike {type_}; write ? for an open length")
        self._claim(name)
        self._declarations.append(f"extern {quote_name(name)}: {type_}")
        return self._leaf(self._checker.build.extern(name, type_), name)

    def extern_function(self, name: str, parameters: Mapping[str, object], result: object) -> Callable[..., Expression]:
        """A call that the payload implements. Shape variables in its types are its own."""
        checker, types = self._checker, {key: self._type(spec) for key, spec in parameters.items()}
        if name in checker.functions or functions.find(name):
            raise ParseError(f"{shorten(name)} is already a function")
        variables = sorted(dims.variables([dim for t in types.values() for shape in shapes_in(t) for dim in shape]))
        listed = ", ".join(f"{quote_name(key)}: {type_}" for key, type_ in types.items())
        brackets = f"[{', '.join(variables)}]" * bool(variables)
        text = f"extern fn {quote_name(name)}{brackets}({listed}) -> {self._type(result)}"
        with self._checking():
            checker._check_functions(parse(Source(text)).functions, {})
        self._declarations.append(text)
        return functools.partial(self._call, name)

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
        """The value of a shape variable that an input's type has."""
        if name not in self._checker.function.shape_variables:
            raise unknown_name("shape variable", name, self._checker.function.shape_variables)
        return self._leaf(self._checker.build.dim(dims.variable(name)), name)

    def cond(self, condition: Any, then: Any, otherwise: Any) -> Expression:
        """`then if condition else otherwise`. What only one arm uses runs only where that arm is chosen."""
        return self._make([self._arm(then), " if ", *self._spell(condition), " else ", self._arm(otherwise)])

    def and_(self, left: Any, right: Any) -> Expression:
        return self._make([*self._spell(left), " and ", self._arm(right)])

    def or_(self, left: Any, right: Any) -> Expression:
        return self._make([*self._spell(left), " or ", self._arm(right)])

    def not_(self, operand: Any) -> Expression:
        return self._make(["not ", *self._spell(operand)])

    def is_none(self, operand: Any) -> Expression:
        return self._make([*self._spell(operand), " is None"])

    def is_in(self, item: Any, collection: Any) -> Expression:
        return self._make([*self._spell(item), " in ", *self._spell(collection)])

    @contextlib.contextmanager
    def overflow(self, policy: str) -> Iterator[None]:
        """A context whose operations have this overflow policy: "raise", "wrap" or "saturate"."""
        outer, self._policy = self._policy, _known_policy(policy)
        try:
            yield
        finally:
            self._policy = outer

    def output(self, name: str, value: Any) -> None:
        """Add the program's next output."""
        term = self.constant(value)._term
        self._claim(name)
        self._outputs[name] = term

    def build(self) -> Program:
        """The program so far. What no output needs is left out."""
        if not self._outputs:
            raise ParseError("a program needs an output")
        layout, own = Layout(self._outputs, self._taken), self._options.payload or Payload()
        layout.fresh = (name for name in layout.fresh if name not in own.constants)
        arrays = {layout.name(term): entry for term, entry in self._arrays.items() if term in layout.reached}
        lines = [*self._declarations, *(f"extern {name}: {type_}" for name, (type_, _) in arrays.items())]
        lines += with_headroom(lambda: layout.statements(self._options.overflow))
        options = self._options
        if arrays:
            constants = {name: array for name, (_, array) in arrays.items()}
            options = options._replace(payload=Payload({**own.constants, **constants}, own.calls))
        return self._interpreter.compile("\n".join(lines), **options._asdict())

    def __getattr__(self, name: str) -> Callable[..., Expression]:
        if name in _POLICY_FUNCTIONS:
            raise AttributeError(f"a builder has no {name}; make the operations inside `with builder.overflow(...)`")
        if not functions.find(name):
            raise AttributeError(unknown_name("function", name, dir(self)).message)
        return functools.partial(self._call, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for name in functions.names() if name not in _POLICY_FUNCTIONS)]

    def _type(self, spec: object) -> Type:
        return self._interpreter._type(spec)

    def _claim(self, *names: str) -> None:
        for name in names:
            if not isinstance(name, str) or not name or not name.isprintable():
                raise TypeError(f"a name is printable text, not {shorten(name)}")
            if name in self._taken or names.count(name) > 1:
                raise ParseError(f"the name {shorten(name)} is already in use")
        self._taken.update(names)

    def _leaf(self, value: Value, name: str | None = None) -> Expression:
        term = Term(name=name)
        self._values[term] = value
        return Expression(self, term, value)

    def _arm(self, value: Any) -> Inner:
        return Inner(self._spell(value))

    def _spell(self, value: Any) -> list[Piece]:
        """An operand, in a form that binds tighter than any operator."""
        if isinstance(value, np.ndarray | np.generic | Tensor):
            value = self.constant(value)
        if isinstance(value, Expression):
            if value._builder is not self:
                raise TypeMismatch("this expression belongs to another builder")
            return [value._term]
        if isinstance(value, list | tuple):
            items = [piece for item in value for piece in (*self._spell(item), ", ")]
            return ["[", *items[:-1], "]"] if isinstance(value, list) else ["(", *items, ")"]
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
        raise TypeMismatch(f"a {type(value).__name__} cannot be an operand: {shorten(value)}")

    def _call(self, name: str, /, *args: Any, **keywords: Any) -> Expression:
        parameters = found.parameters if (found := functions.find(name)) else ()
        pieces: list[Any] = [f"{quote_name(name)}("]
        for at, (keyword, value) in enumerate([*((None, arg) for arg in args), *keywords.items()]):
            parameter = keyword or (parameters[at] if at < len(parameters) else None)
            pieces += [", " * bool(at), f"{quote_name(keyword)}=" if keyword else ""]
            if parameter in _GUARDED.get(name, ()):
                pieces.append(self._arm(value))
            elif callable(value) and not isinstance(value, type):
                pieces.append((value, 2 if name in ("fold", "scan") else 1))
            else:
                pieces += self._spell(value)
        return self._make([*pieces, ")"])

    def _make(self, pieces: list[Any]) -> Expression:
        value = self._check(pieces)
        term = Term(pieces, self._policy)
        self._values[term] = value
        return Expression(self, term, value)

    def _check(self, pieces: list[Any]) -> Value:
        """The checker's value for a form. A pair of a Python function and its arity is replaced by its `Inner`."""
        scope: dict[str, Value] = {}
        bodies: dict[str, Callable[[], Value]] = {}

        def make_body(at: int, function: Callable[..., Any], names: Sequence[str]) -> Value:
            params = [self._leaf(self._checker.scope[name]) for name in names]
            body = self._spell(function(*params))
            pieces[at] = Inner(body, [param._term for param in params])
            return self._check(body)

        def written(at: int, piece: Any) -> str:
            if isinstance(piece, Inner):
                return "".join([written(at, part) for part in piece.pieces])
            if isinstance(piece, Term):
                scope[name := f"operand{len(scope)}"] = self._values[piece]
                return name
            if isinstance(piece, str):
                return piece
            names = ["state", "item"][-piece[1] :]
            bodies[f"body{at}"] = functools.partial(make_body, at, piece[0], names)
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
        checker.named_types = {type_.name: type_ for type_ in self._interpreter._meanings}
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


def _known_policy(policy: str) -> str:
    if policy not in POLICIES:
        raise ValueError(f"unknown overflow policy {policy!r}; the policies are {', '.join(POLICIES)}")
    return policy
