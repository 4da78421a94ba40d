"""Savings that last as long as the process, and so are made only where the command has it to itself."""

from __future__ import annotations

import gc
import os
import sys

_is_ours = False


class _NoPandas:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def claim() -> None:
    global _is_ours
    _is_ours = True
    # What the imports made lives to the end, so the collector need not look at it again.
    gc.freeze()
    # Arrow's own allocator holds on to tens of megabytes.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Its Parquet module loads the remote file systems, unless its build lacks them. The command reads local files.
    sys.modules.update(dict.fromkeys(f"pyarrow._{name}" for name in ("azurefs", "gcsfs", "hdfs", "s3fs")))  # type: ignore[arg-type]
    # Once glibc has freed a block this large, it keeps those of a batch for the next, and does not map them anew.
    bytes(2**22)


def keep_pandas_out() -> None:
    if not _is_ours or (arrow := sys.modules.get("pyarrow")) is None or "pandas" in sys.modules:
        return
    # pyarrow imports pandas when it first converts a Python value, only to learn its classes. It tries once.
    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        arrow.array([0])
    finally:
        sys.meta_path.remove(finder)
