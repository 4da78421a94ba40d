"""The IR as one typed line for each node."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import shorten
from tyval._base.headroom import with_headroom
from tyval._language.ir.nodes import Call, Function, Module, Node, Region
from tyval._language.ir.spelling import quote_name
from tyval._language.types.catalog import is_lossless
from tyval._language.types.dims import shape_text

if TYPE_CHECKING:
    from collections.abc import Iterator


def listing(module: Module) -> str:
    """Every function and then `main`, with each node's type, its options and the adapters that were inserted."""

    def lines() -> list[str]:
        made = [line for function in module.functions.values() for line in _Lister().function(function)]
        return made + list(_Lister().main(module))

    return "\n".join(with_headroom(lines))


class _Lister:
    def __init__(self) -> None:
        self.numbers: dict[Node, str] = {}
        self.notes: dict[Node, str] = {}
        self.lines: list[str] = []

    def function(self, function: Function) -> Iterator[str]:
        variables = f"[{', '.join(function.shape_variables)}]" if function.shape_variables else ""
        params = ", ".join(f"{self.operand(param)}: {param.type}" for param in function.body.params)
        keyword = "extern fn" if function.is_extern else "fn"
        yield f"{keyword} {quote_name(function.name)}{variables}({params}) -> {function.result}"
        if not function.is_extern:
            self.region(function.body, "  ")
            yield from (*self.lines, f"  give {self.operand(function.body.results[0])}")

    def main(self, module: Module) -> Iterator[str]:
        body = module.main.body
        self.notes = {binding.value: binding.name for binding in reversed(module.bindings)}
        yield from (f"input {self.operand(param)}: {param.type}" for param in body.params)
        yield from (f"extern {quote_name(name)}: {type_}" for name, type_ in module.externs.items())
        self.region(body, "")
        yield from self.lines
        for name, result in zip(module.outputs, body.results, strict=True):
            yield f"output {quote_name(name)}: {result.type} = {self.operand(result)}"

    def operand(self, node: Node) -> str:
        if node.op.name != "const":
            return self.numbers.get(node) or quote_name(node.attr)
        is_array = node.attr is not None and node.type.kind in ("tensor", "vec")
        return f"<constant {node.type}>" if is_array else shorten(node.attr)

    def number(self, node: Node) -> str:
        self.numbers[node] = f"%{len(self.numbers)}"
        return f"{self.numbers[node]}: {node.type}"

    def region(self, region: Region, margin: str) -> None:
        for node in region.nodes:
            operands = ", ".join([*map(self.operand, node.args), *_options(node)])
            notes = [*_adapter_note(node), *([quote_name(self.notes[node])] if node in self.notes else ())]
            comment = "  # " + "; ".join(notes) if notes else ""
            self.lines.append(f"{margin}{self.number(node)} = {node.op.name}({operands}){comment}")
            for label, inner in zip(_labels(node), node.regions, strict=False):
                params = ", ".join([self.number(param) for param in inner.params])
                self.lines.append(f"{margin}  {label}{f'({params})' * bool(params)}:")
                self.region(inner, margin + "    ")
                self.lines.append(f"{margin}    give {self.operand(inner.results[0])}")


def _options(node: Node) -> list[str]:
    attr, name = node.attr, node.op.name
    if isinstance(attr, Call):
        return [f"fn={quote_name(attr.function.name)}{shape_text(attr.dims) * bool(attr.dims)}"]
    if name == "construct":
        return [node.type.element.constructors[attr].name]
    if hasattr(attr, "_asdict"):
        return [f"{key}={value}" for key, value in attr._asdict().items() if value != attr._field_defaults.get(key)]
    if attr is None or name == "switch":
        return []
    return [f"overflow={attr}" if node.op.form == "pointwise" else str(attr)]


def _adapter_note(node: Node) -> list[str]:
    if node.op.name != "adapt":
        return []
    source, target = node.args[0].type.element, node.type.element
    return [f"inserted adapter {source} -> {target}, {'lossless' if is_lossless(source, target) else 'lossy'}"]


def _labels(node: Node) -> list[str]:
    if node.op.name == "match":
        return [constructor.name for constructor in node.args[0].type.element.constructors]
    if node.op.name == "switch":
        return [*map(shorten, node.attr), "default"]
    return ["filter"] * (node.op.form == "each" and len(node.regions) > 1) + list(node.op.arms or ("body",))
