"""Running a node that involves registered elements, which the block loop cannot read, a column at a time.

Each value is a column with an element for each live row. A branch hands each arm only its own rows, and a row that
has failed is left out from then on, so a user's function sees no element that it should not. What has no registered
type in it still runs as a plan.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tyval._base.errors import Error, EvalError, LimitError, ShapeError, TypeMismatch, UnsupportedError
from tyval._core.loops.blocks import Marks
from tyval._engine.execution.registered.arithmetic import pointwise
from tyval._engine.execution.registered.meanings import cast
from tyval._engine.execution.runner import Runner
from tyval._engine.host.arrays import from_values, require_memory, scalar_at
from tyval._engine.host.failed_rows import ERRORS_KEPT, FailedRows, at_index, takes_failed_rows
from tyval._engine.host.recovery import in_turn
from tyval._engine.lower.fusion import split_operands
from tyval._engine.lower.tensors import involves_registered
from tyval._interop.masks import Array, is_array, split_mask, with_mask
from tyval._language.ir.nodes import Function, Node, Region
from tyval._language.ir.walk import all_nodes, copy_node, is_ambient, operands
from tyval._language.ops import OPS
from tyval._language.types import dims
from tyval._language.types.base import Type, tensor_of
from tyval._language.types.binding import bind_shapes
from tyval._language.types.leaves import leaf_types
from tyval._language.types.scalars import BOOL
from tyval._language.types.shaped import element_of

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from tyval._core.runs.run import Run


class _Rows(NamedTuple):
    """What a region sees."""

    at: Array
    """Each row's place among all the node's rows."""
    marks: Marks
    """Of all the node's rows."""
    columns: dict[Node, Any]
    """A column, or for a tuple a tuple of them."""
    whole: dict[Node, Array]
    dims: dict[str, int]
    in_function: bool = False
    """If so, a tensor's type is that of one row's value; otherwise it spans the rows."""

    @property
    def length(self) -> int:
        return len(self.at)

    def only(self, chosen: Array, node: Node) -> _Rows:
        """Some of the rows, with the columns that a node reads."""
        used = [free for free in operands(node) if free in self.columns]
        columns = {free: _each(self.columns[free], lambda array: array[chosen]) for free in used}
        return self._replace(at=self.at[chosen], columns=columns)

    def fail(self, failed: Array, errors: Iterable[EvalError]) -> None:
        """`errors` are those of the first few of the rows that have `failed`."""
        places = self.at[failed]
        self.marks.errors += [at_index(error, (int(at),)) for error, at in zip(errors, places, strict=False)]
        self.marks.failed[places if self.marks.skips else slice(places[0], None)] = True


