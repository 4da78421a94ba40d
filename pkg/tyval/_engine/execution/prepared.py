"""The plan for one form of arguments, and how its leaves become outputs."""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.cache import remember
from tyval._base.headroom import with_headroom
from tyval._base.host_values import JsonString
from tyval._base.record_classes import has_members
from tyval._core.loops.arguments import MOST_RESULT_CELLS, NestedArgument, NestedResult
from tyval._core.loops.entry import Shortcut
from tyval._engine.execution.entries import entry_for
from tyval._engine.execution.results import Room, as_floats_if_it_is, boxed_leaves, detached, holds_json
from tyval._engine.ieee import in_ieee
from tyval._engine.lower.effort import Effort
from tyval._engine.lower.plans import Lowered, lower_entry
from tyval._engine.lower.scalar_plan import scalar_plan
from tyval._engine.native import offer_scalar
from tyval._interop.aggregates import from_leaves
from tyval._interop.exporters import sink_for, to_numpy
from tyval._interop.forms import Form
from tyval._interop.importers import NUMPY_KINDS
from tyval._interop.masks import is_array, with_mask, zeroed_under_mask
from tyval._interop.nested import layout_of
from tyval._language.ir.nodes import Function, Module, Node
from tyval._language.ir.nullable import nullable_nodes
from tyval._language.types.base import is_collection, is_nested
from tyval._language.types.family import logical_type_of
from tyval._language.types.leaves import is_aggregate, leaf_types
from tyval._language.types.scalars import BOOL, BYTES, F64, I64, JSON, STR, UNIT

if TYPE_CHECKING:
    from collections.abc import Collection, Iterator, Sequence

    from tyval._engine.execution.runner import Runner
    from tyval._language.types.base import Type

_SHORTCUTS_KEPT = 64
_BY_CLASS = {float: F64, int: I64, bool: BOOL, str: STR, JsonString: STR, bytes: BYTES, dict: JSON}


