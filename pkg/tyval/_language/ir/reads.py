"""Which fields of its inputs a program reads. The boundary leaves the others alone, so they may hold anything."""

from __future__ import annotations

import functools
from collections import defaultdict
from typing import TYPE_CHECKING, Any, TypeAlias

from tyval._language.ir.nodes import Call
from tyval._language.ir.walk import all_nodes
from tyval._language.types.base import Type, collection_of, is_collection, record_of, tuple_of
from tyval._language.types.scalars import JSON, STR

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from tyval._language.ir.nodes import Module, Node

Path: TypeAlias = tuple[Any, ...]
"""Fields' names and tuples' positions, through any lists between them. It ends in `...` if all below it is read."""

_WHOLE: Path = (...,)


def read_types(module: Module, shown: Iterable[Node] = ()) -> list[Type]:
    """Each input's element type without the fields that are not read. `shown` are values that are read whole."""
    inputs = module.main.body.params
    if not any(param.type._nests for param in inputs):
        return [param.type.element for param in inputs]
    paths = paths_read(module, shown)
    return [_narrowed_input(param.type.element, frozenset(paths[param])) for param in inputs]


def names_read(module: Module) -> frozenset[str]:
    """The inputs that `main` uses, or of records and JSON the fields, as in `order.total`."""
    body, paths = module.main.body, paths_read(module)
    names = {param: param.attr for param in used_inputs(module)}
    found: set[str] = set()
    for param, name in names.items():
        if param.type.element is not JSON:
            found.update(_field_names(name, param.type.element, paths[param]))
    names = {param: name for param, name in names.items() if param.type.element is JSON}
    nodes = all_nodes(body) if names else []
    for node in nodes:
        key = node.args[-1] if node.op.name == "json_get" and node.args[0] in names else None
        if key and key.op.name == "const" and key.type is STR:
            names[node] = f"{names[node.args[0]]}.{key.attr}"
    for node in nodes:
        used = () if node in names else (*node.args, *(region.results[0] for region in node.regions))
        found.update(names[operand] for operand in used if operand in names)
    return frozenset(found.union(names[result] for result in body.results if result in names))


def used_inputs(module: Module) -> list[Node]:
    """Those that the outputs rest on. Shape variables rest on all the tensors."""
    main = module.main
    used = {*main.body.results}
    for node in all_nodes(main.body):
        used.update(node.args, *[region.results for region in node.regions])
    return [param for param in main.body.params if param in used or (main.shape_variables and param.type.has_tensor)]


def _field_names(name: str, type_: Type, paths: Iterable[Path]) -> Iterator[str]:
    """A collection is passed over, as in `order.items.price`."""
    below = _by_first_step(paths)
    if ... in below or not below:
        yield name
    elif type_.kind == "dict":
        yield from _field_names(name, type_.part.fields[1], below[1])
    elif is_collection(type_):
        yield from _field_names(name, type_.part, paths)
    else:
        for step, rest in below.items():
            is_field = type_.kind == "record"
            own, part = (f".{step}", type_._members[step]) if is_field else (f"[{step}]", type_.fields[step])
            yield from _field_names(name + own, part, rest)


def _by_first_step(paths: Iterable[Path]) -> defaultdict[Any, list[Path]]:
    below: defaultdict[Any, list[Path]] = defaultdict(list)
    for path in filter(None, paths):
        below[path[0]].append(path[1:])
    return below


def paths_read(module: Module, shown: Iterable[Node] = ()) -> defaultdict[Node, set[Path]]:
    arguments: defaultdict[Node, list[Node]] = defaultdict(list)
    pending = [(node, _WHOLE) for node in (*module.main.body.results, *shown)]
    for function in module.main, *module.functions.values():
        for node in all_nodes(function.body):
            if node.op.name == "member":
                pending.append((node.args[0], (node.attr,)))
            elif _is_own_call(node):
                for param, arg in zip(node.attr.function.body.params, node.args, strict=True):
                    arguments[param].append(arg)
            else:
                pending += _read_by(node)
    paths: defaultdict[Node, set[Path]] = defaultdict(set)
    while pending:
        node, path = pending.pop()
        if path and node.type._nests and path not in paths[node]:
            paths[node].add(path)
            if node.op.form != "leaf":
                pending += _handed_on(node, path)
            elif node in arguments:
                pending += [(arg, path) for arg in arguments[node]]
    return paths


def _is_own_call(node: Node) -> bool:
    return isinstance(node.attr, Call) and not node.attr.function.is_extern


def _passes_values(node: Node) -> bool:
    """Whether the records in the result are just those of the operands and of the regions' results."""
    op = node.op
    return op.keeps_items or op.moves_elements or op.name == "element" or (op.form == "branch" and op.name != "match")


def _read_by(node: Node) -> Iterable[tuple[Node, Path]]:
    """What a node other than a `member` reads whatever becomes of its value."""
    operands = [*node.args]
    for region in node.regions:
        operands += region.results
    read = [(operand, _WHOLE) for operand in operands if operand.type._nests]
    return () if not read or _passes_values(node) or node.op.reads_no_fields or node.op.name in _HANDS_ON else read


def _handed_on(node: Node, path: Path) -> Iterable[tuple[Node, Path]]:
    """Where the part of a value that a path names has come from."""
    if _is_own_call(node):
        return [(node.attr.function.body.results[0], path)]
    if _passes_values(node):
        # A subject or an index has other records, or none.
        sources = node.args if node.op.keeps_subject or not node.regions else ()
        return [(source, path) for source in (*sources, *(region.results[0] for region in node.regions))]
    return _HANDS_ON[node.op.name](node, path) if node.op.name in _HANDS_ON else ()


def _to_fields(fields: dict[Any, Node], path: Path) -> Iterable[tuple[Node, Path]]:
    return [(field, _WHOLE) for field in fields.values()] if path == _WHOLE else [(fields[path[0]], path[1:])]


_HANDS_ON: dict[str, Any] = {
    "member": lambda node, path: [(node.args[0], (node.attr, *path))],
    "field": lambda node, path: [(node.args[0], (node.attr, *path))],
    "values": lambda node, path: [(node.args[0], (1, *path))],
    "dict_item": lambda node, path: [(node.args[0], (1, *path))],
    "tuple": lambda node, path: _to_fields(dict(enumerate(node.args)), path),
    "record": lambda node, path: _to_fields(dict(zip(node.type.element._members, node.args, strict=True)), path),
}


def narrowed(type_: Type, paths: Iterable[Path]) -> Type:
    """The type without the fields that no path names."""
    below = _by_first_step(paths)
    if ... in below or not type_._nests:
        return type_
    if is_collection(type_):
        return collection_of(type_.kind, narrowed(type_.part, paths))
    if type_.kind == "record":
        return record_of({name: narrowed(part, below[name]) for name, part in type_._members.items() if name in below})
    if type_.kind == "tuple" and not type_.has_tensor:
        return tuple_of([narrowed(field, below[at]) for at, field in enumerate(type_.fields)])
    return type_


_narrowed_input = functools.lru_cache(maxsize=256)(narrowed)
"""The rules of one service read the same few sets of fields."""
