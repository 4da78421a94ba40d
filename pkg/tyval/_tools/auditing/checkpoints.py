"""The audit of tensors that come without a graph, one at a time."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tyval._api.precision.operands import read_unmasked
from tyval._base.errors import Error, LimitError, TypeMismatch, about, counted, shorten
from tyval._interop.inference import infer
from tyval._language.types.base import Type
from tyval._tools.auditing.layouts import checkpoint_layouts, is_packed
from tyval._tools.auditing.measuring import measure
from tyval._tools.auditing.report import Audit
from tyval._tools.auditing.scheme import Rounded
from tyval._tools.auditing.wording import unshared_scales
from tyval._tools.files.tensors import Stored

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable, Iterator

    from tyval._api.precision.schemes import Scheme
    from tyval._interop.masks import Array
    from tyval._tools.auditing.recipe import Patterns, Recipe

_MOST_NESTING = 32


class Checkpoint:
    """It holds no tensor, since the mapping may read each as it is asked for."""

    def __init__(self, label: str, tensors: Mapping[Any, Any], progress: Callable[[str, float], object]) -> None:
        self._label, self._progress, self._places = label, progress, _places(tensors)
        self._sizes: dict[str, int] = {}

    def round_all(self, scheme: Scheme, axis: int | None, exclude: Patterns) -> Audit:
        shapes = self._float_shapes([name for name in self._places if not exclude.matching(name)])
        exclude.require_matches("tensor")
        layouts, rows, unshared = checkpoint_layouts(shapes), [], 0
        for name in self._in_turn(shapes):
            with about(f"tensor {shorten(name)}"):
                rounded = Rounded.of_any(self._read(name), scheme, axis, layouts.get(name))
                rows.append(measure(name, [rounded]))
            unshared += rounded.has_a_scale_for_each_value
            # It must be gone before the next is read.
            del rounded
        report = Audit(self._label, scheme, rows, [name for name in self._places if name not in shapes])
        report._notes = unshared_scales(unshared)
        return report

    def round_by(self, recipe: Recipe) -> Audit:
        if recipe.default.activations or any(choice.activations for choice in recipe.overrides.values()):
            raise TypeMismatch("a checkpoint has no activations to measure; audit the ONNX model, with inputs")
        plans, rows = recipe.for_checkpoint(self._float_shapes(self._places)), []
        for name in self._in_turn(plans):
            with about(f"tensor {shorten(name)}"):
                row = measure(name, [Rounded(self._read(name), *plans[name])])
            rows.append(dataclasses.replace(row, scheme=plans[name].scheme, nbytes=plans[name].nbytes(row.shape)))
        report = Audit(self._label, None, rows, [name for name in self._places if name not in plans])
        report.source_nbytes = sum(self._sizes.values())
        report.nbytes = sum(self._sizes[name] for name in report.skipped) + sum(row.nbytes or 0 for row in rows)
        narrow = {row.name for row in rows if Type(row.type).bits < 16}
        if codes := [name for name in self._places if name in narrow or is_packed(name)]:
            found = f"{counted(len(codes), 'weight')}, such as {shorten(codes[0])}"
            report._notes = (f"Quantised already: {found}. The figures do not cover that; audit the original.",)
        return report

    def _float_shapes(self, names: Iterable[str]) -> dict[str, tuple[int, ...]]:
        """It also notes the sizes of all."""
        shapes = {}
        for name in names:
            with about(f"tensor {shorten(name)}"):
                floats = _if_floats(value := self._places[name]())
            self._sizes[name] = getattr(value if floats is None else floats, "nbytes", 0)
            if floats is not None:
                shapes[name] = floats.shape
        return shapes

    def _read(self, name: str) -> Array:
        tensor = _if_floats(self._places[name]())
        assert tensor is not None
        return tensor.read() if isinstance(tensor, Stored) else tensor

    def _in_turn(self, names: Collection[str]) -> Iterator[str]:
        done, total = 0, sum(self._sizes[name] for name in names) or 1
        for name in names:
            self._progress(name, done / total)
            done += self._sizes[name]
            yield name


def flattened(tensors: Mapping[Any, Any]) -> dict[str, Any]:
    """The values of nested mappings, with dots between their names."""
    return {name: value() for name, value in _places(tensors).items()}


def _places(tensors: Mapping[Any, Any]) -> dict[str, Callable[[], Any]]:
    places = {}
    for name, value in _leaves(tensors, "", 0):
        if name in places:
            raise TypeMismatch(f"two tensors have the name {shorten(name)}")
        places[name] = value
    return places


def _leaves(tensors: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Callable[[], Any]]]:
    if depth > _MOST_NESTING:
        raise LimitError(f"the checkpoint nests more than {_MOST_NESTING} deep at {shorten(prefix)}", field="nesting")
    for key, value in tensors.items():
        is_listed = type(value) in (list, tuple) and value and isinstance(value[0], Mapping)
        if is_listed or isinstance(value, Mapping):
            yield from _leaves(dict(enumerate(value)) if is_listed else value, f"{prefix}{key}.", depth + 1)
        else:
            yield f"{prefix}{key}", functools.partial(tensors.__getitem__, key)


def _if_floats(value: Any) -> Stored | Array | None:
    if isinstance(value, Stored):
        # Opening refuses objects, and items that have lost their type.
        with value.open(), contextlib.suppress(Error):
            return value if Type(value.dtype).kind == "float" else None
        return None
    value = value.detach() if getattr(value, "requires_grad", False) else value
    is_float = value is not None and infer(value)[0].element.kind == "float"
    return read_unmasked("an audit", value).data if is_float else None
