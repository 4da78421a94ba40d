"""`evaluate`: compile for the types of the values at hand, remember it, and run."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from tyval._api.checking import parse_text
from tyval._api.column_calls import Beside, ColumnCalls
from tyval._api.origins import exported, origin_of
from tyval._api.program import Program, build
from tyval._api.running import run_program, skips_failures
from tyval._api.schemas import blame_rows, infer_rows
from tyval._base.cache import remember
from tyval._base.errors import Error, ShapeError, TypeMismatch, UnknownName, shorten, unknown_name
from tyval._base.public import public
from tyval._core.loops.entry import MISSED, Caller, attempt_cached
from tyval._engine.options import EvaluateArguments, read_options
from tyval._interop.forms import is_array_like
from tyval._interop.inference import infer, infer_as_in_python
from tyval._interop.tables import Table, named_inputs, with_values
from tyval._language.syntax.tree import bound_names
from tyval._language.types.base import tensor_of
from tyval._language.types.scalars import BOOL, JSON, SCALARS, STR

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Hashable

    from tyval._language.types.base import Type

_FORMULAS_KEPT = 256
_PROGRAMS_KEPT = 32
_STAND_INS = STR, BOOL, JSON, SCALARS["vec_f64"]
_MOST_TRIED_ALONE = 4
_LONGEST_COMPARED = 8
_DTYPES: dict[type, str] = {int: "i8", float: "f8"}
_COLLECTIONS: tuple[type, ...] = set, frozenset, range, dict, type({}.keys()), type({}.values())


class _Formula(Caller):
    """One text under one set of options, and a program for each typing of its inputs."""

    def __init__(self, source: str, given: Mapping[str, Any]) -> None:
        given = dict(given)
        self.skips, self.rows = skips_failures(given.pop("errors", "raise")), given.pop("rows", False)
        if not isinstance(self.rows, bool):
            raise TypeError(f"the option rows must be a bool, not {shorten(self.rows)}")
        self.options = options = read_options(given)
        self.parsed = parsed = parse_text(source, options.limits)
        self._names = (*parsed.free_names, *parsed.declared_inputs)
        self._absent = parsed.constant_names
        self._column_calls = ColumnCalls(self._names, self._absent)
        self.programs: dict[Hashable, Program] = {}
        self._used_whole: set[str] = set()

    def bind(self, inputs: Mapping[str, Any]) -> tuple[Program, list[Any]]:
        """The program for these values' types, and its arguments."""
        program, values = self._with_members_listed(inputs) or self._typed_either_way(inputs)
        if program._ambiguities.open:
            program._ambiguities.warn_of_call(program._names, [*map(inputs.get, program._names)], inputs)
        values.update({name: inputs[name] for name in self.parsed.declared_inputs if name in inputs})
        return program, program._gather(values)

    def _with_members_listed(self, inputs: Mapping[str, Any]) -> tuple[Program, dict[str, Any]] | None:
        """Beside columns, a collection that is only searched is a tensor, whose table takes any mix of types."""
        given = {name: inputs[name] for name in self.parsed.free_names if name in inputs}
        listed = {
            name: _listed(value)
            for name, value in given.items()
            if name not in self._used_whole
            and _holds_members(value)
            and not (type(value) is list and self._is_rows(name, inputs))
        }
        if not listed or not any(is_array_like(value, None) for name, value in given.items() if name not in listed):
            return None
        others = set(listed)
        with contextlib.suppress(Error):
            program, values = self._typed(inputs, listed)
            others &= {param.attr for param in program._executable.labelled_inputs if param}
            if not others:
                return program, values
        self._used_whole |= others
        return self._with_members_listed(inputs)

    def _is_rows(self, name: str, inputs: Mapping[str, Any]) -> bool:
        return self.rows and not (isinstance(inputs, Table) and name in inputs.further)

    def _typed_either_way(self, inputs: Mapping[str, Any]) -> tuple[Program, dict[str, Any]]:
        """Lists are tensors and named tuples are tuples, unless the text checks only with Python's meaning of them."""
        try:
            return self._typed(inputs, {})
        except (TypeMismatch, ShapeError) as refusal:
            if self.rows or not any(isinstance(inputs.get(name), list | tuple) for name in self.parsed.free_names):
                raise
            try:
                return self._typed(inputs, {}, infer_as_in_python)
            except Error as other:
                raise (other if isinstance(other, UnknownName) else refusal) from None

    def _typed(
        self,
        inputs: Mapping[str, Any],
        listed: Mapping[str, Any],
        infer: Callable[[Any], tuple[Type, bool, Any]] = infer,
    ) -> tuple[Program, dict[str, Any]]:
        parsed = self.parsed
        shadowed = [name for name in parsed.constant_names if name in inputs and type(inputs[name]) is not ModuleType]
        types: dict[str, Type] = {}
        weak, values = [], {}
        whole: tuple[str, ...] = ()
        for name in (*parsed.free_names, *shadowed):
            if name not in inputs:
                continue
            given = listed[name] if name in listed else inputs[name]
            is_rows = name not in listed and self._is_rows(name, inputs)
            try:
                types[name], is_weak, values[name] = infer_rows(inputs, name) if is_rows else infer(given)
            except Error as error:
                raise error._about(f"input {shorten(name)}") from None
            if is_weak:
                weak.append(name)
            if self.rows and not is_rows and types[name].shape:
                whole += (name,)
        key = (whole, *types.items(), *weak)
        if (program := self.programs.get(key)) is None:
            program = remember(self.programs, key, self._build(types, weak, whole, inputs), _PROGRAMS_KEPT)
        return program, values

    def call(self, table: Any, out: Any) -> Any:
        if out is None and (outcome := self._column_calls.on_inputs(table)):
            return outcome[0].present(*outcome[1:3])
        return self._run(named_inputs(table), out, table)

    def call_with_values(self, table: Any, values: Any, out: Any) -> Any:
        is_plain = out is None and not self.rows and type(table) is dict and type(values) is dict
        if is_plain and table.keys().isdisjoint(values):
            joined = table | values
            found = self._attempt([joined[name] for name in self._names]) if self._fits(joined) else MISSED
            return self.call(joined, None) if found is MISSED else found
        beside = Beside(table, values)
        if out is None and (outcome := self._column_calls.on_frame(beside)):
            return outcome[0].present(*outcome[1:3])
        return self._run(with_values(named_inputs(table), values), out, beside)

    def _fits(self, inputs: Mapping[str, Any]) -> bool:
        return all(map(inputs.__contains__, self._names)) and not any(map(inputs.__contains__, self._absent))

    def _has_whole_values(self, inputs: Mapping[str, Any]) -> bool:
        """With `rows`, an array's meaning depends on where it was given, which no short way can see."""
        further = inputs.further if self.rows and isinstance(inputs, Table) else ()
        return any(name in further and is_array_like(inputs[name], None) for name in self._names)

    def _run(self, inputs: Mapping[str, Any], out: Any, table: Any) -> Any:
        """The long way. `table` is what the inputs were taken from."""
        program, ordered = self.bind(inputs)
        executable, types = program._executable, program._output_types
        as_given = [inputs.get(name, value) for name, value in zip(program._names, ordered, strict=True)]
        origin = origin_of(executable, as_given, inputs)
        if out is None and not self.skips:
            learns = program._names == self._names and not self._has_whole_values(inputs)
            return program._call_with(ordered, as_given, self if learns else None, origin, table)
        origin = origin if out is None else None
        outputs = run_program(executable, ordered, out, self.skips, origin.library if origin else "numpy").outputs
        if origin:
            return origin.present(list(outputs.values()), types)
        outputs = exported(None, outputs, types)
        return outputs if len(outputs) > 1 else outputs.popitem()[1]

    def _build(
        self, types: dict[str, Type], weak: list[str], whole: Collection[str], inputs: Mapping[str, Any]
    ) -> Program:
        try:
            program = self._first_that_checks(types, weak, whole)
            if whole and any(None in type_.shape for type_ in program.outputs.values()):
                # An array that met a row's value would give a result for every pair, so it is a column.
                program = self._first_that_checks(types, weak, ())
        except UnknownName as error:
            if error.name is None or error.name not in self.parsed.free_names:
                raise
            from tyval._language.syntax.advice import for_name

            # The checker has seen only the inputs that the text names.
            known = [name for name in inputs if isinstance(name, str)]
            known += [bound.name for binding in self.parsed.bindings for bound in bound_names(binding.target)]
            unknown = unknown_name("name", error.name, known, error._span, for_name(error.name))
            raise unknown._locate(self.parsed.source) from None
        except (ShapeError, TypeMismatch) as error:
            if self.rows:
                blame_rows(error, "rows=True", lambda: build(self.parsed, types, self.options, weak))
            raise
        program._inferred = types
        return program

    def _first_that_checks(self, types: dict[str, Type], weak: list[str], whole: Collection[str]) -> Program:
        """A column with no values takes the type of what it meets. If it meets nothing, as in `len(a)`, any will do."""
        try:
            return self._checked(types, weak, whole)
        except TypeMismatch:
            untyped = [name for name in weak if types[name].shape]
            groups = dict.fromkeys([*((name,) for name in untyped[:_MOST_TRIED_ALONE]), tuple(untyped)])
            for group, element in itertools.product(groups, _STAND_INS) if untyped else ():
                chosen = {name: tensor_of(element, types[name].shape) for name in group}
                with contextlib.suppress(Error):
                    return self._checked(types | chosen, [n for n in weak if n not in chosen], whole)
            raise

    def _checked(self, types: dict[str, Type], weak: list[str], whole: Collection[str]) -> Program:
        if self.rows:
            weak = [name for name in weak if name in whole or not types[name].shape]
            types = {name: type_ if name in whole else type_.element for name, type_ in types.items()}
        return build(self.parsed, types, self.options, weak)


