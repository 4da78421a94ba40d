"""Functions with type parameters. A use works out the types, and gets an ordinary function that is checked with those.

So the IR, and all that follows it, knows of no type parameter.
"""

from __future__ import annotations

import collections
import contextlib
import re
from typing import TYPE_CHECKING, NamedTuple

from tyval._base.errors import Error, LimitError, TypeMismatch, UnsupportedError, counted
from tyval._language.check import definitions, exact, functions, weak
from tyval._language.check.checked import Checked
from tyval._language.check.coercion import convert, listed_if_written, meeting_type
from tyval._language.check.constants import written_items
from tyval._language.check.functions.reductions import total_type
from tyval._language.check.weak import Fields, Value, Weak
from tyval._language.ir.nodes import Function, Generic, Node
from tyval._language.ops import OPS
from tyval._language.syntax import tree
from tyval._language.types.base import Type, brief, has_parameters, is_collection, type_parameter
from tyval._language.types.scalars import UNIT, is_number
from tyval._language.types.shaped import element_of

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from tyval._base.ambiguity import Doubt
    from tyval._base.errors import Span
    from tyval._language.check.checker import Checker

_LONGEST_SUFFIX = 40
_USES_SHOWN = 3


class _Instance(NamedTuple):
    function: Function
    types: dict[str, Type]
    used_at: Span | None
    used_in: _Instance | None
    depth: int

    def __str__(self) -> str:
        return f"{self.function.name} with {', '.join(f'{name} = {brief(t)}' for name, t in self.types.items())}"


