"""Checking a whole program: its declarations, its functions and its outputs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import ConversionError, ParseError, TypeMismatch, shorten
from tyval._base.limits import most_tokens
from tyval._language.check import calls, definitions, doubts
from tyval._language.check.checker import Checker
from tyval._language.check.coercion import settle
from tyval._language.check.weak import DEFAULT_TYPES, Computed, Fields, Literal, Nones, Value
from tyval._language.check.written_types import resolve_type
from tyval._language.ir.missing import none_for_nan
from tyval._language.ir.nodes import Binding, Function, Module, Node, Region
from tyval._language.ir.walk import callees, prune
from tyval._language.ops import OPS
from tyval._language.syntax import tree
from tyval._language.types import dims
from tyval._language.types.base import Constructor, Type, parts_of, sum_of
from tyval._language.types.binding import bind_shapes
from tyval._language.types.shaped import shapes_in, without_variables
from tyval._language.types.specs import is_reserved

if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Mapping, Sequence

_PARAM = OPS["param"]


class ProgramChecker(Checker):
    __slots__ = ()

    def module(
        self,
        parsed: tree.Parsed,
        types: Mapping[str, Type],
        weak: Collection[str],
        returns: Type | None,
        nan_is_none: bool,
        hosts: Mapping[str, Function],
    ) -> Module:
        self.spare_work += 4 * min(len(parsed.source.text), most_tokens(self.limits))
        self.functions.update(hosts)
        if parsed.types:
            self._declare_types(parsed.types)
        main = self._declare_main(parsed, types)
        module = Module(main, (), parsed.source)
        if returns:
            self._adopt_sums(returns)
        externs: dict[str, Value] = {}
        for name, written, *_ in parsed.externs:
            self._require_unbound(name, types)
            module.externs[name.name] = type_ = resolve_type(written, self.named_types, ())
            externs[name.name] = Node(OPS["extern"], (), type_, name.name, name.span)
        bound = [name for binding in parsed.bindings for name in tree.bound_names(binding.target)]

        if parsed.functions or parsed.inputs:
            self.out_of_reach = dict.fromkeys(
                [*(param.attr for param in main.body.params), *(name.name for name in bound)],
                "a function or a default sees only its parameters, externs and functions",
            )
            self._check_functions(parsed.functions, externs)
            self._check_defaults(parsed, module, externs)
        definitions.enter(self, main, externs)
        module.nan_is_none = nan_is_none
        for param_ in main.body.params if nan_is_none else ():
            self.scope[param_.attr] = none_for_nan(self.build, param_)
        for input_name in weak:
            param = self.scope[input_name]
            if isinstance(param, Node) and param.type in DEFAULT_TYPES and input_name not in parsed.declared_inputs:
                self.scope[input_name] = Computed(param)
            elif isinstance(param, Node) and param.type.kind == "unit" and input_name not in parsed.declared_inputs:
                self.scope[input_name] = Literal(None, None)
            elif isinstance(param, Node) and param.type.shape and input_name not in parsed.declared_inputs:
                self.scope[input_name] = Nones(param)
        self.out_of_reach = dict.fromkeys([name.name for name in bound], "it is used before it is bound")
        for name in bound:
            self._require_unbound(name, self.scope)
        self._check_main(parsed, module, returns)
        if self.generics:
            self.build.span = None
            for name_, given in parsed.instances:
                for type_ in given.values():
                    self._adopt_sums(type_)
                self.generics.instance(self.generics.declared[name_], given)
            module.generics = self.generics.finish()

        for function in (main, *self.functions.values()):
            if function.obligations:
                function.obligations = list(dict(reversed(function.obligations)).items())[::-1]
        for call in self.calls:
            calls.check_obligations(call)
        if self.doubts:
            module.doubts = list(doubts.with_inputs(self, main, set(parsed.declared_inputs)))
        bodies = [main.body, *module.defaults.values(), *(f.body for f in self.functions.values())] if hosts else []
        called = {callee for body in bodies for callee in callees(body)}
        module.functions = {name: f for name, f in self.functions.items() if not f.annotations or f in called}
        module.sums = {name: type_ for name, type_ in self.named_types.items() if type_.kind == "sum"}
        module.has_registered = any(type_.kind == "registered" for type_ in self.named_types.values())
        return module

    def _require_unbound(self, name: tree.Name, taken: Collection[str]) -> None:
        if name.name in taken:
            raise ParseError(f"the name {shorten(name.name)} is already an input or a shape variable", name.span)

    def _declare_types(self, declarations: list[tree.TypeDeclaration]) -> None:
        """Declare each after those that it mentions."""
        waiting = {declaration.name.name: declaration for declaration in declarations}
        for name, *_ in declarations:
            if name.name in self.named_types or is_reserved(name.name):
                raise ParseError(f"{shorten(name.name)} is already a type", name.span)
        for root in declarations:
            path = {root.name.name: iter(_mentioned_types(root))} if root.name.name in waiting else {}
            while path:
                current = next(reversed(path))
                needed = next((name for name in path[current] if name.name in waiting), None)
                if needed is None:
                    del path[current]
                    self._declare_type(waiting.pop(current))
                elif needed.name in path:
                    raise TypeMismatch(f"{needed.name} would hold itself, and types are not recursive", needed.span)
                else:
                    path[needed.name] = iter(_mentioned_types(waiting[needed.name]))

    def _declare_type(self, declaration: tree.TypeDeclaration) -> None:
        with self.at(declaration.name.span):
            if declaration.alias:
                self.named_types[declaration.name.name] = type_ = resolve_type(declaration.alias, self.named_types, ())
                self.spend(len(type_.name) // 64, "this type")
                return
            constructors = [
                Constructor(name.name, tuple([resolve_type(field, self.named_types, ()) for field in fields]))
                for name, fields in declaration.constructors
            ]
            self._adopt_sums(sum_of(declaration.name.name, constructors))

    def _adopt_sums(self, type_: Type) -> None:
        """Make known the sums in a type, which may have come from another program."""
        if not type_._declares:
            return
        element = type_.element
        if element.kind == "registered":
            self.named_types.setdefault(element.name, element)
        for field in dict.fromkeys(parts_of(element)) if element.kind != "sum" else ():
            self._adopt_sums(field)
        if element.kind != "sum" or self.named_types.get(element.name) is element:
            return
        for index, (name, fields) in enumerate(element.constructors):
            for field in fields:
                self._adopt_sums(field)
            if element.name in self.named_types or name in self.constructors:
                raise TypeMismatch(f"the given type {element} clashes with another over {element} or {name}")
            self.constructors[name] = element, index
        self.named_types[element.name] = element

    def _declare_main(self, parsed: tree.Parsed, types: Mapping[str, Type]) -> Function:
        params = {name: Node(_PARAM, (), type_, name) for name, type_ in types.items()}
        for type_ in types.values():
            self._adopt_sums(type_)
        for name, written, *_ in parsed.inputs:
            type_ = resolve_type(written, self.named_types, None)
            if types.get(name.name, type_) is not type_:
                message = f"the input {shorten(name.name)} is declared as {type_}, but given as {types[name.name]}"
                raise TypeMismatch(message, written.span, source=types[name.name], target=type_)
            params[name.name] = Node(_PARAM, (), type_, name.name, name.span)
        self.function = main = Function("main", tuple(params.values()), None)

        shaped = [param for param in params.values() if param.type.has_tensor]
        declared = [(param.attr, shape) for param in shaped for shape in shapes_in(param.type)]
        if variables := {name: None for _, shape in declared for dim in shape for name in _variables_of(dim)}:
            main.shape_variables = definitions.few_enough(variables, shaped[-1].span)
            for name_, param in params.items():
                if name_ in variables:
                    raise ParseError(f"{shorten(name_)} is both an input and a shape variable", param.span)
            with self.at(shaped[-1].span):
                bind_shapes(declared, [(None,) * len(shape) for _, shape in declared], main.shape_variables, {})
            for param in shaped:
                self.require_natural_dims(param.type, param.span)
        return main

    def _check_functions(self, declarations: Sequence[tree.FunctionDeclaration], externs: Mapping[str, Value]) -> None:
        declarations = definitions.with_type_parameters(declarations, self.named_types)
        for declaration in declarations:
            name = declaration.name.name
            if declaration.type_parameters:
                from tyval._language.check.generics import Generics

                self.generics = self.generics or Generics(self, externs)
                self.functions[name] = self.generics.declare(declaration)
            elif declaration.body is None and (host := self.functions.get(name)):
                calls.require_same_types(definitions.heading(self, declaration), host)
            else:
                self.functions[name] = definitions.heading(self, declaration)
        self.build.unfinished = definitions.EVERY_FUNCTION
        for declaration in declarations:
            if declaration.body and not declaration.type_parameters:
                definitions.check_body(self, self.functions[declaration.name.name], declaration.body, externs)
        self.build.unfinished = ()
        if self.generics:
            self.generics.check_waiting()

    def _check_defaults(self, parsed: tree.Parsed, module: Module, externs: Mapping[str, Value]) -> None:
        types = {param.attr: param.type for param in module.main.body.params}
        for name, _, default, _ in parsed.inputs:
            if default:
                holder = Function(name.name, (), without_variables(types[name.name]))
                definitions.check_body(self, holder, default, externs)
                module.defaults[name.name] = holder.body

    def _check_main(self, parsed: tree.Parsed, module: Module, returns: Type | None) -> None:
        body = module.main.body
        outputs: dict[str, Node] = {}
        named: list[tuple[str, Value, list[Node]]] = []
        for binding in parsed.bindings:
            first = len(body.nodes)
            values = self.bound_by(binding, allows_columns=True)
            self.scope.update(values)
            if binding.is_output:
                with self.at(binding.value.span):
                    values = [(name, outputs.setdefault(name, settle(self, value))) for name, value in values]
            made = body.nodes[first:]
            named += [(name, value, made) for name, value in values]
        if parsed.closing:
            if returns:
                self._require_bound_variables(returns)
                outputs["result"] = self.declared(parsed.closing, returns, allows_columns=True)
            else:
                value = self.value(parsed.closing)
                self.build.span = parsed.closing.span
                outputs["result"] = settle(self, value)
        elif returns:
            raise TypeMismatch("`returns` is the type of a closing expression, and this program has none")
        module.outputs, body.results = tuple(outputs), tuple(outputs.values())
        needed: set[Node] = set()
        prune(body, needed)
        if named:
            module.bindings = list(self._bindings_that_run(named, needed))

    def _require_bound_variables(self, returns: Type) -> None:
        for name in dims.variables([dim for shape in shapes_in(returns) for dim in shape]):
            if name not in self.function.shape_variables:
                raise TypeMismatch(f"`returns` is {returns}, but no input's type has the shape variable {name}")

    def _bindings_that_run(self, named: list[tuple[str, Value, list[Node]]], needed: set[Node]) -> Iterable[Binding]:
        self.build.region = Region()
        last: list[Node] | None = None
        own: tuple[Node, ...] = ()
        for name, value, made in named:
            if made is not last:
                last, own = made, tuple([node for node in made if node in needed])
            if isinstance(value, Fields):
                continue
            try:
                node = settle(self, value)
            except ConversionError:
                continue  # an integer beyond every type has no value to show
            if node in needed or node.op.name == "const":
                yield Binding(name, node, own)


def _variables_of(dim: dims.Dim) -> list[str]:
    return sorted(dim.variables) if isinstance(dim, dims.Polynomial) else []


def _mentioned_types(declaration: tree.TypeDeclaration) -> list[tree.Name]:
    names = []
    pending = [field for _, fields in declaration.constructors for field in fields]
    pending += filter(None, [declaration.alias])
    while pending:
        base = pending.pop().base
        if isinstance(base, tree.Name):
            names.append(base)
        else:
            pending += base
    return names
