"""`evaluate` and its kin: find the operands, compile for them, and remember it."""

from __future__ import annotations

import contextvars
import inspect
import operator
import sys
import weakref
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tyval._base.cache import remember
from tyval._base.errors import shorten
from tyval._core.loops.entry import MISSED, Caller, attempt_cached
from tyval._engine.ieee import in_ieee
from tyval.numexpr._kinds import kind_of_dtype
from tyval.numexpr._parsing import Text
from tyval.numexpr._running import FORMS_KEPT, LENIENT_CASTINGS, Compiled, form_of

if TYPE_CHECKING:
    from collections.abc import Hashable, Mapping, Sequence

    from tyval._interop.masks import Array

Order = Literal["K", "A", "C", "F"]
Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]

_FORMULAS_KEPT = 256
_DTYPE_AND_RANK = operator.attrgetter("dtype", "ndim")
_SETTINGS: dict[str, tuple[Any, ...]] = {
    "optimization": ("aggressive", "moderate", "none"),
    "truediv": ("auto", True, False),
}
"""The choices, with the default first. Division is true division whatever `truediv` says, as in numexpr."""

# Before Python 3.13, a function's `f_locals` is a copy that stays on the frame.
_COPIES_LOCALS = inspect.CO_OPTIMIZED if sys.version_info < (3, 13) else 0
_HOLDERS_OF_PRIVATE_COPY = 3  # the frame, our variable, and the argument of `getrefcount`


class _Formula(Caller):
    """One text under one setting, and what has been compiled for it."""

    @in_ieee
    def __init__(self, text: Text, optimization: str) -> None:
        self.text, self.optimization, self._names = text, optimization, text.names
        self.forms: dict[Hashable, Compiled] = {}

    @in_ieee
    def prepare(self, given: Sequence[Any]) -> tuple[Compiled, list[Array], bool]:
        """What to run, on which arrays, and whether the operands' classes and dtypes alone decided that."""
        arrays = list(map(np.asarray, given))
        exact = tuple(map(_DTYPE_AND_RANK, arrays))
        if (compiled := self.forms.get(exact)) is not None:
            return compiled, arrays, True
        kinds = {name: _kind_of(name, array) for name, array in zip(self._names, arrays, strict=True)}
        naturals: tuple[str, ...] = ()
        is_by_class = True
        if "ulong" in kinds.values():
            named = zip(self._names, given, arrays, strict=True)
            naturals = tuple([n for n, value, a in named if a.dtype.kind == "u" or (type(value) is int and value >= 0)])
            # A Python int and a NumPy one have the same dtype, and only the first is judged by its sign.
            is_by_class = not any(kind == "long" and not a.ndim for kind, a in zip(kinds.values(), arrays, strict=True))
        form = form_of(arrays), naturals
        if (compiled := self.forms.get(form)) is None:
            tree = self.text.tree(kinds, self.optimization, naturals)
            compiled = remember(self.forms, form, Compiled(tree, kinds, arrays), 2 * FORMS_KEPT)
        if is_by_class:
            remember(self.forms, exact, compiled, 2 * FORMS_KEPT)
        return compiled, arrays, is_by_class

    @in_ieee
    def run(self, given: list[Any], out: Any, order: str, casting: str) -> Array:
        is_plain = out is None and order == "K" and casting in LENIENT_CASTINGS
        result: Array
        if is_plain and (result := self._attempt(given)) is not MISSED:
            return result
        compiled, arrays, is_by_class = self.prepare(given)
        result = compiled.run(arrays, out, order, casting)
        if is_plain and is_by_class:
            compiled.teach(self, given)
        return result


_formulas: dict[Hashable, _Formula] = {}
_last: contextvars.ContextVar[tuple[_Formula, weakref.ref[Any] | None, str, str]] = contextvars.ContextVar("last")
"""What `re_evaluate` repeats. Each thread and each task has its own."""


def _kind_of(name: str, array: Array) -> str:
    try:
        return kind_of_dtype(array.dtype)
    except ValueError as error:
        raise ValueError(f"{error} (operand {shorten(name)})") from None


def getContext(kwargs: Mapping[str, Any], _frame_depth: int = 1) -> dict[str, Any]:
    """The settings among keyword arguments, checked and with their defaults."""
    for name, value in kwargs.items():
        if name not in _SETTINGS:
            raise ValueError(f"unknown keyword argument {name!r}; the settings are {' and '.join(_SETTINGS)}")
        if value not in _SETTINGS[name]:
            raise ValueError(f"{name} must be one of {_SETTINGS[name]}, not {shorten(value)}")
    return {name: kwargs.get(name, choices[0]) for name, choices in _SETTINGS.items()}


