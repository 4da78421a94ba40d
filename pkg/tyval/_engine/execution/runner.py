"""A module that can be run: one plan for each form of arguments, and the way from Python's values to it."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from tyval._base.cache import remember
from tyval._base.errors import ConversionError, Error, ShapeError, TypeMismatch, shorten
from tyval._base.headroom import with_headroom
from tyval._base.limits import DEFAULT_LIMITS
from tyval._core.runs.run import Run, Settings, ieee_defaults
from tyval._core.values.value import Box
from tyval._engine.execution.entries import row_holding
from tyval._engine.execution.prepared import Prepared
from tyval._engine.host.arrays import from_values
from tyval._engine.host.backend import TensorBackend
from tyval._engine.lower.effort import Effort, effort_of
from tyval._interop.aggregates import spread_over_rows, to_leaves
from tyval._interop.forms import Form, classify, sources_of, with_nan_missing
from tyval._interop.masks import is_array, is_masked
from tyval._interop.nested import layout_of
from tyval._language.ir.members import only_searched
from tyval._language.ir.nodes import Function, Module, Node
from tyval._language.ir.own_axes import outputs_off_the_rows
from tyval._language.ir.reads import read_types
from tyval._language.ops import OPS
from tyval._language.types.base import is_nested
from tyval._language.types.dims import variables
from tyval._language.types.family import to_physical
from tyval._language.types.leaves import is_aggregate, leaf_types
from tyval._language.types.scalars import HOST, JSON, UNIT

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._core.loops.scalar import ScalarPlan
    from tyval._core.values.nested import Layout
    from tyval._core.values.value import Descriptor
    from tyval._engine.host.failed_rows import FailedRows
    from tyval._language.types.base import Type

_PLANS_KEPT = 64


class Runner(TensorBackend):
    """Runs a module that needs no payload and no registered type. It is also the backend of its own plans."""

    def __init__(self, module: Module, settings: Settings) -> None:
        super().__init__(module, settings)
        self.module = module
        self.inputs = module.main.body.params
        self._prepared: dict[tuple[Form, ...], Prepared] = {}

    @functools.cached_property
    def labelled_inputs(self) -> Sequence[Node | None]:
        """The inputs, with None for those whose labels and library say nothing of the results."""
        has_tensors = any(param.type.has_tensor for param in self.inputs)
        searched = only_searched(self.module.main) if has_tensors else ()
        return [None if param in searched else param for param in self.inputs]

    @functools.cached_property
    def unlabelled_outputs(self) -> set[str]:
        return outputs_off_the_rows(self.module)

    @functools.cached_property
    def read_types(self) -> list[Type]:
        """The inputs' element types, with only the fields that the program reads."""
        return read_types(self.module)

    def prepare(
        self, run: Run, values: Sequence[Any], is_lenient: bool = False, reads: Sequence[Type] = ()
    ) -> tuple[Prepared, list[Any]]:
        """The plan for these arguments, and the leaves to hand to it. `reads` stands in for `read_types`."""
        forms, leaves = [], []
        for at, (param, value) in enumerate(zip(self.inputs, values, strict=True)):
            if is_nested(param.type.element):
                form, parts = self._nested_argument(run, value, param, (reads or self.read_types)[at])
                forms.append(form)
                leaves += parts
                continue
            try:
                if is_aggregate(param.type):
                    form, parts = _aggregate_argument(run, value, param.type)
                else:
                    form, given = classify(value, param.type, is_lenient)
                    if self.module.nan_is_none and form.source is HOST:
                        form, given = classify(with_nan_missing(given), param.type, is_lenient)
                    parts = [given]
            except Error as error:
                raise about_input(error, param)._locate(self.module.source) from None
            if form.source._nests and not is_aggregate(param.type):
                form, parts = self._nested_argument(run, given, param, param.type.element)
            forms.append(form)
            leaves += parts
        if any(form.nullable for form in forms) and not any(form.is_array for form in forms):
            # One plan serves every pattern of None among scalars.
            forms = [form._replace(nullable=True) for form in forms]
        return self.prepared_for(run, tuple(forms)), leaves

    def _nested_argument(self, run: Run, value: Any, param: Node, read: Type) -> tuple[Form, list[Any]]:
        from tyval._engine.execution.nested_arguments import column_argument, column_for, read_value, spelled_argument

        try:
            try:
                if (column := column_for(value, param.type)) is not None:
                    return column_argument(column, param.type, read)
                if spelled := spelled_argument(value, param.type, read):
                    return spelled
            except Error as error:
                raise about_input(error, param) from None
            leaves, has_none = read_value(run, value, read, param.attr, adapter_to)
        except Error as error:
            raise error._at(param.span)._locate(self.module.source) from None
        return Form(read, nullable=has_none, read=read), leaves

    def prepared_for(self, run: Run, forms: tuple[Form, ...]) -> Prepared:
        if (found := self._prepared.get(forms)) is not None:
            return found
        return remember(self._prepared, forms, self.prepared_anew(forms, effort_of(run)), _PLANS_KEPT)

    def prepared_anew(self, forms: tuple[Form, ...], effort: Effort, places: Sequence[int] | None = None) -> Prepared:
        try:
            with ieee_defaults():
                return with_headroom(lambda: Prepared(self, forms, effort, places))
        except Error as error:
            raise error._locate(self.module.source) from None

    def outputs(self, run: Run, values: Sequence[Any], failures: FailedRows | None = None) -> list[Any]:
        """Rows that fail are noted in `failures`, if it is given. A failure that belongs to no row is raised."""
        prepared, leaves = self.prepare(run, values)
        return prepared.outputs(prepared.plan(run, leaves, failures))

    def object_adapter(self, node: Node) -> Callable[[Any], tuple[Any, int]]:
        return _object_adapter(node.type.element, node)

    def object_layout(self, node: Node) -> Layout:
        return layout_of(node.type.element, node.attr or "", adapter_to, physical=True)

    @staticmethod
    def layout_for(param: Node, read: Type) -> Layout:
        return layout_of(read, param.attr, adapter_to)

    def value(self, node: Node) -> list[Any]:
        if not node.type._nests:
            return super().value(node)
        declared = (node.origin or node).type
        leaves = adapt(Run(DEFAULT_SETTINGS), node.attr, declared)
        return list(map(to_physical, leaf_types(declared), leaves))


