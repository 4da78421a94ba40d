"""Arrays that mean more than their numbers say. What tyval cannot carry through a program is refused."""

from __future__ import annotations

import functools
import types
from typing import Any

import numpy as np

from tyval._base.errors import UnsupportedError, shorten
from tyval._interop.libraries import is_numpy_masked

_BOOKKEEPING = {
    "__module__", "__doc__", "__dict__", "__weakref__", "__slots__", "__firstlineno__", "__static_attributes__",
    "__new__", "__init__", "__repr__", "__str__",
}  # fmt: skip


def require_bare(array: Any, allows_mask: bool = False) -> None:
    """Refuse an array with a unit, with a mask that is not NumPy's, or of a subclass that may mean anything."""
    if type(array) is np.ndarray:
        return
    name, is_masked = type(array).__name__, is_numpy_masked(array)
    if is_masked and type(array) is np.ma.MaskedArray and array.baseclass is np.ndarray:
        return
    if is_masked and not _is_plain_class(array.baseclass) and not _is_table_column(array.baseclass):
        require_bare(array.data)
    if (unit := _first_attribute(array, "unit", "units")) is not None:
        raise UnsupportedError(
            f"the {name} is in {shorten(str(unit))}, and tyval has no units; convert it to the unit that the program "
            "expects, and pass its bare numbers (.magnitude in pint, .value in astropy)"
        )
    has_mask = hasattr(array, "get_mask") or _first_attribute(array, "mask") is not None
    if has_mask and not (allows_mask or is_masked):
        raise UnsupportedError(f"the {name} has a mask of its own; pass np.ma.array(its data, mask=its mask)")
    if isinstance(array, np.ndarray) and not _is_plain(array):
        bare = "np.ma.array(np.asarray(x), mask=x.mask)" if is_masked else "np.asarray(x)"
        raise UnsupportedError(
            f"the {name} is a subclass of ndarray, and may mean more than its numbers; if it does not, pass {bare}"
        )


def _first_attribute(value: object, *names: str) -> Any:
    # A recarray shows its fields as attributes.
    fields = getattr(getattr(value, "dtype", None), "names", None) or ()
    found = (getattr(value, name, None) for name in names if name not in fields)
    return next((each for each in found if each is not None and not callable(each)), None)


def _is_plain(array: Any) -> bool:
    class_: Any = type(array)
    if _is_numpys(class_) or _is_table_column(class_):
        return True
    # These two keep NumPy's own state in their attributes.
    has_state = getattr(array, "__dict__", None) and not (isinstance(array, np.memmap) or is_numpy_masked(array))
    return _is_plain_class(class_) and not has_state


def _is_numpys(class_: type) -> bool:
    return class_.__module__.partition(".")[0] in ("numpy", "builtins")


def _is_table_column(class_: type) -> bool:
    """astropy's columns have a name and a unit, and without a unit are only their numbers."""
    return class_.__module__ == "astropy.table.column"


@functools.lru_cache(maxsize=64)
def _is_plain_class(class_: type) -> bool:
    """Whether it adds nothing to NumPy's own classes but ordinary methods."""
    return all(
        name in _BOOKKEEPING or (isinstance(member, types.FunctionType) and not name.startswith("__"))
        for base in class_.__mro__
        if not _is_numpys(base)
        for name, member in vars(base).items()
    )