@takes_failed_rows
class ByRows:
    """The host function. It takes the node's `operands`, and then the values of `variables`."""

    def __init__(self, executable: Runner, node: Node, variables: Sequence[str]) -> None:
        self.executable, self.node, self.meanings = executable, node, executable.module.meanings
        self.operands, self.variables = list(operands(node)), variables
        if any(operand.type._leaves > 1 for operand in self.operands):
            raise _unsupported(node, "tuples or sums beside")
        self.whole, self.mapped = split_operands(node)
        self._parts: dict[Node, Runner] = {}

    def __call__(self, run: Run, given: list[Any]) -> list[Any]:
        return in_turn(run, lambda draft: self._run(run, given, draft))

    def _run(self, run: Run, given: list[Any], draft: FailedRows) -> list[Any]:
        values, known = dict(zip(self.operands, given, strict=False)), run.failures or draft
        known.admit(None, [values[o] for o in (self.whole if self.node.mapped else self.operands)])
        tensors = {o: values[o] if o.type.has_tensor else _one(run, values[o], o.type) for o in self.mapped}
        shapes = list(dict.fromkeys(tensor.shape for tensor in tensors.values()))
        try:
            shape = np.broadcast_shapes(*shapes) if self.node.mapped else ()
        except ValueError:
            raise ShapeError(f"shapes {' and '.join(map(dims.shape_text, shapes))} do not broadcast") from None
        require_memory(run, shape, max(type_.dtype.itemsize for type_ in leaf_types(self.node.type)))
        columns = {o: _each(t, lambda a: np.broadcast_to(a, shape or 1).reshape(-1)) for o, t in tensors.items()}
        bound = dict(zip(self.variables, given[len(self.operands) :], strict=True))
        marks = Marks(draft.skips, failed=np.zeros(math.prod(shape), bool))
        marks.flags = np.zeros(math.prod(shape), np.uint8) if draft.skips else None
        if (dead := known.marks_on(tensors.values())) is not None:
            marks.failed.reshape(shape)[...] = dead
        rows = _Rows(np.arange(math.prod(shape)), marks, columns, {o: values[o] for o in self.whole}, bound)
        try:
            leaves = _leaves(self.evaluate(run, self.node, rows), self.node.type, shape)
        except RecursionError:
            raise LimitError("calls on a registered type nest too deeply", field="call_depth") from None
        for error in marks.errors:
            error.index = tuple(map(int, np.unravel_index(error.index[0], shape))) if error.index and shape else None
            error._locate(self.executable.module.source)
        if not shape:
            if marks.errors:
                raise marks.errors[0]
            run.flags |= int(marks.flags[0]) if draft.skips else 0
            return leaves
        marks.failed, marks.flags = marks.failed.reshape(shape), marks.flags.reshape(shape) if draft.skips else None
        tensors_made = [leaf for leaf in leaves if is_array(leaf)]
        draft.note(marks, tensors_made, self.node in self.executable.context.read_whole)
        return leaves

    def column(self, run: Run, node: Node, rows: _Rows) -> Any:
        if node in rows.columns:
            return rows.columns[node]
        if node.op.name == "dim":
            return np.broadcast_to(np.int64(rows.dims[node.attr]), rows.length)
        if node.op.name == "const" and node.attr is None:
            return _nothing(rows.length, node.type)
        (value,) = self.executable.value(node) if node.op.name == "extern" else self._part(node, [], rows, run)
        return _each(_one(run, value, node.type), lambda array: np.broadcast_to(array, rows.length))

    def tensor(self, node: Node, rows: _Rows) -> Any:
        return rows.whole[node] if node in rows.whole else self.executable.value(node)[0]

    def region(self, run: Run, region: Region, rows: _Rows) -> Any:
        for node in region.nodes:
            if rows.in_function and node.type.has_tensor:
                raise _unsupported(node, "a tensor made for each row of")
            rows.columns[node] = self.evaluate(run, node, rows)
        if rows.in_function and any(result.type.has_tensor for result in region.results):
            raise _unsupported(self.node, "a tensor given for each row of")
        results = tuple([self.column(run, result, rows) for result in region.results])
        return results[0] if len(results) == 1 else results

    def evaluate(self, run: Run, node: Node, rows: _Rows) -> Any:
        marks = rows.marks
        if marks.failed.any() and (failed := marks.failed[rows.at]).any():
            made, live = _nothing(rows.length, node.type), np.flatnonzero(~failed)
            may_be_none = _store(made, live, self.evaluate(run, node, rows.only(live, node)))
            return made if may_be_none else _each(made, lambda array: array, keeps_mask=False)
        flags, run.flags = run.flags, 0
        try:
            return self._evaluate(run, node, rows) if rows.length else _nothing(0, node.type, masked=False)
        except Error as error:
            raise error._at(node.span) from error.__cause__
        finally:
            if marks.skips and run.flags:
                # A user's function flags all the rows that it is given.
                marks.flags[rows.at] |= run.flags
            run.flags = flags if marks.skips else flags | run.flags

    def _evaluate(self, run: Run, node: Node, rows: _Rows) -> Any:
        name = node.op.name
        if node.op.form == "branch" and name != "match":
            return self._branch(run, node, rows)
        if name == "tuple":
            return tuple([self.column(run, arg, rows) for arg in node.args])
        if name == "is_none" and node.args[0].op.name == "tuple":
            return np.zeros(rows.length, bool)
        if name == "field":
            return self.column(run, node.args[0], rows)[node.attr]
        if not involves_registered(node):
            return self._compiled(run, node, rows)
        if name == "call" and not node.attr.function.is_extern:
            return self._call(run, node, rows)
        if name == "element":
            return self._gather(run, node, rows)
        if name == "map":
            (body,) = node.regions
            columns = {**rows.columns, body.params[0]: self.column(run, node.args[0], rows)}
            return self.region(run, body, rows._replace(columns=columns, in_function=True))
        if not node.op.is_elementwise:
            raise _unsupported(node, f"{name} for each row of")
        columns_ = [self.column(run, arg, rows) for arg in node.args]
        source, target = node.args[0].type.element, node.type.element
        if name == "is_none":
            return _split(columns_[0])[1].copy()
        if name == "admit":
            if source is not target:
                raise TypeMismatch(f"input {node.attr!r}: a {target} is given as an array of {target.dtype}")
            return _each(columns_[0], lambda array: array.astype(array.dtype.newbyteorder("=")))
        if name != "convert":
            return pointwise(run, self.meanings, name, source, *columns_)
        flags = run.flags
        made = cast(run, self.meanings, columns_[0], source, target)
        # A literal raises no flag.
        run.flags = flags if node.args[0].op.name == "const" else run.flags
        return made

    def _branch(self, run: Run, node: Node, rows: _Rows) -> Any:
        name, subject = node.op.name, self.column(run, node.args[0], rows)
        if isinstance(subject, tuple):
            raise _unsupported(node, "a choice by a tuple beside")
        data, is_none = _split(subject)
        if name == "if":
            choices = [data, ~data]
        elif name == "switch":
            choices = [data == literal for literal in node.attr]
            choices.append(~np.logical_or.reduce(choices))
        else:
            choices = [is_none if name == "default_or" else is_none | (data != node.op.settled_by)]
        keeps_subject = node.op.keeps_subject
        made = with_mask(data.copy(), is_none.copy()) if keeps_subject else _nothing(rows.length, node.type)
        may_be_none = name != "default_or" and split_mask(subject)[1] is not None
        for region, chosen in zip(node.regions, choices, strict=True):
            at = np.flatnonzero(chosen if keeps_subject else chosen & ~is_none)
            if not at.size:
                continue
            arm = self.region(run, region, rows.only(at, node))
            if node.op.settled_by is not None:
                # Beside a None, only the value that settles the answer counts.
                value, unknown = _split(arm)
                unknown = unknown | (is_none[at] & (value != node.op.settled_by))
                arm = with_mask(value & ~unknown, unknown) if may_be_none or arm is not value else arm
            may_be_none |= _store(made, at, arm)
        return made if may_be_none else _each(made, lambda array: array, keeps_mask=False)

    def _call(self, run: Run, node: Node, rows: _Rows) -> Any:
        run.spend(2 * (2**15 + rows.length))
        function = node.attr.function
        pairs = list(zip(function.body.params, node.args, strict=True))
        whole = {param: self.tensor(arg, rows) for param, arg in pairs if param.type.has_tensor}
        columns = {param: self.column(run, arg, rows) for param, arg in pairs if param not in whole}
        stated = zip(function.shape_variables, node.attr.dims, strict=True)
        bound: Any = bind_shapes(
            [(param.attr, param.type.shape) for param in whole],
            [tensor.shape for tensor in whole.values()],
            function.shape_variables,
            {name: dims.substitute(dim, rows.dims) for name, dim in stated if dim is not None},
            function.obligations,
        )
        return self.region(run, function.body, _Rows(rows.at, rows.marks, columns, whole, bound, in_function=True))

    def _gather(self, run: Run, node: Node, rows: _Rows) -> Array:
        tensor, indices = self.tensor(node.args[0], rows), [self.column(run, arg, rows) for arg in node.args[1:]]
        is_none = np.logical_or.reduce([_split(index)[1] for index in indices])
        data = [split_mask(index)[0] for index in indices]
        outside = ~is_none & np.logical_or.reduce(
            [(p < -n) | (p >= n) for p, n in zip(data, tensor.shape, strict=True)]
        )
        if outside.any():
            places = [tuple([int(axis[row]) for axis in data]) for row in np.flatnonzero(outside)[:ERRORS_KEPT]]
            beyond = f"is out of range for shape {dims.shape_text(tensor.shape)}"
            rows.fail(outside, [EvalError(f"index {p[0] if len(p) == 1 else p} {beyond}", node.span) for p in places])
        at = np.flatnonzero(~is_none & ~outside)
        positions = tuple([axis[at] for axis in data])
        made: Array = _nothing(rows.length, node.type)
        has_none = _store(made, at, _each(tensor, lambda array: array[positions]))
        return made if has_none or any(split_mask(i)[1] is not None for i in indices) else split_mask(made)[0]

    def _compiled(self, run: Run, node: Node, rows: _Rows) -> Any:
        used = [
            operand for operand in dict.fromkeys(operands(node)) if operand.op.name != "const" or operand.type.shape
        ]
        whole, mapped = split_operands(node)
        if rows.in_function:
            whole = [operand for operand in used if operand.type.has_tensor]
        elif set(whole) & set(mapped):
            raise _unsupported(node, "a tensor used both whole and by element beside")
        inputs = [(o, o.type if o in whole else element_of(o.type)) for o in used]
        values = [self.tensor(o, rows) if o in whole else self.column(run, o, rows) for o in used]
        failures = FailedRows(rows.marks.skips, keeps_flags=rows.marks.skips)
        try:
            (made,) = self._part(node, inputs, rows, run, values, failures)
        except EvalError as error:
            # What rests on no column fails in every row that reaches it.
            rows.fail(np.ones(rows.length, bool), [error] * ERRORS_KEPT)
            return _nothing(rows.length, node.type, masked=False)
        if failures.noted:
            rows.fail(failures.by_shape().get((rows.length,), np.ones(rows.length, bool)), failures.errors())
        if (flags := failures.row_flags.pop((rows.length,), None)) is not None:
            rows.marks.flags[rows.at] |= flags
        run.flags |= failures.surviving_flags()
        if any(operand not in whole for operand in used):
            return made
        return _each(_one(run, made, node.type), lambda array: np.broadcast_to(array, rows.length))

    def _part(
        self,
        node: Node,
        inputs: Sequence[tuple[Node, Type]],
        rows: _Rows,
        run: Run,
        values: Sequence[Any] = (),
        failures: FailedRows | None = None,
    ) -> list[Any]:
        """Run one element's worth of a node as a program, on columns."""
        if node not in self._parts:
            copies = {operand: Node(OPS["param"], (), type_, "") for operand, type_ in inputs}
            # Tensors with no elements bind the shape variables.
            lengths = [Node(OPS["param"], (), tensor_of(BOOL, (dims.variable(name), 0)), "") for name in rows.dims]
            main = Function("main", (*copies.values(), *lengths), None, tuple(rows.dims))
            main.body.results = (copy_node(node, copies),)
            main.body.nodes = [] if is_ambient(node) else list(main.body.results)
            for inner in () if rows.in_function else _spanning_rows(main.body):
                inner.type, inner.mapped = element_of(inner.type), False
                for param in (param for region in inner.regions for param in region.params):
                    param.type = element_of(param.type)
            module = self.executable.module.with_main(main, ("result",))
            self._parts[node] = type(self.executable)(module, self.executable.settings)
        return self._parts[node].outputs(
            run, [*values, *(np.empty((n, 0), bool) for n in rows.dims.values())], failures
        )