def _object_adapter(target: Type, input_: Node | None = None) -> Callable[[Any], tuple[Any, int]]:
    from tyval._core.columns.survey import ObjectAdapter

    def plan_from(source: Descriptor) -> ScalarPlan:
        return identity(target).prepared_for(Run(DEFAULT_SETTINGS), (Form(source.type),)).plan

    def adapt_object(given: Any) -> tuple[Any, int]:
        run = Run(DEFAULT_SETTINGS)
        try:
            if (value := adapt(run, given, target, is_one_value=True)) is None and target is not JSON and input_:
                raise TypeMismatch(f"{shorten(given)} hides a None; put None itself in the column")
            return value, run.flags
        except Error as error:
            # The wrong number of lanes fails one row, not the column's shape.
            is_lanes = target.kind == "register"
            failure = ConversionError(error.message) if is_lanes and isinstance(error, ShapeError) else error
            raise (about_input(failure, input_) if input_ else failure) from None

    return ObjectAdapter(DEFAULT_SETTINGS, lambda class_: sources_of(class_, target), plan_from, adapt_object)


adapter_to = functools.lru_cache(maxsize=256)(_object_adapter)
"""For the scalars inside records and collections."""


def about_input(error: Error, param: Node) -> Error:
    return (error._about(f"input {shorten(param.attr)}") if param.attr else error)._at(param.span)


def _aggregate_argument(run: Run, value: Any, declared: Type) -> tuple[Form, list[Any]]:
    leaves = to_leaves(value, declared, lambda item, type_: adapt(run, item, type_))
    types = leaf_types(declared)
    is_column = any(
        is_array(leaf) and not type_.has_tensor and (type_.kind != "vec" or leaf.dtype == object)
        for leaf, type_ in zip(leaves, types, strict=True)
        if type_.kind != "handle"
    )
    if is_column and any(type_ is UNIT and is_masked(leaf) for leaf, type_ in zip(leaves, types, strict=True)):
        declared, leaves = row_holding(declared), [0, *leaves]
    if is_column:
        leaves = spread_over_rows(leaves, declared, lambda item, type_: from_values(run, [item], type_))
    has_mask = any(map(is_masked, leaves))
    has_axes = is_column or declared.kind == "tensor"
    return Form(declared.element, has_axes, has_mask or any(leaf is None for leaf in leaves), has_mask=has_mask), leaves


DEFAULT_SETTINGS = Settings(DEFAULT_LIMITS)


def adapt(run: Run, value: Any, target: Type, is_one_value: bool = False, reads: Sequence[Type] = ()) -> Any:
    """A Python value or an array as the boundary admits it to an input of this type; its leaves, if that is nested."""
    executable = identity(target)
    prepared, leaves = executable.prepare(run, [value], reads=reads)
    if is_one_value and prepared.has_rows:
        shown = f"a {type(value).__name__}" if target._nests else shorten(value)
        raise TypeMismatch(f"expected one {target}, got {shown}", target=target)
    if is_nested(target.element):
        return leaves if prepared.starts_in_main else prepared.plan(run, leaves)
    if prepared.starts_in_main and not isinstance(leaves[0], Box):
        return leaves[0]
    return prepared.plan(run, leaves)[0]


@functools.lru_cache(maxsize=256)
def identity(type_: Type, through: Type | None = None, name: str = "") -> Runner:
    """The program that gives its one input back, or gives it `as` another type."""
    param = Node(OPS["param"], (), type_, name)
    main = Function("main", (param,), None, tuple(sorted(variables(type_.shape))))
    main.body.nodes = [Node(OPS["convert"], (param,), through)] if through else []
    main.body.results = (main.body.nodes[0] if through else param,)
    return Runner(Module(main, ("result",)), DEFAULT_SETTINGS)