class Generics:
    """The generic functions of one program. It is made where the checker is as a function's body finds it."""

    def __init__(self, cx: Checker, externs: Mapping[str, Value]) -> None:
        self._cx, self._externs, self._policy, self._out_of_reach = cx, externs, cx.policy, cx.out_of_reach
        self._named_types = dict(cx.named_types)
        self.declared: dict[str, Generic] = {}
        self._declarations: dict[str, tree.FunctionDeclaration] = {}
        self._waiting: collections.deque[_Instance] = collections.deque()
        self._current: _Instance | None = None
        self._blamed: Error | None = None
        self._calls: list[Node] = []
        self._doubts: list[tuple[Doubt, Sequence[Node]]] = []

    def declare(self, declaration: tree.FunctionDeclaration) -> Function:
        """Its heading, whose types have the parameters in them."""
        name = declaration.name
        if declaration.body is None:
            raise UnsupportedError("an extern fn has no type parameters; declare one for each type", name.span)
        with self._seeing({parameter: type_parameter(parameter) for parameter in declaration.type_parameters}):
            heading = definitions.heading(self._cx, declaration)
        self._declarations[name.name] = declaration
        variables = tuple([variable.name for variable in declaration.variables])
        self.declared[name.name] = Generic(variables, heading, {}, self._named_types)
        return heading

    def resolve(self, call: tree.Apply, hint: Type | None) -> tuple[Function, tree.Apply]:
        """The function that a call means, and the call as that function takes it."""
        generic = self.declared[call.callee.name]
        types, dims = self._stated(generic, call.dims)
        if not types:
            declared = {param.attr: param.type for param in generic.heading.body.params}
            given = functions.match_arguments(generic.heading.name, list(declared), call.args, call.keywords)
            for name in declared.keys() - given.keys():
                raise TypeMismatch(f"{generic}: the argument {name} of {generic.heading.name} is missing")
            values = {
                name: self._cx.value(expr, None if has_parameters(declared[name]) else declared[name])
                for name, expr in given.items()
            }
            types = self._inferred(generic, [(declared[name], value) for name, value in values.items()], hint)
            checked: dict[str, tree.Expr] = {name: Checked(values[name], expr.span) for name, expr in given.items()}
            call = tree.Apply(call.callee, None, [], checked, call.span)
        return self.instance(generic, types), tree.Apply(call.callee, dims, call.args, call.keywords, call.span)

    def _stated(
        self, generic: Generic, written: list[tree.Expr] | None
    ) -> tuple[dict[str, Type], list[tree.Expr] | None]:
        """A call's brackets hold all that the function's do, or only its types."""
        if written is None:
            return {}, None
        names = generic.variables if len(written) == len(generic.variables) else generic.type_parameters
        if len(written) != len(names):
            wanted = f"{counted(len(names), 'type')} between its brackets, with or without the dimensions"
            raise TypeMismatch(f"{generic.heading.name} is {generic}; it takes {wanted}")
        types, dims = {}, []
        for name, item in zip(names, written, strict=True):
            if name not in generic.type_parameters:
                dims.append(item)
            elif isinstance(item, tree.Name):
                types[name] = self._cx.type_of(tree.WrittenType(item, [], item.span))
            else:
                raise TypeMismatch(f"{name} of {generic.heading.name} is a type, such as f32", item.span)
        return types, dims or None

    def _inferred(self, generic: Generic, arguments: list[tuple[Type, Value]], hint: Type | None) -> dict[str, Type]:
        """What stands for a parameter meets as operands do. Literals alone take the type that the result is to have."""
        found: dict[str, list[Value]] = {name: [] for name in generic.type_parameters}
        for declared, value in arguments:
            for name, part in self._parts(declared, value):
                found[name].append(part)
        assert generic.heading.result is not None
        wanted = dict(self._parts(generic.heading.result, _stand_in(hint))) if hint else {}
        types = {}
        for name, values in found.items():
            preferred = element_of(wanted[name].type) if name in wanted else None
            if preferred and all(_takes(value, preferred) for value in values):
                types[name] = preferred
            elif not values:
                got = ", ".join(brief(value.type) for _, value in arguments)
                way_out = f"state it, as in {generic.heading.name}[{', '.join(['f32'] * len(found))}](...)"
                raise TypeMismatch(f"{generic}: the type {name} cannot be worked out from ({got}); {way_out}")
            else:
                try:
                    types[name] = meeting_type(values)
                except TypeMismatch as error:
                    raise error._about(f"{name} of {generic.heading.name}") from None
        return types

    def _parts(self, declared: Type, value: Value) -> Iterator[tuple[str, Value]]:
        """The parts of a value that stand where a declared type has a parameter. What does not fit gives none."""
        wanted = declared.element
        if wanted.kind == "parameter":
            yield wanted.name, value
            return
        self._cx.spend(wanted._leaves // 8, "this call")
        if not has_parameters(wanted):
            return
        pairs: list[tuple[Type, Value]] = []
        if isinstance(value, Fields):
            pairs += zip(wanted.fields, value.fields, strict=False)
        elif is_collection(wanted) and not declared.shape and (items := written_items(value)) is not None:
            # Inside a list, more square brackets make lists too.
            is_opened = is_collection(wanted.part)
            pairs += [(wanted.part, item if is_opened else listed_if_written(self._cx, item)) for item in items]
            pairs = pairs or [(wanted.part, _stand_in(UNIT))]
        elif is_collection(wanted):
            have = value.type.element
            pairs += [(wanted.part, _stand_in(have.part))] * (is_collection(have) or have.kind == "vec")
        elif wanted.kind == "record":
            members = value.type.element._members
            pairs += [(part, _stand_in(members[name])) for name, part in wanted._members.items() if name in members]
        else:
            pairs += zip(wanted.fields, map(_stand_in, value.type.fields), strict=False)
        for pair in pairs:
            yield from self._parts(*pair)

    def instance(self, generic: Generic, types: Mapping[str, Type]) -> Function:
        """Inside a function its body waits, since no type there may depend on another function's body."""
        types = {name: types[name] for name in generic.type_parameters}
        if found := generic.instances.get(key := tuple(types.values())):
            return found
        cx, declaration, outer = self._cx, self._declarations[generic.heading.name], self._current
        made = _Instance(generic.heading, types, cx.build.span, outer, outer.depth + 1 if outer else 0)
        try:
            for name in (name for name, type_ in types.items() if type_.has_tensor):
                raise TypeMismatch(f"{name} is the type of one element, and so holds no tensor", declaration.name.span)
            if made.depth >= cx.limits.nesting:
                problem = f"generic functions use one another more than {cx.limits.nesting} deep"
                raise LimitError(f"{problem}; a recursion must not make new types without end", field="nesting")
            assert declaration.body is not None
            size = declaration.body.span[1] - declaration.name.span[0] + sum(len(type_.name) for type_ in key) // 8
            cx.spend(size, "this function, with all the types that it is used at,")
            with self._seeing(types):
                generic.instances[key] = function = definitions.heading(cx, declaration)
        except Error as error:
            raise self._by_way_of(made, error) from None
        self._waiting.append(made._replace(function=function))
        if not cx.build.unfinished:
            self.check_waiting()
        return function

    def check_waiting(self) -> None:
        cx = self._cx
        build, outside = cx.build, (cx.scope, cx.policy, cx.out_of_reach, cx.calls, cx.doubts, cx.open_cases)
        # A loop's body may be tried and thrown away, with its calls. The functions that it has used stay.
        cx.policy, cx.out_of_reach, cx.calls, cx.doubts = self._policy, self._out_of_reach, self._calls, self._doubts
        cx.open_cases, build.unfinished = 0, definitions.EVERY_FUNCTION
        try:
            while self._waiting:
                self._current = instance = self._waiting.popleft()
                try:
                    with self._seeing(instance.types), build.inside(instance.function.body):
                        self._check_body(instance.function)
                except Error as error:
                    raise (error if error is self._blamed else self._by_way_of(instance, error)) from None
        finally:
            cx.scope, cx.policy, cx.out_of_reach, cx.calls, cx.doubts, cx.open_cases = outside
            self._current, build.unfinished = None, ()

    def _check_body(self, function: Function) -> None:
        """Only for some `T` does `sum` give a wider type, so a total that is to be a `T` is converted back."""
        cx, body = self._cx, self._declarations[function.name].body
        written, wanted = self.declared[function.name].heading.result, function.result
        assert body and written and wanted
        definitions.enter(cx, function, self._externs)
        value = cx.value(body, wanted)
        may_widen = written.element.kind == "parameter" and is_number(wanted.element) and not cx.strict
        if may_widen and isinstance(value, Node) and value.type.element is total_type("sum", wanted.element, None):
            with cx.at(body.span):
                value = convert(cx, value, wanted.element)
        definitions.give(cx, function, Checked(value, body.span))

    def _by_way_of(self, instance: _Instance, error: Error) -> Error:
        """The error at the use outside any generic function, with the places that lead on from there."""
        chain, self._blamed = [instance], error
        while chain[-1].used_in:
            chain.append(chain[-1].used_in)
        places = [error._span, *(each.used_at for each in chain)]
        trail = [(f"in {each}", place) for each, place in zip(chain, places, strict=False) if place][::-1]
        if places[-1]:
            error._trail = tuple(trail if len(trail) <= _USES_SHOWN else [trail[0], *trail[1 - _USES_SHOWN :]])
            error._span = places[-1]
        return error._about(str(instance))

    @contextlib.contextmanager
    def _seeing(self, types: Mapping[str, Type]) -> Iterator[None]:
        cx = self._cx
        outside = cx.named_types, cx.function
        cx.spend(len(self._named_types) // 64, "this program")
        cx.named_types = {**self._named_types, **types}
        try:
            yield
        finally:
            cx.named_types, cx.function = outside

    def finish(self) -> dict[str, Generic]:
        """Put the instances in the place of their headings, each under a name that tells its types."""
        cx = self._cx
        cx.calls += self._calls
        cx.doubts += self._doubts
        for name, generic in self.declared.items():
            for number, (types, function) in enumerate(generic.instances.items()):
                suffix = "_".join(re.findall(r"[A-Za-z0-9]+", " ".join(map(brief, types))))[:_LONGEST_SUFFIX]
                function.name = f"{name}_{suffix}"
                while function.name in cx.functions or function.name in cx.constructors:
                    function.name += f"_{number}"
                cx.functions[function.name] = function
        for name in self.declared:
            del cx.functions[name]
        return self.declared


def _takes(value: Value, type_: Type) -> bool:
    return isinstance(value, Weak) and (weak.can_take(value, type_) or exact.takes(value, type_))


def _stand_in(type_: Type) -> Value:
    """A part that is a unit has met no type, as the items of `[]` have not."""
    return weak.Literal(None, None) if type_ is UNIT else Node(OPS["param"], (), type_)
