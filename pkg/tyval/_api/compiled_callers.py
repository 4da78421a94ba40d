"""Programs for other compiled code to call."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from tyval._base.errors import TypeMismatch, shorten
from tyval._base.optional import importing
from tyval._base.public import public
from tyval._core.runs.run import Run
from tyval._interop.forms import Form
from tyval._language.types.base import Type
from tyval._language.types.leaves import is_aggregate
from tyval._language.types.scalars import BOOL, F64, is_number

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._core.foreign import Function
    from tyval._engine.execution.executable import Executable


@public
def get_include() -> str:
    """The directory of `tyval_api.pxd` and `tyval_api.h`, with which Cython and C call a program."""
    return os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "include")


def function_for(executable: Executable, signature: str) -> Function:
    if signature.count("->") != 1:
        raise TypeMismatch(f"a signature is written as in 'f64, u16 -> bool', not {shorten(signature)}")
    inputs, outputs = ([Type(name) for name in side.replace(",", " ").split()] for side in signature.split("->"))
    return _function(executable, inputs, outputs)


def low_level_callable(executable: Executable) -> Any:
    with importing("scipy", "a LowLevelCallable"):
        from scipy import LowLevelCallable
    if not executable.inputs:
        raise TypeMismatch("SciPy passes the variable of integration, and the program has no input for it")
    return LowLevelCallable(*_function(executable, [F64] * len(executable.inputs), [F64]).for_scipy())


def _function(executable: Executable, inputs: Sequence[Type], outputs: Sequence[Type]) -> Function:
    """Inputs of other types pass the boundary adapter, as in any call. Outputs must be exactly the program's."""
    from tyval._core.foreign import Function

    module = executable.module
    if len(inputs) != len(executable.inputs):
        names = ", ".join(f"{param.attr}: {param.type}" for param in executable.inputs)
        raise TypeMismatch(f"the caller passes {len(inputs)} inputs, and the program takes ({names})")
    results = [result.type for result in module.main.body.results]
    if results != list(outputs):
        have, want = (", ".join(map(str, types)) for types in (results, outputs))
        raise TypeMismatch(f"the caller takes ({want}), and the program gives ({have}); use `as` or the option returns")
    for type_ in *inputs, *outputs:
        if not (is_number(type_) or type_ is BOOL):
            raise TypeMismatch(f"compiled code passes single numbers and bools, not {type_}", source=type_)
    for param in executable.inputs:
        if param.type.has_tensor or is_aggregate(param.type):
            message = f"compiled code cannot pass {shorten(param.attr)} ({param.type}); fix it with specialize"
            raise TypeMismatch(message, target=param.type)
    return Function(
        executable.prepared_for(Run(executable.settings), tuple(map(Form, inputs))).plan,
        executable.settings,
        module.outputs,
    )
