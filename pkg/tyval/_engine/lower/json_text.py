"""Steps that read members of JSON text where they lie, in the place of those that make Python's objects of it all.

Only the block plan changes. A row that the new steps decline is run by the scalar plan, which gives every error.
"""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from tyval._core.runs.metering import metered
from tyval._engine.lower.graph import Term
from tyval._engine.lower.routines import kernel, with_parameters
from tyval._language.ops import OPS, Instance
from tyval._language.types.scalars import JSON

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._core.kernels.dispatch import Routine
    from tyval._engine.lower.flattening import Flattener
    from tyval._engine.lower.steps import Step

_PARSE, _GET, _PRESENT = OPS["parse_json"], OPS["json_get"], OPS["json_present"]
_MISTAKE_KEYS = {"error", "message", "raw"}
_MOST_PLACES = 100
_DEEPEST = 32
_BYTE_WORK = OPS["scan_json"].overloads[0].cost.each or 0
_PLACE = struct.Struct("4q")


class _Place:
    """A document, or a member that is wanted of one."""

    def __init__(self, step: Step, outer: _Place | None = None) -> None:
        self.step = step
        self.document: _Place = outer.document if outer else self
        self.depth: int = outer.depth + 1 if outer else 0
        self.inside: dict[str | int, _Place] = {}
        self.count = 1
        """For a document, how many places it has."""
        self.index = 0


def with_scans(flat: Flattener, results: list[Term]) -> list[Step]:
    """The flattener's steps. `results`, and the arm of each step, are changed to match."""
    steps, within = _parsing_once(flat, results), flat.within
    places = _places(steps)
    if not places:
        return steps
    needed = {term for step in steps for term in _objects_read(step, places)}.union(results)
    # A document that is needed whole must be parsed in any case.
    places = {term: place for term, place in places.items() if place.document.step[1] not in needed}
    objects: dict[Term, Term] = {}
    made: list[Step] = []
    for step in steps:
        routine, target, live, operands = step
        if (place := places.get(target)) and place.document is place:
            scan = _bound("scan_json", _parameters(place))
            made.append((metered(scan, [_BYTE_WORK + place.count / 2], 0), target, live, operands))
        elif place:
            made.append((_bound("span_at", struct.pack("q", place.index)), target, live, (place.document.step[1],)))
            if target in needed:
                objects[target] = value = Term("kernel", JSON)
                value.is_masked = True
                within |= {value: within[target]} if target in within else {}
                made.append((kernel("span_value"), value, live, (target,)))
        elif on_span := _on_span(step, places):
            made.append((on_span, target, live, operands))
        else:
            made.append((routine, target, live, tuple([objects.get(term, term) for term in operands])))
    results[:] = [objects.get(term, term) for term in results]
    return made


def _parsing_once(flat: Flattener, results: list[Term]) -> list[Step]:
    """Text that may be None is parsed under a mask each time it is converted. A later time may need no other rows."""
    parsed: dict[Term, tuple[Term, set[Term]]] = {}
    same: dict[Term, Term] = {}
    steps: list[Step] = []
    for routine, target, live, operands in flat.steps:
        if routine.instance and routine.instance.op is _PARSE:
            conditions = set(flat.conditions(live))
            earlier, needs = parsed.setdefault(operands[0], (target, conditions))
            if earlier is not target and needs <= conditions:
                same[target] = earlier
                continue
        steps.append((routine, target, live, tuple([same.get(term, term) for term in operands])))
    results[:] = [same.get(term, term) for term in results]
    return steps


def _places(steps: Sequence[Step]) -> dict[Term, _Place]:
    places: dict[Term, _Place] = {}
    for step in steps:
        routine, target, _, operands = step
        op = routine.instance and routine.instance.op
        if op is _PARSE:
            places[target] = _Place(step)
        elif op is _GET and (outer := places.get(operands[0])) and operands[1].kind == "const":
            key = operands[1].payload
            has_room = outer.depth < _DEEPEST and outer.document.count < _MOST_PLACES
            if key not in outer.inside and has_room and (type(key) is str or (type(key) is int and key >= 0)):
                outer.inside[key] = _Place(step, outer)
                outer.document.count += 1
            if key in outer.inside:
                places[target] = outer.inside[key]
    return places


def _objects_read(step: Step, places: dict[Term, _Place]) -> Sequence[Term]:
    is_member = step[1] in places and places[step[1]].depth > 0
    return () if is_member or _on_span(step, places) else step[3]


def _on_span(step: Step, places: dict[Term, _Place]) -> Routine | None:
    instance, operands = step[0].instance, step[3]
    if not (instance and instance.op.on_span and operands[0] in places):
        return None
    has_kernel = OPS[instance.op.on_span].overload_for(instance.generic) is not None
    is_span = places[operands[0]].depth > 0 or instance.op is _PRESENT
    return kernel(instance.op.on_span, instance.generic) if has_kernel and is_span else None


def _bound(name: str, parameters: bytes) -> Routine:
    return with_parameters(Instance(OPS[name], OPS[name].overloads[0]), parameters)


def _parameters(document: _Place) -> bytes:
    """As `scan_json` reads them. This also numbers the places."""
    records: list[bytes] = []
    keys = bytearray()

    def add(place: _Place, key: str | int) -> None:
        place.index, start = len(records), len(keys)
        records.append(b"")
        keys.extend(text := key.encode() if isinstance(key, str) else b"")
        # The scanner looks for positions among the first.
        for inner in sorted(place.inside, key=lambda inner: isinstance(inner, str)):
            add(place.inside[inner], inner)
        records[place.index] = _PLACE.pack(len(records), -1 if isinstance(key, str) else key, start, len(text))

    add(document, "")
    return b"".join([struct.pack("q", not _MISTAKE_KEYS.isdisjoint(document.inside)), *records, keys, bytes(8)])
