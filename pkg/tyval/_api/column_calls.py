"""The short way from another library's columns to a plan, for columns like those that a program has seen before."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tyval._base.cache import remember
from tyval._base.errors import Error
from tyval._core.columns.column import Column
from tyval._core.columns.encodings import layouts_of
from tyval._core.runs.run import Run
from tyval._core.values.value import describe, is_exactly
from tyval._interop.forms import Form
from tyval._interop.importers import column_reader, from_pandas
from tyval._interop.labels import require_same_labels
from tyval._interop.tables import frame_reader
from tyval._language.types.scalars import BOOL, F64, HOST, I64, STR

if TYPE_CHECKING:
    from collections.abc import Hashable, Mapping, Sequence

    from tyval._api.origins import Origin
    from tyval._engine.execution.executable import Executable
    from tyval._engine.execution.prepared import Prepared
    from tyval._language.types.base import Type

_CALLS_KEPT = 32
_SCALARS = {bool: BOOL, int: I64, float: F64, str: STR}


class KnownCall(NamedTuple):
    prepared: Prepared
    origin: Origin
    types: Mapping[str, Type]
    sinks: list[Any] | None
    """Those of pandas follow its options, and so are asked for again."""


class Beside(NamedTuple):
    """A library's table, and further values."""

    frame: Any
    values: Any


Outcome: TypeAlias = "tuple[Origin, list[Any], Mapping[str, Type], int]"
"""How to present the outputs, the outputs, their types, and the flags."""


class ColumnCalls:
    """Plans by what was given: the class of the table or of each value, and the type and the layout of each column."""

    def __init__(self, names: Sequence[str], absent: Sequence[str] = ()) -> None:
        self._names, self._absent = names, absent
        self._known: dict[Hashable, KnownCall] = {}

    def on_inputs(self, inputs: Any) -> Outcome | None:
        """For a table or a dict. None leaves the call, and whatever is wrong with it, to the long way."""
        if not self._known:
            return None
        class_: Any = type(inputs)
        if class_ is dict:
            fits = all(map(inputs.__contains__, self._names)) and inputs.keys().isdisjoint(self._absent)
            return self.on_values([inputs[name] for name in self._names]) if fits else None
        if (read := frame_reader(class_)) is None:
            return None
        try:
            columns, index = read(inputs, self._names, self._absent)
        except (Error, LookupError):
            return None
        return self._run(class_, columns, index)

    def on_frame(self, beside: Beside) -> Outcome | None:
        frame, values = beside
        class_: Any = type(frame)
        if not self._known or (read := frame_reader(class_)) is None or (classes := self._classes_of(beside)) is None:
            return None
        try:
            columns, index = read(frame, [name for name in self._names if name not in values], [*self._absent, *values])
        except (Error, LookupError):
            return None
        remaining = iter(columns)
        return self._run(classes, [values[name] if name in values else next(remaining) for name in self._names], index)

    def _classes_of(self, beside: Beside) -> tuple[Any, ...] | None:
        """None unless the values that are used are plain scalars."""
        frame, values = beside
        if type(values) is not dict or not values.keys().isdisjoint(self._absent):
            return None
        classes = [type(values[name]) if name in values else None for name in self._names]
        for name, class_ in zip(self._names, classes, strict=True):
            if class_ and not (class_ in _SCALARS and is_exactly(values[name], describe(_SCALARS[class_]))):
                return None
        return type(frame), *classes

    def on_values(self, values: Sequence[Any]) -> Outcome | None:
        classes = tuple(map(type, values))
        if not self._known or (readers := _readers(classes)) is None:
            return None
        given, index = list(values), None
        try:
            for at, (read, value) in enumerate(zip(readers, values, strict=True)):
                if read is None:
                    if not is_exactly(value, describe(_SCALARS[classes[at]])):
                        return None
                    continue
                given[at] = read(value)
                if index is None and read is from_pandas:
                    index = value.index
                    require_same_labels(zip(self._names, values, strict=True))
        except Error:
            return None
        return self._run(classes, given, index)

    def _run(self, classes: Hashable, given: list[Any], index: Any) -> Outcome | None:
        key, leaves = layouts_of(classes, given)
        if (known := self._known.get(key)) is None:
            return None
        prepared, origin, types, sinks = known
        run = Run(prepared.settings)
        run.out = sinks if index is None else prepared.sinks(origin.library)
        outputs = prepared.outputs(prepared.plan(run, leaves))
        return origin if index is None else origin.with_index(index), outputs, types, run.flags

    def learn(
        self, executable: Executable, table: Any, values: Sequence[Any], leaves: Sequence[Any], known: KnownCall
    ) -> None:
        """From a call that went the long way. `values` are as they were given, and came from `table` if that is one."""
        classes: Any = type(table)
        if classes is Beside:
            classes = self._classes_of(table)
        elif not frame_reader(classes):
            classes = tuple(map(type, values))
            classes = None if _readers(classes) is None or known.origin.gives_tables else classes
        if classes is None or executable.settings.limits.memory is not None or len(leaves) != len(values):
            return
        columns, are_tensors = [], set()
        forms = known.prepared.forms
        for param, form, value, leaf in zip(executable.labelled_inputs, forms, values, leaves, strict=True):
            if param is None or param.type.element.kind in ("tuple", "sum"):
                return
            if type(value) in _SCALARS:
                if form != Form(_SCALARS[type(value)]):
                    return
                continue
            # The form of Python's objects depends on their values, and that of a matrix of vecs on its shape.
            if not form.is_array or form.source is HOST or (form.source.kind == "vec" and leaf.dtype != object):
                return
            columns.append(leaf if type(leaf) is Column else Column(leaf, None, form.source))
            are_tensors.add(param.type.has_tensor)
        # Beside rows, a tensor is a look-up table, whose labels and library do not count.
        if len(are_tensors) == 1:
            remember(self._known, layouts_of(classes, columns)[0], known, _CALLS_KEPT)


@functools.lru_cache(maxsize=256)
def _readers(classes: tuple[type, ...]) -> list[Any] | None:
    """What imports each value, with None for Python's scalars. All the others must be of one class of column."""
    columns = set(classes) - _SCALARS.keys()
    if len(columns) != 1 or (read := column_reader(columns.pop())) is None:
        return None
    return [None if class_ in _SCALARS else read for class_ in classes]
