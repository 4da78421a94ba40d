"""The adapters to and from records and collections, written out part by part before erasure."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._language.ir.nodes import Node
from tyval._language.types.base import Type, is_nested, list_of
from tyval._language.types.family import levels_of
from tyval._language.types.scalars import HOST, I64, JSON, STR, UNIT
from tyval._language.types.shaped import element_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._language.ir.builder import NodeBuilder


def is_nested_adapter(node: Node) -> bool:
    """Python's objects are read by a kernel, and need no writing out."""
    if not node.op.is_adapter or (source := node.args[0].type.element) is HOST:
        return False
    return is_nested(source) or is_nested(node.type.element)


def write_out(build: NodeBuilder, adapter: Node) -> Node:
    return _Writer(build, adapter).convert(adapter.args[0], adapter.type.element, adapter.attr or "")


class _Writer:
    """A path names the part of an input that is being converted, for messages."""

    def __init__(self, build: NodeBuilder, adapter: Node) -> None:
        self.build, self.op = build, adapter.op

    def convert(self, value: Node, target: Type, path: str) -> Node:
        source = element_of(value.type)
        if source is target:
            return value
        if source is UNIT:
            return self.build.const(None, target)
        if source is HOST:
            return self._scalar(value, target, path)
        if target is JSON:
            return self._to_json(value, path)
        is_whole = is_nested(source) or source.kind == "tuple"
        if target is STR and is_whole:
            return self.build.apply("to_json", self._to_json(value, path))
        if not (is_whole or is_nested(target) or target.kind == "tuple"):
            return self._scalar(value, target, path)
        if source in (STR, JSON):
            return self._from_json(self._scalar(value, JSON, path), target, path)
        if target.kind == "record":
            return self._to_record(value, target, path)
        if target.kind == "tuple":
            pairs = zip(self._parts(value), target.fields, strict=True)
            return self._tuple(value, [self.convert(*pair, f"{path}[{at}]") for at, pair in enumerate(pairs)])
        return self._to_collection(self._listed(value, target, path), target)

    def _scalar(self, value: Node, target: Type, path: str) -> Node:
        source = value.type.element
        for element in dict.fromkeys((source._meant, target)):
            if element is not value.type.element:
                value = self.build.pointwise(self.op, (value,), element, path if self.op.is_named else None)
        return value

    def _parts(self, value: Node) -> list[Node]:
        if value.type.kind == "tuple":
            return [self.build.field(value, at) for at in range(len(value.type.fields))]
        return [self.build.member(value, name) for name in value.type.element._members]

    def _tuple(self, subject: Node, fields: Sequence[Node]) -> Node:
        return self.build.unless_none(subject, lambda: self.build.make_tuple(fields))

    def _to_record(self, value: Node, target: Type, path: str) -> Node:
        build, source = self.build, value.type.element

        def field(name: str, wanted: Type) -> Node:
            def changed(found: Node) -> Node:
                return self.convert(found, wanted, f"{path}.{name}")

            if source.kind == "dict":
                key = self._scalar(build.const(name, STR), source.part.fields[0], path)
                return build.value_for(value, key, lambda: build.const(None, wanted), changed)
            return changed(build.member(value, name)) if name in source._members else build.const(None, wanted)

        return build.nested("record_like", [value, *(field(*pair) for pair in target._members.items())], target)

    def _listed(self, value: Node, target: Type, path: str) -> Node:
        """A list of the target's items."""
        build, source = self.build, value.type.element
        if source.kind == "record":
            key, wanted = target.part.fields
            pairs = [
                (self._scalar(build.const(name, STR), key, path), self.convert(part, wanted, f"{path}.{name}"))
                for name, part in zip(source._members, self._parts(value), strict=True)
            ]
            entries = [build.make_tuple(pair) for pair in pairs]
            return build.unless_none(value, lambda: build.nested("list_of", entries, list_of(target.part)))
        if source.kind == "vec":
            value = build.nested("vec_as_list", (value,), list_of(source.part))
        if source.part is target.part:
            return value
        return build.map_items(value, lambda item: self.convert(item, target.part, f"{path}[]"))

    def _to_collection(self, items: Node, target: Type) -> Node:
        if target.kind == "list":
            # A set is the list of its items already.
            return items
        return self.build.nested("list_as_vec" if target.kind == "vec" else target.kind, (items,), target)

    def _json_step(self, name: str, path: str, *args: Node) -> Node:
        made = self.build.apply(name, *args)
        made.origin = Node(self.op, args, made.type, path if self.op.is_named else None)
        return made

    def _from_json(self, json: Node, target: Type, path: str) -> Node:
        build = self.build

        def member(holder: Node, key: Node, wanted: Type, step: str) -> Node:
            return self.convert(build.apply("json_get", holder, key), wanted, path + step)

        if target.kind == "record":
            holder = self._json_step("json_object_only", path, json)
            fields = [member(holder, build.const(name, STR), t, f".{name}") for name, t in target._members.items()]
            return build.nested("record_like", [holder, *fields], target)
        if target.kind == "dict":
            key_type, value_type = target.part.fields

            def pair(key: Node) -> Node:
                return build.make_tuple([self._scalar(key, key_type, path), member(json, key, value_type, "[]")])

            return self._to_collection(build.map_items(self._json_step("json_keys", path, json), pair), target)
        count = self._json_step("json_count", path, json, build.const(len(target.fields) or -1, I64))
        if target.kind == "tuple":
            return self._tuple(
                count, [member(json, build.const(at, I64), t, f"[{at}]") for at, t in enumerate(target.fields)]
            )
        items = build.each("collect", count, [build.for_index(lambda index: member(json, index, target.part, "[]"))])
        return self._to_collection(items, target)

    def _to_json(self, value: Node, path: str) -> Node:
        build, source = self.build, element_of(value.type)

        def members(parts: Sequence[Node]) -> Node:
            return build.nested("list_of", [self.convert(part, JSON, path) for part in parts], list_of(JSON))

        def each(items: Node, target: Type) -> Node:
            return build.map_items(items, lambda item: self.convert(item, target, f"{path}[]"))

        if source.kind == "record":
            names = build.const(list(source._members), list_of(STR))
            return build.unless_none(value, lambda: build.apply("json_object", names, members(self._parts(value))))
        if source.kind == "tuple":
            return build.unless_none(value, lambda: build.apply("json_array", members(self._parts(value))))
        if source.kind == "dict":
            keys, values = each(build.dict_view("keys", value), STR), each(build.dict_view("values", value), JSON)
            return build.apply("json_object", keys, values)
        if is_nested(source):
            return build.apply("json_array", each(value, JSON))
        if source is STR or levels_of(source):
            return build.apply("as_json", self._scalar(value, STR, path))
        return self._scalar(value, JSON, path)
