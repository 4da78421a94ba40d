"""A typed evaluator for scalars, columns and tensors, with no silent wrong value.

The names in `__all__` are the public interface. The modules under this package are not part of it.
"""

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

__all__ = [
    "Adapter",
    "Budget",
    "BudgetError",
    "ConversionError",
    "Error",
    "EvalError",
    "Ext",
    "Flagged",
    "FloatFormat",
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
    "Type",
    "TypeMismatch",
    "UnknownName",
    "UnsupportedError",
    "Value",
    "Variant",
    "__version__",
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
