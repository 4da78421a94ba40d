"""The keys of a request: an input's name, or the way to a part of one, such as `order.customer.tier` or `pair[0]`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, TypeAlias

from tyval._base.errors import TypeMismatch, shorten, unknown_name
from tyval._language.types.base import brief, field_name
from tyval._language.types.scalars import JSON

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from tyval._language.types.base import Type

Path: TypeAlias = tuple[Any, ...]
"""An input's name, and then fields' names and tuples' positions."""

_STEP = re.compile(r"\.`((?:[^`]|``)+)`|\.([^.\[`]+)|\[(\d{1,9})\]")
_MOST_STEPS = 200


def resolve(keys: Iterable[object], inputs: Mapping[str, Type]) -> dict[Path, Any]:
    """Each key under its path, in an order that does not depend on theirs."""
    found: dict[Path, Any] = {}
    around: dict[Path, Any] = {}
    for key in keys:
        path = _path(key, inputs)
        ways = [path[:length] for length in range(1, len(path) + 1)]
        if clashes := [found[way] for way in ways if way in found] or [around[way] for way in [path] if way in around]:
            raise TypeMismatch(f"{shorten(clashes[0])} and {shorten(key)} fix the same value; give one of them")
        found[path] = key
        around.update(dict.fromkeys(ways, key))
    places = {name: at for at, name in enumerate(inputs)}
    return dict(sorted(found.items(), key=lambda item: (places[item[0][0]], item[0])))


def spelled(path: Path) -> str:
    return str(path[0]) + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path[1:])


def part_of(holder: Type, step: Any) -> Type:
    return JSON if holder is JSON else holder.fields[step] if holder.fields else holder._members[step]


def _path(key: object, inputs: Mapping[str, Type]) -> Path:
    """An input's own name may have dots in it, so the longest that fits is meant."""
    if key in inputs:
        return (key,)
    text = str(key)
    heads = [(head, name) for name in inputs for head in (name, field_name(name))]
    heads = [(head, name) for head, name in heads if text.startswith((f"{head}.", f"{head}["))]
    if not heads:
        raise unknown_name("input", text if any("." in name for name in inputs) else text.partition(".")[0], inputs)
    head, name = max(heads, key=lambda pair: len(pair[0]))
    path, type_, at = (name,), inputs[name], len(head)
    while at < len(text):
        step, at = _step(text, at, path, type_)
        path, type_ = (*path, step), part_of(type_, step)  # type: ignore[assignment]
    return path


def _step(text: str, at: int, path: Path, holder: Type) -> tuple[Any, int]:
    """The step that starts at `at`, and where it ends."""
    subject = f"cannot fix {shorten(text)}: {shorten(spelled(path))} is {brief(holder)}"
    if holder.has_tensor or holder.kind not in ("record", "tuple", "json"):
        raise TypeMismatch(f"{subject}, which can only be fixed whole", source=holder)
    if text[at] == "." and text[at + 1 :] in holder._members:
        return text[at + 1 :], len(text)
    if (step := _STEP.match(text, at)) is None or len(path) > _MOST_STEPS:
        raise TypeMismatch(f"{subject}, and what follows is no path such as .name or [0]")
    name, position = step[2] or (step[1] or "").replace("``", "`"), step[3] or step[2] or ""
    if holder.kind == "tuple":
        if position not in map(str, range(len(holder.fields))):
            raise TypeMismatch(f"{subject}, whose fields are [0] to [{len(holder.fields) - 1}]", source=holder)
        return int(position), step.end()
    if not name:
        raise TypeMismatch(f"{subject}, of which only members with names can be fixed", source=holder)
    if holder is not JSON and name not in holder._members:
        raise unknown_name(f"field of {spelled(path)}", name, holder._members)
    return name, step.end()