class Prepared:
    """The plan for one form of arguments, and how its leaves become outputs."""

    def __init__(
        self, executable: Runner, forms: tuple[Form, ...], effort: Effort, places: Sequence[int] | None = None
    ) -> None:
        """`places` are those of the input leaves, for a plan of a rule set."""
        module = executable.module
        self.forms, self.settings, self.names = forms, executable.settings, module.outputs
        self._layout_for = executable.layout_for
        entry, read = _entry(module, forms)
        self.starts_in_main = entry is module.main and not read
        """Whether the arguments need no adapter and no mapping."""
        self.has_rows = any(
            form.is_array and not p.type.has_tensor for form, p in zip(forms, executable.inputs, strict=True)
        )
        self._context, self._effort_left = executable.context, effort.left
        lowered = self._lower(entry, read, effort)
        self.plan = scalar_plan(lowered.graph, lowered.callees, module.source, lowered.inputs, lowered.outputs, places)
        # The graph is most of what a rule would keep. Host functions hold parts of theirs, and a payload may change.
        self._lowered = lowered if self.plan.calls_host or module.externs else None
        if places is None:
            offer_scalar(self.plan, lowered, self.lowered, self.settings.engine, effort)

        self._leaf_types = [type_ for _, _, type_ in lowered.outputs]
        self.types = [result.type for result in entry.body.results]
        self._is_flat = len(lowered.outputs) == len(self.types) and not any(type_._nests for type_ in self.types)
        self._are_leaves = self._is_flat and not any(type_.element.kind in ("sum", "json") for type_ in self.types)
        self._copied = [
            index
            for index, (data, _, type_) in enumerate(lowered.outputs)
            if (type_.has_tensor and data.kind in ("input", "const"))
            or (holds_json(type_) and executable.context.has_json_constants)
        ]
        self._boxed = boxed_leaves(self.types)
        results = module.main.body.results
        self._json_sums = [at for at, node in enumerate(results) if node.op.symbol and node.type.element is JSON]
        self._masked: list[int] = []
        self._uncleared: list[int] = []
        """The outputs that may hold an input's elements as they came, with anything under the mask."""
        if any(type_.has_tensor for type_ in self.types) and (
            any(form.nullable for form in forms) or executable.context.may_make_none
        ):
            given = [param for param, form in zip(executable.inputs, forms, strict=True) if form.nullable]
            nullable = nullable_nodes(module.main.body, given, executable.context.makes_none)
            owners = [result for result in module.main.body.results for _ in leaf_types(result.type)]
            self._masked = [index for index, result in enumerate(owners) if result in nullable and not self.has_rows]
            if any(form.has_mask for form in forms):
                makers = [maker for result in module.main.body.results for maker in _makers_of(result)]
                self._uncleared = [index for index in self._masked if not _leaves_zeros_under_none(makers[index])]
        self._shortcuts: dict[tuple[Any, ...], Shortcut] = {}

    def _lower(self, entry: Function, read: Sequence[Type], effort: Effort) -> Lowered:
        is_whole, are_full, has_masks = [], [], False
        for form in self.forms:
            # The None of a tensor's element travels in its mask; the plan tracks only whole values.
            is_whole.append(form.nullable and (not form.has_mask or form.source.kind in ("tuple", "sum")))
            are_full.append(form.source is form.read and not (form.nullable or form.is_array))
            has_masks |= form.has_mask
        return lower_entry(self._context, effort, entry, is_whole, has_masks, are_full, read)

    @in_ieee
    def lowered(self) -> Lowered:
        """The plan's graph, or the same one made again."""
        if self._lowered:
            return self._lowered
        entry, limits = _entry(self._context.declared, self.forms), self.settings.limits
        return with_headroom(lambda: self._lower(*entry, Effort(limits, self._effort_left)))

    @functools.cached_property
    def _pours_lists(self) -> bool:
        """Two outputs may share a leaf, which must then suit both. And sinks for lists do not count their memory."""
        leaves = [data for data, _, _ in self.lowered().outputs]
        owners = [type_ for type_ in self.types for _ in leaf_types(type_)]
        are_alike = len(set(zip(leaves, owners, strict=True))) == len(set(leaves))
        return are_alike and not self._uncleared and self.settings.limits.memory is None

    def sinks(self, library: str) -> list[Any] | None:
        """A value for `Run.out` that has results written as the library's columns hold them."""
        sinks: list[Any] = []
        for type_ in self.types:
            if type_.has_tensor and is_nested(type_.element) and self._pours_lists:
                from tyval._interop.nested_results import sinks_for

                sinks += sinks_for(library, type_.element)
                continue
            sinks += [
                sink_for(library, leaf.element) if leaf and index not in self._uncleared else None
                for index, leaf in enumerate(_columns_in(type_), len(sinks))
            ]
        return sinks if any(sinks) else None

    def outputs(self, leaves: list[Any], room: Room | None = None) -> list[Any]:
        if self.settings.limits.memory is not None:
            room = room or Room(self.settings.limits)
            room.take(leaves, self._leaf_types, self._copied, self._boxed, self._masked, self._uncleared)
            room.take_levels(leaves, [leaf for type_ in self.types for leaf in leaf_types(type_)])
        for index in self._copied:
            # The caller may change a result, which must not reach an input or the program.
            leaves[index] = detached(leaves[index], self._leaf_types[index])
        for index in self._masked:
            if type(leaves[index]) is np.ndarray and self._leaf_types[index].has_tensor:
                leaves[index] = with_mask(leaves[index], np.zeros(leaves[index].shape, bool))
        for index in self._uncleared:
            leaves[index] = zeroed_under_mask(leaves[index])
        if self._are_leaves:
            return leaves
        remaining = iter(leaves)
        outputs = [_output(remaining, type_) for type_ in self.types]
        for index in self._json_sums:
            outputs[index] = as_floats_if_it_is(outputs[index])
        return outputs

    def present(self, leaves: list[Any], room: Room | None = None) -> Any:
        """The one output, or a dict of several, for NumPy's users."""
        outputs = list(map(to_numpy, self.outputs(leaves, room), self.types))
        return outputs[0] if len(outputs) == 1 else dict(zip(self.names, outputs, strict=True))

    def shortcut(self, inputs: Sequence[Node], values: Sequence[Any], inferred: Collection[str]) -> Shortcut | None:
        """How the core can tell later arguments of the same form. An `inferred` input's type came from its class."""
        expected: list[Any] = []
        for param, form, value in zip(inputs, self.forms, values, strict=True):
            if form.read:
                if (
                    form.is_array
                    or form.source is not form.read
                    or (param.attr in inferred and is_collection(form.read))
                ):
                    return None
                class_ = type(value) if param.attr in inferred else None
                expected.append(NestedArgument(self._layout_for(param, form.read), ports_of(form.read), class_))
                continue
            if form.is_foreign or form.has_mask or param.type.element.kind in ("tuple", "sum", "registered"):
                return None
            if form.is_array:
                if (
                    type(value) is not np.ndarray
                    or value.dtype.kind in NUMPY_KINDS
                    or form.source.element.kind == "vec"
                    or (form.source.kind == "register" and value.dtype != form.source.dtype)
                ):
                    return None
                expected.append((value.dtype, value.ndim))
            elif form.source is JSON and type(value) is not dict and has_members(type(value)):
                expected.append(type(value))
            elif form.source is param.type and param.attr not in inferred and (value is not None or not self.has_rows):
                expected.append(None)
            elif _BY_CLASS.get(type(value)) is form.source or _is_told_by_class(value, form.source):
                expected.append(type(value))
            else:
                return None
        if any(form.nullable for form in self.forms) and any(form.is_array for form in self.forms):
            return None
        key = tuple(
            [(id(x[0]), x[1]) if type(x) is tuple else x.class_ if type(x) is NestedArgument else x for x in expected]
        )
        if key not in self._shortcuts:
            made = Shortcut(self.plan, self.settings, tuple(expected), self.names, self.present, self._results())
            return remember(self._shortcuts, key, made, _SHORTCUTS_KEPT)
        return self._shortcuts.get(key)

    @property
    def gives_one_plain_value(self) -> bool:
        """Whether the plan's only output is the result as it stands."""
        return self._are_leaves and self._results() == (0,) and not self.types[0].has_tensor

    def _results(self) -> tuple[int | NestedResult, ...] | None:
        """How the core makes each output, if it can make them all."""
        if self._copied or self._masked:
            return None
        if self._is_flat:
            return None if any(map(_is_remade, self.types)) else tuple(range(len(self.types)))
        if any(type_.has_tensor for type_ in self.types):
            return None
        results: list[int | NestedResult] = []
        first = 0
        for type_ in self.types:
            ports = [(first + port, is_presence) for port, is_presence in ports_of(type_)]
            if len(ports) > MOST_RESULT_CELLS:
                return None
            results.append(NestedResult(layout_of(type_), ports) if is_nested(type_) or is_aggregate(type_) else first)
            first += type_._leaves
        return tuple(results)


