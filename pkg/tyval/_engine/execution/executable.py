"""A module that can be run: one plan for each form of arguments, and the way from Python's values to it."""

from __future__ import annotations

import copy
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.cache import remember
from tyval._base.errors import Error, EvalError, TypeMismatch, shorten
from tyval._base.headroom import with_headroom
from tyval._base.limits import DEFAULT_LIMITS, exceeded
from tyval._core.loops.entry import Signature
from tyval._core.runs.run import Run, Settings, ieee_defaults
from tyval._core.values.value import Box
from tyval._engine.execution.entries import entry_for, row_holding
from tyval._engine.execution.replay import barriers_before, fusible_choices, is_by_rows, may_fail_early
from tyval._engine.host.arrays import from_values, is_masked, text_bytes, with_mask, zeroed_under_mask
from tyval._engine.host.backend import TensorBackend
from tyval._engine.lower.context import leaf_types
from tyval._engine.lower.effort import Effort, effort_of
from tyval._engine.lower.plans import lower_entry
from tyval._engine.lower.scalar_plan import scalar_plan
from tyval._engine.native import offer_scalar
from tyval._interop.forms import Form, classify, sources_of
from tyval._language.ir.nodes import Function, Module, Node
from tyval._language.ir.nullable import nullable_nodes
from tyval._language.ops import OPS
from tyval._language.types.dims import variables
from tyval._language.types.scalars import BOOL, BYTES, F64, I64, JSON, STR, UNIT

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Sequence

    from tyval._base.errors import Span
    from tyval._base.limits import Limits
    from tyval._core.loops.scalar import ScalarPlan
    from tyval._core.values.value import Descriptor
    from tyval._engine.lower.context import HostFunction
    from tyval._language.types.base import Type

_VERSIONS_KEPT = 64
_ORDERINGS_KEPT = 4
_BOXED_BYTES = 160
_BY_CLASS = {float: F64, int: I64, bool: BOOL, str: STR, bytes: BYTES, dict: JSON}