def _formula_for(text: Any, sanitize: bool | None, settings: Mapping[str, Any], caches: bool = True) -> _Formula:
    key = (text, sanitize, *settings.items()) if settings or sanitize is not None else text
    try:
        if caches and isinstance(text, str):
            return _formulas[key]
    except (KeyError, TypeError):
        pass
    made = _Formula(Text(text, sanitize), getContext(settings)["optimization"])
    return remember(_formulas, key, made, _FORMULAS_KEPT) if caches else made


def look_up(names: Sequence[str], local_dict: Any, global_dict: Any, depth: int) -> list[Any]:
    """The value of each name. A mapping that is None is that of the frame `depth` calls up from this one."""
    frame = None
    if local_dict is None:
        frame = sys._getframe(depth)
        local_dict = frame.f_locals
    values, is_dict = [], type(local_dict) is dict
    try:
        for name in names:
            if is_dict:
                value = local_dict.get(name, MISSED)
            else:
                try:
                    value = local_dict[name]
                except KeyError:
                    value = MISSED
            if value is MISSED:
                if global_dict is None:
                    global_dict = (frame or sys._getframe(depth)).f_globals
                value = global_dict[name]
            values.append(value)
    finally:
        # Left alone, the copy would keep arrays alive after the caller has deleted them.
        if frame and frame.f_code.co_flags & _COPIES_LOCALS and sys.getrefcount(local_dict) <= _HOLDERS_OF_PRIVATE_COPY:
            local_dict.clear()
    return values


def evaluate(
    ex: str,
    local_dict: Any = None,
    global_dict: Any = None,
    out: Any = None,
    order: Order = "K",
    casting: Casting = "same_kind",
    sanitize: bool | None = None,
    _frame_depth: int = 3,
    disable_cache: bool = False,
    **kwargs: Any,
) -> Array:
    """The value of an expression, as an array.

    Names are looked up in `local_dict` and then `global_dict`, which are any mappings and default to the caller's
    variables. `out` receives the result. `order` is the layout of a new result, and `casting` is NumPy's rule for
    converting operands and for writing to `out`. The keyword `optimization` is "aggressive", "moderate" or "none",
    and says which constant powers become multiplications. With `disable_cache`, nothing is remembered.

    >>> import tyval.numexpr as ne
    >>> ne.evaluate("2 * a + 1", {"a": np.arange(3.0)})
    array([1., 3., 5.])
    """
    is_usual = type(ex) is str and sanitize is None and not (kwargs or disable_cache)
    if not is_usual or (formula := _formulas.get(ex)) is None:
        formula = _formula_for(ex, sanitize, kwargs, not disable_cache)
    result: Any = MISSED
    if is_usual and out is None and order == "K" and casting in LENIENT_CASTINGS:
        # Most calls find every name in one dict, and need no Python from there on.
        if local_dict is not None:
            result = attempt_cached(_formulas, ex, local_dict)
        else:
            # numexpr's default depth counts two more frames of its own.
            frame = sys._getframe(_frame_depth - 2)
            result = attempt_cached(_formulas, ex, found := frame.f_locals)
            if frame.f_code.co_flags & _COPIES_LOCALS and sys.getrefcount(found) <= _HOLDERS_OF_PRIVATE_COPY:
                found.clear()
            del found
    if result is MISSED:
        result = formula.run(look_up(formula._names, local_dict, global_dict, _frame_depth - 1), out, order, casting)
    if not disable_cache:
        last = formula, None if out is None else weakref.ref(out), order, casting
        # Setting a context variable costs far more than reading it.
        if out is not None or _last.get(None) != last:
            _last.set(last)
    return result  # type: ignore[no-any-return]


def validate(
    ex: str,
    local_dict: Any = None,
    global_dict: Any = None,
    out: Any = None,
    order: Order = "K",
    casting: Casting = "safe",
    _frame_depth: int = 2,
    sanitize: bool | None = None,
    **kwargs: Any,
) -> Exception | None:
    """Compile as `evaluate` does, ready for `re_evaluate`, and run nothing. An error is returned, not raised."""
    try:
        formula = _formula_for(ex, sanitize, kwargs)
        formula.prepare(look_up(formula._names, local_dict, global_dict, _frame_depth))
        _last.set((formula, None if out is None else weakref.ref(out), order, casting))
    except Exception as error:
        return error
    return None


def re_evaluate(local_dict: Any = None, global_dict: Any = None, _frame_depth: int = 2) -> Array:
    """Repeat this thread's last `evaluate` or `validate`, on the operands' present values."""
    if (last := _last.get(None)) is None:
        raise RuntimeError("there is nothing to repeat: this thread has not yet called evaluate or validate")
    formula, out, order, casting = last
    return formula.run(look_up(formula._names, local_dict, global_dict, _frame_depth), out and out(), order, casting)
