"""What the rules of a set read, a field at a time, and the slots that each field has."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from typing import TYPE_CHECKING, Any

from tyval._core.loops.arguments import NestedArgument
from tyval._core.loops.rules import Reading
from tyval._core.runs.run import Run
from tyval._core.values.value import describe
from tyval._engine.execution.prepared import ports_of
from tyval._engine.execution.runner import Runner, adapter_to
from tyval._interop.nested import layout_of
from tyval._language.ir.missing import as_read
from tyval._language.ir.nodes import Function, Module, Node
from tyval._language.ops import OPS
from tyval._language.types.base import is_nested, record_of
from tyval._language.types.leaves import leaf_paths, leaf_types

if TYPE_CHECKING:
    from collections.abc import Iterable

    from tyval._core.runs.run import Settings
    from tyval._language.types.base import Type

_FIRST_SLOT = 1


class AreColumns(Exception):
    """What was taken for one request is a table."""


class Readings:
    """Each field is read by itself, so a bad one fails only the rules that use it.

    A set does not change its own. It gives a copy to the set that replaces it, in which rules keep their slots.
    """

    def __init__(self, settings: Settings, nan_is_none: bool) -> None:
        self._settings, self._nan_is_none = settings, nan_is_none
        self._by_field: dict[tuple[str, Type], Reading] = {}
        self._users: Counter[Reading] = Counter()
        self._known: set[Reading] = set()
        self._gaps: list[range] = []
        self._end, self._count = _FIRST_SLOT, 0
        self._by_input: dict[tuple[str, Type], tuple[list[Reading], list[int]]] = {}

    def without(self, given_up: Iterable[Reading]) -> Readings:
        """A copy, in which the slots of what no rule reads any longer are free."""
        made = Readings(self._settings, self._nan_is_none)
        made._users, made._count = self._users - Counter(given_up), self._count
        made._by_field = {key: reading for key, reading in self._by_field.items() if reading in made._users}
        made._known = set(made._users)
        for reading in sorted(made._users, key=lambda reading: reading.first):
            made._gaps += filter(None, [range(made._end, reading.first)])
            made._end = reading.end
        return made

    def in_use(self) -> tuple[Reading, ...]:
        return tuple(self._users)

    def use(self, readings: Iterable[Reading]) -> None:
        self._users.update(readings)

    def has(self, readings: Iterable[Reading]) -> bool:
        return all(map(self._known.__contains__, readings))

    def of(self, reads: Iterable[tuple[str, Type]]) -> tuple[tuple[Reading, ...], list[int]]:
        """For the parts of some inputs that a plan reads: the readings, and the place of each leaf."""
        found = [self._of_input(*read) for read in reads]
        return tuple([each for own, _ in found for each in own]), [place for _, own in found for place in own]

    def _of_input(self, name: str, read: Type) -> tuple[list[Reading], list[int]]:
        if (name, read) not in self._by_input:
            readings, places = [], dict[tuple[object, ...], int]()
            for field in _single_fields(read):
                readings.append(reading := self._by_field.get((name, field)) or self._add(name, field))
                for path, place in zip(leaf_paths(field), itertools.count(reading.first, 2), strict=False):
                    places.setdefault(path, place)
            self._by_input[name, read] = readings, [places[path] for path in leaf_paths(read)]
        return self._by_input[name, read]

    def _add(self, name: str, field: Type) -> Reading:
        descriptors = tuple(map(describe, leaf_types(field)))
        argument = NestedArgument(layout_of(field, name, adapter_to), ports_of(field), None) if field._nests else None
        slowly = _Adapter(name, field, self._settings, self._nan_is_none)
        made = Reading(name, self._allocate(2 * len(descriptors)), self._count, argument, descriptors, slowly)
        self._by_field[name, field], self._count = made, self._count + 1
        self._known.add(made)
        return made

    def _allocate(self, size: int) -> int:
        for at, gap in enumerate(self._gaps):
            if len(gap) >= size:
                self._gaps[at] = gap[size:]
                return gap.start
        self._end += size
        return self._end - size


def _single_fields(read: Type) -> list[Type]:
    """Records that have one field each, down to what is no record. A list's cells must be read together."""
    if read.kind != "record" or not read._members:
        return [read]
    return [record_of({name: part}) for name, field in read._members.items() for part in _single_fields(field)]


class _Adapter:
    """The long way in, as any program takes it."""

    def __init__(self, name: str, type_: Type, settings: Settings, nan_is_none: bool) -> None:
        self._param, self._settings, self._nan_is_none = Node(OPS["param"], (), type_, name), settings, nan_is_none

    @functools.cached_property
    def _identity(self) -> Runner:
        module = Module(Function("main", (self._param,), None), ("result",))
        module.main.body.results, module.nan_is_none = (self._param,), self._nan_is_none
        return Runner(module, self._settings)

    def __call__(self, value: Any) -> tuple[list[Any], bool]:
        """The leaves, and whether there may be a None in them."""
        run, module = Run(self._settings), self._identity.module
        prepared, given = self._identity.prepare(run, [as_read(module, value)])
        if prepared.has_rows:
            raise AreColumns
        leaves = prepared.plan(run, given)
        is_unseen = is_nested(self._param.type) and not prepared.starts_in_main
        return leaves, is_unseen or prepared.forms[0].nullable or any(leaf is None for leaf in leaves)