class Executable(TensorBackend):
    """Runs a module. It is also the backend of its own plans, for what involves Python's values."""

    def __init__(self, module: Module, settings: Settings) -> None:
        super().__init__(module, settings)
        self.module = module
        self.inputs = module.main.body.params
        self._versions: dict[tuple[Form, ...], Version] = {}
        self._ordered: dict[Span, Executable] = {}

    def prepare(self, run: Run, values: Sequence[Any], is_lenient: bool = False) -> tuple[Version, list[Any]]:
        """The plan for these arguments, and the leaves to hand to it."""
        forms, leaves = [], []
        for param, value in zip(self.inputs, values, strict=True):
            try:
                if param.type.element.kind in ("tuple", "sum"):
                    form, parts = _aggregate_argument(run, value, param.type)
                    leaves += parts
                else:
                    form, given = classify(value, param.type, is_lenient)
                    leaves.append(given)
            except Error as error:
                raise about_input(error, param)._locate(self.module.source) from None
            forms.append(form)
        if any(form.nullable for form in forms) and not any(form.is_array for form in forms):
            # One plan serves every pattern of None among scalars.
            forms = [form._replace(nullable=True) for form in forms]
        return self.version(run, tuple(forms)), leaves

    def version(self, run: Run, forms: tuple[Form, ...]) -> Version:
        if (found := self._versions.get(forms)) is not None:
            return found
        try:
            with ieee_defaults():
                made = with_headroom(lambda: Version(self, forms, effort_of(run)))
        except Error as error:
            raise error._locate(self.module.source) from None
        return remember(self._versions, forms, made, _VERSIONS_KEPT)

    def outputs(self, run: Run, values: Sequence[Any]) -> list[Any]:
        version, leaves = self.prepare(run, values)
        try:
            return version.outputs(version.plan(run, leaves))
        except EvalError as error:
            if (outputs := self.replay(run, version, leaves, error)) is None:
                raise
            return outputs

    @functools.cached_property
    def replayer(self) -> Executable | None:
        """The same program with its choices between tensors fused, if it has any."""
        if not (choices := fusible_choices(self.module)):
            return None
        made = Executable(self.module, self.settings)
        made.context.fused_choices, made.replayer = choices, None
        return made

    @functools.cached_property
    def may_fail_early(self) -> bool:
        return may_fail_early(self.module)

    def replay(self, run: Run, version: Version, leaves: list[Any], failure: EvalError) -> list[Any] | None:
        """After a failure, raise the one that comes first, or skip the failing rows. None leaves it as it was."""
        # What the first run wrote to `out` may have replaced an input.
        if run.out and any(isinstance(leaf, np.ndarray) and overlaps(leaf, run.out) for leaf in leaves):
            return None
        if self.may_fail_early and not run.skips_failures and (earlier := self._earlier(run, version, leaves, failure)):
            raise earlier from None
        if version.has_rows or self.replayer is None:
            return None
        types = [type_ for param in version.entry.body.params for type_ in leaf_types(param.type)]
        shapes = {getattr(leaf, "shape", None) for leaf, type_ in zip(leaves, types, strict=True) if type_.has_tensor}
        if len(shapes) > 1 and any(None in type_.shape for type_ in types):
            return None
        fused, run.flags = self.replayer.version(run, version.forms), 0
        try:
            outputs = fused.outputs(fused.plan(run, leaves))
        except Error as error:
            if isinstance(error, EvalError):
                raise error from None
            return None
        return outputs if run.skips_failures else None

    def _earlier(self, run: Run, version: Version, leaves: list[Any], failure: EvalError) -> EvalError | None:
        """The failure of work on tensors that stands before the failing node, and was put off until after it."""
        if failure._span is None:
            return None
        if (ordered := self._ordered.get(failure._span)) is None:
            ordered = Executable(self.module, self.settings)
            ordered.context.barriers = barriers_before(self.module, failure._span)
            remember(self._ordered, failure._span, ordered, _ORDERINGS_KEPT)
        if not ordered.context.barriers:
            return None
        try:
            ordered.version(run, version.forms).plan(run, leaves)
        except EvalError as error:
            is_later_row = not version.has_rows and any(error.index or ()) and is_by_rows(self.module)
            return None if is_later_row or error._span == failure._span else error
        except Error:
            pass
        return None

    def operation(self, node: Node) -> HostFunction:
        if node.type.element.kind == "registered" and node.op.family in ("Reductions", "Networks"):
            from tyval._engine.execution.registered.arithmetic import whole_operation

            return whole_operation(node, self.module.meanings, self.settings)
        if node.op.name != "call":
            return super().operation(node)
        from tyval._engine.execution.payload import payload_call

        return payload_call(node, self.settings.payload)

    def by_rows(self, node: Node, variables: list[str]) -> HostFunction:
        from tyval._engine.execution.registered.rows import ByRows

        return ByRows(self, node, variables)

    def value(self, node: Node) -> list[Any]:
        if node.op.name != "extern":
            return super().value(node)
        from tyval._engine.execution.payload import payload_constant

        return payload_constant(node, self.settings.payload)

    def object_adapter(self, node: Node) -> Callable[[Any], tuple[Any, int]]:
        from tyval._core.columns.survey import ObjectAdapter

        target = node.type.element

        def plan_from(source: Descriptor) -> ScalarPlan:
            return identity(target).version(Run(DEFAULT_SETTINGS), (Form(source.type),)).plan

        def adapt_object(given: Any) -> tuple[Any, int]:
            run = Run(DEFAULT_SETTINGS)
            try:
                return adapt(run, given, target, is_one_value=True), run.flags
            except Error as error:
                raise about_input(error, node) from None

        return ObjectAdapter(DEFAULT_SETTINGS, lambda class_: sources_of(class_, target), plan_from, adapt_object)


