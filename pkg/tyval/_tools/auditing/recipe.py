"""A recipe: the scheme of each layer's weight and activations. The audit and the writers share it."""

from __future__ import annotations

import fnmatch
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from tyval._api.precision.operands import whole_number
from tyval._api.precision.schemes import Scheme, as_scheme
from tyval._base.errors import ShapeError, TypeMismatch, UnknownName, about, shorten
from tyval._language.types.base import Type
from tyval._tools.auditing.layouts import Layout, checkpoint_layouts

if TYPE_CHECKING:
    from collections.abc import Iterable

OPTIONS = ("rounding", "overflow", "seed", "scale", "block", "scale_type", "scale_rule", "zero_point")
"""The options of `Scheme` that an audit and a writer take as their own, for `weights`."""


class Choice(NamedTuple):
    """What a layer gets. None leaves that side as it is."""

    weights: Scheme | None
    activations: Scheme | None


class Plan(NamedTuple):
    """What an operand gets: `cast_scaled(layout.matrix(tensor), scheme)`, or a plain cast if there are no scales."""

    scheme: Scheme
    layout: Layout

    def nbytes(self, shape: tuple[int, ...]) -> int:
        return self.scheme.nbytes(self.layout.matrix_shape(shape))


class Patterns:
    """Shell patterns for whole names, each of which must match something."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._has_matched = dict.fromkeys([patterns] if isinstance(patterns, str) else patterns, False)
        for pattern in self._has_matched:
            if not isinstance(pattern, str):
                raise TypeMismatch(f"a pattern is text, not {shorten(pattern)}")

    def matching(self, *names: str) -> list[str]:
        found = [p for p in self._has_matched if any(name == p or fnmatch.fnmatchcase(name, p) for name in names)]
        self._has_matched.update(dict.fromkeys(found, True))
        return found

    def require_matches(self, what: str, example: str | None = None) -> None:
        for pattern, has_matched in self._has_matched.items():
            if not has_matched:
                such_as = f" such as {shorten(example)}" if example else ""
                raise UnknownName(
                    f"no {what} matches {shorten(pattern)}; a pattern covers a whole name{such_as}, as '*x*' does"
                )


class Recipe:
    """`axis` and the `OPTIONS` apply to `weights`. Of the overrides that match a layer, the last one counts.

    An override is None, a scheme for the weight, or a mapping with "weights" or "activations". What is in `exclude`
    is overridden with None.
    """

    def __init__(
        self,
        weights: object,
        activations: object = None,
        overrides: Mapping[str, object] | None = None,
        *,
        exclude: Iterable[str] = (),
        axis: int | None = None,
        **options: Any,
    ) -> None:
        if weights is None and (given := [k for k, v in {**options, "axis": axis}.items() if v is not None]):
            raise TypeMismatch(f"{given[0]} applies to weights; a tyval.Scheme states it for activations")
        self.default = Choice(read_side(weights, "weights", **options), read_side(activations, "activations"))
        self.axis = read_axis(axis, self.default.weights)
        if not isinstance(overrides, Mapping | None):
            raise TypeMismatch(f"overrides is a mapping from patterns to schemes or None, not {shorten(overrides)}")
        self.stated = dict(overrides or {})
        """The overrides as they were given, and then what is excluded."""
        for pattern in [exclude] if isinstance(exclude, str) else exclude:
            self.stated.pop(pattern, None)
            self.stated[pattern] = None
        self._patterns = Patterns(self.stated)
        self.overrides = {pattern: self._override(pattern, value) for pattern, value in self.stated.items()}

    def _override(self, pattern: str, value: object) -> Choice:
        if value is None:
            return Choice(None, None)
        sides = value if isinstance(value, Mapping) else {"weights": value}
        with about(f"the override {shorten(pattern)}"):
            if unknown := [side for side in sides if side not in Choice._fields]:
                raise TypeMismatch(f"the keys are 'weights' and 'activations', not {shorten(unknown[0])}")
            return self.default._replace(**{side: read_side(to, side) for side, to in sides.items()})

    def choose(self, *names: str) -> Choice:
        """For the layer that goes by these names."""
        found = self._patterns.matching(*names)
        return self.overrides[found[-1]] if found else self.default

    def require_matches(self, example: str | None) -> None:
        """Once every layer has been chosen for. `example` is the name of one."""
        self._patterns.require_matches("layer", example)

    def plan(self, name: str, scheme: Scheme, layout: Layout, shape: tuple[int, ...]) -> Plan:
        """For an operand of the layer `name`, which is summed as `layout` says."""
        if self.axis is not None and scheme is self.default.weights and -len(shape) <= self.axis < len(shape):
            axis = self.axis % len(shape)
            layout = Layout((axis,) if scheme.block else tuple(at for at in range(len(shape)) if at != axis))
        if covers_one_value(scheme, layout.matrix_shape(shape)):
            raise ShapeError(
                f"in {shorten(name)}, each scale of {scheme} would cover one value of the shape {list(shape)}; "
                "override that layer with None, or with one scale for the tensor"
            )
        return Plan(scheme, layout)

    def for_checkpoint(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Plan]:
        """The plans of those among these float tensors that are rounded. A module's name stands for its weight."""
        layouts, plans = checkpoint_layouts(shapes), {}
        if not layouts:
            raise TypeMismatch("the recipe matches no layer: this checkpoint has no float matrix or filter")
        for name, layout in layouts.items():
            if scheme := self.choose(name, name.removesuffix(".weight")).weights:
                plans[name] = self.plan(name, scheme, layout, shapes[name])
        self.require_matches(next(iter(layouts)))
        if not plans:
            raise TypeMismatch("the recipe matches no layer: it leaves every matrix and filter as it is")
        return plans

    def __str__(self) -> str:
        weights, activations = self.default
        parts = [f"weights in {described(weights, self.axis)}"] if weights else []
        parts += [f"activations in {described(activations)}"] if activations else []
        return " and ".join(parts) or "only its overrides"


