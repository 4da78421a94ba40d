"""Every workload, defined once. Each module's `cases()` yields them."""

from __future__ import annotations

import importlib
import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .case import Case


def all_cases() -> list[Case]:
    names = (module.name for module in pkgutil.iter_modules(__path__) if module.name != "tracked")
    modules = (importlib.import_module(f".{name}", __name__) for name in names)
    return [case for module in modules if hasattr(module, "cases") for case in module.cases()]
