"""The module paths that pickles of format 1 name. Each is made up when pickle imports it."""

from __future__ import annotations

import functools
import importlib
import importlib.machinery
import types

_TYPES = "tyval._language.types"

# A public name is found where it is public. These are the others, which are stored only as parts of public objects.
_OLD_MODULES: dict[str, dict[str, str]] = {
    "tyval._core.pool": {},
    "tyval.adapters": {},
    "tyval.auditing.report": {},
    "tyval.auditing.rows": {},
    "tyval.auditing.scheme": {"Scheme": "types:SimpleNamespace"},
    "tyval.auditing.sources": {},
    "tyval.building.builder": {},
    "tyval.building.expression": {},
    "tyval.config": {},
    "tyval.data": {},
    "tyval.errors": {},
    "tyval.evaluation": {},
    "tyval.foreign": {},
    "tyval.interop.dlpack": {},
    "tyval.interpreter": {},
    "tyval.kernel": {},
    "tyval.limits": {},
    "tyval.onnx.evaluator": {"Evaluator": "tyval.onnx:Evaluator", "load": "tyval.onnx:load"},
    "tyval.onnx.reading": {"Model": "tyval.onnx._reading:Model"},
    "tyval.precision.casts": {},
    "tyval.precision.packing": {},
    "tyval.precision.scaling": {},
    "tyval.program": {"_restore": "tyval:Program._restore"},
    "tyval.running": {},
    "tyval.specialize.budget": {"Usage": "tyval._engine.specialize.budget:Usage"},
    "tyval.status": {},
    "tyval.types.base": {
        name: f"{_TYPES}.base:{name}" for name in ("Constructor", "registered", "sum_of", "tensor_of", "tuple_of")
    },
    "tyval.types.dims": {name: f"{_TYPES}.dims:{name}" for name in ("Polynomial", "Quotient")},
    "tyval.types.formats": {"built_in_format": "tyval:FloatFormat._unchecked"},
    "tyval.values": {"_restore": "tyval:Value._restore"},
}


class OldPaths:
    """A finder and a loader. It stands last on `sys.meta_path`, and so is asked only for modules that do not exist."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> importlib.machinery.ModuleSpec | None:
        is_package = any(old.startswith(f"{name}.") for old in _OLD_MODULES)
        if not (is_package or name in _OLD_MODULES):
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        vars(module)["__getattr__"] = functools.partial(_find, module.__name__)


def _find(module: str, name: str) -> object:
    import pkgutil

    if place := _OLD_MODULES.get(module, {}).get(name):
        return pkgutil.resolve_name(place)
    if name not in (package := importlib.import_module("tyval")).__all__:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return getattr(package, name)