class Version:
    """The plan for one form of arguments, and how its leaves become outputs."""

    def __init__(self, executable: Executable, forms: tuple[Form, ...], effort: Effort) -> None:
        module = executable.module
        self.forms, self.settings, self.names = forms, executable.settings, module.outputs
        self.entry = entry = entry_for(module.main, forms)
        self.has_rows = any(
            form.is_array and not p.type.has_tensor for form, p in zip(forms, executable.inputs, strict=True)
        )
        # The None of a tensor's element travels in its mask; the plan tracks only whole values.
        is_whole = [form.nullable and (not form.has_mask or form.source.kind in ("tuple", "sum")) for form in forms]
        has_masks = any(form.has_mask for form in forms)
        self.lowered = lowered = lower_entry(executable.context, effort, entry, is_whole, has_masks)
        self.plan = scalar_plan(lowered.graph, lowered.callees, module.source, lowered.inputs, lowered.outputs)
        offer_scalar(self.plan, lowered, self.settings.engine, effort)

        self.types = [result.type for result in entry.body.results]
        self._is_flat = len(lowered.outputs) == len(self.types)
        self._copied = [
            index
            for index, (data, _, type_) in enumerate(lowered.outputs)
            if (type_.has_tensor and data.kind in ("input", "const"))
            or (type_.element is JSON and executable.context.has_json_constants)
        ]
        self._boxed = boxed_leaves(self.types)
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
                self._uncleared = [index for index in self._masked if not owners[index].mapped]
        self._may_replay = executable.may_fail_early or (
            not self.has_rows and any(p.type.has_tensor for p in executable.inputs) and executable.replayer is not None
        )
        self._signatures: dict[tuple[Any, ...], Signature] = {}

    def outputs(self, leaves: list[Any]) -> list[Any]:
        if self.settings.limits.memory is not None:
            copied = {index: self.lowered.outputs[index][2] for index in self._copied}
            require_room(self.settings.limits, leaves, copied, self._boxed, self._masked, self._uncleared)
        for index in self._copied:
            # The caller may change a result, which must not reach an input or the program.
            leaves[index] = detached(leaves[index], self.lowered.outputs[index][2])
        for index in self._masked:
            if type(leaves[index]) is np.ndarray and self.lowered.outputs[index][2].has_tensor:
                leaves[index] = with_mask(leaves[index], np.zeros(leaves[index].shape, bool))
        for index in self._uncleared:
            leaves[index] = zeroed_under_mask(leaves[index])
        if self._is_flat and not any(type_.element.kind == "sum" for type_ in self.types):
            return leaves
        from tyval._interop.aggregates import from_leaves

        remaining = iter(leaves)
        return [from_leaves(remaining, type_) for type_ in self.types]

    def present(self, leaves: list[Any]) -> Any:
        """The one output, or a dict of several."""
        outputs = self.outputs(leaves)
        return outputs[0] if len(outputs) == 1 else dict(zip(self.names, outputs, strict=True))

    def signature(self, inputs: Sequence[Node], values: Sequence[Any], inferred: Collection[str]) -> Signature | None:
        """How the core can tell later arguments of the same form. An `inferred` input's type came from its class."""
        expected: list[Any] = []
        for param, form, value in zip(inputs, self.forms, values, strict=True):
            if form.is_foreign or form.has_mask or param.type.element.kind in ("tuple", "sum", "registered"):
                return None
            if form.is_array:
                if type(value) is not np.ndarray or value.dtype.kind == "T" or form.source.element.kind == "vec":
                    return None
                expected.append((value.dtype, value.ndim))
            elif form.source is param.type and param.attr not in inferred and (value is not None or not self.has_rows):
                expected.append(None)
            elif _BY_CLASS.get(type(value)) is form.source:
                expected.append(type(value))
            else:
                return None
        if any(form.nullable for form in self.forms) and any(form.is_array for form in self.forms):
            return None
        key = tuple([(id(entry[0]), entry[1]) if type(entry) is tuple else entry for entry in expected])
        if key not in self._signatures:
            is_simple = self._is_flat and not (
                self._copied or self._masked or any(t.element.kind == "sum" for t in self.types)
            )
            made = Signature(self.plan, self.settings, tuple(expected), self.names, None if is_simple else self.present)
            made.misses_on_failure = self._may_replay
            return remember(self._signatures, key, made, _VERSIONS_KEPT)
        return self._signatures.get(key)


def overlaps(array: Any, targets: Sequence[Any]) -> bool:
    return any(target is not None and np.may_share_memory(array, target) for target in targets)


def _members(pending: list[Any], most: int) -> int:
    """Of JSON values at all depths, as far as `most`. A container counts twice."""
    count = 0
    while pending and count <= most:
        value = pending.pop()
        value = value.ravel().tolist() if isinstance(value, np.ndarray) else value
        if isinstance(value, list | tuple | dict):
            count += 1 + len(value)
            pending.extend(value.values() if isinstance(value, dict) else value)
    return count