def _spanning_rows(region: Region) -> list[Node]:
    """The nodes whose shape is that of the rows, unlike those in the body of a `map`."""
    nodes = all_nodes(region)
    own = {inner for node in nodes if node.op.name == "map" for inner in all_nodes(node.regions[0])}
    return [node for node in nodes if node.mapped and node not in own]


def _unsupported(node: Node, what: str) -> UnsupportedError:
    return UnsupportedError(f"this interpreter cannot run {what} a registered type", node.span)


def _one(run: Run, value: Any, type_: Type) -> Any:
    """A scalar as a column of one row."""
    if type_._leaves > 1:
        raise UnsupportedError(f"this interpreter cannot run a constant {type_} beside a registered type")
    return _nothing(1, type_) if value is None else from_values(run, [value], type_)


def _nothing(count: int, type_: Type, masked: bool = True) -> Any:
    if type_.fields:
        return tuple([_nothing(count, field, masked) for field in type_.fields])
    return with_mask(np.zeros(count, type_.dtype), np.ones(count, bool) if masked else None)


def _split(column: Array) -> tuple[Array, Array]:
    data, mask = split_mask(column)
    return data, np.broadcast_to(False, data.shape) if mask is None else mask


def _each(value: Any, arrange: Callable[[Array], Array], keeps_mask: bool = True) -> Any:
    if type(value) is tuple:
        return tuple([_each(field, arrange, keeps_mask) for field in value])
    data, mask = split_mask(value)
    return with_mask(arrange(data), arrange(mask) if keeps_mask and mask is not None else None)


def _store(target: Any, at: Array, value: Any) -> bool:
    """Fill some rows of a masked column, and say whether the value can hold None."""
    if type(target) is tuple:
        return sum([_store(field, at, part) for field, part in zip(target, value, strict=True)]) > 0
    data, mask = split_mask(value)
    split_mask(target)[0][at] = data
    target.mask[at] = False if mask is None else mask
    return mask is not None


def _leaves(value: Any, type_: Type, shape: tuple[int, ...]) -> list[Any]:
    if type_.fields:
        return [(), *(leaf for pair in zip(value, type_.fields, strict=True) for leaf in _leaves(*pair, shape))]
    if not type_.has_tensor:
        return [scalar_at(value, (0,), type_)]
    return [_each(value, lambda array: (array if array.flags.writeable else array.copy()).reshape(shape))]
