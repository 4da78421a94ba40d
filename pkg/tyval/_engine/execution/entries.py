"""The function that a plan starts in: `main`, behind the adapters and the mapping that its arguments call for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._language.ir.builder import NodeBuilder
from tyval._language.ir.missing import none_for_nan
from tyval._language.ir.nodes import Call, Function, Node, Region
from tyval._language.ir.walk import all_nodes, free_nodes, is_ambient, operands
from tyval._language.ops import OPS
from tyval._language.types.base import Constructor, sum_of, tensor_of, tuple_of
from tyval._language.types.catalog import adapter_class, gives_lanes, no_adapter
from tyval._language.types.dims import variable
from tyval._language.types.scalars import HOST

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._interop.forms import Form
    from tyval._language.types.base import Type
    from tyval._language.types.dims import Shape

_ROWS: Shape = (None,)
"""Stands for the shape of the columns, whose rank a plan does not depend on."""


def entry_for(main: Function, forms: Sequence[Form], nan_is_none: bool = False) -> Function:
    inputs = main.body.params
    admit = _admitted_without_nan if nan_is_none else _admitted
    columns = {param for param, form in zip(inputs, forms, strict=True) if form.is_array and not param.type.has_tensor}
    if not columns and not any(_needs_adapter(*pair) for pair in zip(inputs, forms, strict=True)):
        return main
    given = [
        _param(param, form, _ROWS if param in columns else param.type.shape)
        for param, form in zip(inputs, forms, strict=True)
    ]
    entry = _function(main, given)
    if columns and not main.body.results:  # a text of functions alone
        return entry
    if not columns:
        arguments = [admit(entry, *three) for three in zip(given, inputs, forms, strict=True)]
        return _ending_in_call(entry, main, arguments, ())

    # Tensors are adapted once, and scalars for each row, so that a failing row is reported as on its own.
    row = _function(main, [])
    outer_arguments, inner_arguments = [], []
    for outer, param, form in zip(given, inputs, forms, strict=True):
        is_whole = param.type.has_tensor
        outer_arguments.append(admit(entry, outer, param, form) if is_whole else outer)
        row.body.params += (inner := _param(param, form, ()) if not is_whole else param,)
        inner_arguments.append(inner if is_whole else admit(row, inner, param, form))

    body = main
    if shared := _shared_by_rows(main):
        hoisted = set(shared)
        once = _function(main, [param for param in inputs if param.type.has_tensor])
        body = _function(main, inputs)
        body.body.nodes = [node for node in main.body.nodes if node not in hoisted]
        body.body.results = main.body.results
        once.body.nodes = shared
        once.body.results = tuple([node for node in free_nodes([body.body]) if node in hoisted])
        body.body.params += once.body.results
        row.body.params += once.body.results
        inner_arguments += once.body.results
        tensors = [arg for arg, param in zip(outer_arguments, inputs, strict=True) if param.type.has_tensor]
        outer_arguments += _ending_in_call(entry, once, tensors, ()).body.results[: len(once.body.results)]
    return _ending_in_call(entry, _ending_in_call(row, body, inner_arguments, ()), outer_arguments, _ROWS)


def row_holding(type_: Type) -> Type:
    """A column of tuples with None among them comes as this sum, since a tuple of columns could not say where."""
    return sum_of("Row", [Constructor("Row", (type_,))])


def _needs_adapter(param: Node, form: Form) -> bool:
    return form.is_foreign or form.source is not param.type.element


def _param(param: Node, form: Form, shape: Shape) -> Node:
    return Node(param.op, (), tensor_of(form.source, shape), param.attr, param.span)


def _function(main: Function, params: Sequence[Node]) -> Function:
    made = Function("", tuple(params), None, main.shape_variables)
    made.obligations = main.obligations
    return made


def _admitted_without_nan(function: Function, given: Node, param: Node, form: Form) -> Node:
    """A float input does this for itself. For another type it must come before the adapter, which would refuse NaN."""
    if param.type.element.kind != "float" and form.source not in (param.type.element, form.read):
        given = none_for_nan(NodeBuilder(function.body), given)
    return _admitted(function, given, param, form)


def _admitted(function: Function, given: Node, param: Node, form: Form) -> Node:
    target = param.type.element
    if not _needs_adapter(param, form):
        return given
    if form.source.kind == "sum" and form.source is row_holding(target):
        arm = Region((Node(OPS["param"], (), target, param.attr),))
        arm.results = arm.params
        function.body.nodes.append(held := Node(OPS["match"], (given,), target, None, param.span, (arm,)))
        return held
    if form.read not in (None, target):
        assert form.read is not None
        read = Node(param.op, (), tensor_of(form.read, param.type.shape), param.attr, param.span)
        given = _admitted(function, given, read, form)
        function.body.nodes.append(
            made := Node(OPS["complete"], (given,), param.type, None, param.span, (), param.type.has_tensor)
        )
        return made
    meant = form.source._meant
    if form.source._nests and form.is_foreign:
        from tyval._interop.leaf_columns import meant_by

        meant = meant_by(form.source, target) if form.source is not target else target
        # Only the block loop reads the leaves, so even those that need no adapter pass through it.
        given = Node(OPS["complete"], (given,), given.type, None, param.span, (), param.type.has_tensor)
        function.body.nodes.append(given)
    if meant not in (HOST, target) and not (adapter_class(meant, target) or gives_lanes(meant, target)):
        raise no_adapter(meant, target, param.span, f"input {param.attr!r}" if param.attr else "")
    for element in dict.fromkeys((target,) if meant is form.source else (meant, target)):
        type_ = tensor_of(element, param.type.shape)
        given = Node(OPS["admit"], (given,), type_, param.attr, param.span, (), param.type.has_tensor)
        function.body.nodes.append(given)
    return given


def _ending_in_call(function: Function, callee: Function, arguments: Sequence[Node], rows: Shape) -> Function:
    """Make the callee's results the function's own, for each of `rows`."""
    types = [tensor_of(result.type, rows) for result in callee.body.results]
    call = Call(callee, tuple(map(variable, callee.shape_variables)))
    made = Node(
        OPS["call"], tuple(arguments), types[0] if len(types) == 1 else tuple_of(types), call, mapped=bool(rows)
    )
    fields = [Node(OPS["field"], (made,), type_, index) for index, type_ in enumerate(types) if len(types) > 1]
    function.body.nodes += [made, *fields]
    function.body.results = tuple(fields or [made])
    return function


def _shared_by_rows(main: Function) -> list[Node]:
    """The work on whole tensors that no scalar input touches, with all that it uses."""
    varying = {param for param in main.body.params if not param.type.has_tensor}
    needed: set[Node] = set()
    for node in main.body.nodes:
        if any(operand in varying for operand in operands(node)):
            varying.add(node)
        elif node.op.name != "element" and _touches_tensors(node):
            needed.add(node)
    for node in reversed(main.body.nodes if needed else ()):
        if node in needed:
            needed.update(operand for operand in operands(node) if not is_ambient(operand))
    return [node for node in main.body.nodes if node in needed]


def _touches_tensors(node: Node) -> bool:
    inner = (other for region in node.regions for other in all_nodes(region))
    return any(other.type.has_tensor for other in (node, *operands(node), *inner))