def _in_sums(type_: Type) -> list[bool]:
    if type_.kind == "tuple":
        return [False, *(is_in_sum for field in type_.fields for is_in_sum in _in_sums(field))]
    return [type_.element.kind == "sum"] * type_._leaves


def boxed_leaves(types: Sequence[Type]) -> list[int]:
    """The positions of the leaves whose elements become Python objects."""
    in_sums = (is_in_sum for type_ in types for is_in_sum in _in_sums(type_))
    return [index for index, is_in_sum in enumerate(in_sums) if is_in_sum]


def require_room(
    limits: Limits,
    leaves: list[Any],
    copied: dict[int, Type],
    boxed: Sequence[int],
    masked: Sequence[int] = (),
    uncleared: Sequence[int] = (),
) -> None:
    """For the copies and the Python objects that become of a result's leaves."""
    if (most := limits.memory) is None:
        return
    sizes = [0 if not isinstance(leaf, np.ndarray) else leaf.size for leaf in leaves]
    total = sum(sizes[index] for index in masked) + _BOXED_BYTES * sum(sizes[index] for index in boxed)
    for index in (*copied, *uncleared, *boxed):
        if sizes[index] and total <= most:
            total += leaves[index].nbytes + text_bytes(leaves[index])
    copied_json = [leaves[index] for index, type_ in copied.items() if type_.element is JSON]
    total += _BOXED_BYTES * _members(copied_json, most // _BOXED_BYTES)
    if total > most:
        raise exceeded(limits, "memory", "the result")


def detached(value: Any, type_: Type) -> Any:
    """A copy of JSON data or of a tensor, which no later change to the original reaches."""
    if type_.element is JSON:
        return with_headroom(lambda: copy.deepcopy(value))
    return copy.copy(value) if type_.has_tensor else value


def about_input(error: Error, param: Node) -> Error:
    return (error._about(f"input {shorten(param.attr)}") if param.attr else error)._at(param.span)


def _aggregate_argument(run: Run, value: Any, declared: Type) -> tuple[Form, list[Any]]:
    from tyval._interop.aggregates import spread_over_rows, to_leaves

    leaves = to_leaves(value, declared, lambda item, type_: adapt(run, item, type_))
    types = leaf_types(declared)
    is_column = any(
        isinstance(leaf, np.ndarray) and not type_.has_tensor and (type_.kind != "vec" or leaf.dtype == object)
        for leaf, type_ in zip(leaves, types, strict=True)
        if type_.kind != "handle"
    )
    if is_column and any(type_ is UNIT and is_masked(leaf) for leaf, type_ in zip(leaves, types, strict=True)):
        declared, leaves = row_holding(declared), [0, *leaves]
    if is_column:
        leaves = spread_over_rows(leaves, declared, lambda item, type_: from_values(run, [item], type_))
    has_mask = any(map(is_masked, leaves))
    is_array = is_column or declared.kind == "tensor"
    return Form(declared.element, is_array, has_mask or any(leaf is None for leaf in leaves), has_mask=has_mask), leaves


DEFAULT_SETTINGS = Settings(DEFAULT_LIMITS)


def adapt(run: Run, value: Any, target: Type, is_one_value: bool = False) -> Any:
    """A Python value or an array as the boundary admits it to an input of this type."""
    executable = identity(target)
    version, leaves = executable.prepare(run, [value])
    if is_one_value and version.has_rows:
        raise TypeMismatch(f"expected one {target}, got {shorten(value)}", target=target)
    if version.entry is executable.module.main and not isinstance(leaves[0], Box):
        return leaves[0]
    return version.plan(run, leaves)[0]


@functools.lru_cache(maxsize=256)
def identity(type_: Type, through: Type | None = None) -> Executable:
    """The program that gives its one input back, or gives it `as` another type."""
    param = Node(OPS["param"], (), type_, "")
    main = Function("main", (param,), None, tuple(sorted(variables(type_.shape))))
    main.body.nodes = [Node(OPS["convert"], (param,), through)] if through else []
    main.body.results = (main.body.nodes[0] if through else param,)
    return Executable(Module(main, ("result",)), DEFAULT_SETTINGS)