def _entry(module: Module, forms: Sequence[Form]) -> tuple[Function, list[Type]]:
    """With the arguments' types, if they differ from `main`'s only in lacking fields, as a request's usually do."""
    main, lacks_fields = module.main, False
    for param, form in zip(main.body.params, forms, strict=True):
        is_narrower = form.source is not param.type
        if form.is_array or form.is_foreign or param.type.has_tensor or (is_narrower and form.source is not form.read):
            return entry_for(main, forms, module.nan_is_none), []
        lacks_fields |= is_narrower
    return main, [form.source for form in forms] * lacks_fields


def _output(leaves: Iterator[Any], type_: Type) -> Any:
    if not (type_.has_tensor and is_nested(type_.element)):
        return from_leaves(leaves, type_)
    from tyval._interop.nested_results import column_of

    own = list(itertools.islice(leaves, type_._leaves))
    return column_of(own, type_.element) if is_array(own[0]) and own[0].ndim == 1 else from_leaves(iter(own), type_)


@functools.lru_cache(maxsize=256)
def ports_of(type_: Type) -> list[tuple[int, bool]]:
    """For each cell, its leaf and whether it is that leaf's presence."""
    places = [(at, leaf.kind != "items", leaf is not UNIT) for at, leaf in enumerate(leaf_types(type_))]
    return [
        (at, is_presence)
        for at, *has in places
        for is_presence, is_there in zip((True, False), has, strict=True)
        if is_there
    ]


def _makers_of(result: Node) -> list[Node]:
    """The node that gives each of its leaves."""
    if result.op.is_constructor and result.type.kind == "tuple":
        return [result, *(maker for field in result.args for maker in _makers_of(field))]
    return [result] * len(leaf_types(result.type))


def _columns_in(output: Type) -> list[Type | None]:
    """For each leaf, its type if the caller gets it as a tensor of its own."""
    if output.kind == "tuple":
        return [None, *(leaf for field in output.fields for leaf in _columns_in(field))]
    count = len(leaf_types(output))
    return [output] if count == 1 and output.has_tensor and not output._nests else [None] * count


def _is_remade(output: Type) -> bool:
    """Whether users get another object than the one that the plan gives."""
    element = output.element
    return element.kind == "sum" or (output.has_tensor and (element is JSON or element._family is not None))


def _is_told_by_class(value: Any, source: Type) -> bool:
    """Whether any object of its class that the core takes for a `source` has that type."""
    family = source._family
    return (
        bool(family and family.is_stored_strictly(source) and family.python_class is type(value))
        and logical_type_of(value) is source
    )


def _leaves_zeros_under_none(maker: Node) -> bool:
    return maker.mapped or bool(maker.op.gives_any_layout and maker.type.element._leaves == 1)
