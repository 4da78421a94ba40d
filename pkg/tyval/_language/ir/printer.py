"""The IR as source text that compiles to the same program, and as a listing of typed nodes."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

from tyval._base.errors import UnsupportedError
from tyval._base.headroom import with_headroom
from tyval._language.ir.listing import listing
from tyval._language.ir.phrases import Phrases, repeated_operands
from tyval._language.ir.spelling import ATOM, Text, quote_name
from tyval._language.ir.walk import all_nodes, free_nodes, is_ambient, operands
from tyval._language.types.base import parts_of

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence

    from tyval._language.ir.nodes import Function, Module, Node, Region
    from tyval._language.types.base import Type

__all__ = ["listing", "to_source"]

_LINE = 100
_MAX_INLINED_LENGTH = 200
_MAX_INLINED_DEPTH = 8
_INDENT = "    "


def to_source(module: Module) -> tuple[str, dict[str, object]]:
    """Text that needs no `types` and no `overflow` option, and the values of the `extern`s that it adds."""
    return with_headroom(lambda: _print(module))


def _print(module: Module) -> tuple[str, dict[str, object]]:
    names = {name: name for name in module.functions}
    printer = _Printer(module, names)
    text = printer.program()
    # A function hides the built-in of its name, so it steps aside if the text needs that one.
    for name in sorted(printer.built_ins.intersection(names)):
        if module.functions[name].is_extern:
            raise UnsupportedError(f"the extern fn {name} hides a built-in function that the program's text needs")
        while names[name] in module.functions:
            names[name] += "_"
    if any(name != new for name, new in names.items()):
        printer = _Printer(module, names)
        text = printer.program()
    return text, printer.payload


class _Printer(Phrases):
    """Decides which values get a name, and lays out statements. `Phrases` spells each node."""

    def __init__(self, module: Module, function_names: Mapping[str, str]) -> None:
        super().__init__(function_names)
        self.module = module
        self.payload: dict[str, object] = {}
        self.externs = dict(module.externs)
        self.extracted: dict[Node, str] = {}
        self.sums: dict[str, Type] = {}
        self.uses: Counter[Node] = Counter()
        self.wanted_names: dict[Node, str] = {}
        self.taken: set[str] = set()
        self.counter = self.indent = 0
        functions = (module.main, *module.functions.values())
        self.reserved = {*module.outputs, *module.externs}
        for function in functions:
            self.reserved.update(function.shape_variables, [param.attr for param in function.body.params])
        self.shadowed = self.reserved
        for type_ in module.sums.values():
            self.type_name(type_)

    def program(self) -> str:
        module = self.module
        inputs = [self._input(param) for param in module.main.body.params]
        functions = [self._function(function) for function in module.functions.values()]
        body = self._main()
        externs = [f"extern {quote_name(name)}: {self.type_name(type_)}" for name, type_ in self.externs.items()]
        sums = [sum_declaration(type_) for type_ in self.sums.values()]
        return "\n\n".join("\n".join(part) for part in (sums, inputs + externs, functions, body) if part) + "\n"

    def type_name(self, type_: Type) -> str:
        element = type_.element
        if element.kind != "sum" and (word := element.name.partition("[")[0]) in self.sums:
            raise UnsupportedError(f"the type {word} hides a built-in type that the program's text needs")
        if element.name not in self.sums:
            for field in dict.fromkeys(parts_of(element)):
                self.type_name(field)
            if element.kind == "sum":
                self.sums[element.name] = element
        return type_.name

    def extern_for(self, node: Node, value: Any, type_: Type) -> Text:
        if node not in self.extracted:
            name = f"constant{len(self.payload)}"
            while name in self.reserved or name in self.externs or name in self.taken:
                name += "_"
            self.extracted[node], self.payload[name], self.externs[name] = name, value, type_
        return Text(self.extracted[node])

    def _begin(self, region: Region, names: Iterable[str] = ()) -> None:
        self.names = dict(zip(region.params, map(quote_name, names), strict=True))
        self.taken, self.counter = set(), 0
        self.uses = Counter(region.results)
        for node in all_nodes(region):
            self.uses.update(node.args)
            self.uses.update(repeated_operands(node))
            self.uses.update(result for inner in node.regions for result in inner.results)

    def name(self, node: Node, wish: str = "") -> str:
        wish = wish if wish not in ("", "_", "pi", "inf", "nan") and not wish.startswith("constant") else "v"
        name = wish
        while name == "v" or name in self.taken or name in self.reserved or name[0].isupper():
            self.counter += 1
            name = f"{'v' if wish[0].isupper() else wish}{self.counter}"
        self.taken.add(name)
        self.names[node] = quote_name(name)
        return self.names[node]

    def is_used(self, node: Node) -> bool:
        return self.uses[node] > 0

    def _input(self, param: Node) -> str:
        line = f"input {quote_name(param.attr)}: {self.type_name(param.type)}"
        if default := self.module.defaults.get(param.attr):
            self._begin(default)
            line += f" = {self.under(self.region(default, weakly=True), 'raise').code}"
        return line

    def _function(self, function: Function) -> str:
        assert function.result is not None
        body = function.body
        self._begin(body, [param.attr for param in body.params])
        hidden = {node.attr for node in free_nodes([body]) if node.op.name == "extern"}
        params = []
        for at, param in enumerate(body.params):
            if param.attr in hidden:
                self.name(param, param.attr)
            hidden.add(param.attr)
            params.append(f"{'static ' * (at in function.static)}{self.names[param]}: {self.type_name(param.type)}")
        variables = f"[{', '.join(function.shape_variables)}]" if function.shape_variables else ""
        name = quote_name(self.function_names[function.name])
        head = f"fn {name}{variables}({', '.join(params)}) -> {self.type_name(function.result)}"
        if function.is_extern:
            return f"extern {head}"
        return f"{head} = {self.under(self.region(body, weakly=True), 'raise').code}"

    def _main(self) -> list[str]:
        module, body = self.module, self.module.main.body
        self._begin(body, [param.attr for param in body.params])
        self.wanted_names = {binding.value: binding.name for binding in reversed(module.bindings)}
        unused = [node for node in body.nodes if not self.uses[node]]
        outputs = list(zip(module.outputs, body.results, strict=True))
        if module.outputs == ("result",):
            statements, result = self._statements(body, weakly=False)
            lines = [f"{name} := {self.under(text, 'raise').code}" for name, text in statements]
            return [*lines, self.under(result, "raise").code]

        # An output is declared where it is computed if that keeps the outputs in order, and otherwise at the end.
        places = {node: at for at, node in enumerate(body.nodes)}
        in_place: dict[Node, str] = {}
        last = -1
        for name, node in outputs[: len(outputs) - bool(unused)]:
            if places.get(node, -1) <= last:
                break
            last, in_place[node] = places[node], quote_name(name)
        self.names.update(in_place)
        self.wanted_names = dict.fromkeys(body.results, "") | self.wanted_names
        declared = set(in_place.values())
        statements = self._sequence(body.nodes, [])[0]
        lines = [
            f"{'output ' * (name in declared)}{name} := {self.under(text, 'raise').code}" for name, text in statements
        ]
        for at, (name, node) in enumerate(outputs[len(in_place) :], len(in_place) + 1):
            text = self.leaf(node)
            if unused and at == len(outputs):
                text = self.after([self.leaf(effect) for effect in unused], text)
            lines.append(f"output {quote_name(name)} := {text.code}")
        return lines

    def region(self, region: Region, *, weakly: bool) -> Text:
        self.indent += 1
        statements, result = self._statements(region, weakly=weakly)
        self.indent -= 1
        if not statements:
            return result
        return self.braces([*[(f"{name} := ", text) for name, text in statements], ("", result)], "; ")

    def braces(self, lines: Sequence[tuple[str, Text]], separator: str, head: Text | None = None) -> Text:
        """Lines of a lead and an expression, as a block; or with `head`, as the arms of a match on it."""
        sizes = [len(lead) + len(text.code) for lead, text in lines]
        if sum(sizes) + len(_INDENT) * self.indent < _LINE - 30:
            opening, closing = "{ ", " }"
        else:
            margin = "\n" + _INDENT * min(self.indent - bool(head), 16)
            opening, closing = "{" + margin + _INDENT, separator.strip("; ") + margin + "}"
            separator = separator.strip("; ") + margin + _INDENT
        parts: list[str | tuple[Text, int]] = ["match ", (head, ATOM - 1), " "] if head else []
        for at, (lead, text) in enumerate(lines):
            parts += [separator if at else opening, lead, (text, 0)]
        return self.join(ATOM, [*parts, closing])

    def _statements(self, region: Region, *, weakly: bool) -> tuple[list[tuple[str, Text]], Text]:
        (result,) = region.results
        unused = [node for node in region.nodes if not self.uses[node]]
        ends_region = bool(region.nodes) and region.nodes[-1] is result and result not in self.wanted_names
        # Unused values are mentioned before a closing call or branch, so that a tail call stays one.
        rides = ends_region and bool(result.args) and result.op.form in ("call", "branch")
        statements, last = self._sequence(region.nodes, unused if rides else [], keeps_last=ends_region)
        text = last or self.leaf(result, weakly=weakly and not unused)
        if unused and not rides:
            text = self.after([self.leaf(node) for node in unused], text)
        return statements, text

    def _sequence(
        self, nodes: Sequence[Node], riders: Sequence[Node], *, keeps_last: bool = False
    ) -> tuple[list[tuple[str, Text]], Text | None]:
        """Named statements for the nodes; and with `keeps_last`, the last node's text instead of its statement.

        A value is written in its one user's place only while it is the latest one computed, which keeps the order.
        """
        statements: list[tuple[str, Text]] = []
        waiting: list[tuple[Node, Text]] = []

        def flush() -> None:
            for value, text in waiting:
                name = self.names.get(value) or self.name(value, self.wanted_names.get(value, ""))
                statements.append((name, text))
            waiting.clear()

        for node in nodes:
            inlined: dict[Node, Text] = {}
            for arg in reversed(node.args):
                if waiting and waiting[-1][0] is arg:
                    inlined[arg] = waiting.pop()[1]
            if any(operand not in inlined and self._is_waiting(operand) for operand in operands(node)):
                flush()
            if riders and node is nodes[-1]:
                first = node.args[0]
                carrier = inlined.get(first) or self.leaf(first)
                inlined[first] = self.after([self.leaf(rider) for rider in riders], carrier)
            is_result = keeps_last and node is nodes[-1]
            # The arms of a match go in one step. A region with no statements has no braces, and gives its step back.
            step = node.op.has_cases - (is_result and self.indent > 0 and not (statements or waiting))
            self.indent += step
            text = self.phrase(node, inlined)
            self.indent -= step
            if is_result:
                flush()
                return statements, text
            waiting.append((node, text))
            is_small = len(text.code) <= _MAX_INLINED_LENGTH and text.depth <= _MAX_INLINED_DEPTH
            if self.uses[node] != 1 or node in self.wanted_names or not is_small:
                flush()
        flush()
        return statements, None

    def _is_waiting(self, node: Node) -> bool:
        return node not in self.names and not is_ambient(node)


def sum_declaration(sum_: Type) -> str:
    return f"type {sum_.name} = {_constructors(sum_)}"


def _constructors(sum_: Type) -> str:
    return " | ".join(
        name + (f"({', '.join(field.name for field in fields)})" if fields else "")
        for name, fields in sum_.constructors
    )
