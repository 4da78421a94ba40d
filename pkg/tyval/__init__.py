"""A typed evaluator for scalars, columns and tensors, with no silent wrong value.

The public interface is the names in `__all__`, and the modules `dask`, `numexpr`, `onnx` and `pandas`.
"""

import importlib as _importlib
import typing as _typing

from tyval._core.pool import get_num_threads, set_num_threads
from tyval.adapters import Adapter, auto_adapter, boundary_adapter, convert
from tyval.config import VERSION as __version__
from tyval.config import show_config
from tyval.data import Ext, Flagged, Payload, Variant
from tyval.errors import (
    BudgetError,
    ConversionError,
    Error,
    EvalError,
    LimitError,
    ParseError,
    ShapeError,
    TypeMismatch,
    UnknownName,
    UnsupportedError,
)
from tyval.evaluation import evaluate
from tyval.foreign import get_include
from tyval.interop.dlpack import to_torch
from tyval.kernel import Kernel
from tyval.limits import Limits
from tyval.precision.casts import cast, cast_flags, count_flags, quantize
from tyval.precision.packing import pack, unpack
from tyval.precision.scaling import Scaled, cast_scaled
from tyval.program import Program, compile, free_names, load
from tyval.running import Result
from tyval.specialize.budget import Budget, Specialization
from tyval.status import Status
from tyval.types.base import Type
from tyval.types.formats import FloatFormat
from tyval.values import Value, to_python

# These are imported on first use, to keep `import tyval` quick.
_HOMES = {
    "Audit": "auditing.report",
    "AuditRow": "auditing.rows",
    "audit": "auditing.sources",
    "Builder": "building.builder",
    "Expression": "building.expression",
    "Interpreter": "interpreter",
    "Tensor": "interpreter",
}
if _typing.TYPE_CHECKING:
    from tyval.auditing.report import Audit
    from tyval.auditing.rows import AuditRow
    from tyval.auditing.sources import audit
    from tyval.building.builder import Builder
    from tyval.building.expression import Expression
    from tyval.interpreter import Interpreter, Tensor
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'tyval' has no attribute {name!r}")
        # Python reads a module's literals in the rounding mode of the moment.
        with _importlib.import_module("tyval._core.run").ieee_defaults():
            return globals().setdefault(name, getattr(_importlib.import_module(f"tyval.{_HOMES[name]}"), name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})


__all__ = [
    "Adapter",
    "Audit",
    "AuditRow",
    "Budget",
    "BudgetError",
    "Builder",
    "ConversionError",
    "Error",
    "EvalError",
    "Expression",
    "Ext",
    "Flagged",
    "FloatFormat",
    "Interpreter",
    "Kernel",
    "LimitError",
    "Limits",
    "ParseError",
    "Payload",
    "Program",
    "Result",
    "Scaled",
    "ShapeError",
    "Specialization",
    "Status",
    "Tensor",
    "Type",
    "TypeMismatch",
    "UnknownName",
    "UnsupportedError",
    "Value",
    "Variant",
    "__version__",
    "audit",
    "auto_adapter",
    "boundary_adapter",
    "cast",
    "cast_flags",
    "cast_scaled",
    "compile",
    "convert",
    "count_flags",
    "evaluate",
    "free_names",
    "get_include",
    "get_num_threads",
    "load",
    "pack",
    "quantize",
    "set_num_threads",
    "show_config",
    "to_python",
    "to_torch",
    "unpack",
]
