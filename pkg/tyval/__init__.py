"""A typed evaluator for scalars, columns and tensors, with no silent wrong value.

The examples here and in the other docstrings assume these two imports:

>>> import numpy as np
>>> import tyval as tv
>>> tv.evaluate("total // n if n > 0 else 0", {"total": np.array([90, 5]), "n": np.array([4, 0])})
array([22,  0])

Start with `evaluate` for a formula, `compile` for a rule that runs many times, and `cast` for narrow numbers.
The public interface is the names in `__all__`, and the modules `dask`, `duckdb`, `numexpr`, `onnx`, `pandas`,
`polars` and `xarray`.
"""

import importlib as _importlib
import sys as _sys
import typing as _typing

from tyval._api.compiled_callers import get_include
from tyval._api.config import VERSION as __version__
from tyval._api.config import show_config
from tyval._api.evaluation import evaluate
from tyval._api.program import Program, compile, free_names, load
from tyval._api.running import Result
from tyval._api.specialization import Specialization
from tyval._api.typed_value import Value, to_python
from tyval._base.ambiguity import AmbiguityWarning
from tyval._base.errors import (
    BudgetError,
    ConversionError,
    Error,
    EvalError,
    LimitError,
    ParseError,
    RuleSetError,
    ShapeError,
    TypeMismatch,
    UnknownName,
    UnsupportedError,
    VerificationError,
)
from tyval._base.host_values import Ext, Flagged, Payload, Variant
from tyval._base.limits import Limits
from tyval._base.old_paths import OldPaths as _OldPaths
from tyval._base.status import Status
from tyval._core.runs.pool import get_num_threads, set_num_threads
from tyval._interop.dlpack import to_torch
from tyval._language.types.base import Type
from tyval._language.types.formats import FloatFormat

get_num_threads.__module__ = set_num_threads.__module__ = __name__
_sys.meta_path.append(_OldPaths())

# These are imported on first use, to keep `import tyval` quick.
_HOMES = {
    **dict.fromkeys(("Adapter", "auto_adapter", "boundary_adapter", "convert"), "_api.adapters"),
    "schema": "_api.schemas",
    "Audit": "_tools.auditing.report",
    "AuditComparison": "_tools.auditing.comparison",
    "AuditRow": "_tools.auditing.rows",
    "SensitivityRow": "_tools.auditing.rows",
    "audit": "_tools.auditing.sources",
    "write_quantized": "_tools.quantizing.writing",
    "Builder": "_api.building.builder",
    "Expression": "_api.building.expression",
    "FunctionType": "_api.function_types",
    "Interpreter": "_api.interpreter",
    "Node": "_api.nodes",
    "Tensor": "_api.interpreter",
    **dict.fromkeys(("cast", "cast_flags", "count_flags", "quantize"), "_api.precision.casts"),
    **dict.fromkeys(("pack", "unpack"), "_api.precision.packing"),
    "Scaled": "_api.precision.scaled",
    "Scheme": "_api.precision.schemes",
    "cast_scaled": "_api.precision.scaling",
    "Explanation": "_api.explanation",
    "Kernel": "_api.stateful",
    "RuleResult": "_api.rules.results",
    "RuleSet": "_api.rules.rule_set",
    "Budget": "_engine.specialize.budget",
}
if _typing.TYPE_CHECKING:
    from tyval._api.adapters import Adapter, auto_adapter, boundary_adapter, convert
    from tyval._api.building.builder import Builder
    from tyval._api.building.expression import Expression
    from tyval._api.explanation import Explanation
    from tyval._api.function_types import FunctionType
    from tyval._api.interpreter import Interpreter, Tensor
    from tyval._api.nodes import Node
    from tyval._api.precision.casts import cast, cast_flags, count_flags, quantize
    from tyval._api.precision.packing import pack, unpack
    from tyval._api.precision.scaled import Scaled
    from tyval._api.precision.scaling import cast_scaled
    from tyval._api.precision.schemes import Scheme
    from tyval._api.rules.results import RuleResult
    from tyval._api.rules.rule_set import RuleSet
    from tyval._api.schemas import schema
    from tyval._api.stateful import Kernel
    from tyval._engine.specialize.budget import Budget
    from tyval._tools.auditing.comparison import AuditComparison
    from tyval._tools.auditing.report import Audit
    from tyval._tools.auditing.rows import AuditRow, SensitivityRow
    from tyval._tools.auditing.sources import audit
    from tyval._tools.quantizing.writing import write_quantized
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'tyval' has no attribute {name!r}")
        # Python reads a module's literals in the rounding mode of the moment.
        with _importlib.import_module("tyval._core.runs.run").ieee_defaults():
            return globals().setdefault(name, getattr(_importlib.import_module(f"tyval.{_HOMES[name]}"), name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})


__all__ = [
    "Adapter",
    "AmbiguityWarning",
    "Audit",
    "AuditComparison",
    "AuditRow",
    "Budget",
    "BudgetError",
    "Builder",
    "ConversionError",
    "Error",
    "EvalError",
    "Explanation",
    "Expression",
    "Ext",
    "Flagged",
    "FloatFormat",
    "FunctionType",
    "Interpreter",
    "Kernel",
    "LimitError",
    "Limits",
    "Node",
    "ParseError",
    "Payload",
    "Program",
    "Result",
    "RuleResult",
    "RuleSet",
    "RuleSetError",
    "Scaled",
    "Scheme",
    "SensitivityRow",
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
    "VerificationError",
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
    "schema",
    "set_num_threads",
    "show_config",
    "to_python",
    "to_torch",
    "unpack",
    "write_quantized",
]
