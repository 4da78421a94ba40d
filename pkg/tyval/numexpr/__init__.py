"""numexpr's interface, on tyval's engine: `import tyval.numexpr as ne`."""

import sys as _sys

from tyval._api.config import show_config as print_versions
from tyval.numexpr import expressions, interpreter, necompiler, utils, version
from tyval.numexpr.expressions import E
from tyval.numexpr.necompiler import NumExpr, disassemble, evaluate, re_evaluate, validate
from tyval.numexpr.utils import (
    MAX_THREADS,
    _init_num_threads,
    detect_number_of_cores,
    detect_number_of_threads,
    get_num_threads,
    get_vml_version,
    set_num_threads,
    set_vml_accuracy_mode,
    set_vml_num_threads,
    use_vml,
)
from tyval.numexpr.version import __version__

evaluate.__module__ = re_evaluate.__module__ = validate.__module__ = __name__

__all__ = [
    "MAX_THREADS",
    "E",
    "NumExpr",
    "__version__",
    "detect_number_of_cores",
    "detect_number_of_threads",
    "disassemble",
    "evaluate",
    "get_num_threads",
    "get_vml_version",
    "install",
    "ncores",
    "nthreads",
    "print_versions",
    "re_evaluate",
    "set_num_threads",
    "set_vml_accuracy_mode",
    "set_vml_num_threads",
    "use_vml",
    "validate",
]

is_cpu_amd_intel = False  # numexpr has deprecated it, and never sets it
ncores = detect_number_of_cores()
"""The number of cores that was found at import."""
# Unless the environment asks for a number, importing leaves tyval's own setting alone.
nthreads = _init_num_threads() if utils._requested_threads() else get_num_threads()
"""The number of threads that was set at import."""

_IMPORTERS = {"pandas.core.computation.check": "pandas", "tables": "PyTables", "blosc2": "blosc2"}
"""Modules that look for numexpr once, as they are imported."""


def install() -> None:
    """Make `import numexpr` give this package, for the rest of the process.

    Call it before anything imports numexpr. After that it raises `RuntimeError` and changes nothing.
    """
    this, present = _sys.modules[__name__], _sys.modules.get("numexpr")
    if present is this:
        return
    tools = [tool for module, tool in _IMPORTERS.items() if module in _sys.modules]
    if present is not None or tools:
        early = " and ".join(tools or ["numexpr"])
        raise RuntimeError(
            f"tyval.numexpr.install() comes too late: this process has already imported {early}, "
            "which would go on without tyval. Call install() before that import."
        )
    _sys.modules["numexpr"] = this
    for module in expressions, interpreter, necompiler, utils, version:
        _sys.modules[module.__name__.removeprefix("tyval.")] = module
