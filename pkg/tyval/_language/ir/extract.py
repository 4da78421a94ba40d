"""Parts of a program as programs of their own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._language.ir.builder import NodeBuilder
from tyval._language.ir.missing import none_for_nan
from tyval._language.ir.nodes import Call, Function, Module, Node
from tyval._language.ir.walk import free_nodes, is_ambient
from tyval._language.ops import OPS
from tyval._language.types.dims import variable

if TYPE_CHECKING:
    from collections.abc import Sequence


def function_module(module: Module, function: Function) -> Module:
    """The program that calls one function on its inputs."""
    assert function.result is not None
    params = tuple([Node(param.op, (), param.type, param.attr, param.span) for param in function.body.params])
    main = Function("main", params, None, function.shape_variables)
    main.obligations = function.obligations
    call = Call(function, tuple(map(variable, function.shape_variables)))
    args = tuple([none_for_nan(NodeBuilder(main.body), param) for param in params]) if module.nan_is_none else params
    main.body.nodes.append(Node(OPS["call"], args, function.result, call, function.span))
    main.body.results = (main.body.nodes[-1],)
    return module.with_main(main, ("result",))


def part_module(module: Module, nodes: Sequence[Node], results: Sequence[Node], keeps_inputs: bool = False) -> Module:
    """The program that runs some nodes of `main`. Its inputs are the values they use, and those that bind shapes.

    With `keeps_inputs` it has all the inputs of `main`, and so the same rows.
    """
    whole = module.main
    shaped = tuple(
        [param for param in whole.body.params if keeps_inputs or (param.type.has_tensor and whole.shape_variables)]
    )
    main = Function("main", shaped, None, whole.shape_variables)
    main.body.nodes, main.body.results = list(nodes), tuple(results)
    main.body.params += tuple([node for node in free_nodes([main.body]) if not is_ambient(node)])
    return module.with_main(main, tuple([f"_{index}" for index in range(len(results))]))