def read_scheme(to: object, **options: Any) -> Scheme:
    """A mere type has no scales, unless an option asks for them."""
    is_scaled = as_scheme(to) or any(options.get(name) is not None for name in ("scale", "block"))
    scheme = Scheme(to, **options) if is_scaled else Scheme(to, **{**options, "scale": "none"})
    if scheme.block in (1, (1, 1)):
        raise ShapeError("a block of one value keeps that value in its scale; give a longer block")
    return scheme


def read_axis(axis: int | None, scheme: Scheme | None) -> int | None:
    if axis is not None and (scheme is None or scheme.scale not in ("channel", "block")):
        raise TypeMismatch("an axis is for scales by channel or by block")
    return None if axis is None else whole_number("axis", axis)


def read_side(to: object, side: str, **options: Any) -> Scheme | None:
    if to is None:
        return None
    if isinstance(to, list | tuple):
        raise TypeMismatch(f"{side} is one scheme; audit each of several, and give those to tyval.AuditComparison")
    # Without a scale, integers would hold nothing of a network.
    if not as_scheme(to) and Type(to).kind == "integer" and options.get("scale") is options.get("block") is None:
        options["scale"] = "channel" if side == "weights" else "tensor"
    return read_scheme(to, **options)


def covers_one_value(scheme: Scheme, shape: tuple[int, int]) -> bool:
    """Whether a matrix of this shape has as many scales as values, and so cannot lose anything."""
    size = math.prod(shape)
    is_shared = scheme.scale in ("channel", "block")
    return is_shared and size > 0 and math.prod(scheme._grouping(2, None).scales_shape(shape)) == size


def described(scheme: Scheme, axis: int | None = None) -> str:
    """As `str` gives it, but a mere type is one that has no scales."""
    name, options = scheme._spelling()
    if scheme.scale == "none":
        del options["scale"]
    elif scheme.scale == "tensor":
        options = {"scale": "tensor", **options}
    options |= {} if axis is None else {"axis": axis}
    words = ", ".join(f"{option}={value}" for option, value in options.items())
    return f"{name} ({words})" if words else name
