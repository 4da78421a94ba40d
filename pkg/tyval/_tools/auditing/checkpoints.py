"""The audit of tensors that come without a graph, one at a time."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tyval._api.precision.operands import read_unmasked
from tyval._base.errors import Error, LimitError, TypeMismatch, about, counted, shorten
from tyval._interop.inference import infer
from tyval._language.types.base import Type
from tyval._tools.auditing.layouts import checkpoint_layouts
from tyval._tools.auditing.measuring import measure
from tyval._tools.auditing.report import Audit
from tyval._tools.auditing.scheme import Rounded
from tyval._tools.files.tensors import Stored

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from tyval._api.precision.schemes import Scheme
    from tyval._interop.masks import Array
    from tyval._tools.auditing.recipe import Patterns, Recipe

_MOST_NESTING = 32


class Checkpoint:
    """A nested mapping is flattened, with dots between the names."""

    def __init__(self, label: str, tensors: Mapping[Any, Any], progress: Callable[[str, float], object]) -> None:
        self._label, self._progress, self._values = label, progress, flattened(tensors)

    def round_all(self, scheme: Scheme, axis: int | None, exclude: Patterns) -> Audit:
        floats = self._floats([name for name in self._values if not exclude.matching(name)])
        exclude.require_matches("tensor")
        layouts, rows, unshared = checkpoint_layouts({name: floats[name].shape for name in floats}), [], 0
        for name in self._in_turn(floats):
            with about(f"tensor {shorten(name)}"):
                rounded = Rounded.of_any(_read(floats[name]), scheme, axis, layouts.get(name))
                rows.append(measure(name, [rounded]))
            unshared += bool(rounded.scaled and 1 < rounded.scaled.scales.size == rounded.tensor.size)
            # It must be gone before the next is read.
            del rounded
        report = Audit(self._label, scheme, rows, [name for name in self._values if name not in floats])
        if unshared:
            report._notes = (
                f"In {counted(unshared, 'tensor')} each value has a scale of its own, so nothing is saved.",
            )
        return report

    def round_by(self, recipe: Recipe) -> Audit:
        if recipe.default.activations or any(choice.activations for choice in recipe.overrides.values()):
            raise TypeMismatch("a checkpoint has no activations to measure; audit the ONNX model, with inputs")
        floats, rows = self._floats(list(self._values)), []
        plans = recipe.for_checkpoint({name: floats[name].shape for name in floats})
        for name in self._in_turn({name: floats[name] for name in plans}):
            with about(f"tensor {shorten(name)}"):
                row = measure(name, [Rounded(_read(floats[name]), *plans[name])])
            rows.append(dataclasses.replace(row, scheme=plans[name].scheme, nbytes=plans[name].nbytes(row.shape)))
        report = Audit(self._label, None, rows, [name for name in self._values if name not in plans])
        sizes = {name: getattr(floats.get(name, value), "nbytes", 0) for name, value in self._values.items()}
        report.source_nbytes = sum(sizes.values())
        report.nbytes = sum(sizes[name] for name in report.skipped) + sum(row.nbytes or 0 for row in rows)
        return report

    def _floats(self, names: list[str]) -> dict[str, Stored | Array]:
        return {name: found for name in names if (found := _if_floats(name, self._values[name])) is not None}

    def _in_turn(self, tensors: Mapping[str, Stored | Array]) -> Iterator[str]:
        done, total = 0, sum(tensor.nbytes for tensor in tensors.values()) or 1
        for name, tensor in tensors.items():
            self._progress(name, done / total)
            done += tensor.nbytes
            yield name


def flattened(tensors: Mapping[Any, Any]) -> dict[str, Any]:
    values = {}
    for name, value in _leaves(tensors, "", 0):
        if name in values:
            raise TypeMismatch(f"two tensors have the name {shorten(name)}")
        values[name] = value
    return values


def _leaves(tensors: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if depth > _MOST_NESTING:
        raise LimitError(f"the checkpoint nests more than {_MOST_NESTING} deep at {shorten(prefix)}", field="nesting")
    for key, value in tensors.items():
        is_listed = type(value) in (list, tuple) and value and isinstance(value[0], Mapping)
        if is_listed or isinstance(value, Mapping):
            yield from _leaves(dict(enumerate(value)) if is_listed else value, f"{prefix}{key}.", depth + 1)
        else:
            yield f"{prefix}{key}", value


def _if_floats(name: str, value: Any) -> Stored | Array | None:
    if isinstance(value, Stored):
        # Opening refuses objects, and items that have lost their type.
        with value.open(), contextlib.suppress(Error):
            return value if Type(value.dtype).kind == "float" else None
        return None
    if value is None:
        return None
    with about(f"tensor {shorten(name)}"):
        value = value.detach() if getattr(value, "requires_grad", False) else value
        return read_unmasked("an audit", value).data if infer(value)[0].element.kind == "float" else None


def _read(tensor: Stored | Array) -> Array:
    return tensor.read() if isinstance(tensor, Stored) else tensor