def _holds_members(value: Any) -> bool:
    """A tuple's fields keep their own types, so they must be of one class."""
    if type(value) is tuple:
        return len(value) > _LONGEST_COMPARED and value[0] is not None and len(set(map(type, value))) == 1
    return isinstance(value, _COLLECTIONS) or (type(value) is list and len(value) > _LONGEST_COMPARED)


def _listed(members: Any) -> Any:
    """Plain numbers become an array at once."""
    classes = set(map(type, items := list(members)))
    with contextlib.suppress(OverflowError):
        if len(classes) == 1 and (dtype := _DTYPES.get(classes.pop())):
            return np.array(items, dtype)
    return items


_formulas: dict[Hashable, _Formula] = {}


@public
def evaluate(
    source: str,
    inputs: Any = None,
    values: Mapping[str, Any] | None = None,
    /,
    *,
    out: Any = None,
    **options: Unpack[EvaluateArguments],
) -> Any:
    """The program's one output, or a dict of several, for named values. Entries that it does not use are ignored.

    Types come from the values. An array is a tensor of its rank, and a Python `int` or `float` adapts to its
    neighbours as a literal does. What is compiled is cached by text, options and types.

    `values` are further inputs. Besides `compile`'s options, `errors="none"` gives None for a row that fails, and with
    `rows=True` a column's name means one row's value, as in a compiled rule.

    >>> tv.evaluate("price * qty", {"price": np.array([2.5, 10.0]), "qty": 4})
    array([10., 40.])
    >>> tv.evaluate("code[:2]", {"code": np.array(["abc", "def"])}, rows=True).tolist()
    ['ab', 'de']
    """
    if values is not None:
        return formula_for(source, options).call_with_values(inputs, values, out)
    key = _key(source, options) if options or type(source) is not str else source
    if out is None and (result := attempt_cached(_formulas, key, inputs)) is not MISSED:
        return result
    return formula_for(source, options).call(inputs, out)


def formula_for(source: str, options: Mapping[str, Any]) -> _Formula:
    """With `rows`, its caller must keep values apart from columns, by `with_values`."""
    key = _key(source, options) if options or type(source) is not str else source
    if key is None:
        return _Formula(source, options)
    if (formula := _formulas.get(key)) is None:
        formula = remember(_formulas, key, _Formula(source, options), _FORMULAS_KEPT)
    return formula


def _key(source: str, options: Mapping[str, Any]) -> Hashable:
    """None for what cannot be remembered: a mistake, or a function that has no hash."""
    if isinstance(functions := options.get("functions"), Mapping):
        options = {**options, "functions": tuple(functions.items())}
    try:
        hash(key := (source, *options.items()))
    except TypeError:
        return None
    return key
